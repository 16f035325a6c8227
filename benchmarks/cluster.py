"""Dask: a table several times the workers' memory, and one tree against Spark's and XGBoost's."""

import logging
import re
import resource
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd

import treelearn as tl
from benchmarks.measurement import format_duration, format_ratio, print_header, print_row, time_call
from benchmarks.tables import generate_table

PARTITION_ROWS = 500_000
MAX_DEPTH = 10
TEST_SEED = 10**6


def generate_partition(seed):
    X, y = generate_table(PARTITION_ROWS, seed=seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


@contextmanager
def start_cluster(memory_limit):
    """Yield the client of a local cluster with two single-threaded workers."""
    cluster = distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        memory_limit=memory_limit,
        dashboard_address=None,
        silence_logs=logging.ERROR,
    )
    with cluster, distributed.Client(cluster) as client:
        sample = dd.from_pandas(generate_partition(0)[:2000], npartitions=4)
        tl.TreeClassifier().fit(sample, "y")  # Loads the compiled kernels.
        yield client


@contextmanager
def write_temporary_parquet(n_rows):
    """Yield a temporary directory with one Parquet file per partition."""
    with tempfile.TemporaryDirectory() as directory:
        for index in range(n_rows // PARTITION_ROWS):
            generate_partition(index).to_parquet(Path(directory, f"{index}.parquet"), use_dictionary=False)
        yield directory


def fit_treelearn(directory):
    return tl.TreeClassifier(pruning=None, max_depth=MAX_DEPTH).fit(dd.read_parquet(directory), "y")


def compute_test_accuracy(predict):
    test_table = generate_partition(TEST_SEED)
    return np.mean(predict(test_table.drop(columns="y")) == test_table["y"])


def benchmark_out_of_core_fit(n_rows="50000000"):
    """Time one unpruned tree of depth 10 from float64 Parquet, on two workers with 2 GB each."""
    n_rows = int(n_rows)
    events = []
    logger = logging.getLogger("treelearn.dask")
    logger.setLevel(logging.INFO)
    logger.addFilter(lambda record: events.append((time.perf_counter(), record.getMessage())))
    with write_temporary_parquet(n_rows) as directory, start_cluster("2GB") as client:
        events.clear()
        duration, model = time_call(lambda: fit_treelearn(directory), 0)
        end_times = [*(timestamp for timestamp, _ in events[1:]), time.perf_counter()]
        peak_gib = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
        n_bytes = sum(path.stat().st_size for path in Path(directory).iterdir())
    print(
        f"{n_rows:,} rows, {n_bytes / 1e9:.1f} GB, {n_rows // PARTITION_ROWS} partitions: {format_duration(duration)}"
    )
    print(
        f"Peak memory of a worker {max(peak_gib.values()):.2f} GiB; "
        f"{model.get_n_leaves()} leaves, accuracy {compute_test_accuracy(model.predict):.2%}"
    )
    print_header("Pass", "Time", "Histogram size per partition")
    for (start_time, message), end_time in zip(events, end_times, strict=True):
        pass_duration = format_duration(end_time - start_time)
        if size_match := re.search(r", (\d+) bytes.*", message):
            print_row(message[: size_match.start()], pass_duration, f"{int(size_match[1]) / 1e6:.1f} MB")
        else:
            print_row(message, pass_duration, "")


def evaluate_spark(directory):
    """Return the fit time and test accuracy of Spark MLlib's tree, with its default of 32 bins."""
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    config = {
        "spark.driver.memory": "8g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master("local[2]").config(map=config).getOrCreate() as spark:
        spark.sparkContext.setLogLevel("ERROR")
        assembler = VectorAssembler(inputCols=[f"x{index}" for index in range(28)], outputCol="features")
        learner = DecisionTreeClassifier(labelCol="y", maxDepth=MAX_DEPTH, impurity="entropy")
        duration, model = time_call(lambda: learner.fit(assembler.transform(spark.read.parquet(directory))), 0)
        with tempfile.TemporaryDirectory() as test_directory:
            generate_partition(TEST_SEED).to_parquet(Path(test_directory, "test.parquet"))
            predictions = model.transform(assembler.transform(spark.read.parquet(test_directory)))
            return duration, predictions.filter("prediction = y").count() / PARTITION_ROWS


def fit_xgboost(client, directory):
    import xgboost.dask

    # Without persist(), Dask would merge the partitions of the label column, but not those of the features.
    table = dd.read_parquet(directory).persist()
    matrix = xgboost.dask.DaskQuantileDMatrix(client, table.drop(columns="y"), table["y"])
    parameters = {"objective": "binary:logistic", "max_depth": MAX_DEPTH, "eta": 1, "lambda": 0}
    collective_config = xgboost.collective.Config(tracker_host_ip="127.0.0.1")
    return xgboost.dask.train(client, parameters, matrix, 1, coll_cfg=collective_config)["booster"]


def benchmark_distributed_peers(n_rows="10000000"):
    """Time one tree of depth 10 from Parquet, on two cores, with enough memory for the full table."""
    with write_temporary_parquet(int(n_rows)) as directory:
        with start_cluster("10GB") as client:
            treelearn_duration, model = time_call(lambda: fit_treelearn(directory), 0)
            xgboost_duration, booster = time_call(lambda: fit_xgboost(client, directory), 0)
        results = {
            "treelearn": (treelearn_duration, compute_test_accuracy(model.predict)),
            "xgboost.dask": (xgboost_duration, compute_test_accuracy(lambda X: booster.inplace_predict(X) > 0.5)),
            "Spark MLlib": evaluate_spark(directory),
        }
    print_header("", "Time", "Accuracy", "Peer / treelearn")
    for name, (duration, accuracy) in results.items():
        print_row(name, format_duration(duration), f"{accuracy:.2%}", format_ratio(duration, treelearn_duration))

"""The exported SQL, run in Spark. The tests cover the other engines; Spark starts too slowly for them."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import treelearn as tl
from benchmarks.measurement import print_header, print_row

CATEGORIES = ["${x}", "${spark.app.name}", "O'Hara", "end\\", "Zürich", "a", "A", "a ", None]


def generate_edge_case_table(n_rows=2000):
    """Return X and y with strings that need escaping, missing values, decimal commas and time zones."""
    codes = np.random.default_rng(0).integers(len(CATEGORIES), size=(4, n_rows))
    X = pd.DataFrame(
        {
            "category": np.array(CATEGORIES, object)[codes[0]],
            "number": np.where(codes[1] > 0, codes[1] / 10, np.nan),
            "amount": [f"{code * 700.25:_.2f}".replace(".", ",").replace("_", ".") for code in codes[2]],
            "event_time": pd.Timestamp("2026-03-29", tz="Europe/Paris") + pd.to_timedelta(codes[3] * 250, "ms"),
        }
    )
    return X, pd.Series((codes[0] + (codes[1:] > 4).sum(axis=0)) % 3).map({0: "${x}", 1: "b.c", 2: "d"})


def check_spark_parity():
    """Compare Spark's probabilities and classes with those of ``predict_proba`` and ``predict``."""
    from pyspark.sql import SparkSession

    warnings.simplefilter("ignore", tl.UnseenValueWarning)
    X, y = generate_edge_case_table()
    config = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    print_header("In Spark", "Leaves", "Matching rows")
    with (
        SparkSession.builder.master("local[1]").config(map=config).getOrCreate() as spark,
        tempfile.TemporaryDirectory() as directory,
    ):
        X.to_parquet(Path(directory, "data.parquet"), coerce_timestamps="us")
        spark.read.parquet(directory).createTempView("data")
        for model in (tl.TreeClassifier().fit(X, y), tl.C45Classifier(max_depth=4).fit(X, y)):
            result = np.array(spark.sql(model.to_sql(dialect="spark", node=False)).collect(), object)
            is_match = np.isclose(result[:, 1:].astype(float), model.predict_proba(X), rtol=1e-12).all(axis=1)
            is_match &= result[:, 0] == model.predict(X)
            print_row(type(model).__name__, model.get_n_leaves(), f"{is_match.mean():.1%}")

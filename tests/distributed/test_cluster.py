"""Worker processes on the loopback interface, from Python and from the command line."""

import logging
import os
import signal
import subprocess
import sys

import distributed
import pandas as pd
import pytest

import treelearn as tl
from tests.distributed.helpers import fit_table, generate_labeled_table, ignore_identifier, partition_table
from tests.tables import CHURN, ignore_unseen
from treelearn.cli.main import run_command

pytestmark = [ignore_unseen, ignore_identifier]


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
    ) as local_cluster:
        yield local_cluster


def test_missing_dependency_error_names_install_command():
    code = "import sys; sys.modules['distributed'] = None\n"
    code += "from treelearn.cli.main import run_command; run_command(['fit', '*.csv', '-t', 'y'])"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[dask]'" in process.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_worker_failure_during_fit_gives_same_tree(cluster, caplog):
    table = partition_table(generate_labeled_table())
    estimator = tl.TreeClassifier(max_depth=5)
    expected = fit_table(estimator, table).to_text()
    killed_pids = []

    def kill_worker(record):
        if "2 node(s)" in record.getMessage() and not killed_pids:
            killed_pids.append(min(client.run(os.getpid).values()))
            os.kill(killed_pids[0], signal.SIGKILL)

    logger = logging.getLogger("treelearn.dask")
    with distributed.Client(cluster) as client, caplog.at_level(logging.INFO, logger.name):
        logger.addFilter(kill_worker)
        try:
            assert fit_table(estimator, table).to_text() == expected
        finally:
            logger.removeFilter(kill_worker)
    assert killed_pids


@pytest.mark.parametrize(("extension", "uses_scheduler"), [("csv", False), ("parquet", False), ("csv", True)])
def test_cli_accepts_directory_glob_and_scheduler(extension, uses_scheduler, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    table = pd.read_csv(CHURN).sort_values("churn")
    for index in range(3):
        getattr(table[index * 2000 :][:2000], f"to_{extension}")(f"parts/{index}.{extension}", index=False)
    scheduler_options = ["--scheduler", cluster.scheduler_address] if uses_scheduler else []
    fit_options = ["-t", "churn", "--pruning", "pessimistic", "--max-depth", "5", "-o", "model.json"]
    assert run_command(["fit", "parts", *fit_options, *scheduler_options]) == 0
    assert run_command(["predict", "model.json", f"parts/*.{extension}", "-o", "scored.csv", *scheduler_options]) == 0
    scored = pd.read_csv("scored.csv")
    assert scored["prediction"].tolist() == tl.load("model.json").predict(table).tolist()
    assert (scored["prediction"] == scored["churn"]).mean() > 0.94

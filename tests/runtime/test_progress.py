"""Progress bars."""

import contextlib
import io
import os
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import dask.dataframe
import pytest

import treelearn as tl
from tests.tables import ROOT


def test_fit_shows_progress_only_on_terminal_after_delay(churn, churn_tree, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def capture_progress(delay_seconds, X, y, **settings):
        monkeypatch.setattr("treelearn.estimators.base.PROGRESS_DELAY_SECONDS", delay_seconds)
        with contextlib.redirect_stderr(Terminal()) as terminal:
            tl.TreeClassifier(max_depth=2, **settings).fit(X, y)
        return terminal.getvalue()

    def find_cuts_slowly(values, counts):
        time.sleep(0.001)
        return values[:1]

    monkeypatch.setenv("TERM", "xterm")
    dask_frame = dask.dataframe.from_pandas(churn[0].assign(y=churn[1]), npartitions=2)
    assert re.search(r"Fitting.*tree \d of \d", capture_progress(1e-6, *churn, discretizer=find_cuts_slowly))
    assert re.search(r"Fitting.*tree \d of \d", capture_progress(1e-6, dask_frame.drop(columns="y"), dask_frame["y"]))
    assert capture_progress(60, *churn) == ""
    with contextlib.redirect_stderr(SimpleNamespace(write=len)):
        assert tl.TreeClassifier(max_depth=1).fit(*churn).get_n_leaves() == 2


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_command_shows_progress_on_terminal():
    master_fd, terminal_fd = os.openpty()
    command = [sys.executable, "-m", "treelearn", "fit", "examples/mlc_churn.csv", "-t", "churn"]
    output = b""
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | {"TERM": "xterm"}, stdout=subprocess.DEVNULL, stderr=terminal_fd
    ):
        os.close(terminal_fd)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := os.read(master_fd, 4096):
                output += chunk
    os.close(master_fd)
    assert re.search(rb"Fitting.*tree \d of \d", output)

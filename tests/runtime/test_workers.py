"""Compilation in a second process."""

import pytest

from tests.runtime.helpers import READ_ONLY_SETUP, run_python

# Prints whether a call of a kernel starts a process, and then whether that process is killed at exit.
SCRIPT = """
import sys, unittest.mock, joblib, numpy as np
def call_kernel():
    {setup}
    from treelearn.histogram.thresholds import choose_thresholds
    from treelearn.runtime import workers
    workers.count_available_cpus = lambda: 2
    workers._start_workload = start = unittest.mock.Mock(side_effect={error})
    start.return_value.kill = lambda: print("killed")
    workers.compile_concurrently(choose_thresholds, "workload")
    choose_thresholds(np.zeros(1), np.ones(1), 0)
    return start.called
print({call})
"""


def run_script(cache_directory, setup="", error=None, call="call_kernel()"):
    return run_python(SCRIPT.format(setup=setup, error=error, call=call), NUMBA_CACHE_DIR=str(cache_directory)).split()


def test_workload_starts_only_if_the_kernel_is_compiled(tmp_path):
    assert [run_script(tmp_path) for _ in range(2)] == [["True", "killed"], ["False"]]


def test_failure_to_start_a_process_is_ignored(tmp_path):
    assert run_script(tmp_path, error="OSError") == ["True"]


@pytest.mark.parametrize(
    "setup",
    [
        "sys.executable = '/opt/application'",
        "sys.frozen = True",
        "import treelearn.runtime.workers as module; module.is_worker = True",
        READ_ONLY_SETUP,
    ],
    ids=["embedded", "frozen", "worker", "read_only"],
)
def test_no_process_is_started(tmp_path, setup):
    assert run_script(tmp_path, setup) == ["False"]


def test_joblib_worker_starts_no_process(tmp_path):
    assert run_script(tmp_path, call="*joblib.Parallel(2)([joblib.delayed(call_kernel)()])") == ["False"]

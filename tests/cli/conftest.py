"""Fixtures for the command-line tests."""

import sys
from pathlib import Path

import pytest

from tests.tables import CHURN
from treelearn.cli.main import run_command
from treelearn.data.duplicates import analyze_duplicates, hash_rows
from treelearn.data.preprocessing import build_training_dataset


@pytest.fixture
def working_directory(tmp_path, monkeypatch, churn_tree):
    """Change to a temporary directory that contains churn.csv and model.json."""
    monkeypatch.chdir(tmp_path)
    Path("churn.csv").write_bytes(CHURN.read_bytes())
    churn_tree.save("model.json")


@pytest.fixture
def capture_cli(working_directory, capsys):
    """Return a function that runs a command, checks its exit code, and returns its captured ``out`` and ``err``."""

    def capture_output(command_line, expected_exit_code=0):
        exit_code = run_command(command_line.split())
        output = capsys.readouterr()
        assert exit_code == expected_exit_code, output.err
        return output

    return capture_output


@pytest.fixture
def run_cli(capture_cli):
    """Return a function that runs a command and returns its standard output or, if it fails, its one-line error."""

    def get_output(command_line, expected_exit_code=0):
        output = capture_cli(command_line, expected_exit_code)
        if not expected_exit_code:
            return output.out
        assert output.err.startswith("error: ")
        assert output.err.count("\n") == 1
        return output.err

    return get_output


@pytest.fixture
def call_counts():
    """Count the calls of three functions by name, in all threads and through any import."""
    code_objects = [function.__code__ for function in (build_training_dataset, hash_rows, analyze_duplicates)]
    counts = {code.co_name: 0 for code in code_objects}

    def count_call(code, offset):
        counts[code.co_name] += 1

    monitoring = sys.monitoring
    monitoring.use_tool_id(monitoring.PROFILER_ID, "call counts")
    monitoring.register_callback(monitoring.PROFILER_ID, monitoring.events.PY_START, count_call)
    for code in code_objects:
        monitoring.set_local_events(monitoring.PROFILER_ID, code, monitoring.events.PY_START)
    yield counts
    monitoring.free_tool_id(monitoring.PROFILER_ID)

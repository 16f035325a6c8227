"""Help, error reporting, pipes and signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.tables import CHURN
from treelearn.cli.main import app

COMMAND = [sys.executable, "-m", "treelearn"]


@pytest.mark.parametrize(
    ("command_line", "exit_code", "message"),
    [
        ("fit churn.csv -t churm", 1, "Did you mean 'churn'?"),
        ("fit chrun.csv -t churn", 1, "Did you mean churn.csv?"),
        ("fit churn.csv -t churn --discretizer mdlpp", 1, "Did you mean 'mdlp'?"),
        ("fit churn.csv -t total_day_minutes", 1, "continuous"),
        ("fit churn.csv", 2, "--target"),
        ("fit churn.csv -t churn --max-dept 3", 2, "--max-depth"),
        ("predit", 2, "predict"),
        ("predict churn.csv model.json", 1, "not a treelearn model"),
        ("predict model.json churn.csv -o ./churn.csv", 1, "also an input"),
        ("predict model.json churn.csv -o no/where.csv", 1, "does not exist"),
        ("export model.json -o model.json", 1, "also an input"),
        ("rules model.json --class yess", 1, "Did you mean 'yes'?"),
        ("draw model.json -o tree.jpg", 1, "'.svg'"),
    ],
)
def test_user_error_prints_one_line_and_modifies_no_file(command_line, exit_code, message, run_cli):
    assert message in run_cli(command_line, exit_code)
    assert sorted(path.name for path in Path().iterdir()) == ["churn.csv", "model.json"]
    assert Path("churn.csv").read_bytes() == CHURN.read_bytes()


@pytest.mark.parametrize("name", [command.name for command in app.registered_commands])
def test_command_help_has_example(name, run_cli):
    assert f"Example: treelearn {name}" in run_cli(f"{name} --help")


def test_help_imports_no_numeric_library():
    code = "import sys; from treelearn.cli.main import run_command; run_command(['--help'])\n"
    code += "print({'numba', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.endswith(
        "set()\n"
    )


@pytest.mark.skipif(os.name != "posix", reason="needs a shell")
def test_predict_reads_standard_input_and_tolerates_closed_pipe(working_directory):
    pipeline = f"cat churn.csv | {' '.join(COMMAND)} predict model.json - | head -n 2"
    process = subprocess.run(pipeline, shell=True, capture_output=True, text=True)
    assert (process.stdout.count("\n"), "probability_yes" in process.stdout, process.stderr) == (2, True, "")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_sigint_keeps_existing_output_and_removes_temporary_file(working_directory):
    Path("scored.csv").write_text("old")
    with subprocess.Popen(
        [*COMMAND, "predict", "model.json", "-", "-o", "scored.csv"], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        while not list(Path().glob(".treelearn-*")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, b"")
    assert sorted(path.name for path in Path().iterdir()) == ["churn.csv", "model.json", "scored.csv"]
    assert Path("scored.csv").read_text() == "old"


def test_short_row_in_large_file_exits_with_error_not_abort(working_directory):
    Path("t.csv").write_text("x,y,z\n" + "1,a,b\n" * 900 + "2,b\n" + "1,a,b\n" * 4_000_000)
    process = subprocess.run([*COMMAND, "rank", "t.csv", "-t", "y"], capture_output=True, text=True)
    assert (process.returncode, "row 902 has 2 field(s)" in process.stderr) == (1, True)

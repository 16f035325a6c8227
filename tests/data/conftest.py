"""Fixtures for the tests of the data package."""

import json

import pytest

from treelearn.cli.main import run_command


@pytest.fixture
def run_fit(tmp_path, capsys):
    """Return a function that runs `treelearn fit` on a table, saves model.json, and returns the JSON output."""

    def run(table, *options):
        table.to_csv(tmp_path / "table.csv", index=False)
        arguments = ["fit", str(tmp_path / "table.csv"), "-t", "y", "--json", "-o", str(tmp_path / "model.json")]
        assert run_command([*arguments, *options]) == 0
        return json.loads(capsys.readouterr().out)

    return run

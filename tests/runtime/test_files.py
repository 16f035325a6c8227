"""Checks of output paths, and the errors of atomic writes."""

import errno
import os
from pathlib import Path

import pytest

from treelearn.runtime.files import check_extension, write_atomically


@pytest.mark.parametrize("name", ["model", "model.JSON", "model.v2", "model.tree", "model.txt", "a.pdf/model"])
def test_extension_that_implies_no_other_format_is_accepted(name):
    assert check_extension(name, "json") is None


@pytest.mark.parametrize("name", ["model.pmml", "model.PMML", "model.json.gz", "model.xlsx"])
def test_extension_of_another_format_is_refused(name):
    with pytest.raises(ValueError, match=rf"Cannot write {name}: .* Use the extension \.json"):
        check_extension(name, "json")


@pytest.mark.parametrize("failing_method", ["mkdir", "write_text", "replace"])
def test_permission_error_names_the_destination(failing_method, tmp_path, monkeypatch):
    def deny_access(path, *arguments):
        raise PermissionError(errno.EACCES, "Access is denied", os.fspath(path))

    (destination := tmp_path / "out.csv").write_text("previous")
    monkeypatch.setattr(Path, failing_method, deny_access)
    with pytest.raises(PermissionError, match="close it") as raised, write_atomically(destination) as temporary_path:
        temporary_path.write_text("new")
    assert raised.value.filename == str(destination)
    assert ".treelearn" not in str(raised.value)
    assert (list(tmp_path.iterdir()), destination.read_text()) == ([destination], "previous")


def test_read_only_file_is_not_replaced(tmp_path):
    (destination := tmp_path / "out.csv").write_text("previous")
    destination.chmod(0o444)
    with pytest.raises(PermissionError, match=r"out\.csv: it is read-only"), write_atomically(destination) as path:
        path.write_text("new")
    assert destination.read_text() == "previous"


def test_error_from_an_input_keeps_its_file_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"), write_atomically(tmp_path / "out.csv"):
        (tmp_path / "absent.csv").read_text()

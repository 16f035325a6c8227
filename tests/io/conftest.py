"""Fixtures for the reader tests."""

import pytest

import treelearn as tl


@pytest.fixture
def read_content(tmp_path):
    """Return a function that writes text or bytes to a file and reads it as a table."""

    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tl.read_table(tmp_path / name, **options)

    return write_and_read

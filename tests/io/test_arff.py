"""Reading of ARFF files."""

import pandas as pd
import pytest

from tests.io.helpers import ARFF_TEXT, replace_missing_with_none


def test_quoted_and_sparse_rows(read_content):
    table = read_content(ARFF_TEXT, "table.arff")
    assert table["size"].cat.categories.tolist() == ["small", "very big", "it's"]
    assert replace_missing_with_none(table).to_numpy().tolist() == [
        ["O'Hara, Ann", "very big", 1.5, pd.Timestamp("2026-01-02")],
        ["x", None, None, None],
        ["sparse", "small", 0, pd.Timestamp("2026-01-03")],
    ]


def test_quoted_question_mark_and_all_missing_row_are_kept(read_content):
    table = read_content("@attribute s string\n@attribute k {'?', a}\n@data\n'?','?'\n?,?\n", "t.arff")
    assert replace_missing_with_none(table).to_numpy().tolist() == [["?", "?"], [None, None]]


@pytest.mark.parametrize(
    ("date_format", "string", "expected"),
    [
        ("d/M/yyyy", "3/4/2026", "2026-04-03"),
        ("yyyy-MM-dd hh:mm a", "2026-04-03 02:30 PM", "2026-04-03 14:30"),
        ("yyyy-MM-dd'T'HH:mm:ssZ", "2026-04-03T14:30:00+0200", "2026-04-03 12:30Z"),
        ("yyyy-MM-dd'T'HH:mm:ss'Z'", "2026-04-03T14:30:00Z", "2026-04-03 14:30"),
        ("EEE, d MMM yy", "Fri, 3 Apr 26", "2026-04-03"),
    ],
)
def test_java_date_formats(date_format, string, expected, read_content):
    assert read_content(f'@attribute t date "{date_format}"\n@data\n"{string}"\n', "t.arff")["t"][0] == pd.Timestamp(
        expected
    )


def test_sparse_size_limit_is_checked_before_any_row_is_parsed(read_content, monkeypatch):
    monkeypatch.setattr("treelearn.io.arff.MAX_SPARSE_ELEMENTS", 6)
    header = "@attribute a real\n@attribute b real\n@data\n"
    assert read_content(header + "{0 1}\n" * 3 + "% {\n\n", "t.arff").shape == (3, 2)
    with pytest.raises(ValueError, match="limit of 6 values"):
        read_content(header + "{malformed\n" + " {0 1}\n" * 3, "t.arff")

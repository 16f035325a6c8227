"""Encodings, quotes and batch boundaries in delimited text."""

import pandas as pd
import pytest

import treelearn as tl
from tests.io.helpers import CLEAN_TABLE


def test_file_larger_than_sample_and_batch(read_content, monkeypatch):
    monkeypatch.setattr("treelearn.io.csv.SAMPLE_BYTES", 1001)
    monkeypatch.setattr("treelearn.io.csv.BATCH_BYTES", 700)
    expected = pd.concat([CLEAN_TABLE] * 200, ignore_index=True)
    for encoding in ("utf-8", "utf-16", "cp1252"):
        pd.testing.assert_frame_equal(read_content(expected.to_csv(index=False).encode(encoding)), expected)


def test_multiline_fields_and_unclosed_quote_in_later_batches(read_content, monkeypatch):
    monkeypatch.setattr("treelearn.io.csv.SAMPLE_BYTES", 200)
    monkeypatch.setattr("treelearn.io.csv.BATCH_BYTES", 90)
    assert read_content("n,note\n" + '1,"a\nb\nc"\n' * 200)["note"].tolist() == ["a\nb\nc"] * 200
    assert len(read_content("n,note\n" + '1,5" nail\n' + "2,b\n" * 3000)) == 3001
    with pytest.raises(ValueError, match="line 202 opens a quote"):
        read_content("n,note\n" + "1,a\n" * 200 + '2,"open\n' + "3,b\n" * 200)


@pytest.mark.parametrize(
    ("strings", "encoding"), [("да нет", "cp1251"), ("男 女", "gbk"), ("はい いいえ", "shift_jis")]
)
def test_short_non_latin_strings_require_encoding(strings, encoding, tmp_path):
    (tmp_path / "t.csv").write_bytes(
        "".join(["a,b\n", *(f"1,{string}\n" for string in strings.split())]).encode(encoding)
    )
    with pytest.raises(ValueError, match="Specify its encoding"):
        tl.read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "content",
    [
        'n,size,y\n1,a,p\n2,"5 inch,q\n3,b,p\n4,c",q\n5,d,p\n6,e,q\n',
        'n,size,y\n1,a,p\n2,"5 inch,q\n3,c",q\n',
        'y,note\nspam,a\nham,"b\nspam,c"\nham,d\nspam,"two\nlines"\n',
    ],
)
def test_stray_quotes_that_enclose_rows_raise(content, read_content):
    with pytest.raises(ValueError, match="line 3 opens a quote"):
        read_content(content)


def test_multiline_field_with_one_row_of_delimiters_per_line_is_kept_and_reported(read_content):
    with pytest.warns(tl.ReadWarning, match="lines 3 to 4 as one row"):
        table = read_content('n,address,y\n1,a,p\n2,"12 Main St, Apt 4\nSalem, OR",q\n3,b,p\n')
    assert table["address"].tolist() == ["a", "12 Main St, Apt 4\nSalem, OR", "b"]


@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (r'"say \"hi\" ok"', 'say "hi" ok'),
        (r'"5\""', '5"'),
        (r'"[\"a\", \"b\\\"]"', r'["a", "b\"]'),
        (r'"C:\temp\"', "C:\\temp\\"),
        (r'"\\host\a ""b\"" c"', r'\\host\a "b\" c'),
    ],
)
def test_backslash_escapes_quote_only_in_otherwise_malformed_field(field, expected, delimiter, read_content):
    rows = [["n", "note", "y"], ["1", field, '"a"'], ["2", '"x"', '"b"']]
    assert read_content("\n".join(map(delimiter.join, rows)))["note"].tolist() == [expected, "x"]


def test_escaped_quotes_in_later_batches(read_content, monkeypatch):
    monkeypatch.setattr("treelearn.io.csv.SAMPLE_BYTES", 200)
    monkeypatch.setattr("treelearn.io.csv.BATCH_BYTES", 37)
    table = read_content("n,note\n" + "1,a\n" * 100 + '2,"\\"b\\", 5\\""\n' * 50)
    assert table["note"].tolist() == ["a"] * 100 + ['"b", 5"'] * 50

"""Column types and file extensions of the table writers, read back with other libraries."""

import gzip
import json
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from treelearn.io.writers import write_table

KEY = uuid.UUID(int=5)
LONG_DECIMAL = "1234567890.123456789"


@pytest.mark.parametrize(
    ("value", "arrow_type", "expected_csv", "expected_json", "expected_cell"),
    [
        (timedelta(days=3), None, "P3D", "P3D", timedelta(days=3)),
        (timedelta(days=3), pa.duration("ns"), "P3DT0H0M0S", "P3DT0H0M0S", timedelta(days=3)),
        (timedelta(hours=-1.5), None, "-PT5400S", "-PT5400S", "-PT5400S"),
        (time(13, 5, 7), None, "13:05:07.000000", "13:05:07", time(13, 5, 7)),
        (1500, pa.time64("ns"), *["00:00:00.000001500"] * 3),
        (date(1850, 3, 4), None, *["1850-03-04"] * 3),
        (date(1900, 3, 1), None, "1900-03-01", "1900-03-01", datetime(1900, 3, 1)),
        (datetime(1900, 1, 1, 5), None, "1900-01-01 05:00:00.000000", *["1900-01-01T05:00:00"] * 2),
        (Decimal(LONG_DECIMAL), None, *[LONG_DECIMAL] * 3),
        (Decimal("1.5"), pa.decimal128(38, 18), *["1.500000000000000000"] * 2, 1.5),
        (float("inf"), None, *["inf"] * 3),
        (KEY.bytes, pa.uuid(), *[str(KEY)] * 3),
        ([1, 2], None, "[1,2]", [1, 2], "[1,2]"),
        ({"on": date(2020, 1, 2)}, None, '{"on":"2020-01-02"}', {"on": "2020-01-02"}, '{"on":"2020-01-02"}'),
        (b"\xff\x00", None, *["/wA="] * 3),
        (pd.Period("2020-01", "M"), "pandas", *["2020-01"] * 3),
    ],
)
def test_column_keeps_its_meaning(value, arrow_type, expected_csv, expected_json, expected_cell, tmp_path):
    values = pa.array(pd.array([value, None])) if arrow_type == "pandas" else pa.array([value, None], arrow_type)
    table = pa.table({"id": [1, 2], "value": values})
    for extension in ("csv", "jsonl", "xlsx", "parquet"):
        write_table([table], tmp_path / f"out.{extension}")
    assert pd.read_csv(tmp_path / "out.csv", dtype=str, na_filter=False)["value"].tolist() == [expected_csv, ""]
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [json.loads(line)["value"] for line in lines] == [expected_json, None]
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [sheet["B2"].value, sheet["B3"].value] == [expected_cell, None]
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").equals(table)


@pytest.mark.parametrize("extension", ["csv", "jsonl", "xlsx"])
def test_unrepresentable_date_is_an_error_that_names_the_column(extension, tmp_path):
    with pytest.raises(ValueError, match=r"Column 'expires' .* Write \.parquet"):
        write_table([pa.table({"expires": pa.array([2**31 - 1], pa.date32())})], tmp_path / f"out.{extension}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "expected"),
    [("t.jsonl.gz", '{"a":1,"b":2}\n'), ("t.TSV.GZ", "a\tb\n1\t2\n"), ("t.tsv.csv.gz", "a,b\n1,2\n")],
)
def test_compressed_file_has_the_format_of_its_inner_extension(name, expected, tmp_path):
    write_table([pa.table({"a": [1], "b": [2]})], tmp_path / name)
    assert gzip.decompress((tmp_path / name).read_bytes()).decode() == expected

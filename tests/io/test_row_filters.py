"""Removal of rows that are not data."""

import warnings

import pandas as pd
import pytest

import treelearn as tl
from tests.io.helpers import CLEAN_CSV, DATA_ROWS, to_rows


def test_skipped_rows_are_reported_as_warning(read_content):
    with pytest.warns(tl.ReadWarning, match="1 row.s. above the header.*1 empty row.s..*'Total'"):
        read_content("Customers\n" + CLEAN_CSV + ",,,,,\nTotal,,1247.75,2508,,\n")
    with warnings.catch_warnings(action="error"):
        read_content(CLEAN_CSV + "\n\n")


@pytest.mark.parametrize(
    ("content", "n_rows"),
    [
        ("k,n,y\na,2,x\nb,4,y\nTotal,6,\n", 2),
        ("k,n\na,2\nb,4\nTotal:,6\n", 2),
        ("k;n;mean\na;1.200,50 €;1\nb;-0,25 €;3\nSumme;1.200,25 €;2\n", 2),
        ("k,n,y\na,2,x\nb,4,y\nTotal,5,\n", 3),
        ("k,n,y\n" + "a,11%,x\n" * 9 + "Total,100%,\n", 9),
        ("k,n,y\n" + "a,3.3,x\n" * 9 + "Total,30.0,\n", 9),
        ("k,n,y\n" + "a,3.3,x\n" * 9 + "Total,30.5,\n", 10),
        ("k,n,y\n" + "a,11,x\n" * 9 + "Total,100,\n", 10),
        ("k,n,y\na,0,x\nb,1,y\nTotal,1,\n", 3),
        ("k,n,y\nTotal,2,x\nShell,4,y\nTotal,6,\n", 3),
    ],
)
def test_total_row_is_dropped_only_if_it_holds_a_column_sum(content, n_rows, read_content):
    assert len(read_content(content)) == n_rows


def test_kept_total_row_is_reported(read_content):
    with pytest.warns(tl.ReadWarning, match="Kept the last row, 'Total'"):
        read_content("k,n,y\na,2,x\nb,4,y\nTotal,5,\n")


@pytest.mark.parametrize(("total", "n_rows"), [(3000, 1000), (5, 1001)])
def test_total_row_after_several_batches(total, n_rows, read_content, monkeypatch):
    monkeypatch.setattr("treelearn.io.csv.SAMPLE_BYTES", 1000)
    monkeypatch.setattr("treelearn.io.csv.BATCH_BYTES", 1000)
    assert len(read_content("k,n,y\n" + "a,3,x\n" * 1000 + f"Total,{total},\n")) == n_rows


@pytest.mark.parametrize(
    "page_header",
    [
        "Customers\nsex,age,y\n",
        "Customers,,\n,,\nsex,age,y\n",
        "Customers page {}\n\nsex,age,y\n",
        "Customers page {},,\nsex,age,y\n,years,\n",
        "sex,age,y\n,-,-\n",
        "A,B,C\nsex,age,y\n",
    ],
)
def test_recurring_titles_headers_and_units_are_dropped(page_header, read_content):
    header = 2 if page_header.startswith("A,") else None
    table = read_content("".join(page_header.format(page) + DATA_ROWS for page in (1, 2, 10)), header=header)
    assert to_rows(table) == to_rows(read_content("sex,age,y\n" + DATA_ROWS * 3))


def test_recurring_title_and_header_in_workbook(tmp_path):
    page = [["Customers", None, None], ["sex", "age", "y"], ["f", 20, "yes"], ["m", 31, "no"]]
    pd.DataFrame(page * 2).to_excel(tmp_path / "t.xlsx", header=False, index=False)
    assert to_rows(tl.read_table(tmp_path / "t.xlsx")) == page[2:] * 2


@pytest.mark.parametrize("padding", ["", ",,"])
def test_sections_with_different_titles_raise(padding, read_content):
    with pytest.raises(ValueError, match="South"):
        read_content("".join(f"{region}{padding}\nsex,age,y\n{DATA_ROWS}" for region in ("North", "South")))


@pytest.mark.parametrize(
    ("content", "n_rows"),
    [
        ("2026,,\nn,age,y\n1,20,a\n7,,\n2,30,b\n", 3),
        ("sex,age,y\n" + DATA_ROWS + "f,,\nsex,age,y\n" + DATA_ROWS, 9),
        ("a,b\na,a\nb,a\na,b\nb,b\n", 4),
    ],
)
def test_data_rows_that_resemble_a_title_or_header_are_kept(content, n_rows, read_content):
    assert len(read_content(content, header=1 + content.startswith("2026"))) == n_rows

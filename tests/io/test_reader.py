"""`read_table` returns the same table for every format of the same data, or an error that names the cause."""

import bz2
import contextlib
import gzip
import json
import lzma
import random

import pandas as pd
import pytest

import treelearn as tl
from tests.io.helpers import (
    ARFF_TEXT,
    C45_DATA,
    C45_NAMES,
    CLEAN_CSV,
    CLEAN_TABLE,
    DATA_ROWS,
    format_csv,
    replace_missing_with_none,
)
from tests.tables import SHARED, require_path

CSV_VARIANTS = {
    "clean": CLEAN_CSV,
    "tabs": format_csv("\t"),
    "pipes": format_csv("|"),
    "decimal commas": CLEAN_TABLE.to_csv(index=False, sep=";", decimal=","),
    "sep hint": "sep=;\n" + format_csv(";"),
    "byte-order mark": CLEAN_CSV.encode("utf-8-sig"),
    "cp1252": CLEAN_CSV.encode("cp1252"),
    "utf-16": format_csv("\t").encode("utf-16"),
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "title": "Customers, 2026\n\n" + CLEAN_CSV,
    "padded title": "Customers,,,,,\n,,,,,\n" + CLEAN_CSV,
    "row above the header": "A,B,C,D,E,F\n" + CLEAN_CSV,
    "empty rows": CLEAN_CSV.replace("\n", "\n\n,,,,,\n  \n"),
    "units": CLEAN_CSV.replace("churn\n", "churn\n,,EUR,-,,\n"),
    "totals and footnotes": CLEAN_CSV + "Total,,1247.75,2508,,\n\nSource: our shop\n",
    "units as dashes": CLEAN_CSV.replace("churn\n", "churn\n,,-,-,,\n"),
    "trailing delimiter": CLEAN_CSV.replace("\n", ",\n"),
    "decomposed accents": CLEAN_CSV.replace("ü", "u\u0308"),
    "one decomposed accent": CLEAN_CSV.replace("ü", "u\u0308", 1),
    "full-width": CLEAN_CSV.replace("Yes", "Ｙｅｓ").replace("20.25", "２０．２５").replace("city", "ｃｉｔｙ"),
    "spaces": CLEAN_CSV.replace(",", " , "),
    "quoted": CLEAN_TABLE.to_csv(index=False, quoting=1),
    "case": format_csv(churn=["Yes", "No", "Yes", "YES "], city=["Zürich", "NA", "zürich", "None"]),
    "thousands": format_csv(spend=["1,234.50", "20.25", "(7.00)", "n/a"], visits=["1", "2,500", "3", "4"]),
    "thousands points": format_csv(
        ";", spend=["1.234,5 €", "20,25 €", "-7,00 €", "?"], visits=["1", "2.500", "3", "4"]
    ),
    "thousands spaces": format_csv(";", spend=["1\xa0234,5", "20,25", "−7", ""], visits=["1", "2'500", "3", "4"]),
    "currency and percent": format_csv(
        spend=["$1,234.50", "$20.25", "-$7.00", "#N/A"], visits=["1%", "2500%", "3 %", "4%"]
    ),
    **{
        date_format: format_csv(joined=CLEAN_TABLE["joined"].dt.strftime(date_format))
        for date_format in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d-%b-%y",
            "%B %d, %Y",
            "%m/%d/%Y %I:%M %p",
        )
    },
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_equals_clean_table(variant, read_content):
    pd.testing.assert_frame_equal(read_content(CSV_VARIANTS[variant]), CLEAN_TABLE)


@pytest.mark.parametrize(("extension", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_csv_equals_clean_table(extension, module, read_content):
    pd.testing.assert_frame_equal(
        read_content(module.compress(CLEAN_CSV.encode()), f"table.csv.{extension}"), CLEAN_TABLE
    )


def test_parquet_and_workbook_equal_clean_table(tmp_path):
    CLEAN_TABLE.set_axis([5, 1, 9, 2]).to_parquet(tmp_path / "table.parquet")
    with pd.ExcelWriter(tmp_path / "table.xlsx") as workbook:
        pd.DataFrame({"Read me": ["Notes"]}).to_excel(workbook, sheet_name="About", index=False)
        CLEAN_TABLE.to_excel(workbook, sheet_name="Data", index=False, startrow=3, startcol=2)
        workbook.sheets["Data"].write(0, 2, "Customers")
    for name in ("table.parquet", "table.xlsx"):
        pd.testing.assert_frame_equal(tl.read_table(tmp_path / name), CLEAN_TABLE)


@pytest.mark.parametrize(
    ("content", "message", "option", "expected"),
    [
        (
            "x,y\n03/04/2026,a\n05/06/2026,b\n",
            "day or the month first.*--date-order",
            {"date_order": "dmy"},
            pd.Timestamp("2026-04-03"),
        ),
        ("x;y\n1,234;a\n5,678;b\n", "thousands or decimals.*--decimal", {"decimal": ","}, 1.234),
        (
            "x,y\n" + "".join(f"{n},a\n" for n in range(20)) + "unknown,b\n",
            "also 'unknown'.*--missing",
            {"missing": "unknown"},
            0,
        ),
        ("x,y\n1,a\n2,b,c\n3,a\n", "row 3 has 3 field", None, None),
        ("x,y\n1,a\n2\n3,a\n", "row 3 has 1 field", None, None),
        ("x,x\n1,2\n", "repeats 'x'", None, None),
        ("x,y\n13/01/2026,a\n01/13/2026,b\n", "contains dates", None, None),
        ("x;y\n1,5;a\n2.5;b\n", "same decimal mark", None, None),
        ("\n\n", "empty", None, None),
    ],
)
def test_ambiguous_file_raises_and_names_option(content, message, option, expected, read_content):
    with pytest.raises(ValueError, match=message):
        read_content(content)
    if option:
        assert read_content(content, **option)["x"][0] == expected


@pytest.mark.parametrize(
    ("content", "options", "first_row", "n_rows"),
    [
        ("a,b,c\nNA,NA,\n1,2,x\n3,4,y\n5,6,x\n", {}, [None, None, None], 4),
        ("sex,age,y\nf,unknown,yes\n" + DATA_ROWS, {"missing": ["unknown"]}, ["f", None, "yes"], 5),
        ("sex,age,y\nf,unknown,yes\n" + DATA_ROWS, {}, ["f", "unknown", "yes"], 5),
        ("sex,age,y\n" + DATA_ROWS + "\ufeffsex,age,y\n" + DATA_ROWS, {}, ["f", 20, "yes"], 8),
        ('size\tn\n"big\t1\n5" nail\t2\n6"\t3\n', {}, ['"big', 1], 3),
        ('said\tn\n"Hi" she said\t1\nno\t2\n', {}, ['"Hi" she said', 1], 2),
        ('note,n\n"two\nlines, 5"" long",1\nx,2\n', {}, ['two\nlines, 5" long', 1], 2),
        ("'name','n','y'\n'Ann, B',1,'yes'\n'C',2,'no'\n", {}, ["Ann, B", 1, "yes"], 2),
        ("n,y\n1, 'yes'\n2, 'no'\n", {}, [1, "yes"], 2),
        ('"a","b","n"\nNA,"NA",1\n"x","DE",NA\n', {}, [None, "NA", 1], 2),
        ("sex   age  y\n  f    20  yes \n  m     3  no  \n", {}, ["f", 20, "yes"], 2),
        ("sex age y \nf 20 yes \nm 3 no \n", {}, ["f", 20, "yes"], 2),
        ("city        n\nNew York   20\nBern        3\nSan Jose    4\n", {}, ["New York", 20], 3),
        ("name,age,y\nAnn B Lee,1,a\nBo van Dam,2,b\nMary Ann Smith,,\n", {}, ["Ann B Lee", 1, "a"], 3),
        ("age,y\n07,a\n" + "".join(f"{n},b\n" for n in range(18, 80)), {}, [7, "a"], 63),
    ],
)
def test_all_rows_and_values_are_preserved(content, options, first_row, n_rows, read_content):
    table = read_content(content, **options)
    assert (replace_missing_with_none(table).iloc[0].tolist(), len(table)) == (first_row, n_rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('n,note\n1,a\n2,"open\n3,b\n4,c\n', "line 3 opens a quote"),
        ('n,note\n1,"open\n2,b\n3,"c"\n4,d\n', "line 2 opens a quote"),
        ('note,n\na,1\n"open,2\nb,3\n', "line 3 opens a quote"),
        ("sex,age,y\n" + DATA_ROWS + "age,sex,y\n" + DATA_ROWS, "another order"),
        ("age,y\n" + "".join(f"{n},b\n" for n in [*range(18, 80), *"wxyz"]), "also 'w', 'x', 'y', 'z'.*--numeric age"),
        (("region,n\n" + "север,1\nюг,2\n" * 9).encode("cp1251"), "--encoding cp1251"),
        (("city,n\n" + "東京,1\n大阪,2\n" * 9).encode("cp932"), "--encoding"),
    ],
)
def test_malformed_file_raises(content, message, read_content):
    with pytest.raises(ValueError, match=message):
        read_content(content)


def test_assumptions_are_reported_as_warnings(read_content):
    with pytest.warns(tl.ReadWarning, match="Assumed Windows-1252, which gives 'Zürich'"):
        read_content(CLEAN_CSV.encode("cp1252"))
    with pytest.warns(tl.ReadWarning, match="Kept 'age' as text because of '007'.*--numeric age"):
        read_content("age,y\n007,a\n" + "".join(f"{n},b\n" for n in range(18, 80)))
    assert read_content("region\nсевер\nюг\n".encode("cp1251"), encoding="cp1251")["region"][0] == "север"


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_result_is_writable(name, tmp_path):
    table = pd.DataFrame({"a": [0.5, 1.5], "b": [1, 2]})
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    result = tl.read_table(tmp_path / name)
    result.loc[0, "a"] = 7
    result.loc[0, "b"] = 7
    assert result.to_numpy().tolist() == [[7, 7], [1.5, 2]]


def test_published_files_match_recorded_shapes_and_class_counts():
    for entry in json.loads(require_path(SHARED / "wild" / "index.json").read_text("utf-8")):
        table = tl.read_table(SHARED / "wild" / entry["file"])
        target = table[entry["target"]] if entry["header" if "header" in entry else "sheet"] else table.iloc[:, -1]
        has_trailing_delimiter = "trailing semicolon" in entry["awkward"]
        assert table.shape == (entry["rows"], entry["columns"] - has_trailing_delimiter)
        assert target.astype(str).value_counts().to_dict() == entry["class_counts"]
    telco = tl.read_table(SHARED / "churn" / "Telco-Customer-Churn.csv")
    assert (telco.shape, telco["TotalCharges"].isna().sum()) == ((7043, 21), 11)


def mutate_text(text, seed):
    rng = random.Random(seed)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text))
        insertion = rng.choice(
            [
                *"'\"\\{},.:;|%?\n\r\t -é²\0",
                "",
                "@data",
                "9" * 30,
                "1e999",
                "yyyy",
                text[rng.randrange(len(text)) :][:20],
            ]
        )
        text = text[:start] + insertion + text[start + rng.choice([0, 1, 5]) :]
    return text


@pytest.mark.parametrize("name", ["t.arff", "t.names", "t.data", "t.csv"])
def test_corrupt_file_is_read_or_raises_value_error(name, tmp_path):
    originals = {"t.arff": ARFF_TEXT, "t.names": C45_NAMES, "t.data": C45_DATA, "t.csv": CSV_VARIANTS["thousands"]}
    for file_name, text in originals.items():
        (tmp_path / file_name).write_bytes(text.encode())
    n_seeds = 150
    n_read = 0
    for seed in range(n_seeds):
        (tmp_path / name).write_bytes(mutate_text(originals[name], seed).encode())
        with contextlib.suppress(ValueError):
            n_read += isinstance(tl.read_table(tmp_path / name), pd.DataFrame)
    assert 0 < n_read < n_seeds

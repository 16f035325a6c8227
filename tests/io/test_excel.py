"""Reading of workbooks."""

import datetime
import shlex
import warnings

import pandas as pd
import pytest
import xlsxwriter

import treelearn as tl
from tests.io.helpers import CLEAN_TABLE
from treelearn.io.batch_stream import ReadOptions
from treelearn.io.reader import read_frame


def test_several_tables_require_sheet_option(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as workbook:
        CLEAN_TABLE.to_excel(workbook, sheet_name="Old", index=False)
        CLEAN_TABLE[:2].to_excel(workbook, sheet_name="New", index=False)
    with pytest.raises(ValueError, match="'Old', 'New'.*--sheet"):
        tl.read_table(tmp_path / "table.xlsx")
    assert len(tl.read_table(tmp_path / "table.xlsx", sheet="new")) == 2


def write_column(path, name, values, number_format):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(2, 1, ["n", name])
        sheet.write_column(3, 1, range(len(values)))
        sheet.write_column(3, 2, values, workbook.add_format({"num_format": number_format}))
    return path


def test_glossary_that_lists_the_target_is_not_selected(tmp_path):
    glossary = pd.DataFrame({"Variable": ["churn", "city"], "Meaning": ["Left us", "Home"]})
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        glossary.to_excel(workbook, sheet_name="Glossary", index=False)
        CLEAN_TABLE.to_excel(workbook, sheet_name="Bob's data", index=False)
    pd.testing.assert_frame_equal(read_frame(tmp_path / "t.xlsx", ReadOptions(expected_columns=["churn"])), CLEAN_TABLE)
    with pytest.raises(ValueError, match="several sheets") as error:
        tl.read_table(tmp_path / "t.xlsx")
    assert shlex.split(str(error.value).split("as in ")[1].split(" (in Python")[0]) == ["--sheet", "Bob's data"]


@pytest.mark.parametrize(("divisor", "number_format"), [(100, "0%"), (100, "0.00%"), (1, "General"), (1, '0"%"')])
def test_model_trained_on_percent_strings_scores_workbook_cells(divisor, number_format, read_content, tmp_path):
    rates = [0.5, 7, 29, 57, 58, 120]
    train = read_content("rate,y\n" + "".join(f"{rate}%,{rate > 57}\n" for rate in rates * 5))
    model = tl.TreeClassifier().fit(train[["rate"]], train["y"])
    path = write_column(tmp_path / "t.xlsx", "Rate", [rate / divisor for rate in rates], number_format)
    table = tl.read_table(path, like=model)
    assert table["rate"].tolist() == rates
    assert model.predict(table).tolist() == [rate > 57 for rate in rates]


def test_model_trained_on_percent_cells_rejects_percent_strings(read_content, tmp_path):
    path = write_column(tmp_path / "t.xlsx", "rate", [0.1, 0.45, 0.9], "0%")
    model = tl.ID3Classifier().fit(tl.read_table(path)[["rate"]], list("aab"))
    assert tl.read_table(path, like=model)["rate"].tolist() == [0.1, 0.45, 0.9]
    with pytest.raises(ValueError, match="'rate' contains percentages.*--percent points.*--percent fraction"):
        read_content("n,rate\n1,45%\n", like=model)
    assert read_content("n,rate\n1,45%\n2,0.7%\n", like=model, percent="fraction")["rate"].tolist() == [0.45, 0.007]
    with pytest.warns(tl.ColumnWarning, match="'rate' was read from percentages.*percent='fraction'"):
        model.predict(read_content("n,rate\n1,45%\n"))


def test_percent_cells_are_reported_or_read_as_points(tmp_path):
    path = write_column(tmp_path / "t.xlsx", "rate", [0.01234, 0.45, 1.2], "0%")
    with pytest.warns(tl.ReadWarning, match="'rate', 45% is 0.45.*--percent points"):
        assert tl.read_table(path)["rate"].tolist() == [0.01234, 0.45, 1.2]
    with warnings.catch_warnings(action="error"):
        assert tl.read_table(path, percent="points")["rate"].tolist() == [1.234, 45, 120]
        assert tl.read_table(path, percent="fraction")["rate"].tolist() == [0.01234, 0.45, 1.2]
        tl.read_table(write_column(tmp_path / "plain.xlsx", "rate", [0.1, 0.45], "General"))


def test_workbook_without_readable_formats_is_rejected_only_for_fractions(read_content, tmp_path, monkeypatch):
    def reject_format(*args, **kwargs):
        raise KeyError("[Content_Types].xml")  # As for an .ods file.

    model = tl.ID3Classifier().fit(read_content("rate,y\n10%,a\n90%,b\n")[["rate"]], ["a", "b"])
    monkeypatch.setattr("openpyxl.load_workbook", reject_format)
    path = write_column(tmp_path / "t.xlsx", "rate", [0.5, 45.5, 90], "General")
    assert tl.read_table(path, like=model)["rate"].tolist() == [0.5, 45.5, 90]
    with pytest.raises(ValueError, match="'rate' may have percent cells"):
        tl.read_table(write_column(tmp_path / "t.xlsx", "rate", [0.1, 0.45, 1.2], "0%"), like=model)


@pytest.mark.parametrize("serial_numbers", [[40000, -5000, 40001], [-4000, -5000], [40000, -5000.5]])
def test_dates_before_1900_raise(serial_numbers, tmp_path):
    with pytest.raises(ValueError, match="column 'born'.*before 1900.*--text-column born .*text_columns='born'"):
        tl.read_table(write_column(tmp_path / "t.xlsx", "born", serial_numbers, "yyyy-mm-dd"))


def test_times_of_day_and_text_dates_before_1900_are_read(tmp_path):
    assert len(tl.read_table(write_column(tmp_path / "t.xlsx", "start", [0, 0.5], "hh:mm"))) == 2
    path = write_column(tmp_path / "t.xlsx", "born", ["1850-03-16", datetime.date(1950, 1, 2)], "yyyy-mm-dd")
    assert tl.read_table(path)["born"].dt.year.tolist() == [1850, 1950]


def test_model_trained_on_integers_reads_percent_strings_as_points(read_content):
    model = tl.TreeClassifier().fit(pd.DataFrame({"rate": [10, 45, 90]}), list("aab"))
    assert read_content("n,rate\n1,45%\n", like=model)["rate"].tolist() == [45]


def test_durations_in_first_column(tmp_path):
    table = pd.DataFrame({"elapsed": [0.5, 1.5, 2], "label": ["a", "b", "Total"], "n": [1, 2, 7]})
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="xlsxwriter") as writer:
        table.to_excel(writer, index=False)
        writer.sheets["Sheet1"].set_column(0, 0, None, writer.book.add_format({"num_format": "[h]:mm"}))
    assert tl.read_table(tmp_path / "t.xlsx")["elapsed"].tolist() == pd.to_timedelta([12, 36, 48], "h").tolist()

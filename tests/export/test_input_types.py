"""The scored table stores a column with another type or format than the training table did."""

import datetime
import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import SQL_ENGINES, assert_agrees, run_in_mariadb, run_in_python, run_in_sqlite
from tests.export.helpers import SYMBOL_FORMATS, fit_one_class_per_value, generate_symbol_strings, predict_or_none
from tests.export.interchange_engines import (
    INTERCHANGE_ENGINES,
    PMML_ENGINES,
    load_in_pypmml,
    run_in_onnx,
    run_in_pypmml,
)
from tests.tables import ignore_unseen

pytestmark = ignore_unseen
TIMES = ["00:10", "01:30", "08:00", "08:00:30.5", "12:00", "12:20", "14:45", "23:59"]


def create_table(values):
    return pd.DataFrame({"x": values})


def load_python_function(model):
    namespace = {}
    exec(model.to_python("class"), namespace)
    return namespace["predict"]


@pytest.mark.parametrize("run", [*SQL_ENGINES, run_in_python, *INTERCHANGE_ENGINES])
@pytest.mark.parametrize(
    ("categories", "values"),
    [(["Yes", "No"], [True, False]), (["t", "f"], [True, False]), ([True, False], ["Yes", "no", "T", "f"])],
)
def test_booleans_match_the_strings_that_denote_them(run, categories, values):
    model = fit_one_class_per_value(categories)
    assert model.predict(create_table(values))[:2].tolist() == [0, 1]
    assert_agrees(run, model, create_table(values))


@pytest.mark.parametrize("run", [run_in_sqlite, run_in_mariadb])
def test_numbers_match_string_categories_and_other_text_does_not(run):
    model = fit_one_class_per_value(
        ["007", "1.50", "No", "x"], categorical_features=["x"], categorical_split="multiway"
    )
    assert_agrees(run, model, create_table([7, 1.5, 3]))
    assert_agrees(run, model, create_table(["7", "007", "0", "other", "No"]))


@pytest.mark.parametrize("categories", [["Y", "N"], ["Yes", "yes", "No"]])
def test_python_rejects_a_boolean_that_predict_rejects(categories):
    model = fit_one_class_per_value(categories)
    assert predict_or_none(model.predict, True) is None
    with pytest.raises(ValueError, match="pass the column as strings"):
        load_python_function(model)({"x": np.True_})


@pytest.mark.parametrize("run", SQL_ENGINES)
@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_sql_returns_null_if_categories_are_equal_as_numbers(run, missing):
    model = fit_one_class_per_value(["1.1", "1.10"], categorical_features=["x"], missing=missing)
    assert_agrees(run, model, create_table(["1.1", "1.10", None]))
    assert list(run(model, create_table([1.1]))[0]) == [None] * 4


@pytest.mark.parametrize("run", [*SQL_ENGINES, run_in_python, *PMML_ENGINES])
def test_times_of_day_are_parsed(run):
    model = fit_one_class_per_value(TIMES)
    strings = [*TIMES, "8:00", "12:10 AM", "12:20pm", "2:45 p.m.", "8 am", "24:00", "12", "14.75", "NA", None]
    assert_agrees(run, model, create_table(strings))
    assert_agrees(run, model, create_table([0.2, 14.75]))


@pytest.mark.parametrize("run", [*SQL_ENGINES, run_in_pypmml])
def test_invalid_times_of_day_have_no_result(run):
    model = fit_one_class_per_value(TIMES)
    strings = ["25:00", "8:60", "8:5", "noon", "pm 8:00", "8:00:00:00", "8:00 xm", "8:00:00.5x"]
    for predict in (model.predict, load_python_function(model)):
        assert [predict_or_none(predict, string) for string in strings] == [None] * len(strings)
    assert [row[0] for row in run(model, create_table(strings))] == [None] * len(strings)


def test_times_of_day_as_time_objects_and_as_hours():
    model = fit_one_class_per_value(TIMES)
    X = create_table(list(map(datetime.time.fromisoformat, TIMES)))
    assert_agrees(lambda model, X: duckdb.from_df(X).query("data", model.to_sql()).fetchall(), model, X)
    assert_agrees(run_in_python, model, X)
    assert_agrees(run_in_onnx, model, create_table([0.2, 14.75]))


@pytest.mark.parametrize("run", PMML_ENGINES)
@pytest.mark.parametrize(
    "strings", [["8.5%", "85.0%"], ["$9,775.00", "($7.00)", "$20"], ["3 kg", "1,200 kg"], ["0,125", "20,25"]]
)
def test_pmml_parses_formatted_numbers(run, strings):
    model = fit_one_class_per_value(strings)
    assert_agrees(run, model, create_table([*strings, "NA", None]))
    assert_agrees(run, model, create_table([-1e20, 1e-9, 0.125, 20.0, 85.0, 1200.0, np.inf, np.nan]))


@pytest.mark.parametrize("values", [SYMBOL_FORMATS[0], SYMBOL_FORMATS[2]])
def test_pypmml_has_no_result_for_the_numbers_that_predict_rejects(values):
    model, strings, expected = generate_symbol_strings(*values)
    assert [row[0] for row in run_in_pypmml(model, create_table(strings))] == expected


@pytest.mark.parametrize(
    ("values", "invalid_values"),
    [
        (pd.date_range("2022-04-29", periods=2), ["04/30/2022", "30.04.2022"]),
        (pd.to_timedelta([1, 2], "D"), [86_400_000, 172_800_000]),  # As pypmml converts a DataFrame.
    ],
)
def test_pypmml_has_no_result_for_dates_and_durations_in_another_format(values, invalid_values):
    X, y = create_table(values.repeat(20)), np.repeat([False, True], 20)
    for model in (tl.TreeClassifier(), tl.C45Classifier(), tl.Discretizer()):
        inputs = json.dumps({"columns": ["x"], "data": [[value] for value in invalid_values]})
        results = pd.DataFrame(**json.loads(load_in_pypmml(model.fit(X, y)).predict(inputs)))
        assert results.drop(columns="node", errors="ignore").isna().all(axis=None)


@pytest.mark.parametrize("text", ["03/05/2020", "2022/04/10", "26-Jul-2022", "2022-02-30"])
def test_python_error_for_a_date_names_the_column_and_the_format(text):
    model = fit_one_class_per_value(list(pd.date_range("2022-04-29", periods=2)))
    with pytest.raises(ValueError, match=f"Column 'x': {text} is not an ISO 8601 date"):
        load_python_function(model)({"x": text})


@pytest.mark.parametrize("run", SQL_ENGINES)
@pytest.mark.parametrize("strings", [["+293", "-30"], ["inf", "1.5"]])
def test_sql_parses_plus_signs_and_infinity_of_the_training_file(run, strings, tmp_path):
    create_table(strings * 20).assign(y=["a", "b"] * 20).to_csv(tmp_path / "t.csv", index=False)
    table = tl.read_table(tmp_path / "t.csv")
    model = tl.TreeClassifier().fit(table[["x"]], table["y"])
    assert [row[0] for row in run(model, create_table(strings))] == ["a", "b"]

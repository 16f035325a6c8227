"""Every scoring method returns the same result, for every type of column."""

import functools
import io

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import (
    assert_agrees,
    parametrize_engines,
    run_in_duckdb,
    run_in_python,
)
from tests.export.column_types import COLUMN_FACTORIES, UNSUPPORTED_TYPES, convert_to_database_types
from tests.tables import ESTIMATOR_FACTORIES, ignore_unseen
from treelearn.cli.main import run_command

pytestmark = [ignore_unseen, pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")]


@functools.cache
def fit_models(column_type):
    """Return three models, and rows with missing values in "x", as in training, and in "other", unlike in training."""
    rng = np.random.default_rng(list(COLUMN_FACTORIES).index(column_type))
    integers = pd.DataFrame(rng.integers(12, size=(150, 2)), columns=["x", "other"])
    y = ((integers["x"] // 3 + (integers["other"] > 5) + (rng.random(150) < 0.1)) % 3).map("class {}".format)
    X = integers.assign(x=COLUMN_FACTORIES[column_type](integers["x"]))
    if column_type != "uint64":
        X["x"] = X["x"].mask(rng.random(150) < 0.1)
    estimator_names = rng.choice(list(ESTIMATOR_FACTORIES), 3, replace=False)
    models = [ESTIMATOR_FACTORIES[name]().fit(X, y) for name in estimator_names]
    assert any(model.columns_["used"]["x"] for model in models)
    return models, X.assign(other=X["other"].mask(X.index % 10 == 0))


@pytest.mark.parametrize(
    ("run", "column_type"),
    [(run, name) for run, excluded in UNSUPPORTED_TYPES.items() for name in COLUMN_FACTORIES if name not in excluded],
)
def test_exports_match_predict(run, column_type):
    models, X = fit_models(column_type)
    for model in models:
        assert_agrees(run, model, X if run is run_in_python else convert_to_database_types(X))


@pytest.mark.parametrize("column_type", COLUMN_FACTORIES)
def test_rules_and_explanations_match_predict(column_type):
    models, X = fit_models(column_type)
    for model in models:
        expected = model.predict_proba(X)
        nodes = model.apply(X)
        for rule in model.rules():
            np.testing.assert_array_equal(rule.mask(X), nodes == rule.number)
        assert model.explain(X)["prediction"].tolist() == model.predict(X).tolist()
        for row_index in range(0, 30, 3):
            explanation = model.explain({name: X[name][row_index] for name in X}, target_class="class 0")
            assert explanation.probability == pytest.approx(expected[row_index, 0])


@pytest.mark.parametrize("column_type", COLUMN_FACTORIES)
def test_saved_model_and_command_line_match_predict(column_type, tmp_path, capsys):
    models, X = fit_models(column_type)
    table = convert_to_database_types(X).assign(row=X.index)
    table.to_parquet(tmp_path / "t.parquet")
    table.to_csv(tmp_path / "t.csv", index=False)
    file_names = ["t.parquet"] if column_type == "durations" else ["t.parquet", "t.csv"]
    for model in models:
        expected = model.predict_proba(X)
        model.save(tmp_path / "model.json")
        np.testing.assert_array_equal(tl.load(tmp_path / "model.json").predict_proba(X), expected)
        for name in file_names:
            assert run_command(["predict", str(tmp_path / "model.json"), str(tmp_path / name), "--json"]) == 0
            scored = pd.read_json(io.StringIO(capsys.readouterr().out), lines=True, precise_float=True)
            np.testing.assert_allclose(scored.filter(like="probability_"), expected, rtol=1e-9, err_msg=name)


@parametrize_engines
@pytest.mark.parametrize(
    "values",
    [
        ["29.85", " ", "1889.5", "NA"],
        [1e-5, 2e-5, 2.0**24 + 1, 2.0**24 + 2],
        np.float32([0.1, 0.2, 0.30000001, 0.30000004]),
        pd.date_range("2026-03-29", periods=4, freq="h", tz="Europe/Paris"),
        pd.date_range("2026-03-29", periods=4, freq="20s"),
        ["2026-01-01", "2026-01-02", "", "2026-03-01"],
        ["2026-01-01T10:00:00+02:00", "2026-01-01T09:00:00Z", "2026-01-01T11:00:00+01:00", "2026-01-01T12:00:00+01:00"],
        pd.Categorical([1, 2, 3, 4]),
    ],
)
def test_precision_time_zone_and_missing_marker_edge_cases(run, values):
    X = pd.DataFrame({"x": values})
    model = tl.TreeClassifier(pruning=None).fit(X, [0, 1, 0, 1])
    assert model.get_n_leaves() > 1
    assert_agrees(run, model, X.astype(int) if X["x"].dtype == "category" else X)


@pytest.mark.parametrize(
    ("run", "values"),
    [
        (run_in_python, pd.cut(range(4), 4)),
        (run_in_python, pd.to_timedelta(range(4), "h")),
        (run_in_duckdb, pd.to_timedelta(range(4), "h")),
    ],
)
def test_intervals_and_durations_with_integer_column_name(run, values):
    X = pd.DataFrame({1: values})
    assert_agrees(run, tl.TreeClassifier(pruning=None).fit(X, [0, 1, 0, 1]), X)


@parametrize_engines
@pytest.mark.parametrize(
    "strings",
    [["29.85", " ", "1889.5", "7"], ["$1,234.50", "n/a", "($7.00)", "$20"], ["1.234,5", "20,25", "2.000", "0,125"]],
)
def test_column_parsed_from_text_accepts_text_and_numbers(run, strings, tmp_path):
    X_text = pd.DataFrame({"x": strings})
    X_text.assign(y=[0, 1, 2, 3]).to_csv(tmp_path / "t.csv", index=False, sep=";")
    table = tl.read_table(tmp_path / "t.csv")
    model = tl.TreeClassifier(pruning=None).fit(table.drop(columns="y"), table["y"])
    assert model.predict(X_text).tolist() == [0, 1, 2, 3]
    assert_agrees(run, model, X_text)
    assert_agrees(run, model, table[["x"]])

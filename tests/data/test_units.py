"""Quantities with a unit, and times of day."""

import datetime

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import create_column
from tests.tables import fit_on_backend, parametrize_backends
from treelearn.cli.main import run_command
from treelearn.data.preprocessing import build_training_dataset

MINUTES = pd.Series(np.random.default_rng(0).permutation(1440)[:300])
TIMESTAMPS = pd.Timestamp("2026-01-01") + pd.to_timedelta(MINUTES, "min")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["12 kg", "0.5 kg", "-3kg", "0", "n/a"], [12, 0.5, -3, 0, np.nan]),
        (["1,5 km/h", "1.200,25 km/h"], [1.5, 1200.25]),
        (["1.1 m2", "1.10 m2", "82 m2"], [1.1, 1.1, 82]),
        (["5 V", "12 V"], [5, 12]),
        (["16GB", "8GB"], [16, 8]),
        (["00:00", "9:30", "23:45:00", "24:00", ""], [0, 9.5, 23.75, 24, np.nan]),
        (["12:30 AM", "12:30 PM", "1:15pm", "9 a.m."], [0.5, 12.5, 13.25, 9]),
        ([datetime.time(6, 0, 36), datetime.time(18), None], [6.01, 18, np.nan]),
    ],
)
def test_values_with_one_unit_are_numbers(values, expected):
    dataset = build_training_dataset(create_column(values), np.zeros(len(values)))
    assert dataset.schema.columns[0].column_type == "number"
    np.testing.assert_allclose(dataset.values[0], expected)


@pytest.mark.parametrize(
    "values",
    [
        ["12 kg", "30 lb"],
        ["12 kg", "300 g"],
        ["900", "1.2k"],
        ["3G", "4G", "5G"],
        ["4th", "5th"],
        ["007 agent", "012 agent"],
        ["1:10", "1:100"],
        ["1:10", "1:20", "1:40"],
        ["12:30", "25:30"],
        ["12:30", "7"],
        ["5 mg", "placebo"],
    ],
    ids="/".join,
)
def test_mixed_units_and_codes_are_categories(values):
    dataset = build_training_dataset(create_column(values), np.zeros(len(values)))
    assert set(dataset.schema.columns[0].categories) == set(values)


@parametrize_backends
@pytest.mark.parametrize("time_format", ["%H:%M", "%I:%M:%S %p"])
def test_times_of_day_equal_hours(time_format, n_partitions, tmp_path):
    X = create_column(TIMESTAMPS.dt.strftime(time_format))
    y = MINUTES.between(9 * 60, 17 * 60)
    fit_on_backend(tl.TreeClassifier(), X, y, n_partitions).save(tmp_path / "model.json")
    model = tl.load(tmp_path / "model.json")
    assert (
        model.to_text() == fit_on_backend(tl.TreeClassifier(), create_column(MINUTES / 60), y, n_partitions).to_text()
    )
    assert model.score(X, y) == 1
    assert [model.predict({"x": value})[0] for value in ("08:00", "3 pm", datetime.time(22), 12.5)] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("values", "invalid", "message"),
    [
        (MINUTES.map("{} g".format), "12 kg", "held numbers in g in training, but now has '12 kg'"),
        (MINUTES, "12 kg", "held numbers in training, but now has '12 kg'"),
        (TIMESTAMPS.dt.strftime("%H:%M"), "25:00", "held times of day in training, but now has '25:00'"),
    ],
    ids=["other unit", "no unit", "invalid time"],
)
def test_file_is_scored_only_in_training_unit(values, invalid, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"x": values, "y": np.where(MINUTES > 600, "late", "early")})
    table.to_csv("table.csv", index=False)
    assert run_command(["fit", "table.csv", "-t", "y", "--no-score", "-o", "model.json"]) == 0
    assert run_command(["predict", "model.json", "table.csv", "-o", "scored.csv"]) == 0
    assert pd.read_csv("scored.csv")["prediction"].tolist() == table["y"].tolist()
    with pytest.raises(ValueError, match=message):
        tl.load("model.json").predict(create_column([invalid]))
    table.assign(x=invalid).to_csv("invalid.csv", index=False)
    capsys.readouterr()
    assert run_command(["predict", "model.json", "invalid.csv", "-o", "rejected.csv"]) != 0
    assert repr(invalid) in capsys.readouterr().err


def test_durations_and_numbers_are_hours_for_times_of_day():
    X = create_column(TIMESTAMPS.dt.strftime("%H:%M:%S"))
    model = tl.TreeClassifier().fit(X, MINUTES > 720)
    assert model.score(create_column(pd.to_timedelta(X["x"])), MINUTES > 720) == 1
    with pytest.raises(ValueError, match="held times of day in training, but now has 1530"):
        model.predict({"x": 1530})


def test_unit_variants_and_words_at_prediction():
    model = tl.TreeClassifier().fit(create_column(["36 months", "60 months"] * 20), [0, 1] * 20)
    assert model.predict(create_column(["1 month", "72 Months"])).tolist() == [0, 1]
    with pytest.warns(UserWarning) as records:
        assert model.predict(create_column(["60 months", "Unknown"]))[0] == 1
    assert "'Unknown', treated as missing" in str(records[0].message)
    with pytest.raises(ValueError, match="has durations. Convert them to numbers in months"):
        model.predict(create_column(pd.to_timedelta([36], "D")))
    with pytest.raises(ValueError, match="numbers in mW in training, but now has '5 MW'. Convert"):
        tl.ID3Classifier().fit(create_column(["1 mW", "9 mW"]), [0, 1]).predict({"x": "5 MW"})


def test_few_values_in_another_unit_are_reported():
    X = create_column([f"{index % 50} kg" for index in range(300)] + ["900 g", "12 KG"])
    with pytest.warns(tl.ColumnWarning, match="'x' is categorical because the unit differs in '12 KG', '900 g'"):
        tl.TreeClassifier().fit(X, X.index % 2)

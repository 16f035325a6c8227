"""Leakage detection, on tables with a planted leak and on tables without one."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

from treelearn.data.preprocessing import build_training_dataset
from treelearn.evaluation.leakage import format_leakage_notes

N_ROWS = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def find_leaks(columns, y, weights=None):
    """Return the columns that each note's advice excludes. Noise and a weak predictor are added to `columns`."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame({f"noise_{j}": rng.normal(size=len(y)) for j in range(8)})
    X = X.assign(weak=pd.factorize(y)[0] + rng.normal(size=len(y)), region=rng.choice(list("abcde"), len(y)), **columns)
    notes = format_leakage_notes(build_training_dataset(X, pd.Series(y, name="y"), weights), X, weights)
    return [shlex.split(note.rpartition(", pass ")[2])[1::2] for note in notes]


@pytest.mark.parametrize("classes", [["left", "stayed"], ["active", "left"], ["active", "left", "paused"]])
@pytest.mark.parametrize("recorded_fraction", [1, 0.8])
@pytest.mark.parametrize(
    "values", [pd.date_range("2020-01-01", periods=N_ROWS), [f"closed by ticket {i} today" for i in range(N_ROWS)]]
)
def test_value_that_only_one_class_has_is_reported(values, recorded_fraction, classes, rng):
    y = rng.choice(classes, N_ROWS)
    cancellations = pd.Series(values).where((y == "left") & (rng.random(N_ROWS) < recorded_fraction))
    assert find_leaks({"client's end $date": cancellations}, y) == [["client's end $date"]]


def test_excluded_column_is_aligned_with_rows_of_nonzero_weight(rng):
    y = rng.choice(["active", "left", "paused"], N_ROWS)
    remarks = pd.Series([f"spoke to agent {i} today" for i in range(N_ROWS)]).mask(y == "left")
    assert find_leaks({"remark": remarks}, y, pd.Series(rng.integers(0, 3, N_ROWS))) == [["remark"]]


@pytest.mark.parametrize(("n_classes", "drop_first"), [(3, False), (3, True), (8, False)])
def test_one_hot_target_is_reported(n_classes, drop_first, rng):
    y = rng.integers(n_classes, size=N_ROWS)
    indicators = pd.get_dummies(y, prefix="is", drop_first=drop_first, dtype=int)
    assert find_leaks(indicators, y) == [list(indicators)]


@pytest.mark.parametrize(
    "relation", ["difference", "inequality", "ratio", "dates", "conjunction", "thresholds", "xor", "changed"]
)
def test_pair_that_determines_the_label_is_reported(relation, rng):
    amounts, change = rng.lognormal(8, 1, N_ROWS).round(2), rng.normal(size=N_ROWS)
    first, second = rng.random((2, N_ROWS))
    old_plan, new_plan = rng.choice(["basic", "plus", "gold"], (2, N_ROWS))
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(2000, size=N_ROWS), "D")
    a, b, y = {
        "difference": (amounts + 10 * change, amounts, change > 0.8),
        "inequality": (amounts + change * (first < 0.3), amounts, first < 0.3),
        "ratio": (amounts * first, amounts, first > 0.8),
        "dates": (start, start + pd.to_timedelta((40 * first).astype(int), "D"), first >= 0.75),
        "conjunction": (first < 0.5, old_plan, (first < 0.5) & (old_plan == "gold")),
        "thresholds": (first, second, (first > 0.5) & (second > 0.4)),
        "xor": (first.round(), second.round(), first.round() != second.round()),
        "changed": (old_plan, new_plan, old_plan != new_plan),
    }[relation]
    assert find_leaks({"a": a, "b": b}, y) == [["a", "b"]]


@pytest.mark.parametrize(("n_rows", "n_copies"), [(30, 1), (30, 20), (60, 1), (400, 1)])
@pytest.mark.parametrize("n_positives", [1, 3, 15])
def test_noise_is_not_reported(n_positives, n_rows, n_copies, rng):
    X = pd.DataFrame(rng.normal(size=(n_rows, 40))).add_prefix("x").mask(rng.random((n_rows, 40)) < np.arange(40) / 41)
    X = X.assign(**{f"c{j}": rng.integers(2 + j, size=n_rows).astype(str) for j in range(10)}, y=X.index < n_positives)
    X = pd.concat([X] * n_copies, ignore_index=True)
    weights = pd.Series(rng.integers(500, 3000, len(X)))
    assert format_leakage_notes(build_training_dataset(X, X.pop("y"), weights), X, weights) == []


def test_strong_predictors_with_label_noise_are_not_reported(rng):
    a, b = rng.normal(size=(2, N_ROWS))
    y = a - b + rng.normal(0, 0.3, N_ROWS) > 0
    income = pd.Series(rng.normal(size=N_ROWS)).mask(rng.random(N_ROWS) < np.where(y, 0.8, 0.1))
    assert find_leaks({"a": a, "b": b, "income": income}, y) == []


@pytest.mark.parametrize("load_table", [load_iris, load_wine])
def test_learnable_table_is_not_reported(load_table):
    X, y = load_table(return_X_y=True, as_frame=True)
    assert format_leakage_notes(build_training_dataset(X, y), X) == []


@pytest.mark.parametrize(("covered_fraction", "expected_count"), [(1.0, 1), (0.6, 0)])
def test_one_hot_reasons_that_cover_a_class(covered_fraction, expected_count):
    rng = np.random.default_rng(0)
    y = pd.Series(rng.random(1500) < 0.27, name="y")
    X = pd.DataFrame({f"noise{j}": rng.integers(2, size=1500) for j in range(5)})
    has_reason = y & (rng.random(1500) < covered_fraction)
    X = X.assign(**{f"r{j}": (has_reason & (y.index % 3 == j)).astype(int) for j in range(3)})
    notes = format_leakage_notes(build_training_dataset(X, y), X)
    assert [note.endswith("--ignore r0 --ignore r1 --ignore r2") for note in notes] == [True] * expected_count

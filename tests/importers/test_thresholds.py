"""Printed thresholds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.importers.helpers import NUMERIC, add_boundary_rows, fit_pipeline, generate_table


@pytest.mark.parametrize(
    ("values", "has_table", "expected"),
    [
        ([1, 12, 13, 70], True, ["x ≤ 12"]),
        ([-70, -13, -12, 1], True, ["x ≤ -13"]),
        ([1, 12, 13, 70], False, ["x ≤ 12.5", "x < 12.5"]),
        ([1.25, 70.01, 70.04, 99.5], True, ["x ≤ 70.02"]),
        (np.float32([1.25, 70.01, 70.04, 99.5]), True, ["x ≤ 70.02"]),
        ([1e-5, 2e-5, 3e-5, 7e-5], False, ["x ≤ 2.5e-05", "x < 2.5e-05"]),
        ([False, False, True, True], True, ["x = False"]),
        ([1, 2, np.nan, np.nan], False, ["x is not missing"]),
        ([np.nan, 1, 4, 5], True, ["x ≤ 2 or missing"]),
    ],
)
def test_printed_condition(values, has_table, expected):
    X = pd.DataFrame({"x": values})
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(X, [0, 0, 1, 1])
    assert tl.import_tree(pipeline, X if has_table else None).to_text().partition(":")[0] in expected


@pytest.mark.parametrize("seed", range(3))
def test_printed_rules_route_the_rows_as_the_original_does(seed):
    X, y = generate_table(seed)
    X["charge"] = X["charge"].round(2)
    X["score"] += 1e7 * seed
    pipeline = fit_pipeline(X, y)
    text = str(tl.import_tree(pipeline, X, y).rules())
    assert all(name in text for name in NUMERIC)
    assert (tl.read_rules(text, X, y).predict(X) == pipeline.predict(X)).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("step", ["passthrough", MinMaxScaler()])
def test_printed_rules_route_boundary_values_without_a_table(step, dtype):
    X, y = generate_table(0, missing_fraction=0)
    X = pd.DataFrame({"latitude": (37.77 + X["score"] / 1e6).round(6), "score": X["score"]}, dtype=dtype)
    pipeline = make_pipeline(step, DecisionTreeClassifier(max_leaf_nodes=20, random_state=0)).fit(X, y)
    model = tl.import_tree(pipeline)
    rows = add_boundary_rows(model, X)
    labels = pipeline.predict(rows)
    assert (tl.read_rules(str(model.rules()), rows, labels).predict(rows) == labels).all()

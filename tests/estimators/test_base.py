"""Fitting, prediction and input handling, which all classifiers share."""

import pickle
import re

import duckdb
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import generate_mixed_table, generate_scoring_table, ignore_unseen, parametrize_estimators


def test_pickle_excludes_training_rows_and_preserves_predictions(churn, churn_tree):
    pickled = pickle.dumps(churn_tree)
    assert len(pickled) < 25_000
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(churn[0]), churn_tree.predict_proba(churn[0]))


def test_predict_matches_columns_by_name_and_requires_only_split_columns(churn, churn_tree):
    X = churn[0]
    split_columns = X.columns[churn_tree.feature_importances_ > 0][::-1]
    np.testing.assert_array_equal(churn_tree.predict(X[split_columns].assign(extra=1)), churn_tree.predict(X))
    with pytest.raises(ValueError, match="lacks the column 'total_day_minutes'.*Did you mean 'total_day_mins'"):
        churn_tree.predict(X.rename(columns={"total_day_minutes": "total_day_mins"}))


def test_polars_input_matches_pandas():
    polars = pytest.importorskip("polars")
    X, y = generate_mixed_table(1, 300)
    X = X.drop(columns="size")
    model = tl.TreeClassifier(pruning=None).fit(polars.from_pandas(X), polars.from_pandas(y))
    assert model.to_text() == tl.TreeClassifier(pruning=None).fit(X, y).to_text()
    np.testing.assert_array_equal(model.predict(polars.from_pandas(X)), model.predict(X))


@pytest.mark.parametrize(
    "convert_array",
    [
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int8),
        lambda X: X[::-1].copy()[::-1],
        np.ndarray.tolist,
        lambda X: X.astype(">f8"),
    ],
)
def test_tree_is_independent_of_array_layout(convert_array):
    X = np.random.default_rng(0).integers(-50, 50, (400, 4)).astype(float)
    y = X[:, 0] * X[:, 1] > X[:, 3]
    assert tl.TreeClassifier().fit(convert_array(X), y).to_text() == tl.TreeClassifier().fit(X, y).to_text()


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [10, -3],
        [2.0, 5.0],
        ["b", "a"],
        pd.to_datetime(["2026-02-01", "2025-01-01"]),
        pd.cut([1, 9], 2),
        [1, "a"],
    ],
)
def test_label_types_round_trip(labels, tmp_path):
    X = np.arange(20.0)[:, None]
    y = pd.Series(labels).repeat(10)
    model = tl.TreeClassifier().fit(X, y)
    assert pd.Series(model.predict(X)).tolist() == y.tolist()
    assert model.score(X, y.astype(object)) == 1
    model.save(tmp_path / "model.json")
    loaded_classes = tl.load(tmp_path / "model.json").classes_
    assert (loaded_classes.dtype, loaded_classes.tolist()) == (model.classes_.dtype, model.classes_.tolist())


@ignore_unseen
@parametrize_estimators
def test_node_indices_agree_across_outputs(create_estimator):
    X, y = generate_mixed_table(3, 120)
    X_new = generate_scoring_table(3)
    model = create_estimator().fit(X, y)
    leaves = [rule.number for rule in model.rules()]
    terminal_nodes = model.apply(X_new)
    assert [int(number) for number in re.findall(r"rows?\) #(\d+)$", model.to_text(), re.MULTILINE)] == leaves
    printed_numbers = [int(line.rpartition("#")[2]) for line in str(model.rules()).splitlines()]
    assert printed_numbers in (leaves, [*leaves, 0])  # The default rule has the root's number.
    assert f"#{leaves[0]} ·" in model.to_dot(max_depth=99)
    assert (
        model.explain(X_new)["node"].tolist() == terminal_nodes.tolist()
        and model.explain(X_new.iloc[0]).node == terminal_nodes[0]
    )
    data = X_new.astype({"string": object, "size": object})  # noqa: F841
    assert duckdb.sql(model.to_sql()).df()["node"].tolist() == terminal_nodes.tolist()

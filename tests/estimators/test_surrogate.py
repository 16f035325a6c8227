"""Surrogate trees of black-box models."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.linear_model import LogisticRegression

import treelearn as tl
from tests.tables import generate_mixed_table


def test_queries_preserve_dtypes_and_counts_exclude_synthetic_rows(tmp_path):
    X = generate_mixed_table(1, 600)[0].astype({"real": "float32"})
    queries = []

    def predict_risk(table):
        queries.append(table)
        risk = np.where((table["integer"] > 3) & (table["string"] == "p"), 0.9, np.where(table["flag"], 0.3, 0.1))
        return pd.DataFrame({"good": 1 - risk, "bad": risk})

    model = tl.surrogate(predict_risk, X, max_leaf_nodes=6, n_extra_rows=5000)
    assert queries[1].dtypes.equals(X.dtypes)
    assert len(queries[1]) == 5000
    assert model.fidelity_ == 1
    assert model.rules().to_frame()["rows"].to_dict() == pd.Series(model.apply(X)).value_counts().to_dict()
    leaf_means = predict_risk(X)["bad"].groupby(model.apply(X)).transform("mean")
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], leaf_means, atol=0.03)

    model.save(tmp_path / "model.json")
    loaded_model = tl.load(tmp_path / "model.json")
    assert loaded_model.fidelity_ == 1
    assert loaded_model.to_text() == model.to_text()
    assert loaded_model.prune(3).score(X, model.predict(X)) == 1


def test_fidelity_is_measured_on_held_out_rows():
    X = np.random.default_rng(0).random((2000, 3))
    model = tl.surrogate(lambda table: table[:, 0] * 1e6 % 1, X, n_extra_rows=0, pruning=None)
    assert model.fidelity_ < 0.6
    assert model.score(X, X[:, 0] * 1e6 % 1 > 0.5) > 0.85


@pytest.mark.parametrize(
    "convert_table",
    [np.asarray, pd.DataFrame, lambda X: polars.DataFrame(X, orient="row")],
    ids=["numpy", "pandas", "polars"],
)
def test_oblique_surrogate_recovers_linear_model(convert_table):
    X = np.random.default_rng(0).normal(size=(500, 4))
    black_box = LogisticRegression().fit(convert_table(X), np.where(X[:, 0] - 2 * X[:, 2] > 1, "high", "low"))
    model = tl.surrogate(black_box, convert_table(X), max_leaf_nodes=2, max_terms=2, n_extra_rows=3000)
    assert model.fidelity_ > 0.95
    assert model.classes_.tolist() == ["high", "low"]


def test_probabilities_are_fitted_for_class_that_is_never_predicted():
    X = np.random.default_rng(0).random((2000, 3))
    model = tl.surrogate(lambda table: np.where(table[:, 1] > 0.8, 0.3, 0.02), X, max_leaf_nodes=4)
    np.testing.assert_allclose(model.predict_proba([[0, 0.9, 0], [0, 0.5, 0]])[:, 1], [0.3, 0.02], atol=0.01)


def test_surrogate_follows_decision_threshold_of_black_box(churn, churn_tree):
    X, _ = churn
    black_box = churn_tree.with_threshold(0.1)
    predictions = black_box.predict(X)
    model = tl.surrogate(black_box, X, n_extra_rows=2000, max_leaf_nodes=12)
    assert model.score(X, predictions) > 0.99 > churn_tree.score(X, predictions)
    assert model.prune(2).fidelity_ is None


def test_black_box_may_mutate_its_input(churn):
    X, _ = churn

    def predict_in_place(table):
        table["total_day_minutes"] /= 60
        return (table["total_day_minutes"] > 4).astype(float)

    assert tl.surrogate(predict_in_place, X, n_extra_rows=2000).score(X, X["total_day_minutes"] > 240) > 0.999


def test_queries_use_column_order_of_black_box(churn):
    X = churn[0].select_dtypes("number")[:600]
    array_model = tl.TreeClassifier(max_leaf_nodes=3).fit(X.to_numpy(), churn[1][:600])
    black_box = SimpleNamespace(
        predict_proba=lambda table: array_model.predict_proba(table.to_numpy()), feature_names_in_=list(X)
    )
    model = tl.surrogate(black_box, X[X.columns[::-1]], n_extra_rows=500)
    assert np.mean(model.predict(X) == array_model.predict_proba(X.to_numpy()).argmax(axis=1)) > 0.98
    with pytest.raises(ValueError, match="without its black box"):
        model.stability(X, model.predict(X))

"""Properties of a complete fit: row-order invariance, smoothing, monotonic constraints and costs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

import treelearn as tl
from tests.tables import (
    fit_on_backend,
    generate_mixed_table,
    generate_scoring_table,
    ignore_unseen,
    parametrize_backends,
    seeds,
)


@parametrize_backends
@pytest.mark.parametrize(
    ("parameters", "is_weighted"),
    [({}, True), ({"max_leaf_nodes": 6}, False), ({"pruning": None, "max_depth": 6}, False)],
)
def test_tree_is_invariant_to_row_order(parameters, is_weighted, n_partitions):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(45_000, 30))).add_prefix("x")
    y = X["x0"] * X["x1"] + X["x2"] + rng.normal(size=len(X)) > 0
    weights = pd.Series(rng.random(len(X)))

    def fit_to_text(order):
        model = tl.TreeClassifier(**parameters)
        sample_weight = weights.iloc[order] if is_weighted else None
        return fit_on_backend(model, X.iloc[order], y.iloc[order], n_partitions, sample_weight).to_text()

    assert fit_to_text(rng.permutation(len(X))) == fit_to_text(np.arange(len(X)))


def test_hierarchical_smoothing_lowers_log_loss_without_changing_predictions():
    X, y = make_classification(
        3000, n_informative=10, n_classes=12, n_clusters_per_class=1, class_sep=2, random_state=0
    )
    laplace = tl.TreeClassifier(smoothing="laplace").fit(X[:800], y[:800])
    hierarchical = tl.TreeClassifier(smoothing="hierarchical").fit(X[:800], y[:800])
    np.testing.assert_array_equal(laplace.apply(X), hierarchical.apply(X))
    np.testing.assert_array_equal(laplace.predict(X), hierarchical.predict(X))
    assert log_loss(y[800:], hierarchical.predict_proba(X[800:])) < log_loss(y[800:], laplace.predict_proba(X[800:]))


@ignore_unseen
@pytest.mark.parametrize(
    "parameters", [{}, {"pruning": None}, {"discretizer": "entropy", "pruning": "pessimistic"}, {"max_leaf_nodes": 9}]
)
@settings(max_examples=20)
@given(seed=seeds)
def test_probabilities_satisfy_monotonic_constraints(parameters, seed):
    X, y = generate_mixed_table(seed, 120)
    directions = {"integer": -1, "real": 1}
    model = tl.TreeClassifier(monotonic=directions, **parameters).fit(X, y == "class 1")
    rows = pd.concat([X, generate_scoring_table(seed)])
    for name, direction in directions.items():
        grid = np.sort(X[name].dropna().unique())[::3]
        X_grid = rows.iloc[np.tile(np.arange(len(rows)), len(grid))].assign(**{name: grid.repeat(len(rows))})
        probabilities = model.predict_proba(X_grid)[:, 1].reshape(len(grid), -1)
        assert (direction * np.diff(probabilities, axis=0) >= 0).all()


def test_costs_change_predictions_and_pruning_without_biasing_probabilities(churn):
    X, y = churn
    model = tl.TreeClassifier(costs={("yes", "no"): 9}).fit(X, y)
    probabilities = model.predict_proba(X)[:, 1]
    np.testing.assert_array_equal(model.predict(X) == "yes", probabilities > 0.1)
    leaves = (y == "yes").groupby(model.apply(X))
    np.testing.assert_allclose(probabilities, (leaves.transform("sum") + 1) / (leaves.transform("size") + 2))
    assert model.get_n_leaves() != tl.TreeClassifier().fit(X, y).get_n_leaves()


@pytest.mark.parametrize(
    ("model", "n_classes", "pseudocount"),
    [
        (tl.TreeClassifier(), 3, 1),
        (tl.TreeClassifier(), 26, 3 / 26),
        (tl.TreeClassifier(alpha=1), 26, 1),
        (tl.ID3Classifier(), 26, 1),
        (tl.C45Classifier(), 26, 1),
    ],
)
def test_laplace_pseudocount(model, n_classes, pseudocount):
    y = np.arange(n_classes).repeat(30)
    X = pd.DataFrame({"letter": [chr(ord("a") + label) for label in y]})
    expected = (30 + pseudocount) / (30 + pseudocount * n_classes)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X).max(axis=1), expected)


def test_unknown_alpha_raises():
    with pytest.raises(ValueError, match="alpha, unless it is a number"):
        tl.TreeClassifier(alpha="laplace").fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("seed", range(4))
def test_multiplexer_is_learned_from_its_truth_table(seed):
    X = np.indices([2] * 6).reshape(6, -1).T
    y = X[np.arange(64), 2 + 2 * X[:, 0] + X[:, 1]]
    assert tl.TreeClassifier(random_state=seed).fit(X, y).score(X, y) == 1

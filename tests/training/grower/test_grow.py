"""Invariants of tree growth, for every estimator configuration."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import treelearn as tl
from tests.tables import ESTIMATOR_FACTORIES, generate_mixed_table, parametrize_estimators, seeds


@parametrize_estimators
@settings(max_examples=15)
@given(seed=seeds)
def test_node_counts_match_routed_rows_and_probabilities_sum_to_one(create_estimator, seed):
    X, y = generate_mixed_table(seed)
    model = create_estimator().fit(X, y)
    tree = model.model_.tree
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    if tree.uses_fractional_instances:
        rules = model.rules().measure(X, y)
        leaves = [rule.number for rule in rules]
        np.testing.assert_allclose([rule.counts for rule in rules], tree.counts[leaves], atol=1e-6)
    else:
        np.testing.assert_array_equal(model.decision_path(X).T @ (y.to_numpy()[:, None] == model.classes_), tree.counts)


@parametrize_estimators
@settings(max_examples=15)
@given(seed=seeds)
def test_integer_weights_equal_shuffled_repeated_rows(create_estimator, seed):
    is_oblique = getattr(create_estimator(), "max_terms", 1) > 1
    X, y = generate_mixed_table(seed, 100 if is_oblique else None)  # The oblique search samples above 300 rows.
    rng = np.random.default_rng(seed)
    weights = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weights))
    repeated = create_estimator().fit(X.iloc[rows], y.iloc[rows])
    weighted = create_estimator().fit(X, y, weights)
    # Expected rates are not compared: they count small integer weights in full, but the copies of a row once.
    columns = ["condition", "weight", "prediction", *(f"probability_{label}" for label in weighted.classes_)]
    pd.testing.assert_frame_equal(weighted.get_node_table()[columns], repeated.get_node_table()[columns])


@parametrize_estimators
def test_tree_is_independent_of_n_jobs(create_estimator, monkeypatch):
    monkeypatch.setattr("treelearn.runtime.threads.MIN_PARALLEL_ELEMENTS", 0)
    monkeypatch.setattr("treelearn.training.grower.grow.MIN_PARALLEL_HISTOGRAM_ELEMENTS", 0)
    X, y = generate_mixed_table(3, 3000)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    trees = [create_estimator().set_params(n_jobs=n_jobs).fit(X, y, weights).model_.tree for n_jobs in (1, 2, 5)]
    for tree in trees[1:]:
        assert all(map(np.array_equal, tree, trees[0], strict=True))


@pytest.mark.parametrize("name", ["unpruned", "c45", "default"])
def test_tree_is_independent_of_buffer_size(name, monkeypatch):
    X, y = generate_mixed_table(5, 6000)
    expected = ESTIMATOR_FACTORIES[name]().fit(X, y).to_text()
    monkeypatch.setattr("treelearn.training.grower.workspace.DEFAULT_BUFFER_SIZE", 8)
    assert ESTIMATOR_FACTORIES[name]().fit(X, y).to_text() == expected


def test_fractional_instances_give_at_most_one_leaf_per_row():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 8)) < 0.5, np.nan, rng.random((300, 8)))
    model = tl.TreeClassifier(missing="fractional", pruning=None).fit(X, rng.integers(2, size=300))
    assert 20 < model.get_n_leaves() <= 300

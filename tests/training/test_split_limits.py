"""min_samples_split and min_impurity_decrease."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.tables import fit_on_backend, parametrize_backends


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 40, (1500, 4)) / 4, columns=list("abcd"))
    return X, pd.Series(np.digitize(X["a"] + X["b"] * (X["c"] > 4) + rng.normal(size=1500), [5, 10]))


def measure_splits(model, X, y):
    """Return the row count and the weighted decrease in entropy of each split, in node order, from the rows' paths."""
    visits = model.decision_path(X).toarray().astype(bool)
    impurities = np.array([entropy(np.bincount(y[rows]), base=2) * rows.mean() for rows in visits.T])
    tree = model.model_.tree
    splits = np.flatnonzero(~tree.is_leaf)
    decreases = [impurities[node] - impurities[tree.get_children(node)].sum() for node in splits]
    return visits.sum(axis=0)[splits], np.array(decreases)


@parametrize_backends
@pytest.mark.parametrize(
    "parameters",
    [
        {"criterion": "entropy", "min_samples_split": 150},
        {"criterion": "gini", "min_samples_split": 0.2, "class_weight": "balanced"},
        {"criterion": "entropy", "min_impurity_decrease": 0.01},
        {"criterion": "gini", "min_impurity_decrease": 0.004, "class_weight": {0: 1, 1: 2, 2: 5}},
    ],
    ids=str,
)
def test_partition_equals_scikit_learn(table, parameters, n_partitions):
    X, y = table
    expected = DecisionTreeClassifier(random_state=0, **parameters).fit(X, y)
    model = fit_on_backend(tl.TreeClassifier(pruning=None, **parameters), X, y, n_partitions)
    assert expected.get_n_leaves() > 5
    np.testing.assert_array_equal(pd.factorize(model.apply(X))[0], pd.factorize(expected.apply(X))[0])


def test_node_of_exactly_the_minimum_size_is_split(table):
    leaf_counts = [tl.TreeClassifier(min_samples_split=size).fit(*table).get_n_leaves() for size in (1.0, 1500, 1501)]
    assert leaf_counts == [2, 2, 1]


@pytest.mark.parametrize(
    "parameters",
    [{}, {"max_leaf_nodes": 16}, {"max_depth": 4}, {"max_terms": 2}, {"pruning": "significance"}, {"first_split": "d"}],
    ids=str,
)
def test_limits_hold_for_every_learned_split(table, parameters):
    first = int("first_split" in parameters)  # The forced split, on a noise column, is exempt.
    for index, limit in enumerate([{"min_samples_split": 400}, {"min_impurity_decrease": 0.03}]):
        model = tl.TreeClassifier(**parameters, **limit).fit(*table)
        unlimited = tl.TreeClassifier(**parameters).fit(*table)
        (minimum,) = limit.values()
        assert measure_splits(unlimited, *table)[index][first:].min() < minimum
        assert measure_splits(model, *table)[index][first:].min() >= minimum
        assert not first or model.to_text().startswith("d ")


def test_lookahead_split_without_gain_is_removed():
    X = np.random.default_rng(0).normal(size=(1000, 6))
    y = (X[:, 0] > 0) != (X[:, 1] > 0)
    assert tl.TreeClassifier().fit(X, y).score(X, y) > 0.95
    assert tl.TreeClassifier(min_impurity_decrease=0.05).fit(X, y).get_n_leaves() == 1


def test_limits_apply_to_sparse_class_counts():
    X, y = np.arange(1024.0)[:, None], np.arange(1024) // 8
    for limit in ({"min_samples_split": 256}, {"min_impurity_decrease": 0.2}):
        assert tl.TreeClassifier(pruning=None, numeric_features=[0], **limit).fit(X, y).get_n_leaves() == 8


@pytest.mark.parametrize(
    ("name", "value"), [("min_samples_split", 1), ("min_samples_split", 2.5), ("min_impurity_decrease", -0.1)]
)
def test_invalid_limit_is_rejected(table, name, value):
    with pytest.raises(ValueError, match=name):
        tl.TreeClassifier(**{name: value}).fit(*table)

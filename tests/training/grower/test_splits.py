"""The split search, against a brute-force reference implementation."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.stats import entropy

import treelearn as tl
from tests.tables import generate_mixed_table, seeds


def compute_weighted_impurity(y, criterion):
    if not len(y):
        return 0
    counts = np.unique(y, return_counts=True)[1]
    if criterion == "gini":
        return len(y) * (1 - ((counts / len(y)) ** 2).sum())
    return len(y) * entropy(counts, base=2)


def list_left_masks(column):
    """Return the left child's row mask for every binary split of ``column``."""
    is_missing = column.isna().to_numpy()
    values = column.dropna().unique()
    if column.dtype.kind in "fiM" or column.dtype == "category":
        masks = [(column <= value).to_numpy() for value in values]
    else:
        masks = [
            column.isin(subset).to_numpy()
            for size in range(len(values))
            for subset in itertools.combinations(values, size + 1)
        ]
    return [left for mask in masks for left in (mask, mask | is_missing) if not left.all()]


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@given(seed=seeds)
def test_best_split_matches_brute_force_search(criterion, seed):
    X, y = generate_mixed_table(seed, 90)
    X["string"] = X["string"].replace(
        "u", "t"
    )  # Six entries with the missing values: the limit of the exhaustive search.
    y = y.to_numpy(str)

    def compute_split_impurity(left):
        return compute_weighted_impurity(y[left], criterion) + compute_weighted_impurity(y[~left], criterion)

    model = tl.TreeClassifier(criterion=criterion, pruning=None, max_depth=1).fit(X, y)
    expected = min(compute_split_impurity(left) for name in X for left in list_left_masks(X[name]))
    assert compute_split_impurity(model.apply(X) == 1) == pytest.approx(expected)


@pytest.mark.parametrize("n_categories", [200, 3_000])
def test_high_cardinality_feature_is_selected_only_if_informative(n_categories):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_categories, size=(30_000, 2))
    X = pd.DataFrame(codes, columns=["noise", "signal"]).map("c{}".format)
    y = codes[:, 1] % 3 == 0
    model = tl.TreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y), model.feature_importances_[1]) == (2, 1, 1)
    X["signal"] = y ^ (rng.random(len(y)) < 0.45)
    assert tl.TreeClassifier(pruning=None, max_depth=1).fit(X, y).feature_importances_[1] == 1


def test_modl_at_large_node_resolves_values_within_one_bin():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(20_000), rng.integers(1000, size=20_000)])
    y = X[:, 1] % 2
    assert tl.TreeClassifier(discretizer="modl", max_depth=1).fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("method", ["modl", "chimerge"])
def test_best_feature_at_large_node_is_discretized_on_raw_values(method):
    X = np.random.default_rng(0).random((20_000, 3))
    y = (X[:, 1] > 0.3137) & (X[:, 1] < 0.7719)
    assert tl.TreeClassifier(discretizer=method, max_depth=1).fit(X, y).score(X, y) == 1

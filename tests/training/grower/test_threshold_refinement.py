"""Thresholds are exact, although the search starts from binned values."""

import numpy as np
import pytest

import treelearn as tl


@pytest.fixture(scope="module")
def million_rows():
    return np.random.default_rng(1).standard_normal((1_000_000, 2))


@pytest.mark.parametrize("n_positives", [2, 9, 4_321, 500_001, 999_996])
@pytest.mark.parametrize("pruning", ["auto", None])
def test_threshold_is_exact_among_a_million_values(million_rows, n_positives, pruning):
    X = million_rows
    y = X[:, 1] >= np.partition(X[:, 1], -n_positives)[-n_positives]
    model = tl.TreeClassifier(pruning=pruning).fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y)) == (2, 1)


@pytest.mark.parametrize("n_rows", [200, 5_000, 200_000])
def test_noiseless_intervals_are_recovered_by_default(n_rows):
    X = np.random.default_rng(2).random((n_rows, 3))
    y = np.searchsorted([0.21, 0.47, 0.83], X[:, 0]) % 2
    model = tl.TreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y)) == (4, 1)

"""Constraints on the number, size and trend of bins, against a brute-force search."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from sklearn.base import clone

import treelearn as tl
from tests.discretizers.helpers import CALLS
from tests.tables import seeds


def generate_column(seed):
    """Return a column of seven distinct values, and binary labels whose rate differs by value."""
    rng = np.random.default_rng(seed)
    x = rng.integers(7, size=1500)
    return x, rng.random(len(x)) < rng.uniform(0.2, 0.8, 7)[x]


def find_max_information_value(x, y, max_bins, is_allowed):
    """Search all binnings for which ``is_allowed(bin_sizes, signs_of_rate_changes)`` is true."""
    max_value = 0
    for n_cuts in range(1, max_bins):
        for cuts in itertools.combinations(range(6), n_cuts):
            counts = np.bincount(2 * np.searchsorted(cuts, x) + y).reshape(-1, 2)
            sizes = counts.sum(axis=1)
            negatives, positives = (counts / counts.sum(axis=0)).T
            if is_allowed(sizes, np.sign(np.diff(counts[:, 1] / sizes))):
                max_value = max(max_value, (negatives - positives) @ np.log(negatives / positives))
    return max_value


@given(seed=seeds)
def test_constrained_bins_maximize_information_value(seed):
    x, y = generate_column(seed)

    def is_allowed(sizes, signs):
        return sizes.min() >= 0.15 * len(x) and ((signs > 0).all() or (signs < 0).all())

    discretizer = tl.Discretizer(max_bins=4, min_share=0.15, monotonic="auto").fit(x[:, None], y)
    assert discretizer.table(0)["iv"].sum() == pytest.approx(find_max_information_value(x, y, 4, is_allowed))


@pytest.mark.parametrize(("trend", "curvature"), [("peak", -1), ("valley", 1)])
@settings(max_examples=10)
@given(seed=seeds)
@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")
def test_unimodal_bins_maximize_information_value(trend, curvature, seed):
    x, y = generate_column(seed)
    expected = find_max_information_value(x, y, 5, lambda sizes, signs: (np.diff(signs) * curvature >= 0).all())
    discretizer = tl.Discretizer(max_bins=5, monotonic=trend).fit(x[:, None], y)
    assert discretizer.summary()["iv"].iloc[0] == pytest.approx(expected)


def test_target_class_sets_woe_sign_and_opposite_trend_warns(churn):
    X = churn[0][[CALLS]]
    y = churn[1]
    discretizer = tl.Discretizer(output="woe", monotonic="increasing").fit(X, y)
    with_target = clone(discretizer).set_params(target_class="Bad")
    renamed = y.map({"yes": "Bad", "no": "Good"})
    pd.testing.assert_frame_equal(with_target.fit_transform(X, renamed), discretizer.transform(X))
    with pytest.warns(tl.ColumnWarning, match="trend of 'Good' in it is 'decreasing', not 'increasing'"):
        clone(discretizer).fit(X, renamed)
    three_classes = renamed.mask((y == "no") & (y.index % 2 == 0), "Fine")
    np.testing.assert_allclose(with_target.fit(X, three_classes).table(CALLS)["woe"], discretizer.table(CALLS)["woe"])

"""Properties of all registered methods, their published cut points, and the selection of a method by column."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import treelearn as tl
from tests.discretizers.helpers import fit_cuts
from tests.tables import generate_mixed_table, load_weka_iris, seeds
from treelearn.discretizers import METHODS, EqualFrequency, EqualWidth, KMeans, Naive, OneR
from treelearn.discretizers.registry import resolve_method

TEMPERATURE = np.array([64, 65, 68, 69, 70, 71, 72, 72, 75, 75, 80, 81, 83, 85])
PLAY = list("ynyyynnyyynyyn")


def compute_unrounded_cuts(method, x, y):
    """Return the method's cut points as they are published, and assert that `Discretizer` makes the same bins."""
    table = pd.crosstab(x, pd.Series(y))
    cuts = resolve_method(method)(table.index, table)
    (rounded_cuts,) = fit_cuts(method, x[:, None], y)
    assert np.searchsorted(rounded_cuts, table.index).tolist() == np.searchsorted(cuts, table.index).tolist()
    return cuts.tolist()


@pytest.mark.parametrize(
    ("method", "class_order", "expected"),
    [
        (EqualWidth(3), "yn", [71, 78]),
        (EqualFrequency(3), "yn", [70.5, 77.5]),
        (KMeans(3), "yn", [69.5, 77.375]),
        ("naive", "yn", [64.5, 66.5, 70.5, 71.5, 73.5, 77.5, 80.5, 84]),
        ("mdlp", "yn", []),
        (Naive(min_rows=3), "yn", [70.5, 73.5, 84]),
        (OneR(2), "yn", [70.5, 73.5, 84]),
        (OneR(3), "yn", []),
        (OneR(3), "ny", [77.5]),
        ([70, 80.5], "yn", [70, 80.5]),
    ],
)
def test_weather_temperature_cuts_match_reference(method, class_order, expected):
    y = pd.Series(pd.Categorical(PLAY, list(class_order)))
    assert compute_unrounded_cuts(method, TEMPERATURE, y) == expected


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("mdlp", [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]),
        ("chimerge", [[5.45, 5.75, 6.25, 7.05], [2.45, 2.95, 3.35], [2.45, 4.75, 5.15], [0.8, 1.35, 1.75]]),
        ("caim", [[5.55, 6.25], [2.95, 3.05], [2.45, 4.75], [0.8, 1.75]]),
        ("modl", [[5.45, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]),
    ],
)
def test_iris_cuts_match_reference(method, expected):
    X, y = load_weka_iris()
    assert [compute_unrounded_cuts(method, x, y) for x in X.T] == expected


@pytest.mark.parametrize("method", ["mdlp", "modl", "entropy", "chimerge"])
def test_rate_changes_are_located_in_large_column(method):
    rng = np.random.default_rng(0)
    x = rng.random(100_000)
    true_cuts = [0.3, 0.8]
    y = rng.random(len(x)) < np.array([0.2, 0.6, 0.3])[np.searchsorted(true_cuts, x)]
    (cuts,) = fit_cuts(method, x[:, None], y)
    assert all(np.abs(np.array(cuts) - true_cut).min() < 0.003 for true_cut in true_cuts)
    if method in ("mdlp", "modl"):
        assert len(cuts) == 2


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=15)
@given(seed=seeds)
def test_integer_weights_equal_repeated_rows(method, seed):
    X, y = generate_mixed_table(seed)
    X = X[["real", "integer", "day"]]
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    weighted = tl.Discretizer(method).fit(X, y, weights)
    repeated = tl.Discretizer(method).fit(X.iloc[rows], y.iloc[rows])
    assert all(np.array_equal(weighted.cuts_[name], repeated.cuts_[name]) for name in X)


@pytest.mark.parametrize("method", METHODS)
def test_root_split_matches_discretizer_bins(method):
    X, y = load_weka_iris()
    tree = tl.TreeClassifier(discretizer=method, pruning=None, max_depth=1).fit(X[:, [2]], y).model_.tree
    (cuts,) = fit_cuts(method, X[:, [2]], y)
    assert np.array_equal(
        np.unique(np.searchsorted(tree.split_values, X[:, 2]), return_counts=True)[1],
        np.unique(np.searchsorted(cuts, X[:, 2]), return_counts=True)[1],
    )


def test_dict_selects_method_by_column():
    X, y = generate_mixed_table(0, 200)
    discretizer = tl.Discretizer({"integer": [0, 4], "day": ["2026-02-01"], "real": "equal_frequency"}).fit(X, y)
    assert discretizer.cuts_["integer"].tolist() == [0, 4]
    assert discretizer.cuts_["day"].tolist() == [pd.Timestamp("2026-02-01")]
    assert len(discretizer.cuts_["real"]) == 4

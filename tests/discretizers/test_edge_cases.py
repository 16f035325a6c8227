"""Every discretization method on extreme values and degenerate columns."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import EXTREME_PAIRS, create_column
from treelearn.discretizers import METHODS


@pytest.mark.parametrize("method", [name for name in METHODS if name != "natural"])
@pytest.mark.parametrize("pair", [*EXTREME_PAIRS, (3, 8)])
def test_cut_separates_two_values(method, pair):
    X = create_column(np.repeat(pair, 20))
    discretizer = tl.Discretizer(method).fit(X, np.repeat(["a", "b"], 20))
    if pair[1] == np.nextafter(pair[0], 2) and not METHODS[method].supervised:  # Only the classes tell these apart.
        assert not len(discretizer.cuts_["x"])
        return
    assert pair[0] <= discretizer.cuts_["x"][0] <= discretizer.cuts_["x"][-1] < pair[1]
    assert discretizer.transform(X)["x"].nunique() == 2


@pytest.mark.parametrize("method", METHODS)
def test_cuts_are_finite_and_strictly_increasing(method):
    X = pd.DataFrame({"inf": [-np.inf, 1, 2, 3, np.inf], "ties": [0, 0, 0, 1, 50], "constant": 7, "empty": np.nan})
    cuts = tl.Discretizer(method).fit(X.loc[X.index.repeat(12)], np.repeat(list("aabba"), 12)).cuts_
    for column_cuts in cuts.values():
        assert np.isfinite(column_cuts).all()
        assert (np.diff(column_cuts) > 0).all()
    assert len(cuts["ties"]) > 0
    assert len(cuts["constant"]) == len(cuts["empty"]) == 0


@pytest.mark.parametrize("method", ["equal_width", "equal_frequency", "kmeans", "natural"])
def test_rare_value_gets_separate_bin(method):
    assert len(np.unique(tl.Discretizer(method).fit_transform(create_column([0] * 9 + [1])))) == 2


@pytest.mark.parametrize("method", METHODS)
def test_missing_values_get_separate_code_and_outliers_outer_bins(method):
    discretizer = tl.Discretizer(method).fit(create_column(range(60)), np.arange(60) // 20)
    last_bin = len(discretizer.cuts_["x"])
    assert discretizer.transform(create_column([-1e9, 1e9, np.nan]))["x"].tolist() == [0, last_bin, last_bin + 1]

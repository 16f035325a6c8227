"""The rounding of cut points."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from treelearn.discretizers import METHODS


@pytest.mark.parametrize("method", ["mdlp", "chimerge", "equal_frequency", "one_r"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_cuts_are_shortest_decimals_that_preserve_bins(method, dtype):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=400) * 30).round(3).astype(dtype)
    y = x + rng.normal(size=400) * 10 > 0
    values = np.unique(x)
    discretizer = tl.Discretizer(method).fit(x[:, None], y)
    midpoints = METHODS[method](values, pd.crosstab(x, y))
    assert discretizer.transform(x[:, None])[:, 0].tolist() == np.searchsorted(midpoints, x).tolist()
    for cut, index in zip(discretizer.cuts_["x0"].tolist(), np.searchsorted(values, midpoints), strict=True):
        low, high, cut = (Decimal(str(number)).normalize() for number in (values[index - 1], values[index], cut))
        assert low <= cut < high
        if cut:
            coarser_step = Decimal(10) ** (cut.as_tuple().exponent + 1)
            assert (low / coarser_step).to_integral_value("ROUND_CEILING") * coarser_step >= high


def test_float32_cuts_round_trip_through_with_bins():
    X = pd.DataFrame({"a": np.float32([0.1, 0.2, 0.3, 0.4] * 50)})
    y = [0, 0, 1, 1] * 50
    discretizer = tl.Discretizer(special_values=[0.4]).fit(X, y)
    assert discretizer.cuts_["a"].tolist() == [0.2]
    assert discretizer.with_bins("a", X, y, cuts=[0.2]).table("a")["rows"].tolist() == [100, 50, 50]

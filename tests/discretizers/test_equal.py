"""Equal-width bins, against NumPy."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from treelearn.discretizers import EqualWidth


@pytest.fixture(scope="module")
def weighted_table():
    rng = np.random.default_rng(0)
    n_rows = 3000
    normal = rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "normal": normal,
            "skewed": np.exp(4 * normal),
            "integer": rng.integers(101, size=n_rows),
            "one fraction": np.where(np.arange(n_rows) == 1777, 33.5, rng.integers(101, size=n_rows)),
            "float32": (rng.integers(11, size=n_rows) / 10).astype(np.float32),
            "non-finite": np.select([normal > 1, normal > 0.9, normal < -2], [np.nan, np.inf, -np.inf], normal),
            "constant": 1.5,
            "empty": np.nan,
        }
    )
    return X, rng.integers(2, size=n_rows), rng.integers(1, 4, size=n_rows)


@pytest.mark.parametrize(
    ("parameters", "n_bins"),
    [({}, 5), ({"max_bins": 10, "min_share": 0.05}, 10), ({"method": EqualWidth(40)}, 40)],
)
def test_equal_width_cuts_and_counts_match_numpy(weighted_table, parameters, n_bins):
    X, y, weights = weighted_table
    discretizer = tl.Discretizer("equal_width").set_params(**parameters).fit(X, y, weights)
    assert not any(len(discretizer.cuts_.get(name, [])) for name in ("constant", "empty"))
    for name in X.columns.drop(["constant", "empty"]):
        x = X[name].to_numpy(np.float64).round(7) if name == "float32" else X[name].to_numpy()
        cuts = discretizer.cuts_[name]
        edges, width = np.linspace(x[np.isfinite(x)].min(), x[np.isfinite(x)].max(), n_bins + 1, retstep=True)
        expected_cuts = edges[1:-1]
        if "min_share" in parameters:  # Small bins are merged, so only some of the cuts remain.
            expected_cuts = expected_cuts[np.abs(expected_cuts - cuts[:, None]).argmin(axis=1)]
        np.testing.assert_allclose(cuts, expected_cuts, rtol=0, atol=0.02 * width + 1e-9)
        is_known = ~np.isnan(x)
        bin_indices = np.searchsorted(expected_cuts + 1e-9, x[is_known])
        expected_rows = np.bincount(bin_indices, weights[is_known], len(cuts) + 1)
        assert discretizer.table(name)["rows"][: len(cuts) + 1].tolist() == expected_rows.tolist()

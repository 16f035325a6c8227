"""The mapping of values to intervals, against NumPy."""

import numpy as np
import pytest
from hypothesis import given

from tests.tables import seeds
from treelearn.data.preprocessing import build_training_dataset
from treelearn.histogram.bin_lookup import compute_interval_codes
from treelearn.histogram.binning import map_to_bins
from treelearn.runtime.threads import SINGLE_THREAD_POOL


@given(seed=seeds)
def test_interval_codes_match_searchsorted(seed):
    rng = np.random.default_rng(seed)
    cuts = np.unique(rng.normal(size=rng.integers(600)) ** rng.choice([1, 3, 41]))
    values = np.concatenate([cuts, np.nextafter(cuts, 9e99), rng.normal(size=rng.integers(9000)), [np.inf, -np.inf]])
    np.testing.assert_array_equal(compute_interval_codes(values, cuts, -1), np.searchsorted(cuts, values))


@pytest.mark.parametrize(
    "transform", [np.exp, lambda x: -np.exp(3 * x), np.reciprocal, lambda x: np.exp(200 * x.clip(-3, 3))]
)
def test_skewed_cuts_match_searchsorted(transform):
    values = transform(np.random.default_rng(0).normal(size=20_000))
    cuts = np.unique(values[:254])
    np.testing.assert_array_equal(compute_interval_codes(values, cuts, -1), np.searchsorted(cuts, values))


@pytest.mark.parametrize("n_rows", [0, 1, 9, 9000])
@pytest.mark.parametrize(
    "cuts",
    [[], [0], [np.inf], [-np.inf, 0, np.inf], [-1.7e308, 0, 1.7e308], np.arange(254) * 5e-324, np.arange(255)],
    ids=["empty", "single", "infinite", "unbounded", "overflowing_range", "subnormal", "power_of_two"],
)
def test_extreme_cuts_match_searchsorted(cuts, n_rows):
    cuts = np.array(cuts, np.float64)
    candidates = np.concatenate([cuts, np.nextafter(cuts, np.inf), [np.nan, np.inf, -np.inf, -1, 1e308]])
    values = np.resize(candidates[::-1], n_rows)
    expected = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    np.testing.assert_array_equal(compute_interval_codes(values, cuts, -1), expected)


def test_edges_without_infinite_padding_are_rejected():
    dataset = build_training_dataset(np.array([[0.5], [300.0]]), [0, 1])
    with pytest.raises(ValueError, match="more than 254 bin edges"):
        map_to_bins(dataset, np.arange(256.0)[None], SINGLE_THREAD_POOL)

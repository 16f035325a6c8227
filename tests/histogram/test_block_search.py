"""The branch-and-bound threshold search, against a full scan."""

import numba
import numpy as np
import pytest
from hypothesis import given
from scipy.stats import entropy

from tests.tables import seeds
from treelearn.histogram.block_search import compute_block_prefix_sums, find_best_entropy_cut


@numba.njit
def find_cut(counts, start, stop):
    return find_best_entropy_cut(counts, compute_block_prefix_sums(counts), start, stop, 0.0)[0]


@given(seed=seeds)
def test_block_search_finds_minimum_entropy_cut(seed):
    rng = np.random.default_rng(seed)
    rates = np.exp(rng.normal(size=(2000, rng.integers(2, 5))).cumsum(axis=0) * rng.choice([0, 0.02]))
    counts = rng.multinomial(2, rates / rates.sum(axis=1, keepdims=True)).astype(float)
    start = int(rng.integers(300))
    stop = int(rng.integers(900, 2000))
    left = counts[start : stop - 1].cumsum(axis=0)
    right = counts[start:stop].sum(axis=0) - left
    impurities = sum(child.sum(axis=1) * entropy(child, axis=1) for child in (left, right))
    first_right = find_cut(counts, start, stop)
    assert impurities[first_right - start - 1] == pytest.approx(impurities.min(), rel=1e-10)

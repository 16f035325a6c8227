"""MODL, against a reference value and a brute-force search."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given

from tests.discretizers.helpers import fit_iris_counts, generate_contingency_table, sum_interval_counts
from tests.tables import seeds
from treelearn.discretizers import MODL


def compute_modl_cost(intervals):
    n_rows = int(np.sum(intervals))
    n_classes = len(intervals[0])
    cost = math.log(n_rows * math.comb(n_rows + len(intervals) - 1, len(intervals) - 1))
    for counts in intervals:
        cost += math.log(math.comb(int(sum(counts)) + n_classes - 1, n_classes - 1))
        cost += math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts)
    return cost


def test_iris_sepal_length_matches_reference_cost():
    assert compute_modl_cost(fit_iris_counts("modl")) == pytest.approx(121.330649)


@given(seed=seeds)
def test_modl_minimizes_cost(seed):
    values, counts = generate_contingency_table(seed, 10)
    candidates = [cuts for n_cuts in range(len(values)) for cuts in itertools.combinations(values[:-1], n_cuts)]
    expected = min(compute_modl_cost(sum_interval_counts(values, counts, cuts)) for cuts in candidates)
    assert compute_modl_cost(sum_interval_counts(values, counts, MODL()(values, counts))) == pytest.approx(expected)

"""ChiMerge, against published values and a reference implementation."""

import itertools

import numpy as np
from hypothesis import given
from scipy.stats import chi2

from tests.discretizers.helpers import fit_iris_counts, generate_contingency_table, sum_interval_counts
from tests.tables import seeds
from treelearn.discretizers import ChiMerge


def compute_chi_square(pair):
    expected = np.outer(pair.sum(axis=1), pair.sum(axis=0)) / pair.sum()
    return ((pair - expected) ** 2 / expected.clip(0.5)).sum()


def test_iris_sepal_length_matches_published_statistics():
    counts = fit_iris_counts("chimerge")
    assert counts.tolist() == [[45, 6, 1], [4, 15, 2], [1, 15, 10], [0, 14, 25], [0, 0, 12]]
    assert [round(compute_chi_square(counts[i : i + 2]), 2) for i in range(4)] == [30.91, 6.68, 4.89, 5.94]


def test_absent_class_adds_nothing_to_chi_square():
    assert ChiMerge()([1, 2], [[3, 0, 0], [2, 0, 0]]).tolist() == []


@given(seed=seeds)
def test_chimerge_matches_reference_implementation(seed):
    values, counts = generate_contingency_table(seed, 40)
    min_intervals = 1 + seed % 3
    max_intervals = [None, 3, 5][seed // 3 % 3]
    intervals = list(counts)
    while len(intervals) > min_intervals:
        scores = [round(compute_chi_square(np.array(pair)), 9) for pair in itertools.pairwise(intervals)]
        index = np.argmin(scores)
        if scores[index] > chi2.ppf(0.95, counts.shape[1] - 1) and len(intervals) <= (max_intervals or np.inf):
            break
        intervals[index : index + 2] = [intervals[index] + intervals[index + 1]]
    cuts = ChiMerge(0.05, min_intervals, max_intervals)(values, counts)
    np.testing.assert_array_equal(sum_interval_counts(values, counts, cuts), intervals)

"""CHAID's merging and test, against the reference implementation, SciPy and enumeration."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from tests.chaid_reference import MISSING, count_groupings, merge_groups
from treelearn.discretizers.category_merging import (
    FLOATING,
    NOMINAL,
    ORDINAL,
    PEARSON,
    STATISTICS,
    compute_chaid_test,
    compute_log_grouping_count,
    merge_categories,
)

parametrize_orderings = pytest.mark.parametrize(
    "ordering", [NOMINAL, ORDINAL, FLOATING], ids=["nominal", "ordinal", "floating"]
)


@parametrize_orderings
@pytest.mark.parametrize("statistic", STATISTICS)
def test_groups_match_reference(ordering, statistic):
    rng = np.random.default_rng(0)
    for _ in range(40):
        # Small counts give ties, and pairs that lack a class and so have fewer degrees of freedom.
        n_categories, n_classes = rng.integers(2, 13), rng.integers(2, 5)
        counts = rng.poisson(rng.gamma(1, rng.choice([1, 5, 30]), (n_categories, n_classes))).astype(float)
        counts[~counts.any(axis=1), 0] = 1
        level, min_size = rng.choice([0.01, 0.05, 0.5, 1]), rng.choice([0.0, 5.0, 30.0])
        codes = np.arange(n_categories) + MISSING * (ordering == FLOATING)
        expected = merge_groups(dict(zip(codes, counts, strict=True)), ordering != NOMINAL, statistic, level, min_size)
        groups = merge_categories(counts, np.ones(n_classes), STATISTICS[statistic], ordering, level, min_size)
        assert {tuple(codes[groups == group]) for group in groups} == expected.keys()


@parametrize_orderings
@pytest.mark.parametrize(("min_size", "expected"), [(50, [1, 1, 3, 3]), (61, [3, 3, 3, 3])])
def test_single_group_falls_back_to_binary_partition_of_minimum_size(ordering, min_size, expected):
    counts = np.array([[45.0, 0], [0, 15], [0, 15], [0, 45]])  # Merging gives groups of 45 and 75.
    assert merge_categories(counts, np.ones(2), PEARSON, ordering, 0.05, float(min_size)).tolist() == expected


@pytest.mark.parametrize(("statistic", "power"), [("pearson", "pearson"), ("likelihood_ratio", "log-likelihood")])
def test_statistic_matches_scipy_and_ignores_empty_rows_and_classes(statistic, power):
    counts = np.array([[12.0, 0, 5, 9], [0, 0, 0, 0], [3, 0, 14.5, 0], [8, 0, 8, 20]])
    expected = stats.chi2_contingency(counts[[0, 2, 3]][:, [0, 2, 3]], lambda_=power)
    result = compute_chaid_test(counts, STATISTICS[statistic], 0, NOMINAL)
    assert result == pytest.approx((expected.statistic, expected.dof, math.log(expected.pvalue)))


def test_log_p_value_does_not_underflow():
    value, _, log_p = compute_chaid_test(np.array([[9e5, 1e5], [1e5, 9e5]]), PEARSON, 0, NOMINAL)
    assert log_p == pytest.approx(math.log(2) + stats.norm.logsf(math.sqrt(value)))


@parametrize_orderings
@pytest.mark.parametrize("n_groups", [2, 3, 4])
def test_grouping_count_matches_enumeration(ordering, n_groups):
    n_groupings = 0
    for labels in itertools.product(range(n_groups), repeat=6):
        ordered_labels = {NOMINAL: (), ORDINAL: labels, FLOATING: labels[1:]}[ordering]
        is_contiguous = len(list(itertools.groupby(ordered_labels))) == len(set(ordered_labels))
        n_groupings += len(set(labels)) == n_groups and is_contiguous
    expected = n_groupings / math.factorial(n_groups)
    assert math.exp(compute_log_grouping_count(6, n_groups, ordering)) == pytest.approx(expected)


@pytest.mark.parametrize("n_groups", [2, 40, 990])
def test_nominal_grouping_count_is_exact_for_many_categories(n_groups):
    expected = math.log(count_groupings(1000, n_groups, is_ordered=False, has_missing=False))
    assert compute_log_grouping_count(1000, n_groups, NOMINAL) == pytest.approx(expected)

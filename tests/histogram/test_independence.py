"""The G-test against SciPy."""

import numpy as np
import pytest
from scipy import stats

from treelearn.histogram.independence import compute_g_test, compute_log_chi_square_tail


def run_g_test(table):
    table = np.array(table, np.float64, order="C")
    return compute_g_test(table, np.ones(table.shape[1]))


@pytest.mark.parametrize("degrees_of_freedom", [1.0, 2.7, 25.0, 999.0])
def test_chi_square_tail_matches_scipy(degrees_of_freedom):
    statistics = degrees_of_freedom + np.sqrt(degrees_of_freedom) * np.array([-0.9, 0, 1, 5, 30])
    actual = [compute_log_chi_square_tail(statistic, degrees_of_freedom) for statistic in statistics]
    assert actual == pytest.approx(stats.chi2.logsf(statistics, degrees_of_freedom))


def test_chi_square_tail_does_not_underflow():
    assert compute_log_chi_square_tail(1e6, 1.0) == pytest.approx(np.log(2) + stats.norm.logsf(1e3))


@pytest.mark.parametrize("shape", [(2, 2), (2, 5), (6, 3)])
def test_large_table_matches_scipy(shape):
    table = np.random.default_rng(0).integers(4700, 5000, shape)
    expected = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
    statistic, degrees_of_freedom, log_p = run_g_test(np.pad(table, 1))
    assert (statistic, degrees_of_freedom) == pytest.approx((expected.statistic, expected.dof))
    assert np.exp(log_p) == pytest.approx(expected.pvalue, rel=0.06)


@pytest.mark.parametrize("table", [[[4, 0], [0, 3]], [[8, 2], [1, 5]], [[3, 7], [2, 988]], [[30, 10], [18, 22]]])
def test_small_table_is_close_to_fishers_exact_test(table):
    assert 0.6 < np.exp(run_g_test(table)[2]) / stats.fisher_exact(table).pvalue < 1.5


def test_table_with_one_nonempty_column_has_no_evidence():
    assert run_g_test([[3, 0], [5, 0]]) == (0, 0, 0)

"""The p-value of a split, adjusted for the search that selected it. docs/significance.md describes the method."""

import math

import numpy as np

from treelearn.histogram.independence import compute_g_test
from treelearn.histogram.reductions import sum_counts
from treelearn.runtime.jit import i64, jit_internal, jit_kernel

# The splits of a feature among which one was selected: cuts between the entries of its table, cuts between any two
# rows, any grouping of the entries, or a single split that does not depend on the labels.
ENTRY_CUTS, ROW_CUTS, ENTRY_GROUPS, FIXED_SPLIT = range(4)
# A grouping takes the smaller of two valid p-values. They are correlated, so these factors suffice to correct for that.
_LOG_TABLE_FACTOR, _LOG_GROUPING_FACTOR = np.log(1.3), np.log(2.0)
MIN_CUT_DENSITY = 2.0  # Per unit of the logit scale.


@jit_kernel
def compute_split_evidence(
    branch_counts: np.ndarray, entry_counts: np.ndarray, class_scales: np.ndarray, search_space: int, log_factor: float
) -> tuple[float, float, float]:
    """Return the statistic G of a split, its degrees of freedom, and the logarithm of its adjusted p-value.

    ``branch_counts`` is branches x classes. ``entry_counts`` is the feature's values x classes at the node, with the
    missing values in row 0. Cuts need only its row totals, and ``ROW_CUTS`` only that of row 0. ``class_scales``
    converts weights to independent observations. ``log_factor`` is the Bonferroni adjustment for the other features.
    """
    statistic, degrees_of_freedom, log_p = compute_g_test(branch_counts, class_scales)
    if not degrees_of_freedom:
        return statistic, 0.0, 0.0
    n_entries = n_branches = 0
    for entry in range(len(entry_counts)):
        n_entries += sum_counts(entry_counts[entry]) > 0
    weight, n_observations, min_class_size, max_class_size = 0.0, 0.0, np.inf, 0.0
    for branch in range(len(branch_counts)):
        weight += sum_counts(branch_counts[branch])
        n_branches += sum_counts(branch_counts[branch]) > 0
    for k in range(len(class_scales)):
        class_size = 0.0
        for branch in range(len(branch_counts)):
            class_size += branch_counts[branch, k] * class_scales[k]
        n_observations += class_size
        min_class_size = min(min_class_size, class_size if class_size > 0 else np.inf)
        max_class_size = max(max_class_size, class_size)
    missing_fraction = sum_counts(entry_counts[0]) / weight if len(entry_counts) else 0.0

    if search_space == ENTRY_GROUPS and n_entries > n_branches:
        # No grouping has a larger G than the table of all entries, so the test of that table covers every grouping.
        table_log_p = compute_g_test(entry_counts, class_scales)[2] + _LOG_TABLE_FACTOR
        log_grouping_count = n_entries * math.log(n_branches) - math.lgamma(n_branches + 1.0)
        log_p = max(log_p, min(table_log_p, log_p + log_grouping_count + _LOG_GROUPING_FACTOR))
    elif search_space == FIXED_SPLIT and missing_fraction:
        log_p += math.log(n_branches)
    elif search_space <= ROW_CUTS and n_branches > 2:
        # Bonferroni's adjustment for the positions of the cuts, their number, and the branch of the missing values.
        n_gaps = max(n_observations if search_space == ROW_CUTS else n_entries, n_branches) - 1.0
        log_p += math.lgamma(n_gaps + 1) - math.lgamma(n_branches + 0.0) - math.lgamma(n_gaps - n_branches + 2)
        log_p += math.log(n_branches * (n_branches - 1.0) * (n_branches if missing_fraction else 1))
    elif search_space <= ROW_CUTS:
        # A smaller branch cannot reach this p-value even if it holds only the rarest class.
        min_fraction = min(log_p / math.log(min_class_size / n_observations) / n_observations, 0.5)
        z = math.sqrt(max(max(statistic - degrees_of_freedom, 0.0) ** 2 / max(statistic, 1.0), -1.5 * log_p, 1.0))
        n_minority = n_observations - max_class_size
        if search_space == ROW_CUTS:
            n_tests = _count_row_cut_tests(n_observations, min_fraction, z, n_minority)
        else:
            n_tests = _count_entry_cut_tests(entry_counts, weight, min_fraction, z, n_minority)
        # Each cut is also tried with the missing values on its other side. The fewer they are, the less that adds.
        if search_space == ROW_CUTS or n_entries > 2:
            n_tests *= 1 + math.erf(z * math.sqrt(missing_fraction) / 2)
        log_p += math.log(n_tests)
    return statistic, degrees_of_freedom, min(log_p + log_factor, 0.0)


@jit_internal
def _count_entry_cut_tests(
    entry_counts: np.ndarray, weight: float, min_fraction: float, z: float, n_minority: float
) -> float:
    """Return the number of independent tests that the cuts between the entries are equivalent to."""
    n_tests, left_weight, previous_fraction = 1.0, 0.0, 0.0
    for entry in range(1, len(entry_counts)):
        left_weight += sum_counts(entry_counts[entry])
        fraction = left_weight / weight
        if previous_fraction < fraction and max(min_fraction, 1e-12) <= min(fraction, 1 - fraction):
            if previous_fraction:
                n_tests += _compute_test_increment(previous_fraction, fraction, 1.0, z, n_minority)
            previous_fraction = fraction
    return n_tests


@jit_internal
def _count_row_cut_tests(n_observations: float, min_fraction: float, z: float, n_minority: float) -> float:
    """Return the same number for cuts between all observations. The two halves of the range are symmetric."""
    n_tests, size = 1.0, max(float(i64(min_fraction * n_observations)), 1.0)
    while size < n_observations / 2:
        next_size = min(max(size + 1, 1.25 * size), n_observations / 2)
        n_tests += 2 * _compute_test_increment(
            size / n_observations, next_size / n_observations, next_size - size, z, n_minority
        )
        size = next_size
    return n_tests


@jit_internal
def _compute_test_increment(low: float, high: float, n_cuts: float, z: float, n_minority: float) -> float:
    """Return the number of independent tests that ``n_cuts`` more cuts add, between the weight fractions given.

    On a logit scale, the statistic of a cut is a stationary process, and this is its rate of crossing the level ``z``
    (Miller and Siegmund, 1982), with Siegmund's correction for a discrete scan. A distant cut adds 1.
    """
    distance = max(math.log(high * (1 - low) / (low * (1 - high))), 1e-100)
    # If one class dominates, only a row of another class can raise the statistic to ``z``. A branch at that level has
    # a few such rows more than expected, and they limit the number of cuts that count.
    n_cuts = min(n_cuts, 2 * n_minority * (high - low) + MIN_CUT_DENSITY * distance)
    u = z * math.sqrt(distance / n_cuts) / 2
    central_mass = math.erf(u / math.sqrt(2.0)) / 2
    return n_cuts * 2 * u * central_mass / (u * (0.5 + central_mass) + math.exp(-u * u / 2) / math.sqrt(2 * math.pi))

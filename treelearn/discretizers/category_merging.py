"""CHAID's merging of a feature's categories, and its test of the resulting table (Kass, 1980).

p-values are natural logarithms, because they underflow on large tables.
"""

import math
from typing import NamedTuple

import numpy as np

from treelearn.discretizers.merging import find_tournament_minimum, update_tournament
from treelearn.histogram.criteria import xlogx
from treelearn.histogram.independence import compute_log_chi_square_tail
from treelearn.histogram.reductions import sum_counts
from treelearn.runtime.jit import i64, jit_force_inline, jit_internal, jit_kernel

PEARSON, LIKELIHOOD_RATIO = range(2)
STATISTICS = {"pearson": PEARSON, "likelihood_ratio": LIKELIHOOD_RATIO}  # By the value of the parameter ``statistic``.

# Which groups may merge: any two; adjacent ones; or adjacent ones, and category 0 (the missing values) with any.
NOMINAL, ORDINAL, FLOATING = range(3)

_BITS_TO_G = 2 * np.log(2)
_MIN_STATISTIC = 1e-9  # A smaller statistic is rounding error.
_NO_PARTNER = -1


class _MergeState(NamedTuple):
    """The groups of categories. A group has the index of its last category."""

    counts: np.ndarray  # Groups x classes, in independent observations.
    totals: np.ndarray  # The row sums of ``counts``.
    weights: np.ndarray  # The sizes that the minimum group weight applies to.
    merged_into: np.ndarray  # Per category, the later category that it was merged into, or its own index.
    # The remaining groups as a circular linked list. The additional last element is its sentinel.
    predecessors: np.ndarray
    successors: np.ndarray
    # Per group, its most similar later group. With `_NO_PARTNER`, the cost is only a lower bound.
    partners: np.ndarray
    costs: np.ndarray  # Per group, -log(p) of the test with its partner.
    # Groups x degrees of freedom: a pair with a larger statistic is known to cost more than the partner.
    statistic_limits: np.ndarray
    statistic: int
    ordering: int


@jit_force_inline
def _compute_statistic(
    counts: np.ndarray, totals: np.ndarray, rows: np.ndarray | tuple[np.uint64, np.uint64], statistic: int
) -> tuple[float, float]:
    """Return the statistic and degrees of freedom of the nonempty ``rows`` of ``counts``, for the classes present."""
    total = result = 0.0
    for row in rows:
        total += totals[row]
    n_classes = 0
    for k in range(counts.shape[1]):
        class_total = 0.0
        for row in rows:
            class_total += counts[row, k]
        if class_total > 0:
            n_classes += 1
            for row in rows:
                if statistic == PEARSON:
                    product = totals[row] * class_total
                    result += (counts[row, k] * total - product) ** 2 / product
                else:
                    result += xlogx(counts[row, k])
            result -= 0.0 if statistic == PEARSON else xlogx(class_total)
    if statistic == PEARSON:
        result /= total
    else:
        for row in rows:
            result -= xlogx(totals[row])
        result = _BITS_TO_G * (result + xlogx(total))
    return result if result > _MIN_STATISTIC else 0.0, (len(rows) - 1.0) * (n_classes - 1.0)


@jit_kernel
def compute_chaid_test(
    counts: np.ndarray, statistic: int, n_categories: int, ordering: int
) -> tuple[float, float, float]:
    """Test the table ``counts`` of groups x classes, into which ``n_categories`` categories were merged.

    Return the statistic, its degrees of freedom, and the logarithm of the Bonferroni-adjusted p-value, which may
    exceed 1. Empty groups are ignored. An ``n_categories`` of 0 disables the adjustment.
    """
    totals, rows = np.empty(len(counts)), np.empty(len(counts), np.int64)
    n_groups = 0
    for row in range(len(counts)):
        totals[row], rows[n_groups] = sum_counts(counts[row]), row
        n_groups += totals[row] > 0
    value, degrees_of_freedom = _compute_statistic(counts, totals, rows[:n_groups], statistic)
    if not degrees_of_freedom > 0:
        return 0.0, 0.0, 0.0
    log_p = compute_log_chi_square_tail(value, degrees_of_freedom)
    if n_categories > n_groups:
        log_p += compute_log_grouping_count(n_categories, n_groups, ordering)
    return value, degrees_of_freedom, log_p


@jit_kernel
def compute_log_grouping_count(n_categories: int, n_groups: int, ordering: int) -> float:
    """Return the logarithm of the number of ways to merge ``n_categories`` into at least two ``n_groups``."""
    if ordering != NOMINAL:
        log_count = math.lgamma(n_categories) - math.lgamma(n_groups) - math.lgamma(n_categories - n_groups + 1)
        # For FLOATING, C(I - 2, r - 2) + r * C(I - 2, r - 1) is this multiple of C(I - 1, r - 1).
        factor = (n_groups - 1 + n_groups * (n_categories - n_groups)) / (n_categories - 1)
        return log_count + (math.log(factor) if ordering == FLOATING else 0.0)
    # A Stirling number of the second kind. Its alternating sum cancels, so this uses the recurrence
    # S(k + merges, k) = S(k + merges - 1, k - 1) + k * S(k + merges - 1, k).
    log_counts = np.zeros(n_categories - n_groups + 1)
    for k in range(2, n_groups + 1):
        for merges in range(1, len(log_counts)):
            log_counts[merges] = np.logaddexp(log_counts[merges], math.log(k) + log_counts[merges - 1])
    return log_counts[-1]


@jit_kernel
def merge_categories(
    counts: np.ndarray,
    class_scales: np.ndarray,
    statistic: int,
    ordering: int,
    merge_significance: float,
    min_weight: float,
) -> np.ndarray:
    """Merge the nonempty categories in ``counts``, and return for each one the index of its group's last category.

    The pair with the largest p-value, the first on ties, is merged while that exceeds ``merge_significance`` and more
    than two groups remain. Then each group below ``min_weight``, the smallest first, joins its most similar group.
    If that leaves one group, the result is that of `_find_binary_partition`.
    ``class_scales`` converts ``counts`` to independent observations.
    """
    n_categories, n_classes = counts.shape
    state = _MergeState(
        counts=np.empty((n_categories, n_classes)),
        totals=np.zeros(n_categories),
        weights=np.empty(n_categories),
        merged_into=np.empty(n_categories, np.int64),
        predecessors=np.empty(n_categories + 1, np.int64),
        successors=np.empty(n_categories + 1, np.int64),
        partners=np.empty(n_categories, np.int64),
        costs=np.zeros(n_categories),
        statistic_limits=np.zeros((n_categories, n_classes)),
        statistic=statistic,
        ordering=ordering,
    )
    for index in range(n_categories):
        for k in range(n_classes):
            state.counts[index, k] = counts[index, k] * class_scales[k]
            state.totals[index] += state.counts[index, k]
        state.weights[index], state.merged_into[index] = sum_counts(counts[index]), index
        state.predecessors[index + 1], state.successors[index], state.partners[index] = index, index + 1, _NO_PARTNER
    state.predecessors[0], state.successors[n_categories] = n_categories, 0
    n_leaves = 1
    while n_leaves < n_categories:
        n_leaves *= 2
    n_groups = n_categories
    if ordering == NOMINAL and merge_significance < 1:
        n_groups = _merge_proportional_groups(state)
    n_groups = _merge_similar_groups(state, n_groups, -math.log(merge_significance), np.empty(2 * n_leaves))
    _merge_small_groups(state, n_groups, min_weight)
    for index in range(n_categories - 1, -1, -1):
        state.merged_into[index] = state.merged_into[state.merged_into[index]]
    if state.successors[n_categories] == n_categories - 1:
        _find_binary_partition(state, counts, class_scales, min_weight)
    return state.merged_into


@jit_kernel
def _find_binary_partition(state: _MergeState, counts: np.ndarray, class_scales: np.ndarray, min_weight: float) -> None:
    """Divide the only group into the two of at least ``min_weight`` with the largest positive statistic, if any.

    The candidates are the prefixes of the ordered categories, with a floating category first and then last, or of the
    nominal categories sorted by the proportion of each class.
    """
    n_categories, n_classes = counts.shape
    last, best_value = n_categories - 1, 0.0
    keys, table, totals = np.empty(n_categories), np.empty((2, n_classes)), np.empty(2)
    for order in range(n_classes if state.ordering == NOMINAL else 2 if state.ordering == FLOATING else 1):
        for index in range(n_categories):
            if state.ordering == NOMINAL:
                keys[index] = counts[index, order] / sum_counts(counts[index])
            else:
                keys[index] = (index + n_categories - order) % n_categories
        for k in range(n_classes):
            table[0, k] = 0.0
        prefix_weight, prefix_last = 0.0, 0
        for _ in range(last):
            category = i64(np.argmin(keys))
            keys[category], prefix_last = np.inf, max(prefix_last, category)  # An infinite key marks the prefix.
            prefix_weight += sum_counts(counts[category])
            for k in range(n_classes):
                table[0, k] += counts[category, k] * class_scales[k]
                table[1, k] = max(state.counts[last, k] - table[0, k], 0.0)
            totals[0], totals[1] = sum_counts(table[0]), sum_counts(table[1])
            if min(prefix_weight, state.weights[last] - prefix_weight) < min_weight or not totals[1] > 0:
                continue
            value = _compute_statistic(table, totals, (np.uint64(0), np.uint64(1)), state.statistic)[0]
            if value > best_value * (1 + _MIN_STATISTIC):
                best_value, suffix_last = value, last
                while keys[suffix_last] == np.inf:
                    suffix_last -= 1
                for index in range(n_categories):
                    state.merged_into[index] = prefix_last if keys[index] == np.inf else suffix_last


@jit_force_inline
def _merge_pair(state: _MergeState, first: int, second: int) -> None:
    """Merge the group ``first`` into the later group ``second``."""
    for k in range(state.counts.shape[1]):
        state.counts[second, k] += state.counts[first, k]
    state.totals[second] += state.totals[first]
    state.weights[second] += state.weights[first]
    state.merged_into[first] = second
    predecessor, successor = state.predecessors[first], state.successors[first]
    state.successors[predecessor], state.predecessors[successor] = successor, predecessor


@jit_internal
def _merge_proportional_groups(state: _MergeState) -> int:
    """Merge the nominal categories with equal class proportions, and return the number of groups.

    Their p-value is 1, so they merge first in any case. Most of a feature's categories are such if they are small.
    """
    counts, totals, sentinel = state.counts, state.totals, len(state.totals)
    n_groups = sentinel
    for second in range(1, sentinel):
        first = state.successors[sentinel]
        while first < second and n_groups > 2:
            k = 0
            while k < counts.shape[1] and counts[first, k] * totals[second] == counts[second, k] * totals[first]:
                k += 1
            if k == counts.shape[1]:
                _merge_pair(state, first, second)
                n_groups -= 1
                break
            first = state.successors[first]
    return n_groups


@jit_internal
def _merge_similar_groups(state: _MergeState, n_groups: int, max_cost: float, min_costs: np.ndarray) -> int:
    """Merge the pair of lowest cost while that is below ``max_cost``. Return the number of groups that remain.

    ``min_costs`` is the buffer of a tournament tree. A group whose partner was merged searches for a new one only when
    its lower bound is the minimum, so the time is about quadratic in the number of groups instead of cubic.
    """
    sentinel, n_leaves = len(state.totals), len(min_costs) // 2
    for node in range(len(min_costs)):
        min_costs[node] = np.inf
    for group in range(sentinel):
        if state.merged_into[group] == group:
            update_tournament(min_costs, n_leaves + group, 0.0)
    while n_groups > 2 and min_costs[1] < max_cost:
        first = find_tournament_minimum(min_costs) - n_leaves
        second = state.partners[first]
        if second == _NO_PARTNER:
            _find_partner(state, first, state.successors[first])
            update_tournament(min_costs, n_leaves + first, state.costs[first])
            continue
        _merge_pair(state, first, second)
        n_groups -= 1
        update_tournament(min_costs, n_leaves + first, np.inf)
        state.partners[second], state.costs[second] = _NO_PARTNER, 0.0
        update_tournament(min_costs, n_leaves + second, 0.0)
        group = state.successors[sentinel]
        while group < second:
            if state.partners[group] == first or state.partners[group] == second:
                state.partners[group] = _NO_PARTNER
            if _can_merge(state, group, second) and _offer_partner(state, group, second):
                update_tournament(min_costs, n_leaves + group, state.costs[group])
            # Of the other ordered groups, only the predecessor can have either partner.
            group = max(state.successors[group], 0 if state.ordering == NOMINAL else state.predecessors[second])
    return n_groups


@jit_internal
def _merge_small_groups(state: _MergeState, n_groups: int, min_weight: float) -> None:
    sentinel = len(state.totals)
    for _ in range(n_groups - 1):
        smallest = group = state.successors[sentinel]
        while group < sentinel:
            if state.weights[group] < state.weights[smallest]:
                smallest = group
            group = state.successors[group]
        if state.weights[smallest] >= min_weight:
            return
        _find_partner(state, smallest, state.successors[sentinel])
        _merge_pair(state, min(smallest, state.partners[smallest]), max(smallest, state.partners[smallest]))


@jit_force_inline
def _can_merge(state: _MergeState, first: int, second: int) -> bool:
    """Return whether the group ``first`` may merge with the later group ``second``."""
    return state.ordering == NOMINAL or state.successors[first] == second or (state.ordering == FLOATING and first == 0)


@jit_internal
def _find_partner(state: _MergeState, group: int, start: int) -> None:
    """Set the partner of ``group`` to the most similar group that it may merge with, from the group ``start`` on."""
    state.partners[group], state.costs[group] = _NO_PARTNER, np.inf
    for index in range(state.counts.shape[1]):
        state.statistic_limits[group, index] = np.inf
    other = start
    while other < len(state.totals):
        if other != group and _can_merge(state, min(group, other), max(group, other)):
            _offer_partner(state, group, other)
        elif other > group:
            return
        other = state.successors[other]


@jit_force_inline
def _offer_partner(state: _MergeState, group: int, other: int) -> bool:
    """Make ``other`` the partner of ``group`` if it is more similar than the current one, and return whether it is."""
    counts, totals, limits = state.counts, state.totals, state.statistic_limits
    row, other_row, n_classes = np.uint64(group), np.uint64(other), counts.shape[1]
    # Both statistics are at least a multiple of the squared L1 distance of the class proportions: Pearson's by the
    # Cauchy-Schwarz inequality, and the likelihood ratio by Pinsker's. This rejects most pairs without a division.
    total, other_total, distance = totals[row], totals[other_row], 0.0
    for k in range(n_classes):
        distance += abs(counts[row, k] * other_total - counts[other_row, k] * total)
    limit = 1.001 * limits[row, n_classes - 1] + _MIN_STATISTIC
    if distance * distance > limit * total * other_total * (total + other_total):
        return False
    value, degrees_of_freedom = _compute_statistic(counts, totals, (row, other_row), state.statistic)
    value = np.float64(np.float32(value))  # Rounded to float32, so that rounding errors do not break ties.
    if value > limits[row, i64(degrees_of_freedom)]:
        return False
    for index in range(i64(degrees_of_freedom) + 1):
        limits[row, index] = min(limits[row, index], value)
    cost = -compute_log_chi_square_tail(value, degrees_of_freedom) if degrees_of_freedom else 0.0
    if cost < state.costs[row] or (cost == state.costs[row] and other < state.partners[row]):
        state.partners[row], state.costs[row] = other, cost
        return True
    return False

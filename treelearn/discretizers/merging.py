"""Greedy bottom-up merging of adjacent intervals, which ChiMerge and MODL share. CHAID uses its tournament tree."""

import math

import numpy as np

from treelearn.histogram.reductions import find_argmax, sum_counts
from treelearn.runtime.jit import jit_internal, jit_kernel

CHI_SQUARE, MODL_COST = range(2)  # The merge criteria.
MIN_EXPECTED_COUNT = 0.5  # The lower bound on a denominator of the chi-square statistic.
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(4096)])
_LOG_SQRT_TWO_PI = math.log(math.tau) / 2


@jit_internal
def compute_log_factorial(count: float) -> float:
    """Return ln(count!). Small integers use a lookup table; large counts use Stirling's series, at full precision."""
    if count >= len(_LOG_FACTORIALS):
        return (count + 0.5) * math.log(count) - count + _LOG_SQRT_TWO_PI + 1 / (12 * count)
    integer = np.int32(count)
    return _LOG_FACTORIALS[np.uint32(integer)] if integer == count else math.lgamma(count + 1)


@jit_internal
def compute_interval_cost(first: np.ndarray, second: np.ndarray, sign: float) -> float:
    """Return the MODL cost (Boullé, 2006), in nats, of one interval with the class counts ``first + sign * second``."""
    n_classes = len(first)
    n_rows = cost = 0.0
    for k in range(n_classes):
        n_rows += first[k] + sign * second[k]
        cost -= compute_log_factorial(first[k] + sign * second[k])
    return cost + compute_log_factorial(n_rows + n_classes - 1) - compute_log_factorial(n_classes - 1.0)


@jit_internal
def _compute_merge_cost(left: np.ndarray, right: np.ndarray, criterion: int) -> float:
    """Return the increase in MODL cost, or the chi-square statistic, for the class counts of two intervals."""
    if criterion == MODL_COST:
        merged_cost = compute_interval_cost(left, right, 1.0)
        return merged_cost - compute_interval_cost(left, left, 0.0) - compute_interval_cost(right, right, 0.0)
    n_left, n_right = sum_counts(left), sum_counts(right)
    n_rows = n_left + n_right
    chi_square = 0.0
    for k in range(len(left)):
        class_total = left[k] + right[k]
        residual = (left[k] * n_right - right[k] * n_left) / n_rows
        expected_left = max(n_left * class_total / n_rows, MIN_EXPECTED_COUNT)
        expected_right = max(n_right * class_total / n_rows, MIN_EXPECTED_COUNT)
        chi_square += residual * residual * (1 / expected_left + 1 / expected_right)
    return np.float64(np.float32(chi_square))  # Rounded to float32, so that rounding errors do not break ties.


@jit_internal
def have_same_pure_class(left: np.ndarray, right: np.ndarray) -> bool:
    """Return whether the class counts ``left`` and ``right`` together contain a single class."""
    majority_class = find_argmax(left)
    return left[majority_class] + right[majority_class] == sum_counts(left) + sum_counts(right)


@jit_kernel
def merge_pure_runs(counts: np.ndarray, min_runs: int) -> tuple[np.ndarray, np.ndarray]:
    """Merge adjacent values that are pure in the same class, from the left, while more than ``min_runs`` remain.

    Return the index of each run's first value, and each run's class counts.
    """
    run_starts = np.empty(len(counts), np.int64)
    run_counts = np.empty(counts.shape)
    n_runs = 0
    for index in range(len(counts)):
        n_remaining = n_runs + len(counts) - index
        extends_run = index > 0 and n_remaining > min_runs and have_same_pure_class(counts[index - 1], counts[index])
        if not extends_run:
            run_starts[n_runs] = index
            n_runs += 1
        for k in range(counts.shape[1]):
            run_counts[n_runs - 1, k] = counts[index, k] + (run_counts[n_runs - 1, k] if extends_run else 0.0)
    return run_starts[:n_runs], run_counts[:n_runs]


@jit_kernel
def compute_merge_order(counts: np.ndarray, criterion: int) -> tuple[np.ndarray, np.ndarray]:
    """Merge the adjacent pair of lowest cost, the leftmost on ties, until one interval remains. Overwrites ``counts``.

    Return, for each merge, the index of the interval that was merged into its left neighbor, and the cost.
    """
    n_intervals = len(counts)
    predecessors = np.arange(-1, n_intervals)
    successors = np.arange(1, n_intervals + 1)
    n_leaves = 1
    while n_leaves < n_intervals:
        n_leaves *= 2
    # A tournament tree of minimums. Leaf i has the cost of merging interval i into its predecessor.
    min_costs = np.full(2 * n_leaves, np.inf)
    for index in range(1, n_intervals):
        min_costs[n_leaves + index] = _compute_merge_cost(counts[index - 1], counts[index], criterion)
    for node in range(n_leaves - 1, 0, -1):
        min_costs[node] = min(min_costs[2 * node], min_costs[2 * node + 1])
    order, costs = np.empty(n_intervals - 1, np.int64), np.empty(n_intervals - 1)
    for step in range(n_intervals - 1):
        node = find_tournament_minimum(min_costs)
        removed = node - n_leaves
        order[step] = removed
        costs[step] = min_costs[node]
        left, right = predecessors[removed], successors[removed]
        for k in range(counts.shape[1]):
            counts[left, k] += counts[removed, k]
        successors[left], predecessors[right] = right, left
        if left > 0:
            cost = _compute_merge_cost(counts[predecessors[left]], counts[left], criterion)
            update_tournament(min_costs, n_leaves + left, cost)
        if right < n_intervals:
            update_tournament(min_costs, n_leaves + right, _compute_merge_cost(counts[left], counts[right], criterion))
        update_tournament(min_costs, node, np.inf)
    return order, costs


@jit_internal
def find_tournament_minimum(min_costs: np.ndarray) -> int:
    """Return the node of the leftmost leaf that has the minimum cost."""
    node = 1
    while 2 * node < len(min_costs):
        node = 2 * node + (min_costs[2 * node] > min_costs[node])
    return node


@jit_internal
def update_tournament(min_costs: np.ndarray, node: int, cost: float) -> None:
    """Set the leaf ``node`` to ``cost``, and update the minimums of its ancestors."""
    while node and min_costs[node] != cost:
        min_costs[node] = cost
        cost = min(cost, min_costs[node ^ 1])
        node >>= 1

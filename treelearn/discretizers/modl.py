"""MODL discretization (Boullé, 2006).

A run is a maximal range of values that are pure in the same class, or a single impure value. ``edges`` are the run
indices that delimit intervals, and ``cumulative[i]`` has the class counts of the runs before run i.
"""

from dataclasses import dataclass

import numpy as np

from treelearn.discretizers.merging import (
    MODL_COST,
    compute_interval_cost,
    compute_log_factorial,
    compute_merge_order,
    merge_pure_runs,
)
from treelearn.discretizers.method import DiscretizationMethod, compute_midpoint_cuts
from treelearn.histogram.block_search import compute_block_prefix_sums, find_best_entropy_cut
from treelearn.histogram.reductions import sum_counts
from treelearn.runtime.jit import i64, jit_internal, jit_kernel

MAX_EXACT_RUNS = 128
N_LOCAL_SEARCH_ROUNDS = 2
TOLERANCE = 1e-9


@jit_internal
def _compute_prior_cost(n_rows: float, n_intervals: int) -> float:
    """Return ln C(n_rows + n_intervals - 1, n_intervals - 1), without the term that is constant in n_intervals."""
    return compute_log_factorial(n_rows + n_intervals - 1) - compute_log_factorial(n_intervals - 1.0)


@jit_internal
def _fill_interval_costs(cumulative: np.ndarray, penalty: float, costs: np.ndarray, min_costs: np.ndarray) -> None:
    """Set ``costs[stop, start]``, and ``min_costs[stop]``: the optimum up to stop, with ``penalty`` per interval."""
    for stop in range(np.uint64(1), np.uint64(len(cumulative))):
        min_cost = np.inf
        for start in range(stop):
            costs[stop, start] = compute_interval_cost(cumulative[stop], cumulative[start], -1.0)
            min_cost = min(min_cost, min_costs[start] + costs[stop, start])
        min_costs[stop] = min_cost + penalty


@jit_kernel
def _select_optimal_edges(cumulative: np.ndarray, edges: list[int]) -> list[int]:
    """Return the subset of ``edges`` with the minimum cost, by dynamic programming."""
    n_edges = len(edges)
    n_rows = sum_counts(cumulative[-1])
    costs = np.empty((n_edges, n_edges))
    best_costs, backpointers = np.empty((n_edges, n_edges)), np.empty((n_edges, n_edges), np.int64)
    # Each additional interval increases the prior cost by at least `penalty`. With that constant penalty, one pass
    # finds the optimum, which gives a lower bound on the cost of any number of intervals.
    penalty = _compute_prior_cost(n_rows, n_edges) - _compute_prior_cost(n_rows, n_edges - 1)
    penalized_costs = np.zeros(n_edges)
    edge_counts = np.empty((n_edges, cumulative.shape[1]))
    for stop in range(n_edges):
        for k in range(cumulative.shape[1]):
            edge_counts[stop, k] = cumulative[edges[stop], k]
    _fill_interval_costs(edge_counts, penalty, costs, penalized_costs)
    for stop in range(1, n_edges):
        best_costs[1, stop], backpointers[1, stop] = costs[stop, 0], 0
    best_n_intervals = 1
    for n_intervals in range(2, n_edges):
        best_total = best_costs[best_n_intervals, -1] + _compute_prior_cost(n_rows, best_n_intervals)
        if penalized_costs[-1] - penalty * n_intervals + _compute_prior_cost(n_rows, n_intervals) > best_total:
            break
        for stop in range(n_intervals, n_edges):
            min_cost = np.inf
            for start in range(n_intervals - 1, stop):
                candidate_cost = best_costs[n_intervals - 1, start] + costs[stop, start]
                if candidate_cost < min_cost - TOLERANCE:
                    min_cost, backpointers[n_intervals, stop] = candidate_cost, start
            best_costs[n_intervals, stop] = min_cost
        if best_costs[n_intervals, -1] + _compute_prior_cost(n_rows, n_intervals) < best_total - TOLERANCE:
            best_n_intervals = n_intervals
    selected = edges[: best_n_intervals + 1]
    stop = n_edges - 1
    for n_intervals in range(best_n_intervals, 0, -1):
        selected[n_intervals] = edges[stop]
        stop = backpointers[n_intervals, stop]
    return selected


@jit_kernel
def _run_local_search(run_counts: np.ndarray, cumulative: np.ndarray, edges: list[int]) -> None:
    """Replace each window of one, two or three intervals by two intervals, in place, if that reduces the cost."""
    n_rows = sum_counts(cumulative[-1])
    block_counts = compute_block_prefix_sums(run_counts)
    for width in range(1, 4):
        first = 0
        while first + width < len(edges):
            start, stop = edges[first], edges[first + width]
            split = find_best_entropy_cut(run_counts, block_counts, start, stop, 0.0)[0]
            old_cost = _compute_prior_cost(n_rows, len(edges) - 1) - _compute_prior_cost(n_rows, len(edges) + 1 - width)
            for index in range(first, first + width):
                old_cost += compute_interval_cost(cumulative[edges[index + 1]], cumulative[edges[index]], -1.0)
            if split and old_cost > (
                TOLERANCE
                + compute_interval_cost(cumulative[split], cumulative[start], -1.0)
                + compute_interval_cost(cumulative[stop], cumulative[split], -1.0)
            ):
                for _ in range(width - 1):
                    edges.pop(first + 1)
                edges.insert(first + 1, split)
            first += 1


@jit_kernel
def _find_modl_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    run_starts, run_counts = merge_pure_runs(counts, i64(1))
    n_runs = len(run_counts)
    cumulative = np.zeros((n_runs + 1, counts.shape[1]))
    for run in range(n_runs):
        for k in range(counts.shape[1]):
            cumulative[run + 1, k] = cumulative[run, k] + run_counts[run, k]
    is_edge = np.ones(n_runs + 1, np.bool_)
    if n_runs > MAX_EXACT_RUNS:  # Merge greedily until the minimum cost, or until the exact search is feasible.
        merge_order, merge_costs = compute_merge_order(run_counts.copy(), i64(MODL_COST))
        n_rows = sum_counts(cumulative[-1])
        min_cost, best_n_intervals = _compute_prior_cost(n_rows, n_runs), n_runs
        total_merge_cost = 0.0
        for step in range(len(merge_order)):
            total_merge_cost += merge_costs[step]
            n_intervals = len(merge_order) - step
            if total_merge_cost + _compute_prior_cost(n_rows, n_intervals) < min_cost:
                min_cost, best_n_intervals = total_merge_cost + _compute_prior_cost(n_rows, n_intervals), n_intervals
        for step in range(n_runs - max(best_n_intervals, MAX_EXACT_RUNS)):
            is_edge[merge_order[step]] = False
    edges = [run for run in range(len(is_edge)) if is_edge[run]]
    if len(edges) <= MAX_EXACT_RUNS + 1:
        edges = _select_optimal_edges(cumulative, edges)
    for _ in range(N_LOCAL_SEARCH_ROUNDS if n_runs > MAX_EXACT_RUNS else 0):
        _run_local_search(run_counts, cumulative, edges)
    starts_interval = np.zeros(len(values), np.bool_)
    for index in range(1, len(edges) - 1):
        starts_interval[run_starts[edges[index]]] = True
    return compute_midpoint_cuts(values, starts_interval)


@dataclass(frozen=True)
class MODL(DiscretizationMethod):
    """The maximum a posteriori intervals under the prior of Boullé (2006). It has no parameters.

    The search is exact for up to 128 runs of one class. With more runs, it merges greedily, searches the remaining
    edges exactly, and then applies a local search that splits intervals, merges them and moves their edges.
    """

    run_kernel = _find_modl_cuts
    selects_feature_on_bins = True

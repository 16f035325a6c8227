"""Partitioning the rows of a split node among its children."""

import numpy as np

from treelearn.data.feature_matrix import read_value
from treelearn.data.weights import get_weight
from treelearn.histogram.binning import BinnedDataset
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.sorting import SortBuffers
from treelearn.model.routing import select_branch
from treelearn.model.tree import CATEGORICAL_SPLIT, Tree
from treelearn.runtime.jit import i64, jit_force_inline, jit_internal
from treelearn.training.grower.workspace import BUFFER_FULL

AMBIGUOUS_BIN = -9  # Instead of a branch: the bin may span several branches, so each row's raw value decides.


@jit_force_inline
def partition_rows(
    data: BinnedDataset,
    tree: Tree,
    node: np.record,
    row_range: np.record,
    all_rows: np.ndarray,
    all_weights: np.ndarray,
    row_codes: np.ndarray,
    bin_branches: np.ndarray,
    buffers: SortBuffers,
    bounds: np.ndarray,
    child_counts: np.ndarray,
    recompute_counts: bool,
    weight_step: float,
) -> tuple[int, int]:
    """Partition ``all_rows[row_range.start : row_range.stop]``, whose bins are ``row_codes``, by the split of ``node``.

    Return the offset to which the children's ``bounds`` are relative (or BUFFER_FULL), and the new offset of the
    unused part of ``all_rows``.
    """
    start, free_offset = row_range.start, row_range.free
    n_children = len(child_counts)
    rows, weights = all_rows[start : row_range.stop], all_weights[start : row_range.stop]
    _assign_branches(data, tree, node, rows, row_codes, bin_branches, buffers.items)
    _group_rows(rows, weights, n_children + 1, buffers, bounds)
    for child in range(n_children if recompute_counts else 0):
        for k in range(child_counts.shape[1]):
            child_counts[child, k] = 0.0
        for i in range(bounds[child], bounds[child + 1]):
            child_counts[child, data.labels[rows[i]]] += get_weight(weights, i)
    n_fractional = bounds[n_children + 1] - bounds[n_children]
    if not n_fractional:
        return start, free_offset
    if free_offset + bounds[n_children] + n_children * n_fractional > len(all_rows):
        return BUFFER_FULL, free_offset
    _distribute_missing_rows(all_rows, all_weights, data.labels, start, bounds, child_counts, free_offset, weight_step)
    return free_offset, free_offset + bounds[n_children]


@jit_internal
def _assign_branches(
    data: BinnedDataset,
    tree: Tree,
    node: np.record,
    rows: np.ndarray,
    row_codes: np.ndarray,
    bin_branches: np.ndarray,
    out: np.ndarray,
) -> None:
    """Store the branch of each row in ``out``, or ``node.n_children`` for a row that becomes fractional instances."""
    feature = np.uint32(node.column)
    n_bins = data.n_bins[feature]
    previous_branch = 0
    for code in range(n_bins):
        bin_branches[code] = AMBIGUOUS_BIN
        if len(rows) > n_bins:  # Otherwise, routing each row is faster than routing each bin.
            branch = select_branch(
                node, tree.split_values, tree.branches, data.upper_edges[feature, code] if code else np.nan
            )
            if not (
                code
                and data.has_multiple_values[feature, code]
                and (node.split_type == CATEGORICAL_SPLIT or branch != previous_branch)
            ):
                bin_branches[code] = branch
            previous_branch = branch if code else 0
    for i in range(len(rows)):
        branch = bin_branches[row_codes[i]]
        if branch == AMBIGUOUS_BIN:
            branch = select_branch(
                node, tree.split_values, tree.branches, read_value(data.addresses, i64(feature), i64(rows[i]))
            )
        out[i] = branch if branch >= 0 else node.n_children


@jit_internal
def _group_rows(rows: np.ndarray, weights: np.ndarray, n_groups: int, buffers: SortBuffers, bounds: np.ndarray) -> None:
    """Stably sort ``rows`` by their group in ``buffers.items``, so that group g spans ``bounds[g]:bounds[g + 1]``."""
    groups, scratch_rows, scratch_weights = buffers.items, buffers.scratch_items, buffers.values
    if n_groups == 3 and not len(weights):  # A binary split. Without weights, there are no fractional instances.
        n_left = n_right = np.uint64(0)
        for i in range(len(rows)):
            row, goes_right = rows[i], np.uint64(groups[i] > 0)
            rows[n_left], scratch_rows[n_right] = row, row
            n_left, n_right = n_left + (goes_right ^ np.uint64(1)), n_right + goes_right
        for i in range(n_right):
            rows[n_left + i] = scratch_rows[i]
        bounds[0], bounds[1], bounds[2], bounds[3] = 0, n_left, len(rows), len(rows)
        return
    for group in range(n_groups + 2):
        bounds[group] = 0
    for i in range(len(rows)):
        bounds[groups[i] + np.uint32(2)] += 1
        scratch_rows[i] = rows[i]
    for i in range(len(weights)):
        scratch_weights[i] = weights[i]
    for group in range(n_groups):
        bounds[group + 2] += bounds[group + 1]
    for i in range(len(rows)):
        cursor_index = groups[i] + np.uint32(1)
        destination = np.uint64(bounds[cursor_index])
        bounds[cursor_index] += 1
        rows[destination] = scratch_rows[i]
        if len(weights):
            weights[destination] = scratch_weights[i]


@jit_internal
def _distribute_missing_rows(
    rows: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    start: int,
    bounds: np.ndarray,
    child_counts: np.ndarray,
    free_offset: int,
    weight_step: float,
) -> None:
    """Copy each child's rows to the unused part of ``rows``, followed by its fractional instances (Quinlan, 1993).

    On entry, ``bounds`` is the result of `_group_rows`, relative to ``start``; on exit it is relative to
    ``free_offset``. The weights of the fractional instances are added to ``child_counts``.
    """
    n_children = len(child_counts)
    non_missing_weight = 0.0
    for child in range(n_children):
        non_missing_weight += sum_counts(child_counts[child])
    missing_start, missing_stop = start + bounds[n_children], start + bounds[n_children + 1]
    destination = free_offset
    child_start = start
    for child in range(n_children):
        fraction = sum_counts(child_counts[child]) / non_missing_weight
        child_stop = start + bounds[child + 1]
        for i in range(child_start, child_stop):
            rows[destination], weights[destination] = rows[i], weights[i]
            destination += 1
        for i in range(missing_start, missing_stop if fraction > 0 else missing_start):
            weight = max(np.rint(weights[i] * fraction / weight_step), 1.0) * weight_step
            rows[destination], weights[destination] = rows[i], weight
            child_counts[child, labels[rows[i]]] += weights[destination]
            destination += 1
        bounds[child + 1] = destination - free_offset
        child_start = child_stop

"""C4.5's error-based pruning (Quinlan, 1993).

A subtree is replaced by a leaf, or by its largest branch (subtree raising), if that lowers the estimated errors.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from treelearn.data.feature_matrix import read_value
from treelearn.histogram.binning import MAX_BINS, BinnedDataset
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.sorting import SortBuffers, allocate_sort_buffers, radix_sort
from treelearn.model.probabilities import compute_wilson_bound
from treelearn.model.routing import select_branch, sum_subtrees
from treelearn.model.tree import CATEGORICAL_SPLIT, LEAF, STOP, Tree, compact_tree
from treelearn.runtime.jit import as_bool, i64, jit_internal, jit_no_alloc
from treelearn.runtime.threads import get_interrupt_flag, raise_if_interrupted
from treelearn.training.grower.config import GrowerConfig
from treelearn.training.grower.grow import SplittableNode
from treelearn.training.grower.histogram import gather_codes
from treelearn.training.grower.partition import partition_rows
from treelearn.training.grower.workspace import BUFFER_FULL

EPSILON = 1e-6
COLLAPSE_TOLERANCE = 1e-3
PRUNE_TOLERANCE = 0.1 + EPSILON
# A node, its range in the row buffer, the start of that buffer's free space, and whether its children were pushed.
_STACK_FRAME_DTYPE = np.dtype([(name, np.int64) for name in ("node", "start", "stop", "free", "is_expanded")])


class _PessimisticConfig(NamedTuple):
    confidence: float
    z_score: float
    class_weights: np.ndarray
    subtree_raising: bool
    weight_step: float


class _PruningBuffers(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    codes: np.ndarray
    sorter: SortBuffers
    bin_branches: np.ndarray
    child_bounds: np.ndarray
    subtree_errors: np.ndarray  # The estimated errors of each node's subtree.
    node_stack: np.ndarray
    raising_stack: np.ndarray
    cancel_flag: np.ndarray  # Another thread sets element 0 to cancel pruning.


def collapse_ineffective_splits(tree: Tree) -> Tree:
    """Replace by a leaf each subtree that does not reduce the training errors."""
    errors = tree.counts.sum(axis=1) - tree.counts.max(axis=1)
    return compact_tree(tree, sum_subtrees(tree.nodes, errors * tree.is_leaf) >= errors - COLLAPSE_TOLERANCE)


def prune_pessimistically(
    tree: Tree, data: BinnedDataset, params: GrowerConfig, confidence: float, raising_root: SplittableNode | None
) -> Tree:
    """Prune ``tree``. Subtree raising needs the training rows in ``raising_root``, and is disabled if that is None."""
    root = raising_root or SplittableNode(rows=np.empty(0, np.uint32), weights=np.empty(0), counts=tree.counts[0])
    config = _PessimisticConfig(
        confidence=float(confidence),
        z_score=NormalDist().inv_cdf(1 - confidence),
        class_weights=params.class_weights,
        subtree_raising=raising_root is not None,
        weight_step=params.settings.weight_step,
    )
    n_rows = len(root.rows)
    capacity_factor = 2
    while True:  # The kernel cannot allocate, so it is run again with larger buffers if they fill up.
        padded_tree = Tree._make(_pad_array(array, capacity_factor * (len(array) + MAX_BINS)) for array in tree)
        rows, weights = root.rows.copy(), root.weights.copy()
        if params.settings.use_fractional_instances:
            rows = _pad_array(rows, 2 * capacity_factor * n_rows)
            weights = _pad_array(weights if len(weights) else np.ones(n_rows), 2 * capacity_factor * n_rows)
        node_capacity = len(padded_tree.nodes)
        buffers = _PruningBuffers(
            rows=rows,
            weights=weights,
            codes=np.empty(n_rows, np.uint8),
            sorter=allocate_sort_buffers(n_rows + 1),
            bin_branches=np.empty(MAX_BINS + 1, np.int32),
            child_bounds=np.empty(node_capacity + 3, np.int64),
            subtree_errors=np.empty(node_capacity),
            node_stack=np.empty(node_capacity, _STACK_FRAME_DTYPE),
            raising_stack=np.empty(node_capacity, _STACK_FRAME_DTYPE),
            cancel_flag=get_interrupt_flag(),
        )
        if _prune_nodes(data, padded_tree, len(tree.nodes), len(tree.split_values), n_rows, config, buffers):
            return compact_tree(padded_tree)
        raise_if_interrupted()
        capacity_factor *= 4


def _pad_array(array: np.ndarray, n_extra: int) -> np.ndarray:
    """Return ``array`` followed by ``n_extra`` uninitialized rows."""
    return np.concatenate([array, np.empty((n_extra, *array.shape[1:]), array.dtype)])


@jit_no_alloc
def estimate_errors(weight: float, errors: float, confidence: float, z_score: float) -> float:
    """Return the upper confidence limit of the error count, given ``errors`` observed in a leaf of ``weight``.

    It is the score interval (Wilson, 1927) with a continuity correction. Below one error, it is interpolated from the
    exact binomial limit for zero errors.
    """
    if weight < EPSILON:
        return 0.0
    clipped_errors = max(errors, 1.0)
    if clipped_errors + 0.5 >= weight:
        added_errors = max(weight - clipped_errors, 0.0)
    else:
        added_errors = weight * compute_wilson_bound(clipped_errors + 0.5, weight, z_score) - clipped_errors
    if errors < 1:
        zero_error_limit = weight * (1 - confidence ** (1 / weight))
        added_errors = zero_error_limit + errors * (added_errors - zero_error_limit)
    return errors + added_errors


@jit_internal
def _estimate_leaf_errors(counts: np.ndarray, config: _PessimisticConfig) -> float:
    weight = majority_weight = 0.0
    for k in range(len(counts)):
        weight += counts[k] * config.class_weights[k]
        majority_weight = max(majority_weight, counts[k] * config.class_weights[k])
    return estimate_errors(weight, weight - majority_weight, config.confidence, config.z_score)


@jit_no_alloc
def _prune_nodes(
    data: BinnedDataset,
    tree: Tree,
    n_nodes: int,
    n_split_values: int,
    n_rows: int,
    config: _PessimisticConfig,
    buffers: _PruningBuffers,
) -> bool:
    """Prune ``tree`` in place, in postorder. Return False if a buffer is full or pruning was canceled."""
    stack = buffers.node_stack
    stack[0].node = stack[0].start = stack[0].is_expanded = 0
    stack[0].stop = stack[0].free = n_rows
    stack_size = i64(1)
    while stack_size:
        if buffers.cancel_flag[0]:
            return False
        frame = stack[stack_size - 1]
        index = frame.node
        node = tree.nodes[index]
        if node.split_type != LEAF and not frame.is_expanded:
            frame.is_expanded = 1
            scratch_counts = tree.counts[n_nodes : n_nodes + node.n_children]
            if len(scratch_counts) < node.n_children or not _push_children(
                data, tree, stack, stack_size - 1, stack_size, scratch_counts, config, buffers
            ):
                return False
            stack_size += node.n_children
            continue

        buffers.subtree_errors[index] = leaf_errors = _estimate_leaf_errors(tree.counts[index], config)
        stack_size -= 1
        if node.split_type == LEAF:
            continue
        split_errors = 0.0
        largest_child, largest_weight = i64(0), 0.0
        for child in range(node.first_child, node.first_child + node.n_children):
            split_errors += buffers.subtree_errors[child]
            if largest_weight - sum_counts(tree.counts[child]) < EPSILON:
                largest_child, largest_weight = child, sum_counts(tree.counts[child])
        raised_errors, new_n_nodes, new_n_split_values = np.inf, n_nodes, n_split_values
        if config.subtree_raising and tree.nodes[largest_child].split_type != LEAF:
            buffers.raising_stack[0] = frame
            raised_errors, new_n_nodes, new_n_split_values = _build_raised_subtree(
                data, tree, largest_child, n_nodes, n_split_values, config, buffers
            )
            if raised_errors < 0:
                return False
        if leaf_errors < split_errors + PRUNE_TOLERANCE and leaf_errors < raised_errors + PRUNE_TOLERANCE:
            node.split_type = LEAF
        elif raised_errors < split_errors + PRUNE_TOLERANCE:
            tree.nodes[index] = tree.nodes[n_nodes]
            n_nodes, n_split_values = new_n_nodes, new_n_split_values
            frame.is_expanded = 0  # The raised subtree has new counts, so it is pruned again.
            stack_size += 1
        else:
            buffers.subtree_errors[index] = split_errors
    return True


@jit_internal
def _build_raised_subtree(
    data: BinnedDataset,
    tree: Tree,
    subtree_root: int,
    n_nodes: int,
    n_split_values: int,
    config: _PessimisticConfig,
    buffers: _PruningBuffers,
) -> tuple[float, int, int]:
    """Copy the subtree at ``subtree_root`` to index ``n_nodes``, with the counts of the rows in ``raising_stack[0]``.

    Return its estimated errors, or -1 if a buffer is full, and the new values of ``n_nodes`` and ``n_split_values``.
    """
    stack, sorter = buffers.raising_stack, buffers.sorter
    tree.nodes[n_nodes] = tree.nodes[subtree_root]
    stack[0].node = n_nodes
    n_nodes += 1
    errors = 0.0
    stack_size = i64(1)
    while stack_size:
        stack_size -= 1
        index = stack[stack_size].node
        node = tree.nodes[index]
        if node.split_type == LEAF:
            errors += _estimate_leaf_errors(tree.counts[index], config)
            continue
        n_children = i64(node.n_children)
        has_branch_per_category = node.split_type == CATEGORICAL_SPLIT and node.other_branch == STOP
        if has_branch_per_category:  # The additional rows may contain categories that have no branch yet.
            n_values = i64(0)
            for i in range(stack[stack_size].start, stack[stack_size].stop):
                sorter.values[n_values] = read_value(data.addresses, i64(node.column), i64(buffers.rows[i]))
                n_values += sorter.values[n_values] == sorter.values[n_values]  # Skips NaN.
            radix_sort(sorter, n_values)
            n_children = 0
            for i in range(n_values):
                if i == 0 or sorter.values[i] != sorter.values[n_children - 1]:
                    sorter.values[n_children] = sorter.values[i]
                    n_children += 1
        if n_nodes + n_children >= len(tree.nodes) or n_split_values + n_children > len(tree.split_values):
            return -1.0, n_nodes, n_split_values
        for child in range(n_children):
            branch = child
            if has_branch_per_category:
                branch = select_branch(node, tree.split_values, tree.branches, sorter.values[child])
                tree.split_values[n_split_values + child], tree.branches[n_split_values + child] = (
                    sorter.values[child],
                    child,
                )
            tree.nodes[n_nodes + child] = tree.nodes[node.first_child + max(branch, 0)]
            if branch < 0:
                tree.nodes[n_nodes + child].split_type = LEAF
        if has_branch_per_category:
            node.first_split_value, node.n_split_values = n_split_values, n_children
            n_split_values += n_children
        node.first_child, node.n_children = n_nodes, n_children
        child_counts = tree.counts[n_nodes : n_nodes + n_children]
        if not _push_children(data, tree, stack, stack_size, stack_size, child_counts, config, buffers):
            return -1.0, n_nodes, n_split_values
        n_nodes += n_children
        stack_size += n_children
    return errors, n_nodes, n_split_values


@jit_internal
def _push_children(
    data: BinnedDataset,
    tree: Tree,
    stack: np.ndarray,
    parent_index: int,
    push_index: int,
    child_counts: np.ndarray,
    config: _PessimisticConfig,
    buffers: _PruningBuffers,
) -> bool:
    """Partition the rows of ``stack[parent_index]``, fill ``child_counts``, and push the children at ``push_index``.

    Return False if the row buffer is full.
    """
    frame = stack[parent_index]
    node = tree.nodes[frame.node]
    bounds = buffers.child_bounds
    n_children = len(child_counts)
    start, free_start = frame.start, frame.free
    for child in range(n_children + 1):
        bounds[child] = 0
    if config.subtree_raising:  # Otherwise the row buffer is empty.
        gather_codes(data.codes, i64(node.column), buffers.rows[frame.start : frame.stop], buffers.codes)
        arrays = buffers.rows, buffers.weights, buffers.codes, buffers.bin_branches, buffers.sorter, bounds
        start, free_start = partition_rows(
            data, tree, node, frame, *arrays, child_counts, as_bool(True), config.weight_step
        )
    if start == BUFFER_FULL:
        return False
    for child in range(n_children):
        frame = stack[push_index + child]
        frame.node = node.first_child + child
        frame.start, frame.stop = start + bounds[child], start + bounds[child + 1]
        frame.free = free_start
        frame.is_expanded = 0
    return True

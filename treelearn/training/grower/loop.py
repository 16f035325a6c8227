"""The depth-first growth loop, as one kernel.

The largest child of a split is processed last, and obtains its histogram by subtraction: the parent's histogram minus
those of its siblings, as in LightGBM.
"""

import numpy as np

from treelearn.histogram.binning import BinnedDataset
from treelearn.histogram.reductions import find_argmax, sum_counts
from treelearn.histogram.threshold_search import WEIGHT_TOLERANCE
from treelearn.model.tree import LEAF, Tree
from treelearn.runtime.jit import as_bool, i64, jit_internal, jit_no_alloc
from treelearn.runtime.workers import compile_concurrently
from treelearn.training.grower.config import GrowerConfig
from treelearn.training.grower.histogram import accumulate_histogram, subtract_histogram
from treelearn.training.grower.partition import partition_rows
from treelearn.training.grower.split_selection import split_node
from treelearn.training.grower.workspace import (
    BUFFER_FULL,
    BUILD_AND_SUBTRACT,
    BUILD_HISTOGRAM,
    HISTOGRAM_READY,
    MAX_INHERITED,
    GrowerWorkspace,
)


@jit_internal
def _is_splittable(counts: np.ndarray, depth: int, config: GrowerConfig) -> bool:
    weight = sum_counts(counts)
    return (
        depth < config.settings.max_depth
        and weight >= 2 * config.settings.min_child_weight - WEIGHT_TOLERANCE
        and weight - counts[find_argmax(counts)] >= WEIGHT_TOLERANCE
    )


@jit_no_alloc
def grow_nodes(
    data: BinnedDataset, config: GrowerConfig, workspace: GrowerWorkspace, tree: Tree, max_splits: int
) -> tuple[int, int, int]:
    """Grow ``tree`` from ``node_stack[0]`` until the stack is empty, a buffer is full, or ``max_splits`` is reached.

    Return the number of nodes, the number of split values, and the final stack size.
    """
    settings, stack, bounds = config.settings, workspace.node_stack, workspace.child_bounds
    all_rows, all_weights, min_histogram_rows = workspace.rows, workspace.weights, workspace.min_histogram_rows
    n_nodes, n_split_values = i64(1), i64(0)
    stack_size = int(_is_splittable(tree.counts[0], stack[0].depth, config))
    while stack_size and max_splits:
        record = stack[stack_size - 1]
        start, free_offset, slot = record.start, record.free, record.histogram_slot
        child_depth = record.depth + 1
        rows, weights = all_rows[start : record.stop], all_weights[start : record.stop]
        if len(rows) >= min_histogram_rows and record.histogram_state != HISTOGRAM_READY:
            _fill_slot(data, rows, weights, workspace.histograms, slot, record.histogram_state == BUILD_AND_SUBTRACT)
        previous_weak_splits = record.n_weak_splits  # Restored if a buffer is full, because the split is then retried.
        n_children = split_node(data, config, workspace, record, tree, n_nodes, n_split_values)
        if n_children == BUFFER_FULL:
            record.n_weak_splits = previous_weak_splits
            break
        if n_children == 0:
            stack_size -= 1
            continue

        node = tree.nodes[record.node_index]
        child_counts = tree.counts[n_nodes : n_nodes + n_children]
        is_oblique = node.column == data.codes.shape[1]
        ancestor_slot = MAX_INHERITED + record.node_index if is_oblique else record.ancestor_slot
        n_weak_splits = record.n_weak_splits
        parent_start = start  # ``start`` changes if fractional instances make the partition copy the rows.
        if child_depth < settings.max_depth or settings.use_fractional_instances:
            buffers = all_rows, all_weights, workspace.row_codes, workspace.entry_bins, workspace.sort_buffers, bounds
            start, free_offset = partition_rows(
                data, tree, node, record, *buffers, child_counts, as_bool(False), settings.weight_step
            )
            if start == BUFFER_FULL:
                node.split_type = LEAF
                record.n_weak_splits = previous_weak_splits
                break
        stack_size -= 1
        n_split_values += node.n_split_values
        max_splits -= 1

        largest = 0
        for child in range(n_children if child_depth < settings.max_depth else 0):
            if bounds[child + 1] - bounds[child] > bounds[largest + 1] - bounds[largest]:
                largest = child
        use_subtraction = (
            _is_splittable(child_counts[largest], child_depth, config)
            and bounds[largest + 1] - bounds[largest] >= min_histogram_rows
            and start == parent_start
            and max_splits > 0
        )
        for i in range(n_children if child_depth < settings.max_depth else 0):
            child = (largest + i) % n_children
            first, stop = start + bounds[child], start + bounds[child + 1]
            is_splittable = _is_splittable(child_counts[child], child_depth, config)
            must_subtract = use_subtraction and i > 0
            if must_subtract and not (is_splittable and stop - first >= min_histogram_rows):
                # This child never builds a histogram, so its rows are subtracted directly.
                accumulate_histogram(
                    data, all_rows[first:stop], all_weights[first:stop], -1.0, workspace.histograms[slot]
                )
            if is_splittable:
                child_record = stack[stack_size]
                child_record.node_index, child_record.depth = n_nodes + child, child_depth
                child_record.start, child_record.stop, child_record.free = first, stop, free_offset
                child_record.n_weak_splits = n_weak_splits
                child_record.ancestor_slot = ancestor_slot
                child_record.histogram_slot = slot + must_subtract
                child_record.histogram_state = (
                    BUILD_AND_SUBTRACT if must_subtract else HISTOGRAM_READY if use_subtraction else BUILD_HISTOGRAM
                )
                stack_size += 1
        n_nodes += n_children
    return n_nodes, n_split_values, stack_size


compile_concurrently(grow_nodes, "compile_other_fit_kernels")  # The grower alone is half of a first fit's compilation.


@jit_internal
def _fill_slot(
    data: BinnedDataset, rows: np.ndarray, weights: np.ndarray, histograms: np.ndarray, slot: int, must_subtract: bool
) -> None:
    """Build the histogram of ``rows`` in ``histograms[slot]``, and optionally subtract it from the previous slot."""
    _, n_classes, n_bins = histograms.shape
    for k in range(n_classes):
        for bin_index in range(n_bins):
            histograms[slot, k, bin_index] = 0.0
    accumulate_histogram(data, rows, weights, 1.0, histograms[slot])
    if must_subtract:
        subtract_histogram(histograms[slot - 1], histograms[slot])

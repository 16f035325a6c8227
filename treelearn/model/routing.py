"""Routing of encoded rows from the root to their terminal nodes."""

from typing import NamedTuple

import numpy as np

from treelearn.data.feature_matrix import FLOAT32, FLOAT64, INT64, UNSEEN, FeatureMatrix, read_value
from treelearn.histogram.reductions import sum_counts
from treelearn.model.tree import CATEGORICAL_SPLIT, FRACTIONAL, LEAF, NUMERIC_SPLIT, STOP, NodeCounts, Tree
from treelearn.runtime.intrinsics import load_float32, load_float64, load_int64, prefetch
from treelearn.runtime.jit import i64, jit_internal, jit_kernel, jit_no_alloc
from treelearn.runtime.threads import SINGLE_THREAD_POOL, ThreadPool

BATCH_ROWS = 128
_ALL_ROWS = np.empty(0, np.uint32)

# A node as `_route_range` caches it: the memory layout of its feature, its threshold and its successor nodes.
_CACHED_NODE_DTYPE = np.dtype(
    [
        ("address", "i8"),
        ("stride", "i8"),
        ("threshold", "f8"),
        ("integer_threshold", "f8"),  # A column has one of the two thresholds. The other is infinite.
        ("successors", "u4", 4),  # Indexed by (the value exceeds the threshold) + 2 * (it is NaN as a float).
        ("storage", "u4"),
        ("state", "u4"),
    ]
)
_ACTIVE_ROW_DTYPE = np.dtype([("index", "u4"), ("row", "u4"), ("node", "u4"), ("previous_node", "u4")])
_UNINITIALIZED, _FAST_PATH, _GENERAL_PATH = range(3)


class FractionalInstances(NamedTuple):
    """One entry for each terminal node that a row reaches, with the fraction of the row's weight that reaches it."""

    rows: np.ndarray  # Indices into the routed rows, not into the full table.
    nodes: np.ndarray
    fractions: np.ndarray


@jit_internal
def select_branch(node: np.record, split_values: np.ndarray, branches: np.ndarray, value: float) -> int:
    """Return the index of the branch that `value` takes at `node`, or STOP or FRACTIONAL."""
    if value != value:
        return node.missing_branch
    if node.split_type == NUMERIC_SPLIT and node.n_split_values == 1:
        return int(value > split_values[np.uint32(node.first_split_value)])
    if node.split_type != NUMERIC_SPLIT and value == UNSEEN:
        if node.split_type == CATEGORICAL_SPLIT and split_values[np.uint32(node.first_split_value)] == UNSEEN:
            return branches[np.uint32(node.first_split_value)]
        return FRACTIONAL if node.missing_branch == FRACTIONAL else STOP
    low, length = i64(node.first_split_value), i64(node.n_split_values)
    if node.split_type == CATEGORICAL_SPLIT and 0 <= value < length and split_values[np.uint64(low + value)] == value:
        return branches[np.uint64(low + value)]  # The node has every lower code, as is usual with few categories.
    while length > 1:  # The mask keeps LLVM from emitting an unpredictable branch.
        half = length >> 1
        low += half & i64(-np.float64(split_values[np.uint64(low + half)] <= value))
        length -= half
    if node.split_type == CATEGORICAL_SPLIT:
        return branches[low] if split_values[low] == value else node.other_branch
    return low - node.first_split_value + (length > 0 and split_values[low] < value)


def find_terminal_nodes(
    tree: Tree, values: FeatureMatrix, threads: ThreadPool = SINGLE_THREAD_POOL, rows: np.ndarray | None = None
) -> np.ndarray:
    """Return each row's leaf, or the internal node at which its branch is STOP or FRACTIONAL."""
    terminal_nodes = np.empty(values.n_rows if rows is None else len(rows), np.int64)
    arrays = (tree.nodes, tree.split_values, tree.branches, values.addresses, _ALL_ROWS if rows is None else rows)

    def route_range(start: int, stop: int) -> None:
        node_cache = np.zeros(len(tree.nodes), _CACHED_NODE_DTYPE)
        _route_range(*arrays, start, stop, terminal_nodes, node_cache, np.empty(BATCH_ROWS, _ACTIVE_ROW_DTYPE))

    if threads.n_threads == 1:
        route_range(0, len(terminal_nodes))
    else:
        threads.map_ranges(route_range, len(terminal_nodes))
    return terminal_nodes


@jit_no_alloc
def find_row_leaf(nodes: np.ndarray, split_values: np.ndarray, branches: np.ndarray, row: np.ndarray) -> int:
    """Return the leaf that one encoded row reaches, or -1 if a branch on its path is STOP or FRACTIONAL."""
    index = 0
    while nodes[index].split_type != LEAF:
        branch = select_branch(nodes[index], split_values, branches, row[nodes[index].column])
        if branch < 0:
            return -1
        index = nodes[index].first_child + branch
    return index


def route_fractional_rows(
    tree: Tree, values: FeatureMatrix, terminal_nodes: np.ndarray, rows: np.ndarray | None = None
) -> FractionalInstances:
    """Continue routing from `terminal_nodes`, dividing a row among all branches of a FRACTIONAL split, as in C4.5."""
    n_rows = len(terminal_nodes)
    if not tree.uses_fractional_instances:
        return FractionalInstances(np.arange(n_rows), terminal_nodes, np.ones(n_rows))
    capacity = 2 * n_rows
    while True:
        buffer = FractionalInstances(np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.empty(capacity))
        size = _distribute_rows(tree, values.addresses, _ALL_ROWS if rows is None else rows, terminal_nodes, buffer)
        if size <= capacity:
            return FractionalInstances(*(array[:size] for array in buffer))
        capacity = size


def count_terminal_classes(
    tree: Tree,
    values: FeatureMatrix,
    labels: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray | None = None,
    threads: ThreadPool = SINGLE_THREAD_POOL,
) -> NodeCounts:
    """Return the class counts of the rows that terminate at each node. `weights` is aligned with `rows`, if given."""
    nodes = find_terminal_nodes(tree, values, threads, rows)
    labels = labels if rows is None else labels[rows]
    entry_weights = weights if len(weights) else None
    if tree.uses_fractional_instances:
        indices, nodes, fractions = route_fractional_rows(tree, values, nodes, rows)
        labels = labels[indices]
        entry_weights = fractions * weights[indices] if len(weights) else fractions
    if not isinstance(tree.counts, np.ndarray):
        entries = np.ones(len(nodes)) if entry_weights is None else entry_weights
        return type(tree.counts)((entries, (nodes, labels)), tree.counts.shape)
    flat_counts = np.bincount(nodes * tree.counts.shape[1] + labels, entry_weights, tree.counts.size)
    return flat_counts.astype(np.float64, copy=False).reshape(tree.counts.shape)


@jit_no_alloc
def _accumulate_children(nodes: np.ndarray, node_values: np.ndarray) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        for child in range(node.first_child, node.first_child + node.n_children):
            for k in range(node_values.shape[1]):
                node_values[index, k] += node_values[child, k]


def sum_subtrees(nodes: np.ndarray, node_values: NodeCounts) -> NodeCounts:
    """Return the sum of `node_values`, a scalar or a vector per node, over each node and its descendants."""
    n_nodes = len(nodes)
    if not isinstance(node_values, np.ndarray):  # Sparse: each squaring of `adjacency` doubles the levels summed.
        offsets = np.append(0, nodes["n_children"].cumsum())
        adjacency = type(node_values)((np.ones(n_nodes - 1), np.arange(1, n_nodes), offsets), (n_nodes, n_nodes))
        while adjacency.nnz:
            node_values = node_values + adjacency @ node_values
            adjacency = adjacency @ adjacency
        return node_values
    sums = np.array(node_values, np.float64, order="C")
    _accumulate_children(nodes, sums.reshape(n_nodes, -1))
    return sums


@jit_no_alloc
def _route_range(
    nodes: np.ndarray,
    split_values: np.ndarray,
    branches: np.ndarray,
    addresses: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    terminal_nodes: np.ndarray,
    node_cache: np.ndarray,
    active: np.ndarray,
) -> None:
    # The rows of a batch descend one level per pass without branching, while the next batch is prefetched.
    for batch_start in range(start, stop, BATCH_ROWS):
        n_active = min(BATCH_ROWS, stop - batch_start)
        for i in range(n_active):
            active[i].index, active[i].node = batch_start + i, 0
            active[i].row = rows[batch_start + i] if len(rows) else batch_start + i
        prefetch_distance = i64(active[n_active - 1].row) - i64(active[0].row) + 1
        while n_active:
            n_advanced = 0
            for i in range(n_active):
                row, current = i64(active[i].row), active[i].node
                cached = node_cache[current]
                if cached.state == _FAST_PATH:
                    address = cached.address + cached.stride * row
                    prefetch(address + cached.stride * prefetch_distance)
                    # Eight bytes are compared as both types, because a branch on the type is unpredictable.
                    if cached.storage == FLOAT32:
                        value, integer = load_float32(address), 0.0
                    else:
                        value, integer = load_float64(address), load_int64(address)
                    goes_right = (value > cached.threshold) | (integer > cached.integer_threshold)
                    successor = cached.successors[np.uint64(goes_right) + np.uint64(2) * np.uint64(value != value)]
                else:
                    node = nodes[current]
                    if cached.state == _UNINITIALIZED:
                        _cache_node(cached, node, i64(current), split_values, addresses)
                    branch = STOP
                    if node.split_type != LEAF:
                        branch = select_branch(
                            node, split_values, branches, read_value(addresses, i64(node.column), row)
                        )
                    successor = np.uint32(node.first_child + branch if branch >= 0 else current)
                active[i].node, active[i].previous_node = successor, current
                n_advanced += successor != current
            # In the loop above, a store to an address that depends on the successor would serialize the rows.
            if 4 * n_advanced < 3 * n_active:
                n_kept = 0
                for i in range(n_active):
                    terminal_nodes[active[i].index] = active[i].node
                    has_advanced = active[i].node != active[i].previous_node
                    active[np.uint64(n_kept)] = active[i]
                    n_kept += has_advanced
                n_active = n_kept


@jit_internal
def _cache_node(
    cached: np.record, node: np.record, index: int, split_values: np.ndarray, addresses: np.ndarray
) -> None:
    cached.state = _GENERAL_PATH
    cached.threshold = cached.integer_threshold = np.inf
    successors = cached.successors
    if node.split_type == LEAF:  # A leaf reads an arbitrary valid address, and every outcome leads back to the leaf.
        cached.state = _FAST_PATH
        cached.address, cached.storage = addresses.ctypes.data, FLOAT64
        successors[0] = successors[2] = index
    elif node.split_type == NUMERIC_SPLIT and node.n_split_values == 1 and addresses[node.column, 2] <= INT64:
        cached.state = _FAST_PATH
        cached.address, cached.stride, cached.storage, _ = addresses[node.column]
        successors[0] = successors[2] = node.first_child
        successors[1] = successors[3] = node.first_child + 1
        if cached.storage == INT64:
            cached.integer_threshold = split_values[node.first_split_value]
        else:
            cached.threshold = split_values[node.first_split_value]
            successors[2] = node.first_child + node.missing_branch if node.missing_branch >= 0 else index


@jit_kernel
def _distribute_rows(
    tree: Tree, addresses: np.ndarray, rows: np.ndarray, start_nodes: np.ndarray, out: FractionalInstances
) -> int:
    """Write as many instances as fit in `out`, and return their total count, which may exceed its capacity."""
    node_stack, fraction_stack = np.empty(len(tree.nodes), np.int64), np.empty(len(tree.nodes))
    n_instances = 0
    for row in range(len(start_nodes)):
        node_stack[0], fraction_stack[0] = start_nodes[row], 1.0
        stack_size = 1
        while stack_size:
            stack_size -= 1
            index, fraction = node_stack[stack_size], fraction_stack[stack_size]
            node = tree.nodes[index]
            branch = STOP
            if node.split_type != LEAF:
                value = read_value(addresses, i64(node.column), i64(rows[row]) if len(rows) else row)
                branch = select_branch(node, tree.split_values, tree.branches, value)
            if branch == STOP:
                if n_instances < len(out.rows):
                    out.rows[n_instances], out.nodes[n_instances], out.fractions[n_instances] = row, index, fraction
                n_instances += 1
            elif branch == FRACTIONAL:  # The fractions equal `Tree.branch_fractions`.
                children_weight = 0.0
                for child in range(node.first_child, node.first_child + node.n_children):
                    children_weight += sum_counts(tree.counts[child])
                for child in range(node.first_child, node.first_child + node.n_children):
                    ratio = sum_counts(tree.counts[child]) / children_weight if children_weight else 1 / node.n_children
                    node_stack[stack_size], fraction_stack[stack_size] = child, fraction * ratio
                    stack_size += 1
            else:
                node_stack[stack_size] = node.first_child + branch
                stack_size += 1
    return n_instances

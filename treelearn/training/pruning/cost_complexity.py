"""Minimal cost-complexity pruning (Breiman et al., 1984), and optimal pruning to a maximum number of leaves."""

import numpy as np

from treelearn.model.routing import sum_subtrees
from treelearn.model.tree import Tree, compact_tree, compact_tree_with_indices
from treelearn.runtime.jit import i64, jit_internal, jit_no_alloc

RISK_TOLERANCE = 1e-9
# Before pruning to a leaf count, a large tree is reduced to this many splits per leaf, by effective alpha.
# The remaining splits have a negligible effect on the optimum.
CANDIDATE_SPLITS_PER_LEAF = 8


def compute_effective_alphas(tree: Tree, risks: np.ndarray) -> np.ndarray:
    """Return each node's effective alpha: the ccp_alpha at which it becomes a leaf, or -inf if it is a leaf already.

    ``tree`` must be in breadth-first order, and ``risks`` holds each node's risk as a leaf. No node's effective alpha
    exceeds its parent's.
    """
    n_nodes = len(risks)
    alphas = np.empty(n_nodes)
    _fill_effective_alphas(tree.nodes, risks, alphas, np.empty((2, n_nodes)), np.empty((3, n_nodes), np.int64))
    return alphas


@jit_no_alloc
def _fill_effective_alphas(
    nodes: np.ndarray, risks: np.ndarray, alphas: np.ndarray, block_totals: np.ndarray, heap_links: np.ndarray
) -> None:
    # A block is a set of splits that are pruned together. Bottom up, each split absorbs the blocks below it, highest
    # alpha first, while their alpha is at least its own. Each subtree keeps its remaining blocks in a max-heap.
    risk_reductions, added_leaves = block_totals[0], block_totals[1]
    heap_roots, left, right = heap_links[0], heap_links[1], heap_links[2]
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        alphas[index] = -np.inf
        heap_roots[index] = -1
        if not node.n_children:
            continue
        risk_reductions[index] = risks[index]
        added_leaves[index] = node.n_children - 1
        heap = i64(-1)
        for child in range(node.first_child, node.first_child + node.n_children):
            risk_reductions[index] -= risks[child]
            heap = _merge_heaps(heap, heap_roots[child], alphas, left, right)
        while heap >= 0 and alphas[heap] >= risk_reductions[index] / added_leaves[index]:
            risk_reductions[index] += risk_reductions[heap]
            added_leaves[index] += added_leaves[heap]
            heap = _merge_heaps(left[heap], right[heap], alphas, left, right)
        alphas[index] = risk_reductions[index] / added_leaves[index]
        heap_roots[index] = index
        left[index], right[index] = heap, -1
    for index in range(len(nodes)):
        for child in range(nodes[index].first_child, nodes[index].first_child + nodes[index].n_children):
            alphas[child] = min(alphas[child], alphas[index])


@jit_internal
def _merge_heaps(first: int, second: int, alphas: np.ndarray, left: np.ndarray, right: np.ndarray) -> int:
    """Merge two skew max-heaps (Sleator and Tarjan, 1986) keyed by ``alphas``, and return the root; -1 is empty."""
    root = tail = i64(-1)
    while first >= 0 or second >= 0:
        if first < 0 or (second >= 0 and alphas[second] > alphas[first]):
            first, second = second, first
        if tail < 0:
            root = first
        else:
            left[tail] = first
        if second < 0:
            break
        tail, first = first, right[first]
        right[tail] = left[tail]
    return root


def sum_leaves_by_alpha(tree: Tree, alphas: np.ndarray, node_values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Sum each row of ``node_values`` over the leaves of ``tree`` pruned at each alpha of the ascending ``grid``."""
    starts = grid.searchsorted(alphas)  # A node is a leaf from its grid index up to its parent's.
    stops = np.concatenate(([len(grid)], starts.repeat(tree.nodes["n_children"])))
    n_bins = len(grid) + 1
    offsets = np.arange(0, len(node_values) * n_bins, n_bins)[:, None]  # Each row has its own range of bins.
    added, removed = (
        np.bincount((offsets + bins).ravel(), node_values.ravel(), len(node_values) * n_bins)
        for bins in (starts, stops)
    )
    return (added - removed).reshape(-1, n_bins).cumsum(axis=1)[:, :-1]


def prune_to_leaf_count(
    tree: Tree, risks: np.ndarray, max_leaves: int, ccp_alpha: float = 0.0, protected_splits: np.ndarray | None = None
) -> tuple[Tree, float]:
    """Return the subtree with at most ``max_leaves`` that minimizes risk + ``ccp_alpha`` x leaves, and that minimum.

    The splits that the optional boolean mask marks are protected from pruning.
    """
    if protected_splits is not None:  # Pruning a protected split adds more risk than all other splits can remove.
        risks = risks + sum_subtrees(tree.nodes, protected_splits & ~tree.is_leaf) * 2 * len(risks) * (
            risks.max() + ccp_alpha + 1
        )
    n_candidates = CANDIDATE_SPLITS_PER_LEAF * max_leaves
    if len(tree.nodes) > 4 * n_candidates:
        alphas = compute_effective_alphas(tree, risks)
        tree, original_indices = compact_tree_with_indices(tree, alphas < np.sort(alphas)[-n_candidates])
        risks = risks[original_indices]
    # A node's risk table has an entry per feasible leaf count. Its allocation table is as long as its parent's.
    table_lengths = np.minimum(sum_subtrees(tree.nodes, tree.is_leaf), max_leaves).astype(np.int64) + 1
    risk_offsets = np.append(0, table_lengths.cumsum())
    allocation_offsets = np.append(0, table_lengths[tree.parents].cumsum())
    make_leaf = np.empty(len(risks), np.bool_)
    min_risk = _allocate_leaves(
        tree.nodes,
        risks + ccp_alpha,
        int(min(max_leaves, len(risks))),
        np.empty(risk_offsets[-1]),
        risk_offsets,
        np.empty(allocation_offsets[-1], np.int32),
        allocation_offsets,
        np.empty(len(risks), np.int64),
        make_leaf,
    )
    return compact_tree(tree, make_leaf), min_risk


@jit_no_alloc
def _allocate_leaves(
    nodes: np.ndarray,
    risks: np.ndarray,
    max_leaves: int,
    risk_tables: np.ndarray,
    risk_offsets: np.ndarray,
    allocation_tables: np.ndarray,
    allocation_offsets: np.ndarray,
    leaf_counts: np.ndarray,
    make_leaf: np.ndarray,
) -> float:
    """Solve the tree knapsack problem by dynamic programming. Fill ``make_leaf`` and return the minimum risk.

    A node's ``min_risks[n]`` is its lowest risk with n leaves. A child's ``allocations[n]`` is its number of leaves
    when it and its preceding siblings have n in total.
    """
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        min_risks = risk_tables[risk_offsets[index] :]
        min_risks[0] = 0.0
        n_leaves = 0
        for child in range(node.first_child, node.first_child + node.n_children):
            n_merged_leaves = min(n_leaves + leaf_counts[child], max_leaves)
            child_risks = risk_tables[risk_offsets[child] :]
            allocations = allocation_tables[allocation_offsets[child] :]
            for n in range(n_merged_leaves, -1, -1):
                min_risk = np.inf
                for n_child_leaves in range(max(1, n - n_leaves), min(n, leaf_counts[child]) + 1):
                    risk = min_risks[n - n_child_leaves] + child_risks[n_child_leaves]
                    if risk < min_risk:
                        min_risk = risk
                        allocations[n] = n_child_leaves
                min_risks[n] = min_risk
            n_leaves = n_merged_leaves
        min_risks[1] = risks[index]
        leaf_counts[index] = max(n_leaves, 1)
    best_leaf_count = 1
    for n in range(2, leaf_counts[0] + 1):
        if risk_tables[n] < risk_tables[best_leaf_count] - RISK_TOLERANCE:
            best_leaf_count = n
    for index in range(len(nodes)):  # For backtracking, ``leaf_counts`` is reused for each node's allocated leaves.
        leaf_counts[index] = best_leaf_count if index == 0 else 1
    for index in range(len(nodes)):
        node = nodes[index]
        n = leaf_counts[index]
        make_leaf[index] = n == 1
        for child in range(node.first_child + node.n_children - 1, node.first_child - 1, -1):
            if not make_leaf[index]:
                leaf_counts[child] = allocation_tables[allocation_offsets[child] + n]
                n -= leaf_counts[child]
    return risk_tables[best_leaf_count]

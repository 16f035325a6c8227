"""Growing a tree: the first splits one at a time with parallel histogram construction, then one subtree per thread."""

import functools
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from treelearn.data.limits import MAX_TREE_ELEMENTS
from treelearn.data.weights import take_weights
from treelearn.histogram.binning import BinnedDataset
from treelearn.model.tree import Tree, attach_subtrees, compact_tree, sparsify_counts
from treelearn.runtime.threads import ThreadPool, raise_if_interrupted
from treelearn.training.grower.config import FEATURE_CONFIG_DTYPE, UNLIMITED, GrowerConfig, GrowerSettings
from treelearn.training.grower.histogram import accumulate_histogram, subtract_histogram
from treelearn.training.grower.loop import grow_nodes
from treelearn.training.grower.workspace import (
    BUILD_HISTOGRAM,
    DEFAULT_BUFFER_SIZE,
    GAIN,
    HISTOGRAM_READY,
    GrowerWorkspace,
    allocate_workspace,
)

SUBTREES_PER_THREAD = 2
MAX_INITIAL_SPLITS_PER_THREAD = 8
MIN_PARALLEL_HISTOGRAM_ELEMENTS = 1_000_000  # For fewer rows x features, one thread builds a histogram faster.


class SplittableNode(NamedTuple):
    """A leaf that may still be split."""

    rows: np.ndarray  # Growing the node reorders ``rows`` and ``weights`` in place.
    weights: np.ndarray
    counts: np.ndarray
    depth: int = 0
    n_weak_splits: int = 0  # The number of consecutive low-gain splits directly above the node.
    histogram: np.ndarray | None = None
    inherited_combinations: tuple[np.ndarray, ...] = ()  # Packed, from the oblique splits above, nearest first.

    def copy(self) -> SplittableNode:
        """Return a copy that can be grown without reordering the rows of this node."""
        return self._replace(rows=self.rows.copy(), weights=self.weights.copy())


type SplittableLeaves = list[tuple[int, SplittableNode]]  # Each node with its index in the tree.


class TreeAssembler:
    """Assembles a tree from subtrees. Node indices run consecutively through the subtrees, in insertion order."""

    def __init__(self, compress_counts: bool = False) -> None:
        self._compress_counts = compress_counts
        self._subtrees: list[Tree] = []
        self._leaf_indices: list[int] = []
        self._n_nodes = 0

    def add_subtree(self, leaf_index: int, subtree: Tree) -> int:
        """Replace the leaf ``leaf_index`` with ``subtree``, and return the index offset of the subtree's nodes."""
        self._subtrees.append(
            subtree._replace(counts=sparsify_counts(subtree.counts)) if self._compress_counts else subtree
        )
        self._leaf_indices.append(leaf_index)
        self._n_nodes += len(subtree.nodes)
        if self._n_nodes * subtree.counts.shape[1] > MAX_TREE_ELEMENTS:
            raise ValueError(
                f"The tree exceeds the limit of {MAX_TREE_ELEMENTS:,} nodes x classes. "
                "Set max_depth or min_samples_leaf."
            )
        return self._n_nodes - len(subtree.nodes)

    def join_subtrees(self) -> Tree:
        """Return the current tree, with the node indices that `add_subtree` assigned."""
        return attach_subtrees(self._subtrees, self._leaf_indices[1:])

    def build_tree(self) -> Tree:
        """Return the finished tree, with its nodes in breadth-first order."""
        return compact_tree(self.join_subtrees())


def create_splittable_node(
    data: BinnedDataset, n_classes: int, rows: np.ndarray, weights: np.ndarray, depth: int = 0
) -> SplittableNode:
    """Create a splittable node from copies of ``rows`` and their ``weights`` (empty if unweighted)."""
    counts = np.bincount(data.labels.take(rows), weights if len(weights) else None, n_classes)
    return SplittableNode(
        rows=rows.astype(np.uint32), weights=weights.copy(), counts=counts.astype(np.float64), depth=depth
    )


@functools.cache
def load_grower() -> None:
    """Load or compile `grow_nodes` ahead of the binning kernels, which another process can compile meanwhile."""
    rows, floats, integers = np.empty(0, np.uint32), np.empty(0), np.empty(0, np.int64)
    data = BinnedDataset(
        addresses=np.empty((1, 4), np.int64),
        codes=np.empty((0, 1), np.uint8),
        labels=np.empty(0, np.uint16),
        bin_offsets=np.zeros(2, np.uint32),
        n_bins=integers,
        high_cardinality_features=integers,
        upper_edges=np.empty((1, 1)),
        has_multiple_values=np.empty((1, 1), np.bool_),
    )
    config = GrowerConfig(
        settings=GrowerSettings(max_depth=0),
        feature_configs=np.empty(0, FEATURE_CONFIG_DTYPE),
        discretizer_parameters=floats,
        class_weights=floats,
        class_scales=floats,
    )
    _run_grower_kernel(data, config, SplittableNode(rows=rows, weights=floats, counts=np.zeros(1)), max_splits=0)


def grow_tree(
    data: BinnedDataset,
    config: GrowerConfig,
    root: SplittableNode,
    pool: ThreadPool,
    root_config: GrowerConfig | None = None,
) -> Tree:
    """Grow a tree like `grow_from_leaves`. If ``root_config`` is given, it replaces ``config`` for the root split."""
    if root_config:
        return grow_from_leaves(data, config, *grow_subtree(data, root_config, root, max_splits=1), pool)
    return grow_from_leaves(data, config, None, [(0, root)], pool)


def grow_from_leaves(
    data: BinnedDataset, config: GrowerConfig, initial_tree: Tree | None, leaves: SplittableLeaves, pool: ThreadPool
) -> Tree:
    """Grow ``leaves`` of ``initial_tree``, or the root if that is None. The list ``leaves`` is emptied.

    The result is in breadth-first order, and its class counts are stored by `sparsify_counts`.
    """
    assembler = TreeAssembler(compress_counts=True)
    n_rows = sum(len(node.rows) for _, node in leaves)
    if initial_tree is not None:
        assembler.add_subtree(0, initial_tree)

    def attach_subtree(leaf_index: int, subtree: Tree, new_leaves: SplittableLeaves) -> None:
        offset = assembler.add_subtree(leaf_index, subtree)
        leaves.extend((offset + index, node) for index, node in new_leaves)

    def grow_leaf(leaf: tuple[int, SplittableNode]) -> tuple[Tree, SplittableLeaves]:
        subtree, new_leaves = grow_subtree(data, config, leaf[1])
        return subtree._replace(counts=sparsify_counts(subtree.counts)), new_leaves

    # Split the largest leaf until every leaf is small enough to balance the load across the threads.
    for _ in range(MAX_INITIAL_SPLITS_PER_THREAD * pool.n_threads if pool.n_threads > 1 else 0):
        leaves.sort(key=lambda leaf: len(leaf[1].rows))
        if not leaves or len(leaves[-1][1].rows) * SUBTREES_PER_THREAD * pool.n_threads <= n_rows:
            break
        leaf_index, node = leaves.pop()
        attach_subtree(leaf_index, *_split_with_parallel_histograms(data, config, node, pool))
    while leaves:
        batch = sorted(leaves, key=lambda leaf: -len(leaf[1].rows))
        leaves.clear()
        for (leaf_index, _), result in zip(batch, pool.map(grow_leaf, batch), strict=True):
            attach_subtree(leaf_index, *result)
    return assembler.build_tree()


def grow_subtree(
    data: BinnedDataset, config: GrowerConfig, root: SplittableNode, max_splits: int = UNLIMITED
) -> tuple[Tree, SplittableLeaves]:
    """Grow ``root`` until done, ``max_splits`` or a full workspace. Return the subtree and its splittable leaves."""
    workspace, subtree, stack_size = _run_grower_kernel(data, config, root, max_splits)
    leaves = []
    for index, start, stop, _, depth, n_weak_splits, _, _, ancestor_slot in workspace.node_stack[:stack_size].tolist():
        node = SplittableNode(
            rows=workspace.rows[start:stop],
            weights=workspace.weights[start:stop],
            counts=subtree.counts[index].copy(),
            depth=depth,
            n_weak_splits=n_weak_splits,
            inherited_combinations=config.oblique_feature.get_inherited(workspace.oblique, ancestor_slot)
            if config.oblique_feature
            else (),
        )
        leaves.append((index, node))
    return subtree, leaves


def compute_feature_gains(data: BinnedDataset, config: GrowerConfig, node: SplittableNode) -> np.ndarray:
    """Return the penalized gain per unit of weight of each feature at ``node``, or -inf if it has no valid split."""
    config = config.replace_settings(max_depth=node.depth + 1, score_all_features=True, split_test_address=0)
    workspace, _, _ = _run_grower_kernel(data, config, node.copy(), max_splits=1)
    return workspace.feature_scores[:, GAIN]


def _run_grower_kernel(
    data: BinnedDataset, config: GrowerConfig, root: SplittableNode, max_splits: int
) -> tuple[GrowerWorkspace, Tree, int]:
    """Run `grow_nodes`, enlarging the workspace until the root split fits. The last result is the stack size."""
    n_rows, n_classes = len(root.rows), len(root.counts)
    scale = 1
    while True:
        workspace, tree = allocate_workspace(
            data, config.settings, root.rows, root.weights, n_classes, max_splits, scale
        )
        histogram_state = BUILD_HISTOGRAM
        if root.histogram is not None and len(workspace.histograms) > 0:
            workspace.histograms[0] = root.histogram
            histogram_state = HISTOGRAM_READY
        inputs = data, config, workspace
        if config.oblique_feature:
            inputs = config.oblique_feature.prepare_kernel_inputs(*inputs, root.inherited_combinations)
        workspace = inputs[2]
        ancestor_slot = 0 if root.inherited_combinations else -1
        workspace.node_stack[0] = (
            0,
            0,
            n_rows,
            n_rows,
            root.depth,
            root.n_weak_splits,
            0,
            histogram_state,
            ancestor_slot,
        )
        tree.nodes[0], tree.counts[0] = 0, root.counts
        n_nodes, n_split_values, stack_size = grow_nodes(*inputs, tree, max_splits)
        raise_if_interrupted()
        if n_nodes > 1 or not stack_size:
            break
        scale *= 4
    subtree = Tree(
        nodes=tree.nodes[:n_nodes].copy(),
        counts=tree.counts[:n_nodes].copy(),
        split_values=tree.split_values[:n_split_values].copy(),
        branches=tree.branches[:n_split_values].copy(),
    )
    if config.oblique_feature:
        config.oblique_feature.register_combinations(subtree, workspace.oblique)
    return workspace, subtree, stack_size


def build_histogram(
    data: BinnedDataset, rows: np.ndarray, weights: np.ndarray, n_classes: int, pool: ThreadPool
) -> np.ndarray:
    """Return the classes x bins histogram of ``rows`` for all features."""

    def build_partial_histogram(start: int, stop: int) -> np.ndarray:
        histogram = np.zeros((n_classes, data.bin_offsets[-1]))
        accumulate_histogram(data, rows[start:stop], take_weights(weights, slice(start, stop)), 1.0, histogram)
        return histogram

    return np.sum(pool.map_ranges(build_partial_histogram, len(rows)), axis=0)


class SiblingGroup(NamedTuple):
    """The children of one split. The largest child gets its histogram by subtracting the others from the parent's."""

    splittable_nodes: dict[int, SplittableNode]
    indices_to_build: list[int]  # The indices of the children whose histograms must be built from rows.
    largest_index: int | None  # None if the largest child is not splittable.
    parent_histogram: np.ndarray

    @classmethod
    def from_split(cls, stump: Tree, leaves: SplittableLeaves, parent_histogram: np.ndarray, offset: int = 0) -> Self:
        """Decide which children of ``stump`` need a histogram built. ``offset`` is added to all node indices."""
        nodes = {offset + index: node for index, node in leaves}
        largest = offset + 1 + int(stump.counts[1:].sum(axis=1).argmax())
        if largest not in nodes:
            empty = parent_histogram[:0].copy()
            return cls(splittable_nodes=nodes, indices_to_build=list(nodes), largest_index=None, parent_histogram=empty)
        smaller = [offset + child for child in stump.get_children(0) if offset + child != largest]
        histogram = parent_histogram.copy()
        return cls(splittable_nodes=nodes, indices_to_build=smaller, largest_index=largest, parent_histogram=histogram)

    def attach_histograms(self, histograms: Mapping[int, np.ndarray]) -> SplittableLeaves:
        """Return the splittable children with their histograms, given ``histograms`` for ``indices_to_build``."""
        if self.largest_index is not None:
            for index in self.indices_to_build:
                subtract_histogram(self.parent_histogram, np.require(histograms[index], requirements=["C", "W"]))
        return [
            (
                index,
                node._replace(histogram=self.parent_histogram if index == self.largest_index else histograms[index]),
            )
            for index, node in self.splittable_nodes.items()
        ]


def with_histogram(data: BinnedDataset, node: SplittableNode, pool: ThreadPool) -> SplittableNode:
    """Return ``node`` with a histogram that repeated split searches can reuse, if it is large enough to benefit."""
    if node.histogram is not None or not _should_prebuild_histogram(data, node):
        return node
    return node._replace(histogram=build_histogram(data, node.rows, node.weights, len(node.counts), pool))


def _should_prebuild_histogram(data: BinnedDataset, node: SplittableNode) -> bool:
    is_large = len(node.rows) * len(data.upper_edges) >= MIN_PARALLEL_HISTOGRAM_ELEMENTS
    return is_large and len(node.counts) * int(data.bin_offsets[-1]) <= DEFAULT_BUFFER_SIZE


def _split_with_parallel_histograms(
    data: BinnedDataset, config: GrowerConfig, parent: SplittableNode, pool: ThreadPool
) -> tuple[Tree, SplittableLeaves]:
    if not _should_prebuild_histogram(data, parent):
        return grow_subtree(data, config, parent, max_splits=1)

    def build_node_histogram(node: SplittableNode) -> np.ndarray:
        return build_histogram(data, node.rows, node.weights, len(parent.counts), pool)

    histogram = build_node_histogram(parent) if parent.histogram is None else parent.histogram
    stump, leaves = grow_subtree(data, config, parent._replace(histogram=histogram), max_splits=1)
    # Histogram subtraction is used only if two splittable children partition the parent's rows.
    if sum(len(node.rows) for _, node in leaves) != len(parent.rows) or len(stump.nodes) != 3 or len(leaves) != 2:
        return stump, leaves
    siblings = SiblingGroup.from_split(stump, leaves, histogram)
    histograms = {index: build_node_histogram(siblings.splittable_nodes[index]) for index in siblings.indices_to_build}
    return stump, siblings.attach_histograms(histograms)

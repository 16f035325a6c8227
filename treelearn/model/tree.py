"""The array representation of a tree. The root is node 0, parents precede their children, and siblings are adjacent."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treelearn.data.feature_matrix import UNSEEN
from treelearn.runtime.jit import jit_kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type NodeCounts = np.ndarray | csr_array  # One row per node; see `sparsify_counts`.

# Split types. For NUMERIC_SPLIT and ORDINAL_SPLIT (ordered categories), the branch index is the number of split values
# less than the row's value. CATEGORICAL_SPLIT looks the category code up in the split values; those of an
# imported tree may begin with UNSEEN, whose branch receives the categories that the schema lacks.
LEAF, NUMERIC_SPLIT, ORDINAL_SPLIT, CATEGORICAL_SPLIT = range(4)

# Sentinel branch indices: the row terminates at this node, or is divided among all branches as fractional instances.
STOP, FRACTIONAL = -1, -2

MAX_DENSE_CLASSES = 64
BLOCK_ELEMENTS = 1 << 18  # The approximate size of the dense blocks in `apply_blockwise`.

NODE_DTYPE = np.dtype(
    [
        ("split_type", np.int32),
        ("column", np.int32),  # The feature index.
        ("first_child", np.int32),
        ("n_children", np.int32),
        ("first_split_value", np.int32),  # The node's offset in `Tree.split_values` and `Tree.branches`.
        ("n_split_values", np.int32),
        ("missing_branch", np.int32),
        ("other_branch", np.int32),  # For a training category that is not among the node's split values.
    ]
)


class Tree(NamedTuple):
    """A decision tree with binary or multiway splits."""

    nodes: np.ndarray
    counts: np.ndarray  # Training weights, of shape (n_nodes, n_classes). They may be sparse before pruning.
    split_values: np.ndarray  # The thresholds or category codes of all nodes, concatenated; ascending within a node.
    branches: np.ndarray  # The branch index of each category code in `split_values`.

    def __reduce__(self) -> tuple[Callable[..., Tree], tuple[np.ndarray, ...]]:
        return _unpickle_tree, tuple(self)

    @property
    def is_leaf(self) -> np.ndarray:
        """Boolean mask of the leaves."""
        return self.nodes["split_type"] == LEAF

    @property
    def n_leaves(self) -> int:
        """Number of leaves."""
        return int(np.count_nonzero(self.is_leaf))

    @property
    def uses_fractional_instances(self) -> bool:
        """Whether a row with a missing value is divided among the branches. All splits of a tree agree on this."""
        return bool(self.nodes["missing_branch"][0] == FRACTIONAL)

    @property
    def parents(self) -> np.ndarray:
        """Each node's parent index; -1 for the root. Requires the node order of `compact_tree`."""
        return np.concatenate(([-1], np.arange(len(self.nodes)).repeat(self.nodes["n_children"])))

    @property
    def levels(self) -> list[slice]:
        """The slice of nodes at each depth. Requires the node order of `compact_tree`."""
        child_stops = (1 + self.nodes["n_children"].cumsum()).tolist()
        levels = [slice(0, 1)]
        while levels[-1].stop < len(child_stops):
            levels.append(slice(levels[-1].stop, child_stops[levels[-1].stop - 1]))
        return levels

    @property
    def used_features(self) -> list[int]:
        """Sorted indices of the features that the tree splits on."""
        return np.bincount(self.nodes["column"][~self.is_leaf]).nonzero()[0].tolist()

    @property
    def branch_fractions(self) -> np.ndarray:
        """Each node's fraction of the total weight of its parent's children; uniform where that total is 0."""
        weights = self.counts[1:].sum(axis=1)
        parents = self.parents[1:]
        totals = np.bincount(parents, weights)[parents]
        return np.append(1.0, np.divide(weights, totals, out=1 / self.nodes["n_children"][parents], where=totals > 0))

    @property
    def terminal_counts(self) -> np.ndarray:
        """Class counts of the rows that terminate at each node. At internal nodes they are 0, unless recounted."""
        counts = self.counts.copy()
        np.subtract.at(counts, self.parents[1:], self.counts[1:])
        return np.where(self.is_leaf[:, None] | (counts > 1e-9 * self.counts), counts, 0.0)

    def fill_empty_nodes(self, node_values: np.ndarray) -> np.ndarray:
        """Return `node_values` with the entry of each node that has no rows replaced by its parent's."""
        if (is_empty := ~self.counts.any(axis=1)).any():
            node_values = node_values.copy()
            parents = self.parents
            for node in np.flatnonzero(is_empty).tolist():
                node_values[node] = node_values[parents[node]]
        return node_values

    def to_dense(self) -> Tree:
        """Return the tree with dense `counts`."""
        return self._replace(counts=densify_counts(self.counts))

    def with_leaf_at(self, node: int) -> Tree:
        """Return a copy, for routing only, in which `node` is a leaf. Node indices are unchanged."""
        nodes = self.nodes.copy()
        nodes["split_type"][node] = LEAF
        nodes["n_split_values"][node] = 0
        return self._replace(nodes=nodes)

    def restrict_to_path(self, node: int) -> Tree:
        """Return a copy, for routing only, in which only the ancestors of `node` split. Node indices are unchanged."""
        nodes = np.zeros_like(self.nodes)
        ancestors = self.get_path(node)[:-1]
        nodes[ancestors] = self.nodes[ancestors]
        return self._replace(nodes=nodes)

    def with_root_at(self, node: int) -> Tree:
        """Return a copy, for routing only, in which rows start at `node`. Node indices are unchanged."""
        nodes = self.nodes.copy()
        nodes[0] = nodes[node]
        return self._replace(nodes=nodes)

    def extract_stump(self, node: int) -> Tree:
        """Return the split at `node` as a tree of depth 1."""
        return compact_tree(self.with_root_at(node), np.arange(len(self.nodes)) > 0)

    def get_path(self, node: int) -> list[int]:
        """Return the node indices from the root to `node`, inclusive."""
        parents = self.parents
        path = [node]
        while path[-1]:
            path.append(int(parents[path[-1]]))
        return path[::-1]

    def get_children(self, node: int) -> range:
        """Return the indices of the children of `node`."""
        start = int(self.nodes["first_child"][node])
        return range(start, start + int(self.nodes["n_children"][node]))

    def has_child_in(self, mask: np.ndarray) -> np.ndarray:
        """Return a mask of the nodes with a child in `mask`. Requires the node order of `compact_tree`."""
        return np.bincount(self.parents[1:], mask[1:], len(self.nodes)) > 0

    def get_unseen_branch(self, node: int) -> int | None:
        """Return the branch of `node` that a category unseen in training takes, or None if it has none."""
        start = self.nodes["first_split_value"][node]
        has_branch = self.nodes["split_type"][node] == CATEGORICAL_SPLIT and self.split_values[start] == UNSEEN
        return int(self.branches[start]) if has_branch else None

    def get_split_value_mask(self, feature: int) -> np.ndarray:
        """Return a mask of the `split_values` of the splits on `feature`. Requires the node order of `compact_tree`."""
        return np.repeat(self.nodes["column"], self.nodes["n_split_values"]) == feature

    def with_split_values(self, values_by_feature: Mapping[int, np.ndarray]) -> Tree:
        """Return a copy in which all `split_values` of the given features are replaced."""
        split_values = self.split_values.copy()
        for feature, values in values_by_feature.items():
            split_values[self.get_split_value_mask(feature)] = values
        return self._replace(split_values=split_values)

    def get_split_value_slice(self, node: int) -> slice:
        """Return the slice of `split_values` and `branches` that belongs to `node`."""
        start = int(self.nodes["first_split_value"][node])
        return slice(start, start + int(self.nodes["n_split_values"][node]))


def _unpickle_tree(nodes: np.ndarray, counts: np.ndarray, split_values: np.ndarray, branches: np.ndarray) -> Tree:
    """Copy the arrays. Unpickled ones may be read-only, a distinct numba type for which every kernel recompiles."""
    return Tree(
        nodes=np.array(nodes, NODE_DTYPE),
        counts=np.array(counts),
        split_values=np.array(split_values),
        branches=np.array(branches),
    )


def create_single_leaf_tree(class_counts: np.ndarray) -> Tree:
    """Return a tree whose root is a leaf with `class_counts`."""
    counts = np.array([class_counts], np.float64)
    return Tree(nodes=np.zeros(1, NODE_DTYPE), counts=counts, split_values=np.empty(0), branches=np.empty(0, np.int32))


def compact_tree(tree: Tree, collapsed_mask: np.ndarray | None = None) -> Tree:
    """Turn the nodes in `collapsed_mask` into leaves, remove unreachable nodes, and renumber breadth-first."""
    return compact_tree_with_indices(tree, collapsed_mask)[0]


def compact_tree_with_indices(tree: Tree, collapsed_mask: np.ndarray | None = None) -> tuple[Tree, np.ndarray]:
    """Return the result of `compact_tree`, and the index in `tree` of each of its nodes."""
    nodes = np.empty_like(tree.nodes)
    node_indices = np.empty(len(nodes), np.int64)
    value_indices = np.empty(len(tree.split_values), np.int64)
    is_leaf = tree.is_leaf if collapsed_mask is None else tree.is_leaf | collapsed_mask
    n_nodes, n_values = _renumber_nodes(tree.nodes, is_leaf, nodes, node_indices, value_indices)
    node_indices, value_indices = node_indices[:n_nodes], value_indices[:n_values]
    compacted = Tree(
        nodes=nodes[:n_nodes].copy(),
        counts=tree.counts[node_indices],
        split_values=tree.split_values[value_indices],
        branches=tree.branches[value_indices],
    )
    return compacted, node_indices


def raise_largest_branches(tree: Tree, mask: np.ndarray) -> Tree:
    """Replace each node in `mask` by the subtree of its child with the most weight. The counts are not updated."""
    weights, nodes = tree.counts.sum(axis=1), tree.nodes.copy()
    for node in np.flatnonzero(mask)[::-1].tolist():
        nodes[node] = nodes[max(tree.get_children(node), key=weights.item)]
    return compact_tree(tree._replace(nodes=nodes))


def map_node_indices(full: Tree, pruned: Tree) -> np.ndarray:
    """Return the index in `full` of each node of `pruned`, which must have the node order of `compact_tree`."""
    indices = np.zeros(len(pruned.nodes), np.int64)
    parents = pruned.parents
    for level in pruned.levels[1:]:
        branches = np.arange(level.start, level.stop) - pruned.nodes["first_child"][parents[level]]
        indices[level] = full.nodes["first_child"][indices[parents[level]]] + branches
    return indices


def sparsify_counts(counts: NodeCounts) -> NodeCounts:
    """Return `counts` as a sparse array if there are over MAX_DENSE_CLASSES classes, since most nodes have few."""
    if counts.shape[1] <= MAX_DENSE_CLASSES or not isinstance(counts, np.ndarray):
        return counts
    from scipy.sparse import csr_array

    return csr_array(counts)


def densify_counts(counts: NodeCounts) -> np.ndarray:
    """Return `counts` as a dense array."""
    return counts if isinstance(counts, np.ndarray) else counts.toarray()


def apply_blockwise(function: Callable[..., np.ndarray], *tables: NodeCounts) -> np.ndarray:
    """Apply a per-node `function` to `tables`, in dense blocks if they are sparse. Row 0 of each block is the root."""
    if isinstance(tables[0], np.ndarray):
        return function(*tables)
    n_nodes, n_classes = tables[0].shape
    blocks = np.array_split(np.arange(n_nodes), n_nodes * n_classes // BLOCK_ELEMENTS + 1)
    results = [function(*(densify_counts(table[np.append(0, nodes)]) for table in tables))[..., 1:] for nodes in blocks]
    return np.concatenate(results, axis=-1)


def concatenate_arrays(arrays: Sequence[NodeCounts]) -> NodeCounts:
    """Concatenate `arrays`, which are all dense or all sparse, along the first axis."""
    if isinstance(arrays[0], np.ndarray):
        return np.concatenate(arrays)
    from scipy.sparse import vstack

    return vstack(arrays, format="csr")


def attach_subtrees(subtrees: list[Tree], leaf_indices: list[int]) -> Tree:
    """Concatenate `subtrees`. The root of `subtrees[i + 1]` replaces node `leaf_indices[i]` of the concatenation."""
    if len(subtrees) == 1:
        return subtrees[0]
    tree = Tree._make(map(concatenate_arrays, zip(*subtrees, strict=True)))
    sizes = np.array([(len(subtree.nodes), len(subtree.split_values)) for subtree in subtrees])
    offsets = sizes.cumsum(axis=0) - sizes
    tree.nodes["first_child"] += np.repeat(offsets[:, 0], sizes[:, 0])
    tree.nodes["first_split_value"] += np.repeat(offsets[:, 1], sizes[:, 0])
    for leaf, root in zip(leaf_indices[::-1], offsets[:0:-1, 0].tolist(), strict=True):
        tree.nodes[leaf] = tree.nodes[root]
    return tree


@jit_kernel
def _renumber_nodes(
    nodes: np.ndarray, is_leaf: np.ndarray, out: np.ndarray, node_indices: np.ndarray, value_indices: np.ndarray
) -> tuple[int, int]:
    """Copy reachable `nodes` to `out` breadth-first. Record the old indices of nodes and split values; count both."""
    node_indices[0] = 0
    index = 0
    n_nodes, n_values = 1, 0
    while index < n_nodes:
        out[index] = nodes[node_indices[index]]
        node = out[index]
        if is_leaf[node_indices[index]]:
            node.split_type = node.column = node.n_children = node.n_split_values = node.missing_branch = (
                node.other_branch
            ) = 0
        for i in range(node.n_children):
            node_indices[n_nodes + i] = node.first_child + i
        for i in range(node.n_split_values):
            value_indices[n_values + i] = node.first_split_value + i
        node.first_child, node.first_split_value = n_nodes, n_values
        n_nodes += node.n_children
        n_values += node.n_split_values
        index += 1
    return n_nodes, n_values

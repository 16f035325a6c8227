"""Binned partitions (shards) that stay on the workers, and tree growth that counts many nodes per pass over them."""

import contextlib
import functools
import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import dask
import distributed
import numpy as np
from dask.delayed import Delayed

from treelearn.data.duplicates import DuplicateAnalysis, hash_rows
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.folds import assign_folds
from treelearn.data.schema import Column
from treelearn.data.weights import UNWEIGHTED, quantize_weights, take_weights
from treelearn.distributed.partitions import Partition, PartitionedTable, logger, reduce_tasks
from treelearn.distributed.schema import DistributedSchema
from treelearn.histogram.binning import BinnedDataset, map_to_bins
from treelearn.model.routing import count_terminal_classes, find_terminal_nodes, sum_subtrees
from treelearn.model.tree import Tree, create_single_leaf_tree
from treelearn.runtime.threads import SINGLE_THREAD_POOL
from treelearn.training.evidence import EntryTables, count_node_entries
from treelearn.training.global_discretization import apply_global_cuts
from treelearn.training.grower.config import GrowerConfig
from treelearn.training.grower.grow import SiblingGroup, SplittableNode, TreeAssembler, grow_subtree
from treelearn.training.grower.histogram import accumulate_histogram
from treelearn.training.in_memory_backend import collapse_empty_branches

NO_TEST_FOLD = -1  # As a `test_fold`, this matches no row, so all rows are used for training.
MAX_BYTES_PER_PASS = 32 << 20  # The size of the histograms that each shard returns.
MAX_NODES_PER_PASS = 60_000


class Shard(NamedTuple):
    """One binned partition. Dask measures the size of a tuple of arrays correctly, so it can spill a shard to disk."""

    codes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    high_cardinality_codes: np.ndarray  # Shape (n_columns, n_rows), for columns whose category codes exceed a byte.
    bin_has_multiple_values: np.ndarray
    is_integer_column: np.ndarray


@dataclass(frozen=True)
class ShardBuilder:
    """The parameters for converting partitions to shards."""

    encoder: DistributedSchema
    oblique_features: tuple[Column, ...]
    global_cuts: dict[int, np.ndarray]
    bin_edges: np.ndarray
    duplicates: DuplicateAnalysis
    fold_seed: int | None  # None if no folds are required.
    all_group_keys: np.ndarray  # Empty unless there are so few groups that hashing could leave a fold empty.

    def build_shard(self, partition: Partition, partition_index: int) -> Shard:
        """Bin `partition` and assign its folds. The result is deterministic, so a worker can recompute a lost shard."""
        dataset = self.encoder.encode_partition(partition)
        discretized = apply_global_cuts(dataset.with_oblique_columns(self.oblique_features), self.global_cuts)
        binned, is_integer_column = map_to_bins(discretized, self.bin_edges, SINGLE_THREAD_POOL)
        n_rows = len(binned.codes)
        category_arrays = [discretized.values[j] for j in binned.high_cardinality_features]
        shard = Shard(
            codes=binned.codes,
            labels=binned.labels,
            weights=dataset.weights,
            folds=np.zeros(n_rows, np.int8),
            high_cardinality_codes=np.array(category_arrays, np.float32).reshape(len(category_arrays), n_rows),
            bin_has_multiple_values=binned.has_multiple_values,
            is_integer_column=is_integer_column,
        )
        if self.fold_seed is None:
            return shard
        rows, weights, folds = assign_folds(
            dataset, hash_rows(dataset), self.duplicates, self.fold_seed, partition_index, self.all_group_keys
        )
        weights = quantize_weights(weights, self.encoder.total_weight)
        return _take_rows(shard, rows)._replace(weights=weights, folds=folds.astype(np.int8))


def _take_rows(shard: Shard, rows: np.ndarray) -> Shard:
    return shard._replace(
        codes=shard.codes[rows],
        labels=shard.labels[rows],
        weights=take_weights(shard.weights, rows),
        folds=shard.folds[rows],
        high_cardinality_codes=shard.high_cardinality_codes[:, rows],
    )


@contextlib.contextmanager
def persist_shards(partitions: PartitionedTable, builder: ShardBuilder) -> Iterator[list[Delayed]]:
    """Build the shards, and persist them on the cluster's workers or, without a client, in temporary files."""
    tasks = partitions.map(builder.build_shard)
    try:
        client = distributed.get_client()
    except ValueError:
        parent_directory = dask.config.get("temporary-directory", None)
        with tempfile.TemporaryDirectory(prefix="treelearn-", dir=parent_directory) as directory:
            paths = [Path(directory, str(index)) for index in range(len(tasks))]
            dask.compute(*map(dask.delayed(_write_shard), tasks, paths, strict=True))
            yield [dask.delayed(_read_shard)(path) for path in paths]
    else:
        yield client.persist(tasks)


def _write_shard(shard: Shard, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(shard, file, protocol=5)


def _read_shard(path: Path) -> Shard:
    with path.open("rb") as file:
        return pickle.load(file)


def sum_over_shards(shards: list[Delayed], function: Callable[..., np.ndarray], *arguments: object) -> np.ndarray:
    """Return the sum of `function(*arguments, shard)` over `shards`."""
    create_task = dask.delayed(functools.partial(function, *arguments), pure=False)
    return reduce_tasks([create_task(shard) for shard in shards], _sum_arrays)


def _sum_arrays(*arrays: np.ndarray) -> np.ndarray:
    return functools.reduce(np.add, arrays)


def _prepare_kernel_inputs(layout: BinnedDataset, shard: Shard) -> tuple[BinnedDataset, FeatureMatrix, Shard]:
    """Combine the row-less `layout` with the rows of `shard`, as the contiguous, writable arrays that kernels take."""
    shard = Shard._make(np.require(array, requirements=["C", "W"]) for array in shard)
    unbinned_columns = dict(zip(layout.high_cardinality_features.tolist(), shard.high_cardinality_codes, strict=True))
    values = FeatureMatrix.from_bins(shard.codes, layout.upper_edges, unbinned_columns)
    binned = layout._replace(addresses=values.addresses, codes=shard.codes, labels=shard.labels)
    return BinnedDataset._make(np.require(array, requirements=["C", "W"]) for array in binned), values, shard


def build_node_histograms(
    layout: BinnedDataset, tree: Tree, leaves: np.ndarray, test_fold: int, shard: Shard
) -> np.ndarray:
    """Return the histogram of each of `leaves`, over the rows of `shard` that are not in `test_fold`."""
    binned, values, shard = _prepare_kernel_inputs(layout, shard)
    n_leaves = len(leaves)
    slot_by_node = np.full(len(tree.nodes), n_leaves, np.uint16)  # Rows in slot `n_leaves` are skipped.
    slot_by_node[leaves] = np.arange(n_leaves)
    slots = slot_by_node.take(find_terminal_nodes(tree, values))
    slots[shard.folds == test_fold] = n_leaves
    rows = np.flatnonzero(slots < n_leaves).astype(np.uint32)
    rows = rows[np.argsort(slots[rows], kind="stable")]
    rows_by_leaf = np.split(rows, np.searchsorted(slots[rows], np.arange(1, n_leaves)))
    histograms = np.zeros((n_leaves, tree.counts.shape[1], binned.bin_offsets[-1]))
    for histogram, leaf_rows in zip(histograms, rows_by_leaf, strict=True):
        accumulate_histogram(binned, leaf_rows, take_weights(shard.weights, leaf_rows), 1.0, histogram)
    return histograms


def get_layout(data: BinnedDataset) -> BinnedDataset:
    """Return the bins of `data` without its rows."""
    return data._replace(codes=data.codes[:0], labels=data.labels[:0])


def collect_node_histogram(shards: list[Delayed], layout: BinnedDataset, tree: Tree, leaf: int) -> SplittableNode:
    """Return a splittable node with the histogram of all rows that reach `leaf`."""
    histograms = sum_over_shards(shards, build_node_histograms, layout, tree, np.array([leaf]), NO_TEST_FOLD)
    return _create_histogram_node(layout, histograms[0])


def _create_histogram_node(layout: BinnedDataset, histogram: np.ndarray) -> SplittableNode:
    counts = histogram[:, : layout.n_bins[0]].sum(axis=1)
    return SplittableNode(rows=np.empty(0, np.uint32), weights=UNWEIGHTED, counts=counts, histogram=histogram)


def count_fold_classes(layout: BinnedDataset, tree: Tree, fold: int | None, shard: Shard) -> np.ndarray:
    """Return the class counts by terminal node of the rows of `shard` that are in `fold`, or of all if it is None."""
    _, values, shard = _prepare_kernel_inputs(layout, shard)
    rows = np.flatnonzero((shard.folds == fold) | (fold is None)).astype(np.uint32)
    return count_terminal_classes(tree, values, shard.labels, take_weights(shard.weights, rows), rows)


def count_shard_entries(layout: BinnedDataset, tree: Tree, tables: EntryTables, shard: Shard) -> np.ndarray:
    """Return `count_node_entries` of the rows of `shard`."""
    binned, values, shard = _prepare_kernel_inputs(layout, shard)
    rows = np.arange(len(shard.labels), dtype=np.uint32)
    tables = EntryTables._make(map(np.array, tables))  # Deserialized arrays may be read-only.
    return count_node_entries(binned, tree, tables, rows, find_terminal_nodes(tree, values), shard.weights)


def filter_shards(shards: list[Delayed], layout: BinnedDataset, tree: Tree, leaf: int) -> list[Delayed]:
    """Return lazy shards with only the rows that reach `leaf`."""
    create_task = dask.delayed(functools.partial(_select_leaf_rows, layout, tree, leaf), pure=False)
    return [create_task(shard) for shard in shards]


def _select_leaf_rows(layout: BinnedDataset, tree: Tree, leaf: int, shard: Shard) -> Shard:
    _, values, shard = _prepare_kernel_inputs(layout, shard)
    return _take_rows(shard, np.flatnonzero(find_terminal_nodes(tree, values) == leaf))


def get_column_flags(shard: Shard) -> np.ndarray:
    """Return one row per column: `bin_has_multiple_values`, followed by whether the column has a non-integer value."""
    return np.column_stack([shard.bin_has_multiple_values, ~shard.is_integer_column])


def grow_in_passes(
    shards: list[Delayed],
    layout: BinnedDataset,
    config: GrowerConfig,
    initial_tree: Tree | None,
    test_fold: int,
    min_split_weight: float,
) -> Tree:
    """Grow a tree on the rows that are not in `test_fold`, starting from the splits of `initial_tree`, if any."""
    n_classes = len(config.class_weights)
    histogram_bytes = 8 * n_classes * int(layout.bin_offsets[-1])
    subtrees = TreeAssembler()
    sibling_groups = []

    def compute_histograms(tree: Tree, nodes: list[int]) -> dict[int, np.ndarray]:
        n_bytes = len(nodes) * histogram_bytes
        logger.info("A pass over the bins: %d node(s), %d bytes of counts from each partition", len(nodes), n_bytes)
        histograms = sum_over_shards(shards, build_node_histograms, layout, tree, np.array(nodes), test_fold)
        return dict(zip(nodes, histograms, strict=True))

    def split_leaf(leaf: int, splittable: SplittableNode) -> None:
        stump, children = grow_subtree(layout, config, splittable, max_splits=1)
        node_weights = stump.counts.sum(axis=1)
        children = [(node, child) for node, child in children if node_weights[node] >= min_split_weight]
        offset = subtrees.add_subtree(leaf, stump)
        if children and splittable.histogram is not None:
            sibling_groups.append(SiblingGroup.from_split(stump, children, splittable.histogram, offset))

    tree = create_single_leaf_tree(np.zeros(n_classes)) if initial_tree is None else initial_tree
    histograms = compute_histograms(tree, np.flatnonzero(tree.is_leaf).tolist())
    leaves = {leaf: _create_histogram_node(layout, histogram) for leaf, histogram in histograms.items()}
    counts = np.zeros_like(tree.counts)
    counts[list(leaves)] = [splittable.counts for splittable in leaves.values()]
    subtrees.add_subtree(0, tree._replace(counts=sum_subtrees(tree.nodes, counts)))
    for leaf, splittable in leaves.items():
        split_leaf(leaf, splittable._replace(depth=len(tree.get_path(leaf)) - 1))
    max_nodes = min(max(MAX_BYTES_PER_PASS // histogram_bytes, 1), MAX_NODES_PER_PASS)
    while sibling_groups:
        # Last in, first out, which limits the number of parent histograms in memory.
        batch = [sibling_groups.pop()]
        n_nodes = len(batch[0].indices_to_build)
        while sibling_groups and (n_nodes := n_nodes + len(sibling_groups[-1].indices_to_build)) <= max_nodes:
            batch.append(sibling_groups.pop())
        nodes = [node for siblings in batch for node in siblings.indices_to_build]
        tree = subtrees.join_subtrees()
        histograms = {}
        for start in range(0, len(nodes), max_nodes):
            histograms |= compute_histograms(tree, nodes[start : start + max_nodes])
        for siblings in batch:
            for node, splittable in siblings.attach_histograms(histograms):
                split_leaf(node, splittable)
    return collapse_empty_branches(subtrees.build_tree())

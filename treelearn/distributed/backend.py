"""The training backend for Dask DataFrames."""

import functools
from dataclasses import replace
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from treelearn.data.dataset import Dataset
from treelearn.data.design_effects import estimate_sampling_design
from treelearn.data.duplicates import (
    SAMPLE_ROWS,
    BucketTotals,
    UniqueRows,
    analyze_duplicates,
    compute_bucket_totals,
    hash_rows,
    merge_equal_keys,
    sample_unique_rows,
    truncate_sample,
)
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.folds import N_FOLDS
from treelearn.data.input_types import ColumnLike
from treelearn.data.schema import Column, ColumnType, LinearCombination, Schema
from treelearn.discretizers import Binary, Cuts
from treelearn.discretizers.columns import find_cuts
from treelearn.discretizers.registry import resolve_column_methods
from treelearn.distributed.partitions import Partition, PartitionedTable, reduce_tasks
from treelearn.distributed.schema import DistributedSchema, infer_distributed_schema
from treelearn.distributed.shards import (
    NO_TEST_FOLD,
    ShardBuilder,
    collect_node_histogram,
    count_fold_classes,
    count_shard_entries,
    filter_shards,
    get_column_flags,
    get_layout,
    grow_in_passes,
    persist_shards,
    sum_over_shards,
)
from treelearn.distributed.sketches import build_contingency_tables
from treelearn.histogram.binning import MAX_BINS, find_bin_thresholds, map_to_bins, update_schema_from_bins
from treelearn.histogram.contingency_table import ContingencyTable
from treelearn.histogram.thresholds import choose_thresholds
from treelearn.model.routing import find_terminal_nodes, sum_subtrees
from treelearn.model.tree import Tree, create_single_leaf_tree
from treelearn.runtime.progress import report_progress
from treelearn.runtime.threads import SINGLE_THREAD_POOL
from treelearn.training.backend import TrainingBackend
from treelearn.training.binned_rows import BinnedRows
from treelearn.training.config import TrainingConfig
from treelearn.training.evidence import EntryTables
from treelearn.training.forced_splits.stumps import collect_forced_cuts
from treelearn.training.global_discretization import apply_global_cuts, discretize_globally, find_group_representatives
from treelearn.training.grower.grow import SplittableNode
from treelearn.training.grower_setup import get_threshold_style
from treelearn.training.pipeline import FitResult, fit_model, fit_on_backend, fit_preliminary_tree
from treelearn.training.pruning.validation import FoldTree

# With cross-validated pruning, splitting nodes below this fraction of the weight does not justify the extra passes.
MIN_SPLIT_FRACTION = 1 / 20_000
MAX_ROUND_ROBIN_GROUPS = 200
# A class below this fraction can lie inside one bin, so the extreme values of the rarest classes become bin edges.
RARE_CLASS_FRACTION = 0.01
MAX_RARE_CLASSES = 8
# A threshold that is fitted on a sample can be a few sample values away from the class boundary. These are the offsets,
# in sample values, of the additional bin edges around it.
NEIGHBOR_OFFSETS = (-2, -1, 1, 2)
MAX_NEIGHBOR_EDGES = 12


class _RowSample(NamedTuple):
    """The rows that `sample_unique_rows` would select from the union of some partitions, and their statistics."""

    values: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    unique_rows: UniqueRows
    totals: BucketTotals
    rare_class_minima: np.ndarray  # Shape (n_rare_classes, n_columns), as is `rare_class_maxima`.
    rare_class_maxima: np.ndarray


def sample_dataset(
    partitions: PartitionedTable, encoder: DistributedSchema, weight_type: str
) -> tuple[Dataset, _RowSample]:
    """Return a sample of the unique rows, as a dataset with the duplicate analysis of the full table."""
    sample = reduce_tasks(partitions.map(functools.partial(_sample_partition, encoder)), _merge_samples)
    dataset = Dataset(
        schema=encoder.schema,
        values=FeatureMatrix(sample.values),
        labels=sample.labels,
        weights=sample.unique_rows.weights.copy(),
        groups=sample.groups,
        weight_type=weight_type,
    )
    return replace(dataset, known_duplicates=analyze_duplicates(dataset, sample.unique_rows, sample.totals)), sample


def fit_distributed(
    X: dd.DataFrame, y: ColumnLike, sample_weight: ColumnLike | None, groups: ColumnLike | None, config: TrainingConfig
) -> FitResult:
    """Infer the schema, sample the rows, bin the partitions, and fit a tree on the bins."""
    if config.algorithm == "c45" or config.missing == "fractional":
        raise ValueError(
            "C4.5 and missing='fractional' cannot run on Dask: they require the individual rows of every node. "
            "Use TreeClassifier with missing='branch'."
        )
    partitions = PartitionedTable(X, y, sample_weight, groups)
    encoder = infer_distributed_schema(partitions, config.column_overrides)
    schema = config.with_listed_categories(encoder.schema)
    encoder = replace(encoder, schema=schema)
    methods = resolve_column_methods(config.discretizer, schema)
    if config.discretize != "global" and not all(isinstance(method, Binary) for method in methods.values()):
        raise ValueError(
            "On Dask, a discretizer other than 'binary' cannot run at each node. Pass discretize='global'."
        )
    dataset, sample = sample_dataset(partitions, encoder, config.weight_type)
    duplicates = config.select_duplicate_analysis(dataset)
    is_sample_complete = sample.unique_rows.weight_moments[0].sum() == encoder.n_rows
    has_independent_duplicates = duplicates.is_frequent_bucket.any() or duplicates.are_independent
    if is_sample_complete and has_independent_duplicates and duplicates.has_frequency_weights:
        return fit_model(dataset, config)  # The sample has every unique row with its count, so it replaces the table.
    has_supervised_cuts = config.discretize == "global" and any(method.supervised for method in methods.values())
    if has_supervised_cuts and config.pruning == "auto" and len(sample.labels) == encoder.n_rows:
        return fit_model(dataset, config)  # The sample is the table, and in memory each fold can fit its own cuts.

    oblique_features, sample_tree = fit_preliminary_tree(dataset, config)
    dataset = dataset.with_oblique_columns(oblique_features)
    cuts = {}
    if config.discretize == "global":
        has_only_fixed_cuts = all(isinstance(method, Cuts) for method in methods.values())
        tables = None if has_only_fixed_cuts else build_contingency_tables(partitions, encoder)
        cuts = {
            j: find_cuts(method, tables[j], schema, j, shortest=False, sampling_unit=duplicates.sampling_unit)
            if tables
            else method([], np.empty((0, 1)))
            for j, method in methods.items()
        }
        # An oblique feature is discretized on the sample that selected it.
        all_methods = resolve_column_methods(config.discretizer, dataset.schema)
        oblique_methods = {j: method for j, method in all_methods.items() if j >= len(schema.columns)}
        cuts |= discretize_globally(dataset, oblique_methods, SINGLE_THREAD_POOL, duplicates.sampling_unit)
        cuts |= find_group_representatives(config.discretizer, schema)
    fold_seed = config.generate_seeds(1)[0] if config.uses_cross_validation else None
    group_keys = np.unique(sample.groups)
    float32_columns = {j for j, dtype in enumerate(partitions.head.features.table.dtypes) if dtype == np.float32}
    forced_cuts = collect_forced_cuts(schema, config.forced_specs, float32_columns)
    builder = ShardBuilder(
        encoder=encoder,
        oblique_features=oblique_features,
        global_cuts=cuts,
        bin_edges=_compute_bin_edges(dataset, sample, sample_tree, cuts, config.max_bins, forced_cuts),
        duplicates=duplicates,
        fold_seed=fold_seed,
        all_group_keys=group_keys if len(group_keys) <= MAX_ROUND_ROBIN_GROUPS else group_keys[:0],
    )
    with persist_shards(partitions, builder) as shards:
        return fit_on_backend(_create_backend(shards, builder, dataset, sample.unique_rows, config, float32_columns))


def _create_backend(
    shards: list[Delayed],
    builder: ShardBuilder,
    raw_dataset: Dataset,
    sample: UniqueRows,
    config: TrainingConfig,
    float32_columns: set[int],
) -> DaskBackend:
    """Bin the sample, `raw_dataset`, and complete its description with the column flags and counts of all shards."""
    dataset = apply_global_cuts(raw_dataset, builder.global_cuts)
    data, _ = map_to_bins(dataset, builder.bin_edges, SINGLE_THREAD_POOL)
    _check_category_counts(dataset, data.high_cardinality_features)
    flags = sum_over_shards(shards, get_column_flags)
    data = data._replace(has_multiple_values=np.ascontiguousarray(flags[:, :-1]))
    is_integer_column = ~flags[:, -1]
    is_integer_column[list(builder.global_cuts)] = False
    root = collect_node_histogram(shards, get_layout(data), create_single_leaf_tree(np.zeros(dataset.n_classes)), 0)
    rows = BinnedRows(
        raw_dataset=raw_dataset,
        dataset=dataset,
        data=data,
        hashes=np.empty(0, np.uint64),
        sample=sample,
        class_counts=root.counts,
        total_class_counts=root.counts,
        schema=update_schema_from_bins(dataset.schema, data, is_integer_column),
        duplicates=builder.duplicates,
        design=estimate_sampling_design(raw_dataset, sample, root.counts.sum()),
        methods=resolve_column_methods(config.discretizer, dataset.schema),
        global_cuts=builder.global_cuts,
        float32_columns=float32_columns,
    )
    return DaskBackend(rows, config, shards, root)


class DaskBackend(TrainingBackend):
    """A backend whose binned rows stay on the workers, in `shards`. `root` holds their histogram."""

    has_values = False

    def __init__(
        self,
        rows: BinnedRows,
        config: TrainingConfig,
        shards: list[Delayed],
        root: SplittableNode,
        prior_bits: np.ndarray | None = None,
    ) -> None:
        super().__init__(rows, config, prior_bits=prior_bits)
        self.shards = shards
        self.root = root
        self.layout = get_layout(rows.data)

    def create_root_node(self) -> SplittableNode:
        return self.root

    def grow_trees(self, initial_tree: Tree | None, n_folds: int) -> tuple[Tree, list[FoldTree]]:
        n_folds = min(n_folds, N_FOLDS)
        min_weight = MIN_SPLIT_FRACTION * self.total_class_counts.sum() if self.config.uses_cross_validation else 0.0

        def grow_fold_tree(test_fold: int) -> Tree:
            n_completed = n_folds if test_fold == NO_TEST_FOLD else test_fold
            report_progress(n_completed / (n_folds + 1), f"tree {n_completed + 1} of {n_folds + 1}")
            tree = grow_in_passes(self.shards, self.layout, self.params, initial_tree, test_fold, min_weight)
            return self.split_limits.truncate_tree(tree, self.class_counts.sum())

        fold_trees = []
        for fold in range(n_folds):
            tree = grow_fold_tree(fold)
            test_counts = sum_over_shards(self.shards, count_fold_classes, self.layout, tree, fold)
            if test_counts.any() and tree.counts.any():
                fold_trees.append(FoldTree(tree, test_counts))
        return grow_fold_tree(NO_TEST_FOLD), fold_trees

    def recount_tree(self, tree: Tree) -> Tree:
        counts = sum_over_shards(self.shards, count_fold_classes, self.layout, tree, None)
        return tree._replace(counts=sum_subtrees(tree.nodes, counts))

    def count_terminal_classes(self, tree: Tree, oblique_features: tuple[Column, ...]) -> np.ndarray:
        return sum_over_shards(self.shards, count_fold_classes, self.layout, self._encode_thresholds(tree), None)

    def count_entries(self, schema: Schema, tree: Tree, tables: EntryTables) -> np.ndarray:
        combinations = [_get_unrounded_combination(column) for column in self.schema.columns]
        oblique_indices = [combinations.index(_get_unrounded_combination(f)) for f in schema.oblique_features]
        nodes = tree.nodes.copy()
        nodes["column"] = np.take([*range(len(schema.columns)), *oblique_indices], nodes["column"])
        tree = self._encode_thresholds(tree._replace(nodes=nodes), validate=False)
        return sum_over_shards(self.shards, count_shard_entries, self.layout, tree, tables)

    def collect_node_rows(self, tree: Tree, oblique_features: tuple[Column, ...], node: int) -> SplittableNode:
        path_tree = self._encode_thresholds(tree.restrict_to_path(node))
        return collect_node_histogram(self.shards, self.layout, path_tree, node)

    def restrict_to_node(
        self, tree: Tree, oblique_features: tuple[Column, ...], node: int, config: TrainingConfig
    ) -> DaskBackend:
        path_tree = self._encode_thresholds(tree.restrict_to_path(node))
        root = collect_node_histogram(self.shards, self.layout, path_tree, node)
        indices = np.flatnonzero(find_terminal_nodes(path_tree, self.dataset.values) == node)
        _, keys, weight_moments = self.rows.sample
        sample = UniqueRows(np.arange(len(indices)), keys[indices], weight_moments[:, indices])
        rows = self.rows.take(indices, sample.weights)._replace(sample=sample, class_counts=root.counts)
        return DaskBackend(
            rows, config, filter_shards(self.shards, self.layout, path_tree, node), root, self.prior_bits
        )

    def build_node_table(self, node: SplittableNode, column_index: int) -> ContingencyTable:
        raise ValueError("On Dask, a discretizer cannot run at a forced split. Pass cuts.")

    def _encode_thresholds(self, tree: Tree, validate: bool = True) -> Tree:
        """Convert thresholds to interval indices: the inverse of `decode_thresholds`.

        With `validate`, raise an error for a forced split that the bins cannot represent.
        """
        split_values = tree.split_values.copy()
        for node in np.flatnonzero(~tree.is_leaf).tolist():
            j = int(tree.nodes["column"][node])
            value_range = tree.get_split_value_slice(node)
            if validate and (j >= len(self.schema.columns) or self.schema.columns[j].linear_combination):
                raise ValueError("On Dask, steering cannot force a split on a linear combination of columns.")
            if j in self.rows.global_cuts:
                cuts, is_categorical = self.rows.global_cuts[j], self.schema.columns[j].is_categorical
                if validate and (is_categorical or not np.isin(split_values[value_range], cuts).all()):
                    raise ValueError(f"On Dask, steering can split {self.schema.names[j]!r} only at its global cuts.")
                if not is_categorical:
                    split_values[value_range] = np.searchsorted(cuts, split_values[value_range])
        return tree._replace(split_values=split_values)


def _get_unrounded_combination(column: Column) -> LinearCombination | None:
    return column.linear_combination and column.linear_combination._replace(decimals=0)


def _sample_partition(encoder: DistributedSchema, partition: Partition, partition_index: int) -> _RowSample:
    dataset = encoder.encode_partition(partition)
    hashes = hash_rows(dataset)
    unique_rows = sample_unique_rows(dataset, hashes)
    sample = dataset.take(unique_rows.rows)
    class_fractions = encoder.class_totals / encoder.class_totals.sum()
    n_rare_classes = min((class_fractions < RARE_CLASS_FRACTION).sum(), MAX_RARE_CLASSES)
    rare_classes = np.argsort(class_fractions, kind="stable")[:n_rare_classes]
    matrices = [dataset.values.take(np.flatnonzero(dataset.labels == k)).to_array() for k in rare_classes]
    shape = -1, len(dataset.values)
    return _RowSample(
        values=sample.values.to_array(),
        labels=sample.labels,
        groups=sample.groups,
        unique_rows=unique_rows._replace(rows=np.arange(len(unique_rows.rows))),
        totals=compute_bucket_totals(dataset, hashes),
        rare_class_minima=np.array([np.fmin.reduce(matrix, initial=np.inf) for matrix in matrices]).reshape(shape),
        rare_class_maxima=np.array([np.fmax.reduce(matrix, initial=-np.inf) for matrix in matrices]).reshape(shape),
    )


def _merge_samples(*samples: _RowSample) -> _RowSample:
    keys = np.concatenate([sample.unique_rows.keys for sample in samples])
    moments = np.hstack([sample.unique_rows.weight_moments for sample in samples])
    unique_rows = truncate_sample(merge_equal_keys(UniqueRows(np.arange(len(keys)), keys, moments)))
    rows = unique_rows.rows
    groups = np.concatenate([sample.groups for sample in samples])
    return _RowSample(
        values=np.concatenate([sample.values for sample in samples])[rows],
        labels=np.concatenate([sample.labels for sample in samples])[rows],
        groups=groups[rows] if len(groups) else groups,
        unique_rows=unique_rows._replace(rows=np.arange(len(rows))),
        totals=BucketTotals._make(map(sum, zip(*(sample.totals for sample in samples), strict=True))),
        rare_class_minima=np.min([sample.rare_class_minima for sample in samples], axis=0),
        rare_class_maxima=np.max([sample.rare_class_maxima for sample in samples], axis=0),
    )


def _compute_bin_edges(
    dataset: Dataset,
    sample: _RowSample,
    sample_tree: Tree,
    cuts: dict[int, np.ndarray],
    max_bins: int,
    forced_cuts: dict[int, np.ndarray],
) -> np.ndarray:
    """Return the upper edge of every bin, starting from the bins that an in-memory fit on `sample` would use.

    The edge of a bin with several values becomes a split threshold, so it is rounded as thresholds are. A class
    boundary inside a bin would take several splits to approximate, so the thresholds of `sample_tree` become edges.
    """
    max_bins = max(min(max_bins, MAX_BINS - max(map(len, forced_cuts.values()), default=0)), 2)
    n_reserved_bins = min(2 * len(sample.rare_class_minima), max_bins // 4)
    rows = sample.unique_rows.rows[sample.unique_rows.pattern_start_mask]
    n_neighbors = min(MAX_NEIGHBOR_EDGES, max_bins // 16) if len(rows) == SAMPLE_ROWS else 0
    bin_edges = find_bin_thresholds(dataset, rows, max_bins - n_reserved_bins - n_neighbors, SINGLE_THREAD_POOL)
    for j, column in enumerate(dataset.schema.columns):
        n_codes = len(cuts[j]) + 1 if j in cuts and column.is_numeric else len(column.categories)
        if n_codes >= MAX_BINS and column.column_type is not ColumnType.CATEGORY:
            raise ValueError(
                f"Column {column.name!r} has {n_codes:,} intervals or ordered categories; "
                f"on Dask the limit is {MAX_BINS - 1}."
            )
        edges = np.arange(min(n_codes, MAX_BINS - 1), dtype=np.float64)
        if column.is_numeric and j not in cuts:
            # Both slices are empty for an oblique feature, which was added after sampling.
            minima = sample.rare_class_minima[: n_reserved_bins // 2, j : j + 1].ravel()
            maxima = sample.rare_class_maxima[: n_reserved_bins // 2, j : j + 1].ravel()
            values = np.unique([*dataset.values[j], *minima, *maxima])
            edges = values = values[np.isfinite(values)]
            if len(values) >= max_bins:
                thresholds = sample_tree.split_values[sample_tree.get_split_value_mask(j)]
                threshold_indices = pd.unique(np.searchsorted(values, thresholds, side="right") - 1)[: max_bins // 8]
                indices = _replace_nearest(np.searchsorted(values, bin_edges[j, 1:]), threshold_indices)
                neighbors = np.add.outer(threshold_indices, NEIGHBOR_OFFSETS).ravel()[:n_neighbors]
                indices = np.concatenate([indices, neighbors, np.searchsorted(values, maxima)])
                indices = np.union1d(indices, np.searchsorted(values, minima) - 1)
                indices = indices[(indices >= 0) & (indices < len(values) - 1)][: max_bins - 1]
                is_integer = column.column_type is ColumnType.NUMBER and (values % 1 == 0).all()
                style = get_threshold_style(ColumnType.INTEGER if is_integer else column.column_type)
                edges = choose_thresholds(values[indices], values[indices + 1], style)
            edges = np.union1d(edges, forced_cuts.get(j, ()))
        if len(edges) >= MAX_BINS:
            raise ValueError(f"Column {column.name!r} has too many forced cuts; on Dask the limit is {MAX_BINS - 2}.")
        bin_edges[j, 1:] = np.inf
        bin_edges[j, 1 : len(edges) + 1] = edges
    return bin_edges


def _replace_nearest(indices: np.ndarray, replacements: np.ndarray) -> np.ndarray:
    """Return `indices` with the nearest element to each of `replacements` replaced by it, so the size is unchanged."""
    for replacement in replacements:
        indices = np.delete(indices, np.abs(indices - replacement).argmin())
    return np.append(indices, replacements)


def _check_category_counts(dataset: Dataset, high_cardinality_columns: np.ndarray) -> None:
    for index, column in enumerate(dataset.schema.columns):
        if len(column.categories) >= MAX_BINS and index not in high_cardinality_columns:
            raise ValueError(
                f"Column {column.name!r} has too many categories ({len(column.categories):,}) to count on Dask. "
                "Merge its categories, or drop the column."
            )

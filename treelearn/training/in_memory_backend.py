"""The training backend for rows that are all in memory."""

from functools import cached_property

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import sample_unique_rows
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.folds import N_FOLDS, FoldRows, assign_folds
from treelearn.data.schema import Column, Schema
from treelearn.data.weights import quantize_weights, take_weights
from treelearn.discretizers.columns import round_cuts
from treelearn.discretizers.method import CallableDiscretizer, Cuts
from treelearn.histogram.contingency_table import ContingencyTable, build_contingency_table
from treelearn.model.routing import count_terminal_classes, find_terminal_nodes, route_fractional_rows, sum_subtrees
from treelearn.model.tree import Tree, compact_tree
from treelearn.runtime.progress import report_progress
from treelearn.runtime.threads import SINGLE_THREAD_POOL, ThreadPool
from treelearn.training.backend import TrainingBackend
from treelearn.training.binned_rows import BinnedRows
from treelearn.training.budget_search import BudgetSearch
from treelearn.training.config import TrainingConfig
from treelearn.training.constants import (
    MAX_SEARCH_ALPHA_RATIO,
    MIN_OBLIQUE_NODE_FRACTION,
    MIN_OBLIQUE_NODE_ROWS,
)
from treelearn.training.evidence import EntryTables, count_node_entries
from treelearn.training.global_discretization import (
    convert_interval_thresholds,
    round_down_to_observed_values,
)
from treelearn.training.grower.config import INTERVALS, THRESHOLD
from treelearn.training.grower.grow import (
    SplittableNode,
    create_splittable_node,
    grow_from_leaves,
    grow_tree,
    with_histogram,
)
from treelearn.training.lookahead import partition_rows_by_leaf
from treelearn.training.oblique.node_feature import ObliqueFeature, compute_sampling_keys
from treelearn.training.pruning.losses import NodeLosses
from treelearn.training.pruning.validation import FoldTree

MIN_PARALLEL_TREE_ROWS = 200_000  # From this size, threads parallelize within each tree instead of across folds.


class InMemoryBackend(TrainingBackend):
    """A backend whose rows are all in memory."""

    has_values = True

    def __init__(
        self,
        rows: BinnedRows,
        config: TrainingConfig,
        threads: ThreadPool,
        oblique_feature: ObliqueFeature | None = None,
        prior_bits: np.ndarray | None = None,
    ) -> None:
        super().__init__(rows, config, oblique_feature, prior_bits)
        self.threads = threads

    def create_root_node(self) -> SplittableNode:
        return self.create_local_root()._replace(histogram=self._root_histogram)

    @cached_property
    def _root_histogram(self) -> np.ndarray | None:
        """The histogram that the feature priors and the full tree share; None for a small dataset."""
        return with_histogram(self.data, self.create_local_root(), self.threads).histogram

    def grow_trees(self, initial_tree: Tree | None, n_folds: int) -> tuple[Tree, list[FoldTree]]:
        root, _ = self.create_root_node(), self.params  # Both use the thread pool, so they precede the fold tasks.
        seeds = self.config.generate_seeds(-(-n_folds // N_FOLDS))
        fold_assignments = [assign_folds(self.raw_dataset, self.rows.hashes, self.duplicates, seed) for seed in seeds]
        if not n_folds or len(root.rows) >= MIN_PARALLEL_TREE_ROWS:
            tree_threads, fold_threads = self.threads, SINGLE_THREAD_POOL
        else:
            tree_threads, fold_threads = SINGLE_THREAD_POOL, self.threads

        def grow_fold_tree(fold_index: int) -> FoldTree | None:
            """Grow on all rows if ``fold_index`` is -1. Return None if the fold has no training or validation rows."""
            report_progress((fold_index + 1) / (n_folds + 1), f"tree {fold_index + 2} of {n_folds + 1}")
            if fold_index < 0:
                return FoldTree(self._grow_from_root(root, initial_tree, tree_threads), np.empty(0))
            repetition, fold = divmod(fold_index, N_FOLDS)
            training = fold_assignments[repetition].get_train_rows(fold)
            validation = fold_assignments[repetition].get_test_rows(fold)
            if not len(training.rows) or not len(validation.rows):
                return None
            return self._grow_fold_tree(training, validation, initial_tree, tree_threads)

        full_result, *fold_trees = filter(None, fold_threads.map(grow_fold_tree, range(-1, n_folds)))
        return self.with_observed_thresholds(full_result.tree), fold_trees

    def _grow_from_root(self, root: SplittableNode, initial_tree: Tree | None, threads: ThreadPool) -> Tree:
        if initial_tree is None:
            tree = grow_tree(self.data, self.params, root, threads)
        else:
            counted_tree, leaves = partition_rows_by_leaf(initial_tree, self.data, self.dataset.values, root, threads)
            tree = collapse_empty_branches(grow_from_leaves(self.data, self.params, counted_tree, leaves, threads))
        return self.split_limits.truncate_tree(tree, self.class_counts.sum())

    def _grow_fold_tree(
        self, training: FoldRows, validation: FoldRows, initial_tree: Tree | None, threads: ThreadPool
    ) -> FoldTree:
        backend = self
        if self.refits_global_cuts:
            rows = self.rows.refit_global_cuts(training, self.config.max_bins, threads)
            backend = InMemoryBackend(rows, self.config, threads, prior_bits=self.prior_bits)
            if initial_tree is not None:
                cuts = {j: self.rows.global_cuts[j] for j in rows.supervised_cut_methods}
                initial_tree = convert_interval_thresholds(initial_tree, cuts, rows.global_cuts)
        data, values = backend.data, backend.dataset.values
        root = create_splittable_node(data, len(self.class_counts), *training)
        tree = backend._grow_from_root(root, initial_tree, threads)
        if tree.uses_fractional_instances:
            tree = tree.to_dense()
        return FoldTree(tree, count_terminal_classes(tree, values, data.labels, validation.weights, validation.rows))

    def recount_tree(self, tree: Tree) -> Tree:
        # A row that is new to a node can lie between its threshold and the rounded one, which the model will have.
        tree = self.round_float32_thresholds(tree, self.rows.float32_columns - self.rows.global_cuts.keys())
        values, weights = self.dataset.values, self.dataset.weights
        counts = count_terminal_classes(tree, values, self.data.labels, weights, threads=self.threads)
        return tree._replace(counts=sum_subtrees(tree.nodes, counts))

    def count_terminal_classes(self, tree: Tree, oblique_features: tuple[Column, ...]) -> np.ndarray:
        values = self.build_feature_matrix(oblique_features)
        return count_terminal_classes(tree, values, self.data.labels, self.dataset.weights, threads=self.threads)

    def count_entries(self, schema: Schema, tree: Tree, tables: EntryTables) -> np.ndarray:
        values, weights = self.build_feature_matrix(schema.oblique_features), self.dataset.weights
        rows, nodes = np.arange(values.n_rows, dtype=np.uint32), find_terminal_nodes(tree, values, self.threads)
        if tree.uses_fractional_instances:
            rows, nodes, fractions = route_fractional_rows(tree, values, nodes)
            weights = fractions * (weights[rows] if len(weights) else 1)
            weights = quantize_weights(weights, self.total_class_counts.sum())

        def count_range(start: int, stop: int) -> np.ndarray:
            part = slice(start, stop)
            return count_node_entries(
                self.rows.data, tree, tables, rows[part], nodes[part], take_weights(weights, part)
            )

        return np.sum(self.threads.map_ranges(count_range, len(rows)), axis=0)

    def collect_node_rows(self, tree: Tree, oblique_features: tuple[Column, ...], node: int) -> SplittableNode:
        if not node:
            return self.create_local_root()
        values = self.build_feature_matrix(oblique_features)
        path_tree = tree.restrict_to_path(node)
        terminal_nodes = find_terminal_nodes(path_tree, values, self.threads)
        rows = np.flatnonzero(terminal_nodes == node)
        weights = take_weights(self.dataset.weights, rows)
        if path_tree.uses_fractional_instances:
            rows, nodes, fractions = route_fractional_rows(path_tree, values, terminal_nodes)
            in_node = (nodes == node) & (fractions > 0)
            rows = rows[in_node]
            weights = fractions[in_node] * (self.dataset.weights[rows] if len(self.dataset.weights) else 1)
            weights = quantize_weights(weights, self.total_class_counts.sum())
        return create_splittable_node(self.data, self.dataset.n_classes, rows, weights)

    def restrict_to_node(
        self, tree: Tree, oblique_features: tuple[Column, ...], node: int, config: TrainingConfig
    ) -> InMemoryBackend:
        if not node:
            return InMemoryBackend(self.rows, config, self.threads, prior_bits=self.prior_bits)
        return self.restrict_to_rows(self.collect_node_rows(tree, oblique_features, node), config)

    def restrict_to_rows(self, node: SplittableNode, config: TrainingConfig) -> InMemoryBackend:
        """Return a backend with the same bins that holds only the rows of ``node``."""
        rows = self.rows.take(node.rows, node.weights)
        sample = sample_unique_rows(rows.dataset, rows.hashes)
        rows = rows._replace(sample=sample, class_counts=node.counts)
        return InMemoryBackend(rows, config, self.threads, prior_bits=self.prior_bits)

    def build_node_table(self, node: SplittableNode, column_index: int) -> ContingencyTable:
        values = FeatureMatrix([self.raw_dataset.values[column_index][node.rows]])
        dataset = Dataset(schema=self.schema, values=values, labels=self.data.labels[node.rows], weights=node.weights)
        return build_contingency_table(dataset, 0)

    def with_observed_thresholds(self, tree: Tree) -> Tree:
        if self.config.algorithm != "c45":
            return tree
        values = self.raw_dataset.values
        thresholds = {
            j: round_down_to_observed_values(tree.split_values[tree.get_split_value_mask(j)], values[j])
            for j in set(tree.used_features) - self.rows.global_cuts.keys()
            if self.params.feature_configs["search"][j] == THRESHOLD
        }
        return tree.with_split_values(thresholds)

    def create_oblique_backend(self) -> InMemoryBackend | None:
        config = self.config
        if config.max_terms == 1 or config.discretize == "global":
            return None
        sampling_keys = compute_sampling_keys(self.rows.hashes, self.rows.sample.weight_moments[0].max() > 1)
        min_node_weight = max(
            MIN_OBLIQUE_NODE_ROWS * self.duplicates.weight_per_observation,
            MIN_OBLIQUE_NODE_FRACTION * self.class_counts.sum(),
        )
        category_counts = config.count_term_categories(self.schema)
        feature = ObliqueFeature(self.dataset.values, category_counts, sampling_keys, config.max_terms, min_node_weight)
        return InMemoryBackend(self.rows, config, self.threads, oblique_feature=feature, prior_bits=self.prior_bits)

    def search_small_tree(
        self, max_leaves: int, losses: NodeLosses, ccp_alpha: float, lookahead_tree: Tree | None
    ) -> Tree:
        search = BudgetSearch(
            dataset=self.dataset,
            data=self.data,
            hashes=self.rows.hashes,
            params=self.params,
            split_limits=self.split_limits,
            losses=losses,
            # Cross-validation scored greedy trees, so its ccp_alpha may be too high for optimized ones.
            ccp_alpha=min(ccp_alpha, MAX_SEARCH_ALPHA_RATIO * self.prior_alpha),
            threads=self.threads,
        )
        return search.find_best_tree(max_leaves, lookahead_tree)

    def decode_thresholds(self, tree: Tree) -> Tree:
        rounded_cuts = {}
        for j in set(tree.used_features) - self.rows.global_cuts.keys():
            has_intervals = j < len(self.schema.columns) and self.params.feature_configs["search"][j] == INTERVALS
            if has_intervals and not isinstance(self.rows.methods[j], Cuts | CallableDiscretizer):
                cuts, values = tree.split_values[tree.get_split_value_mask(j)], np.unique(self.raw_dataset.values[j])
                rounded_cuts[j] = round_cuts(cuts, values, self.raw_dataset.schema.columns[j], False)
        return super().decode_thresholds(tree.with_split_values(rounded_cuts))


def collapse_empty_branches(tree: Tree) -> Tree:
    """Collapse each split that has a child with no rows, which a predetermined split can have on a subset of rows."""
    empty_nodes = np.flatnonzero(tree.counts.sum(axis=1) == 0)
    if not len(empty_nodes):
        return tree
    return compact_tree(tree, np.isin(np.arange(len(tree.nodes)), tree.parents[empty_nodes]))

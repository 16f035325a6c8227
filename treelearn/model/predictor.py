"""Prediction with a fitted tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.encoding import encode_table
from treelearn.data.feature_matrix import UNSEEN, FeatureMatrix
from treelearn.data.input_types import ClassLabel, TableLike
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.records import RecordEncoder, format_column_name, is_record_input, require_keys, try_extract_records
from treelearn.data.schema import Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import normalize_weights
from treelearn.model.costs import CostConfig
from treelearn.model.expected_rates import estimate_expected_rates
from treelearn.model.monotonic import pool_violators
from treelearn.model.node_statistics import NodeStatistics, are_training_counts
from treelearn.model.probabilities import apply_hierarchical_shrinkage, apply_laplace_smoothing, find_rarest_class
from treelearn.model.routing import (
    count_terminal_classes,
    find_row_leaf,
    find_terminal_nodes,
    route_fractional_rows,
    sum_subtrees,
)
from treelearn.model.tree import Tree, map_node_indices
from treelearn.model.unseen import format_unseen_categories, warn_unseen_values
from treelearn.runtime.threads import ThreadPool

ELEMENTS_PER_ROUTED_ROW = 4  # The work of routing one row, in table elements, for choosing the thread count.
_NO_VALUES = FeatureMatrix(np.empty((0, 1)))  # Feature values are not read again for rows that reach a leaf.


class SmoothingConfig(NamedTuple):
    """The method that converts class counts to probabilities."""

    method: str | None = "laplace"
    strength: float = 1.0  # Laplace's alpha, or the hierarchical shrinkage parameter.


class RoutingResult(NamedTuple):
    """An encoded table and each row's terminal node or, for a decision list, its rule number."""

    values: FeatureMatrix
    terminal_nodes: np.ndarray


@dataclass(frozen=True, eq=False)
class TreeModel:
    """The fitted state that prediction, rules, exports and plots read. It contains no training rows."""

    schema: Schema
    tree: Tree
    costs: CostConfig
    smoothing: SmoothingConfig = field(default_factory=SmoothingConfig)
    monotonic_directions: Mapping[int, int] = field(default_factory=dict)  # +1 or -1 for each monotonic feature.
    surrogate_counts: np.ndarray | None = (
        None  # A surrogate's probabilities use these counts, which include synthetic rows.
    )
    rare_class: int | None = None  # The rarest training class; set when `tree.counts` come from other rows.
    leaf_names: Mapping[int, str] = field(default_factory=dict)  # Set by the user.
    leaf_decisions: Mapping[int, int] = field(default_factory=dict)  # Set by the user; they override `costs`.
    weight_per_observation: float = 1.0  # The weight in `tree.counts` that `statistics` treats as one observation.
    # Per node, the statistic of its split on the training rows, its degrees of freedom, the natural logarithm of its
    # adjusted p-value, and 1 if its column is missing in none of those rows, else 0; NaN at a leaf. None if the splits
    # were not tested on the rows in `tree.counts`.
    evidence: np.ndarray | None = None

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Class probabilities, of shape (n_nodes, n_classes)."""
        if self.surrogate_counts is not None:
            return replace(
                self, tree=self.tree._replace(counts=self.surrogate_counts), surrogate_counts=None
            ).probabilities
        counts = self.tree.counts * self.costs.class_weights
        method, strength = self.smoothing
        if method == "hierarchical":
            smoothed = apply_hierarchical_shrinkage(self.tree, counts, strength)
        else:
            smoothed = apply_laplace_smoothing(counts, strength if method else 0)
        return self._enforce_monotonicity(self.tree.fill_empty_nodes(smoothed))

    @cached_property
    def statistics(self) -> NodeStatistics:
        """Each node's counts and expected rates. They do not affect predictions."""
        expected_rates = estimate_expected_rates(
            self.tree, self.schema, self.weight_per_observation, has_selection_bias=self.rare_class is None
        )
        return NodeStatistics(
            counts=self.tree.counts,
            expected_rates=self._enforce_monotonicity(expected_rates),
            weight_per_observation=self.weight_per_observation,
        )

    def _enforce_monotonicity(self, node_rates: np.ndarray) -> np.ndarray:
        if self.monotonic_directions:
            return pool_violators(self.tree, self.schema.features, node_rates, self.monotonic_directions)
        return node_rates

    @cached_property
    def decision_scores(self) -> np.ndarray:
        """The input of the decision rule: `probabilities`, but one-hot at the leaves in `leaf_decisions`."""
        scores = self.probabilities.copy() if self.leaf_decisions else self.probabilities
        for leaf, decision in self.leaf_decisions.items():
            scores[leaf] = np.arange(scores.shape[1]) == decision
        return scores

    @cached_property
    def decisions(self) -> np.ndarray:
        """The predicted class index of each node."""
        return self.costs.select_classes(self.decision_scores, self.schema)

    @cached_property
    def used_features(self) -> list[int]:
        """Indices of the features that the tree splits on."""
        return self.tree.used_features

    @cached_property
    def input_columns(self) -> list[int]:
        """Indices of the input columns that the tree reads, directly or in linear combinations."""
        return self.schema.get_input_columns(self.used_features)

    @cached_property
    def _uses_fractional_instances(self) -> bool:
        return self.tree.uses_fractional_instances

    @cached_property
    def _is_internal(self) -> np.ndarray:
        return ~self.tree.is_leaf

    def with_pruned_tree(self, tree: Tree) -> TreeModel:
        """Return a copy for `tree`, which must be a pruned version of `self.tree`."""
        indices = map_node_indices(self.tree, tree).tolist()
        return replace(
            self,
            tree=tree._replace(counts=self.tree.counts[indices]),
            surrogate_counts=None if self.surrogate_counts is None else self.surrogate_counts[indices],
            evidence=None if self.evidence is None else np.where(tree.is_leaf[:, None], np.nan, self.evidence[indices]),
            leaf_names={new: self.leaf_names[old] for new, old in enumerate(indices) if old in self.leaf_names},
            leaf_decisions={
                new: self.leaf_decisions[old] for new, old in enumerate(indices) if old in self.leaf_decisions
            },
        )

    def resolve_target_class(self, label: ClassLabel | None = None) -> int:
        """Return the class index of `label`; by default the threshold's class, or else the rarest training class."""
        if label is not None:
            return self.schema.get_class_index(label)
        return self.costs.threshold.target_class_index if self.costs.threshold else self._rarest_training_class

    def resolve_optional_target_class(self, label: ClassLabel | None = None) -> int | None:
        """Return the class index for rates and lifts; None for a multiclass model without `label` or a threshold."""
        has_target = label is not None or self.costs.threshold or len(self.schema.classes) == 2
        return self.resolve_target_class(label) if has_target else None

    def recount_nodes(self, dataset: Dataset) -> TreeModel:
        """Return a copy with the class counts of `dataset`. The splits and the default target class are unchanged."""
        if not len(dataset.labels):
            raise ValueError("There are no rows to count.")
        if len(dataset.weights):
            dataset = dataset.take(np.flatnonzero(dataset.weights))
        terminal_counts = count_terminal_classes(
            self.tree, dataset.values, dataset.labels, normalize_weights(dataset.weights)
        )
        tree = self.tree._replace(counts=sum_subtrees(self.tree.nodes, terminal_counts))
        has_selection_bias = self.rare_class is None and are_training_counts(tree.counts, self.tree.counts)
        rare_class = None if has_selection_bias else self._rarest_training_class
        return replace(self, tree=tree, surrogate_counts=None, evidence=None, rare_class=rare_class)

    @property
    def _rarest_training_class(self) -> int:
        if self.rare_class is not None:
            return self.rare_class
        return find_rarest_class(self.tree.counts[0], self.weight_per_observation)

    def route_input(self, X: TableLike, n_jobs: int | None) -> RoutingResult:
        """Route a table or records. A fast path skips table encoding for a few plain rows that all reach leaves."""
        if self.schema.has_input_constraints and isinstance(X, np.ndarray | pd.DataFrame):
            return self.route_table(TableAdapter(X), n_jobs)
        if type(X) is np.ndarray:
            is_one_row = (
                X.shape == (1, len(self.schema.columns)) and X.dtype.kind == "f" and not self.schema.requires_encoding
            )
            if is_one_row and (leaf := self._find_leaf(X[0].astype(np.float64))) >= 0:
                return RoutingResult(_NO_VALUES, np.array([leaf]))
            return self.route_table(TableAdapter(X), n_jobs)
        if self.schema.has_column_names and (records := try_extract_records(X)):
            try:
                leaves = [self._find_leaf(self._record_encoder(record)) for record in records]
            except LookupError, TypeError, ValueError, OverflowError:
                leaves = [-1]
            if -1 not in leaves:
                return RoutingResult(_NO_VALUES, np.array(leaves))
        if type(X) is list and not X:
            return RoutingResult(_NO_VALUES, np.empty(0, np.int64))
        if is_record_input(X):
            return self._route_records(X, n_jobs)
        return self.route_table(TableAdapter(X, self.schema, self.input_columns), n_jobs)

    @cached_property
    def _record_encoder(self) -> RecordEncoder:
        return RecordEncoder(self.schema, self.input_columns)

    def _find_leaf(self, row: np.ndarray) -> int:
        """Return the leaf of one encoded row, or -1 if the row terminates at an internal node."""
        if self.schema.oblique_features:
            node = int(
                find_terminal_nodes(
                    self.tree, with_oblique_features(FeatureMatrix(row[None]), self.schema.oblique_features)
                )[0]
            )
            return -1 if self._is_internal[node] else node
        nodes, _, split_values, branches = self.tree
        return find_row_leaf(nodes, split_values, branches, row)

    def _route_records(self, X: TableLike, n_jobs: int | None) -> RoutingResult:
        """Route records. A record may omit only the columns that no split on its path reads."""
        original = TableAdapter(X)
        input_names = [self.schema.names[j] for j in self.input_columns]
        table = original.table.set_axis(original.names, axis=1)
        frame = TableAdapter(table.reindex(columns=input_names if self.schema.has_column_names else self.schema.names))
        missing_rows = np.flatnonzero(frame.table[input_names].isna().any(axis=1)).tolist()
        incomplete = [
            row
            for row in missing_rows
            if not set(map(format_column_name, original.records[row])).issuperset(input_names)
        ]
        values = encode_table(frame, self.schema, self.input_columns) if incomplete else _NO_VALUES
        for row in incomplete:
            rows = np.array([row], np.uint32)
            terminals = route_fractional_rows(
                self.tree, values, find_terminal_nodes(self.tree, values, rows=rows), rows
            ).nodes.tolist()
            splits = [
                node for terminal in terminals for node in self.tree.get_path(terminal) if self._is_internal[node]
            ]
            required_columns = self.schema.get_input_columns(self.tree.nodes["column"][splits].tolist())
            require_keys(original.records[row], row, [self.schema.names[j] for j in required_columns], self.schema)
        return self.route_table(frame, n_jobs)

    def route_table(self, frame: TableAdapter, n_jobs: int | None = None) -> RoutingResult:
        """Find each row's terminal node, and warn once about values for which a split has no branch."""
        values = encode_table(frame, self.schema, self.input_columns)
        with ThreadPool(n_jobs, frame.n_rows * ELEMENTS_PER_ROUTED_ROW) as threads:
            routing = RoutingResult(values, find_terminal_nodes(self.tree, values, threads))
        if np.count_nonzero(self._is_internal.take(routing.terminal_nodes)):
            self._warn_unseen_values(frame, routing)
        return routing

    def predict_proba(self, routing: RoutingResult) -> np.ndarray:
        """Return each row's class probabilities."""
        return self.gather_node_values(routing, self.probabilities)

    def predict_expected_rates(self, routing: RoutingResult) -> np.ndarray:
        """Return each row's expected class rates."""
        return self.gather_node_values(routing, self.statistics.expected_rates)

    def gather_node_values(self, routing: RoutingResult, node_values: np.ndarray) -> np.ndarray:
        """Return `node_values` at each row's terminal node; for a fractional instance, their weighted mean."""
        row_values = node_values.take(routing.terminal_nodes, axis=0)
        if self._uses_fractional_instances and len(rows := np.flatnonzero(self._is_internal[routing.terminal_nodes])):
            indices, nodes, fractions = route_fractional_rows(
                self.tree, routing.values, routing.terminal_nodes[rows], rows.astype(np.uint32)
            )
            for k, class_values in enumerate(node_values.T):
                row_values[rows, k] = np.bincount(indices, fractions * class_values[nodes])
        return row_values

    def predict(self, routing: RoutingResult) -> np.ndarray:
        """Return each row's class index."""
        if self._uses_fractional_instances:
            return self.costs.select_classes(self.gather_node_values(routing, self.decision_scores), self.schema)
        return self.decisions.take(routing.terminal_nodes)

    def _warn_unseen_values(self, frame: TableAdapter, routing: RoutingResult) -> None:
        stopped_rows = np.flatnonzero(self._is_internal[routing.terminal_nodes])
        row_features = self.tree.nodes["column"][routing.terminal_nodes[stopped_rows]]
        features = np.unique(row_features).tolist()
        descriptions = []
        for column_index in self.schema.get_input_columns(features):
            column = self.schema.columns[column_index]
            dependent_features = [j for j in features if column_index in self.schema.get_input_columns([j])]
            rows = stopped_rows[np.isin(row_features, dependent_features)]
            values = routing.values[column_index][rows]
            if column.is_categorical and len(unseen_rows := rows[values == UNSEEN]):
                descriptions.append(format_unseen_categories(frame, self.schema, column_index, unseen_rows))
            if not column.has_missing_values and (n_missing := np.isnan(values).sum()):
                descriptions.append(f"{column.name!r} is missing in {n_missing:,} row(s)")
        if descriptions:
            handling = (
                "are distributed over the branches" if self.tree.uses_fractional_instances else "get the probabilities"
            )
            warn_unseen_values(descriptions, f"{handling} of the node that splits on that column")

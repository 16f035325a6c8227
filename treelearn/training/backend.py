"""The interface between training and its data. `in_memory_backend` and `distributed.backend` implement it."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from treelearn.data.duplicates import SAMPLE_ROWS
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.schema import Column, ColumnType, LinearCombination, Schema
from treelearn.discretizers.method import CallableDiscretizer
from treelearn.discretizers.registry import resolve_column_methods
from treelearn.histogram.contingency_table import ContingencyTable
from treelearn.model.tree import Tree, compact_tree
from treelearn.training.binned_rows import BinnedRows
from treelearn.training.chaid import CHAIDConfig
from treelearn.training.config import TrainingConfig
from treelearn.training.constants import (
    compute_prior_alpha,
)
from treelearn.training.evidence import EntryTables
from treelearn.training.feature_priors import compute_prior_bits
from treelearn.training.global_discretization import (
    decode_global_cuts,
    round_up_float32_thresholds,
)
from treelearn.training.grower.config import GrowerConfig
from treelearn.training.grower.grow import (
    SplittableNode,
    compute_feature_gains,
    grow_subtree,
)
from treelearn.training.grower.significance import get_split_test_address
from treelearn.training.grower.workspace import OBLIQUE_PROPOSER_TYPE
from treelearn.training.grower_setup import build_grower_config
from treelearn.training.interactions import MIN_SCREENING_ROWS
from treelearn.training.oblique.node_feature import ObliqueFeature, with_oblique_feature
from treelearn.training.oblique.proposal import propose_oblique_feature
from treelearn.training.pruning.losses import NodeLosses
from treelearn.training.pruning.validation import FoldTree


class TrainingBackend(ABC):
    """Binned rows with a configuration, on which trees can be grown. A backend is not modified after construction.

    An ``oblique_feature`` is one more feature, which each node fills with a linear combination that it selects.
    ``prior_bits`` are the feature priors of the backend that this one is derived from; by default they are computed.
    """

    has_values: bool  # If False, the grower can read only bin indices.

    def __init__(
        self,
        rows: BinnedRows,
        config: TrainingConfig,
        oblique_feature: ObliqueFeature | None = None,
        prior_bits: np.ndarray | None = None,
    ) -> None:
        self._inherited_prior_bits = prior_bits
        self.rows = rows
        self.config = config
        self.raw_dataset, self.dataset, self.data = rows.raw_dataset, rows.dataset, rows.data
        self.schema, self.duplicates = rows.schema, rows.duplicates
        self.class_counts, self.total_class_counts = rows.class_counts, rows.total_class_counts
        self.split_limits = config.build_split_limits(rows.schema, rows.total_class_counts)
        schema, methods = rows.schema, rows.methods
        if oblique_feature:
            self.data = with_oblique_feature(rows.data)
            self.dataset = replace(rows.dataset, values=oblique_feature.values)
            schema = replace(schema, columns=(*schema.columns, Column(name="", column_type=ColumnType.NUMBER)))
            methods = resolve_column_methods(config.discretizer, schema)
        # The kernels call these by address, so a reference must be kept.
        self._local_methods = config.get_local_methods(methods, rows.global_cuts)
        self._base_params = build_grower_config(
            config,
            schema=schema,
            methods=self._local_methods,
            is_approximate=self.data.is_approximate,
            has_values=self.has_values,
            class_counts=rows.total_class_counts,
            duplicates=rows.duplicates,
            class_scales=rows.design.class_scales,
            n_searched_columns=rows.n_searched_columns,
            discretized_columns=rows.global_cuts,
            supervised_columns=rows.supervised_cut_methods,
        ).replace_settings(max_design_effect=float(rows.relative_units.max(initial=1.0)))
        if isinstance(config, CHAIDConfig):
            self.params = config.specialize_grower_config(self.params, rows)
            min_split_weight = config.convert_size_to_weight(config.min_samples_split, rows)
            self.split_limits = self.split_limits._replace(min_weight=min_split_weight)
        if oblique_feature:
            self._base_params = self._base_params._replace(oblique_feature=oblique_feature).replace_settings(
                oblique_proposer_address=OBLIQUE_PROPOSER_TYPE.get_address(propose_oblique_feature)
            )

    @cached_property
    def params(self) -> GrowerConfig:
        """The grower's configuration, with the feature priors. An oblique feature has its own penalty instead."""
        feature_configs = self._base_params.feature_configs.copy()
        feature_configs["prior_bits"][: len(self.prior_bits)] = self.prior_bits
        return self._base_params._replace(feature_configs=feature_configs)

    @cached_property
    def prior_bits(self) -> np.ndarray:
        """Each column's penalty in the smoothed split score; zero for the other scores."""
        if self._inherited_prior_bits is not None:
            return self._inherited_prior_bits
        if not self._base_params.settings.use_smoothing:
            return np.zeros(len(self.schema.columns))
        return compute_prior_bits(self.root_gains, int(np.count_nonzero(self.class_counts)))

    @cached_property
    def root_gains(self) -> np.ndarray:
        """Each feature's penalized gain on all rows, in bits, without bonuses and corrected for unequal weights."""
        params = self._base_params.replace_settings(use_smoothing=False, weak_split_gain=-np.inf)
        gains = compute_feature_gains(self.data, params, self.create_root_node())
        return gains * self.class_counts.sum() / self.duplicates.variance_inflation

    @property
    def refits_global_cuts(self) -> bool:
        """Whether each validation fold fits its own global cuts."""
        return self.has_values and self.config.pruning == "auto" and bool(self.rows.supervised_cut_methods)

    @property
    def effective_sample_size(self) -> float:
        """The number of independent observations that the rows represent."""
        return self.class_counts.sum() / self.duplicates.weight_per_observation

    @property
    def prior_alpha(self) -> float:
        """The prior estimate of ccp_alpha. A backend that is restricted to one node uses that of the full dataset."""
        return compute_prior_alpha(self.total_class_counts.sum() / self.duplicates.weight_per_observation)

    @property
    def has_groups(self) -> bool:
        """Whether ``groups`` was passed."""
        return len(self.dataset.groups) > 0

    @property
    def has_single_group(self) -> bool:
        """Whether there are several rows, all in the same group."""
        group_keys = self.dataset.groups
        return len(group_keys) > 1 and group_keys.min() == group_keys.max() > 0

    @abstractmethod
    def create_root_node(self) -> SplittableNode:
        """Return a splittable node that holds all rows."""

    @abstractmethod
    def grow_trees(self, initial_tree: Tree | None, n_folds: int) -> tuple[Tree, list[FoldTree]]:
        """Grow a tree on all rows and one on each fold's training rows, below the splits of ``initial_tree``."""

    @abstractmethod
    def recount_tree(self, tree: Tree) -> Tree:
        """Return ``tree``, whose thresholds are not yet decoded, with the class counts of all rows."""

    @abstractmethod
    def count_terminal_classes(self, tree: Tree, oblique_features: tuple[Column, ...]) -> np.ndarray:
        """Return the class counts of the rows that terminate at each node.

        ``tree`` has decoded thresholds, and may split on the ``oblique_features``.
        """

    @abstractmethod
    def count_entries(self, schema: Schema, tree: Tree, tables: EntryTables) -> np.ndarray:
        """Return `count_node_entries` of all rows. ``tree`` has decoded thresholds, and the features of ``schema``."""

    @abstractmethod
    def collect_node_rows(self, tree: Tree, oblique_features: tuple[Column, ...], node: int) -> SplittableNode:
        """Return the rows that reach ``node`` of ``tree``, which has decoded thresholds."""

    @abstractmethod
    def restrict_to_node(
        self, tree: Tree, oblique_features: tuple[Column, ...], node: int, config: TrainingConfig
    ) -> TrainingBackend:
        """Return a backend with the same bins that holds only the rows that reach ``node``."""

    @abstractmethod
    def build_node_table(self, node: SplittableNode, column_index: int) -> ContingencyTable:
        """Return the class counts of each distinct value of a column at ``node``, for a discretizer."""

    def create_oblique_backend(self) -> TrainingBackend | None:
        """Return a backend whose nodes select linear combinations, or None if there are none or they are columns."""
        return None

    def search_small_tree(
        self, max_leaves: int, losses: NodeLosses, ccp_alpha: float, lookahead_tree: Tree | None
    ) -> Tree | None:
        """Run `BudgetSearch`, or return None if the backend does not hold the individual rows that it requires."""
        return None

    def find_best_split(self, open_node: SplittableNode, column_index: int) -> Tree:
        """Return a column's best unpenalized split as a stump with decoded thresholds, or a leaf if there is none.

        A smoothed split is returned only if it is significant, so that its p-value never hides a significant split.
        """
        params = self.params.restrict_to_feature(column_index).replace_settings(mdl_penalty_weight=0.0, max_depth=1)
        if params.settings.use_smoothing:
            params = params.replace_settings(split_test_address=get_split_test_address())
        stump, _ = grow_subtree(self.data, params, open_node.copy())
        if len(stump.nodes) == 1 and params.settings.use_smoothing:
            params = params.replace_settings(split_test_address=0, use_smoothing=False)
            stump, _ = grow_subtree(self.data, params, open_node.copy())
        return self.decode_thresholds(self.with_observed_thresholds(compact_tree(stump)))

    def with_observed_thresholds(self, tree: Tree) -> Tree:
        """For C4.5, lower each threshold to a training value. Otherwise return ``tree`` unchanged."""
        return tree

    def build_feature_matrix(self, oblique_features: tuple[Column, ...]) -> FeatureMatrix:
        """Return the local input columns, followed by ``oblique_features`` instead of the backend's."""
        values = self.raw_dataset.values
        if self.schema.columns[-1].linear_combination:
            n_inputs = sum(not column.linear_combination for column in self.schema.columns)
            values = FeatureMatrix([values[j] for j in range(n_inputs)])
        return with_oblique_features(values, oblique_features)

    def create_local_root(self) -> SplittableNode:
        """Return a splittable node that holds the local rows."""
        rows = np.arange(len(self.data.labels), dtype=np.uint32)
        return SplittableNode(rows=rows, weights=self.dataset.weights.copy(), counts=self.dataset.class_counts)

    @cached_property
    def independent_rows(self) -> np.ndarray:
        """The indices of a sample of local rows that are independent observations, in random order."""
        sample = self.rows.sample
        rows = sample.rows
        if self.has_groups:  # Take one row per group, or several if there are too few groups to screen interactions.
            index_in_group = pd.Series(rows).groupby(self.dataset.groups[rows]).cumcount().to_numpy()
            n_groups = np.count_nonzero(index_in_group == 0)
            return rows[index_in_group < (1 if n_groups >= MIN_SCREENING_ROWS else SAMPLE_ROWS // n_groups)]
        if not self.duplicates.are_independent:
            return rows
        if self.duplicates.has_frequency_weights:
            observation_counts = self.duplicates.count_observations(sample.weights, self.data.labels[rows])
        else:
            factors = self.duplicates.replication_factors.take(self.data.labels[rows], mode="clip")
            observation_counts = np.ceil(sample.weight_moments[0] / factors.clip(1))
        cumulative_counts = observation_counts.cumsum()
        total = cumulative_counts[-1]
        rng = np.random.default_rng(0)
        observations = rng.choice(int(min(total, 2**62)), int(min(total, SAMPLE_ROWS)), replace=False)
        return rows[np.searchsorted(cumulative_counts, observations, side="right")]

    def decode_thresholds(self, tree: Tree) -> Tree:
        """Return ``tree`` with its thresholds expressed as values of the original columns."""
        tree = decode_global_cuts(tree, self.rows.global_cuts, self.schema)
        return self.round_float32_thresholds(tree, self.rows.float32_columns)

    def round_float32_thresholds(self, tree: Tree, columns: set[int]) -> Tree:
        """Return ``tree`` with `round_up_float32_thresholds` applied to the learned thresholds of ``columns``."""
        # A custom function's cut point, unlike a learned one, can be a training value that must keep its branch.
        learned_columns = [j for j in columns if not isinstance(self.rows.methods.get(j), CallableDiscretizer)]
        return round_up_float32_thresholds(tree, self.raw_dataset, learned_columns)

    def get_linear_combination(self, feature_index: int) -> LinearCombination:
        """Return the linear combination that has ``feature_index`` in a grown tree."""
        columns = self.schema.columns
        precomputed = columns[feature_index].linear_combination if feature_index < len(columns) else None
        return precomputed or self.params.oblique_feature.values.combinations[feature_index - len(columns)]

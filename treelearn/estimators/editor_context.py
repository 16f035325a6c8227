"""What all states of an editor share: the binned training rows, the parameters and the starting tree."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from treelearn.data.categories import with_listed_categories
from treelearn.data.dataset import align_to_schema
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.schema import Schema
from treelearn.data.table_adapter import is_dask
from treelearn.evaluation.cross_validation import get_validation_config, rebuild_training_dataset
from treelearn.evaluation.decision_threshold import apply_decision_rule
from treelearn.evaluation.split_table import build_split_table
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import sum_subtrees
from treelearn.runtime.threads import run_with_thread_pool
from treelearn.training.forced_splits.editable_tree import LEAF_SPEC, EditableTree
from treelearn.training.forced_splits.fitting import apply_forced_splits
from treelearn.training.forced_splits.history import EditHistory, get_structural_states
from treelearn.training.forced_splits.specification import ForcedSplitSpec
from treelearn.training.forced_splits.stumps import iter_forced_groups
from treelearn.training.in_memory_backend import InMemoryBackend
from treelearn.training.metadata import TrainingMetadata, get_sample_weight_name
from treelearn.training.pipeline import (
    bin_training_rows,
    estimate_fit_cost,
    get_weight_analysis,
    prepare_forced_splits,
)

if TYPE_CHECKING:
    from treelearn.estimators.base import BaseTreeClassifier


class EditorContext:
    """Computes splits, subtrees and models on rows that are binned once.

    ``saved_spec`` is the steering to be loaded. Its categories are added to the schema if the rows lack them.
    """

    def __init__(
        self,
        estimator: BaseTreeClassifier,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None,
        groups: ColumnLike | None,
        saved_spec: ForcedSplitSpec | None,
    ) -> None:
        if is_dask(X):
            raise ValueError("The editor requires in-memory data. Edit a sample, and refit its model on Dask.")
        X, y, sample_weight, groups = map(copy.copy, (X, y, sample_weight, groups))
        self.train_data = (X, y, sample_weight, groups)
        self.estimator = copy.copy(estimator)
        if "model_" not in vars(estimator) and estimator._build_config(X).forced_root_spec:
            estimator = self.estimator.fit(*self.train_data)  # Editing starts from the existing forced splits.
        fitted_model = vars(estimator).get("model_")
        if fitted_model:
            self.parameters = estimator._get_fitted_parameters()
            config = estimator._build_fitted_config()
            dataset = rebuild_training_dataset(fitted_model, estimator._metadata, config, *self.train_data)
            dataset = align_to_schema(dataset, fitted_model.schema, fitted_model.input_columns)
            dataset = dataset.with_schema(_copy_print_settings(fitted_model.schema, dataset.schema))
        else:
            self.parameters = estimator._resolve_parameters(X)
            config = estimator._build_config(X)
            dataset = build_training_dataset(X, y, sample_weight, config.column_overrides, groups, config.weight_type)
        if saved_spec:
            listings = iter_forced_groups(list(saved_spec.iter_preorder()))
            with suppress(ValueError):  # Applying the steering raises the error again, with its location.
                dataset = dataset.with_schema(with_listed_categories(dataset.schema, listings))
        self.fitted_model: TreeModel | None = fitted_model
        self.dataset = dataset
        self.config = config
        self._workload = estimate_fit_cost(dataset, config)
        self._rows = run_with_thread_pool(config.n_jobs, self._workload, partial(bin_training_rows, dataset, config))
        single_leaf, self._trainer = self.run_on_backend(prepare_forced_splits)
        # It supplies the costs and smoothing of the edited model.
        self.template_model = fitted_model or apply_decision_rule(single_leaf, estimator.decision_rule)
        self._metadata = TrainingMetadata(
            sample_weight_name=get_sample_weight_name(sample_weight), has_groups=groups is not None
        ).with_weight_analysis(self.run_on_backend(get_weight_analysis))
        if fitted_model:
            tree, oblique_features = fitted_model.tree, fitted_model.schema.oblique_features
            counts = self.run_on_backend(lambda backend: backend.count_terminal_classes(tree, oblique_features))
            tree = tree._replace(counts=sum_subtrees(tree.nodes, counts))
            self.initial_tree = EditableTree.from_tree(
                replace(single_leaf.schema, oblique_features=oblique_features), tree, config.forced_root_spec
            )
            self._metadata = self._metadata._replace(
                pruned_leaf_counts=estimator._metadata.pruned_leaf_counts,
                is_refreshed=estimator._metadata.is_refreshed,
                is_imported=estimator._metadata.is_imported,
            )
        else:
            self.initial_tree = EditableTree.from_tree(single_leaf.schema, single_leaf.tree, LEAF_SPEC)
        self._single_leaf = single_leaf
        self._cached_model: tuple[EditableTree, TreeModel] | None = None

    def run_on_backend[Result](self, task: Callable[[InMemoryBackend], Result]) -> Result:
        """Call ``task`` with a backend whose thread pool exists for the duration of the call."""
        return run_with_thread_pool(
            self.config.n_jobs, self._workload, lambda pool: task(InMemoryBackend(self._rows, self.config, pool))
        )

    def rank_splits(self, editable: EditableTree, index: int) -> pd.DataFrame:
        """Return each column's best split of the node at ``index``, best first."""
        tree = editable.tree
        schema = editable.schema
        class_weights = self.template_model.costs.class_weights
        table = self.run_on_backend(
            lambda backend: build_split_table(
                backend,
                backend.collect_node_rows(tree, schema.oblique_features, index),
                class_weights,
                {},
                include_tests=True,
            )
        )
        if not tree.is_leaf[index]:
            table["chosen"] = table["attribute"] == schema.features[tree.nodes["column"][index]].name
        table = table[table["attribute"].isin(schema.names)]
        sort_keys = ["gain_ratio"] if self.config.criterion == "gain_ratio" else ["charged_gain", "gain"]
        return table.sort_values(sort_keys, ascending=False, kind="stable", ignore_index=True)

    def grow_subtree(self, editable: EditableTree, index: int, specification: ForcedSplitSpec) -> EditableTree:
        """Learn the subtree at ``index``. A limit that ``specification`` lacks is the remainder of the classifier's."""
        config = self.config
        if config.max_leaf_nodes and not specification.max_leaf_nodes:
            leaf_budget = config.max_leaf_nodes - editable.with_subtree(index, specification).tree.n_leaves + 1
            if leaf_budget < 2:
                raise ValueError(
                    f"The tree has reached the model's limit of {config.max_leaf_nodes} leaves. Pass max_leaf_nodes."
                )
            specification = replace(specification, max_leaf_nodes=leaf_budget)
        if config.max_depth and not specification.max_depth and len(editable.tree.get_path(index)) > config.max_depth:
            raise ValueError(f"Node {editable.node_ids[index]} is already at the model's max_depth. Pass max_depth.")
        return self.run_on_backend(
            lambda backend: self._trainer.train_subtree(backend, editable, index, specification, config.max_leaf_nodes)
        )

    def fit_steering(self, root_spec: ForcedSplitSpec) -> EditableTree:
        """Return the tree that ``root_spec`` describes. Like an edit, it may exceed the classifier's leaf limit."""
        config = self.config
        if config.max_leaf_nodes:
            config = replace(config, max_leaf_nodes=max(config.max_leaf_nodes, root_spec.count_leaves()))
        model = self.run_on_backend(
            lambda backend: apply_forced_splits(
                InMemoryBackend(self._rows, config, backend.threads), root_spec, self._single_leaf, self._trainer
            )
        )
        return EditableTree.from_tree(model.schema, model.tree, root_spec)

    def build_model(self, editable: EditableTree) -> TreeModel:
        """Return ``editable`` as a model. The last result is cached, because testing the splits reads every row."""
        if not self._cached_model or self._cached_model[0] is not editable:
            self._cached_model = editable, self.run_on_backend(partial(editable.to_model, self.template_model))
        return self.estimator._apply_display_settings(self._cached_model[1], self._metadata)

    def build_estimator(self, history: EditHistory) -> BaseTreeClassifier:
        """Return the last tree of ``history`` as a fitted classifier whose ``steering`` records the edits."""
        editable = history[-1].editable_tree
        metadata = self._metadata
        overrides: dict[str, object] = {}
        if len(history) > 1 or not self.fitted_model:
            max_leaves = self.config.max_leaf_nodes
            overrides = {
                "steering": self.build_steering(history),
                "first_split": None,
                "max_leaf_nodes": max(max_leaves, editable.tree.n_leaves) if max_leaves else None,
            }
            if len(get_structural_states(history)) > 1:
                metadata = metadata._replace(pruned_leaf_counts=())
        parameters = {name: overrides.get(name, value) for name, value in self.parameters.items()}
        estimator = copy.copy(self.estimator).set_params(**parameters)
        return estimator._set_fitted_state(self.build_model(editable), metadata, parameters)

    def build_steering(self, history: EditHistory) -> dict[str, object]:
        """Return the ``steering`` that preserves the edits of ``history`` in a refit."""
        keep_sizes = bool(self.config.max_leaf_nodes or self._metadata.pruned_leaf_counts)
        steering = history[-1].editable_tree.to_steering(keep_sizes)
        if (validation := self._build_validation_steering(history, keep_sizes)) != steering:
            steering["validation"] = validation
        return steering

    def _build_validation_steering(self, history: EditHistory, keep_sizes: bool) -> bool | Mapping[str, object]:
        """Return the ``steering`` with which a fold can rebuild this tree, apart from leaf names; False if none can."""
        *earlier_states, state = get_structural_states(history)
        if not earlier_states and self.fitted_model:
            config = get_validation_config(self.config)
            if config and config.first_split is not None:
                return {"split": config.first_split}
            return {str(key): value for key, value in (config.steering or {}).items()} if config else False
        editable = state.editable_tree
        if editable.protected_splits.any() or editable.to_model(self.template_model).leaf_decisions:
            return False
        return editable.to_steering(keep_sizes)


def _copy_print_settings(source: Schema, target: Schema) -> Schema:
    """Return ``target`` with the print settings and input constraints of an imported tree's columns."""
    replacements = {
        index: column._replace(
            threshold_decimals=original.threshold_decimals,
            has_implicit_missing_branch=original.has_implicit_missing_branch and not column.has_missing_values,
            required_representation=original.required_representation,
            unsupported_ranges=original.unsupported_ranges,
            may_be_boolean=original.may_be_boolean,
        )
        for index, (original, column) in enumerate(zip(source.columns, target.columns, strict=True))
    }
    return target.with_columns(replacements)

"""Serialization of fitted objects to JSON-compatible dicts."""

from collections.abc import Mapping

import msgspec
import numpy as np

from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.schema import Column, Schema
from treelearn.discretizers.bins import ColumnBins
from treelearn.model.decision_list import DecisionList
from treelearn.model.predictor import TreeModel
from treelearn.model.tree import Tree
from treelearn.serialization import records
from treelearn.serialization.json_values import to_json
from treelearn.training.metadata import TrainingMetadata


def serialize_model(
    model: TreeModel, metadata: TrainingMetadata, estimator_name: str, parameters: Mapping[str, object]
) -> dict[str, object]:
    """Return the file content for a classifier."""
    costs = model.costs
    pruning_curve = None
    if (curve := metadata.validation_curve) is not None:
        pruning_curve = np.vstack([curve.ccp_alphas, curve.leaf_counts, curve.training_errors, curve.losses]).tolist()
    record = records.ModelRecord(
        estimator=estimator_name,  # type: ignore[arg-type]
        parameters={name: to_json(value) for name, value in parameters.items()},
        schema=_build_schema_record(model.schema),
        tree=_build_tree_record(model.tree),
        class_weights=costs.class_weights.tolist(),
        costs=None if costs.matrix is None else costs.matrix.tolist(),
        smoothing=model.smoothing.method,  # type: ignore[arg-type]
        smoothing_strength=model.smoothing.strength,
        monotonic_constraints=[(index, int(sign)) for index, sign in model.monotonic_directions.items()],  # type: ignore[misc]
        pruning_curve=pruning_curve,
        pruning_standard_errors=None if not curve or curve.standard_errors is None else curve.standard_errors.tolist(),
        weight_name=metadata.sample_weight_name,
        has_groups=metadata.has_groups,
        pruned_leaf_counts=metadata.pruned_leaf_counts,
        weight_per_observation=metadata.weight_per_observation,
        weight_type=metadata.weight_type,  # type: ignore[arg-type]
        unweighted_row_count=metadata.unweighted_row_count,
        is_refreshed=metadata.is_refreshed,
        is_imported=metadata.is_imported,
        threshold=(costs.threshold.target_class_index, costs.threshold.probability) if costs.threshold else None,
        surrogate_counts=None if model.surrogate_counts is None else model.surrogate_counts.tolist(),
        rare_class=model.rare_class,
        fidelity=metadata.fidelity,
        leaf_names=tuple(model.leaf_names.items()),
        leaf_decisions=tuple(model.leaf_decisions.items()),
        evidence=None if model.evidence is None else model.evidence[~model.tree.is_leaf, :3].tolist(),
        splits_without_missing=()
        if model.evidence is None
        else tuple(np.flatnonzero(model.evidence[:, 3] == 1).tolist()),
    )
    return msgspec.to_builtins(record)


def serialize_decision_list(decision_list: DecisionList) -> dict[str, object]:
    """Return the file content for a rule list."""
    rules = [
        records.RuleRecord(
            number=int(rule.number),
            conditions=[
                (
                    int(condition.column),
                    condition.low,
                    condition.high,
                    [UNSEEN] * condition.includes_unseen + condition.get_category_codes().tolist(),
                    bool(condition.includes_missing),
                )
                for condition in rule.conditions
            ],
            probabilities=rule.probabilities.tolist(),
            decision=int(rule.decision),
            expected_rates=None if rule.expected_rates is None else rule.expected_rates.tolist(),
            name=rule.name,
        )
        for rule in (*decision_list.rules, decision_list.default)
    ]
    coverage = decision_list.coverage
    costs = decision_list.costs
    record = records.DecisionListRecord(
        schema=_build_schema_record(decision_list.schema),
        rules=rules,
        counts=coverage.counts.tolist(),
        set_indices=coverage.pattern_indices.tolist(),
        rule_indices=coverage.rule_indices.tolist(),
        weight_per_observation=float(coverage.weight_per_observation),
        class_weights=costs.class_weights.tolist(),
        costs=None if costs.matrix is None else costs.matrix.tolist(),
        threshold=(costs.threshold.target_class_index, costs.threshold.probability) if costs.threshold else None,
        target_class=decision_list.target_class_index,
        has_leaf_rules=decision_list.has_leaf_rules,
        has_patterns=coverage.has_patterns,
        weight_type=coverage.weight_type,  # type: ignore[arg-type]
    )
    return msgspec.to_builtins(record)


def serialize_discretizer(
    schema: Schema, bins: Mapping[int, ColumnBins], parameters: Mapping[str, object]
) -> dict[str, object]:
    """Return the file content for a Discretizer."""
    record = records.DiscretizerRecord(
        parameters={name: to_json(value) for name, value in parameters.items()},
        schema=_build_schema_record(schema),
        bins=[
            records.BinsRecord(
                column_index=index,
                cuts=column_bins.cuts.tolist(),
                category_bins=column_bins.category_bins.tolist(),
                special_values=list(map(to_json, column_bins.special_values)),
                counts=column_bins.counts.tolist(),
                event_class=column_bins.event_class,
                has_integer_labels=column_bins.has_integer_labels,
                means=None if column_bins.means is None else column_bins.means.tolist(),
            )
            for index, column_bins in bins.items()
        ],
    )
    return msgspec.to_builtins(record)


def _build_tree_record(tree: Tree) -> records.TreeRecord:
    has_integer_counts = (tree.counts % 1 == 0).all() and tree.counts.max() < 2**53
    return records.TreeRecord(
        split_types=tree.nodes["split_type"].tolist(),
        features=tree.nodes["column"].tolist(),
        n_children=tree.nodes["n_children"].tolist(),
        n_split_values=tree.nodes["n_split_values"].tolist(),
        missing_branches=tree.nodes["missing_branch"].tolist(),
        other_branches=tree.nodes["other_branch"].tolist(),
        counts=(tree.counts.astype(np.int64) if has_integer_counts else tree.counts).tolist(),
        split_values=tree.split_values.tolist(),
        category_branches=tree.branches.tolist(),
    )


def _build_schema_record(schema: Schema) -> records.SchemaRecord:
    return records.SchemaRecord(
        columns=list(map(_build_column_record, schema.columns)),
        classes=list(map(to_json, schema.classes)),
        class_dtype=schema.classes.dtype.name if schema.classes.dtype.kind in "biufmM" else "object",
        declared_order=list(schema.declared_order),
        target_name=schema.target,
        has_column_names=schema.has_column_names,
        group_column=schema.group_column,
        linear_combinations=tuple(
            records.LinearCombinationRecord(
                terms=[(index, coefficient, members) for index, coefficient, members in combination.terms],
                decimals=combination.decimals,
                is_ratio=combination.is_ratio,
            )
            for feature in schema.oblique_features
            if (combination := feature.linear_combination)
        ),
    )


def _build_column_record(column: Column) -> records.ColumnRecord:
    return records.ColumnRecord(
        name=column.name,
        column_type=column.column_type,
        categories=column.categories,
        has_missing_values=column.has_missing_values,
        timezone=column.timezone,
        from_text=column.from_text,
        text_format=column.text_format,  # type: ignore[arg-type]
        symbols=column.symbols,
        na_values=column.na_values,
        note=column.note,
        aliases=column.aliases,
        threshold_decimals=column.threshold_decimals,
        has_implicit_missing_branch=column.has_implicit_missing_branch,
        is_binary=column.is_binary,
        required_representation=column.required_representation,
        unsupported_ranges=column.unsupported_ranges,
        may_be_boolean=column.may_be_boolean,
    )

"""Deserialization of fitted objects. Every index is validated here, because the kernels have no bounds checks."""

import os
import zoneinfo
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.linear_combinations import MAX_TERM_CATEGORIES
from treelearn.data.schema import Column, ColumnType, LinearCombination, LinearTerm, Schema
from treelearn.discretizers.bins import ColumnBins
from treelearn.model.conditions import Condition, pack_category_mask
from treelearn.model.costs import CostConfig, DecisionThreshold
from treelearn.model.decision_list import DecisionList, RuleCoverage
from treelearn.model.formatting import create_oblique_column
from treelearn.model.predictor import SmoothingConfig, TreeModel
from treelearn.model.rule import Rule
from treelearn.model.tree import CATEGORICAL_SPLIT, FRACTIONAL, LEAF, NODE_DTYPE, NUMERIC_SPLIT, ORDINAL_SPLIT, Tree
from treelearn.runtime.files import FilePath
from treelearn.serialization import records
from treelearn.serialization.document import read_document
from treelearn.serialization.json_values import from_json
from treelearn.training.metadata import TrainingMetadata, ValidationCurve

MAX_TIMESTAMP = 9e18  # In microseconds; just below the maximum of int64.
_INVALID_CONTENT_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    RecursionError,
    OSError,
    msgspec.ValidationError,
)


class SavedModel(NamedTuple):
    """A deserialized classifier."""

    model: TreeModel
    metadata: TrainingMetadata
    estimator_name: str  # The name of the estimator class.
    parameters: dict[str, Any]


class SavedDiscretizer(NamedTuple):
    """A deserialized Discretizer."""

    schema: Schema
    bins: dict[int, ColumnBins]
    parameters: dict[str, Any]


type SavedObject = SavedModel | SavedDiscretizer | DecisionList


def read_model_file(path: FilePath) -> SavedObject:
    """Read, validate and deserialize a model file."""
    return deserialize_content(read_document(path), os.fspath(path))


def deserialize_content(content: object, source_name: str, classes: np.ndarray | None = None) -> SavedObject:
    """Validate and deserialize a file's ``content``. If ``classes`` is given, it replaces the saved class labels."""
    try:
        record = msgspec.convert(content, records.ModelRecord | records.DiscretizerRecord | records.DecisionListRecord)
        schema = _build_schema(record.schema)
        schema = schema if classes is None else replace(schema, classes=classes)
        if isinstance(record, records.DecisionListRecord):
            return _build_decision_list(record, schema)
        parameters = {name: from_json(value) for name, value in record.parameters.items()}
        if isinstance(record, records.DiscretizerRecord):
            bins = {bins_record.column_index: _build_bins(bins_record, schema) for bins_record in record.bins}
            return SavedDiscretizer(schema, bins, parameters)
        model = _build_model(record, schema)
        metadata = _build_metadata(record, model)
        model = replace(model, weight_per_observation=metadata.effective_weight_per_observation)
        return SavedModel(model=model, metadata=metadata, estimator_name=record.estimator, parameters=parameters)
    except _INVALID_CONTENT_ERRORS as error:
        raise ValueError(f"{source_name} is not a valid treelearn model: {error}") from error


def _require_all(conditions: ArrayLike, message: str) -> None:
    if not np.all(conditions):
        raise ValueError(f"{message}.")


def _to_finite_array(values: ArrayLike, shape: tuple[int, ...], key: str) -> np.ndarray:
    array = np.array(values, np.float64)
    _require_all(array.shape == shape and np.isfinite(array).all(), f"{key} must be finite, of shape {shape}")
    return array


def _build_schema(record: records.SchemaRecord) -> Schema:
    columns = tuple(map(_build_column, record.columns))
    _require_all(len({column.name for column in columns}) == len(columns), "column names must be unique")
    classes = np.empty(len(record.classes), record.class_dtype)
    for index, label in enumerate(map(from_json, record.classes)):
        classes[index] = label.to_numpy() if classes.dtype.kind in "mM" and hasattr(label, "to_numpy") else label
    _require_all(len(set(classes)) == len(classes), "classes must be unique")
    _require_all(sorted(record.declared_order) == list(range(len(classes))), "declared_order must list each class once")
    return Schema(
        columns=columns,
        classes=classes,
        declared_order=tuple(record.declared_order),
        target=record.target_name,
        has_column_names=record.has_column_names,
        group_column=record.group_column,
        oblique_features=tuple(_build_combination(combination, columns) for combination in record.linear_combinations),
    )


def _build_column(record: records.ColumnRecord) -> Column:
    column = Column(
        name=record.name,
        column_type=record.column_type,
        categories=record.categories,
        has_missing_values=record.has_missing_values,
        timezone=record.timezone,
        from_text=record.from_text,
        text_format=record.text_format,
        symbols=record.symbols,
        na_values=record.na_values,
        note=record.note,
        aliases=record.aliases,
        threshold_decimals=record.threshold_decimals,
        has_implicit_missing_branch=record.has_implicit_missing_branch,
        is_binary=record.is_binary,
        required_representation=record.required_representation,
        unsupported_ranges=record.unsupported_ranges,
        may_be_boolean=record.may_be_boolean,
    )
    categories = set(record.categories)
    expected_count = len(record.categories) if column.is_categorical else 0
    _require_all(len(categories) == expected_count, f"the categories of {record.name!r} are invalid")
    _require_all({name for _, name in record.aliases} <= categories, f"the aliases of {record.name!r} are invalid")
    if record.text_format is not None:
        is_date_format = len(record.text_format) == 3
        _require_all(
            is_date_format == (column.column_type is ColumnType.DATE), f"the text format of {record.name!r} is invalid"
        )
    _require_all(
        record.threshold_decimals is None or column.column_type in (ColumnType.NUMBER, ColumnType.INTEGER),
        f"{record.name!r} has threshold_decimals, but is not a column of numbers",
    )
    if record.timezone:
        zoneinfo.ZoneInfo(record.timezone)  # Raises if the time zone is unknown.
    return column


def _build_combination(record: records.LinearCombinationRecord, columns: tuple[Column, ...]) -> Column:
    terms = tuple(LinearTerm(*term) for term in record.terms)
    for index, coefficient, members in terms:
        column = columns[index]
        n_categories = len(column.categories)
        is_indicator = 0 < members < 1 << n_categories and n_categories <= MAX_TERM_CATEGORIES and not record.is_ratio
        is_number = column.column_type in (ColumnType.NUMBER, ColumnType.INTEGER) and not members
        _require_all((is_indicator or is_number) and np.isfinite(coefficient), f"a term of {column.name!r} is invalid")
    if record.is_ratio:
        _require_all([term.coefficient for term in terms] == [1, 1], "a ratio must have two terms with coefficient 1")
    return create_oblique_column(LinearCombination(terms, record.decimals, record.is_ratio), columns)


def _build_costs(record: records.ModelRecord | records.DecisionListRecord, n_classes: int) -> CostConfig:
    matrix = None if record.costs is None else _to_finite_array(record.costs, (n_classes, n_classes), "costs")
    class_weights = _to_finite_array(record.class_weights, (n_classes,), "class_weights")
    threshold = DecisionThreshold(*record.threshold) if record.threshold else None
    _require_all(
        not threshold or threshold.target_class_index < n_classes, "the threshold's class index is out of range"
    )
    _require_all(class_weights < 1e100, "class_weights are too large")
    return CostConfig(class_weights, matrix, threshold)


def _build_model(record: records.ModelRecord, schema: Schema) -> TreeModel:
    n_classes = len(schema.classes)
    tree = _build_tree(record.tree, schema)
    costs = _build_costs(record, n_classes)
    constraints = dict(record.monotonic_constraints)
    _require_all([schema.columns[index].is_numeric for index in constraints], "monotonic columns must be numeric")
    _require_all((record.rare_class or 0) < n_classes, "rare_class is out of range")
    surrogate_counts = None
    if record.surrogate_counts is not None:
        surrogate_counts = _to_finite_array(record.surrogate_counts, tree.counts.shape, "the surrogate counts")
    evidence = None
    if record.evidence is not None:
        _require_all(len(record.evidence) == (~tree.is_leaf).sum(), "evidence must have one entry per split")
        _require_all(~tree.is_leaf[[*record.splits_without_missing]], "splits_without_missing must refer to splits")
        evidence = np.full((len(tree.nodes), 4), np.nan)
        evidence[~tree.is_leaf, :3] = np.reshape(record.evidence, (-1, 3))
        evidence[~tree.is_leaf, 3] = np.isin(np.flatnonzero(~tree.is_leaf), record.splits_without_missing)
    leaf_names = dict(record.leaf_names)
    leaf_decisions = dict(record.leaf_decisions)
    _require_all(tree.is_leaf[[*leaf_names, *leaf_decisions]], "leaf_names and leaf_decisions must refer to leaves")
    _require_all(max(leaf_decisions.values(), default=0) < n_classes, "a class in leaf_decisions is out of range")
    return TreeModel(
        schema=schema,
        tree=tree,
        costs=costs,
        smoothing=SmoothingConfig(record.smoothing, record.smoothing_strength),
        monotonic_directions=constraints,
        surrogate_counts=surrogate_counts,
        rare_class=record.rare_class,
        leaf_names=leaf_names,
        leaf_decisions=leaf_decisions,
        evidence=evidence,
    )


def _build_tree(record: records.TreeRecord, schema: Schema) -> Tree:
    node_fields: dict[str, Sequence[int]] = {  # By field name in `NODE_DTYPE`.
        "split_type": record.split_types,
        "column": record.features,
        "n_children": record.n_children,
        "n_split_values": record.n_split_values,
        "missing_branch": record.missing_branches,
        "other_branch": record.other_branches,
    }
    nodes = np.zeros(len(record.split_types), NODE_DTYPE)
    for name, values in node_fields.items():
        _require_all(len(values) == len(nodes) > 0, "each node field must have one entry per node")
        nodes[name] = values
    n_children = nodes["n_children"].astype(np.int64)
    n_values = nodes["n_split_values"].astype(np.int64)
    _require_all(n_children.sum() == len(nodes) - 1, "every node but the root must be a child")
    _require_all(
        n_values.sum() == len(record.split_values) == len(record.category_branches),
        "keys and branches must match n_keys",
    )
    nodes["first_child"] = 1 + n_children.cumsum() - n_children
    nodes["first_split_value"] = n_values.cumsum() - n_values
    counts = _to_finite_array(record.counts, (len(nodes), len(schema.classes)), "counts")
    _require_all(counts[0].sum() > 0 and counts.max() < 1e100, "counts must be below 1e100, and nonzero at the root")
    split_values = _to_finite_array(record.split_values, (len(record.split_values),), "split values")
    tree = Tree(
        nodes=nodes, counts=counts, split_values=split_values, branches=np.array(record.category_branches, np.int32)
    )
    leaves = nodes[tree.is_leaf]
    _require_all([leaves[name] == LEAF for name in node_fields], "a leaf's fields must be 0")
    _check_splits(tree, schema)
    return tree


def _check_splits(tree: Tree, schema: Schema) -> None:
    """Check the children, features, branches and split values of all internal nodes."""
    splits = tree.nodes[~tree.is_leaf]
    features = splits["column"]
    n_children = splits["n_children"]
    has_later_children = splits["first_child"] > np.flatnonzero(~tree.is_leaf)
    _require_all((n_children > 1) & has_later_children, "a split must have at least two children, which follow it")
    _require_all(features < len(schema.features), "a split's feature index is out of range")
    is_numeric = np.array([feature.is_numeric for feature in schema.features])
    n_categories = np.array([len(feature.categories) for feature in schema.features])
    is_compatible = np.where(splits["split_type"] == NUMERIC_SPLIT, is_numeric[features], n_categories[features] > 0)
    _require_all(is_compatible, "a split's type does not match its feature's type")
    has_thresholds = np.isin(splits["split_type"], (NUMERIC_SPLIT, ORDINAL_SPLIT))
    has_valid_count = np.where(
        has_thresholds, np.isin(n_children - splits["n_split_values"], (1, 2)), splits["n_split_values"] > 0
    )
    _require_all(has_valid_count, "the number of split values does not match the number of children")
    missing_branch, other_branch = splits["missing_branch"], splits["other_branch"]
    is_consistent = (missing_branch == FRACTIONAL) == tree.uses_fractional_instances
    _require_all((missing_branch < n_children) & is_consistent, "a branch for missing values is invalid")
    _require_all((other_branch < n_children) & (other_branch != FRACTIONAL), "a branch for other categories is invalid")

    values = tree.split_values
    node_indices = np.repeat(np.arange(len(tree.nodes)), tree.nodes["n_split_values"])
    nodes = tree.nodes[node_indices]  # The node of each split value.
    starts_node = node_indices[1:] != node_indices[:-1]
    _require_all((values[1:] > values[:-1]) | starts_node, "a node's split values must be strictly increasing")
    _require_all(tree.branches < nodes["n_children"], "a category's branch index is out of range")
    is_category_code = (values % 1 == 0) & (values >= UNSEEN) & (values < n_categories[nodes["column"]])
    _require_all((nodes["split_type"] != CATEGORICAL_SPLIT) | is_category_code, "a split value is not a category code")
    _require_all(
        (nodes["split_type"] != CATEGORICAL_SPLIT) | (values != UNSEEN) | (nodes["missing_branch"] != FRACTIONAL),
        "a split with fractional instances cannot have a branch for unseen categories",
    )
    is_date = np.array([feature.column_type is ColumnType.DATE for feature in schema.features])
    _require_all(np.abs(values[is_date[nodes["column"]]]) < MAX_TIMESTAMP, "a date is out of range")


def _build_metadata(record: records.ModelRecord, model: TreeModel) -> TrainingMetadata:
    curve = None
    if record.pruning_curve:
        rows = _to_finite_array(record.pruning_curve, (6, len(record.pruning_curve[0])), "pruning_curve")
        n_rows = float(model.tree.counts[0].sum())
        curve = ValidationCurve(
            ccp_alphas=rows[0], leaf_counts=rows[1], training_errors=rows[2], losses=rows[3:], total_weight=n_rows
        )
        if record.pruning_standard_errors is not None:
            errors = _to_finite_array(record.pruning_standard_errors, curve.losses.shape, "pruning_standard_errors")
            curve = curve._replace(standard_errors=errors)
    return TrainingMetadata(
        validation_curve=curve,
        sample_weight_name=record.weight_name,
        has_groups=record.has_groups,
        pruned_leaf_counts=record.pruned_leaf_counts,
        weight_per_observation=record.weight_per_observation,
        weight_type=record.weight_type,
        unweighted_row_count=record.unweighted_row_count,
        is_refreshed=record.is_refreshed,
        is_imported=record.is_imported,
        fidelity=record.fidelity,
    )


def _build_decision_list(record: records.DecisionListRecord, schema: Schema) -> DecisionList:
    n_classes = len(schema.classes)
    n_rules = len(record.rules) - 1
    coverage = RuleCoverage(
        counts=_to_finite_array(record.counts, (len(record.counts), n_classes), "counts"),
        pattern_indices=np.array(record.set_indices, np.int64),
        rule_indices=np.array(record.rule_indices, np.int64),
        weight_per_observation=record.weight_per_observation,
        weight_type=record.weight_type,
        has_patterns=record.has_patterns,
    )
    _require_all(len(record.set_indices) == len(record.rule_indices), "each set index must have a rule index")
    _require_all(coverage.rule_indices < n_rules, "a rule index is out of range")
    class_indices = [record.target_class or 0, *(rule.decision for rule in record.rules)]
    _require_all(max(class_indices) < n_classes, "a class index is out of range")
    *rules, default = (
        Rule(
            number=rule.number,
            conditions=tuple(_build_condition(condition, schema) for condition in rule.conditions),
            counts=counts,
            probabilities=_to_finite_array(rule.probabilities, (n_classes,), "probabilities"),
            decision=rule.decision,
            expected_rates=None
            if rule.expected_rates is None
            else _to_finite_array(rule.expected_rates, (n_classes,), "expected_rates"),
            schema=schema,
            name=rule.name,
        )
        for rule, counts in zip(record.rules, coverage.count_first_matches(n_rules), strict=True)
    )
    _require_all(not default.conditions, "the default rule must have no conditions")
    return DecisionList(
        schema=schema,
        rules=tuple(rules),
        default=default,
        coverage=coverage,
        costs=_build_costs(record, n_classes),
        target_class_index=record.target_class,
        has_leaf_rules=record.has_leaf_rules,
    )


def _build_condition(record: records.ConditionRecord, schema: Schema) -> Condition:
    index, low, high, codes, includes_missing = record
    feature = schema.features[index]
    max_bound = MAX_TIMESTAMP if feature.column_type is ColumnType.DATE else np.inf if feature.is_numeric else 0
    has_valid_codes = max(codes, default=-1) < (len(feature.categories) if feature.is_categorical else 1)
    has_valid_codes &= feature.is_categorical or UNSEEN not in codes
    has_valid_bounds = all(abs(bound) < max_bound for bound in (low, high) if bound is not None)
    _require_all(has_valid_codes and has_valid_bounds, f"a condition on {feature.name!r} is invalid")
    return Condition(
        column=index,
        low=low,
        high=high,
        category_mask=pack_category_mask(sorted(set(codes) - {UNSEEN})),
        includes_missing=includes_missing,
        includes_unseen=UNSEEN in codes,
    )


def _build_bins(record: records.BinsRecord, schema: Schema) -> ColumnBins:
    column = schema.columns[record.column_index]
    n_classes = len(schema.classes)
    n_bins = len(record.counts)
    bins = ColumnBins(
        column=column,
        cuts=_to_finite_array(record.cuts, (len(record.cuts),), "cuts"),
        category_bins=np.array(record.category_bins, np.int64),
        special_values=np.array(from_json(record.special_values), np.float64),
        counts=_to_finite_array(record.counts, (n_bins, n_classes), "counts"),
        event_class=1 if record.event_class is None and n_classes == 2 else record.event_class,
        has_integer_labels=record.has_integer_labels,
        means=None if record.means is None else _to_finite_array(record.means, (len(record.cuts) + 1,), "means"),
    )
    _require_all((bins.event_class or 0) < n_classes, "the event's class index is out of range")
    _require_all(bins.special_values.ndim == 1, "special values must be a flat list")
    _require_all(bins.cuts[1:] > bins.cuts[:-1], "cuts must be strictly increasing")
    has_valid_groups = len(bins.category_bins) == len(column.categories) and (bins.category_bins < n_bins).all()
    _require_all(has_valid_groups, "groups do not match the categories")
    has_valid_count = bins.n_regular_bins >= 0 if column.is_categorical else bins.n_regular_bins == len(bins.cuts) + 1
    _require_all(has_valid_count, "counts do not match the bins")
    _require_all(len(set(bins.labels)) == n_bins, "bin labels must be unique")
    return bins

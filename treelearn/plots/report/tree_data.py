"""A model as JSON data for the scripts: the tree view displays it, and the prediction form evaluates it."""

from typing import Any

import numpy as np

from treelearn.data.schema import Column, ColumnType, LinearCombination
from treelearn.model.conditions import Condition, traverse_tree
from treelearn.model.costs import TIE_TOLERANCE
from treelearn.model.formatting import format_condition, format_conjunction, format_value
from treelearn.model.predictor import TreeModel
from treelearn.plots.folding import select_visible_nodes

type JsonObject = dict[str, Any]

MAX_LISTED_CATEGORIES = 12  # A condition with more categories is truncated, with a button that lists them all.


def serialize_tree(model: TreeModel) -> JsonObject:
    """Return the nodes, each with the condition of the branch from its parent, and the decision rule's parameters."""
    tree, schema, statistics = model.tree, model.schema, model.statistics
    features = schema.features
    is_leaf = tree.is_leaf
    is_visible, is_terminal = select_visible_nodes(tree, None, [])
    branch_fractions = tree.branch_fractions.tolist()
    nodes: list[JsonObject | None] = [None] * len(tree.nodes)
    for node, _, condition, path in traverse_tree(tree, features):
        nodes[node] = {
            "children": list(tree.get_children(node)),
            "isExpanded": bool(is_visible[node] and not is_terminal[node]),
            "rowCount": float(statistics.weights[node]),
            "classCounts": to_sparse_counts(statistics.counts[node]),
            "expectedRates": statistics.expected_rates[node].tolist(),
            "branchFraction": branch_fractions[node],
            "probabilities": model.probabilities[node].tolist(),
            "predictedClass": int(model.decisions[node]),
            "name": model.leaf_names.get(node),
            **({"decisionScores": model.decision_scores[node].tolist()} if node in model.leaf_decisions else {}),
            "condition": _serialize_condition(condition, features[condition.column]) if condition else None,
            "rule": format_conjunction(path.values(), features) if is_leaf[node] else None,
        }
    split_features = tree.nodes["column"][~is_leaf].tolist()
    input_indices = dict.fromkeys(index for feature in split_features for index in schema.get_input_columns([feature]))
    threshold = model.costs.threshold
    return {
        "nodes": nodes,
        "fields": [_serialize_form_field(index, schema.columns[index]) for index in input_indices],
        "obliqueFeatures": [
            _serialize_oblique_feature(index, combination)
            for index in model.used_features
            if (combination := features[index].linear_combination)
        ],
        "classNames": schema.class_names,
        "tieBreakOrder": schema.declared_order,
        "tieTolerance": TIE_TOLERANCE,
        "costMatrix": None if model.costs.matrix is None else model.costs.matrix.tolist(),
        "threshold": {"classIndex": threshold.target_class_index, "probability": threshold.probability}
        if threshold
        else None,
        "usesFractionalInstances": tree.uses_fractional_instances,
    }


def to_sparse_counts(class_counts: np.ndarray) -> dict[int, float]:
    """Return the nonzero counts by class index."""
    return {index: float(class_counts[index]) for index in np.flatnonzero(class_counts).tolist()}


def _serialize_condition(condition: Condition, feature: Column) -> JsonObject:
    # None makes the script compare with the bounds. A numeric branch for missing values only has no members.
    is_interval = not feature.is_categorical and condition.category_mask
    return {
        "featureIndex": condition.column,
        "featureName": feature.name,
        "lower": condition.low,
        "upper": condition.high,
        "categoryCodes": None if is_interval else condition.get_category_codes().tolist(),
        "includesMissing": condition.includes_missing,
        "fullText": format_condition(condition, feature),
        "shortText": format_condition(condition, feature, max_categories=MAX_LISTED_CATEGORIES),
    }


def _serialize_oblique_feature(feature_index: int, combination: LinearCombination) -> JsonObject:
    terms = [
        {"columnIndex": term.column, "coefficient": term.coefficient, "categoryMask": term.category_mask}
        for term in combination.terms
    ]
    return {
        "featureIndex": feature_index,
        "terms": terms,
        "decimals": combination.decimals,
        "isRatio": combination.is_ratio,
    }


def _serialize_form_field(column_index: int, column: Column) -> JsonObject:
    unit_suffix = " (UTC)" if column.timezone else " (days)" if column.column_type is ColumnType.DURATION else ""
    return {
        "columnIndex": column_index,
        "label": column.name + unit_suffix,
        "type": "select" if column.is_categorical else "date" if column.column_type is ColumnType.DATE else "number",
        "options": [format_value(code, column) for code in range(len(column.categories))],
    }

"""The data of the editor's panel: a node's candidate splits, and one column's distribution at that node."""

import numpy as np
import pandas as pd

from treelearn.data.schema import ColumnType
from treelearn.model.conditions import get_branch_conditions, traverse_tree
from treelearn.model.formatting import format_conjunction, format_p_value, format_value
from treelearn.model.predictor import TreeModel
from treelearn.plots.distributions import OUTLIER_FRACTION
from treelearn.plots.report.tree_data import JsonObject
from treelearn.training.forced_splits.editable_tree import EditableTree
from treelearn.training.forced_splits.stumps import serialize_split
from treelearn.training.in_memory_backend import InMemoryBackend

N_BARS = 40
MAX_CATEGORIES = 200


def serialize_node_details(
    backend: InMemoryBackend,
    editable: EditableTree,
    model: TreeModel,
    node_index: int,
    candidates: pd.DataFrame,
    column_name: str | None,
) -> JsonObject:
    """Return the panel's data. ``column_name`` defaults to the node's split column, or else to the best candidate."""
    if column_name not in candidates["attribute"].tolist():
        column_name = next(iter(candidates.sort_values("chosen", ascending=False, kind="stable")["attribute"]), None)
    path = next(visit.path for visit in traverse_tree(model.tree, model.schema.features) if visit.node == node_index)
    return {
        "rule": format_conjunction(path.values(), model.schema.features) if path else "All rows",
        "candidates": [
            {
                "attribute": row.attribute,
                "split": row.split,
                "gain": row.gain,
                "statistic": row.statistic,
                "pValueText": format_p_value(row.p_value),
            }
            for row in candidates.itertuples()
        ],
        "column": column_name
        and _serialize_column(backend, editable, node_index, column_name, model.resolve_target_class()),
    }


def _serialize_column(
    backend: InMemoryBackend, editable: EditableTree, node_index: int, column_name: str, target_index: int
) -> JsonObject:
    """Return a column's histogram at a node, with the node's split on it or else the best split."""
    tree, schema = editable.tree, editable.schema
    column_index = schema.get_column_index(column_name)
    column = schema.columns[column_index]
    node = backend.collect_node_rows(tree, schema.oblique_features, node_index)
    is_split_column = not tree.is_leaf[node_index] and tree.nodes["column"][node_index] == column_index
    stump = tree.extract_stump(node_index) if is_split_column else backend.find_best_split(node, column_index)
    split_arguments = serialize_split(stump, schema, 0)
    spec = editable.get_spec(node_index)
    conditions = get_branch_conditions(stump, schema.features, 0)
    values = np.asarray(backend.raw_dataset.values[column_index][node.rows], np.float64)
    weights = node.weights if len(node.weights) else np.ones(len(values))
    target_weights = weights * (backend.raw_dataset.labels[node.rows] == target_index)
    is_missing = np.isnan(values)
    column_data = {
        "name": column.name,
        "missingCounts": [weights[is_missing].sum(), target_weights[is_missing].sum()],
        "isSplitColumn": bool(is_split_column),
        # The branch that the user chose. A learned one is not sent, so that it is learned again for other cuts.
        "missingBranch": spec.gaps if is_split_column and spec else None,
    }
    values, weights, target_weights = values[~is_missing], weights[~is_missing], target_weights[~is_missing]

    if column.is_categorical:
        row_counts = np.bincount(values.astype(np.intp), weights, len(column.categories))
        target_counts = np.bincount(values.astype(np.intp), target_weights, len(column.categories))
        n_listed = min(np.count_nonzero(row_counts), MAX_CATEGORIES)
        listed_codes = np.sort(np.argsort(-row_counts, kind="stable")[:n_listed]).tolist()
        branch_codes = [condition.get_category_codes() for condition in conditions]
        return column_data | {
            "categories": [
                [code, format_value(code, column), row_counts[code], target_counts[code]] for code in listed_codes
            ],
            "hasMissingOnlyBranch": any(
                condition.includes_missing and not row_counts[codes].any()
                for condition, codes in zip(conditions, branch_codes, strict=True)
            ),
            "branchCodes": [codes[row_counts[codes] > 0].tolist() for codes in branch_codes],
        }
    finite_values = values[np.isfinite(values)]
    quantiles = [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION]
    low, high = np.quantile(finite_values, quantiles, method="nearest") if len(finite_values) else (0, 0)
    low, high = min([low, *stump.split_values]), max([high, *stump.split_values])
    bar_width = (high - low) / (N_BARS - 1) or 1.0
    if column.column_type is ColumnType.INTEGER:
        bar_width = float(np.ceil(bar_width))
    bar_indices = np.ceil((values.clip(low, high) - low) / bar_width - 1e-9).astype(np.intp)
    bar_counts = np.column_stack([np.bincount(bar_indices, weights), np.bincount(bar_indices, target_weights)])
    return column_data | {
        "hasMissingOnlyBranch": any(not condition.category_mask for condition in conditions),
        "isDate": column.column_type is ColumnType.DATE,
        "isInteger": column.column_type is ColumnType.INTEGER,
        "axisStart": low - bar_width,
        "barWidth": bar_width,
        "barCounts": bar_counts.tolist(),
        "cuts": list(map(str, split_arguments["cuts"])),
    }

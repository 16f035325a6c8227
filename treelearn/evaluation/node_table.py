"""The node table: one row per node, with its branch, counts, prediction, split and rates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_inputs
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.preprocessing import resolve_weight_scale
from treelearn.data.schema import Column, ColumnType
from treelearn.data.table_adapter import TableAdapter
from treelearn.evaluation.node_counts import RoutedRows, to_float_values
from treelearn.histogram.independence import compute_g_test
from treelearn.model.conditions import Condition, traverse_tree
from treelearn.model.expected_rates import compute_split_gains
from treelearn.model.formatting import decode_timestamp, format_condition
from treelearn.model.node_statistics import NodeStatistics
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import sum_subtrees
from treelearn.training.metadata import TrainingMetadata

type TableColumns = dict[str, np.ndarray | pd.Series]  # By name; each has one entry per node.

BRANCH_DTYPES = {
    "column": "str",
    "condition": "str",
    "lower": "float64",
    "upper": "float64",
    "categories": "object",
    "includes_missing": "boolean",
}


def build_node_table(
    model: TreeModel,
    metadata: TrainingMetadata,
    X: TableLike | None,
    y: ColumnLike | None,
    target_class: ClassLabel | None,
    values: str | Sequence[str] | None,
    sample_weight: ColumnLike | None,
) -> pd.DataFrame:
    """Implement `TreeClassifier.get_node_table`."""
    tree, schema = model.tree, model.schema
    class_index = model.resolve_target_class(target_class)
    statistics = model.statistics
    value_columns: TableColumns = {}
    if X is None:
        if y is not None or values is not None or sample_weight is not None:
            raise ValueError("y, values and sample_weight describe the rows of X, which is None. Pass X too.")
        weights = statistics.weights
        row_counts = weights if metadata.sample_weight_name is None else np.full(len(weights), np.nan)
    else:
        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
        table = TableAdapter(X)
        rows = RoutedRows(model, table, y, sample_weight)
        counts = sum_subtrees(tree.nodes, rows.count_classes())
        weights = counts.sum(axis=1)
        row_counts = sum_subtrees(tree.nodes, rows.sum_by_node(np.ones(table.n_rows)))
        _, observation_weight = resolve_weight_scale(X, rows.labels, sample_weight, metadata.weight_type)
        statistics = statistics.with_counts(counts[:, :-1], observation_weight)
        for name in [values] if isinstance(values, str) else () if values is None else values:
            value_columns |= _build_value_columns(model, rows, table.get_series(name))
    class_counts = statistics.counts if X is None or y is not None else np.full_like(statistics.counts, np.nan)
    columns = {
        **_build_structure_columns(model),
        "row_count": row_counts,
        "weight": weights,
        **{f"count_{name}": class_counts[:, k] for k, name in enumerate(schema.class_names)},
        **{f"probability_{name}": model.probabilities[:, k] for k, name in enumerate(schema.class_names)},
        "prediction": schema.classes[model.decisions],
        **_build_split_columns(model, metadata, statistics),
        **_build_rate_columns(model, statistics, class_index),
        **value_columns,
    }
    return pd.DataFrame(columns).rename_axis("node")


def extract_value_aggregates(node_table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return each node's sum and mean, of shape (n_nodes, 2), by the name of the value column."""
    names = [column.removeprefix("sum_") for column in node_table.columns if column.startswith("sum_")]
    return {name: node_table[[f"sum_{name}", f"mean_{name}"]].to_numpy() for name in names}


def _build_structure_columns(model: TreeModel) -> TableColumns:
    """Describe each node's position, and the branch that leads to it from its parent."""
    tree, features = model.tree, model.schema.features
    visits = sorted(traverse_tree(tree, features), key=lambda visit: visit.node)
    branches = [
        _describe_branch(condition, features[condition.column]) if condition else {} for _, _, condition, _ in visits
    ]
    has_date_split = any(features[index].column_type is ColumnType.DATE for index in model.used_features)
    dtypes = BRANCH_DTYPES | ({"lower": "object", "upper": "object"} if has_date_split else {})
    return {
        "parent": pd.Series([None, *tree.parents[1:].tolist()], dtype="Int64"),
        "depth": np.array([visit.depth for visit in visits], np.int64),
        "is_leaf": tree.is_leaf,
        **{name: pd.Series([branch.get(name) for branch in branches], dtype=dtype) for name, dtype in dtypes.items()},
    }


def _describe_branch(condition: Condition, feature: Column) -> dict[str, object]:
    branch: dict[str, object] = {
        "column": feature.name,
        "condition": format_condition(condition, feature),
        "includes_missing": condition.includes_missing,
    }
    if feature.is_categorical or not condition.category_mask:  # An empty tuple also marks a branch with no numbers.
        return branch | {"categories": tuple(feature.categories[code] for code in condition.get_category_codes())}
    for name, bound in (("lower", condition.low), ("upper", condition.high)):
        if bound is not None:
            branch[name] = decode_timestamp(bound, feature) if feature.column_type is ColumnType.DATE else bound
    return branch


def _build_split_columns(model: TreeModel, metadata: TrainingMetadata, statistics: NodeStatistics) -> TableColumns:
    """Describe each node's own split. The entries of a leaf are NaN."""
    tree, evidence = model.tree, model.evidence
    if evidence is None:
        # The counts alone give no adjusted p-value. They give the statistic if each is known to be a number of rows.
        evidence = np.full((len(tree.nodes), 3), np.nan)
        if metadata.weight_per_observation == 1 and metadata.sample_weight_name is None and not metadata.has_groups:
            for node in np.flatnonzero(~tree.is_leaf).tolist():
                evidence[node, :2] = compute_g_test(
                    tree.counts[tree.get_children(node)], np.ones(tree.counts.shape[1])
                )[:2]
    names = [
        None if is_leaf else model.schema.features[index].name
        for index, is_leaf in zip(tree.nodes["column"].tolist(), tree.is_leaf.tolist(), strict=True)
    ]
    return {
        "split_column": pd.Series(names, dtype="str"),
        "gain": compute_split_gains(tree, statistics.counts),
        "statistic": evidence[:, 0],
        "degrees_of_freedom": evidence[:, 1],
        "p_value": np.exp(evidence[:, 2]),
    }


def _build_rate_columns(model: TreeModel, statistics: NodeStatistics, class_index: int) -> TableColumns:
    """Return the rates of one class. A node without labeled rows has the estimate and interval from training."""
    has_labels = statistics.weights[:, None] > 0
    ci_low, ci_high = np.where(has_labels, statistics.compute_intervals(), model.statistics.compute_intervals())
    return {
        "rate_class": model.schema.classes[np.full(len(ci_low), class_index)],
        "rate": statistics.rates[:, class_index],
        "expected_rate": statistics.expected_rates[:, class_index],
        "ci_low": ci_low[:, class_index],
        "ci_high": ci_high[:, class_index],
    }


def _build_value_columns(model: TreeModel, rows: RoutedRows, column: pd.Series) -> TableColumns:
    """Return the weighted sum and mean of `column` at each node, without its missing values."""
    numbers = to_float_values(column, f"The column {column.name!r} in values")
    weights = np.where(np.isnan(numbers), 0, rows.weights)
    sums = sum_subtrees(model.tree.nodes, rows.sum_by_node(weights * np.where(weights > 0, numbers, 0)))
    with np.errstate(invalid="ignore"):
        means = sums / sum_subtrees(model.tree.nodes, rows.sum_by_node(weights))
    return {f"sum_{column.name}": sums, f"mean_{column.name}": means}

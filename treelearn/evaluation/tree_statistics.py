"""Statistics of a fitted tree: feature importances, decision paths, the pruning path and pruned subtrees."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from treelearn.data.schema import Column, ColumnType
from treelearn.model.predictor import RoutingResult, TreeModel
from treelearn.model.routing import route_fractional_rows, sum_subtrees
from treelearn.model.tree import CATEGORICAL_SPLIT, STOP, Tree
from treelearn.training.forced_splits.editable_tree import EditableTree
from treelearn.training.forced_splits.specification import ForcedSplitSpec
from treelearn.training.metadata import ValidationCurve
from treelearn.training.pruning.cost_complexity import (
    compute_effective_alphas,
    prune_to_leaf_count,
    sum_leaves_by_alpha,
)
from treelearn.training.pruning.losses import NodeLosses

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


def _compute_reducible_losses(tree: Tree, compute_losses: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return each node's loss, minus the loss of the rows that terminate at internal nodes of its subtree.

    Those rows reach no child, so no split can reduce their loss.
    """
    internal_counts = tree.terminal_counts * ~tree.is_leaf[:, None]
    if not internal_counts.any():
        return compute_losses(tree.counts)
    internal_losses = compute_losses(np.vstack([tree.counts[:1], internal_counts]))[1:]
    return compute_losses(tree.counts) - sum_subtrees(tree.nodes, internal_losses)


def compute_feature_importances(model: TreeModel, criterion: int) -> np.ndarray:
    """Return each column's fraction of the total decrease in impurity. ``criterion`` is a code from `CRITERIA`."""
    tree = model.tree
    n_columns = len(model.schema.columns)
    losses = NodeLosses(model.costs.class_weights)
    impurities = _compute_reducible_losses(tree, lambda counts: losses.compute_weighted_impurities(counts, criterion))
    child_impurities = np.bincount(tree.parents[1:], impurities[1:], len(impurities))
    decreases = (impurities - child_impurities).clip(0) * ~tree.is_leaf
    importances = np.bincount(tree.nodes["column"], decreases, len(model.schema.features))
    for index in range(n_columns, len(importances)):  # An oblique feature's importance is divided among its columns.
        term_columns = model.schema.get_input_columns([index])
        importances[term_columns] += importances[index] / len(term_columns)
    importances = importances[:n_columns]
    return importances / (importances.sum() or 1.0)


def count_empty_leaves(model: TreeModel) -> int:
    """Count the branches of multiway splits whose category is declared, but has no training rows at the node."""
    nodes = model.tree.nodes
    multiway_nodes = nodes[(nodes["split_type"] == CATEGORICAL_SPLIT) & (nodes["other_branch"] == STOP)]
    n_categories = np.array([len(feature.categories) for feature in model.schema.features])
    return int((n_categories[multiway_nodes["column"]] - multiway_nodes["n_split_values"]).sum())


def build_decision_path(model: TreeModel, routing: RoutingResult) -> csr_matrix:
    """Return a sparse indicator matrix of shape (n_rows, n_nodes), with a 1 for each node that a row visits."""
    from scipy.sparse import csr_matrix

    parents = model.tree.parents
    rows, nodes, _ = route_fractional_rows(model.tree, routing.values, routing.terminal_nodes)
    visits = [(rows, nodes)]
    while nodes.any():
        rows, nodes = rows[nodes > 0], parents[nodes[nodes > 0]]
        visits.append((rows, nodes))
    rows, nodes = np.concatenate(visits, axis=1)
    return csr_matrix(
        (np.ones(len(rows), np.bool_), (rows, nodes)), (len(routing.terminal_nodes), len(parents))
    ).astype(np.int64)


def prune_model(model: TreeModel, max_leaves: int, forced_splits: ForcedSplitSpec | None) -> TreeModel:
    """Return the subtree of minimum training loss with at most ``max_leaves`` leaves. Forced splits are pruned last."""
    if max_leaves >= model.tree.n_leaves:
        return model
    compute_risks = NodeLosses(model.costs.class_weights, model.costs.matrix).compute_default_risks
    if model.surrogate_counts is None:
        risks = _compute_reducible_losses(model.tree, compute_risks)
    else:  # A surrogate is pruned by the black box's probabilities.
        risks = compute_risks(model.surrogate_counts)
    is_forced = (
        EditableTree.from_tree(model.schema, model.tree, forced_splits).protected_splits if forced_splits else None
    )
    return model.with_pruned_tree(prune_to_leaf_count(model.tree, risks, max_leaves, protected_splits=is_forced)[0])


def build_pruning_path(model: TreeModel, curve: ValidationCurve | None) -> pd.DataFrame:
    """Tabulate the losses per row for each tree size on the cost-complexity path (Breiman et al., 1984).

    If ``curve`` is None, pruning was not cross-validated: the path is computed from the tree, without held-out losses.
    """
    tree = model.tree
    if curve is None:
        losses = NodeLosses(model.costs.class_weights, model.costs.matrix)
        node_alphas = compute_effective_alphas(tree, _compute_reducible_losses(tree, losses.compute_default_risks))
        ccp_alphas = np.unique(node_alphas)
        node_errors, _, node_log_losses = losses.compute_validation_losses(tree.counts, tree.counts)
        node_terms = np.array([np.ones(len(node_alphas)), node_errors, node_log_losses])
        leaf_counts, errors, log_losses = sum_leaves_by_alpha(tree, node_alphas, node_terms, ccp_alphas)
        # Rows that terminate at an internal node add their loss for as long as that node is not pruned.
        internal_counts = tree.terminal_counts * ~tree.is_leaf[:, None]
        internal_losses = losses.compute_validation_losses(tree.counts, internal_counts) @ (
            node_alphas[:, None] > ccp_alphas
        )
        totals = {"training_error": errors + internal_losses[0], "training_log_loss": log_losses + internal_losses[2]}
    else:
        leaf_counts = curve.leaf_counts
        totals = {"training_error": curve.training_errors}
        for index, name in enumerate(("held_out_error", "held_out_brier", "held_out_log_loss")):
            totals[name] = curve.losses[index]
            if curve.standard_errors is not None:
                totals[f"{name}_se"] = curve.standard_errors[index]
    table = pd.DataFrame(totals) / (curve.total_weight if curve else tree.counts[0].sum())
    return table.groupby(pd.Index(leaf_counts.round().astype(int), name="leaves")).mean().reset_index()


def build_schema_table(model: TreeModel) -> pd.DataFrame:
    """Implement `TreeClassifier.columns_`: the inferred schema, with one row per column."""
    used_indices = set(model.input_columns)
    records = [
        {
            "kind": column.column_type.value,
            "categories": len(column.categories),
            "gaps": column.has_missing_values and column.column_type is not ColumnType.IDENTIFIER,
            "used": index in used_indices,
            "note": column.note or "",
        }
        for index, column in enumerate(model.schema.columns)
    ]
    return pd.DataFrame(records, pd.Index(model.schema.names, name="column"))


def summarize_columns(model: TreeModel, X: pd.DataFrame) -> pd.DataFrame:
    """Return one row per column, with its inferred type. If `X` is a Dask DataFrame, its values are not inspected."""
    is_in_memory = isinstance(X, pd.DataFrame)

    def describe_type(column: Column) -> str:
        if is_in_memory and column.has_missing_values and X[column.name].isna().all():
            return "empty"
        if column.column_type is ColumnType.IDENTIFIER:
            is_free_text = is_in_memory and X[column.name].head(100).astype("string").str.count(" ").median() >= 3
            return f"{'free text' if is_free_text else 'identifier'}, excluded"
        if column.is_categorical:
            return f"{column.column_type.value} ({len(column.categories):,} values)"
        return column.column_type.value

    table = build_schema_table(model).drop(columns="categories").reset_index()
    table = table.assign(kind=list(map(describe_type, model.schema.columns)))
    return table if table["note"].any() else table.drop(columns="note")

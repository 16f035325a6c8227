"""The statistic and the adjusted p-value of every split of a tree."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from treelearn.data.design_effects import MIN_DESIGN_EFFECT
from treelearn.data.schema import Schema
from treelearn.data.weights import get_weight
from treelearn.histogram.binning import BinnedDataset, read_category_bin
from treelearn.histogram.significance import (
    ENTRY_CUTS,
    ENTRY_GROUPS,
    FIXED_SPLIT,
    ROW_CUTS,
    compute_split_evidence,
)
from treelearn.model.routing import count_terminal_classes, sum_subtrees
from treelearn.model.tree import CATEGORICAL_SPLIT, Tree
from treelearn.runtime.jit import i64, jit_kernel, jit_no_alloc
from treelearn.training.chaid import CHAIDConfig

if TYPE_CHECKING:
    from treelearn.training.backend import TrainingBackend

MAX_ELEMENTS_PER_PASS = 1 << 22


class EntryTables(NamedTuple):
    """The layout, in one flat array, of the table of each node's rows by the entries of the feature that it splits on.

    A table of categories has one column per class. A table of bins has a single column, the total weight.
    """

    starts: np.ndarray  # The offset of each node's table, followed by the size of the array.
    is_categorical: np.ndarray


def compute_tree_evidence(
    backend: TrainingBackend, schema: Schema, tree: Tree, is_forced: np.ndarray | None = None
) -> np.ndarray:
    """Return `TreeModel.evidence` for ``tree``, which has decoded thresholds and the class counts of ``backend``.

    A forced split is adjusted as if it had been searched for, because it may have been chosen by inspecting the data.
    """
    nodes, n_classes, is_split = tree.nodes, tree.counts.shape[1], ~tree.is_leaf
    is_oblique = nodes["column"] >= len(schema.columns)
    columns = np.where(is_oblique, 0, nodes["column"])
    spaces = backend.params.feature_configs["search_space"][columns]
    if is_forced is not None:
        spaces[is_forced & (spaces == FIXED_SPLIT)] = ROW_CUTS
    spaces[is_oblique] = ROW_CUTS
    is_categorical = nodes["split_type"] == CATEGORICAL_SPLIT
    spaces[is_categorical] = ENTRY_GROUPS
    scales = backend.rows.design.class_scales / _compute_design_effects(backend, schema, tree)[:, None]
    log_factors = np.full(len(nodes), np.log(backend.rows.n_searched_columns))
    # Each term selects a column, and multiplies the partitions that a hyperplane can make by at most twice the rows.
    for node in np.flatnonzero(is_oblique):
        combination = schema.features[nodes["column"][node]].linear_combination
        n_terms = len(combination.terms) if combination else 1
        log_factors[node] = n_terms * (log_factors[node] + np.log(2 + 2 * tree.counts[node] @ scales[node]))

    n_categories = np.array([len(column.categories) + 1 for column in schema.columns])
    sizes = np.where(is_categorical, n_categories[columns] * n_classes, backend.data.n_bins[columns])
    needs_bins = (spaces == ENTRY_CUTS) | backend.params.feature_configs["has_missing_values"][columns]
    sizes *= is_split & ~is_oblique & (is_categorical | needs_bins)
    passes = (sizes.cumsum() - sizes) // MAX_ELEMENTS_PER_PASS
    evidence = np.full((len(nodes), 4), np.nan)
    for index in range(passes[-1] + 1):
        is_included = (passes == index) & is_split
        tables = EntryTables(starts=np.append(0, (sizes * is_included).cumsum()), is_categorical=is_categorical)
        counts = backend.count_entries(schema, tree, tables) if tables.starts[-1] else np.empty(0)
        if isinstance(backend.config, CHAIDConfig):
            for node in np.flatnonzero(is_included):
                entries = counts[tables.starts[node] : tables.starts[node + 1]]
                evidence[node, :3] = backend.config.test_split(backend, tree, int(node), entries)
        else:
            _test_splits(tree, is_included, tables, counts, scales, spaces, log_factors, evidence)
        # Entry 0 of a table counts the missing values. A column without a table has none.
        missing_stops = np.minimum(tables.starts[:-1] + np.where(is_categorical, n_classes, 1), tables.starts[1:])
        start_ranks, stop_ranks = np.flatnonzero(counts).searchsorted([tables.starts[:-1], missing_stops])
        evidence[is_included, 3] = ((start_ranks == stop_ranks) & ~is_oblique)[is_included]
    return evidence


def _compute_design_effects(backend: TrainingBackend, schema: Schema, tree: Tree) -> np.ndarray:
    """Return the factor by which observations of more than the typical weight inflate the statistic of each split.

    A smaller branch contributes more of the statistic's variance, and so does a class that is rarer at the node.
    """
    if backend.params.settings.max_design_effect <= MIN_DESIGN_EFFECT or tree.n_leaves == 1:
        return np.ones(len(tree.nodes))
    design, sample, relative_units = backend.rows.design, backend.rows.sample, backend.rows.relative_units
    values, rows = backend.build_feature_matrix(schema.oblique_features), sample.rows.astype(np.uint32)
    parents, counts = tree.parents[1:], tree.counts * design.class_scales
    totals = counts.sum(axis=1)
    # The squared Pearson residual of an observation of each class, at the parent of each node.
    residuals = (totals[parents, None] / counts[parents].clip(1e-100) - 1) * design.class_scales

    def sum_residuals(weights: np.ndarray) -> np.ndarray:
        terminal_counts = count_terminal_classes(tree, values, backend.data.labels, weights, rows)
        return (sum_subtrees(tree.nodes, terminal_counts)[1:] * residuals).sum(axis=1)

    variances, typical_variances = sum_residuals(sample.weights * relative_units), sum_residuals(sample.weights.copy())
    branch_effects = np.divide(variances, typical_variances, out=np.ones(len(parents)), where=typical_variances > 0)
    contributions = (1 - totals[1:] / totals[parents].clip(1e-100)) * branch_effects
    effects = np.bincount(parents, contributions, len(totals)) / (tree.nodes["n_children"] - 1).clip(1)
    return np.where(effects > MIN_DESIGN_EFFECT, effects, 1.0)


def count_node_entries(
    data: BinnedDataset, tree: Tree, tables: EntryTables, rows: np.ndarray, nodes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fill ``tables`` with ``rows``, which terminate at ``nodes``. The result is additive across partitions."""
    counts = np.zeros(tables.starts[-1])
    # Link each node to its nearest ancestor that has a table, so that the others cost nothing.
    parents, has_table = tree.parents, tables.starts[:-1] < tables.starts[1:]
    for level in () if has_table[parents[1:]].all() else tree.levels[1:]:
        parents[level] = np.where(has_table[parents[level]], parents[level], parents[parents[level]])
    _accumulate_entries(data, tree, tables, parents, rows.astype(np.uint32), nodes.astype(np.int32), weights, counts)
    return counts


@jit_no_alloc
def _accumulate_entries(
    data: BinnedDataset,
    tree: Tree,
    tables: EntryTables,
    parents: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    for i in range(len(rows)):
        row, node = rows[i], i64(nodes[i])
        while node >= 0:
            start, column = tables.starts[node], i64(tree.nodes[node].column)
            if start < tables.starts[node + 1]:
                if tables.is_categorical[node]:
                    index = (
                        i64(read_category_bin(data.addresses, column, row)) * tree.counts.shape[1] + data.labels[row]
                    )
                else:
                    index = i64(data.codes[row, column])
                counts[start + index] += get_weight(weights, i)
            node = parents[node]


@jit_kernel
def _test_splits(
    tree: Tree,
    is_included: np.ndarray,
    tables: EntryTables,
    counts: np.ndarray,
    class_scales: np.ndarray,
    search_spaces: np.ndarray,
    log_factors: np.ndarray,
    evidence: np.ndarray,
) -> None:
    for node in range(len(is_included)):
        if is_included[node]:
            entries = counts[tables.starts[node] : tables.starts[node + 1]]
            entry_counts = entries.reshape(-1, class_scales.shape[1] if tables.is_categorical[node] else 1)
            first_child = tree.nodes[node].first_child
            branch_counts = tree.counts[first_child : first_child + tree.nodes[node].n_children]
            evidence[node, 0], evidence[node, 1], evidence[node, 2] = compute_split_evidence(
                branch_counts, entry_counts, class_scales[node], i64(search_spaces[node]), log_factors[node]
            )

"""Class histograms of each split's feature over the rows that reach its node."""

from typing import NamedTuple

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.schema import Column, ColumnType
from treelearn.model.conditions import Condition, get_branch_conditions
from treelearn.model.formatting import decode_timestamp, format_condition, format_number, format_value
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import find_terminal_nodes, route_fractional_rows, sum_subtrees
from treelearn.model.tree import Tree

N_BARS = 20
OUTLIER_FRACTION = 0.005  # This fraction of the values in each tail is clipped into the outermost bar.


class NodeDistribution(NamedTuple):
    """The class histogram of a split's feature at one node."""

    branch_counts: list[np.ndarray]  # One array of shape (n_bars, n_classes) per branch that has bars.
    range_labels: tuple[str, str] | None  # The axis limits of a numeric feature.
    threshold_labels: list[str]  # One per pair of adjacent `branch_counts` of a numeric feature.
    category_labels: list[str]  # One per bar of a categorical feature.
    missing_counts: np.ndarray | None  # Class counts of the rows with a missing value; None if there are none.


def compute_node_distributions(
    model: TreeModel, dataset: Dataset, nodes: np.ndarray, min_rows: int = 1
) -> dict[int, NodeDistribution]:
    """Return the distribution at each of `nodes`, omitting those with fewer than `min_rows` known values."""
    tree = model.tree
    features = model.schema.features
    row_indices, terminal_nodes, row_weights = route_fractional_rows(
        tree, dataset.values, find_terminal_nodes(tree, dataset.values)
    )
    if len(dataset.weights):
        row_weights = row_weights * dataset.weights[row_indices]
    positions, subtree_sizes = _compute_preorder(tree)
    order = np.argsort(positions[terminal_nodes], kind="stable")  # The rows of each subtree become contiguous.
    offsets = np.searchsorted(positions[terminal_nodes[order]], np.arange(len(positions) + 1))
    distributions = {}
    for node in nodes.tolist():
        instances = order[offsets[positions[node]] : offsets[positions[node] + subtree_sizes[node]]]
        feature_index = int(tree.nodes["column"][node])
        feature = features[feature_index]
        values = np.asarray(dataset.values[feature_index][row_indices[instances]], np.float64)
        labels = dataset.labels[row_indices[instances]]
        weights = row_weights[instances]
        is_known = np.isfinite(values) & (weights > 0) & ((values >= 0) | feature.is_numeric)
        if is_known.sum() < min_rows:
            continue
        is_missing = np.isnan(values)
        missing_counts = np.bincount(labels[is_missing], weights[is_missing], dataset.n_classes)

        if feature.is_numeric:
            thresholds = tree.split_values[tree.get_split_value_slice(node)]
            bar_indices, branch_bars, range_labels = _bin_numeric_values(values[is_known], thresholds, feature)
            branches = [branch for branch, bars in enumerate(branch_bars) if len(bars)]
            threshold_labels = [_format_threshold(thresholds[branch], feature) for branch in branches[:-1]]
            category_labels = []
        else:
            bar_indices = values[is_known].astype(np.int64)
            branch_codes = [condition.get_category_codes() for condition in get_branch_conditions(tree, features, node)]
            branch_bars = _select_frequent_categories(bar_indices, branch_codes, feature)
            range_labels, threshold_labels = None, []
            category_labels = [format_value(code, feature) for codes in branch_bars for code in codes]
        counts = np.zeros((bar_indices.max() + sum(map(len, branch_bars)) + 1, dataset.n_classes))
        np.add.at(counts, (bar_indices, labels[is_known]), weights[is_known])
        distributions[node] = NodeDistribution(
            branch_counts=[counts[bars] for bars in branch_bars if len(bars)],
            range_labels=range_labels,
            threshold_labels=threshold_labels,
            category_labels=category_labels,
            missing_counts=missing_counts if missing_counts.any() else None,
        )
    return distributions


def _compute_preorder(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's position in depth-first preorder, and the number of nodes in its subtree."""
    sizes = sum_subtrees(tree.nodes, np.ones(len(tree.nodes))).astype(np.int64)
    parents, preceding_sizes = tree.parents, sizes.cumsum() - sizes
    positions = np.append(0, 1 + preceding_sizes[1:] - preceding_sizes[tree.nodes["first_child"][parents[1:]]])
    for level in tree.levels[1:]:
        positions[level] += positions[parents[level]]
    return positions, sizes


def _bin_numeric_values(
    values: np.ndarray, thresholds: np.ndarray, feature: Column
) -> tuple[np.ndarray, list[np.ndarray], tuple[str, str]]:
    """Bin `values` into equal-width bars, aligned so that one bar's upper edge is the first threshold.

    Return each value's bar index, each branch's bar indices, and the labels of the axis limits.
    """
    low, high = np.quantile(values, [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION], method="nearest")
    if len(thresholds):
        low = min(low, max(thresholds[0], values.min()))
        high = max(high, values[values > thresholds[-1]].min(initial=values.max()))
    bar_width = high / (N_BARS - 1) - low / (N_BARS - 1) or 0.001 * abs(low) or 1.0
    if feature.column_type is ColumnType.INTEGER:
        bar_width = np.ceil(bar_width)
    origin = np.clip(thresholds[0], low, high) if len(thresholds) else low
    value_offsets = np.ceil(values.clip(low, high) / bar_width - origin / bar_width - 1e-9).astype(np.int64)
    bar_offsets = np.arange(value_offsets.min(), value_offsets.max() + 1)
    bar_branches = np.searchsorted(thresholds, origin + (bar_offsets - 0.5) * bar_width)
    branch_bars = [np.flatnonzero(bar_branches == branch) for branch in range(len(thresholds) + 1)]
    low_label = ("≤ " if values.min() < low else "") + _format_axis_limit(low, bar_width, feature)
    high_label = ("≥ " if values.max() > high else "") + _format_axis_limit(high, bar_width, feature)
    return value_offsets - value_offsets.min(), branch_bars, (low_label, high_label)


def _select_frequent_categories(
    row_codes: np.ndarray, branch_codes: list[np.ndarray], feature: Column
) -> list[np.ndarray]:
    """Return the sorted codes of each branch's most frequent categories, at most `N_BARS` in total."""
    frequencies = np.bincount(row_codes, minlength=len(feature.categories))
    max_bars = max(N_BARS // len(branch_codes), 1)
    observed_codes = [codes[frequencies[codes] > 0] for codes in branch_codes[:N_BARS]]
    return [np.sort(codes[np.argsort(-frequencies[codes], kind="stable")[:max_bars]]) for codes in observed_codes]


def _format_threshold(threshold: float, feature: Column) -> str:
    """Format `threshold` as the edge labels do, without the comparison operator."""
    condition = Condition(column=0, high=float(threshold))
    return format_condition(condition, feature._replace(is_binary=False), include_name=False).lstrip("≤< ")


def _format_axis_limit(value: float, bar_width: float, feature: Column) -> str:
    """Round `value`, which is that of a single row, to the first significant digit of `bar_width`."""
    if feature.column_type is ColumnType.DATE:
        return str(decode_timestamp(value, feature))[:10]
    return format_number(round(float(value), -int(np.floor(np.log10(bar_width)))))

"""The report's amounts: the sums of the value columns by node, and the campaign's totals by segment."""

import warnings
from numbers import Real

import numpy as np

from treelearn.data.table_adapter import TableAdapter
from treelearn.evaluation.node_counts import RoutedRows
from treelearn.evaluation.node_table import build_node_table, extract_value_aggregates
from treelearn.evaluation.profit import CampaignRows, compute_profits, is_training_table
from treelearn.model.formatting import format_row_count
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import sum_subtrees
from treelearn.plots.diagram_rows import format_aggregate
from treelearn.plots.report.contents import ReportContents
from treelearn.plots.report.tree_data import JsonObject
from treelearn.training.metadata import TrainingMetadata


def serialize_value_columns(
    model: TreeModel, display_names: dict[str, str], metadata: TrainingMetadata, contents: ReportContents
) -> list[JsonObject]:
    """Return each column in `contents.values`, with its formatted aggregates by node. A withheld node has None."""
    if contents.values is None:
        return []
    X, _, sample_weight = contents.table
    table = TableAdapter(X)
    node_table = build_node_table(model, metadata, X, None, None, contents.values, sample_weight)
    rows = RoutedRows(model, table, None, sample_weight)
    columns = []
    for name, pairs in extract_value_aggregates(node_table).items():
        sums, means = pairs.T
        if not np.isfinite(sums).all():
            raise ValueError(f"The values column {name!r} is infinite in some rows. Replace those entries.")
        row_weights = rows.weights * table.get_series(name).notna().to_numpy()
        weights = sum_subtrees(model.tree.nodes, rows.sum_by_node(row_weights))
        is_withheld = _find_withheld_nodes(model.tree.parents, rows.sum_by_node(row_weights > 0))
        aggregates = [
            None
            if is_withheld[node]
            else {
                "sortKey": float(sums[node]),
                "sum": format_aggregate(sums[node]),
                "rowTotal": format_row_count(weights[node]),
                "mean": format_aggregate(means[node]),
            }
            for node in node_table.index
        ]
        columns.append({"name": display_names.get(name, name), "aggregates": aggregates})
    return columns


def _find_withheld_nodes(parents: np.ndarray, terminal_row_counts: np.ndarray) -> np.ndarray:
    """Return a mask of the nodes whose sum, minus the sums that are shown below them, would be one row's value."""
    remaining_counts = terminal_row_counts.copy()  # The rows in each subtree that no sum shown below it includes.
    is_withheld = np.zeros(len(parents), bool)
    for node in reversed(range(len(parents))):  # A child's index exceeds its parent's.
        is_withheld[node] = 0 < round(remaining_counts[node], 9) <= 1
        if node and is_withheld[node]:
            remaining_counts[parents[node]] += remaining_counts[node]
    return is_withheld


def serialize_campaign(model: TreeModel, display_names: dict[str, str], contents: ReportContents) -> JsonObject | None:
    """Return the segment totals, from which the page computes the profits for any contact cost and success rate."""
    if (settings := contents.campaign) is None:
        return None
    X, y, sample_weight = contents.table
    if not contents.held_out or is_training_table(model, X, y, sample_weight):
        y = None  # The profit realized on training rows would be optimistic.
    rows = CampaignRows(model, X, y, settings.value, contents.target_class, sample_weight)
    totals = rows.sum_segments()
    compute_profits(totals, settings.contact_cost, settings.success_rate)  # Validates the two settings.
    has_labels = bool(rows.is_labeled.all())  # Otherwise, the realized profit would be partly a forecast.
    if isinstance(settings.value, Real):
        value_text, discloses_row = f"{settings.value:,.15g}", False
    else:
        name = settings.value if isinstance(settings.value, str) else "value"
        value_text = f"that row’s {display_names.get(name, name)}"
        # The realized profit divides each segment's sum between the target class and the other classes.
        groups = 2 * rows.nodes + (has_labels & (rows.labels == rows.class_index))
        discloses_row = bool((np.bincount(groups, rows.weights * rows.values != 0) == 1).any())
    if discloses_row:
        warnings.warn(
            "The report discloses the value of individual rows, because a campaign total comes from one row. "
            "To share the report, pass one number as value (--value).",
            stacklevel=4,
        )
    return {
        "contactCost": float(settings.contact_cost),
        "successRate": float(settings.success_rate),
        "valueText": value_text,
        "disclosesRow": discloses_row,
        "hasLabels": has_labels,
        "segments": [
            {
                "node": segment.Index,
                "rowCount": segment.row_count,
                "expectedRate": segment.expected_rate,
                "meanValue": segment.mean_value,
                "expectedValue": segment.expected_value,
                "valueAtRisk": segment.value_at_risk if has_labels else segment.expected_value,
                "isExcluded": segment.is_excluded,
            }
            for segment in totals.itertuples()
        ],
    }

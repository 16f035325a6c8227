"""Tables of fitted bins, optionally compared with new data."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from treelearn.data.encoding import encode_table
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.schema import ColumnType, Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import are_integer_weights, check_weights
from treelearn.discretizers.bins import ColumnBins
from treelearn.discretizers.constraints import classify_trend, compute_woe_and_iv, to_one_vs_rest
from treelearn.evaluation.drift import compute_psi_terms
from treelearn.evaluation.node_counts import encode_optional_labels

UNSEEN_BIN_LABEL = "never seen"


def count_rows_by_bin(
    schema: Schema,
    bins_by_column: Mapping[int, ColumnBins],
    X: TableLike | None,
    y: ColumnLike | None,
    sample_weight: ColumnLike | None,
) -> dict[int, np.ndarray]:
    """Return, by column index, the weighted counts of ``X`` with shape (n_bins + 1, n_classes + 1).

    The last row counts unseen categories, and the last column counts unlabeled rows. Without ``X``, the dict is empty.
    """
    if X is None:
        if y is not None or sample_weight is not None:
            raise ValueError("y and sample_weight require X. Pass X too.")
        return {}
    table = TableAdapter(X)
    if not table.n_rows:
        raise ValueError("X has no rows to count.")
    n_classes = len(schema.classes)
    labels = encode_optional_labels(schema, y if n_classes > 1 else None, table.n_rows)
    weights = None if sample_weight is None else check_weights(sample_weight, table.n_rows)
    if weights is not None:  # As in training, weights with a mean below 1 are rescaled to a mean of 1.
        weights = weights / min(weights[weights > 0].mean(), 1.0)
    values = encode_table(table, schema, list(bins_by_column))
    counts_by_column = {}
    for index, bins in bins_by_column.items():
        n_bins = len(bins.counts)
        codes = bins.assign_bins(values[index], np.empty(table.n_rows)).astype(np.intp)
        codes[np.flatnonzero(bins.get_unseen_mask(values[index]))] = n_bins
        counts = np.bincount(codes * (n_classes + 1) + labels, weights, (n_bins + 1) * (n_classes + 1))
        counts_by_column[index] = counts.reshape(-1, n_classes + 1)
    return counts_by_column


def build_bin_table(bins: ColumnBins, class_names: list[str], new_counts: np.ndarray | None) -> pd.DataFrame:
    """Implement `Discretizer.table`. The bins of missing values and unseen categories are omitted if empty."""
    counts = np.vstack([bins.counts, np.zeros(len(class_names))])
    counts = counts.astype(np.int64) if are_integer_weights(counts) else counts
    bin_sizes = counts.sum(axis=1)
    is_listed = (bin_sizes > 0) | (np.arange(len(bin_sizes)) < len(bin_sizes) - 2)
    columns: dict[str, object] = {"bin": [*bins.labels, UNSEEN_BIN_LABEL]}
    if bins.column.is_numeric:
        extra_edges = [*bins.special_values, np.nan, np.nan]  # Missing values and unseen categories have no edges.
        columns["lower"] = bins.decode_values(np.concatenate([[-np.inf], bins.cuts, extra_edges]))
        columns["upper"] = bins.decode_values(np.concatenate([bins.cuts, [np.inf], extra_edges]))
    columns |= {"rows": bin_sizes, "share": bin_sizes / bin_sizes.sum()}
    if len(class_names) > 1:
        columns |= {f"count_{name}": counts[:, index] for index, name in enumerate(class_names)}
        columns |= _compute_rate_columns("rate", counts, class_names)
    if bins.event_class is not None:
        columns["woe"], columns["iv"] = (np.append(terms, 0.0) for terms in bins.woe_and_iv)
    if new_counts is not None:
        new_sizes = new_counts.sum(axis=1)
        is_listed |= new_sizes > 0
        columns["new_rows"] = new_sizes
        columns["new_share"] = new_sizes / new_sizes.sum()
        columns["psi"] = compute_psi_terms(bin_sizes, new_sizes)
        if new_counts[:, :-1].any():
            columns |= _compute_rate_columns("new_rate", new_counts[:, :-1], class_names)
    return pd.DataFrame(columns).rename_axis("code")[is_listed]


def summarize_bins(bins_by_column: Mapping[int, ColumnBins], new_counts: Mapping[int, np.ndarray]) -> pd.DataFrame:
    """Implement `Discretizer.summary`. ``new_counts`` is the result of `count_rows_by_bin`."""
    records = {}
    for index, bins in bins_by_column.items():
        if bins.column.column_type is ColumnType.IDENTIFIER:
            continue
        bin_sizes = bins.counts.sum(axis=1)
        n_bins = len(bin_sizes) if bin_sizes[-1] else len(bin_sizes) - 1  # An empty missing-value bin is not counted.
        record: dict[str, object] = {"bins": n_bins, "iv": np.nan, "trend": ""}
        if bins.event_class is not None:
            nonempty_bins = np.flatnonzero(bin_sizes[: bins.n_regular_bins])
            if bins.column.column_type is ColumnType.ORDERED:  # User-specified groups may be listed in any order.
                nonempty_bins = np.array(sorted(nonempty_bins, key=bins.category_groups.__getitem__), np.intp)
            trend = classify_trend(bins.counts[nonempty_bins, bins.event_class] / bin_sizes[nonempty_bins])
            record |= {
                "iv": bins.woe_and_iv[1].sum(),
                "trend": "" if bins.column.column_type is ColumnType.CATEGORY else trend,
            }
        if index in new_counts:
            record["psi"] = compute_psi_terms(np.append(bin_sizes, 0), new_counts[index].sum(axis=1)).sum()
            if (
                bins.event_class is not None
                and (binary_counts := to_one_vs_rest(new_counts[index][:, :-1], bins.event_class)).any()
            ):
                class_totals = binary_counts.sum(axis=0)
                record["new_iv"] = (
                    compute_woe_and_iv(binary_counts, class_totals)[1].sum() if class_totals.all() else np.nan
                )
        records[bins.column.name] = record
    table = pd.DataFrame.from_dict(records, "index", columns=None if records else ["bins", "iv", "trend"])
    return table.rename_axis("column").sort_values("iv", ascending=False, kind="stable")


def _compute_rate_columns(prefix: str, counts: np.ndarray, class_names: list[str]) -> dict[str, np.ndarray]:
    bin_sizes = counts.sum(axis=1)
    denominators = np.where(bin_sizes > 0, bin_sizes, np.nan)
    return {f"{prefix}_{name}": counts[:, index] / denominators for index, name in enumerate(class_names)}

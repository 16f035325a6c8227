"""The report's section on single columns: each column's information gain, and its class counts by bin."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.inference import ColumnOverrides
from treelearn.data.labels import extract_target
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.discretizers.bins import ColumnBins
from treelearn.evaluation.ranking import build_ranking_table, discretize_columns
from treelearn.model.conditions import Condition
from treelearn.model.formatting import format_condition
from treelearn.model.predictor import TreeModel
from treelearn.plots.report.contents import ReportContents, ReportInputTable

MAX_COLUMNS = 30
MAX_BINS_PER_COLUMN = 15
MIN_CATEGORY_ROWS = 5  # The name of a rarer category could identify a training row, so it is suppressed.


def _encode_held_out_columns(schema: Schema, columns: list[Column], table: ReportInputTable) -> Dataset | None:
    """Encode those of the model's `columns` that `table` has, with its own categories. Return None if it has none."""
    frame = TableAdapter(table.X)
    frame_names = frame.names if frame.has_column_names and schema.has_column_names else schema.names
    index_by_name = dict(zip(frame_names, range(frame.n_columns), strict=False))
    columns = [column for column in columns if column.name in index_by_name]
    if not columns:
        return None
    X = pd.DataFrame(
        {column.name: pd.Series(frame.get_column_data(index_by_name[column.name])).array for column in columns}
    )
    categorical_names = [column.name for column in columns if column.is_categorical]
    numeric_names = [column.name for column in columns if column.is_numeric]
    labels = pd.Categorical(extract_target(table.y, frame.n_rows)[0])  # Classes, however few rows each has here.
    return build_training_dataset(X, labels, table.sample_weight, ColumnOverrides(categorical_names, numeric_names))


def _select_columns(dataset: Dataset, names: dict[int, str]) -> Dataset | None:
    """Select and rename columns by index, omitting identifiers. Return None if no column remains."""
    columns = dataset.schema.columns
    indices = [index for index in names if columns[index].column_type is not ColumnType.IDENTIFIER]
    if not indices:
        return None
    schema = replace(dataset.schema, columns=tuple(columns[index]._replace(name=names[index]) for index in indices))
    return replace(dataset, schema=schema, values=FeatureMatrix([dataset.values[index] for index in indices]))


def build_column_summaries(
    model: TreeModel, display_model: TreeModel, contents: ReportContents
) -> list[dict[str, object]]:
    """Rank the model's input columns, or all columns, by information gain, each with its MDLP bins or categories."""
    schema = model.schema
    non_identifiers = [
        index for index, column in enumerate(schema.columns) if column.column_type is not ColumnType.IDENTIFIER
    ]
    indices = non_identifiers if contents.all_columns else model.input_columns
    if contents.dataset is None:
        dataset = _encode_held_out_columns(schema, [schema.columns[index] for index in indices], contents.table)
    else:
        dataset = _select_columns(contents.dataset, {index: schema.names[index] for index in indices})
    if dataset is None:
        return []
    bins_by_name = {bins.column.name: bins for bins in discretize_columns(dataset, "mdlp", None)}
    class_indices = [schema.get_class_index(label) for label in dataset.schema.classes]
    summaries = []
    for row in build_ranking_table(list(bins_by_name.values())).head(MAX_COLUMNS).itertuples():
        bins = bins_by_name[row.attribute]
        class_counts = np.zeros((len(bins.counts), len(schema.classes)))
        class_counts[:, class_indices] = bins.counts
        bin_rows = _build_bin_rows(bins, class_counts, dataset.values[dataset.schema.get_column_index(row.attribute)])
        display_name = display_model.schema.names[schema.get_column_index(row.attribute)]
        summaries.append({"name": display_name, "gain": row.gain, "bins": bin_rows})
    return summaries


def _build_bin_rows(bins: ColumnBins, class_counts: np.ndarray, values: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Return (label, class counts) for the largest bins. The other bins and the rare categories share a last row."""
    # Rows are counted without weights, because one row with a large weight would exceed MIN_CATEGORY_ROWS.
    row_counts = np.bincount(
        bins.assign_bins(values, np.empty(len(values))).astype(np.intp), minlength=len(class_counts)
    )
    is_category = bins.column.is_categorical & (np.arange(len(row_counts)) < bins.n_regular_bins)
    listed_codes = np.flatnonzero((row_counts > 0) & ~(is_category & (row_counts < MIN_CATEGORY_ROWS)))
    listed_codes = np.sort(listed_codes[np.argsort(-row_counts[listed_codes], kind="stable")[:MAX_BINS_PER_COLUMN]])
    if bins.column.is_numeric:
        intervals = [Condition(0, *bounds) for bounds in pairwise([None, *bins.cuts.tolist(), None])]
        labels = [*(format_condition(interval, bins.column, include_name=False) for interval in intervals), "missing"]
    else:
        labels = bins.labels
    rows = [(labels[code], class_counts[code]) for code in listed_codes]
    remaining_counts = np.delete(class_counts, listed_codes, axis=0).sum(axis=0)
    if remaining_counts.any():
        rows.append(("all others", remaining_counts))
    return rows

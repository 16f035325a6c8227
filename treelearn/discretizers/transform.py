"""Replacement of a table's columns by their bins."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from treelearn.data.containers import convert_like
from treelearn.data.encoding import encode_table, locate_columns
from treelearn.data.input_types import TableLike
from treelearn.data.schema import ColumnType, Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.discretizers.bins import ColumnBins
from treelearn.model.unseen import format_unseen_categories, warn_unseen_values
from treelearn.runtime.threads import ThreadPool

OUTPUT_FORMATS = ("ordinal", "labels", "onehot", "woe", "mean")
_UNSEEN_RESULTS = {"woe": "a weight of evidence of 0", "onehot": "0 in every bin"}
# XGBoost rejects [ ] < in feature names. LightGBM rejects [ ] { } " , : and cannot serialize control characters.
_NAME_REPLACEMENTS = str.maketrans(
    {"[": "(", "]": ")", "{": "(", "}": ")", '"': "'", ",": ";", ":": ".", "<": "lt"}
    | dict.fromkeys(map(chr, range(32)), " ")
)


def get_output_names(names: Sequence[str], bins: Mapping[int, ColumnBins], output: str) -> list[str]:
    """Return the names of the columns that `transform` returns, given the input column ``names``."""
    if output != "onehot":
        return list(names)
    onehot_names = get_onehot_names(names, bins)
    return [output_name for index, name in enumerate(names) for output_name in onehot_names.get(index, [name])]


def get_onehot_names(names: Sequence[str], bins: Mapping[int, ColumnBins]) -> dict[int, list[str]]:
    """Return the names of the indicator columns of each binned column. They are unique within the whole output."""

    def normalize_name(name: str) -> str:
        return name.replace(" ", "_").casefold()  # LightGBM replaces spaces, and SQL engines ignore case.

    used_names = {normalize_name(name) for index, name in enumerate(names) if index not in bins}
    onehot_names: dict[int, list[str]] = {index: [] for index in sorted(bins)}
    for index, column_names in onehot_names.items():
        for label in bins[index].format_labels(use_brackets=False):
            name = base_name = f"{names[index]}_{label}".translate(_NAME_REPLACEMENTS)
            suffix = 1
            while normalize_name(name) in used_names:
                suffix += 1
                name = f"{base_name}_{suffix}"
            used_names.add(normalize_name(name))
            column_names.append(name)
    return onehot_names


def transform_table(
    frame: TableAdapter, schema: Schema, bins: Mapping[int, ColumnBins], output: str, n_jobs: int | None
) -> TableLike:
    """Bin the columns in ``bins`` and pass the others through. The result has the input's type, in training order."""
    n_columns = len(schema.columns)
    input_indices = locate_columns(frame, schema, range(n_columns))
    values = encode_table(frame, schema, list(bins))
    widths = [len(bins[index].counts) if index in bins and output == "onehot" else 1 for index in range(n_columns)]
    offsets = np.cumsum([0, *widths]).tolist()
    matrix = np.empty((frame.n_rows, offsets[-1]), order="F")  # Columns that are never written use no physical memory.
    unseen_messages: dict[int, str] = {}

    def transform_column(index: int) -> list[ArrayLike]:
        if index not in bins:
            return [frame.get_column_data(input_indices[index]).copy()]
        column_bins = bins[index]
        block = matrix[:, offsets[index] : offsets[index + 1]]
        codes = column_bins.assign_bins(values[index], block[:, 0])
        is_unseen = column_bins.get_unseen_mask(values[index])
        if is_unseen.any():
            unseen_messages[index] = format_unseen_categories(frame, schema, index, np.flatnonzero(is_unseen))
        if output == "labels":
            return [pd.Categorical.from_codes(codes.astype(np.int32), pd.Index(column_bins.labels), ordered=True)]
        if output == "mean":
            if column_bins.column.column_type is ColumnType.DATE:
                return [column_bins.decode_values(column_bins.get_bin_means().round()).take(codes.astype(np.intp))]
            codes[:] = column_bins.get_bin_means().take(codes.astype(np.intp))
        elif output == "woe":
            codes[:] = column_bins.woe_and_iv[0].take(codes.astype(np.intp))
        elif output == "onehot":
            np.equal(codes[:, None].copy(), np.arange(widths[index]), out=block, casting="unsafe")
        if output != "ordinal" and is_unseen.any():
            block[is_unseen] = 0
        return list(block.T)

    with ThreadPool(n_jobs, frame.n_rows * len(bins)) as threads:
        columns = [column for outputs in threads.map(transform_column, range(n_columns)) for column in outputs]
    if unseen_messages:
        result = _UNSEEN_RESULTS.get(output, "the bin for missing values")
        warn_unseen_values([unseen_messages[index] for index in sorted(unseen_messages)], f"get {result}")
    has_dates = output == "mean" and any(column.column_type is ColumnType.DATE for column in schema.columns)
    if not frame.has_column_names and output != "labels" and not has_dates and len(bins) == n_columns:
        return matrix
    table = pd.DataFrame(dict(enumerate(getattr(column, "array", column) for column in columns)), copy=False)
    table = table.set_axis(frame.index).set_axis(get_output_names(schema.names, bins, output), axis=1)
    if frame.container is not None:
        return convert_like(table, frame.container)
    return table if frame.has_column_names else table.to_numpy()


def restore_unbinned_columns(
    binned: pd.DataFrame, X: pd.DataFrame, y: pd.Series | None, schema: Schema
) -> pd.DataFrame:
    """Return ``binned`` with ``y``, and with the identifiers and the columns unseen in training as ``X`` has them."""
    feature_names = {column.name for column in schema.columns if column.column_type is not ColumnType.IDENTIFIER}
    binned = binned.assign(**{name: X[name] for name in X.columns if name not in feature_names})
    return binned if y is None else binned.assign(**{str(y.name): y})

"""Detection of columns that only follow the row order, and may be row counters."""

import shlex
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from treelearn.data.encoding import encode_column, locate_columns
from treelearn.data.identifiers import HEAD_ROWS, has_fractional_values
from treelearn.data.inference import ColumnOverrides
from treelearn.data.schema import ColumnType, ColumnWarning, Schema
from treelearn.data.table_adapter import TableAdapter

MIN_COUNTER_VALUES = 8
# In a sorted random sample, the most common (step, run length) pair has an expected frequency of at most 1/e.
MIN_REGULAR_FRACTION = 0.5
MIN_IRREGULAR_COUNTER_VALUES = 100  # In a smaller table, a sorted predictor often has no ties either.
MAX_REVERSAL_FRACTION = 0.01  # A few steps against the direction are displaced rows or restarts.


class RowOrderWarning(ColumnWarning):
    """A result depends on a column that may be a row counter. Commands that save a model treat this as an error."""


def select_counter_candidates(schema: Schema, used_indices: Iterable[int], overrides: ColumnOverrides) -> list[int]:
    """Return the numeric columns among `used_indices`, except any that the user named or passed as the only one."""
    inferred = overrides.find_inferred_columns(schema.names) if len(schema.columns) > 1 else set()
    number_types = (ColumnType.NUMBER, ColumnType.INTEGER)
    return [j for j in used_indices if j in inferred and schema.columns[j].column_type in number_types]


def warn_row_counters(table: TableAdapter, schema: Schema, indices: list[int], stacklevel: int) -> None:
    """Warn about the columns at `indices` that count up or down with the rows of `table`.

    Such a column is either a predictor by which the table is sorted, or a row counter that leaks the labels of a
    table sorted by class. The values cannot tell which.
    """
    row_orders = [np.arange(min(table.n_rows, HEAD_ROWS))]
    if table.has_column_names and table.index.dtype.kind == "i" and not table.index.is_monotonic_increasing:
        # The index of a shuffled DataFrame has the original row order.
        row_labels = pd.Series(table.index.to_numpy())
        row_orders.append(row_labels.nsmallest(HEAD_ROWS).index.to_numpy())
    problems = []
    for index, table_index in zip(indices, locate_columns(table, schema, indices), strict=True):
        column = schema.columns[index]
        values = table.get_column_data(table_index)
        # ndarray.take would first copy all of a strided column.
        heads = (values[rows] if isinstance(values, np.ndarray) else values.take(rows) for rows in row_orders)
        if any(_is_counter(encode_column(head, column)) for head in heads):
            name = shlex.quote(column.name)
            problems.append(
                f"Column {column.name!r} follows the row order, and the result depends on it. If it is a row counter, "
                f"drop it (--ignore {name}). If it is a predictor, list it in numeric_features (--numeric {name})."
            )
    if problems:
        warnings.warn(" ".join(problems), RowOrderWarning, stacklevel=stacklevel + 1)


def _is_counter(values: np.ndarray) -> bool:
    """Return whether `values` are nearly monotonic integers that are all distinct, or mostly have one step size."""
    if has_fractional_values(values):
        return False
    values = values[np.isfinite(values)].astype(np.float64)
    differences = np.diff(values)
    changes = np.flatnonzero(differences)
    n_reversals = min(np.count_nonzero(differences < 0), np.count_nonzero(differences > 0))
    if n_reversals > MAX_REVERSAL_FRACTION * len(changes):
        return False
    n_distinct = len(np.unique(values))
    if n_distinct == len(values) >= MIN_IRREGULAR_COUNTER_VALUES:  # A sample or a filter makes the steps irregular.
        return True
    is_cyclic = 2 * n_distinct <= len(changes) + 1  # As the day of the year is, over several years.
    if is_cyclic or len(changes) + 1 < MIN_COUNTER_VALUES:
        return False
    runs = pd.DataFrame({"step": differences[changes], "length": np.diff(changes, prepend=-1)})
    return bool(runs.value_counts().max() > MIN_REGULAR_FRACTION * len(runs))

"""A common interface to DataFrames, Arrow tables, arrays, sparse matrices, nested lists and records."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_column, collect_container, collect_table, is_dask, to_pandas_series
from treelearn.data.limits import MAX_COLUMNS, MAX_ROWS, MAX_SPARSE_ELEMENTS
from treelearn.data.records import format_column_name, is_record_input, to_object_frame, to_record_list
from treelearn.data.schema import Schema, format_values, resolve_column_index

type ColumnData = np.ndarray | pd.Series  # An array always has a float or integer dtype; all other data is a Series.


class TableAdapter:
    """Zero-copy, column-wise access to an input table.

    Construction collects a lazy table: given a `schema`, only the columns that its `features` depend on. A function
    that wraps its input more than once must call `collect_table` first.
    """

    def __init__(self, table: Any, schema: Schema | None = None, features: Sequence[int] = ()) -> None:
        self.records = to_record_list(table) if type(table) is not np.ndarray and is_record_input(table) else ()
        table = to_object_frame(self.records) if self.records else table
        self.container: Any = None  # The narwhals DataFrame, if the table is from neither pandas nor NumPy.
        if not isinstance(table, (np.ndarray, pd.DataFrame)):
            required_names = None
            if schema and schema.has_column_names:
                required_names = [schema.names[j] for j in schema.get_input_columns(features)]
            if (container := collect_container(table, required_names)) is not None and len(container.shape) == 2:
                self.container, table = container, container.to_native()
        self.has_column_names = self.container is not None or isinstance(table, pd.DataFrame)
        self.table: Any = table if self.has_column_names else _to_2d_array(table)
        self.n_rows, self.n_columns = self.table.shape
        if self.n_columns > MAX_COLUMNS or self.n_rows > MAX_ROWS:
            raise ValueError(f"X has shape {self.table.shape}; the limits are {MAX_ROWS:,} x {MAX_COLUMNS:,}.")

    @classmethod
    def from_row(cls, row: Any) -> TableAdapter:
        """Wrap one row, given as a dict, a Series, a sequence or a single-row table."""
        if isinstance(row, Mapping):
            return cls(to_object_frame([dict(row)]))
        if isinstance(row, pd.Series):
            return cls(pd.DataFrame([dict(row)], dtype=object))
        if len(getattr(row := collect_table(row), "shape", ())) == 2:
            if len(row) != 1:
                raise ValueError(f"Exactly one row is required, but the table has {len(row):,}.")
            return cls(row)
        return cls(np.array([row], dtype=object))

    @cached_property
    def _labels(self) -> list[Any]:
        return self.table.columns.tolist() if self.container is None else self.container.columns

    @cached_property
    def names(self) -> list[str]:
        """The column names; x0, x1, ... for an array."""
        if not self.has_column_names:
            return [f"x{index}" for index in range(self.n_columns)]
        names = [label if type(label) is str else format_column_name(label) for label in self._labels]
        if len(set(names)) < len(names):
            duplicates = [name for name, count in Counter(names).items() if count > 1]
            raise ValueError(f"Column names must be unique, but these are repeated: {format_values(duplicates)}.")
        return names

    @property
    def index(self) -> pd.Index:
        """The row labels, for results that are aligned with the table."""
        return self.table.index if isinstance(self.table, pd.DataFrame) else pd.RangeIndex(self.n_rows)

    @property
    def matrix(self) -> np.ndarray | None:
        """The underlying table if it is a numeric array, else None."""
        return self.table if not self.has_column_names and self.table.dtype.kind in "fiu" else None

    def get_column_data(self, column_index: int) -> ColumnData:
        """Return the values of the column at `column_index`."""
        if isinstance(self.table, pd.DataFrame):
            # Lookup by label is faster than `iloc`, but returns a DataFrame if the label is duplicated.
            column = self.table[self._labels[column_index]]
            return to_column_data(column if isinstance(column, pd.Series) else self.table.iloc[:, column_index])
        return to_column_data(
            self.table[:, column_index] if self.container is None else to_pandas_series(self.container[:, column_index])
        )

    def get_series(self, name: str) -> pd.Series:
        """Return the column called `name` as a named Series."""
        return pd.Series(self.get_column_data(resolve_column_index(name, self.names)), name=name)

    def has_column(self, series: object) -> bool:
        """Return whether the table has a column with the same name and values as `series`."""
        if (label := getattr(series, "name", None)) is None:
            return False
        return str(label) in self.names and self.get_series(str(label)).reset_index(drop=True).equals(
            pd.Series(to_column_data(series)).reset_index(drop=True)
        )

    def select_columns(self, names: list[str]) -> TableAdapter:
        """Return the columns listed in `names`, skipping those that the table lacks."""
        indices_by_name = {name: index for index, name in enumerate(self.names)}
        indices = [indices_by_name[name] for name in names if name in indices_by_name]
        return self._select((slice(None), indices))

    def take(self, rows: np.ndarray) -> TableAdapter:
        """Return the rows at the given indices."""
        return self._select(rows)

    def _select(self, key: np.ndarray | tuple[slice, list[int]]) -> TableAdapter:
        if self.container is not None:
            return TableAdapter(self.container[key].to_native())
        return TableAdapter(self.table.iloc[key] if self.has_column_names else self.table[key])


def to_column_data(column: Any) -> ColumnData:
    """Convert a column to a numeric array if possible, else to a pandas Series."""
    column = collect_column(column, "The column")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return column if isinstance(column, np.ndarray) else column.to_numpy()
    return column if isinstance(column, pd.Series) else pd.Series(column, copy=False)


def factorize_values(values: ColumnData) -> tuple[np.ndarray, Any]:
    """Call `pandas.factorize`. For strings it is twice as fast on the array as on the Series."""
    is_string_series = isinstance(values, pd.Series) and isinstance(values.dtype, pd.StringDtype)
    return pd.factorize(values.array if is_string_series else values)  # type: ignore[union-attr]


def _to_2d_array(table: Any) -> np.ndarray:
    if type(table) is not np.ndarray:
        if is_dask(table):
            raise TypeError(
                "This operation requires a table in memory. "
                "Pass a sample of the Dask DataFrame: X.sample(frac=0.01).compute()."
            )
        if hasattr(table, "toarray"):
            if math.prod(table.shape) > MAX_SPARSE_ELEMENTS:
                raise ValueError(
                    f"X is a sparse matrix of shape {table.shape}, which is converted to a dense array of at most "
                    f"{MAX_SPARSE_ELEMENTS:,} values. Pass fewer rows or columns; categorical columns need no "
                    "one-hot encoding."
                )
            return _to_2d_array(table.toarray())
        if isinstance(table, np.ma.MaskedArray):
            return _to_2d_array(np.where(table.mask, np.nan, table.data.astype(object)))
        array = np.asarray(table)
        # If rows mix strings with numbers or missing values, NumPy converts them all to strings.
        table = np.asarray(table, dtype=object) if array.dtype.kind in "US" else array
    if table.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has {table.ndim} dimension(s). Reshape your data: "
            "X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    return table

"""Tables and columns of libraries other than pandas and NumPy, read through narwhals and the Arrow interface.

narwhals is imported on first use, so that pandas and NumPy input never loads it.
"""

import contextlib
import re
import sys
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from treelearn.data.input_types import ColumnLike, TableLike

if TYPE_CHECKING:
    import narwhals as nw

_BUILTIN_INPUT_TYPES = (np.ndarray, pd.DataFrame, pd.Series, pd.Index, list, tuple, dict, str, float, type(None))
_match_pandas_index_name = re.compile(r"__index_level_\d+__").fullmatch  # pyarrow's name for an unnamed pandas index.
DAYS_PER_MONTH = 30  # As in DuckDB's own conversion of an interval to a duration.


def is_dask(table: object) -> bool:
    """Return whether `table` is a Dask DataFrame, without importing Dask."""
    return "dask.dataframe" in sys.modules and isinstance(table, sys.modules["dask.dataframe"].DataFrame)


def collect_container(data: Any, required_names: Collection[str] | None = None) -> nw.DataFrame | nw.Series | None:
    """Return `data` as a narwhals object in memory; None if it is a pandas, NumPy or Dask object, or no container.

    This executes a lazy table and exhausts a stream. Only `required_names` are read, if the table has all of them.
    """
    if isinstance(data, _BUILTIN_INPUT_TYPES) or is_dask(data):
        return None
    import narwhals as nw

    container = nw.from_native(
        pa.chunked_array([data]) if isinstance(data, pa.Array) else data, pass_through=True, allow_series=True
    )
    if isinstance(container, nw.Series):
        return container
    if isinstance(container, nw.DataFrame | nw.LazyFrame) and not isinstance(data, pa.Table):
        indices = _select_column_indices(names := container.columns, required_names)
        if len(indices) < len(names):  # By index, because polars reads a name such as "^a$" as a pattern.
            container = container.select(nw.nth(indices))
        return container.collect() if isinstance(container, nw.LazyFrame) else container
    if not hasattr(data, "__arrow_c_stream__"):
        return None
    reader = pa.RecordBatchReader.from_stream(data)
    indices = _select_column_indices(reader.schema.names, required_names)
    fields = [reader.schema.field(index) for index in indices]
    table = pa.Table.from_batches((batch.select(indices) for batch in reader), pa.schema(fields))
    if pa.string_view() in table.schema.types:  # pyarrow cannot take rows from a string view.
        table = table.cast(
            pa.schema(f.with_type(pa.large_string()) if f.type == pa.string_view() else f for f in fields)
        )
    return nw.from_native(table, eager_only=True)


def _select_column_indices(names: Sequence[str], required_names: Collection[str] | None) -> list[int]:
    # If a required column is absent, all are selected, so that the error message can suggest the closest name.
    if required_names is None or not (required := set(required_names)).issubset(names):
        return [index for index, name in enumerate(names) if not _match_pandas_index_name(name)]
    return [index for index, name in enumerate(names) if name in required] or [0]  # One column keeps the row count.


def collect_table[T](table: T) -> T:
    """Return a lazy table or a stream as a table in memory, which can be read repeatedly; other input unchanged."""
    return table if (container := collect_container(table)) is None else container.to_native()


def collect_column[T](column: T, parameter: str) -> T | pd.Series:
    """Return another library's column or one-column table as a pandas Series; other input unchanged."""
    if (container := collect_container(column)) is None:
        return column
    if len(container.shape) == 1:
        return to_pandas_series(container)
    if container.shape[1] != 1:
        raise ValueError(f"{parameter} must be one column, but is a table of shape {container.shape}. Select one.")
    return to_pandas_series(container[:, 0])


def collect_inputs(
    X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> tuple[TableLike, ColumnLike, ColumnLike | None, ColumnLike | None]:
    """Collect the arguments of a public function that reads them more than once."""
    weights = collect_column(sample_weight, "sample_weight")
    return collect_table(X), collect_column(y, "y"), weights, collect_column(groups, "groups")


def to_pandas_series(series: nw.Series) -> pd.Series:
    """Convert a column by way of Arrow, so that the dtype does not depend on the library. Numbers are not copied."""
    import narwhals as nw

    name = series.name or None
    if series.dtype in (nw.Object, nw.Int128, nw.UInt128):  # Arrow has no such types.
        return pd.Series(series.to_list(), name=name)
    values = series.to_arrow()
    if pa.types.is_interval(values.type):
        nanoseconds = [
            value and (value.months * DAYS_PER_MONTH + value.days) * 86_400 * 10**9 + value.nanoseconds
            for value in values.to_pylist()
        ]
        values = pa.array([value and value // 1000 for value in nanoseconds], pa.duration("us"))
    elif pa.types.is_decimal(values.type):
        with contextlib.suppress(pa.ArrowInvalid):  # An integer beyond int64 stays a Decimal.
            # The direct cast is not correctly rounded: 0.3 would differ from the float 0.3.
            values = values.cast(pa.string()).cast(pa.float64() if values.type.scale else pa.int64())
    if pa.types.is_integer(values.type) and values.null_count:  # The default conversion to float64 would lose digits.
        return pd.Series(values, dtype=pd.ArrowDtype(values.type), name=name)
    column = values.to_pandas(date_as_object=False)
    column.name = name
    if pa.types.is_dictionary(values.type) and not values.type.ordered:  # The categories may depend on the row order.
        return column.cat.reorder_categories(column.cat.categories.sort_values())
    return column


def convert_like(frame: pd.DataFrame, template: nw.DataFrame) -> Any:
    """Convert `frame` to a table of the library of `template`."""
    import narwhals as nw

    return nw.from_arrow(pa.Table.from_pandas(frame, preserve_index=False), backend=template.implementation).to_native()

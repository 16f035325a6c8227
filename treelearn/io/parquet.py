"""Reader for Parquet."""

import struct
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from treelearn.io.batch_stream import BatchStream, mark_strings_typed
from treelearn.runtime.files import FilePath

PARQUET_BATCH_ROWS = 200_000


def open_parquet(source: FilePath | pa.NativeFile) -> ParquetFile:
    """Open a file, reading Spark's and Hive's INT96 timestamps as microseconds so that 9999-12-31 does not overflow."""
    # This makes pandas register its period extension type with Arrow. Otherwise periods are read as integers.
    pa.array(pd.array([], "period[M]"))
    return ParquetFile(source, coerce_int96_timestamp_unit="us")


def read_parquet(
    source: FilePath | pa.NativeFile, row_groups: Sequence[int] | None = None, columns: Sequence[str] | None = None
) -> BatchStream:
    """Read the given row groups and columns, by default all, excluding an unnamed index that pandas stored."""
    file = open_parquet(source)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    names = [name for name in names if columns is None or name in columns]
    if not file.metadata.num_rows or row_groups == []:
        return BatchStream(iter([mark_strings_typed(file.schema_arrow.empty_table().select(names))]))
    batches = file.iter_batches(PARQUET_BATCH_ROWS, row_groups, names)
    interval_names = {column.path for column in file.schema if column.converted_type == "INTERVAL"} & set(names)
    tables = (_format_intervals(pa.Table.from_batches([batch]), interval_names) for batch in batches)
    return BatchStream(map(mark_strings_typed, tables))


def _format_intervals(table: pa.Table, names: set[str]) -> pa.Table:
    """Convert INTERVAL columns, which Arrow reads as the bytes of (months, days, milliseconds), to ISO 8601 strings."""
    for name in names:
        fields = (value and struct.unpack("<3I", value) for value in table[name].to_pylist())
        strings = [field and f"P{field[0]}M{field[1]}DT{field[2] / 1000:.3f}S" for field in fields]
        table = table.set_column(table.column_names.index(name), name, pa.array(strings, pa.string()))
    return table

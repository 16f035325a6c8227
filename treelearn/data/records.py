"""Rows given as dicts. Small inputs are encoded value by value, which is much faster than building a DataFrame."""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from treelearn.data import text
from treelearn.data.input_types import Record
from treelearn.data.schema import Column, ColumnType, Schema, format_values, suggest_name
from treelearn.data.text_formats import has_percent_columns
from treelearn.data.units import TIME_OF_DAY

# Above these row counts, encoding by column is faster than encoding by record.
MAX_LIST_RECORDS = 500
MAX_DATAFRAME_RECORDS = 16
RECORDS_ATTR = "treelearn_records"  # The key in `DataFrame.attrs` of a table that was built from dicts.
_MICROSECOND = datetime.timedelta(microseconds=1)
_match_number = re.compile(text.NUMBER_PATTERN).fullmatch
_match_iso_date = re.compile(f"{text.ISO_DATE_PATTERN}(?:Z|[+-]..:..)?").fullmatch


def is_record_input(table: object) -> bool:
    """Return whether `table` is a mapping, or a list or tuple whose first item is a mapping."""
    first = table[0] if isinstance(table, list | tuple) and table else table
    return isinstance(first, Mapping) and not hasattr(first, "toarray")  # SciPy's DOK sparse matrix is a dict.


def to_record_list(records: Record | Sequence[Record]) -> list[dict[str, object]]:
    """Convert one record, or a sequence of records, to a list of dicts."""
    rows = [records] if isinstance(records, Mapping) else records
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("If one row is a dict, all rows must be dicts.")
    return list(map(dict, rows))


def format_column_name(label: object) -> str:
    """Return the name of the column with a pandas label or dict key. pandas converts the label None to NaN."""
    return "nan" if label is None else str(label)


def to_object_frame(records: Sequence[Record]) -> pd.DataFrame:
    """Build a DataFrame of dtype object, so that no value is coerced to the type of other values in its column."""
    frame = pd.DataFrame(records, dtype=object)
    frame.attrs[RECORDS_ATTR] = True
    return frame


def require_keys(record: Record, record_index: int, required_names: Sequence[str], schema: Schema) -> None:
    """Raise ValueError if `record` lacks a required key. Otherwise a misspelled key would be a missing value."""
    keys = set(map(format_column_name, record))
    if absent_names := [name for name in required_names if name not in keys]:
        hint = suggest_name(absent_names[0], keys - set(schema.names)) or " Pass None for a missing value."
        raise ValueError(f"Record {record_index} lacks {format_values(absent_names)}, which the model requires.{hint}")


def try_extract_records(table: Any) -> Sequence[dict[str, object]] | None:
    """Return the rows of `table` as dicts if it is a dict, a short list of dicts or a small DataFrame; else None."""
    if type(table) is dict:
        return (table,)
    if type(table) is list:
        return table if 0 < len(table) <= MAX_LIST_RECORDS and all(type(row) is dict for row in table) else None
    if type(table) is pd.DataFrame and 0 < len(table) <= MAX_DATAFRAME_RECORDS:
        if table.attrs and has_percent_columns(table.attrs):  # `encode_table` checks their scale.
            return None
        names = table.columns.tolist()
        rows = [dict(zip(names, row, strict=True)) for row in table.to_numpy(object).tolist()]
        return rows if len(rows[0]) == len(names) else None
    return None


class RecordEncoder:
    """A fast path for one record, with the same result as `encode_column`.

    A value that the fast path does not support raises LookupError, TypeError or ValueError.
    """

    def __init__(self, schema: Schema, column_indices: Sequence[int]) -> None:
        self._init_args = schema, column_indices
        self._missing_row = [np.nan] * len(schema.columns)
        self._encoders = [(j, schema.names[j], _create_value_encoder(schema.columns[j])) for j in column_indices]

    def __reduce__(self) -> tuple[object, ...]:
        return RecordEncoder, self._init_args

    def __call__(self, record: Record) -> np.ndarray:
        row = self._missing_row.copy()
        for index, name, encode_value in self._encoders:
            value = record[name]
            if value is not None and value == value:
                row[index] = encode_value(value)
        return np.array(row)


def _create_value_encoder(column: Column) -> Callable[[Any], float]:
    if column.is_categorical:
        # Integer categories from 2**53 up are omitted: in a row of floats, one may have been rounded to another.
        codes = {
            category: float(code)
            for code, category in enumerate(column.categories)
            if isinstance(category, str) or abs(category) < 2**53
        }
        return (codes | {alias: codes[category] for alias, category in column.aliases}).__getitem__

    is_time_of_day = TIME_OF_DAY in column.symbols
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if column.timezone else None)

    def encode_number(value: Any) -> float:
        if column.unsupported_ranges or (is_time_of_day and not 0 <= value <= 24):
            raise ValueError
        if type(value) is float or type(value) is int or (not column.text_format and _match_number(value)):
            return float(value)
        raise ValueError

    def encode_timestamp(value: object) -> float:
        timestamp = datetime.datetime.fromisoformat(value) if type(value) is str and _match_iso_date(value) else value
        if (column.text_format and type(value) is str) or not isinstance(timestamp, datetime.datetime):
            raise ValueError
        if (timestamp.tzinfo is None) != (column.timezone is None):
            raise ValueError
        return float((timestamp - epoch) // _MICROSECOND)

    return encode_timestamp if column.column_type is ColumnType.DATE else encode_number

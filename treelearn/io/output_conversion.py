"""Conversion of Arrow columns to the types that an output format has."""

import math
from collections.abc import Callable, Iterable, Iterator

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def unify_schemas(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Cast every batch to the column order and types of the first, decoding dictionary columns."""
    schema = None
    for batch in batches:
        schema = schema or pa.schema(
            pa.field(
                field.name,
                field.type.value_type if pa.types.is_dictionary(field.type) else field.type,
                metadata=field.metadata,
            )
            for field in batch.schema
        )
        if sorted(batch.column_names) != sorted(schema.names):
            raise ValueError("The files do not all have the same columns.")
        yield batch.select(schema.names).cast(schema)


def convert_columns[T](batch: pa.Table, convert: Callable[[pa.ChunkedArray], T]) -> list[T]:
    """Apply `convert` to each column for a format other than Parquet. If it fails, the error names the column."""
    columns = []
    for name, values in zip(batch.column_names, batch.columns, strict=True):
        try:
            if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
                pc.min_max(values).as_py()  # Raises OverflowError outside the years 1 to 9999.
            if isinstance(values.type, pa.BaseExtensionType) and values.type.extension_name.startswith("pandas."):
                # Arrow stores a period as its ordinal.
                values = pa.chunked_array([values.to_pandas().astype("string")]).cast(pa.large_string())
            columns.append(convert(values))
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            raise ValueError(
                f"Column {name!r} of type {values.type} cannot be written in this format ({error}). "
                "Write .parquet instead."
            ) from error
    return columns


def encode_unsupported(value: object) -> str:
    """Encode a type that msgspec does not support. Arrow returns pandas scalars for nanosecond precision."""
    return value.isoformat() if isinstance(value, pd.Timestamp | pd.Timedelta) else str(value)


def format_json_value(value: object) -> str:
    """Format a value as in JSON Lines: a duration in ISO 8601, bytes in Base64, and a list or struct as JSON."""
    builtin = msgspec.to_builtins(value, enc_hook=encode_unsupported)
    return builtin if isinstance(builtin, str) else msgspec.json.encode(builtin).decode()


def convert_to_scalars(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert durations and binary, nested and extension types to strings. Arrow's CSV writer formats the others."""
    is_opaque = isinstance(values.type, pa.BaseExtensionType) or pa.types.is_nested(values.type)
    if not (is_opaque or pa.types.is_duration(values.type) or "binary" in str(values.type)):
        return values
    strings = [None if value is None else format_json_value(value) for value in values.to_pylist()]
    return pa.chunked_array([strings], pa.large_string())


def to_python_values(values: pa.ChunkedArray) -> list[object]:
    """Convert to Python objects. Infinity, which neither JSON nor Excel has, becomes a string, and NaN None."""
    if pa.types.is_floating(values.type) and not pc.all(pc.is_finite(values.cast(pa.float64())), min_count=0).as_py():
        return [None if x is None or math.isnan(x) else str(x) if math.isinf(x) else x for x in values.to_pylist()]
    if values.type == pa.time64("ns"):  # datetime.time has only microseconds.
        values = values.cast(pa.string())
    return values.to_pylist()

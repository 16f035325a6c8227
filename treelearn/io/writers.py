"""Streaming writers for CSV, TSV, JSON Lines, Parquet and Excel."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from treelearn.data.validation import check_choice
from treelearn.io.excel_writer import create_workbook, write_sheet
from treelearn.io.output_conversion import (
    convert_columns,
    convert_to_scalars,
    encode_unsupported,
    to_python_values,
    unify_schemas,
)
from treelearn.runtime.files import write_atomically

OUTPUT_EXTENSIONS = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet", ".jsonl")
_FORMULA_PREFIX = r"^\s*[=+\-@]"
_SIGNED_NUMBER = r"^\s*[+-]?[$€£]?[0-9 .,]*(?:[eE][+-]?[0-9]+)?[ %€]*$|^-P[0-9DT.]+[DS]$"  # Or a negative duration.


def check_table_extension(path: Path | None) -> str:
    """Return the extension that selects the format of a table file, without ``.gz``. Raise ValueError if none does."""
    extension = path.suffix.lower() if path else ".csv"
    check_choice("The output file extension", extension, OUTPUT_EXTENSIONS)
    if path and extension == ".gz":
        extension = Path(path.stem).suffix.lower() or ".csv"
        check_choice("The extension before .gz", extension, (".csv", ".tsv", ".txt", ".jsonl"))
    return extension


def write_table(batches: Iterable[pa.Table], path: Path | None, as_json: bool = False) -> None:
    """Write `batches` atomically, in the format of the file extension.

    If `path` is None, write to standard output: JSON Lines if `as_json`, and CSV otherwise.
    """
    batches = unify_schemas(batches)
    if path is None:
        sys.stdout.flush()
        (_write_json_lines if as_json else _write_delimited)(batches, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    extension = check_table_extension(path)
    if extension == ".xlsx":
        with create_workbook(path) as workbook:
            write_sheet(workbook, None, batches)
        return
    with write_atomically(path) as temporary_path:
        # Python opens the file, because Arrow's errors have no `filename` attribute.
        compression = "gzip" if path.suffix.lower() == ".gz" else None
        with temporary_path.open("wb") as file, pa.output_stream(file, compression) as stream:
            if extension == ".parquet":
                _write_parquet(batches, stream)
            elif extension == ".jsonl":
                _write_json_lines(batches, stream)
            else:
                _write_delimited(batches, stream, "\t" if extension == ".tsv" else ",")


def _escape_formulas(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Prefix an apostrophe to strings that a spreadsheet would evaluate as formulas, except for signed numbers."""
    if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
        return values
    has_prefix = pc.match_substring_regex(values, _FORMULA_PREFIX)
    if not pc.any(has_prefix).as_py():
        return values
    is_formula = pc.and_not(has_prefix, pc.match_substring_regex(values, _SIGNED_NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(values, 0, 0, "'"), values)


def _write_delimited(batches: Iterator[pa.Table], stream: BinaryIO, delimiter: str = ",") -> None:
    for index, batch in enumerate(batches):
        names = _escape_formulas(pa.array(batch.column_names)).to_pylist()
        columns = convert_columns(batch, convert_to_scalars)
        if index == 0:
            stream.write(_serialize_rows(pa.table([[name] for name in names], names=names), delimiter))
        stream.write(_serialize_rows(pa.table(list(map(_escape_formulas, columns)), names=names), delimiter))


def _serialize_rows(rows: pa.Table, delimiter: str) -> pa.Buffer:
    def serialize_with_quoting(quoting_style: str) -> pa.Buffer:
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting_style)
        pyarrow.csv.write_csv(rows, buffer := pa.BufferOutputStream(), options)
        return buffer.getvalue()

    try:  # Arrow quotes either every string or none. Unquoted output is more readable, so it is tried first.
        return serialize_with_quoting("none")
    except pa.ArrowInvalid:
        return serialize_with_quoting("needed")


def _write_json_lines(batches: Iterator[pa.Table], stream: BinaryIO) -> None:
    encoder = msgspec.json.Encoder(enc_hook=encode_unsupported)
    for batch in batches:
        names, rows = batch.column_names, zip(*convert_columns(batch, to_python_values), strict=True)
        stream.write(encoder.encode_lines([dict(zip(names, row, strict=True)) for row in rows]))


def _write_parquet(batches: Iterator[pa.Table], stream: BinaryIO) -> None:
    import pyarrow.parquet

    first_batch = next(batches)
    with pyarrow.parquet.ParquetWriter(stream, first_batch.schema) as writer:
        for batch in itertools.chain([first_batch], batches):
            writer.write_table(batch)

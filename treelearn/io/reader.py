"""Dispatch on the file extension, and reading of any supported format into a DataFrame."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Literal, Protocol

import pandas as pd
import pyarrow as pa

from treelearn.data.schema import Schema, format_values
from treelearn.io.arff import parse_arff
from treelearn.io.batch_stream import BatchStream, ReadOptions
from treelearn.io.c45 import parse_data_file, parse_names_file
from treelearn.io.csv import decode_text, read_delimited
from treelearn.io.file_discovery import COMPRESSED_EXTENSIONS, PARQUET_EXTENSIONS, DatasetFile, list_dataset_files
from treelearn.io.readstat import READSTAT_FUNCTIONS, read_statistical_file
from treelearn.io.type_inference import ColumnParser
from treelearn.runtime.files import FilePath

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_READ_ERRORS = (ValueError, LookupError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, pa.ArrowException)


class ReadWarning(UserWarning):
    """Reading a text file or a workbook skipped rows, merged category aliases or made an assumption."""


class _HasSchema(Protocol):
    @property
    def _schema(self) -> Schema: ...


def read_table(
    path: FilePath,
    *,
    like: _HasSchema | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    max_year: int | None = None,
    percent: Literal["points", "fraction"] | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
    text_columns: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table into a DataFrame, detecting its layout and column types.

    Parameters
    ----------
    path : str or path-like
        A CSV or TSV file (also .gz, .bz2, .xz, .zip), a workbook, a Parquet, ARFF, SPSS, Stata or SAS file, or either
        file of a C4.5 .names and .data pair; or a directory or glob pattern of CSV or Parquet files. ``"-"`` is
        standard input.
    like : fitted classifier or Discretizer, default=None
        Parse the columns as the types that this estimator was fitted on, and match column names and categories to
        the estimator's, ignoring letter case and whitespace. If None, the types are inferred.
    sheet : str or int, default=None
        The name or 1-based number of a workbook's sheet. If None, the only sheet that contains a table.
    header : int, default=None
        The 1-based number of the header row, or 0 if there is no header. If None, it is detected.
    delimiter : str, default=None
        The ASCII character between fields. If None, it is detected.
    decimal : {".", ","}, default=None
        The decimal mark. If None, it is inferred from the values.
    date_order : {"dmy", "mdy", "ymd"}, default=None
        The order of day, month and year in dates such as 03/04/26. If None, it is inferred from the values.
    max_year : int, default=None
        The latest year that a two-digit year can denote. If None, it is 2068, and a doubtful century is an error.
    percent : {"points", "fraction"}, default=None
        Read 45% as 45 or as 0.45. If None, text is 45, and a percent cell is 0.45 unless `like` was fitted on text.
    encoding : str, default=None
        The text encoding. If None, it is detected among UTF-8, UTF-16 and Windows-1252.
    missing : str or sequence of str, default=()
        Additional strings to read as missing values.
    text_columns : str or sequence of str, default=()
        Names of columns to keep as strings, without type inference.

    Returns
    -------
    DataFrame
        The data rows, with a default index.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. For an ambiguous file, the message names the parameter to set.

    Warns
    -----
    ReadWarning
        If rows were skipped, category aliases were merged or an assumption was made.
    """
    options = ReadOptions(
        sheet=sheet,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        date_order=date_order,
        max_year=max_year,
        percent=percent,
        encoding=encoding,
        missing=[missing] if isinstance(missing, str) else missing,
        text_columns=[text_columns] if isinstance(text_columns, str) else text_columns,
        schema=None if like is None else like._schema,
    )
    frame = read_frame(path, options)
    if options.notes:
        warnings.warn(f"{os.fspath(path)}: {' '.join(dict.fromkeys(options.notes))}", ReadWarning, stacklevel=2)
    return frame


def read_frame(path: FilePath, options: ReadOptions) -> pd.DataFrame:
    """Read a file, a directory or a glob pattern into memory."""
    return read_files(list_dataset_files(path), options, os.fspath(path))


def read_files(files: Sequence[DatasetFile], options: ReadOptions, dataset_name: str) -> pd.DataFrame:
    """Read files with the same columns as one table. `dataset_name` prefixes errors from type inference."""
    batches: list[pa.Table] = []
    for file in files:
        with open_table(file, options) as stream:
            batches += stream.batches
            if mismatched := set(batches[0].column_names) ^ set(batches[-1].column_names):
                raise ValueError(f"it differs from {files[0].path} in the column {format_values(sorted(mismatched))}")
    with _prefix_read_errors(dataset_name):
        table = pa.concat_tables(batches, promote_options="permissive")
        return ColumnParser(options, stream.delimiter).parse_table(table)


@contextlib.contextmanager
def open_table(file: DatasetFile, options: ReadOptions) -> Iterator[BatchStream]:
    """Open a file with the reader for its extension, and append its partition columns to each batch."""
    with _prefix_read_errors(file.path), contextlib.ExitStack() as stack:
        if file.path == "-":
            stream = read_delimited(sys.stdin.buffer, options)
        else:
            stream = _open_by_extension(Path(file.path), stack, options)
        yield stream._replace(batches=map(file.append_partition_columns, stream.batches))


@contextlib.contextmanager
def _prefix_read_errors(path: str) -> Iterator[None]:
    """Re-raise parsing and decompression errors as ValueError, with `path` at the start of the message."""
    try:
        yield
    except _READ_ERRORS as error:
        cause = str(error) if str(error).endswith(("?", ".")) else f"{error}."
        raise ValueError(f"Cannot read {'standard input' if path == '-' else path}: {cause}") from error


def _open_by_extension(path: Path, stack: contextlib.ExitStack, options: ReadOptions) -> BatchStream:
    raw_file = stack.enter_context(path.open("rb"))
    file: IO[bytes] = raw_file
    extension = path.suffix.lower()
    if extension in READSTAT_FUNCTIONS:
        return read_statistical_file(path, options)
    if extension in COMPRESSED_EXTENSIONS:
        file = stack.enter_context(_open_compressed(raw_file, extension))
        extension = Path(path.stem).suffix.lower()
    if extension in WORKBOOK_EXTENSIONS:
        from treelearn.io.excel import read_workbook

        return read_workbook(io.BytesIO(file.read()), options)
    if extension in PARQUET_EXTENSIONS:
        from treelearn.io.parquet import read_parquet

        return read_parquet(path if file is raw_file and path.is_file() else pa.BufferReader(file.read()))
    if extension == ".arff":
        return BatchStream.from_frame(parse_arff(decode_text(file.read(), options)[0]))
    if extension in (".names", ".data", ".test") and path.with_suffix(".names").exists():
        attributes = parse_names_file(decode_text(path.with_suffix(".names").read_bytes(), options)[0])
        if extension == ".names":
            file = stack.enter_context(path.with_suffix(".data").open("rb"))
        if attributes:
            text, _ = decode_text(file.read(), options)
            return BatchStream.from_frame(parse_data_file(attributes, text, options.notes))
    n_bytes = path.stat().st_size
    return read_delimited(file, options)._replace(get_progress=(lambda: raw_file.tell() / n_bytes) if n_bytes else None)


def _open_compressed(file: IO[bytes], extension: str) -> IO[bytes]:
    if extension != ".zip":
        return {".gz": gzip, ".bz2": bz2, ".xz": lzma}[extension].open(file)
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise ValueError(f"a .zip archive must contain exactly one file, not {format_values(names) or 'none'}")
    return archive.open(names[0])

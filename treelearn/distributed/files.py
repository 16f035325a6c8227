"""Reading and processing the files of a directory or glob pattern with Dask."""

import collections
import contextlib
import functools
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

try:
    import dask.dataframe as dd
    import distributed
except ImportError as error:
    raise ImportError(
        "Directories, glob patterns and clusters require Dask. In treelearn's directory, run: pip install '.[dask]'"
    ) from error
import numpy as np
import pandas as pd
import pyarrow as pa

from treelearn.data.inference import ColumnOverrides
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.schema import Schema
from treelearn.io.batch_stream import ReadOptions, normalize_name
from treelearn.io.file_discovery import PARQUET_EXTENSIONS, DatasetFile, list_dataset_files
from treelearn.io.labeled_table import LabeledTable, extract_weights
from treelearn.io.parquet import open_parquet, read_parquet
from treelearn.io.reader import read_files
from treelearn.io.type_inference import ColumnParser, resolve_name

CONNECT_TIMEOUT_SECONDS = 10
PARTITION_BYTES = 128 << 20
SCHEMA_SAMPLE_ROWS = 500_000


def connect_client(address: str | None) -> contextlib.AbstractContextManager[distributed.Client | None]:
    """Return a client of the scheduler at `address`. Without one, return a null context: Dask then runs locally."""
    return distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS) if address else contextlib.nullcontext()


def read_labeled_partitions(
    data_path: str, target: str, options: ReadOptions, weight_column: str | None
) -> tuple[LabeledTable, list[str]]:
    """Read files with the same columns lazily, and return the table and the reader's notes.

    A partition is one text file, or consecutive Parquet row groups.
    """
    files = _list_absolute_files(data_path)
    options = replace(options, expected_columns=[target])
    if all(Path(file.path).suffix.lower() in PARQUET_EXTENSIONS for file in files):
        read_partition = functools.partial(_read_row_groups, options)
        partitions = [(file, row_groups) for file in files for row_groups in _partition_row_groups(file)]
        table = dd.from_map(read_partition, partitions, meta=read_partition((files[0], [])), enforce_metadata=False)
    else:
        first_frame = next((frame for file in files if len(frame := read_files([file], options, file.path))), None)
        if first_frame is None:
            raise ValueError(f"The files at {data_path} have no rows.")
        meta = first_frame.iloc[:0]
        read_partition = functools.partial(_read_text_file, replace(options, schema=_infer_schema(first_frame)), meta)
        table = dd.from_map(read_partition, files, meta=meta, enforce_metadata=False)
    target = resolve_name(target, list(table.columns))
    # Tasks that run in this process also append to `options.notes`, so the notes so far are copied.
    notes = [*options.notes, f"Read {len(files):,} file(s) as Dask partitions, so cross-validation was skipped."]
    if n_unlabeled := int(table[target].isna().sum().compute()):
        notes.append(f"Dropped {n_unlabeled:,} row(s) with a missing value for {target!r}.")
        table = table.dropna(subset=[target])
    X, weights = extract_weights(table.drop(columns=[target]), weight_column)
    return LabeledTable(X, table[target], weights), notes


def _list_absolute_files(data_path: str) -> list[DatasetFile]:
    """List the files with absolute paths, because workers may have another working directory."""
    if data_path == "-":
        raise ValueError("A cluster cannot read standard input. Pass files that its workers can access.")
    return [file._replace(path=str(Path(file.path).resolve())) for file in list_dataset_files(data_path)]


def _partition_row_groups(file: DatasetFile) -> list[list[int]]:
    """Divide the indices of a Parquet file's row groups into partitions of about `PARTITION_BYTES`."""
    metadata = open_parquet(file.path).metadata
    sizes = np.array([metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)], np.int64)
    partition_indices = (sizes.cumsum() - sizes) // PARTITION_BYTES
    return [np.flatnonzero(partition_indices == index).tolist() for index in np.unique(partition_indices)] or [[]]


def _read_row_groups(
    options: ReadOptions, partition: tuple[DatasetFile, list[int]], columns: list[str] | None = None
) -> pd.DataFrame:
    """Read one Parquet partition. Dask passes `columns`, by that name, for column projection."""
    file, row_groups = partition
    table = file.append_partition_columns(pa.concat_tables(read_parquet(file.path, row_groups, columns).batches))
    _check_columns(file, table.column_names, columns or ())
    present_names = set(map(normalize_name, table.column_names))
    text_columns = [name for name in options.text_columns if normalize_name(name) in present_names]
    frame = ColumnParser(replace(options, text_columns=text_columns), None).parse_table(table)
    return frame if columns is None else frame[columns]


def _check_columns(file: DatasetFile, names: Container[str], expected_names: Iterable[str]) -> None:
    if absent_names := [name for name in expected_names if name not in names]:
        raise ValueError(f"{file.path} lacks the column {absent_names[0]!r}, which the first file has.")


def _infer_schema(frame: pd.DataFrame) -> Schema:
    """Infer the first file's schema, so that the other files are parsed with its column types and categories."""
    categorical_columns = list(frame.select_dtypes(exclude=["number", "datetime", "datetimetz", "timedelta"]))
    overrides = ColumnOverrides(categorical=categorical_columns, keep_identifiers=True)
    sample = frame[:SCHEMA_SAMPLE_ROWS]
    return build_training_dataset(sample, np.zeros(len(sample)), None, overrides).schema


def _read_text_file(options: ReadOptions, meta: pd.DataFrame, file: DatasetFile) -> pd.DataFrame:
    frame = read_files([file], options, file.path)
    _check_columns(file, frame.columns, meta.columns)
    frame.attrs = meta.attrs  # The text formats that were inferred from the first file.
    return frame[meta.columns]


def map_files[T](client: distributed.Client, data_path: str, function: Callable[[DatasetFile], T]) -> Iterator[T]:
    """Yield `function` of each file in order, with one task per file. About one task per thread is pending."""
    futures: collections.deque[distributed.Future] = collections.deque()
    for file in _list_absolute_files(data_path):
        futures.append(client.submit(function, file, pure=False))
        if len(futures) > sum(client.nthreads().values()):
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()

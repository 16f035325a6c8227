"""Expansion of a directory or glob pattern into the files of one dataset."""

import glob
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from treelearn.runtime.files import FilePath

COMPRESSED_EXTENSIONS = (".gz", ".bz2", ".xz", ".zip")
PARQUET_EXTENSIONS = (".parquet", ".pq")
_DATASET_EXTENSIONS = (".csv", ".tsv", ".txt", *PARQUET_EXTENSIONS, *COMPRESSED_EXTENSIONS)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class DatasetFile(NamedTuple):
    """One file of a dataset, with the Hive partition values of its ``key=value`` parent directories."""

    path: str
    partition_values: dict[str, pa.Scalar]

    def append_partition_columns(self, batch: pa.Table) -> pa.Table:
        """Append a constant column for each partition key that `batch` does not contain."""
        for name, value in self.partition_values.items():
            if name not in batch.column_names:
                batch = batch.append_column(name, pa.repeat(value, len(batch)))
        return batch


def is_multi_file_path(path: FilePath) -> bool:
    """Return whether `path` is a directory or a glob pattern, as opposed to a single file."""
    return Path(path).is_dir() or (not Path(path).exists() and _has_wildcard(str(path)))


def list_dataset_files(path: FilePath) -> list[DatasetFile]:
    """List the files at `path`. Names that start with "_" or "." are Spark's temporary or metadata files: skip them."""
    if not is_multi_file_path(path):
        return [DatasetFile(str(path), {})]
    root = Path(path)
    if root.is_dir():
        depth = len(root.parts)
        candidates = list(root.rglob("*"))
    else:
        depth = next(index for index, part in enumerate(root.parts) if _has_wildcard(part))
        candidates = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    visible = [file for file in candidates if all(part[0] not in "._" or "=" in part for part in file.parts[depth:])]
    files = sorted(file for file in visible if file.is_file() and file.suffix.lower() in _DATASET_EXTENSIONS)
    if not files:
        raise ValueError(f"There is no CSV or Parquet file at {path}.")
    partitions = [dict(_parse_partition(part) for part in file.parts[depth:-1] if "=" in part) for file in files]
    keys = dict.fromkeys(key for partition in partitions for key in partition)
    columns = {key: _convert_partition_values([partition.get(key) for partition in partitions]) for key in keys}
    return [DatasetFile(str(file), {key: columns[key][index] for key in keys}) for index, file in enumerate(files)]


def _has_wildcard(pattern: str) -> bool:
    return glob.escape(pattern) != pattern


def _parse_partition(directory_name: str) -> tuple[str, str]:
    key, value = directory_name.split("=", 1)
    return unquote(key), unquote(value)


def _convert_partition_values(strings: list[str | None]) -> pa.Array:
    """Return int64 values if every string is an integer in canonical form, and strings otherwise."""
    values = pa.array([None if string == _HIVE_NULL else string for string in strings], pa.large_string())
    is_integer = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", string) for string in values.drop_null().to_pylist())
    return values.cast(pa.int64()) if is_integer else values

"""Value counts and row samples for schema inference. They are computed per partition, and then merged.

A table in memory is a single partition, so both backends run the same functions.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset, hash_groups
from treelearn.data.duplicates import mix_hash
from treelearn.data.encoding import encode_column, expand_by_codes, factorize_column, find_category_codes, parse_strings
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.identifiers import strip_replicate_numbers
from treelearn.data.inference import has_huge_integers
from treelearn.data.labels import EncodedLabels, encode_labels
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.data.table_adapter import ColumnData, TableAdapter
from treelearn.data.value_counts import ValueCounts, count_values, merge_counts

MAX_SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Partition:
    """Rows that have a positive weight. Its methods take indices into the full table, and cache their results."""

    features: TableAdapter
    labels: ColumnData
    weights: np.ndarray
    groups: ColumnData | None
    column_indices: Sequence[int] | None = None  # The columns that `features` has, if not all.
    encoded_labels: EncodedLabels | None = None  # Set if the classes are already known.
    _columns: dict[int, ColumnData] = field(default_factory=dict)
    _factorized: dict[int, tuple[np.ndarray, pd.Index]] = field(default_factory=dict)
    _encoded: dict[int, np.ndarray] = field(default_factory=dict)

    def get_column(self, index: int) -> ColumnData:
        """Return the raw values of a column."""
        if index not in self._columns:
            table_index = index if self.column_indices is None else self.column_indices.index(index)
            self._columns[index] = self.features.get_column_data(table_index)
        return self._columns[index]

    def factorize(self, index: int, name: str) -> tuple[np.ndarray, pd.Index]:
        """Return the result of `factorize_column` for a column."""
        if index not in self._factorized:
            self._factorized[index] = factorize_column(self.get_column(index), name)
        return self._factorized[index]

    def encode(self, index: int, column: Column) -> np.ndarray:
        """Return the result of `encode_column`, from the cached factorization if there is one."""
        if index not in self._factorized or column.column_type is ColumnType.IDENTIFIER:
            return encode_column(self.get_column(index), column)
        if index not in self._encoded:
            codes, uniques = self._factorized[index]
            if column.is_categorical:
                encoded_uniques = find_category_codes(uniques, column.categories)
            else:
                encoded_uniques = encode_column(pd.Series(uniques), column).astype(np.float64)
            self._encoded[index] = expand_by_codes(encoded_uniques, codes)
        return self._encoded[index]


class TableSource(Protocol):
    """A table that schema inference reads only through its leading rows and through aggregations."""

    names: list[str]
    group_column: str | None  # The column that the user passed as `groups`, if any.
    max_unique_values: float  # The first pass truncates the value counts of each column to this length.

    @property
    def head(self) -> Partition:
        """A partition that has at least the first `HEAD_ROWS` rows."""

    def aggregate[T](
        self, function: Callable[[Partition], T], merge: Callable[..., T], column_indices: Sequence[int] | None = None
    ) -> T:
        """Apply `function` to each partition and `merge` the results. `function` reads only `column_indices`."""


@dataclass
class InMemorySource:
    """A `TableSource` of one partition."""

    head: Partition
    names: list[str]
    group_column: str | None
    max_unique_values: float = np.inf

    def aggregate[T](
        self, function: Callable[[Partition], T], merge: Callable[..., T], column_indices: Sequence[int] | None = None
    ) -> T:
        """Apply `function` to the table."""
        return function(self.head)


class TableSummary(NamedTuple):
    """The value counts of some columns, by column index, of the labels, and of the user's groups."""

    columns: dict[int, ValueCounts]
    labels: ValueCounts
    groups: ValueCounts | None

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.labels.n_present + self.labels.n_missing


def summarize_partition(
    counted: Mapping[int, Column], integer_indices: Sequence[int], max_values: float, partition: Partition
) -> TableSummary:
    """Count the values of the `counted` columns, and of those in `integer_indices` that exceed 2**53.

    For a column that is already known to be numbers or dates in text, only the unparseable strings are counted.
    """
    weights = partition.weights
    columns = {}
    for index, column in counted.items():
        values = partition.get_column(index)
        if column.is_numeric and not column.from_text:  # Encoding it needs no factorization, so none is cached.
            counts = count_values(*factorize_column(values, column.name), weights, values.dtype)
        else:
            counts = count_values(*partition.factorize(index, column.name), weights, values.dtype)
        if column.from_text:
            counts = counts.take(np.flatnonzero(parse_strings(counts.values, column)[1]))
        columns[index] = counts.truncate(max_values)
    for index in integer_indices:
        if index not in counted and has_huge_integers(values := partition.get_column(index)):
            columns[index] = count_values(*factorize_column(values, ""), weights, values.dtype).truncate(max_values)
    label_codes, classes, *_ = partition.encoded_labels or pd.factorize(partition.labels)
    labels = count_values(label_codes, pd.Index(classes), weights, None).truncate(max_values)
    groups = None
    if partition.groups is not None:
        groups = count_values(*factorize_column(partition.groups, "groups"), weights, None).truncate(max_values)
    return TableSummary(columns, labels, groups)


def merge_summaries(max_values: float, *summaries: TableSummary) -> TableSummary:
    """Merge the summaries of several partitions."""
    columns = {
        index: merge_counts([summary.columns[index] for summary in summaries if index in summary.columns], max_values)
        for index in set().union(*(summary.columns for summary in summaries))
    }
    groups = [summary.groups for summary in summaries if summary.groups is not None]
    return TableSummary(
        columns=columns,
        labels=merge_counts([summary.labels for summary in summaries], max_values),
        groups=merge_counts(groups, max_values) if groups else None,
    )


def _encode_partition(schema: Schema, truncated_indices: Sequence[int], partition: Partition) -> Dataset:
    """Encode all rows. The schema cannot encode every value of a column in `truncated_indices`, so those are hashed."""
    n_rows = partition.features.n_rows
    arrays = []
    for index, column in enumerate(schema.columns):
        if index in truncated_indices:
            keys = hash_groups(partition.get_column(index), n_rows)
            arrays.append(np.where(keys > 0, keys >> np.uint64(11), np.nan))
        else:
            arrays.append(partition.encode(index, column))
    return Dataset(
        schema=schema,
        values=FeatureMatrix(arrays),
        labels=encoded.codes
        if (encoded := partition.encoded_labels)
        else encode_labels(partition.labels, schema, n_rows),
        weights=partition.weights,
        groups=np.empty(0, np.uint64) if partition.groups is None else hash_groups(partition.groups, n_rows),
    )


def sample_partition(
    schema: Schema, truncated_indices: Sequence[int], fractions: Mapping[int, float], partition: Partition
) -> dict[int, Dataset]:
    """For each column in `fractions`, sample that fraction of its unique values, with all rows of each value."""
    table = _encode_partition(schema, truncated_indices, partition)
    samples = {}
    for index, fraction in fractions.items():
        values = np.asarray(table.values[index], np.float64)
        is_sampled = (mix_hash(values.view(np.uint64)) >> np.uint64(32) < fraction * 2**32) & (values == values)
        rows = np.flatnonzero(is_sampled)[: MAX_SAMPLE_ROWS + 1]
        samples[index] = table if len(rows) == len(values) else table.take(rows)
    return samples


def sample_replicates(
    schema: Schema, truncated_indices: Sequence[int], index: int | None, fraction: float, partition: Partition
) -> dict[int, Dataset]:
    """Sample a `fraction` of the units that the column at `index`, or else the user's groups, names.

    The result has one dataset, whose groups are the units.
    """
    names = partition.groups if index is None else partition.get_column(index)
    assert names is not None
    units = hash_groups(strip_replicate_numbers(names), partition.features.n_rows)
    table = replace(_encode_partition(schema, truncated_indices, partition), groups=units)
    return {0: table.take(np.flatnonzero(mix_hash(units) >> np.uint64(32) < fraction * 2**32))}


def merge_samples(*partition_samples: dict[int, Dataset]) -> dict[int, Dataset]:
    """Concatenate the samples of several partitions. A sample of more than `MAX_SAMPLE_ROWS` rows is incomplete."""
    merged = {}
    for index, first in partition_samples[0].items():
        samples = [by_column[index] for by_column in partition_samples]
        rows = slice(MAX_SAMPLE_ROWS + 1)
        arrays = [np.concatenate([sample.values[j] for sample in samples])[rows] for j in range(len(first.values))]
        merged[index] = Dataset(
            schema=first.schema,
            values=FeatureMatrix(arrays),
            labels=np.concatenate([sample.labels for sample in samples])[rows],
            weights=np.concatenate([sample.weights for sample in samples])[rows],
            groups=np.concatenate([sample.groups for sample in samples])[rows],
        )
    return merged

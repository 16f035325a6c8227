"""Mapping feature values to the uint8 bin codes from which the grower builds histograms.

Bin 0 of every feature holds the missing values. Any other bin b holds the interval (edges[b - 1], edges[b]].
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.feature_matrix import read_value
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.histogram.bin_lookup import (
    BLOCK_ROWS,
    BinLookup,
    allocate_block_buffers,
    build_bin_lookup,
    find_intervals,
)
from treelearn.runtime.jit import i64, jit_internal, jit_no_alloc
from treelearn.runtime.threads import ThreadPool

MAX_BINS = 255
FEATURES_PER_BATCH = 32
MAX_HIGH_CARDINALITY_ELEMENTS = 1 << 19  # Categories x classes in the histogram of one feature.


class BinnedDataset(NamedTuple):
    """The training data in the form that the grower's kernels read.

    A high-cardinality feature has too many categories for uint8 codes. In a histogram, its regular bins are
    followed by one extra bin per category.
    """

    addresses: np.ndarray  # Of the raw values; see `FeatureMatrix`.
    codes: np.ndarray  # Rows x features: the bin of each value.
    labels: np.ndarray
    bin_offsets: np.ndarray  # The index of each feature's first bin in a histogram.
    n_bins: np.ndarray  # The number of regular bins of each feature.
    high_cardinality_features: np.ndarray  # The indices of the high-cardinality features.
    upper_edges: np.ndarray  # Features x 256: the inclusive upper edge of each bin.
    has_multiple_values: np.ndarray  # Features x 256: whether any value differs from the upper edge (bin 0: is NaN).

    @property
    def is_approximate(self) -> np.ndarray:
        """Mask of the features whose histograms merge distinct values."""
        mask = np.asarray(self.has_multiple_values[:, 1:].any(axis=1))
        mask[self.high_cardinality_features] = False
        return mask


def update_schema_from_bins(schema: Schema, data: BinnedDataset, integer_mask: np.ndarray) -> Schema:
    """Return ``schema`` updated with what `map_to_bins` found out about each column's values."""
    binary_mask = (data.upper_edges[:, 1:4] == [0, 1, np.inf]).all(axis=1) & ~data.is_approximate
    return update_value_flags(schema, data.has_multiple_values[:, 0], integer_mask, binary_mask)


def has_binary_values(values: np.ndarray) -> bool:
    """Return whether the distinct numbers in ``values`` are 0 and 1."""
    is_zero, is_one = values == 0, values == 1
    return bool(is_zero.any() and is_one.any() and (is_zero | is_one | np.isnan(values)).all())


def update_value_flags(
    schema: Schema, missing_mask: np.ndarray, integer_mask: np.ndarray, binary_mask: np.ndarray
) -> Schema:
    """Return ``schema`` updated with the columns that have missing values, only integers, or only 0 and 1."""
    flags = zip(missing_mask.tolist(), integer_mask.tolist(), (binary_mask & integer_mask).tolist(), strict=True)
    columns = (
        column._replace(
            column_type=ColumnType.INTEGER
            if column.column_type is ColumnType.NUMBER and is_integer
            else column.column_type,
            has_missing_values=has_missing,
            is_binary=is_binary and column.column_type in (ColumnType.NUMBER, ColumnType.INTEGER),
        )
        if is_integer or has_missing != column.has_missing_values
        else column
        for column, (has_missing, is_integer, is_binary) in zip(schema.columns, flags, strict=True)
    )
    return replace(schema, columns=tuple(columns))


def find_bin_thresholds(dataset: Dataset, rows: np.ndarray, max_bins: int, thread_pool: ThreadPool) -> np.ndarray:
    """Return the features x 256 upper edges of at most ``max_bins`` bins, estimated from the sample ``rows``."""
    rows = np.sort(rows.astype(np.uint32))  # Sorted indices improve memory locality.
    upper_edges = np.full((len(dataset.values), MAX_BINS + 1), np.inf)
    upper_edges[:, 0] = -np.inf

    def process_features(start: int, stop: int) -> None:
        for batch_start in range(start, stop, FEATURES_PER_BATCH):
            batch = slice(batch_start, min(batch_start + FEATURES_PER_BATCH, stop))
            sample = np.empty((batch.stop - batch_start, len(rows)))
            _gather_values(dataset.values.addresses[batch], rows, sample)
            sample.sort()
            _select_upper_edges(sample, max_bins, upper_edges[batch])

    thread_pool.map_ranges(process_features, len(upper_edges))
    for feature, column in enumerate(dataset.schema.columns):
        if 0 < len(column.categories) < MAX_BINS:  # One bin per category, including those absent from the sample.
            upper_edges[feature, 1:] = np.inf
            upper_edges[feature, 1 : len(column.categories) + 1] = np.arange(len(column.categories))
    return upper_edges


def map_to_bins(dataset: Dataset, upper_edges: np.ndarray, thread_pool: ThreadPool) -> tuple[BinnedDataset, np.ndarray]:
    """Map every value to its bin. Return the binned dataset, and a mask of the features that hold only integers."""
    addresses = dataset.values.addresses
    n_bins = (upper_edges < np.inf).sum(axis=1) + 1
    if n_bins.max(initial=0) > upper_edges.shape[1]:  # The lookup needs an infinite last edge to stay in bounds.
        raise ValueError(f"A column has more than {MAX_BINS - 1} bin edges, including its forced cuts.")
    codes = np.empty((dataset.values.n_rows, len(upper_edges)), np.uint8)
    # Threads share these two masks without a lock, which is safe because each flag only changes in one direction.
    has_multiple_values = np.zeros(upper_edges.shape, np.bool_)
    is_integer = np.ones(len(upper_edges), np.bool_)
    lookup = build_bin_lookup(upper_edges, n_bins, len(codes))

    def process_rows(start: int, stop: int) -> None:
        _map_rows_to_bins(
            addresses, lookup, start, stop, codes, has_multiple_values, is_integer, *allocate_block_buffers()
        )

    thread_pool.map_ranges(process_rows, len(codes))
    n_extra_bins = np.zeros_like(n_bins)
    if dataset.schema.requires_encoding:
        n_extra_bins = np.array([_count_extra_bins(column, dataset.n_classes) for column in dataset.schema.columns])
    bin_offsets = np.zeros(len(upper_edges) + 1, np.uint32)
    bin_offsets[1:] = (n_bins + n_extra_bins).cumsum()
    data = BinnedDataset(
        addresses=addresses,
        codes=codes,
        labels=dataset.labels,
        bin_offsets=bin_offsets,
        n_bins=n_bins,
        high_cardinality_features=np.flatnonzero(n_extra_bins),
        upper_edges=upper_edges,
        has_multiple_values=has_multiple_values,
    )
    return data, is_integer


def _count_extra_bins(column: Column, n_classes: int) -> int:
    n_bins = len(column.categories) + 1
    is_high_cardinality = column.column_type is ColumnType.CATEGORY and n_bins > MAX_BINS
    return n_bins if is_high_cardinality and n_bins * n_classes <= MAX_HIGH_CARDINALITY_ELEMENTS else 0


@jit_internal
def read_category_bin(addresses: np.ndarray, feature: int, row: int) -> int:
    """Return the index of a row's bin among the extra bins of a high-cardinality feature (0 if missing)."""
    value = read_value(addresses, feature, i64(row))
    return np.uint64(i64(value) + 1 if value >= 0 else 0)  # type: ignore[return-value]


@jit_no_alloc
def _gather_values(addresses: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Copy the values of ``rows`` into ``out``, a features x rows matrix."""
    for start in range(0, len(rows), BLOCK_ROWS):
        for feature in range(len(addresses)):
            for i in range(start, min(start + BLOCK_ROWS, len(rows))):
                out[feature, i] = read_value(addresses, feature, i64(rows[i]))


@jit_no_alloc
def _select_upper_edges(sample: np.ndarray, max_bins: int, upper_edges: np.ndarray) -> None:
    """Fill ``upper_edges`` with approximate quantiles of ``sample``, which has one sorted row per feature."""
    for feature in range(len(sample)):
        n_valid = n_distinct = 0
        while n_valid < sample.shape[1] and sample[feature, n_valid] < np.inf:
            value = sample[feature, n_valid]
            n_distinct += n_valid == 0 or value != sample[feature, n_valid - 1]
            n_valid += 1
        n_edges = start = 0
        for i in range(n_valid):
            if i + 1 < n_valid and sample[feature, i] == sample[feature, i + 1]:
                continue
            n_distinct -= 1
            n_free_bins = max_bins - 1 - n_edges  # The last bin is unbounded, for values above the sample's maximum.
            # Bins are smaller in both tails, where rare classes tend to occur.
            n_remaining = n_valid - start
            bin_size = min(n_remaining / max(n_free_bins - np.log2(n_valid / max_bins + 1), 1), n_remaining / 2)
            if n_free_bins > 0 and (n_distinct < n_free_bins or i + 1 - start >= min(bin_size, start + 1)):
                n_edges += 1
                upper_edges[feature, n_edges] = sample[feature, i]
                start = i + 1


@jit_no_alloc
def _map_rows_to_bins(
    addresses: np.ndarray,
    lookup: BinLookup,
    start: int,
    stop: int,
    codes: np.ndarray,
    has_multiple_values: np.ndarray,
    is_integer: np.ndarray,
    block: np.ndarray,
    indices: np.ndarray,
) -> None:
    for block_start in range(start, stop, BLOCK_ROWS):
        length = min(BLOCK_ROWS, stop - block_start)
        for feature in range(len(addresses)):
            find_intervals(addresses, feature, block_start, length, lookup, block, indices)
            edges, is_multivalued = lookup.upper_edges[feature], has_multiple_values[feature]
            block_codes = codes[block_start : block_start + length, feature]
            for i in range(length):
                code = np.uint8(indices[i] + np.uint32(block[i] == block[i]))
                block_codes[i] = code
                if not is_multivalued[code] and block[i] != edges[code]:
                    is_multivalued[code] = True
            n_non_integers = 0
            for i in range(length if is_integer[feature] else 0):
                n_non_integers += block[i] > np.floor(block[i])
            if n_non_integers:
                is_integer[feature] = False

"""Contingency tables of full columns on Dask, from quantile sketches. Exact up to `MAX_SKETCH_SIZE` unique values."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.summaries import Partition
from treelearn.distributed.partitions import PartitionedTable, reduce_tasks
from treelearn.distributed.schema import DistributedSchema
from treelearn.histogram.bin_lookup import compute_interval_codes
from treelearn.histogram.contingency_table import ContingencyTable

MAX_SKETCH_SIZE = 16_384

type _IntervalStatistics = tuple[np.ndarray, np.ndarray, np.ndarray]  # Class counts, minimum and maximum by interval.


class QuantileSketch(NamedTuple):
    """Finite values in ascending order. `weights[i]` is the weight in the interval (`values[i - 1]`, `values[i]`]."""

    values: np.ndarray
    weights: np.ndarray


def _sketch_columns(
    partitions: PartitionedTable, encoder: DistributedSchema, column_indices: Sequence[int]
) -> dict[int, QuantileSketch]:
    if not column_indices:
        return {}
    return reduce_tasks(partitions.map(functools.partial(_sketch_partition, encoder, column_indices)), _merge_sketches)


def _sketch_partition(
    encoder: DistributedSchema, column_indices: Sequence[int], partition: Partition, partition_index: int
) -> dict[int, QuantileSketch]:
    dataset = encoder.encode_partition(partition)
    sketches = {}
    for index in column_indices:
        values = np.asarray(dataset.values[index], np.float64)
        uniques, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        sketches[index] = _compress_sketch(uniques, counts * dataset.class_counts.sum() / max(len(values), 1))
    return sketches


def _merge_sketches(*partition_sketches: dict[int, QuantileSketch]) -> dict[int, QuantileSketch]:
    merged = {}
    for index in partition_sketches[0]:
        values, weights = np.concatenate([sketches[index] for sketches in partition_sketches], axis=1)
        uniques, inverse = np.unique(values, return_inverse=True)
        merged[index] = _compress_sketch(uniques, np.bincount(inverse, weights))
    return merged


def _compress_sketch(values: np.ndarray, weights: np.ndarray) -> QuantileSketch:
    """Keep at most `MAX_SKETCH_SIZE` values, at evenly spaced weighted quantiles."""
    if len(values) <= MAX_SKETCH_SIZE:
        return QuantileSketch(values, weights)
    cumulative_weights = weights.cumsum()
    ranks = np.linspace(0, cumulative_weights[-1], MAX_SKETCH_SIZE)
    indices = np.unique(np.searchsorted(cumulative_weights, ranks).clip(max=len(values) - 1))
    return QuantileSketch(values[indices], np.diff(cumulative_weights[indices], prepend=0))


def build_contingency_tables(partitions: PartitionedTable, encoder: DistributedSchema) -> list[ContingencyTable]:
    """Return a contingency table for each column, counted on the intervals between the values of its sketch.

    An interval with several values becomes two entries, at its minimum and its maximum, each with half of the counts.
    A supervised discretizer gains nothing by cutting between the two, so its cut points fall between adjacent values.
    """
    columns = encoder.schema.columns
    sketches = _sketch_columns(partitions, encoder, [j for j, column in enumerate(columns) if column.is_numeric])
    edges = [np.arange(float(len(column.categories))) for column in columns]
    for j, (values, weights) in sketches.items():
        # Each frequent value gets an interval that contains no other value.
        frequent_values = values[weights > 2 * np.median(weights)] if len(values) else values
        edges[j] = np.unique([-np.finfo(float).max, *np.nextafter(frequent_values, -np.inf), *values])
    tasks = partitions.map(functools.partial(_count_partition_intervals, encoder, edges))
    tables = []
    for counts, minima, maxima in reduce_tasks(tasks, _merge_interval_statistics):
        nonempty = np.flatnonzero(counts[:-1].any(axis=1))
        values, inverse = np.unique([minima[nonempty], maxima[nonempty]], return_inverse=True)
        value_counts = np.zeros((len(values), counts.shape[1]))
        np.add.at(value_counts, inverse.reshape(2, -1), counts[nonempty] / 2)
        tables.append(ContingencyTable(values, value_counts, counts[-1]))
    return tables


def count_by_class(dataset: Dataset, codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Return the total weight of each code and class, with shape (`n_codes`, n_classes)."""
    flat_indices = codes.astype(np.int64) * dataset.n_classes + dataset.labels
    weights = dataset.weights if len(dataset.weights) else None
    return np.bincount(flat_indices, weights, n_codes * dataset.n_classes).reshape(n_codes, -1).astype(np.float64)


def _count_partition_intervals(
    encoder: DistributedSchema, edges: Sequence[np.ndarray], partition: Partition, partition_index: int
) -> list[_IntervalStatistics]:
    dataset = encoder.encode_partition(partition)
    statistics = []
    for index, column_edges in enumerate(edges):
        values = np.asarray(dataset.values[index], np.float64)
        n_codes = len(column_edges) + 2  # The last code is for missing values.
        codes = compute_interval_codes(values, column_edges, n_codes - 1).astype(np.int64)
        minima, maxima = np.full(n_codes, np.inf), np.full(n_codes, -np.inf)
        with np.errstate(invalid="ignore"):  # The minimum and maximum of the missing values are NaN.
            np.minimum.at(minima, codes, values)
            np.maximum.at(maxima, codes, values)
        statistics.append((count_by_class(dataset, codes, n_codes), minima, maxima))
    return statistics


def _merge_interval_statistics(*by_partition: list[_IntervalStatistics]) -> list[_IntervalStatistics]:
    by_column = (zip(*statistics, strict=True) for statistics in zip(*by_partition, strict=True))
    return [
        (np.sum(counts, axis=0), np.min(minima, axis=0), np.max(maxima, axis=0)) for counts, minima, maxima in by_column
    ]

"""Prediction and discretization for Dask DataFrames. Predictions and transforms are lazy and aligned with the input."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd

from treelearn.data.input_types import ColumnLike
from treelearn.data.schema import Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.discretizers.bins import ColumnBins
from treelearn.discretizers.config import DiscretizerConfig
from treelearn.discretizers.transform import transform_table
from treelearn.distributed.backend import sample_dataset
from treelearn.distributed.partitions import Partition, PartitionedTable, reduce_tasks
from treelearn.distributed.schema import DistributedSchema, infer_distributed_schema
from treelearn.distributed.sketches import build_contingency_tables, count_by_class
from treelearn.model.predictor import TreeModel
from treelearn.runtime.threads import SINGLE_THREAD_POOL


def predict(model: TreeModel, X: dd.DataFrame) -> dd.Series:
    """Return a Dask Series of predicted class labels."""
    return _map_partitions(X, functools.partial(_predict_partition, model))


def predict_proba(model: TreeModel, X: dd.DataFrame) -> dd.DataFrame:
    """Return a Dask DataFrame of probabilities, with one column per class."""
    return _map_partitions(X, functools.partial(_predict_partition_proba, model))


def transform_lazily(X: dd.DataFrame, schema: Schema, bins: Mapping[int, ColumnBins], output: str) -> dd.DataFrame:
    """Return a Dask DataFrame of the discretized columns, in the `output` encoding."""
    return _map_partitions(X, functools.partial(_transform_partition, schema, bins, output))


def _map_partitions(
    X: dd.DataFrame, function: Callable[[pd.DataFrame], pd.DataFrame | pd.Series]
) -> dd.DataFrame | dd.Series:
    # Calling `function` on the empty `_meta` frame raises any column error immediately instead of on a worker.
    return X.map_partitions(function, meta=function(X._meta), enforce_metadata=False)


def _predict_partition(model: TreeModel, frame: pd.DataFrame) -> pd.Series:
    class_indices = model.predict(model.route_table(TableAdapter(frame), 1))
    return pd.Series(pd.Series(model.schema.classes).array.take(class_indices), frame.index, name="prediction")


def _predict_partition_proba(model: TreeModel, frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        model.predict_proba(model.route_table(TableAdapter(frame), 1)), frame.index, model.schema.classes
    )


def _transform_partition(
    schema: Schema, bins: Mapping[int, ColumnBins], output: str, frame: pd.DataFrame
) -> pd.DataFrame:
    return transform_table(TableAdapter(frame), schema, bins, output, 1)


def fit_bins_distributed(
    X: dd.DataFrame, y: ColumnLike | None, sample_weight: ColumnLike | None, config: DiscretizerConfig
) -> tuple[Schema, dict[int, ColumnBins]]:
    """Implement `Discretizer.fit` for a Dask DataFrame; return the schema and the bins by column index."""
    partitions = PartitionedTable(X, y, sample_weight)
    encoder = infer_distributed_schema(partitions, config.column_overrides)
    encoder = replace(encoder, schema=config.with_listed_categories(encoder.schema))
    unit = 1.0 if sample_weight is None else sample_dataset(partitions, encoder, config.weight_type)[0].sampling_unit
    bins = config.fit_tables(
        encoder.schema, build_contingency_tables(partitions, encoder).__getitem__, SINGLE_THREAD_POOL, unit
    )
    return encoder.schema, _recount_bins(partitions, encoder, bins)


def _recount_bins(
    partitions: PartitionedTable, encoder: DistributedSchema, bins: dict[int, ColumnBins]
) -> dict[int, ColumnBins]:
    """Return `bins` with exact counts, because an unsupervised cut point can fall inside an interval of a sketch."""
    all_counts = reduce_tasks(partitions.map(functools.partial(_count_partition_bins, encoder, bins)), _sum_array_lists)
    return {j: replace(bins[j], counts=counts) for j, counts in zip(bins, all_counts, strict=True)}


def _count_partition_bins(
    encoder: DistributedSchema, bins: dict[int, ColumnBins], partition: Partition, partition_index: int
) -> list[np.ndarray]:
    dataset = encoder.encode_partition(partition)
    n_rows = partition.features.n_rows
    return [
        count_by_class(dataset, column_bins.assign_bins(dataset.values[j], np.empty(n_rows)), len(column_bins.counts))
        for j, column_bins in bins.items()
    ]


def _sum_array_lists(*array_lists: list[np.ndarray]) -> list[np.ndarray]:
    return [np.sum(arrays, axis=0) for arrays in zip(*array_lists, strict=True)]

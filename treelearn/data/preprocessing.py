"""Conversion of a raw training table to a `Schema` and an encoded `Dataset`."""

from collections.abc import Collection
from typing import cast

import numpy as np
import pandas as pd

from treelearn.data.choices import WeightType
from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import hash_values
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.identifiers import is_identifier_name, may_be_group_key
from treelearn.data.inference import ColumnOverrides
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.labels import encode_training_labels, extract_target
from treelearn.data.schema import Schema
from treelearn.data.schema_inference import SchemaInference
from treelearn.data.summaries import InMemorySource, Partition
from treelearn.data.table_adapter import TableAdapter, to_column_data
from treelearn.data.text_formats import get_text_format
from treelearn.data.weights import check_weights, compute_observation_weight, normalize_weights

NO_OVERRIDES = ColumnOverrides()


def build_training_dataset(
    X: TableLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None = None,
    overrides: ColumnOverrides = NO_OVERRIDES,
    groups: ColumnLike | str | None = None,
    weight_type: str = "auto",
) -> Dataset:
    """Infer the schema of a raw table and encode the table with it. Rows with zero weight are dropped."""
    table = TableAdapter(X)
    if not table.n_rows:
        raise ValueError(f"X has no rows: 0 sample(s) (shape=(0, {table.n_columns})) while a minimum of 1 is required.")
    if not table.n_columns:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required."
        )
    target, target_name = extract_target(y, table.n_rows)
    weights = check_weights(sample_weight, table.n_rows)
    groups = table.get_series(groups) if isinstance(groups, str) else groups
    group_name = None if (series_name := getattr(groups, "name", None)) is None else str(series_name)
    group_column = group_name if table.has_column(groups) else None
    group_values = None
    if groups is not None:
        if np.shape(groups) != (table.n_rows,):
            raise ValueError(f"groups has shape {np.shape(groups)}, but X has {table.n_rows:,} rows.")
        group_values = to_column_data(groups if hasattr(groups, "dtype") else pd.Series(groups))
    if not weights.all():
        kept_rows = np.flatnonzero(weights)
        table = table.take(kept_rows)
        target = target.take(kept_rows)
        weights = weights[kept_rows]
        group_values = None if group_values is None else group_values.take(kept_rows)
    labels = encode_training_labels(target, overrides.use_declared_categories)
    weights = normalize_weights(weights)
    names = table.names
    target_schema = Schema(
        columns=(),
        classes=labels.classes,
        declared_order=labels.declared_order,
        target=target_name,
        has_column_names=table.has_column_names,
        group_column=None if group_name in names else group_name,
    )
    partition = Partition(features=table, labels=target, weights=weights, groups=group_values, encoded_labels=labels)
    inferred = SchemaInference(InMemorySource(partition, names, group_column), overrides).infer_schema(target_schema)
    schema = inferred.schema
    if table.matrix is not None and not schema.requires_encoding:
        values = FeatureMatrix(table.matrix)
    else:
        values = FeatureMatrix([partition.encode(index, column) for index, column in enumerate(schema.columns)])
    group_keys = inferred.compute_group_keys(partition)
    return Dataset(
        schema=schema, values=values, labels=labels.codes, weights=weights, groups=group_keys, weight_type=weight_type
    )


def detect_group_column(
    X: TableLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None = None,
    overrides: ColumnOverrides = NO_OVERRIDES,
    candidates: Collection[str] | None = None,
) -> str | None:
    """Return the column of `X` that is detected as the group key, if it is among `candidates` (by default, all).

    The schema is inferred only if the values of some candidate allow it to be a key.
    """
    table = TableAdapter(X)
    candidates = table.names if candidates is None else candidates
    weights = check_weights(sample_weight, table.n_rows)
    if not weights.all():
        table, weights = table.take(np.flatnonzero(weights)), weights[weights > 0]
    weights = normalize_weights(weights)
    attrs = getattr(X, "attrs", {})
    if not any(
        may_be_group_key(name, table.get_column_data(index), weights, get_text_format(attrs, name))
        for index, name in enumerate(table.names)
        if name in candidates
    ):
        return None
    schema = build_training_dataset(X, y, sample_weight, overrides._replace(allow_ambiguous_dates=True)).schema
    return schema.group_column if schema.group_column in candidates else None


def resolve_weight_scale(
    X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None, weight_type: str
) -> tuple[WeightType, float]:
    """Return the type of `sample_weight`, and the weight of one observation. Only "auto" is inferred from the rows."""
    table = TableAdapter(X)
    weights = check_weights(sample_weight, table.n_rows)
    labels = pd.Categorical(extract_target(y, table.n_rows)[0])  # Classes, however few rows each has here.
    # Without differing labels, copies cannot be told from independent observations.
    if weight_type == "frequency" or (len(labels.categories) < 2 and (weight_type != "auto" or not len(weights))):
        return cast(WeightType, weight_type), compute_observation_weight(weights, weight_type)
    try:
        if not len(weights) and _has_unique_numeric_rows(table):
            return cast(WeightType, weight_type), 1.0
        overrides = ColumnOverrides(allow_ambiguous_dates=True)
        dataset = build_training_dataset(X, labels, sample_weight, overrides, weight_type=weight_type)
    except ValueError, TypeError:  # A column that the model does not use can have a type that training rejects.
        if weight_type == "auto" and len(weights):
            raise
        return cast(WeightType, weight_type), compute_observation_weight(weights, weight_type)
    scale = weights.sum() / dataset.class_counts.sum() if len(weights) else 1.0
    return cast(WeightType, dataset.duplicates.weight_type), float(dataset.estimate_observation_weight() * scale)


def _has_unique_numeric_rows(table: TableAdapter) -> bool:
    """Return whether all rows differ in numeric columns that inference cannot exclude, so that none is a duplicate."""
    columns = (table.get_column_data(j) for j, name in enumerate(table.names) if not is_identifier_name(name))
    if not (arrays := [values for values in columns if isinstance(values, np.ndarray)]):
        return False
    matrix = FeatureMatrix(arrays)
    hashes = np.sort(hash_values(matrix.addresses, np.zeros(table.n_rows, np.uint64)))
    return bool(np.diff(hashes).all())

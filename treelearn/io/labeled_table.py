"""Reading a table as features, labels and sample weights. Notes are appended to ``options.notes``."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from treelearn.data.labels import find_missing_labels
from treelearn.data.schema import Column, ColumnType
from treelearn.data.text import STRING_DTYPE
from treelearn.io.batch_stream import ReadOptions, format_option, normalize_name
from treelearn.io.reader import read_frame
from treelearn.io.type_inference import resolve_name


class LabeledTable(NamedTuple):
    """Features, labels and sample weights. For a partitioned dataset, they are Dask collections."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None


def read_labeled_table(
    path: str,
    target: str,
    options: ReadOptions,
    weight_column: str | None = None,
    default_weight_column: str | None = None,
) -> LabeledTable:
    """Read a table and drop the rows whose label is missing. See `extract_weights` for the weights."""
    options = _with_schema_columns(options, target, weight_column or default_weight_column)
    X = read_frame(path, replace(options, expected_columns=[target]))
    y = X.pop(resolve_name(target, list(X.columns)))
    is_unlabeled = find_missing_labels(y, options.schema.class_names if options.schema else ())
    if is_unlabeled.all():
        raise ValueError(f"{path} has no row with a value for {y.name!r}.")
    if is_unlabeled.any():
        options.notes.append(f"Dropped {is_unlabeled.sum():,} row(s) with a missing value for {y.name!r}.")
        X, y = X[~is_unlabeled], y[~is_unlabeled]
    if y.dtype == STRING_DTYPE and not options.schema and (y == "NA").any():
        options.notes.append(f"Kept 'NA' as a class. If it is a missing value, pass {format_option('missing', 'NA')}.")
    if y.dtype.kind == "f" and (y % 1 == 0).all():
        y = y.astype("int64")
    X, weights = extract_weights(X, weight_column, default_weight_column)
    return LabeledTable(X, y, weights)


def read_partially_labeled_table(
    path: str, target: str | None, options: ReadOptions, weight_column: str | None, default_weight_column: str | None
) -> tuple[pd.DataFrame, pd.Series | None, pd.Series | None]:
    """Return ``X, y, weights`` for the model of ``options.schema``, including the rows whose label is missing.

    If `target` is None, ``y`` is the schema's target column, or None if the table lacks that column.
    """
    assert options.schema
    target_name = target or options.schema.target
    X = read_frame(path, _with_schema_columns(options, target_name, weight_column or default_weight_column))
    y = None
    if target_name and (target or has_name(target_name, X.columns)):
        y = X.pop(resolve_name(target_name, list(X.columns)))
        y = y.mask(find_missing_labels(y, options.schema.class_names))
    X, weights = extract_weights(X, weight_column, default_weight_column)
    return X, y, weights


def _with_schema_columns(options: ReadOptions, target: str | None, weight_column: str | None) -> ReadOptions:
    """Extend ``options.schema``, if any, so that `target` is parsed as its classes and `weight_column` as numeric."""
    if not (schema := options.schema):
        return options
    if schema.has_column_names and weight_column and not has_name(weight_column, schema.names):
        schema = replace(schema, columns=(*schema.columns, Column(weight_column, ColumnType.NUMBER)))
    return replace(options, schema=replace(schema, target=target))


def has_name(name: str, names: Sequence[str]) -> bool:
    """Return whether `names` contains `name`, ignoring letter case and whitespace."""
    return normalize_name(name) in map(normalize_name, names)


def extract_weights(
    X: pd.DataFrame, weight_column: str | None, default_column: str | None = None
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Return `X` without its weight column, and the weights: `weight_column`, or else `default_column` if present."""
    if not weight_column and default_column and has_name(default_column, X.columns):
        weight_column = default_column
    if not weight_column:
        return X, None
    weights = X[resolve_name(weight_column, list(X.columns))]
    if weights.dtype.kind not in "fiub":
        raise ValueError(f"The weights in column {weights.name!r} are not numeric.")
    return X.drop(columns=weights.name), weights

"""Entropy, information gain and feature ranking, computed without fitting a tree."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from treelearn.data.choices import WeightType
from treelearn.data.containers import collect_column, collect_inputs, is_dask
from treelearn.data.inference import ColumnOverrides
from treelearn.data.input_types import ColumnLike, ColumnSelection, TableLike
from treelearn.data.labels import extract_target
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.validation import check_choice, check_number
from treelearn.data.weights import WEIGHT_TYPES
from treelearn.evaluation.ranking import (
    DiscretizerLike,
    bin_contingency_tables,
    build_ranking_table,
    discretize_columns,
)
from treelearn.evaluation.row_order import check_row_order
from treelearn.histogram import information
from treelearn.runtime.threads import SINGLE_THREAD_POOL

MIN_SIGNIFICANT_GAIN_RATIO = 20  # The best cut of a random column rarely has this multiple of the null gain.


def entropy(
    y: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    *,
    counts: ArrayLike | Mapping[Any, float] | None = None,
    base: float = 2,
) -> float:
    """Return the Shannon entropy of class labels or of class counts.

    Parameters
    ----------
    y : array-like of shape (n_rows,), default=None
        Class labels of any type. Exactly one of ``y`` and ``counts`` is required.
    sample_weight : array-like of shape (n_rows,), default=None
        The weight of each label in ``y``. If None, every row has weight 1.
    counts : array-like of shape (n_classes,) or dict, default=None
        The number of rows in each class, instead of ``y``: ``entropy(counts=[9, 5])``.
    base : float, default=2
        The base of the logarithm, above 1: 2 gives bits, ``math.e`` gives nats, and 10 gives hartleys.

    Returns
    -------
    float
        The entropy, by default in bits.
    """
    bits_per_unit = _compute_bits_per_unit(base)
    if (y is None) == (counts is None) or (y is None and sample_weight is not None):
        raise ValueError("Pass either y, optionally with sample_weight, or counts.")
    if y is not None:
        y = collect_column(y, "y")
        labels, _ = extract_target(y, len(y))  # type: ignore[arg-type]
        if labels.dtype.kind in "iu":  # Entropy is defined however many distinct integers there are.
            labels = pd.Series(labels, dtype="category")
        class_counts = build_training_dataset(np.zeros((len(labels), 1)), labels, sample_weight).class_counts
        return float(information.compute_entropy(class_counts)) / bits_per_unit
    class_counts = np.array(list(counts.values()) if isinstance(counts, Mapping) else counts, np.float64)
    if class_counts.ndim != 1 or not (np.isfinite(class_counts) & (class_counts >= 0)).all() or not class_counts.any():
        raise ValueError("counts must be a list of finite, non-negative numbers that are not all 0.")
    return float(information.compute_entropy(class_counts)) / bits_per_unit


def _compute_bits_per_unit(base: float) -> float:
    check_number("base", base, 1, exclude_minimum=True)
    return math.log2(base)


def information_gain(
    x: ColumnLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None = None,
    discretizer: DiscretizerLike = "binary",
    *,
    base: float = 2,
) -> float:
    """Return the information gain of one feature.

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        The feature. Each category, or each interval of a numeric feature, is one branch, and so are missing values.
    y : array-like of shape (n_rows,)
        Class labels of any type.
    sample_weight : array-like of shape (n_rows,), default=None
        Row weights. If None, every row has weight 1.
    discretizer : str, callable or list of cut points, default="binary"
        The method that finds the intervals of a numeric feature. ``"binary"`` uses the best single threshold.
    base : float, default=2
        The base of the logarithm, above 1: 2 gives bits, ``math.e`` gives nats, and 10 gives hartleys.

    Returns
    -------
    float
        The gain, by default in bits.
    """
    bits_per_unit = _compute_bits_per_unit(base)
    x = collect_column(x, "x")
    table = x.to_frame() if hasattr(x, "to_frame") else pd.Series(x).to_frame()
    dataset = build_training_dataset(table, y, sample_weight, ColumnOverrides(keep_identifiers=True))
    return information.compute_information_gain(discretize_columns(dataset, discretizer, 1)[0].counts) / bits_per_unit


def rank_attributes(
    X: TableLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None = None,
    discretizer: DiscretizerLike = "binary",
    categorical_features: ColumnSelection | None = None,
    n_jobs: int | None = None,
    *,
    numeric_features: ColumnSelection | None = None,
    weight_type: WeightType = "auto",
) -> pd.DataFrame:
    """Rank the columns by their information gain about the class.

    Parameters
    ----------
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
        The features. Each category or interval is one branch, and so are a column's missing values.
    y : array-like of shape (n_rows,)
        Class labels of any type.
    sample_weight : array-like of shape (n_rows,), default=None
        Row weights. If None, every row has weight 1.
    discretizer : str, callable, list of cut points or dict, default="binary"
        The method that finds the intervals of numeric columns, or a dict of methods by column.
        ``"binary"`` uses the best single threshold.
    categorical_features : list of str or int, or boolean mask, default=None
        Columns to treat as categorical even if they are numeric or look like identifiers. If None, types are inferred.
    n_jobs : int, default=None
        The number of threads. If None, all available cores are used.
    numeric_features : list of str or int, or boolean mask, default=None
        The columns to treat as numeric although they resemble codes, identifiers or row counters.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        Whether ``sample_weight`` holds counts of observations or sampling weights, as in `TreeClassifier`. For sampling
        weights, ``chance`` and supervised discretizers use the effective sample size. ``"auto"`` infers the type.

    Returns
    -------
    DataFrame
        One row per column, best first: ``attribute``, ``gain`` in bits, ``gain_ratio``, ``cuts``, the number of
        ``branches``, ``chance`` (the approximate expected gain of a random feature with that many branches) and
        ``identifier``. Identifier columns come last, with a gain of NaN. A column with more than 20 branches is
        ranked by ``gain`` minus ``chance``.
    """
    X, y, sample_weight, _ = collect_inputs(X, y, sample_weight, None)
    check_choice("weight_type", weight_type, WEIGHT_TYPES)
    overrides = ColumnOverrides(categorical=categorical_features, numeric=numeric_features)
    if is_dask(X):
        from treelearn.distributed.backend import sample_dataset
        from treelearn.distributed.partitions import PartitionedTable
        from treelearn.distributed.schema import infer_distributed_schema
        from treelearn.distributed.sketches import build_contingency_tables

        partitions = PartitionedTable(X, y, sample_weight)
        distributed_schema = infer_distributed_schema(partitions, overrides)
        schema = distributed_schema.schema
        tables = build_contingency_tables(partitions, distributed_schema)
        unit = (
            1.0
            if sample_weight is None
            else sample_dataset(partitions, distributed_schema, weight_type)[0].sampling_unit
        )
        column_bins = bin_contingency_tables(schema, tables.__getitem__, discretizer, unit, SINGLE_THREAD_POOL)
    else:
        dataset = build_training_dataset(X, y, sample_weight, overrides, weight_type=weight_type)
        schema, unit, column_bins = (
            dataset.schema,
            dataset.sampling_unit,
            discretize_columns(dataset, discretizer, n_jobs),
        )
    ranking = build_ranking_table(column_bins, unit)
    significant_names = ranking["attribute"][ranking["gain"] > MIN_SIGNIFICANT_GAIN_RATIO * ranking["chance"]]
    check_row_order(X, schema, map(schema.get_column_index, significant_names), overrides, stacklevel=2)
    return ranking

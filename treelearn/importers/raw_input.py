"""The path from a raw table to the input of a pipeline's final estimator."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from treelearn.data.input_types import TableLike
from treelearn.data.table_adapter import TableAdapter
from treelearn.importers.dummies import match_dummies
from treelearn.importers.features import DerivedFeature
from treelearn.importers.preprocessing import IrreversibleStepError, trace_features


class PipelineStep(NamedTuple):
    """A transformer, and its position in a pipeline."""

    transformer: BaseEstimator
    name: str
    pipeline_expression: str  # Source code for the pipeline that contains the step, in terms of `estimator`.
    next_index: int


class RawInput(NamedTuple):
    """The raw table of an imported model, and the features that the final estimator receives."""

    names: list[str]
    has_column_names: bool
    table: TableAdapter | None  # With its columns in the order of `names`.
    features: list[DerivedFeature]
    transform_rows: Callable[[np.ndarray], TableLike]  # Applies the original steps to the rows at the given indices.


def unwrap_estimator(estimator: BaseEstimator, expression: str) -> tuple[list[PipelineStep], BaseEstimator]:
    """Return the transformers and the final estimator inside any pipelines and searches."""
    if isinstance(estimator, FrozenEstimator):
        return unwrap_estimator(estimator.estimator, f"{expression}.estimator")
    if hasattr(estimator, "refit") and hasattr(estimator, "cv"):
        if not hasattr(estimator, "best_estimator_"):
            raise ValueError("The search has no best_estimator_. Fit it with refit=True.")
        return unwrap_estimator(estimator.best_estimator_, f"{expression}.best_estimator_")
    if not isinstance(estimator, Pipeline):
        return [], estimator
    steps = [
        PipelineStep(transformer=transformer, name=name, pipeline_expression=expression, next_index=index)
        for index, (name, transformer) in enumerate(estimator.steps[:-1], 1)
        if transformer not in (None, "passthrough")
    ]
    inner_steps, final = unwrap_estimator(estimator[-1], f"{expression}[-1]")
    return steps + inner_steps, final


def trace_raw_input(
    steps: list[PipelineStep], fitted_names: list[str] | None, column_count: int, X: TableLike | None
) -> RawInput:
    """Match ``X`` with the training columns, and trace those through ``steps``."""
    if steps:
        names_in = getattr(steps[0].transformer, "feature_names_in_", None)
        fitted_names = None if names_in is None else list(names_in)
        column_count = getattr(steps[0].transformer, "n_features_in_", column_count)
    table = None if X is None else TableAdapter(X)
    names = fitted_names or (table.names if table else [f"x{index}" for index in range(column_count)])
    inputs = [DerivedFeature(column=index) for index in range(column_count)]
    if table is not None:
        if table.has_column_names and fitted_names:
            if not set(fitted_names).issubset(table.names):
                names, inputs = match_dummies(fitted_names, table)
            table = table.select_columns(names)
        elif table.n_columns != column_count:
            raise ValueError(
                f"X has shape {table.table.shape}, but must have {column_count} columns. Pass the table that the "
                "estimator's fit received: without column names, pandas.get_dummies cannot be undone."
            )
        if not table.n_rows:
            raise ValueError("X must have at least one row.")
        inputs = [replace(feature, dtype=feature.dtype or _get_dtype(table, feature.column)) for feature in inputs]
    features = inputs
    for step in steps:
        try:
            features = trace_features(step.transformer, features)
        except IrreversibleStepError as error:
            pipeline, index = step.pipeline_expression, step.next_index
            raise ValueError(
                f"The step {step.name!r} cannot be undone: {error}. To import the tree in terms of that step's output, "
                f"call import_tree({pipeline}[{index}:], {pipeline}[:{index}].transform(X), y)."
            ) from None

    def transform_rows(rows: np.ndarray) -> TableLike:
        assert table is not None
        sample = table.take(rows)
        transformed = csr_array(sample.table) if issparse(X) else sample.table  # TableAdapter makes it dense.
        if fitted_names and not issparse(X) and (names != fitted_names or not table.has_column_names):
            columns = [_compute_input_column(sample, feature) for feature in inputs]
            transformed = pd.DataFrame(dict(zip(fitted_names, columns, strict=True)))
        with warnings.catch_warnings(action="ignore"):
            for step in steps:
                transformed = step.transformer.transform(transformed)
        return transformed

    return RawInput(
        names=names,
        has_column_names=bool(fitted_names or (table and table.has_column_names)),
        table=table,
        features=features,
        transform_rows=transform_rows,
    )


def _get_dtype(table: TableAdapter, column_index: int) -> type[np.generic]:
    dtype = table.get_column_data(column_index).dtype
    return dtype.type if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.float64


def _compute_input_column(table: TableAdapter, feature: DerivedFeature) -> pd.Series:
    """Return the raw column of ``feature``, or its dummy."""
    values = pd.Series(table.get_column_data(feature.column)).reset_index(drop=True)
    return values if feature.is_raw else pd.Series(feature.evaluate(values.to_numpy(object, na_value=np.nan)) == 1)

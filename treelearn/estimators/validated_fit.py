"""Fitting, cross-validation and the leakage check of one table, which share one encoded dataset."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from treelearn.data.inference import ColumnOverrides
from treelearn.data.preprocessing import detect_group_column
from treelearn.data.table_adapter import is_dask
from treelearn.estimators.base import BaseTreeClassifier
from treelearn.evaluation.leakage import format_leakage_notes
from treelearn.evaluation.metrics import PredictionSet
from treelearn.runtime.files import FilePath


class FitValidation(NamedTuple):
    """The result of `fit_and_validate`. On Dask, there are no predictions and no leakage notes."""

    excluded_group_key: str | None  # An excluded column that was detected as the group key.
    cv_predictions: PredictionSet | None
    cv_error: ValueError | None  # The reason that the table could not be cross-validated.
    leakage_notes: list[str]


def fit_and_validate(
    estimator: BaseTreeClassifier,
    X: pd.DataFrame,
    y: pd.Series,
    weights: pd.Series | None,
    *,
    group_column: str | None,
    excluded_columns: Sequence[str],
    cross_validate: bool,
    output_path: FilePath | None,
) -> FitValidation:
    """Fit `estimator` on `X` without `excluded_columns`, one of which may still group the rows, and validate it.

    The model is saved to `output_path` before it is validated, so that an interruption does not lose the fit.
    """
    detected_key = None if group_column else _detect_excluded_group_key(estimator, X, y, excluded_columns)
    group_column = group_column or detected_key
    groups = X[group_column] if group_column in excluded_columns else group_column
    features = X.drop(columns=excluded_columns) if excluded_columns else X
    dataset, config = estimator._fit_table(features, y, weights, groups)
    estimator._check_row_order(features, config)
    if output_path:
        estimator.save(output_path)
    cv_predictions = cv_error = None
    if dataset and cross_validate:
        try:
            cv_predictions = estimator._cross_validate(features, y, weights, groups, dataset)
        except ValueError as error:
            cv_error = error
    return FitValidation(
        excluded_group_key=detected_key,
        cv_predictions=cv_predictions,
        cv_error=cv_error,
        leakage_notes=format_leakage_notes(dataset, features, weights) if dataset else [],
    )


def _detect_excluded_group_key(
    estimator: BaseTreeClassifier, X: pd.DataFrame, y: pd.Series, excluded_columns: Sequence[str]
) -> str | None:
    """Return the column by which training would group the rows, if it is excluded. `X` and `y` may be on Dask."""
    if not excluded_columns:
        return None
    overrides = ColumnOverrides(
        categorical=estimator.categorical_features, numeric=estimator.numeric_features, allow_ambiguous_dates=True
    )
    if not is_dask(X):
        return detect_group_column(X, y, None, overrides, excluded_columns)
    from treelearn.distributed.partitions import PartitionedTable
    from treelearn.distributed.schema import infer_distributed_schema

    key = infer_distributed_schema(PartitionedTable(X, y, None), overrides).schema.group_column
    return key if key in excluded_columns else None

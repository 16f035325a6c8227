"""Shapley values in the form that `shap.plots` takes."""

import numpy as np
import pandas as pd

from treelearn.data.encoding import locate_columns
from treelearn.data.input_types import ClassLabel, TableLike
from treelearn.data.schema import ColumnType
from treelearn.data.table_adapter import TableAdapter
from treelearn.evaluation.shapley import compute_shapley_values
from treelearn.model.predictor import TreeModel

try:
    import shap
except ImportError as error:
    raise ImportError("compute_shap_values requires the shap package: pip install shap") from error

MICROSECONDS_PER_YEAR = 365.2425 * 86_400e6


def build_shap_explanation(
    model: TreeModel, X: TableLike, target_class: ClassLabel | None, n_jobs: int | None
) -> shap.Explanation:
    """Return the Shapley values of the columns of `X`, with their names and values."""
    class_index = model.resolve_target_class(target_class)
    table = TableAdapter(X)
    values = model.route_table(table, n_jobs).values
    table_indices = list(locate_columns(table, model.schema, model.input_columns))
    shapley_values = np.zeros((table.n_rows, table.n_columns))
    shapley_values[:, table_indices], base_value = compute_shapley_values(model, values, class_index, n_jobs)

    # Most plots fail on `data` that is not numeric. They take the labels of categories from `display_data`.
    data, display_data = np.empty(shapley_values.shape), np.empty(shapley_values.shape, object)
    schema_indices = dict(zip(table_indices, model.input_columns, strict=True))
    for index in range(table.n_columns):
        series = pd.Series(table.get_column_data(index)).infer_objects()
        column = model.schema.columns[schema_indices[index]] if index in schema_indices else None
        if column and not column.is_categorical:
            numbers = values[schema_indices[index]]
            numbers = 1970 + numbers / MICROSECONDS_PER_YEAR if column.column_type is ColumnType.DATE else numbers
            data[:, index] = display_data[:, index] = numbers
        elif not column and series.dtype.kind in "fiu":
            data[:, index] = display_data[:, index] = series.to_numpy(np.float64, na_value=np.nan)
        else:
            labels = series.astype(str).fillna("missing")
            keys = series if isinstance(series.dtype, pd.CategoricalDtype) else labels.mask(series.isna())
            data[:, index], display_data[:, index] = pd.factorize(keys, sort=True)[0], labels
    return shap.Explanation(
        shapley_values,
        base_values=np.full(table.n_rows, base_value),
        data=data,
        display_data=display_data,
        feature_names=table.names if table.has_column_names else model.schema.names,
    )

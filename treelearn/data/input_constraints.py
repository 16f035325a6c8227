"""Detection of input on which an imported tree would differ from the pipeline that it was imported from."""

import sys
import warnings

import numpy as np
import pandas as pd

from treelearn.data.records import RECORDS_ATTR
from treelearn.data.schema import PACKAGE_PREFIX, Column, ColumnWarning, format_values
from treelearn.data.table_adapter import ColumnData, TableAdapter


def check_input_constraints(table: TableAdapter, values: ColumnData, encoded: np.ndarray, column: Column) -> None:
    """Raise ValueError for numbers in `column.unsupported_ranges`, and warn about another representation."""
    for low, high in column.unsupported_ranges:
        if (is_unsupported := (encoded >= np.float64(low)) & (encoded <= np.float64(high))).any():
            cause = "is outside the domain of the original's logarithm or square root. Replace it with NaN"
            if low > -sys.float_info.max:
                cause = (
                    "the original booster reads as missing, by its missing or zero_as_missing parameter, or because "
                    "XGBoost receives it as a 0 in a sparse matrix. Replace it with NaN, or refit on dense input "
                    "(sparse_threshold=0 in ColumnTransformer)"
                )
            raise ValueError(
                f"Column {column.name!r} has {format_values(np.unique(encoded[is_unsupported]))}, which {cause}."
            )
    required = column.required_representation
    if required is None or getattr(table.table, "attrs", {}).get(RECORDS_ATTR):
        return
    if required == "float64":
        if values.dtype == np.float32:
            _warn(
                f"Column {column.name!r} is float32, but a tree that is imported without X assumes float64. If the "
                "original scales it in float32, a value on a threshold may take another branch. Pass X to import_tree."
            )
    elif values.dtype.kind not in "fiu":
        nulls = pd.Series(values)[np.isnan(encoded)]
        if (
            table.container is not None or values.dtype != object
        ):  # Its only null stands for that of the training table.
            nulls = nulls.dropna()
        if others := {"NaN" if isinstance(null, float | np.floating) else repr(null) for null in nulls} - {required}:
            _warn(
                f"Column {column.name!r} has {', '.join(sorted(others))}, which is read as {required}, the original "
                "pipeline's missing value. The original itself routes the two differently."
            )


def _warn(message: str) -> None:
    warnings.warn(message, ColumnWarning, skip_file_prefixes=(PACKAGE_PREFIX,))

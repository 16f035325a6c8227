"""The warning for values that did not occur in the training data."""

import warnings

import numpy as np

from treelearn.data.encoding import get_raw_column
from treelearn.data.schema import PACKAGE_PREFIX, Schema, format_values
from treelearn.data.table_adapter import TableAdapter


class UnseenValueWarning(UserWarning):
    """Rows have a category unseen in training, or a missing value in a column that had none in training."""


def format_unseen_categories(frame: TableAdapter, schema: Schema, column_index: int, rows: np.ndarray) -> str:
    """Return a message fragment that lists the distinct raw values of a column in `rows`."""
    raw_values = get_raw_column(frame, schema, column_index).iloc[rows]
    return f"{schema.names[column_index]!r} is {format_values(raw_values.unique())} in {len(raw_values):,} row(s)"


def warn_unseen_values(descriptions: list[str], handling: str) -> None:
    """Emit one warning for all column `descriptions`. `handling` completes the sentence "Such rows ..."."""
    message = f"Values not seen in training: {'; '.join(descriptions)}. Such rows {handling}."
    warnings.warn(message, UnseenValueWarning, skip_file_prefixes=(PACKAGE_PREFIX,))

"""scikit-learn's conventions for targets, input features, warnings and notebook display."""

import warnings
from collections.abc import Mapping

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning

from treelearn.data.input_types import ColumnLike
from treelearn.data.schema import ColumnWarning, Schema

MAX_DISPLAYED_NOTES = 5


def check_target(estimator: BaseEstimator, y: ColumnLike | None) -> None:
    """Raise ValueError if ``y`` is None, and warn if it is a column vector. scikit-learn's checks match these texts."""
    if y is None:
        raise ValueError(f"This {type(estimator).__name__} requires y to be passed, but the target y is None.")
    if not hasattr(y, "columns") and getattr(y, "ndim", 1) == 2 and np.shape(y)[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)


def set_input_attributes(estimator: BaseEstimator, schema: Schema) -> None:
    """Set ``n_features_in_`` and, if the training columns had names, ``feature_names_in_``."""
    estimator.n_features_in_ = len(schema.columns)
    vars(estimator).pop("feature_names_in_", None)
    if schema.has_column_names:
        estimator.feature_names_in_ = np.array(schema.names, object)


def warn_schema_notes(schema: Schema, has_user_groups: bool = False) -> None:
    """Warn about columns that were excluded, or whose inferred type the user may not expect.

    With ``has_user_groups``, the user chose the group column, so its exclusion is expected.
    """
    expected_name = schema.group_column if has_user_groups else None
    notes = {column.name: column.note for column in schema.columns if column.note and column.name != expected_name}
    remedy = "To override this, drop the column, or list it in categorical_features or numeric_features."
    warn_column_notes(notes, remedy, stacklevel=4)


def warn_column_notes(notes: Mapping[str, str], remedy: str = "", stacklevel: int = 3) -> None:
    """Emit one ColumnWarning with the first `MAX_DISPLAYED_NOTES` of ``notes``, which is keyed by column name."""
    if not notes:
        return
    sentences = [f"{name!r} {note}." for name, note in list(notes.items())[:MAX_DISPLAYED_NOTES]]
    if len(notes) > MAX_DISPLAYED_NOTES:
        sentences.append(f"There are {len(notes) - MAX_DISPLAYED_NOTES:,} more.")
    warnings.warn(" ".join(["Column", *sentences, remedy]).strip(), ColumnWarning, stacklevel=stacklevel)


def should_display_fitted_state(estimator: BaseEstimator, fitted_attribute: str) -> bool:
    """Return whether the estimator is fitted and scikit-learn's ``display`` setting allows HTML in notebooks."""
    return fitted_attribute in vars(estimator) and get_config()["display"] == "diagram"

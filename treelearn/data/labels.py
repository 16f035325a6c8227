"""Encoding of class labels as integer codes."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_column
from treelearn.data.input_types import ColumnLike
from treelearn.data.limits import MAX_CLASSES
from treelearn.data.schema import Schema, format_values
from treelearn.data.table_adapter import ColumnData, factorize_values, to_column_data
from treelearn.data.text import STRING_DTYPE, mask_na_values

# A numeric target is continuous if its number of distinct values exceeds both this and half the number of rows. The
# latter is the bound at which scikit-learn warns; alone, it would reject small samples of real classes.
MAX_SPARSE_CLASSES = 100
_OPPOSITE_LABELS = [set(pair.split("/")) for pair in ("yes/no", "y/n", "true/false", "t/f", "1/0", "positive/negative")]


class EncodedLabels(NamedTuple):
    """An encoded target column. `codes` and `declared_order` are indices into the sorted `classes`."""

    codes: np.ndarray
    classes: np.ndarray
    declared_order: tuple[int, ...]


def extract_target(y: Any, n_rows: int) -> tuple[ColumnData, str | None]:
    """Validate the shape of `y`, and return it as one column together with its name, if any."""
    y = collect_column(y, "y")
    if isinstance(y, pd.DataFrame):
        y = y.iloc[:, 0] if y.shape[1] == 1 else np.asarray(y)
    name = getattr(y, "name", None)
    if isinstance(y, list | tuple):
        y = pd.Series(y) if np.ndim(y[:1]) == 1 else np.asarray(y)
    elif not hasattr(y, "dtype") or isinstance(y, np.ndarray):
        y = np.asarray(y)
    if len(y.shape) == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if len(y.shape) != 1:
        raise ValueError(f"y should be a 1d array with one label per row, but has shape {y.shape}.")
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows but y has {len(y):,}: inconsistent numbers of samples.")
    return to_column_data(y), None if name in (None, "") else str(name)


def encode_training_labels(
    target: ColumnData, use_declared_categories: bool, n_rows: int | None = None
) -> EncodedLabels:
    """Infer the classes of a training `target` and encode it.

    With `use_declared_categories`, a Categorical keeps its unused categories, and its order breaks ties. `n_rows` is
    the number of rows that `target` summarizes; by default its length.
    """
    codes, uniques = _factorize_labels(target)
    declared = list(target.dtype.categories) if isinstance(target.dtype, pd.CategoricalDtype) else None
    if declared and use_declared_categories:
        codes = target.cat.codes.to_numpy()  # type: ignore[union-attr]
        uniques = np.asarray(target.dtype.categories)  # type: ignore[union-attr]
    if uniques.dtype == object and any(type(label) is not str for label in uniques):
        uniques = pd.Series(uniques, dtype=object).infer_objects().to_numpy()
    if uniques.dtype.kind == "c":
        raise ValueError("Complex data not supported: y contains complex numbers.")
    if uniques.dtype.kind == "f" and not declared and ((uniques != np.floor(uniques)) | np.isinf(uniques)).any():
        raise ValueError(
            f"Unknown label type: y is continuous ({format_values(uniques, 3)}), "
            "but a classifier requires discrete classes. "
            "Discretize the values, or convert them to strings if each one is a class."
        )
    n_rows = n_rows or len(codes)
    if uniques.dtype.kind in "fiu" and not declared and len(uniques) > max(MAX_SPARSE_CLASSES, n_rows / 2):
        raise ValueError(
            f"y is continuous: it has {len(uniques):,} distinct integers in {n_rows:,} rows, but a classifier requires "
            "discrete classes. Discretize the values, for example with pandas.qcut. If each one is a class, convert y "
            "to strings or to a Categorical; on the command line, pass the target's name to --categorical."
        )
    if len(uniques) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(uniques):,} classes; the limit is {MAX_CLASSES:,}. "
            "Check that the target is not an identifier or a continuous variable."
        )
    try:
        order = np.argsort(uniques)
    except TypeError:  # A mix of numbers and strings is not comparable.
        order = np.argsort(uniques.astype(str))
    classes = uniques[order]
    ranks = np.argsort(order).astype(np.uint16)
    if declared and use_declared_categories:
        tie_order = np.argsort([declared.index(label) for label in classes])
    else:
        tie_order = np.arange(len(classes))
    return EncodedLabels(ranks.take(codes), classes, tuple(tie_order.tolist()))


def encode_labels(y: ColumnLike, schema: Schema, n_rows: int) -> np.ndarray:
    """Encode `y` as indices into `schema.classes`. An unknown label raises ValueError."""
    codes, uniques = _factorize_labels(extract_target(y, n_rows)[0])
    return np.array([schema.get_class_index(label) for label in uniques], np.uint16).take(codes)


def encode_known_labels(y: ColumnLike, schema: Schema, n_rows: int) -> np.ndarray:
    """Encode `y` as indices into `schema.classes`, with -1 for an unknown label: a small fold can lack a class."""
    codes, uniques = _factorize_labels(extract_target(y, n_rows)[0])
    class_indices = np.full(len(uniques), -1)
    for code, label in enumerate(uniques):
        with contextlib.suppress(ValueError):
            class_indices[code] = schema.get_class_index(label)
    if len(uniques) > 1 and (class_indices < 0).all():
        raise ValueError(
            f"y has the labels {format_values(uniques)}, but the model's classes are {format_values(schema.classes)}."
        )
    return class_indices.take(codes)


def _factorize_labels(target: ColumnData) -> tuple[np.ndarray, np.ndarray]:
    codes, uniques = factorize_values(target)
    if n_missing := np.count_nonzero(codes < 0):
        raise ValueError(f"y is missing (NaN or None) in {n_missing:,} of {len(codes):,} rows. Drop or label them.")
    return codes, np.asarray(uniques)


def find_missing_labels(y: pd.Series, known_classes: Sequence[str] = ()) -> pd.Series:
    """Return a mask of the missing labels. A string such as "NA" is missing only if exactly two classes remain.

    "NA" is also a code, as in EU, NA and APAC, so in training those two classes must be opposites such as yes and no.
    """
    if y.dtype == STRING_DTYPE and (labels := pd.Series(y.dropna().unique())).size > 2:
        is_na_string = mask_na_values(labels).isna() & (labels.str.lower() != "none") & ~labels.isin(known_classes)
        if not known_classes and set(labels[~is_na_string].str.lower()) not in _OPPOSITE_LABELS:
            is_na_string &= labels.str.lower() != "na"
        if len(labels) - is_na_string.sum() == 2:
            return y.isna() | y.isin(labels[is_na_string])
    return y.isna()

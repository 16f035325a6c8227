"""The schema of a training table: column names and types, categories and class labels."""

import contextlib
import difflib
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from treelearn.data.booleans import find_boolean_matches

type Category = str | int | float | bool
type Representation = Literal["None", "NaN", "float64"]

PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"  # A warning is attributed to the first caller outside it.


class ColumnWarning(UserWarning):
    """Warning that training excluded a column, or treated its unparseable values as missing.

    The ``columns_`` attribute of the fitted model has the details for every column.
    """


class ColumnType(StrEnum):
    """The logical type of a column, which determines its numeric encoding."""

    NUMBER = "number"
    INTEGER = "integer"
    DATE = "date"  # Encoded as microseconds since the Unix epoch; in UTC if the column has a time zone.
    DURATION = "duration"  # Encoded as days.
    CATEGORY = "category"  # Encoded as indices into `Column.categories`.
    ORDERED = "ordered"
    IDENTIFIER = "identifier"  # Identifies rows or entities; excluded from splits.


class LinearTerm(NamedTuple):
    """A coefficient times a column. A categorical column evaluates to 1 if it is in `category_mask`, else to 0."""

    column: int
    coefficient: float
    category_mask: int = 0  # Bit i is set if category code i is included.


class LinearCombination(NamedTuple):
    """A sum of terms or, if `is_ratio`, the first of two terms divided by the second. Missing if any term is."""

    terms: tuple[LinearTerm, ...]
    decimals: int  # The result is rounded to this many decimal places, so that 0.1 + 0.2 equals 0.3.
    is_ratio: bool = False

    def compute_unrounded_threshold(self, threshold: float) -> float:
        """Return the bound on the unrounded result that is equivalent to `rounded result <= threshold`.

        The bound is the midpoint of two adjacent rounded values, so no input with fewer decimals can equal it.
        """
        scale = 10.0**self.decimals
        n_steps = round(threshold * scale) if abs(threshold * scale) < 2**52 else None
        return threshold if n_steps is None else (n_steps - (n_steps / scale > threshold) + 0.5) / scale


class Column(NamedTuple):
    """The description of one input column, as inferred in training, or of an oblique feature."""

    name: str
    column_type: ColumnType
    categories: tuple[Category, ...] = ()
    has_missing_values: bool = False
    timezone: str | None = None
    from_text: bool = False  # The numbers or dates were parsed from strings.
    text_format: str | None = None  # Decimal mark or date field order of those strings; None for plain numbers or ISO.
    symbols: tuple[str, ...] = ()  # The currency symbols, separators and unit that occur in formatted numbers.
    na_values: tuple[str, ...] = ()  # Unparseable strings that are treated as missing values.
    note: str | None = None  # A message about the inference. It is phrased to follow the column name.
    aliases: tuple[tuple[str, str], ...] = ()  # (alias, category) pairs from the training file: (" yes", "Yes").
    linear_combination: LinearCombination | None = None  # Set for an oblique feature; `name` is its expression.
    # These two affect only how the conditions of an imported tree are printed.
    threshold_decimals: int | None = None  # Thresholds are rounded to this many decimals; None prints them exactly.
    has_implicit_missing_branch: bool = False  # "or missing" is omitted, because no missing values were seen.
    # An imported tree equals its original only on input that satisfies these two; see `check_input_constraints`.
    required_representation: Representation | None = None  # Of missing categories, or of numbers.
    unsupported_ranges: tuple[tuple[float, float], ...] = ()  # Closed intervals.
    may_be_boolean: bool = False  # The tree was imported without X, and every threshold is between 0 and 1.
    is_binary: bool = False  # Its numbers in training were 0 and 1, so "≤ 0" is written "= 0", and "> 0" is "= 1".

    @property
    def is_categorical(self) -> bool:
        """Whether the encoded values are indices into `categories`."""
        return self.column_type in (ColumnType.CATEGORY, ColumnType.ORDERED)

    @property
    def is_numeric(self) -> bool:
        """Whether the values are numbers, dates or durations, and can therefore be discretized."""
        return self.column_type in (ColumnType.NUMBER, ColumnType.INTEGER, ColumnType.DATE, ColumnType.DURATION)

    @property
    def has_string_categories(self) -> bool:
        """Whether any category is a string."""
        return any(isinstance(category, str) for category in self.categories)

    def get_categories_with_aliases(self, codes: Iterable[int]) -> list[Category]:
        """Return the categories with the given `codes`, followed by their aliases."""
        categories = [self.categories[code] for code in codes]
        category_set = set(categories)
        return categories + [alias for alias, category in self.aliases if category in category_set]


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns and classes of a training table."""

    columns: tuple[Column, ...]
    classes: np.ndarray  # Sorted, as scikit-learn requires.
    declared_order: tuple[int, ...]  # Indices into `classes`; ties are broken in this order.
    target: str | None = None
    has_column_names: bool = True  # False for arrays, whose columns are matched by index.
    group_column: str | None = None  # The name of the column by which cross-validation grouped the rows.
    oblique_features: tuple[Column, ...] = ()

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The features that a tree can split on: the input columns, followed by the oblique features."""
        return self.columns + self.oblique_features

    def get_input_columns(self, feature_indices: Iterable[int]) -> list[int]:
        """Return the sorted indices of the input columns that are required to compute the given features."""
        column_indices: set[int] = set()
        for index in feature_indices:
            combination = self.features[index].linear_combination
            column_indices.update([term.column for term in combination.terms] if combination else [index])
        return sorted(column_indices)

    @cached_property
    def names(self) -> list[str]:
        """The column names, in column order."""
        return [column.name for column in self.columns]

    @cached_property
    def class_names(self) -> list[str]:
        """The class labels as strings."""
        return [str(label) for label in self.classes]

    @cached_property
    def requires_encoding(self) -> bool:
        """Whether any column has a type other than number or integer, so that a raw matrix cannot be used as is."""
        return any(column.column_type not in (ColumnType.NUMBER, ColumnType.INTEGER) for column in self.columns)

    @cached_property
    def has_input_constraints(self) -> bool:
        """Whether any column has a `required_representation` or `unsupported_ranges`."""
        return any(column.required_representation or column.unsupported_ranges for column in self.columns)

    def with_columns(self, replacements: Mapping[int, Column]) -> Schema:
        """Return a copy in which the columns at the keys of `replacements` are replaced."""
        columns = tuple(replacements.get(index, column) for index, column in enumerate(self.columns))
        return replace(self, columns=columns) if replacements else self

    def get_column_index(self, column: object) -> int:
        """Return the index of a column given by name or by index. A matching name takes precedence."""
        return resolve_column_index(column, self.names)

    def get_class_index(self, label: object) -> int:
        """Return the index of `label` in `classes`. 1, 1.0 and "1" are equivalent, as are True and "Yes"."""
        for index, class_label in enumerate(self.classes):
            if class_label == label or str(class_label) == str(label):
                return index
        for index, class_label in enumerate(self.classes):
            if parse_literal(class_label) == parse_literal(label):
                return index
        if len(matches := find_boolean_matches(label, self.classes)) == 1:
            return matches[0]
        raise ValueError(format_unknown_name_error("class", label, self.class_names))


def parse_literal[T](value: T) -> T | float:
    """Parse a string as an int, a float or a bool. Return `value` unchanged if it is not such a string."""
    if isinstance(value, str):
        for parse in (int, float):
            with contextlib.suppress(ValueError):
                return parse(value)
        return {"true": True, "false": False}.get(value.lower(), value)
    return value


def resolve_column_index(column: object, names: list[str]) -> int:
    """Return the index in `names` of a column given by name or by index. A matching name takes precedence."""
    if str(column) in names:
        return names.index(str(column))
    if isinstance(column, int | np.integer) and not isinstance(column, bool) and 0 <= column < len(names):
        return int(column)
    raise ValueError(format_unknown_name_error("column", column, names))


def format_unknown_name_error(noun: str, name: object, valid_names: Collection[str]) -> str:
    """Return an error message for an unknown `name`, with the closest match or else the list of `valid_names`."""
    hint = suggest_name(name, valid_names) or f" Choose from {format_values(valid_names, 15)}."
    return f"There is no {noun} {format_values([name])}.{hint}"


def suggest_name(name: object, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `valid_names`, or "" if none is similar to `name`."""
    names_by_key = {valid_name.casefold(): valid_name for valid_name in valid_names}
    close_matches = difflib.get_close_matches(str(name).casefold(), names_by_key, n=1)
    return f" Did you mean {names_by_key[close_matches[0]]!r}?" if close_matches else ""


def format_values(values: Iterable[object], limit: int = 5) -> str:
    """Format the first `limit` values for a message, followed by the number of omitted values."""
    reprs = [repr(value.item() if isinstance(value, np.generic) else value) for value in values]
    return ", ".join(reprs[:limit]) + (f" and {len(reprs) - limit:,} more" if len(reprs) > limit else "")

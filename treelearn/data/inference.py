"""Type inference for the columns of a training table."""

import shlex
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treelearn.data import dates, numbers, text, units
from treelearn.data.encoding import NUMERIC_INFERRED_TYPES, to_categories, to_strings
from treelearn.data.input_types import ColumnSelection
from treelearn.data.limits import MAX_CATEGORIES
from treelearn.data.schema import Category, Column, ColumnType, format_values, resolve_column_index
from treelearn.data.table_adapter import ColumnData
from treelearn.data.text_formats import TextFormat
from treelearn.data.text_inference import (
    find_version_strings,
    infer_numeric_or_datetime,
    is_possibly_numeric_or_datetime,
)
from treelearn.data.value_counts import ValueCounts
from treelearn.data.weights import are_integer_weights

LARGEST_EXACT_INTEGER = 2**53
MIN_REPORTED_CODES = 100  # With this many unique values, zero-padded strings may be amounts instead of codes.
MIN_IDENTIFIER_VALUES = 20
# A column with this many strings, one per row, is an identifier even if the rows have frequency weights.
MIN_WEIGHTED_IDENTIFIER_VALUES = 50_000
MIN_UNIQUE_FRACTION = 0.9  # A string column with at least this many unique values per row is an ID or free text.
UNIQUE_VALUES_NOTE = "is unique in nearly every row"


class ColumnOverrides(NamedTuple):
    """The settings by which the user or the estimator overrides column type inference."""

    categorical: ColumnSelection | None = None
    numeric: ColumnSelection | None = None
    required: ColumnSelection | None = None  # Columns that another parameter refers to; they are never excluded.
    use_declared_categories: bool = False  # Keep the order of a Categorical target, and unused classes and categories.
    keep_identifiers: bool = False
    named_keys_only: bool = False  # Examine numeric columns as keys only if their names indicate identifiers.
    allow_ambiguous_dates: bool = False  # Accept an unknown field order or century, instead of raising.

    def resolve_forced_types(self, names: list[str]) -> dict[int, ColumnType]:
        """Return the column types that the user specified, by column index."""
        categorical, numeric = (
            resolve_column_selection(self.categorical, names),
            resolve_column_selection(self.numeric, names),
        )
        if conflicts := categorical & numeric:
            raise ValueError(f"Column {names[min(conflicts)]!r} is in both categorical_features and numeric_features.")
        return dict.fromkeys(categorical, ColumnType.CATEGORY) | dict.fromkeys(numeric, ColumnType.NUMBER)

    def find_inferred_columns(self, names: list[str]) -> set[int]:
        """Return the indices of the columns that no parameter refers to."""
        referenced = self.resolve_forced_types(names).keys() | resolve_column_selection(self.required, names)
        return set(range(len(names))) - referenced

    def find_excludable_columns(self, names: list[str]) -> set[int]:
        """Return the indices of the columns that may be excluded as identifiers."""
        return set() if self.keep_identifiers else self.find_inferred_columns(names)


def resolve_column_selection(selection: ColumnSelection | None, names: list[str]) -> set[int]:
    """Convert a `selection` of names, of indices or a boolean mask to a set of indices into `names`."""
    if selection is None:
        return set()
    items: list[Any] = [selection] if isinstance(selection, str | int | np.integer) else list(selection)
    if len(items) == len(names) and all(isinstance(item, bool | np.bool_) for item in items):
        return set(np.flatnonzero(items).tolist())
    return {resolve_column_index(item, names) for item in items}


def infer_from_dtype(name: str, values: ColumnData, forced_type: ColumnType | None) -> Column | None:
    """Return the description of a column of numbers, dates or durations; None if its dtype does not determine it."""
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} contains complex numbers.")
    if forced_type is ColumnType.CATEGORY or kind not in ("fiumMb" if forced_type else "fiumM"):
        return None
    if kind == "M":
        return Column(name=name, column_type=ColumnType.DATE, timezone=_get_timezone_name(values[:1]))
    return Column(name=name, column_type=ColumnType.DURATION if kind == "m" else ColumnType.NUMBER)


def infer_from_values(
    name: str,
    counts: ValueCounts,
    forced_type: ColumnType | None,
    overrides: ColumnOverrides,
    is_excludable: bool,
    hints: TextFormat,
) -> Column:
    """Return the description of a column from its unique values."""
    dtype = counts.categorical_dtype
    column = Column(name=name, column_type=ColumnType.CATEGORY)
    if forced_type is ColumnType.NUMBER or not (forced_type or dtype is not None):
        column = _parse_values(name, counts, forced_type, overrides.allow_ambiguous_dates, hints)
        if column.is_numeric:
            return column
    is_ordered = dtype is not None and dtype.ordered
    if is_excludable and not is_ordered and _has_unique_values(counts):
        return exclude_column(column, UNIQUE_VALUES_NOTE)
    values = counts.values
    if not (overrides.use_declared_categories or counts.row_counts.all()):
        values = values[counts.row_counts > 0]
    if len(values) > MAX_CATEGORIES:
        raise ValueError(f"Column {name!r} has {len(values):,} categories; the limit is {MAX_CATEGORIES:,}.")
    categories = to_categories(values)
    return column._replace(
        column_type=ColumnType.ORDERED if is_ordered else ColumnType.CATEGORY,
        categories=_sort_categories(categories) if dtype is None else tuple(dict.fromkeys(categories)),
        has_missing_values=counts.n_missing > 0,
    )


def _has_unique_values(counts: ValueCounts) -> bool:
    """Return whether nearly every row has a value of its own. With frequency weights, a row may be a category."""
    if len(counts.values) < MIN_IDENTIFIER_VALUES:
        return False
    has_frequency_weights = (counts.weights != counts.row_counts).any() and are_integer_weights(counts.weights)
    min_values = MIN_WEIGHTED_IDENTIFIER_VALUES if has_frequency_weights else MIN_IDENTIFIER_VALUES
    return counts.n_unique >= max(min_values, MIN_UNIQUE_FRACTION * counts.n_present)


def exclude_column(column: Column, reason: str) -> Column:
    """Return `column` as an identifier. An existing note is kept, because it may explain how to make it usable."""
    note = f"{reason}, so it is excluded" + (f"; it {column.note}" if column.note else "")
    return Column(name=column.name, column_type=ColumnType.IDENTIFIER, note=note)


def has_huge_integers(values: ColumnData | pd.Index) -> bool:
    """Return whether `values` has integers of magnitude 2**53 or more, which may collide as float64."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or not len(values):
        return False
    return pd.notna(maximum := values.max()) and max(int(maximum), -int(values.min())) >= LARGEST_EXACT_INTEGER


def _has_float_collisions(values: ColumnData | pd.Index) -> bool:
    """Return whether two distinct integers in `values` convert to the same float64."""
    if not has_huge_integers(values):
        return False
    uniques = pd.Series(values).dropna().unique()
    return len(np.unique(np.asarray(uniques, np.float64))) < len(uniques)


def check_integer_precision(column: Column, values: ColumnData | pd.Index, allow_exclusion: bool = False) -> Column:
    """Return `column`. If its integers collide as floats, exclude it if `allow_exclusion`, else raise ValueError."""
    if not column.is_numeric or not _has_float_collisions(values):
        return column
    if allow_exclusion:
        return exclude_column(column, "contains integer codes too large for float64")
    raise ValueError(
        f"Column {column.name!r} has integers beyond 2**53 that are indistinguishable as float64. "
        "Subtract an offset or, if they are codes, list the column in categorical_features."
    )


def _sort_categories(values: Iterable[Category]) -> tuple[Category, ...]:
    """Return the unique values in ascending order, numbers before strings."""
    uniques = set(values)
    strings = {value for value in uniques if isinstance(value, str)}
    return (*sorted(uniques - strings), *sorted(strings))


def _parse_values(
    name: str, counts: ValueCounts, forced_type: ColumnType | None, allow_ambiguous_dates: bool, hints: TextFormat
) -> Column:
    """Infer the type of a column of Python objects or strings. The caller fills in `categories`."""
    uniques = counts.values
    inferred_type = uniques.inferred_type
    if inferred_type == "integer":
        return check_integer_precision(Column(name=name, column_type=ColumnType.NUMBER), pd.Series(uniques.tolist()))
    if inferred_type in NUMERIC_INFERRED_TYPES or (forced_type and inferred_type == "boolean"):
        return Column(name=name, column_type=ColumnType.NUMBER)
    if inferred_type in ("timedelta", "timedelta64"):
        return Column(name=name, column_type=ColumnType.DURATION)
    if inferred_type == "period":
        return Column(name=name, column_type=ColumnType.DATE)
    result = None
    if unit := units.find_unit(uniques):
        result = infer_numeric_or_datetime(units.strip_unit(to_strings(uniques), unit), forced_type, counts.weights)
    elif forced_type or is_possibly_numeric_or_datetime(uniques):
        result = infer_numeric_or_datetime(to_strings(uniques), forced_type, counts.weights)
    if result is None or (not (forced_type or unit) and find_version_strings(result.parseable)):
        return Column(
            name=name, column_type=ColumnType.CATEGORY, note=_explain_numeric_codes(uniques) or _explain_units(uniques)
        )
    if not result.parseable.count():
        raise ValueError(
            f"Column {name!r} is in numeric_features, but contains no number: {format_values(result.unparseable)}."
        )
    if result.column_type is ColumnType.NUMBER:
        column = _infer_number_format(name, result.parseable, unit, hints.get("decimal_mark"))
    else:
        try:
            # The values that truncation omitted may still determine the order of day and month.
            column = _infer_date_format(name, result.parseable, allow_ambiguous_dates or counts.is_truncated)
        except dates.AmbiguousDateError as error:
            if forced_type or not (allow_ambiguous_dates or hints.get("is_text")):
                raise ValueError(
                    f"{error} In a DataFrame, convert the column with pandas.to_datetime. If it does not hold dates, "
                    f"pass --categorical {shlex.quote(name)} (in Python, categorical_features)."
                ) from None
            column = Column(name=name, column_type=ColumnType.CATEGORY)
    if column.is_numeric and result.unparseable:
        note = f"contains {result.column_type}s, but also {format_values(result.unparseable)}, treated as missing"
        column = column._replace(na_values=tuple(result.unparseable), note=None if forced_type else note)
    elif forced_type and not column.is_numeric:
        raise ValueError(f"Column {name!r} is in numeric_features, but {column.note}.")
    return column._replace(
        from_text=column.is_numeric and (result.column_type is ColumnType.NUMBER or inferred_type == "string")
    )


def _explain_numeric_codes(uniques: pd.Index) -> str | None:
    """Return a note if `uniques` are many numbers that stay categories because some have leading zeros."""
    if len(uniques) < MIN_REPORTED_CODES or not is_possibly_numeric_or_datetime(uniques):
        return None
    strings = text.mask_na_values(to_strings(uniques))
    padded = strings[text.match_pattern(strings, "0[0-9]+")]
    if not len(padded) or not text.is_all_matching(strings, text.NUMBER_PATTERN):
        return None
    return f"has leading zeros, as in {padded.iloc[0]!r}: if it holds amounts, list it in numeric_features"


def _explain_units(uniques: pd.Index) -> str | None:
    """Return a note if `uniques` are many quantities that stay categories because a few have another unit."""
    if len(uniques) < MIN_IDENTIFIER_VALUES or not (outliers := units.find_unit_outliers(uniques)):
        return None
    return f"is categorical because the unit differs in {format_values(outliers, 3)}: write all values in one unit"


def _infer_number_format(name: str, strings: pd.Series, unit: str | None, file_mark: str | None) -> Column:
    """Infer the decimal mark. If both are valid, `file_mark` is preferred, or else ".", so that "1,234" is 1234."""
    if not unit and text.is_all_matching(strings, text.NUMBER_PATTERN):
        return Column(name=name, column_type=ColumnType.NUMBER)
    marks = numbers.find_decimal_marks(numbers.normalize_numbers(strings))
    decimal_mark = file_mark if file_mark in marks else max(marks, default=None)
    if decimal_mark is None:
        note = "looks like numbers, but they do not all have the same decimal mark"
        return Column(name=name, column_type=ColumnType.CATEGORY, note=note)
    symbols = numbers.find_symbols(strings, decimal_mark)
    if unit:
        symbols = (unit,) if unit == units.TIME_OF_DAY else (unit, " ", "\xa0", *symbols)
    return Column(name=name, column_type=ColumnType.NUMBER, text_format=decimal_mark, symbols=symbols)


def _infer_date_format(name: str, strings: pd.Series, allow_ambiguous: bool) -> Column:
    """Infer the field order. If no order is valid, the column is categorical and has a note."""
    if (iso_timestamps := text.to_dates(strings)).count() == strings.count():
        return Column(name=name, column_type=ColumnType.DATE, timezone=_get_timezone_name(iso_timestamps))
    parser = dates.DateParser(strings)
    orders = parser.find_valid_orders()
    if not allow_ambiguous:
        parser.check_order(orders, name)
    if not orders or (timestamps := parser.parse(min(orders), name)).count() < strings.count():
        note = "looks like dates, but no order of day and month is valid for all: convert it with pandas.to_datetime"
        return Column(name=name, column_type=ColumnType.CATEGORY, note=note)
    timezone = _get_timezone_name(timestamps)
    return Column(name=name, column_type=ColumnType.DATE, timezone=timezone, text_format=min(orders))


def _get_timezone_name(timestamps: ColumnData) -> str | None:
    """Return the IANA time zone name, "UTC" for a fixed offset, or None for naive timestamps."""
    timezone = pd.DatetimeIndex(timestamps).tz
    return None if timezone is None else getattr(timezone, "key", None) or "UTC"

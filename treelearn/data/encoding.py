"""Numeric encoding of columns of known type. Training and prediction use the same functions."""

import warnings
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from treelearn.data import dates, numbers, text, units
from treelearn.data.booleans import find_boolean_matches
from treelearn.data.feature_matrix import UNSEEN, FeatureMatrix, create_placeholder_column
from treelearn.data.input_constraints import check_input_constraints
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.records import require_keys
from treelearn.data.schema import (
    Category,
    Column,
    ColumnType,
    ColumnWarning,
    Schema,
    format_values,
    parse_literal,
    suggest_name,
)
from treelearn.data.table_adapter import ColumnData, TableAdapter, factorize_values
from treelearn.data.text_formats import check_percent_scale, get_text_format

# The values of `pandas.Index.inferred_type` that are numeric.
NUMERIC_INFERRED_TYPES = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


def encode_table(table: TableAdapter, schema: Schema, required_features: Sequence[int]) -> FeatureMatrix:
    """Encode the columns of `table` that `required_features` depend on. Other columns may be placeholders."""
    required_columns = schema.get_input_columns(required_features) if schema.oblique_features else required_features
    table_indices = locate_columns(table, schema, required_columns)
    if table.matrix is not None and not (schema.requires_encoding or schema.has_input_constraints):
        return with_oblique_features(FeatureMatrix(table.matrix), schema.oblique_features)
    columns = [create_placeholder_column(table.n_rows)] * len(schema.columns)
    attrs = getattr(table.table, "attrs", {})
    for schema_index, table_index in zip(required_columns, table_indices, strict=True):
        column = schema.columns[schema_index]
        values = table.get_column_data(table_index)
        columns[schema_index] = encode_column(values, column)
        check_input_constraints(table, values, columns[schema_index], column)
        if (attrs or column.symbols) and values.dtype.kind in "fi":
            check_percent_scale(columns[schema_index], column, get_text_format(attrs, column.name))
    return with_oblique_features(FeatureMatrix(columns), schema.oblique_features)


def locate_columns(table: TableAdapter, schema: Schema, required_columns: Sequence[int]) -> Sequence[int]:
    """Return the index in `table` of each of the schema's `required_columns`.

    Columns are matched by name if both sides have names or if the table consists of records, and otherwise by index.
    """
    if not ((table.has_column_names and schema.has_column_names) or table.records):
        if table.n_columns != len(schema.columns):
            raise ValueError(
                f"X has {table.n_columns} features, but treelearn is expecting {len(schema.columns)} features as input."
            )
        return required_columns
    indices_by_name = {name: index for index, name in enumerate(table.names)}
    required_names = [schema.columns[index].name for index in required_columns]
    for record_index, record in enumerate(table.records):
        if record_index == 0 or len(record) < len(indices_by_name):
            require_keys(record, record_index, required_names, schema)
    if absent_names := [name for name in required_names if name not in indices_by_name]:
        hint = suggest_name(absent_names[0], indices_by_name.keys() - schema.names)
        raise ValueError(f"The table lacks the column {format_values(absent_names)}, which the model requires.{hint}")
    return [indices_by_name[name] for name in required_names]


def get_raw_column(table: TableAdapter, schema: Schema, column_index: int) -> pd.Series:
    """Return the unencoded values in `table` of the schema's column at `column_index`."""
    return pd.Series(table.get_column_data(locate_columns(table, schema, [column_index])[0]))


def encode_column(values: ColumnData, column: Column) -> np.ndarray:
    """Encode the raw `values` of one column according to its description `column`."""
    if column.column_type is ColumnType.IDENTIFIER:
        return create_placeholder_column(len(values))
    if column.is_categorical:
        codes, uniques = factorize_column(values, column.name)
        encoded_uniques = find_category_codes(uniques, column.categories, column.aliases)
        if len(unseen := np.flatnonzero(encoded_uniques == UNSEEN)):
            if uniques.inferred_type == "boolean":
                _check_boolean_categories(uniques[unseen].tolist(), column)
            # Files and web forms represent a missing value as an empty string.
            encoded_uniques[unseen[uniques[unseen].astype(object) == ""]] = np.nan
        return expand_by_codes(encoded_uniques, codes)
    if column.column_type is ColumnType.DATE:
        return _encode_timestamps(values, column)
    encoded = _encode_numbers(values, column)
    if units.TIME_OF_DAY in column.symbols and (is_invalid := (encoded < 0) | (encoded >= 25)).any():
        raise ValueError(
            f"Column {column.name!r} held times of day in training, but now has {encoded[is_invalid][0]:g}. "
            "Pass times such as '15:30', or hours since midnight such as 15.5."
        )
    return encoded


def _check_boolean_categories(unmatched_values: list[bool], column: Column) -> None:
    """Raise ValueError if a boolean denotes several string categories, or if neither boolean denotes any."""
    n_matches = {value: len(find_boolean_matches(value, column.categories)) for value in (False, True)}
    has_only_strings = all(isinstance(category, str) for category in column.categories)
    if any(n_matches[value] > 1 for value in unmatched_values) or (has_only_strings and not any(n_matches.values())):
        raise ValueError(
            f"Column {column.name!r} has booleans, which cannot be matched with its training categories "
            f"{format_values(column.categories)}. Read the column as strings, or map it to those categories."
        )


def factorize_column(values: ColumnData, name: str) -> tuple[np.ndarray, pd.Index]:
    """Return `(codes, uniques)` as `pandas.factorize` does; -1 is missing. A Categorical keeps its own categories."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        categorical = pd.Series(values).array
        return categorical.codes, categorical.categories
    try:
        codes, uniques = factorize_values(values)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {name!r} contains lists or other containers; each argument must be a string, a number or a date."
        ) from error
    return codes, pd.Index(uniques)


def expand_by_codes(values_by_code: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return `values_by_code[codes]`, with NaN where the code is -1."""
    return np.concatenate((values_by_code, [np.nan]), dtype=values_by_code.dtype).take(codes)


def to_categories(uniques: pd.Index) -> list[Category]:
    """Convert values to built-in Python scalars, which every export format can represent."""
    return [value if type(value) is str else _to_category(value) for value in uniques.tolist()]


def _to_category(value: object) -> Category:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)  # pandas converts an integer column with missing values to floats.
    if type(value) is int or type(value) is bool or (type(value) is float and np.isfinite(value)):
        return value
    return str(value)


def find_category_codes(
    uniques: pd.Index, categories: Sequence[Category], aliases: Sequence[tuple[str, str]] = ()
) -> np.ndarray:
    """Return the index in `categories` of each of `uniques`, or `UNSEEN`.

    The values 1, 1.0 and "1" are equivalent, and so are True and "Yes".
    """
    codes_by_category = dict(zip(categories, range(len(categories)), strict=True))
    codes_by_category |= {alias: codes_by_category[category] for alias, category in aliases}
    values = to_categories(uniques)
    codes = np.array([codes_by_category.get(value, UNSEEN) for value in values], np.float32)
    if (codes == UNSEEN).any():
        string_codes = map_literals_to_codes(categories, select_strings=True)
        non_string_codes = map_literals_to_codes(categories, select_strings=False)
        for index in np.flatnonzero(codes == UNSEEN):
            fallback_codes = non_string_codes if isinstance(values[index], str) else string_codes
            matches = find_boolean_matches(values[index], categories)
            boolean_code = matches[0] if len(matches) == 1 else UNSEEN
            codes[index] = fallback_codes.get(parse_literal(values[index]), boolean_code)
    return codes


def map_literals_to_codes(categories: Sequence[Category], select_strings: bool) -> dict[Category, int]:
    """Map `parse_literal(category)` to its code, for the string categories if `select_strings`, else for the others."""
    codes: dict[Category, int] = {}
    for code, category in enumerate(categories):
        if isinstance(category, str) == select_strings:
            literal = parse_literal(category)
            codes[literal] = UNSEEN if literal in codes else code  # With both "01" and "1", the value 1 is ambiguous.
    return codes


def _encode_numbers(values: ColumnData, column: Column) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values
    if values.dtype.kind in "fiub":
        return values.to_numpy(np.float64, na_value=np.nan)
    if values.dtype.kind == "m":
        if (unit := units.get_unit(column.symbols)) not in (None, units.TIME_OF_DAY):
            raise ValueError(
                f"Column {column.name!r} has durations. Convert them to numbers in {unit}, as in training."
            )
        return (values / pd.Timedelta(1, "h" if unit else "D")).to_numpy(np.float64, na_value=np.nan)
    codes, uniques = factorize_column(values, column.name)
    if uniques.inferred_type in (*NUMERIC_INFERRED_TYPES, "boolean"):
        return expand_by_codes(uniques.to_numpy(np.float64), codes)
    if uniques.inferred_type in ("timedelta", "timedelta64"):
        return expand_by_codes(_encode_numbers(pd.Series(pd.to_timedelta(uniques)), column), codes)
    if (
        uniques.dtype == object
        and (is_number := uniques.map(lambda value: isinstance(value, Real)).to_numpy(bool)).any()
    ):
        # The number format applies to strings only: the float 1.234 is unchanged in a column that has "1.234,5".
        parsed = np.empty(len(uniques))
        parsed[~is_number] = _parse_strings_strictly(uniques[~is_number], column)
        parsed[is_number] = uniques[is_number]
        return expand_by_codes(parsed, codes)
    return expand_by_codes(_parse_strings_strictly(uniques, column).to_numpy(np.float64), codes)


def _encode_timestamps(values: ColumnData, column: Column) -> np.ndarray:
    if isinstance(values, np.ndarray) or values.dtype.kind != "M":
        codes, uniques = factorize_column(values, column.name)
        if uniques.inferred_type == "period":
            uniques = pd.DatetimeIndex([period.start_time for period in uniques])
        return expand_by_codes(_encode_timestamps(_parse_strings_strictly(uniques, column), column), codes)
    timestamps = pd.DatetimeIndex(values)
    if timestamps.tz is None and column.timezone:  # Naive timestamps are local times in the training time zone.
        timestamps = timestamps.tz_localize(
            column.timezone, ambiguous=np.ones(len(timestamps), bool), nonexistent="shift_forward"
        )
    elif not column.timezone:
        timestamps = timestamps.tz_localize(None)
    return np.where(timestamps.isna(), np.nan, timestamps.as_unit("us").astype(np.int64))


def to_strings(uniques: pd.Index) -> pd.Series:
    """Convert values to a Series of `STRING_DTYPE`."""
    return pd.Series(uniques if uniques.dtype == text.STRING_DTYPE else uniques.astype(str), dtype=text.STRING_DTYPE)


def parse_strings(uniques: pd.Index, column: Column) -> tuple[pd.Series, np.ndarray]:
    """Parse numbers or dates in the text format of `column`. Also return a mask of the unparseable values."""
    strings = text.mask_na_values(to_strings(uniques))
    strings = strings.mask(strings.isin(column.na_values))
    if column.column_type is ColumnType.DATE:
        if column.text_format and (is_date := text.match_pattern(strings, dates.DATE_PATTERN)).any():
            parsed = dates.DateParser(strings.where(is_date)).parse(column.text_format, column.name)
        else:
            parsed = text.to_dates(strings)
    elif decimal_mark := column.text_format:
        unit = units.get_unit(column.symbols)
        normalized = numbers.normalize_numbers(units.strip_unit(strings, unit) if unit else strings)
        normalized = normalized.where(text.match_pattern(normalized, numbers.PATTERNS_BY_DECIMAL_MARK[decimal_mark]))
        parsed = pd.Series(numbers.parse_numbers(normalized, decimal_mark))
    else:
        parsed = pd.Series(text.to_numbers(strings.where(text.match_pattern(strings, text.NUMBER_PATTERN))))
    return parsed, (strings.notna() & parsed.isna()).to_numpy()


def _parse_strings_strictly(uniques: pd.Index, column: Column) -> pd.Series:
    parsed, is_unparseable = parse_strings(uniques, column)
    if not is_unparseable.any():
        return parsed
    invalid = uniques[is_unparseable]
    expected = "dates (such as 2024-12-31)" if column.column_type is ColumnType.DATE else "numbers"
    if unit := units.get_unit(column.symbols):
        expected = "times of day" if unit == units.TIME_OF_DAY else f"numbers in {unit}"
    problem = f"Column {column.name!r} held {expected} in training, but now has {format_values(invalid)}"
    if not unit:
        raise ValueError(f"{problem}.")
    if to_strings(invalid).str.contains("[0-9]").any():
        raise ValueError(
            f"{problem}. Convert these values or, if the column holds codes, "
            "refit with --categorical (in Python, categorical_features)."
        )
    warnings.warn(f"{problem}, treated as missing.", ColumnWarning, stacklevel=2)
    return parsed

"""The text formats of a file's columns, which the reader passes to training and prediction in `DataFrame.attrs`."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from treelearn.data import numbers, text
from treelearn.data.schema import Column, ColumnType, ColumnWarning

TEXT_FORMAT_ATTR = "treelearn_spellings"  # The key in `DataFrame.attrs`. Its value is keyed by column name.
NONSTANDARD_NUMBER_PATTERN = "^[+]|nf"  # DuckDB can read +5 and inf as text.
MIN_SCALE_CHECK_ROWS = 10  # Fewer rows may all be below 1% by chance.


class TextFormat(TypedDict, total=False):
    """What the reader knows about one column. The first four keys are values for the fields of `Column`."""

    aliases: list[tuple[str, str]]
    text_format: str | None
    symbols: tuple[str, ...]
    na_values: list[str]
    decimal_mark: str  # Resolves quantities such as "1.200 kg", which the reader leaves as text.
    is_text: bool  # The user listed the column in `text_columns`, so ambiguous dates are categories.


def get_text_format(attrs: Mapping[Hashable, Any], name: str) -> TextFormat:
    """Return the format that the reader stored for the column `name`; empty if there is none."""
    return attrs.get(TEXT_FORMAT_ATTR, {}).get(name, {})


def has_percent_columns(attrs: Mapping[Hashable, Any]) -> bool:
    """Return whether the reader parsed any column from percentages."""
    return any("%" in text_format.get("symbols", ()) for text_format in attrs.get(TEXT_FORMAT_ATTR, {}).values())


def describe_numbers(raw_strings: pd.Series, parsed: pd.Series, decimal_mark: str) -> TextFormat:
    """Return the format of numbers; empty if it is standard. A database loaded from the file may store them as text."""
    is_standard = text.match_pattern(raw_strings, f"{text.NUMBER_PATTERN}|").all() and decimal_mark != ","
    if is_standard and not raw_strings.str.contains(NONSTANDARD_NUMBER_PATTERN).any():
        return {}
    strings = raw_strings.str.strip()
    symbols = numbers.find_symbols(strings[parsed.notna()], decimal_mark)
    return {
        "text_format": decimal_mark if symbols or decimal_mark == "," else None,
        "symbols": symbols,
        "na_values": sorted(text.mask_na_values(strings[parsed.isna()]).dropna()),
    }


def apply_text_format(column: Column, attrs: Mapping[Hashable, Any]) -> Column:
    """Return `column` with the number format or category aliases that the file reader stored in `attrs`."""
    text_format = get_text_format(attrs, column.name)
    if "aliases" in text_format:
        categories = set(column.categories)
        aliases = tuple(
            (alias, category)
            for alias, category in text_format["aliases"]
            if category in categories and alias not in categories
        )
        return column._replace(aliases=aliases)
    if "text_format" not in text_format or column.column_type is not ColumnType.NUMBER or column.from_text:
        return column
    return column._replace(
        from_text=True,
        text_format=text_format["text_format"],
        symbols=tuple(text_format["symbols"]),
        na_values=tuple(text_format["na_values"]),
    )


def check_percent_scale(values: np.ndarray, column: Column, text_format: TextFormat) -> None:
    """Warn if 45% may be 45 in the training `column` and 0.45 in `values`, or the reverse."""
    has_percent_signs = "%" in text_format.get("symbols", ())
    if "%" in column.symbols:
        if has_percent_signs or len(values) < MIN_SCALE_CHECK_ROWS or not numbers.may_be_fractions(values, 1):
            return
        problem = "had percent signs in training, where 45% was 45, but now has only values from -1 to 1"
        remedy = "If they are fractions, multiply them by 100"
    elif has_percent_signs and column.column_type is ColumnType.NUMBER:
        problem = "was read from percentages, where 45% is 45, but had no percent signs in training"
        remedy = "If it held fractions in training, pass percent='fraction' to read_table"
    else:
        return
    warnings.warn(f"Column {column.name!r} {problem}. {remedy}.", ColumnWarning, stacklevel=2)

"""Detection of numbers and dates in string columns. File readers, DataFrames and Dask all use these rules."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data import dates, numbers, text, units
from treelearn.data.schema import ColumnType

# A column with at least MIN_PARSEABLE_VALUES unique numbers or dates keeps that type despite a few unparseable
# strings. The limit is one tenth of the parseable values, clipped to [BASE_UNPARSEABLE_LIMIT, MAX_UNPARSEABLE_LIMIT].
MIN_PARSEABLE_VALUES = 12
BASE_UNPARSEABLE_LIMIT = 3
MAX_UNPARSEABLE_LIMIT = 10
MAX_UNPARSEABLE_FRACTION = 0.2  # Two or more unparseable strings in a larger fraction of the rows are categories.
MIN_NUMERIC_FRACTION = 0.8  # A string column with at least this fraction of numbers gets an explanatory note.
VERSION_PATTERN = r"[0-9]+(?:\.(?:0|[1-9][0-9]*))?"  # Unlike decimals, minor versions have no leading zeros.
MAX_SPARSE_MINOR_VERSION = 49  # A larger one, as in 10.50, is a decimal unless most smaller ones also occur.
_PREFILTER_PATTERN = re.compile(rf"{numbers.LOOSE_NUMBER_PATTERN}|{dates.DATE_PATTERN}")


class TextInferenceResult(NamedTuple):
    """The inferred type of a string column, with its unique values divided into parseable and unparseable ones."""

    column_type: ColumnType
    parseable: pd.Series  # NaN replaces the missing-value markers and the unparseable strings.
    unparseable: list[str]


def is_possibly_numeric_or_datetime(uniques: pd.Index | pd.Series) -> bool:
    """Return False if the first few unique values already show that a column is categorical."""
    strings = {str(value).strip() for value in uniques[: 4 * MAX_UNPARSEABLE_LIMIT].tolist()}
    n_unparseable = sum(
        string.lower() not in text.DEFAULT_NA_VALUES and not _PREFILTER_PATTERN.fullmatch(string) for string in strings
    )
    return n_unparseable <= _compute_unparseable_limit(len(uniques) - n_unparseable)


def infer_numeric_or_datetime(
    strings: pd.Series, forced_type: ColumnType | None, weights: np.ndarray
) -> TextInferenceResult | None:
    """Infer whether unique `strings` with the given total `weights` are numbers or dates; return None if neither.

    With a `forced_type`, only identify the unparseable strings. Strings with a unit give None in any case: a file
    reader must keep them as text, so that the model can compare their unit with its own.
    """
    if forced_type is None and not is_possibly_numeric_or_datetime(strings):
        return None
    if units.find_unit(strings):
        return None
    strings = text.mask_na_values(strings)
    normalized = numbers.normalize_numbers(strings)
    is_parseable = text.match_pattern(normalized, numbers.ANY_NUMBER_PATTERN)
    column_type = ColumnType.NUMBER
    if forced_type is ColumnType.DATE or (forced_type is None and is_parseable.sum() < strings.count()):
        is_date = text.match_pattern(strings, dates.DATE_PATTERN) & ~text.match_pattern(strings, "0+[-/.]0+[-/.]0+.*")
        if forced_type is ColumnType.DATE or is_date.sum() > is_parseable.sum():
            is_parseable = is_date
            column_type = ColumnType.DATE
    unparseable = sorted(set(strings[~is_parseable].dropna()))
    if forced_type is None:
        has_codes = column_type is ColumnType.NUMBER and _has_numeric_codes(normalized[is_parseable])
        is_often_unparseable = (
            len(unparseable) > 1
            and weights[strings.isin(unparseable).to_numpy()].sum() > MAX_UNPARSEABLE_FRACTION * weights.sum()
        )
        exceeds_limit = len(unparseable) > _compute_unparseable_limit(is_parseable.sum())
        if has_codes or is_often_unparseable or exceeds_limit or not is_parseable.any():
            return None
    return TextInferenceResult(column_type, strings.where(is_parseable), unparseable)


def find_non_numeric_outliers(strings: pd.Series, counts: np.ndarray) -> list[str]:
    """Return the unique `strings` that keep a mostly numeric column as text. `counts` are their frequencies."""
    if len(strings) < MIN_PARSEABLE_VALUES or not text.match_pattern(strings[:20], text.NUMBER_PATTERN).any():
        return []
    strings = text.mask_na_values(strings)
    is_number = text.match_pattern(strings, text.NUMBER_PATTERN)
    if counts[is_number].sum() < MIN_NUMERIC_FRACTION * counts[strings.notna()].sum():
        return []
    return strings[~is_number | text.match_pattern(strings, text.NUMERIC_CODE_PATTERN)].dropna().tolist()


def find_version_strings(strings: pd.Series) -> list[str]:
    """Return the unique `strings` that differ as version numbers but are equal as decimals, such as 1.1 and 1.10."""
    if not text.is_all_matching(strings, VERSION_PATTERN):
        return []
    versions = strings[strings.str.contains(".", regex=False)].drop_duplicates()
    minor_versions = np.unique(text.to_numbers(versions.str.replace(r".*\.", "", regex=True)))
    if minor_versions.max(initial=0) > max(MAX_SPARSE_MINOR_VERSION, 2 * len(minor_versions)):
        return []
    return sorted(versions[versions.str.rstrip("0").duplicated(keep=False)])


def _has_numeric_codes(strings: pd.Series) -> bool:
    """Return whether a unique numeric string has leading zeros, or more digits than float64 preserves.

    A few two-digit strings such as "07" among many numbers are zero-padded numbers and not codes.
    """
    codes = strings[text.match_pattern(strings, text.NUMERIC_CODE_PATTERN)]
    if len(codes) <= BASE_UNPARSEABLE_LIMIT and len(strings) >= MIN_PARSEABLE_VALUES:
        codes = codes[codes.str.len() > 2]
    return len(codes) > 0


def _compute_unparseable_limit(n_parseable: int) -> int:
    if n_parseable < MIN_PARSEABLE_VALUES:
        return 0
    return min(max(BASE_UNPARSEABLE_LIMIT, n_parseable // 10), MAX_UNPARSEABLE_LIMIT)

"""Parsing of plain numbers and ISO 8601 dates from strings."""

import re
import unicodedata

import numpy as np
import pandas as pd

# Missing-value markers in numeric and date columns. In a categorical column, "NA" and "None" are categories.
DEFAULT_NA_VALUES = (
    "",
    "?",
    "-",
    "--",
    ".",
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "nan",
    "nat",
    "null",
    "none",
    "missing",
    "<na>",
)
NUMBER_PATTERN = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)"
NUMERIC_CODE_PATTERN = r"0[0-9]+|[0-9]{16,}"  # Leading zeros, or more digits than float64 preserves.
ISO_DATE_PATTERN = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?)?"
UTC_OFFSET_PATTERN = r" ?(?:Z|[+-][0-9]{2}:?[0-9]{2})"
STRING_DTYPE = pd.StringDtype("pyarrow", np.nan)  # pandas' default "str" dtype.


def mask_na_values(strings: pd.Series) -> pd.Series:
    """Strip whitespace, and replace the strings in `DEFAULT_NA_VALUES` with NaN, ignoring case."""
    stripped = strings.str.strip()
    return stripped.mask(stripped.str.lower().isin(DEFAULT_NA_VALUES))


def match_pattern(strings: pd.Series, pattern: str) -> np.ndarray:
    """Return a mask of the strings that fully match `pattern`. Missing values do not match."""
    return strings.str.fullmatch(f"(?:{pattern})").to_numpy(np.bool_, na_value=False)


def is_all_matching(strings: pd.Series, pattern: str) -> bool:
    """Return whether there is at least one non-missing string, and all of them fully match `pattern`."""
    present = strings.dropna()
    return len(present) > 0 and all(match_pattern(subset, pattern).all() for subset in (present.iloc[:20], present))


def to_numbers(strings: pd.Series) -> np.ndarray:
    """Parse strings that match `NUMBER_PATTERN` as correctly rounded float64 values."""
    return strings.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)


def to_dates(strings: pd.Series) -> pd.Series:
    """Parse ISO 8601 dates. Any other string becomes NaT."""
    has_timezone = is_all_matching(strings, ISO_DATE_PATTERN + UTC_OFFSET_PATTERN)
    iso_strings = strings.where(match_pattern(strings, ISO_DATE_PATTERN + (UTC_OFFSET_PATTERN if has_timezone else "")))
    timestamps = pd.to_datetime(iso_strings, format="ISO8601", errors="coerce", utc=has_timezone)
    if (is_failed := timestamps.isna() & iso_strings.notna()).any():
        # One string with nanosecond precision makes pandas limit the column to the years 1677 to 2262.
        timestamps = timestamps.dt.as_unit("us").copy()
        reparsed = [_parse_microsecond_timestamp(string, has_timezone) for string in iso_strings[is_failed]]
        timestamps[is_failed] = pd.Series(reparsed, dtype=timestamps.dtype).array
    return timestamps


def _parse_microsecond_timestamp(string: str, has_timezone: bool) -> pd.Timestamp | pd.api.typing.NaTType:
    try:
        timestamp = pd.Timestamp(re.sub(r"(\.[0-9]{6})[0-9]+", r"\1", string))
        return (timestamp.tz_convert("UTC") if has_timezone else timestamp).as_unit("us")
    except ValueError:
        return pd.NaT


def normalize_unicode(string: str) -> str:
    """Compose accents, and convert a string of full-width ASCII to ASCII. Punctuation in CJK text is unchanged."""
    return unicodedata.normalize("NFKC" if re.fullmatch("[ -~\u3000\uff01-\uff5e]*", string) else "NFC", string)

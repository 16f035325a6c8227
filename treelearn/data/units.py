"""Numbers that are written with a unit, such as "12 kg", and times of day, whose value is the hours since midnight."""

import re

import pandas as pd

from treelearn.data import numbers, text

# `Column.symbols` stores the unit of a column. This is the unit of times of day.
TIME_OF_DAY = "hh:mm"
# A column of numbers has at most a few other strings, so one of this many unique values has the unit.
PREFILTER_VALUES = 40
MIN_COMMON_UNIT_FRACTION = 0.8

_TIME_PATTERN = (
    r"(?i:(?P<hours>[01]?[0-9]|2[0-4])(?::(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?)"
)
_UNIT_PATTERN = r"[°A-Za-zµμΩ][A-Za-zµμΩ²³/]*(?:(?<=m)[23])?"
_QUANTITY_PATTERN = rf"(?P<number>[-+−]?[0-9.][0-9.,]*)(?P<space>[ \xa0]?)(?P<unit>{_UNIT_PATTERN})"
# Without a space, these suffixes make ordinals such as "4th", and codes such as "4G" and "12A".
_CODE_SUFFIX_PATTERN = "[A-Z]|st|nd|rd|th"


def find_unit(uniques: pd.Index | pd.Series) -> str | None:
    """Return the unit that all numbers among `uniques` have, except possibly "0"; None if there is no such unit."""
    for value in uniques[:PREFILTER_VALUES].tolist():
        string = str(value).strip()
        if not string.isdigit() and re.fullmatch(_TIME_PATTERN, string):
            unit, pattern = TIME_OF_DAY, _TIME_PATTERN
            break
        if match := re.fullmatch(_QUANTITY_PATTERN, string):
            unit = match["unit"]
            space = "[ \xa0]" if re.fullmatch(_CODE_SUFFIX_PATTERN, unit) else "[ \xa0]?"
            pattern = f"[-+−]?[0-9.][0-9.,]*{space}{unit}"
            break
    else:
        return None
    strings = pd.Series(uniques.astype(str), dtype=text.STRING_DTYPE).str.strip()
    strings = strings[strings.str.contains("[0-9]") & (strings != "0")]
    is_ratio = text.is_all_matching(strings, "1:[0-9]+")  # Titers and scales, such as "1:20".
    has_unit = text.is_all_matching(strings, pattern) and not strings.str.isdigit().any() and not is_ratio
    return unit if has_unit and not numbers.is_currency(unit) else None


def find_unit_outliers(uniques: pd.Index) -> list[str]:
    """Return the few quantities among `uniques` whose unit differs from that of all the others."""
    if not any(re.fullmatch(_QUANTITY_PATTERN, str(value)) for value in uniques[:PREFILTER_VALUES].tolist()):
        return []
    strings = pd.Series(uniques.astype(str), dtype=text.STRING_DTYPE)
    found_units = strings.str.extract(f"^{_QUANTITY_PATTERN}$")["unit"]
    is_common = found_units == found_units.mode()[0]
    if is_common.mean() < MIN_COMMON_UNIT_FRACTION or not find_unit(strings[is_common]):
        return []
    return sorted(strings[found_units.notna() & ~is_common])


def get_unit(symbols: tuple[str, ...]) -> str | None:
    """Return the unit among the `symbols` of a column, or None."""
    for symbol in symbols:
        if symbol == TIME_OF_DAY or (re.fullmatch(_UNIT_PATTERN, symbol) and not numbers.is_currency(symbol)):
            return symbol
    return None


def _build_spelling_pattern(unit: str) -> str:
    """Return a pattern for `unit` in any letter case and, if it is a word, in the singular or plural."""
    if re.fullmatch("[A-Za-z][a-z]{2,}", unit):
        return f"(?i:{unit.removesuffix('s')}s?)"
    # In a symbol of mixed case, the case is significant: mW is not MW.
    return f"{unit}|{unit.lower()}|{unit.upper()}" if unit.islower() or unit.isupper() else unit


def extract_ambiguous_numbers(strings: pd.Series) -> pd.Series | None:
    """Return quantities without their unit, if they are valid with either decimal mark, as "1.200 kg" is."""
    if not (unit := find_unit(strings)) or unit == TIME_OF_DAY:
        return None
    stripped = strip_unit(strings.where(strings.str.contains("[0-9]")), unit)
    return stripped if len(numbers.find_decimal_marks(numbers.normalize_numbers(stripped))) > 1 else None


def strip_unit(strings: pd.Series, unit: str) -> pd.Series:
    """Convert the strings that have `unit` to strings of numbers. The others are unchanged."""
    if unit != TIME_OF_DAY:
        return strings.str.replace(f"([0-9.])[ \xa0]?(?:{_build_spelling_pattern(unit)})\\s*$", r"\1", regex=True)
    fields = strings.str.extract(rf"^\s*{_TIME_PATTERN}\s*$")
    hours, minutes, seconds = (text.to_numbers(fields[name]) for name in ("hours", "minutes", "seconds"))
    total = pd.Series(hours, strings.index)
    total = total.where(fields["half"].isna(), total % 12 + 12 * fields["half"].isin(["p", "P"]))
    total += (pd.Series(minutes, strings.index).fillna(0) * 60 + pd.Series(seconds, strings.index).fillna(0)) / 3600
    return strings.mask(total.notna(), total.astype(text.STRING_DTYPE))

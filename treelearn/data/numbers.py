"""Parsing of formatted numbers: 1,234.5, 1.234,5, $12, 45%, (7)."""

import re

import numpy as np
import pandas as pd

from treelearn.data.text import NUMBER_PATTERN, is_all_matching, match_pattern, to_numbers

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)"
_SPACE = "[ \xa0\u202f\u2009]"
_GROUPED = {  # Numbers with thousands separators, by decimal mark.
    ".": r"[+-]?[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*,[0-9]{3}|(?:,[0-9]{3})+|(?:'[0-9]{3})+)(?:\.[0-9]*)?",
    ",": r"[+-]?[1-9][0-9]{0,2}(?:(?:\.[0-9]{3})+|(?:'[0-9]{3})+)(?:,[0-9]*)?",
}
PATTERNS_BY_DECIMAL_MARK = {
    ".": f"{NUMBER_PATTERN}|{_GROUPED['.']}",
    ",": NUMBER_PATTERN.replace(r"\.", ",") + f"|{_GROUPED[',']}",
}
SUM_TOLERANCE_RANGE = (0.001, 0.05)  # The bounds of the rounding error of a sum, relative to the sum.
MINUS_SIGNS = ("(", "−", "–")
ANY_NUMBER_PATTERN = "|".join(PATTERNS_BY_DECIMAL_MARK.values())
# A permissive prefilter, which also matches strings before `normalize_numbers`.
LOOSE_NUMBER_PATTERN = rf"\W*{_CURRENCY}?\W*[0-9][\W0-9eE]*{_CURRENCY}?\W*|{NUMBER_PATTERN}"
# (pattern, replacement) pairs. PMML embeds them, so they must also be valid in Java.
NORMALIZATION_STEPS = (
    ("^[−–]", "-"),
    (rf"^([-+(]?){_SPACE}*{_CURRENCY}{_SPACE}*", r"\1"),
    (rf"{_SPACE}*(?:{_CURRENCY}|%)(\)?)$", r"\1"),
    (r"^\(([0-9].*)\)$", r"-\1"),
    (r"^([0-9][0-9.,]*)-$", r"-\1"),
    (rf"(?:{_SPACE}|['’])([0-9]{{3}})", r"'\1"),
)


def is_currency(symbol: str) -> bool:
    """Return whether `symbol` is a currency sign or code that `normalize_numbers` strips."""
    return re.fullmatch(_CURRENCY, symbol) is not None


def normalize_numbers(strings: pd.Series) -> pd.Series:
    """Strip currency and percent signs, write negatives with a leading "-", and use "'" for spaced thousands."""
    if is_all_matching(strings, "-?[0-9.,]+"):
        return strings
    for pattern, replacement in NORMALIZATION_STEPS:
        strings = strings.str.replace(pattern, replacement, regex=True)
    return strings


def find_decimal_marks(normalized: pd.Series) -> set[str]:
    """Return the decimal marks under which all `normalized` strings are valid numbers."""
    return {
        decimal_mark
        for decimal_mark, pattern in PATTERNS_BY_DECIMAL_MARK.items()
        if is_all_matching(normalized, pattern)
    }


def find_symbols(strings: pd.Series, decimal_mark: str) -> tuple[str, ...]:
    """Return the signs, separators and currency symbols in `strings` that plain numbers lack, longest first."""
    symbols = re.findall(rf"{_CURRENCY}|[^-+0-9a-zA-Z\n{decimal_mark}]", "\n".join(strings.dropna().tolist()))
    return tuple(sorted(set(symbols), key=lambda symbol: (-len(symbol), symbol)))


def parse_numbers(normalized: pd.Series, decimal_mark: str) -> np.ndarray:
    """Parse the output of `normalize_numbers` as float64."""
    thousands_separators = "[',]" if decimal_mark == "." else "['.]"
    return to_numbers(normalized.str.replace(thousands_separators, "", regex=True).str.replace(",", "."))


def may_be_fractions(values: np.ndarray, quantile: float) -> bool:
    """Return whether the `quantile` of the magnitudes is at most 1, and some value is not an integer."""
    magnitudes = np.abs(values[np.isfinite(values)])
    return bool((magnitudes % 1).any() and np.quantile(magnitudes, quantile) <= 1)


def is_rounded_sum(strings: pd.Series, is_partial: bool) -> bool:
    """Return whether the last number is the sum of the others or, if `is_partial`, exceeds their absolute sum.

    Each decimal or percentage may have been rounded to its last digit.
    """
    normalized = normalize_numbers(strings)
    for mark, pattern in PATTERNS_BY_DECIMAL_MARK.items():
        valid = normalized.where(match_pattern(normalized, pattern))
        values = parse_numbers(valid, mark)
        terms, total = np.nan_to_num(values[:-1]), values[-1]
        n_decimals = valid[:-1].str.extract(f"[{mark}]([0-9]+)")[0].str.len().max()
        last_digit = 10.0**-n_decimals if n_decimals > 0 else float(strings.str.contains("%").any())
        tolerance = np.clip(last_digit / 2 * len(terms), *np.multiply(SUM_TOLERANCE_RANGE, abs(total)))
        is_sum = abs(total) > np.abs(terms).sum() if is_partial else abs(total - terms.sum()) <= tolerance + 1e-8
        if is_sum and np.count_nonzero(terms) > 1:
            return True
    return False


def downcast_to_integer(values: np.ndarray) -> np.ndarray:
    """Return `values` as int64 if all are exact integers, and unchanged otherwise."""
    return values.astype(np.int64) if ((values == np.floor(values)) & (np.abs(values) < 2**53)).all() else values

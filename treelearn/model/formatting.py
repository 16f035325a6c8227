"""Formatting of values and conditions, shared by text output, rules, plots and explanations."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import numpy as np
import pandas as pd

from treelearn.data.schema import Category, Column, ColumnType, LinearCombination, parse_literal
from treelearn.model.conditions import Condition, compute_adjacent_value

MAX_LISTED_CATEGORIES = 6  # A larger set is formatted as a range or as its complement, if that is shorter.


class QuotedString(str):
    """A column name or category that is already quoted for its output format, and is not quoted again."""


def shorten_float32(number: float) -> float:
    """Return the short decimal whose float32 equals `number`, such as 5.1 for 5.100000381; otherwise `number`."""
    if not 1e-30 < abs(number) < 2**23:
        return number
    rounded = float(f"{number:.7g}")
    is_short_decimal = float(f"{number:.12g}") == number  # For example 600000.125, which must not become 600000.1.
    return rounded if float(np.float32(rounded)) == number and not is_short_decimal else number


def format_number(number: float) -> str:
    """Format a number so that it round-trips exactly, as a float64 or as a float32."""
    number = shorten_float32(number)
    return str(int(number)) if abs(number) < 1e16 and number == int(number) else repr(float(number))


def format_count(count: float) -> str:
    """Format a row count, which sample weights or fractional instances can make non-integer."""
    count = round(count, 8)  # Otherwise the summation order would decide how a tie such as 7.875 is rounded.
    return f"{count:,.0f}" if count >= 1000 or abs(count - round(count)) < 0.005 else f"{count:.2f}".rstrip("0")


def format_row_count(count: float) -> str:
    """Format a row count followed by "row" or "rows"."""
    return "1 row" if format_count(count) == "1" else f"{format_count(count)} rows"


def format_class_count(class_count: float, row_count: float) -> str:
    """Format a class count and its total, as in "observed 84 of 200 rows"."""
    return f"observed {format_count(class_count)} of {format_row_count(row_count)}" if row_count else "no rows"


def get_probability_label(has_class_weights: bool) -> str:
    """Return the label of a predicted probability. With class weights, it does not estimate the observed rate."""
    return "class-weighted probability" if has_class_weights else "probability"


def format_class_summary(probability: float, class_count: float, row_count: float, has_class_weights: bool) -> str:
    """Format a probability and its counts, which may be NaN, as in "probability 42%, observed 84 of 200 rows"."""
    counts_text = "uncounted" if math.isnan(row_count) else format_class_count(class_count, row_count)
    return f"{get_probability_label(has_class_weights)} {format_percent(probability)}, {counts_text}"


def format_p_value(p_value: float) -> str:
    """Format a p-value as an equation with three significant digits, or as a bound within 0.001 of 0 or 1."""
    if p_value > 0.999:
        return "p > 0.999"
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3g}"


def format_split_tests(evidence: np.ndarray | None) -> list[str]:
    """Format each row of `TreeModel.evidence`; a leaf gets an empty string."""
    if evidence is None:
        raise ValueError(
            "This model has no p-values, because it was imported, refreshed, fitted as a surrogate, or saved by "
            "treelearn 0.2.0 or earlier. Fit it on its training rows, or omit p_values."
        )
    return [
        "" if np.isnan(statistic) else f"χ²({degrees:.0f}) = {statistic:,.1f}, {format_p_value(np.exp(log_p_value))}"
        for statistic, degrees, log_p_value in evidence[:, :3].tolist()
    ]


def format_percent(fraction: float) -> str:
    """Format a fraction as a percentage. A value strictly between 0 and 1 is never rounded to 0% or 100%."""
    fraction = round(fraction, 9) if 1e-6 < fraction < 1 - 1e-6 else fraction  # As in `format_count`.
    if 0 < fraction < 0.0005 or 0.9995 <= fraction < 1:
        return "<0.1%" if fraction < 0.5 else ">99.9%"
    return f"{fraction:.1%}" if 0 < fraction < 0.095 or 0.99 < fraction < 1 else f"{fraction:.0%}"


def decode_timestamp(microseconds: float, column: Column) -> pd.Timestamp:
    """Convert `microseconds` since the Unix epoch to a timestamp in the time zone of `column`."""
    timestamp = pd.Timestamp(np.datetime64(int(np.floor(microseconds)), "us"))
    return timestamp.tz_localize("UTC").tz_convert(column.timezone) if column.timezone else timestamp


def format_value(value: float, column: Column) -> str:
    """Format an encoded value of `column`."""
    if value != value:
        return "missing"
    if column.is_categorical:
        return _format_category(column.categories[int(value)])
    if column.column_type is ColumnType.DATE:
        return str(decode_timestamp(value, column)).removesuffix(" 00:00:00")
    return f"{format_number(value)} days" if column.column_type is ColumnType.DURATION else format_number(value)


def _format_category(category: Category) -> str:
    """Quote a category that could be misread as a list, as no text or as a missing value."""
    if isinstance(category, QuotedString):
        return category
    text = str(category)
    is_ambiguous = text != text.strip() or text in ("", "missing") or "," in text
    return f'"{text}"' if is_ambiguous else text


def format_single_line(text: str) -> str:
    """Escape line breaks and other control characters, for terminal output."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in text)


def truncate_middle(text: str, max_length: int) -> str:
    """Truncate `text` to `max_length` characters in the middle, because names often differ only in their suffix."""
    if len(text) <= max_length:
        return text
    return text[: (max_length - 1) // 2] + "…" + text[len(text) - max_length // 2 :]


def create_oblique_column(combination: LinearCombination, columns: Sequence[Column] | Mapping[int, Column]) -> Column:
    """Return the `Column` that describes a linear combination. Its name is the formatted `combination`."""
    has_missing = any(columns[term.column].has_missing_values for term in combination.terms)
    return Column(
        name=" ".join(format_terms(combination, columns)),
        column_type=ColumnType.NUMBER,
        has_missing_values=has_missing,
        linear_combination=combination,
    )


def format_terms(combination: LinearCombination, columns: Sequence[Column] | Mapping[int, Column]) -> list[str]:
    """Format each term of `combination` with its sign. A condition in square brackets is a 0/1 indicator."""
    texts: list[str] = []
    for column_index, coefficient, category_mask in combination.terms:
        column = columns[column_index]
        if category_mask:
            operand = f"[{format_condition(Condition(column=column_index, category_mask=category_mask), column)}]"
        else:
            operand = _format_operand(column.name)
        factor = np.format_float_positional(abs(coefficient), trim="-") + " × " if abs(coefficient) != 1 else ""
        sign = "− " if coefficient < 0 else "" if not texts else "/ " if combination.is_ratio else "+ "
        texts.append(sign + factor + operand)
    return texts


def _format_operand(name: str) -> str:
    """Quote a column name that could be misread as a number or as containing an operator."""
    if isinstance(name, QuotedString):
        return name
    return f'"{name}"' if re.search(r"^[\d.,]*$|^[-+/ ]| [-+*/] |[−×\[\]]", name) else name


def format_condition(
    condition: Condition, column: Column, include_name: bool = True, max_categories: int | None = None
) -> str:
    """Format a condition, listing at most `max_categories`. Edge labels omit the column with `include_name=False`."""
    name = column.name if include_name else ""
    if (decimals := column.threshold_decimals) is not None:
        low, high = (
            None if bound is None else _round_bound(bound, decimals) for bound in (condition.low, condition.high)
        )
        is_empty = low is not None and low == high
        condition = condition._replace(low=low, high=high, category_mask=0 if is_empty else condition.category_mask)
    if 0 < (displayed_mask := condition.category_mask & ~condition.omitted_mask).bit_count() <= MAX_LISTED_CATEGORIES:
        condition = condition._replace(category_mask=displayed_mask)
    if not condition.category_mask and not condition.includes_missing:
        return f"{name} has no possible value" if include_name else "no possible value"
    if not condition.category_mask:
        return f"{name} is missing" if include_name else "missing"
    if column.is_categorical:
        text = _format_membership(condition, column, name, max_categories)
    else:
        text = _format_interval(condition, column, name)
    return _append_missing(text, condition, column, include_name)


def format_rule_condition(condition: Condition, column: Column) -> str:
    """Format a condition of a rule. If it matches unseen categories, it is a negation of those that it excludes."""
    if not condition.includes_unseen:
        return format_condition(condition, column)
    excluded = [format_value(code, column) for code in condition.compute_complement(column).get_category_codes()]
    # The parser infers that a column of numbers is categorical only from a set.
    is_single_string = len(excluded) == 1 and isinstance(parse_literal(excluded[0]), str | bool)
    negation = f"≠ {excluded[0]}" if is_single_string else f"not in {{{', '.join(excluded)}}}"
    return _append_missing(f"{column.name} {negation}" if excluded else "", condition, column, include_name=True)


def _append_missing(text: str, condition: Condition, column: Column, include_name: bool) -> str:
    """Add the handling of missing values to `text`, which is empty if every other value matches."""
    if not text:
        text = "anything" if condition.includes_missing else "not missing"
        return f"{column.name} is {text}" if include_name else text
    return f"{text} or missing" if condition.includes_missing and not column.has_implicit_missing_branch else text


def find_adjacent_decimals(bound: float, decimals: int) -> tuple[float, float]:
    """Return the largest number with `decimals` decimals that is at most `bound`, and the next such number."""
    scale = 10**decimals
    step_count = math.floor(Fraction(repr(float(bound))) * scale)
    return step_count / scale, (step_count + 1) / scale


def _round_bound(bound: float, decimals: int) -> float:
    """Return a bound with a short text that divides the numbers with `decimals` decimals as `bound` does."""
    below, above = find_adjacent_decimals(bound, decimals)
    # `format_bound` prints the predecessor of 12.5 as "< 12.5", which is preferred to "≤ 12.4999".
    is_above_shorter = len(format_number(above)) <= len(format_number(below)) - 2
    return math.nextafter(above, -math.inf) if is_above_shorter else below


def format_conjunction(conditions: Iterable[Condition], columns: Sequence[Column]) -> str:
    """Format the conjunction of `conditions`."""
    formatted = [(format_rule_condition(condition, columns[condition.column]), condition) for condition in conditions]
    return join_conditions(formatted)


def join_conditions(formatted: Sequence[tuple[str, Condition]]) -> str:
    """Join (text, condition) pairs with "and", parenthesizing each that ends in "or missing"."""
    texts = (
        f"({text})" if len(formatted) > 1 and condition.includes_missing and text.endswith(" or missing") else text
        for text, condition in formatted
    )
    return " and ".join(texts) or "always"


def _format_interval(condition: Condition, column: Column, name: str) -> str:
    low, high = condition.low, condition.high
    if low is not None and condition.is_exterior:
        return f"{name} ≠ {format_value(low, column)}"
    if column.is_binary and (low, high) in ((None, 0), (0, None)):
        return f"{name} = {int(high is None)}".lstrip()
    includes_low, low_text = format_bound(low, column)
    excludes_high, high_text = format_bound(high, column)
    low_operator = "≥" if includes_low else ">"
    high_operator = "<" if excludes_high else "≤"
    if low is None or high is None:
        comparison = f"{high_operator} {high_text}" if low is None else f"{low_operator} {low_text}"
        return "" if low is high else f"{name} {comparison}".lstrip()
    is_single_integer = column.column_type is ColumnType.INTEGER and high == low + 1 and high == int(high)
    if not column.is_binary and (is_single_integer or (includes_low and low_text == high_text)):
        return f"{name} = {high_text}".lstrip()
    if not name:
        return f"{low_operator} {low_text}, {high_operator} {high_text}"
    return f"{low_text} {'≤' if includes_low else '<'} {name} {high_operator} {high_text}"


def format_bound(bound: float | None, column: Column) -> tuple[bool, str]:
    """Return (uses_successor, text) for an interval bound.

    "x < 5" is stored as "x <= the predecessor of 5". If the successor of `bound` has a much shorter text, that text is
    returned with True, and the caller must switch between the strict and the non-strict operator.
    """
    if bound is None:
        return False, ""
    text = format_value(bound, column)
    if len(text) > 15 or abs(bound) < 1e-300:
        successor_text = format_value(compute_adjacent_value(bound, column, 1), column)
        if len(successor_text) < len(text) - 3:
            return True, successor_text
    return False, text


def _format_membership(condition: Condition, column: Column, name: str, max_categories: int | None) -> str:
    n_members = condition.category_mask.bit_count()
    n_categories = len(column.categories)
    if n_members == 1:
        text = format_value(condition.category_mask.bit_length() - 1, column)
        return f"{name} = {text}" if name else text
    if n_members == n_categories:
        return ""
    codes = condition.get_category_codes()
    is_complement = False
    if n_members > MAX_LISTED_CATEGORIES:
        if column.column_type is ColumnType.ORDERED and codes[-1] - codes[0] + 1 == n_members:
            return f"{name} from {format_value(codes[0], column)} to {format_value(codes[-1], column)}".lstrip()
        if is_complement := 2 * (n_categories - n_members) <= n_members:
            codes = np.setdiff1d(np.arange(n_categories), codes)
    text = ", ".join(format_value(code, column) for code in codes[:max_categories].tolist())
    if max_categories is not None and len(codes) > max_categories:
        text += f" and {len(codes) - max_categories:,} more"
    if name:
        return f"{name} {'not in' if is_complement else 'in'} {{{text}}}"
    return f"all but {text}" if is_complement else text

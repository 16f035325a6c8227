"""SQL expressions that parse a numeric or date column, which the scored table may store as text."""

import sys

from treelearn.data.numbers import MINUS_SIGNS, is_currency
from treelearn.data.schema import Column, ColumnType
from treelearn.data.text import DEFAULT_NA_VALUES
from treelearn.data.units import TIME_OF_DAY, get_unit
from treelearn.export.dialects import SqlDialect, format_double
from treelearn.export.intermediate import DIGIT_GROUP_SYMBOLS, SPACES, check_text_format


def format_parser(identifier: str, column: Column, dialect: SqlDialect) -> tuple[str, str]:
    """Return an expression for the value of ``column``, and a predicate that it is not a missing value.

    The value is NULL both for a missing value and for invalid text; the predicate distinguishes the two.
    """
    check_text_format(column)
    text = f"TRIM({dialect.format_cast(identifier, 'text')})"
    na_values = ", ".join(map(dialect.format_literal, [*DEFAULT_NA_VALUES, *map(str.lower, column.na_values)]))
    is_present = f"LOWER({text}) NOT IN ({na_values})"
    if column.column_type is ColumnType.DATE:
        # Engines also accept ambiguous formats, and words such as "now".
        is_iso = f"({text} LIKE '____-__-__' OR {text} LIKE '____-__-_____:__%')"
        if dialect.name == "sqlite":  # SQLite accepts February 30.
            is_iso += f" AND DATE(SUBSTR({text}, 1, 10), '+0 days') = SUBSTR({text}, 1, 10)"
        if dialect.name != "tsql":  # In T-SQL, `text` is in the ISO format for every date type.
            is_iso = f"({is_iso} OR NOT {dialect.format_text_type_check(identifier)})"
        operand = f"CASE WHEN {is_present} AND {is_iso} THEN {text} END"
        return dialect.format_timestamp_operand(operand, bool(column.timezone), from_text=True), is_present
    if get_unit(column.symbols) == TIME_OF_DAY:
        return f"CASE WHEN {is_present} THEN {_format_time_parser(text, dialect)} END", is_present
    # A column of a numeric type is not converted through text, which loses digits and has a decimal point.
    clauses = [f"NOT {dialect.format_text_type_check(identifier)} THEN {dialect.format_cast(identifier, 'double')}"]
    for signs, value in ((("", "+"), sys.float_info.max), (("-",), -sys.float_info.max)):
        names = [sign + name for sign in signs for name in ("inf", "Inf", "infinity", "Infinity")]
        is_infinite = dialect.format_string_membership(text, names)
        clauses.append(f"{is_infinite} THEN {dialect.format_cast(format_double(value), 'double')}")
    if column.text_format:
        clauses.append(f"{_format_invalid_check(text, column, dialect)} THEN NULL")
        has_trailing_minus = dialect.format_glob_match(text, ["[0-9.,][-]"])
        text = _format_plain_number(text, column, dialect)
        magnitude = dialect.format_number_parser(_format_replacements(text, {"-": ""}, dialect))
        clauses.append(f"{has_trailing_minus} THEN -{magnitude}")
    body = "".join(f"\n    WHEN {clause}" for clause in clauses)
    return (
        f"CASE WHEN {is_present} THEN CASE{body}\n    ELSE {dialect.format_number_parser(text)}\n  END END",
        is_present,
    )


def _format_time_parser(text: str, dialect: SqlDialect) -> str:
    """Convert a time of day, such as 14:30:00 or 2:30 PM, to hours since midnight. A number is in hours already."""
    time = _format_replacements(f"LOWER({text})", {"a.m": "am", "p.m": "pm", "m.": "m"}, dialect)
    clock = f"TRIM({_format_replacements(time, {'am': '', 'pm': ''}, dialect)})"
    clauses = [f"{time} LIKE '%m_%' THEN NULL"]
    for width, hour_globs in ((1, ["[0-9]"]), (2, ["[01][0-9]", "2[0-4]"])):
        suffixes = ["[|]", "[:][0-5][0-9][|]", "[:][0-5][0-9][:][0-5][0-9][|.]"]
        is_time = dialect.format_glob_match(clock, [f"[|]{glob}{suffix}" for glob in hour_globs for suffix in suffixes])
        hours, minutes, seconds = (
            dialect.format_number_parser(f"COALESCE(NULLIF(SUBSTRING({clock}, {start}, {length}), ''), '0')")
            for start, length in ((1, width), (width + 2, 2), (width + 5, 99))
        )
        hour = dialect.format_cast(f"SUBSTRING({clock}, 1, {width})", "double")
        wrap = f"CASE WHEN {time} NOT LIKE '%m' OR {hour} < 12 THEN 0 WHEN {hour} < 24 THEN 12 ELSE 24 END"
        afternoon = f"CASE WHEN {time} LIKE '%pm' THEN 12 ELSE 0 END"
        clauses.append(f"{is_time} THEN {hours} - {wrap} + {afternoon} + ({minutes} * 60 + {seconds}) / 3600")
    body = "".join(f"\n    WHEN {clause}" for clause in clauses)
    return f"CASE{body}\n    ELSE {dialect.format_number_parser(text)}\n  END"


def _get_thousands_separator(column: Column) -> str:
    return "." if column.text_format == "," else ","


def _format_replacements(text: str, replacements: dict[str, str], dialect: SqlDialect) -> str:
    for old, new in replacements.items():
        text = f"REPLACE({text}, {dialect.format_literal(old)}, {dialect.format_literal(new)})"
    return text


def _format_plain_number(text: str, column: Column, dialect: SqlDialect) -> str:
    """Remove the thousands separator and the symbols seen in training, and convert a decimal comma to a point."""
    unit = get_unit(column.symbols)
    symbols = [*([f" {unit}", unit] if unit else []), *column.symbols, _get_thousands_separator(column)]
    replacements = {symbol: "-" if symbol in MINUS_SIGNS else "" for symbol in symbols}
    return _format_replacements(text, replacements | ({",": "."} if column.text_format == "," else {}), dialect)


def _format_invalid_check(text: str, column: Column, dialect: SqlDialect) -> str:
    """Format a predicate that ``text`` is invalid for a reason that `_format_plain_number` would hide."""
    # A glob matches single characters, so "$" stands for a currency, and "~" for the unit.
    replacements = {symbol: "$" for symbol in column.symbols if is_currency(symbol) and symbol != "$"}
    patterns = _list_invalid_separator_patterns(column) + _list_invalid_symbol_patterns(column)
    if unit := get_unit(column.symbols):
        replacements = {unit: "~"} | replacements
        patterns += ["[~]*[^| \xa0]", "[^0-9. \xa0][~]", "[^0-9.][ \xa0][~]"]
    text = _format_replacements(text, replacements, dialect)
    required_patterns = {}  # If the key matches, the value must match too.
    if _select_symbols(column, "()"):
        required_patterns = {"[(]": "[)]", "[)]": "[(]"}
    if spaces := _select_symbols(column, SPACES):
        required_patterns[f"[-+(−–][{spaces}]*[0-9]"] = f"[-+(−–][{spaces}]*[$]*[0-9]"
    checks = [
        f"({dialect.format_glob_match(text, [trigger])} AND NOT ({dialect.format_glob_match(text, [required])}))"
        for trigger, required in required_patterns.items()
    ]
    return " OR ".join([dialect.format_glob_match(text, patterns), *checks])


def _select_symbols(column: Column, characters: str) -> str:
    return "".join(character for character in characters if character in column.symbols)


def _list_invalid_separator_patterns(column: Column) -> list[str]:
    """List glob patterns for misplaced thousands separators."""
    separator = _get_thousands_separator(column)
    other_separators = _select_symbols(column, DIGIT_GROUP_SYMBOLS)
    unspaced = separator + _select_symbols(column, "'’")
    group = f"[{separator}{other_separators}]"
    digit = "[0-9]"
    patterns = [
        f"[^0-9][{unspaced}]",  # A separator that is not between two digits.
        f"[{unspaced}][^0-9]",
        f"{digit}{group}{digit}[^0-9]",  # A group of one digit.
        f"{digit}{group}{digit * 2}[^0-9{',' if separator == ',' else ''}]",  # Of two, except as in 1,00,000.
        f"{digit}{group}{digit * 4}",  # Of four or more.
        f"{digit * 4}{group}{digit}",
        *(
            f"[^0-9{separator}{other_separators}]0{digit * n_digits}{group}{digit}" for n_digits in range(3)
        ),  # A leading zero: 0.125.
        f"[{column.text_format}]*{group}{digit}",  # A separator after the decimal mark.
        f"{digit}{group}{digit}*[eE][-+0-9]",  # A separator and an exponent.
        f"[eE]*{group}{digit}",
    ]
    if separator == ",":  # Groups of two, and of three before the last.
        patterns += [f"[,]{digit * first}[,]{digit * second}[,]" for first, second in ((2, 3), (3, 2))]
    if other_separators:
        other = f"[{other_separators}]"
        patterns += [
            f"[{separator}]*{other}{digit}",  # Two kinds of separator.
            f"{digit}{other}*[{separator}]",
            f"{digit}{other}{digit}*[0-9.,][-]",  # With a trailing minus sign.
            f"{digit}{other}{other}*{digit}",
            *(f"[^0-9]{other}0{digit * n_digits}{group}{digit}" for n_digits in range(3)),  # As in "$ 0.125".
        ]
    return patterns


def _list_invalid_symbol_patterns(column: Column) -> list[str]:
    """List glob patterns for misplaced or repeated signs, currency symbols, percent signs and spaces."""
    numeral = "[0-9.,]"
    # A trailing minus sign, with another sign, an exponent, or no integer part.
    patterns = [f"[-+(−–eE]*{numeral}[-]", f"{numeral}[-]*[-+0-9.,eE]", f"[^0-9][.,]*{numeral}[-]"]
    patterns.append("[iI]")  # Infinity, with symbols in or around it.
    if "%" in column.symbols or any(map(is_currency, column.symbols)):
        patterns += [f"[$]*[$]*{numeral}", f"{numeral}*[$%]*[$%0-9.,]", f"[%]*{numeral}"]
    if _select_symbols(column, "−–"):
        patterns.append("[^|][−–]")
    if _select_symbols(column, "()"):
        patterns += ["[)]*[()0-9.,]", f"{numeral}*[(]", "[(][.,]", "[(]*[^0-9][.,]"]
    if spaces := _select_symbols(column, SPACES):
        patterns += [f"[{spaces}][)]", f"{numeral}*[{spaces}][-+.,eE]"]
    return patterns

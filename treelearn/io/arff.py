"""Reader for Weka's Attribute-Relation File Format (ARFF)."""

import re
from typing import NamedTuple

import pandas as pd

from treelearn.data.limits import MAX_SPARSE_ELEMENTS
from treelearn.data.text import NUMBER_PATTERN, STRING_DTYPE, match_pattern, to_numbers

_QUOTED_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"{_QUOTED_STRING}|%.*|[{{}}]|[^\s,{{}}%]+")
_SPECIAL_CHARACTER = re.compile(r"""['"%{}\s]""")  # A data line without any of these is split at its commas.
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java date patterns mapped to strptime directives. A run of one letter maps as the single letter does, unless the run
# has its own entry.
_DATE_DIRECTIVES = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | {
    letter: f"%{directive}" for letter, directive in zip("yMdHhmsSaEDZXz", "YmdHIMSfpajzzZ", strict=True)
}


class _ArffAttribute(NamedTuple):
    name: str
    type_name: str  # "nominal", or the declared type in lowercase.
    arguments: list[str]  # The categories of a nominal attribute, or the format of a date attribute.


def parse_arff(text: str) -> pd.DataFrame:
    """Parse the contents of an ARFF file. Nominal attributes become Categoricals in their declared order."""
    lines = enumerate(re.split(r"\r\n?|\n", text), 1)
    attributes = []
    for line_number, line in lines:
        tokens = _tokenize_line(line)
        keyword = tokens[0].lower() if tokens else "@relation"
        if keyword == "@data":
            break
        if keyword == "@attribute" and len(tokens) > 2:
            attributes.append(_parse_attribute(tokens, line_number))
        elif keyword != "@relation":
            raise ValueError(f"line {line_number} is neither @relation, @attribute nor @data: {line!r:.60}")
    else:
        raise ValueError("there is no @data line")
    if not attributes or len({attribute.name for attribute in attributes}) < len(attributes):
        raise ValueError("the header must declare at least one attribute, and attribute names must be unique")
    if len(re.findall(r"[\r\n][ \t]*\{", text)) * len(attributes) > MAX_SPARSE_ELEMENTS:
        raise ValueError(f"its sparse rows expand to more than the limit of {MAX_SPARSE_ELEMENTS:,} values")

    # A value omitted from a sparse row is 0, which for a nominal attribute means its first category.
    defaults = [values[0] if type_name == "nominal" and values else "0" for _, type_name, values in attributes]
    rows: list[list[str | None]] = []
    for line_number, line in lines:
        is_plain = line and not _SPECIAL_CHARACTER.search(line)
        tokens = line.removesuffix(",").split(",") if is_plain else _tokenize_line(line)
        if tokens[:1] == ["{"]:
            rows.append(_parse_sparse_row(tokens, defaults, line_number))
        elif tokens:
            if len(tokens) != len(attributes):
                hint = "; row weights in braces are not supported" if "{" in tokens else ""
                raise ValueError(f"line {line_number} has {len(tokens)} value(s), not {len(attributes)}{hint}")
            rows.append(list(map(_parse_value, tokens)))
    columns = zip(*rows, strict=True) if rows else [()] * len(attributes)
    pairs = zip(attributes, columns, strict=True)
    return pd.DataFrame({attribute.name: _parse_column(attribute, values) for attribute, values in pairs})


def _tokenize_line(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquote_token(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _parse_value(token: str) -> str | None:
    return None if token == "?" else _unquote_token(token)


def _parse_attribute(tokens: list[str], line_number: int) -> _ArffAttribute:
    name = _unquote_token(tokens[1])
    type_name = tokens[2].lower()
    if type_name == "{" and tokens[-1] == "}":
        return _ArffAttribute(name, "nominal", list(dict.fromkeys(map(_unquote_token, tokens[3:-1]))))
    if type_name not in ("numeric", "real", "integer", "string", "date"):
        raise ValueError(f"line {line_number}: attribute {name!r} has the unsupported type {tokens[2]!r}")
    return _ArffAttribute(name, type_name, list(map(_unquote_token, tokens[3:])))


def _parse_sparse_row(tokens: list[str], defaults: list[str], line_number: int) -> list[str | None]:
    entries = tokens[1:-1]
    # A malformed index is mapped out of range, so that one check rejects both.
    indices = [int(token) if re.fullmatch("[0-9]{1,9}", token) else len(defaults) for token in entries[::2]]
    if tokens[-1] != "}" or len(entries) % 2 or max(indices, default=0) >= len(defaults):
        raise ValueError(f"line {line_number} is not a sparse row of the form {{index value, ...}}")
    row: list[str | None] = list(defaults)
    for index, token in zip(indices, entries[1::2], strict=True):
        row[index] = _parse_value(token)
    return row


def _parse_column(attribute: _ArffAttribute, values: tuple[str | None, ...]) -> pd.Series:
    name, type_name, arguments = attribute
    parsed = strings = pd.Series(values, dtype=STRING_DTYPE)
    if type_name == "nominal":
        parsed = strings.where(strings.isin(arguments)).astype(pd.CategoricalDtype(pd.Index(arguments, STRING_DTYPE)))
    elif type_name == "date":
        date_format = re.sub(r"'([^']*)'|([a-zA-Z])\2*", _convert_date_field, arguments[0]) if arguments else "ISO8601"
        try:
            parsed = pd.to_datetime(strings, format=date_format, errors="coerce", utc="%z" in date_format.lower())
        except re.error as error:
            raise ValueError(f"attribute {name!r} has an unsupported date format") from error
    elif type_name != "string":
        parsed = pd.Series(to_numbers(strings.where(match_pattern(strings, NUMBER_PATTERN))))
    if len(invalid := strings[parsed.isna()].dropna()):
        raise ValueError(f"attribute {name!r} has the value {invalid.iloc[0]!r}, which its {type_name} type excludes")
    return parsed


def _convert_date_field(match: re.Match[str]) -> str:
    """Convert a quoted literal or a run of one letter in a Java date pattern to strptime syntax."""
    field, literal, letter = match.group(0, 1, 2)
    if field == "T":  # ISO 8601 patterns often leave this literal unquoted.
        return "T"
    if not letter:
        return literal or "'"
    if letter not in _DATE_DIRECTIVES:
        raise ValueError(f"the date field {field!r} is not supported")
    return _DATE_DIRECTIVES.get(field, _DATE_DIRECTIVES[letter])

"""Reader for the C4.5 format: a .names file declares the classes and attributes, and a .data file holds the rows."""

import re
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from treelearn.data.schema import format_values
from treelearn.data.text import NUMBER_PATTERN, STRING_DTYPE, match_pattern, to_numbers

CLASS_COLUMN = "class"
DERIVED_TYPE = ":="  # Marks a C5.0 attribute that a formula defines, and that therefore has no column in the data.
_PARSERS_BY_TYPE: dict[str, Callable[[pd.Series], pd.Series]] = {
    "continuous": lambda strings: pd.Series(to_numbers(strings.where(match_pattern(strings, NUMBER_PATTERN)))),
    "time": lambda strings: pd.to_timedelta(strings, errors="coerce"),
    **dict.fromkeys(("date", "timestamp"), lambda strings: pd.to_datetime(strings, format="ISO8601", errors="coerce")),
}
_COMMENT = re.compile(r"(?<!\\)\|.*|^;.*", re.MULTILINE)


class C45Attribute(NamedTuple):
    """The declaration of one column in a .names file."""

    name: str
    values: list[str]  # The categories, or a single type keyword such as "continuous".
    is_ordered: bool = False


def parse_names_file(text: str) -> list[C45Attribute]:
    """Return the declared columns, the class last. The list is empty for the many .names files that are only prose."""
    attributes: list[C45Attribute] = []
    classes: list[str] = []
    selections: dict[str, list[str]] = {}
    # An entry ends at a period followed by whitespace, or at a line that starts the next attribute.
    for entry in re.split(r"(?<!\\)\.(?=\s|$)|\n(?=[^\n:,]+:)", _COMMENT.sub("", text)):
        raw_name, *definition = re.split(r"(?<!\\):", entry, maxsplit=1)
        name = _unescape_value(raw_name)
        if definition and name in ("attributes included", "attributes excluded"):
            selections[name] = _split_values(definition[0])
        elif definition:
            body = definition[0].strip()
            values = [DERIVED_TYPE] if body.startswith("=") else _split_values(body.removeprefix("[ordered]"))
            attributes.append(C45Attribute(name, values, body.startswith("[ordered]")))
        elif entry.strip() and not attributes:
            classes = _split_values(entry)  # Prose may precede the class list, so the last such entry is used.
    included = selections.get("attributes included")
    excluded = selections.get("attributes excluded", [])
    for index, attribute in enumerate(attributes):
        is_excluded = attribute.name in excluded or (included is not None and attribute.name not in included)
        if is_excluded and [attribute.name] != classes and attribute.values != [DERIVED_TYPE]:
            attributes[index] = attribute._replace(values=["ignore"])
    names = [attribute.name for attribute in attributes]
    if not classes or not attributes or len(set(names)) < len(names) or not all(map(_has_valid_type, attributes)):
        return []
    if len(classes) == 1 and classes[0] in names:  # In C5.0, the first entry may name an attribute as the target.
        return attributes
    return [*attributes, C45Attribute(f"{CLASS_COLUMN}_" if CLASS_COLUMN in names else CLASS_COLUMN, classes)]


def parse_data_file(attributes: list[C45Attribute], text: str, notes: list[str]) -> pd.DataFrame:
    """Parse the rows of a .data file. Categories keep their declared order; classes without rows are dropped."""
    if derived_names := [attribute.name for attribute in attributes if attribute.values == [DERIVED_TYPE]]:
        notes.append(f"Excluded {format_values(derived_names)}, which the .names file defines by a formula.")
        attributes = [attribute for attribute in attributes if attribute.name not in derived_names]
    rows = []
    for line_number, line in enumerate(_COMMENT.sub("", text).split("\n"), 1):
        if line.strip():
            rows.append(_split_values(line.strip().removesuffix(".")))
            if len(rows[-1]) != len(attributes):
                raise ValueError(f"line {line_number} has {len(rows[-1])} value(s), not the declared {len(attributes)}")
    raw_columns = zip(*rows, strict=True) if rows else [()] * len(attributes)
    columns = {}
    for attribute, values in zip(attributes, raw_columns, strict=True):
        strings = pd.Series([None if value in ("?", "") else value for value in values], dtype=STRING_DTYPE)
        if attribute.values != ["ignore"]:
            columns[attribute.name] = _parse_column(attribute, strings, is_class=attribute is attributes[-1])
    return pd.DataFrame(columns)


def _parse_column(attribute: C45Attribute, strings: pd.Series, is_class: bool) -> pd.Series:
    name, values, is_ordered = attribute
    if values == ["label"]:
        return strings
    if len(values) == 1 and values[0] in _PARSERS_BY_TYPE:
        strings = strings.mask(strings == "N/A")
        parsed = _PARSERS_BY_TYPE[values[0]](strings)
        if len(unparseable := strings[parsed.isna()].dropna()):
            raise ValueError(f"attribute {name!r} is {values[0]}, but has the value {unparseable.iloc[0]!r}")
        return parsed
    observed = strings.dropna().unique().tolist()
    declared = [value for value in values if len(values) > 1 and (not is_class or value in observed)]
    return strings.astype(pd.CategoricalDtype(list(dict.fromkeys(declared + sorted(observed))), is_ordered))


def _has_valid_type(attribute: C45Attribute) -> bool:
    """Return whether an attribute has several categories or one type keyword, as opposed to a phrase of prose."""
    return len(attribute.values) > 1 or bool(re.fullmatch(r"discrete \d+|\S+", attribute.values[0]))


def _split_values(text: str) -> list[str]:
    return list(map(_unescape_value, re.split(r"(?<!\\),", text)))


def _unescape_value(text: str) -> str:
    """Collapse whitespace and remove backslash escapes."""
    text = " ".join(text.split())
    return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text

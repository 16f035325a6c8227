"""The input fields of a PMML model, declared so that JPMML and pypmml read the same values.

pypmml cannot parse a dateTime, reads 1 as false in a boolean field, compares the index of a numeric category in place
of its value, and treats an undeclared category as missing. Every field is therefore a continuous double or a string.
It also reads an unparseable double as missing, so formatted numbers are strings, which derived fields parse.
"""

from collections.abc import Callable
from xml.etree.ElementTree import Element

from treelearn.data.numbers import NORMALIZATION_STEPS, PATTERNS_BY_DECIMAL_MARK
from treelearn.data.schema import Column, ColumnType
from treelearn.data.text import DEFAULT_NA_VALUES
from treelearn.data.units import TIME_OF_DAY, get_unit
from treelearn.export.category_strings import map_strings_to_codes
from treelearn.export.intermediate import check_distinct_as_text
from treelearn.export.pmml_elements import (
    build_apply,
    build_constant,
    build_element,
    build_ref,
    build_weighted_sum,
    infer_data_type,
)

ISO_TIMESTAMP_PATTERN = (
    r"^(\d{4})-?(\d\d)-?(?!00)(\d\d)"  # With day 00, as in 86400000, the digits are milliseconds.
    r"(?:[T ](\d\d):(\d\d)(?::(\d\d)(\.\d{1,6})?\d*)?(?:Z|([+-])(\d\d):?(\d\d))?)?$"
)
TIME_OF_DAY_PATTERN = r"^\s*([01]?\d|2[0-4])(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?\s?(?:[aApP]\.?[mM]\.?)?\s*$"
JAVA_DOUBLE_PATTERN = r"^-?(?:\d+\.(?:\d*[1-9]|0)(?:E-?\d+)?|Infinity)$"  # A number that the engine converted.
MAX_DURATION_DAYS = 1e6  # pypmml passes a DataFrame's timedelta column as milliseconds, which mostly exceed this.
DAYS_BEFORE_EPOCH = 719_468  # From 0000-03-01 to 1970-01-01.

type FieldAdder = Callable[[str, Element], str]  # Adds a numeric derived field, and returns its unique name.


def get_input_data_type(column: Column) -> str:
    """Return "double" or "string". Integer categories are doubles, as they are in a column with a missing value."""
    if column.is_categorical:
        return "double" if infer_data_type(column.categories) in ("integer", "double") else "string"
    return "string" if column.column_type is ColumnType.DATE or column.text_format else "double"


def map_values_to_codes(column: Column) -> dict[str, int]:
    """Map each value of the field of a categorical ``column`` to its category code."""
    if get_input_data_type(column) == "string":
        return map_strings_to_codes(column)
    return {str(category): code for code, category in enumerate(column.categories)}


def build_input_fields(column: Column) -> tuple[Element, Element]:
    """Build the DataField and the MiningField of ``column``."""
    if "." in column.symbols:
        raise ValueError(
            f"Column {column.name!r} was parsed from strings with '.' as the thousands separator, such as 15.000, "
            "which PMML would read as 15. Convert it to numbers before fitting."
        )
    check_distinct_as_text(column)
    data_type = get_input_data_type(column)
    na_values = ["NaN"] if data_type == "double" else []
    if "" not in column.categories:
        na_values.append("")
    if column.from_text or column.column_type is ColumnType.DATE:
        case_conversions = (str.lower, str.upper, str.title, str.capitalize)
        na_values += [
            " ",
            *column.na_values,
            *(convert(text) for text in DEFAULT_NA_VALUES for convert in case_conversions),
        ]
    valid_values = []
    treatment = {}
    if column.is_categorical and data_type == "string":
        valid_values = list(map_values_to_codes(column))
        unseen_value = "(unseen)"
        while unseen_value in valid_values:
            unseen_value += "_"
        valid_values.append(unseen_value)
        treatment = {"invalidValueTreatment": "asValue", "invalidValueReplacement": unseen_value}
    values = [build_element("Value", value=value) for value in valid_values]
    values += [build_element("Value", value=text, property="missing") for text in dict.fromkeys(na_values)]
    optype = "categorical" if data_type == "string" else "continuous"
    return (
        build_element("DataField", *values, name=column.name, optype=optype, dataType=data_type),
        build_element("MiningField", name=column.name, **treatment),
    )


def add_parsed_field(column: Column, add_derived_field: FieldAdder) -> str:
    """Return the name of a field with the value of a numeric ``column``. It is missing if the input is invalid."""
    if column.column_type is ColumnType.DATE:
        return _add_timestamp_field(column.name, add_derived_field)
    value = build_ref(column.name)
    if column.column_type is ColumnType.DURATION:
        is_valid = build_apply("lessThan", build_apply("abs", value), build_constant(MAX_DURATION_DAYS))
        parsed = build_apply("if", is_valid, value)
    elif column.text_format:
        parsed = _build_number_parser(column, column.text_format)
        if get_unit(column.symbols) == TIME_OF_DAY:
            hours = build_ref(_add_time_field(column.name, add_derived_field))
            number = build_ref(add_derived_field(f"number({column.name})", _guard_missing(value, parsed)))
            parsed = build_apply("if", build_apply("isNotMissing", hours), hours, number)
    else:
        return column.name
    return add_derived_field(f"parsed({column.name})", _guard_missing(value, parsed))


def _guard_missing(value: Element, expression: Element) -> Element:
    return build_apply("if", build_apply("isNotMissing", value), expression)


def _build_match(text: Element, pattern: str) -> Element:
    return build_apply("matches", text, build_constant(pattern, "string"))


def _build_replacement(text: Element, pattern: str, replacement: str) -> Element:
    return build_apply("replace", text, build_constant(pattern, "string"), build_constant(replacement, "string"))


def _build_number_parser(column: Column, decimal_mark: str) -> Element:
    """Build the steps of `parse_strings`. The result is a plain number as a string, or missing."""
    raw = build_ref(column.name)
    text = _build_replacement(raw, r"^[\s\h]+|[\s\h]+$", "")
    if (unit := get_unit(column.symbols)) and unit != TIME_OF_DAY:
        text = _build_replacement(text, f"([0-9.])[ \xa0]?{unit}$", "$1")
    for pattern, replacement in NORMALIZATION_STEPS:
        text = _build_replacement(text, pattern, replacement.replace("\\", "$"))
    is_valid = _build_match(text, f"^(?:{PATTERNS_BY_DECIMAL_MARK[decimal_mark]})$")
    text = _build_replacement(text, "[',]" if decimal_mark == "." else "['.]", "")
    text = _build_replacement(_build_replacement(text, ",", "."), "[iI]nf.*", "Infinity")
    return build_apply("if", _build_match(raw, JAVA_DOUBLE_PATTERN), raw, build_apply("if", is_valid, text))


def _add_time_field(name: str, add_derived_field: FieldAdder) -> str:
    """Add fields that convert the string field ``name`` from a time of day to hours, and return the result's name."""
    text = build_ref(name)

    def add_field(prefix: str, expression: Element) -> str:
        if_valid = build_apply("if", _build_match(text, TIME_OF_DAY_PATTERN), expression)
        return add_derived_field(f"{prefix}({name})", _guard_missing(text, if_valid))

    hour, minute, second = (
        add_field(prefix, _build_replacement(text, TIME_OF_DAY_PATTERN, f"0${group}"))
        for group, prefix in enumerate(("hour", "minute", "second"), 1)
    )
    half_days = build_apply("floor", build_apply("/", build_ref(hour), build_constant(12.0)))
    twelve_hour = [(hour, 1), (add_field("half_days", half_days), -12)]
    hours = build_ref(hour)
    for letters, offset in (("aA", 0), ("pP", 12)):
        hours = build_apply(
            "if", _build_match(text, f"^.*[{letters}].*$"), build_weighted_sum(twelve_hour, offset), hours
        )
    fraction = build_apply("/", build_weighted_sum([(minute, 60), (second, 1)]), build_constant(3600.0))
    return add_field("hours", build_apply("+", hours, fraction))


def _add_timestamp_field(name: str, add_derived_field: FieldAdder) -> str:
    """Add fields that convert the string field ``name`` to microseconds since 1970, and return the result's name.

    The input is ISO 8601, or milliseconds since 1970, which is how pypmml passes a DataFrame's datetime column.
    """
    text = build_ref(name)

    def add_field(prefix: str, expression: Element) -> str:
        return add_derived_field(f"{prefix}({name})", expression)

    def add_component(prefix: str, replacement: str) -> str:
        return add_field(prefix, _build_replacement(text, ISO_TIMESTAMP_PATTERN, replacement))

    def build_quotient(dividend: Element, divisor: float) -> Element:
        return build_apply("floor", build_apply("/", dividend, build_constant(divisor)))

    # Years start in March, so that a leap day is the last day of its year, and every 5 months have 153 days.
    months = add_field(
        "months", build_weighted_sum([(add_component("year", "$1"), 12), (add_component("month", "$2"), 1)], -3)
    )
    years = add_field("years", build_quotient(build_ref(months), 12))
    month_start = build_quotient(build_weighted_sum([(months, 153), (years, -12 * 153)], 2), 5)
    day_terms = [(years, 365), (add_field("month_start", month_start), 1), (add_component("day", "$3"), 1)]
    for period, leap_days in ((4, 1), (100, -1), (400, 1)):
        day_terms.append((add_field(f"years/{period}", build_quotient(build_ref(years), period)), leap_days))
    # An absent group is empty, so each optional component has a leading zero.
    second_terms = [
        (add_field("days", build_weighted_sum(day_terms, -1 - DAYS_BEFORE_EPOCH)), 86_400),
        (add_component("hour", "0$4"), 3600),
        (add_component("minute", "0$5"), 60),
        (add_component("second", "0$6"), 1),
        (add_component("offset_hour", r"$8\0$9"), -3600),
        (add_component("offset_minute", r"$8\0$10"), -60),
    ]
    seconds = add_field("seconds", build_weighted_sum(second_terms))
    microsecond = build_apply("round", build_weighted_sum([(add_component("fraction", "0$7"), 1e6)]))
    parsed = build_weighted_sum([(seconds, 1e6), (add_field("microsecond", microsecond), 1)])
    from_milliseconds = build_weighted_sum([(add_field("milliseconds", text), 1000)])
    if_milliseconds = build_apply("if", _build_match(text, r"^-?\d+(?:\.\d+)?(?:E\d+)?$"), from_milliseconds)
    timestamp = build_apply("if", _build_match(text, ISO_TIMESTAMP_PATTERN), parsed, if_milliseconds)
    return add_field("epoch_microseconds", _guard_missing(text, timestamp))

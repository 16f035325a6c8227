"""Export of a model as one Python function without imports."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import pandas as pd

from treelearn.data.encoding import encode_column, map_literals_to_codes
from treelearn.data.numbers import is_currency
from treelearn.data.schema import Category, Column, ColumnType, LinearCombination, Schema, parse_literal
from treelearn.data.text import DEFAULT_NA_VALUES
from treelearn.data.units import TIME_OF_DAY, get_unit
from treelearn.data.validation import check_choice
from treelearn.discretizers.bins import ColumnBins
from treelearn.discretizers.transform import get_onehot_names
from treelearn.export.category_strings import map_boolean_forms_to_codes
from treelearn.export.intermediate import (
    RULE_NAME_OUTPUT,
    SPACES,
    Branch,
    DecisionProgram,
    Predicate,
    build_bin_branches,
    check_text_format,
    select_bound,
)
from treelearn.model.conditions import Condition
from treelearn.model.costs import TIE_TOLERANCE
from treelearn.model.formatting import decode_timestamp

MAX_ELIF_BRANCHES = 50
_FUNCTIONS = {  # By the value of ``returns``: the function's name, and a description of its result.
    "probabilities": ("predict_proba", "probability of each class"),
    "class": ("predict", "class"),
    RULE_NAME_OUTPUT: ("get_rule_name", "name of the first matching rule"),
}

# The nested functions of the generated function. A parser converts an input value to the operand of the predicates,
# and a missing value to None.
_IS_MISSING = 'not isinstance(value, str) and str(value) in ("None", "nan", "NaT", "<NA>")'
_PARSER_SOURCES = {
    "parse_string": f"""\
    def parse_string(value):
        if type(value).__name__ == "bool":
            raise ValueError(str(value) + " matches no category; pass the column as strings")
        return None if {_IS_MISSING} else str(value) or None
""",
    "parse_category": f"""\
    def parse_category(value, categories, equivalents):
        if {_IS_MISSING}:
            return None
        value = value.item() if hasattr(value, "item") else value
        value = value if isinstance(value, (str, int, float)) and value not in (1e999, -1e999) else str(value)
        if value in categories or value == "":
            return value if value in categories else None
        default = equivalents.get((isinstance(value, str), str(value).lower()), value)
        if default is None:
            raise ValueError(str(value) + " matches no single category; pass the column as strings")
        if not isinstance(value, str):
            return equivalents.get((False, value), default)
        for parse in (int, float, lambda text: ["false", "true"].index(text.lower())):
            try:
                return equivalents.get((True, parse(value)), default)
            except ValueError:
                pass
        return default
""",
    "parse_number": f"""\
    def parse_number(value):
        if hasattr(value, "total_seconds") and value == value:
            return value.total_seconds() / 86400
        text = str(value).strip()
        if text.lower() in {DEFAULT_NA_VALUES!r}:
            return None
        is_infinite = text.lstrip("+-") in ("inf", "Inf", "infinity", "Infinity")
        if isinstance(value, str) and text.strip("0123456789+-.eE") and not is_infinite:
            raise ValueError(text + " is not a number")
        return float(value)
""",
    "parse_timestamp": f"""\
    def parse_timestamp(value, has_timezone, name=""):
        text = str(getattr(value, "start_time", value)).strip().replace("Z", "+00:00")
        if text.lower() in {DEFAULT_NA_VALUES!r}:
            return None
        error = ValueError("Column " + repr(name) + ": " + text + " is not an ISO 8601 date, such as 2024-12-31")
        if text[4:11:3] not in ("--", "--T", "-- ") or text[:19].strip("0123456789-+:T "):
            raise error
        time, sign, offset = text[11:].replace(" ", "").partition("-" if "-" in text[11:] else "+")
        if has_timezone and not sign:
            raise ValueError(text + " has no time zone")
        hours, minutes, seconds = (float(part[:9] or 0) for part in (time + "::").split(":")[:3])
        if has_timezone:
            minutes -= int(sign + "1") * (60 * int(offset[:2]) + int(offset[-2:]))
        year, month, day = int(text[:4]), int(text[5:7]), int(text[8:10])
        is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
        n_days = 28 + is_leap if month == 2 else 30 + (month + month // 8) % 2
        if not (0 < month < 13 and 0 < day <= n_days and hours < 24):
            raise error
        year, month = divmod(12 * year + month - 3, 12)  # Years start in March.
        days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
        return days * 1440 + hours * 60 + minutes, seconds
""",
}
_TIME_CONVERTER_SOURCE = """\
    def convert_time(value):
        text = str(value).strip().lower().replace("a.m", "am").replace("p.m", "pm").replace("m.", "m")
        half = text[-2:] if text[-2:] in ("am", "pm") else ""
        clock = text.removesuffix(half).rstrip()
        shape = "".join("0" if char in "0123456789" else char for char in clock)
        if shape.rstrip("0") not in ("", "0:", "00:", "0:00:", "00:00:", "0:00:00.", "00:00:00.") or not clock:
            return value
        if clock.isdigit() and not half:
            return value
        fields = clock.split(":")
        hours, minutes, seconds = map(float, [*fields, 0, 0][:3])
        if hours > 24 or max(minutes, seconds) >= 60 or any(len(field.split(".")[0]) != 2 for field in fields[1:]):
            raise ValueError(text + " is not a time of day")
        return (hours % 12 + 12 * (half == "pm") if half else hours) + (minutes * 60 + seconds) / 3600
"""
# The steps of `strip_unit`, `normalize_numbers` and `parse_numbers`, without regular expressions.
_NORMALIZER_SOURCE = f"""\
    def normalize_text(value, na_values, currencies, unit, decimal_mark):
        if not isinstance(value, str) or value.strip() in na_values:
            return None if isinstance(value, str) else value
        if not decimal_mark or not any(map(str.isdigit, value)):
            return value
        text = value.strip()
        if unit and text.endswith(unit):
            number = text.removesuffix(unit)
            number = number[:-1] if number[-1:] in " \\xa0" else number
            text = number if number.rstrip(".")[-1:].isdigit() else text
        for symbol in currencies:
            text = text.replace(symbol, "$")
        text = "".join(" " if char in {SPACES!a} else char for char in text)
        text = "-" + text[1:] if text[:1] in {"−–"!a} else text
        sign = text[0] if text[0] in "+-(" else ""
        if (rest := text.removeprefix(sign).lstrip(" ")).startswith("$"):
            text = sign + rest[1:].lstrip(" ")
        if (rest := text.removesuffix(")")).endswith(("$", "%")):
            text = rest[:-1].rstrip(" ") + text[len(rest) :]
        if text[:1] + text[-1:] == "()" and text[1].isdigit():
            text = "-" + text[1:-1]
        if text[:1].isdigit() and text.lstrip("0123456789.,") == "-":
            text = "-" + text[:-1]
        sign = text[:1] if text[:1] in "+-" else ""
        separator = "." if decimal_mark == "," else ","
        if separator not in text:
            text, separator = text.replace(" ", "'").replace({"’"!a}, "'"), "'"
        integer, point, fraction = text.removeprefix(sign).partition(decimal_mark)
        first, *groups = integer.split(separator)
        sizes = {{len(group) for group in groups[:-1]}}
        is_grouped = 0 < len(first) < 4 and first[0] != "0" and len(integer.rpartition(separator)[2]) == 3
        is_grouped = is_grouped and (sizes <= {{3}} or (sizes == {{2}} and separator == ","))
        if separator in fraction or (groups and not (is_grouped and "".join([first, *groups, fraction]).isdigit())):
            raise ValueError(value + " is not a number with the decimal mark " + repr(decimal_mark))
        return sign + "".join([first, *groups]) + point.replace(",", ".") + fraction
"""


def export_python(program: DecisionProgram, returns: str) -> str:
    """Generate ``predict_proba(row)``, which returns a dict, or ``predict(row)`` or ``get_rule_name(row)``."""
    check_choice("returns", returns, ["probabilities", "class", *([RULE_NAME_OUTPUT] if program.rule_names else [])])
    schema = program.schema
    labels = program.labels
    writer = _PythonWriter(schema)
    returns_class = returns == "class"
    function_name, description = _FUNCTIONS[returns]
    lines = [
        f"def {function_name}(row):",
        f'    """Return the {description} for {_describe_row(schema)}."""',
        *_generate_input_lines(schema, program.used_features),
    ]
    if returns == RULE_NAME_OUTPUT:
        lines += writer.generate_branches(
            program.branches, 1, lambda index: f"return {program.rule_names.get(index)!r}"
        )
        return "\n".join([*lines, ""])
    if program.uses_fractional_instances:
        leaf_values = program.decision_scores if returns_class else program.probabilities
        lines += [
            "    leaves = []",
            "    weight0 = 1.0",
            *writer.generate_fractional_branches(program.branches, 1, leaf_values.tolist()),
            f"    probabilities = [sum(weight * leaf[k] for weight, leaf in leaves) for k in range({len(labels)})]",
        ]
        if returns_class:
            lines += _generate_decision_lines(program)
    else:
        variable = "class_index" if returns_class else "probabilities"
        values = program.decisions if returns_class else program.probabilities
        comments = {index: f"  # {name!r}" for index, name in program.rule_names.items()}
        lines += writer.generate_branches(
            program.branches, 1, lambda index: f"{variable} = {values[index].tolist()}{comments.get(index, '')}"
        )
    result = f"{labels!r}[class_index]" if returns_class else f"dict(zip({labels!r}, probabilities))"
    return "\n".join([*lines, f"    return {result}", ""])


def export_bins_python(schema: Schema, bins: Mapping[int, ColumnBins], output: str) -> str:
    """Generate ``transform(row)``, which returns a dict with the columns of `Discretizer.transform`."""
    writer = _PythonWriter(schema)
    onehot_names = get_onehot_names(schema.names, bins)
    lines = [
        "def transform(row):",
        f'    """Return the bins of {_describe_row(schema)}."""',
        *_generate_input_lines(
            schema, [index for index in bins if bins[index].column.column_type is not ColumnType.IDENTIFIER]
        ),
        "    result = {}",
    ]
    for index, name in enumerate(schema.names):
        if index not in bins:
            lines.append(f"    result[{name!r}] = row[{name if schema.has_column_names else index!r}]")
            continue
        lines += writer.generate_branches(build_bin_branches(index, bins[index]), 1, "bin_code = {}".format)
        if output == "onehot":
            names = onehot_names[index]
            lines.append(f"    result.update((name, int(bin_code == code)) for code, name in enumerate({names!r}))")
        else:
            lines.append(f"    result[{name!r}] = {bins[index].build_output_table(output)[:, 0].tolist()!r}[bin_code]")
    return "\n".join([*lines, "    return result", ""])


def _describe_row(schema: Schema) -> str:
    return "a mapping from column names to values" if schema.has_column_names else "a sequence of values"


def _generate_decision_lines(program: DecisionProgram) -> Iterator[str]:
    """Yield the statements that compute ``class_index`` from ``probabilities``, as `CostConfig.select_classes` does."""
    if (costs := program.costs.matrix) is None:
        yield "    scores = probabilities"
    else:
        yield f"    scores = [-sum(c * p for c, p in zip(costs, probabilities)) for costs in {costs.T.tolist()!r}]"
    if threshold := program.costs.threshold:
        meets_threshold = f"probabilities[{threshold.target_class_index}] >= {threshold.min_probability!r}"
        yield f"    scores[{threshold.target_class_index}] = 1e999 if {meets_threshold} else -1e999"
    class_order = list(program.schema.declared_order)
    yield f"    class_index = next(k for k in {class_order} if scores[k] >= max(scores) - {TIE_TOLERANCE})"


def _generate_input_lines(schema: Schema, feature_indices: list[int]) -> list[str]:
    """Return the statements that assign each feature in ``feature_indices`` to a variable ``x<index>``."""
    input_columns = {index: schema.features[index] for index in schema.get_input_columns(feature_indices)}
    lines = [_PARSER_SOURCES[name] for name in sorted(set(map(_select_parser, input_columns.values())))]
    if any(column.text_format or column.na_values for column in input_columns.values()):
        lines.append(_NORMALIZER_SOURCE)
    if any(TIME_OF_DAY in column.symbols for column in input_columns.values()):
        lines.append(_TIME_CONVERTER_SOURCE)
    if schema.has_column_names and any(
        not name.isidentifier() for name in schema.names
    ):  # The original key may be a number.
        lines.append("    row = {str(name): value for name, value in row.items()}")
    for index, column in input_columns.items():
        check_text_format(column)
        parser = _select_parser(column)
        arguments = f"row[{column.name if schema.has_column_names else index!r}]"
        if TIME_OF_DAY in column.symbols:
            arguments = f"convert_time({arguments})"
        if column.text_format or column.na_values:
            currencies = tuple(filter(is_currency, column.symbols))
            text_options = (column.na_values, currencies, get_unit(column.symbols), column.text_format)
            arguments = f"normalize_text({arguments}, {', '.join(map(repr, text_options))})"
        if parser == "parse_category":
            categories = ", ".join(map(repr, column.get_categories_with_aliases(range(len(column.categories)))))
            arguments += f", {{{categories}}}, {_build_equivalents(column)!r}"
        elif parser == "parse_timestamp":
            arguments += f", {bool(column.timezone)}, {column.name!r}"
        lines.append(f"    x{index} = {parser}({arguments})")
    for index in feature_indices:
        if combination := schema.features[index].linear_combination:
            lines += _generate_combination_lines(f"x{index}", combination, schema.columns)
    return lines


def _build_equivalents(column: Column) -> dict[tuple[bool, Category], Category | None]:
    """Return the category of each value of another type, as in `predict`: "1" matches 1, and True matches "Yes".

    A key is whether the value is a string, and its number or lowercase text. None marks a value that is rejected.
    """
    equivalents: dict[tuple[bool, Category], Category | None] = {
        (is_string, parsed): column.categories[code]
        for is_string in (False, True)
        for parsed, code in map_literals_to_codes(column.categories, not is_string).items()
        if code >= 0 and _is_finite_number(parsed)
    }
    for form, code in map_boolean_forms_to_codes(column).items():
        if code >= 0:
            equivalents[isinstance(form, str), str(form).lower()] = column.categories[code]
    for boolean in (False, True):
        try:
            encode_column(pd.Series([boolean]), column)
        except ValueError:
            equivalents[False, str(boolean).lower()] = None
    return equivalents


def _generate_combination_lines(variable: str, combination: LinearCombination, columns: Sequence[Column]) -> list[str]:
    """Return the statements that assign a linear combination or ratio to ``variable``; None if it is undefined."""
    operands = []
    for index, _, members in combination.terms:
        column = columns[index]
        indicators = {
            category: members >> code & 1
            for code in range(len(column.categories))
            for category in column.get_categories_with_aliases([code])
        }
        operands.append(f"{indicators!r}.get(x{index})" if members else f"x{index}")
    weighted_sum = " + ".join(f"{term.coefficient!r} * terms[{index}]" for index, term in enumerate(combination.terms))
    is_missing = "None in terms or not terms[1]" if combination.is_ratio else "None in terms"
    return [
        f"    terms = [{', '.join(operands)}]",
        f"    {variable} = None if {is_missing} else {'terms[0] / terms[1]' if combination.is_ratio else weighted_sum}",
        f"    {variable} = {variable} if {variable} == {variable} else None",
    ]


def _is_finite_number(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


def _select_parser(column: Column) -> str:
    """Return the key in `_PARSER_SOURCES` for a column."""
    if column.is_categorical:
        has_only_plain_strings = all(
            isinstance(category, str) and category and parse_literal(category) is category
            for category in column.categories
        )
        return "parse_string" if has_only_plain_strings and not map_boolean_forms_to_codes(column) else "parse_category"
    return "parse_timestamp" if column.column_type is ColumnType.DATE else "parse_number"


class _PythonWriter:
    """Generates Python source for conditions and branches."""

    def __init__(self, schema: Schema) -> None:
        self.features = schema.features
        self.format_predicate = functools.cache(self._format_predicate)

    def _format_predicate(self, condition: Condition) -> str:
        column = self.features[condition.column]
        if condition.includes_unseen:
            return f"not ({self.format_predicate(condition.compute_complement(column))})"
        variable = f"x{condition.column}"
        if not condition.category_mask:
            return f"{variable} is None" if condition.includes_missing else "False"
        if column.is_categorical:
            members = ", ".join(map(repr, column.get_categories_with_aliases(condition.get_category_codes().tolist())))
            return (
                f"{variable} in {{{members}, None}}" if condition.includes_missing else f"{variable} in {{{members}}}"
            )
        lower = upper = ""
        if condition.low is not None:
            uses_successor, bound = select_bound(condition.low, column)
            lower = f"{_format_threshold(bound, column)} {'<=' if uses_successor else '<'} "
        if condition.high is not None:
            uses_successor, bound = select_bound(condition.high, column)
            upper = f" {'<' if uses_successor else '<='} {_format_threshold(bound, column)}"
        comparison = f"{lower}{variable}{upper}" if lower or upper else "True"
        if condition.is_exterior:
            comparison = f"({lower}{variable} or {variable}{upper})"
        return (
            f"({variable} is None or {comparison})"
            if condition.includes_missing
            else f"{variable} is not None and {comparison}"
        )

    def generate_branches(
        self, branches: list[Branch] | int, depth: int, format_outcome: Callable[[int], str]
    ) -> Iterator[str]:
        """Yield the lines of an if/elif chain at indentation level ``depth``."""
        indent = "    " * depth
        if isinstance(branches, int):
            yield indent + format_outcome(branches)
            return
        # Python's parser nests each elif in the previous one, so a long chain uses if and break in a loop instead.
        uses_loop = len(branches) > MAX_ELIF_BRANCHES
        if uses_loop:
            yield f"{indent}while True:"
            depth += 1
            indent += "    "
        for index, (predicates, body, _) in enumerate(branches):
            expression = " and ".join(self.format_predicate(predicate.condition) for predicate in predicates)
            if uses_loop or index == 0:
                yield f"{indent}if {expression or True}:"
            else:
                yield f"{indent}elif {expression}:" if expression else f"{indent}else:"
            yield from self.generate_branches(body, depth + 1, format_outcome)
            if uses_loop:
                yield f"{indent}    break"

    def generate_fractional_branches(
        self, branches: list[Branch] | int, depth: int, leaf_values: list[list[float]]
    ) -> Iterator[str]:
        """Yield lines that append a (weight, values) pair to ``leaves`` for each leaf that the row reaches."""
        indent = "    " * depth
        parent_weight = f"weight{depth - 1}"
        if isinstance(branches, int):
            yield f"{indent}leaves.append(({parent_weight}, {leaf_values[branches]}))"
            return
        for predicates, body, _ in branches:
            yield f"{indent}if weight{depth} := {' * '.join([parent_weight, *map(self._format_weight, predicates)])}:"
            yield from self.generate_fractional_branches(body, depth + 1, leaf_values)

    def _format_weight(self, predicate: Predicate) -> str:
        """Format the weight of a row: 1 if it passes, 0 if it fails, ``missing_fraction`` if its value is unknown."""
        condition = predicate.condition
        is_known = self.format_predicate(Condition.from_known_values(condition.column, self.features[condition.column]))
        return f"(1 if {self.format_predicate(condition)} else 0 if {is_known} else {predicate.missing_fraction!r})"


def _format_threshold(threshold: float, column: Column) -> str:
    if column.column_type is ColumnType.DATE:
        timestamp = decode_timestamp(threshold, column._replace(timezone=None))
        return f"parse_timestamp({str(timestamp).removesuffix(' 00:00:00')!r}, False)"
    threshold = (
        column.linear_combination.compute_unrounded_threshold(threshold) if column.linear_combination else threshold
    )
    return str(int(threshold)) if threshold.is_integer() and abs(threshold) < 1e16 else repr(threshold)

"""Conversion of syntax trees to rules, with the column types and categories of a table."""

import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from treelearn.data.categories import encode_category_list, is_typo
from treelearn.data.dataset import Dataset
from treelearn.data.encoding import encode_column, to_categories
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.inference import ColumnOverrides
from treelearn.data.input_types import ColumnLike
from treelearn.data.linear_combinations import (
    MAX_TERM_CATEGORIES,
    MAX_TERMS,
    SIGNIFICANT_COMBINATION_DIGITS,
    with_oblique_features,
)
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.schema import (
    Column,
    ColumnType,
    LinearCombination,
    LinearTerm,
    format_unknown_name_error,
    parse_literal,
)
from treelearn.data.table_adapter import TableAdapter
from treelearn.histogram.binning import update_value_flags
from treelearn.model.conditions import Condition, compute_adjacent_value, pack_category_mask
from treelearn.model.formatting import create_oblique_column
from treelearn.model.rule import Rule
from treelearn.rules.notation import SIMILAR_CATEGORY_NOTE
from treelearn.rules.syntax import RuleStatement, SyntaxNode, decode_literal, get_literal_text

EQUALITY_OPERATORS = ("=", "==", "!=", "≠")
CANONICAL_OPERATORS = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}
REFLECTED_OPERATORS = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "=": "=", "≠": "≠"}


class RuleBuilder:
    """Resolves the names and values in syntax trees against the schema of one table."""

    def __init__(
        self, frame: TableAdapter, y: ColumnLike, sample_weight: ColumnLike | None, statements: list[RuleStatement]
    ) -> None:
        self.names = frame.names
        self.oblique_columns: list[Column] = []
        nodes = [node for statement in statements for node in statement.syntax_tree.iter_subtrees()]
        literals = {decode_literal(node) for node in nodes if node.data == "literal"}
        # A numeric column is categorical if it occurs in a membership predicate or an indicator term, and never in an
        # ordering comparison.
        predicates = [node for node in nodes if node.data == "membership"]
        predicates += [n.children[1] for n in nodes if n.data == "term" and n.children[1].data == "comparison"]
        orderings = [n for n in nodes if n.data == "comparison" and n.children[1] not in EQUALITY_OPERATORS]
        categorical_names = {get_literal_text(node.children[0]) for node in predicates}
        categorical_names -= {get_literal_text(operand) for node in orderings for operand in node.children[::2]}
        if frame.has_column_names:
            frame = frame.select_columns([name for name in self.names if name in literals] or self.names[:1])
        overrides = ColumnOverrides([name for name in frame.names if name in categorical_names], keep_identifiers=True)
        self.dataset = build_training_dataset(frame.table, y, sample_weight, overrides)
        columns = [np.asarray(self.dataset.values[j], np.float64) for j in range(len(self.dataset.values))]
        has_missing = np.array([np.isnan(values).any() for values in columns])
        is_integer = np.array([not (values > np.floor(values)).any() for values in columns])
        is_binary = np.zeros(len(columns), np.bool_)  # A written "> 0" is printed as written.
        self.schema = update_value_flags(self.dataset.schema, has_missing, is_integer, is_binary)

    def build_dataset(self) -> Dataset:
        """Return the dataset, extended with the linear combinations of the rules built so far."""
        extended_columns = {  # A category that the table lacks has no rank.
            index: column._replace(column_type=ColumnType.CATEGORY)
            for index, column in enumerate(self.schema.columns)
            if column.categories != self.dataset.schema.columns[index].categories
        }
        schema = replace(self.schema.with_columns(extended_columns), oblique_features=tuple(self.oblique_columns))
        return replace(
            self.dataset, schema=schema, values=with_oblique_features(self.dataset.values, schema.oblique_features)
        )

    def add_absent_categories(self, statement: RuleStatement) -> None:
        """Add the categories that `statement` names and the table lacks. A negation depends on all categories."""
        for node in statement.syntax_tree.iter_subtrees():
            if node.data == "membership":
                name, literals = get_literal_text(node.children[0]), node.children[2:]
            elif node.data == "comparison" and len(node.children) == 3 and node.children[1] in EQUALITY_OPERATORS:
                feature, value = node.children[::2]
                if get_literal_text(feature) not in self.names:
                    feature, value = value, feature
                name, literals = get_literal_text(feature), [value]
            else:
                continue
            if name in self.names and self._get_column(index := self._get_column_index(name)).is_categorical:
                self._add_categories(index, [literal for literal in literals if not isinstance(literal, str)])

    def _add_categories(self, index: int, literals: list[SyntaxNode]) -> None:
        texts = [decode_literal(node) if node.data == "literal" else get_literal_text(node) for node in literals]
        for position in np.flatnonzero(encode_category_list(texts, self._get_column(index)) == UNSEEN):
            text, column = texts[position], self._get_column(index)
            if text is None or encode_category_list([text], column)[0] != UNSEEN:
                continue
            category_names = list(map(str, self.dataset.schema.columns[index].categories))
            error = format_unknown_name_error(f"{column.name!r} of", text, category_names)
            (category,) = to_categories(pd.Index([text if column.has_string_categories else parse_literal(text)]))
            has_same_type = any(
                isinstance(category, str) == isinstance(other, str)
                and (type(category) is bool) == (type(other) is bool)
                for other in column.categories
            )
            if not text or not has_same_type:
                raise ValueError(error)
            if hint := _find_category_mistake(text, category_names):
                if not any(literals[position].scan_values(lambda token: token and token.type == "STRING")):
                    raise ValueError(f"{error} {hint}")
                column = column._replace(note=SIMILAR_CATEGORY_NOTE)
            self.schema = self.schema.with_columns({index: column._replace(categories=(*column.categories, category))})

    def build_rule(self, statement: RuleStatement) -> Rule:
        """Return the rule for one line, with empty counts and probabilities."""
        *antecedent, outcome = statement.syntax_tree.children
        conditions: dict[int | Condition, Condition] = {}
        for node in antecedent[0].children if antecedent else ():
            while node.children[0].data == "condition":
                node = node.children[0]
            condition = self._build_condition(node.children[0])
            condition = condition._replace(includes_missing=condition.includes_missing or len(node.children) > 1)
            if condition.is_exterior:
                conditions[condition] = condition
                continue
            conditions[condition.column] = merged = conditions.get(condition.column, condition) & condition
            if not merged.is_satisfiable:
                raise ValueError(f"No value of {self._get_column(merged.column).name!r} satisfies these conditions.")
        label = decode_literal(outcome if outcome.data == "literal" else outcome.children[0])
        return Rule(
            number=0,
            conditions=tuple(conditions.values()),
            counts=np.empty(0),
            probabilities=np.empty(0),
            decision=self.schema.get_class_index(label),
            schema=self.schema,
            name=statement.name,
        )

    def _get_column(self, feature: int) -> Column:
        return (*self.schema.columns, *self.oblique_columns)[feature]

    def _build_condition(self, predicate: SyntaxNode) -> Condition:
        children = predicate.children
        if predicate.data == "comparison":
            operators = [CANONICAL_OPERATORS.get(token, str(token)) for token in children[1::2]]
            return self._build_comparison(children[::2], operators)
        feature = self._resolve_feature(children[0])
        if predicate.data == "membership":
            literals = [decode_literal(member) for member in children[2:] if not isinstance(member, str)]
            return self._build_membership(feature, literals, bool(children[1]), len(literals) < len(children[2:]))
        if predicate.data == "missing_check" and not children[1]:
            return Condition(column=feature, category_mask=0, includes_missing=True)
        column = self._get_column(feature)
        return Condition.from_known_values(feature, column)._replace(
            includes_missing=predicate.data == "anything", includes_unseen=column.is_categorical
        )

    def _build_comparison(self, operands: list[SyntaxNode], operators: list[str]) -> Condition:
        if len(operands) > 3:
            raise ValueError("A condition has at most two comparisons, as in 1 < x <= 5.")
        left, right = get_literal_text(operands[0]), get_literal_text(operands[-1])
        is_reflected = (
            len(operands) == 2
            and left is not None
            and left not in self.names
            and (right is None or right in self.names)
        )
        if is_reflected or len(operands) == 3:  # The first operand is a value, as in "1 < x".
            if len(operands) == 3 and "≠" in operators:
                raise ValueError("!= cannot be chained. Join the two comparisons with and.")
            feature = self._resolve_feature(operands[1])
            condition = self._build_bound(feature, REFLECTED_OPERATORS[operators[0]], operands[0])
            return condition if is_reflected else condition & self._build_bound(feature, operators[1], operands[2])
        return self._build_bound(self._resolve_feature(operands[0]), operators[0], operands[1])

    def _build_bound(self, feature: int, operator: str, operand: SyntaxNode) -> Condition:
        """Return the condition "`feature` `operator` `operand`", where `operand` must be a constant."""
        column = self._get_column(feature)
        literal = get_literal_text(operand)
        if literal is None or (column.is_numeric and literal in self.names and not re.match(r"[-+]?[\d.]", literal)):
            raise ValueError("One operand must be a constant. To compare two columns, write a - b > 0.")
        if column.is_categorical and operator in "=≠":
            return self._build_membership(feature, [literal], negated=operator == "≠")
        if column.column_type is ColumnType.CATEGORY:
            raise ValueError(f"{column.name!r} is categorical and has no order. Use = or in {{...}}.")
        if column.is_categorical:
            code = self._build_membership(feature, [literal], negated=False).get_category_codes()[0]
            codes = np.arange(len(self.dataset.schema.columns[feature].categories))
            if code >= len(codes):
                raise ValueError(f"{literal!r} has no rank in {column.name!r}, because the table lacks it.")
            matches = {"<": codes < code, "≤": codes <= code, ">": codes > code, "≥": codes >= code}[operator]
            return Condition(column=feature, category_mask=pack_category_mask(codes[matches]))
        # The values in (lower, upper] count as equal to the literal.
        lower = upper = self._parse_number(literal, column)
        is_float32 = feature < len(self.schema.columns) and self.dataset.values[feature].dtype == np.float32
        max_digits = 9 if abs(upper) < 2**24 else 7  # A longer literal is an exact threshold between two float32s.
        if is_float32 and abs(upper) < 1e38 and float(f"{upper:.{max_digits}g}") == upper:
            lower, upper = sorted((upper, float(np.float32(upper))))  # The float32 may be above or below the decimal.
        lower = compute_adjacent_value(lower, column, -1)
        if operator == "=" and column.column_type is ColumnType.INTEGER and upper.is_integer():
            lower = upper - 1
        low = {"≥": lower, "=": lower, ">": upper, "≠": upper}.get(operator)
        high = {"≤": upper, "=": upper, "<": lower, "≠": lower}.get(operator)
        return Condition(column=feature, low=low, high=high)

    def _build_membership(
        self, feature: int, literals: list[str], negated: bool, lists_unseen: bool = False
    ) -> Condition:
        column = self._get_column(feature)
        if not column.is_categorical:
            raise ValueError(f"{column.name!r} is used as a number, so give a range such as 1 <= x <= 2, not a list.")
        codes = encode_category_list(literals, column)
        if (codes == UNSEEN).any():
            unknown = literals[codes.argmin()]
            raise ValueError(
                format_unknown_name_error(f"{column.name!r} of", unknown, list(map(str, column.categories)))
            )
        condition = Condition(
            column=feature, category_mask=pack_category_mask(np.unique(codes)), includes_unseen=lists_unseen
        )
        return condition.compute_complement(column)._replace(includes_missing=False) if negated else condition

    def _parse_number(self, literal: str, column: Column | None = None) -> float:
        """Return the encoded value of a number, or of a date or duration if `column` has that type."""
        column_type = column.column_type if column else ColumnType.NUMBER
        try:
            if column and column_type is ColumnType.DATE:
                number = float(encode_column(pd.Series([literal]), column._replace(text_format=None, na_values=()))[0])
            else:
                number = float(re.sub(" days?$", "", literal) if column_type is ColumnType.DURATION else literal)
        except ValueError:
            number = math.nan
        if not abs(number) < 1e308:
            expected = "a date such as 2026-12-31" if column_type is ColumnType.DATE else "a number"
            raise ValueError(f"{literal!r} is not {expected}.")
        return number

    def _get_column_index(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(format_unknown_name_error("column", name, self.names))
        return self.schema.get_column_index(name)

    def _resolve_feature(self, expression: SyntaxNode) -> int:
        """Return the feature index of a column or a linear combination. A new one is added to `oblique_columns`."""
        if (name := get_literal_text(expression)) is not None and not expression.children[0]:
            return self._get_column_index(name)
        operators = expression.children[::2]
        terms = tuple(
            self._build_term(node, -1.0 if operator and operator.type == "MINUS" else 1.0)
            for operator, node in zip(operators, expression.children[1::2], strict=True)
        )
        is_ratio = "/" in operators
        if len(terms) > MAX_TERMS or (is_ratio and [term[1:] for term in terms] != [(1, 0)] * 2):
            raise ValueError(f"A sum has at most {MAX_TERMS} terms, and a ratio must be of two numeric columns.")
        magnitudes = [abs(term.coefficient) * self._estimate_magnitude(term) for term in terms]
        magnitude = magnitudes[0] / (magnitudes[1] or 1) if is_ratio else sum(magnitudes)
        decimals = int(np.clip(SIGNIFICANT_COMBINATION_DIGITS - 1 - np.floor(np.log10(magnitude or 1)), 0, 22))
        column = create_oblique_column(LinearCombination(terms, decimals, is_ratio), self.schema.columns)
        if column not in self.oblique_columns:
            self.oblique_columns.append(column)
        return len(self.schema.columns) + self.oblique_columns.index(column)

    def _build_term(self, node: SyntaxNode, sign: float) -> LinearTerm:
        factor, operand = node.children
        coefficient = sign * (self._parse_number(decode_literal(factor)) if factor else 1)
        if operand.data == "literal":
            name = decode_literal(operand)
            column_index = self._get_column_index(name)
            if self._get_column(column_index).column_type not in (ColumnType.NUMBER, ColumnType.INTEGER):
                raise ValueError(
                    f"{name!r} is not numeric and cannot be a term. For a category, write [column = value]."
                )
            return LinearTerm(column_index, coefficient)
        indicator = self._build_condition(operand)
        if not (
            indicator.category_mask and 0 < len(self._get_column(indicator.column).categories) <= MAX_TERM_CATEGORIES
        ):
            raise ValueError(f"Square brackets require a column with at most {MAX_TERM_CATEGORIES} categories.")
        return LinearTerm(indicator.column, coefficient, indicator.category_mask)

    def _estimate_magnitude(self, term: LinearTerm) -> float:
        """Return the 90th percentile of the finite, nonzero absolute values of a term's column; 1 for an indicator."""
        magnitudes = np.abs(np.asarray(self.dataset.values[term.column], np.float64))
        magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
        return float(np.quantile(magnitudes, 0.9)) if len(magnitudes) and not term.category_mask else 1.0


def _find_category_mistake(text: str, category_names: list[str]) -> str | None:
    """Return the remedy if `text`, which is not in `category_names`, is more probably a mistake than a new category."""
    if text[0] in "'‘“„" and text[-1] in "'’”“":
        return 'Only straight double quotes (") delimit a value.'
    remedy = "If it is a different category, put it in double quotes."
    if text.lower() in ("null", "nan"):
        return f"For missing values, write 'is missing' or 'is not missing'. {remedy}"
    if set(text.split()) <= set(category_names):
        return f"Separate the members of a set with commas. {remedy}"
    return remedy if is_typo(text, category_names) else None

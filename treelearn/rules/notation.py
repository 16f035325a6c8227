"""Formatting of rules in the editable syntax that `read_rules` parses back without loss."""

import functools
import json
import re
from collections.abc import Sequence

from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.model.conditions import Condition
from treelearn.model.formatting import (
    QuotedString,
    create_oblique_column,
    format_rule_condition,
    join_conditions,
)
from treelearn.model.rule import Rule

KEYWORDS = frozenset("if then else otherwise always and or not in is missing anything + - * /".split())  # noqa: SIM905
BAREWORD_PATTERN = r"""[^\s"(){}\[\],<>=≤≥≠!#×−]+"""
UNSEEN_LITERAL = "<unseen>"  # In a set of categories, it denotes every category that the schema lacks.
# The `Column.note` of a column whose categories are always quoted, because the parser would report one as a typo.
SIMILAR_CATEGORY_NOTE = "has no rows of a listed category that resembles another"


def _quote_literal(literal: object, is_column_name: bool = False) -> QuotedString:
    """Quote a column name, category or class label as a JSON string, unless it consists of non-keyword barewords."""
    text = str(literal)
    is_bare = text.isprintable() and all(
        re.fullmatch(BAREWORD_PATTERN, token) and token.lower() not in KEYWORDS for token in text.split(" ")
    )
    if is_bare and not (is_column_name and re.match(r"[-+]?[\d.]", text)):
        return QuotedString(text)
    return _quote_string(text)


def _quote_string(text: str) -> QuotedString:
    quoted = json.dumps(text, ensure_ascii=False)
    return QuotedString("".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted))


def format_rules(rules: Sequence[Rule], schema: Schema, is_ordered: bool) -> list[str]:
    """Return one line per rule. If `is_ordered`, each "if" after the first is preceded by "else"."""

    @functools.cache
    def quote_column(feature: int) -> Column:
        column = schema.features[feature]
        if column.linear_combination:
            return create_oblique_column(
                column.linear_combination,
                {term.column: quote_column(term.column) for term in column.linear_combination.terms},
            )
        quote_category = _quote_string if column.note == SIMILAR_CATEGORY_NOTE else _quote_literal
        return column._replace(  # An ordered column is printed as sets, because parsing a range would need its order.
            name=_quote_literal(column.name, is_column_name=True),
            column_type=ColumnType.CATEGORY if column.is_categorical else column.column_type,
            categories=tuple(map(quote_category, map(str, column.categories))),
        )

    @functools.cache
    def pair_with_text(condition: Condition) -> tuple[str, Condition]:
        column = quote_column(condition.column)
        if column.is_categorical and not condition.includes_unseen:  # A complement must exclude them explicitly.
            column = column._replace(categories=(*column.categories, QuotedString(UNSEEN_LITERAL)))
        text = format_rule_condition(condition._replace(omitted_mask=0), column)
        if column.is_binary:  # The branch "> 0" also takes a later 2, which the parsed "= 1" would not.
            text = text.replace(f"{column.name} = 1", f"{column.name} ≠ 0", 1)
        return text, condition

    lines = []
    for index, rule in enumerate(rules):
        antecedent = "otherwise" if index else "always"
        if rule.conditions:
            keyword = "else if" if index and is_ordered else "if"
            antecedent = f"{keyword} {join_conditions(list(map(pair_with_text, rule.conditions)))} then"
        label = _quote_literal(schema.class_names[rule.decision])
        comment = f"# rule {rule.number}" if is_ordered else f"#{rule.number}"
        if rule.name:
            antecedent = f"{_quote_string(rule.name) if ':' in rule.name else _quote_literal(rule.name)}: {antecedent}"
        lines.append(f"{antecedent} {label} {rule.format_summary()} {comment}")
    return lines

"""Concatenation of two rule lists, whose schemas may come from different tables."""

from dataclasses import replace

import numpy as np

from treelearn.data.categories import encode_category_list
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.linear_combinations import MAX_TERM_CATEGORIES
from treelearn.data.schema import Column, ColumnType, Schema, format_values
from treelearn.model.conditions import Condition, pack_category_mask
from treelearn.model.decision_list import DecisionList, RuleCoverage
from treelearn.model.formatting import create_oblique_column
from treelearn.model.rule import Rule


def concatenate_lists(first: DecisionList, second: DecisionList) -> DecisionList:
    """Implement ``first + second``."""
    rules = [*first.rules, *second.rules]
    indices = [index for index, rule in enumerate(rules) if rule.conditions]
    indices += [index for index, rule in enumerate(rules) if not rule.conditions][-1:]
    has_same_rows = first.coverage.counts is second.coverage.counts  # Both lists were selected from one list.
    if has_same_rows:
        schema = first.schema
        if first.has_leaf_rules:
            indices = list({rules[index].number: index for index in indices}.values())
        coverage = first.coverage._replace(
            pattern_indices=np.append(first.coverage.pattern_indices, second.coverage.pattern_indices),
            rule_indices=np.append(first.coverage.rule_indices, second.coverage.rule_indices + len(first.rules)),
        ).select_rules(np.array(indices, np.int64), len(rules))
    else:
        merger = _SchemaMerger(first, second)
        rules = list(map(merger.convert_rule, [*first.rules, *_reweight_rules(second, first.costs.class_weights)]))
        schema = replace(merger.schema, oblique_features=tuple(merger.oblique_features))
        coverage = RuleCoverage(
            counts=first.coverage.counts.sum(axis=0, keepdims=True),
            pattern_indices=np.empty(0, np.int64),
            rule_indices=np.empty(0, np.int64),
            weight_per_observation=first.coverage.weight_per_observation,
            weight_type=first.coverage.weight_type,
            has_patterns=False,
        )
    return DecisionList.from_rules(
        schema=schema,
        rules=[rules[index] for index in indices],
        coverage=coverage,
        costs=first.costs,
        target=first.target_class_index if first.target_class_index == second.target_class_index else None,
        has_leaf_rules=has_same_rows and first.has_leaf_rules,
        default_class=first.default_class if first.default_class == second.default_class else None,
    ).refit_unconditional_rule()


def _reweight_rules(source: DecisionList, class_weights: np.ndarray) -> tuple[Rule, ...]:
    """Return the rules of `source`, with probabilities that include `class_weights` instead of its own weights."""
    if np.array_equal(source.costs.class_weights, class_weights):
        return source.rules
    if not (source.costs.class_weights.all() and class_weights.all()):
        raise ValueError("Lists with different class weights cannot be joined if one of the weights is 0.")
    ratios = class_weights / source.costs.class_weights
    return tuple(
        replace(rule, probabilities=rule.probabilities * ratios / (rule.probabilities @ ratios))
        for rule in source.rules
    )


class _SchemaMerger:
    """Builds a schema with the columns and categories of two lists, and converts their rules to it."""

    def __init__(self, first: DecisionList, second: DecisionList) -> None:
        if first.schema.class_names != second.schema.class_names:
            first_classes, second_classes = format_values(first.schema.classes), format_values(second.schema.classes)
            raise ValueError(f"The lists have different classes: {first_classes}, and {second_classes}.")
        has_names = first.schema.has_column_names
        if has_names != second.schema.has_column_names or not (has_names or first.schema.names == second.schema.names):
            raise ValueError("Both lists must be from tables with column names, or from arrays with the same columns.")
        columns = {column.name: column for column in first.schema.columns}
        first_inputs = {first.schema.names[index] for index in first.input_columns}
        for index in second.input_columns:
            column = second.schema.columns[index]
            is_shared = column.name in first_inputs
            columns[column.name] = _merge_columns(columns[column.name], column) if is_shared else column
        self.schema = replace(first.schema, columns=tuple(columns.values()), oblique_features=())
        self.oblique_features: list[Column] = []

    def convert_rule(self, rule: Rule) -> Rule:
        """Return `rule` with the feature indices and category codes of the merged schema."""
        conditions = tuple(self._convert_condition(condition, rule.schema) for condition in rule.conditions)
        return replace(rule, conditions=conditions, expected_rates=None)

    def _convert_condition(self, condition: Condition, source: Schema) -> Condition:
        column = source.features[condition.column]
        if combination := column.linear_combination:
            terms = []
            for term in combination.terms:
                indicator = self._convert_condition(Condition(term.column, category_mask=term.category_mask), source)
                if len(self.schema.columns[indicator.column].categories) > MAX_TERM_CATEGORIES:
                    raise ValueError(f"In the joined list, a column of {column.name} has too many categories.")
                terms.append(term._replace(column=indicator.column, category_mask=indicator.category_mask))
            feature = create_oblique_column(combination._replace(terms=tuple(terms)), self.schema.columns)
            if feature not in self.oblique_features:
                self.oblique_features.append(feature)
            return condition._replace(column=len(self.schema.columns) + self.oblique_features.index(feature))
        index = self.schema.get_column_index(column.name)
        if not column.is_categorical:
            return condition._replace(column=index)
        # A category that only the other list has is an unseen category for this condition.
        source_codes = encode_category_list(self.schema.columns[index].categories, column)
        mask = pack_category_mask(np.flatnonzero(condition.match_values(source_codes, column)))
        return condition._replace(column=index, category_mask=mask, omitted_mask=0)


def _merge_columns(first: Column, second: Column) -> Column:
    """Return the description of a column that both lists read."""
    if first.is_categorical and second.is_categorical:
        codes = encode_category_list(second.categories, first)
        added = [category for category, code in zip(second.categories, codes, strict=True) if code == UNSEEN]
        categories = (*first.categories, *added)
        aliases = {alias: category for alias, category in (*second.aliases, *first.aliases) if category in categories}
        return first._replace(
            column_type=ColumnType.CATEGORY if added else first.column_type,
            categories=categories,
            aliases=tuple((alias, category) for alias, category in aliases.items() if alias not in categories),
            has_implicit_missing_branch=False,
        )
    if {first.column_type, second.column_type} == {ColumnType.NUMBER, ColumnType.INTEGER}:
        first, second = (column._replace(column_type=ColumnType.NUMBER) for column in (first, second))
    if (first.column_type, first.timezone) != (second.column_type, second.timezone) or (
        first.text_format and second.text_format and first.text_format != second.text_format
    ):
        raise ValueError(
            f"The lists read the column {first.name!r} with different types or formats. "
            "Write the rules of both in one text, and pass it to read_rules."
        )
    merged = second if second.from_text and not first.text_format else first
    return merged._replace(
        threshold_decimals=None, has_implicit_missing_branch=False, is_binary=first.is_binary and second.is_binary
    )

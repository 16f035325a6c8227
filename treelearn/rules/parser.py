"""Parsing of rule text into a rule list."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from treelearn.data.choices import WeightType
from treelearn.data.containers import collect_inputs
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.preprocessing import resolve_weight_scale
from treelearn.data.schema import Schema, format_values
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import check_weights, resolve_weight_type
from treelearn.model.costs import CostConfig
from treelearn.model.decision_list import DecisionList, RuleCoverage
from treelearn.model.probabilities import apply_laplace_smoothing, find_rarest_class
from treelearn.model.rule import Rule
from treelearn.model.unseen import UnseenValueWarning
from treelearn.rules.overlap import find_shadowed_rules
from treelearn.rules.rule_builder import RuleBuilder
from treelearn.rules.rule_list import RuleList
from treelearn.rules.syntax import RuleStatement, parse_lines


def read_rules(
    text: str | PathLike[str],
    X: TableLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None = None,
    *,
    weight_type: WeightType = "auto",
) -> RuleList:
    """Parse printed or handwritten rules, and estimate their counts and probabilities from a table.

    Parameters
    ----------
    text : str or Path
        The rules, one per line, such as ``if tenure <= 12 and Contract in {A, B} then Yes``. A line may start with
        the rule's name and a colon. A `Path` is read as a UTF-8 file of rules.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The rows on which the rules are counted. It also determines the column types and the categories.
    y : array-like of shape (n_rows,)
        Their class labels. Each rule's probabilities are its Laplace-smoothed class frequencies.
    sample_weight : array-like of shape (n_rows,), default=None
        The weight of each row in the counts. If None, every row has weight 1.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        The type of ``sample_weight``, as for `TreeClassifier`.

    Returns
    -------
    RuleList

    Raises
    ------
    ValueError
        If a rule is invalid. The message gives the line number, the cause and, for an unknown name, the closest match.

    Warns
    -----
    UnseenValueWarning
        If a rule names a category that ``X`` lacks.
    UserWarning
        If a rule can never fire, because of the rules before it.
    """
    X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
    if isinstance(text, str) and re.fullmatch(r"\S+\.\w+", text):
        raise ValueError(f"{text!r} is not a rule. To read a file, pass pathlib.Path({text!r}).")
    text = Path(text).read_text("utf-8-sig") if isinstance(text, PathLike) else str(text)
    statements = list(parse_lines(text))
    if not statements:
        raise ValueError("The text contains no rule.")
    builder = RuleBuilder(TableAdapter(X), y, sample_weight, statements)
    for statement in statements:
        with _prefix_line_number(statement):
            builder.add_absent_categories(statement)
    rules: list[Rule] = []
    for statement in statements:
        with _prefix_line_number(statement):
            if rules and not rules[-1].conditions:
                raise ValueError("This rule is unreachable, because the previous rule has no conditions.")
            rules.append(builder.build_rule(statement))
    dataset = builder.build_dataset()
    _warn_absent_categories(dataset.schema, builder.dataset.schema)
    weight_type, weight_per_observation = resolve_weight_scale(X, y, sample_weight, resolve_weight_type(weight_type))
    if sample_weight is not None:  # `dataset` has the normalized weights.
        weight_per_observation *= (
            dataset.class_counts.sum() / check_weights(sample_weight, TableAdapter(X).n_rows).sum()
        )
    rules = [replace(rule, schema=dataset.schema) for rule in rules]
    coverage = RuleCoverage.from_dataset(rules, dataset, weight_per_observation)._replace(weight_type=weight_type)
    counts = coverage.count_first_matches(len(rules))[:-1]
    unused_indices = [index for index, rule in enumerate(rules) if rule.conditions and not counts[index].any()]
    for index in find_shadowed_rules(rules, unused_indices):
        message = "This rule can never fire, because the rules before it match every row that it matches."
        warnings.warn(f"Line {statements[index].line_number}: {message}", stacklevel=2)
    if not rules[-1].conditions and not counts[-1].any():  # As for a default rule that no row reaches.
        counts[-1] = counts.sum(axis=0)
    probabilities = apply_laplace_smoothing(counts)
    rules = [replace(rule, probabilities=probabilities[i]) for i, rule in enumerate(rules)]
    rule_classes = {rule.decision for rule in rules if rule.conditions}
    default_target = find_rarest_class(dataset.class_counts) if dataset.n_classes == 2 else None
    target = rule_classes.pop() if len(rule_classes) == 1 else default_target
    costs = CostConfig(np.ones(dataset.n_classes))
    return RuleList(DecisionList.from_rules(dataset.schema, rules, coverage, costs, target))


@contextlib.contextmanager
def _prefix_line_number(statement: RuleStatement) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Line {statement.line_number}: {error}") from None


def _warn_absent_categories(schema: Schema, table_schema: Schema) -> None:
    descriptions = [
        f"{format_values(absent_categories)} in {column.name!r}"
        for column, table_column in zip(schema.columns, table_schema.columns, strict=True)
        if (absent_categories := column.categories[len(table_column.categories) :])
    ]
    if descriptions:
        message = f"The rules name values that the table lacks: {'; '.join(descriptions)}. Check their spelling."
        warnings.warn(message, UnseenValueWarning, stacklevel=3)

"""Explanations of individual predictions: the decision path and a counterfactual."""

import html
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.encoding import get_raw_column
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.input_types import ClassLabel, TableLike
from treelearn.data.schema import Column
from treelearn.data.table_adapter import TableAdapter
from treelearn.model.conditions import ROOT_VISIT, Condition, visit_children
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import (
    find_adjacent_decimals,
    format_condition,
    format_percent,
    format_row_count,
    format_rule_condition,
    format_single_line,
    format_value,
    get_probability_label,
    shorten_float32,
)
from treelearn.model.predictor import TreeModel
from treelearn.model.probabilities import apply_laplace_smoothing
from treelearn.model.reasons import format_node_reasons
from treelearn.rules.counterfactuals import Counterfactual, find_counterfactual


class ExplanationStep(NamedTuple):
    """One split on a row's decision path."""

    column: str
    value: str  # The row's value in `column`, formatted.
    condition: str
    probability: float  # Of the target class, after this split.
    rows: float
    node: int


@dataclass(frozen=True, repr=False)
class Explanation:
    """The decision path and the counterfactual of one prediction.

    Attributes
    ----------
    prediction : object
        The predicted class.
    target_class : object
        The class to which all the probabilities refer.
    base_rate : float
        The probability of ``target_class`` at the root.
    probability : float
        The predicted probability of ``target_class``.
    steps : list of ExplanationStep
        One for each split on the path, with its ``column``, the row's ``value``, the ``condition`` that the value
        satisfies, and the ``probability``, training ``rows`` and number of the ``node`` that the row reaches.
    flip : Counterfactual or None
        The fewest ``changes`` (column name to new value) that give a different ``prediction``; among those, the
        smallest. None if no such changes were found.
    node : int
        The number of the row's terminal node, or of the first rule that it matches.
    name : str or None
        The name of that leaf or rule.
    is_rule : bool
        Whether a rule list made the prediction. Each step is then a condition of the rule, with the ``probability``
        and the ``rows`` of the whole rule.
    has_class_weights : bool
        Whether the probabilities include class weights.
    """

    prediction: ClassLabel
    target_class: ClassLabel
    base_rate: float
    probability: float
    steps: list[ExplanationStep]
    flip: Counterfactual | None
    node: int
    name: str | None = None
    is_rule: bool = False
    has_class_weights: bool = False

    @property
    def trail(self) -> str:
        """The probabilities along the decision path, such as ``27% → 43% → 54%``."""
        probabilities = [self.probability] if self.is_rule else [step.probability for step in self.steps]
        return " → ".join(map(format_percent, [self.base_rate, *probabilities]))

    def to_frame(self) -> pd.DataFrame:
        """Return the decision path as a table.

        Returns
        -------
        DataFrame
            One row for each of ``steps``, and one column for each of their fields.
        """
        return pd.DataFrame(self.steps, columns=list(ExplanationStep._fields))

    def __repr__(self) -> str:
        source = f"{'by rule' if self.is_rule else 'at'} #{self.node}" + (f" ({self.name})" if self.name else "")
        label = get_probability_label(self.has_class_weights).capitalize()
        lines = [f"Predicted {self.prediction} {source}. {label} of {self.target_class}: {self.trail}"]
        for column, value, condition, probability, row_count, _ in self.steps:
            text = f"{column} is {value}: {condition}"
            if not self.is_rule:
                text = f"{format_percent(probability):>6}  {text} ({format_row_count(row_count)})"
            lines.append(f"  {text}")
        if self.is_rule and not self.steps:
            lines.append("  The row matches no rule that has conditions.")
        if self.flip:
            lines.append(f"It would be {self.flip.prediction} with {self.flip.text}.")
        return "\n".join(map(format_single_line, lines))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _format_satisfied_condition(condition: Condition, column: Column, value: float, is_rule: bool) -> str:
    """Format `condition`, without any abbreviation by which the encoded `value` would appear to violate it."""
    if column.is_categorical and condition.includes_unseen and (is_rule or value == UNSEEN):
        return format_rule_condition(condition, column)
    if column.is_categorical and value >= 0 and condition.omitted_mask >> int(value) & 1:
        condition = condition._replace(omitted_mask=0)
    column = column._replace(is_binary=column.is_binary and (value in (0, 1) or value != value))
    return format_condition(condition, _extend_decimals(column, condition, value))


def _extend_decimals(column: Column, condition: Condition, value: float) -> Column:
    """Return `column` with enough `threshold_decimals` that `value` satisfies the printed `condition`."""
    if (decimals := column.threshold_decimals) is None:
        return column
    value = shorten_float32(value)
    bounds = [bound for bound in (condition.low, condition.high) if bound is not None]
    while any(below < value < above for below, above in (find_adjacent_decimals(bound, decimals) for bound in bounds)):
        decimals += 1
    return column._replace(threshold_decimals=decimals)


def explain_row(model: TreeModel | DecisionList, row: TableLike, target_class: ClassLabel | None = None) -> Explanation:
    """Explain the prediction for one `row`. By default, `target_class` is the predicted class."""
    schema = model.schema
    frame = TableAdapter.from_row(row)
    routing = model.route_table(frame)
    decision = int(model.predict(routing)[0])
    target = decision if target_class is None else schema.get_class_index(target_class)
    final_probability = float(model.predict_proba(routing)[0, target])
    terminal_node = int(routing.terminal_nodes[0])
    counts = model.tree.counts if isinstance(model, TreeModel) else model.counts

    def create_step(feature: int, condition: Condition | str, probability: float, node: int) -> ExplanationStep:
        column = schema.features[feature]
        value = float(routing.values[feature][0])
        is_unseen = column.is_categorical and value == UNSEEN
        if not isinstance(condition, str):
            condition = _format_satisfied_condition(condition, column, value, isinstance(model, DecisionList))
        return ExplanationStep(
            column=column.name,
            value=str(get_raw_column(frame, schema, feature).iloc[0]) if is_unseen else format_value(value, column),
            condition=condition,
            probability=probability,
            rows=float(counts[node].sum()),
            node=node,
        )

    if isinstance(model, TreeModel):
        tree, base_rate, name = model.tree, model.probabilities[0, target], model.leaf_names.get(terminal_node)
        steps = []
        visit = ROOT_VISIT
        for node in tree.get_path(terminal_node)[1:]:
            visit = next(child for child in visit_children(tree, schema.features, visit) if child.node == node)
            condition = visit.branch_condition
            assert condition
            steps.append(create_step(condition.column, condition, float(model.probabilities[node, target]), node))
        if not tree.is_leaf[terminal_node]:
            feature = int(tree.nodes["column"][terminal_node])
            is_fractional = tree.uses_fractional_instances and not routing.values[feature][0] >= 0
            text = "its branches are averaged" if is_fractional else "the tree has no branch for that, so it stops"
            steps.append(create_step(feature, text, final_probability, terminal_node))
    else:
        rule = next(rule for rule in model.reachable_rules if rule.number == terminal_node)
        name = rule.name
        totals = model.coverage.counts.sum(axis=0) * model.costs.class_weights
        base_rate = apply_laplace_smoothing(totals[None])[0, target]
        steps = [create_step(c.column, c, final_probability, terminal_node) for c in rule.conditions]
    return Explanation(
        prediction=schema.classes[decision],
        target_class=schema.classes[target],
        base_rate=float(base_rate),
        probability=final_probability,
        steps=steps,
        flip=find_counterfactual(model, routing.values, decision),
        node=terminal_node,
        name=name,
        is_rule=isinstance(model, DecisionList),
        has_class_weights=bool(np.ptp(model.costs.class_weights)),
    )


def explain_table(
    model: TreeModel | DecisionList, X: TableLike, target_class: ClassLabel | None = None
) -> pd.DataFrame:
    """Return each row's prediction, reason and terminal node, and its probability and expected rate of a class."""
    frame = TableAdapter(X)
    routing = model.route_table(frame)
    decisions = model.predict(routing)
    targets = decisions if target_class is None else model.schema.get_class_index(target_class)
    codes, reasons = pd.factorize(format_node_reasons(model))
    columns = {
        "prediction": model.schema.classes[decisions],
        "probability": model.predict_proba(routing)[np.arange(len(decisions)), targets],
        "reason": pd.Categorical.from_codes(codes[routing.terminal_nodes], pd.Index(reasons)),
        "node" if isinstance(model, TreeModel) or model.has_leaf_rules else "rule": routing.terminal_nodes,
        "expected_rate": model.predict_expected_rates(routing)[np.arange(len(decisions)), targets],
    }
    return pd.DataFrame(columns, frame.index)

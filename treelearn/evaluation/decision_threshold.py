"""Replacing a fitted model's decision rule with a probability threshold or misclassification costs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_number
from treelearn.data.weights import check_weights
from treelearn.model.costs import DecisionThreshold, compute_min_tied_score
from treelearn.model.predictor import TreeModel
from treelearn.training.config import TrainingConfig

FRACTION_TOLERANCE = 1e-12  # The rounding error allowed in a sum of row fractions.

type CostsLike = Mapping[tuple[Any, Any], float] | pd.DataFrame | ArrayLike  # By (true class, predicted class).


class DecisionRule(TypedDict, total=False):
    """The classifiers' ``decision_rule`` parameter. ``threshold`` takes precedence over ``costs``."""

    threshold: float
    target_class: ClassLabel
    costs: CostsLike


def apply_decision_rule(model: TreeModel, rule: DecisionRule | None) -> TreeModel:
    """Return a copy of ``model`` with the ``decision_rule`` parameter applied."""
    if rule is None:
        return model
    key_sets = ({"costs"}, {"threshold"}, {"threshold", "target_class"}, {"costs", "threshold", "target_class"})
    if not isinstance(rule, Mapping) or set(rule) not in key_sets:
        raise ValueError(
            f"decision_rule must be a dict such as {{'threshold': 0.2, 'target_class': 'yes'}} or {{'costs': ...}}, "
            f"not {rule!r:.60}."
        )
    if "costs" in rule:
        model = replace_decision_rule(model, costs=rule["costs"])
    if "threshold" in rule:
        model = replace_decision_rule(model, threshold=rule["threshold"], target_class=rule.get("target_class"))
    return model


def get_threshold_rule(model: TreeModel) -> DecisionRule:
    """Return the entries of ``decision_rule`` that reproduce the threshold of ``model``, if it has one."""
    if not (threshold := model.costs.threshold):
        return {}
    label = pd.Series(model.schema.classes).tolist()[threshold.target_class_index]
    return {"threshold": threshold.probability, "target_class": label}


def replace_decision_rule(
    model: TreeModel,
    *,
    threshold: float | None = None,
    target_class: ClassLabel | None = None,
    costs: CostsLike | None = None,
    max_fraction: float | None = None,
    X: TableLike | None = None,
    sample_weight: ColumnLike | None = None,
) -> TreeModel:
    """Implement `TreeClassifier.with_threshold`, whose ``share`` is ``max_fraction`` here."""
    if sum(argument is not None for argument in (threshold, costs, max_fraction)) != 1:
        raise ValueError("Pass exactly one of threshold, costs and share.")
    if (X is not None and max_fraction is None) or (sample_weight is not None and X is None):
        raise ValueError("X is only used with share, and sample_weight is only used with X.")
    if costs is not None:
        cost_matrix = TrainingConfig(costs=costs).build_cost_matrix(model.schema)
        return replace(model, costs=model.costs._replace(matrix=cost_matrix, threshold=None))
    class_index = model.resolve_target_class(target_class)
    if max_fraction is not None:
        check_number("share", max_fraction, 0, 1, exclude_minimum=True)
        threshold = _find_threshold_for_fraction(model, class_index, max_fraction, X, sample_weight)
    check_number("The threshold", threshold, 0, 1)
    return replace(model, costs=model.costs._replace(threshold=DecisionThreshold(class_index, float(threshold or 0))))


def compute_flagged_fraction(
    model: TreeModel, class_index: int, X: TableLike | None, sample_weight: pd.Series | None
) -> float:
    """Return the fraction of ``X``, or of the training rows if None, for which ``model`` predicts ``class_index``."""
    if X is None:
        return float(np.average(model.decisions == class_index, weights=model.tree.terminal_counts.sum(axis=1)))
    return float(np.average(model.predict(model.route_input(X, None)) == class_index, weights=sample_weight))


def _find_threshold_for_fraction(
    model: TreeModel, class_index: int, max_fraction: float, X: TableLike | None, sample_weight: ColumnLike | None
) -> float:
    """Return the lowest threshold that flags at most ``max_fraction`` of ``X``, or of the training rows if None."""
    if X is None:
        if model.tree.uses_fractional_instances:
            raise ValueError(
                "This tree distributes rows with missing values across branches, so its training counts do not "
                "determine the flagged fraction. Pass the rows to count as X."
            )
        probabilities = model.probabilities[:, class_index].copy()
        terminal_nodes = np.arange(len(probabilities))
        weights = model.tree.terminal_counts.sum(axis=1)
    else:
        routing = model.route_table(TableAdapter(X, model.schema, model.used_features))
        probabilities = model.predict_proba(routing)[:, class_index]
        terminal_nodes = routing.terminal_nodes
        weights = check_weights(1.0 if sample_weight is None else sample_weight, len(probabilities))
    total_weight = weights.sum()
    for leaf, decision in model.leaf_decisions.items():  # A leaf with a forced decision is always or never flagged.
        in_leaf = terminal_nodes == leaf
        probabilities[in_leaf] = 1.0
        if decision != class_index:
            weights[in_leaf] = 0.0
    if not weights.any():
        return 1.0
    order = np.flatnonzero(weights)[np.argsort(-probabilities[weights > 0])]
    candidates = probabilities[order]  # Descending.
    last_tied_indices = np.searchsorted(-candidates, -compute_min_tied_score(candidates), side="right") - 1
    flagged_fractions = weights[order].cumsum()[last_tied_indices] / total_weight
    if flagged_fractions[0] > max_fraction + FRACTION_TOLERANCE:
        raise ValueError(
            f"The rows tied at the highest probability are {flagged_fractions[0]:.2%} of all rows, more than the "
            f"requested share of {max_fraction:.2%}. A threshold cannot separate them; select_top_rows "
            "(treelearn predict --top) selects an exact number of rows."
        )
    return float(candidates[flagged_fractions <= max_fraction + FRACTION_TOLERANCE][-1])

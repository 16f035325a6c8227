"""The table of statistics of a list's rules."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from treelearn.model.conditions import Condition
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import format_rule_condition, join_conditions
from treelearn.model.node_statistics import NodeStatistics
from treelearn.model.rule import Rule


def build_rule_table(model: DecisionList, level: float) -> pd.DataFrame:
    """Implement `RuleList.to_frame`."""
    schema, rules, coverage, target = model.schema, model.rules, model.coverage, model.target_class_index
    totals = coverage.counts.sum(axis=0)
    decisions = np.array([rule.decision for rule in rules], np.int64)
    lift_classes = decisions if target is None else np.full_like(decisions, target)
    probabilities = np.array([rule.probabilities[rule.decision] for rule in rules], np.float64)
    estimated_rates = np.array([rule.estimated_rates[rule.decision] for rule in rules], np.float64)
    statistics = collect_statistics(model, rules)
    row_counts = statistics.weights
    predicted_entries, lift_entries = (np.arange(len(rules)), decisions), (np.arange(len(rules)), lift_classes)
    true_positives = statistics.counts[predicted_entries]
    increments = pd.DataFrame(np.array([row_counts, true_positives, row_counts * estimated_rates]).T)
    running_rows, running_positives, expected_positives = increments.groupby(decisions).cumsum().to_numpy().T
    ci_low, ci_high = statistics.compute_intervals(level)
    has_expected_rates = model.has_leaf_rules and all(r.expected_rates is not None for r in rules)

    @functools.cache
    def pair_with_text(condition: Condition) -> tuple[str, Condition]:
        return format_rule_condition(condition, schema.features[condition.column]), condition

    with np.errstate(invalid="ignore", divide="ignore"):  # After `measure`, a rule's row count may be 0.
        columns = {
            **({"name": [rule.name for rule in rules]} if model.names else {}),
            "rule": [
                join_conditions(list(map(pair_with_text, rule.conditions)))
                if rule.conditions or model.has_leaf_rules
                else "otherwise"
                for rule in rules
            ],
            "class": schema.classes[decisions],
            "rows": row_counts.astype(np.int64) if (row_counts % 1 == 0).all() else row_counts,
            "support": row_counts / totals.sum(),
            "confidence": statistics.rates[predicted_entries],
            "probability": probabilities,
            "lift_class": schema.classes[lift_classes],
            "rate": statistics.rates[lift_entries],
            **({"expected_rate": statistics.expected_rates[lift_entries]} if has_expected_rates else {}),
            "ci_low": ci_low[lift_entries],
            "ci_high": ci_high[lift_entries],
            "lift": statistics.expected_rates[lift_entries] * totals.sum() / totals[lift_classes],
            "running_precision": running_positives / running_rows,
            "running_recall": running_positives / totals[decisions],
            "expected_precision": expected_positives / running_rows,
        }
    index = pd.Index([rule.number for rule in rules], np.int64, name=model.index_name)
    return pd.DataFrame(columns, index)


def collect_statistics(model: DecisionList, rules: Sequence[Rule]) -> NodeStatistics:
    """Return one row per rule. A rule without expected rates gets its observed rates."""
    shape = len(rules), len(model.schema.classes)
    with np.errstate(invalid="ignore"):
        rates = [r.counts / r.counts.sum() if r.expected_rates is None else r.expected_rates for r in rules]
    return NodeStatistics(
        counts=np.reshape([rule.counts for rule in rules], shape),
        expected_rates=np.reshape(rates, shape),
        weight_per_observation=model.coverage.weight_per_observation,
    )

"""Prediction with an ordered list of rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.encoding import encode_table
from treelearn.data.feature_matrix import UNSEEN, FeatureMatrix, create_placeholder_column
from treelearn.data.input_types import ClassLabel
from treelearn.data.schema import Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import are_integer_weights
from treelearn.model.costs import CostConfig
from treelearn.model.predictor import RoutingResult
from treelearn.model.probabilities import apply_laplace_smoothing, find_rarest_class
from treelearn.model.rule import Rule, match_rule
from treelearn.model.unseen import format_unseen_categories, warn_unseen_values


class RuleCoverage(NamedTuple):
    """Class counts by match pattern, the set of rules that a row matches.

    They suffice to recount any subset or permutation of the rules without the rows.
    """

    counts: np.ndarray  # Shape (n_patterns, n_classes).
    pattern_indices: np.ndarray  # Pattern `pattern_indices[i]` contains rule `rule_indices[i]`.
    rule_indices: np.ndarray
    weight_per_observation: float = 1.0  # The sample weight that counts as one observation.
    weight_type: str = "auto"  # The type of the sample weights; "auto" if none have been classified.
    has_patterns: bool = True  # False if the rules were counted on different rows. `counts` then has only the totals.

    @classmethod
    def from_dataset(cls, rules: Sequence[Rule], dataset: Dataset, weight_per_observation: float = 1.0) -> RuleCoverage:
        """Evaluate every rule on every row of `dataset`."""
        return cls.from_values(rules, dataset.values, dataset.labels, dataset.n_classes, dataset.weights)._replace(
            weight_per_observation=weight_per_observation
        )

    @classmethod
    def from_values(
        cls, rules: Sequence[Rule], values: FeatureMatrix, labels: np.ndarray, n_classes: int, weights: np.ndarray
    ) -> RuleCoverage:
        """Evaluate every rule on every encoded row. If `weights` is empty, every row has weight 1."""
        rows = np.arange(len(labels))
        values = _materialize_features(values, {condition.column for rule in rules for condition in rule.conditions})
        rows_by_rule = [np.flatnonzero(match_rule(rule, values, rows)) for rule in rules]
        pattern_ids = np.zeros(len(rows), np.int64)
        next_id = 1
        for matched_rows in rows_by_rule:  # Partition refinement: the rows that match a rule get new pattern IDs.
            codes, unique_ids = pd.factorize(pattern_ids[matched_rows])
            pattern_ids[matched_rows] = next_id + codes
            next_id += len(unique_ids)
        codes, unique_ids = pd.factorize(pattern_ids)
        counts = np.bincount(codes * n_classes + labels, weights if len(weights) else None, len(unique_ids) * n_classes)
        patterns_by_rule = [pd.unique(codes[matched_rows]) for matched_rows in rows_by_rule]
        return cls(
            counts=counts.reshape(-1, n_classes).astype(np.float64),
            pattern_indices=np.concatenate([rows[:0], *patterns_by_rule]),
            rule_indices=np.repeat(np.arange(len(rules)), list(map(len, patterns_by_rule))),
        )

    def select_rules(self, indices: np.ndarray, n_rules: int) -> RuleCoverage:
        """Return the coverage of the rules at `indices`, in that order, out of `n_rules`."""
        new_indices = np.full(n_rules, -1)
        new_indices[indices] = np.arange(len(indices))
        is_selected = new_indices[self.rule_indices] >= 0
        return self._replace(
            pattern_indices=self.pattern_indices[is_selected], rule_indices=new_indices[self.rule_indices[is_selected]]
        )

    def count_first_matches(self, n_rules: int) -> np.ndarray:
        """Return class counts by first matching rule. The last of the `n_rules + 1` rows counts unmatched rows."""
        if not self.has_patterns:
            return np.full((n_rules + 1, self.counts.shape[1]), np.nan)
        first_matches = np.full(len(self.counts), n_rules)
        np.minimum.at(first_matches, self.pattern_indices, self.rule_indices)
        counts = np.zeros((n_rules + 1, self.counts.shape[1]))
        np.add.at(counts, first_matches, self.counts)
        return counts


@dataclass(frozen=True, eq=False)
class DecisionList:
    """Ordered rules. The first rule that matches a row predicts it, and `default` predicts unmatched rows."""

    schema: Schema
    rules: tuple[Rule, ...]
    default: Rule
    coverage: RuleCoverage
    costs: CostConfig = field(repr=False)
    target_class_index: int | None  # The class that rates and lifts refer to. If None, each rule's predicted class.
    has_leaf_rules: bool  # If True, the rules are mutually exclusive and numbered by leaf, and `default` is number 0.

    @classmethod
    def from_rules(
        cls,
        schema: Schema,
        rules: Sequence[Rule],
        coverage: RuleCoverage,
        costs: CostConfig,
        target: int | None,
        has_leaf_rules: bool = False,
        default_class: int | None = None,
    ) -> DecisionList:
        """Recount and renumber `rules`. The unmatched rows give the default's probabilities and, if None, its class."""
        counts = coverage.count_first_matches(len(rules))
        default_counts = counts[-1] if counts[-1].sum() > 0 else coverage.counts.sum(axis=0)
        probabilities = apply_laplace_smoothing(default_counts[None] * costs.class_weights)
        decision = int(costs.select_classes(probabilities, schema)[0])
        rule_classes = {rule.decision for rule in rules}
        if (rule_classes == {decision} or (not rule_classes and target == decision)) and len(default_counts) > 1:
            # If the default predicted the same class as all the rules, the list would be constant.
            decision = int(np.where(np.arange(len(default_counts)) == decision, -1, probabilities[0]).argmax())
        default = Rule(
            number=0 if has_leaf_rules else len(rules),
            conditions=(),
            counts=counts[-1],
            probabilities=probabilities[0],
            decision=decision if default_class is None else default_class,
            schema=schema,
        )
        recounted_rules = tuple(
            replace(rule, number=rule.number if has_leaf_rules else index, counts=counts[index], schema=schema)
            for index, rule in enumerate(rules)
        )
        return cls(
            schema=schema,
            rules=recounted_rules,
            default=default,
            coverage=coverage,
            costs=costs,
            target_class_index=target,
            has_leaf_rules=has_leaf_rules,
        )

    def refit_unconditional_rule(self) -> DecisionList:
        """Estimate the probabilities of a last rule without conditions from the rows that now reach it, if any."""
        if not self.rules or (last := self.rules[-1]).conditions or not last.counts.sum() > 0:
            return self
        probabilities = apply_laplace_smoothing(last.counts[None] * self.costs.class_weights)[0]
        return replace(self, rules=(*self.rules[:-1], replace(last, probabilities=probabilities)))

    @property
    def default_class(self) -> int | None:
        """The class of the rows that match no conditions, which selections keep; None for the leaves of a tree."""
        return None if self.has_leaf_rules else self.reachable_rules[-1].decision

    @cached_property
    def reachable_rules(self) -> tuple[Rule, ...]:
        """The rules up to and including the first unconditional one, which may be `default`."""
        rules = (*self.rules, self.default)
        return rules[: 1 + next(index for index, rule in enumerate(rules) if not rule.conditions)]

    @property
    def has_implied_default(self) -> bool:
        """Whether the rules cover every counted row, and their unweighted counts alone determine the default class."""
        if not self.has_leaf_rules or self.default.counts.any() or not are_integer_weights(self.coverage.counts):
            return False
        # Fractional instances are counted in the leaves, although they match no leaf's rule.
        covered = {
            condition.column for rule in self.rules for condition in rule.conditions if condition.includes_missing
        }
        if any(self.schema.features[j].has_missing_values for j in set(self.used_features) - covered):
            return False
        unit_costs = CostConfig(np.ones(len(self.schema.classes)))
        recounted = DecisionList.from_rules(self.schema, self.rules, self.coverage, unit_costs, None)
        return recounted.default.decision == self.default.decision

    @cached_property
    def used_features(self) -> list[int]:
        """Indices of the features in the rules' conditions."""
        return sorted({condition.column for rule in self.rules for condition in rule.conditions})

    @cached_property
    def input_columns(self) -> list[int]:
        """Indices of the input columns that the rules read, directly or in linear combinations."""
        return self.schema.get_input_columns(self.used_features)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Class probabilities, indexed by rule number."""
        return self._index_by_number([rule.probabilities for rule in self.reachable_rules])

    @cached_property
    def decisions(self) -> np.ndarray:
        """Predicted class indices, indexed by rule number."""
        return self._index_by_number([rule.decision for rule in self.reachable_rules])

    @property
    def counts(self) -> np.ndarray:
        """Class counts, indexed by rule number; 0 if the rules are not counted."""
        return np.nan_to_num(self._index_by_number([rule.counts for rule in self.reachable_rules]))

    @property
    def names(self) -> dict[int, str]:
        """The name of each rule that has one, by rule number."""
        return {rule.number: rule.name for rule in self.reachable_rules if rule.name}

    @property
    def index_name(self) -> str:
        """The name of the index of a table with one row per rule."""
        return "leaf" if self.has_leaf_rules else "place"

    def check_counts(self) -> None:
        """Raise ValueError if the rules have no counts."""
        if not self.coverage.has_patterns:
            raise ValueError("These rules were joined from two lists, and have no counts. Call measure(X, y) first.")

    def resolve_target_class(self, label: ClassLabel | None = None) -> int:
        """Return the class index of `label`; by default `target_class_index`, or else that of the rarest class."""
        if label is not None:
            return self.schema.get_class_index(label)
        return (
            find_rarest_class(self.coverage.counts.sum(axis=0), self.coverage.weight_per_observation)
            if self.target_class_index is None
            else self.target_class_index
        )

    def route_table(self, frame: TableAdapter) -> RoutingResult:
        """Find the number of the first rule that matches each row, and warn once about unseen categories."""
        values = encode_table(frame, self.schema, self.used_features)
        routed = {condition.column for rule in self.rules for condition in rule.conditions if condition.includes_unseen}
        unseen = {
            j: np.flatnonzero(values[j] == UNSEEN)
            for j in self.input_columns
            if self.schema.columns[j].is_categorical and j not in routed
        }
        if descriptions := [
            format_unseen_categories(frame, self.schema, j, rows) for j, rows in unseen.items() if len(rows)
        ]:
            warn_unseen_values(descriptions, "match no condition on that column")
        return self.route_values(values)

    def route_values(self, values: FeatureMatrix) -> RoutingResult:
        """Find the number of the first rule that matches each encoded row."""
        feature_values = _materialize_features(values, self.used_features)
        rule_numbers = np.empty(values.n_rows, np.int64)
        unmatched_rows = np.arange(values.n_rows)
        for rule in self.reachable_rules:
            matches = match_rule(rule, feature_values, unmatched_rows)
            rule_numbers[unmatched_rows[matches]] = rule.number
            if not len(unmatched_rows := unmatched_rows[~matches]):
                break
        return RoutingResult(values, rule_numbers)

    def predict(self, routing: RoutingResult) -> np.ndarray:
        """Return each row's class index."""
        return self.decisions[routing.terminal_nodes]

    def predict_proba(self, routing: RoutingResult) -> np.ndarray:
        """Return each row's class probabilities."""
        return self.probabilities[routing.terminal_nodes]

    def predict_expected_rates(self, routing: RoutingResult) -> np.ndarray:
        """Return the `Rule.estimated_rates` of each row's rule."""
        return self._index_by_number([rule.estimated_rates for rule in self.reachable_rules])[routing.terminal_nodes]

    def _index_by_number(self, rule_values: Sequence[int | np.ndarray]) -> np.ndarray:
        rule_numbers = [rule.number for rule in self.reachable_rules]
        stacked = np.array(rule_values)
        table = np.zeros((max(rule_numbers) + 1, *stacked.shape[1:]), stacked.dtype)
        table[rule_numbers] = stacked
        return table


def _materialize_features(values: FeatureMatrix, features: Iterable[int]) -> FeatureMatrix:
    """Copy `features` to contiguous arrays, evaluating linear combinations once, because many rules read each."""
    selected = set(features)
    placeholder = create_placeholder_column(values.n_rows)
    return FeatureMatrix(
        [np.ascontiguousarray(values[j]) if j in selected else placeholder for j in range(len(values))]
    )

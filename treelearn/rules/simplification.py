"""Simplification of a tree's rules to a short ordered list, in the manner of C4.5rules (Quinlan, 1993).

A condition or a rule is kept only if the training errors that it prevents exceed its complexity penalty.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import hash_rows
from treelearn.histogram.bitsets import (
    BitsetWeights,
    accumulate_removal_costs,
    intersect_bitsets,
    pack_bitsets,
    sum_bitset_weights,
)
from treelearn.model.conditions import Condition, traverse_tree
from treelearn.model.predictor import RoutingResult, TreeModel
from treelearn.model.routing import find_terminal_nodes
from treelearn.model.rule import Rule
from treelearn.training.constants import compute_prior_alpha
from treelearn.training.pruning.losses import NodeLosses

# Penalties in training errors at 500 rows. They scale with the row count like the prior cost-complexity parameter.
CONDITION_PENALTY = 0.3
RULE_PENALTY = 1.0
N_PRUNING_PASSES = 2
MAX_ROWS = 200_000  # Every rule is evaluated on every row, so a larger table is subsampled.


class _WorkingRule(NamedTuple):
    """A rule during simplification. Each bound of an interval is a separate condition, so that it can be removed."""

    conditions: tuple[Condition, ...]
    decision: int


def simplify_rules(rules: Sequence[Rule], model: TreeModel, dataset: Dataset, n_fixed_rules: int = 0) -> list[Rule]:
    """Return the simplified rules in order, with the default last. Only their conditions and decisions are valid.

    `n_fixed_rules` is the number of other leaf rules that the caller places before the result.
    """
    if not rules:
        raise ValueError("There are no rules to simplify.")
    candidates = [_WorkingRule(tuple(_split_intervals(rule.conditions)), rule.decision) for rule in rules]
    simplifier = _RuleSimplifier(model, dataset, candidates)
    decisions = [rule.decision for rule in rules]
    if len(rules) + n_fixed_rules < model.tree.n_leaves:
        # The rules are a selection of the leaves, so the default is the most frequent class that none of them predicts.
        default = int(np.argmax(dataset.class_counts * ~np.isin(np.arange(dataset.n_classes), decisions)))
    else:  # The class with the most rules, because as the default it replaces them all.
        default = int(np.bincount(decisions, [1 + len(rule.conditions) / 1000 for rule in candidates]).argmax())
    # A few early rules for the default class can shorten the other rules, so the list is built with and without them.
    rule_lists = [
        simplifier.prune_rules([*simplifier.cover_rows(pool), _WorkingRule((), default)])
        for pool in ([rule for rule in candidates if rule.decision != default], candidates)
    ]
    return [
        replace(rules[0], conditions=_merge_conditions(rule.conditions), decision=rule.decision, name=None)
        for rule in min(rule_lists, key=simplifier.compute_penalized_error)
    ]


def _split_intervals(conditions: Iterable[Condition]) -> Iterator[Condition]:
    for condition in conditions:
        condition = condition._replace(omitted_mask=0)  # Without the other conditions, any category may occur.
        is_two_sided = condition.low is not None and condition.high is not None
        yield from (condition._replace(high=None), condition._replace(low=None)) if is_two_sided else (condition,)


def _merge_conditions(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    merged: dict[int, Condition] = {}
    for condition in conditions:
        merged[condition.column] = merged.get(condition.column, condition) & condition
    return tuple(merged.values())


class _RuleSimplifier:
    """Evaluates rules on the training rows. Every set of rows is a bitset, with the rows sorted by leaf."""

    def __init__(self, model: TreeModel, dataset: Dataset, rules: Sequence[_WorkingRule]) -> None:
        n_rows = dataset.values.n_rows
        class_weights = NodeLosses.from_costs(model.costs).compute_cost_weights(dataset.class_counts)
        if n_rows > MAX_ROWS:  # Each class is subsampled to at most MAX_ROWS / n_classes rows, and reweighted.
            sampling_rates = np.minimum(MAX_ROWS / dataset.n_classes / dataset.class_counts.clip(1), 1)
            # Systematic sampling in hash order preserves the frequency of duplicate rows, whatever the input order.
            order = np.lexsort((hash_rows(dataset), dataset.labels))
            is_sampled = np.diff(np.floor(sampling_rates[dataset.labels[order]].cumsum()), prepend=0) > 0
            dataset = dataset.take(np.sort(order[is_sampled]))
            class_weights = class_weights / sampling_rates
        routing = RoutingResult(dataset.values, find_terminal_nodes(model.tree, dataset.values))
        preorder_ranks = np.argsort([visit.node for visit in traverse_tree(model.tree, model.schema.features)])
        order = np.argsort(preorder_ranks[routing.terminal_nodes], kind="stable")
        labels = dataset.labels[order]
        distinct_conditions = dict.fromkeys(condition for rule in rules for condition in rule.conditions)
        conditions = sorted(distinct_conditions, key=lambda condition: condition.column)
        self.condition_indices = {condition: index for index, condition in enumerate(conditions)}
        self.all_rows = pack_bitsets(np.ones(len(labels), np.bool_))
        self.condition_rows = np.empty((len(conditions), len(self.all_rows)), np.uint64)
        for feature, feature_conditions in groupby(conditions, lambda condition: condition.column):
            values = np.asarray(dataset.values[feature][order], np.float64)
            for condition in feature_conditions:
                matches = condition.match_values(values, model.schema.features[feature])
                self.condition_rows[self.condition_indices[condition]] = pack_bitsets(matches)
        self.class_rows = [pack_bitsets(labels == k) for k in range(dataset.n_classes)]
        distinct_weights = np.unique(class_weights)
        self.row_weights = BitsetWeights(
            pack_bitsets(class_weights[labels] == distinct_weights[:, None]), distinct_weights
        )
        self.tree_correct_rows = pack_bitsets(model.predict(routing)[order] == labels)
        self.condition_penalty, self.rule_penalty = (
            base * compute_prior_alpha(n_rows) * np.sqrt(n_rows / len(labels))
            for base in (CONDITION_PENALTY, RULE_PENALTY)
        )

    def _sum_weights(self, rows: np.ndarray) -> float:
        return sum_bitset_weights(rows, self.row_weights)

    def _get_indices(self, conditions: Sequence[Condition]) -> np.ndarray:
        return np.array([self.condition_indices[condition] for condition in conditions], np.int64)

    def _match_rows(self, rule: _WorkingRule, rows: np.ndarray) -> np.ndarray:
        matched = np.empty_like(rows)
        intersect_bitsets(self.condition_rows, self._get_indices(rule.conditions), rows, matched)
        return matched

    def _generalize_rule(self, rule: _WorkingRule, rows: np.ndarray, fallback_correct: np.ndarray) -> _WorkingRule:
        """Greedily remove conditions while a removal adds at most `condition_penalty` errors among `rows`.

        `fallback_correct` is the set of rows that are classified correctly if this rule does not match them.
        """
        conditions = list(rule.conditions)
        positives = self.class_rows[rule.decision]
        while len(conditions) > 1:
            indices = self._get_indices(conditions)
            added_errors = np.zeros(len(conditions))
            accumulate_removal_costs(
                self.condition_rows, indices, rows, positives, fallback_correct, self.row_weights, added_errors
            )
            weakest = int(added_errors.round(8).argmin())
            if added_errors[weakest] > self.condition_penalty:
                break
            del conditions[weakest]
        return _WorkingRule(tuple(conditions), rule.decision)

    def cover_rows(self, rules: Sequence[_WorkingRule]) -> list[_WorkingRule]:
        """Repeatedly select the generalized rule with the most uncovered true positives (lazy greedy selection)."""
        uncovered = self.all_rows
        selected = []
        generalized = list(rules)
        heap = [(-np.inf, index) for index in range(len(rules))]
        while heap:
            _, index = heapq.heappop(heap)
            if not rules[index].conditions or not self._match_rows(rules[index], uncovered).any():
                continue
            # A condition that was removable earlier almost always remains so on fewer rows, so it is not restored.
            generalized[index] = rule = self._generalize_rule(generalized[index], uncovered, self.tree_correct_rows)
            matched = self._match_rows(rule, uncovered)
            score = self._sum_weights(matched & self.class_rows[rule.decision])
            if heap and -score > heap[0][0]:
                heapq.heappush(heap, (-score, index))
            else:
                selected.append(rule)
                uncovered = uncovered & ~matched
        return selected

    def prune_rules(self, rules: list[_WorkingRule]) -> list[_WorkingRule]:
        """From last to first, remove the conditions and rules that the rest of the list makes redundant."""
        for _ in range(N_PRUNING_PASSES):
            reaching_rows = list(
                accumulate(rules[:-1], lambda rows, rule: rows & ~self._match_rows(rule, rows), initial=self.all_rows)
            )
            retained = [rules[-1]]
            fallback_correct = self.class_rows[rules[-1].decision]
            for rule, rows in zip(rules[-2::-1], reaching_rows[-2::-1], strict=True):
                generalized = self._generalize_rule(rule, rows, fallback_correct)
                matched = self._match_rows(generalized, self.all_rows)
                correct = matched & self.class_rows[rule.decision]
                gain = self._sum_weights(rows & correct) - self._sum_weights(rows & matched & fallback_correct)
                if gain > self.rule_penalty:
                    retained.append(generalized)
                    fallback_correct = fallback_correct & ~matched | correct
            rules = retained[::-1]
        return rules

    def compute_penalized_error(self, rules: Sequence[_WorkingRule]) -> float:
        """Return the weighted training errors of an ordered list, plus its rule and condition penalties."""
        uncovered = self.all_rows
        total = 0.0
        for rule in rules:
            matched = self._match_rows(rule, uncovered)
            errors = self._sum_weights(matched & ~self.class_rows[rule.decision])
            total += errors + self.rule_penalty + self.condition_penalty * len(rule.conditions)
            uncovered = uncovered ^ matched
        return total

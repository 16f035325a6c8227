"""Extraction of one rule per leaf from a tree."""

import warnings
from dataclasses import replace

import numpy as np

from treelearn.data.dataset import Dataset, encode_labeled_dataset
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.model.conditions import Condition, traverse_tree
from treelearn.model.costs import DecisionThreshold
from treelearn.model.decision_list import DecisionList, RuleCoverage
from treelearn.model.formatting import format_row_count
from treelearn.model.predictor import TreeModel
from treelearn.model.probabilities import apply_laplace_smoothing
from treelearn.model.routing import count_terminal_classes, find_terminal_nodes
from treelearn.model.rule import Rule
from treelearn.model.unseen import UnseenValueWarning
from treelearn.rules.rule_list import RuleList
from treelearn.rules.simplification import simplify_rules


class LeafRuleList(RuleList):
    """A `RuleList` of some or all of a tree's leaves, which also supports `simplify`."""

    def __init__(self, decision_list: DecisionList, model: TreeModel, has_explicit_target: bool) -> None:
        super().__init__(decision_list)
        self._tree_model = model
        self._has_explicit_target = has_explicit_target

    def simplify(self, X: TableLike, y: ColumnLike) -> RuleList:
        """Remove the conditions and rules that prevent too few training errors.

        If no leaf predicts the target class, the list is built from the rules that `for_class` selects for it.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The training rows, on which errors are counted.
        y : array-like of shape (n_rows,)
            Their class labels.

        Returns
        -------
        RuleList
            An ordered list that ends with its default rule.
        """
        model = self._tree_model
        dataset = encode_labeled_dataset(X, y, None, model.schema, model.used_features)
        target = (
            model.resolve_target_class()
            if self._decision_list.target_class_index is None
            else self._decision_list.target_class_index
        )
        leaf_classes = model.decisions[model.tree.is_leaf]
        if (
            target in leaf_classes
            or (self._decision_list.target_class_index is None and len(set(leaf_classes)) > 1)
            or not len(self)
        ):
            return self._simplify_rules(self._decision_list.rules, model, dataset)
        target_rules = self.for_class(model.schema.classes[target])
        if not len(target_rules):
            return self._simplify_rules(self._decision_list.rules, model, dataset)
        # With the threshold at the base rate, a rule reduces the cost whenever its rate of the target class is higher.
        threshold = DecisionThreshold(target, float(model.probabilities[0, target]))
        thresholded_model = replace(model, costs=model.costs._replace(threshold=threshold))
        return self._simplify_rules(target_rules._decision_list.rules, thresholded_model, dataset)

    def _simplify_rules(self, rules: tuple[Rule, ...], model: TreeModel, dataset: Dataset) -> RuleList:
        # The rules of leaves whose class the user has set are kept unchanged, at the start of the list.
        fixed_rules = [rule for rule in rules if rule.number in model.leaf_decisions and rule.conditions]
        free_rules = [rule for rule in rules if rule not in fixed_rules]
        if fixed_rules and not free_rules:
            free_rules = [self._decision_list.default]
        fixed_leaves = [rule.number for rule in fixed_rules]
        free_rows = np.flatnonzero(~np.isin(find_terminal_nodes(model.tree, dataset.values), fixed_leaves))
        free_dataset = dataset.take(free_rows) if fixed_rules and len(free_rows) else dataset
        simplified = fixed_rules + simplify_rules(free_rules, model, free_dataset, len(fixed_rules))
        coverage = RuleCoverage.from_dataset(simplified, dataset)
        counts = coverage.count_first_matches(len(simplified))[:-1] * model.costs.class_weights
        counts[~counts.any(axis=1), simplified[-1].decision] = 1e-6  # A default that no row reaches keeps its class.
        probabilities = apply_laplace_smoothing(counts)
        decisions = model.costs.select_classes(probabilities, model.schema).tolist()
        decisions[: len(fixed_rules)] = [rule.decision for rule in fixed_rules]
        refitted = [
            replace(rule, probabilities=probabilities[i], decision=decisions[i], expected_rates=None)
            for i, rule in enumerate(simplified)
        ]
        return RuleList(
            DecisionList.from_rules(
                model.schema, refitted, coverage, model.costs, self._decision_list.target_class_index
            )
        )

    @property
    def _used_features(self) -> list[int]:
        return self._tree_model.used_features

    def _compute_coverage(self, dataset: Dataset) -> RuleCoverage:
        tree = self._tree_model.tree
        counts = count_terminal_classes(tree, dataset.values, dataset.labels, dataset.weights)
        if n_stopped := counts[~tree.is_leaf].sum():
            message = (
                f"No rule covers {format_row_count(n_stopped)}, which stop at a split "
                "on an unseen category or a missing "
                "value. They are included in the totals for support and lift, and gains() lists them."
            )
            warnings.warn(message, UnseenValueWarning, stacklevel=3)
        return _create_leaf_coverage(counts, self._decision_list.rules)


def extract_leaf_rules(
    model: TreeModel,
    target_class: ClassLabel | None = None,
    weight_type: str = "auto",
) -> LeafRuleList:
    """Return one rule for each leaf of `model` that a row can reach, in depth-first order."""
    tree, schema = model.tree, model.schema
    is_leaf = tree.is_leaf.tolist()
    decisions = model.decisions.tolist()
    expected_rates = model.statistics.expected_rates

    def create_rule(node: int, conditions: tuple[Condition, ...], counts: np.ndarray) -> Rule:
        return Rule(
            number=node,
            conditions=conditions,
            counts=counts,
            probabilities=model.probabilities[node],
            decision=decisions[node],
            schema=schema,
            expected_rates=expected_rates[node],
            name=model.leaf_names.get(node),
        )

    leaves = (
        visit
        for visit in traverse_tree(tree, schema.features)
        # A forced split can contradict a split above it, as x > 6 does below x <= 5.
        if is_leaf[visit.node] and all(condition.is_satisfiable for condition in visit.path.values())
    )
    rules = tuple(create_rule(node, tuple(path.values()), tree.counts[node]) for node, _, _, path in leaves)
    terminal_counts = tree.terminal_counts
    decision_list = DecisionList(
        schema=schema,
        rules=rules,
        default=create_rule(0, (), terminal_counts[~tree.is_leaf].sum(axis=0)),
        coverage=_create_leaf_coverage(terminal_counts, rules)._replace(
            weight_per_observation=model.weight_per_observation, weight_type=weight_type
        ),
        costs=model.costs,
        target_class_index=model.resolve_optional_target_class(target_class),
        has_leaf_rules=True,
    )
    return LeafRuleList(decision_list, model, has_explicit_target=target_class is not None)


def _create_leaf_coverage(terminal_counts: np.ndarray, rules: tuple[Rule, ...]) -> RuleCoverage:
    """Return a coverage with one match pattern per node. Leaf rules are mutually exclusive."""
    leaves = np.array([rule.number for rule in rules], np.int64)
    return RuleCoverage(counts=terminal_counts, pattern_indices=leaves, rule_indices=np.arange(len(rules)))

"""The intermediate representation that every exporter reads: nested branches of bounded depth."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.discretizers.bins import ColumnBins
from treelearn.model.conditions import Condition, get_branch_conditions, pack_category_mask
from treelearn.model.costs import CostConfig
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import format_bound
from treelearn.model.predictor import TreeModel
from treelearn.model.tree import CATEGORICAL_SPLIT

RULE_NAME_OUTPUT = "rule_name"
MAX_NESTING = 8  # SQL Server allows 10 levels of CASE. A subtree at this depth is flattened to one branch per path.
SPACES = " \xa0\u202f\u2009"
DIGIT_GROUP_SYMBOLS = f"{SPACES}'’"  # The thousands separators other than the point and the comma.


class Predicate(NamedTuple):
    """A condition on one feature."""

    condition: Condition
    missing_fraction: float = 0.0  # With fractional instances, the weight with which a missing value passes.


class Branch(NamedTuple):
    """If all ``predicates`` are true, evaluate ``body``: nested branches, or the index of an outcome."""

    predicates: tuple[Predicate, ...]
    body: list[Branch] | int
    node: int = 0  # The tree node whose split the nested branches implement.


class DecisionProgram(NamedTuple):
    """A model as an if/elif chain. With fractional instances, the weighted results of all branches are summed."""

    branches: list[Branch]
    probabilities: np.ndarray  # Shape (n_outcomes, n_classes).
    decisions: np.ndarray  # The predicted class index of each outcome.
    uses_fractional_instances: bool
    schema: Schema
    costs: CostConfig
    decision_scores: np.ndarray  # With fractional instances, the class is chosen from the weighted sum of these.
    counts: np.ndarray  # Shape (n_outcomes, n_classes).
    rule_names: Mapping[int, str]  # By outcome, for the rules that have a name.

    @property
    def used_features(self) -> list[int]:
        """The sorted indices of the features that occur in a predicate."""
        return sorted({condition.column for condition in self.iterate_conditions()})

    @property
    def labels(self) -> list[str | int | float]:
        """The class labels, with any that is not a boolean or number converted to a string."""
        classes = self.schema.classes
        labels = self.schema.class_names if classes.dtype.kind in "mM" else classes.tolist()
        return [label if isinstance(label, str | int | float) else str(label) for label in labels]

    def iterate_branches(self) -> Iterator[Branch]:
        """Yield every branch, including nested ones."""
        stack = [self.branches]
        while stack:
            for branch in stack.pop():
                yield branch
                if isinstance(branch.body, list):
                    stack.append(branch.body)

    def iterate_conditions(self) -> Iterator[Condition]:
        """Yield the condition of every predicate."""
        return (predicate.condition for branch in self.iterate_branches() for predicate in branch.predicates)


def select_bound(bound: float, column: Column) -> tuple[bool, float]:
    """Return (uses_successor, number), so that the stored "x <= 2.9999999999999996" is exported as "x < 3"."""
    if column.column_type is ColumnType.DATE or column.linear_combination or not format_bound(bound, column)[0]:
        return False, bound
    return True, math.nextafter(bound, math.inf)


def build_rule_program(rules: DecisionList) -> DecisionProgram:
    """Convert a decision list to a program whose outcomes are rule numbers."""
    return DecisionProgram(
        branches=[Branch(tuple(map(Predicate, rule.conditions)), rule.number) for rule in rules.reachable_rules],
        probabilities=rules.probabilities,
        decisions=rules.decisions,
        uses_fractional_instances=False,
        schema=rules.schema,
        costs=rules.costs,
        decision_scores=rules.probabilities,
        counts=rules.counts,
        rule_names=rules.names,
    )


def build_tree_program(model: TreeModel, allow_fractional: bool = True) -> DecisionProgram:
    """Convert a tree to a program whose outcomes are node indices.

    If ``allow_fractional`` is false, a row that would be split into fractional instances stops at that node.
    """
    tree = model.tree
    is_leaf = tree.is_leaf.tolist()
    branch_fractions = tree.branch_fractions.tolist()
    is_fractional = tree.uses_fractional_instances and allow_fractional

    def list_edges(node: int) -> list[tuple[Predicate | None, int]]:
        """Return a (predicate, target) pair for each child, and one that targets ``node`` if rows can stop there."""
        conditions = get_branch_conditions(tree, model.schema.features, node)
        edges: list[tuple[Predicate | None, int]] = [
            (Predicate(condition, branch_fractions[child]), child)
            for condition, child in zip(conditions, tree.get_children(node), strict=True)
        ]
        column = model.schema.features[conditions[0].column]
        if (unseen_branch := tree.get_unseen_branch(node)) is not None:
            _, unseen_child = edges.pop(unseen_branch)  # This child is the else branch.
            if tree.nodes["missing_branch"][node] < 0:
                edges.append((Predicate(Condition(conditions[0].column, category_mask=0, includes_missing=True)), node))
            return [*edges, (None, unseen_child)]
        if not is_fractional:
            can_stop = column.is_categorical or tree.nodes["missing_branch"][node] < 0
            return [*edges, (None, node)] if can_stop else edges
        unassigned = (1 << len(column.categories)) - 1 - sum(condition.category_mask for condition in conditions)
        if tree.nodes["split_type"][node] == CATEGORICAL_SPLIT and unassigned:
            edges.append((Predicate(Condition(conditions[0].column, category_mask=unassigned)), node))
        return edges

    def build_branches(node: int, depth: int) -> list[Branch]:
        if depth == MAX_NESTING:
            return list(flatten_subtree(node))
        branches = []
        for predicate, child in list_edges(node):
            body = child if child == node or is_leaf[child] else build_branches(child, depth + 1)
            branches.append(Branch((predicate,) if predicate else (), body, child))
        return branches

    def flatten_subtree(root: int) -> Iterator[Branch]:
        stack: list[tuple[dict[int, Predicate], int, bool]] = [({}, root, False)]
        while stack:
            path, node, is_terminal = stack.pop()
            if is_terminal:
                yield Branch(tuple(path.values()), node)
                continue
            for predicate, child in reversed(list_edges(node)):
                stack.append((_extend_path(path, predicate), child, child == node or is_leaf[child]))

    return DecisionProgram(
        branches=[Branch((), 0)] if is_leaf[0] else build_branches(0, 1),
        probabilities=model.probabilities,
        decisions=model.decisions,
        uses_fractional_instances=is_fractional,
        schema=model.schema,
        costs=model.costs,
        decision_scores=model.decision_scores,
        counts=tree.counts,
        rule_names={},
    )


def _extend_path(path: dict[int, Predicate], predicate: Predicate | None) -> dict[int, Predicate]:
    """Return ``path`` with ``predicate`` added, intersected with any previous predicate on the same feature."""
    if predicate is None:
        return path
    if previous := path.get(predicate.condition.column):
        missing_fraction = previous.missing_fraction * predicate.missing_fraction
        predicate = Predicate(previous.condition & predicate.condition, missing_fraction)
    return {**path, predicate.condition.column: predicate}


def build_bin_branches(column_index: int, bins: ColumnBins) -> list[Branch]:
    """Convert one column's bins to branches whose outcomes are bin codes. Unseen categories get the code n_bins."""
    missing_code = len(bins.counts) - 1
    if bins.column.column_type is ColumnType.IDENTIFIER:
        return [Branch((), missing_code)]
    conditions = [(missing_code, Condition(column_index, category_mask=0, includes_missing=True))]
    if bins.column.is_categorical:
        groups = [*bins.category_groups, *([int(code)] for code in bins.special_values)]
        conditions += enumerate(Condition(column_index, category_mask=pack_category_mask(group)) for group in groups)
    else:
        special_values = bins.get_special_matches().items()
        conditions += [(code, Condition.from_value(column_index, value, bins.column)) for value, code in special_values]
        conditions += enumerate(Condition(column_index, high=cut) for cut in bins.cuts.tolist())
    default = Branch((), missing_code + 1 if bins.column.is_categorical else len(bins.cuts))
    return [*(Branch((Predicate(condition),), code) for code, condition in conditions), default]


def check_text_format(column: Column) -> None:
    """Reject a column whose text format the generated SQL and Python cannot parse."""
    if column.column_type is ColumnType.DATE and column.text_format:
        raise ValueError(
            f"Column {column.name!r} was parsed from strings in a non-ISO date format. "
            "Convert it with pandas.to_datetime before fitting, and score a date column."
        )


def check_distinct_as_text(column: Column) -> None:
    """Reject categories such as 1 and "1", which collide in a format that gives each column one type."""
    if len(set(map(str, column.categories))) < len(column.categories):
        raise ValueError(
            f"Column {column.name!r} has the same category as a string and as another type. "
            "Convert the column to one type, and fit again."
        )

"""Counterfactual explanations: the smallest change to a row that changes its predicted class."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.input_types import ClassLabel
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.schema import Category, Column, ColumnType, Schema
from treelearn.discretizers.columns import MICROSECONDS_PER_DAY, MICROSECONDS_PER_SECOND
from treelearn.model.conditions import Condition, PathConditions, compute_adjacent_value, traverse_tree
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import (
    decode_timestamp,
    find_adjacent_decimals,
    format_bound,
    format_value,
    shorten_float32,
)
from treelearn.model.predictor import TreeModel

MAX_PLATEAU_CANDIDATES = 4  # The branching factor of the search when no single change satisfies more conditions.
MAX_RULE_CANDIDATES = 200  # The number of changed rows that the search in a rule list evaluates.
MAX_ALTERNATIVE_CATEGORIES = 8  # The number of categories that it tries in order to violate one condition.

type _Changes = dict[int, float]  # New encoded values, by column index.
type _Distance = tuple[int, float]  # The number of changed columns, then the sum of the normalized changes.


class Counterfactual(NamedTuple):
    """A change to a row that changes its predicted class.

    Attributes
    ----------
    changes : dict
        The new value of each changed column, by name. None denotes a missing value.
    prediction : object
        The class that is predicted for the changed row.
    text : str
        The changes, formatted for display.
    """

    changes: dict[str, Category | pd.Timestamp | None]
    prediction: ClassLabel
    text: str


def find_counterfactual(model: TreeModel | DecisionList, row: FeatureMatrix, decision: int) -> Counterfactual | None:
    """Find a change after which `row` is not predicted as `decision`: fewest columns first, then smallest changes."""
    columns = model.schema.features
    if isinstance(model, TreeModel):
        thresholds = {j: model.tree.split_values[model.tree.get_split_value_mask(j)] for j in model.used_features}
        result = _search_tree(model, _RowEditor(model.schema, row, thresholds), decision)
    else:
        bounds: dict[int, list[float]] = {j: [] for j in model.used_features}
        for condition in (condition for rule in model.rules for condition in rule.conditions):
            bounds[condition.column] += [bound for bound in (condition.low, condition.high) if bound is not None]
        thresholds = {j: np.array(values) for j, values in bounds.items()}
        result = _search_rules(model, _RowEditor(model.schema, row, thresholds), decision)
    if result is None:
        return None
    node, changes = result
    return Counterfactual(
        changes={columns[j].name: _decode_value(value, columns[j]) for j, value in changes.items()},
        prediction=model.schema.classes[model.decisions[node]],
        text=" and ".join(
            f"{columns[j].name} {'missing' if value != value else '= ' + format_value(value, columns[j])}"
            for j, value in changes.items()
        ),
    )


class _RowEditor:
    """Proposes changes to one encoded row, and measures their size."""

    def __init__(self, schema: Schema, row: FeatureMatrix, thresholds: Mapping[int, np.ndarray]) -> None:
        self.schema = schema
        self.original = np.array([row[j][0] for j in range(len(schema.columns))], np.float64)
        # To compare changes across features, each is divided by the range of that feature's thresholds.
        scales = {j: max(np.ptp(values), np.abs(values).max() / 2) for j, values in thresholds.items() if len(values)}
        self.scales = {j: scale if scale > 1e-300 else 1.0 for j, scale in scales.items()}  # "x < 0" has a tiny bound.

    def compute_distance(self, changes: _Changes) -> _Distance:
        distances = [
            abs(value - self.original[j]) / self.scales.get(j, abs(self.original[j]) or 1.0)
            if self.schema.columns[j].is_numeric
            else np.nan
            for j, value in changes.items()
        ]
        return len(changes), float(np.nan_to_num(distances, nan=1.0).sum())

    def apply_changes(self, candidates: list[_Changes]) -> FeatureMatrix:
        """Return one changed row for each of `candidates`."""
        rows = np.tile(self.original, (len(candidates), 1))
        for row, candidate in zip(rows, candidates, strict=True):
            row[list(candidate)] = list(candidate.values())
        return with_oblique_features(FeatureMatrix(rows), self.schema.oblique_features)

    def satisfy_column_conditions(self, changes: _Changes, path: PathConditions) -> _Changes:
        """Extend `changes` to satisfy those conditions of `path` that are on input columns."""
        columns = self.schema.columns
        values = {j: changes.get(j, self.original[j]) for j in path if j < len(columns)}
        return changes | {
            j: _find_nearest_value(path[j], columns[j], value)
            for j, value in values.items()
            if not path[j].match_values(np.array([value]), columns[j])[0]
        }


def _search_tree(model: TreeModel, editor: _RowEditor, decision: int) -> tuple[int, _Changes] | None:
    """Return the nearest leaf that does not predict `decision`, and the changes that reach it."""
    is_candidate = model.tree.is_leaf & (model.decisions != decision)
    best: tuple[_Distance, int, _Changes] | None = None
    for node, _, _, path in traverse_tree(model.tree, model.schema.features):
        if not is_candidate[node]:
            continue
        axis_changes = editor.satisfy_column_conditions({}, path)
        if best is None or editor.compute_distance(axis_changes) < best[0]:
            changes = _satisfy_oblique_conditions(axis_changes, path, editor)
            if changes is not None and (best is None or editor.compute_distance(changes) < best[0]):
                best = editor.compute_distance(changes), node, changes
    return None if best is None else best[1:]


def _search_rules(model: DecisionList, editor: _RowEditor, decision: int) -> tuple[int, _Changes] | None:
    """Return a rule that does not predict `decision`, and the changes that reach it, by a best-first search.

    It starts from the row and from the nearest match of each such rule. A step violates one condition of the first
    matching rule, because any change that keeps that match can only help by matching an earlier rule.
    """
    queue: list[tuple[_Distance, int, _Changes]] = []
    queued: set[str] = set()

    def add_candidate(changes: _Changes, conditions: Iterable[Condition]) -> None:
        path = {}
        for condition in conditions:  # With "≠", a column may have several.
            path[condition.column] = condition
            changes = editor.satisfy_column_conditions(changes, {condition.column: condition})
        candidate = _satisfy_oblique_conditions(changes, path, editor)
        if candidate is not None and (key := repr(sorted(candidate.items()))) not in queued:
            queued.add(key)
            heapq.heappush(queue, (editor.compute_distance(candidate), len(queued), candidate))

    add_candidate({}, ())
    rules = {rule.number: rule for rule in model.reachable_rules}
    for rule in rules.values():
        if rule.decision != decision:
            add_candidate({}, rule.conditions)
    for _ in range(MAX_RULE_CANDIDATES):
        if not queue:
            break
        changes = heapq.heappop(queue)[2]
        rule = rules[int(model.route_values(editor.apply_changes([changes])).terminal_nodes[0])]
        if rule.decision != decision:
            return rule.number, changes
        for condition in rule.conditions:
            for violation in _list_violations(condition, model.schema.features[condition.column]):
                add_candidate(changes, [violation])
    return None


def _list_violations(condition: Condition, column: Column) -> list[Condition]:
    """Return conditions that contradict `condition`. A missing value is used only if every other value matches."""
    feature = condition.column
    if column.is_categorical:
        codes = condition.compute_complement(column).get_category_codes()[:MAX_ALTERNATIVE_CATEGORIES].tolist()
        violations = [Condition(column=feature, category_mask=1 << code) for code in codes]
    elif not condition.category_mask:
        violations = [Condition(column=feature)]
    elif condition.is_exterior:
        violations = [Condition(column=feature, low=condition.high, high=condition.low)]
    else:
        violations = [] if condition.low is None else [Condition(column=feature, high=condition.low)]
        violations += [] if condition.high is None else [Condition(column=feature, low=condition.high)]
    return violations or [Condition(column=feature, category_mask=0, includes_missing=True)]


def _satisfy_oblique_conditions(
    changes: _Changes,
    path: PathConditions,
    editor: _RowEditor,
    max_plateau_steps: int = 2,
) -> _Changes | None:
    """Extend `changes` greedily, one term at a time, until `path` is satisfied; return None on failure.

    Each step reduces the number of violated conditions, except for at most `max_plateau_steps` that keep it equal.
    """
    schema, original, compute_distance = editor.schema, editor.original, editor.compute_distance
    if not schema.oblique_features or not path:
        return changes

    def find_violations(candidates: list[_Changes]) -> tuple[FeatureMatrix, np.ndarray]:
        values = editor.apply_changes(candidates)
        return values, ~np.array(
            [condition.match_values(values[j], schema.features[j]) for j, condition in path.items()]
        ).T

    def extend_changes(candidate: _Changes, plateau_steps: int) -> _Changes | None:
        return _satisfy_oblique_conditions(candidate, path, editor, plateau_steps)

    values, (is_violated,) = find_violations([changes])
    violated = list(compress(path.values(), is_violated))
    if not violated:
        return changes
    proposals = (proposal for condition in violated for proposal in _propose_term_values(condition, schema, values))
    candidates = [changes | {j: value} for j, value in proposals if value != values[j][0]]
    if not candidates:
        return None
    n_violations = find_violations(candidates)[1].sum(axis=1)

    def rank_candidate(i: int) -> tuple[bool, int, int, _Distance]:
        # The model does not store column ranges, but a value that changes sign is rarely realistic.
        n_sign_changes = sum(value * original[j] < 0 or value < 0 == original[j] for j, value in candidates[i].items())
        return n_violations[i] >= len(violated), n_sign_changes, n_violations[i], compute_distance(candidates[i])

    order = sorted(range(len(candidates)), key=rank_candidate)
    if n_violations[order[0]] < len(violated):
        return extend_changes(candidates[order[0]], max_plateau_steps)
    if not max_plateau_steps:
        return None
    plateau = [candidates[i] for i in order if n_violations[i] == len(violated)][:MAX_PLATEAU_CANDIDATES]
    results = (extend_changes(candidate, max_plateau_steps - 1) for candidate in plateau)
    return min((result for result in results if result is not None), key=compute_distance, default=None)


def _propose_term_values(condition: Condition, schema: Schema, row: FeatureMatrix) -> Iterator[tuple[int, float]]:
    """Yield (column index, value) changes to single terms that may make a linear combination satisfy `condition`."""
    column = schema.features[condition.column]
    if not column.linear_combination:
        return
    terms = column.linear_combination.terms
    target = _find_nearest_value(condition, column, float(row[condition.column][0]))
    values = [float(row[term.column][0]) for term in terms]
    contributions = [
        term.coefficient
        * ((term.category_mask >> int(value) & 1 if value >= 0 else np.nan) if term.category_mask else value)
        for term, value in zip(terms, values, strict=True)
    ]
    for i, (column_index, coefficient, category_mask) in enumerate(terms):
        if category_mask:
            yield from ((column_index, float(code)) for code in range(len(schema.columns[column_index].categories)))
            continue
        if column.linear_combination.is_ratio:
            solution = values[0] / (target or np.nan) if i else target * values[1]
        else:
            solution = (target - sum(contributions[:i] + contributions[i + 1 :])) / coefficient
        if target == target and solution != solution and values[i] != values[i]:
            yield column_index, 1.0  # Several terms are missing. This one is imputed; a later step solves for the next.
        elif target != target or np.isfinite(solution):
            # Keep enough digits to represent the change, which may be small relative to the value.
            magnitude = min(abs(solution), abs(solution - values[i]) * 100) or 1.0
            digits = 3 - int(np.floor(np.log10(magnitude))) if magnitude == magnitude else 0
            if schema.columns[column_index].column_type is ColumnType.INTEGER:
                digits = min(digits, 0) if abs(solution) > 1e15 else 0
            for offset in (-0.51, 0, 0.51):
                yield column_index, round(solution + offset * 10.0**-digits, digits) + 0.0


def _find_nearest_value(condition: Condition, column: Column, value: float) -> float:
    """Return the value with few digits that satisfies `condition` and is nearest to `value`, which violates it."""
    if not condition.category_mask:
        return np.nan
    if column.is_categorical:
        codes = condition.get_category_codes()
        return float(codes[np.argmin(np.abs(codes - np.nan_to_num(value)))])
    low, high = condition.low, None if condition.is_exterior else condition.high
    if (precision := column.threshold_decimals) is not None:  # An imported threshold has more digits than its column.
        bounds = [bound for bound in (low, high) if bound is not None]
        nearby = np.ravel([find_adjacent_decimals(bound, precision) for bound in bounds])
        if len(nearby := nearby[condition.match_values(nearby, column)]):
            return float(nearby[np.abs(nearby - value).argmin()])
    is_upper = high is not None and (low is None or not value <= low)
    if (bound := high if is_upper else low) is None:
        return 0.0
    successor = compute_adjacent_value(bound, column, 1)
    printed = shorten_float32(successor if format_bound(bound, column)[0] else bound)  # The 3 of "x < 3".
    if column.column_type is ColumnType.DATE:
        step = MICROSECONDS_PER_DAY if printed % MICROSECONDS_PER_DAY == 0 else MICROSECONDS_PER_SECOND
        nearby = printed + np.array([0, -step, step])
    elif column.column_type is ColumnType.INTEGER:
        nearby = np.floor(printed) + np.array([0, -1, 1])
    else:  # One unit in the decimal place after the threshold's last digit.
        decimals = len(np.format_float_positional(printed, trim="-").partition(".")[2]) + 1
        nearby = np.array([round(printed + sign * 10.0**-decimals, decimals) for sign in (0, -1, 1)])
    is_valid = condition._replace(low=low, high=high).match_values(nearby, column)
    return float(nearby[is_valid][0]) if is_valid.any() else successor if high is None else high


def _decode_value(value: float, column: Column) -> Category | pd.Timestamp | None:
    if value != value:
        return None
    if column.is_categorical:
        return column.categories[int(value)]
    if column.column_type is ColumnType.DATE:
        return decode_timestamp(value, column)
    return int(value) if column.column_type is ColumnType.INTEGER and value == int(value) else float(value)

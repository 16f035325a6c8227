"""The exact thresholds of a rule that was found on bins."""

from typing import NamedTuple

import numpy as np

from treelearn.training.certain_rules.candidates import ONE_BIN, CandidateCondition, CandidateRule
from treelearn.training.certain_rules.residuals import Residuals
from treelearn.training.in_memory_backend import InMemoryBackend

MISSING_KEY = np.finfo(np.float64).max


class RuleCondition(NamedTuple):
    """A condition as masks of the training rows. A row in neither mask is in the margin that holds the threshold."""

    feature: int
    is_inside: np.ndarray
    is_outside: np.ndarray


class CertainRule(NamedTuple):
    """One or two conditions, and the training rows that meet them, which all have one class."""

    class_index: int
    conditions: list[RuleCondition]
    rows: np.ndarray
    error_fraction: float  # Of those rows, by weight, under the current tree.


def fit_thresholds(residuals: Residuals, candidate: CandidateRule) -> CertainRule | None:
    """Return the pure rule around ``candidate`` with the highest product of errors and label bits; None if it has none.

    A condition that the other one makes unnecessary is omitted.
    """
    backend = residuals.backend
    is_class = backend.data.labels == candidate.class_index
    rows = _select_candidate_rows(backend, candidate)
    rows = rows[is_class[rows]]
    keys = [_compute_keys(backend, condition) for condition in candidate.conditions]
    # Only rules that include the candidate's center are considered, which leaves few rows to sort.
    is_central = [key <= np.quantile(key[rows], 0.5, method="lower") for key in keys]
    bounds = [key[mask & ~is_class].min(initial=np.inf) for key, mask in zip(keys, is_central[::-1], strict=True)]
    is_near = (keys[0] < bounds[0]) & (keys[1] < bounds[1])
    other_rows, rows = np.flatnonzero(is_near & ~is_class), np.flatnonzero(is_near & is_class)
    first_limits, second_limits = _find_corners(keys[0][other_rows], keys[1][other_rows], bounds)

    # Each row of the class is in the rectangles of one range of corners.
    starts = first_limits.searchsorted(keys[0][rows], side="right")
    stops = np.maximum((-second_limits).searchsorted(-keys[1][rows]), starts)
    weights = backend.dataset.weights[rows] if len(backend.dataset.weights) else np.ones(len(rows))

    def sum_by_corner(values: np.ndarray) -> np.ndarray:
        size = len(first_limits) + 1
        return (np.bincount(starts, weights * values, size) - np.bincount(stops, weights * values, size)).cumsum()[:-1]

    is_error, label_bits = residuals.score_rows(rows)
    best = (sum_by_corner(is_error) * sum_by_corner(label_bits)).argmax()
    is_covered = (starts <= best) & (best < stops)
    if not is_error[is_covered].any():
        return None
    rows, limits = rows[is_covered], (first_limits[best], second_limits[best])
    return CertainRule(
        class_index=candidate.class_index,
        conditions=[
            RuleCondition(feature=condition.feature, is_inside=key <= key[rows].max(), is_outside=key >= limit)
            for condition, key, limit in zip(candidate.conditions, keys, limits, strict=True)
            if limit < np.inf
        ],
        rows=rows,
        error_fraction=float(np.average(is_error[is_covered], weights=weights[is_covered])),
    )


def _select_candidate_rows(backend: InMemoryBackend, candidate: CandidateRule) -> np.ndarray:
    (first, second), codes = candidate.conditions, backend.data.codes
    rows = np.flatnonzero(first.match_codes(codes[:, first.feature]))
    return np.asarray(rows[second.match_codes(codes[rows, second.feature])])


def _compute_keys(backend: InMemoryBackend, condition: CandidateCondition) -> np.ndarray:
    """Return a key for each row, such that ``condition`` matches the rows up to some key."""
    codes = backend.data.codes[:, condition.feature]
    if condition.direction == ONE_BIN:
        return (codes != condition.first_code).astype(np.float64)
    keys = backend.dataset.values[condition.feature] * np.float64(condition.direction)
    keys[(codes == 0) | (keys == np.inf)] = MISSING_KEY
    return np.asarray(keys)


def _find_corners(
    first_keys: np.ndarray, second_keys: np.ndarray, bounds: list[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the exclusive upper limits of the largest rectangles within ``bounds`` that hold none of the given points.

    They form a staircase: the first limit rises as the second falls.
    """
    order = first_keys.argsort()
    second_limits = np.minimum.accumulate(np.append(bounds[1], second_keys[order]))
    is_corner = np.append(second_limits[1:] < second_limits[:-1], True)
    return np.append(first_keys[order], bounds[0])[is_corner], second_limits[is_corner]

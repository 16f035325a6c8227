"""The scan for the best binary split of a contingency table whose entries are in a fixed order."""

from typing import NamedTuple

import numpy as np

from treelearn.histogram.criteria import compute_class_term, compute_impurity_from_terms, compute_weighted_impurity
from treelearn.runtime.jit import i64, jit_internal

GAIN_TOLERANCE = 1e-11  # Gains that differ by less than this, per unit of weight, are tied.
WEIGHT_TOLERANCE = 1e-6
NO_SCREENING = -1.0
# A class's absence from one side earns the full separation bonus if this many of its observations were expected there.
FULL_BONUS_EXPECTED_COUNT = 2.0
_NATS_PER_BIT = np.log(2) * (1 - 1e-9)  # Rounded down, so that rounding errors never screen out a better threshold.


class SplitConstraints(NamedTuple):
    """The conditions under which a threshold is valid, and under which it replaces the best one so far."""

    criterion: int  # A code from `CRITERIA`.
    min_child_weight: float
    min_value_difference: float  # The values on the two sides of a threshold must differ by more than this.
    tolerance: float  # A later threshold must lower the impurity by more than this.
    separation_bonus: float  # The most that is subtracted from the impurity per class that is entirely on one side.
    monotonic_direction: int  # 1 or -1 if the rate of the last class must increase or decrease; otherwise 0.
    min_gain: float  # Thresholds that gain fewer bits may be skipped. NO_SCREENING evaluates all of them.


@jit_internal
def find_best_threshold(
    values: np.ndarray,
    counts: np.ndarray,
    start: int,
    stop: int,
    left_counts: np.ndarray,
    totals: np.ndarray,
    class_weights: np.ndarray,
    constraints: SplitConstraints,
) -> tuple[int, float, float, int]:
    """Evaluate a threshold after each entry in ``range(start, stop)``.

    ``left_counts`` must hold the class counts to the left of ``start``, and accumulates the scanned entries.
    Return the first best entry (-1 if none is valid), the weighted impurity of its two children, the weight of its
    left child, and the number of valid thresholds.
    """
    n_classes = np.uint64(len(totals))
    criterion, direction, bonus = constraints.criterion, constraints.monotonic_direction, constraints.separation_bonus
    weight = scaled_weight = 0.0  # "Scaled" values are multiplied by the class weights.
    for k in range(n_classes):
        weight += totals[k]
        scaled_weight += totals[k] * class_weights[k]
    min_weight = max(constraints.min_child_weight - WEIGHT_TOLERANCE, 1e-300)
    use_screening = n_classes == 2 and constraints.min_gain >= 0
    min_gain = constraints.min_gain
    parent_impurity = -1.0  # Computed on first use.
    best_entry, best_impurity, best_left_weight = -1, np.inf, 0.0
    n_valid = 0
    i, end = np.uint64(start), np.uint64(max(start, stop))
    while i < end:
        if use_screening:
            i, n_skipped = _skip_low_gain_thresholds(
                counts, i, end, left_counts, totals, class_weights, min_gain, min_weight, bonus
            )
            n_valid += n_skipped
            if i == end:
                break
        left_weight = scaled_left = left_terms = right_terms = 0.0
        n_separated = 0
        for k in range(n_classes):
            count = left_counts[k] + counts[i, k]
            left_counts[k] = count
            left_weight += count
            n_separated += (count == 0) != (count == totals[k])
            scaled_left += count * class_weights[k]
            left_terms += compute_class_term(count * class_weights[k], criterion)
            right_terms += compute_class_term((totals[k] - count) * class_weights[k], criterion)
        entry, i = i64(i), i + np.uint64(1)
        if left_weight < min_weight or weight - left_weight < min_weight:
            continue
        if constraints.min_value_difference > 0 and values[entry] + constraints.min_value_difference >= values[i]:
            continue
        if direction and direction * (left_counts[-1] * weight - totals[-1] * left_weight) >= 0:
            continue
        n_valid += 1
        impurity = compute_impurity_from_terms(scaled_left, left_terms, criterion)
        if n_separated and bonus:
            impurity -= bonus * _count_separated_classes(left_counts, totals, class_weights, scaled_left, scaled_weight)
        impurity += compute_impurity_from_terms(scaled_weight - scaled_left, right_terms, criterion)
        if impurity < best_impurity - constraints.tolerance:
            best_entry, best_impurity, best_left_weight = entry, impurity, left_weight
            if use_screening:
                if parent_impurity < 0:
                    parent_impurity = compute_weighted_impurity(totals, class_weights, criterion)
                min_gain = max(min_gain, parent_impurity - impurity)
    return best_entry, best_impurity, best_left_weight, n_valid


@jit_internal
def _count_separated_classes(
    left_counts: np.ndarray, totals: np.ndarray, class_weights: np.ndarray, left_size: float, node_size: float
) -> float:
    """Count the classes that are absent from one side. An absence that is likely by chance counts as a fraction."""
    separated_count = 0.0
    for k in range(len(totals)):
        if (left_counts[k] == 0) != (left_counts[k] == totals[k]):
            class_size = totals[k] * class_weights[k]
            side_size = left_size if left_counts[k] == 0 else node_size - left_size
            if min(class_size, side_size) > 1 + WEIGHT_TOLERANCE:  # Every split separates a single observation.
                separated_count += min(class_size * side_size / node_size / FULL_BONUS_EXPECTED_COUNT, 1.0)
    return separated_count


@jit_internal
def _skip_low_gain_thresholds(
    counts: np.ndarray,
    i: np.uint64,
    end: np.uint64,
    left_counts: np.ndarray,
    totals: np.ndarray,
    class_weights: np.ndarray,
    min_gain: float,
    min_weight: float,
    separation_bonus: float,
) -> tuple[np.uint64, int]:
    """Advance ``i`` past two-class thresholds that cannot reach ``min_gain``. Also return how many were valid.

    Pearson's chi-square statistic is an upper bound on the gain in nats, and needs no logarithm.
    """
    left_0, left_1, total_0, total_1 = left_counts[0], left_counts[1], totals[0], totals[1]
    weight, scaled_weight = total_0 + total_1, total_0 * class_weights[0] + total_1 * class_weights[1]
    bound_factor = _NATS_PER_BIT * total_0 * total_1 / (class_weights[0] * class_weights[1] * scaled_weight)
    n_valid = 0
    while i < end:
        next_0, next_1 = left_0 + counts[i, 0], left_1 + counts[i, 1]
        scaled_left = next_0 * class_weights[0] + next_1 * class_weights[1]
        determinant = next_0 * total_1 - next_1 * total_0
        n_separated = (min(next_0, total_0 - next_0) == 0) + (min(next_1, total_1 - next_1) == 0)
        required_gain = min_gain - separation_bonus * n_separated
        if not determinant * determinant < required_gain * bound_factor * scaled_left * (scaled_weight - scaled_left):
            break
        n_valid += min(next_0 + next_1, weight - next_0 - next_1) >= min_weight
        left_0, left_1 = next_0, next_1
        i += np.uint64(1)
    left_counts[0], left_counts[1] = left_0, left_1
    return i, n_valid

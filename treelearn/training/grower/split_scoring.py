"""Scoring the best split of each feature, and selecting the best feature.

A split's gain is reduced by an MDL penalty: the bits that identify it among the candidates (Quinlan, 1996).
"""

import numpy as np

from treelearn.histogram.criteria import (
    compute_weighted_impurity,
    convert_gain_to_bits,
    is_gain_normalized,
    is_measured_in_bits,
    xlogx,
)
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.threshold_search import GAIN_TOLERANCE, NO_SCREENING, SplitConstraints
from treelearn.runtime.jit import i64, jit_force_inline, jit_internal
from treelearn.training.grower.config import SUBSET, THRESHOLD, GrowerSettings
from treelearn.training.grower.splits import SplitCandidate, compute_subset_bits
from treelearn.training.grower.workspace import GAIN, SCORE, FeatureHistogram

C45_EPSILON = 1e-6
C45_MIN_VALUE_DIFFERENCE = 1e-5
# In C4.5, each side of a threshold needs this fraction of the weight per class, up to the cap.
C45_MIN_CHILD_FRACTION, C45_MIN_CHILD_WEIGHT_CAP = 0.1, 25.0
AVERAGE_GAIN_TOLERANCE = 1e-3


@jit_internal
def compute_mdl_penalty(description_bits: float, settings: GrowerSettings) -> float:
    """Return the bits of gain to subtract from a split whose description length is ``description_bits``."""
    return settings.mdl_penalty_weight * max(description_bits - settings.mdl_free_bits, 0.0)


@jit_internal
def _compute_margin_bonus(bins: np.ndarray, last: int, margin: int) -> float:
    """Return log2 of the ratio of ``margin``, in bins, to the average margin between adjacent entries."""
    return np.log2(margin * (last - 1) / (bins[last] - bins[1]))


@jit_internal
def apply_margin_bonus(split: SplitCandidate, bins: np.ndarray, last: int) -> SplitCandidate:
    """Reduce the description length of a threshold in a wide margin, which covers more of the possible thresholds."""
    entry = split.last_left
    bonus = _compute_margin_bonus(bins, last, i64(bins[entry + 1] - bins[entry])) if 0 < entry < last else 0.0
    return SplitCandidate(
        impurity=split.impurity,
        weight_terms=split.weight_terms,
        description_bits=split.description_bits - bonus,
        n_branches=split.n_branches,
        last_left=entry,
    )


@jit_force_inline
def compute_min_description_bits(
    histogram: FeatureHistogram, search: int, settings: GrowerSettings, last: int, learn_missing: bool, use_margin: bool
) -> float:
    """Return a lower bound on the description length of any split of ``histogram``. It is exact for subset splits."""
    if search == SUBSET:
        return compute_subset_bits(histogram.counts, 1 - learn_missing, last, settings)
    bits = np.log2(last - 1) if last > 2 and settings.use_smoothing and not settings.min_child_weight else 0.0
    if use_margin:  # The margin is widest if all other entries are in adjacent bins.
        bits -= _compute_margin_bonus(histogram.bins, last, i64(histogram.bins[last] - histogram.bins[1] - last + 2))
    return bits


@jit_internal
def build_split_constraints(
    settings: GrowerSettings,
    feature_config: np.record,
    weight: float,
    known_weight: float,
    n_classes: int,
    min_gain: float,
) -> SplitConstraints:
    """Return the constraints for one feature. ``known_weight`` excludes the rows with a missing value.

    ``min_gain`` is the best penalized gain so far plus the smallest possible penalty of this feature.
    """
    criterion, min_weight = settings.criterion, settings.min_child_weight
    if settings.use_c45_rules and feature_config.search == THRESHOLD:
        min_weight = max(min_weight, min(C45_MIN_CHILD_FRACTION * known_weight / n_classes, C45_MIN_CHILD_WEIGHT_CAP))
        tolerance = C45_EPSILON * weight
        return SplitConstraints(
            criterion=criterion,
            min_child_weight=min_weight,
            min_value_difference=C45_MIN_VALUE_DIFFERENCE,
            tolerance=tolerance,
            separation_bonus=0.0,
            monotonic_direction=i64(0),
            min_gain=NO_SCREENING,
        )
    tolerance = GAIN_TOLERANCE * weight
    if not is_measured_in_bits(criterion) or feature_config.direction:
        min_gain = NO_SCREENING
    elif is_gain_normalized(criterion) or settings.score_all_features:
        min_gain = 0.0
    else:
        min_gain = max(min_gain - tolerance, 0.0)
    bonus = settings.separation_bonus if settings.use_smoothing and is_measured_in_bits(criterion) else 0.0
    return SplitConstraints(
        criterion=criterion,
        min_child_weight=min_weight,
        min_value_difference=0.0,
        tolerance=tolerance,
        separation_bonus=bonus,
        monotonic_direction=i64(feature_config.direction),
        min_gain=min_gain,
    )


@jit_internal
def score_split(
    split: SplitCandidate,
    totals: np.ndarray,
    class_weights: np.ndarray,
    weight: float,
    feature_config: np.record,
    settings: GrowerSettings,
    out: np.ndarray,
) -> None:
    """Store the penalized gain, in bits per row, in ``out[GAIN]``, and the gain or gain ratio in ``out[SCORE]``."""
    parent_impurity = compute_weighted_impurity(totals, class_weights, settings.criterion)
    n_observations = weight / settings.weight_per_observation
    gain = parent_impurity - split.impurity
    gain = convert_gain_to_bits(gain, parent_impurity, len(totals), n_observations, settings.criterion)
    split_information = (xlogx(weight) - split.weight_terms - xlogx(weight - sum_counts(totals))) / weight
    if not settings.use_c45_rules or feature_config.search == THRESHOLD:
        gain -= compute_mdl_penalty(split.description_bits, settings)
    gain = (gain - feature_config.oblique_bits - feature_config.prior_bits * settings.use_smoothing) / weight
    if (
        settings.use_c45_rules
        and feature_config.search == THRESHOLD
        and gain < C45_EPSILON
        and settings.require_positive_gain
    ):
        return
    out[GAIN] = out[SCORE] = gain
    if gain > 0 and is_gain_normalized(settings.criterion):
        out[SCORE] = gain / split_information


@jit_internal
def select_best_feature(scores: np.ndarray, feature_configs: np.ndarray, settings: GrowerSettings) -> int:
    """Return the first feature with the highest score, or -1 if no feature qualifies."""
    min_gain = -np.inf
    if is_gain_normalized(settings.criterion):  # Only features with at least the average gain qualify (Quinlan, 1993).
        gain_sum, n_valid = 0.0, 0
        for feature in range(len(feature_configs)):
            if scores[feature, GAIN] > -np.inf and feature_configs[feature].averaged:
                gain_sum += scores[feature, GAIN]
                n_valid += 1
        min_gain = gain_sum / n_valid - AVERAGE_GAIN_TOLERANCE if n_valid else np.inf
    tolerance = C45_EPSILON if settings.use_c45_rules else GAIN_TOLERANCE
    best_feature, best_score = -1, 0.0 if settings.require_positive_gain else -np.inf
    for feature in range(len(feature_configs)):
        if scores[feature, GAIN] >= min_gain and scores[feature, SCORE] > best_score + tolerance:
            best_feature, best_score = feature, scores[feature, SCORE]
    return best_feature

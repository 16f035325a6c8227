"""Choosing the final threshold of the best feature: first among its bins, then among the values in two of them."""

import numpy as np

from treelearn.histogram.binning import BinnedDataset
from treelearn.histogram.reductions import find_argmax, sum_counts
from treelearn.histogram.threshold_search import SplitConstraints, find_best_threshold
from treelearn.histogram.thresholds import choose_threshold
from treelearn.runtime.jit import i64, jit_force_inline, jit_internal
from treelearn.training.constants import MIN_PURE_RUN_ROWS, THRESHOLD_TEMPERATURE_BITS
from treelearn.training.grower.config import GrowerConfig
from treelearn.training.grower.histogram import append_exact_entries
from treelearn.training.grower.significance import passes_split_test
from treelearn.training.grower.splits import SplitInfo, find_threshold_split
from treelearn.training.grower.workspace import BUFFER_FULL, FeatureHistogram, NodeContext


@jit_force_inline
def finalize_threshold(
    data: BinnedDataset,
    config: GrowerConfig,
    feature: int,
    node: NodeContext,
    histogram: FeatureHistogram,
    split_info: SplitInfo,
    thresholds: np.ndarray,
) -> int:
    """Set ``thresholds[0]`` and ``histogram.branches``. Return the index of the new last entry, or BUFFER_FULL."""
    split, constraints, last, learn_missing, is_exact = split_info
    settings, feature_config = config.settings, config.feature_configs[feature]
    last_left = split.last_left
    is_multivalued, bins = data.has_multiple_values[feature], histogram.bins
    if settings.use_smoothing and last_left < last:
        is_approximate = not is_exact and _borders_multivalued_bin(is_multivalued, bins, last_left, last)
        median = _find_median_threshold(
            histogram, split_info, is_approximate, settings.weight_per_observation, thresholds
        )
        # The median replaces the best threshold only if it is significant under any design effect.
        design_effect = settings.max_design_effect
        if passes_split_test(config, feature_config, node.classes, histogram, split_info, median, design_effect):
            last_left = median
    is_binned = feature_config.is_approximate and not is_exact
    if is_binned and _borders_multivalued_bin(is_multivalued, bins, last_left, last):
        last_left, last = _refine_threshold(data, feature, node, histogram, last_left, last, learn_missing, constraints)
        if last == BUFFER_FULL:
            return last
    low, high = histogram.values[last_left], histogram.values[last_left + 1]
    thresholds[0] = choose_threshold(low, high, i64(feature_config.threshold_style))
    for entry in range(1, last + 1):
        histogram.branches[entry] = entry > last_left
    return last


@jit_internal
def _find_median_threshold(
    histogram: FeatureHistogram,
    split_info: SplitInfo,
    is_approximate: bool,
    weight_per_observation: float,
    cumulative_mass: np.ndarray,
) -> int:
    """Return the last left entry of the posterior median threshold, which has less variance than the best one.

    A threshold's mass is its margin times a tempered likelihood. ``cumulative_mass`` is a scratch buffer.
    """
    split, constraints, last, learn_missing, is_exact = split_info
    values, bins, counts, branches, totals, class_weights, left_counts = histogram
    if _is_sharp_boundary(counts, split.last_left, last, is_approximate, weight_per_observation):
        return split.last_left
    for k in range(len(left_counts)):
        left_counts[k] = counts[0, k] if learn_missing and branches[0] == 0 else 0.0
    cumulative_mass[0] = 0.0
    for i in range(1, last):
        impurity = find_best_threshold(values, counts, i, i + 1, left_counts, totals, class_weights, constraints)[1]
        margin = 1 if is_exact else bins[i + 1] - bins[i]  # A wide margin is more likely to contain the boundary.
        cumulative_mass[i] = cumulative_mass[i - 1] + margin * np.exp2(
            (split.impurity - impurity) / THRESHOLD_TEMPERATURE_BITS
        )
    median = 1
    while cumulative_mass[median] < cumulative_mass[last - 1] / 2:
        median += 1
    return median


@jit_internal
def _is_sharp_boundary(
    counts: np.ndarray, last_left: int, last: int, is_approximate: bool, weight_per_observation: float
) -> bool:
    """Return whether the threshold after ``last_left`` has a long single-class run on each side.

    If ``is_approximate``, the boundary may be inside an adjacent bin, so one entirely pure side is sufficient.
    """
    n_runs = 0
    for step in range(-1, 2, 2):
        entry = last_left + (step > 0)
        label = find_argmax(counts[entry])
        run_weight = 0.0
        while 1 <= entry <= last and counts[entry, label] == sum_counts(counts[entry]):
            run_weight += counts[entry, label]
            entry += step
        is_pure = not 1 <= entry <= last
        n_runs += (is_pure or run_weight >= MIN_PURE_RUN_ROWS * weight_per_observation) + (is_pure and is_approximate)
    return n_runs >= 2


@jit_internal
def _borders_multivalued_bin(is_multivalued: np.ndarray, bins: np.ndarray, last_left: int, last: int) -> bool:
    return is_multivalued[bins[last_left]] or is_multivalued[bins[min(last_left + 1, last)]]


@jit_internal
def _refine_threshold(
    data: BinnedDataset,
    feature: int,
    node: NodeContext,
    histogram: FeatureHistogram,
    last_left: int,
    last: int,
    learn_missing: bool,
    constraints: SplitConstraints,
) -> tuple[int, int]:
    """Search the raw values of the two bins beside a threshold. Return the new ``last_left`` and ``last``.

    ``histogram`` is rebuilt with one entry for all lower bins, one per distinct value, and one for all higher bins.
    Both results are BUFFER_FULL if these entries do not fit.
    """
    low, high = last_left, min(last_left + 1, last)
    has_higher_bins = high < last
    higher_counts = histogram.left_counts
    _merge_outer_entries(histogram.counts, low, high, last, higher_counts)
    low_bin, high_bin = i64(histogram.bins[low]), i64(histogram.bins[high])
    last = append_exact_entries(data, feature, low_bin, high_bin, node, histogram, i64(1))
    if last == BUFFER_FULL:
        return last, last
    for k in range(len(higher_counts)):
        histogram.counts[last + 1, k] = higher_counts[k]
    stop = last + (learn_missing and not has_higher_bins)
    return find_threshold_split(histogram, i64(2), stop, learn_missing, constraints).last_left, last + has_higher_bins


@jit_internal
def _merge_outer_entries(counts: np.ndarray, low: int, high: int, last: int, higher_counts: np.ndarray) -> None:
    """Sum the non-missing entries before ``low`` into entry 1, and those after ``high`` into ``higher_counts``."""
    for k in range(len(higher_counts)):
        lower_count = higher_counts[k] = 0.0
        for entry in range(1, low):
            lower_count += counts[entry, k]
        for entry in range(high + 1, last + 1):
            higher_counts[k] += counts[entry, k]
        counts[1, k] = lower_count

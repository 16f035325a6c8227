"""The sample of a node's rows on which linear combinations are compared, and the gain of a combination on it."""

from typing import NamedTuple

import numpy as np

from treelearn.data.feature_matrix import read_value
from treelearn.data.linear_combinations import MAX_TERM_CATEGORIES
from treelearn.data.weights import get_weight
from treelearn.histogram.criteria import xlogx
from treelearn.histogram.reductions import sum_counts
from treelearn.runtime.jit import i64, jit_internal, jit_kernel, jit_reassociate
from treelearn.training.constants import SUBSET_BITS_PER_CATEGORY
from treelearn.training.grower.workspace import ObliqueRequest, ObliqueWorkspace

BASE_SAMPLE_SIZE, SAMPLE_FRACTION, MAX_SAMPLE_SIZE = 300, 1 / 8, 4000
CLIP_STDS = 4.0  # Values further from the mean, in standard deviations, are outliers.
SENTINEL_STD_RATIO = 0.1  # Outliers are sentinels if excluding them leaves less than this fraction of the std.
MAX_SAMPLE_BINS = 48
# A threshold that removes this fraction of the entropy is searched again, on bins that are narrower by this factor.
REBIN_GAIN_FRACTION, REBIN_FACTOR = 0.4, 8.0


class NodeSample(NamedTuple):
    """A sample of a node's rows. A *term* is a non-constant numeric feature or indicator of a category subset."""

    rows: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    totals: np.ndarray
    fraction: float  # The sampling rate, before rare classes are oversampled.
    features: np.ndarray  # The feature index of each term.
    category_masks: np.ndarray  # The category subset of each term as a bitmask; 0 for a numeric term.
    subset_bits: np.ndarray  # The description length of that subset.
    values: np.ndarray  # Terms x rows, with outliers clipped.
    z_scores: np.ndarray  # The standardized ``values``, with 0 for a missing value.
    stds: np.ndarray  # The standard deviation of each term.
    projections: np.ndarray  # This field and the rest describe the most recently evaluated combination.
    bins: np.ndarray
    histogram: np.ndarray
    left_counts: np.ndarray  # The class counts to the left of its best threshold.


class ProjectionSplit(NamedTuple):
    """The best threshold of a linear combination on a sample."""

    gain: float
    threshold: float
    spread: float  # The mean absolute deviation of the projections.


@jit_kernel
def draw_sample(workspace: ObliqueWorkspace, node: ObliqueRequest, include_terms: bool) -> NodeSample:
    """Sample a large node with a higher rate for rare classes, and reweight it. A small node keeps all its rows."""
    n_rows, n_classes = len(node.rows), len(node.class_weights)
    base_rate = min(BASE_SAMPLE_SIZE + SAMPLE_FRACTION * n_rows, MAX_SAMPLE_SIZE) / n_rows
    fraction = min(base_rate, 1.0)
    rates = np.zeros(len(node.counts))
    for row in node.rows:
        rates[workspace.labels[row]] += 1
    for label in range(len(rates)):
        rates[label] = min(base_rate * max(n_rows / (rates[label] * 2 * n_classes), 1.0), 1.0)
    indices = np.empty(n_rows, np.uint32)
    size = 0
    for i in range(n_rows):
        indices[size] = i
        size += workspace.sampling_keys[node.rows[i]] < rates[workspace.labels[node.rows[i]]]

    rows, classes, weights = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size)
    totals = np.zeros(n_classes)
    for i in range(size):
        rows[i] = node.rows[indices[i]]
        label = workspace.labels[rows[i]]
        classes[i] = node.class_indices[label]
        weights[i] = get_weight(node.weights, indices[i]) * node.class_weights[classes[i]] * (fraction / rates[label])
        totals[classes[i]] += weights[i]

    n_features = len(workspace.n_categories) if include_terms else 0
    features, masks = np.empty(n_features, np.int64), np.empty(n_features, np.int64)
    bits, stds = np.empty(n_features), np.empty(n_features)
    values, z_scores = np.empty((n_features, size)), np.empty((n_features, size))
    category_counts = np.empty((MAX_TERM_CATEGORIES, n_classes))
    n_terms = 0
    for feature in range(n_features):
        n_categories, term_values = workspace.n_categories[feature], values[n_terms]
        if n_categories < 0:
            continue
        for i in range(size):
            term_values[i] = read_value(workspace.addresses, feature, i64(rows[i]))
        features[n_terms], bits[n_terms], masks[n_terms] = (
            feature,
            SUBSET_BITS_PER_CATEGORY * max(n_categories - 2, 0),
            0,
        )
        if n_categories:
            masks[n_terms] = _binarize_categories(term_values, classes, weights, totals, category_counts[:n_categories])
        stds[n_terms] = _standardize_values(term_values, weights, n_categories == 0, z_scores[n_terms])
        n_terms += stds[n_terms] > 0
    return NodeSample(
        rows=rows,
        classes=classes,
        weights=weights,
        totals=totals,
        fraction=fraction,
        features=features[:n_terms],
        category_masks=masks[:n_terms],
        subset_bits=bits[:n_terms],
        values=values[:n_terms],
        z_scores=z_scores[:n_terms],
        stds=stds[:n_terms],
        projections=np.empty(size),
        bins=np.empty(size, np.uint32),
        histogram=np.empty((MAX_SAMPLE_BINS + 1, n_classes)),
        left_counts=np.empty(n_classes),
    )


@jit_internal
def _binarize_categories(
    values: np.ndarray, classes: np.ndarray, weights: np.ndarray, totals: np.ndarray, counts: np.ndarray
) -> int:
    """Replace the category codes in ``values`` with the indicator of a subset, and return the subset's bitmask.

    Each class defines a candidate: the categories in which it is overrepresented. The largest chi-square is chosen.
    """
    for code in range(len(counts)):
        for k in range(len(totals)):
            counts[code, k] = 0.0
    for i in range(len(values)):
        if values[i] >= 0:
            counts[int(values[i]), classes[i]] += weights[i]
    best_mask, best_chi_square = 0, 0.0
    weight = sum_counts(totals)
    for k in range(len(totals)):
        mask = n_included = complement = n_excluded = 0
        excess = subset_weight = chi_square = 0.0
        for code in range(len(counts)):
            category_weight = sum_counts(counts[code])
            if counts[code, k] * weight > category_weight * totals[k] * (1 + 1e-9):
                mask, n_included = mask | 1 << code, n_included + 1
                excess = excess + counts[code, k] - category_weight * totals[k] / weight
                subset_weight += category_weight
            elif category_weight > 0:
                complement, n_excluded = complement | 1 << code, n_excluded + 1
        if mask and complement:  # The statistic omits a factor that is the same for all classes.
            chi_square = excess**2 / (subset_weight * (weight - subset_weight) * totals[k] * (weight - totals[k]))
        if chi_square > best_chi_square * (1 + 1e-9):
            # For readability, use the smaller side. On a tie, use the later categories: "yes" rather than "no".
            best_mask = mask if (n_included, -mask) < (n_excluded, -complement) else complement
            best_chi_square = chi_square
    for i in range(len(values)):
        values[i] = best_mask >> int(values[i]) & 1 if values[i] >= 0 else np.nan
    return best_mask


@jit_reassociate
def _compute_mean_std(values: np.ndarray, weights: np.ndarray, origin: float, radius: float) -> tuple[float, float]:
    """Return the weighted mean and standard deviation of the ``values`` within ``radius`` of ``origin``."""
    weight_sum = offset_sum = square_sum = 0.0
    for i in range(len(values)):
        is_included = abs(values[i] - origin) < radius
        offset, weight = values[i] - origin if is_included else 0.0, weights[i] if is_included else 0.0
        weight_sum += weight
        offset_sum += weight * offset
        square_sum += weight * offset * offset
    return origin + offset_sum / weight_sum, np.sqrt(max(square_sum / weight_sum - (offset_sum / weight_sum) ** 2, 0.0))


@jit_internal
def _standardize_values(values: np.ndarray, weights: np.ndarray, clip_outliers: bool, z_scores: np.ndarray) -> float:
    """Fill ``z_scores`` and return the standard deviation. If ``clip_outliers``, ``values`` is clipped in place."""
    first_finite = 0
    while first_finite < len(values) and not abs(values[first_finite]) < np.inf:
        first_finite += 1
    if first_finite == len(values):
        return 0.0
    mean, std = _compute_mean_std(values, weights, values[first_finite], np.inf)
    for _ in range(3 if clip_outliers else 0):  # Exclude sentinel values, such as 99999, from the mean and std.
        inlier_mean, inlier_std = _compute_mean_std(values, weights, mean, CLIP_STDS * std)
        if not inlier_std < SENTINEL_STD_RATIO * std:
            break
        inlier_mean, inlier_std = _compute_mean_std(values, weights, inlier_mean, CLIP_STDS * std)
        if not inlier_std > 1e-9 * abs(inlier_mean) + 1e-14 * std:
            break
        mean, std = inlier_mean, inlier_std
    for _ in range(2 if clip_outliers else 0):
        low, high = mean - CLIP_STDS * std, mean + CLIP_STDS * std
        n_clipped = 0
        for i in range(len(values)):
            n_clipped += (values[i] < low) | (values[i] > high)
            values[i] = low if values[i] < low else high if values[i] > high else values[i]
        if not n_clipped:
            break
        mean, std = _compute_mean_std(values, weights, mean, np.inf)
    inverse_std = 1 / std
    for i in range(len(values)):
        z_scores[i] = (values[i] - mean) * inverse_std if values[i] == values[i] else 0.0
    return std


@jit_reassociate
def compute_dot(left: np.ndarray, right: np.ndarray) -> float:
    """Return the dot product of two vectors."""
    result = 0.0
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@jit_internal
def evaluate_coefficients(sample: NodeSample, coefficients: np.ndarray) -> ProjectionSplit:
    """Project the sample onto ``coefficients`` (one per term, mostly 0), and return the best threshold."""
    projections = sample.projections
    for i in range(len(projections)):
        projections[i] = 0.0
    for term in range(len(coefficients)):
        coefficient, values = coefficients[term], sample.values[term]
        for i in range(len(projections) if coefficient else 0):
            projections[i] += coefficient * values[i]
    return evaluate_projections(sample)


@jit_reassociate
def _compute_mean_spread(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the weighted mean and mean absolute deviation of the finite ``values``."""
    weight_sum = value_sum = deviation_sum = 0.0
    for i in range(len(values)):
        is_finite = abs(values[i]) < np.inf
        weight_sum += weights[i] if is_finite else 0.0
        value_sum += weights[i] * values[i] if is_finite else 0.0
    mean = value_sum / weight_sum
    for i in range(len(values)):
        deviation_sum += weights[i] * abs(values[i] - mean) if abs(values[i]) < np.inf else 0.0
    return mean, deviation_sum / weight_sum


@jit_internal
def evaluate_projections(sample: NodeSample) -> ProjectionSplit:
    """Return the best threshold of ``sample.projections``."""
    mean, spread = _compute_mean_spread(sample.projections, sample.weights)
    if not spread > 1e-11 * abs(mean):
        for i in range(len(sample.bins)):
            sample.bins[i] = 1
        return ProjectionSplit(0.0, mean, 0.0)
    entropy = compute_weighted_entropy(sample.totals)
    impurity, threshold = _find_best_bin_edge(sample, mean, spread)
    if entropy - impurity > REBIN_GAIN_FRACTION * entropy and sum_counts(sample.totals) > 2 * MAX_SAMPLE_BINS + 0.5:
        impurity, threshold = _find_best_bin_edge(sample, threshold, spread / REBIN_FACTOR)
    return ProjectionSplit(entropy - impurity, threshold, spread)


@jit_internal
def compute_softsign_bin(value: float, center: float, spread: float, n_bins: int) -> float:
    """Return the bin of ``value`` (0 if missing), before truncation to an integer.

    The bins have equal widths after the softsign transform, so they are narrowest at ``center`` and cover all reals.
    """
    offset = value - center
    code = 1 + 0.5 * n_bins * (1 + offset / (spread + abs(offset)))
    return min(code, n_bins) if code == code else 0.0 if value != value else n_bins if offset > 0 else 1.0


@jit_internal
def compute_softsign_edge(code: int, center: float, spread: float, n_bins: int) -> float:
    """Return the upper edge of bin ``code`` of `compute_softsign_bin`."""
    softsign = 2 * code / n_bins - 1
    return center + spread * softsign / (1 - abs(softsign))


@jit_internal
def _find_best_bin_edge(sample: NodeSample, center: float, spread: float) -> tuple[float, float]:
    """Bin the projections around ``center``. Return the lowest weighted entropy of a split, and its threshold."""
    histogram, bins, projections = sample.histogram, sample.bins, sample.projections
    n_bins = int(min(MAX_SAMPLE_BINS, 8.1 + sum_counts(sample.totals) / 4))
    center += 1e-6 * spread  # An integer projection can equal the mean, and rounding errors must not decide its bin.
    for i in range(len(projections)):
        bins[i] = np.uint32(compute_softsign_bin(projections[i], center, spread, n_bins))
    for code in range(n_bins + 1):
        for k in range(histogram.shape[1]):
            histogram[code, k] = 0.0
    for i in range(len(projections)):
        histogram[bins[i], sample.classes[i]] += sample.weights[i]
    impurity, last_left, missing_left = scan_sample_histogram(
        histogram[: n_bins + 1], sample.totals, sample.left_counts
    )
    for k in range(histogram.shape[1]):
        sample.left_counts[k] = 0.0
        for code in range(1 - missing_left, last_left + 1):
            sample.left_counts[k] += histogram[code, k]
    return impurity, compute_softsign_edge(last_left, center, spread, n_bins)


@jit_internal
def scan_sample_histogram(histogram: np.ndarray, totals: np.ndarray, left_counts: np.ndarray) -> tuple[float, int, int]:
    """Return the weighted entropy of the best split, its last left bin, and 1 if missing values go left.

    Unlike `find_best_threshold`, it updates only nonzero counts, because a sample with many classes is sparse.
    """
    best_impurity, best_bin, best_missing_left = np.inf, 1, 0
    weight = sum_counts(totals)
    for missing_left in range(1 + (sum_counts(histogram[0]) > 0)):
        term_sum = left_weight = 0.0
        for k in range(len(totals)):
            left_counts[k] = 0.0
            term_sum += xlogx(totals[k])
        for code in range(1 - missing_left, len(histogram) - 1):
            previous_left_weight = left_weight
            for k in range(len(totals)):
                count = histogram[code, k]
                if count:
                    term_sum -= xlogx(left_counts[k]) + xlogx(totals[k] - left_counts[k])
                    left_counts[k], left_weight = left_counts[k] + count, left_weight + count
                    term_sum += xlogx(left_counts[k]) + xlogx(totals[k] - left_counts[k])
            if code and (left_weight > previous_left_weight or best_impurity == np.inf):
                impurity = xlogx(left_weight) + xlogx(weight - left_weight) - term_sum
                if impurity < best_impurity - 1e-6:
                    best_impurity, best_bin, best_missing_left = impurity, code, missing_left
    return best_impurity, best_bin, best_missing_left


@jit_internal
def compute_weighted_entropy(counts: np.ndarray) -> float:
    """Return the entropy of the class ``counts``, in bits, multiplied by their sum."""
    entropy = xlogx(sum_counts(counts))
    for count in counts:
        entropy -= xlogx(count)
    return entropy

"""The search for a rule on one feature, in the histogram of all rows."""

import numpy as np

from treelearn.data.weights import take_weights
from treelearn.training.certain_rules.candidates import (
    HIGH_VALUES,
    LOW_VALUES,
    MIN_ERROR_FRACTIONS,
    ONE_BIN,
    CandidateCondition,
    CandidateRule,
    RootBins,
    select_highest,
)
from treelearn.training.certain_rules.residuals import Residuals
from treelearn.training.constants import SIGNIFICANCE_MARGIN_BITS
from treelearn.training.grower.grow import build_histogram

MIN_PEAK_ROWS = 5


def propose_single_feature_rules(residuals: Residuals, bins: RootBins) -> list[CandidateRule]:
    """Return the significantly pure categories, missing values and runs of ordered bins that have the most errors."""
    backend = residuals.backend
    is_pure = np.count_nonzero(bins.counts, axis=0) == 1
    classes = np.where(is_pure | _find_peaks(bins, backend.data.has_multiple_values), bins.counts.argmax(axis=0), -1)
    is_continued = bins.is_ordered[:-1] & (np.diff(bins.features) == 0) & (np.diff(classes) == 0)
    run_starts = np.flatnonzero(np.append(True, ~is_continued))
    run_classes, run_sizes = classes[run_starts], np.add.reduceat(bins.counts.sum(axis=0), run_starts)
    run_bits = np.where(run_classes >= 0, run_sizes * residuals.class_bits[run_classes], 0)
    is_significant = run_bits > bins.description_bits[bins.features[run_starts]] + SIGNIFICANCE_MARGIN_BITS
    if not is_significant.any():
        return []
    error_rows = residuals.find_error_rows()
    error_weights = take_weights(backend.dataset.weights, error_rows)
    errors = build_histogram(backend.data, error_rows, error_weights, len(bins.counts), backend.threads).sum(axis=0)
    run_errors = np.add.reduceat(errors[bins.indices], run_starts) / backend.duplicates.weight_per_observation
    is_significant &= run_errors >= MIN_ERROR_FRACTIONS[1] * run_sizes
    last_codes = bins.codes[np.append(run_starts[1:], 0) - 1]
    rules = []
    for run in select_highest(run_errors * is_significant).tolist():
        start = run_starts[run]
        first_code = int(bins.codes[start])
        conditions = tuple(
            CandidateCondition(
                feature=int(bins.features[start]),
                direction=direction,
                first_code=first_code,
                code_count=int(last_codes[run]) - first_code + 1,
            )
            for direction in ((LOW_VALUES, HIGH_VALUES) if bins.is_ordered[start] else (ONE_BIN, ONE_BIN))
        )
        rules.append(CandidateRule(class_index=int(classes[start]), conditions=conditions))
    return rules


def _find_peaks(bins: RootBins, has_multiple_values: np.ndarray) -> np.ndarray:
    """Return a mask of the bins of several values whose majority class is significantly rarer in both adjacent bins.

    Such a bin can hold one repeated value that is pure, with fewer rows of other values.
    """
    sizes, top_counts = bins.counts.sum(axis=0), bins.counts.max(axis=0)
    is_peak = bins.is_ordered & has_multiple_values[bins.features, bins.codes] & (2 * top_counts > sizes)
    is_peak &= top_counts > MIN_PEAK_ROWS
    indices = np.flatnonzero(is_peak)
    classes, features = bins.counts[:, indices].argmax(axis=0), bins.features[indices]
    neighbors = (indices + np.array([[-1], [1]])) % len(sizes)
    is_adjacent = bins.is_ordered[neighbors] & (bins.features[neighbors] == features)
    neighbor_rates = ((bins.counts[classes, neighbors] + 1) / (sizes[neighbors] + 2) * is_adjacent).max(axis=0)
    rates, neighbor_rates = (top_counts[indices] / sizes[indices]).clip(max=1 - 1e-9), neighbor_rates.clip(1e-9)
    divergences = rates * np.log2(rates / neighbor_rates) + (1 - rates) * np.log2((1 - rates) / (1 - neighbor_rates))
    pure_fractions = (rates - neighbor_rates) / (1 - neighbor_rates)  # If the other values have the neighbors' rate.
    is_peak[indices] = (pure_fractions > 0.5) & (sizes[indices] * divergences > bins.description_bits[features])
    return np.asarray(is_peak)

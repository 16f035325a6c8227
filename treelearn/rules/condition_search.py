"""Search for the best condition on each column, in the histogram of the rows that a partial rule covers."""

from typing import NamedTuple

import numpy as np

from treelearn.histogram.criteria import xlogx
from treelearn.histogram.sorting import SortBuffers, radix_sort
from treelearn.model.probabilities import compute_wilson_bound
from treelearn.runtime.jit import jit_internal, jit_no_alloc

# The order in which a column's bins are added to a condition. BY_RATE is by descending rate of the target class.
ASCENDING, DESCENDING, BY_RATE, EXCLUDED = range(4)
# Objectives: complete a rule that meets all constraints, maximize significance, or maximize the true positives in
# excess of the partial rule's rate, which favors coverage.
COMPLETE, SIGNIFICANCE, COVERAGE = range(3)
N_OBJECTIVES = 3

BEST_CONDITION_DTYPE = np.dtype(
    [
        ("score", np.float64),
        ("scan_order", np.int64),
        ("boundary", np.float64),  # The last bin included; for BY_RATE, the minimum rate; NaN for missing values only.
        ("includes_missing", np.bool_),
        ("description_bits", np.float64),
    ],
    align=True,
)

SIGNIFICANCE_MARGIN_BITS = 5.0  # A rule's log-likelihood ratio must exceed its description length by this margin.
MAX_THRESHOLD_BITS = 4.0  # Adjacent thresholds select nearly the same rows, so they count as few independent trials.
MIN_MARGINAL_PRECISION_RATIO = 1 / 3  # Rows extend a rule only if their precision is this fraction of `min_precision`.
OPTIMISM_SCALE = 0.38  # The selection bias of a rule's precision, in standard errors per sqrt(description bits).


class RuleConstraints(NamedTuple):
    """The constraints on a complete rule. Counts are in independent observations."""

    min_precision: float
    min_rows: float
    base_rate: float  # The rate of the target class among the rows that no earlier rule covers.
    description_bits: float  # The description length of the conditions so far, and of the next condition's column.


@jit_internal
def _compute_precision_bound(positives: float, n_rows: float, description_bits: float) -> float:
    """Return the lower score bound (Wilson, 1927), with a z that grows with the size of the search space."""
    return compute_wilson_bound(positives, n_rows, -OPTIMISM_SCALE * np.sqrt(description_bits))


@jit_internal
def _compute_log_likelihood_ratio(positives: float, n_rows: float, base_rate: float) -> float:
    """Return the binomial log-likelihood ratio, in bits, of the rule's observed rate against `base_rate`."""
    log_likelihood = xlogx(positives) + xlogx(n_rows - positives) - xlogx(n_rows)
    return log_likelihood - positives * np.log2(base_rate) - (n_rows - positives) * np.log2(1 - base_rate)


@jit_internal
def _update_best_conditions(
    best: np.ndarray,
    positives: float,
    n_rows: float,
    parent_rate: float,
    constraints: RuleConstraints,
    scan_order: int,
    boundary: float,
    includes_missing: bool,
    description_bits: float,
) -> None:
    """Store a candidate condition in `best[objective]` for each objective whose score it improves."""
    if n_rows < constraints.min_rows or not positives > parent_rate * n_rows + 1e-9:
        return
    excess_positives = positives - parent_rate * n_rows
    for objective in range(N_OBJECTIVES):
        if objective == COMPLETE:
            score = positives - MIN_MARGINAL_PRECISION_RATIO * constraints.min_precision * n_rows
            if positives < constraints.min_precision * n_rows or score <= best[objective].score:
                continue
            total_bits = constraints.description_bits + description_bits
            min_ratio = total_bits + SIGNIFICANCE_MARGIN_BITS
            if (
                _compute_precision_bound(positives, n_rows, total_bits) < constraints.min_precision
                or _compute_log_likelihood_ratio(positives, n_rows, constraints.base_rate) < min_ratio
            ):
                continue
        else:
            score = excess_positives * excess_positives / n_rows if objective == SIGNIFICANCE else excess_positives
        if score > best[objective].score:
            record = best[objective]
            record.score, record.description_bits = score, description_bits
            record.scan_order, record.boundary, record.includes_missing = scan_order, boundary, includes_missing


@jit_no_alloc
def find_best_conditions(
    histogram: np.ndarray,
    bin_offsets: np.ndarray,
    bin_counts: np.ndarray,
    scan_orders: np.ndarray,
    constraints: RuleConstraints,
    sorter: SortBuffers,
    out: np.ndarray,
) -> None:
    """Fill `out[column, objective]` from a `histogram` of negatives (row 0) and positives (row 1). Bin 0 is missing."""
    for column in range(len(bin_offsets)):
        best, first_order = out[column], scan_orders[column]
        for objective in range(N_OBJECTIVES):
            best[objective].score = 0.0
        negatives, positives = histogram[0, bin_offsets[column] :], histogram[1, bin_offsets[column] :]
        missing_positives, missing_rows = positives[0], positives[0] + negatives[0]
        total_positives, total_rows = missing_positives, missing_rows
        n_nonempty = 0
        for code in range(1, bin_counts[column] if first_order != EXCLUDED else 0):
            if positives[code] + negatives[code] > 1e-9:
                total_positives += positives[code]
                total_rows = total_rows + positives[code] + negatives[code]
                sorter.items[n_nonempty] = code
                n_nonempty += 1
        if not n_nonempty:
            continue
        rate = total_positives / total_rows
        has_missing = missing_rows > 1e-9
        by_rate = first_order == BY_RATE
        if by_rate:
            for i in range(n_nonempty):
                code = sorter.items[i]
                sorter.values[i] = -(positives[code] + rate) / (positives[code] + negatives[code] + 1)
            radix_sort(sorter, n_nonempty)
        _update_best_conditions(
            best, missing_positives, missing_rows, rate, constraints, first_order, np.nan, has_missing, 0.0
        )
        for reverse in range(1 if by_rate else 2):
            order = first_order + reverse
            prefix_positives = prefix_rows = 0.0
            prefix_bits = 0.0 if by_rate else min(np.log2(n_nonempty), MAX_THRESHOLD_BITS)
            for i in range(n_nonempty):
                code = sorter.items[n_nonempty - 1 - i if reverse else i]
                prefix_positives += positives[code]
                prefix_rows = prefix_rows + positives[code] + negatives[code]
                if by_rate:  # log2 of the binomial coefficient C(n_nonempty, i + 1).
                    prefix_bits += np.log2((n_nonempty - i) / (i + 1))
                    if i + 1 < n_nonempty and sorter.values[i] == sorter.values[i + 1]:
                        continue
                boundary = -sorter.values[i] if by_rate else float(code)
                for add_missing in range(1 + has_missing):
                    n_positives = prefix_positives + add_missing * missing_positives
                    n_rows = prefix_rows + add_missing * missing_rows
                    bits = max(prefix_bits, 0.0) + add_missing
                    _update_best_conditions(
                        best, n_positives, n_rows, rate, constraints, order, boundary, add_missing > 0, bits
                    )


@jit_no_alloc
def estimate_precision(positives: float, n_rows: float, description_bits: float) -> float:
    """Return a rule's expected precision on new rows. This is the Python entry point of `_compute_precision_bound`."""
    return _compute_precision_bound(positives, n_rows, description_bits)

"""Optimal binning: selection of the best subset of cuts under constraints on bin count, size and trend."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from treelearn.histogram.information import compute_entropy
from treelearn.runtime.jit import jit_no_alloc

WOE_PSEUDOCOUNT = 0.5  # Added to both counts of a bin that lacks a class, so that its weight of evidence is finite.
MAX_CANDIDATE_EDGES = 150
TREND_SIGNS: dict[str | int, int] = {
    1: 1,
    -1: -1,
    "increasing": 1,
    "decreasing": -1,
}  # The sign of each monotonic trend.
# For each value of `monotonic`, the allowed patterns of event rates: (initial sign, whether it may reverse once).
TREND_PATTERNS: dict[str | int | None, tuple[tuple[int, bool], ...]] = {
    None: ((0, False),),
    "auto": ((1, False), (-1, False)),
    "peak": ((1, True),),
    "valley": ((-1, True),),
    **{name: ((sign, False),) for name, sign in TREND_SIGNS.items()},
}


class BinConstraints(NamedTuple):
    """The constraints on one column's intervals or category groups."""

    max_bins: int | None = None
    min_fraction: float = 0.0  # Of all rows, in each bin.
    monotonic: str | int | None = None  # A key of `TREND_PATTERNS`.


def compute_woe_and_iv(counts: np.ndarray, class_totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight of evidence, ln(fraction of non-events / fraction of events), and the information value.

    The last axis of ``counts`` is (non-events, events). Both results are 0 for an empty bin.
    """
    smoothed = counts + WOE_PSEUDOCOUNT * (counts == 0).any(axis=-1, keepdims=True)
    fractions = smoothed / np.maximum(class_totals, WOE_PSEUDOCOUNT)
    woe = np.log(fractions[..., 0] / fractions[..., 1]) * counts.any(axis=-1) + 0.0
    return woe, (fractions[..., 0] - fractions[..., 1]) * woe + 0.0


def select_constrained_cuts(counts: np.ndarray, class_totals: np.ndarray, constraints: BinConstraints) -> np.ndarray:
    """Return the indices of the cuts to keep, given the class ``counts`` of the intervals between all candidates.

    Dynamic programming maximizes the information value for two classes, and otherwise the information gain.
    ``class_totals`` includes the rows with missing or special values.
    """
    cumulative_counts = np.vstack([np.zeros(len(class_totals)), counts.cumsum(axis=0)])
    edges = np.arange(len(cumulative_counts))
    if len(edges) > MAX_CANDIDATE_EDGES:  # Keep only the edges at quantiles.
        cumulative_sizes = cumulative_counts.sum(axis=1)
        ranks = np.linspace(0, cumulative_sizes[-1], MAX_CANDIDATE_EDGES)[:-1]
        edges = np.unique([*np.searchsorted(cumulative_sizes, ranks).tolist(), len(counts)])
    bin_counts = (cumulative_counts[edges] - cumulative_counts[edges, None]).clip(0)  # Indexed [start, stop, class].
    sizes = bin_counts.sum(axis=2)
    n_rows = class_totals.sum()
    if len(class_totals) == 2:
        # The information value of a bin that lacks a class is undefined, so it counts as 0. Entropy only breaks ties.
        information_values = compute_woe_and_iv(bin_counts, class_totals)[1] * bin_counts.all(axis=2)
        scores = information_values - 1e-6 * sizes * compute_entropy(bin_counts) / n_rows
    else:  # With a single class, the score favors bins of equal size.
        scores = -sizes * (compute_entropy(bin_counts) if len(class_totals) > 2 else sizes / n_rows) / n_rows
    scores[(sizes == 0) | (sizes < constraints.min_fraction * n_rows - 1e-9)] = -np.inf
    event_rates = bin_counts[..., -1] / np.maximum(sizes, 1e-300)
    max_bins = min(constraints.max_bins or len(edges), len(edges) - 1, int(1 / max(constraints.min_fraction, 1e-9)))

    selected = np.empty(0, np.int64)
    best_score = -np.inf
    for sign, may_reverse in TREND_PATTERNS[constraints.monotonic]:
        shape = (max_bins, 2 if may_reverse else 1, *scores.shape)
        best_scores = np.full(shape, -np.inf)
        backpointers = np.zeros(shape, np.int32)
        _fill_score_table(scores, event_rates, sign, best_scores, backpointers)
        final_scores = best_scores[..., -1] - 1e-12 * np.arange(max_bins)[:, None, None]  # Ties go to fewer bins.
        if final_scores.max() > best_score:
            best_score = final_scores.max()
            n_cuts, phase, start = np.unravel_index(final_scores.argmax(), final_scores.shape)
            path = [len(edges) - 1]  # Edge indices, from last to first.
            for bin_index in range(n_cuts, 0, -1):
                path.append(int(start))
                phase, start = divmod(backpointers[bin_index, phase, start, path[-2]], len(edges))
            selected = edges[path[:0:-1]] - 1
    return selected


@jit_no_alloc
def _fill_score_table(
    scores: np.ndarray, event_rates: np.ndarray, sign: int, best_scores: np.ndarray, backpointers: np.ndarray
) -> None:
    """Set ``best_scores[n_cuts, phase, start, stop]``, the best total score if the last bin spans [start, stop).

    ``phase`` is 1 after the trend has reversed. ``backpointers`` gets ``phase * n_edges + start`` of the previous bin.
    """
    n_edges = len(scores)
    n_phases = best_scores.shape[1]
    for stop in range(n_edges):
        best_scores[0, 0, 0, stop] = scores[0, stop]
    for n_cuts in range(1, len(best_scores)):
        for state in range(n_phases * n_edges):
            previous_phase, previous_start = state // n_edges, state % n_edges
            for start in range(previous_start + 1, n_edges):
                if best_scores[n_cuts - 1, previous_phase, previous_start, start] == -np.inf:
                    continue
                for stop in range(start + 1, n_edges):
                    score = best_scores[n_cuts - 1, previous_phase, previous_start, start] + scores[start, stop]
                    change = sign * (event_rates[start, stop] - event_rates[previous_start, start])
                    phase = 0 if sign == 0 or (change > 0 and not previous_phase) else 1 if change < 0 else n_phases
                    if phase < n_phases and score > best_scores[n_cuts, phase, start, stop]:
                        best_scores[n_cuts, phase, start, stop] = score
                        backpointers[n_cuts, phase, start, stop] = state


def classify_trend(event_rates: np.ndarray) -> str:
    """Classify consecutive ``event_rates`` as flat, increasing, decreasing, peak, valley or mixed."""
    signs = np.sign(np.diff(event_rates))
    runs = tuple(int(sign) for sign, _ in groupby(signs[signs != 0]))
    return {(): "flat", (1,): "increasing", (-1,): "decreasing", (1, -1): "peak", (-1, 1): "valley"}.get(runs, "mixed")


def to_one_vs_rest(counts: np.ndarray, event_class: int | None) -> np.ndarray:
    """Reduce the last axis of ``counts`` from classes to (non-events, events), unless ``event_class`` is None."""
    if event_class is None:
        return counts
    return np.stack([counts.sum(axis=-1) - counts[..., event_class], counts[..., event_class]], axis=-1)

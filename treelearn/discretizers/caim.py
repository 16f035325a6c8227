"""CAIM discretization (Kurgan and Cios, 2004).

An interval's score is (count of its majority class)² / (its row count). The CAIM criterion is the mean score.
"""

from dataclasses import dataclass

import numpy as np

from treelearn.discretizers.method import DiscretizationMethod, compute_midpoint_cuts
from treelearn.histogram.block_search import accumulate_counts
from treelearn.histogram.reductions import sum_counts
from treelearn.runtime.jit import i64, jit_kernel

TOLERANCE = 1e-12


@jit_kernel
def _find_best_split(counts: np.ndarray, start: int, stop: int) -> tuple[int, float, float]:
    """Return the best split index in [start, stop), or 0 if none, and the total scores before and after the split."""
    class_totals, left_counts = np.zeros(counts.shape[1]), np.zeros(counts.shape[1])
    accumulate_counts(counts, start, stop, class_totals)
    n_rows = sum_counts(class_totals)
    unsplit_score = 0.0
    for count in class_totals:
        unsplit_score = max(unsplit_score, count * count / n_rows)
    best_index, best_score = 0, -np.inf
    for index in range(start + 1, stop):
        n_left = max_left = max_right = 0.0
        for k in range(len(left_counts)):
            left_counts[k] += counts[index - 1, k]
            n_left += left_counts[k]
            max_left, max_right = max(max_left, left_counts[k]), max(max_right, class_totals[k] - left_counts[k])
        score = max_left**2 / n_left + max_right**2 / (n_rows - n_left)
        if score > best_score + TOLERANCE * n_rows:
            best_index, best_score = index, score
    return best_index, unsplit_score, best_score


@jit_kernel
def _find_caim_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    edges = [i64(0), len(values)]
    splits = [_find_best_split(counts, edges[0], edges[1])]  # One per interval.
    starts_interval = np.zeros(len(values), np.bool_)
    score_sum = splits[0][1]
    previous_caim = 0.0
    while True:
        best_interval, best_gain = -1, -np.inf
        for interval, (index, unsplit_score, split_score) in enumerate(splits):
            if index and split_score - unsplit_score > best_gain + TOLERANCE * score_sum:
                best_interval, best_gain = interval, split_score - unsplit_score
        caim = (score_sum + best_gain) / (len(splits) + 1)
        if best_interval < 0 or (caim <= previous_caim and len(splits) >= counts.shape[1]):
            return compute_midpoint_cuts(values, starts_interval)
        index = splits[best_interval][0]
        score_sum += best_gain
        previous_caim = caim
        starts_interval[index] = True
        edges.insert(best_interval + 1, index)
        splits[best_interval] = _find_best_split(counts, edges[best_interval], index)
        splits.insert(best_interval + 1, _find_best_split(counts, index, edges[best_interval + 2]))


@dataclass(frozen=True)
class CAIM(DiscretizationMethod):
    """Class-attribute interdependence maximization (Kurgan and Cios, 2004).

    It has no parameters, and produces about one interval per class.
    """

    run_kernel = _find_caim_cuts

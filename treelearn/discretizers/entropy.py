"""Top-down discretization by recursive binary splits of maximum information gain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treelearn.data.validation import check_integer, check_number
from treelearn.discretizers.method import DiscretizationMethod, compute_midpoint_cuts
from treelearn.histogram.block_search import compute_block_prefix_sums, find_best_entropy_cut
from treelearn.histogram.criteria import ENTROPY, compute_weighted_impurity
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.threshold_search import GAIN_TOLERANCE
from treelearn.runtime.jit import jit_internal, jit_kernel


@jit_internal
def _compute_mdl_penalty(split_counts: np.ndarray, weights: np.ndarray) -> float:
    """Return the description length of a cut, in bits (Fayyad and Irani, 1993).

    The rows of ``split_counts`` are the class counts of the interval, its left side and its right side.
    """
    bits = np.log2(max(sum_counts(split_counts[0]) - 1, 1.0))
    for row in range(3):
        n_classes = 0
        for count in split_counts[row]:
            n_classes += count > 0
        entropy_term = (
            n_classes * compute_weighted_impurity(split_counts[row], weights, ENTROPY) / sum_counts(split_counts[row])
        )
        if row == 0:
            bits += n_classes * np.log2(3.0) + np.log2(1 - 2 * 3.0 ** -float(n_classes)) - entropy_term
        else:
            bits += entropy_term
    return bits


@jit_kernel
def _find_entropy_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    max_intervals, max_depth, min_rows, min_gain, use_mdl = parameters
    starts_interval = np.zeros(len(values), np.bool_)
    weights = np.ones(counts.shape[1])
    cumulative_counts = compute_block_prefix_sums(counts)
    # Pending splits as (index, start, stop, depth). The first is a dummy at index 0, with all rows on its right.
    pending, gains = np.empty((len(values), 4), np.int64), np.empty(len(values))
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, len(values), 0
    n_pending = 1
    n_intervals = 0
    while n_pending:
        best = n_pending = n_pending - 1
        # Best-first order matters only if max_intervals can be reached; otherwise the last pending split is taken.
        for other in range(n_pending if max_intervals < len(values) else 0):
            if gains[other] > gains[best] or (gains[other] == gains[best] and pending[other, 0] < pending[best, 0]):
                best = other
        split_index, parent_start, parent_stop, depth = pending[best]
        gains[best] = gains[n_pending]
        for field in range(4):
            pending[best, field] = pending[n_pending, field]
        starts_interval[split_index] = True
        n_intervals += 1
        if n_intervals >= max_intervals:
            break
        for start, stop in ((parent_start, split_index), (split_index, parent_stop)):
            if stop - start < 2 or depth >= max_depth:
                continue
            index, split_counts = find_best_entropy_cut(counts, cumulative_counts, start, stop, min_rows)
            gain = compute_weighted_impurity(split_counts[0], weights, ENTROPY) - compute_weighted_impurity(
                split_counts[1], weights, ENTROPY
            )
            gain -= compute_weighted_impurity(split_counts[2], weights, ENTROPY)
            if (
                index
                and gain > (min_gain + GAIN_TOLERANCE) * sum_counts(split_counts[0])
                and not (use_mdl and gain <= _compute_mdl_penalty(split_counts, weights))
            ):
                gains[n_pending] = gain
                split = pending[n_pending]
                split[0], split[1], split[2], split[3] = index, start, stop, depth + 1
                n_pending += 1
    return compute_midpoint_cuts(values, starts_interval)


@dataclass(frozen=True)
class Binary(DiscretizationMethod):
    """The single cut with the highest information gain. It has no parameters."""

    run_kernel = _find_entropy_cuts

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return 2, 1, 0, 0, False


@dataclass(frozen=True)
class Entropy(DiscretizationMethod):
    """Recursive entropy splitting. The interval with the largest row count times information gain is split first.

    Parameters
    ----------
    max_intervals : int or None, default=8
        The maximum number of intervals. None means no limit.
    max_depth : int or None, default=None
        The maximum recursion depth. None means no limit.
    min_rows : float, default=0
        The minimum total sample weight of an interval.
    min_gain : float, default=0
        A cut's information gain must exceed this, in bits per row of the interval that it splits.
    """

    max_intervals: int | None = 8
    max_depth: int | None = None
    min_rows: float = 0
    min_gain: float = 0
    run_kernel = _find_entropy_cuts

    def __post_init__(self) -> None:
        check_integer("max_intervals", self.max_intervals, 1, allow_none=True)
        check_integer("max_depth", self.max_depth, 1, allow_none=True)
        check_number("min_rows", self.min_rows, 0)
        check_number("min_gain", self.min_gain, 0)

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return self.max_intervals or np.inf, self.max_depth or np.inf, self.min_rows, self.min_gain, False


@dataclass(frozen=True)
class MDLP(DiscretizationMethod):
    """Recursive entropy splitting with the minimum description length stopping criterion (Fayyad and Irani, 1993).

    Parameters
    ----------
    max_intervals : int or None, default=None
        The maximum number of intervals. None means no limit.
    max_depth : int or None, default=None
        The maximum recursion depth. None means no limit.
    """

    max_intervals: int | None = None
    max_depth: int | None = None
    run_kernel = _find_entropy_cuts

    def __post_init__(self) -> None:
        check_integer("max_intervals", self.max_intervals, 1, allow_none=True)
        check_integer("max_depth", self.max_depth, 1, allow_none=True)

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return self.max_intervals or np.inf, self.max_depth or np.inf, 0, 0, True

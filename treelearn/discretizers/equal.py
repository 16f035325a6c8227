"""Equal-width and equal-frequency binning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treelearn.data.validation import check_integer
from treelearn.discretizers.method import DiscretizationMethod, compute_midpoint_cuts
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.thresholds import remove_rounding_error
from treelearn.runtime.jit import jit_internal, jit_kernel

MAX_BIN_COUNT = 1_000_000


@jit_internal
def find_finite_range(values: np.ndarray) -> tuple[int, int]:
    """Return the first and the last index at which the sorted, distinct ``values`` are finite."""
    return int(values[0] == -np.inf), len(values) - 1 - int(values[-1] == np.inf)


@jit_kernel
def _find_equal_width_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    n_bins = int(parameters[0])
    first, last = find_finite_range(values)
    low, high = values[first], values[last]
    cuts = np.empty(n_bins)
    n_cuts = 0
    for bin_index in range(1, n_bins if first < last else 0):
        cut = max(
            low, remove_rounding_error(low + bin_index * (high / n_bins - low / n_bins), max(abs(low), abs(high)))
        )
        if cut < high and (n_cuts == 0 or cut > cuts[n_cuts - 1]):
            cuts[n_cuts] = cut
            n_cuts += 1
    return cuts[:n_cuts].copy()


@jit_kernel
def _find_equal_frequency_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    n_bins = int(parameters[0])
    n_rows = sum_counts(counts.ravel())
    starts_interval = np.zeros(len(values), np.bool_)
    index = 1
    n_below = sum_counts(counts[0])
    for bin_index in range(1, n_bins):
        # Advance while that brings n_below closer to bin_index * n_rows / n_bins.
        while index + 1 < len(values) and (2 * n_below + sum_counts(counts[index])) * n_bins < 2 * bin_index * n_rows:
            n_below += sum_counts(counts[index])
            index += 1
        starts_interval[index] = True
    return compute_midpoint_cuts(values, starts_interval)


@dataclass(frozen=True)
class BinCountMethod(DiscretizationMethod):
    """Base class of the unsupervised methods that take the number of bins as a parameter."""

    n_bins: int = 5
    supervised = False

    def __post_init__(self) -> None:
        check_integer("n_bins", self.n_bins, 1, MAX_BIN_COUNT)

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return (self.n_bins,)


class EqualWidth(BinCountMethod):
    """Bins of equal width between the minimum and the maximum finite value.

    Parameters
    ----------
    n_bins : int, default=5
        The number of bins. Empty bins are kept.
    """

    run_kernel = _find_equal_width_cuts


class EqualFrequency(BinCountMethod):
    """Bins of approximately equal total sample weight.

    Parameters
    ----------
    n_bins : int, default=5
        The number of bins. Equal values are never separated, so ties can result in fewer bins.
    """

    run_kernel = _find_equal_frequency_cuts

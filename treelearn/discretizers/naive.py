"""Discretization at class changes, in one pass over the sorted values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treelearn.data.validation import check_number
from treelearn.discretizers.merging import have_same_pure_class
from treelearn.discretizers.method import DiscretizationMethod, compute_midpoint_cuts
from treelearn.histogram.reductions import find_argmax, sum_counts
from treelearn.runtime.jit import jit_kernel


@jit_kernel
def _find_class_change_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    min_rows, min_majority = parameters
    starts_interval = np.zeros(len(values), np.bool_)
    if not min_rows and not min_majority:
        for index in range(1, len(values)):
            starts_interval[index] = not have_same_pure_class(counts[index - 1], counts[index])
        return compute_midpoint_cuts(values, starts_interval)
    interval_counts = np.zeros(counts.shape[1])
    start = 0
    previous_majority = -1
    for index in range(len(values)):
        for k in range(len(interval_counts)):
            interval_counts[k] += counts[index, k]
        majority = find_argmax(interval_counts)
        has_min_size = sum_counts(interval_counts) >= min_rows and interval_counts[majority] >= min_majority
        if index + 1 == len(values) or (has_min_size and find_argmax(counts[index + 1]) != majority):
            starts_interval[start] = majority != previous_majority
            start = index + 1
            previous_majority = majority
            interval_counts.fill(0.0)
    return compute_midpoint_cuts(values, starts_interval)


@dataclass(frozen=True)
class Naive(DiscretizationMethod):
    """Cut wherever the class changes. With ``min_rows=0`` this overfits the training rows.

    Parameters
    ----------
    min_rows : float, default=0
        An interval is extended until it has this total sample weight. If it is positive, adjacent intervals with the
        same majority class are then merged.
    """

    min_rows: float = 0
    run_kernel = _find_class_change_cuts

    def __post_init__(self) -> None:
        check_number("min_rows", self.min_rows, 0)

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return self.min_rows, 0


@dataclass(frozen=True)
class OneR(DiscretizationMethod):
    """The discretization of the 1R algorithm (Holte, 1993).

    Parameters
    ----------
    min_majority : float, default=6
        An interval is extended until its majority class has this total sample weight.
    """

    min_majority: float = 6
    run_kernel = _find_class_change_cuts

    def __post_init__(self) -> None:
        check_number("min_majority", self.min_majority, 0, exclude_minimum=True)

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return 0, self.min_majority

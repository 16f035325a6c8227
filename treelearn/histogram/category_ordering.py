"""Ordering categories so that a threshold search over the order finds a good subset split."""

import numpy as np

from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.sorting import SortBuffers, radix_sort
from treelearn.runtime.jit import jit_no_alloc

POWER_ITERATIONS = 4


@jit_no_alloc
def order_categories(counts: np.ndarray, totals: np.ndarray, axis: np.ndarray, sort_buffers: SortBuffers) -> None:
    """Sort the categories of ``counts`` (categories x classes) along the first correspondence analysis axis.

    For two classes this is the order of the class rate, in which the optimal subset is a prefix (Breiman et al.,
    1984). The permutation is stored in ``sort_buffers.items``; ``axis`` is a scratch buffer with one element per class.
    """
    n_categories, n_classes = len(counts), len(axis)
    projections = sort_buffers.values
    total_weight = sum_counts(totals)
    for k in range(n_classes):
        axis[k] = k
    if n_classes > 2:  # Initialize the axis with the category that has the largest chi-square statistic.
        max_chi_square = -1.0
        for i in range(n_categories):
            weight = sum_counts(counts[i])
            chi_square = 0.0
            for k in range(n_classes):
                expected = weight * totals[k] / total_weight
                chi_square += (counts[i, k] - expected) ** 2 / max(expected, 1e-300)
            if chi_square > max_chi_square:
                max_chi_square = chi_square
                for k in range(n_classes):
                    axis[k] = counts[i, k] / max(totals[k], 1e-300) - weight / total_weight
    for iteration in range(1 + POWER_ITERATIONS if n_classes > 2 else 1):
        if iteration:
            for k in range(n_classes):
                axis[k] = 0.0
            for i in range(n_categories):
                for k in range(n_classes):
                    axis[k] += counts[i, k] * projections[i]
            mean = sum_counts(axis) / total_weight
            for k in range(n_classes):
                axis[k] = axis[k] / max(totals[k], 1e-300) - mean
        for i in range(n_categories):
            weight = dot_product = 0.0
            for k in range(n_classes):
                weight += counts[i, k]
                dot_product += counts[i, k] * axis[k]
            projections[i], sort_buffers.items[i] = dot_product / weight, i
    radix_sort(sort_buffers, n_categories)

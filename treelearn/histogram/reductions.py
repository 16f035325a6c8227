"""Vector reductions for kernels."""

import numpy as np

from treelearn.runtime.jit import jit_internal


@jit_internal
def sum_counts(counts: np.ndarray) -> float:
    """Return the sum of a vector. This loop compiles much faster than ``ndarray.sum``."""
    weight = 0.0
    for k in range(len(counts)):
        weight += counts[k]
    return weight


@jit_internal
def find_argmax(values: np.ndarray) -> int:
    """Return the index of the first maximum of a vector."""
    best_index = 0
    for i in range(1, len(values)):
        if values[i] > values[best_index]:
            best_index = i
    return best_index

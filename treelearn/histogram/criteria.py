"""The split criteria: information gain, gain ratio and Gini gain.

Kernels cannot dispatch on classes, so a criterion is an integer code, on which only this module branches.
Entropy is in bits. A *weighted impurity* is multiplied by the node's total weight.
"""

import numpy as np

from treelearn.histogram.information import compute_entropy
from treelearn.runtime.jit import jit_internal

ENTROPY, GINI, GAIN_RATIO = range(3)
CRITERIA = {"entropy": ENTROPY, "gain_ratio": GAIN_RATIO, "gini": GINI}  # By the value of the parameter ``criterion``.

_INTEGERS = np.arange(8192.0)
_XLOGX_TABLE = _INTEGERS * np.log2(np.maximum(_INTEGERS, 1))


@jit_internal
def xlogx(count: float) -> float:
    """Return ``count * log2(count)``, or 0 if ``count <= 0``. Small integers use a lookup table."""
    if count < len(_XLOGX_TABLE):
        if count <= 0:
            return 0.0
        index = np.uint32(count)
        if index == count:
            return _XLOGX_TABLE[index]
    return count * np.log2(count)


@jit_internal
def compute_class_term(count: float, criterion: int) -> float:
    """Return the term that one class contributes to ``term_sum`` in `compute_impurity_from_terms`."""
    return count * count if criterion == GINI else xlogx(count)


@jit_internal
def compute_impurity_from_terms(weight: float, term_sum: float, criterion: int) -> float:
    """Return the weighted impurity of a node, given its total weight and the sum of its class terms."""
    if criterion == GINI:
        return weight - term_sum / weight if weight > 0 else 0.0
    return xlogx(weight) - term_sum


@jit_internal
def compute_weighted_impurity(counts: np.ndarray, class_weights: np.ndarray, criterion: int) -> float:
    """Return the weighted impurity of the class counts ``counts * class_weights``."""
    weight = term_sum = 0.0
    for k in range(len(counts)):
        weight += counts[k] * class_weights[k]
        term_sum += compute_class_term(counts[k] * class_weights[k], criterion)
    return compute_impurity_from_terms(weight, term_sum, criterion)


@jit_internal
def is_measured_in_bits(criterion: int) -> bool:
    """Return whether the impurity is the entropy, so that bounds and bonuses in bits apply to it directly."""
    return criterion != GINI


@jit_internal
def convert_gain_to_bits(
    gain: float, parent_impurity: float, n_classes: int, n_observations: float, criterion: int
) -> float:
    """Return a decrease in weighted impurity in bits, the unit of the MDL penalty.

    A Gini gain is scaled to a chi-square statistic (Light and Margolin, 1971), which is about twice the gain in nats.
    """
    if criterion == GINI and parent_impurity > 0:
        return gain * ((n_classes - 1) * n_observations / parent_impurity / np.log(4))
    return gain


@jit_internal
def is_gain_normalized(criterion: int) -> bool:
    """Return whether features are compared by their gain divided by the split information (Quinlan, 1993)."""
    return criterion == GAIN_RATIO


def compute_weighted_impurities(counts: np.ndarray, criterion: int) -> np.ndarray:
    """Return the weighted impurity of the class counts along the last axis, for callers outside the kernels."""
    weights = counts.sum(axis=-1)
    if criterion == GINI:  # Repeats `compute_impurity_from_terms`, which takes only scalars.
        return weights - (counts**2).sum(axis=-1) / np.maximum(weights, 1e-300)
    return weights * compute_entropy(counts)


def get_impurity_name(criterion: int) -> str:
    """Return the name of the impurity that ``criterion`` minimizes."""
    return "gini" if criterion == GINI else "entropy"

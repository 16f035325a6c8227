"""Probability estimates and confidence intervals from class counts."""

from statistics import NormalDist

import numpy as np

from treelearn.model.tree import Tree
from treelearn.runtime.jit import jit_internal

DEFAULT_SHRINKAGE = 8.0
MIN_CLASS_OBSERVATIONS = 3  # With fewer, a fold that tests a row of the class trains on at most one other row of it.
PARENT_PSEUDOCOUNT = 0.5  # The weight of the parent's estimate in a child's, which keeps every probability positive.
MAX_TOTAL_PSEUDOCOUNT = 3.0  # Over all classes. One per class would outweigh the rows of a leaf if there are many.


def compute_default_pseudocount(n_classes: int) -> float:
    """Return the value of ``alpha="auto"``: 1 for up to three classes, and 3 / n_classes for more."""
    return min(1.0, MAX_TOTAL_PSEUDOCOUNT / n_classes)


def apply_laplace_smoothing(counts: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    """Return (n_c + alpha) / (N + alpha * K) for each row of `counts`; a uniform distribution where that is 0 / 0."""
    smoothed = counts + (alpha or ~counts.any(axis=1, keepdims=True))
    return smoothed / smoothed.sum(axis=1, keepdims=True)


def apply_hierarchical_shrinkage(tree: Tree, counts: np.ndarray, shrinkage: float) -> np.ndarray:
    """Return node probabilities under hierarchical shrinkage (Agarwal et al., 2022).

    The change in class frequencies from a parent of weight N to its child is scaled by N / (N + shrinkage).
    The majority class of each node remains its most probable class.
    """
    totals = counts.sum(axis=1, keepdims=True)
    frequencies = apply_laplace_smoothing(counts, 0)
    baseline = apply_laplace_smoothing(counts)
    shrunk, smoothed = baseline.copy(), baseline.copy()
    all_parents = tree.parents
    for level in tree.levels[1:]:
        parents = all_parents[level]
        change = frequencies[level] - frequencies[parents]
        shrunk[level] = shrunk[parents] + change * totals[parents] / (totals[parents] + shrinkage)
        pooled = totals[level] * shrunk[level].clip(0) + PARENT_PSEUDOCOUNT * smoothed[parents]
        smoothed[level] = pooled / pooled.sum(axis=1, keepdims=True)
    # Where another class now exceeds the majority class, interpolate toward the Laplace estimate until it does not.
    nodes = np.arange(len(counts))
    majority = counts.argmax(axis=1)
    excess = smoothed - smoothed[nodes, majority, None]
    margin = baseline[nodes, majority, None] - baseline
    weight = np.divide(excess, excess + margin, out=np.zeros_like(excess), where=excess > 0).max(axis=1, keepdims=True)
    weight = np.where(weight > 0, weight + 0.01 * (1 - weight), 0)
    return (smoothed * (1 - weight) + baseline * weight).clip(np.finfo(float).tiny)


def find_common_classes(class_counts: np.ndarray, weight_per_observation: float) -> np.ndarray:
    """Return a mask of the classes with at least `MIN_CLASS_OBSERVATIONS`."""
    return np.asarray((class_counts / weight_per_observation).round() >= MIN_CLASS_OBSERVATIONS)


def find_rarest_class(class_counts: np.ndarray, weight_per_observation: float = 1.0) -> int:
    """Return the index of the smallest positive count; on a tie, the last such index.

    A class below `MIN_CLASS_OBSERVATIONS` is often a mistyped label, so it is skipped if two larger classes exist.
    """
    is_common = find_common_classes(class_counts, weight_per_observation)
    counts = np.where(is_common if is_common.sum() > 1 else class_counts > 0, class_counts, np.inf)
    return len(counts) - 1 - int(counts[::-1].argmin())


def _compute_wilson_bound[Count: (float, np.ndarray)](successes: Count, trials: Count, z: float) -> Count:
    """Return a bound of the score interval for a proportion (Wilson, 1927): upper if ``z > 0``, lower if ``z < 0``."""
    variance = np.maximum(successes * (1 - np.divide(successes, trials)), 0.0)
    return (successes + z * z / 2 + z * np.sqrt(variance + z * z / 4)) / (trials + z * z)


compute_wilson_bound = jit_internal(_compute_wilson_bound)  # For kernels.


def compute_wilson_interval[Count: (float, np.ndarray)](
    successes: Count, trials: Count, level: float = 0.95
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of the score interval for a proportion (Wilson, 1927); NaN where `trials` is 0."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        rate = np.divide(successes, trials)
        lower = _compute_wilson_bound(successes, trials, -z)
        upper = _compute_wilson_bound(successes, trials, z)
    return np.clip(lower, 0, rate), np.clip(upper, rate, 1)

"""Entropy and information gain of class counts, in bits, for callers outside the kernels."""

import numpy as np


def compute_entropy(counts: np.ndarray) -> np.ndarray:
    """Return the entropy of the class counts along the last axis (0 where all counts are 0)."""
    probabilities = counts / np.maximum(counts.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
    return 0.0 - (probabilities * np.log2(np.where(probabilities > 0, probabilities, 1))).sum(axis=-1)


def compute_conditional_entropy(branch_counts: np.ndarray) -> float:
    """Return the entropy of the class given the branch. ``branch_counts`` is branches x classes."""
    weights = branch_counts.sum(axis=1)
    return float(weights @ compute_entropy(branch_counts) / weights.sum()) if weights.any() else 0.0


def compute_information_gain(branch_counts: np.ndarray) -> float:
    """Return the information gain of a split (Quinlan, 1986). ``branch_counts`` is branches x classes."""
    return max(float(compute_entropy(branch_counts.sum(axis=0))) - compute_conditional_entropy(branch_counts), 0.0)

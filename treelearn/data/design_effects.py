"""Conversion of weighted class counts to independent observations, for significance tests."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import DuplicateAnalysis, UniqueRows

# A smaller design effect is ignored, so that a few rows that are equal by chance leave a statistic unchanged.
MIN_DESIGN_EFFECT = 1.1


class SamplingDesign(NamedTuple):
    """How much weight makes one independent observation.

    Scaling a class does not affect its independence of a feature, so each class has its own scale. Weights that depend
    on the class, as oversampling makes them, then cancel.
    """

    duplicates: DuplicateAnalysis
    class_units: np.ndarray  # Per class, the weight of a typical observation.
    class_scales: np.ndarray  # Per class, the observations per unit of weight, allowing for correlation within groups.
    kish_units: np.ndarray  # Per class, the weight divided by Kish's effective number of rows, with no weight capped.


def estimate_sampling_design(dataset: Dataset, sample: UniqueRows, total_weight: float) -> SamplingDesign:
    """Estimate the design from ``sample``, which indexes ``dataset`` and represents rows of ``total_weight``."""
    if (
        not len(dataset.groups)
        and dataset.duplicates.replication_factors.max() <= 1
        and (sample.weight_moments == 1).all()
    ):
        ones = np.ones(dataset.n_classes)  # Each row is one observation.
        return SamplingDesign(duplicates=dataset.duplicates, class_units=ones, class_scales=ones, kish_units=ones)
    labels, weights = dataset.labels[sample.rows], sample.weights
    units = compute_observation_weights(dataset.duplicates, sample, labels)
    class_units = np.ones(dataset.n_classes)
    if (units != 1).any():
        # The weight divided by Kish's effective sample size. Weights are capped at the median of their class, because
        # larger ones inflate only the statistics of the splits that they reach, which are corrected one by one.
        class_sizes = np.bincount(labels)
        median_ranks = class_sizes.cumsum() - (class_sizes + 1) // 2
        capped_units = np.minimum(units, units[np.lexsort((units, labels))][median_ranks[labels]])
        capped_weights = weights / units * capped_units
        class_units[:] = np.average(capped_units, weights=capped_weights)
        class_weights = np.bincount(labels, capped_weights, dataset.n_classes)
        square_sums = np.bincount(labels, capped_weights * capped_units, dataset.n_classes)
        np.divide(square_sums, class_weights, out=class_units, where=class_weights > 0)
    class_scales = 1 / class_units
    if len(dataset.groups):
        groups = pd.factorize(dataset.groups[sample.rows])[0]
        fraction = weights.sum() / total_weight
        class_scales /= _compute_group_effects(groups, labels, weights, units, dataset.n_classes, fraction)
    sums, squares = (np.bincount(labels, moments, dataset.n_classes) for moments in sample.weight_moments[1:])
    kish_units = np.divide(squares, sums, out=class_units.copy(), where=sums > 0)
    return SamplingDesign(
        duplicates=dataset.duplicates, class_units=class_units, class_scales=class_scales, kish_units=kish_units
    )


def compute_observation_weights(duplicates: DuplicateAnalysis, sample: UniqueRows, labels: np.ndarray) -> np.ndarray:
    """Return the weight of one observation among the duplicates of each unique row of ``sample``."""
    independent_units = np.maximum(duplicates.replication_factors, 1).take(labels, mode="clip")
    if not duplicates.has_frequency_weights:
        independent_units = independent_units * sample.weight_moments[2] / sample.weights
    return np.where(duplicates.find_independent_rows(sample.keys), independent_units, sample.weights)


def _compute_group_effects(
    groups: np.ndarray, labels: np.ndarray, weights: np.ndarray, units: np.ndarray, n_classes: int, fraction: float
) -> np.ndarray:
    """Return the factor by which correlation within ``groups`` inflates the variance of each class's proportion.

    It is the design effect of a feature that is constant within groups (Rao and Scott, 1981), which bounds that of the
    others. A sample of a ``fraction`` of the rows contains that fraction of each row's pairs.
    """
    sizes = np.bincount(groups, weights)
    size_skewness = (sizes**3).sum() * sizes.sum() / (sizes**2).sum() ** 2
    effects = np.ones(n_classes)
    for label in np.unique(labels) if labels.min() < labels.max() else ():
        residuals = (labels == label) - weights[labels == label].sum() / weights.sum()
        own_variance = np.sum((weights * residuals) ** 2)
        covariance = np.sum(np.bincount(groups, weights * residuals) ** 2) - own_variance
        effect = (own_variance + covariance / fraction) / np.sum(weights * units * residuals**2)
        effects[label] += max(effect - 1, 0.0) * size_skewness
    return effects

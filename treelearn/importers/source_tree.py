"""A binary tree in the terms of the library that fitted it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treelearn.importers.features import DerivedFeature


class SourceTree(NamedTuple):
    """Arrays with one entry per node. The root is node 0."""

    features: list[DerivedFeature]  # Including the library's own conversions, such as the cast to float32.
    children: np.ndarray  # Shape (n_nodes, 2): the left and the right child; -1 for a leaf.
    feature_indices: np.ndarray
    thresholds: np.ndarray  # A feature value that is at most the threshold goes left.
    missing_goes_left: np.ndarray
    category_splits: dict[int, Callable[[np.ndarray], np.ndarray]]  # By node: maps category codes to "goes left".
    leaf_ids: np.ndarray  # At a leaf, the number by which the library identifies it.
    missing_marker: float = np.nan  # A feature value that the library routes as missing, in addition to NaN.

    def route_left(self, node: int, values: np.ndarray) -> np.ndarray:
        """Return the mask of the feature ``values`` that go to the left child of ``node``."""
        is_missing = np.isnan(values) | (values == self.missing_marker)
        if node in self.category_splits:
            goes_left = self.category_splits[node](np.where(np.isfinite(values), values, 0).astype(np.int64))
        else:
            goes_left = values <= self.thresholds[node]
        return np.where(is_missing, self.missing_goes_left[node], goes_left)


def round_to_float32(values: np.ndarray) -> np.ndarray:
    """Round feature values as scikit-learn and XGBoost do before they compare them."""
    return values.astype(np.float32)

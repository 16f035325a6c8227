"""The bins in which rules are searched for, and the form in which they are proposed."""

from typing import NamedTuple

import numpy as np

from treelearn.training.grower.config import MULTIWAY, SUBSET, THRESHOLD
from treelearn.training.grower.grow import build_histogram
from treelearn.training.in_memory_backend import InMemoryBackend

MAX_CANDIDATES = 4  # Of each search. Testing one reads all rows of its columns.
# A tree that misclassifies a smaller fraction of a rule's rows has learned it. By the number of conditions.
MIN_ERROR_FRACTIONS = {1: 0.005, 2: 0.02}

# The types of condition. For a threshold, the number is the sign that makes the matching values the smallest.
LOW_VALUES, ONE_BIN, HIGH_VALUES = 1, 0, -1


class CandidateCondition(NamedTuple):
    """A condition on bins. Its threshold, if it has one, is later moved to the best exact value."""

    feature: int
    direction: int
    first_code: int
    code_count: int

    def match_codes(self, codes: np.ndarray) -> np.ndarray:
        """Return a mask of the uint8 ``codes`` that meet the condition. Lower ones wrap around to high numbers."""
        return codes - np.uint8(self.first_code) < self.code_count


class CandidateRule(NamedTuple):
    """A class, and two conditions that may determine it. They are equal if one bin alone is pure."""

    class_index: int
    conditions: tuple[CandidateCondition, ...]


class RootBins(NamedTuple):
    """The non-empty bins of the features without a discretizer or a monotonic constraint, by feature and code."""

    indices: np.ndarray  # In a histogram.
    features: np.ndarray
    codes: np.ndarray
    is_ordered: np.ndarray  # False for a nominal category and for the missing values.
    counts: np.ndarray  # Classes x bins, in observations.
    description_bits: np.ndarray  # Per feature, the bits that identify it and one of its bins.


def collect_root_bins(backend: InMemoryBackend) -> RootBins:
    """Return the bins of the histogram of all rows."""
    data, params, root = backend.data, backend.params, backend.create_root_node()
    histogram = root.histogram
    if histogram is None:
        histogram = build_histogram(data, root.rows, root.weights, len(root.counts), backend.threads)
    offsets = data.bin_offsets.astype(np.int64)
    indices = np.flatnonzero(histogram.any(axis=0))
    features = offsets.searchsorted(indices, side="right") - 1
    codes = indices - offsets[features]
    is_searched = (codes < data.n_bins[features]) & (features < len(backend.schema.columns))
    searches, directions = params.feature_configs["search"], params.feature_configs["direction"]
    is_searched &= (np.isin(searches, (THRESHOLD, SUBSET, MULTIWAY)) & (directions == 0))[features]
    indices, features, codes = indices[is_searched], features[is_searched], codes[is_searched]
    return RootBins(
        indices=indices,
        features=features,
        codes=codes,
        is_ordered=(searches[features] == THRESHOLD) & (codes > 0),
        counts=histogram[:, indices] / backend.duplicates.weight_per_observation,
        description_bits=np.log2(backend.rows.n_searched_columns * np.bincount(features).clip(1)),
    )


def select_highest(scores: np.ndarray, count: int = MAX_CANDIDATES) -> np.ndarray:
    """Return the indices of at most ``count`` positive ``scores``, starting with the highest."""
    indices = np.flatnonzero(scores)
    return indices[np.argsort(-scores[indices], kind="stable")[:count]]

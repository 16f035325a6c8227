"""Screening for feature interactions without main effects, such as XOR.

Each feature is binarized. A set of features interacts if the parity of its bits is associated with a class.
"""

import math
from typing import NamedTuple

import numpy as np

from treelearn.histogram.binning import BinnedDataset
from treelearn.histogram.bitsets import pack_bitsets
from treelearn.training.constants import (
    MAX_INTERACTION_ORDER,
    MIN_INTERACTION_CHI2_FRACTION,
    MIN_INTERACTION_Z_RATIO,
    SIGNIFICANCE_MARGIN_BITS,
)
from treelearn.training.grower.config import SUBSET, GrowerConfig

# The work budget is measured in 64-bit words, each of which holds one bit for each of 64 rows.
BUDGET_WORDS_PER_VALUE = 2
MIN_BUDGET_WORDS = 20_000
MAX_BUDGET_WORDS = 4_000_000
MIN_SCREENING_ROWS = 256
MAX_SCREENED_CLASSES = 3
MAX_INTERACTIONS = 4
BLOCK_WORDS = 32_768  # Parities are counted in blocks of this size, which stay in the CPU cache.


class Interaction(NamedTuple):
    """A set of features whose parity is associated with a class."""

    features: list[int]
    bin_masks: list[np.ndarray]  # For each feature, the bins in which its bit is 1.
    class_index: int


def find_interactions(data: BinnedDataset, params: GrowerConfig, rows: np.ndarray) -> list[Interaction]:
    """Return the strongest disjoint interactions in ``rows``, which must be independent and in random order."""
    features = np.flatnonzero(params.unconstrained_feature_mask)
    labels = data.labels[rows]
    class_counts = np.bincount(labels)
    classes = np.argsort(-class_counts, kind="stable")[: min(np.count_nonzero(class_counts) - 1, MAX_SCREENED_CLASSES)]
    total_budget = np.clip(BUDGET_WORDS_PER_VALUE * len(rows) * len(features), MIN_BUDGET_WORDS, MAX_BUDGET_WORDS)
    budget = total_budget / max(len(classes), 1)
    min_rows = min(len(rows), MIN_SCREENING_ROWS)
    if len(features) < 2 or not len(classes) or math.comb(len(features), 2) * min_rows > 64 * budget:
        return []
    is_nominal = params.feature_configs["search"][features] == SUBSET
    bit_features, bin_masks, bitsets = _binarize_features(data, features, is_nominal, rows)
    class_bitsets = pack_bitsets(labels == classes[:, None])
    subsets = np.arange(len(bitsets))[:, None]
    main_effects = _compute_chi_square(bitsets, subsets, class_bitsets, len(rows)) / len(rows)

    candidates: list[tuple[float, np.ndarray, int]] = []  # Effect size, bit indices and class index.
    for order in range(2, MAX_INTERACTION_ORDER + 1):
        n_subsets = math.comb(len(bitsets), order)
        n_rows = min(len(rows), 64 * int(budget / max(n_subsets, 1)))
        if not n_subsets or n_rows < min_rows:
            break
        # Extend each subset of the previous order by each bit of a later feature.
        prefixes, added_bits = np.nonzero(bit_features[subsets[:, -1], None] < bit_features)
        subsets = np.column_stack([subsets.take(prefixes, axis=0), added_bits])
        chi_square = _compute_chi_square(bitsets, subsets, class_bitsets, n_rows)
        critical_value = np.log(4) * (np.log2(n_subsets * len(classes)) + 2 * SIGNIFICANCE_MARGIN_BITS)
        min_chi_square = np.maximum(critical_value, MIN_INTERACTION_CHI2_FRACTION * main_effects.max() * n_rows)
        subset_indices, class_ranks = np.nonzero(chi_square > min_chi_square)
        if not len(subset_indices):
            continue
        effects = chi_square[subset_indices, class_ranks] / n_rows
        max_main_effects = main_effects[subsets[subset_indices], class_ranks[:, None]].max(axis=1)
        keep = effects > MIN_INTERACTION_Z_RATIO**2 * max_main_effects
        candidates += zip(
            effects[keep].tolist(), subsets[subset_indices[keep]], classes[class_ranks[keep]].tolist(), strict=True
        )
    selected: list[Interaction] = []
    for _, subset, class_index in sorted(candidates, key=lambda candidate: -candidate[0]):
        if len(selected) == MAX_INTERACTIONS:
            break
        if not any(set(bit_features[subset]) & set(other.features) for other in selected):
            selected.append(Interaction(bit_features[subset].tolist(), list(bin_masks[subset]), class_index))
    return selected


def _binarize_features(
    data: BinnedDataset, features: np.ndarray, is_nominal: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each bit's feature index, bin mask and bitset over ``rows``.

    Every feature is split at its median bin. A nominal feature with many bins gets a second bit, for odd bin indices.
    """
    codes = np.ascontiguousarray(data.codes[rows].T[features])
    bins = np.arange(256)
    sample_codes = codes[:, : 4 * MIN_SCREENING_ROWS] + 256 * np.arange(len(features))[:, None]
    cumulative_counts = np.bincount(sample_codes.ravel(), minlength=256 * len(features)).reshape(-1, 256).cumsum(axis=1)
    median_bins = np.abs(2 * cumulative_counts - cumulative_counts[:, -1:]).argmin(axis=1).astype(np.uint8)[:, None]
    two_bit_indices = np.flatnonzero(is_nominal & (data.n_bins[features] > 5))
    bit_features = np.append(features, features[two_bit_indices])
    bin_masks = np.vstack([bins > median_bins, np.tile(bins % 2 == 1, (len(two_bit_indices), 1))])
    bitsets = np.vstack([pack_bitsets(codes > median_bins), pack_bitsets(codes[two_bit_indices] & np.uint8(1))])
    order = np.argsort(bit_features, kind="stable")
    return bit_features[order], bin_masks[order], bitsets[order]


def _compute_chi_square(bitsets: np.ndarray, subsets: np.ndarray, class_bitsets: np.ndarray, n_rows: int) -> np.ndarray:
    """Return Pearson's chi-square on the first ``n_rows``, for the parity of each subset of ``bitsets`` and each class.

    It is 0 where the expected counts are too small for it.
    """
    n_words = -(-n_rows // 64)
    bitsets, class_bitsets = np.ascontiguousarray(bitsets[:, :n_words]), class_bitsets[:, :n_words]

    def count_bits(words: np.ndarray) -> np.ndarray:
        return np.bitwise_count(words).sum(axis=1, dtype=np.int64)

    bit_counts = np.empty(len(subsets), np.int64)
    joint_counts = np.empty((len(subsets), len(class_bitsets)), np.int64)
    block_size = BLOCK_WORDS // n_words + 1
    for start in range(0, len(subsets), block_size):
        block = slice(start, start + block_size)
        parities = np.bitwise_xor.reduce(bitsets.take(subsets[block].T, axis=0))
        bit_counts[block] = count_bits(parities)
        for rank, class_bitset in enumerate(class_bitsets):
            joint_counts[block, rank] = count_bits(parities & class_bitset)
    class_counts = count_bits(class_bitsets)
    variances = np.outer(bit_counts * (1 - bit_counts / n_rows), class_counts * (1 - class_counts / n_rows)) / n_rows
    expected_counts = np.outer(bit_counts, class_counts) / n_rows
    return (joint_counts - expected_counts) ** 2 / np.where(variances > 2, variances, np.inf)

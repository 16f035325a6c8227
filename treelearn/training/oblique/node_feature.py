"""The oblique feature of a dataset: its bins, and the linear combinations that nodes have chosen for it."""

import numpy as np
import pandas as pd

from treelearn.data.duplicates import mix_hash
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.linear_combinations import (
    FIRST_TERM,
    ObliqueFeatureMatrix,
    get_combination_addresses,
    unpack_combination,
)
from treelearn.data.schema import LinearCombination, LinearTerm
from treelearn.histogram.binning import MAX_BINS, BinnedDataset
from treelearn.model.tree import Tree
from treelearn.training.grower.config import GrowerConfig
from treelearn.training.grower.workspace import MAX_INHERITED, GrowerWorkspace, ObliqueWorkspace
from treelearn.training.oblique.description_length import compute_bits_per_term


def with_oblique_feature(data: BinnedDataset) -> BinnedDataset:
    """Return ``data`` with a placeholder feature of 256 bins appended."""
    return data._replace(
        addresses=np.vstack([data.addresses, data.addresses[:1]]),
        bin_offsets=np.append(data.bin_offsets, data.bin_offsets[-1:] + np.uint32(MAX_BINS + 1)),
        n_bins=np.append(data.n_bins, MAX_BINS + 1),
        upper_edges=np.vstack([data.upper_edges, data.upper_edges[:1]]),
        has_multiple_values=np.vstack([data.has_multiple_values, np.ones_like(data.has_multiple_values[:1])]),
    )


def compute_sampling_keys(row_hashes: np.ndarray, has_duplicates: bool) -> np.ndarray:
    """Return a pseudorandom number in [0, 1) per row, derived from its hash and its index among its duplicates."""
    if has_duplicates:
        row_hashes = row_hashes + pd.Series(row_hashes).groupby(row_hashes, sort=False).cumcount().to_numpy(np.uint64)
    return (mix_hash(row_hashes, 1) >> np.uint64(40)).astype(np.float32) / np.float32(1 << 24)


class ObliqueFeature:
    """Gives each workspace a private oblique feature, and each combination used in a split an index in ``values``."""

    def __init__(
        self,
        inputs: FeatureMatrix,
        n_categories: np.ndarray,
        sampling_keys: np.ndarray,
        max_terms: int,
        min_weight: float,
    ) -> None:
        self.values = ObliqueFeatureMatrix(inputs)
        self.values.add_combination(
            LinearCombination((LinearTerm(0, 1.0),), 0)
        )  # Reserves the index of the grower's placeholder feature.
        self._n_categories = n_categories
        self._sampling_keys = sampling_keys
        self._min_search_weight = float(min_weight)
        self._bits_per_term = compute_bits_per_term(len(inputs))
        self._packed_length = FIRST_TERM + 3 * max_terms

    def prepare_kernel_inputs(
        self, data: BinnedDataset, config: GrowerConfig, workspace: GrowerWorkspace, inherited: tuple[np.ndarray, ...]
    ) -> tuple[BinnedDataset, GrowerConfig, GrowerWorkspace]:
        """Copy the arrays that `propose_oblique_feature` modifies, because threads share ``data`` and ``config``."""
        data = data._replace(
            addresses=data.addresses.copy(),
            upper_edges=data.upper_edges.copy(),
            has_multiple_values=data.has_multiple_values.copy(),
        )
        config = config._replace(feature_configs=config.feature_configs.copy(), oblique_feature=None)
        n_slots = MAX_INHERITED + len(workspace.node_stack)
        combinations = np.empty((n_slots, self._packed_length))
        ancestor_slots = np.empty(n_slots, np.int64)
        for slot, combination in enumerate(inherited):
            combinations[slot] = combination
            ancestor_slots[slot] = slot + 1 if slot + 1 < len(inherited) else -1
        data.addresses[-1] = get_combination_addresses(combinations)
        oblique = ObliqueWorkspace(
            addresses=data.addresses,
            labels=data.labels,
            upper_edges=data.upper_edges[-1],
            has_multiple_values=data.has_multiple_values[-1],
            feature_configs=config.feature_configs,
            codes=np.empty((len(data.labels), 1), np.uint8),
            combinations=combinations,
            ancestor_slots=ancestor_slots,
            n_categories=self._n_categories,
            sampling_keys=self._sampling_keys,
            min_search_weight=self._min_search_weight,
            bits_per_term=self._bits_per_term,
        )
        return data, config, workspace._replace(oblique=oblique)

    def register_combinations(self, subtree: Tree, workspace: ObliqueWorkspace) -> None:
        """Add the combination of each oblique split to ``values``, and write its feature index to ``subtree``."""
        node_indices = np.flatnonzero(subtree.nodes["column"] == len(self.values.inputs))
        combinations = map(unpack_combination, workspace.combinations[MAX_INHERITED + node_indices].tolist())
        subtree.nodes["column"][node_indices] = [
            self.values.add_combination(combination) for combination in combinations
        ]

    def get_inherited(self, workspace: ObliqueWorkspace, slot: int) -> tuple[np.ndarray, ...]:
        """Return copies of up to MAX_INHERITED packed combinations, from ``slot`` toward the root."""
        combinations: list[np.ndarray] = []
        while slot >= 0 and len(combinations) < MAX_INHERITED:
            combinations.append(workspace.combinations[slot].copy())
            slot = workspace.ancestor_slots[slot]
        return tuple(combinations)

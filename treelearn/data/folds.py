"""Assignment of rows to cross-validation folds, for pruning and for evaluation.

All rows of a group are in one fold, and so are all copies of a row. Duplicates that are independent observations are
assigned individually. The result depends neither on the row order nor on whether duplicates are rows or weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import DuplicateAnalysis, aggregate_duplicates, mix_hash
from treelearn.data.weights import quantize_weights, take_weights

N_FOLDS = 5
MAX_STRATIFIED_ROWS = 25_000  # Above this, random assignment balances the classes well enough and avoids a sort.


class FoldRows(NamedTuple):
    """The row indices and weights of a training or test set."""

    rows: np.ndarray
    weights: np.ndarray


class FoldAssignment(NamedTuple):
    """One repetition of k-fold assignment. A row whose weight is divided among folds has one entry per fold."""

    rows: np.ndarray
    weights: np.ndarray
    folds: np.ndarray

    def get_test_rows(self, fold: int) -> FoldRows:
        """Return the rows in `fold`."""
        return self._select_rows(self.folds == fold)

    def get_train_rows(self, fold: int) -> FoldRows:
        """Return the rows in all folds except `fold`."""
        return self._select_rows(self.folds != fold)

    def _select_rows(self, mask: np.ndarray) -> FoldRows:
        return FoldRows(self.rows[mask], take_weights(self.weights, mask))


def assign_folds(
    dataset: Dataset,
    hashes: np.ndarray,
    duplicates: DuplicateAnalysis,
    seed: int,
    partition_index: int | None = None,
    all_group_keys: np.ndarray | Sequence[int] = (),
) -> FoldAssignment:
    """Assign folds to the rows of a table, or of one partition independently of the others.

    If `all_group_keys` is given, it is the sorted keys of all groups, and the groups are assigned round-robin.
    """
    rows = np.arange(len(hashes), dtype=np.uint32)
    weights = dataset.weights
    if len(all_group_keys):
        return FoldAssignment(
            rows, weights, (np.searchsorted(all_group_keys, dataset.groups) % N_FOLDS).astype(np.uint8)
        )
    has_groups = len(dataset.groups) > 0
    total_weight = dataset.class_counts.sum()
    stratify = partition_index is None and (
        has_groups or total_weight < MAX_STRATIFIED_ROWS * duplicates.weight_per_observation
    )
    keys = np.where(dataset.groups > 0, dataset.groups, hashes) if has_groups else hashes
    is_independent = np.empty(0, np.bool_) if has_groups else duplicates.find_independent_rows(hashes)
    if not is_independent.any():
        return FoldAssignment(rows, weights, _assign_folds_by_key(keys, dataset.labels, seed, stratify))

    rng = np.random.default_rng([seed, partition_index or 0])
    weights = weights if len(weights) else np.ones(len(rows))
    if duplicates.has_frequency_weights:
        unique_rows = aggregate_duplicates(dataset, hashes, rows[is_independent])
        independent_rows, independent_weights = unique_rows.rows, unique_rows.weights
        n_observations = duplicates.count_observations(independent_weights, dataset.labels[independent_rows])
    else:
        order = np.lexsort((weights[is_independent], dataset.labels[is_independent], hashes[is_independent]))
        independent_rows = rows[is_independent][order]
        independent_weights = weights[independent_rows]
        n_observations = np.ones(len(independent_rows))
    single = np.flatnonzero(n_observations == 1)
    multiple = np.flatnonzero(n_observations > 1)
    undivided_rows = np.concatenate([rows[~is_independent], independent_rows[single]])
    observation_keys = rng.integers(2**63, size=len(single), dtype=np.uint64)
    if not duplicates.has_frequency_weights and duplicates.replication_factors.max() > 1:
        observation_keys = _hash_observations(dataset, hashes, independent_rows, independent_weights, duplicates)
    keys = np.concatenate([keys[~is_independent], observation_keys])
    undivided_folds = _assign_folds_by_key(keys, dataset.labels[undivided_rows], seed, stratify)
    # The weight of a row that represents several observations is divided among the folds by a multinomial draw.
    fold_counts = rng.multinomial(n_observations[multiple].astype(np.int64), np.full(N_FOLDS, 1 / N_FOLDS))
    indices, folds = np.nonzero(fold_counts)
    unit_weights = (independent_weights / n_observations)[multiple][indices]
    divided_weights = quantize_weights(fold_counts[indices, folds] * unit_weights, total_weight)
    return FoldAssignment(
        np.concatenate([undivided_rows, independent_rows[multiple][indices]]),
        np.concatenate([weights[~is_independent], independent_weights[single], divided_weights]),
        np.concatenate([undivided_folds, folds.astype(np.uint8)]),
    )


def _hash_observations(
    dataset: Dataset, hashes: np.ndarray, rows: np.ndarray, weights: np.ndarray, duplicates: DuplicateAnalysis
) -> np.ndarray:
    """Return a key for each of `rows` that the copies of one observation share. Copies also have equal `weights`."""
    labels = dataset.labels[rows]
    keys = mix_hash(mix_hash(hashes[rows] ^ labels.astype(np.uint64)) ^ weights.view(np.uint64))
    copy_indices = pd.Series(keys).groupby(keys).cumcount().to_numpy()
    return keys + (copy_indices // duplicates.replication_factors.take(labels, mode="clip")).astype(np.uint64)


def _assign_folds_by_key(keys: np.ndarray, labels: np.ndarray, seed: int, stratify: bool) -> np.ndarray:
    """Return a fold index for each row, such that rows with equal `keys` are in the same fold."""
    keys = mix_hash(keys, seed)
    if not stratify:
        return ((keys >> np.uint64(32)) * np.uint64(N_FOLDS) >> np.uint64(32)).astype(np.uint8)
    unique_keys, key_indices = np.unique(keys, return_inverse=True)
    strata = np.zeros(len(unique_keys), labels.dtype)
    np.maximum.at(strata, key_indices, labels)
    folds = np.empty(len(unique_keys), np.uint8)
    folds[np.argsort(strata, kind="stable")] = np.arange(len(unique_keys)) % N_FOLDS
    return folds[key_indices]

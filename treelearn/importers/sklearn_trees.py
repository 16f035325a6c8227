"""The splits and class counts of a scikit-learn tree."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from treelearn.importers.features import DerivedFeature
from treelearn.importers.preprocessing import trace_features
from treelearn.importers.source_tree import SourceTree, round_to_float32

_BITSET_SPLIT, _HASH_SPLIT = 1, 2  # Values of `tree_.split_kind`.


class SourceCounts(NamedTuple):
    """Class counts whose product with `class_weights` is proportional to the original's probabilities."""

    counts: np.ndarray
    class_weights: np.ndarray


def read_sklearn_tree(tree: BaseEstimator, owner: BaseEstimator, features: Sequence[DerivedFeature]) -> SourceTree:
    """Read the splits of ``tree``. Its ``owner``, a forest or the tree itself, encodes the categorical features."""
    features = list(features)
    if owner.is_categorical_ is not None:
        indices = np.flatnonzero(owner.is_categorical_)
        encoded = trace_features(owner._categorical_encoder, [features[index] for index in indices])
        for index, feature in zip(indices, encoded, strict=True):
            features[index] = feature
    arrays = tree.tree_
    bitsets = arrays._left_cat_bitset
    matchers = {_BITSET_SPLIT: _match_bitset, _HASH_SPLIT: _match_hash}
    return SourceTree(
        features=[feature.with_transform(round_to_float32) for feature in features],
        children=np.column_stack([arrays.children_left, arrays.children_right]),
        feature_indices=arrays.feature,
        leaf_ids=np.arange(arrays.node_count),
        thresholds=arrays.threshold,
        missing_goes_left=arrays.missing_go_to_left.astype(bool),
        category_splits={
            node: partial(matchers[split_kind], bitsets[node])
            for node, split_kind in enumerate(arrays.split_kind.tolist())
            if split_kind in matchers
        },
    )


def _match_bitset(bitset: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return (bitset[codes // 32] >> codes % 32) & 1 == 1


def _match_hash(bitset: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Route as ``splitter="random"`` does: by the lowest bit of the lowbias32 hash of the seed XOR the code."""
    hashes = bitset[0] ^ codes.astype(np.uint32)
    hashes = (hashes ^ hashes >> 16) * np.uint32(0x7FEB352D)
    hashes = (hashes ^ hashes >> 15) * np.uint32(0x846CA68B)
    return (hashes ^ hashes >> 16) & 1 == 1


def find_columns_with_missing_values(tree: BaseEstimator, source: SourceTree) -> set[int]:
    """Return the raw columns whose splits show that they had missing values in training.

    Without missing values at a node, scikit-learn routes them to the child that has more rows.
    """
    nodes = np.flatnonzero(source.children[:, 0] >= 0)
    left_sizes, right_sizes = tree.tree_.n_node_samples[source.children[nodes]].T
    is_learned = (source.missing_goes_left[nodes] != (left_sizes > right_sizes)) | (source.thresholds[nodes] == np.inf)
    return {source.features[index].column for index in np.unique(source.feature_indices[nodes[is_learned]])}


def recover_counts(tree: BaseEstimator, owner: BaseEstimator, label_counts: np.ndarray | None) -> SourceCounts:
    """Separate the class weights of ``owner`` from the weighted counts, which are all that scikit-learn stores.

    ``label_counts`` has the row count of each class in ``y``, from which a forest's "balanced" weights are computed.
    """
    arrays = tree.tree_
    counts = arrays.value[:, 0] * arrays.weighted_n_node_samples[:, None]
    class_weights = np.ones(len(owner.classes_))
    if isinstance(owner.class_weight, dict):
        class_weights = (
            pd.Series(owner.classes_).map(lambda label: owner.class_weight.get(label, 1)).to_numpy(np.float64)
        )
    elif tree.class_weight == "balanced":
        # Without sample weights, the counts divided by the class weights sum to each node's row count.
        inverse_weights = np.linalg.lstsq(counts, arrays.n_node_samples)[0]
        if (inverse_weights > 0).all() and _are_integers(counts * inverse_weights):
            class_weights = 1 / inverse_weights
    elif isinstance(owner.class_weight, str) and label_counts is not None and label_counts.all():
        class_weights = label_counts.mean() / label_counts
    counts = counts / np.where(class_weights > 0, class_weights, 1)
    if getattr(owner, "bootstrap", False):  # The class weights change which rows are drawn, but not how many.
        counts *= arrays.weighted_n_node_samples[0] / counts[0].sum()
    if _are_integers(counts):
        counts = counts.round()
    # As in `fit`, sample weights with a mean below 1 are scaled to a mean of 1.
    return SourceCounts(counts * max(1, arrays.n_node_samples[0] / counts[0].sum()), class_weights)


def _are_integers(counts: np.ndarray) -> bool:
    return np.allclose(counts, counts.round(), rtol=1e-10, atol=1e-12 * counts.max())

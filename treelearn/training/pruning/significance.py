"""Significance tests on the training rows: a split's gain is compared with the description length of its search."""

from typing import NamedTuple

import numpy as np

from treelearn.histogram.criteria import ENTROPY
from treelearn.model.routing import sum_subtrees
from treelearn.model.tree import CATEGORICAL_SPLIT, Tree, apply_blockwise, compact_tree
from treelearn.training.backend import TrainingBackend
from treelearn.training.constants import MAX_TESTED_CLASS_FRACTION, MIN_RELIABLE_LEAF_ROWS, SIGNIFICANCE_MARGIN_BITS
from treelearn.training.pruning.cost_complexity import compute_effective_alphas
from treelearn.training.pruning.losses import NodeLosses

CRITICAL_Z_SCORE = 1.7  # For a significance level just below 5%, which covers the error of the approximation.
# A description length bounds the gain on noise. The typical gain is lower, because the candidate splits are correlated.
NULL_GAIN_PER_DESCRIPTION_BIT = 0.5


def _compute_critical_gains(degrees_of_freedom: np.ndarray) -> np.ndarray:
    """Return the critical values of a G-test in bits, by the approximation of Wilson and Hilferty (1931)."""
    variances = 2 / (9 * degrees_of_freedom)
    return degrees_of_freedom * (1 - variances + CRITICAL_Z_SCORE * np.sqrt(variances)) ** 3 / np.log(4)


def find_constant_subtrees(tree: Tree, predictions: np.ndarray) -> np.ndarray:
    """Return a mask of the internal nodes whose descendants all have the node's own entry of ``predictions``."""
    parents = tree.parents[1:]
    change_counts = np.bincount(parents, predictions[1:] != predictions[parents], len(predictions))
    return np.asarray((sum_subtrees(tree.nodes, change_counts) == 0) & ~tree.is_leaf)


class SignificanceTests(NamedTuple):
    """The tests for trees that were grown on ``backend``."""

    backend: TrainingBackend

    @property
    def can_confirm_splits(self) -> bool:
        """Whether a significant gain is evidence. Dependent rows and cuts fitted to the labels inflate it."""
        return not (self.backend.has_groups or self.backend.refits_global_cuts)

    def is_root_split_significant(self) -> bool:
        """Return whether the best split of all rows gains more than the best of as many noise features would."""
        gains = self.backend.root_gains
        n_extra_classes = max(int(np.count_nonzero(self.backend.class_counts)) - 2, 0)  # Each overfits by about 1 bit.
        margin = SIGNIFICANCE_MARGIN_BITS
        return bool(gains.max() > np.log2(len(gains)) + margin + n_extra_classes + margin * np.sqrt(n_extra_classes))

    def find_insignificant_nodes(self, tree: Tree) -> np.ndarray:
        """Return a mask of the nodes whose subtrees gain no more per split than a split search can gain on noise."""
        return (
            self._compute_net_gains(tree, self._compute_description_bits(tree) * ~tree.is_leaf)
            < SIGNIFICANCE_MARGIN_BITS
        )

    def find_small_insignificant_splits(self, tree: Tree) -> np.ndarray:
        """Return a mask of the insignificant splits that create a very small leaf."""
        backend, parents, n_nodes = self.backend, tree.parents[1:], len(tree.nodes)
        class_weights = backend.total_class_counts[tree.counts.argmax(axis=1)]
        min_weight = MIN_RELIABLE_LEAF_ROWS * backend.duplicates.weight_per_observation
        is_small = tree.counts.sum(axis=1) < np.minimum(min_weight, MAX_TESTED_CLASS_FRACTION * class_weights)
        has_small_child = tree.has_child_in(is_small & tree.is_leaf)
        entropies = self._compute_entropies(tree)
        gains = entropies - np.bincount(parents, entropies[1:], n_nodes)
        is_insignificant = gains < self._compute_description_bits(tree) + SIGNIFICANCE_MARGIN_BITS
        # In a large pure node, one row of another class gains enough, but it can be a mislabeled row.
        is_single_row = is_small & (tree.counts.sum(axis=1) < 1.5 * backend.duplicates.weight_per_observation)
        return np.asarray((has_small_child & is_insignificant) | tree.has_child_in(is_single_row))

    def prune_redundant_subtrees(self, tree: Tree, predictions: np.ndarray, keep_root: bool) -> Tree:
        """Remove each subtree that has equal ``predictions`` and no significant difference in class rates."""
        is_tested = find_constant_subtrees(tree, predictions)
        is_tested[0] &= not keep_root
        if not is_tested.any():
            return tree
        degrees_of_freedom = (tree.nodes["n_children"] - 1) * (np.count_nonzero(tree.counts, axis=1) - 1)
        search_bits = NULL_GAIN_PER_DESCRIPTION_BIT * self._compute_description_bits(tree)
        bits = np.maximum(search_bits, _compute_critical_gains(degrees_of_freedom.clip(1)))
        return compact_tree(tree, is_tested & (self._compute_net_gains(tree, bits * is_tested) <= 0))

    def _compute_net_gains(self, tree: Tree, split_bits: np.ndarray) -> np.ndarray:
        """Return each subtree's gain per split in bits, after subtracting ``split_bits`` at each node."""
        return compute_effective_alphas(tree, self._compute_entropies(tree) - sum_subtrees(tree.nodes, split_bits))

    def _compute_entropies(self, tree: Tree) -> np.ndarray:
        """Return the bits that encode the labels of each node's independent observations."""
        losses = NodeLosses(self.backend.params.class_weights)
        entropies = apply_blockwise(lambda counts: losses.compute_weighted_impurities(counts, ENTROPY), tree.counts)
        return entropies / self.backend.duplicates.variance_inflation

    def _compute_description_bits(self, tree: Tree) -> np.ndarray:
        """Return the bits that identify each node's feature, its threshold and its additional parameters."""
        backend, nodes = self.backend, tree.nodes
        n_columns = len(backend.schema.columns)
        observation_counts = tree.counts.sum(axis=1) / backend.duplicates.weight_per_observation
        threshold_counts = np.minimum(observation_counts, backend.data.n_bins.take(nodes["column"], mode="clip") - 2)
        threshold_bits = np.log2(threshold_counts.clip(1)) * (nodes["split_type"] != CATEGORICAL_SPLIT)
        # Each additional class, branch, category or term is a free parameter that can overfit.
        n_classes = (tree.counts > 0).sum(axis=1)
        degrees_of_freedom = (np.maximum(nodes["n_split_values"], nodes["n_children"]) - 1) * (n_classes - 1)
        n_observations = backend.total_class_counts.sum() / backend.duplicates.weight_per_observation
        oblique_bits = (nodes["column"] >= n_columns) * backend.config.max_terms * np.log2(n_observations)
        return np.log2(n_columns) + threshold_bits + (degrees_of_freedom - 1).clip(0) + oblique_bits

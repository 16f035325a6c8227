"""What a tree leaves unexplained in the labels of its training rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treelearn.model.routing import find_terminal_nodes, sum_subtrees
from treelearn.model.tree import Tree
from treelearn.training.in_memory_backend import InMemoryBackend

# In a search, each node's class rates are shrunk toward its parent's by this many rows. The rows of a small pure leaf
# then count as evidence for a rule of which that leaf is a fragment.
SEARCH_PRIOR_ROWS = 100
TEST_PRIOR_ROWS = 4  # The same in a test, where a fragment's leaf can hold a few other rows of its class by chance.
MIN_RATE = 1e-12


@dataclass(frozen=True)
class Residuals:
    """A pruned tree of ``backend``, with the class index that each of its nodes predicts."""

    backend: InMemoryBackend
    tree: Tree
    predictions: np.ndarray

    @cached_property
    def class_bits(self) -> np.ndarray:
        """The code length of each class at its rate among all rows."""
        return self._node_class_bits[0]

    def find_error_rows(self) -> np.ndarray:
        """Return the indices of the misclassified rows."""
        return np.flatnonzero(self.predictions[self._find_leaves(None)] != self.backend.data.labels).astype(np.uint32)

    def score_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each of ``rows`` is misclassified, and the code length of its label at the shrunk rates."""
        leaves, labels = self._find_leaves(rows), self.backend.data.labels[rows]
        return self.predictions[leaves] != labels, self._node_class_bits[leaves, labels]

    def compute_unexplained_bits(self, rows: np.ndarray, class_index: int) -> float:
        """Return the code length of ``rows``, all of one class, at that class's rate in the rest of their leaves.

        A leaf with few other rows takes about its parent's rate. The result is in units of sample weight.
        """
        tree, weights = self.tree, self.backend.dataset.weights
        leaf_weights = np.bincount(self._find_leaves(rows), weights[rows] if len(weights) else None, len(tree.nodes))
        class_weights = tree.counts[:, class_index]
        other_counts = np.column_stack(
            [class_weights - sum_subtrees(tree.nodes, leaf_weights), tree.counts.sum(axis=1) - class_weights]
        )
        return float(leaf_weights @ self._compute_code_lengths(other_counts, TEST_PRIOR_ROWS)[:, 0])

    def _find_leaves(self, rows: np.ndarray | None) -> np.ndarray:
        if rows is None:
            return find_terminal_nodes(self.tree, self.backend.dataset.values, self.backend.threads)
        return find_terminal_nodes(self.tree, self.backend.dataset.values, rows=rows.astype(np.uint32))

    @cached_property
    def _node_class_bits(self) -> np.ndarray:
        return self._compute_code_lengths(self.tree.counts, SEARCH_PRIOR_ROWS)

    def _compute_code_lengths(self, counts: np.ndarray, prior_rows: float) -> np.ndarray:
        """Return -log2 of the class rates of each node, after adding ``prior_rows`` at the rates of its parent."""
        prior_weight = prior_rows * self.backend.duplicates.weight_per_observation
        totals, parents = counts.sum(axis=1, keepdims=True), self.tree.parents
        rates = counts / totals[0]
        for level in self.tree.levels[1:]:
            rates[level] = (counts[level] + prior_weight * rates[parents[level]]) / (totals[level] + prior_weight)
        return -np.log2(rates.clip(MIN_RATE))

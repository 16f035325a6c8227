"""The per-node counts, rates and intervals that text, rules, diagrams, the report and the node table display."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treelearn.model.expected_rates import compute_rate_interval

MIN_SUBSET_FRACTION = 0.9  # A smaller table of new rows often fits within the training counts by chance.


def are_proportional(counts: np.ndarray, other_counts: np.ndarray) -> bool:
    """Return whether two tables of class counts differ only by a scale, and so presumably count the same rows."""
    total, other_total = counts.sum(), other_counts.sum()
    return bool(total and other_total and np.allclose(counts / total, other_counts / other_total, atol=1e-9))


def are_training_counts(counts: np.ndarray, training_counts: np.ndarray) -> bool:
    """Return whether `counts` are presumably those of the training rows, or of most of them."""
    is_subset = (counts <= training_counts + 1e-9).all() and counts.sum() > MIN_SUBSET_FRACTION * training_counts.sum()
    return bool(is_subset) or are_proportional(counts, training_counts)


@dataclass(frozen=True, eq=False)
class NodeStatistics:
    """Statistics of a tree's nodes, or of a list's rules. Every table has the shape (n_nodes, n_classes)."""

    counts: np.ndarray  # Observed class counts, with sample weights and without class weights.
    expected_rates: np.ndarray  # The class rates to expect on new rows.
    weight_per_observation: float = 1.0  # The count that intervals treat as one observation.

    @cached_property
    def weights(self) -> np.ndarray:
        """Each node's total count."""
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def rates(self) -> np.ndarray:
        """The observed class rates; NaN for a node without rows."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.counts / self.weights[:, None])

    def compute_intervals(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper bounds of the rates on new rows. They contain `rates` and `expected_rates`."""
        sample_sizes = self.weights[:, None] / self.weight_per_observation
        return compute_rate_interval(self.rates, self.expected_rates, sample_sizes, level)

    def with_counts(self, counts: np.ndarray, weight_per_observation: float = 1.0) -> NodeStatistics:
        """Return the statistics of rows that the user passed.

        New rows did not select the splits, so their observed rates are the expected ones. The correction is kept if
        the rows are those already counted or most of them, and at each node that no row reaches.
        """
        weights = counts.sum(axis=1, keepdims=True)
        is_new = (weights > 0) & (not are_training_counts(counts, self.counts))
        return NodeStatistics(
            counts=counts,
            expected_rates=np.divide(counts, weights, out=self.expected_rates.copy(), where=is_new),
            weight_per_observation=weight_per_observation,
        )

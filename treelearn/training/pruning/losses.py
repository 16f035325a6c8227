"""Per-node loss functions, on training rows and on validation rows."""

from typing import NamedTuple

import numpy as np

from treelearn.histogram.criteria import compute_weighted_impurities
from treelearn.model.costs import CostConfig
from treelearn.model.probabilities import apply_laplace_smoothing
from treelearn.training.constants import (
    DEFAULT_RISK_WEIGHTS,
    LARGE_CLASS_ROWS,
    MIN_RELIABLE_LEAF_ROWS,
    RANKING_RISK_WEIGHTS,
    SMALL_LEAF_RISK,
)


class NodeLosses(NamedTuple):
    """Losses under class weights and misclassification costs. In each ``counts`` argument, row 0 is the root."""

    class_weights: np.ndarray
    costs: np.ndarray | None = None  # Indexed by true class and predicted class.
    risk_weights_override: tuple[float, float] | None = None  # Replaces the default `small_tree_risk_weights`.
    pseudocount: float = 1.0  # Of the Laplace estimate in the log loss and the Brier score.

    @classmethod
    def from_costs(cls, costs: CostConfig) -> NodeLosses:
        """Return the loss functions for a fitted model's ``costs``."""
        return cls(costs.class_weights, costs.implied_matrix)

    @property
    def small_tree_risk_weights(self) -> tuple[float, float]:
        """Weights of errors and log loss in a small tree. They favor ranking for two classes, and accuracy for more."""
        return self.risk_weights_override or (
            RANKING_RISK_WEIGHTS if len(self.class_weights) == 2 else DEFAULT_RISK_WEIGHTS
        )

    def count_errors(self, counts: np.ndarray, test_counts: np.ndarray, power: int = 1) -> np.ndarray:
        """Return each node's errors on ``test_counts`` when it predicts from ``counts``. The average error costs 1.

        The cost of each error is raised to ``power``.
        """
        weighted_counts = counts * self.class_weights
        weighted_test_counts = test_counts * self.class_weights
        nodes = np.arange(len(counts))
        if self.costs is None:
            return weighted_test_counts.sum(axis=1) - weighted_test_counts[nodes, weighted_counts.argmax(axis=1)]
        regrets = self.costs - self.costs.min(axis=1, keepdims=True)
        mean_regret = weighted_counts[0] @ regrets.max(axis=1) / weighted_counts[0].sum()
        predictions = (weighted_counts @ regrets).argmin(axis=1)
        return (weighted_test_counts @ regrets**power)[nodes, predictions] / (mean_regret or 1.0) ** power

    def compute_cost_weights(self, class_counts: np.ndarray) -> np.ndarray:
        """Return class weights that include the costs: altered priors (Breiman et al., 1984), exact for two classes."""
        if self.costs is None:
            return self.class_weights
        cost_weights = self.class_weights * (self.costs - self.costs.min(axis=1, keepdims=True)).sum(axis=1)
        return cost_weights * (self.class_weights @ class_counts) / (cost_weights @ class_counts or 1.0)

    def compute_risks(
        self, counts: np.ndarray, risk_weights: tuple[float, float], log_loss_class_weights: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """Return each node's training risk as a leaf: the weighted sum of its error count and its log loss."""
        error_weight, log_loss_weight = risk_weights
        weighted_counts = counts * self.class_weights
        log_loss = -(
            weighted_counts
            * log_loss_class_weights
            * np.log(apply_laplace_smoothing(weighted_counts, self.pseudocount))
        ).sum(axis=1)
        return error_weight * self.count_errors(counts, counts) + log_loss_weight * log_loss

    def compute_default_risks(self, counts: np.ndarray) -> np.ndarray:
        """Return each node's training risk for pruning="auto", in which the log loss is class-balanced."""
        class_totals = counts[0] * self.class_weights
        inverse_totals = 1 / (class_totals + 1)
        return self.compute_risks(
            counts, DEFAULT_RISK_WEIGHTS, inverse_totals * class_totals.sum() / (inverse_totals @ class_totals)
        )

    def compute_small_leaf_risks(self, counts: np.ndarray) -> np.ndarray:
        """Return each node's additional risk as a leaf, for errors that so few training rows cannot reveal."""
        weighted_counts = counts * self.class_weights
        shortfalls = (MIN_RELIABLE_LEAF_ROWS - weighted_counts.sum(axis=1)) / (MIN_RELIABLE_LEAF_ROWS - 1)
        class_risks = SMALL_LEAF_RISK * np.minimum(weighted_counts[0] / LARGE_CLASS_ROWS, 1)
        return shortfalls.clip(0, 1) * class_risks[weighted_counts.argmax(axis=1)]

    def compute_weighted_impurities(self, counts: np.ndarray, criterion: int) -> np.ndarray:
        """Return each node's weight times its impurity, with the costs as class weights."""
        return compute_weighted_impurities(counts * self.compute_cost_weights(counts[0]), criterion)

    def compute_validation_losses(
        self, counts: np.ndarray, test_counts: np.ndarray, probabilities: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the total errors, Brier score and log loss on ``test_counts``, with shape (3, n_nodes).

        ``probabilities`` defaults to the Laplace estimate from ``counts``.
        """
        p = probabilities
        if p is None:
            p = apply_laplace_smoothing(counts * self.class_weights, self.pseudocount)
        weighted_counts = test_counts * self.class_weights
        brier_score = weighted_counts.sum(axis=1) * (1 + (p * p).sum(axis=1)) - 2 * (weighted_counts * p).sum(axis=1)
        return np.array([self.count_errors(counts, test_counts), brier_score, self.compute_log_losses(test_counts, p)])

    def compute_log_losses(self, test_counts: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return each node's total log loss on ``test_counts``."""
        return -(test_counts * self.class_weights * np.log(probabilities)).sum(axis=1)

    def compute_loss_moments(self, counts: np.ndarray, test_counts: np.ndarray) -> np.ndarray:
        """Return the three rows of `compute_validation_losses`, and then the sums of the squared losses of the rows."""
        p = apply_laplace_smoothing(counts * self.class_weights, self.pseudocount)
        weighted_counts = test_counts * self.class_weights
        squared_weights = weighted_counts * self.class_weights
        squares = [
            self.count_errors(counts, weighted_counts, power=2),
            (squared_weights * (1 + (p * p).sum(axis=1, keepdims=True) - 2 * p) ** 2).sum(axis=1),
            (squared_weights * np.log(p) ** 2).sum(axis=1),
        ]
        return np.vstack([self.compute_validation_losses(counts, test_counts, p), squares])

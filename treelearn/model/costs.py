"""The decision rule: class weights, misclassification costs and the decision threshold."""

from typing import NamedTuple

import numpy as np

from treelearn.data.schema import Schema

TIE_TOLERANCE = 1e-12  # Two classes are tied if their scores differ by less than this.


def compute_min_tied_score[Score: (float, np.ndarray)](score: Score) -> Score:
    """Return the lowest probability or decision score that is tied with ``score``."""
    return score - TIE_TOLERANCE


class DecisionThreshold(NamedTuple):
    """The class `target_class_index` is predicted if and only if its probability is at least `probability`."""

    target_class_index: int
    probability: float

    @property
    def min_probability(self) -> float:
        """The value to compare with: just below `probability`, so that a rounding error does not break a tie."""
        return compute_min_tied_score(self.probability)

    def flag_rows(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the mask of the rows of ``probabilities``, of shape (n_rows, n_classes), that meet the threshold."""
        return probabilities[:, self.target_class_index] >= self.min_probability


class CostConfig(NamedTuple):
    """`class_weights` change the probabilities; a cost `matrix` or a `threshold` changes only the predicted class."""

    class_weights: np.ndarray
    matrix: np.ndarray | None = None  # Indexed by [true class, predicted class].
    threshold: DecisionThreshold | None = None

    def select_classes(self, probabilities: np.ndarray, schema: Schema) -> np.ndarray:
        """Return each row's class index of maximum probability or minimum expected cost; ties go by declared order."""
        order = np.array(schema.declared_order)
        scores = probabilities.copy() if self.matrix is None else -probabilities @ self.matrix
        if self.threshold:
            is_flagged = self.threshold.flag_rows(probabilities)
            scores[:, self.threshold.target_class_index] = np.where(is_flagged, np.inf, -np.inf)
        is_best = scores >= compute_min_tied_score(scores.max(axis=1, keepdims=True))
        return order[is_best[:, order].argmax(axis=1)]

    @property
    def implied_matrix(self) -> np.ndarray | None:
        """The cost matrix or, given a threshold, the matrix for which it is optimal (exactly so for two classes)."""
        if not self.threshold:
            return self.matrix
        probability = float(np.clip(self.threshold.probability, 1e-6, 1 - 1e-6))
        matrix = np.full((len(self.class_weights),) * 2, probability)
        matrix[self.threshold.target_class_index] = 1 - probability
        return matrix * (1 - np.eye(len(matrix)))

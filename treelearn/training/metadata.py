"""Training metadata that is stored with a model."""

from typing import NamedTuple

import numpy as np

from treelearn.data.duplicates import DuplicateAnalysis


class ValidationCurve(NamedTuple):
    """Cross-validation results at each value of ccp_alpha, scaled to the full dataset."""

    ccp_alphas: np.ndarray  # The grid of ccp_alpha values, ascending.
    losses: np.ndarray  # Shape (3, n_alphas): error count, Brier score and log loss.
    leaf_counts: np.ndarray  # Leaf counts of the tree that was grown on all rows.
    training_errors: np.ndarray
    total_weight: float
    log_likelihood_gain: float = 0.0  # Of the best tree over a single leaf on the validation rows, in nats.
    standard_errors: np.ndarray | None = None  # Of ``losses``; None if they were not saved.


class TrainingMetadata(NamedTuple):
    """How a model was trained, beyond its parameters. Cross-validation of the model must reproduce this."""

    validation_curve: ValidationCurve | None = None
    sample_weight_name: str | None = None  # The name of sample_weight: "" if it was unnamed, None if it was not passed.
    has_groups: bool = False
    pruned_leaf_counts: tuple[int, ...] = ()  # The max_leaf_nodes of each call to `prune`.
    weight_per_observation: float | None = None  # In the units of the tree's counts; None if it was not saved.
    weight_type: str = "auto"  # "frequency" or "sampling"; "auto" if no weights have been classified.
    unweighted_row_count: int | None = None  # Of the rows in the tree's counts; None if unweighted or not saved.
    is_refreshed: bool = False  # Whether the counts come from rows other than those that the tree was grown on.
    is_imported: bool = False  # Whether another library grew the tree, so that training cannot be reproduced.
    fidelity: float | None = None  # For a surrogate: its rate of agreement with the original model.

    def with_weight_analysis(self, analysis: DuplicateAnalysis) -> TrainingMetadata:
        """Return a copy that records how the training rows count as observations."""
        return self._replace(
            weight_per_observation=float(analysis.weight_per_observation),
            weight_type=analysis.weight_type,
            unweighted_row_count=analysis.unweighted_row_count,
        )

    @property
    def effective_weight_per_observation(self) -> float:
        """The weight that confidence intervals count as one observation."""
        return 1.0 if self.weight_type == "frequency" else self.weight_per_observation or 1.0


def get_sample_weight_name(sample_weight: object) -> str | None:
    """Return the name of ``sample_weight``: "" if it is unnamed, or None if it is None."""
    if isinstance(sample_weight, str | None):
        return sample_weight
    return str(getattr(sample_weight, "name", "") or "")

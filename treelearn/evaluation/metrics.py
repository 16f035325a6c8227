"""Classification metrics and curves, computed from a model's predictions on labeled rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.labels import encode_labels
from treelearn.data.schema import format_values
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import are_integer_weights, check_weights, count_unweighted_rows
from treelearn.model.costs import TIE_TOLERANCE
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import format_count
from treelearn.model.predictor import TreeModel
from treelearn.model.probabilities import MIN_CLASS_OBSERVATIONS, apply_laplace_smoothing, compute_wilson_interval

MIN_PROBABILITY = 1e-15  # Probabilities are clipped to this value, so that the log loss is finite.
N_CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class PredictionSet:
    """The true labels and the predictions of a set of rows. All counts are weighted."""

    labels: np.ndarray  # True class indices.
    probabilities: np.ndarray  # Shape (n_rows, n_classes).
    weights: np.ndarray
    decisions: np.ndarray  # Predicted class indices.
    base_rates: np.ndarray  # The class probabilities of a tree without splits.
    class_names: list[str]
    description: str  # A description of the rows, for display.
    training_counts: np.ndarray  # The weight of each class in the model's training rows.
    weight_per_observation: float = 1.0

    @classmethod
    def from_model(
        cls,
        model: TreeModel | DecisionList,
        *,
        labels: np.ndarray,
        probabilities: np.ndarray,
        weights: np.ndarray,
        decisions: np.ndarray,
        description: str,
    ) -> Self:
        """Create a prediction set with the class names and the training base rates of ``model``."""
        training_counts = model.tree.counts[0] if isinstance(model, TreeModel) else model.coverage.counts.sum(axis=0)
        return cls(
            labels=labels,
            probabilities=probabilities,
            weights=weights,
            decisions=decisions,
            base_rates=apply_laplace_smoothing(training_counts[None])[0],
            class_names=model.schema.class_names,
            description=description,
            training_counts=training_counts,
        )

    @cached_property
    def rare_classes(self) -> np.ndarray:
        """Indices of the scored classes with fewer than `MIN_CLASS_OBSERVATIONS`, both here and in training."""
        counts = np.bincount(self.labels, self.weights, len(self.class_names))
        observations = np.maximum(counts, self.training_counts) / self.weight_per_observation
        return np.flatnonzero((counts > 0) & (observations.round() < MIN_CLASS_OBSERVATIONS))

    @cached_property
    def _auc_classes(self) -> np.ndarray:
        """Indices of the classes in the mean AUC. Rare classes are omitted, unless fewer than two others remain."""
        classes = np.unique(self.labels)
        common_classes = np.setdiff1d(classes, self.rare_classes)
        return common_classes if len(common_classes) > 1 else classes

    def format_rare_class_note(self, class_names: Sequence[str] | None = None) -> str:
        """Return a note that names the `rare_classes`, or "" if there are none. ``class_names`` are display names."""
        names = [(class_names or self.class_names)[index] for index in self.rare_classes]
        if not names:
            return ""
        subject = f"Class {names[0]!r} has" if len(names) == 1 else f"Classes {format_values(names)} have"
        is_omitted = self.rare_classes[0] not in self._auc_classes
        consequence = ", and the mean AUC omits such classes" if is_omitted else ""
        return f"{subject} fewer than {MIN_CLASS_OBSERVATIONS} rows{consequence}. Check for mistyped labels."

    def compute_metrics(self) -> pd.DataFrame:
        """Return the accuracy, macro-averaged one-vs-rest AUC and log loss of the tree and of the majority baseline."""
        classes = np.unique(self.labels)
        auc_classes = classes[-1:] if len(classes) == 2 else self._auc_classes  # Two classes have the same AUC.
        auc = np.mean([self._compute_auc(index) for index in auc_classes]) if len(classes) > 1 else np.nan
        likelihoods = self.probabilities[np.arange(len(self.labels)), self.labels], self.base_rates[self.labels]
        metrics = {
            "accuracy": [
                self.weights @ (self.labels == predicted) / self.weights.sum()
                for predicted in (self.decisions, self.base_rates.argmax())
            ],
            "auc": [auc, 0.5],
            "log_loss": [
                -np.average(np.log(likelihood.clip(MIN_PROBABILITY)), weights=self.weights)
                for likelihood in likelihoods
            ],
        }
        return pd.DataFrame(metrics, ["tree", "majority"])

    def compute_confusion_matrix(self) -> pd.DataFrame:
        """Return the confusion matrix, with true classes as rows and predicted classes as columns."""
        n_classes = len(self.class_names)
        counts = np.bincount(self.labels.astype(np.int64) * n_classes + self.decisions, self.weights, n_classes**2)
        counts = counts.astype(np.int64) if are_integer_weights(counts) else counts
        return pd.DataFrame(
            counts.reshape(n_classes, -1),
            pd.Index(self.class_names, name="true"),
            pd.Index(self.class_names, name="predicted"),
        )

    def count_by_probability(self, class_index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a class's distinct probabilities, descending, and the counts of rows and of positives at each."""
        ranks, negated_probabilities = pd.factorize(-self.probabilities[:, class_index], sort=True)
        positives = np.bincount(ranks, self.weights * (self.labels == class_index))
        return -negated_probabilities, np.bincount(ranks, self.weights), positives

    def compute_gains_curve(self, class_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the cumulative fractions of all rows and of the positives, in descending order of probability."""
        _, totals, positives = self.count_by_probability(class_index)
        return np.append(0, totals.cumsum() / totals.sum()), np.append(0, positives.cumsum() / (positives.sum() or 1))

    def compute_roc_curve(self, class_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the false positive rates and the true positive rates, in descending order of threshold."""
        _, totals, positives = self.count_by_probability(class_index)
        negatives = totals - positives
        with np.errstate(invalid="ignore"):
            false_positive_rates = np.append(0, negatives.cumsum()) / negatives.sum()
            return false_positive_rates, np.append(0, positives.cumsum()) / positives.sum()

    def compute_calibration_table(self, class_index: int) -> pd.DataFrame:
        """Return the mean ``predicted`` probability, ``observed`` rate and ``rows`` of each non-empty uniform bin.

        ``ci_low`` and ``ci_high`` bound the observed rate's 95% Wilson interval.
        """
        probabilities, totals, positives = self.count_by_probability(class_index)
        bins = np.minimum(probabilities * N_CALIBRATION_BINS, N_CALIBRATION_BINS - 1).astype(int)
        table = pd.DataFrame({"predicted": probabilities * totals, "observed": positives, "rows": totals})
        sums = table.groupby(bins).sum()
        rates, sample_sizes = sums["observed"] / sums["rows"], sums["rows"].to_numpy() / self.weight_per_observation
        ci_low, ci_high = compute_wilson_interval(rates.to_numpy() * sample_sizes, sample_sizes)
        return sums.assign(predicted=sums["predicted"] / sums["rows"], observed=rates, ci_low=ci_low, ci_high=ci_high)

    def _compute_auc(self, class_index: int) -> float:
        """Return the probability that a positive row is ranked above a negative row. A tie counts as one half."""
        _, totals, positives = self.count_by_probability(class_index)
        negatives = totals - positives
        return float(negatives @ (positives.cumsum() - positives / 2) / (positives.sum() * negatives.sum()))


def round_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """Round descending thresholds down, each to the fewest decimals at which it still exceeds the next one."""
    rounded = thresholds
    for decimals in range(8, 2, -1):
        candidates = np.floor((thresholds + TIE_TOLERANCE / 2) * 10**decimals) / 10**decimals
        rounded = np.where(candidates > np.append(thresholds[1:], -1) + TIE_TOLERANCE, candidates, rounded)
    return rounded


def format_row_total(total_weight: float, unweighted_row_count: int | None, noun: str = "rows") -> str:
    """Format a total, as in "200 rows" or, given an unweighted count, "51,000 weighted rows (200 unweighted)"."""
    if unweighted_row_count is None:
        return f"{format_count(total_weight)} {noun}"
    return f"{format_count(total_weight)} weighted {noun} ({unweighted_row_count:,} unweighted)"


def score_rows(
    model: TreeModel | DecisionList,
    X: TableLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None = None,
    row_description: str = "rows",
) -> PredictionSet:
    """Predict labeled rows, omitting those of zero weight. ``row_description`` is displayed after the row count."""
    table = TableAdapter(X, model.schema, model.used_features)
    if not table.n_rows:
        raise ValueError("X has no rows to score.")
    labels = encode_labels(y, model.schema, table.n_rows)
    weights = check_weights(1.0 if sample_weight is None else sample_weight, table.n_rows)
    routing = model.route_table(table)
    rows = slice(None) if weights.all() else weights > 0
    return PredictionSet.from_model(
        model,
        labels=labels[rows],
        probabilities=model.predict_proba(routing)[rows],
        weights=weights[rows],
        decisions=model.predict(routing)[rows],
        description=format_row_total(weights.sum(), count_unweighted_rows(weights), row_description),
    )

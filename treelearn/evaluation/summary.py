"""The result of ``evaluate``: a model's metrics on labeled rows, with a printable report."""

import html
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.labels import encode_labels
from treelearn.data.preprocessing import resolve_weight_scale
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import are_integer_weights
from treelearn.evaluation.metrics import PredictionSet, round_thresholds, score_rows
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import format_count, format_percent, format_single_line
from treelearn.model.predictor import TreeModel
from treelearn.model.probabilities import compute_wilson_interval

MAX_DISPLAYED_THRESHOLDS = 12
MAX_DISPLAYED_CLASSES = 20  # A larger confusion matrix is not printed.


class Evaluation:
    """A model's classification metrics on a set of rows. It prints as a short report.

    Attributes
    ----------
    accuracy : float
        The weighted fraction of rows that are classified correctly.
    baseline : float
        The accuracy of always predicting the majority class of the training data.
    accuracy_interval : tuple of float
        The 95% Wilson score interval of the accuracy (Wilson, 1927).
    auc : float
        The area under the ROC curve. With more than two classes, the unweighted mean of the one-vs-rest areas. It
        omits the `rare_classes`, unless fewer than two others remain.
    rare_classes : list
        The classes with fewer than 3 rows, both in training and in the scored rows. They may be mistyped labels.
    log_loss : float
        The mean negative log-likelihood, in nats.
    target_class : object
        The positive class of `ks` and `thresholds`.
    ks : float
        The Kolmogorov-Smirnov statistic: the largest difference between the true and the false positive rate.
    cost : float or None
        The weighted mean misclassification cost per row. None if the model has no costs.
    baseline_cost : float or None
        The lowest such cost that predicting one class for all of these rows achieves.
    baseline_cost_class : object or None
        The class that achieves `baseline_cost`.
    """

    def __init__(
        self, predictions: PredictionSet, classes: np.ndarray, class_index: int, cost_matrix: np.ndarray | None = None
    ) -> None:
        self._predictions = predictions
        self._classes = classes
        self._class_index = class_index
        self.target_class = classes[class_index]
        self.rare_classes = list(classes[predictions.rare_classes])
        tree_metrics, majority_metrics = predictions.compute_metrics().to_numpy().tolist()
        self.accuracy, self.auc, self.log_loss = tree_metrics
        self.baseline, _, self._baseline_log_loss = majority_metrics
        sample_size = predictions.weights.sum() / predictions.weight_per_observation
        self.accuracy_interval = tuple(map(float, compute_wilson_interval(self.accuracy * sample_size, sample_size)))
        self.ks = float(np.abs(np.subtract(*predictions.compute_roc_curve(class_index))).max())
        self.cost: float | None = None
        self.baseline_cost: float | None = None
        self.baseline_cost_class: ClassLabel | None = None
        if cost_matrix is not None:
            fractions = self.confusion.to_numpy() / predictions.weights.sum()
            constant_costs = fractions.sum(axis=1) @ cost_matrix
            self.cost = float((fractions * cost_matrix).sum())
            self.baseline_cost = float(constant_costs.min())
            self.baseline_cost_class = classes[constant_costs.argmin()]

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The confusion matrix, with true classes as rows and predicted classes as columns."""
        labels = pd.Index(self._classes)
        return (
            self._predictions.compute_confusion_matrix()
            .set_axis(labels.rename("true"))
            .set_axis(labels.rename("predicted"), axis=1)
        )

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """One row per class: its support (``rows``), ``predicted`` count, ``precision``, ``recall`` and ``f1``."""
        counts = self.confusion.to_numpy()
        table = pd.DataFrame({"rows": counts.sum(axis=1), "predicted": counts.sum(axis=0)}, self.confusion.index)
        true_positives = pd.Series(counts.diagonal(), table.index)
        return table.rename_axis("class").assign(
            precision=true_positives / table["predicted"],
            recall=true_positives / table["rows"],
            f1=2 * true_positives / table.sum(axis=1),
        )

    @cached_property
    def thresholds(self) -> pd.DataFrame:
        """The metrics of flagging the rows whose probability of `target_class` is at least each ``threshold``.

        The columns are the count (``rows``) and the fraction (``share``) of flagged rows, ``precision``, ``recall``,
        ``false_positive_rate``, ``lift``, and the ``accuracy`` of this binary decision.
        """
        probabilities, totals, positives = self._predictions.count_by_probability(self._class_index)
        false_positive_rates, recalls = self._predictions.compute_roc_curve(self._class_index)
        n_flagged = totals.cumsum()
        true_positives = positives.cumsum()
        n_errors = n_flagged - true_positives + true_positives[-1] - true_positives  # False positives and negatives.
        columns = {
            "threshold": probabilities,
            "rows": n_flagged.astype(np.int64) if are_integer_weights(n_flagged) else n_flagged,
            "share": n_flagged / n_flagged[-1],
            "precision": true_positives / n_flagged,
            "recall": recalls[1:],
            "false_positive_rate": false_positive_rates[1:],
            "lift": recalls[1:] * n_flagged[-1] / n_flagged,
            "accuracy": 1 - n_errors / n_flagged[-1],
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        ci_low, ci_high = self.accuracy_interval
        class_names = list(map(format_single_line, self._predictions.class_names))
        target_name = format_single_line(str(self.target_class))
        formatters = {
            **dict.fromkeys(("rows", "predicted"), format_count),
            **dict.fromkeys(("precision", "recall", "share", "false_positive_rate", "accuracy"), format_percent),
            **dict.fromkeys(("lift", "f1"), "{:.2f}".format),
            "threshold": lambda threshold: np.format_float_positional(threshold, precision=8, min_digits=3),
        }
        thresholds = self.thresholds.assign(threshold=round_thresholds(self.thresholds["threshold"].to_numpy()))
        if len(thresholds) > MAX_DISPLAYED_THRESHOLDS:  # Select thresholds at equal steps of recall + flagged fraction.
            coverage = (thresholds["recall"].fillna(0) + thresholds["share"]).to_numpy()
            steps = np.linspace(0, coverage[-1], MAX_DISPLAYED_THRESHOLDS)
            thresholds = thresholds.iloc[np.unique(coverage.searchsorted(steps))]
        confusion = self.confusion.set_axis(class_names).set_axis(class_names, axis=1).map(format_count).to_string()
        return "\n".join(
            [
                format_single_line(f"Scores on {self._predictions.description}"),
                *self._format_cost_lines(),
                f"Accuracy  {self.accuracy:.1%} (95% interval {ci_low:.1%} to {ci_high:.1%}); "
                f"majority-class baseline {self.baseline:.1%}",
                f"AUC       {self.auc:.3f}{' (one-vs-rest macro average)' if len(class_names) > 2 else ''}",
                f"KS        {self.ks:.3f} (for {target_name})",
                f"Log loss  {self.log_loss:.3f}; class-prior baseline {self._baseline_log_loss:.3f}",
                *filter(None, [self._predictions.format_rare_class_note()]),
                "",
                self.per_class.set_axis(class_names).to_string(formatters=formatters, na_rep="-"),
                "\nConfusion matrix (rows: true class, columns: predicted class)",
                confusion if len(class_names) <= MAX_DISPLAYED_CLASSES else "It is too large to print.",
                f"\nFlagging the rows whose probability of {target_name} is at least the threshold",
                thresholds.to_string(index=False, formatters=formatters, na_rep="-"),
            ]
        )

    def _format_cost_lines(self) -> list[str]:
        if self.cost is None or self.baseline_cost is None:
            return []
        cost, baseline_cost = (
            np.format_float_positional(number, precision=4, fractional=False, trim="-")
            for number in (self.cost, self.baseline_cost)
        )
        line = f"Cost      {cost} per row; best constant decision {baseline_cost}"
        return [f"{line} (always {format_single_line(str(self.baseline_cost_class))})"]

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def compute_evaluation(
    model: TreeModel | DecisionList,
    X: TableLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None,
    weight_type: str,
    target_class: ClassLabel | None,
    row_description: str = "rows",
) -> Evaluation:
    """Implement `TreeClassifier.evaluate`. ``row_description`` is displayed after the row count."""
    predictions = score_rows(model, X, y, sample_weight, row_description)
    labels = predictions.labels if sample_weight is None else encode_labels(y, model.schema, TableAdapter(X).n_rows)
    _, weight_per_observation = resolve_weight_scale(X, labels, sample_weight, weight_type)
    predictions = replace(predictions, weight_per_observation=weight_per_observation)
    return Evaluation(predictions, model.schema.classes, model.resolve_target_class(target_class), model.costs.matrix)

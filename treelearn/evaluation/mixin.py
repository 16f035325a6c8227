"""The evaluation methods of trees and rule lists. Each imports its dependencies only when it is called."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from typing import TYPE_CHECKING

import pandas as pd

from treelearn.data.choices import WeightType
from treelearn.data.containers import collect_inputs
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.weights import resolve_weight_type
from treelearn.model.decision_list import DecisionList
from treelearn.model.predictor import TreeModel
from treelearn.training.metadata import TrainingMetadata

if TYPE_CHECKING:
    from treelearn.evaluation.summary import Evaluation


def build_rule_metadata(rules: DecisionList) -> TrainingMetadata:
    """Return what `rules` store about the sample weights of their counts."""
    coverage = rules.coverage
    return TrainingMetadata(weight_per_observation=coverage.weight_per_observation, weight_type=coverage.weight_type)


class EvaluationMixin:
    """The metrics and the drift table of a tree or a rule list."""

    @property
    def _model(self) -> TreeModel | DecisionList:
        raise NotImplementedError

    def _get_metadata(self) -> TrainingMetadata:
        raise NotImplementedError

    def evaluate(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        target_class: ClassLabel | None = None,
        *,
        weight_type: WeightType = "auto",
    ) -> Evaluation:
        """Compute classification metrics on labeled rows.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The features, preferably of held-out rows: metrics on the training rows are optimistically biased.
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Row weights. If None, every row has weight 1.
        target_class : class label, default=None
            The positive class of ``ks`` and ``thresholds``. If None, the class of the decision threshold if there is
            one, and otherwise the least frequent class in training.
        weight_type : {"auto", "frequency", "sampling"}, default="auto"
            The type of ``sample_weight``. "auto" is the model's weight type, or is inferred if it has none.

        Returns
        -------
        Evaluation
            It prints as a report, and has ``accuracy``, ``accuracy_interval``, ``baseline``, ``auc``, ``ks``,
            ``log_loss``, and the tables ``per_class``, ``confusion`` and ``thresholds``. If the model has
            misclassification costs, ``cost`` is the mean per row, and ``baseline_cost`` that of the best constant
            decision.
        """
        from treelearn.evaluation.summary import compute_evaluation

        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
        weight_type = resolve_weight_type(weight_type, self._get_metadata().weight_type)
        return compute_evaluation(self._model, X, y, sample_weight, weight_type, target_class)

    def segments(
        self,
        X: TableLike,
        y: ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
        target_class: ClassLabel | None = None,
        *,
        weight_type: WeightType = "auto",
    ) -> pd.DataFrame:
        """Detect drift: compare each leaf's or rule's size and class rates in new data with those in training.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The new rows.
        y : array-like of shape (n_rows,), default=None
            Their labels. A row with a missing label counts toward the sizes, but not the rates. If None, only the
            sizes are compared.
        sample_weight : array-like of shape (n_rows,), default=None
            Row weights. If None, every row has weight 1.
        target_class : class label, default=None
            The class whose rates are reported. If None, the class of the decision threshold if there is one, and
            otherwise the least frequent class in training.
        weight_type : {"auto", "frequency", "sampling"}, default="auto"
            The type of ``sample_weight``. "auto" is the model's weight type, or is inferred if it has none.

        Returns
        -------
        DataFrame
            One row per segment: its ``rule``; the count of new ``rows``; its fractions of the training and new
            rows (``train_share``, ``share``); its term of the population stability index (``psi``); the
            ``train_rate`` and ``rate`` of the ``rate_class``, with the 95% interval ``ci_low`` to ``ci_high``;
            whether it has ``changed`` significantly, and the type of ``change``. Rows that match no branch of a
            split are listed under that internal node.
        """
        from treelearn.evaluation.drift import build_drift_table

        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
        weight_type = resolve_weight_type(weight_type, self._get_metadata().weight_type)
        return build_drift_table(
            self._model, self._get_metadata().weight_per_observation, X, y, sample_weight, weight_type, target_class
        )

"""The classifiers' methods for evaluation, decision thresholds, drift detection and stability analysis."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from typing import TYPE_CHECKING, Self

import numpy as np

from treelearn.data.choices import WeightType
from treelearn.data.containers import collect_inputs
from treelearn.data.dataset import encode_labeled_dataset
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.preprocessing import resolve_weight_scale
from treelearn.data.weights import count_unweighted_rows, resolve_weight_type
from treelearn.estimators.classifier_state import ClassifierState
from treelearn.evaluation.cross_validation import rebuild_training_dataset
from treelearn.evaluation.decision_threshold import CostsLike, DecisionRule, get_threshold_rule, replace_decision_rule
from treelearn.evaluation.mixin import EvaluationMixin
from treelearn.training.metadata import TrainingMetadata, get_sample_weight_name

if TYPE_CHECKING:
    from treelearn.evaluation.stability import Stability


class MonitoringMixin(ClassifierState, EvaluationMixin):
    """Metrics, decision thresholds, drift and stability of a fitted classifier."""

    decision_rule: DecisionRule | None

    def _get_metadata(self) -> TrainingMetadata:
        return self._metadata

    def with_threshold(
        self,
        threshold: float | None = None,
        target_class: ClassLabel | None = None,
        *,
        costs: CostsLike | None = None,
        share: float | None = None,
        X: TableLike | None = None,
        sample_weight: ColumnLike | None = None,
    ) -> Self:
        """Return a copy with the same tree and probabilities, and a new decision rule.

        Exactly one of ``threshold``, ``costs`` and ``share`` is required. The rule is stored in the copy's
        ``decision_rule`` parameter, so ``clone`` and ``fit`` keep it. For ``share``, the resulting threshold is stored.

        Parameters
        ----------
        threshold : float, default=None
            Predict ``target_class`` where its probability is at least this value, from 0 to 1, and the best other
            class elsewhere.
        target_class : class label, default=None
            The class to which ``threshold`` or ``share`` applies. If None, the class of the current threshold if
            there is one, and otherwise the least frequent class in training.
        costs : dict, DataFrame or array of shape (n_classes, n_classes), default=None
            Predict the class of minimum expected cost, given the cost of each (true class, predicted class).
            Errors that a dict omits cost 1.
        share : float, default=None
            Use the lowest threshold that flags at most this fraction of the rows, in (0, 1].
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            The rows on which ``share`` is measured. If None, the training counts are used.
        sample_weight : array-like of shape (n_rows,), default=None
            The weights of the rows of ``X``. If None, every row has weight 1.
        """
        model = replace_decision_rule(
            self._model,
            threshold=threshold,
            target_class=target_class,
            costs=costs,
            max_fraction=share,
            X=X,
            sample_weight=sample_weight,
        )
        rule = get_threshold_rule(model)
        if costs is None:  # The costs of an earlier call still select among the other classes.
            costs = (self._fitted_with["decision_rule"] or {}).get("costs")
        if costs is not None:
            rule["costs"] = costs
        result = self._with_model(model, self._metadata._replace(fidelity=None))
        result._set_decision_rule(rule)
        return result

    def _set_decision_rule(self, rule: DecisionRule) -> None:
        """Record ``rule``, which the fitted model already applies, as the ``decision_rule`` parameter."""
        self.decision_rule = rule
        self._fitted_with = self._fitted_with | {"decision_rule": rule}

    @property
    def threshold_(self) -> float | None:
        """The probability threshold that `with_threshold` set, or None."""
        return self._model.costs.threshold.probability if self._model.costs.threshold else None

    @property
    def fidelity_(self) -> float | None:
        """For a `treelearn.surrogate`, its agreement with the black box on held-out real rows; otherwise None."""
        self._model  # noqa: B018 - Raises NotFittedError.
        return self._metadata.fidelity

    def refresh(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None, *, weight_type: WeightType = "auto"
    ) -> Self:
        """Return a copy with the same splits and node indices, whose counts and probabilities come from new rows.

        A node that no row reaches inherits its parent's prediction.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The new rows.
        y : array-like of shape (n_rows,)
            Their labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Row weights. If None, every row has weight 1.
        weight_type : {"auto", "frequency", "sampling"}, default="auto"
            The type of ``sample_weight``. "auto" is the model's ``weight_type_``, or is inferred if that is None.
        """
        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
        dataset = encode_labeled_dataset(X, y, sample_weight, self._model.schema, self._model.used_features)
        model = self._model.recount_nodes(dataset)
        weight_type = resolve_weight_type(weight_type, self._metadata.weight_type)
        weight_type, weight_per_observation = resolve_weight_scale(X, dataset.labels, sample_weight, weight_type)
        weight_scale = model.tree.counts[0].sum() / dataset.class_counts.sum()
        metadata = self._metadata._replace(
            validation_curve=None,
            sample_weight_name=get_sample_weight_name(sample_weight),
            weight_per_observation=float(weight_per_observation * weight_scale),
            weight_type=weight_type,
            unweighted_row_count=count_unweighted_rows(dataset.weights),
            is_refreshed=True,
            fidelity=None,
        )
        return self._with_model(model, metadata)

    def stability(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        n_resamples: int = 30,
        *,
        weight_type: WeightType = "auto",
    ) -> Stability:
        """Refit the model on bootstrap samples, to measure how its features, thresholds and predictions vary.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The training features.
        y : array-like of shape (n_rows,)
            The training labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The training weights; required if the model was fitted with weights.
        groups : array-like of shape (n_rows,) or str, default=None
            Each row's group, or the name of its column. Groups are resampled as units. If None, the model's group
            column is used, if it has one.
        n_resamples : int, default=30
            The number of bootstrap samples, from 2 to 10,000. One tree is fitted on each.
        weight_type : {"auto", "frequency", "sampling"}, default="auto"
            The type of ``sample_weight``. "auto" is the model's ``weight_type_``, or is inferred if that is None.

        Returns
        -------
        Stability
            It prints as a report, and has the tables ``columns`` and ``thresholds``, the ``agreement`` of the
            predictions, ``class_agreement``, and each tree's number of ``leaves``.
        """
        from treelearn.evaluation.stability import compute_stability

        X, y, sample_weight, groups = collect_inputs(X, y, sample_weight, groups)
        model = self._model
        config = self._build_fitted_config()
        if self._metadata.is_imported:
            raise ValueError("An imported tree cannot be refitted. Fit the original on other samples, and import each.")
        if model.surrogate_counts is not None:
            raise ValueError("A surrogate cannot be refitted without its black box. Call surrogate on other samples.")
        dataset = rebuild_training_dataset(
            model, self._metadata, config, X, y, sample_weight, groups, weight_type=weight_type
        )
        encoded = encode_labeled_dataset(X, y, sample_weight, model.schema, model.used_features)
        # The training dataset omits rows of zero weight, and both encodings must have the same rows.
        model_values = encoded.values.take(np.flatnonzero(encoded.weights)) if len(encoded.weights) else encoded.values
        return compute_stability(model, self._metadata, config, dataset, model_values, n_resamples)

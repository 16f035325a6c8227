"""The base class of the three classifiers: their parameters, fitting and fitted state."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

import copy
import functools
import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin, MetadataRequest

from treelearn.data.containers import collect_inputs
from treelearn.data.dataset import Dataset
from treelearn.data.inference import resolve_column_selection
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.schema import Schema
from treelearn.data.table_adapter import TableAdapter, is_dask
from treelearn.discretizers.registry import get_category_groups
from treelearn.estimators.campaign_mixin import CampaignMixin
from treelearn.estimators.description_mixin import DescriptionMixin
from treelearn.estimators.diagram_mixin import DiagramMixin
from treelearn.estimators.editing_mixin import EditingMixin
from treelearn.estimators.inspection_mixin import InspectionMixin
from treelearn.estimators.monitoring_mixin import MonitoringMixin
from treelearn.estimators.pickling import PickleMixin, get_public_class, restore_absent_plug_ins, with_class_indices
from treelearn.estimators.prediction_mixin import PredictionMixin
from treelearn.estimators.report_mixin import ReportMixin
from treelearn.estimators.sklearn_compat import check_target, set_input_attributes, warn_schema_notes
from treelearn.evaluation.cross_validation import cross_validate, rebuild_training_dataset
from treelearn.evaluation.decision_threshold import apply_decision_rule, get_threshold_rule
from treelearn.evaluation.metrics import PredictionSet
from treelearn.evaluation.row_order import check_row_order
from treelearn.model.predictor import TreeModel
from treelearn.runtime.files import FilePath
from treelearn.runtime.progress import PROGRESS_DELAY_SECONDS, show_progress
from treelearn.serialization.json_values import AbsentPlugIn
from treelearn.training.config import TrainingConfig
from treelearn.training.metadata import TrainingMetadata, get_sample_weight_name
from treelearn.training.pipeline import fit_model

if TYPE_CHECKING:
    import dask.dataframe as dd


class BaseTreeClassifier(
    PickleMixin,
    PredictionMixin,
    InspectionMixin,
    DescriptionMixin,
    DiagramMixin,
    ReportMixin,
    CampaignMixin,
    MonitoringMixin,
    EditingMixin,
    AutoRequestMixin,
    ClassifierMixin,
    BaseEstimator,
):
    """A classifier whose parameters and ``_fixed_settings`` together configure the shared training pipeline."""

    _config_class: ClassVar[type[TrainingConfig]] = TrainingConfig
    _fixed_settings: ClassVar[dict[str, Any]] = {}
    _fitted_attributes = ("model_", "_metadata", "classes_", "weight_type_", "n_features_in_", "feature_names_in_")
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        return tags

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the metadata that scikit-learn routes to this estimator.

        ``sample_weight`` and ``groups`` are requested by default, so that pruning validates on the same groups as
        the outer splitter. ``set_fit_request`` overrides that.

        Returns
        -------
        MetadataRequest
        """
        requests = super().get_metadata_routing()
        requests.fit.add_auto_request("groups")
        return requests

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        discretizer = getattr(self, "discretizer", None)
        if hasattr(discretizer, "_to_tree_discretizer"):  # A Discretizer's bins are a parameter, so it stays fitted.
            clone.discretizer = discretizer
        return clone

    def _resolve_parameters(self, X: TableLike | None = None) -> dict[str, Any]:
        """Return the parameters by name. Given ``X``, a fitted Discretizer is replaced by its cuts and groups."""
        parameters = {name: getattr(self, name) for name in _get_parameter_names(get_public_class(type(self)))}
        if X is not None and hasattr(discretizer := parameters["discretizer"], "_to_tree_discretizer"):
            if parameters.get("max_terms", 1) != 1:
                raise ValueError("An oblique split would bypass the Discretizer's bins, so max_terms must be 1.")
            names = TableAdapter(cast("dd.DataFrame", X)._meta if is_dask(X) else X).names
            bins_by_name = discretizer._to_tree_discretizer(names)
            parameters |= {"discretizer": bins_by_name, "discretize": "global"}
            categorical = [
                names[index] for index in sorted(resolve_column_selection(parameters["categorical_features"], names))
            ]
            parameters["categorical_features"] = [*categorical, *get_category_groups(bins_by_name)] or None
        return parameters

    def _build_config(self, X: TableLike | None = None) -> TrainingConfig:
        """Validate the current parameters, and return them as a training configuration."""
        return self._to_config(self._resolve_parameters(X))

    def _to_config(self, parameters: dict[str, Any]) -> TrainingConfig:
        training_parameters = {name: value for name, value in parameters.items() if name != "decision_rule"}
        return self._config_class(**self._fixed_settings, **training_parameters)

    def _get_fitted_parameters(self) -> dict[str, Any]:
        """Return the parameters that ``fit`` used.

        Later ``set_params`` calls apply only to ``n_jobs``, and to a callable discretizer that a model file omitted.
        """
        self._model  # noqa: B018 - Raises NotFittedError.
        parameters = self._fitted_with | {"n_jobs": self.n_jobs}
        discretizer = parameters["discretizer"]
        methods = discretizer.values() if isinstance(discretizer, Mapping) else [discretizer]
        if any(isinstance(method, AbsentPlugIn) for method in methods):
            parameters["discretizer"] = self.discretizer
        return parameters

    def _build_fitted_config(self) -> TrainingConfig:
        return self._to_config(self._get_fitted_parameters())

    def _set_fitted_state(self, model: TreeModel, metadata: TrainingMetadata, parameters: dict[str, Any]) -> Self:
        self.model_ = self._apply_display_settings(model, metadata)
        self._metadata = metadata
        self._fitted_with = parameters  # Pickles store this attribute by name.
        if model.costs.threshold and parameters["decision_rule"] is None:  # Formats 1 and 2 lack the parameter.
            self._set_decision_rule(get_threshold_rule(model))
        self.classes_ = model.schema.classes
        self.weight_type_ = None if metadata.weight_type == "auto" else metadata.weight_type
        set_input_attributes(self, model.schema)
        return self

    def _apply_display_settings(self, model: TreeModel, metadata: TrainingMetadata) -> TreeModel:
        """Return ``model`` with the fields that determine its displayed rates, which a model file does not store."""
        return replace(model, weight_per_observation=metadata.effective_weight_per_observation)

    def _with_model(self, model: TreeModel, metadata: TrainingMetadata) -> Self:
        return copy.copy(self)._set_fitted_state(model, metadata, self._fitted_with)

    def _cross_validate(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None,
        groups: ColumnLike | None,
        fitted_dataset: Dataset | None = None,
    ) -> PredictionSet:
        """Cross-validate on the training table. ``fitted_dataset`` is its encoding by `_fit_table`, if available."""
        dataset = self._rebuild_dataset(X, y, sample_weight, groups, fitted_dataset)
        return cross_validate(self._model, self._metadata, self._build_fitted_config(), dataset)

    def _rebuild_dataset(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None,
        groups: ColumnLike | None,
        fitted_dataset: Dataset | None = None,
        weight_type: str = "auto",
    ) -> Dataset:
        """Encode the training table for cross-validation."""
        config = self._build_fitted_config()
        if self._metadata.is_imported:
            raise ValueError(
                "An imported tree cannot be cross-validated, because treelearn did not grow it. Pass rows that it was "
                "not trained on, as held-out data: held_out=True for a report, or X_test and y_test for the editor."
            )
        if self._metadata.is_refreshed:
            raise ValueError(
                "A refreshed model or a surrogate cannot be cross-validated. Pass rows that it was not trained on, "
                "as held-out data."
            )
        return rebuild_training_dataset(
            self._model, self._metadata, config, X, y, sample_weight, groups, fitted_dataset, weight_type
        )

    @property
    def _model(self) -> TreeModel:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    @property
    def _schema(self) -> Schema:
        return self._model.schema

    def fit(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None, groups: ColumnLike | None = None
    ) -> Self:
        """Fit the tree.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
            The features. Numbers, strings, categories, booleans, dates and missing values need no encoding.
        y : array-like of shape (n_rows,)
            Class labels of any type. With a Dask DataFrame, a Dask Series or the name of a column of ``X``.
        sample_weight : array-like of shape (n_rows,), default=None
            Row weights, which are counts or sampling weights; see ``weight_type``. Weights with a mean below 1 are
            rescaled to a mean of 1. If None, every row has weight 1. With Dask, a Dask Series or a column name.
        groups : array-like of shape (n_rows,) or str, default=None
            Each row's group, such as a customer ID, or the name of the column that holds it. Validation keeps the
            rows of a group in one fold. If None, a column of ``X`` that is detected as a group key is used.

        Returns
        -------
        self
            The fitted classifier.
        """
        X, y, sample_weight, groups = collect_inputs(X, y, sample_weight, groups)
        check_target(self, y)
        _, config = self._fit_table(X, y, sample_weight, groups)
        warn_schema_notes(self._schema, has_user_groups=groups is not None)
        self._check_row_order(X, config)
        return self

    def _check_row_order(self, X: TableLike, config: TrainingConfig) -> None:
        check_row_order(X, self._schema, self._model.input_columns, config.column_overrides, stacklevel=3)

    def _warn_about_parameters(self, stacklevel: int) -> None:
        """Warn about parameters that had no effect on the fit, or that prevented every split."""

    def _fit_table(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None, groups: ColumnLike | None
    ) -> tuple[Dataset | None, TrainingConfig]:
        """Fit without warning about the inferred schema. Return the encoded table, None on Dask, and the config."""
        parameters = self._resolve_parameters(X)
        config = self._to_config(parameters)
        dataset = None
        with show_progress("Fitting", PROGRESS_DELAY_SECONDS):
            if is_dask(X):
                from treelearn.distributed.backend import fit_distributed

                model, curve, weight_analysis = fit_distributed(X, y, sample_weight, groups, config)
            else:
                dataset = build_training_dataset(
                    X, y, sample_weight, config.column_overrides, groups, config.weight_type
                )
                model, curve, weight_analysis = fit_model(dataset, config)
        metadata = TrainingMetadata(
            validation_curve=curve,
            sample_weight_name=get_sample_weight_name(sample_weight),
            has_groups=groups is not None,
        ).with_weight_analysis(weight_analysis)
        self._set_fitted_state(apply_decision_rule(model, self.decision_rule), metadata, parameters)
        self._warn_about_parameters(stacklevel=4)
        return dataset, config

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, which `treelearn.load` reads. The file contains no training rows.

        Parameters
        ----------
        path : str or Path
            The output file. An existing file is replaced atomically.
        """
        from treelearn.serialization.document import write_document
        from treelearn.serialization.save import serialize_model

        class_name = get_public_class(type(self)).__name__
        write_document(path, serialize_model(self._model, self._metadata, class_name, self._get_fitted_parameters()))

    def _serialize_fitted_state(self) -> dict[str, object] | None:
        from treelearn.serialization.save import serialize_model

        if "model_" not in vars(self):
            return None
        model = replace(self._model, schema=with_class_indices(self._schema))
        return serialize_model(model, self._metadata, get_public_class(type(self)).__name__, {})

    def _deserialize_fitted_state(self, content: dict[str, object], classes: np.ndarray) -> None:
        from treelearn.serialization.load import SavedModel, deserialize_content

        saved = cast(SavedModel, deserialize_content(content, "This pickle", classes))
        parameters = self._fitted_with | {"discretizer": restore_absent_plug_ins(self._fitted_with["discretizer"])}
        self._set_fitted_state(saved.model, saved.metadata, parameters)


@functools.cache
def _get_parameter_names(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters)

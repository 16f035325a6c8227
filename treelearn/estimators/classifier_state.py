"""The fitted state of a classifier, as its mixins access it."""

from typing import Any, Self

from treelearn.model.predictor import TreeModel
from treelearn.training.config import TrainingConfig
from treelearn.training.metadata import TrainingMetadata


class ClassifierState:
    """The base class of the mixins. `BaseTreeClassifier` implements these members."""

    _metadata: TrainingMetadata
    _fitted_with: dict[str, Any]

    @property
    def _model(self) -> TreeModel:
        raise NotImplementedError

    def _get_fitted_parameters(self) -> dict[str, Any]:
        raise NotImplementedError

    def _build_fitted_config(self) -> TrainingConfig:
        raise NotImplementedError

    def _with_model(self, model: TreeModel, metadata: TrainingMetadata) -> Self:
        raise NotImplementedError

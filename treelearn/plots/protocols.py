"""Structural types of the estimators that the plots accept. The estimators are in a higher import layer."""

from typing import Protocol

import numpy as np
import pandas as pd

from treelearn.data.input_types import ColumnKey, ColumnLike, TableLike
from treelearn.data.schema import Schema
from treelearn.discretizers.bins import ColumnBins
from treelearn.model.decision_list import DecisionList
from treelearn.model.predictor import TreeModel


class PlottablePredictor(Protocol):
    """A fitted classifier or a rule list."""

    @property
    def _model(self) -> TreeModel | DecisionList: ...


class PlottableClassifier(Protocol):
    """A fitted `TreeClassifier`, `C45Classifier` or `ID3Classifier`."""

    @property
    def _model(self) -> TreeModel: ...
    @property
    def feature_importances_(self) -> np.ndarray: ...
    def get_n_leaves(self) -> int: ...
    def pruning_path(self) -> pd.DataFrame: ...


class PlottableDiscretizer(Protocol):
    """A fitted `Discretizer`."""

    @property
    def _fitted_state(self) -> tuple[Schema, dict[int, ColumnBins]]: ...
    def table(self, column: ColumnKey, X: TableLike | None, y: ColumnLike | None) -> pd.DataFrame: ...

"""Loading a saved estimator or rule list."""

from __future__ import annotations  # inspect.signature would evaluate LoadedModel.

import os
from typing import TYPE_CHECKING, Any

from treelearn.estimators.c45 import C45Classifier
from treelearn.estimators.chaid import CHAIDClassifier
from treelearn.estimators.discretizer import Discretizer
from treelearn.estimators.id3 import ID3Classifier
from treelearn.estimators.tree import TreeClassifier
from treelearn.model.decision_list import DecisionList
from treelearn.rules.rule_list import RuleList
from treelearn.runtime.files import FilePath
from treelearn.serialization.load import SavedModel, SavedObject, read_model_file

if TYPE_CHECKING:

    class LoadedModel(TreeClassifier, Discretizer, RuleList):  # type: ignore[misc]
        """The static type of `load`'s result, whose class depends on the file.

        It has the members of every saved class, and is assignable to each. A union would need a cast before each use.
        """


_CLASSIFIERS_BY_NAME = {cls.__name__: cls for cls in (TreeClassifier, C45Classifier, ID3Classifier, CHAIDClassifier)}


def load(path: FilePath) -> LoadedModel:
    """Load a classifier, a Discretizer or a rule list that ``save`` wrote. No code from the file is executed.

    Parameters
    ----------
    path : str or Path
        The JSON file to read.

    Returns
    -------
    TreeClassifier, C45Classifier, ID3Classifier, CHAIDClassifier, Discretizer or RuleList
        The fitted object, of the class that was saved.

    Raises
    ------
    ValueError
        If the file is truncated, was modified, or was written by a newer version.
    """
    return build_estimator(read_model_file(path), path)


def build_estimator(saved: SavedObject, path: FilePath) -> Any:
    """Build the fitted estimator or rule list for a file's content. ``path`` is only used in error messages."""
    if isinstance(saved, DecisionList):
        return RuleList(saved)
    cls = _CLASSIFIERS_BY_NAME[saved.estimator_name] if isinstance(saved, SavedModel) else Discretizer
    if unknown_names := saved.parameters.keys() - cls().get_params().keys():
        raise ValueError(
            f"{os.fspath(path)} is not a valid treelearn model: {cls.__name__} has no parameter {min(unknown_names)!r}."
        )
    estimator: Any = cls(**saved.parameters)
    if isinstance(saved, SavedModel):
        return estimator._set_fitted_state(saved.model, saved.metadata, estimator._resolve_parameters())
    return estimator._set_fitted_state(saved.schema, saved.bins)

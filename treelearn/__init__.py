"""Decision trees built around discretization. Public names are imported lazily, on first access."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from treelearn import discretizers as discretizers
    from treelearn import plots as plots
    from treelearn.data.schema import ColumnWarning as ColumnWarning
    from treelearn.estimators.c45 import C45Classifier as C45Classifier
    from treelearn.estimators.category_hierarchy import CategoryHierarchy as CategoryHierarchy
    from treelearn.estimators.chaid import CHAIDClassifier as CHAIDClassifier
    from treelearn.estimators.discretizer import Discretizer as Discretizer
    from treelearn.estimators.id3 import ID3Classifier as ID3Classifier
    from treelearn.estimators.loading import load as load
    from treelearn.estimators.numeric_hierarchy import NumericHierarchy as NumericHierarchy
    from treelearn.estimators.surrogate import surrogate as surrogate
    from treelearn.estimators.tree import TreeClassifier as TreeClassifier
    from treelearn.evaluation.information_measures import entropy as entropy
    from treelearn.evaluation.information_measures import information_gain as information_gain
    from treelearn.evaluation.information_measures import rank_attributes as rank_attributes
    from treelearn.importers.api import import_tree as import_tree
    from treelearn.io.reader import ReadWarning as ReadWarning
    from treelearn.io.reader import read_table as read_table
    from treelearn.model.unseen import UnseenValueWarning as UnseenValueWarning
    from treelearn.rules.parser import read_rules as read_rules
    from treelearn.rules.search import find_rules as find_rules

__version__ = "0.3.0.dev0"

_SUBPACKAGES = ("discretizers", "plots")
_MODULE_BY_NAME = {
    "TreeClassifier": "estimators.tree",
    "C45Classifier": "estimators.c45",
    "ID3Classifier": "estimators.id3",
    "CHAIDClassifier": "estimators.chaid",
    "Discretizer": "estimators.discretizer",
    "load": "estimators.loading",
    "find_rules": "rules.search",
    "read_rules": "rules.parser",
    "surrogate": "estimators.surrogate",
    "import_tree": "importers.api",
    "read_table": "io.reader",
    "entropy": "evaluation.information_measures",
    "information_gain": "evaluation.information_measures",
    "rank_attributes": "evaluation.information_measures",
    "NumericHierarchy": "estimators.numeric_hierarchy",
    "CategoryHierarchy": "estimators.category_hierarchy",
    "ReadWarning": "io.reader",
    "ColumnWarning": "data.schema",
    "UnseenValueWarning": "model.unseen",
}

# Type checkers read the imports above. They cannot evaluate this __all__, and would accept any name for __getattr__.
if not TYPE_CHECKING:
    __all__ = [*_MODULE_BY_NAME, "discretizers"]

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return importlib.import_module(f"treelearn.{name}")
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'treelearn' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"treelearn.{_MODULE_BY_NAME[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_MODULE_BY_NAME, *_SUBPACKAGES])

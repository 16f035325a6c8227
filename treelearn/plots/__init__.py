"""Tree diagrams, the HTML report and matplotlib plots.

Each plot function draws on the matplotlib axes given as ``ax``, or on a new figure, and returns the axes. The functions
are imported lazily, so that drawing a diagram does not import matplotlib.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from treelearn.plots.attributes import attribute_gains as attribute_gains
    from treelearn.plots.attributes import bins as bins
    from treelearn.plots.attributes import cuts as cuts
    from treelearn.plots.attributes import entropy_chart as entropy_chart
    from treelearn.plots.performance import calibration as calibration
    from treelearn.plots.performance import gains as gains
    from treelearn.plots.performance import precision_recall as precision_recall
    from treelearn.plots.performance import roc as roc
    from treelearn.plots.profit import profit_curve as profit_curve
    from treelearn.plots.trees import laplace as laplace
    from treelearn.plots.trees import pruning_curve as pruning_curve
    from treelearn.plots.trees import segmentation as segmentation

_MODULE_BY_FUNCTION = {
    **dict.fromkeys(("attribute_gains", "bins", "cuts", "entropy_chart"), "attributes"),
    **dict.fromkeys(("calibration", "gains", "precision_recall", "roc"), "performance"),
    "profit_curve": "profit",
    **dict.fromkeys(("laplace", "pruning_curve", "segmentation"), "trees"),
}

# Type checkers read the imports above. They cannot evaluate this __all__, and would accept any name for __getattr__.
if not TYPE_CHECKING:
    __all__ = [*_MODULE_BY_FUNCTION]

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_FUNCTION:
            raise AttributeError(f"module 'treelearn.plots' has no attribute {name!r}")
        return getattr(importlib.import_module(f"treelearn.plots.{_MODULE_BY_FUNCTION[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULE_BY_FUNCTION)

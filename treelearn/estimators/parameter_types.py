"""Type aliases for the classifiers' parameters."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from treelearn.estimators.discretizer import Discretizer
    from treelearn.evaluation.ranking import DiscretizerLike

type TreeDiscretizer = DiscretizerLike | Discretizer
type ClassWeight = Mapping[Any, float] | Literal["balanced"]  # Keyed by class label.
type Steering = Mapping[Any, object]  # Forced splits; see docs/forced-splits.md.

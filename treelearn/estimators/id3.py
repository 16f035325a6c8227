"""ID3, as a configuration of the shared training pipeline."""

from typing import Any, ClassVar

from treelearn.data.choices import DiscretizationScope, SmoothingMethod, WeightType
from treelearn.data.input_types import ColumnSelection
from treelearn.estimators.base import BaseTreeClassifier
from treelearn.estimators.parameter_types import Steering, TreeDiscretizer
from treelearn.evaluation.decision_threshold import CostsLike, DecisionRule
from treelearn.training.config import TrainingConfig


class ID3Classifier(BaseTreeClassifier):
    """ID3 (Quinlan, 1986): splits of maximum information gain, one branch per category, and no pruning.

    A node becomes a leaf when no split has a positive gain. In a categorical column, missing values are one more
    category.

    Parameters
    ----------
    discretizer : str, callable, list of cut points, dict or Discretizer, default="binary"
        How numeric columns are split: a name in `treelearn.discretizers.METHODS`, a method from that module, a
        function ``(values, counts) -> cuts``, fixed cut points, or a dict of these by column, in which the key ``...``
        applies to all other columns. With a fitted `Discretizer`, the tree splits only at its bin edges.
    discretize : {"local", "global"}, default="local"
        Whether the discretizer runs at each node (``"local"``), or once before the tree is grown (``"global"``).
    smoothing : {"laplace", "hierarchical", None}, default="laplace"
        How leaf probabilities are estimated. ``"laplace"`` adds 1 to each class count. ``"hierarchical"`` shrinks them
        toward those of the leaf's ancestors. None uses the raw class frequencies.
    max_depth : int, default=None
        The maximum number of splits on a path; None is unlimited.
    min_samples_leaf : int or float, default=1
        The minimum number of rows in a leaf. A float below 1 is a fraction of all rows.
    categorical_features : list of str or int, or boolean mask, default=None
        Columns to treat as categorical even if they are numeric or look like identifiers. If None, types are inferred.
    numeric_features : list of str or int, or boolean mask, default=None
        Columns to treat as numeric even if they look like row counters or codes. Strings that cannot be parsed become
        missing values. If None, types are inferred.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        What ``sample_weight`` means. A ``"frequency"`` weight is a number of independent observations. With
        ``"sampling"`` weights, as in a survey, each row is one observation. ``"auto"`` infers the type in ``fit``.
        The model stores it for cross-validation, confidence intervals and significance tests.
    costs : dict, DataFrame or array of shape (n_classes, n_classes), default=None
        The misclassification cost of each (true class, predicted class); errors that a dict omits cost 1. It affects
        predictions, but not probabilities. If None, every error costs 1.
    steering : dict, default=None
        Forced splits and leaves, around which the rest of the tree is learned. `edit` generates this dict, and
        docs/forced-splits.md specifies it. If None, the entire tree is learned.
    decision_rule : dict, default=None
        The ``threshold`` and ``target_class``, or the ``costs``, that `with_threshold` sets and each fit applies to the
        fitted tree. It changes only the predicted classes. If None, no such rule is applied.
    n_jobs : int, default=None
        The number of threads. If None, all available cores are used. It does not affect the tree.
    """

    __module__ = "treelearn"  # Pickles reference the public name.
    _fixed_settings: ClassVar[dict[str, Any]] = {"algorithm": "id3", "categorical_split": "multiway", "pruning": None}

    def __init__(
        self,
        *,
        discretizer: TreeDiscretizer = "binary",
        discretize: DiscretizationScope = TrainingConfig.discretize,
        smoothing: SmoothingMethod | None = TrainingConfig.smoothing,
        max_depth: int | None = None,
        min_samples_leaf: float = TrainingConfig.min_samples_leaf,
        categorical_features: ColumnSelection | None = None,
        numeric_features: ColumnSelection | None = None,
        weight_type: WeightType = TrainingConfig.weight_type,
        costs: CostsLike | None = None,
        steering: Steering | None = None,
        decision_rule: DecisionRule | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.discretizer = discretizer
        self.discretize = discretize
        self.smoothing = smoothing
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.categorical_features = categorical_features
        self.numeric_features = numeric_features
        self.weight_type = weight_type
        self.costs = costs
        self.steering = steering
        self.decision_rule = decision_rule
        self.n_jobs = n_jobs

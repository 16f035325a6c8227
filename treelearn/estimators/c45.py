"""C4.5, as a configuration of the shared training pipeline."""

from typing import Any, ClassVar, Literal

from treelearn.data.choices import DiscretizationScope, SmoothingMethod, WeightType
from treelearn.data.input_types import ColumnSelection
from treelearn.estimators.base import BaseTreeClassifier
from treelearn.estimators.parameter_types import ClassWeight, Steering, TreeDiscretizer
from treelearn.evaluation.decision_threshold import CostsLike, DecisionRule
from treelearn.training.config import TrainingConfig


class C45Classifier(BaseTreeClassifier):
    """C4.5 release 8 (Quinlan, 1993 and 1996). It builds the same tree as Weka's J48, node for node.

    Categories and classes keep the order of a pandas Categorical, and are otherwise sorted. Every category that a
    Categorical declares is counted, as in an ARFF header. J48 has no equivalent of the parameters after ``smoothing``.

    Parameters
    ----------
    confidence : float, default=0.25
        The confidence factor of the pessimistic error estimate, in (0, 0.5] (J48's ``-C``). Smaller values prune more.
    min_samples_leaf : int, default=2
        The minimum number of rows in at least two branches of each split (``-M``).
    pruning : {"pessimistic", None}, default="pessimistic"
        Whether to prune by the pessimistic error estimate. None (``-U``) still removes the splits that do not reduce
        the training error.
    subtree_raising : bool, default=True
        Whether pruning may replace a node with the subtree of its largest branch. False is ``-S``.
    smoothing : {"laplace", "hierarchical", None}, default="laplace"
        How leaf probabilities are estimated. ``"laplace"`` (``-A``) adds 1 to each class count. ``"hierarchical"``
        shrinks them toward those of the leaf's ancestors. None uses the raw class frequencies, J48's default.
    discretizer : str, callable, list of cut points, dict or Discretizer, default="binary"
        How numeric columns are split: a name in `treelearn.discretizers.METHODS`, a method from that module, a
        function ``(values, counts) -> cuts``, fixed cut points, or a dict of these by column, in which the key ``...``
        applies to all other columns. With a fitted `Discretizer`, the tree splits only at its bin edges.
    discretize : {"local", "global"}, default="local"
        Whether the discretizer runs at each node (``"local"``), or once before the tree is grown (``"global"``).
    max_depth : int, default=None
        The maximum number of splits on a path; None is unlimited.
    categorical_features : list of str or int, or boolean mask, default=None
        Columns to treat as categorical even if they are numeric or look like identifiers. If None, types are inferred.
    numeric_features : list of str or int, or boolean mask, default=None
        Columns to treat as numeric even if they look like row counters or codes. Strings that cannot be parsed become
        missing values. If None, types are inferred.
    class_weight : dict or "balanced", default=None
        A weight for each class label, applied to splits, pruning and probabilities, but not to the reported counts.
        ``"balanced"`` is inversely proportional to the class frequencies. If None, every class has weight 1.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        What ``sample_weight`` means. A ``"frequency"`` weight is a number of independent observations. With
        ``"sampling"`` weights, as in a survey, each row is one observation. ``"auto"`` infers the type in ``fit``.
        The model stores it for confidence intervals. Only an explicit ``"sampling"`` changes the tree from J48's.
    costs : dict, DataFrame or array of shape (n_classes, n_classes), default=None
        The misclassification cost of each (true class, predicted class); errors that a dict omits cost 1. It affects
        predictions and pruning, but does not bias the probabilities. If None, every error costs 1.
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
    _fixed_settings: ClassVar[dict[str, Any]] = {
        "algorithm": "c45",
        "criterion": "gain_ratio",
        "categorical_split": "multiway",
        "missing": "fractional",
    }

    def __init__(
        self,
        *,
        confidence: float = TrainingConfig.confidence,
        min_samples_leaf: int = 2,
        pruning: Literal["pessimistic"] | None = "pessimistic",
        subtree_raising: bool = True,
        smoothing: SmoothingMethod | None = TrainingConfig.smoothing,
        discretizer: TreeDiscretizer = "binary",
        discretize: DiscretizationScope = TrainingConfig.discretize,
        max_depth: int | None = None,
        categorical_features: ColumnSelection | None = None,
        numeric_features: ColumnSelection | None = None,
        class_weight: ClassWeight | None = None,
        weight_type: WeightType = TrainingConfig.weight_type,
        costs: CostsLike | None = None,
        steering: Steering | None = None,
        decision_rule: DecisionRule | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.pruning = pruning
        self.subtree_raising = subtree_raising
        self.smoothing = smoothing
        self.discretizer = discretizer
        self.discretize = discretize
        self.max_depth = max_depth
        self.categorical_features = categorical_features
        self.numeric_features = numeric_features
        self.class_weight = class_weight
        self.weight_type = weight_type
        self.costs = costs
        self.steering = steering
        self.decision_rule = decision_rule
        self.n_jobs = n_jobs

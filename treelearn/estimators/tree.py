"""The default classifier."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from treelearn.data.choices import (
    CategoricalSplit,
    CriterionName,
    DiscretizationScope,
    MissingStrategy,
    MonotonicDirection,
    PruningMethod,
    SmoothingMethod,
    SplitScore,
    WeightType,
)
from treelearn.data.input_types import ColumnKey, ColumnSelection
from treelearn.estimators.base import BaseTreeClassifier
from treelearn.estimators.parameter_types import ClassWeight, Steering, TreeDiscretizer
from treelearn.evaluation.decision_threshold import CostsLike, DecisionRule
from treelearn.training.config import TrainingConfig


class TreeClassifier(BaseTreeClassifier):
    """A decision tree classifier that is grown by information gain, and whose pruning is tuned by cross-validation.

    Parameters
    ----------
    criterion : {"entropy", "gain_ratio", "gini"}, default="entropy"
        The measure of split quality: information gain, gain ratio, or the decrease in Gini impurity.
    split_score : {"auto", "gain", "mdl", "smoothed"}, default="auto"
        How the best splits of different features are compared. ``"gain"`` uses the gain, with a penalty only for a
        search over very many categories or thresholds. ``"mdl"`` subtracts the split's description length.
        ``"smoothed"`` also favors wide margins, and uses the median of the near-optimal thresholds. ``"auto"`` is
        ``"smoothed"`` with ``pruning="auto"`` or ``"significance"``, ``"mdl"`` with ``pruning="pessimistic"``, and
        otherwise ``"gain"``.
    discretizer : str, callable, list of cut points, dict or Discretizer, default="binary"
        How numeric columns are split: a name in `treelearn.discretizers.METHODS`, a method from that module, a
        function ``(values, counts) -> cuts``, fixed cut points, or a dict of these by column, in which the key ``...``
        applies to all other columns. With a fitted `Discretizer`, the tree splits only at its bin edges.
    discretize : {"local", "global"}, default="local"
        Whether the discretizer runs at each node (``"local"``), or once before the tree is grown (``"global"``).
    categorical_split : {"subset", "multiway"}, default="subset"
        Whether categories, and global intervals, are partitioned into two branches or get one branch each.
    missing : {"branch", "fractional"}, default="branch"
        How missing values are routed. ``"branch"`` learns one branch for them at each split. ``"fractional"``
        distributes the row's weight across all branches, as C4.5 does.
    pruning : {"auto", "significance", "pessimistic", "cost_complexity", None}, default="auto"
        ``"auto"`` minimizes errors and log loss plus a penalty per leaf, which is selected on held-out rows.
        ``"significance"`` makes a split only if its adjusted p-value is below ``significance``; it needs no
        cross-validation. ``"pessimistic"`` uses C4.5's error estimate, and ``"cost_complexity"`` uses CART's method.
        None grows the tree until the leaves are pure or a limit is reached.
    significance : float, default=0.05
        The level of the test at each node with ``pruning="significance"``, in (0, 1]. The p-value is adjusted for all
        the columns and cuts that were searched. Smaller values give smaller trees. With another ``pruning``, ``fit``
        warns if it is not the default.
    confidence : float, default=0.25
        The confidence factor of pessimistic pruning, in (0, 0.5]. Smaller values prune more.
    ccp_alpha : float, default=None
        The cost-complexity parameter, on scikit-learn's scale; larger values prune more. It requires
        ``pruning="cost_complexity"``. If None, it is selected by cross-validation.
    smoothing : {"laplace", "hierarchical", None}, default="laplace"
        How leaf probabilities are estimated. ``"laplace"`` is (class_count + alpha) / (n_rows + alpha * n_classes).
        ``"hierarchical"`` shrinks them toward those of the leaf's ancestors. None uses the raw class frequencies.
    alpha : float or "auto", default="auto"
        The pseudocount that Laplace smoothing adds to each class. ``"auto"`` is 1 for up to three classes, and
        3 / n_classes for more.
    max_depth : int, default=None
        The maximum number of splits on a path; None is unlimited. With ``pruning="auto"``, a depth of 2 to 4 enables
        a search for the best tree within that limit.
    max_leaf_nodes : int, default=None
        The maximum number of leaves; None is unlimited. With ``pruning="auto"``, a value of at most 64 enables a
        search for the best tree within that limit.
    min_samples_leaf : int or float, default=1
        The minimum number of rows in a leaf. A float below 1 is a fraction of all rows.
    min_samples_split : int or float, default=2
        The minimum number of rows in a node that is split. A float of at most 1 is a fraction of all rows.
    min_impurity_decrease : float, default=0.0
        The minimum decrease in impurity that a split must achieve, times its node's fraction of all rows, as in
        scikit-learn. The impurity is the entropy in bits, or the Gini impurity with ``criterion="gini"``.
    max_terms : int, default=1
        The maximum number of columns in a split, from 1 to 8. Above 1, it enables oblique splits on a linear
        combination, such as ``income − expenses > 50``, or on a ratio of two columns. They are kept only if they
        improve the held-out score.
    max_bins : int, default=255
        The maximum number of histogram bins per column, from 2 to 255, on which columns are compared. For in-memory
        data, the selected column's threshold is exact for any value.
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
        The model stores it for cross-validation, confidence intervals and significance tests.
    costs : dict, DataFrame or array of shape (n_classes, n_classes), default=None
        The misclassification cost of each (true class, predicted class); errors that a dict omits cost 1. It affects
        predictions and pruning, but does not bias the probabilities. If None, every error costs 1.
    first_split : str or int, default=None
        The name or index of the column that the root must split on; short for ``steering={"split": column}``.
        If None, it is learned.
    steering : dict, default=None
        Forced splits and leaves, around which the rest of the tree is learned. `edit` generates this dict, and
        docs/forced-splits.md specifies it. If None, the entire tree is learned.
    monotonic : dict, default=None
        Monotonic constraints for two classes, by column: ``"increasing"`` (or 1) if the probability of the last class
        must not decrease with the column, or ``"decreasing"`` (or -1). If None, there are no constraints.
    decision_rule : dict, default=None
        The ``threshold`` and ``target_class``, or the ``costs``, that `with_threshold` sets and each fit applies to the
        fitted tree. It changes only the predicted classes. If None, no such rule is applied.
    n_jobs : int, default=None
        The number of threads. If None, all available cores are used. It does not affect the tree.
    random_state : int, RandomState, Generator or None, default=0
        The seed of the validation folds on which pruning is tuned. None gives different folds in each fit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    weight_type_ : {"frequency", "sampling"} or None
        The type of the sample weights. None if ``weight_type`` is ``"auto"`` and there were no weights to classify.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of the training columns. Defined only if they had names.
    columns_ : DataFrame
        Each column's inferred type and, if it was excluded, the reason.
    feature_importances_ : ndarray of shape (n_columns,)
        Each column's fraction of the total decrease in impurity.

    Examples
    --------
    >>> import pandas as pd, treelearn as tl
    >>> X = pd.DataFrame({"tenure": [1, 2, 3, 4, 20, 30, 40, 50]})
    >>> print(tl.TreeClassifier().fit(X, ["left"] * 4 + ["stayed"] * 4).to_text())
    tenure ≤ 10: left (83%, 4 of 4 rows) #1
    tenure > 10: stayed (83%, 4 of 4 rows) #2
    """

    __module__ = "treelearn"  # Pickles reference the public name.

    def __init__(
        self,
        *,
        criterion: CriterionName = TrainingConfig.criterion,
        split_score: SplitScore = TrainingConfig.split_score,
        discretizer: TreeDiscretizer = "binary",
        discretize: DiscretizationScope = TrainingConfig.discretize,
        categorical_split: CategoricalSplit = TrainingConfig.categorical_split,
        missing: MissingStrategy = TrainingConfig.missing,
        pruning: PruningMethod | None = TrainingConfig.pruning,
        significance: float = TrainingConfig.significance,
        confidence: float = TrainingConfig.confidence,
        ccp_alpha: float | None = None,
        smoothing: SmoothingMethod | None = TrainingConfig.smoothing,
        alpha: float | Literal["auto"] = TrainingConfig.alpha,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = TrainingConfig.min_samples_leaf,
        min_samples_split: float = TrainingConfig.min_samples_split,
        min_impurity_decrease: float = TrainingConfig.min_impurity_decrease,
        max_terms: int = TrainingConfig.max_terms,
        max_bins: int = TrainingConfig.max_bins,
        categorical_features: ColumnSelection | None = None,
        numeric_features: ColumnSelection | None = None,
        class_weight: ClassWeight | None = None,
        weight_type: WeightType = TrainingConfig.weight_type,
        costs: CostsLike | None = None,
        first_split: ColumnKey | None = None,
        steering: Steering | None = None,
        monotonic: Mapping[Any, MonotonicDirection] | None = None,
        decision_rule: DecisionRule | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = TrainingConfig.random_state,
    ) -> None:
        self.criterion = criterion
        self.split_score = split_score
        self.discretizer = discretizer
        self.discretize = discretize
        self.categorical_split = categorical_split
        self.missing = missing
        self.pruning = pruning
        self.significance = significance
        self.confidence = confidence
        self.ccp_alpha = ccp_alpha
        self.smoothing = smoothing
        self.alpha = alpha
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.min_impurity_decrease = min_impurity_decrease
        self.max_terms = max_terms
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.numeric_features = numeric_features
        self.class_weight = class_weight
        self.weight_type = weight_type
        self.costs = costs
        self.first_split = first_split
        self.steering = steering
        self.monotonic = monotonic
        self.decision_rule = decision_rule
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _warn_about_parameters(self, stacklevel: int) -> None:
        if self.pruning != "significance" and self.significance != TrainingConfig.significance:
            warnings.warn(  # An error would stop a grid search over ``pruning``.
                f"significance={self.significance} has no effect with pruning={self.pruning!r}. "
                "Pass pruning='significance' to make only significant splits.",
                stacklevel=stacklevel,
            )

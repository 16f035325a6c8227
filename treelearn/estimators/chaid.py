"""CHAID, as a configuration of the shared training pipeline."""

import warnings
from typing import Any

from treelearn.data.choices import ChiSquareStatistic, SmoothingMethod, WeightType
from treelearn.data.input_types import ColumnSelection, TableLike
from treelearn.estimators.base import BaseTreeClassifier
from treelearn.estimators.parameter_types import Steering, TreeDiscretizer
from treelearn.evaluation.decision_threshold import CostsLike, DecisionRule
from treelearn.training.chaid import CHAIDConfig


class CHAIDClassifier(BaseTreeClassifier):
    """CHAID (Kass, 1980): multiway splits on merged categories, selected and stopped by chi-square tests.

    At each node, the categories of each column that do not differ significantly are merged, and the column with the
    lowest adjusted p-value is split. In an ordered or numeric column only adjacent categories merge, and missing values
    may join any of them. The defaults are those of SPSS.

    Parameters
    ----------
    significance : float, default=0.05
        A node is split only if the adjusted p-value is below this level, in (0, 1]. Smaller values give smaller trees.
    merge_significance : float, default=0.05
        Two groups of categories merge if their p-value is above this level, in (0, 1]. Smaller values give fewer
        branches. With 1, only groups below ``min_samples_leaf`` merge.
    max_depth : int or None, default=3
        The maximum number of splits on a path; None is unlimited.
    min_samples_split : int or float, default=100
        The minimum number of rows in a node that is split. A float below 1 is a fraction of all rows.
    min_samples_leaf : int or float, default=50
        The minimum number of rows in a branch. A smaller group joins the most similar one. A float below 1 is a
        fraction of all rows.
    statistic : {"pearson", "likelihood_ratio"}, default="pearson"
        The chi-square statistic of all tests.
    bonferroni : bool, default=True
        Whether a split's p-value is multiplied by the number of ways to merge the categories into that many branches.
        If False, columns with many categories are favored, and noise is split far more often.
    n_intervals : int, default=10
        The number of equal-frequency intervals into which each numeric column is cut before the tree is grown. A
        column with at most this many distinct values gets one interval for each.
    discretizer : str, callable, list of cut points, dict or Discretizer, default=None
        Other intervals, in the forms that `TreeClassifier` accepts. If None, and for the columns that a dict omits,
        ``n_intervals`` applies. The p-values do not account for cut points that were selected with the labels.
    smoothing : {"laplace", "hierarchical", None}, default="laplace"
        How leaf probabilities are estimated. ``"laplace"`` adds 1 to each class count. ``"hierarchical"`` shrinks them
        toward those of the leaf's ancestors. None uses the raw class frequencies.
    categorical_features : list of str or int, or boolean mask, default=None
        Columns to treat as categorical even if they are numeric or look like identifiers. If None, types are inferred.
    numeric_features : list of str or int, or boolean mask, default=None
        Columns to treat as numeric even if they look like row counters or codes. Strings that cannot be parsed become
        missing values. If None, types are inferred.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        What ``sample_weight`` means. A ``"frequency"`` weight is a number of rows. With ``"sampling"`` weights, as in a
        survey, the tests use the effective sample size, and the minimum sizes count rows of average weight.
        ``"auto"`` infers the type in ``fit``.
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
    _config_class = CHAIDConfig

    def __init__(
        self,
        *,
        significance: float = CHAIDConfig.significance,
        merge_significance: float = CHAIDConfig.merge_significance,
        max_depth: int | None = CHAIDConfig.max_depth,
        min_samples_split: float = CHAIDConfig.min_samples_split,
        min_samples_leaf: float = CHAIDConfig.min_samples_leaf,
        statistic: ChiSquareStatistic = CHAIDConfig.statistic,
        bonferroni: bool = CHAIDConfig.bonferroni,
        n_intervals: int = CHAIDConfig.n_intervals,
        discretizer: TreeDiscretizer | None = None,
        smoothing: SmoothingMethod | None = CHAIDConfig.smoothing,
        categorical_features: ColumnSelection | None = None,
        numeric_features: ColumnSelection | None = None,
        weight_type: WeightType = CHAIDConfig.weight_type,
        costs: CostsLike | None = None,
        steering: Steering | None = None,
        decision_rule: DecisionRule | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.significance = significance
        self.merge_significance = merge_significance
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.statistic = statistic
        self.bonferroni = bonferroni
        self.n_intervals = n_intervals
        self.discretizer = discretizer
        self.smoothing = smoothing
        self.categorical_features = categorical_features
        self.numeric_features = numeric_features
        self.weight_type = weight_type
        self.costs = costs
        self.steering = steering
        self.decision_rule = decision_rule
        self.n_jobs = n_jobs

    def _resolve_parameters(self, X: TableLike | None = None) -> dict[str, Any]:
        parameters = super()._resolve_parameters(X)
        parameters.pop("discretize", None)  # A fitted Discretizer sets it, but CHAID always discretizes globally.
        return parameters

    def _warn_about_parameters(self, stacklevel: int) -> None:
        tree = self._model.tree
        row_count = self._metadata.unweighted_row_count if self.weight_type_ == "sampling" else tree.counts[0].sum()
        min_row_count = max(self.min_samples_split, 2 * self.min_samples_leaf)
        if tree.n_leaves == 1 and row_count and row_count < min_row_count:
            warnings.warn(
                f"The tree is a single leaf, because a split needs {min_row_count:g} rows and there are {row_count:g}. "
                f"Lower min_samples_split={self.min_samples_split} and min_samples_leaf={self.min_samples_leaf}.",
                stacklevel=stacklevel,
            )

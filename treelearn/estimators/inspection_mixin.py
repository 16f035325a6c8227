"""The classifiers' methods that describe the fitted tree."""

import numpy as np
import pandas as pd

from treelearn.data.input_types import ColumnKey, ColumnLike, TableLike
from treelearn.estimators.classifier_state import ClassifierState
from treelearn.evaluation import tree_statistics
from treelearn.histogram.criteria import CRITERIA


class InspectionMixin(ClassifierState):
    """The size, columns, pruning path and candidate splits of a fitted classifier."""

    def get_n_leaves(self, count_empty: bool = False) -> int:
        """Return the number of leaves.

        Parameters
        ----------
        count_empty : bool, default=False
            If True, also count the branches of C4.5 and ID3 splits that have no training rows, as Weka does.
        """
        return self._model.tree.n_leaves + (tree_statistics.count_empty_leaves(self._model) if count_empty else 0)

    def get_depth(self) -> int:
        """Return the number of splits on the longest path from the root to a leaf."""
        return len(self._model.tree.levels) - 1

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's fraction of the total decrease in impurity over all splits."""
        criterion = self._get_fitted_parameters().get("criterion", "entropy")
        return tree_statistics.compute_feature_importances(self._model, CRITERIA[criterion])

    @property
    def columns_(self) -> pd.DataFrame:
        """The inferred schema, with one row per column.

        It gives the type (``kind``), the number of ``categories``, whether there were missing values (``gaps``),
        whether the tree splits on the column (``used``), and a ``note``, such as the reason for excluding it.
        """
        return tree_statistics.build_schema_table(self._model)

    def pruning_path(self) -> pd.DataFrame:
        """Return the tree sizes on the cost-complexity pruning path, with their losses.

        Returns
        -------
        DataFrame
            ``leaves`` and ``training_error``. If pruning was cross-validated, also ``held_out_error``,
            ``held_out_brier`` and ``held_out_log_loss``, each followed by its standard error, with the suffix
            ``_se``; the path then includes trees larger than the model. Otherwise, ``training_log_loss``.
        """
        return tree_statistics.build_pruning_path(self._model, self._metadata.validation_curve)

    def show_working(
        self,
        X: TableLike,
        y: ColumnLike,
        node: int = 0,
        sample_weight: ColumnLike | None = None,
        *,
        column: ColumnKey | None = None,
    ) -> pd.DataFrame:
        """Return the candidate splits of a node, with the impurities and gains by which one was selected.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The training features.
        y : array-like of shape (n_rows,)
            The training labels.
        node : int, default=0
            The node index. Nodes are numbered breadth-first from the root, 0, as in `apply` and `explain`.
        sample_weight : array-like of shape (n_rows,), default=None
            The training weights. If None, every row has weight 1.
        column : str or int, default=None
            A numeric column. The result then has one row per midpoint between two of its adjacent values, and no
            ``charged_gain``. As in C4.5, missing values take neither branch, and scale the gain by the fraction of
            the other rows. If None, the result has the best split of each column.

        Returns
        -------
        DataFrame
            One row per column that can split the node: ``attribute``, its ``split`` and threshold (``cut``),
            ``entropy_before``, ``entropy_after``, ``gain``, ``split_info`` and ``gain_ratio``; the penalized gain
            by which columns are compared (``charged_gain``); whether it was ``chosen``; and each branch's class
            ``counts``. With ``criterion="gini"``, also ``gini_before``, ``gini_after`` and ``gini_gain``.
        """
        from treelearn.evaluation.split_table import build_model_split_table

        return build_model_split_table(self._model, self._build_fitted_config(), X, y, node, sample_weight, column)

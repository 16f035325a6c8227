"""The classifiers' text and table outputs. Each method imports its dependencies when it is called."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from treelearn.data.input_types import (
    ClassLabel,
    ColumnLike,
    TableLike,
)
from treelearn.data.validation import check_integer
from treelearn.estimators.classifier_state import ClassifierState
from treelearn.export.intermediate import DecisionProgram, build_tree_program
from treelearn.export.mixin import ExportMixin
from treelearn.rules.explanation_mixin import ExplanationMixin

if TYPE_CHECKING:
    from treelearn.rules.leaf_rules import LeafRuleList


class DescriptionMixin(ClassifierState, ExplanationMixin, ExportMixin):
    """Text, the node table, rules, explanations and the gains table of a fitted classifier."""

    def to_text(
        self, max_depth: int | None = None, target_class: ClassLabel | None = None, *, p_values: bool = False
    ) -> str:
        """Return the tree as indented text. A leaf shows its prediction, a probability, its counts and its number.

        Parameters
        ----------
        max_depth : int, default=None
            The maximum depth to show; deeper subtrees are summarized. If None, the full tree is shown.
        target_class : class label, default=None
            The class whose probability and count every leaf shows. If None, the leaf's predicted class.
        p_values : bool, default=False
            If True, each node that splits is followed by the statistic and the adjusted p-value of its split.
        """
        from treelearn.export.text import export_text

        check_integer("max_depth", max_depth, 0, allow_none=True)
        return export_text(self._model, max_depth, target_class, p_values=p_values)

    def get_node_table(
        self,
        X: TableLike | None = None,
        y: ColumnLike | None = None,
        target_class: ClassLabel | None = None,
        values: str | Sequence[str] | None = None,
        sample_weight: ColumnLike | None = None,
    ) -> pd.DataFrame:
        """Return one row per node, with its branch, counts, prediction and the rate to expect on new rows.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            The rows to count. If None, the training rows.
        y : array-like of shape (n_rows,), default=None
            The labels of ``X``. A row without a label counts only toward ``row_count``, ``weight`` and ``values``.
        target_class : class label, default=None
            The class whose rates are reported. If None, the class of the decision threshold if there is one, and
            otherwise the least frequent class in training.
        values : str or list of str, default=None
            Numeric columns of ``X`` to sum and average at each node, with weights and without missing values.
        sample_weight : array-like of shape (n_rows,), default=None
            The weights of the rows of ``X``, of the type ``weight_type_``. If None, every row has weight 1.

        Returns
        -------
        DataFrame
            Indexed by node number, with the columns:

            - ``parent``, ``depth``, ``is_leaf``: the node's position.
            - ``column``, ``condition``, ``lower``, ``upper``, ``categories``, ``includes_missing``: the branch that
              leads to the node. ``lower`` is exclusive and ``upper`` is inclusive.
            - ``row_count``, ``weight``, ``count_<class>``: its rows, their total weight, and their weight by class.
            - ``probability_<class>``, ``prediction``: the model's output at the node.
            - ``split_column``, ``gain``: the column of the node's own split, and its information gain in bits.
            - ``statistic``, ``degrees_of_freedom``, ``p_value``: the test of that split on the training rows, adjusted
              for the columns and cuts that were searched. docs/significance.md describes it.
            - ``rate_class``, ``rate``, ``expected_rate``, ``ci_low``, ``ci_high``: the target class, its observed
              rate, and the rate to expect on new rows, with a 95% interval that contains both. On the training rows,
              the last three allow for the selection of the splits.
            - ``sum_<name>``, ``mean_<name>``: for each name in ``values``.
        """
        from treelearn.evaluation.node_table import build_node_table

        return build_node_table(self._model, self._metadata, X, y, target_class, values, sample_weight)

    def rules(self, target_class: ClassLabel | None = None) -> LeafRuleList:
        """Return the tree as a rule list, with one rule per leaf.

        Parameters
        ----------
        target_class : class label, default=None
            The class whose lift is reported. If None, the class of the decision threshold if there is one; otherwise
            the less frequent of two classes or, with more classes, each rule's predicted class.
        """
        from treelearn.rules.leaf_rules import extract_leaf_rules

        return extract_leaf_rules(self._model, target_class, self._metadata.weight_type)

    def gains(
        self,
        X: TableLike | None = None,
        y: ColumnLike | None = None,
        target_class: ClassLabel | None = None,
        sample_weight: ColumnLike | None = None,
    ) -> pd.DataFrame:
        """Return the cumulative gains table: the leaves in descending order of a class's expected rate.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            The rows to count. If None, the training rows.
        y : array-like of shape (n_rows,), default=None
            The labels of ``X``; required with it.
        target_class : class label, default=None
            The positive class. If None, the class of the decision threshold if there is one, and otherwise the least
            frequent class in training.
        sample_weight : array-like of shape (n_rows,), default=None
            The weights of the rows of ``X``. If None, every row has weight 1.

        Returns
        -------
        DataFrame
            One row per leaf: ``rule``, ``probability``, the ``expected_rate`` from training, ``rows``, ``hits`` (the
            rows of the positive class), ``rate`` and ``lift``; the cumulative ``share_of_rows``, ``share_of_hits`` and
            ``cumulative_lift``, which include that leaf; and the positive class, ``lift_class``. On the training rows,
            ``lift``, ``share_of_hits`` and ``cumulative_lift`` use ``expected_rate``; on other rows, ``rate``.
        """
        from treelearn.evaluation.gains import build_gains_table

        return build_gains_table(self._model, X, y, target_class, sample_weight)

    def _build_program(self, allow_fractional: bool = True) -> DecisionProgram:
        return build_tree_program(self._model, allow_fractional)

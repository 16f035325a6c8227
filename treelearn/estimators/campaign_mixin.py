"""The classifiers' methods for planning a campaign. Each method imports its dependencies when it is called."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

import pandas as pd

from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.validation import check_integer
from treelearn.estimators.classifier_state import ClassifierState
from treelearn.runtime.files import FilePath


class CampaignMixin(ClassifierState):
    """The profit curve, the call list and the workbook of a fitted classifier."""

    def compute_profit_curve(
        self,
        X: TableLike | None = None,
        y: ColumnLike | None = None,
        *,
        value: float | str | ColumnLike,
        contact_cost: float,
        success_rate: float = 1.0,
        target_class: ClassLabel | None = None,
        sample_weight: ColumnLike | None = None,
    ) -> pd.DataFrame:
        """Return the profit of contacting each leaf's rows, in descending order of expected profit per contact.

        The order and the selection use the rates expected from training, and never ``y``.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            The rows that may be contacted. If None, the training rows, and ``value`` must be a number.
        y : array-like of shape (n_rows,), default=None
            Their labels, which make ``profit`` the realized profit. A row without a label contributes its expected
            profit. The realized profit on the training rows is optimistically biased.
        value : float, str or array-like of shape (n_rows,)
            The revenue from a successful contact: one number, the name of a column of ``X``, or one number per row.
            A missing value counts as 0, with a warning.
        contact_cost : float
            The cost of contacting one row; at least 0.
        success_rate : float, default=1.0
            The probability that contacting a row of ``target_class`` earns its value. Other rows earn nothing.
        target_class : class label, default=None
            The class that the campaign addresses. If None, the class of the decision threshold if there is one, and
            otherwise the least frequent class in training.
        sample_weight : array-like of shape (n_rows,), default=None
            The number of contacts that each row represents. If None, one.

        Returns
        -------
        DataFrame
            One row per leaf that has rows, in campaign order: its ``rule``, weighted ``row_count`` and
            ``labeled_count``, ``expected_rate``, ``mean_value``, ``expected_profit`` and ``profit``;
            ``cumulative_rows``, ``cumulative_expected_profit`` and ``cumulative_profit``, which include that leaf; and
            ``is_selected``, which marks the leaves of the best campaign. The best campaign size is the
            ``cumulative_rows`` of the last selected leaf.
        """
        from treelearn.evaluation.profit import CampaignRows, compute_profits

        totals = CampaignRows(self._model, X, y, value, target_class, sample_weight).sum_segments()
        return compute_profits(totals, contact_cost, success_rate)

    def select_top_rows(
        self,
        X: TableLike,
        row_count: int,
        target_class: ClassLabel | None = None,
        *,
        value: float | str | ColumnLike | None = None,
        sample_weight: ColumnLike | None = None,
    ) -> pd.DataFrame:
        """Return the rows with the highest expected rate of a class, or the highest expected value, with reasons.

        Ties are broken at random with a fixed seed. A leaf that was manually assigned another class is excluded.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to select from. Columns that the model does not use, such as identifiers, are kept.
        row_count : int
            The number of rows to select; at least 1.
        target_class : class label, default=None
            The class whose expected rate ranks the rows. If None, the class of the decision threshold if there is
            one, and otherwise the least frequent class in training.
        value : float, str or array-like of shape (n_rows,), default=None
            Each row's value, or the name of its column. If given, rows are ranked by ``expected_value``, its product
            with the expected rate. A missing value counts as 0, with a warning.
        sample_weight : array-like of shape (n_rows,), default=None
            The number of contacts that each row represents. Rows are selected until their weights sum to at least
            ``row_count``. If None, every row has weight 1.

        Returns
        -------
        DataFrame
            The selected rows of ``X`` in rank order, with their index and the additional columns ``prediction``,
            ``probability_<class>``, ``expected_rate``, ``expected_value`` (given ``value``), ``reason`` and ``node``.
        """
        from treelearn.evaluation.top_rows import select_top_rows

        check_integer("row_count", row_count, 1)
        class_index = self._model.resolve_target_class(target_class)
        return select_top_rows(self._model, X, row_count, class_index, value, sample_weight)

    def to_excel(
        self,
        path: FilePath,
        X: TableLike | None = None,
        y: ColumnLike | None = None,
        *,
        value: float | str | ColumnLike | None = None,
        contact_cost: float | None = None,
        success_rate: float = 1.0,
        top: int | None = None,
        target_class: ClassLabel | None = None,
        sample_weight: ColumnLike | None = None,
    ) -> None:
        """Write a formatted workbook with the sheets Summary, Segments, Rules and Call list.

        Parameters
        ----------
        path : str or Path
            The .xlsx file. An existing file is replaced atomically.
        X : DataFrame or array of shape (n_rows, n_columns), default=None
            The rows to count. The call list contains some of them, with all their columns. If None, the training
            counts are used, and there is no call list.
        y : array-like of shape (n_rows,), default=None
            Their labels, for the observed rates and the realized profit. They never affect the call list's rows.
        value : float, str or array-like of shape (n_rows,), default=None
            As in `compute_profit_curve`. If given, segments and calls are ranked by expected value.
        contact_cost : float, default=None
            The cost of one contact. If given, ``value`` is required, and the workbook has the profit and its chart.
        success_rate : float, default=1.0
            As in `compute_profit_curve`. It requires ``contact_cost``.
        top : int, default=None
            The size of the call list, as in `select_top_rows`. If None, the list has the rows of the best campaign or,
            without ``contact_cost``, the rows for which the model predicts ``target_class``.
        target_class : class label, default=None
            The class that the campaign addresses. If None, the class of the decision threshold if there is one, and
            otherwise the least frequent class in training.
        sample_weight : array-like of shape (n_rows,), default=None
            The number of contacts that each row represents. If None, one.
        """
        from treelearn.plots.workbook import CampaignConfig, write_workbook

        config = CampaignConfig(value=value, contact_cost=contact_cost, success_rate=success_rate, top=top)
        write_workbook(self._model, self._metadata, path, X, y, sample_weight, target_class, config)

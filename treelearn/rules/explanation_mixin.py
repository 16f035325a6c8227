"""The ``explain`` method of trees and rule lists. It imports its dependencies when it is called."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_table
from treelearn.data.input_types import ClassLabel, ColumnLike, Record, SeriesLike, TableLike, TwoDimensional
from treelearn.model.decision_list import DecisionList
from treelearn.model.predictor import TreeModel

if TYPE_CHECKING:
    import polars as pl

    from treelearn.rules.explanation import Explanation


class ExplanationMixin:
    """Explanations of the predictions of a tree or a rule list."""

    @property
    def _model(self) -> TreeModel | DecisionList:
        raise NotImplementedError

    @overload
    def explain(
        self, row: Record | SeriesLike | np.ndarray[tuple[int]], target_class: ClassLabel | None = None
    ) -> Explanation: ...
    @overload
    def explain(
        self, row: TwoDimensional | Sequence[Record], target_class: ClassLabel | None = None
    ) -> pd.DataFrame: ...
    @overload
    def explain(
        self, row: Sequence[object] | pl.LazyFrame, target_class: ClassLabel | None = None
    ) -> Explanation | pd.DataFrame: ...
    def explain(
        self, row: Record | ColumnLike | TableLike, target_class: ClassLabel | None = None
    ) -> Explanation | pd.DataFrame:
        """Explain a prediction by the conditions on the row's decision path, or of the first rule that it matches.

        Parameters
        ----------
        row : Series, dict or sequence; or DataFrame or 2D array
            One row, or a table of rows, to explain.
        target_class : class label, default=None
            The class whose probability is explained. If None, the predicted class.

        Returns
        -------
        Explanation or DataFrame
            For a table, a DataFrame with the same index and the columns ``prediction``, ``probability``, ``reason``,
            ``node`` (for rules that are not leaves, ``rule``) and ``expected_rate``.
        """
        from treelearn.rules.explanation import explain_row, explain_table

        row = collect_table(row)
        return (explain_table if _is_table(row) else explain_row)(self._model, row, target_class)


def _is_table(data: Any) -> bool:
    """Return whether ``data`` is two-dimensional, rather than a single row."""
    return len(data.shape) > 1 if hasattr(data, "shape") else not isinstance(data, Mapping) and np.ndim(data) == 2

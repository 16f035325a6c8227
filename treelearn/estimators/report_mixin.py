"""The classifiers' HTML report. Each method imports its dependencies when it is called."""

from __future__ import annotations  # inspect.signature would evaluate the names imported only for type checking.

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from treelearn.data.choices import WeightType
from treelearn.data.containers import collect_inputs
from treelearn.data.input_types import (
    ClassLabel,
    ColumnLike,
    TableLike,
)
from treelearn.data.schema import format_unknown_name_error
from treelearn.data.weights import resolve_weight_type
from treelearn.estimators.classifier_state import ClassifierState
from treelearn.runtime.files import FilePath, check_extension

if TYPE_CHECKING:
    from treelearn.data.dataset import Dataset
    from treelearn.evaluation.profit import RowValue
    from treelearn.rules.rule_list import RuleList


class ReportMixin(ClassifierState):
    """The HTML report of a fitted classifier."""

    def _rebuild_dataset(
        self,
        X: TableLike,
        y: ColumnLike,
        sample_weight: ColumnLike | None,
        groups: ColumnLike | None,
        *,
        weight_type: str,
    ) -> Dataset:
        raise NotImplementedError

    def report(
        self,
        path: FilePath,
        X: TableLike,
        y: ColumnLike,
        *,
        sample_weight: ColumnLike | None = None,
        weight_type: WeightType = "auto",
        groups: ColumnLike | None = None,
        held_out: bool = False,
        target_class: ClassLabel | None = None,
        title: str | None = None,
        X_new: TableLike | None = None,
        y_new: ColumnLike | None = None,
        rules: RuleList | None = None,
        values: str | Sequence[str] | None = None,
        value: RowValue | None = None,
        contact_cost: float | None = None,
        success_rate: float = 1.0,
        all_columns: bool = False,
        **display: Any,
    ) -> None:
        """Write a self-contained HTML report. It works offline, and contains no individual rows (but see ``value``).

        Parameters
        ----------
        path : str or Path
            The output file.
        X : DataFrame or array of shape (n_rows, n_columns)
            The training features, on which the model's configuration is cross-validated; but see ``held_out``.
            A manually edited tree is not cross-validated: its figures on these rows are labeled as optimistic.
        y : array-like of shape (n_rows,)
            The labels of ``X``.
        sample_weight : array-like of shape (n_rows,), default=None
            The weights of the rows of ``X``; required to cross-validate a model that was fitted with weights.
        weight_type : {"auto", "frequency", "sampling"}, default="auto"
            The type of ``sample_weight``. "auto" is the model's ``weight_type_``, or is inferred if that is None.
        groups : array-like of shape (n_rows,) or str, default=None
            Each row's group, or the name of its column; a group stays in one fold. If None, the model's group column
            is used, if it has one.
        held_out : bool, default=False
            If True, ``X`` and ``y`` were not used in training, and the model is scored on them directly.
        target_class : class label, default=None
            The class that is selected when the page opens. If None, the class of the decision threshold if there is
            one, and otherwise the least frequent class in training.
        title : str, default=None
            The page's heading. If None, a default heading is generated.
        X_new : DataFrame or array of shape (n_new_rows, n_columns), default=None
            New rows to check for drift, as `segments` does. If None, ``X`` is used if it is held out; otherwise that
            section is omitted.
        y_new : array-like of shape (n_new_rows,), default=None
            The labels of ``X_new``. If None, only the leaf sizes are compared.
        rules : RuleList, default=None
            A rule list to include, with its counts on ``X``.
        values : str or list of str, default=None
            Numeric columns of ``X`` whose sum and mean are shown at each node, except where they would disclose one
            row's value.
        value : float, str or array-like of shape (n_rows,), default=None
            What a successful contact with a row of ``target_class`` earns: a number, a column of ``X``, or one number
            per row. It adds a section with the results of `compute_profit_curve` on ``X``. A segment with one row,
            or with one held-out row of or outside ``target_class``, discloses that row's value, and the page says so.
        contact_cost : float, default=None
            The initial cost of one contact, which the reader can change. Required with ``value``.
        success_rate : float, default=1.0
            The initial fraction of contacts with ``target_class`` that earn ``value``, which the reader can change.
        all_columns : bool, default=False
            If True, also describe the columns that the tree does not split on, which discloses their categories.
        **display : dict
            The ``column_names``, ``class_names``, ``colours`` and ``font`` arguments of `to_graphviz`.
        """
        from treelearn.evaluation.cross_validation import cross_validate, get_validation_config, has_forced_splits
        from treelearn.evaluation.metrics import score_rows
        from treelearn.plots.display import DisplayOptions
        from treelearn.plots.report.contents import CampaignSettings, ReportContents, ReportInputTable
        from treelearn.plots.report.page import write_report

        X, y, sample_weight, groups = collect_inputs(X, y, sample_weight, groups)
        X_new, y_new, _, _ = collect_inputs(X_new, y_new)
        check_extension(path, "html")
        if X_new is None and y_new is not None:
            raise ValueError("y_new requires X_new.")
        campaign = None
        if value is not None and contact_cost is not None:
            campaign = CampaignSettings(value=value, contact_cost=contact_cost, success_rate=success_rate)
        elif value is not None or contact_cost is not None or success_rate != 1:
            raise ValueError(
                "The campaign section needs both value and contact_cost. To show only a column's sums, pass values."
            )
        if unknown_names := display.keys() - (vars(DisplayOptions()).keys() - {"p_values"}):
            raise TypeError(format_unknown_name_error("option", min(unknown_names), list(vars(DisplayOptions()))))
        display_options = DisplayOptions(**display)
        weight_type = resolve_weight_type(weight_type, self._metadata.weight_type)
        data = ReportInputTable(X, y, sample_weight)
        dataset = None
        fold_config = None if held_out else get_validation_config(self._build_fitted_config())
        if fold_config is None:
            predictions = score_rows(self._model, X, y, sample_weight, "held-out rows" if held_out else "rows")
            if sample_weight is not None:
                predictions = replace(
                    predictions, weight_per_observation=self._metadata.effective_weight_per_observation
                )
        else:
            dataset = self._rebuild_dataset(X, y, sample_weight, groups, weight_type=weight_type)
            predictions = cross_validate(self._model, self._metadata, self._build_fitted_config(), dataset)
        drift_data = data if held_out else None
        if X_new is not None:
            drift_data = ReportInputTable(X_new, y_new, None)
        contents = ReportContents(
            table=data,
            dataset=dataset,
            weight_type=weight_type,
            held_out=held_out,
            predictions=predictions,
            keeps_forced_splits=fold_config is not None and has_forced_splits(fold_config),
            new_table=drift_data,
            rules=rules,
            values=values,
            campaign=campaign,
            all_columns=all_columns,
            target_class=target_class,
            title=title,
            display=display_options,
        )
        write_report(path, self._model, self._metadata, contents)

"""The inputs of a report."""

from collections.abc import Sequence
from typing import NamedTuple

from treelearn.data.dataset import Dataset
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.evaluation.metrics import PredictionSet
from treelearn.evaluation.profit import RowValue
from treelearn.plots.display import DisplayOptions
from treelearn.rules.rule_list import RuleList


class ReportInputTable(NamedTuple):
    """The user's rows, not yet encoded. The report contains only aggregates of them."""

    X: TableLike
    y: ColumnLike | None
    sample_weight: ColumnLike | None


class CampaignSettings(NamedTuple):
    """The arguments of `TreeClassifier.compute_profit_curve` with which the page opens."""

    value: RowValue
    contact_cost: float
    success_rate: float


class ReportContents(NamedTuple):
    """The data and options of a report. `TreeClassifier.report` documents the options."""

    table: ReportInputTable
    dataset: Dataset | None  # `table` as cross-validation encoded it; None if it was not cross-validated.
    weight_type: str
    held_out: bool
    predictions: PredictionSet  # Predictions for `table`: the model's if `dataset` is None, else cross-validated.
    keeps_forced_splits: bool  # Whether the cross-validation kept the user's forced splits in every fold.
    new_table: ReportInputTable | None  # The rows to test for drift.
    rules: RuleList | None
    values: str | Sequence[str] | None
    campaign: CampaignSettings | None
    all_columns: bool
    target_class: ClassLabel | None
    title: str | None
    display: DisplayOptions

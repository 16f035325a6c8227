"""The profit of a campaign that contacts entire segments, in descending order of expected profit per contact."""

import warnings
from numbers import Real

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_column, collect_inputs
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_number
from treelearn.data.weights import are_integer_weights, check_weights
from treelearn.evaluation.node_counts import RoutedRows, encode_optional_labels, to_float_values
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import format_count, format_row_count
from treelearn.model.node_statistics import are_training_counts
from treelearn.model.predictor import TreeModel
from treelearn.model.reasons import format_node_reasons
from treelearn.model.unseen import PACKAGE_PREFIX

type RowValue = float | str | ColumnLike  # One number for all rows, a column's name, or one number per row.

MAX_NAMED_SEGMENTS = 8
MIN_REPORTED_PROFIT_RATIO = 1.01  # Of the selection by row to the selection by segment.


def check_row_alignment(name: str, column: object, table: TableAdapter) -> None:
    """Raise ValueError if the argument `name` cannot be matched with the rows of `table` by position."""
    if isinstance(column, str):
        raise ValueError(f"{name} must have one entry per row, not be a column name. Pass X[{column!r}].")
    if not (isinstance(column, pd.Series) and isinstance(table.table, pd.DataFrame) and len(column) == table.n_rows):
        return
    if not column.index.equals(table.index) and column.index.isin(table.index).all():
        raise ValueError(
            f"{name} has the index labels of X in another order. "
            f"Pass {name}.loc[X.index] to match rows by label, or {name}.to_numpy() to match them by position."
        )


def resolve_row_values(value: RowValue, table: TableAdapter) -> np.ndarray:
    """Return the value of each row of `table`. A missing value becomes 0, with a warning."""
    if value is None or isinstance(value, bool | pd.DataFrame):
        raise ValueError(f"value must be a number, a column name or one number per row, not {type(value).__name__}.")
    if isinstance(value, Real):
        check_number("value", value, 0, exclude_minimum=True)
        return np.full(table.n_rows, float(value))
    if isinstance(value, str):
        column = table.get_series(value)
    else:
        check_row_alignment("value", value, table)
        column = pd.Series(collect_column(value, "value"))
    subject = f"The value column {value!r}" if isinstance(value, str) else "value"
    if len(column) != table.n_rows:
        raise ValueError(f"value has {len(column):,} entries, but X has {table.n_rows:,} rows.")
    values = to_float_values(column, subject)
    if np.isinf(values).any():
        raise ValueError(f"{subject} is infinite in some rows. Replace those entries with finite numbers.")
    if np.isnan(values).any():
        warnings.warn(
            f"{subject} is missing in some rows, which count as a value of 0.", skip_file_prefixes=(PACKAGE_PREFIX,)
        )
    return np.nan_to_num(values)


def format_amount(amount: float) -> str:
    """Format an amount of money, with cents only below 100."""
    return f"{amount:z,.{0 if abs(amount) >= 100 else 2}f}"


def is_training_table(
    model: TreeModel, X: TableLike | None, y: ColumnLike | None, sample_weight: ColumnLike | None
) -> bool:
    """Return whether the labeled rows are presumably those that selected the splits. `X` None means those counted."""
    if model.rare_class is not None or X is None:
        return model.rare_class is None
    counts = RoutedRows(model, TableAdapter(X), y, sample_weight).count_classes()[:, :-1]
    return are_training_counts(counts, model.tree.terminal_counts)


def get_excluded_leaves(model: TreeModel | DecisionList, class_index: int) -> list[int]:
    """Return the leaves that were manually assigned another class than `class_index`. No campaign contacts them."""
    decisions = model.leaf_decisions if isinstance(model, TreeModel) else {}
    return [leaf for leaf, decision in decisions.items() if decision != class_index]


class CampaignRows:
    """The rows that a campaign may contact. Without `X`, one weighted, unlabeled row per node represents training.

    A contact is not divisible, so a fractional instance belongs to the node at which it is distributed.
    """

    def __init__(
        self,
        model: TreeModel,
        X: TableLike | None,
        y: ColumnLike | None,
        value: RowValue,
        target_class: ClassLabel | None,
        sample_weight: ColumnLike | None,
    ) -> None:
        self.model, self.class_index = model, model.resolve_target_class(target_class)
        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
        self.table = None if X is None else TableAdapter(X)
        if self.table is None:
            if y is not None or sample_weight is not None or not isinstance(value, Real):
                raise ValueError("y, sample_weight and a value column describe rows of X, which is None. Pass X too.")
            self.weights = model.tree.terminal_counts.sum(axis=1)
            self.nodes = np.arange(len(self.weights))
            rates = model.statistics.expected_rates
        else:
            if not self.table.n_rows:
                raise ValueError("X has no rows to count.")
            check_row_alignment("y", y, self.table)
            check_row_alignment("sample_weight", sample_weight, self.table)
            self.weights = check_weights(1.0 if sample_weight is None else sample_weight, self.table.n_rows)
            self.routing = model.route_table(self.table)
            self.nodes, rates = self.routing.terminal_nodes, model.predict_expected_rates(self.routing)
        self.expected_rates = rates[:, self.class_index]
        self.values = resolve_row_values(value, self.table or TableAdapter(rates))
        self.labels = encode_optional_labels(model.schema, y, len(self.nodes))
        self.is_labeled = self.labels < len(model.schema.classes)

    def sum_by_group(self, groups: np.ndarray, group_count: int) -> pd.DataFrame:
        """Return the weighted totals of each group of rows; `groups` has each row's group index.

        ``value_at_risk`` is the value of the rows of the target class, to which an unlabeled row contributes its
        expectation. ``expected_value`` is that sum as if no row had a label.
        """
        outcomes = np.where(self.is_labeled, self.labels == self.class_index, self.expected_rates)
        terms = {
            "row_count": 1,
            "labeled_count": self.is_labeled,
            "expected_count": self.expected_rates,
            "observed_count": self.labels == self.class_index,
            "value_sum": self.values,
            "expected_value": self.expected_rates * self.values,
            "value_at_risk": outcomes * self.values,
        }
        totals = pd.DataFrame({k: np.bincount(groups, self.weights * term, group_count) for k, term in terms.items()})
        count_names = ["row_count", "labeled_count", "observed_count"]
        return totals.astype(dict.fromkeys(count_names, np.int64)) if are_integer_weights(self.weights) else totals

    def sum_selection(self, is_selected: np.ndarray) -> pd.Series:
        """Return the totals of the rows in a mask."""
        return self.sum_by_group(is_selected, 2).iloc[1]

    def sum_segments(self) -> pd.DataFrame:
        """Return the totals of each terminal node with rows, in campaign order. No cost or success rate affects them.

        The order is by expected value per contact: an order that used the labels would overstate the realized profit.
        """
        totals = self.sum_by_group(self.nodes, len(self.model.tree.nodes)).rename_axis("leaf")
        totals = totals.assign(
            rule=format_node_reasons(self.model),
            expected_rate=totals["expected_count"] / totals["row_count"],
            mean_value=totals["value_sum"] / totals["row_count"],
            is_excluded=totals.index.isin(get_excluded_leaves(self.model, self.class_index)),
        )[totals["row_count"] > 0]
        keys = (totals["expected_value"] / totals["row_count"]).astype(np.float32)  # Summation error breaks no tie.
        return totals.iloc[np.lexsort((-keys, totals["is_excluded"]))]

    def find_profitable_rows(self, contact_cost: float, success_rate: float) -> np.ndarray:
        """Return a mask of the rows whose own expected profit is positive. They have the highest expected values."""
        is_excluded = np.isin(self.nodes, get_excluded_leaves(self.model, self.class_index))
        return (success_rate * self.expected_rates * self.values > contact_cost) & ~is_excluded


def add_profits(totals: pd.DataFrame, contact_cost: float, success_rate: float) -> pd.DataFrame:
    """Return `totals` from `CampaignRows`, with the columns ``expected_profit`` and ``profit``.

    A contact costs `contact_cost`. It earns the row's value with probability `success_rate` if the row has the target
    class, and nothing otherwise.
    """
    for name, number, maximum in (("contact_cost", contact_cost, np.inf), ("success_rate", success_rate, 1)):
        if np.ndim(number):
            raise ValueError(f"{name} must be one number for all rows, not {type(number).__name__}.")
        check_number(name, number, 0, maximum)
    costs = float(contact_cost) * totals["row_count"]
    return totals.assign(
        expected_profit=success_rate * totals["expected_value"] - costs,
        profit=success_rate * totals["value_at_risk"] - costs,
    )


def compute_profits(totals: pd.DataFrame, contact_cost: float, success_rate: float) -> pd.DataFrame:
    """Return the profit curve of the segments in `totals`. The selected prefix maximizes the expected profit."""
    totals = add_profits(totals, contact_cost, success_rate)
    return totals[
        ["rule", "row_count", "labeled_count", "expected_rate", "mean_value", "expected_profit", "profit"]
    ].assign(
        cumulative_rows=totals["row_count"].cumsum(),
        cumulative_expected_profit=totals["expected_profit"].cumsum(),
        cumulative_profit=totals["profit"].cumsum(),
        is_selected=(totals["expected_profit"] > 0) & ~totals["is_excluded"],
    )


def format_recommendation(
    rows: CampaignRows, curve: pd.DataFrame, contact_cost: float, success_rate: float
) -> list[str]:
    """Describe the best campaign of `curve` and, if it is more profitable, the selection of individual rows."""
    is_selected = np.isin(rows.nodes, curve.index[curve["is_selected"]])
    masks = [is_selected, is_selected & rows.is_labeled, rows.find_profitable_rows(contact_cost, success_rate)]
    totals = add_profits(pd.DataFrame(map(rows.sum_selection, masks)), contact_cost, success_rate)
    best, labeled, by_row = (row for _, row in totals.iterrows())
    text = "No segment has a positive expected profit, so the best campaign contacts nobody."
    if best.row_count:
        nodes = [f"#{node}" for node in curve.index[curve["is_selected"]]]
        segments = f"{len(nodes)} segments" if len(nodes) > MAX_NAMED_SEGMENTS else ", ".join(nodes)
        text = (
            f"The best campaign by segment contacts {format_count(best.row_count)} of "
            f"{format_row_count(rows.weights.sum())} ({segments}). "
            f"Its expected profit is {format_amount(best.expected_profit)}"
        )
        if labeled.row_count == best.row_count:
            text += f", and its realized profit {format_amount(best.profit)}"
        elif labeled.row_count:
            text += (
                f". On its {format_row_count(labeled.row_count)} with a label, the expected profit is "
                f"{format_amount(labeled.expected_profit)} and the realized profit {format_amount(labeled.profit)}"
            )
        text += "."
    if by_row.expected_profit <= MIN_REPORTED_PROFIT_RATIO * best.expected_profit:
        return [text]
    return [
        text,
        f"Selecting individual rows instead raises the expected profit to "
        f"{format_amount(by_row.expected_profit)}: "
        f"contact the top {format_count(np.ceil(by_row.row_count))} by expected value.",
    ]

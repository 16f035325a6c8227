"""The Excel workbook of a tree: a summary, its segments, its rules and a call list."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from treelearn.data.containers import collect_inputs
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.schema import ColumnType
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_integer
from treelearn.data.weights import are_integer_weights
from treelearn.evaluation.profit import (
    CampaignRows,
    RowValue,
    add_profits,
    compute_profits,
    format_recommendation,
    is_training_table,
)
from treelearn.evaluation.top_rows import RowScores, TopRowSelector, find_unused_name, take_frame
from treelearn.io.excel_writer import (
    DECIMAL_FORMAT,
    HEADER_STYLE,
    INTEGER_FORMAT,
    PERCENT_FORMAT,
    add_sheet,
    compute_row_height,
    create_field,
    create_workbook,
    write_sheet,
)
from treelearn.model.conditions import traverse_tree
from treelearn.model.formatting import format_row_count
from treelearn.model.predictor import TreeModel
from treelearn.model.reasons import format_node_reasons
from treelearn.plots.colors import BLUE, BORDER_COLOR, MUTED_COLOR, TEXT_COLOR, VERMILLION
from treelearn.runtime.files import FilePath
from treelearn.training.metadata import TrainingMetadata

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.chart import Chart

SUMMARY_WIDTH = 104  # In characters.
SUMMARY_VALUE_WIDTH = 16
CURVE_SHEET = "Profit"


@dataclass(frozen=True, kw_only=True)
class CampaignConfig:
    """The campaign parameters of `TreeClassifier.to_excel`."""

    value: RowValue | None
    contact_cost: float | None
    success_rate: float
    top: int | None
    data_path: str | None = None  # The file that X was read from. Its strings may be unparsed numbers and dates.

    def __post_init__(self) -> None:
        check_integer("top", self.top, 1, allow_none=True)
        if self.contact_cost is not None and self.value is None:
            raise ValueError("contact_cost requires value, the revenue from a successful contact.")
        if self.contact_cost is None and self.success_rate != 1:
            raise ValueError("success_rate only affects the profit, which requires value and contact_cost.")


class SheetColumn(NamedTuple):
    """One column of a worksheet."""

    header: str
    values: np.ndarray | pd.Series | pd.Index
    number_format: str | None = None
    infers_type: bool = False  # Whether strings that are all numbers or all dates are converted.


class SummaryItem(NamedTuple):
    """One row of the Summary sheet."""

    label: str
    values: Iterable[float | str]  # For the last columns.
    number_format: str | None = None


def write_workbook(
    model: TreeModel,
    metadata: TrainingMetadata,
    path: FilePath,
    X: TableLike | None,
    y: ColumnLike | None,
    sample_weight: ColumnLike | None,
    target_class: ClassLabel | None,
    config: CampaignConfig,
) -> None:
    """Implement `TreeClassifier.to_excel`."""
    if Path(path).suffix.lower() != ".xlsx":
        raise ValueError(f"Cannot write {path}: the extension of a workbook must be .xlsx.")
    if X is None and config.top:
        raise ValueError("top selects rows of X, which is None. Pass X too.")
    X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
    rows = CampaignRows(model, X, y, 1.0 if config.value is None else config.value, target_class, sample_weight)
    content = WorkbookContent(rows, metadata, config)
    sheets = {"Segments": content.build_segment_columns()}
    if content.curve is not None:
        sheets[CURVE_SHEET] = content.build_profit_columns(content.curve)
    sheets["Rules"] = content.build_rule_columns()
    notes = content.format_notes()
    if content.has_labels and is_training_table(model, X, y, sample_weight):
        notes.append("The observed numbers are of the training rows, so they are optimistic.")
    with create_workbook(path) as workbook:
        _write_summary(workbook, content, notes, sheets.get(CURVE_SHEET))
        for name, columns in sheets.items():
            write_sheet(workbook, name, [_to_arrow(columns)])
        if rows.table is not None and len(content.listed_rows):
            printed_columns, other_columns = content.build_call_columns(rows.table)
            write_sheet(workbook, "Call list", [_to_arrow(printed_columns + other_columns)], len(printed_columns))


class WorkbookContent:
    """The numbers in a workbook. Every expected number comes from training, and every observed one from the labels."""

    def __init__(self, rows: CampaignRows, metadata: TrainingMetadata, config: CampaignConfig) -> None:
        self.model, self.rows, self.config = rows.model, rows, config
        schema = rows.model.schema
        self.class_label = f"{schema.target or 'class'} = {schema.class_names[rows.class_index]}"
        self.training_label = "Training rows" if metadata.sample_weight_name is None else "Weighted training rows"
        self.has_labels, self.has_all_labels = bool(rows.is_labeled.any()), bool(rows.is_labeled.all())
        self.count_format = INTEGER_FORMAT if are_integer_weights(rows.weights) else DECIMAL_FORMAT
        self.totals = rows.sum_segments()
        self.curve = None
        self.paragraphs: list[str] = []
        self.selections: dict[str, np.ndarray] = {}  # The row masks that the summary compares, by header.
        if config.contact_cost is not None:
            terms = config.contact_cost, config.success_rate
            self.curve = compute_profits(self.totals, *terms)
            self.paragraphs = format_recommendation(rows, self.curve, *terms)
            self.selections["Best by segment"] = np.isin(rows.nodes, self.curve.index[self.curve["is_selected"]])
            if len(self.paragraphs) > 1:
                self.selections["Best by row"] = rows.find_profitable_rows(*terms)
        self.selections["All rows"] = rows.weights > 0
        if rows.table is not None:
            self._select_listed_rows()

    def _select_listed_rows(self) -> None:
        rows, top = self.rows, self.config.top
        if top:
            criterion = f"with the highest expected {'rate' if self.config.value is None else 'value'}"
            is_eligible = self.selections["All rows"]
        elif self.curve is None:
            criterion = f"predicted as {self.class_label}"
            is_eligible = self.model.predict(rows.routing) == rows.class_index
        else:
            criterion, is_eligible = "of the selected segments", self.selections.pop("Best by segment")
        scores = RowScores(
            expected_rates=rows.expected_rates,
            expected_values=rows.expected_rates * rows.values,
            nodes=rows.nodes,
            weights=rows.weights * is_eligible,
        )
        self.listed_rows = TopRowSelector(self.model, rows.class_index, top or np.inf).add_batch(scores)
        self.selections = {"Call list": np.isin(np.arange(len(rows.nodes)), self.listed_rows)} | self.selections
        self.paragraphs.append(f"The call list has the {format_row_count(len(self.listed_rows))} {criterion}.")

    def build_summary_sections(self) -> dict[tuple[str, ...], list[SummaryItem]]:
        """Return the items of the summary, by the cells of their section's header."""
        config, rows, tree = self.config, self.rows, self.model.tree
        totals, labeled = (
            pd.DataFrame([rows.sum_selection(mask & restriction) for mask in self.selections.values()])
            for restriction in (True, rows.is_labeled)
        )
        forecast = [
            SummaryItem("Contacts", totals["row_count"], self.count_format),
            SummaryItem(f"Expected number of {self.class_label}", totals["expected_count"], INTEGER_FORMAT),
        ]
        outcome = [
            SummaryItem("Labeled contacts", labeled["row_count"], self.count_format),
            SummaryItem("Expected number among them", labeled["expected_count"], INTEGER_FORMAT),
            SummaryItem(f"Observed number of {self.class_label}", labeled["observed_count"], INTEGER_FORMAT),
        ]
        if config.contact_cost is not None:
            totals, labeled = (add_profits(t, config.contact_cost, config.success_rate) for t in (totals, labeled))
            forecast += [
                SummaryItem("Expected revenue", config.success_rate * totals["expected_value"], DECIMAL_FORMAT),
                SummaryItem("Total cost", config.contact_cost * totals["row_count"], DECIMAL_FORMAT),
                SummaryItem("Expected profit", totals["expected_profit"], DECIMAL_FORMAT),
            ]
            outcome += [
                SummaryItem("Their expected profit", labeled["expected_profit"], DECIMAL_FORMAT),
                SummaryItem("Realized profit", labeled["profit"], DECIMAL_FORMAT),
            ]
        sections: dict[tuple[str, ...], list[SummaryItem]] = {("Forecast", *self.selections): forecast}
        if self.has_labels:
            sections["Outcome", *self.selections] = outcome
        items = sections["Inputs",] = [
            SummaryItem("Leaves of the tree", [tree.n_leaves], INTEGER_FORMAT),
            SummaryItem(self.training_label, [tree.counts[0].sum()], INTEGER_FORMAT),
        ]
        if rows.table is not None:
            items.append(SummaryItem("Rows in the data", [len(rows.nodes)], INTEGER_FORMAT))
            items.append(SummaryItem("Labeled rows", [int(rows.is_labeled.sum())], INTEGER_FORMAT))
        if config.contact_cost is not None:
            value = config.value if isinstance(config.value, str | int | float) else "One per row"
            items += [
                SummaryItem("Value of a success", [value], DECIMAL_FORMAT),
                SummaryItem("Cost of a contact", [config.contact_cost], DECIMAL_FORMAT),
                SummaryItem("Success rate", [config.success_rate], PERCENT_FORMAT),
            ]
        return sections

    def format_notes(self) -> list[str]:
        """Define the terms of the workbook."""
        notes = ["An expected rate is the rate to expect on new rows, estimated from the training rows."]
        if self.curve is not None:
            notes.append(
                f"A contact earns the row's value, at the success rate, if {self.class_label}. "
                "The best campaign contacts every segment whose expected profit is positive."
            )
        if self.model.tree.is_leaf[self.totals.index].all():
            return notes
        return [
            *notes,
            "Rows that stop at a split, on a missing or new value, form their own segment. If the model distributes "
            "them over the branches, each row's rate is a weighted mean of the leaves that it reaches.",
        ]

    def build_segment_columns(self) -> list[SheetColumn]:
        """Describe each segment, in campaign order."""
        totals, nodes = self.totals, self.totals.index
        row_counts, expected_counts = totals["row_count"], totals["expected_count"]
        # A node's interval does not bound the mean rate of the fractional instances that are distributed there.
        is_node_rate = np.isclose(
            totals["expected_rate"], self.model.statistics.expected_rates[nodes, self.rows.class_index]
        )
        ci_low, ci_high = (
            np.where(is_node_rate, bounds[nodes, self.rows.class_index], np.nan)
            for bounds in self.model.statistics.compute_intervals()
        )
        base_rate = expected_counts.sum() / row_counts.sum() or np.nan
        columns = [
            SheetColumn("Segment", nodes),
            SheetColumn("Conditions", totals["rule"]),
            SheetColumn("Rows", row_counts, self.count_format),
            SheetColumn("Expected rate", totals["expected_rate"], PERCENT_FORMAT),
            SheetColumn("95% low", ci_low, PERCENT_FORMAT),
            SheetColumn("95% high", ci_high, PERCENT_FORMAT),
            SheetColumn("Expected lift", totals["expected_rate"] / base_rate, DECIMAL_FORMAT),
        ]
        if self.curve is not None:
            columns.insert(2, SheetColumn("Selected", np.where(self.curve["is_selected"], "yes", "no")))
        else:
            columns += [
                SheetColumn("Cumulative share of rows", row_counts.cumsum() / row_counts.sum(), PERCENT_FORMAT),
                SheetColumn(
                    "Cumulative expected recall", expected_counts.cumsum() / expected_counts.sum(), PERCENT_FORMAT
                ),
            ]
        if self.has_labels and not self.has_all_labels:
            columns.append(SheetColumn("Labeled rows", totals["labeled_count"], self.count_format))
        if self.has_labels:
            columns.append(
                SheetColumn("Observed rate", totals["observed_count"] / totals["labeled_count"], PERCENT_FORMAT)
            )
        if self.config.value is not None:
            columns.append(SheetColumn("Mean value", totals["mean_value"], DECIMAL_FORMAT))
        return columns

    def build_profit_columns(self, curve: pd.DataFrame) -> list[SheetColumn]:
        """Return the profit curve. Its first row is the empty campaign, at which the chart starts."""
        names = {"Expected profit": "expected_profit", "Cumulative expected profit": "cumulative_expected_profit"}
        if self.has_all_labels:
            names |= {"Realized profit": "profit", "Cumulative realized profit": "cumulative_profit"}
        return [
            SheetColumn("Segment", pd.Series([None, *curve.index], dtype="Int64")),
            SheetColumn("Conditions", pd.Series(["No contacts", *curve["rule"]])),
            SheetColumn("Selected", np.append("", np.where(curve["is_selected"], "yes", "no"))),
            SheetColumn("Cumulative contacts", np.append(0, curve["cumulative_rows"]), self.count_format),
            *(SheetColumn(header, np.append(0, curve[name]), DECIMAL_FORMAT) for header, name in names.items()),
        ]

    def build_rule_columns(self) -> list[SheetColumn]:
        """Describe each leaf's rule, in depth-first order, with its training counts."""
        model, tree, class_index = self.model, self.model.tree, self.rows.class_index
        nodes = np.array([visit.node for visit in traverse_tree(tree, model.schema.features)])
        nodes = nodes[tree.is_leaf[nodes]]
        counts = tree.counts[nodes]
        count_format = INTEGER_FORMAT if are_integer_weights(counts) else DECIMAL_FORMAT
        return [
            SheetColumn("Segment", nodes),
            SheetColumn("If", format_node_reasons(model)[nodes]),
            SheetColumn("Then predict", np.array(model.schema.class_names)[model.decisions[nodes]]),
            SheetColumn(f"Probability of {self.class_label}", model.probabilities[nodes, class_index], PERCENT_FORMAT),
            SheetColumn(self.training_label, counts.sum(axis=1), count_format),
            SheetColumn(f"Rows with {self.class_label}", counts[:, class_index], count_format),
        ]

    def build_call_columns(self, table: TableAdapter) -> tuple[list[SheetColumn], list[SheetColumn]]:
        """Return the call list's printed columns, and the model's features in `table`."""
        rows, listed, config, schema = self.rows, self.listed_rows, self.config, self.model.schema
        frame = take_frame(table, listed)
        feature_names = {column.name for column in schema.columns if column.column_type != ColumnType.IDENTIFIER}
        used_names = table.names
        extras: list[SheetColumn] = []
        features: list[SheetColumn] = []
        for index, name in enumerate(used_names):
            is_value = isinstance(config.value, str) and name == config.value
            column = SheetColumn(
                name, frame.iloc[:, index], DECIMAL_FORMAT if is_value else None, bool(config.data_path)
            )
            (features if name in feature_names else extras).append(column)
        columns = [
            SheetColumn("Rank", np.arange(1, len(listed) + 1)),
            SheetColumn(str(frame.index.name or "Row"), frame.index.to_flat_index()),
            SheetColumn("Expected rate", rows.expected_rates[listed], PERCENT_FORMAT),
        ]
        if config.value is not None:
            columns.append(SheetColumn("Expected value", (rows.expected_rates * rows.values)[listed], DECIMAL_FORMAT))
        if (rows.weights[listed] != 1).any():
            columns.append(SheetColumn("Weight", rows.weights[listed], self.count_format))
        if self.has_labels:
            columns.append(SheetColumn("Observed class", np.array([*schema.class_names, ""])[rows.labels[listed]]))
        columns.append(SheetColumn("Segment", rows.nodes[listed]))
        columns.append(SheetColumn("Reason", format_node_reasons(self.model)[rows.nodes[listed]]))
        columns = [column._replace(header=find_unused_name(column.header, used_names)) for column in columns]
        return [*columns[:2], *extras, *columns[2:]], features


def _to_arrow(columns: list[SheetColumn]) -> pa.Table:
    """Convert `columns`. A column of objects that are not all of one Arrow type becomes text."""
    arrays = []
    for column in columns:
        try:
            array = pa.array(column.values, from_pandas=True)
        except pa.ArrowException, OverflowError:
            array = pa.array(pd.Series(column.values).map(str, na_action="ignore"), from_pandas=True)
        array = array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
        if array.type in (pa.string(), pa.large_string()):  # write_sheet infers a type only for the type string.
            array = array.cast(pa.string() if column.infers_type else pa.large_string())
        arrays.append(array)
    fields = [
        create_field(column.header, array.type, column.number_format)
        for column, array in zip(columns, arrays, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _create_chart(workbook: Workbook, columns: list[SheetColumn]) -> Chart:
    """Chart the cumulative profits in `columns`, the content of `CURVE_SHEET`, against the cumulative contacts."""
    last_row = len(columns[0].values)
    ranges = {column.header: [CURVE_SHEET, 1, index, last_row, index] for index, column in enumerate(columns)}
    chart = workbook.add_chart({"type": "scatter", "subtype": "straight"})
    for name, color in (("expected", BLUE), ("realized", VERMILLION)):
        if values := ranges.get(f"Cumulative {name} profit"):
            line = {"color": color, "width": 2}
            chart.add_series(
                {"name": name, "categories": ranges["Cumulative contacts"], "values": values, "line": line}
            )
    best_row = 1 + int((next(column.values for column in columns if column.header == "Selected") == "yes").sum())
    x_cell, y_cell = (
        [CURVE_SHEET, best_row, ranges[header][2], best_row, ranges[header][2]]
        for header in ("Cumulative contacts", "Cumulative expected profit")
    )
    marker = {"type": "circle", "size": 8, "fill": {"color": TEXT_COLOR}, "border": {"color": TEXT_COLOR}}
    chart.add_series(
        {"name": "best campaign", "categories": x_cell, "values": y_cell, "marker": marker, "line": {"none": True}}
    )
    axis = {"num_format": INTEGER_FORMAT, "name_font": {"bold": False}, "line": {"color": MUTED_COLOR}}
    gridlines = {"visible": True, "line": {"color": BORDER_COLOR}}
    chart.set_x_axis(axis | {"name": "Contacts, most profitable segments first", "min": 0, "label_position": "low"})
    chart.set_y_axis(axis | {"name": "Cumulative profit", "major_gridlines": gridlines})
    chart.set_title({"none": True})
    chart.set_legend({"position": "top"})
    chart.set_chartarea({"border": {"none": True}})
    chart.set_size({"width": 7 * SUMMARY_WIDTH, "height": 320})  # A character is 7 pixels wide.
    return chart


def _write_summary(
    workbook: Workbook, content: WorkbookContent, notes: list[str], curve_columns: list[SheetColumn] | None
) -> None:
    sheet = add_sheet(workbook, "Summary")
    sheet.hide_gridlines(2)
    sheet.set_default_row(16)
    sheet.fit_to_pages(1, 1)
    value_count = len(content.selections)
    sheet.set_column(0, 0, SUMMARY_WIDTH - value_count * SUMMARY_VALUE_WIDTH)
    sheet.set_column(1, value_count, SUMMARY_VALUE_WIDTH)
    sheet.set_row(0, 24)
    sheet.write(0, 0, f"Segments for {content.class_label}", workbook.add_format({"bold": True, "font_size": 16}))

    def write_paragraphs(first_row: int, paragraphs: list[str], color: str) -> int:
        text_format = workbook.add_format({"font_color": color, "text_wrap": True, "valign": "top"})
        for row, text in enumerate(paragraphs, first_row):
            sheet.set_row(row, compute_row_height(text, SUMMARY_WIDTH))
            sheet.merge_range(row, 0, row, value_count, text, text_format)
        return first_row + len(paragraphs) + 1

    def write_item(row: int, item: SummaryItem, style: Mapping[str, object]) -> None:
        values = list(item.values)
        value_format = workbook.add_format({**style, "align": "right", "num_format": item.number_format or "General"})
        sheet.write(row, 0, item.label, workbook.add_format(style))
        sheet.write_row(row, 1, [None] * (value_count - len(values)) + values, value_format)

    source = f" from {Path(content.config.data_path).name}" if content.config.data_path else ""
    row = write_paragraphs(1, [f"Created on {datetime.date.today()}{source}"], MUTED_COLOR)
    row = write_paragraphs(row, content.paragraphs, TEXT_COLOR)
    for (heading, *headers), items in content.build_summary_sections().items():
        write_item(row, SummaryItem(heading, headers), HEADER_STYLE)
        for index, item in enumerate(items, row + 1):
            write_item(index, item, {"bottom": 1, "bottom_color": BORDER_COLOR})
        row += len(items) + 2
    row = write_paragraphs(row, notes, MUTED_COLOR)
    if curve_columns:
        sheet.insert_chart(row, 0, _create_chart(workbook, curve_columns))

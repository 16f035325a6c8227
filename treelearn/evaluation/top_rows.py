"""The result columns of scored rows, and top-k selection by expected rate or expected value."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import check_weights
from treelearn.evaluation.profit import RowValue, check_row_alignment, get_excluded_leaves, resolve_row_values
from treelearn.export.intermediate import RULE_NAME_OUTPUT
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import format_percent, format_row_count
from treelearn.model.predictor import RoutingResult, TreeModel
from treelearn.model.reasons import format_node_reasons

type TreeOrRules = TreeModel | DecisionList  # Both have the same interface for routing and scoring rows.


class RowScores(NamedTuple):
    """The ranking keys of a batch of rows."""

    expected_rates: np.ndarray
    expected_values: np.ndarray | None  # If given, they determine the ranking.
    nodes: np.ndarray
    weights: np.ndarray


def compute_row_scores(
    model: TreeOrRules,
    table: TableAdapter,
    routing: RoutingResult,
    class_index: int,
    value: RowValue | None,
    weights: np.ndarray,
) -> RowScores:
    """Return each row's expected rate of the class and, given a `value`, its product with the row's value."""
    expected_rates = model.predict_expected_rates(routing)[:, class_index]
    return RowScores(
        expected_rates=expected_rates,
        expected_values=None if value is None else expected_rates * resolve_row_values(value, table),
        nodes=routing.terminal_nodes,
        weights=weights if len(weights) else np.ones(table.n_rows),
    )


def build_result_columns(
    model: TreeOrRules, routing: RoutingResult, scores: RowScores | None, reasons: np.ndarray | None
) -> dict[str, pa.Array]:
    """Return the predicted class, one probability per class, any `scores`, reason and rule name, and the node.

    `reasons` has one string per node.
    """
    schema = model.schema
    labels = pa.array(schema.classes if schema.classes.dtype.kind in "biuf" else schema.class_names)
    columns = {"prediction": labels.take(model.predict(routing))}
    for class_name, probabilities in zip(schema.class_names, model.predict_proba(routing).T, strict=True):
        columns[f"probability_{class_name}"] = pa.array(probabilities)
    if scores is not None:
        columns["expected_rate"] = pa.array(scores.expected_rates)
        if scores.expected_values is not None:
            columns["expected_value"] = pa.array(scores.expected_values)
    if reasons is not None:
        columns["reason"] = pa.array(reasons).take(routing.terminal_nodes)
    if isinstance(model, DecisionList) and (names := model.names):
        node_names = pa.array([names.get(number) for number in range(len(model.decisions))])
        columns[RULE_NAME_OUTPUT] = node_names.take(routing.terminal_nodes)
    has_nodes = isinstance(model, TreeModel) or model.has_leaf_rules
    return columns | {"node" if has_nodes else "rule": pa.array(routing.terminal_nodes)}


def find_unused_name(name: str, used_names: Collection[object]) -> str:
    """Append "_new" to `name` until it is unused, so that a previously scored table keeps its result columns."""
    while name in used_names:
        name += "_new"
    return name


class TopRowSelector:
    """Keeps the highest-ranked rows of a stream of batches, until their total weight reaches `row_count`.

    Ties are broken at random with a fixed seed. The selection does not depend on the sizes of the batches.
    """

    def __init__(self, model: TreeOrRules, class_index: int, row_count: float) -> None:
        self._row_count = row_count
        self._class_name = model.schema.class_names[class_index]
        self._excluded_leaves = get_excluded_leaves(model, class_index)
        self._rng = np.random.default_rng(0)
        self._scores = self._tie_breakers = self._weights = np.empty(0)
        self._nodes = np.empty(0, np.int64)
        self._tied_count = 0  # The rows so far whose score equals the lowest selected score.
        self._ranks_by_value = False

    def add_batch(self, batch: RowScores) -> np.ndarray:
        """Return the new selection in rank order, as indices into the previous selection followed by `batch`."""
        self._ranks_by_value = batch.expected_values is not None
        batch_scores = batch.expected_rates if batch.expected_values is None else batch.expected_values
        rows = np.flatnonzero((batch.weights > 0) & ~np.isin(batch.nodes, self._excluded_leaves))
        indices = np.append(np.arange(len(self._scores)), len(self._scores) + rows)
        scores = np.append(self._scores, batch_scores[rows])
        weights = np.append(self._weights, batch.weights[rows])
        tie_breakers = np.append(self._tie_breakers, self._rng.random(len(rows)))
        order = np.lexsort((tie_breakers, -scores))
        order = order[: np.searchsorted(weights[order].cumsum(), self._row_count * (1 - 1e-12)) + 1]
        if len(order):
            cutoff = scores[order[-1]]
            if len(self._scores) and cutoff == self._scores[-1]:
                self._tied_count += int((batch_scores[rows] == cutoff).sum())
            else:
                self._tied_count = int((scores == cutoff).sum())
        self._scores, self._weights, self._tie_breakers = scores[order], weights[order], tie_breakers[order]
        self._nodes = np.append(self._nodes, batch.nodes[rows])[order]
        return indices[order]

    def format_notes(self) -> list[str]:
        """Describe the selection, the excluded leaves, and a tie at the cutoff."""
        measure = "value" if self._ranks_by_value else "rate"
        rows = format_row_count(len(self._scores))
        notes = [f"Selected the {rows} with the highest expected {measure} of {self._class_name}."]
        if (self._weights != 1).any():
            notes.append(f"With their weights, they represent {format_row_count(self._weights.sum())}.")
        if self._excluded_leaves:
            leaves = ", ".join(f"#{leaf}" for leaf in self._excluded_leaves)
            notes.append(f"Leaves that were manually assigned another class are excluded: {leaves}.")
        is_tied = self._scores == self._scores[-1:]
        if self._tied_count > is_tied.sum():
            cutoff = f"{self._scores[-1]:,.2f}" if self._ranks_by_value else format_percent(self._scores[-1])
            nodes = ", ".join(f"#{node}" for node in np.unique(self._nodes[is_tied]))
            notes.append(
                f"Of {self._tied_count:,} rows that tie at {cutoff} ({nodes}), {is_tied.sum():,} "
                f"{'was' if is_tied.sum() == 1 else 'were'} drawn at random, with a fixed seed."
            )
        return notes


def take_frame(table: TableAdapter, rows: np.ndarray) -> pd.DataFrame:
    """Return the `rows` of any table as a DataFrame, with their row labels."""
    selected = table.take(rows)
    if isinstance(selected.table, pd.DataFrame):
        return selected.table
    columns = {name: selected.get_column_data(index) for index, name in enumerate(selected.names)}
    return pd.DataFrame(columns).set_axis(table.index[rows])


def select_top_rows(
    model: TreeOrRules,
    X: TableLike,
    row_count: int,
    class_index: int,
    value: RowValue | None,
    sample_weight: ColumnLike | None,
) -> pd.DataFrame:
    """Implement `TreeClassifier.select_top_rows`."""
    table = TableAdapter(X)
    check_row_alignment("sample_weight", sample_weight, table)
    routing = model.route_table(table)
    scores = compute_row_scores(model, table, routing, class_index, value, check_weights(sample_weight, table.n_rows))
    rows = TopRowSelector(model, class_index, row_count).add_batch(scores)
    results = {
        name: column.take(rows).to_numpy(zero_copy_only=False)
        for name, column in build_result_columns(model, routing, scores, format_node_reasons(model)).items()
    }
    results["prediction"] = model.schema.classes[model.predict(routing)[rows]]  # Arrow cannot hold every label type.
    frame = take_frame(table, rows)
    return frame.assign(**{find_unused_name(name, frame.columns): column for name, column in results.items()})

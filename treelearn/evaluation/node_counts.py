"""Aggregation of a raw table's rows by the nodes that they reach."""

import numpy as np
import pandas as pd

from treelearn.data.encoding import encode_table
from treelearn.data.input_types import ColumnLike
from treelearn.data.labels import encode_labels, extract_target
from treelearn.data.schema import Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import check_weights
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import find_terminal_nodes, route_fractional_rows


class RoutedRows:
    """The terminal nodes, labels and sample weights of a table's rows. A fractional instance has several nodes."""

    def __init__(
        self, model: TreeModel, table: TableAdapter, y: ColumnLike | None, sample_weight: ColumnLike | None
    ) -> None:
        if not table.n_rows:
            raise ValueError("X has no rows to count.")
        self.weights = check_weights(1.0 if sample_weight is None else sample_weight, table.n_rows)
        self.labels = encode_optional_labels(model.schema, y, table.n_rows)
        values = encode_table(table, model.schema, model.used_features)
        self._instances = route_fractional_rows(model.tree, values, find_terminal_nodes(model.tree, values))
        self._node_count, self._class_count = model.tree.counts.shape

    def sum_by_node(self, row_values: np.ndarray) -> np.ndarray:
        """Return the sum of `row_values` at each terminal node."""
        rows, nodes, fractions = self._instances
        return np.bincount(nodes, fractions * row_values[rows], self._node_count)

    def count_classes(self) -> np.ndarray:
        """Return the weights by terminal node and class. One more column, the last, counts the unlabeled rows."""
        rows, nodes, fractions = self._instances
        width = self._class_count + 1
        indices = nodes * width + self.labels[rows]
        return np.bincount(indices, fractions * self.weights[rows], self._node_count * width).reshape(-1, width)


def to_float_values(column: pd.Series, subject: str) -> np.ndarray:
    """Convert a column of numbers, which may be decimals, to float64. `subject` names it in the error message."""
    numeric_types = ("empty", "integer", "integer-na", "floating", "mixed-integer-float", "decimal", "boolean")
    if pd.api.types.infer_dtype(column.dropna()) not in numeric_types:
        raise ValueError(f"{subject} is not numeric: its dtype is {column.dtype}. Convert it to numbers first.")
    return column.to_numpy(np.float64, na_value=np.nan)


def encode_optional_labels(schema: Schema, y: ColumnLike | None, n_rows: int) -> np.ndarray:
    """Return each row's class index. A missing label, or every row if ``y`` is None, gets the index n_classes."""
    labels = np.full(n_rows, len(schema.classes))
    if y is not None:
        raw_labels = pd.Series(extract_target(y, n_rows)[0])
        is_labeled = raw_labels.notna().to_numpy()
        labels[is_labeled] = encode_labels(raw_labels[is_labeled], schema, int(is_labeled.sum()))
    return labels

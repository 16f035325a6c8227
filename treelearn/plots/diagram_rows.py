"""The aggregates of rows that the static and the interactive diagram both display."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.containers import collect_inputs
from treelearn.data.dataset import Dataset, encode_labeled_dataset
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.preprocessing import resolve_weight_scale
from treelearn.data.weights import count_unweighted_rows
from treelearn.evaluation.node_table import build_node_table, extract_value_aggregates
from treelearn.evaluation.profit import format_amount
from treelearn.model.node_statistics import NodeStatistics
from treelearn.model.predictor import TreeModel
from treelearn.plots.display import DisplayOptions
from treelearn.training.metadata import TrainingMetadata


class DiagramRows(NamedTuple):
    """The labeled rows that the user passed or, without them, the training counts."""

    statistics: NodeStatistics
    unweighted_row_count: int | None  # None unless the rows have sample weights.
    dataset: Dataset | None
    node_values: dict[str, np.ndarray]  # By display name: each node's sum and mean, of shape (n_nodes, 2).

    @property
    def footnotes(self) -> list[str]:
        """A note if the values and the counts are of different rows."""
        is_mixed = self.node_values and self.dataset is None
        return ["Sums and means are of the unlabeled rows given, and counts of the training rows."] if is_mixed else []


def aggregate_rows(
    model: TreeModel,
    metadata: TrainingMetadata,
    X: TableLike | None,
    y: ColumnLike | None,
    sample_weight: ColumnLike | None,
    values: str | Sequence[str] | None,
    display: DisplayOptions,
    has_intervals: bool = True,
) -> DiagramRows:
    """Aggregate the rows by node. Without `has_intervals`, their effective sample size is not estimated."""
    if isinstance(values, pd.Series):
        raise TypeError("values takes names of columns of X, not a Series. Add the Series to X, and pass its name.")
    if X is not None:
        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
    node_values = {}
    if values is not None or (X is None and sample_weight is not None):  # The node table rejects them without X.
        table = build_node_table(model, metadata, X, None, None, values, sample_weight)
        display_names = dict(zip(model.schema.names, display.apply_names(model).schema.names, strict=True))
        node_values = {display_names.get(name, name): pairs for name, pairs in extract_value_aggregates(table).items()}
    statistics, unweighted_row_count, dataset = model.statistics, metadata.unweighted_row_count, None
    if y is not None or (X is not None and not node_values):
        dataset = encode_labeled_dataset(X, y, sample_weight, model.schema, model.used_features)
        observation_weight = 1.0
        if has_intervals:
            _, observation_weight = resolve_weight_scale(X, dataset.labels, sample_weight, metadata.weight_type)
        statistics = statistics.with_counts(model.recount_nodes(dataset).tree.counts, observation_weight)
        unweighted_row_count = count_unweighted_rows(dataset.weights)
    return DiagramRows(
        statistics=statistics, unweighted_row_count=unweighted_row_count, dataset=dataset, node_values=node_values
    )


def format_aggregate(value: float) -> str:
    """Format a sum or a mean as an amount, unless it is too small or too large for fixed-point notation."""
    return "n/a" if np.isnan(value) else format_amount(value) if 1 <= abs(value) < 1e15 else f"{value:.3g}"

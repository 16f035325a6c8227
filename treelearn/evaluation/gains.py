"""The cumulative gains table: leaves in descending order of the target class's expected rate."""

from dataclasses import replace

import numpy as np
import pandas as pd

from treelearn.data.dataset import encode_labeled_dataset
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.model.predictor import TreeModel
from treelearn.model.reasons import format_node_reasons
from treelearn.model.routing import count_terminal_classes


def build_gains_table(
    model: TreeModel,
    X: TableLike | None,
    y: ColumnLike | None,
    target_class: ClassLabel | None,
    sample_weight: ColumnLike | None,
) -> pd.DataFrame:
    """Implement `TreeClassifier.gains`.

    Nodes are sorted by the rates expected from training: sorting by the rates in ``y`` would overstate the lift.
    """
    class_index = model.resolve_target_class(target_class)
    expected_rates = model.statistics.expected_rates[:, class_index]
    statistics = replace(model.statistics, counts=model.tree.terminal_counts)
    if X is not None or y is not None:
        dataset = encode_labeled_dataset(X, y, sample_weight, model.schema, model.used_features)
        statistics = statistics.with_counts(
            count_terminal_classes(model.tree, dataset.values, dataset.labels, dataset.weights)
        )
    nodes = np.flatnonzero(statistics.weights)
    nodes = nodes[np.argsort(-expected_rates[nodes], kind="stable")]
    counts = statistics.counts[nodes]
    counts = counts.astype(np.int64) if (counts % 1 == 0).all() else counts
    node_sizes = counts.sum(axis=1)
    base_rate = counts[:, class_index].sum() / node_sizes.sum() or np.nan
    positives = node_sizes * statistics.expected_rates[nodes, class_index]  # On new rows, the observed counts.
    row_fractions = node_sizes.cumsum() / node_sizes.sum()
    recalls = positives.cumsum() / (positives.sum() or np.nan)
    columns = {
        "rule": format_node_reasons(model)[nodes],
        "probability": model.probabilities[nodes, class_index],
        "expected_rate": expected_rates[nodes],
        "rows": node_sizes,
        "hits": counts[:, class_index],
        "rate": statistics.rates[nodes, class_index],
        "lift": positives / node_sizes / base_rate,
        "share_of_rows": row_fractions,
        "share_of_hits": recalls,
        "cumulative_lift": recalls / row_fractions,
        "lift_class": model.schema.classes[[class_index] * len(nodes)],
    }
    return pd.DataFrame(columns, pd.Index(nodes, name="leaf"))

"""Drift detection: each segment's size and class rates in new data, compared with the training data."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from treelearn.data.encoding import encode_table
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.preprocessing import resolve_weight_scale
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import are_integer_weights, check_weights
from treelearn.evaluation.node_counts import RoutedRows, encode_optional_labels
from treelearn.model.decision_list import DecisionList
from treelearn.model.predictor import TreeModel
from treelearn.model.probabilities import compute_wilson_interval
from treelearn.model.reasons import format_node_reasons

FAMILYWISE_ERROR_RATE = 0.05  # The probability that any segment is flagged when there is no drift.
# Training counts are optimistically biased: they are more extreme than those of a new sample. Before the test, each
# is shifted toward the new count by at most this many standard errors plus this many rows.
OPTIMISM_STANDARD_ERRORS = 0.5
OPTIMISM_ROWS = 1.0
PSI_PSEUDOCOUNT = 0.5  # Replaces a count of 0, which would make the PSI infinite.


def build_drift_table(
    model: TreeModel | DecisionList,
    train_unit_weight: float | None,
    X: TableLike,
    y: ColumnLike | None,
    sample_weight: ColumnLike | None,
    weight_type: str,
    target_class: ClassLabel | None,
) -> pd.DataFrame:
    """Implement ``segments``. ``train_unit_weight`` is one observation's weight in the model's counts."""
    class_index = model.resolve_target_class(target_class)
    table = TableAdapter(X)
    if isinstance(model, TreeModel):
        rows = RoutedRows(model, table, y, sample_weight)
        labels, node_counts, terminal_counts = rows.labels, rows.count_classes(), model.tree.terminal_counts
        nodes = np.flatnonzero(model.tree.is_leaf | node_counts.any(axis=1) | terminal_counts.any(axis=1))
    else:
        model.check_counts()
        labels, terminal_counts = encode_optional_labels(model.schema, y, table.n_rows), model.counts
        node_counts = _count_rule_classes(model, table, labels, sample_weight)
        has_rows = node_counts.any(axis=1) | terminal_counts.any(axis=1)
        nodes = np.array([rule.number for rule in model.reachable_rules if rule.conditions or has_rows[rule.number]])
    train_counts = terminal_counts[nodes]
    train_sizes = train_counts.sum(axis=1)
    new_sizes = node_counts[nodes].sum(axis=1)
    labeled_counts = node_counts[nodes, :-1]
    labeled_sizes = labeled_counts.sum(axis=1)
    positives = labeled_counts[:, class_index]

    _, new_unit_weight = resolve_weight_scale(X, labels, sample_weight, weight_type)
    # Format 1 does not store the weight per observation. Such a model was most likely weighted like the new rows.
    train_unit_weight = train_unit_weight or new_unit_weight
    # The rate of every class is tested. With two classes, one rate determines the other.
    tested_classes = slice(None) if len(model.schema.classes) > 2 else slice(class_index, class_index + 1)
    n_tests = len(nodes)
    if labeled_counts.any():
        n_tests += int(np.count_nonzero((labeled_counts + train_counts)[:, tested_classes]))
    has_size_drift = _has_significant_difference(
        train_successes=train_sizes / train_unit_weight,
        train_trials=train_sizes.sum() / train_unit_weight,
        new_successes=new_sizes / new_unit_weight,
        new_trials=new_sizes.sum() / new_unit_weight,
        n_tests=n_tests,
    )
    has_rate_drift = _has_significant_difference(
        train_successes=train_counts.T[tested_classes] / train_unit_weight,
        train_trials=train_sizes / train_unit_weight,
        new_successes=labeled_counts.T[tested_classes] / new_unit_weight,
        new_trials=labeled_sizes / new_unit_weight,
        n_tests=n_tests,
    ).any(axis=0)
    with np.errstate(invalid="ignore"):
        ci_low, ci_high = compute_wilson_interval(positives / new_unit_weight, labeled_sizes / new_unit_weight)
        columns = {
            "rule": format_node_reasons(model)[nodes],
            "rows": new_sizes.astype(np.int64) if are_integer_weights(new_sizes) else new_sizes,
            "train_share": train_sizes / train_sizes.sum(),
            "share": new_sizes / new_sizes.sum(),
            "psi": compute_psi_terms(train_sizes / train_unit_weight, new_sizes / new_unit_weight),
            "rate_class": model.schema.classes[[class_index] * len(nodes)],
            "train_rate": train_counts[:, class_index] / train_sizes,
            "rate": positives / labeled_sizes,
            "ci_low": ci_low,
            "ci_high": ci_high,
            "changed": has_size_drift | has_rate_drift,
            "change": np.select(
                [has_size_drift & has_rate_drift, has_size_drift, has_rate_drift],
                ["share and rate", "share", "rate"],
                "",
            ),
        }
    return pd.DataFrame(columns, pd.Index(nodes, name="node" if isinstance(model, TreeModel) else model.index_name))


def _count_rule_classes(
    model: DecisionList, table: TableAdapter, labels: np.ndarray, sample_weight: ColumnLike | None
) -> np.ndarray:
    """Return the weights by rule number and class. One more column, the last, counts the unlabeled rows."""
    if not table.n_rows:
        raise ValueError("X has no rows to count.")
    numbers = model.route_values(encode_table(table, model.schema, model.used_features)).terminal_nodes
    counts = np.zeros((len(model.decisions), len(model.schema.classes) + 1))
    np.add.at(counts, (numbers, labels), check_weights(1.0 if sample_weight is None else sample_weight, table.n_rows))
    return counts


def compute_psi_terms(train_sizes: np.ndarray, new_sizes: np.ndarray) -> np.ndarray:
    """Return each segment's term of the population stability index (PSI); 0 if it is empty in both samples."""
    expected, actual = (np.where(sizes > 0, sizes, PSI_PSEUDOCOUNT) / sizes.sum() for sizes in (train_sizes, new_sizes))
    return (actual - expected) * np.log(actual / expected) * (train_sizes + new_sizes > 0)


def _has_significant_difference(
    train_successes: np.ndarray,
    train_trials: np.ndarray | float,
    new_successes: np.ndarray,
    new_trials: np.ndarray | float,
    n_tests: int,
) -> np.ndarray:
    """Compare binomial proportions elementwise by a likelihood-ratio test, Bonferroni-corrected for ``n_tests``."""
    with np.errstate(invalid="ignore", divide="ignore"):
        pooled_rate = (train_successes + new_successes) / (train_trials + new_trials)
        max_shift = OPTIMISM_STANDARD_ERRORS * np.sqrt(train_trials * pooled_rate * (1 - pooled_rate)) + OPTIMISM_ROWS
        shift = np.clip(train_trials * new_successes / new_trials - train_successes, -max_shift, max_shift)
        train_successes = train_successes + shift
        pooled_rate = (train_successes + new_successes) / (train_trials + new_trials)
        deviance = sum(
            2 * np.where(observed > 1e-9, observed * np.log(observed / (trials * rate)), 0)
            for successes, trials in ((train_successes, train_trials), (new_successes, new_trials))
            for observed, rate in ((successes, pooled_rate), (trials - successes, 1 - pooled_rate))
        )
    return np.asarray(deviance > NormalDist().inv_cdf(FAMILYWISE_ERROR_RATE / 2 / n_tests) ** 2)

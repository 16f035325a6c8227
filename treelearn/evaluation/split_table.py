"""The split table of a node: each column's best split or one column's cuts, with impurities and gains."""

from dataclasses import replace

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset, encode_labeled_dataset
from treelearn.data.feature_matrix import UNSEEN, FeatureMatrix
from treelearn.data.input_types import ColumnKey, ColumnLike, TableLike
from treelearn.data.schema import ColumnType
from treelearn.data.validation import check_integer
from treelearn.data.weights import normalize_weights, take_weights
from treelearn.discretizers.columns import remove_excess_digits
from treelearn.histogram import information
from treelearn.histogram.criteria import compute_weighted_impurities, get_impurity_name
from treelearn.histogram.thresholds import STYLE_MIDPOINT, choose_thresholds
from treelearn.model.conditions import Condition, get_branch_conditions
from treelearn.model.formatting import format_condition, shorten_float32
from treelearn.model.predictor import TreeModel
from treelearn.model.tree import NUMERIC_SPLIT, STOP, Tree
from treelearn.runtime.threads import SINGLE_THREAD_POOL
from treelearn.training.binned_rows import bin_dataset
from treelearn.training.config import TrainingConfig
from treelearn.training.evidence import compute_tree_evidence
from treelearn.training.grower.grow import SplittableNode, compute_feature_gains, with_histogram
from treelearn.training.in_memory_backend import InMemoryBackend

ENTROPY_COLUMNS = ["entropy_before", "entropy_after", "gain", "split_info", "gain_ratio"]
SPLIT_TABLE_COLUMNS = ["attribute", "split", "cut", *ENTROPY_COLUMNS, "charged_gain", "chosen", "counts"]


def build_model_split_table(
    model: TreeModel,
    config: TrainingConfig,
    X: TableLike,
    y: ColumnLike,
    node_index: int,
    sample_weight: ColumnLike | None,
    column: ColumnKey | None,
) -> pd.DataFrame:
    """Implement `TreeClassifier.show_working`: repeat the split search on the rows that reach a node."""
    tree = model.tree
    schema = model.schema
    check_integer("node", node_index, 0, len(tree.nodes) - 1)
    dataset = encode_labeled_dataset(X, y, sample_weight, schema, list(range(len(schema.features))))
    dataset = replace(_prepare_for_split_search(dataset), weight_type=config.weight_type)
    backend = InMemoryBackend(
        bin_dataset(dataset, config, SINGLE_THREAD_POOL, schema.oblique_features), config, SINGLE_THREAD_POOL
    )
    node = backend.collect_node_rows(tree, schema.oblique_features, node_index)
    if not len(node.rows):
        raise ValueError(f"No row of X reaches node {node_index}.")
    chosen = {} if tree.is_leaf[node_index] else {int(tree.nodes["column"][node_index]): tree.extract_stump(node_index)}
    if column is None:
        return build_split_table(backend, node, model.costs.class_weights, chosen)
    column_index = schema.get_column_index(column)
    return _build_cut_table(backend, node, model.costs.class_weights, column_index, chosen.get(column_index))


def build_split_table(
    backend: InMemoryBackend,
    node: SplittableNode,
    class_weights: np.ndarray,
    chosen_stumps: dict[int, Tree],
    include_tests: bool = False,
) -> pd.DataFrame:
    """Tabulate each column's best split of ``node``. ``chosen_stumps`` overrides the search, by column index.

    ``include_tests`` adds the statistic and p-value of each split, which requires the groups of the training rows.
    """
    columns = backend.raw_dataset.schema.columns
    node = with_histogram(backend.data, node, backend.threads)
    penalized_gains = (
        compute_feature_gains(backend.data, backend.params, node) * backend.duplicates.weight_per_observation
    )
    stumps = backend.threads.map(
        lambda index: chosen_stumps.get(index) or backend.find_best_split(node, index), range(len(columns))
    )
    tests = _test_stumps(backend, node, stumps) if include_tests else None
    records = []
    for index, (column, stump) in enumerate(zip(columns, stumps, strict=True)):
        if stump.n_leaves == 1:
            continue
        is_chosen = index in chosen_stumps
        if is_chosen or stump.uses_fractional_instances:
            counts, unrouted_counts = _count_branch_classes(
                get_branch_conditions(stump, columns, 0), backend.raw_dataset, node
            )
        else:
            counts, unrouted_counts = stump.counts[1:], np.zeros(len(class_weights))
        has_threshold = (
            stump.nodes["split_type"][0] == NUMERIC_SPLIT
            and len(stump.split_values) == 1
            and column.column_type is not ColumnType.DATE
        )
        stump.nodes["other_branch"][0] = STOP  # The conditions then list only the categories present at the node.
        conditions = get_branch_conditions(stump, columns, 0)
        record = {
            "cut": shorten_float32(stump.split_values[0]) if has_threshold else np.nan,
            "charged_gain": penalized_gains[index] if penalized_gains[index] > -np.inf else np.nan,
            "chosen": is_chosen,
        }
        records.append(record | _describe_split(backend, conditions, counts, unrouted_counts, class_weights))
    table = pd.DataFrame(records, columns=_get_table_columns(backend))
    return table if tests is None else table.assign(statistic=tests[:, 0], p_value=np.exp(tests[:, 2]))


def _test_stumps(backend: InMemoryBackend, node: SplittableNode, stumps: list[Tree]) -> np.ndarray:
    """Return a row of `TreeModel.evidence` for each of ``stumps`` that splits ``node``."""
    features = backend.schema.columns
    columns = tuple(feature for feature in features if not feature.linear_combination)
    schema = replace(backend.schema, columns=columns, oblique_features=features[len(columns) :])
    if not np.array_equal(node.counts, backend.class_counts):
        backend = backend.restrict_to_rows(node, backend.config)
    evidence = [compute_tree_evidence(backend, schema, stump)[0] for stump in stumps if stump.n_leaves > 1]
    return np.reshape(evidence, (-1, 4))


def _build_cut_table(
    backend: InMemoryBackend, node: SplittableNode, class_weights: np.ndarray, column_index: int, stump: Tree | None
) -> pd.DataFrame:
    """Tabulate every candidate cut of a column. ``stump`` is the node's split, if that is on this column."""
    column = backend.schema.columns[column_index]
    if not column.is_numeric:
        raise ValueError(f"Column {column.name!r} is not numeric, so it has no cuts. Omit column to see its split.")
    values, counts, missing_counts = backend.build_node_table(node, column_index)
    cuts = choose_thresholds(values[:-1], values[1:], STYLE_MIDPOINT)
    chosen_indices = np.searchsorted(values, stump.split_values if stump else [], side="right") - 1
    left_counts, right_counts = counts.cumsum(axis=0)[:-1], counts[::-1].cumsum(axis=0)[-2::-1]
    records = []
    for index, cut in enumerate(remove_excess_digits(cuts, values, column).tolist()):
        conditions = [Condition(column_index, high=cut), Condition(column_index, low=cut)]
        branch_counts = np.array([left_counts[index], right_counts[index]])
        record = {"cut": np.nan if column.column_type is ColumnType.DATE else cut, "chosen": index in chosen_indices}
        records.append(record | _describe_split(backend, conditions, branch_counts, missing_counts, class_weights))
    return pd.DataFrame(records, columns=_get_table_columns(backend)).drop(columns="charged_gain")


def _get_table_columns(backend: InMemoryBackend) -> list[str]:
    impurity_name = get_impurity_name(backend.params.settings.criterion)
    if impurity_name == "entropy":  # The entropy columns are present under every criterion.
        return SPLIT_TABLE_COLUMNS
    return SPLIT_TABLE_COLUMNS + [f"{impurity_name}_{suffix}" for suffix in ("before", "after", "gain")]


def _describe_split(
    backend: InMemoryBackend,
    conditions: list[Condition],
    counts: np.ndarray,
    unrouted_counts: np.ndarray,
    class_weights: np.ndarray,
) -> dict[str, object]:
    """Return the fields that follow from a split's ``conditions`` and the class ``counts`` of its branches."""
    column = backend.raw_dataset.schema.columns[conditions[0].column]
    classes = backend.schema.classes.tolist()
    criterion = backend.params.settings.criterion
    return {
        "attribute": column.name,
        "split": " | ".join(format_condition(condition, column, include_name=False) for condition in conditions),
        "counts": [dict(zip(classes, _round_counts(branch_counts), strict=True)) for branch_counts in counts],
        **_compute_split_metrics(counts * class_weights, float(unrouted_counts @ class_weights), criterion),
    }


def _round_counts(counts: np.ndarray) -> list[float]:
    return [int(count) if count.is_integer() else count for count in counts.round(9).tolist()]


def _prepare_for_split_search(dataset: Dataset) -> Dataset:
    """Drop rows of zero weight, as training does, and replace unseen categories with missing values."""
    rows = np.flatnonzero(dataset.weights) if len(dataset.weights) else slice(None)
    arrays = []
    for index, column in enumerate(dataset.schema.columns):
        values = dataset.values[index][rows]
        arrays.append(np.where(values == UNSEEN, np.nan, values) if column.is_categorical else values)
    weights = normalize_weights(take_weights(dataset.weights, rows))
    return replace(dataset, values=FeatureMatrix(arrays), labels=dataset.labels[rows], weights=weights)


def _count_branch_classes(
    conditions: list[Condition], dataset: Dataset, node: SplittableNode
) -> tuple[np.ndarray, np.ndarray]:
    """Return counts of shape (n_branches, n_classes), and the class counts of the rows that satisfy no condition."""
    column_index = conditions[0].column
    weights = node.weights if len(node.weights) else np.ones(len(node.rows))
    values = dataset.values[column_index][node.rows]
    labels = dataset.labels[node.rows]
    masks = (condition.match_values(values, dataset.schema.columns[column_index]) for condition in conditions)
    counts = np.array([np.bincount(labels[mask], weights[mask], dataset.n_classes) for mask in masks])
    return counts, (np.bincount(labels, weights, dataset.n_classes) - counts.sum(axis=0)).clip(0)


def _compute_split_metrics(counts: np.ndarray, unrouted_weight: float, criterion: int) -> dict[str, float]:
    """Return `ENTROPY_COLUMNS` and the criterion's impurities for ``counts`` of shape (n_branches, n_classes).

    As in C4.5 (Quinlan, 1993), rows that take no branch are excluded from the impurities, scale the gain by the
    fraction of routed rows, and count as one more branch in the split information.
    """
    branch_sizes = counts.sum(axis=1)
    class_totals = counts.sum(axis=0)
    routed_fraction = branch_sizes.sum() / (branch_sizes.sum() + unrouted_weight)
    gain = information.compute_information_gain(counts) * routed_fraction
    split_info = float(information.compute_entropy(np.append(branch_sizes, unrouted_weight)))
    impurity_name = get_impurity_name(criterion)
    impurity_before = float(compute_weighted_impurities(class_totals, criterion) / branch_sizes.sum())
    impurity_after = float(compute_weighted_impurities(counts, criterion).sum() / branch_sizes.sum())
    return {
        f"{impurity_name}_before": impurity_before,
        f"{impurity_name}_after": impurity_after,
        f"{impurity_name}_gain": (impurity_before - impurity_after) * routed_fraction,
        "entropy_before": float(information.compute_entropy(class_totals)),
        "entropy_after": information.compute_conditional_entropy(counts),
        "gain": gain,
        "split_info": split_info,
        "gain_ratio": gain / (split_info or 1),
    }

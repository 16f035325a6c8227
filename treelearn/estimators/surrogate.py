"""Global surrogate models: a tree that is fitted to the predictions of a black-box classifier."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from treelearn.data.containers import collect_table
from treelearn.data.dataset import Dataset
from treelearn.data.encoding import encode_table
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.input_types import TableLike
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.schema import ColumnType
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_integer
from treelearn.data.weights import UNWEIGHTED, quantize_weights
from treelearn.estimators.sklearn_compat import warn_schema_notes
from treelearn.estimators.tree import TreeClassifier
from treelearn.evaluation.decision_threshold import apply_decision_rule
from treelearn.model.predictor import RoutingResult, TreeModel
from treelearn.model.routing import find_terminal_nodes, route_fractional_rows, sum_subtrees
from treelearn.training.constants import DEFAULT_RISK_WEIGHTS
from treelearn.training.metadata import TrainingMetadata
from treelearn.training.pipeline import fit_model

MIN_ROWS = 20
HELD_OUT_FRACTION = 0.15
MAX_HELD_OUT_ROWS = 5000
N_NEIGHBORS = 100
MAX_SEED_ROWS = 10_000  # The real rows from which synthetic rows are generated.
MAX_ONE_HOT_CATEGORIES = 20  # Per column, in the nearest-neighbor search.
# The weight of the black box's probabilities in a row's soft label. Its predicted class gets the remainder, because
# fidelity is measured on classes.
SOFT_LABEL_WEIGHT = 0.2


class _BlackBoxOutput(NamedTuple):
    classes: np.ndarray  # Sorted labels.
    probabilities: np.ndarray  # Shape (n_rows, n_classes).
    decisions: np.ndarray  # Indices into classes.


def surrogate(black_box: object, X: TableLike, *, n_extra_rows: int = 40_000, **tree_parameters: Any) -> TreeClassifier:
    """Fit a tree that approximates another model's predictions.

    Parameters
    ----------
    black_box : fitted classifier or pipeline, or callable
        The model to approximate. A callable takes a table like ``X``, and returns either one probability per class
        (the columns of a DataFrame are the class labels), or the probability of class 1 of the classes 0 and 1.
    X : DataFrame, Arrow table or array of shape (n_rows, n_columns)
        At least 20 real rows, in the format that the black box accepts. No labels are required. A lazy table is
        collected: the black box gets a polars DataFrame for a LazyFrame, and a pyarrow Table for other sources.
    n_extra_rows : int, default=40000
        The number of synthetic rows on which the black box is also queried. Each takes its values from a real row and
        one of its nearest neighbors, and has the dtypes of ``X``.
    **tree_parameters : dict
        Keyword arguments passed to `TreeClassifier`, such as ``max_leaf_nodes=16``.

    Returns
    -------
    TreeClassifier
        Its counts are the rows of ``X`` by the black box's predicted class, and its probabilities are the black box's
        means. ``fidelity_`` is its agreement with the black box on a held-out 15% of the rows, at most 5,000.
    """
    estimator = TreeClassifier(**tree_parameters)
    X = collect_table(X)
    table = TableAdapter(X)
    # Fidelity depends on the predicted classes rather than on the ranking, so small trees use the default loss too.
    config = replace(estimator._build_config(X), small_tree_risk_weights=DEFAULT_RISK_WEIGHTS)
    check_integer("n_extra_rows", n_extra_rows, 0, 10_000_000)
    if table.n_rows < MIN_ROWS:
        raise ValueError(f"A surrogate requires at least {MIN_ROWS} rows, but X has {table.n_rows}.")
    query_black_box = _create_query_function(black_box)
    rng = np.random.default_rng(config.generate_seeds(1))
    if not table.has_column_names and not isinstance(X, np.ndarray | list):
        raise TypeError("X must be a DataFrame, an Arrow table or an array, so that synthetic rows can match it.")
    classes, probabilities, decisions = query_black_box(X)
    dataset = build_training_dataset(X, pd.Categorical(decisions), None, config.column_overrides)
    schema = replace(dataset.schema, classes=classes, declared_order=tuple(range(len(classes))))
    labels = decisions.astype(dataset.labels.dtype)
    dataset = Dataset(schema=schema, values=dataset.values, labels=labels, weights=UNWEIGHTED)

    is_held_out = rng.permutation(table.n_rows) < min(HELD_OUT_FRACTION * table.n_rows, MAX_HELD_OUT_ROWS)
    train_rows = np.flatnonzero(~is_held_out)
    values = dataset.values.take(train_rows).to_array()
    probabilities = probabilities[train_rows]
    decisions = decisions[train_rows]
    if n_extra_rows:
        seed_rows = rng.permutation(train_rows)[:MAX_SEED_ROWS]
        X_synthetic = _generate_synthetic_rows(table, dataset, seed_rows, n_extra_rows, rng)
        synthetic_values = encode_table(TableAdapter(X_synthetic), schema, range(len(schema.columns))).to_array()
        synthetic_output = query_black_box(X_synthetic)
        values = np.concatenate([values, synthetic_values])
        probabilities = np.concatenate([probabilities, synthetic_output.probabilities])
        decisions = np.concatenate([decisions, synthetic_output.decisions])

    model = fit_model(_build_soft_label_dataset(dataset, values, probabilities, decisions), config).model
    dataset = replace(dataset, values=with_oblique_features(dataset.values, model.schema.oblique_features))
    surrogate_counts = _compute_surrogate_counts(model, FeatureMatrix(values), probabilities, decisions)
    model = replace(model.recount_nodes(dataset), surrogate_counts=surrogate_counts, rare_class=None)
    model = apply_decision_rule(model, estimator.decision_rule)
    is_match = (
        model.predict(RoutingResult(dataset.values, find_terminal_nodes(model.tree, dataset.values))) == dataset.labels
    )
    warn_schema_notes(model.schema)
    metadata = TrainingMetadata(is_refreshed=True, fidelity=float(is_match[is_held_out].mean()))
    return estimator._set_fitted_state(model, metadata, estimator._resolve_parameters(X))


def _create_query_function(black_box: Any) -> Callable[[TableLike], _BlackBoxOutput]:
    """Wrap a classifier or a callable in a function that validates its output and sorts its classes."""
    is_classifier = hasattr(black_box, "predict") and hasattr(black_box, "classes_")
    predict_proba = getattr(black_box, "predict_proba", black_box)
    if not callable(predict_proba):
        if not is_classifier:
            raise TypeError("black_box must be a fitted classifier, or a function that returns probabilities.")

        def predict_proba(X: TableLike) -> np.ndarray:
            return np.asarray(black_box.predict(X))[:, None] == black_box.classes_

    def query_black_box(X: Any) -> _BlackBoxOutput:
        if isinstance(X, pd.DataFrame):
            X = _reorder_columns(X, getattr(black_box, "feature_names_in_", ()))
        output = predict_proba(copy.deepcopy(X))  # The black box may modify its argument.
        probabilities = np.asarray(output, np.float64)
        if probabilities.ndim == 1 or (probabilities.shape[1:] == (1,) and not hasattr(black_box, "classes_")):
            output = probabilities = np.column_stack([1 - probabilities, probabilities])
        classes = np.asarray(getattr(black_box, "classes_", getattr(output, "columns", range(probabilities.shape[-1]))))
        if (
            probabilities.shape != (len(X), len(classes))
            or not (probabilities >= 0).all()
            or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)
        ):
            raise ValueError("The black box must return, for each row, probabilities from 0 to 1 that sum to 1.")
        order = np.argsort(classes)
        classes = classes[order].astype(object if classes.dtype.kind == "U" else classes.dtype)
        probabilities = probabilities[:, order]
        if is_classifier:  # With a threshold or costs, its prediction may differ from the most probable class.
            decisions = np.searchsorted(classes, np.ravel(black_box.predict(copy.deepcopy(X))))
        else:
            decisions = probabilities.argmax(axis=1)
        return _BlackBoxOutput(classes, probabilities, decisions)

    return query_black_box


def _reorder_columns(X: pd.DataFrame, feature_names: Iterable[object]) -> pd.DataFrame:
    """Put the columns in the order of ``feature_names``, if they are a permutation of it.

    LightGBM matches columns by index, and replaces spaces in their names with underscores.
    """
    actual, expected = ([str(name).replace(" ", "_") for name in names] for names in (X.columns, feature_names))
    is_permuted = sorted(actual) == sorted(set(expected)) and actual != expected
    return X.iloc[:, list(map(actual.index, expected))] if is_permuted else X


def _generate_synthetic_rows(
    table: TableAdapter, dataset: Dataset, seed_rows: np.ndarray, n_rows: int, rng: np.random.Generator
) -> TableLike:
    """Generate rows by uniform crossover between a seed row and one of its nearest neighbors among ``seed_rows``."""
    columns = dataset.schema.columns
    coordinates = []  # Percentile ranks of numeric columns, and one-hot indicators of categorical ones.
    for index, column in enumerate(columns):
        values = pd.Series(dataset.values[index][seed_rows], dtype=np.float64)
        if column.is_categorical:
            coordinates += [0.5 * (values == code) for code in values.value_counts().index[:MAX_ONE_HOT_CATEGORIES]]
        elif column.column_type is not ColumnType.IDENTIFIER:
            coordinates.append(values.rank(pct=True).fillna(0.5))
    points = np.array(coordinates or [np.zeros(len(seed_rows))], np.float32).T
    n_neighbors = min(N_NEIGHBORS, len(seed_rows) // 2)
    neighbor_search = NearestNeighbors(n_neighbors=n_neighbors, algorithm="brute").fit(points)
    neighbors = neighbor_search.kneighbors(return_distance=False)
    seed_indices = np.arange(n_rows) % len(seed_rows)
    base_rows = seed_rows[seed_indices]
    neighbor_rows = seed_rows[neighbors[seed_indices, rng.integers(n_neighbors, size=n_rows)]]

    source_rows = (np.where(rng.random(n_rows) < 0.5, base_rows, neighbor_rows) for _ in columns)
    if (container := table.container) is not None:
        resampled = [container[rows, index : index + 1] for index, rows in enumerate(source_rows)]
        return nw.concat(resampled, how="horizontal").to_native()
    frame = pd.DataFrame(table.table)
    series = {index: frame.iloc[:, index].take(rows).reset_index(drop=True) for index, rows in enumerate(source_rows)}
    synthetic = pd.DataFrame(series).set_axis(frame.columns, axis=1)
    return synthetic if table.has_column_names else synthetic.to_numpy(table.table.dtype)


def _build_soft_label_dataset(
    template: Dataset, values: np.ndarray, probabilities: np.ndarray, decisions: np.ndarray
) -> Dataset:
    """Repeat each row once per class whose soft label is not negligible, weighted by that soft label."""
    hard_labels = np.arange(probabilities.shape[1]) == decisions[:, None]
    soft_labels = SOFT_LABEL_WEIGHT * probabilities + (1 - SOFT_LABEL_WEIGHT) * hard_labels
    rows, labels = np.nonzero(soft_labels >= np.minimum(0.01, soft_labels.mean(axis=0) / 2).clip(1e-9))
    weights = soft_labels[rows, labels] * len(rows) / len(values)
    return Dataset(
        schema=template.schema,
        values=FeatureMatrix(values[rows]),
        labels=labels.astype(template.labels.dtype),
        weights=quantize_weights(weights, 2 * weights.sum()),
    )


def _compute_surrogate_counts(
    model: TreeModel, inputs: FeatureMatrix, probabilities: np.ndarray, decisions: np.ndarray
) -> np.ndarray:
    """Return the sums of the black box's probabilities, with shape (n_nodes, n_classes).

    Where the largest sum is not that of the black box's most frequent decision at the node, the sums are moved
    toward the decision counts until it is.
    """
    tree = model.tree
    values = with_oblique_features(inputs, model.schema.oblique_features)
    rows, nodes, fractions = route_fractional_rows(tree, values, find_terminal_nodes(tree, values))
    probability_sums, decision_counts = np.zeros((2, len(tree.nodes), probabilities.shape[1]))
    np.add.at(probability_sums, nodes, probabilities[rows] * fractions[:, None])
    np.add.at(decision_counts, (nodes, decisions[rows]), fractions)
    probability_sums = sum_subtrees(tree.nodes, probability_sums)
    decision_counts = sum_subtrees(tree.nodes, decision_counts)
    for _ in range(100):
        is_mismatch = probability_sums.argmax(axis=1) != decision_counts.argmax(axis=1)
        probability_sums[is_mismatch] += 0.1 * (decision_counts[is_mismatch] - probability_sums[is_mismatch])
    return probability_sums

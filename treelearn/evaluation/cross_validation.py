"""Cross-validation of a fitted model, by refitting it with the same configuration."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.encoding import locate_columns
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.folds import assign_folds
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.preprocessing import build_training_dataset, detect_group_column
from treelearn.data.schema import ColumnType
from treelearn.data.table_adapter import TableAdapter, to_column_data
from treelearn.data.weights import UNWEIGHTED, resolve_weight_type
from treelearn.evaluation.metrics import PredictionSet, format_row_total
from treelearn.evaluation.tree_statistics import prune_model
from treelearn.model.costs import DecisionThreshold
from treelearn.model.predictor import RoutingResult, TreeModel
from treelearn.model.routing import find_terminal_nodes
from treelearn.training.config import TrainingConfig
from treelearn.training.constants import MIN_CV_ROWS
from treelearn.training.metadata import TrainingMetadata
from treelearn.training.pipeline import fit_model

MIN_SINGLE_FOLD_ROWS = 200_000  # At this effective sample size, one held-out fold gives precise enough metrics.
FOLD_SEED = 0


def rebuild_training_dataset(
    model: TreeModel,
    metadata: TrainingMetadata,
    config: TrainingConfig,
    X: TableLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None,
    groups: ColumnLike | None,
    fitted_dataset: Dataset | None = None,
    weight_type: str = "auto",
) -> Dataset:
    """Encode the training data as ``fit`` did. Raise ValueError if the weights or groups that it used are absent.

    The ``fitted_dataset`` that ``fit`` encoded is reused, unless its rows must be grouped and are not.
    ``weight_type`` overrides the type that ``metadata`` stores.
    """
    table = TableAdapter(X)
    schema = model.schema
    locate_columns(
        table,
        schema,
        [index for index, column in enumerate(schema.columns) if column.column_type is not ColumnType.IDENTIFIER],
    )
    features = table.select_columns(schema.names) if table.has_column_names and schema.has_column_names else table
    if (
        groups is None
        and schema.group_column is not None
        and table.has_column_names
        and schema.group_column in table.names
    ):
        groups = schema.group_column
    if groups is None and config.column_overrides.keep_identifiers and not metadata.has_groups:
        # C4.5 may split on a group key, which would leak the labels unless the folds are grouped by that key.
        groups = detect_group_column(features.table, y, sample_weight)
    if groups is None and metadata.has_groups:
        raise ValueError("The model was fitted with groups, so evaluating it requires them. Pass groups (--group).")
    if fitted_dataset is not None and (groups is None or len(fitted_dataset.groups)):
        return fitted_dataset
    if isinstance(groups, str):
        groups = table.get_series(groups)
    key_name = str(getattr(groups, "name", "")) if table.has_column(groups) else None
    feature_names = [column.name for column in schema.columns if column.column_type is not ColumnType.IDENTIFIER]
    if key_name in feature_names:  # A named group key would be excluded, but the model has this one as a feature.
        groups = pd.Series(to_column_data(groups)).rename(None)
    dataset = build_training_dataset(
        features.table, y, sample_weight, config.column_overrides, groups, config.weight_type
    )
    if key_name in feature_names:
        dataset = dataset.with_schema(replace(dataset.schema, group_column=key_name))
    weight_type = resolve_weight_type(weight_type, metadata.weight_type)
    if len(dataset.weights) and weight_type not in ("auto", dataset.duplicates.weight_type):
        dataset = replace(dataset, weight_type=weight_type)
    lacks_weights = sample_weight is None and metadata.sample_weight_name is not None
    if lacks_weights and not np.array_equal(dataset.class_counts, model.tree.counts[0]):
        raise ValueError(
            "The model was fitted with weights, so evaluating it requires them. Pass sample_weight (--weight)."
        )
    return dataset


def refit_model(dataset: Dataset, metadata: TrainingMetadata, config: TrainingConfig) -> TreeModel:
    """Fit a model on ``dataset``, and replay the ``prune`` calls that ``metadata`` records."""
    model = fit_model(dataset, config).model
    for max_leaves in metadata.pruned_leaf_counts:
        model = prune_model(model, max_leaves, config.forced_root_spec)
    return model


def predict_with_refit(refit: TreeModel, inputs: FeatureMatrix, original: TreeModel) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities and decisions of ``refit``, with the classes and decision rule of ``original``."""
    schema = original.schema
    class_indices = [schema.get_class_index(label) for label in refit.schema.classes]
    values = with_oblique_features(inputs, refit.schema.oblique_features)
    routing = RoutingResult(values, find_terminal_nodes(refit.tree, values))
    probabilities = np.zeros((inputs.n_rows, len(schema.classes)))
    probabilities[:, class_indices] = refit.predict_proba(routing)
    decision_scores = probabilities.copy()
    decision_scores[:, class_indices] = refit.gather_node_values(routing, refit.decision_scores)
    costs = original.costs
    if costs.threshold and costs.threshold.target_class_index in class_indices:
        cutoff = _find_matching_threshold(
            refit, class_indices.index(costs.threshold.target_class_index), original, costs.threshold
        )
        costs = costs._replace(threshold=costs.threshold._replace(probability=cutoff))
    return probabilities, costs.select_classes(decision_scores, schema)


def _find_matching_threshold(
    refit: TreeModel, class_index: int, original: TreeModel, threshold: DecisionThreshold
) -> float:
    """Return the threshold at which ``refit`` flags about the same fraction of its training rows as ``original``.

    ``threshold`` cannot be reused: it may equal a leaf's probability, and the corresponding leaf of a refit
    then falls below it half of the time.
    """
    original_fractions, refit_fractions = (
        model.tree.terminal_counts.sum(axis=1) / model.tree.counts[0].sum() for model in (original, refit)
    )
    is_flagged = threshold.flag_rows(original.probabilities)
    target_fraction = original_fractions[is_flagged].sum()
    negated_probabilities, ranks = np.unique(-refit.probabilities[:, class_index], return_inverse=True)
    candidates = np.append(2.0, -negated_probabilities)  # Descending; 2.0 flags no rows.
    flagged_fractions = np.append(0, np.bincount(ranks, refit_fractions).cumsum())
    return float(candidates[np.abs(flagged_fractions - target_fraction).argmin()])


def get_validation_config(config: TrainingConfig) -> TrainingConfig | None:
    """Return the configuration that each fold is fitted with; None if ``steering`` was chosen on the training rows."""
    validation = config.forced_root_spec.validation if config.forced_root_spec else True
    if isinstance(validation, Mapping):
        return replace(config, steering=validation or None)
    return config if validation else None


def has_forced_splits(config: TrainingConfig) -> bool:
    """Return whether ``config`` fixes the column of any split."""
    return any(spec.split is not None for spec in config.forced_specs)


def format_small_sample_note(model: TreeModel, metadata: TrainingMetadata) -> str | None:
    """Return a note if ``model`` has splits that were learned from too few observations to validate them."""
    sample_size = model.tree.counts[0].sum() / metadata.effective_weight_per_observation
    if sample_size >= MIN_CV_ROWS or model.tree.n_leaves == 1 or metadata.is_refreshed:
        return None
    return f"With fewer than {MIN_CV_ROWS} independent rows, the splits could not be validated, and may fit noise."


def cross_validate(
    model: TreeModel, metadata: TrainingMetadata, config: TrainingConfig, dataset: Dataset
) -> PredictionSet:
    """Return out-of-fold predictions: for each fold, refit ``model`` on the other folds and predict that fold."""
    if not (fold_config := get_validation_config(config)):
        raise ValueError(
            "The tree was edited with its training rows in view, so every fold has influenced it. Evaluate it on "
            "held-out rows. If these rows were not used in editing, remove 'validation' from the steering."
        )
    has_groups = len(dataset.groups) > 0
    total_weight = dataset.class_counts.sum()
    duplicates = dataset.duplicates
    assignment = assign_folds(dataset, dataset.get_row_hashes(), duplicates, FOLD_SEED)
    folds = np.flatnonzero(np.bincount(assignment.folds)).tolist()
    if len(folds) < 2:
        raise ValueError(f"Cross-validation requires at least two {'groups' if has_groups else 'distinct rows'}.")
    if total_weight >= MIN_SINGLE_FOLD_ROWS * duplicates.weight_per_observation and not has_groups:
        folds = folds[:1]

    class_indices = np.array([model.schema.get_class_index(label) for label in dataset.schema.classes])
    fold_results = []
    for fold in folds:
        train_rows, train_weights = assignment.get_train_rows(fold)
        if len(train_weights):  # A row whose weight is divided among folds is listed once per fold: merge the entries.
            train_weights = np.bincount(train_rows, train_weights)
            train_rows = np.flatnonzero(train_weights)
            train_weights = UNWEIGHTED if (train_weights[train_rows] == 1).all() else train_weights[train_rows]
        train_dataset = replace(dataset.take(train_rows), weights=train_weights, known_duplicates=duplicates)
        refit = refit_model(train_dataset, metadata, fold_config)
        test_rows, test_weights = assignment.get_test_rows(fold)
        test_weights = test_weights if len(test_weights) else np.ones(len(test_rows))
        probabilities, decisions = predict_with_refit(refit, dataset.values.take(test_rows), model)
        fold_results.append((class_indices[dataset.labels[test_rows]], probabilities, test_weights, decisions))
    labels, probabilities, weights, decisions = map(np.concatenate, zip(*fold_results, strict=True))

    is_weighted = len(dataset.weights) > 0
    if len(folds) == 1:
        row_total = format_row_total(weights.sum(), len(test_rows) if is_weighted else None)
        description = f"{row_total} held out from a refitted tree"
    else:
        row_total = format_row_total(total_weight, len(dataset.labels) if is_weighted else None)
        description = f"{len(folds)}-fold cross-validation of refitted trees, on {row_total}"
    if has_groups:
        description += f", each {dataset.schema.group_column or 'group'} in one fold"
    elif duplicates.weight_per_observation > 1 and not duplicates.are_independent:
        description += ", duplicate rows in one fold"
    if has_forced_splits(fold_config):
        description += "; they keep the forced splits, which is optimistic if those were chosen on these rows"
    predictions = PredictionSet.from_model(
        model, labels=labels, probabilities=probabilities, weights=weights, decisions=decisions, description=description
    )
    return replace(predictions, weight_per_observation=duplicates.weight_per_observation)

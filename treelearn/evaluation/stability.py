"""Bootstrap stability: how the features, thresholds and predictions vary when the model is refitted on resamples."""

import html
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.schema import ColumnType
from treelearn.data.validation import check_integer
from treelearn.data.weights import MAX_SMALL_INTEGER_WEIGHT, normalize_weights
from treelearn.evaluation.cross_validation import predict_with_refit, refit_model
from treelearn.evaluation.tree_statistics import build_decision_path, compute_feature_importances
from treelearn.histogram.criteria import CRITERIA
from treelearn.model.formatting import decode_timestamp, format_percent, format_single_line
from treelearn.model.predictor import RoutingResult, TreeModel
from treelearn.model.routing import find_terminal_nodes
from treelearn.model.tree import NUMERIC_SPLIT
from treelearn.training.config import TrainingConfig
from treelearn.training.metadata import TrainingMetadata

N_COMPARED_LEVELS = 3
MAX_COMPARED_ROWS = 20_000
MAX_DISPLAYED_COLUMNS = 20
MIN_JACCARD_INDEX = 0.5  # Two splits on one feature match if the row sets of their nodes are at least this similar.


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Stability:
    """The agreement between a model and its refits on bootstrap samples. It prints as a short report.

    Attributes
    ----------
    columns : DataFrame
        One row per column: whether the model splits on it (``in_model``), the fractions of the refits that split on
        it anywhere (``used``) and at the root (``at_root``), and its mean ``importance``.
    thresholds : DataFrame
        One row per threshold split in the model's first three levels: the ``attribute`` and ``threshold``, the
        fraction of the refits that split on that feature at a node with similar rows (``found``), and the 5%
        (``low``), 50% (``median``) and 95% (``high``) quantiles of their thresholds.
    agreement : float
        The mean fraction of rows for which a refit predicts the same class as the model.
    class_agreement : Series
        The agreement among the rows of each class that the model predicts.
    leaves : ndarray of shape (n_resamples,)
        The number of leaves of each refit.
    """

    columns: pd.DataFrame
    thresholds: pd.DataFrame
    agreement: float
    class_agreement: pd.Series
    leaves: np.ndarray

    def __repr__(self) -> str:
        by_class = ", ".join(f"{fraction:.0%} for {label}" for label, fraction in self.class_agreement[:8].items())
        used_columns = self.columns[self.columns["used"] > 0][:MAX_DISPLAYED_COLUMNS].rename(index=format_single_line)
        formatters = dict.fromkeys(("used", "at_root", "importance", "found"), format_percent)
        lines = [
            f"{len(self.leaves)} trees on resamples have {self.leaves.min():,} to {self.leaves.max():,} leaves.",
            format_single_line(
                f"Their predictions agree with the model's on {self.agreement:.1%} of the rows: {by_class}."
            ),
        ]
        if len(used_columns):
            lines += ["", used_columns.rename_axis(None).to_string(formatters=formatters)]
        if len(self.thresholds):
            lines += ["", self.thresholds.reset_index().to_string(index=False, formatters=formatters, na_rep="-")]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


class _ThresholdSplit(NamedTuple):
    feature_name: str
    threshold: float
    row_mask: np.ndarray  # The rows that reach the node.


def compute_stability(
    model: TreeModel,
    metadata: TrainingMetadata,
    config: TrainingConfig,
    dataset: Dataset,
    model_values: FeatureMatrix,
    n_resamples: int,
) -> Stability:
    """Refit ``model`` on resamples of ``dataset``. ``model_values`` has the same rows, in the model's encoding."""
    check_integer("n_resamples", n_resamples, 2, 10_000)
    rng = np.random.default_rng(config.generate_seeds(1))
    rows = np.sort(rng.permutation(len(dataset.labels))[:MAX_COMPARED_ROWS])
    weights = dataset.weights[rows] if len(dataset.weights) else np.ones(len(rows))
    refit_values = dataset.values.take(rows)
    model_values = model_values.take(rows)
    decisions = model.predict(RoutingResult(model_values, find_terminal_nodes(model.tree, model_values)))
    model_splits = _find_threshold_splits(model, model_values, N_COMPARED_LEVELS)

    weight_type = _select_resample_weight_type(dataset)
    column_usage, leaf_counts = [], []
    row_agreement = np.zeros(len(rows))
    matched_thresholds: dict[int, list[float]] = {node: [] for node in model_splits}
    for _ in range(n_resamples):
        refit = refit_model(_draw_bootstrap_sample(dataset, weight_type, rng), metadata, config)
        column_usage.append(_compute_column_usage(refit, CRITERIA[config.criterion]))
        leaf_counts.append(refit.tree.n_leaves)
        row_agreement += (predict_with_refit(refit, refit_values, model)[1] == decisions) / n_resamples
        refit_splits = _find_threshold_splits(
            refit, with_oblique_features(refit_values, refit.schema.oblique_features), N_COMPARED_LEVELS + 2
        )
        for node, split in model_splits.items():
            candidates = [
                ((split.row_mask & other.row_mask).sum() / (split.row_mask | other.row_mask).sum(), other.threshold)
                for other in refit_splits.values()
                if other.feature_name == split.feature_name
            ]
            jaccard_index, threshold = max(candidates, default=(0.0, np.nan))
            if jaccard_index >= MIN_JACCARD_INDEX:
                matched_thresholds[node].append(threshold)

    columns = pd.DataFrame(np.mean(column_usage, axis=0).T, dataset.schema.names, ["used", "at_root", "importance"])
    columns.insert(0, "in_model", columns.index.isin([model.schema.names[index] for index in model.input_columns]))
    class_sums = pd.DataFrame({"agreement": row_agreement * weights, "weight": weights}).groupby(decisions).sum()
    class_labels = model.schema.classes[class_sums.index]
    return Stability(
        columns=columns.rename_axis("column").sort_values("importance", ascending=False, kind="stable"),
        thresholds=_build_threshold_table(model, matched_thresholds, n_resamples),
        agreement=float(np.average(row_agreement, weights=weights)),
        class_agreement=(class_sums["agreement"] / class_sums["weight"]).set_axis(class_labels),
        leaves=np.array(leaf_counts),
    )


def _select_resample_weight_type(dataset: Dataset) -> str:
    """Return the weight type of the bootstrap samples of ``dataset``.

    Resampling rows with small counts creates copies, which must stay in one fold, so their type is "auto".
    """
    if not len(dataset.weights):
        return "auto"
    if dataset.duplicates.weight_type == "sampling":
        return "sampling"
    has_large_counts = dataset.duplicates.are_independent and dataset.weights.max() > MAX_SMALL_INTEGER_WEIGHT
    return "frequency" if has_large_counts else "auto"


def _draw_bootstrap_sample(dataset: Dataset, weight_type: str, rng: np.random.Generator) -> Dataset:
    """Draw a Poisson bootstrap sample: of groups if there are any, and otherwise of observations.

    Except with sampling weights, a row of weight w is w observations. A sample that is empty, or that has only one
    of several groups, is drawn again.
    """
    weights = dataset.weights if len(dataset.weights) else np.ones(len(dataset.labels))
    if len(dataset.groups):
        # A row without a group (key 0) gets a key of its own, and is resampled independently.
        keys = np.where(dataset.groups == 0, np.arange(len(weights), dtype=np.uint64) * 2, dataset.groups)
        group_indices = np.unique(keys, return_inverse=True)[1]
        sample_weights = weights * rng.poisson(1.0, group_indices.max() + 1)[group_indices]
    elif weight_type == "sampling":
        sample_weights = weights * rng.poisson(1.0, len(weights))
    else:
        sample_weights = rng.poisson(weights)
    rows = np.flatnonzero(sample_weights)
    if not len(rows) or (
        len(dataset.groups) and len(np.unique(dataset.groups[rows])) < 2 <= len(np.unique(dataset.groups))
    ):
        return _draw_bootstrap_sample(dataset, weight_type, rng)
    sample_weights = normalize_weights(sample_weights[rows].astype(np.float64))
    return replace(dataset.take(rows), weights=sample_weights, weight_type=weight_type)


def _compute_column_usage(model: TreeModel, criterion: int) -> np.ndarray:
    """Return shape (3, n_columns): whether any split uses a column, whether the root does, and its importance."""
    indices = np.arange(len(model.schema.columns))
    root_columns = model.schema.get_input_columns(
        model.tree.nodes["column"][:1].tolist() if model.tree.n_leaves > 1 else []
    )
    importances = compute_feature_importances(model, criterion)
    return np.array([np.isin(indices, model.input_columns), np.isin(indices, root_columns), importances])


def _find_threshold_splits(model: TreeModel, values: FeatureMatrix, n_levels: int) -> dict[int, _ThresholdSplit]:
    """Return, by node index, the single-threshold splits in the first ``n_levels`` levels that any row reaches."""
    tree = model.tree
    nodes = tree.nodes[: tree.levels[:n_levels][-1].stop]
    indices = np.flatnonzero((nodes["split_type"] == NUMERIC_SPLIT) & (nodes["n_split_values"] == 1))
    row_masks = (
        build_decision_path(model, RoutingResult(values, find_terminal_nodes(tree, values)))[:, indices].toarray().T > 0
    )
    return {
        index: _ThresholdSplit(
            model.schema.features[nodes["column"][index]].name,
            float(tree.split_values[nodes["first_split_value"][index]]),
            row_mask,
        )
        for index, row_mask in zip(indices.tolist(), row_masks, strict=True)
        if row_mask.any()
    }


def _build_threshold_table(
    model: TreeModel, matched_thresholds: dict[int, list[float]], n_resamples: int
) -> pd.DataFrame:
    records = []
    for node, thresholds in matched_thresholds.items():
        feature = model.schema.features[model.tree.nodes["column"][node]]
        quantiles = np.quantile(thresholds or [np.nan], [0.05, 0.5, 0.95], method="nearest").tolist()
        values = [float(model.tree.split_values[model.tree.get_split_value_slice(node)][0]), *quantiles]
        if feature.column_type is ColumnType.DATE:
            values = [pd.NaT if np.isnan(value) else decode_timestamp(value, feature) for value in values]
        records.append((feature.name, values[0], len(thresholds) / n_resamples, *values[1:]))
    column_names = ["attribute", "threshold", "found", "low", "median", "high"]
    return pd.DataFrame(records, pd.Index(list(matched_thresholds), name="node"), column_names)

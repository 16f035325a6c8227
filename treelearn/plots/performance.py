"""Evaluation curves of a model's predicted probabilities."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.evaluation.metrics import PredictionSet, score_rows
from treelearn.model.decision_list import DecisionList
from treelearn.model.predictor import TreeModel
from treelearn.plots.colors import BORDER_COLOR, MUTED_COLOR, TEXT_COLOR, VERMILLION
from treelearn.plots.protocols import PlottablePredictor
from treelearn.plots.style import ensure_axes, escape_label, style_axes


def gains(
    model: PlottablePredictor,
    X: TableLike,
    y: ColumnLike,
    target_class: ClassLabel | None = None,
    ax: Axes | None = None,
    sample_weight: ColumnLike | None = None,
) -> Axes:
    """Plot the cumulative gains curve: recall against the fraction of rows selected, by descending probability.

    Parameters
    ----------
    model : classifier or RuleList
        A fitted tree, or a rule list.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The rows to evaluate on. Use held-out rows: on training rows the curve is optimistically biased.
    y : array-like of shape (n_rows,)
        The true class labels.
    target_class : class label, default=None
        The positive class. None selects the class of the model's decision threshold, or else the rarest class.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.
    sample_weight : array-like of shape (n_rows,), default=None
        Row weights. None weights the rows equally.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    predictions, target_index, ax = _prepare_plot(model._model, X, y, sample_weight, target_class, ax)
    class_name = escape_label(predictions.class_names[target_index], 30)
    ax.plot(
        *predictions.compute_gains_curve(target_index), color=VERMILLION, linewidth=2, label=_get_curve_label(model)
    )
    base_rate = np.average(predictions.labels == target_index, weights=predictions.weights)
    ax.plot([0, base_rate, 1], [0, 1, 1], color=BORDER_COLOR, label="perfect", zorder=1)
    _draw_reference_line(ax, "at random")
    return style_axes(ax, "Gains", "share of rows, most probable first", f"share of all {class_name} reached")


def calibration(
    model: PlottablePredictor,
    X: TableLike,
    y: ColumnLike,
    target_class: ClassLabel | None = None,
    ax: Axes | None = None,
    sample_weight: ColumnLike | None = None,
) -> Axes:
    """Plot the observed rate against the predicted probability. A marker's area increases with its bin's row count.

    A vertical line is the observed rate's 95% Wilson interval.

    Parameters
    ----------
    model : classifier or RuleList
        A fitted tree, or a rule list.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The rows to evaluate on. Use held-out rows: on training rows the curve is optimistically biased.
    y : array-like of shape (n_rows,)
        The true class labels.
    target_class : class label, default=None
        The positive class. None selects the class of the model's decision threshold, or else the rarest class.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.
    sample_weight : array-like of shape (n_rows,), default=None
        Row weights. None weights the rows equally.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    predictions, target_index, ax = _prepare_plot(model._model, X, y, sample_weight, target_class, ax)
    class_name = escape_label(predictions.class_names[target_index], 30)
    bins = predictions.compute_calibration_table(target_index)
    label = f"{_get_curve_label(model)}, 95% interval"
    ax.vlines(bins["predicted"], bins["ci_low"], bins["ci_high"], VERMILLION, linewidth=1, label=label)
    marker_areas = 8 + 400 * bins["rows"] / bins["rows"].sum()
    ax.scatter(bins["predicted"], bins["observed"], marker_areas, VERMILLION, clip_on=False, zorder=3)
    _draw_reference_line(ax, "perfect")
    return style_axes(ax, "Calibration", f"predicted probability of {class_name}", "observed rate")


def roc(
    model: PlottablePredictor,
    X: TableLike,
    y: ColumnLike,
    target_class: ClassLabel | None = None,
    ax: Axes | None = None,
    sample_weight: ColumnLike | None = None,
) -> Axes:
    """Plot the ROC curve, recall against the false positive rate, and mark the model's operating point.

    Parameters
    ----------
    model : classifier or RuleList
        A fitted tree, or a rule list.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The rows to evaluate on. Use held-out rows: on training rows the curve is optimistically biased.
    y : array-like of shape (n_rows,)
        The true class labels.
    target_class : class label, default=None
        The positive class. None selects the class of the model's decision threshold, or else the rarest class.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.
    sample_weight : array-like of shape (n_rows,), default=None
        Row weights. None weights the rows equally.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    predictions, target_index, ax = _prepare_plot(model._model, X, y, sample_weight, target_class, ax)
    class_name = escape_label(predictions.class_names[target_index], 30)
    false_positive_rates, recalls = predictions.compute_roc_curve(target_index)
    auc = np.trapezoid(recalls, false_positive_rates)
    ax.plot(
        false_positive_rates, recalls, color=VERMILLION, linewidth=2, label=f"{_get_curve_label(model)}, AUC {auc:.3f}"
    )
    true_positives, false_positives, positives, negatives = _count_outcomes(predictions, target_index)
    _mark_operating_point(ax, false_positives / negatives, true_positives / positives)
    _draw_reference_line(ax, "at random")
    title = f"ROC curve for {class_name}"
    return style_axes(ax, title, "share of the others flagged", f"share of all {class_name} flagged")


def precision_recall(
    model: PlottablePredictor,
    X: TableLike,
    y: ColumnLike,
    target_class: ClassLabel | None = None,
    ax: Axes | None = None,
    sample_weight: ColumnLike | None = None,
) -> Axes:
    """Plot the precision-recall curve, and mark the model's operating point.

    Parameters
    ----------
    model : classifier or RuleList
        A fitted tree, or a rule list.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The rows to evaluate on. Use held-out rows: on training rows the curve is optimistically biased.
    y : array-like of shape (n_rows,)
        The true class labels.
    target_class : class label, default=None
        The positive class. None selects the class of the model's decision threshold, or else the rarest class.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.
    sample_weight : array-like of shape (n_rows,), default=None
        Row weights. None weights the rows equally.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    predictions, target_index, ax = _prepare_plot(model._model, X, y, sample_weight, target_class, ax)
    class_name = escape_label(predictions.class_names[target_index], 30)
    _, row_counts, positive_counts = predictions.count_by_probability(target_index)
    recalls = predictions.compute_roc_curve(target_index)[1]
    precisions = positive_counts.cumsum() / row_counts.cumsum()
    label = f"{_get_curve_label(model)}, average precision {np.diff(recalls) @ precisions:.3f}"
    ax.step(recalls, np.append(precisions[0], precisions), color=VERMILLION, linewidth=2, label=label)
    true_positives, false_positives, positives, _ = _count_outcomes(predictions, target_index)
    if true_positives + false_positives:
        _mark_operating_point(ax, true_positives / positives, true_positives / (true_positives + false_positives))
    _draw_reference_line(ax, "at random", constant_y=precisions[-1])
    return style_axes(ax, f"Precision and recall for {class_name}", "recall", "precision")


def _prepare_plot(
    model: TreeModel | DecisionList,
    X: TableLike,
    y: ColumnLike,
    sample_weight: ColumnLike | None,
    target_class: ClassLabel | None,
    ax: Axes | None,
) -> tuple[PredictionSet, int, Axes]:
    """Return the predictions for `X`, the index of the target class, and the axes."""
    return score_rows(model, X, y, sample_weight), model.resolve_target_class(target_class), ensure_axes(ax, 4.8, 4.4)


def _get_curve_label(model: PlottablePredictor) -> str:
    return "tree" if isinstance(model._model, TreeModel) else "rules"


def _count_outcomes(predictions: PredictionSet, target_index: int) -> tuple[float, ...]:
    """Return the weighted counts of true positives, false positives, positives and negatives."""
    is_positive = predictions.labels == target_index
    is_predicted_positive = predictions.decisions == target_index
    if is_positive.all() or not is_positive.any():
        class_name = predictions.class_names[target_index]
        raise ValueError(f"This curve needs rows of {class_name!r} and rows of another class in y.")
    masks = (is_positive & is_predicted_positive, ~is_positive & is_predicted_positive, is_positive, ~is_positive)
    return tuple(predictions.weights[mask].sum() for mask in masks)


def _mark_operating_point(ax: Axes, x: float, y: float) -> None:
    ax.scatter(x, y, color=TEXT_COLOR, zorder=3, clip_on=False, label="its decisions")


def _draw_reference_line(ax: Axes, label: str, constant_y: float | None = None) -> None:
    """Draw the diagonal, or a horizontal line at `constant_y`; then add the legend and scale both axes to 0-100%."""
    y_values = [0, 1] if constant_y is None else [constant_y, constant_y]
    ax.plot([0, 1], y_values, color=MUTED_COLOR, linestyle="--", linewidth=1, label=label, zorder=1)
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="lower right" if constant_y is None else "best")

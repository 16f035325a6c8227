"""Plots of the association between a single column and the class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from treelearn.data.inference import ColumnOverrides
from treelearn.data.input_types import ClassLabel, ColumnKey, ColumnLike, TableLike
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.schema import ColumnType, Schema, resolve_column_index
from treelearn.data.table_adapter import TableAdapter
from treelearn.discretizers.method import DiscretizationMethod, DiscretizerFunction
from treelearn.discretizers.registry import resolve_method
from treelearn.evaluation.information_measures import rank_attributes
from treelearn.evaluation.ranking import bin_column
from treelearn.histogram import information
from treelearn.histogram.contingency_table import ContingencyTable, build_contingency_table
from treelearn.model.probabilities import find_rarest_class
from treelearn.plots.colors import BLUE, MUTED_COLOR, TEXT_COLOR, VERMILLION, assign_class_colors, tint_color
from treelearn.plots.protocols import PlottableDiscretizer
from treelearn.plots.style import ensure_axes, escape_label, style_axes, to_axis_values

type _MethodLike = str | DiscretizationMethod | DiscretizerFunction | Sequence[float]

N_HISTOGRAM_BARS = 40
MIN_LABELED_FRACTION = 0.03  # In the entropy chart, a bar with a smaller fraction of the rows has no tick label.


def attribute_gains(X: TableLike, y: ColumnLike | None = None, top: int = 20, ax: Axes | None = None) -> Axes:
    """Plot the information gain of each column, in descending order. Identifier columns are excluded.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The table to rank or, if ``y`` is None, the result of `treelearn.rank_attributes`.
    y : array-like of shape (n_rows,), default=None
        The class labels.
    top : int, default=20
        The maximum number of columns to plot.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    ranking: pd.DataFrame = X if y is None else rank_attributes(X, y)
    ranking = ranking.dropna(subset="gain").head(top)
    max_name_length = ranking["attribute"].str.len().max() if len(ranking) else 0
    ax = ensure_axes(ax, 4.6 + 0.08 * np.clip(max_name_length, 20, 64), 1.2 + 0.25 * len(ranking))
    tick_labels = [escape_label(name, 64) for name in ranking["attribute"]]
    bars = ax.barh(np.arange(len(ranking)), ranking["gain"], color=BLUE, tick_label=tick_labels)
    ax.bar_label(bars, fmt="{:.3f}", padding=3, color=MUTED_COLOR, fontsize=9)
    ax.margins(x=0.1, y=0.01)
    ax.invert_yaxis()
    return style_axes(ax, "Attributes by information gain", "bits", "")


def entropy_chart(
    X: TableLike, y: ColumnLike, column: ColumnKey, discretizer: _MethodLike = "mdlp", ax: Axes | None = None
) -> Axes:
    """Plot one bar per category or bin, whose width is its fraction of the rows and whose height is its entropy.

    The shaded area is the conditional entropy; the white area below the dashed line is the information gain.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The table that contains ``column``.
    y : array-like of shape (n_rows,)
        The class labels.
    column : str or int
        The name or index of the column to plot.
    discretizer : str, method object, callable or list of cut points, default="mdlp"
        The discretization of a numeric column.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    schema, table = _build_contingency_table(X, y, column)
    column_bins = bin_column(table, schema, 0, resolve_method(discretizer, schema.columns[0]))
    bin_sizes = column_bins.counts.sum(axis=1)
    bin_entropies = information.compute_entropy(column_bins.counts)
    order = np.argsort(bin_entropies, kind="stable") if column_bins.column.is_categorical else np.arange(len(bin_sizes))
    order = order[bin_sizes[order] > 0]
    fractions = bin_sizes[order] / bin_sizes.sum()
    centers = fractions.cumsum() - fractions / 2
    ax = ensure_axes(ax)
    line_width = 1.0 if len(order) < 100 else 0.0
    ax.bar(
        centers, bin_entropies[order], fractions, color=tint_color(BLUE, 0.75), edgecolor="white", linewidth=line_width
    )
    is_labeled = fractions >= MIN_LABELED_FRACTION
    tick_labels = [
        f"{escape_label(column_bins.labels[code], 24)} ({fraction:.0%})"
        for code, fraction in zip(order[is_labeled], fractions[is_labeled], strict=True)
    ]
    ax.set_xticks(centers[is_labeled], tick_labels, rotation=30, ha="right", rotation_mode="anchor")
    prior_entropy = float(information.compute_entropy(column_bins.counts.sum(axis=0)))
    label = f"before the split: {prior_entropy:.3f}"
    ax.axhline(prior_entropy, color=TEXT_COLOR, linestyle="--", linewidth=1, label=label)
    ax.set(xlim=(0, 1), ylim=(0, 1.18 * max(prior_entropy, bin_entropies.max(), 0.1)))
    ax.legend(frameon=False, loc="upper left")
    gain = information.compute_information_gain(column_bins.counts)
    title = f"{escape_label(column_bins.column.name)} gains {gain:.3f} bits"
    return style_axes(ax, title, "", "entropy (bits)")


def cuts(
    X: TableLike,
    y: ColumnLike,
    column: ColumnKey,
    discretizers: str | DiscretizationMethod | DiscretizerFunction | Sequence[_MethodLike] = ("mdlp",),
    target_class: ClassLabel | None = None,
    ax: Axes | Sequence[Axes] | np.ndarray | None = None,
) -> Axes | Sequence[Axes] | np.ndarray:
    """Plot a numeric column's class histogram, with a discretizer's cut points and each bin's target class rate.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The table that contains ``column``.
    y : array-like of shape (n_rows,)
        The class labels.
    column : str or int
        The name or index of a numeric column.
    discretizers : str, method object, callable, or a sequence of them, default=("mdlp",)
        The discretization methods, with one subplot each.
    target_class : class label, default=None
        The class whose rate is plotted. None selects the rarest class.
    ax : Axes or sequence of Axes, default=None
        The axes to draw on, one per discretizer. None creates a figure.

    Returns
    -------
    Axes or ndarray of Axes
        ``ax`` if it is given; otherwise the new axes, as an array if there are several discretizers.
    """
    methods = [discretizers] if isinstance(discretizers, str) or callable(discretizers) else list(discretizers)
    schema, table = _build_contingency_table(X, y, column)
    feature = schema.columns[0]
    is_finite = np.isfinite(table.values)
    if not feature.is_numeric or not is_finite.any():
        raise ValueError(f"Column {feature.name!r} has no finite numeric values to discretize. Use entropy_chart.")
    class_counts = table.counts.sum(axis=0)
    n_classes = len(class_counts)
    target_index = find_rarest_class(class_counts) if target_class is None else schema.get_class_index(target_class)
    if ax is None:
        from matplotlib import pyplot

        figure_size = (1.6 + 3.4 * len(methods), 3.6)
        _, ax = pyplot.subplots(1, len(methods), figsize=figure_size, layout="constrained", sharey=True)
    values = table.values[is_finite]
    class_colors = assign_class_colors(class_counts, target_index)
    bar_edges = np.histogram_bin_edges(values, N_HISTOGRAM_BARS)
    if (values % 1 == 0).all():  # An integer width makes every bar span the same number of integers.
        bar_width = np.ceil((values[-1] - values[0] + 1) / N_HISTOGRAM_BARS)
        bar_edges = np.arange(values[0] - 0.5, values[-1] + bar_width, bar_width)

    subplots = np.ravel(np.asarray(ax))
    for count_ax, method in zip(subplots, methods, strict=True):
        baseline = np.zeros(len(bar_edges) - 1)
        for class_index in sorted(range(n_classes), key=lambda index: index != target_index):
            heights = baseline + np.histogram(values, bar_edges, weights=table.counts[is_finite, class_index])[0]
            count_ax.stairs(
                heights,
                to_axis_values(bar_edges, feature),
                baseline=baseline,
                fill=True,
                color=tint_color(class_colors[class_index], 0.55),
                label=escape_label(schema.class_names[class_index], 20),
            )
            baseline = heights
        column_bins = bin_column(table, schema, 0, resolve_method(method, feature))
        bin_counts = column_bins.counts[:-1]  # The last bin holds the missing values.
        bin_sizes = bin_counts.sum(axis=1)
        bin_edges = np.concatenate([bar_edges[:1], column_bins.cuts, bar_edges[-1:]])
        bin_edges = to_axis_values(bin_edges.clip(bar_edges[0], bar_edges[-1]), feature)
        target_rates = bin_counts[:, target_index] / np.where(bin_sizes > 0, bin_sizes, np.nan)
        rate_ax = count_ax.twinx()
        rate_ax.vlines(bin_edges[1:-1], 0, 1, color=TEXT_COLOR, linewidth=0.8, linestyle="--")
        rate_ax.hlines(target_rates, bin_edges[:-1], bin_edges[1:], VERMILLION, linewidth=2.5)
        rate_ax.set_ylim(0, 1)
        rate_ax.yaxis.set_major_formatter(PercentFormatter(1))
        is_last = count_ax is subplots[-1]
        rate_ax.tick_params(labelright=is_last, right=is_last)
        rate_label = f"share of {escape_label(schema.class_names[target_index])} in the bin (lines)"
        style_axes(rate_ax, "", "", rate_label if is_last else "")
        if is_last and n_classes <= 10:
            rate_ax.legend(*count_ax.get_legend_handles_labels(), loc="upper left", frameon=False)
        method_name = method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)
        title = f"{escape_label(method_name)}: {len(bin_sizes)} bins"
        style_axes(count_ax, title, escape_label(feature.name), "rows" if count_ax is subplots[0] else "")
    return ax


def bins(
    discretizer: PlottableDiscretizer,
    column: ColumnKey,
    X: TableLike | None = None,
    y: ColumnLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a column's fitted bins: the fraction of rows as bars, and the event rate as markers.

    Parameters
    ----------
    discretizer : Discretizer
        A fitted discretizer.
    column : str or int
        The name or index of one of its discretized columns.
    X : DataFrame or array-like of shape (n_rows, n_columns), default=None
        New rows to compare with the training rows. None plots only the training rows.
    y : array-like of shape (n_rows,), default=None
        The class labels of ``X``. None omits the event rates of the new rows.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes
        The axes with the bars.
    """
    table = discretizer.table(column, X, y)
    schema, bins_by_column = discretizer._fitted_state
    column_bins = bins_by_column[schema.get_column_index(column)]
    event_name = None if column_bins.event_class is None else schema.class_names[column_bins.event_class]
    bin_indices = np.arange(len(table))
    ax = ensure_axes(ax, float(np.clip(2.5 + 0.7 * len(table), 6.4, 16)), 4.2)
    rate_ax = None if event_name is None else ax.twinx()
    series = [("", "training", MUTED_COLOR, VERMILLION, "o")]
    if X is not None:
        series.append(("new_", "new", BLUE, BLUE, "s"))
    bar_width = 0.8 / len(series)
    # A line connects the rates of ordered bins only: not of nominal categories, special values or missing values.
    n_connected = 0 if column_bins.column.column_type is ColumnType.CATEGORY else column_bins.n_regular_bins
    for series_index, (prefix, name, bar_color, rate_color, marker) in enumerate(series):
        centers = bin_indices + bar_width * (series_index + 0.5) - 0.4
        ax.bar(centers, table[f"{prefix}share"], bar_width, color=tint_color(bar_color, 0.35), label=f"{name} share")
        if rate_ax and (rates := table.get(f"{prefix}rate_{event_name}")) is not None:
            rate_ax.plot(centers[:n_connected], rates.to_numpy()[:n_connected], color=rate_color)
            rate_ax.plot(centers, rates, marker, color=rate_color, label=f"{name} rate", clip_on=False)
    tick_labels = [escape_label(label, 28) for label in table["bin"]]
    ax.set_xticks(bin_indices, tick_labels, rotation=30, ha="right", rotation_mode="anchor")
    all_axes = [ax, rate_ax] if rate_ax else [ax]
    for axes in all_axes:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    if rate_ax:
        style_axes(rate_ax, "", "", f"rate of {escape_label(event_name)} (dots)")
    if X is not None:
        handles = [handle for axes in all_axes for handle in axes.get_legend_handles_labels()[0]]
        all_axes[-1].legend(handles=handles, frameon=False, ncols=4, loc="upper left", fontsize=8, columnspacing=1)
    statistics = [f"{name.upper()} {table[name].sum():.3f}" for name in ("iv", "psi") if name in table]
    return style_axes(ax, ", ".join([escape_label(column_bins.column.name), *statistics]), "", "share of rows (bars)")


def _build_contingency_table(X: TableLike, y: ColumnLike, column: ColumnKey) -> tuple[Schema, ContingencyTable]:
    """Return a schema with only `column`, and its table of distinct values by class."""
    frame = TableAdapter(X)
    column_index = resolve_column_index(column, frame.names)
    column_frame = pd.DataFrame({frame.names[column_index]: frame.get_column_data(column_index)})
    dataset = build_training_dataset(column_frame, y, None, ColumnOverrides(keep_identifiers=True))
    return dataset.schema, build_contingency_table(dataset, 0)

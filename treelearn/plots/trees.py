"""Plots of a tree's decision regions, probability smoothing and pruning path."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import PercentFormatter

from treelearn.data.dataset import encode_labeled_dataset
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.input_types import ColumnKey, ColumnLike, TableLike
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.schema import Column
from treelearn.model import probabilities
from treelearn.model.formatting import format_value
from treelearn.model.predictor import RoutingResult
from treelearn.model.routing import find_terminal_nodes
from treelearn.model.tree import Tree
from treelearn.plots.cards import CardBuilder
from treelearn.plots.colors import BLUE, MUTED_COLOR, PALETTE, TEXT_COLOR, VERMILLION
from treelearn.plots.protocols import PlottableClassifier
from treelearn.plots.style import ensure_axes, escape_label, format_category_ticks, style_axes, to_axis_values

MAX_SCATTER_POINTS = 3000
MAX_IMBALANCED_ERROR = 0.25  # The classes count as imbalanced if the root's error rate is at most this.
OBLIQUE_GRID_SIZE = 700  # Grid lines per axis for oblique boundaries: about one per pixel.


def segmentation(
    model: PlottableClassifier,
    X: TableLike,
    y: ColumnLike,
    columns: Sequence[ColumnKey] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the tree's decision regions in two columns, with a scatter plot of the rows.

    Each other column that the tree uses is fixed at its median, or at its mode if it is categorical.

    Parameters
    ----------
    model : TreeClassifier, C45Classifier or ID3Classifier
        A fitted classifier.
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The rows to plot. Of more than 3,000 rows, a random sample is plotted.
    y : array-like of shape (n_rows,)
        The class labels.
    columns : pair of str or int, default=None
        Names or indices of the x and y columns. None selects the two with the highest feature importance.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    predictor = model._model
    schema, tree = predictor.schema, predictor.tree
    plottable_indices = [
        index
        for index in np.argsort(-model.feature_importances_, kind="stable").tolist()
        if schema.columns[index].is_numeric or schema.columns[index].categories
    ]
    axis_indices = plottable_indices[:2] if columns is None else [schema.get_column_index(key) for key in columns]
    if len(set(axis_indices) & set(plottable_indices)) != 2 or len(axis_indices) != 2:
        raise ValueError("segmentation requires two distinct columns, neither of which is an identifier.")
    x_index, y_index = axis_indices
    dataset = encode_labeled_dataset(X, y, None, schema, sorted({*predictor.used_features, *axis_indices}))

    # Predict at the center of each grid cell.
    oblique_inputs = schema.get_input_columns(
        index for index in predictor.used_features if schema.features[index].linear_combination
    )
    x_edges, y_edges = (
        _compute_grid_edges(tree, index, schema.columns[index], dataset.values[index], index in oblique_inputs)
        for index in axis_indices
    )
    x_centers, y_centers = np.meshgrid((x_edges[1:] + x_edges[:-1]) / 2, (y_edges[1:] + y_edges[:-1]) / 2)
    fixed_values = {
        index: _compute_median_or_mode(dataset.values[index], schema.columns[index])
        for index in predictor.input_columns
        if index not in axis_indices
    }
    grid_columns = [
        np.broadcast_to(fixed_values.get(index, np.nan), x_centers.size) for index in range(len(schema.columns))
    ]
    grid_columns[x_index] = x_centers.ravel()
    grid_columns[y_index] = y_centers.ravel()
    grid = with_oblique_features(FeatureMatrix(grid_columns), schema.oblique_features)
    routing = RoutingResult(grid, find_terminal_nodes(tree, grid))
    cell_leaves = routing.terminal_nodes.reshape(x_centers.shape)
    predictions = predictor.predict(routing)
    confidences = predictor.predict_proba(routing)[np.arange(len(predictions)), predictions, None]
    class_colors = CardBuilder(predictor).class_colors
    cell_colors = 1 - (1 - np.array(list(map(to_rgb, class_colors)))[predictions]) * (0.08 + 0.3 * confidences**2)

    # Fill the cells, and draw a boundary between adjacent cells in different leaves.
    ax = ensure_axes(ax, 7, 5)
    x_edges = to_axis_values(x_edges, schema.columns[x_index])
    y_edges = to_axis_values(y_edges, schema.columns[y_index])
    ax.pcolormesh(x_edges, y_edges, cell_colors.reshape(*cell_leaves.shape, 3), rasterized=bool(oblique_inputs))
    y_cells, x_cells = np.nonzero(cell_leaves[:, 1:] != cell_leaves[:, :-1])
    ax.vlines(x_edges[x_cells + 1], y_edges[y_cells], y_edges[y_cells + 1], TEXT_COLOR, linewidth=1)
    y_cells, x_cells = np.nonzero(cell_leaves[1:] != cell_leaves[:-1])
    ax.hlines(y_edges[y_cells + 1], x_edges[x_cells], x_edges[x_cells + 1], TEXT_COLOR, linewidth=1)

    rng = np.random.default_rng(0)
    rows = rng.permutation(dataset.values.n_rows)[:MAX_SCATTER_POINTS]
    rows = rows[np.isfinite(dataset.values[x_index][rows]) & np.isfinite(dataset.values[y_index][rows])]
    coordinates = []
    for index, set_ticks in ((x_index, ax.set_xticks), (y_index, ax.set_yticks)):
        column = schema.columns[index]
        max_jitter = 0.35 if column.is_categorical else 0.0
        jitter = rng.uniform(-max_jitter, max_jitter, len(rows))
        coordinates.append(to_axis_values(dataset.values[index][rows] + jitter, column))
        if 0 < (n_categories := len(column.categories)) <= 30:
            set_ticks(range(n_categories), format_category_ticks(range(n_categories), column))
    for class_index, class_name in enumerate(schema.class_names):
        is_in_class = dataset.labels[rows] == class_index
        ax.scatter(
            coordinates[0][is_in_class],
            coordinates[1][is_in_class],
            9 if len(rows) > 500 else 22,
            class_colors[class_index],
            marker="o^sDvPX*"[class_index % 8],
            linewidths=0,
            alpha=0.75,
            label=escape_label(class_name, 20),
        )
    if len(class_colors) <= 12:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, markerscale=2)
    fixed_text = ", ".join(
        f"{schema.names[index]} = {format_value(value, schema.columns[index])}" for index, value in fixed_values.items()
    )
    x_label = escape_label(schema.names[x_index])
    if fixed_text:
        x_label += f"\n(regions for {escape_label(fixed_text, 70)})"
    return style_axes(ax, "The tree's regions, by predicted class", x_label, escape_label(schema.names[y_index]))


def _compute_grid_edges(
    tree: Tree, column_index: int, column: Column, values: np.ndarray, is_oblique_input: bool
) -> np.ndarray:
    """Return one axis's cell edges: between categories, or at the tree's thresholds within the range of `values`."""
    if column.is_categorical:
        return np.arange(len(column.categories) + 1) - 0.5
    finite_values = values[np.isfinite(values)]
    if not len(finite_values):
        raise ValueError(f"Column {column.name!r} has no finite values to plot.")
    margin = 0.02 * np.ptp(finite_values) or 0.5
    low, high = finite_values.min() - margin, finite_values.max() + margin
    thresholds = tree.split_values[tree.get_split_value_mask(column_index)]
    uniform_edges = np.linspace(low, high, OBLIQUE_GRID_SIZE if is_oblique_input else 2)
    return np.unique([*uniform_edges, *thresholds[(low < thresholds) & (thresholds < high)]])


def _compute_median_or_mode(values: np.ndarray, column: Column) -> np.float64:
    known_values = values[values >= (0 if column.is_categorical else -np.inf)]
    if not len(known_values):
        return np.float64(np.nan)
    if column.is_categorical:
        return np.float64(np.bincount(known_values.astype(np.int64)).argmax())
    return np.float64(np.quantile(known_values, 0.5, method="lower"))


def laplace(
    rates: Sequence[float] = (1.0, 0.8, 2 / 3), max_rows: int = 30, n_classes: int = 2, ax: Axes | None = None
) -> Axes:
    """Plot how the Laplace estimate converges to the relative frequency as a leaf's row count increases.

    Parameters
    ----------
    rates : sequence of float, default=(1, 0.8, 2/3)
        Relative frequencies of the leaf's class, with one curve each. At most 8 are plotted.
    max_rows : int, default=30
        The largest row count on the x axis.
    n_classes : int, default=2
        The number of classes.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    ax = ensure_axes(ax)
    leaf_sizes = np.arange(1, max_rows + 1)
    for rate, color in zip(rates, PALETTE, strict=False):
        class_counts = np.outer(leaf_sizes, [rate, *[(1 - rate) / (n_classes - 1)] * (n_classes - 1)])
        ax.axhline(rate, color=color, linestyle="--", linewidth=1)
        ax.plot(
            leaf_sizes,
            probabilities.apply_laplace_smoothing(class_counts)[:, 0],
            color=color,
            label=f"frequency {rate:.0%}",
        )
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    ax.set_ylim(bottom=1 / n_classes - 0.05)
    ax.legend(frameon=False, loc="lower right")
    return style_axes(ax, "Laplace estimate against frequency", "rows in the leaf", "probability")


def pruning_curve(model: PlottableClassifier, ax: Axes | None = None) -> Axes:
    """Plot the training and held-out error against the number of leaves.

    If the classes are imbalanced and the splits reduce the error by at most 20%, log loss is plotted instead.

    Parameters
    ----------
    model : TreeClassifier, C45Classifier or ID3Classifier
        A fitted classifier. It has a held-out curve only if its pruning was tuned by validation.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    ax = ensure_axes(ax)
    path = model.pruning_path()
    # Splits that improve the ranking of a rare class change few predictions, so the error curve is nearly flat.
    errors = path.get("held_out_error", path["training_error"])
    root_error = errors.iloc[0]
    metric = "error" if errors.min() < 0.8 * root_error or root_error > MAX_IMBALANCED_ERROR else "log_loss"
    for prefix, label, color in (("training", "training rows", BLUE), ("held_out", "held-out rows", VERMILLION)):
        if (losses := path.get(f"{prefix}_{metric}")) is not None:
            ax.plot(path["leaves"], losses, ".-", color=color, label=label)
            if (margins := path.get(f"{prefix}_{metric}_se")) is not None:
                ax.fill_between(
                    path["leaves"], losses - margins, losses + margins, color=color, alpha=0.15, linewidth=0
                )
    n_leaves = model.get_n_leaves()
    ax.axvline(n_leaves, color=MUTED_COLOR, linestyle="--", linewidth=1, label=f"this tree: {n_leaves:,} leaves")
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    if metric == "error":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(framealpha=1, edgecolor="white")
    metric_label = metric.replace("_", " ")
    return style_axes(ax, f"{metric_label.capitalize()} against size", "leaves", metric_label)

"""The plot of a campaign's cumulative profit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from treelearn.evaluation.profit import format_amount
from treelearn.model.formatting import format_count, format_row_count
from treelearn.plots.colors import BLUE, BORDER_COLOR, TEXT_COLOR, VERMILLION
from treelearn.plots.style import ensure_axes, style_axes


def profit_curve(curve: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the cumulative profit against the number of rows contacted, and mark the best campaign size.

    Parameters
    ----------
    curve : DataFrame
        The result of a classifier's ``compute_profit_curve``. If it had labels, the realized profit is drawn too.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes
        The axes with the plot.
    """
    if not isinstance(curve, pd.DataFrame) or "cumulative_profit" not in curve:
        raise TypeError(f"curve must be the result of model.compute_profit_curve(...), not {type(curve).__name__}.")
    ax = ensure_axes(ax)
    sizes = np.append(0, curve["cumulative_rows"])
    expected_profits = np.append(0, curve["cumulative_expected_profit"])
    profits = np.append(0, curve["cumulative_profit"])
    best_index = int(curve["is_selected"].sum())
    label = f"best campaign: {format_count(sizes[best_index])} contacts\n"
    label += f"expected {format_amount(expected_profits[best_index])}"
    ax.axhline(0, color=BORDER_COLOR, linewidth=1)
    ax.plot(sizes, expected_profits, color=BLUE, linewidth=2, label="expected")
    labeled_count, row_count = curve[["labeled_count", "row_count"]].sum()
    if labeled_count == row_count:
        ax.plot(sizes, profits, color=VERMILLION, linewidth=2, label="realized")
        label += f", realized {format_amount(profits[best_index])}"
    elif labeled_count:
        mixed_label = f"realized on {format_row_count(labeled_count)} with a label, otherwise expected"
        ax.plot(sizes, profits, color=VERMILLION, linewidth=2, label=mixed_label)
    label = label if best_index else "no campaign is expected to be profitable"
    ax.axvline(sizes[best_index], color=TEXT_COLOR, linestyle="--", linewidth=1, label=label, zorder=1)
    ax.set_xlim(0, sizes[-1])
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda number, _: f"{round(number, 9):,.12g}"))
    ax.legend(frameon=False)
    return style_axes(ax, "Campaign profit", "rows contacted, most profitable segments first", "cumulative profit")

"""Axes creation, label escaping and styling, shared by the matplotlib plots."""

import functools
from collections.abc import Iterable

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text

from treelearn.data.schema import Column, ColumnType
from treelearn.model.formatting import decode_timestamp, format_single_line, format_value, truncate_middle
from treelearn.plots.colors import BORDER_COLOR

# matplotlib's default font has no Chinese, Japanese or Korean glyphs, and it only falls back to listed fonts.
_CJK_FONTS = (
    "Noto Sans CJK JP",
    "PingFang SC",
    "Hiragino Sans",
    "Apple SD Gothic Neo",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)


def ensure_axes(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    """Return `ax`, or if it is None the axes of a new figure of `width` by `height` inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def escape_label(label: object, max_length: int = 48) -> str:
    """Truncate and escape user text. matplotlib parses "$" as mathtext, and omits "_name" from legends."""
    prefix = " " if str(label).startswith("_") else ""
    return prefix + truncate_middle(format_single_line(str(label)), max_length).replace("$", r"\$")


def to_axis_values(values: np.ndarray, column: Column) -> np.ndarray:
    """Decode a date column's values to datetime64, so that matplotlib formats its ticks as dates."""
    if column.column_type is ColumnType.DATE:
        return np.array([decode_timestamp(value, column).tz_localize(None) for value in values], "datetime64[us]")
    return values


def format_category_ticks(codes: Iterable[float], column: Column) -> list[str]:
    """Return a tick label for each category code."""
    return [escape_label(format_value(code, column), 24) for code in codes]


@functools.cache
def _find_fallback_fonts() -> list[str]:
    return [name for name in _CJK_FONTS if name in font_manager.get_font_names()]


def style_axes(ax: Axes, title: str, x_label: str, y_label: str) -> Axes:
    """Set the title, axis labels, spine style and fallback fonts of `ax`, and return it."""
    ax.set_title(title, loc="left", fontweight="bold", fontsize=11)
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(BORDER_COLOR)
    ax.tick_params(color=BORDER_COLOR)
    for text in ax.findobj(Text):
        text.set_fontfamily([*rcParams["font.family"], *_find_fallback_fonts()])
    return ax

"""Graphviz HTML-like labels for node cards, histograms, edges and the legend."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from treelearn.model.formatting import format_count, format_single_line, truncate_middle
from treelearn.plots.cards import CardBuilder, NodeCard
from treelearn.plots.colors import BLACK, BORDER_COLOR, MUTED_COLOR, TEXT_COLOR, WHITE, select_text_color, tint_color
from treelearn.plots.distributions import NodeDistribution

CARD_WIDTH, HISTOGRAM_WIDTH, MISSING_BAR_WIDTH = 120, 190, 10  # In points.
CLASS_BAR_HEIGHT, HISTOGRAM_HEIGHT, RATE_STRIP_HEIGHT = 7, 46, 4  # In points.
MAX_HISTOGRAM_WIDTH = 610  # In points. A histogram is widened up to this, so that its category labels fit.
COMPACT_BAR_WIDTH, COMPACT_FONT_SIZE = 64, 9  # In points.
AXIS_FONT_SIZE, AXIS_CHARACTER_WIDTH = 10, 6  # In points.
MAX_AXIS_LINES = 4
MIN_BROKEN_LINE_WIDTH = 6  # In characters. A category label whose words would be broken at fewer is omitted.
MAX_NAME_WIDTH = 32  # In characters. A longer column name is wrapped.
DIMMED_OPACITY = 0.3  # Of the nodes outside a highlighted path.
MAX_LINE_OVERFLOW = 12  # A line may exceed its width by this many characters, to avoid a break inside a word.
MAX_TOOLTIP_LENGTH = 2000  # Graphviz rejects strings of 16 kB.
_BORDERLESS = 'BORDER="0" CELLBORDER="0" CELLSPACING="0" CELLPADDING="0"'


def escape_markup(text: str) -> str:
    """Escape text for an HTML-like label, in which Graphviz also interprets backslash escapes."""
    return html.escape(format_single_line(text), quote=False).replace("\\", "\\\\").replace("]", "&#93;")


def escape_tooltip(text: str) -> str:
    """Truncate and escape text for a tooltip attribute, whose backslash escapes Graphviz expands twice."""
    return html.escape(format_single_line(truncate_middle(text, MAX_TOOLTIP_LENGTH))).replace("\\", "\\" * 4)


def measure_text_width(text: str) -> int:
    """Return the width in characters, counting East Asian wide and fullwidth characters twice."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def wrap_text(text: str, width: int, max_lines: int = 4, prefer_commas: bool = True) -> list[str]:
    """Wrap text to `width` characters.

    Text that exceeds `max_lines` is elided in the middle, because similar names often differ only in their suffixes.
    """
    lines: list[str] = []
    while measure_text_width(text) > width and len(lines) < max_lines - 1:
        break_index = _find_line_break(text, width, prefer_commas)
        lines.append(text[:break_index].rstrip())
        text = text[break_index:].lstrip()
    if measure_text_width(text) > width + MAX_LINE_OVERFLOW:
        text = "…" + text[-(width * len(text) // measure_text_width(text)) :]
    return [*lines, text] if text or not lines else lines


def _find_line_break(text: str, width: int, prefer_commas: bool) -> int:
    """Return the index at which the first line ends.

    The candidates, in order, are the last comma that fits, the last word boundary that fits, the next word boundary
    within `MAX_LINE_OVERFLOW`, and the last character that fits. A break in the line's first third is skipped, and
    so is one beside the equals sign of a class name such as "BAD = 1".
    """
    cumulative_widths = np.cumsum([measure_text_width(character) for character in text[: width + 1]])
    n_fitting = int(np.searchsorted(cumulative_widths, width, side="right"))
    max_index = n_fitting + MAX_LINE_OVERFLOW
    matches = re.finditer(r"(?<!=) (?!=)|[_/]|(?<=\w)-|$", text[: max_index + 1])
    boundaries = [match.end() for match in matches if match.end() <= max_index]
    candidates = [text.rfind(", ", 0, n_fitting + 1) + 1] if prefer_commas else []
    candidates += [index for index in boundaries if index <= n_fitting + (text[index - 1] == " ")][-1:]
    candidates += [index for index in boundaries if index > n_fitting]
    return next(index for index in [*candidates, n_fitting] if index > n_fitting // 3)


def render_text(lines: Iterable[str], font_size: float, color: str = TEXT_COLOR, bold: bool = False) -> str:
    """Return a FONT element that contains the escaped lines."""
    escaped_lines = [escape_markup(line) or " " for line in lines]
    content = "<BR/>".join(f"<B>{line}</B>" if bold else line for line in escaped_lines)
    return f'<FONT POINT-SIZE="{font_size}" COLOR="{color}">{content}</FONT>'


def _render_empty_cell(width: int, height: int, color: str | None = None) -> str:
    background = f' BGCOLOR="{color}"' if color else ""
    return f'<TD WIDTH="{width}" HEIGHT="{height}" FIXEDSIZE="TRUE"{background}></TD>'


def _render_table(rows: Iterable[str], attributes: str = _BORDERLESS) -> str:
    return f"<TABLE {attributes}>{''.join(f'<TR>{row}</TR>' for row in rows)}</TABLE>"


def _render_fixed_row(cells: Sequence[str], width: int, height: int) -> str:
    """Return a centered one-row table of fixed size."""
    attributes = f'{_BORDERLESS} FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="{height}" ALIGN="CENTER"'
    return _render_table(["".join(cells)], attributes)


def _scale_segments(segments: Sequence[tuple[str, float]], scale: float) -> list[tuple[str, int]]:
    """Convert (color, size) pairs to integer lengths. Rounding the cumulative sums preserves the total length."""
    lengths = np.diff(np.rint(np.cumsum([0, *(size for _, size in segments)]) * scale)).astype(int)
    return [(color, length) for (color, _), length in zip(segments, lengths.tolist(), strict=True) if length]


def _render_histogram(distribution: NodeDistribution, builder: CardBuilder, opacity: float) -> str:
    """Return a table cell with stacked class bars, a separator between branches, and both axes."""
    branch_counts, missing_counts = distribution.branch_counts, distribution.missing_counts
    bar_counts = np.vstack(branch_counts if missing_counts is None else [*branch_counts, missing_counts])
    bar_sizes = bar_counts.sum(axis=1)
    *branch_starts, n_bars = np.cumsum([0, *map(len, branch_counts)]).tolist()
    bar_width = int(np.clip((HISTOGRAM_WIDTH - 5 * (len(branch_counts) - 1)) // n_bars, 2, 80))
    bar_width, category_lines = _fit_category_labels(distribution.category_labels, bar_width)
    text_color = TEXT_COLOR if opacity == 1 else MUTED_COLOR
    strip_colors: list[str | None] = [None] * len(bar_counts)
    if builder.has_rare_target:
        # Adding 2 to the denominator shrinks the rates of bars with few rows.
        target_rates = bar_counts[:, builder.target_index] / (bar_sizes + 2)
        strip_opacities = opacity * target_rates / (target_rates.max() or 1)
        strip_colors = [tint_color(builder.target_color, strip_opacity) for strip_opacity in strip_opacities]
    height = HISTOGRAM_HEIGHT + RATE_STRIP_HEIGHT + (4 if builder.has_rare_target else 0)

    def render_bar(index: int, width: int) -> str:
        segments = _scale_segments(builder.sum_by_color(bar_counts[index]), (HISTOGRAM_HEIGHT - 2) / bar_sizes.max())
        rows = [
            _render_empty_cell(width, HISTOGRAM_HEIGHT - 1 - sum(length for _, length in segments)),
            *(_render_empty_cell(width, length, tint_color(color, opacity)) for color, length in reversed(segments)),
            _render_empty_cell(width, 1, tint_color(BORDER_COLOR, opacity)),
            *([_render_empty_cell(width, 4)] if builder.has_rare_target else []),
            _render_empty_cell(width, RATE_STRIP_HEIGHT, strip_colors[index]),
        ]
        return f"<TD>{_render_table(rows)}</TD>"

    cells, bar_centers, separator_centers = [], [], []
    width = 0
    for index in range(n_bars):
        if index in branch_starts[1:]:
            cells += [_render_empty_cell(1, height), _render_empty_cell(2, height, text_color)]
            cells.append(_render_empty_cell(2, height))
            separator_centers.append(width + 2)
            width += 5
        cells += [render_bar(index, bar_width - 1), _render_empty_cell(1, height)]
        bar_centers.append(width + bar_width // 2)
        width += bar_width
    if distribution.range_labels:
        ticks = [(x, [label], True) for x, label in zip(separator_centers, distribution.threshold_labels, strict=True)]
        ticks += [(x, [label], False) for x, label in zip((0, width), distribution.range_labels, strict=True)]
    else:
        ticks = [(x, lines, False) for x, lines in zip(bar_centers, category_lines, strict=True) if lines]

    count_axis = _render_count_axis(bar_sizes.max(), MUTED_COLOR)
    bar_row = f'<TD VALIGN="TOP">{count_axis}</TD>{_render_empty_cell(2, 1)}'
    bar_row += f"<TD>{_render_fixed_row(cells, width, height)}</TD>"
    label_row = f"<TD></TD><TD></TD><TD>{_render_axis_labels(ticks, width, text_color)}</TD>"
    if missing_counts is not None:
        bar_row += _render_empty_cell(8, 1) + render_bar(n_bars, MISSING_BAR_WIDTH)
        label_row += _render_empty_cell(8, 1) + f"<TD>{render_text(['?'], AXIS_FONT_SIZE, text_color)}</TD>"
    table = _render_table([bar_row, label_row], f'{_BORDERLESS} ALIGN="CENTER"')
    return f"<TD>{_render_table([f'<TD></TD><TD>{table}</TD><TD></TD>'])}</TD>"


def _fit_category_labels(labels: Sequence[str], bar_width: int) -> tuple[int, list[list[str]]]:
    """Return the bar width and each label's lines. Bars are widened until no word is broken, if there is space."""
    if not labels:
        return bar_width, []

    def wrap_words(label: str, width: int) -> list[str]:
        lines = wrap_text(label, width, MAX_AXIS_LINES)
        fits = max(map(measure_text_width, lines)) <= width and label.endswith(lines[-1])
        return lines if fits else []

    def break_words(label: str, width: int) -> list[str]:
        length = width * len(label) // measure_text_width(label)
        return textwrap.wrap(truncate_middle(label, length * (MAX_AXIS_LINES - 1)), length)

    min_width = max(bar_width // AXIS_CHARACTER_WIDTH, 2)
    max_width = max(MAX_HISTOGRAM_WIDTH // len(labels) // AXIS_CHARACTER_WIDTH, min_width)
    width = max(range(min_width, max_width + 1), key=lambda width: sum(bool(wrap_words(x, width)) for x in labels))
    can_break_words = max_width >= MIN_BROKEN_LINE_WIDTH
    if can_break_words and not all(wrap_words(label, width) for label in labels):
        width = max(width, min(max_width, 10))
    label_lines = [wrap_words(x, width) or (break_words(x, width) if can_break_words else []) for x in labels]
    return (bar_width if width == min_width else width * AXIS_CHARACTER_WIDTH + 1), label_lines


def _render_count_axis(max_count: float, color: str) -> str:
    """Return a vertical axis as tall as the tallest bar, labeled with `max_count` and 0."""
    labels = [
        f'<TD ALIGN="RIGHT" VALIGN="{side}" HEIGHT="{HISTOGRAM_HEIGHT // 2}">{render_text([label], 10, color)}</TD>'
        for side, label in (("TOP", format_count(max_count)), ("BOTTOM", "0"))
    ]
    line = _render_empty_cell(2, HISTOGRAM_HEIGHT) + _render_empty_cell(1, HISTOGRAM_HEIGHT, color)
    return _render_table([f"<TD>{_render_table(labels)}</TD>{line}"])


def _render_axis_labels(ticks: Iterable[tuple[int, list[str], bool]], axis_width: int, color: str) -> str:
    """Return a row of (center, lines, is_bold) tick labels. A label that would overlap an earlier one is omitted."""
    spans: list[tuple[int, int, str]] = []
    for center, lines, is_bold in ticks:
        width = AXIS_CHARACTER_WIDTH * max(map(measure_text_width, lines))
        start = max(min(center - width // 2, axis_width - width), 0)
        if all(start >= other_stop or start + width <= other_start for other_start, other_stop, _ in spans):
            spans.append((start, start + width, render_text(lines, AXIS_FONT_SIZE, color, is_bold)))
    cells, position = [], 0
    for start, stop, text in [*sorted(spans), (axis_width, axis_width, "")]:
        if start > position:
            cells.append(_render_empty_cell(start - position, 1))
        if stop > start:
            cells.append(f'<TD WIDTH="{stop - start}" VALIGN="TOP">{text}</TD>')
        position = stop
    return _render_table(["".join(cells)])


def _render_class_bar(segments: Sequence[tuple[str, float]], width: int, height: int, opacity: float) -> str:
    cells = [
        _render_empty_cell(length, height, tint_color(color, opacity))
        for color, length in _scale_segments(segments, width)
    ]
    return f"<TD>{_render_fixed_row(cells or [_render_empty_cell(width, height)], width, height)}</TD>"


def _render_error_bar(low: float, high: float) -> str:
    """Return a table cell with a capped line between two fractions of `COMPACT_BAR_WIDTH`."""
    start, stop = (round(bound * (COMPACT_BAR_WIDTH - 1)) for bound in (low, high))

    def render_row(line_color: str | None, height: int) -> str:
        segments = [(None, start), (BLACK, 1), (line_color, stop - start - 1), (BLACK, int(stop > start))]
        segments.append((None, COMPACT_BAR_WIDTH - 1 - stop))
        return "".join(_render_empty_cell(width, height, color) for color, width in segments if width > 0)

    attributes = f'{_BORDERLESS} FIXEDSIZE="TRUE" WIDTH="{COMPACT_BAR_WIDTH}" HEIGHT="5" ALIGN="CENTER"'
    return f"<TD>{_render_table([render_row(None, 2), render_row(BLACK, 1), render_row(None, 2)], attributes)}</TD>"


def _render_heading(card: NodeCard, font_size: float, width: int, color: str) -> str:
    lines = [line for term in card.heading_terms for line in wrap_text(term, 40)] or wrap_text(card.heading, width, 6)
    return f"<TD>{render_text(lines, font_size, color, bold=True)}</TD>"


def render_card(
    card: NodeCard,
    builder: CardBuilder,
    distribution: NodeDistribution | None,
    is_highlighted: bool | None,
    is_folded: bool,
) -> str:
    """Return a node's label. `is_highlighted` is None if the diagram has no highlighted path."""
    if builder.is_compact:
        return _render_compact_card(card, bool(is_highlighted), is_folded)
    opacity = DIMMED_OPACITY if is_highlighted is False else 1.0
    fill_color = tint_color(card.fill_color, opacity)
    preferred_color = MUTED_COLOR if is_highlighted is False else TEXT_COLOR
    text_color = select_text_color(fill_color, preferred_color)
    rows = []
    if card.banner:
        banner_color = tint_color(card.banner[0], opacity)
        font_size = 11 if card.heading else 14
        text = render_text(wrap_text(card.banner[1], 26), font_size, select_text_color(banner_color), bold=True)
        rows.append(f'<TD BGCOLOR="{banner_color}" CELLPADDING="3">{text}</TD>')
    if card.heading:
        font_size = 12 if card.heading_terms else 14
        rows.append(_render_heading(card, font_size, 20 if card.banner else MAX_NAME_WIDTH, text_color))
    detail_color = MUTED_COLOR if builder.edge_shape == "curve" and not card.banner else text_color
    rows += [f"<TD>{render_text(wrap_text(line, 34, 4), 10, detail_color)}</TD>" for line in card.detail_lines]
    rows.append(_render_empty_cell(1, 1))
    if distribution and distribution.branch_counts:
        rows.append(_render_histogram(distribution, builder, opacity))
    else:
        rows.append(_render_class_bar(card.bar_segments, CARD_WIDTH, CLASS_BAR_HEIGHT, opacity))
    content = _render_table(rows, 'BORDER="0" CELLBORDER="0" CELLSPACING="2" CELLPADDING="0"')
    has_dark_border = is_folded or builder.edge_shape == "line"
    border_color = tint_color(MUTED_COLOR if has_dark_border else BORDER_COLOR, opacity)
    border = f'BORDER="2" COLOR="{TEXT_COLOR}"' if is_highlighted else f'BORDER="1" COLOR="{border_color}"'
    style = f'STYLE="{"ROUNDED,DASHED" if is_folded else "ROUNDED"}" BGCOLOR="{fill_color}"'
    return _render_table([f"<TD>{content}</TD>"], f'{border} {style} CELLBORDER="0" CELLSPACING="0" CELLPADDING="6"')


def _render_compact_card(card: NodeCard, is_highlighted: bool, is_folded: bool) -> str:
    """Return a label in black: a rounded box for a split, and a rectangle with a bar and an interval for a leaf."""

    def render_line(text: str) -> str:
        return f"<TD>{render_text(wrap_text(text, 26 if card.banner else 30), COMPACT_FONT_SIZE, BLACK)}</TD>"

    rows = [render_line(card.banner[1])] if card.banner else []
    rows.append(_render_heading(card, COMPACT_FONT_SIZE + 1, 24, BLACK))
    if card.interval:
        rows += [_render_class_bar(card.bar_segments, COMPACT_BAR_WIDTH, 7, 1.0), _render_error_bar(*card.interval)]
    rows += map(render_line, card.detail_lines)
    content = _render_table(rows, 'BORDER="0" CELLBORDER="0" CELLSPACING="2" CELLPADDING="0"')
    style = ' STYLE="DASHED"' if is_folded else "" if card.banner else ' STYLE="ROUNDED"'
    border = f'BORDER="{2 if is_highlighted else 1}" COLOR="{BLACK}" BGCOLOR="{WHITE}"{style}'
    padding = 1 if card.banner else 3
    return _render_table([f"<TD>{content}</TD>"], f'{border} CELLBORDER="0" CELLSPACING="0" CELLPADDING="{padding}"')


def render_edge_label(lines: Sequence[str], builder: CardBuilder, is_highlighted: bool | None) -> str:
    """Return an edge's condition, in a rounded box if the edge is wide. `is_highlighted` is as for `render_card`."""
    color = BLACK if builder.is_compact else MUTED_COLOR if is_highlighted is False else TEXT_COLOR
    text = render_text(lines, COMPACT_FONT_SIZE if builder.is_compact else 11, color, bold=bool(is_highlighted))
    attributes = 'BORDER="0" CELLSPACING="0" CELLPADDING="1"'
    if builder.edge_shape == "curve":
        border_color = TEXT_COLOR if is_highlighted else BORDER_COLOR
        attributes = f'BORDER="1" COLOR="{border_color}" STYLE="ROUNDED" CELLSPACING="1" CELLPADDING="3"'
    return _render_table([f"<TD>{text}</TD>"], f'{attributes} BGCOLOR="{WHITE}" CELLBORDER="0"')


def render_legend(title: str, builder: CardBuilder, notes: Sequence[str], note_width: int) -> str:
    """Return the graph's label: the title, the legend, and the notes in lines of `note_width` characters."""
    title_size, entry_size, note_size = (
        (11, COMPACT_FONT_SIZE, COMPACT_FONT_SIZE) if builder.is_compact else (20, 12, 10)
    )
    text_color, note_color = (BLACK, BLACK) if builder.is_compact else (TEXT_COLOR, MUTED_COLOR)
    entries = builder.build_legend()
    items = [
        render_text(["■ "], entry_size, color)
        + render_text([truncate_middle(label, 60) + "\xa0" * 5], entry_size, text_color)
        for color, label in entries
    ]
    item_width = 8 + min(max(measure_text_width(label) for _, label in entries), 60)
    items_per_line = max(note_width // item_width, 1)
    lines = [render_text([line], title_size, text_color, bold=True) for line in wrap_text(title, 70, 2) if line]
    lines += ["".join(items[start : start + items_per_line]) for start in range(0, len(items), items_per_line)]
    for note in notes:
        note_lines = wrap_text(note, note_width, max_lines=len(note), prefer_commas=False)
        lines += [render_text([line], note_size, note_color) for line in note_lines]
    rows = [f'<TD ALIGN="LEFT">{line}</TD>' for line in lines]
    rows.insert(0 if builder.is_compact else len(rows), _render_empty_cell(1, 6))
    spacing = 2 if builder.is_compact else 4
    return _render_table(rows, f'BORDER="0" CELLBORDER="0" CELLSPACING="{spacing}" CELLPADDING="0"')

"""The tree diagram: node cards, joined by edges that show the branch's condition."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treelearn.data.input_types import ClassLabel, ColumnLike, Record, TableLike
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_choice, check_integer, check_number
from treelearn.evaluation.metrics import format_row_total
from treelearn.model.conditions import traverse_tree
from treelearn.model.formatting import format_condition
from treelearn.plots import markup
from treelearn.plots.card_styles import CARD_BUILDERS, get_default_style
from treelearn.plots.cards import CardBuilder, NodeCard, format_branch_footnotes
from treelearn.plots.colors import tint_color
from treelearn.plots.diagram_rows import aggregate_rows, format_aggregate
from treelearn.plots.display import DisplayOptions
from treelearn.plots.distributions import NodeDistribution, compute_node_distributions
from treelearn.plots.folding import select_visible_nodes
from treelearn.plots.graph import InProcessDigraph
from treelearn.serialization.load import SavedModel

MIN_EDGE_WIDTH, MAX_EDGE_WIDTH = 1.2, 46.0  # In points.
LINE_HEIGHT, CHARACTER_WIDTH = 13.0, 6.2  # Of an edge label's text, in points.
MAX_EDGE_LINE_WIDTH = 22  # In characters.
MAX_EDGE_LINES = 5
MAX_DPI, MAX_SIZE = 2400, 200  # The size is in inches; it is the limit of a PDF page.


class _DiagramNode(NamedTuple):
    """A node's card and the edge from its parent."""

    node: int
    parent: int  # -1 for the root.
    card: NodeCard
    edge_label: str
    edge_tooltip: str
    row_fraction: float
    is_highlighted: bool | None  # None if the diagram has no highlighted path.
    is_folded: bool


def build_tree_diagram(
    fitted: SavedModel,
    X: TableLike | None,
    y: ColumnLike | None,
    display: DisplayOptions,
    *,
    sample_weight: ColumnLike | None,
    target_class: ClassLabel | None,
    highlight: Record | ColumnLike | None,
    direction: str,
    max_depth: int | None,
    title: str | None,
    style: str | None,
    caption: bool | str,
    size: float | tuple[float, float] | None,
    dpi: int | None,
    values: str | Sequence[str] | None,
) -> InProcessDigraph:
    """Build the diagram of a classifier. `TreeClassifier.to_graphviz` documents the parameters."""
    if style is None:
        style = get_default_style(fitted.estimator_name)
    check_choice("style", style, tuple(CARD_BUILDERS))
    check_choice("direction", direction, ("down", "right"))
    check_integer("max_depth", max_depth, 0, allow_none=True)
    if not isinstance(caption, bool | np.bool_ | str):
        raise TypeError(f"caption must be True, False or a string, not {caption!r}.")
    size_attributes = _build_size_attributes(size, dpi)
    model, metadata, builder_class = fitted.model, fitted.metadata, CARD_BUILDERS[style]
    tree = model.tree
    highlighted_path = (
        []
        if highlight is None
        else tree.get_path(int(model.route_table(TableAdapter.from_row(highlight)).terminal_nodes[0]))
    )
    is_visible, is_terminal = select_visible_nodes(tree, max_depth, highlighted_path)
    rows = aggregate_rows(model, metadata, X, y, sample_weight, values, display, has_intervals=builder_class.is_compact)
    builder = builder_class(model, target_class, is_terminal, rows.statistics, display)
    nodes = _build_diagram_nodes(builder, is_visible, is_terminal, highlighted_path, rows.node_values)
    distributions = {}
    if rows.dataset is not None and not builder.is_compact:
        distributions = compute_node_distributions(model, rows.dataset, np.flatnonzero(is_visible & ~is_terminal))

    if caption and not isinstance(caption, str):
        notes = _format_notes(fitted, builder, distributions, is_visible, rows.unweighted_row_count)
    else:
        notes = [line for line in (caption or "").splitlines() if line]
        if rows.unweighted_row_count is not None:
            notes.append("Counts are sums of sample weights.")
        if builder.split_tests and not builder.has_training_counts:
            notes.append("Counts are of the rows given, and p-values of the training rows.")
    notes += [*builder.footnotes, *rows.footnotes, *format_branch_footnotes(node.edge_label for node in nodes)]
    if title is None:
        title = "" if builder.is_compact else builder.model.schema.target or ""
    # The notes are about as wide as a small tree, which they would otherwise shrink on the page.
    note_width = int(np.clip(18 * is_terminal.sum(), 80, 120)) if direction == "down" else 100
    graph = _build_graph(nodes, builder, distributions, direction == "down", display.font_family)
    graph.graph_attr.update(label=f"<{markup.render_legend(title, builder, notes, note_width)}>", **size_attributes)
    return graph


def _build_size_attributes(size: float | tuple[float, float] | None, dpi: int | None) -> dict[str, str]:
    """Validate `size` and `dpi`, and return them as graph attributes."""
    check_integer("dpi", dpi, 10, MAX_DPI, allow_none=True)
    attributes = {} if dpi is None else {"dpi": str(dpi)}
    if size is not None:
        lengths = list(size) if isinstance(size, tuple | list | np.ndarray) else [size, MAX_SIZE]
        if len(lengths) != 2:
            raise ValueError(f"size must be a width or a (width, height) pair, in inches, not {size!r}.")
        for length in lengths:
            check_number("size, in inches,", length, 0.5, MAX_SIZE)
        attributes["size"] = f"{lengths[0]:g},{lengths[1]:g}!"  # With "!", a smaller drawing is enlarged.
    return attributes


def _format_value_lines(node_values: dict[str, np.ndarray], nodes: list[int]) -> list[str]:
    """Format the sum of each column over `nodes`, and its mean if there is one node."""
    lines = []
    for name, table in node_values.items():
        mean_text = f", mean {format_aggregate(table[nodes[0], 1])}" if len(nodes) == 1 else ""
        lines += [f"{name}:", f"sum {format_aggregate(table[nodes, 0].sum())}{mean_text}"]
    return lines


def _format_notes(
    fitted: SavedModel,
    builder: CardBuilder,
    distributions: dict[int, NodeDistribution],
    is_visible: np.ndarray,
    unweighted_row_count: int | None,
) -> list[str]:
    """Return the paragraphs of the default caption."""
    total_weight, tree = builder.statistics.weights[0], fitted.model.tree
    if builder.has_training_counts:
        note = builder.format_caption(format_row_total(total_weight, unweighted_row_count, "training rows"))
    else:
        row_total = format_row_total(total_weight, unweighted_row_count, "rows given")
        note = builder.format_caption(f"{row_total}, not of the training rows")
    if builder.split_tests and tree.n_leaves > 1:
        adjustment = "adjusted for the search over columns and cuts"
        if fitted.estimator_name == "CHAIDClassifier":
            adjustment = "not adjusted for the search"
            if fitted.parameters.get("bonferroni", True):
                adjustment = "adjusted for the merging of categories (Bonferroni), but not for the number of columns"
        note += f" P-values are of the training rows, test each node separately, and are {adjustment}."
    if distributions:
        note += " Bars count a node's rows, and the line is its split."
        if any(distribution.missing_counts is not None for distribution in distributions.values()):
            note += " The bar marked ? has the rows whose value is missing."
        if builder.target_index is not None and builder.has_rare_target:
            target_name = builder.model.schema.class_names[builder.target_index]
            note += f" The strip below the bars is darker where {target_name} is more common."
    if n_hidden_leaves := tree.n_leaves - int((is_visible & tree.is_leaf).sum()):
        return [
            note,
            f"Dashed cards are folded: {n_hidden_leaves:,} of {tree.n_leaves:,} leaves, "
            f"down to depth {len(tree.levels) - 1}, are hidden.",
        ]
    return [note]


def _build_graph(
    nodes: list[_DiagramNode],
    builder: CardBuilder,
    distributions: dict[int, NodeDistribution],
    is_vertical: bool,
    font: str,
) -> InProcessDigraph:
    """Return the graph, with attributes both for `apply_tree_layout` and for another program's ``dot``."""
    graph = InProcessDigraph("tree", node_attr={"shape": "plain", "fontname": font})
    tail_port, head_port = ("s", "n") if is_vertical else ("e", "w")
    graph.edge_attr.update(dir="none", fontname=font, labelangle="0", tailport=tail_port, headport=head_port)
    max_label_length = 0.0
    for node in nodes:
        card = node.card
        label = markup.render_card(card, builder, distributions.get(node.node), node.is_highlighted, node.is_folded)
        details = [card.heading, *card.detail_lines, card.banner[1] if card.banner else ""]
        graph.node(str(node.node), f"<{label}>", tooltip=markup.escape_tooltip("; ".join(filter(None, details))))
        if node.parent >= 0:
            max_label_length = max(max_label_length, _add_edge(graph, node, builder, is_vertical))
    graph.graph_attr.update(
        edge_shape=builder.edge_shape,
        labelloc="b" if builder.is_compact else "t",
        labeljust="l",
        fontname=font,
        rankdir="TB" if is_vertical else "LR",
        ranksep=f"{(max_label_length + 46) / 72:.2f}",
        nodesep="0.1" if builder.is_compact else "0.2",
        splines="line",
        ordering="out",
        outputorder="edgesfirst",
        pad="0.08" if builder.is_compact else "0.25",
        margin="0",
    )
    return graph


def _build_diagram_nodes(
    builder: CardBuilder,
    is_visible: np.ndarray,
    is_terminal: np.ndarray,
    highlighted_path: list[int],
    node_values: dict[str, np.ndarray],
) -> list[_DiagramNode]:
    """Return the visible nodes, with siblings in branch order."""
    tree, features, weights = builder.model.tree, builder.model.schema.features, builder.statistics.weights
    parents, is_leaf = tree.parents, tree.is_leaf

    def add_values(card: NodeCard, nodes: list[int]) -> NodeCard:
        return card._replace(detail_lines=[*card.detail_lines, *_format_value_lines(node_values, nodes)])

    nodes = []
    for node, _, condition, _ in traverse_tree(tree, features, is_terminal | ~is_visible):
        if not is_visible[node]:
            continue
        card = builder.build_terminal_card(node) if is_terminal[node] else builder.build_split_card(node)
        label = tooltip = ""
        if condition:
            label = builder.format_branch(parents[node], condition, _fits_edge)
            tooltip = format_condition(condition, features[condition.column], max_categories=200)
        diagram_node = _DiagramNode(
            node=node,
            parent=int(parents[node]),
            card=add_values(card, [node]),
            edge_label=label,
            edge_tooltip=tooltip,
            row_fraction=weights[node] / weights[0],
            is_highlighted=node in highlighted_path if highlighted_path else None,
            is_folded=bool(is_terminal[node] and not is_leaf[node]),
        )
        nodes.append(diagram_node)

    # Where only some children of a node are visible, one more card summarizes the hidden ones.
    for parent in np.unique(parents[~is_visible & (is_visible & ~is_terminal)[parents]]).tolist():
        hidden_children = [node for node in tree.get_children(parent) if not is_visible[node]]
        summary_node = _DiagramNode(
            node=hidden_children[0],
            parent=parent,
            card=add_values(builder.build_summary_card(hidden_children), hidden_children),
            edge_label="any other",
            edge_tooltip="any other",
            row_fraction=weights[hidden_children].sum() / weights[0],
            is_highlighted=False if highlighted_path else None,
            is_folded=True,
        )
        nodes.append(summary_node)
    return nodes


def _fits_edge(label: str) -> bool:
    return len(markup.wrap_text(label, MAX_EDGE_LINE_WIDTH, MAX_EDGE_LINES + 1)) <= MAX_EDGE_LINES


def _add_edge(graph: InProcessDigraph, child: _DiagramNode, builder: CardBuilder, is_vertical: bool) -> float:
    """Add the edge into `child`, and return the approximate length of its label along the edge, in points."""
    lines = markup.wrap_text(child.edge_label, MAX_EDGE_LINE_WIDTH, MAX_EDGE_LINES)
    if is_vertical:
        label_length = 10 + LINE_HEIGHT * len(lines)
    else:
        if builder.edge_shape != "curve":  # The label has no box, so its edge would touch the text.
            lines = [f"\xa0{line}\xa0" for line in lines]
        label_length = 10 + CHARACTER_WIDTH * max(map(markup.measure_text_width, lines))
    width, color = MIN_EDGE_WIDTH * (2.5 if child.is_highlighted else 0.8), child.card.edge_color
    if builder.edge_shape == "curve":
        width = max(MAX_EDGE_WIDTH * child.row_fraction, width, MIN_EDGE_WIDTH)
        color = tint_color(color, 0.35 if child.is_highlighted is False else 1.0)
    graph.edge(
        str(child.parent),
        str(child.node),
        # Graphviz draws `label` beside the edge, whereas `headlabel` can be centered on it.
        headlabel=f"<{markup.render_edge_label(lines, builder, child.is_highlighted)}>",
        labeldistance=f"{(label_length / 2 + 5) / 10:.2f}",
        penwidth=f"{width:.1f}",
        color=color,
        tooltip=markup.escape_tooltip(child.edge_tooltip),
    )
    return label_length

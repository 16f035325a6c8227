"""Positions of a tree diagram's nodes, edges and edge labels.

Graphviz's ``dot`` routes each edge separately, so the edges of a multiway split can cross, and it reserves no space for
their labels. Here all edges of a level change their offset within one band that has no node or label, and keep their
order in it. Graphviz measures the labels, and renders the result.

An *offset* runs across a level, and a *distance* runs from the root toward the leaves. All lengths are in points.
"""

from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from pygraphviz import AGraph, Edge

POINTS_PER_INCH = 72
STEM_LENGTH = 5  # Of the straight part of an edge, between its label and its node.
MAX_BAND_LENGTH = 110
BAND_SLOPE = 0.14  # A band's length is this fraction of the largest change of offset in it.

type Point = tuple[float, float]  # (offset, distance)


@dataclass
class _LayoutNode:
    """A node, and the edge from its parent. A size is a (breadth, length) pair: across and along the levels."""

    name: str
    size: Point
    edge: Edge | None = None
    label_size: Point = (0.0, 0.0)
    edge_width: float = 0.0
    children: list[_LayoutNode] = field(default_factory=list)
    offset: float = 0.0  # Of its center; relative to its parent's until `_pack_subtrees` converts it.


def apply_tree_layout(graph: AGraph) -> tuple[float, float] | None:
    """Set the positions in `graph` for Graphviz's ``nop2`` engine, and return the tree's width and height.

    Return None, and set nothing, unless `graph` is a tree with the attribute ``edge_shape``: curve, line or elbow.
    """
    edge_shape = graph.graph_attr.get("edge_shape")
    if not edge_shape or sorted(graph.in_degree()) != [0] + [1] * (len(graph) - 1):
        return None
    is_vertical = graph.graph_attr["rankdir"] == "TB"
    levels = _measure_levels(graph, is_vertical)
    _pack_subtrees(levels, POINTS_PER_INCH * float(graph.graph_attr["nodesep"]))

    def format_point(offset: float, distance: float) -> str:
        return f"{offset:.2f},{-distance:.2f}" if is_vertical else f"{distance:.2f},{-offset:.2f}"

    root = levels[0][0]
    graph.get_node(root.name).attr["pos"] = format_point(0, root.size[1] / 2)
    parent_start = 0.0
    for parents, level in pairwise(levels):
        band_start = parent_start + max(parent.size[1] for parent in parents)
        band_stop = band_start + _compute_band_length(parents, edge_shape)
        level_start = band_stop + max(node.label_size[1] for node in level) + STEM_LENGTH
        if edge_shape == "line":  # A slanted line would otherwise touch the text.
            level_start += STEM_LENGTH
        for parent in parents:
            # Curves leave their parent side by side, because their widths divide its rows.
            widths = np.array([child.edge_width + 1 for child in parent.children]) * (edge_shape == "curve")
            tail_offsets = parent.offset + widths.cumsum() - widths / 2 - widths.sum() / 2
            for child, tail_offset in zip(parent.children, tail_offsets.tolist(), strict=True):
                tail = tail_offset, parent_start + parent.size[1] - 1
                points = _route_edge(tail, (child.offset, level_start + 1), band_start, band_stop, edge_shape)
                graph.get_node(child.name).attr["pos"] = format_point(child.offset, level_start + child.size[1] / 2)
                assert child.edge is not None
                child.edge.attr.update(
                    pos=" ".join(format_point(*point) for point in points),
                    head_lp=format_point(child.offset, level_start - STEM_LENGTH - child.label_size[1] / 2),
                )
        parent_start = level_start
    breadth = float(
        np.ptp([node.offset + side * node.size[0] / 2 for level in levels for node in level for side in (-1, 1)])
    )
    length = parent_start + max(node.size[1] for node in levels[-1])
    return (breadth, length) if is_vertical else (length, breadth)


def _measure_levels(graph: AGraph, is_vertical: bool) -> list[list[_LayoutNode]]:
    """Return the nodes of each level in branch order, with the sizes that Graphviz gives them and their edge labels."""
    import pygraphviz

    sizing_graph = pygraphviz.AGraph(string=graph.string())
    sizing_graph.remove_edges_from(sizing_graph.edges())
    for edge in graph.edges():
        sizing_graph.add_node(f"label {edge[1]}", label=f"<{edge.attr['headlabel'] or ' '}>")
    sizing_graph.layout("osage")  # The engine that does the least work besides measuring.

    def get_size(name: str) -> Point:
        attributes = sizing_graph.get_node(name).attr
        width, height = (POINTS_PER_INCH * float(attributes[key]) for key in ("width", "height"))
        return (width, height) if is_vertical else (height, width)

    root_name = next(name for name, degree in graph.in_degree_iter() if not degree)
    levels = [[_LayoutNode(name=root_name, size=get_size(root_name))]]
    while levels[-1]:
        for parent in levels[-1]:
            parent.children = [
                _LayoutNode(
                    name=edge[1],
                    size=get_size(edge[1]),
                    edge=edge,
                    label_size=get_size(f"label {edge[1]}"),
                    edge_width=float(edge.attr["penwidth"] or 1),
                )
                for edge in graph.out_edges(parent.name)
            ]
        levels.append([child for parent in levels[-1] for child in parent.children])
    return levels[:-1]


def _pack_subtrees(levels: list[list[_LayoutNode]], spacing: float) -> None:
    """Set the offsets: sibling subtrees are as close as their contours allow, and a parent is centered over them."""
    contours: dict[str, list[tuple[float, float]]] = {}  # A subtree's lowest and highest offset at each of its levels.
    for node in (node for level in reversed(levels) for node in level):
        merged: list[tuple[float, float]] = []
        for child in node.children:
            contour = contours.pop(child.name)
            overlaps = (high + spacing - low for (_, high), (low, _) in zip(merged, contour, strict=False))
            child.offset = max(overlaps, default=0.0)
            shifted = [(low + child.offset, high + child.offset) for low, high in contour]
            merged = [((first or last)[0], (last or first)[1]) for first, last in zip_longest(merged, shifted)]
        center = node.children[-1].offset / 2 if node.children else 0.0
        for child in node.children:
            child.offset -= center
        radius = max(node.size[0], node.label_size[0]) / 2
        contours[node.name] = [(-radius, radius), *((low - center, high - center) for low, high in merged)]
    for parent in (node for level in levels for node in level):
        for child in parent.children:
            child.offset += parent.offset


def _compute_band_length(parents: list[_LayoutNode], edge_shape: str) -> float:
    """Return the length in which the edges from `parents` change their offset. Wide and long edges need more."""
    if edge_shape == "elbow":
        return 3 * STEM_LENGTH
    lengths = (
        BAND_SLOPE * abs(child.offset - parent.offset) + child.edge_width
        for parent in parents
        for child in parent.children
    )
    return min(3 * STEM_LENGTH + max(lengths), MAX_BAND_LENGTH)


def _route_edge(tail: Point, head: Point, band_start: float, band_stop: float, edge_shape: str) -> list[Point]:
    """Return the control points of a cubic Bézier spline that is straight outside the band."""
    band_middle = (band_start + band_stop) / 2
    start, stop = (tail[0], band_start), (head[0], band_stop)
    corners = [(tail[0], band_middle), (head[0], band_middle)]
    if edge_shape == "curve":
        return [tail, tail, start, start, *corners, stop, stop, head, head]
    vertices = [tail, *(corners if edge_shape == "elbow" else [start, stop]), head]
    return [tail, *(point for first, last in pairwise(vertices) for point in (first, last, last))]

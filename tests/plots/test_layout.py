"""The geometry of rendered tree diagrams, from the coordinates that Graphviz reports."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from matplotlib.transforms import Bbox

import treelearn as tl


def parse_points(text):
    return np.array([point.split(",") for point in text.split()], float)


def get_label_box(operations):
    """Return the bounds of the background in a label's drawing operations."""
    points = np.array(next(operation["points"] for operation in operations if "points" in operation))
    return Bbox([points.min(axis=0), points.max(axis=0)])


def sample_spline(text):
    """Return a polyline along a cubic Bézier spline."""
    points, t = parse_points(text), np.linspace(0, 1, 25)[:, None]
    segments = [points[start : start + 4] for start in range(0, len(points) - 1, 3)]
    return np.vstack([(1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d for a, b, c, d in segments])


def are_crossing(first, second):
    """Return whether two polylines intersect at an angle. Shared segments and touching do not count."""

    def compute_sides(line, points):
        directions, offsets = np.diff(line, axis=0)[:, None], points[None] - line[:-1, None]
        areas = directions[..., 0] * offsets[..., 1] - directions[..., 1] * offsets[..., 0]
        signs = np.sign(areas.round(6))
        return signs[:, :-1] * signs[:, 1:] < 0

    return (compute_sides(first, second) & compute_sides(second, first).T).any()


def find_collisions(graph):
    layout = json.loads(graph.pipe("json"))
    boxes = {}
    for node in layout["objects"]:
        center, radius = parse_points(node["pos"])[0], 36 * np.array([node["width"], node["height"]], float)
        boxes["node", node["_gvid"]] = Bbox([center - radius, center + radius])
    boxes |= {("label", edge["head"]): get_label_box(edge["_hldraw_"]) for edge in layout["edges"]}
    boxes["legend", 0] = Bbox.union(
        [Bbox([item["pt"], np.add(item["pt"], [item["width"], 8])]) for item in layout["_ldraw_"] if "text" in item]
    )
    lines = {(edge["tail"], edge["head"]): sample_spline(edge["pos"]) for edge in layout["edges"]}
    collisions = [pair for pair in combinations(boxes, 2) if boxes[pair[0]].overlaps(boxes[pair[1]])]
    collisions += [pair for pair in combinations(lines, 2) if are_crossing(lines[pair[0]], lines[pair[1]])]
    for (tail, head), line in lines.items():
        own_boxes = {("node", tail), ("node", head), ("label", head)}
        touched_boxes = {key for key, box in boxes.items() if Path(line).intersects_bbox(box, filled=False)}
        if touched_boxes != own_boxes:
            collisions.append((tail, head, touched_boxes))
    return collisions


@pytest.fixture(scope="module")
def multiway_tree():
    """An uneven tree with a wide root, and edge labels of very different sizes."""
    rng = np.random.default_rng(0)
    regions = ["north", "s", "a region whose name is long enough to need several lines " * 2, "east", "west", "x"]
    X = pd.DataFrame({"region": rng.choice(regions, 600, p=[0.5, *[0.1] * 5]), "plan": rng.choice(list("abcd"), 600)})
    y = np.where(X["region"].isin(["north", "west"]), X["plan"], X["region"].str[0])
    return tl.ID3Classifier().fit(X, y)


@pytest.mark.parametrize("direction", ["down", "right"])
@pytest.mark.parametrize("style", ["analyst", "publication", "textbook"])
def test_edges_labels_and_cards_do_not_collide(multiway_tree, style, direction):
    assert multiway_tree.get_n_leaves() == 12
    assert find_collisions(multiway_tree.draw(style=style, direction=direction)) == []


@pytest.mark.parametrize(("direction", "axis", "sign"), [("down", 0, 1), ("right", 1, -1)])
def test_parent_is_centered_on_children_in_branch_order(multiway_tree, direction, axis, sign):
    nodes = json.loads(multiway_tree.draw(direction=direction).pipe("json"))["objects"]
    offsets = {int(node["name"]): sign * parse_points(node["pos"])[0, axis] for node in nodes}
    for parent, children in multiway_tree.get_node_table().groupby("parent"):
        child_offsets = [offsets[child] for child in children.index]
        assert child_offsets == sorted(child_offsets)
        assert offsets[parent] == pytest.approx((child_offsets[0] + child_offsets[-1]) / 2, abs=0.2)


def test_graph_that_user_extended_still_renders(multiway_tree):
    graph = multiway_tree.draw(max_depth=1)
    graph.edge("1", "appended")
    assert b">appended<" in graph.pipe("svg")
    graph.edge("2", "appended")  # It is no longer a tree.
    assert b">appended<" in graph.pipe("svg")

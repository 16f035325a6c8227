"""Routing of random trees, against a recursive reference implementation."""

import numpy as np
import pytest

from treelearn.data.feature_matrix import UNSEEN, FeatureMatrix
from treelearn.model.routing import find_row_leaf, find_terminal_nodes, route_fractional_rows
from treelearn.model.tree import CATEGORICAL_SPLIT, FRACTIONAL, LEAF, NODE_DTYPE, NUMERIC_SPLIT, STOP, Tree
from treelearn.runtime.threads import ThreadPool

COLUMN_VALUES = (
    np.array([np.nan, -np.inf, np.inf, -1e308, 1e308, 5e-324, -0.0, 0.1, -2, 3]),
    np.array([np.nan, -np.inf, np.inf, 1e-45, 0, 0.1, -2, 3], np.float32),
    # As float64, the bits of -1, -2 and the maximum are NaN, and those of 0x7FF << 52 are infinity.
    np.array([-1, -2, 0, 3, 2**63 - 1, -(2**63), 0x7FF << 52, -(1 << 52)]),
    np.array([np.nan, UNSEEN, 0, 1, 2, 3]),
)
CATEGORICAL_COLUMN = 3
THRESHOLDS = np.array([-np.inf, -1e300, -2, -1.5, 0, 0.1, 3, 1e19, np.inf])


def generate_tree(rng, n_splits, is_fractional):
    nodes, split_values, branches, n_nodes = np.zeros(3 * n_splits + 1, NODE_DTYPE), [], [], 1
    for index in range(len(nodes)):
        if index == n_nodes or not n_splits:
            break
        if index < n_nodes - 1 and rng.random() < 0.3:
            continue
        column, n_children = rng.integers(4), rng.choice([2, 2, 2, 3])
        split_type = CATEGORICAL_SPLIT if column == CATEGORICAL_COLUMN else NUMERIC_SPLIT
        values = np.sort(rng.choice(THRESHOLDS if split_type == NUMERIC_SPLIT else 4, n_children - 1, replace=False))
        missing_branch = FRACTIONAL if is_fractional else rng.integers(STOP, n_children)
        other_branch = rng.integers(STOP, n_children)
        nodes[index] = split_type, column, n_nodes, n_children, len(branches), len(values), missing_branch, other_branch
        split_values.extend(values)
        branches.extend(rng.integers(n_children, size=len(values)))
        n_nodes, n_splits = n_nodes + n_children, n_splits - 1
    return Tree(
        nodes=nodes[:n_nodes],
        counts=rng.random((n_nodes, 2)),
        split_values=np.array(split_values, np.float64),
        branches=np.array(branches, np.int32),
    )


def route_row(tree, row, index=0):
    """Return the node at which ``row`` first stops, and the fraction of it that reaches each terminal node."""
    node = tree.nodes[index]
    value, offset = row[node["column"]], node["first_split_value"]
    split_values = tree.split_values[offset : offset + node["n_split_values"]].tolist()
    if node["split_type"] == LEAF:
        branch = STOP
    elif np.isnan(value):
        branch = node["missing_branch"]
    elif node["split_type"] == NUMERIC_SPLIT:
        branch = np.searchsorted(split_values, value)
    elif value == UNSEEN:
        branch = FRACTIONAL if tree.uses_fractional_instances else STOP
    else:
        branch = tree.branches[offset + split_values.index(value)] if value in split_values else node["other_branch"]
    if branch >= 0:
        return route_row(tree, row, node["first_child"] + branch)
    if branch == STOP:
        return index, np.eye(1, len(tree.nodes), index)[0]
    children = node["first_child"] + np.arange(node["n_children"])
    fractions = [route_row(tree, row, child)[1] for child in children]
    return index, np.average(fractions, axis=0, weights=tree.counts[children].sum(axis=1))


@pytest.mark.parametrize("is_fractional", [False, True])
@pytest.mark.parametrize(("n_splits", "n_rows"), [(0, 3), (1, 129), (5, 0), (5, 1), (10, 128), (60, 300)])
def test_routing_matches_reference(n_splits, n_rows, is_fractional, seed=0):
    rng = np.random.default_rng([seed, n_splits])
    tree = generate_tree(rng, n_splits, is_fractional)
    values = FeatureMatrix([rng.choice(column, 2 * n_rows)[::-2] for column in COLUMN_VALUES])
    table = values.to_array()
    expected_nodes, expected_fractions = np.zeros(n_rows, np.int64), np.zeros((n_rows, len(tree.nodes)))
    for i, row in enumerate(table):
        expected_nodes[i], expected_fractions[i] = route_row(tree, row)

    with ThreadPool(2) as threads:
        np.testing.assert_array_equal(find_terminal_nodes(tree, values, threads), expected_nodes)
    leaves = [find_row_leaf(tree.nodes, tree.split_values, tree.branches, row) for row in table]
    np.testing.assert_array_equal(leaves, np.where(tree.is_leaf[expected_nodes], expected_nodes, -1))
    rows = rng.choice(n_rows, n_rows // 2).astype(np.uint32)
    instances = route_fractional_rows(tree, values, find_terminal_nodes(tree, values, rows=rows), rows)
    fractions = np.zeros((len(rows), len(tree.nodes)))
    fractions[instances.rows, instances.nodes] = instances.fractions
    np.testing.assert_allclose(fractions, expected_fractions[rows])


def test_rows_terminate_at_every_level_of_a_deep_tree():
    depth = 2000
    nodes = np.zeros(2 * depth + 1, NODE_DTYPE)
    nodes[:-1:2] = [(NUMERIC_SPLIT, 0, 2 * level + 1, 2, level, 1, STOP, STOP) for level in range(depth)]
    tree = Tree(
        nodes=nodes,
        counts=np.ones((len(nodes), 1)),
        split_values=np.arange(depth, dtype=np.float64),
        branches=np.zeros(depth, np.int32),
    )
    levels = np.random.default_rng(0).permutation(depth + 1)
    expected = np.minimum(2 * levels + 1, 2 * depth)
    np.testing.assert_array_equal(find_terminal_nodes(tree, FeatureMatrix([levels])), expected)

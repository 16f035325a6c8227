"""Exact Shapley values of a tree's probabilities, for the path-dependent game of Lundberg et al. (2020).

The value of a coalition is the expected probability when a split on a member routes the row as in prediction, and any
other split divides it among the branches by training weight. That is the sum, over the nodes, of the change in
probability from the parent times the fraction of the row that arrives. The fraction has one factor per feature on the
path: `known` if the feature is in the coalition, and `unknown` otherwise.

A Shapley value is the integral, over t in [0, 1], of the feature's marginal contribution to a coalition that includes
each other feature with probability t (Owen, 1972). The integrand is a polynomial of degree below the number of
distinct features on a path, so Gauss-Legendre quadrature with half as many points is exact.
"""

from typing import NamedTuple

import numpy as np

from treelearn.data.feature_matrix import FeatureMatrix, read_value
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import select_branch
from treelearn.model.tree import FRACTIONAL, Tree
from treelearn.runtime.jit import i64, jit_kernel
from treelearn.runtime.threads import ThreadPool, run_with_thread_pool

BATCH_NODE_VISITS = 1 << 20  # Rows times nodes per kernel call. Ctrl-C takes effect between calls.


class _Edges(NamedTuple):
    """For each node, the edge from its parent. The root's entries are neutral."""

    previous: np.ndarray  # The nearest ancestor whose edge has the same feature; the root if there is none.
    fractions: np.ndarray  # `Tree.branch_fractions`.
    unknown: np.ndarray  # The product of `fractions` over the edges of the path that have the same feature.
    changes: np.ndarray  # The node's probability minus its parent's.


def compute_shapley_values(
    model: TreeModel, values: FeatureMatrix, class_index: int, n_jobs: int | None
) -> tuple[np.ndarray, float]:
    """Return the Shapley values, of shape (n_rows, len(model.input_columns)), and the value of the empty coalition."""
    tree, probabilities = model.tree, model.probabilities[:, class_index]
    if not tree.uses_fractional_instances:  # Otherwise the fractions must be those that divide a row in prediction.
        tree = tree._replace(counts=tree.counts * model.costs.class_weights)
    edges, max_feature_count, reach = _build_edges(tree, probabilities)
    points, weights = np.polynomial.legendre.leggauss(max_feature_count // 2 + 1)
    points, weights = (points + 1) / 2, weights / 2  # From [-1, 1] to [0, 1].
    output_indices = np.searchsorted(model.used_features, tree.nodes["column"])
    by_feature = np.zeros((values.n_rows, len(model.used_features)))
    batch_size = max(1, BATCH_NODE_VISITS // len(tree.nodes))

    def process_batch(start: int) -> None:
        batch = by_feature[start : start + batch_size]
        _accumulate_shapley_values(tree, edges, points, weights, values.addresses, start, output_indices, batch)

    def process_batches(threads: ThreadPool) -> None:
        threads.map(process_batch, range(0, values.n_rows, batch_size))

    run_with_thread_pool(n_jobs, values.n_rows * len(tree.nodes), process_batches)
    by_column = np.zeros((values.n_rows, len(model.input_columns)))
    for feature, feature_values in zip(model.used_features, by_feature.T, strict=True):
        columns = np.searchsorted(model.input_columns, model.schema.get_input_columns([feature]))
        by_column[:, columns] += feature_values[:, None] / len(columns)  # An oblique feature has several columns.
    return by_column, float(probabilities[0] + reach @ edges.changes)


def _build_edges(tree: Tree, probabilities: np.ndarray) -> tuple[_Edges, int, np.ndarray]:
    """Return the edges, the most distinct features on a path, and each node's fraction of a row with no known value."""
    parents, fractions = tree.parents.clip(0), tree.branch_fractions
    features = tree.nodes["column"][parents]
    previous = parents.copy()
    while (is_pending := (previous > 0) & (features[previous] != features)).any():
        previous[is_pending] = parents[previous[is_pending]]
    unknown, reach = fractions.copy(), fractions.copy()
    feature_counts = np.zeros(len(parents), np.int64)
    for level in tree.levels[1:]:
        unknown[level] *= unknown[previous[level]]
        reach[level] *= reach[parents[level]]
        feature_counts[level] = feature_counts[parents[level]] + (previous[level] == 0)
    changes = probabilities - probabilities[parents]
    edges = _Edges(previous=previous, fractions=fractions, unknown=unknown, changes=changes)
    return edges, int(feature_counts.max()), reach


@jit_kernel
def _accumulate_shapley_values(
    tree: Tree,
    edges: _Edges,
    points: np.ndarray,
    weights: np.ndarray,
    addresses: np.ndarray,
    first_row: int,
    output_indices: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the Shapley values of the rows from `first_row` on to `out`, in O(n_nodes * n_points) per row."""
    n_nodes, n_points = len(tree.nodes), len(points)
    known = np.ones(n_nodes)
    # By node and point: the factor of the edge's feature; the product of all factors; the value of the subtree.
    factors, reach, totals = np.ones((n_nodes, n_points)), np.ones((n_nodes, n_points)), np.ones((n_nodes, n_points))
    for row in range(len(out)):
        for parent in range(n_nodes):
            node = tree.nodes[parent]
            if not node.n_children:
                continue
            value = read_value(addresses, i64(node.column), first_row + row)
            branch = select_branch(node, tree.split_values, tree.branches, value)
            for child in range(node.first_child, node.first_child + node.n_children):
                previous, unknown = edges.previous[child], edges.unknown[child]
                fraction = (
                    edges.fractions[child] if branch == FRACTIONAL else 1.0 * (child - node.first_child == branch)
                )
                known[child] = known[previous] * fraction
                for k in range(n_points):
                    factor = unknown + points[k] * (known[child] - unknown)
                    reach[child, k] = reach[parent, k] * factor / factors[previous, k]
                    factors[child, k] = factor if factor else 1.0  # If it is 0, so are the subtree's numerators.
                    totals[child, k] = reach[child, k] * edges.changes[child]
        for parent in range(n_nodes - 1, -1, -1):
            node = tree.nodes[parent]
            for child in range(node.first_child, node.first_child + node.n_children):
                # Within the subtree, this edge's factor replaces that of the previous edge with the same feature.
                previous = edges.previous[child]
                slope = known[child] - edges.unknown[child]
                previous_slope = known[previous] - edges.unknown[previous]
                integral = 0.0
                for k in range(n_points):
                    totals[parent, k] += totals[child, k]
                    log_derivative = slope / factors[child, k] - previous_slope / factors[previous, k]
                    integral += weights[k] * totals[child, k] * log_derivative
                out[row, output_indices[parent]] += integral

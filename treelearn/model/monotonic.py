"""Monotonic constraints on the probability of the last class, enforced by pooling adjacent violators."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from treelearn.data.schema import Column
from treelearn.model.conditions import Condition, PathConditions, traverse_tree
from treelearn.model.tree import STOP, Tree

INTERNAL_NODE_WEIGHT = 1e-9  # No training row terminates at an internal node, so its weight in a pool is negligible.


class _NodeRegion(NamedTuple):
    node: int
    path: PathConditions
    is_terminal: bool


def pool_violators(
    tree: Tree, columns: Sequence[Column], probabilities: np.ndarray, directions: Mapping[int, int]
) -> np.ndarray:
    """Average the probabilities of adjacent nodes that violate `directions`, largest violation first, until none do."""
    lower, higher = np.array(list(_find_adjacent_pairs(tree, columns, directions)), np.int64).reshape(-1, 2).T
    pooled = probabilities.copy()
    weights = (tree.counts.sum(axis=1) + INTERNAL_NODE_WEIGHT) * np.where(tree.is_leaf, 1, INTERNAL_NODE_WEIGHT)
    pool_ids = np.arange(len(probabilities))
    while len(lower) and (violations := pooled[lower, -1] - pooled[higher, -1]).max() > 0:
        pair = violations.argmax()
        in_pool = np.isin(pool_ids, pool_ids[[lower[pair], higher[pair]]])
        pool_ids[in_pool] = pool_ids[lower[pair]]
        pooled[in_pool] = np.average(probabilities[in_pool], axis=0, weights=weights[in_pool])
    return pooled


def _find_adjacent_pairs(
    tree: Tree, columns: Sequence[Column], directions: Mapping[int, int]
) -> Iterator[tuple[int, ...]]:
    """Yield the pairs of terminal nodes that a row moves between when one constrained feature crosses a threshold.

    The probability of the first node of a pair must not exceed that of the second.
    """
    is_leaf = tree.is_leaf
    regions = {node: _NodeRegion(node, path, bool(is_leaf[node])) for node, _, _, path in traverse_tree(tree, columns)}

    def split_region(region: _NodeRegion) -> list[_NodeRegion]:
        """Return the children's regions, and the region of the unseen or missing values that stop at this node."""
        record = tree.nodes[region.node]
        feature = int(record["column"])
        unseen_bit = 1 << len(columns[feature].categories) if columns[feature].is_categorical else 0
        stop_condition = Condition(
            column=feature, category_mask=unseen_bit, includes_missing=bool(record["missing_branch"] == STOP)
        )
        subregions = [regions[child] for child in tree.get_children(region.node)]
        if feature not in region.path and (stop_condition.category_mask or stop_condition.includes_missing):
            subregions.append(_NodeRegion(region.node, {**region.path, feature: stop_condition}, is_terminal=True))
        return subregions

    for node in np.flatnonzero(~is_leaf & np.isin(tree.nodes["column"], list(directions))).tolist():
        feature = int(tree.nodes["column"][node])
        stack = [
            (regions[child], regions[child + 1])
            for child in tree.get_children(node)[: tree.nodes["n_split_values"][node]]
        ]
        while stack:
            left, right = stack.pop()
            if not _are_adjacent(left.path, right.path, feature):
                continue
            if left.is_terminal and right.is_terminal:
                yield (left.node, right.node) if directions[feature] > 0 else (right.node, left.node)
            elif right.is_terminal:
                stack.extend((subregion, right) for subregion in split_region(left))
            else:
                stack.extend((left, subregion) for subregion in split_region(right))


def _are_adjacent(left: PathConditions, right: PathConditions, feature: int) -> bool:
    """Return whether two regions share a boundary on `feature` and overlap on every other feature."""
    if left[feature].high != right[feature].low or not (left[feature].category_mask and right[feature].category_mask):
        return False
    intersections = (left[j] & right[j] for j in left.keys() & right.keys() - {feature})
    return all(intersection.category_mask or intersection.includes_missing for intersection in intersections)

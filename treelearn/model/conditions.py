"""The conditions that a path through the tree imposes on each feature."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.schema import Column, ColumnType
from treelearn.model.tree import NUMERIC_SPLIT, ORDINAL_SPLIT, Tree

# A category that no row at a split has is displayed, unless the split has this many rows per category of the column.
MIN_ROWS_PER_CATEGORY_TO_OMIT = 50

type PathConditions = Mapping[int, Condition]  # Keyed by feature index, in the order of the first split on each.


def compute_adjacent_value(value: float, column: Column, direction: Literal[-1, 1]) -> float:
    """Return the predecessor (-1) or the successor (1) of `value`, a number or an encoded timestamp."""
    return value + direction if column.column_type is ColumnType.DATE else math.nextafter(value, direction * math.inf)


class Condition(NamedTuple):
    """A feature is in the interval (low, high] or in a set of categories, or, if `includes_missing`, is missing."""

    column: int
    low: float | None = None  # None means unbounded.
    high: float | None = None
    category_mask: int = 1  # Bit i is set if category i matches. For a numeric feature: 1, or 0 if no number matches.
    includes_missing: bool = False
    includes_unseen: bool = False  # Whether a category that the column lacks matches, as it does in a negation.
    omitted_mask: int = 0  # Categories that match, but are not displayed, because no training row on the path has them.

    @property
    def is_satisfiable(self) -> bool:
        """Whether any value satisfies the condition."""
        return bool(self.category_mask or self.includes_missing or self.includes_unseen)

    @property
    def is_exterior(self) -> bool:
        """Whether numbers match if they are above `low` or at most `high`, as in "x ≠ 5". `&` cannot merge it."""
        return bool(self.category_mask) and self.low is not None and self.high is not None and self.low > self.high

    @classmethod
    def from_value(cls, feature: int, value: float, column: Column) -> Condition:
        """Return the interval that contains only `value`, a number or an encoded timestamp."""
        if value == math.inf:
            return cls(column=feature, low=sys.float_info.max)
        if value == -math.inf:
            return cls(column=feature, high=math.nextafter(value, 0))
        return cls(column=feature, low=compute_adjacent_value(value, column, -1), high=value)

    @classmethod
    def from_known_values(cls, feature: int, column: Column) -> Condition:
        """Return the condition that every number or every category of `column` satisfies."""
        return cls(column=feature, category_mask=(1 << len(column.categories)) - 1 or 1)

    def __and__(self, other: Condition) -> Condition:
        low = other.low if self.low is None else self.low if other.low is None else max(self.low, other.low)
        high = other.high if self.high is None else self.high if other.high is None else min(self.high, other.high)
        mask = 0 if low is not None and high is not None and low >= high else self.category_mask & other.category_mask
        return Condition(
            column=self.column,
            low=low,
            high=high,
            category_mask=mask,
            includes_missing=self.includes_missing and other.includes_missing,
            includes_unseen=self.includes_unseen and other.includes_unseen,
            omitted_mask=(self.omitted_mask | other.omitted_mask) & mask,
        )

    def compute_complement(self, column: Column) -> Condition:
        """Return the condition that every other value of a categorical `column` satisfies."""
        return Condition(
            column=self.column,
            category_mask=(1 << len(column.categories)) - 1 - self.category_mask,
            includes_missing=not self.includes_missing,
            includes_unseen=not self.includes_unseen,
        )

    def get_category_codes(self) -> np.ndarray:
        """Return the codes of the matching categories, in ascending order."""
        mask_bytes = np.frombuffer(
            self.category_mask.to_bytes(self.category_mask.bit_length() // 8 + 1, "little"), np.uint8
        )
        return np.flatnonzero(np.unpackbits(mask_bytes, bitorder="little"))

    def match_values(self, values: np.ndarray, column: Column) -> np.ndarray:
        """Return a boolean mask of the encoded `values` that satisfy the condition."""
        values = np.asarray(values, np.float64)
        if column.is_categorical:
            # Unseen categories and missing values map to index -1.
            is_member = np.zeros(len(column.categories) + 2, np.bool_)
            is_member[self.get_category_codes()] = True
            matches = is_member[np.fmax(values, -1).astype(np.intp)]
            if self.includes_unseen:
                matches = matches | (values == UNSEEN)
        elif self.category_mask:
            matches = values <= (np.inf if self.high is None else self.high)
            if self.low is not None:
                matches = matches | (values > self.low) if self.is_exterior else matches & (values > self.low)
        else:
            matches = np.zeros(values.shape, np.bool_)
        return matches | np.isnan(values) if self.includes_missing else matches


def pack_category_mask(codes: Sequence[int] | np.ndarray) -> int:
    """Pack distinct category codes into a `Condition.category_mask`."""
    if len(codes) < 64:
        return sum(1 << int(code) for code in codes)
    return int.from_bytes(np.packbits(np.bincount(codes) > 0, bitorder="little").tobytes(), "little")


def get_branch_conditions(tree: Tree, columns: Sequence[Column], node: int) -> list[Condition]:
    """Return the condition of each branch of the split at `node`."""
    split_type, feature, _, n_children, start, n_values, missing_branch, other_branch = tree.nodes[node].item()
    split_values = tree.split_values[start : start + n_values]
    if split_type == NUMERIC_SPLIT:
        edges = [None, *split_values.tolist(), None, None]
        return [
            Condition(
                column=feature,
                low=edges[i],
                high=edges[i + 1],
                category_mask=int(i <= n_values),
                includes_missing=i == missing_branch,
            )
            for i in range(n_children)
        ]
    n_categories = len(columns[feature].categories)
    if split_type == ORDINAL_SPLIT:
        codes = np.arange(n_categories)
        branches = np.searchsorted(split_values, codes)
    else:
        is_known = split_values != UNSEEN
        codes = split_values[is_known].astype(np.int64)
        branches = tree.branches[start : start + n_values][is_known]
    order = np.argsort(branches, kind="stable")
    offsets = np.searchsorted(branches[order], np.arange(n_children + 1)).tolist()
    masks = [pack_category_mask(codes[order[offsets[i] : offsets[i + 1]]]) for i in range(n_children)]
    omitted_mask = 0
    if split_type != ORDINAL_SPLIT and other_branch >= 0:
        unlisted_mask = (1 << n_categories) - 1 - sum(masks)
        # A grown split lists the categories of its rows. An imported one lists those of only one branch.
        lists_all_rows = masks[other_branch] and np.count_nonzero(np.diff(offsets)) > 1
        if lists_all_rows and tree.counts[node].sum() >= MIN_ROWS_PER_CATEGORY_TO_OMIT * n_categories:
            omitted_mask = unlisted_mask
        masks[other_branch] |= unlisted_mask
    unseen_branch = tree.get_unseen_branch(node)
    return [
        Condition(
            column=feature,
            category_mask=mask,
            includes_missing=i == missing_branch,
            includes_unseen=i == unseen_branch,
            omitted_mask=omitted_mask & mask,
        )
        for i, mask in enumerate(masks)
    ]


class NodeVisit(NamedTuple):
    """A node in a traversal, with the conditions that lead to it."""

    node: int
    depth: int
    branch_condition: Condition | None  # Of the parent's split, restricted to the categories that reach the parent.
    path: PathConditions


ROOT_VISIT = NodeVisit(node=0, depth=0, branch_condition=None, path={})


def visit_children(tree: Tree, columns: Sequence[Column], parent: NodeVisit) -> list[NodeVisit]:
    """Return a `NodeVisit` for each child of `parent`."""
    visits = []
    for child, condition in zip(
        tree.get_children(parent.node), get_branch_conditions(tree, columns, parent.node), strict=True
    ):
        feature = condition.column
        merged = parent.path[feature] & condition if feature in parent.path else condition
        restricted = merged._replace(low=condition.low, high=condition.high)
        path = {**parent.path, feature: merged}
        visits.append(NodeVisit(node=child, depth=parent.depth + 1, branch_condition=restricted, path=path))
    return visits


def traverse_tree(
    tree: Tree, columns: Sequence[Column], collapsed_mask: np.ndarray | None = None
) -> Iterator[NodeVisit]:
    """Yield the nodes in depth-first preorder, skipping the descendants of the nodes in `collapsed_mask`."""
    is_terminal = (tree.is_leaf if collapsed_mask is None else tree.is_leaf | collapsed_mask).tolist()
    stack = [ROOT_VISIT]
    while stack:
        visit = stack.pop()
        yield visit
        if not is_terminal[visit.node]:
            stack.extend(reversed(visit_children(tree, columns, visit)))

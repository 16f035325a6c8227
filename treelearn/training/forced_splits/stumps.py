"""Conversion of a forced split's specification to a stump, and of a tree's split to the settings that reproduce it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from treelearn.data.categories import (
    CategoryGroups,
    compute_group_indices,
    encode_category_list,
    ensure_list,
    to_category_groups,
)
from treelearn.data.linear_combinations import MAX_TERM_CATEGORIES, MAX_TERMS
from treelearn.data.schema import Column, ColumnType, LinearCombination, LinearTerm, Schema
from treelearn.discretizers.columns import round_up_to_float32
from treelearn.discretizers.registry import decode_cut, encode_cuts
from treelearn.model.conditions import Condition, get_branch_conditions, pack_category_mask
from treelearn.model.formatting import create_oblique_column
from treelearn.model.tree import CATEGORICAL_SPLIT, NODE_DTYPE, NUMERIC_SPLIT, STOP, Tree
from treelearn.training.forced_splits.specification import ForcedSplitSpec, LinearCombinationSpec, TermSpec


def iter_forced_groups(specs: Sequence[ForcedSplitSpec]) -> Iterator[tuple[object, CategoryGroups]]:
    """Yield (column, category groups) for each list of categories in ``specs``."""
    for spec in specs:
        if isinstance(spec.split, Mapping):
            for term in spec.split.get("terms", ()):
                yield term["column"], [ensure_list(term.get("categories", ()))]
        elif spec.split is not None and spec.groups is not None:
            yield spec.split, to_category_groups(spec.groups)


def collect_forced_cuts(
    schema: Schema, specs: Sequence[ForcedSplitSpec], float32_columns: set[int]
) -> dict[int, np.ndarray]:
    """Return the union of the cut points in ``specs``, by column index."""
    cuts_by_column: dict[int, np.ndarray] = {}
    for spec in specs:
        if spec.is_column_split and spec.cuts is not None:
            column_index = schema.get_column_index(spec.split)
            cuts = encode_cuts(spec.cuts, schema.columns[column_index])
            if column_index in float32_columns:
                cuts = round_up_to_float32(cuts)
            cuts_by_column[column_index] = np.union1d(cuts_by_column.get(column_index, ()), cuts)
    return cuts_by_column


def build_interval_stump(feature_index: int, cuts: np.ndarray, missing_branch: int | None, n_classes: int) -> Tree:
    """Return a stump with zero counts that splits at ``cuts``.

    Missing values get an additional branch if ``cuts`` is empty, or if the 1-based ``missing_branch`` follows the last
    interval.
    """
    if missing_branch == 1 and not len(cuts):
        raise ValueError("Without cuts, missing values take the second branch, so gaps cannot be 1.")
    n_intervals = len(cuts) + 1
    has_missing_branch = not len(cuts) or missing_branch == n_intervals + 1
    n_children = n_intervals + 1 if has_missing_branch else n_intervals
    return _build_stump(NUMERIC_SPLIT, feature_index, cuts, np.arange(len(cuts)), n_children, 0, n_classes)


def build_category_stump(feature_index: int, spec: ForcedSplitSpec, column: Column, n_classes: int) -> Tree:
    """Return a stump with zero counts that has a branch for each of ``spec.groups`` and one for unlisted categories."""
    groups = to_category_groups(spec.groups)
    branches = compute_group_indices(groups, column)
    codes = np.flatnonzero(branches < len(groups))
    return _build_stump(
        CATEGORICAL_SPLIT, feature_index, codes, branches[codes], len(groups) + 1, len(groups), n_classes
    )


def parse_linear_combination(split: LinearCombinationSpec, schema: Schema) -> Column:
    """Return the feature that ``split`` describes. This is the inverse of `_serialize_linear_combination`."""
    terms: list[LinearTerm] = []
    for term in split["terms"]:
        column_index = schema.get_column_index(term["column"])
        column = schema.columns[column_index]
        categories = ensure_list(term.get("categories", ()))
        if categories:
            is_valid_term = 0 < len(column.categories) <= MAX_TERM_CATEGORIES
        else:
            is_valid_term = column.column_type in (ColumnType.NUMBER, ColumnType.INTEGER)
        if not is_valid_term or len(terms) == MAX_TERMS:
            raise ValueError(f"Column {column.name!r} cannot be a term of this linear combination.")
        category_mask = pack_category_mask(np.unique(encode_category_list(categories, column)))
        terms.append(LinearTerm(column_index, float(term.get("times", 1)), category_mask))
    return create_oblique_column(
        LinearCombination(tuple(terms), int(split["decimals"]), bool(split.get("ratio"))), schema.columns
    )


def serialize_split(tree: Tree, schema: Schema, node: int) -> dict[str, Any]:
    """Return the ``steering`` settings that reproduce the split at ``node`` on any dataset."""
    feature = schema.features[tree.nodes["column"][node]]
    split = (
        _serialize_linear_combination(feature.linear_combination, schema)
        if feature.linear_combination
        else feature.name
    )
    settings: dict[str, object] = {"split": split}
    if feature.is_categorical:
        conditions = get_branch_conditions(tree, schema.features, node)
        settings["groups"] = [
            [feature.categories[code] for code in condition.get_category_codes()] for condition in conditions
        ]
    else:
        settings["cuts"] = [
            decode_cut(threshold, feature) for threshold in tree.split_values[tree.get_split_value_slice(node)].tolist()
        ]
    if (missing_branch := int(tree.nodes["missing_branch"][node])) >= 0:
        settings["gaps"] = missing_branch + 1
    return settings


def _serialize_linear_combination(combination: LinearCombination, schema: Schema) -> LinearCombinationSpec:
    terms = []
    for column_index, coefficient, category_mask in combination.terms:
        term: TermSpec = {"column": schema.names[column_index], "times": coefficient}
        codes = Condition(0, category_mask=category_mask).get_category_codes()
        if categories := [schema.columns[column_index].categories[code] for code in codes]:
            term["categories"] = categories
        terms.append(term)
    return {"terms": terms, "decimals": combination.decimals, "ratio": combination.is_ratio}


def _build_stump(
    split_type: int,
    feature_index: int,
    keys: np.ndarray,
    branches: np.ndarray,
    n_children: int,
    default_branch: int,
    n_classes: int,
) -> Tree:
    nodes = np.zeros(1 + n_children, NODE_DTYPE)
    nodes[0] = split_type, feature_index, 1, n_children, 0, len(keys), STOP, default_branch
    counts = np.zeros((len(nodes), n_classes))
    return Tree(nodes=nodes, counts=counts, split_values=keys.astype(np.float64), branches=branches.astype(np.int32))

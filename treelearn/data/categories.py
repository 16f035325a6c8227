"""User-specified groups of categories."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from treelearn.data.encoding import find_category_codes, to_categories
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.schema import Column, ColumnType, Schema, format_unknown_name_error, format_values

MIN_TYPO_SIMILARITY = 0.85  # The cutoff for `difflib.get_close_matches`.
type CategoryGroups = Sequence[Sequence[object]]


def ensure_list(items: object) -> list[Any]:
    """Convert an iterable to a list, and wrap a string or scalar in a one-element list."""
    return [items] if isinstance(items, str) or not hasattr(items, "__iter__") else list(items)


def to_category_groups(groups: object) -> list[list[Any]]:
    """Normalize `groups` to a list of lists of categories."""
    return [ensure_list(group) for group in ensure_list(groups)]


def encode_category_list(categories: Sequence[object], column: Column) -> np.ndarray:
    """Return the integer code of each of `categories` in `column`, or `UNSEEN` if the column does not have it."""
    return find_category_codes(pd.Index(categories, dtype=object), column.categories, column.aliases).astype(np.int64)


def compute_group_indices(groups: CategoryGroups, column: Column) -> np.ndarray:
    """Return the group index of each category of `column`. Unlisted categories get the index `len(groups)`."""
    if not column.is_categorical:
        raise ValueError(
            f"Column {column.name!r} contains numbers or dates. Pass cuts, or list it in categorical_features."
        )
    categories = [category for group in groups for category in group]
    if not categories:
        raise ValueError("groups must contain at least one category.")
    if (codes := encode_category_list(categories, column)).min() == UNSEEN:
        raise _create_unknown_category_error(categories[codes.argmin()], column)
    if (is_duplicate := pd.Index(codes).duplicated()).any():
        raise ValueError(f"The category {format_values([categories[is_duplicate.argmax()]])} is listed twice.")
    group_indices = np.full(len(column.categories), len(groups))
    group_indices[codes] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return group_indices


def with_listed_categories(schema: Schema, column_groups: Iterable[tuple[object, CategoryGroups]]) -> Schema:
    """Return `schema` extended with the categories in `column_groups` that do not occur in the table.

    A fold or a later dataset can lack a valid category. An absent category raises ValueError only if it is a
    probable typo, or if none of the categories listed for its column occurs.
    """
    categories_by_column: dict[int, list[object]] = {}
    for column_key, groups in column_groups:
        categories = categories_by_column.setdefault(schema.get_column_index(column_key), [])
        categories.extend(category for group in groups for category in group)
    replacements = {}
    for index, categories in categories_by_column.items():
        column = schema.columns[index]
        codes = encode_category_list(categories, column)
        absent = list(dict.fromkeys(to_categories(pd.Index(categories, dtype=object)[codes == UNSEEN])))
        if not absent or not column.is_categorical:
            continue
        unlisted = [str(column.categories[code]) for code in set(range(len(column.categories))) - set(codes)]
        if typos := [category for category in absent if codes.max() == UNSEEN or is_typo(str(category), unlisted)]:
            raise _create_unknown_category_error(typos[0], column)
        replacements[index] = column._replace(
            column_type=ColumnType.CATEGORY,  # An ordered column becomes unordered: new categories have no rank.
            categories=(*column.categories, *absent),
            note=column.note or f"has no rows of the listed {format_values(absent)}",
        )
    return schema.with_columns(replacements)


def is_typo(category: str, candidates: list[str]) -> bool:
    """Return whether `category` nearly matches a candidate. Strings with different digits are distinct codes."""
    digits = re.findall(r"\d", category)
    comparable = [candidate.casefold() for candidate in candidates if re.findall(r"\d", candidate) == digits]
    return bool(difflib.get_close_matches(category.casefold(), comparable, 1, MIN_TYPO_SIMILARITY))


def _create_unknown_category_error(category: object, column: Column) -> ValueError:
    return ValueError(
        f"Column {column.name!r}: {format_unknown_name_error('category', category, list(map(str, column.categories)))}"
    )

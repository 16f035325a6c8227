"""Matching of the columns that `pandas.get_dummies` generates with the raw columns that they encode."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from treelearn.data.schema import format_values
from treelearn.data.table_adapter import TableAdapter
from treelearn.importers.features import DerivedFeature

_MISSING_SUFFIXES = ("nan", "<NA>")  # Of the column that `dummy_na=True` adds.


def match_dummies(fitted_names: Sequence[str], table: TableAdapter) -> tuple[list[str], list[DerivedFeature]]:
    """Return the raw columns of ``table`` from which ``fitted_names`` derive, and the feature of each fitted name."""
    table_names = table.names
    fitted_name_set = set(fitted_names)
    dummy_names = fitted_name_set.difference(table_names)
    categories_by_column = {
        column: pd.Categorical(table.get_series(column)).categories.astype(object)
        for column in set(table_names).difference(fitted_names)
        if any(_has_prefix(name, column) for name in dummy_names)
    }
    # The code of a missing value is the number of categories.
    candidates: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for column, categories in categories_by_column.items():
        for code, suffixes in enumerate([*map(_list_suffixes, categories), _MISSING_SUFFIXES]):
            for suffix in suffixes:
                candidates[_normalize_name(f"{column}_{suffix}")].add((column, code))
    matches = {name: sorted(candidates[_normalize_name(name)]) for name in fitted_names if name in dummy_names}
    encoded_columns = {column for name_matches in matches.values() for column, _ in name_matches}
    raw_names = [name for name in table_names if name in encoded_columns or name in fitted_name_set]
    indices = {name: index for index, name in enumerate(raw_names)}
    coded_features = {}  # None and NaN have the code of a missing value, and an unseen category has the next one.
    for column in sorted(encoded_columns):
        count = len(categories := categories_by_column[column])
        codes = np.append(np.arange(count), [count, count, count + 1])
        coded_features[column] = DerivedFeature(column=indices[column], dtype=np.bool_).with_encoding(categories, codes)

    def create_feature(name: str) -> DerivedFeature:
        if name not in matches:
            return DerivedFeature(column=indices[name])
        if len(matches[name]) > 1:
            meanings = [
                f"{column} = {[*categories_by_column[column], np.nan][code]!r}" for column, code in matches[name]
            ]
            raise ValueError(
                f"The dummy column {name!r} is ambiguous: it can mean {' or '.join(meanings)}. Pass the output of "
                "pandas.get_dummies as X."
            )
        sources = matches[name] or [(key, -1) for key in coded_features if _has_prefix(name, key)]
        if not sources:
            raise ValueError(
                f"X lacks the column {format_values([name])}, which the estimator was fitted on. Pass the table that "
                "its fit received or, if that is the output of pandas.get_dummies with the default prefixes, the input."
            )
        column, code = sources[0]
        feature = coded_features[column].with_transform(partial(np.equal, code))
        return feature if matches[name] else replace(feature, unmatched_dummy=name)

    return raw_names, list(map(create_feature, fitted_names))


def _normalize_name(name: str) -> str:
    return name.replace(" ", "_")  # As LightGBM does.


def _has_prefix(name: str, column: str) -> bool:
    return _normalize_name(name).startswith(_normalize_name(f"{column}_"))


def _list_suffixes(category: object) -> list[str]:
    """Return the texts of ``category`` in a column name. Missing values and ``dummy_na`` convert integers to floats."""
    if isinstance(category, Real) and not isinstance(category, bool) and float(category).is_integer():
        return [str(category), str(int(float(category))), str(float(category))]
    return [str(category)]

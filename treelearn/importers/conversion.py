"""Conversion of a `SourceTree` to a `Tree` that splits on raw columns."""

import math
import sys
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from treelearn.data.encoding import encode_column, to_categories
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.schema import Column, ColumnType
from treelearn.data.table_adapter import ColumnData, TableAdapter
from treelearn.histogram.binning import has_binary_values
from treelearn.importers.features import REJECTED, DerivedFeature, Placeholder
from treelearn.importers.source_tree import SourceTree
from treelearn.importers.thresholds import find_raw_thresholds, infer_decimals, select_decimals
from treelearn.model.tree import CATEGORICAL_SPLIT, NODE_DTYPE, NUMERIC_SPLIT, STOP, Tree, compact_tree


class TreeConverter:
    """Converts the splits of a `SourceTree`, one raw column at a time."""

    def __init__(self, source: SourceTree, table: TableAdapter | None) -> None:
        self.source = source
        self.table = table
        self.nodes = np.zeros(len(source.children), NODE_DTYPE)
        self.children = source.children.copy()
        self.split_values: dict[int, Sequence[float]] = {}  # By node, as is `branches`.
        self.branches: dict[int, Sequence[int]] = {}
        internal_nodes = np.flatnonzero(source.children[:, 0] >= 0)
        self.order = [0]  # The source's node at each node of the result; complete after `build_tree`.
        self.nodes_by_feature: dict[int, list[int]] = {}
        for node, index in zip(internal_nodes.tolist(), source.feature_indices[internal_nodes].tolist(), strict=True):
            self.nodes_by_feature.setdefault(index, []).append(node)

    def convert_columns(self, names: Sequence[str], columns_with_missing: Collection[int]) -> tuple[Column, ...]:
        """Convert every split, and return the description of each raw column."""
        feature_indices: list[list[int]] = [[] for _ in names]
        for index, feature in enumerate(self.source.features):
            feature_indices[feature.column].append(index)
        return tuple(
            self._convert_column(name, feature_indices[index], index in columns_with_missing)
            for index, name in enumerate(names)
        )

    def build_tree(self, counts: np.ndarray) -> Tree:
        """Return the converted tree. ``counts`` has one row per node of the source."""
        order = self.order
        children = self.children.tolist()
        for node in order:
            order += children[node] if children[node][0] >= 0 else []
        nodes = self.nodes[order]
        nodes["n_split_values"] = [len(self.split_values.get(node, ())) for node in order]
        nodes["first_child"] = 1 + nodes["n_children"].cumsum() - nodes["n_children"]
        nodes["first_split_value"] = nodes["n_split_values"].cumsum() - nodes["n_split_values"]
        tree = Tree(
            nodes=nodes,
            counts=counts[order],
            split_values=np.array([value for node in order for value in self.split_values.get(node, ())], np.float64),
            branches=np.array([branch for node in order for branch in self.branches.get(node, ())], np.int32),
        )
        return compact_tree(tree)

    def _convert_column(self, name: str, feature_indices: list[int], has_missing_values: bool) -> Column:
        if not feature_indices:
            return Column(name=name, column_type=ColumnType.IDENTIFIER, note="is dropped by the imported pipeline")
        used_indices = [index for index in feature_indices if index in self.nodes_by_feature]
        features = [self.source.features[index] for index in feature_indices]
        data = None if self.table is None else self.table.get_column_data(features[0].column)
        if data is None:
            has_missing_values |= any(feature.expects_missing for feature in features)
        else:
            has_missing_values |= bool(pd.isna(data).any())
        column = Column(
            name=name,
            column_type=ColumnType.NUMBER,
            has_missing_values=has_missing_values,
            has_implicit_missing_branch=not has_missing_values,
        )
        categories = _list_categories(features, data)
        used_features = [self.source.features[index] for index in used_indices]
        if dummy_names := [feature.unmatched_dummy for feature in used_features if feature.unmatched_dummy]:
            raise ValueError(
                f"The tree splits on {dummy_names[0]!r}, which is neither a column of X nor the dummy of a value that "
                f"X has in {name!r}. Pass the training rows as X."
            )
        is_number = any(feature.reads_magnitude for feature in used_features) and not pd.api.types.is_bool_dtype(data)
        if is_number and any(feature.categories is not None for feature in used_features):
            raise ValueError(
                f"The tree splits on {name!r} both as a category and as a number. Import it without the steps that "
                "encode that column, and pass the encoded table as X."
            )
        if is_number or categories is None:
            return self._convert_numeric_splits(column, used_indices, data)
        # Whichever of None and NaN the pipeline was fitted on is the missing value.
        expects_none = any(feature.expects_none for feature in features)
        nulls = [np.nan, None] if expects_none else [None, np.nan]
        raw_values = np.array([*categories, *nulls, Placeholder.UNSEEN_CATEGORY], object)
        separates_nulls = [self._convert_categorical_splits(index, raw_values) for index in used_indices]
        if any(separates_nulls):
            column = column._replace(required_representation="None" if expects_none else "NaN")
        is_ordered = data is not None and getattr(data.dtype, "ordered", False)
        column_type = ColumnType.ORDERED if is_ordered else ColumnType.CATEGORY
        return column._replace(column_type=column_type, categories=tuple(to_categories(categories)))

    def _convert_numeric_splits(self, column: Column, feature_indices: list[int], data: ColumnData | None) -> Column:
        source = self.source
        values = None if data is None else encode_column(data, column)
        finite_thresholds, origins = np.empty(0), np.empty(0)
        unsupported_ranges = set()
        for index in feature_indices:
            feature, nodes = source.features[index], self.nodes_by_feature[index]
            thresholds, origin = np.split(find_raw_thresholds(feature, np.append(source.thresholds[nodes], 0)), [-1])
            finite_thresholds = np.append(finite_thresholds, thresholds[np.isfinite(thresholds)])
            origins = np.append(origins, origin)
            imputed = feature.evaluate(np.array([np.nan]))[0]
            is_imputed = not np.isnan(imputed) and imputed != source.missing_marker
            goes_left = imputed <= source.thresholds[nodes] if is_imputed else source.missing_goes_left[nodes]
            unsupported_ranges.update(self._find_unsupported_ranges(feature, nodes))
            for node, threshold, missing_goes_left in zip(nodes, thresholds.tolist(), goes_left.tolist(), strict=True):
                self._set_numeric_split(node, feature.column, threshold, int(not missing_goes_left))
        assumes_float64 = data is None and any(
            source.features[i].arithmetic_dtype is np.float64 for i in feature_indices
        )
        column = column._replace(
            required_representation="float64" if assumes_float64 else None,
            unsupported_ranges=tuple(sorted(unsupported_ranges)),
        )
        if values is not None and not np.nan_to_num(values % 1).any():
            column = column._replace(column_type=ColumnType.INTEGER, is_binary=has_binary_values(values))
        if not feature_indices:
            return column
        if values is not None:
            return column._replace(threshold_decimals=select_decimals(finite_thresholds, values))
        return column._replace(
            threshold_decimals=infer_decimals(finite_thresholds, origins),
            may_be_boolean=bool((finite_thresholds // 1 == 0).all()),
        )

    def _find_unsupported_ranges(self, feature: DerivedFeature, nodes: list[int]) -> list[tuple[float, float]]:
        """Return the closed intervals of raw numbers that the original routes as missing, against their order."""
        source, marker = self.source, self.source.missing_marker
        ranges = [(-np.inf, feature.max_invalid_value)]
        if not np.isnan(marker) and ((marker <= source.thresholds[nodes]) != source.missing_goes_left[nodes]).any():
            ranges.append(tuple(find_raw_thresholds(feature, np.array([np.nextafter(marker, -np.inf), marker]))))
        return [
            (math.nextafter(low, np.inf), min(float(high), sys.float_info.max)) for low, high in ranges if low < high
        ]

    def _set_numeric_split(self, node: int, column_index: int, threshold: float, missing_branch: int) -> None:
        if threshold == -np.inf:  # Every number goes right, and a split's first branch is that of the lowest numbers.
            self.children[node] = self.children[node, ::-1]
            threshold, missing_branch = np.inf, 1 - missing_branch
        self.nodes[node] = NUMERIC_SPLIT, column_index, 0, 2, 0, 0, missing_branch, 0
        if threshold < np.inf or missing_branch == 0:  # Otherwise the split separates missing values from numbers.
            self.split_values[node] = [min(threshold, sys.float_info.max)]
            self.branches[node] = [0]

    def _convert_categorical_splits(self, feature_index: int, raw_values: np.ndarray) -> bool:
        """Convert the splits on one feature, and return whether any of them separates None from NaN.

        ``raw_values`` are the categories, the other null, the missing value, and an unseen category.
        """
        feature = self.source.features[feature_index]
        if feature.reads_magnitude:  # A boolean column, which has no other values.
            values = np.append(feature.evaluate(raw_values[:-1].astype(np.float64)), REJECTED)
        else:
            values = feature.evaluate(raw_values)
        is_rejected = values == REJECTED
        separates_nulls = False
        for node in self.nodes_by_feature[feature_index]:
            branches = np.where(is_rejected, STOP, ~self.source.route_left(node, values))
            category_branches, missing_branch, unseen_branch = branches[:-3], branches[-2], branches[-1]
            separates_nulls |= branches[-3] not in (missing_branch, STOP)
            # Only the categories that do not take `other_branch` are listed, so a one-hot split stores one.
            other_branch = int(category_branches.mean() > 0.5) if unseen_branch == STOP else unseen_branch
            is_listed = (category_branches != other_branch) & (category_branches != STOP)
            codes = np.flatnonzero(is_listed).tolist()
            self.nodes[node] = CATEGORICAL_SPLIT, feature.column, 0, 2, 0, 0, missing_branch, other_branch
            if unseen_branch == STOP:
                self.split_values[node] = codes or [0]
                self.branches[node] = [1 - other_branch] * len(codes) or [other_branch]
            else:
                self.split_values[node] = [UNSEEN, *codes]
                self.branches[node] = [unseen_branch] + [1 - other_branch] * len(codes)
        return separates_nulls


def _list_categories(features: list[DerivedFeature], data: ColumnData | None) -> pd.Index | None:
    """Return the categories of the raw column of ``features``, or None if it is numeric."""
    category_lists = list({id(feature.categories): feature.categories for feature in features}.values())
    categories = [category for categories in category_lists for category in categories or ()]
    if data is not None and pd.api.types.is_bool_dtype(data):
        categories += [False, True]
    if not categories:
        return None
    if data is not None and getattr(data.dtype, "ordered", False):
        categories = [*pd.Series(data).cat.categories, *categories]
    return pd.Index(categories, dtype=object).unique()

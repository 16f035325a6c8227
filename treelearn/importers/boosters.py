"""The splits of one tree of a LightGBM or XGBoost model. Neither library is a dependency."""

import json
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from treelearn.data.input_types import TableLike
from treelearn.data.schema import format_values
from treelearn.importers.features import DerivedFeature
from treelearn.importers.source_tree import SourceTree, round_to_float32

if TYPE_CHECKING:
    import lightgbm
    import xgboost

    from treelearn.data.table_adapter import TableAdapter

_LIGHTGBM_ZERO_THRESHOLD = float(np.float32(1e-35))  # LightGBM reads a value of at most this magnitude as 0.


def check_tree_index(tree_index: int | None, tree_count: int) -> int:
    """Return ``tree_index``, which may be None only if the ensemble has one tree."""
    index = 0 if tree_index is None and tree_count == 1 else tree_index
    if isinstance(index, bool) or not isinstance(index, int | np.integer) or not 0 <= index < tree_count:
        raise ValueError(
            f"The ensemble has {tree_count:,} trees, so tree_index must be an integer from 0 to {tree_count - 1}, "
            f"not {tree_index!r}. To approximate the entire ensemble by one tree, use surrogate."
        )
    return int(index)


def read_lightgbm_tree(
    booster: lightgbm.Booster, tree_index: int | None, features: Sequence[DerivedFeature], table: TableAdapter
) -> SourceTree:
    """Read the tree at ``tree_index``, counted as in the columns of ``predict(X, pred_leaf=True)``."""
    iteration, offset = divmod(check_tree_index(tree_index, booster.num_trees()), booster.num_model_per_iteration())
    model = booster.dump_model(start_iteration=iteration, num_iteration=1)
    nodes = [model["tree_info"][offset]["tree_structure"]]
    children = []
    for node in nodes:
        children.append((len(nodes), len(nodes) + 1) if "left_child" in node else (-1, -1))
        nodes += [node[key] for key in ("left_child", "right_child") if key in node]
    thresholds = np.zeros(len(nodes))
    missing_goes_left = np.zeros(len(nodes), bool)
    left_codes = {}
    for index, node in enumerate(nodes):
        if node.get("decision_type") == "==":  # Missing values and unseen categories go right.
            left_codes[index] = list(map(int, node["threshold"].split("||")))
        elif "threshold" in node:
            thresholds[index] = node["threshold"]
            reads_missing_as_zero = node["missing_type"] == "None"
            missing_goes_left[index] = node["threshold"] >= 0 if reads_missing_as_zero else node["default_left"]

    features = list(features)
    if category_lists := booster.pandas_categorical:  # One list per column of dtype category, in column order.
        indices = [
            index
            for index, feature in enumerate(features)
            if feature.is_raw and isinstance(table.get_column_data(feature.column).dtype, pd.CategoricalDtype)
        ]
        if len(indices) != len(category_lists):
            raise ValueError(
                f"The model was fitted on {len(category_lists)} column(s) of dtype category, but X has {len(indices)}. "
                "Pass X with the dtypes of the training table."
            )
        for index, categories in zip(indices, category_lists, strict=True):
            features[index] = features[index].with_category_codes(pd.Index(categories))
    feature_indices = np.array([node.get("split_feature", 0) for node in nodes])
    features = _encode_integer_categories(features, feature_indices, left_codes, table)
    return SourceTree(
        features=[feature.with_transform(_flush_to_zero) for feature in features],
        children=np.array(children),
        feature_indices=feature_indices,
        leaf_ids=np.array([node.get("leaf_index", 0) for node in nodes]),
        thresholds=thresholds,
        missing_goes_left=missing_goes_left,
        category_splits={node: partial(np.isin, test_elements=codes) for node, codes in left_codes.items()},
        missing_marker=0.0 if any(node.get("missing_type") == "Zero" for node in nodes) else np.nan,
    )


def _flush_to_zero(values: np.ndarray) -> np.ndarray:
    values = values.astype(np.float64)
    return np.where(np.abs(values) <= _LIGHTGBM_ZERO_THRESHOLD, 0.0, values)


def read_xgboost_tree(
    booster: xgboost.Booster,
    tree_index: int | None,
    features: Sequence[DerivedFeature],
    table: TableAdapter,
    missing_marker: float,
) -> SourceTree:
    """Read the tree at ``tree_index``, counted as in the columns of ``predict(X, pred_leaf=True)``."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    trees = model.get("gbtree", model)["model"].get("trees")  # DART wraps a gbtree.
    if not trees:
        raise ValueError(f"This XGBoost model has no trees: its booster is {model['name']!r}.")
    tree = trees[check_tree_index(tree_index, len(trees))]
    right_codes = {
        node: tree["categories"][start : start + size]
        for node, start, size in zip(
            tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
        )
    }
    features = list(features)
    for index, (_, categories) in enumerate(booster.get_categories(export_to_arrow=True).to_arrow() or ()):
        if categories is not None:
            features[index] = features[index].with_category_codes(pd.Index(categories.to_pylist()))
    children = np.column_stack([tree["left_children"], tree["right_children"]])
    feature_indices = np.array(tree["split_indices"])
    features = _encode_integer_categories(features, feature_indices, right_codes, table)
    # XGBoost sends a value left if it is less than the split condition.
    thresholds = np.nextafter(np.array(tree["split_conditions"], np.float32), np.float32(-np.inf))
    return SourceTree(
        features=[feature.with_transform(round_to_float32) for feature in features],
        children=children,
        feature_indices=feature_indices,
        leaf_ids=np.arange(len(children)),
        thresholds=thresholds.astype(np.float64),
        missing_goes_left=np.array(tree["default_left"], bool),
        category_splits={
            node: partial(np.isin, test_elements=codes, invert=True) for node, codes in right_codes.items()
        },
        missing_marker=float(np.float32(missing_marker)),
    )


def predict_xgboost_leaves(booster: xgboost.Booster, missing_marker: float, X: TableLike) -> np.ndarray:
    """Return the leaf of each row of ``X`` in each tree."""
    import xgboost

    matrix = xgboost.DMatrix(X, missing=missing_marker, feature_types=booster.feature_types, enable_categorical=True)
    return booster.predict(matrix, pred_leaf=True, validate_features=False)


def _encode_integer_categories(
    features: list[DerivedFeature],
    feature_indices: np.ndarray,
    codes_by_node: dict[int, list[int]],
    table: TableAdapter,
) -> list[DerivedFeature]:
    """Make each raw column of integer codes categorical, with the codes in ``table`` and in the splits."""
    features = list(features)
    for index in {feature_indices[node] for node in codes_by_node}:
        if (feature := features[index]).categories is None:
            listed = [code for node, codes in codes_by_node.items() if feature_indices[node] == index for code in codes]
            observed = pd.Series(table.get_column_data(feature.column)).dropna().to_numpy(np.float64)
            if not feature.is_raw or (observed % 1).any():
                name = format_values([table.names[feature.column]])
                raise ValueError(f"The model reads {name} as category codes, so it must be a column of integers.")
            codes = np.union1d(listed, observed)
            # -1 is in no split's set of codes, as an unseen code is.
            features[index] = feature.with_encoding(
                pd.Index(codes, dtype=object), np.append(codes, [np.nan, np.nan, -1])
            )
    return features

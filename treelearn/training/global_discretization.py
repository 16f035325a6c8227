"""Global discretization before growth, and conversion of split thresholds to column values after it."""

from dataclasses import replace

import numpy as np

from treelearn.data.categories import compute_group_indices
from treelearn.data.dataset import Dataset
from treelearn.data.encoding import expand_by_codes
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.schema import Schema
from treelearn.discretizers.columns import find_cuts, round_up_to_float32
from treelearn.discretizers.method import DiscretizationMethod
from treelearn.discretizers.registry import get_category_groups
from treelearn.histogram.bin_lookup import compute_interval_codes
from treelearn.histogram.contingency_table import build_contingency_table
from treelearn.model.formatting import shorten_float32
from treelearn.model.tree import Tree, compact_tree
from treelearn.runtime.threads import ThreadPool
from treelearn.training.grower.split_scoring import C45_EPSILON


def discretize_globally(
    dataset: Dataset, methods: dict[int, DiscretizationMethod], threads: ThreadPool, sampling_unit: float
) -> dict[int, np.ndarray]:
    """Return the cut points of each column in ``methods``, computed on all rows and rounded as thresholds are."""

    def find_column_cuts(j: int) -> np.ndarray:
        table = build_contingency_table(dataset, j)
        return find_cuts(methods[j], table, dataset.schema, j, shortest=False, sampling_unit=sampling_unit)

    return dict(zip(methods, threads.map(find_column_cuts, methods), strict=True))


def find_group_representatives(discretizer: object, schema: Schema) -> dict[int, np.ndarray]:
    """For each column whose categories ``discretizer`` groups, map each category code to its group's lowest code."""
    representatives = {}
    for name, groups in get_category_groups(discretizer).items():
        column_index = schema.get_column_index(name)
        group_indices = compute_group_indices(groups, schema.columns[column_index])
        _, first_codes, inverse = np.unique(group_indices, return_index=True, return_inverse=True)
        representatives[column_index] = first_codes[inverse]
    return representatives


def apply_global_cuts(dataset: Dataset, cuts: dict[int, np.ndarray]) -> Dataset:
    """Replace each column in ``cuts`` by its interval indices or, if it is categorical, its group representatives."""
    if not cuts:
        return dataset

    def encode_column(j: int) -> np.ndarray:
        if dataset.schema.columns[j].is_categorical:
            return expand_by_codes(cuts[j].astype(np.float32), np.nan_to_num(dataset.values[j], nan=-1).astype(np.intp))
        return compute_interval_codes(dataset.values[j], cuts[j], np.nan).astype(np.float32)

    columns = [encode_column(j) if j in cuts else dataset.values[j] for j in range(len(dataset.values))]
    return replace(dataset, values=FeatureMatrix(columns))


def decode_global_cuts(tree: Tree, cuts: dict[int, np.ndarray], schema: Schema) -> Tree:
    """Convert thresholds on interval indices to cut points, and group representatives to their groups' categories."""
    if not cuts:
        return tree
    split_columns = cuts.keys() & tree.used_features
    categorical_columns = [j for j in split_columns if schema.columns[j].is_categorical]
    numeric_columns = split_columns - set(categorical_columns)
    tree = tree.with_split_values(
        {j: cuts[j][tree.split_values[tree.get_split_value_mask(j)].astype(np.int64)] for j in numeric_columns}
    )
    if not categorical_columns:
        return tree
    nodes = tree.nodes.copy()
    keys, branches = [tree.split_values], [tree.branches]
    for node in np.flatnonzero(np.isin(nodes["column"], categorical_columns) & ~tree.is_leaf).tolist():
        key_slice = tree.get_split_value_slice(node)
        representatives = cuts[nodes["column"][node]]
        codes = np.flatnonzero(np.isin(representatives, tree.split_values[key_slice]))
        nodes["first_split_value"][node] = sum(map(len, keys))
        nodes["n_split_values"][node] = len(codes)
        keys.append(codes.astype(np.float64))
        branches.append(tree.branches[key_slice][np.searchsorted(tree.split_values[key_slice], representatives[codes])])
    return compact_tree(
        Tree(nodes=nodes, counts=tree.counts, split_values=np.concatenate(keys), branches=np.concatenate(branches))
    )


def round_up_float32_thresholds(tree: Tree, dataset: Dataset, float32_columns: list[int]) -> Tree:
    """Apply `round_up_to_float32` to the thresholds, so that the float32 0.6 satisfies the printed "x <= 0.6".

    A threshold that lies between two adjacent float32 values of ``dataset`` becomes the lower one, to separate them.
    """
    rounded_by_column = {}
    numeric_columns = {j for j in float32_columns if dataset.schema.columns[j].is_numeric}  # Category codes are exact.
    for j in numeric_columns.intersection(tree.used_features) if numeric_columns else ():
        thresholds = tree.split_values[tree.get_split_value_mask(j)]
        rounded = round_up_to_float32(thresholds)
        if len(changed := np.flatnonzero(rounded > thresholds)):
            upper = rounded[changed].astype(np.float32)
            neighbors = np.array([np.nextafter(upper, np.float32(-np.inf)), upper])
            values = dataset.values[j].astype(np.float32, copy=False)
            has_low_bits = np.zeros(1 << 16, np.bool_)  # A table of the last 16 bits leaves few values to compare.
            has_low_bits[neighbors.view(np.uint32).astype(np.uint16)] = True
            similar_values = values[has_low_bits.take(values.view(np.uint32).astype(np.uint16))]
            separating = np.isin(neighbors, similar_values).all(axis=0)
            rounded[changed[separating]] = neighbors[0, separating]
            rounded_by_column[j] = rounded
    return tree.with_split_values(rounded_by_column)


def convert_interval_thresholds(tree: Tree, cuts: dict[int, np.ndarray], new_cuts: dict[int, np.ndarray]) -> Tree:
    """Convert thresholds on the columns in ``cuts`` from indices of those cuts to those of the nearest new cuts."""
    thresholds = {}
    for j in cuts.keys() & tree.used_features:
        values = cuts[j][tree.split_values[tree.get_split_value_mask(j)].astype(np.int64)]
        thresholds[j] = np.searchsorted((new_cuts[j][1:] + new_cuts[j][:-1]) / 2, values)
    return tree.with_split_values(thresholds)


def round_down_to_observed_values(midpoints: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Lower each of ``midpoints`` to the largest of ``values`` that does not exceed it, as in C4.5 (Quinlan, 1993)."""
    observed = np.sort(np.asarray(values, np.float64))
    indices = np.searchsorted(observed, midpoints + 2 * C45_EPSILON, side="right") - 1
    # This is the same subtraction as in Weka's J48, so the results are bit-identical.
    while (is_too_high := observed[indices] - midpoints >= C45_EPSILON).any():
        indices[is_too_high] = np.searchsorted(observed, observed[indices[is_too_high]]) - 1
    thresholds = observed[indices]
    # A decimal's float32 and float64 representations differ slightly. The larger one sends both to the left branch,
    # and still prints as that decimal.
    with np.errstate(over="ignore"):
        as_float32 = thresholds.astype(np.float32)
    as_decimal = np.array([shorten_float32(value) for value in as_float32.tolist()])
    is_representable = (thresholds == as_float32) | (thresholds == as_decimal)
    upper_bounds = np.where(is_representable, np.maximum(as_float32, as_decimal), thresholds)
    next_observed = observed[np.minimum(indices + 1, len(observed) - 1)]
    thresholds = np.where(upper_bounds < next_observed, upper_bounds, thresholds)
    return np.where(np.isfinite(thresholds), thresholds, midpoints)

"""The adjusted p-value against a permutation test that repeats the search on every permutation."""

import itertools

import numpy as np
import pytest
from scipy.special import xlogy

from treelearn.histogram.significance import ENTRY_CUTS, ENTRY_GROUPS, ROW_CUTS, compute_split_evidence

N_PERMUTATIONS = 2000
CLASS_SIZES = {"balanced": [150, 150], "rare": [285, 15], "unequal": [180, 80, 30, 10]}


def compute_weighted_entropy(counts):
    return xlogy(counts.sum(axis=-1), counts.sum(axis=-1)) - xlogy(counts, counts).sum(axis=-1)


def list_left_branches(tables, search_space):
    """Return the class counts of every candidate left branch, with shape (n_tables, n_candidates, n_classes)."""
    if search_space != ENTRY_GROUPS:
        left = tables[:, 1:].cumsum(axis=1)
        return np.hstack([left, left + tables[:, :1]]) if tables[:, 0].any() else left
    if tables.shape[1] <= 6:
        return np.array(list(itertools.product((0, 1), repeat=tables.shape[1]))) @ tables
    rates = tables / tables.sum(axis=2, keepdims=True).clip(1)  # With two classes, this order contains the best subset.
    return np.take_along_axis(tables, rates[:, :, :1].argsort(axis=1), axis=1).cumsum(axis=1)


def search_permutations(codes, class_sizes, search_space):
    """Return the largest G and its adjusted p-value, for each permutation of the labels."""
    n_classes, n_entries = len(class_sizes), codes.max() + 1
    labels = np.tile(np.repeat(np.arange(n_classes), class_sizes), (N_PERMUTATIONS, 1))
    cells = codes * n_classes + np.random.default_rng(0).permuted(labels, axis=1)
    tables = np.array([np.bincount(row, minlength=n_entries * n_classes) for row in cells], np.float64)
    tables = tables.reshape(-1, n_entries, n_classes)
    totals, left = np.array(class_sizes, np.float64), list_left_branches(tables, search_space)
    gains = compute_weighted_entropy(totals) - compute_weighted_entropy(left) - compute_weighted_entropy(totals - left)
    best_left = left[np.arange(len(left)), gains.argmax(axis=1)]
    evidence = np.array(
        [
            compute_split_evidence(np.array([counts, totals - counts]), table, np.ones(n_classes), search_space, 0.0)
            for counts, table in zip(best_left, tables, strict=True)
        ]
    )
    assert evidence[:, 0] == pytest.approx(2 * gains.max(axis=1), abs=1e-8)
    return evidence[:, 0], np.exp(evidence[:, 2])


def generate_codes(n_values, missing_fraction=0.0, is_skewed=False):
    rng = np.random.default_rng(1)
    if n_values is None:
        codes = np.arange(300)
    else:
        frequencies = 1 / np.arange(1, n_values + 1) ** is_skewed
        codes = np.unique(rng.choice(n_values, 300, p=frequencies / frequencies.sum()), return_inverse=True)[1]
    return np.where(rng.random(300) < missing_fraction, 0, codes + 1)


COLUMNS = {
    "binary": (generate_codes(2), ENTRY_CUTS),
    "ordered": (generate_codes(12), ENTRY_CUTS),
    "ordered with missing values": (generate_codes(12, 0.2), ENTRY_CUTS),
    "continuous": (generate_codes(None), ROW_CUTS),
    "continuous with missing values": (generate_codes(None, 0.05), ROW_CUTS),
    "4 categories": (generate_codes(4, 0.1), ENTRY_GROUPS),
    "40 categories": (generate_codes(40), ENTRY_GROUPS),
    "1000 categories": (generate_codes(1000, is_skewed=True), ENTRY_GROUPS),
}


@pytest.mark.parametrize("classes", CLASS_SIZES)
@pytest.mark.parametrize("column", COLUMNS)
def test_rejection_rate_under_permutation_is_close_to_the_level(column, classes):
    codes, search_space = COLUMNS[column]
    _, p_values = search_permutations(codes, CLASS_SIZES[classes], search_space)
    # The upper limits are three standard errors above the level. The lower one bounds the bias among column types.
    assert 0.015 < np.mean(p_values < 0.05) < 0.065
    assert np.mean(p_values < 0.01) < 0.017


@pytest.mark.parametrize("column", ["ordered", "continuous", "continuous with missing values", "4 categories"])
def test_p_value_matches_the_permutation_p_value(column):
    codes, search_space = COLUMNS[column]
    statistics, p_values = search_permutations(codes, CLASS_SIZES["balanced"], search_space)
    permutation_p_values = (statistics[:, None] <= statistics + 1e-9).mean(axis=1)
    in_tail = (permutation_p_values > 0.01) & (permutation_p_values < 0.1)
    assert 0.85 < np.median(p_values[in_tail] / permutation_p_values[in_tail]) < 1.8


def test_grouping_without_gain_is_not_significant_in_an_informative_column():
    entries = np.array([[0, 0], [90, 10], [10, 90], [50, 50]], np.float64)
    branches = np.array([entries[1] + entries[2], entries[3]])
    assert np.exp(compute_split_evidence(branches, entries, np.ones(2), ENTRY_GROUPS, 0.0)[2]) == pytest.approx(1)

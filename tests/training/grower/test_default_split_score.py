"""The default split score, compared with a brute-force reference implementation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.special import entr

import treelearn as tl
from tests.tables import generate_mixed_table, seeds
from treelearn.training import constants


def compute_total_entropy_bits(counts):
    totals = counts.sum(axis=-1)
    return totals * entr(counts / totals[..., None]).sum(axis=-1) / np.log(2)


def compute_reference_scores(values, y, is_smoothed):
    """Return the gain in bits of each split of ``values``, with its separation bonus, and the MDL penalty."""
    unique_values, value_counts = np.unique(values, return_counts=True)
    if values.dtype.kind == "f":
        left_masks = values <= unique_values[:-1, None]
        penalty = np.log2(len(left_masks))
    else:
        subsets = np.arange(1, 2 ** (len(unique_values) - 1))
        left_masks = (subsets[:, None] >> np.searchsorted(unique_values, values)) & 1
        category_bits = 1 + 0.5 / value_counts if is_smoothed else 0.75 + 0.75 / value_counts
        penalty = np.log2(len(left_masks)) * category_bits.mean()
    class_counts = np.bincount(y)
    left_counts = left_masks @ np.eye(len(class_counts))[y]
    right_counts = class_counts - left_counts
    gains = compute_total_entropy_bits(class_counts)
    for counts in (left_counts, right_counts):
        sizes = counts.sum(axis=1, keepdims=True)
        expected_counts = sizes * class_counts / len(y)
        is_separated = (counts == 0) & (sizes > 1) & (class_counts > 1)
        bonuses = constants.SEPARATION_BONUS_BITS * (is_separated * np.minimum(expected_counts / 2, 1)).sum(axis=1)
        gains = gains - compute_total_entropy_bits(counts) + is_smoothed * bonuses
    return gains, penalty


def compute_reference_priors(columns, y):
    """Return the prior penalty in bits of each array in ``columns``."""
    bits = {}
    for name, values in columns.items():
        gains, penalty = compute_reference_scores(values, y, is_smoothed=False)
        root_gain = gains.max() - penalty
        shortfall = 6 + (len(set(y)) - 2) / np.log(4) - root_gain
        bits[name] = np.clip(shortfall / 2, 0, 2) - np.log2(max(root_gain, 0) + 2) / 4
    return pd.Series(bits) - min(bits.values())


@given(seed=seeds)
def test_default_split_score_matches_reference(seed):
    X, y = generate_mixed_table(seed, 150, with_missing=False)
    X = X[["real", "integer", "string"]].astype({"integer": float})
    X["string"] = X["string"].replace({"s": "p", "t": "q", "u": "r"})
    y = pd.factorize(y)[0]
    model = tl.TreeClassifier().fit(X, y)
    columns = {name: X[name].to_numpy(str if name == "string" else float) for name in X}
    priors = compute_reference_priors(columns, y)
    for node in range(min(model.get_n_leaves(), 2)):
        in_node = model.decision_path(X)[:, node].toarray().ravel() == 1
        for row in model.show_working(X, y, node).dropna(subset="charged_gain").itertuples():
            values = columns[row.attribute]
            gains, penalty = compute_reference_scores(values[in_node], y[in_node], is_smoothed=True)
            best_index = int(np.argmax(np.round(gains, 9)))
            if values.dtype.kind == "f":  # The penalty counts all training values in the node's range.
                ranks = np.searchsorted(np.unique(values), np.unique(values[in_node]))
                penalty = np.log2((ranks[-1] - ranks[0]) / (ranks[best_index + 1] - ranks[best_index]))
            expected_gain = gains[best_index] - penalty - priors[row.attribute]
            assert row.charged_gain == pytest.approx(expected_gain / in_node.sum())

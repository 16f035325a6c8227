"""Feature priors apply only if some feature's gain at the root is evidence of relevance."""

import numpy as np
import pytest

import treelearn as tl
from treelearn.training.feature_priors import compute_prior_bits


def test_features_are_penalized_only_if_one_has_a_relevant_gain():
    assert not compute_prior_bits(np.array([3.0, 0.0, -2.0, -np.inf]), n_classes=2).any()
    prior_bits = compute_prior_bits(np.array([30.0, 3.0, 0.0]), n_classes=2)
    assert 0 == prior_bits[0] < prior_bits[1] < prior_bits[2]


@pytest.mark.parametrize("row_count", [30, 64, 300])
def test_small_noise_tables_give_single_leaf(row_count):
    table_count, false_positive_count = 40, 0
    for seed in range(table_count):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.integers(2, size=(row_count, 4)), rng.normal(size=(row_count, 2))])
        false_positive_count += tl.TreeClassifier().fit(X, rng.integers(2, size=row_count)).get_n_leaves() > 1
    assert false_positive_count <= table_count // 20  # A significance level of 5%.

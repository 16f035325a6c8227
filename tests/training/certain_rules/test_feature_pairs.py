"""The search on bitsets agrees with an enumeration of all pairs."""

import itertools

import numpy as np
import pytest

from tests.training.certain_rules.helpers import create_leaf_residuals
from treelearn.training.certain_rules import feature_pairs
from treelearn.training.certain_rules.candidates import collect_root_bins


@pytest.mark.parametrize("seed", range(5))
def test_first_proposal_is_the_largest_pure_pair(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(4, size=(700, 6)).astype(float)  # Every threshold of so few values is searched.
    X[rng.random(X.shape) < 0.2] = np.nan
    comparisons = [np.isnan, *(lambda x, t=t: x <= t for t in range(3)), *(lambda x, t=t: x > t for t in range(3))]
    masks = [compare(column) for column in X.T for compare in comparisons]
    y = rng.random(700) < 0.3
    for first, second in rng.integers(len(masks), size=(3, 2)):
        y |= masks[first] & masks[second] & ((masks[first] & masks[second]).mean() < 0.15)
    residuals = create_leaf_residuals(X, y)

    rule = feature_pairs.propose_feature_pair_rules(residuals, collect_root_bins(residuals.backend))[0]

    codes = residuals.backend.data.codes
    is_covered = np.all([condition.match_codes(codes[:, condition.feature]) for condition in rule.conditions], axis=0)
    assert y[is_covered].all()
    assert is_covered.sum() == max((a & b).sum() for a, b in itertools.combinations(masks, 2) if y[a & b].all())


def test_wide_table_is_searched_in_its_strongest_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 200))
    y = (rng.random(2000) < 0.2) | ((X[:, 198] > 0.7) & (X[:, 199] < -0.7))
    residuals = create_leaf_residuals(X, y)
    rule = feature_pairs.propose_feature_pair_rules(residuals, collect_root_bins(residuals.backend))[0]
    assert {condition.feature for condition in rule.conditions} == {198, 199}

"""The thresholds of a rule agree with an enumeration of all rectangles."""

import numpy as np
import pytest

from tests.training.certain_rules.helpers import create_leaf_residuals
from treelearn.training.certain_rules.candidates import collect_root_bins
from treelearn.training.certain_rules.feature_pairs import propose_feature_pair_rules
from treelearn.training.certain_rules.thresholds import fit_thresholds


@pytest.mark.parametrize("decimals", [1, 6])
@pytest.mark.parametrize("seed", range(3))
def test_rule_is_the_largest_pure_rectangle(seed, decimals):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 2)).round(decimals)
    X[rng.random(X.shape) < 0.05] = np.nan
    y = (rng.random(400) < 0.3) | ((X[:, 0] > 0.4) & (X[:, 1] < -0.1))
    residuals = create_leaf_residuals(X, y)
    candidate = propose_feature_pair_rules(residuals, collect_root_bins(residuals.backend))[0]

    rule = fit_thresholds(residuals, candidate)

    first_masks, second_masks = (X[:, 0] >= X[:, :1]).astype(float), (X[:, 1] <= X[:, 1:]).astype(float)
    sizes, other_counts = first_masks @ second_masks.T, (first_masks * ~y) @ second_masks.T
    assert len(rule.rows) == sizes[other_counts == 0].max()
    first, second = rule.conditions
    assert np.flatnonzero(first.is_inside & second.is_inside).tolist() == rule.rows.tolist()
    assert (first.is_outside | second.is_outside)[~y].all()

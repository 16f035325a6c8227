"""The tests that a proposed rule must pass."""

import numpy as np
import pytest

from tests.training.certain_rules.helpers import create_leaf_residuals
from treelearn.training.certain_rules.confirmation import iter_fragmented_rules


@pytest.mark.parametrize("seed", range(3))
def test_condition_on_noise_does_not_make_an_almost_certain_rule_certain(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.arange(3000) < 100, rng.normal(size=(3000, 5))])
    y = (rng.random(3000) < 0.2) | (X[:, 0] == 1)
    rules = list(iter_fragmented_rules(create_leaf_residuals(X, y), set()))
    assert [(len(rule.conditions), len(rule.rows)) for rule in rules] == [(1, 100)]
    y[:2] = False
    assert not list(iter_fragmented_rules(create_leaf_residuals(X, y), set()))


def test_rule_is_yielded_once():
    X = np.arange(1000)[:, None] % 25
    residuals, row_sets = create_leaf_residuals(X, (X[:, 0] == 0) | (np.arange(1000) % 7 == 0)), set()
    assert [len(list(iter_fragmented_rules(residuals, row_sets))) for _ in range(2)] == [1, 0]

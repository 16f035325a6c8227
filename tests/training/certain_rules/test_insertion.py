"""The tree of several rules."""

import numpy as np

from tests.training.certain_rules.helpers import create_leaf_residuals
from treelearn.training.certain_rules.insertion import list_rule_splits, prepend_rules
from treelearn.training.certain_rules.thresholds import RuleCondition


def test_rules_with_a_common_first_condition_share_its_split():
    X = np.random.default_rng(0).random((1000, 3)) < [0.1, 0.4, 0.4]
    y = X[:, 0] & (X[:, 1] | X[:, 2])
    backend = create_leaf_residuals(X, y).backend
    conditions = [RuleCondition(feature=j, is_inside=X[:, j], is_outside=~X[:, j]) for j in range(3)]
    rules = [list_rule_splits(backend, [conditions[j], conditions[0]])[0] for j in (1, 2)]

    tree = prepend_rules(backend, rules, None)

    assert tree.nodes["column"][~tree.is_leaf].tolist() == [0, 1, 2]
    assert np.count_nonzero(tree.counts[tree.is_leaf], axis=1).tolist() == [1, 1, 1, 1]

"""Simplification of a tree's rules into a decision list."""

import numpy as np
from hypothesis import given

import treelearn as tl
from tests.tables import generate_mixed_table, generate_scoring_table, ignore_unseen, seeds


def test_simplified_rules_are_fewer_and_as_accurate(churn):
    X, y = churn
    model = tl.TreeClassifier().fit(X[:3500], y[:3500])
    simplified = model.rules().simplify(X[:3500], y[:3500])
    assert len(simplified) <= 0.6 * model.get_n_leaves()
    assert simplified.n_conditions <= model.rules().n_conditions / 2
    assert (simplified.predict(X[3500:]) == y[3500:]).mean() > model.score(X[3500:], y[3500:]) - 0.01


@ignore_unseen
@given(seed=seeds)
def test_first_matching_rule_determines_prediction(seed):
    X, y = generate_mixed_table(seed)
    rules = tl.TreeClassifier().fit(X, y).rules().simplify(X, y)
    X_new = generate_scoring_table(seed)
    first_matches = np.argmax([rule.mask(X_new) for rule in rules], axis=0)
    probabilities = rules.predict_proba(X_new)
    assert not rules[-1].conditions
    np.testing.assert_array_equal(probabilities, [rules[index].probabilities for index in first_matches])
    np.testing.assert_array_equal(rules.predict(X_new), rules.classes_[probabilities.argmax(axis=1)])

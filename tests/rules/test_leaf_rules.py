"""The rules of a tree's leaves agree exactly with the tree."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy.stats import binomtest

import treelearn as tl
from tests.tables import generate_mixed_table, generate_scoring_table, ignore_unseen, parametrize_estimators, seeds


@ignore_unseen
@parametrize_estimators
@settings(max_examples=10)
@given(seed=seeds)
def test_masks_match_apply(create_estimator, seed):
    X, y = generate_mixed_table(seed, 60)
    model = create_estimator().fit(X, y)
    X_all = pd.concat([X, generate_scoring_table(seed)], ignore_index=True)
    terminal_nodes = model.apply(X_all)
    for rule in model.rules():
        np.testing.assert_array_equal(rule.mask(X_all), terminal_nodes == rule.number)


@given(seed=seeds)
def test_rule_text_as_pandas_query_matches_apply(seed):
    X, y = generate_mixed_table(seed, 60, with_missing=False)
    X = X[["real", "integer", "day"]]
    model = tl.TreeClassifier(pruning=None).fit(X, y)
    leaves = model.apply(X)
    for rule in model.rules():
        query = re.sub(r"(\d{4}-\d\d-\d\d)", r"'\1'", rule.text.replace("≤", "<=").replace(" = ", " == "))
        assert X.query(query).index.tolist() == np.flatnonzero(leaves == rule.number).tolist()


def test_conditions_are_merged_and_state_missing_values():
    X = pd.DataFrame({"tenure": [*range(1, 37), None]})
    model = tl.TreeClassifier(pruning=None).fit(X, ["a"] * 12 + ["b"] * 12 + ["a"] * 13)
    assert {rule.text for rule in model.rules()} == {"tenure ≤ 12", "12 < tenure ≤ 24", "tenure > 24 or missing"}


def assert_statistics_match_masks(rules, X, y, is_training):
    for rule, row in zip(rules, rules.to_frame().itertuples(), strict=True):
        covered_labels = y[rule.mask(X)]
        if covered_labels.empty:  # No test row reaches this leaf, so it has no rates.
            assert row.rows == 0
            continue
        is_correct = covered_labels == rule.label
        interval = binomtest((covered_labels == "yes").sum(), len(is_correct)).proportion_ci(method="wilson")
        assert row.rows == pytest.approx(len(covered_labels))
        assert row.support == pytest.approx(len(covered_labels) / len(y))
        assert row.confidence == pytest.approx(is_correct.mean())
        assert row.rate == pytest.approx((covered_labels == "yes").mean())
        assert row.lift == pytest.approx(row.expected_rate / (y == "yes").mean())
        assert row.ci_low <= row.expected_rate <= row.ci_high
        assert row.ci_low - 1e-9 <= interval.low < interval.high <= row.ci_high + 1e-9
        if not is_training:
            assert (row.expected_rate, row.ci_low, row.ci_high) == pytest.approx((row.rate, *interval))


def test_statistics_match_masks_on_training_and_test_rows(churn):
    X, y = churn
    rules = tl.TreeClassifier(class_weight="balanced", max_depth=5).fit(X[:3000], y[:3000]).rules()
    assert_statistics_match_masks(rules, X[:3000], y[:3000], is_training=True)
    assert_statistics_match_masks(rules.measure(X[3000:], y[3000:]), X[3000:], y[3000:], is_training=False)


def test_confidence_intervals_are_invariant_to_sampling_weight_scale(churn):
    unweighted_rules = tl.TreeClassifier(max_depth=1).fit(*churn).rules()
    weighted_rules = tl.TreeClassifier(max_depth=1).fit(*churn, 300).rules()
    for rules in (weighted_rules, unweighted_rules.measure(*churn, 300)):
        np.testing.assert_allclose(rules.to_frame()["ci_low"], unweighted_rules.to_frame()["ci_low"])


def test_class_weighted_probabilities_are_labeled_and_read_back(churn, churn_tree, tmp_path):
    X, y = churn
    model = tl.TreeClassifier(class_weight="balanced", max_depth=2).fit(X, y)
    rules = model.rules()
    rules.save(tmp_path / "rules.json")
    for text in map(str, (model.to_text(), rules, rules[0], rules.simplify(X, y), tl.load(tmp_path / "rules.json"))):
        assert text.count("(class-weighted probability ") == text.count("probability") > 0
    assert rules[:1].default.has_class_weights
    for predictor in (model, rules):
        assert "Class-weighted probability of yes: 50% → " in repr(predictor.explain(X.iloc[0], "yes"))
    parsed = tl.read_rules(str(rules), X, y)
    assert (parsed.predict(X) == model.predict(X)).all()
    assert "weighted" not in f"{parsed}{churn_tree.to_text()}{churn_tree.rules()}{churn_tree.explain(X.iloc[0])}"

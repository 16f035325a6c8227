"""``evaluate`` and ``segments`` of a rule list."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

import treelearn as tl

POLICY = "heavy: if total_day_minutes > 260 then yes\nif international_plan != no then yes"


def find_rule_numbers(X):
    return pd.Series(np.select([X["total_day_minutes"] > 260, X["international_plan"] != "no"], [0, 1], 2), X.index)


@pytest.fixture(scope="module")
def rules(churn, tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "rules.json"
    tl.read_rules(POLICY, churn[0][:3000], churn[1][:3000]).save(path)
    return tl.load(path)


def test_evaluate_matches_scikit_learn(rules, churn):
    X, y = churn[0][3000:], churn[1][3000:]
    weights = 1 + X["account_length"] % 3
    evaluation = rules.evaluate(X, y, weights, weight_type="frequency")
    assert evaluation.accuracy == pytest.approx(
        accuracy_score(y == "yes", find_rule_numbers(X) < 2, sample_weight=weights)
    )
    assert evaluation.auc == pytest.approx(roc_auc_score(y, rules.predict_proba(X)[:, 1], sample_weight=weights))
    assert evaluation.baseline == pytest.approx(np.average(y == "no", weights=weights))


def test_segments_match_pandas_and_detect_drift(rules, churn):
    X, y = churn[0][3000:], churn[1][3000:]
    weights, numbers = 1 + X["account_length"] % 3, find_rule_numbers(X)
    table = rules.segments(X, y, weights, weight_type="sampling")
    np.testing.assert_array_equal(table["rows"], weights.groupby(numbers).sum())
    np.testing.assert_allclose(table["rate"], (weights * (y == "yes")).groupby(numbers).sum() / table["rows"])
    np.testing.assert_allclose(table["train_share"], np.bincount(find_rule_numbers(churn[0][:3000])) / 3000)
    assert not table["changed"].any()

    unlabeled = rules.segments(X.assign(total_day_minutes=X["total_day_minutes"] + 30))
    assert unlabeled["rate"].isna().all()
    assert [rule.name for rule in rules[unlabeled["changed"]]] == ["heavy"]


def test_leaf_rules_give_the_results_of_their_tree(churn_tree, churn):
    X, y = churn[0][:1000], churn[1][:1000]
    assert str(churn_tree.rules().evaluate(X, y)) == str(churn_tree.evaluate(X, y))
    expected = churn_tree.segments(X, y).rename_axis("leaf")
    pd.testing.assert_frame_equal(churn_tree.rules().segments(X, y).sort_index(), expected)


def test_joined_lists_have_no_baseline_until_measured(rules, churn):
    joined = rules + tl.read_rules("if state = NJ then yes", *churn)
    with pytest.raises(ValueError, match="Call measure"):
        joined.segments(churn[0])
    assert joined.measure(*churn).segments(churn[0])["psi"].sum() == 0

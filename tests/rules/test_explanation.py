"""Explanations and counterfactuals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import treelearn as tl
from tests.tables import generate_mixed_table, generate_scoring_table, ignore_unseen, parametrize_estimators, seeds


@ignore_unseen
@parametrize_estimators
@settings(max_examples=15)
@given(seed=seeds)
def test_explanation_matches_prediction_and_counterfactual_changes_it(create_estimator, seed):
    model = create_estimator().fit(*generate_mixed_table(seed, 60))
    X = generate_scoring_table(seed).iloc[:3]
    for (_, row), label, probabilities in zip(X.iterrows(), model.predict(X), model.predict_proba(X), strict=True):
        explanation = model.explain(row)
        assert explanation.prediction == label
        assert explanation.probability == probabilities.max()
        if explanation.steps:
            assert explanation.steps[-1].probability == explanation.probability
        if explanation.flip:
            changed_row = pd.DataFrame([{**row, **explanation.flip.changes}])
            assert model.predict(changed_row)[0] == explanation.flip.prediction != label


def test_counterfactual_changes_fewest_columns():
    X = pd.DataFrame(np.indices((6, 6, 6)).reshape(3, -1).T, columns=["a", "b", "c"])
    y = ((X["a"] > 0) & (X["b"] > 0)) | (X["c"] > 4)
    model = tl.TreeClassifier(pruning=None).fit(X, y)
    assert model.explain({"a": 0, "b": 0, "c": 0}).flip.changes == {"c": 5}
    assert model.explain({"a": 0, "b": 3, "c": 1}).flip.changes == {"a": 1}


def test_explain_table_returns_one_reason_per_row(churn, churn_tree):
    X = churn[0].iloc[100:400]
    explanations = churn_tree.explain(X)
    text_by_leaf = {rule.number: rule.text for rule in churn_tree.rules()}
    assert explanations.index.equals(X.index)
    assert explanations["reason"].tolist() == [text_by_leaf[leaf] for leaf in churn_tree.apply(X)]
    np.testing.assert_array_equal(explanations["probability"], churn_tree.predict_proba(X).max(axis=1))


POLICY = """
if total_day_minutes > 260 and voice_mail_plan = yes then no
heavy: if total_day_minutes > 240 and state != CA then yes
if number_customer_service_calls > 3 and total_day_minutes + total_eve_minutes < 380 then yes
otherwise no
"""


def test_rule_list_explains_the_first_matching_rule(churn):
    X, y = churn
    rules = tl.read_rules(POLICY, X, y)
    table = rules.explain(X, "yes")
    np.testing.assert_array_equal(table["rule"], rules.apply(X))
    np.testing.assert_array_equal(table["probability"], rules.predict_proba(X)[:, 1])
    assert set(table["reason"][table["rule"] == 1]) == {"heavy: total_day_minutes > 240 and state ≠ CA"}
    for index, number in table.groupby("rule").head(4)["rule"].items():
        explanation = rules.explain(X.loc[index])
        assert (explanation.node, explanation.name) == (number, rules[number].name)
        assert (" and ".join(step.condition for step in explanation.steps) or "always") == rules[number].text
        changed_row = X.loc[[index]].assign(**explanation.flip.changes)
        assert rules.predict(changed_row)[0] == explanation.flip.prediction != explanation.prediction


def test_counterfactual_escapes_every_rule_of_the_predicted_class():
    X = pd.DataFrame({"a": np.arange(40) % 20, "b": np.arange(40) % 7})
    rules = tl.read_rules("if a > 10 then yes\nif b > 3 then yes\nif a > 5 then yes", X, np.where(X.a > 5, "yes", "no"))
    assert rules.explain({"a": 15, "b": 6}).flip.changes == {"a": 5, "b": 3}
    assert tl.read_rules("always yes", X, np.where(X.a > 5, "yes", "no")).explain({"a": 1, "b": 1}).flip is None


def test_counterfactual_values_of_written_bounds_are_short():
    X = pd.DataFrame({"hour": np.arange(24), "amount": np.arange(24) * 20.5})
    for condition, hour, amount, expected in [
        ("hour < 3", 2, 0, {"hour": 3}),
        ("hour < 3", 9, 0, {"hour": 2}),
        ("hour != 3", 9, 0, {"hour": 3}),
        ("hour != 3", 3, 0, {"hour": 4}),
        ("hour != 3 and hour != 4", 3, 0, {"hour": 5}),
        ("amount != 0", 0, 50, {"amount": 0}),
        ("amount >= 300", 0, 400, {"amount": 299.9}),
        ("amount >= 300", 0, 100, {"amount": 300}),
    ]:
        rules = tl.read_rules(f"if {condition} then yes\nelse no", X, np.where(X.hour > 5, "yes", "no"))
        assert rules.explain({"hour": hour, "amount": amount}).flip.changes == expected


def test_fractional_row_is_explained_as_an_average(churn):
    X, y = churn
    model = tl.TreeClassifier(missing="fractional", max_depth=1).fit(X[["total_day_minutes"]], y)
    with pytest.warns(tl.UnseenValueWarning):
        (step,) = model.explain(pd.Series({"total_day_minutes": np.nan})).steps
    assert step.condition == "its branches are averaged"

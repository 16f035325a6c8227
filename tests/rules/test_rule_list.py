"""Selecting, measuring, displaying and saving rule lists."""

import json

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import assert_agrees, run_in_duckdb, run_in_python
from tests.tables import create_markup_table, ignore_unseen
from treelearn.serialization.document import write_document


def test_filter_by_class_and_sort(churn_tree):
    frame = churn_tree.rules().for_class("yes").sort("lift").to_frame()
    assert set(frame["class"]) == {"yes"}
    assert frame["lift"].is_monotonic_decreasing
    assert len(frame) == (churn_tree.rules().to_frame()["class"] == "yes").sum()


def test_html_escapes_markup_and_text_has_one_line_per_rule():
    X, y = create_markup_table()
    model = tl.ID3Classifier().fit(X, y)
    assert "a&lt;b&gt;&amp;c" in model.rules()._repr_html_()
    assert "a&lt;b&gt;&amp;c" in model.explain(X.iloc[0])._repr_html_()
    assert len(str(model.rules()).splitlines()) == model.get_n_leaves()


def test_measure_warns_about_uncovered_rows():
    rules = tl.ID3Classifier().fit(pd.DataFrame({"x": list("pq")}), list("ab")).rules()
    with pytest.warns(tl.UnseenValueWarning, match="No rule covers 2 rows"):
        assert rules.measure(pd.DataFrame({"x": list("pqzz")}), list("abab")).to_frame()["support"].sum() == 0.5


def test_predict_warns_about_unseen_categories(churn):
    X, y = churn
    rules = tl.read_rules("if international_plan = yes then yes", X, y)
    with pytest.warns(tl.UnseenValueWarning, match="'international_plan' is 'maybe' in 3 row"):
        rules.predict(X[:3].assign(international_plan="maybe"))


@pytest.fixture(scope="module", params=["leaves", "search", "simplified"])
def churn_rules(request, churn, churn_tree):
    if request.param == "leaves":
        return churn_tree.rules()
    if request.param == "search":
        return tl.find_rules(*churn, "yes", 0.7)
    return churn_tree.rules().simplify(*churn)[:-1]


@ignore_unseen
@pytest.mark.parametrize("index", [slice(1, 4), slice(None, None, -1), [2, 0], slice(0, 0)], ids=str)
def test_selection_is_decision_list_with_recomputed_counts(index, churn_rules, churn, tmp_path):
    X, y = churn
    churn_rules.save(tmp_path / "rules.json")
    for selection in (churn_rules[index], tl.load(tmp_path / "rules.json")[index]):
        rules = [*selection, selection.default]
        first_matches = np.argmax([rule.mask(X) for rule in rules], axis=0)
        assert selection.apply(X).tolist() == [rules[match].number for match in first_matches]
        assert selection.predict(X).tolist() == [rules[match].label for match in first_matches]
        for rule_index, rule in enumerate(rules):
            assert rule.counts.tolist() == np.bincount(y[first_matches == rule_index] == "yes", minlength=2).tolist()
        assert str(selection.measure(X, y)) == str(selection)
        for engine in (run_in_duckdb, run_in_python):
            assert_agrees(engine, selection, X[:300])


def test_selection_keeps_default_rule_last_and_aligns_masks_by_rule_number(churn):
    X, y = churn
    text = "if total_day_minutes > 280 then yes\nif international_plan = no then no"
    rules = tl.read_rules(f"{text}\notherwise yes", X, y)
    assert (rules.for_class("yes").predict(X) == "yes").tolist() == (X["total_day_minutes"] > 280).tolist()
    assert [bool(rule.conditions) for rule in tl.read_rules(str(rules[::-1]), X, y)] == [True, True, False]
    reordered_mask = rules.to_frame().sort_values("rows")["rows"] > 4000
    assert [rule.text for rule in rules[reordered_mask]] == ["international_plan = no"]

    rules_without_default = tl.read_rules(text, X, y)
    measured_rules = rules_without_default.measure(X[y == "yes"], y[y == "yes"])
    assert (measured_rules[:].predict(X) == rules_without_default.predict(X)).all()


def test_minority_class_gets_rules_when_no_leaf_predicts_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((30_000, 3)), columns=list("abc"))
    is_high_risk = (X.a > 0.8) & (X.b > 0.8)
    y = np.where(rng.random(len(X)) < np.where(is_high_risk, 0.25, 0.01), "yes", "no")
    model = tl.TreeClassifier().fit(X, y)
    assert set(model.predict(X)) == {"no"}
    class_rules = model.rules().for_class("yes")
    for rules in (class_rules, model.rules().simplify(X, y), class_rules.simplify(X, y)):
        assert ((rules.predict(X) == "yes") == is_high_risk).mean() > 0.99
        assert "then yes (" in str(rules)


def test_save_preserves_costs(churn, tmp_path):
    rules = tl.TreeClassifier(costs={("yes", "no"): 10}).fit(*churn).rules()
    rules.save(tmp_path / "rules.json")
    assert str(tl.load(tmp_path / "rules.json")[:5]) == str(rules[:5])


@pytest.mark.parametrize(
    "invalid_fields",
    [{"decision": 2}, {"conditions": [[99, None, 1, [0], False]]}, {"conditions": [[0, None, None, [77], False]]}],
    ids=["class", "column", "category"],
)
def test_load_rejects_index_out_of_range(invalid_fields, churn_tree, tmp_path):
    churn_tree.rules().save(tmp_path / "rules.json")
    content = json.loads((tmp_path / "rules.json").read_text())["content"]
    content["rules"][0] |= invalid_fields
    write_document(tmp_path / "invalid.json", content)
    with pytest.raises(ValueError, match="not a valid"):
        tl.load(tmp_path / "invalid.json")

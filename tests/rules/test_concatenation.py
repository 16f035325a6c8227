"""Joining rule lists with ``+``, and the names that rules keep."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import SQL_ENGINES, assert_agrees, run_in_duckdb, run_in_python
from tests.export.interchange_engines import PMML_ENGINES, import_onnx_runtime
from tests.tables import MARKUP, ignore_unseen

pytestmark = ignore_unseen

POLICY = """
Heavy user: if total_day_minutes > 280 then yes  # note: if in doubt, keep it
if state != CA and number_customer_service_calls > 3 then yes
"O'Hara: \\"intl\\" <b>": else if international_plan = yes then yes
rest: otherwise no
"""
NAMES = ["Heavy user", None, 'O\'Hara: "intl" <b>', "rest"]


@pytest.fixture(scope="module")
def policy(churn):
    return tl.read_rules(POLICY, *churn)


def get_names(rules):
    return [rule.name for rule in rules]


def test_names_survive_selection_joining_printing_and_saving(policy, churn, tmp_path):
    assert get_names(policy) == NAMES
    assert get_names(policy[2:]) == NAMES[2:]
    assert get_names(policy[2:] + policy[:1]) == [NAMES[2], NAMES[0], "rest"]
    assert {rule.text: rule.name for rule in policy.sort("rows")} == {rule.text: rule.name for rule in policy}
    policy.save(tmp_path / "rules.json")
    assert get_names(tl.load(tmp_path / "rules.json")) == get_names(tl.read_rules(str(policy), *churn)) == NAMES
    assert policy.to_frame()["name"].dropna().tolist() == list(filter(None, NAMES))


def test_arbitrary_names_are_read_back():
    names = [*MARKUP, "if", "a: if b", "#1", " padded", "else x", "7"]
    X = pd.DataFrame({"x": np.arange(len(names))})
    text = "\n".join(
        f"{pd.Series([name]).to_json(orient='values')[1:-1]}: if x = {i} then a" for i, name in enumerate(names)
    )
    rules = tl.read_rules(text, X, np.where(X.x > 3, "a", "b"))
    assert get_names(tl.read_rules(str(rules), X, np.where(X.x > 3, "a", "b")))[:-1] == names


def run_named_python(rules, X):
    namespace = {}
    exec(rules.to_python("rule_name"), namespace)
    return [namespace["get_rule_name"](row) for row in X.to_dict("records")]


def run_named_onnx(rules, X):
    session = import_onnx_runtime().InferenceSession(rules.to_onnx())
    inputs = {i.name: X[i.name].to_numpy(float if "double" in i.type else object) for i in session.get_inputs()}
    return [name or None for name in session.run(["rule_name"], inputs)[0]]


@pytest.mark.parametrize("run", [*SQL_ENGINES, *PMML_ENGINES, run_named_python, run_named_onnx])
def test_exports_return_the_name_of_the_first_matching_rule(policy, churn, run):
    X = churn[0][:150]
    expected = [NAMES[number] for number in policy.apply(X)]
    assert set(expected) == set(NAMES)
    results = run(policy, X)
    if run in SQL_ENGINES or run in PMML_ENGINES:
        results = [row[-2 if run in SQL_ENGINES else -1] for row in results]
    assert [None if pd.isna(name) else name for name in results] == expected


def test_selections_of_one_list_are_recounted_when_joined(policy, churn_tree, churn):
    X, y = churn
    leaves = churn_tree.rules()
    for joined in (policy[2:] + policy[:2], leaves[3:6] + leaves[:4]):
        expected = pd.Series(joined.apply(X)).value_counts()
        assert joined.to_frame()["rows"].tolist() == expected[[rule.number for rule in joined]].tolist()
    assert len(joined) == 6


def test_splitting_and_joining_restores_the_probabilities(policy, churn):
    np.testing.assert_allclose((policy[:2] + policy[2:]).predict_proba(churn[0]), policy.predict_proba(churn[0]))


def test_selections_keep_the_written_default(churn):
    text = """allow: if state = CA then no
        block: if total_day_minutes > 280 then yes
        allow: if state = NJ then no
        otherwise no"""
    rules = tl.read_rules(text, *churn)
    assert [rule.text for rule in rules["allow"]] == ["state = CA", "state = NJ"]
    assert {selection.default.label for selection in (rules[:1], rules["allow"][1:], rules[:1] + rules[2:3])} == {"no"}
    assert rules.for_class("no").default.label == "yes"
    with pytest.raises(KeyError, match="Did you mean 'block'"):
        rules["blok"]


def test_lists_from_different_tables_keep_their_meaning(churn, tmp_path):
    X, y = churn
    is_early = X["state"] < "M"
    first = tl.read_rules("a: if state != CA and total_day_minutes > 300 then yes\nelse no", X[is_early], y[is_early])
    text = """if total_day_minutes + 2 * total_eve_minutes - 50 * [voice_mail_plan = yes] > 750 then yes
        b: if state in {NJ, TX} and international_plan = yes then yes"""
    second = tl.read_rules(text, X[~is_early].iloc[:, ::-1], y[~is_early])
    joined = first + second
    masks = [
        (X.state != "CA") & (X.total_day_minutes > 300),
        (X.total_day_minutes + 2 * X.total_eve_minutes - 50 * (X.voice_mail_plan == "yes")).round(6) > 750,
        X.state.isin(["NJ", "TX"]) & (X.international_plan == "yes"),
    ]
    expected = np.select(masks, [0, 1, 2], 3)
    joined.save(tmp_path / "joined.json")
    loaded = tl.load(tmp_path / "joined.json")
    assert loaded.apply(X).tolist() == tl.read_rules(str(joined), X, y).apply(X).tolist() == expected.tolist()
    assert get_names(loaded) == ["a", None, "b", None]
    assert loaded.to_frame()["rows"].isna().all()
    assert "uncounted" in str(loaded[1:])
    assert "nan" not in loaded.to_pmml() + loaded._repr_html_()
    with pytest.raises(ValueError, match="Call measure"):
        loaded.sort("lift")
    assert loaded.measure(X, y).to_frame()["rows"].tolist() == np.bincount(expected).tolist()
    for run in (run_in_duckdb, run_in_python):
        assert_agrees(run, loaded, X[:200])


def test_incompatible_lists_are_rejected(policy, churn):
    X, y = churn
    with pytest.raises(ValueError, match="different classes"):
        policy + tl.read_rules("if state = NJ then True", X, y == "yes")
    with pytest.raises(ValueError, match="'number_customer_service_calls' with different types"):
        policy + tl.read_rules("if number_customer_service_calls in {4, 5} then yes", X, y)


@pytest.mark.parametrize("is_first_weighted", [True, False])
def test_joined_list_has_the_class_weights_of_the_first(churn, tmp_path, is_first_weighted):
    plain_rules, weighted_rules = (
        tl.TreeClassifier(first_split="international_plan", max_depth=1, smoothing=None, class_weight=weights)
        .fit(*churn)
        .rules()
        for weights in (None, {"no": 1, "yes": 5})
    )
    first, second = (weighted_rules, plain_rules) if is_first_weighted else (plain_rules, weighted_rules)
    joined = first[:1] + second[1:]
    joined.save(tmp_path / "joined.json")
    for rules in (joined, joined[1:], tl.load(tmp_path / "joined.json")):
        assert {rule.has_class_weights for rule in [*rules, rules.default]} == {is_first_weighted}
        assert rules[-1].probabilities == pytest.approx(first[1].probabilities)
        assert rules[-1].label == second[1].label


def test_zero_class_weight_cannot_be_converted(policy, churn):
    rules = tl.TreeClassifier(max_depth=1, class_weight={"no": 0, "yes": 1}).fit(*churn).rules()
    with pytest.raises(ValueError, match="one of the weights is 0"):
        policy + rules

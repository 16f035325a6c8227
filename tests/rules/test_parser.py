"""Parsing rules from text with ``read_rules``."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies

import treelearn as tl
from tests.engines import assert_agrees, parametrize_engines, run_in_python
from tests.tables import (
    create_markup_table,
    generate_mixed_table,
    generate_scoring_table,
    ignore_unseen,
    parametrize_estimators,
    seeds,
)

pytestmark = ignore_unseen

AMBIGUOUS_NAMES = ["if", "a and b", "missing", "not in", "1 to 2", "- 3", "a - b", "1", "x/y", " a", "#", "is", "-"]
FUZZ_OPERANDS = "real integer string size day p M 3 -1e999 nan 2026-01-05"
FUZZ_OPERATORS = '<= > = != in not is missing or and + - * / ( ) { } [ ] , " "\\q"'
FUZZ_CONDITIONS = [
    "1 < integer - 2 * real <= 3",
    "( string not in { p , q } or missing )",
    "real + [ size > M ] is missing",
]

characters = strategies.characters(exclude_categories=["Cs"], min_codepoint=1)
names = strategies.text(characters, max_size=6) | strategies.sampled_from(AMBIGUOUS_NAMES)
fuzz_tokens = strategies.sampled_from(FUZZ_OPERANDS.split() + FUZZ_OPERATORS.split())


@parametrize_engines
def test_parsed_rules_match_masks_and_exports(run):
    X, y = generate_mixed_table(3, 150)
    X_new = generate_scoring_table(3)
    text = """
        if integer >= 3 and string != p and day < 2026-02-01 then class 0
        IF (real < 0 OR MISSING) AND size <= M THEN class 1  # Keywords are case-insensitive.
        if integer + 2 * [string in {p, q}] = 4 then class 0
        if string is missing then class 1"""
    rules = tl.read_rules(text, X, y)
    is_known = X_new["string"].isin(X["string"].dropna())
    expected_masks = [
        (X_new.integer >= 3) & X_new.string.notna() & (X_new.string != "p") & (X_new.day < "2026-02-01"),
        ~(X_new.real >= 0) & (X_new["size"] <= "M"),
        is_known & (X_new.integer + 2 * X_new.string.isin(["p", "q"]) == 4),
        X_new.string.isna(),
    ]
    assert [rule.mask(X_new).tolist() for rule in rules] == [mask.tolist() for mask in expected_masks]
    assert str(tl.read_rules(str(rules), X, y)) == str(rules)
    assert "integer ≥ 3" in str(rules)
    assert_agrees(run, rules, X_new)


def assert_text_round_trips(rules, X, y, X_test):
    parsed_rules = tl.read_rules(str(rules), X, y)
    assert parsed_rules.predict(X_test).tolist() == rules.predict(X_test).tolist()
    for rule, parsed_rule in zip(rules, parsed_rules[: len(rules)], strict=True):
        assert parsed_rule.mask(X_test).tolist() == rule.mask(X_test).tolist()
        assert parsed_rule.label == rule.label


@parametrize_estimators
@settings(max_examples=6)
@given(seed=seeds)
def test_tree_rules_round_trip(create_estimator, seed):
    X, y = generate_mixed_table(seed, 60)
    X_test = pd.concat([X, generate_scoring_table(seed)], ignore_index=True)
    assert_text_round_trips(create_estimator().fit(X, y).rules(), X, y, X_test)


@given(strategies.lists(names, min_size=8, max_size=8, unique=True))
def test_arbitrary_names_and_categories_round_trip(strings):
    category_codes = np.arange(60) % 3
    numbers = np.arange(60) // 3 % 4
    X = pd.DataFrame({strings[0]: pd.Categorical.from_codes(category_codes, strings[2:5]), strings[1]: numbers})
    y = pd.Series(np.array(strings[5:], object)[(category_codes + (numbers > 1)) % 3])
    assert_text_round_trips(tl.TreeClassifier(pruning=None).fit(X, y).rules(), X, y, X)


@pytest.mark.parametrize("model", [tl.C45Classifier(), tl.TreeClassifier(missing="fractional", pruning=None)], ids=repr)
@pytest.mark.parametrize("n_low", [30, 31])  # With 30, the fractional counts are integers.
def test_default_of_fractional_tree_round_trips(model, n_low):
    X = pd.DataFrame({"x": [1.5] * n_low + [2.5] * 30 + [np.nan] * 10})
    y = ["a"] * n_low + ["b"] * 30 + ["a"] * 2 + ["b"] * 8
    y[n_low : n_low + 6] = ["a"] * 6
    rules = model.fit(X, y).rules()
    assert str(rules).splitlines()[-1].startswith("otherwise a")
    assert_text_round_trips(rules, X, y, X)


def test_default_of_cost_sensitive_tree_round_trips():
    X, y = pd.DataFrame({"x": ["p"] * 80 + ["q"] * 20}), ["a"] * 80 + ["b"] * 20
    rules = tl.TreeClassifier(costs={("b", "a"): 10}).fit(X, y).rules()
    X_unseen = pd.DataFrame({"x": ["r"]})
    assert rules.predict(X_unseen).tolist() == ["b"]
    assert_text_round_trips(rules, X, y, X_unseen)
    np.testing.assert_allclose(tl.read_rules(str(rules), X, y).predict_proba(X_unseen), [[81 / 102, 21 / 102]])


@pytest.mark.parametrize(
    ("column", "root_split", "child_split", "expected_rules"),
    [
        ("x", {"cuts": [5]}, {"cuts": [6, 7]}, ["x ≤ 5", "x > 5"]),
        ("c", {"groups": [["p"], ["q", "r"]]}, {"groups": [["p"], ["q"], ["r"]]}, ["c = p", "c in {q, r}"]),
    ],
)
def test_unreachable_leaves_have_no_rule(column, root_split, child_split, expected_rules):
    X = pd.DataFrame({"x": np.arange(90) / 10, "c": list("pqr") * 30})
    y = X["x"] > 5
    editor = tl.TreeClassifier(max_depth=1).fit(X, y).edit(X, y)
    editor.split(editor.split(0, column, **root_split)[0], column, **child_split)
    rules = editor.model.rules()
    assert [rule.text for rule in rules] == expected_rules
    assert editor.model.to_text().count(f"{column} has no possible value") == 2
    assert_text_round_trips(rules, X, y, X.reindex(range(91)))


def test_markup_round_trips():
    X, y = create_markup_table()
    assert_text_round_trips(tl.ID3Classifier().fit(X, y).rules(), X, y, X)


def test_float32_thresholds_round_trip():
    X = pd.DataFrame({"x": np.arange(100, dtype=np.float32) / 10})
    y = X.index // 7 % 2
    assert_text_round_trips(tl.C45Classifier().fit(X, y).rules(), X, y, X)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("if total_day_minute > 5 then yes", "Did you mean 'total_day_minutes'"),
        ("if international_plan = yess then yes", "Did you mean 'yes'"),
        ("if account_length in {1, many} then yes", "no 'account_length' of 'many'"),
        ('if state = "" then yes', "no 'state' of ''"),
        ("if account_length > 5 then ys", "Did you mean 'yes'"),
        ("if account_length > five then yes", "'five' is not a number"),
        ("if account_length > 5 yes", "expected .*'then'"),
        ("if account_length > 5 or state = NJ then yes", "write two rules"),
        ("if state > NJ then yes", "no order"),
        ("if account_length > 9 and account_length < 3 then yes", "No value"),
        ("if total_day_calls > total_eve_calls then yes", "a - b > 0"),
        ('if "state = NJ then yes', "quote left open"),
    ],
)
def test_error_reports_line_number_and_cause(line, expected_message, churn):
    with pytest.raises(ValueError, match=f"Line 3: .*{expected_message}"):
        tl.read_rules(f"# Policy\nif state = CA then no\n{line}", *churn)


@given(strategies.data())
def test_fuzzed_rules_parse_or_raise_value_error(data):
    X, y = generate_mixed_table(0, 40)
    for condition in FUZZ_CONDITIONS:
        tokens = condition.split()
        for _ in range(data.draw(strategies.integers(1, 3))):
            start = data.draw(strategies.integers(0, len(tokens)))
            stop = start + data.draw(strategies.integers(0, 1))
            tokens[start:stop] = data.draw(strategies.lists(fuzz_tokens, max_size=1))
        try:
            rules = tl.read_rules(f"if {' '.join(tokens)} then class 1", X, y)
        except ValueError as error:
            assert str(error).startswith("Line 1: ")
        else:
            assert_text_round_trips(rules, X, y, X)
            assert_agrees(run_in_python, rules, X)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([0.5, 0.7], {}, "a"),
        ([0.6, 0.7], {"discretizer": [0.6]}, "a"),
        ([np.nextafter(np.float32(0.6), np.float32(0)), 0.6], {}, "b"),
    ],
)
def test_float32_value_at_a_threshold(values, options, expected):
    X, y = pd.DataFrame({"x": np.float32(values).repeat(20)}), np.repeat(["a", "b"], 20)
    model = tl.TreeClassifier(**options).fit(X, y)
    X_new = pd.DataFrame({"x": np.float32([0.6])})
    assert model.score(X, y) == 1
    assert model.predict(X_new)[0] == expected
    assert tl.read_rules(str(model.rules()), X, y).predict(X_new)[0] == expected

"""The rule search of ``find_rules``."""

import itertools

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import ignore_unseen, load_suite_table

pytestmark = ignore_unseen
ignore_empty_result = pytest.mark.filterwarnings("ignore:No rule was found")


def generate_table_with_planted_rules(n_rows, seed):
    """Return X, a noisy y, and the mask of the rows that one of three planted rules covers."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n_rows, 4)).round(3), columns=list("abcd"))
    X["shop"] = [f"s{code}" for code in rng.integers(400, size=n_rows)]
    X["plan"] = rng.choice(list("pqrst"), n_rows)
    X["c"] = X["c"].mask(rng.random(n_rows) < 0.03)
    is_covered = (X.a > 0.8) & (X.b <= 0.3) & X.plan.isin(["p", "s"])
    is_covered |= X.c.isna()
    is_covered |= X.shop.isin([f"s{code}" for code in range(8)])
    return X, pd.Series(rng.random(n_rows) < np.where(is_covered, 0.96, 0.04)), is_covered


def test_planted_rules_are_recovered_and_generalize():
    X, y, _ = generate_table_with_planted_rules(20_000, 0)
    X_test, y_test, is_covered = generate_table_with_planted_rules(20_000, 1)
    rules = tl.find_rules(X, y, True)
    assert len(rules) == 3
    assert "c is missing" in [rule.text for rule in rules]
    assert (rules.predict(X_test) == is_covered).mean() > 0.995
    test_statistics = rules.measure(X_test, y_test).to_frame()
    assert (test_statistics["confidence"] > 0.9).all()
    assert (test_statistics["confidence"] > test_statistics["probability"] - 0.03).all()


def test_single_condition_matches_brute_force():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(30, size=(4000, 3)), columns=list("abc"))
    y = rng.random(4000) < np.where((X.b < 7) | (X.a > 25), 1, 0.05)
    masks = [mask for name, cut in itertools.product(X, range(30)) for mask in (X[name] <= cut, X[name] > cut)]
    precise_masks = [mask for mask in masks if mask.any() and y[mask].mean() >= 0.95]
    expected = max(precise_masks, key=lambda mask: y[mask].sum())
    assert tl.find_rules(X, y, True, 0.95, max_conditions=1)[0].mask(X).equals(expected.rename(None))


def test_cumulative_precision_and_recall_match_masks(churn):
    X, y = churn
    rules = tl.find_rules(X, y, "yes", 0.8, 0.01, 2)
    assert len(rules) > 1
    is_covered = np.zeros(len(y), bool)
    for rule, row in zip(rules, rules.to_frame().itertuples(), strict=True):
        mask = rule.mask(X)
        is_newly_covered = mask & ~is_covered
        is_covered = mask | is_covered
        assert len(rule.conditions) <= 2
        assert is_newly_covered.sum() == row.rows >= 12
        assert mask.sum() >= 50
        assert 0.8 <= row.probability < row.confidence == pytest.approx((y[is_newly_covered] == "yes").mean())
        assert row.running_precision == pytest.approx((y[is_covered] == "yes").mean())
        assert row.running_recall == pytest.approx(is_covered[y == "yes"].mean())


@ignore_empty_result
def test_noise_yields_no_rules_even_with_duplicate_rows():
    rule_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.random((500, 10))
        y = rng.random(500) < 0.4
        rule_count += len(tl.find_rules(X, y, True, 0.6))
        rule_count += len(tl.find_rules(X.repeat(4, axis=0), y.repeat(4), True, 0.6))
    assert rule_count <= 2
    assert not tl.find_rules(X, y, True).predict(X).any()


def test_held_out_precision_and_recall_on_hmeq():
    X, y, X_test, y_test = load_suite_table("hmeq")
    last_rule = tl.find_rules(X, y, 1).measure(X_test, y_test).to_frame().iloc[-1]
    assert last_rule["running_precision"] > 0.88
    assert last_rule["running_recall"] > 0.15


def test_estimated_probability_does_not_exceed_training_precision():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x": rng.normal(size=3000), "z": rng.normal(size=3000)})
        X["x"] = X["x"].mask(X["z"] > 0, X["x"].abs() + 5).mask(rng.random(3000) < 0.15)
        y = (X["z"] > 0) & X["x"].isna() | (X["z"] <= 0) & (X["x"] < 0.5) & (rng.random(3000) < 0.5)
        statistics = tl.find_rules(X, y, True).to_frame()
        assert len(statistics) > 0
        assert (statistics["confidence"] >= statistics["probability"]).all()


@ignore_empty_result
def test_group_counts_as_one_observation():
    groups = np.append(np.arange(3000), np.arange(5).repeat(100))
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.random((3000, 5))[groups]
        y = (rng.random(3000) < 0.3)[groups]
        assert len(tl.find_rules(X + rng.normal(0, 1e-6, X.shape), y, True, groups=groups)) == 0


@pytest.fixture(scope="module")
def fraud():
    """A table in which one two-condition rule determines a class of 0.25% of the rows."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.lognormal(4, 1, 150_000).round(2), "hour": rng.integers(24, size=150_000)})
    return X, (X.amount > 430) & (X.hour < 3)


def test_default_coverage_admits_a_rule_for_a_rare_class(fraud):
    X, y = fraud
    (rule,) = tl.find_rules(X, y)
    assert y.mean() < 0.0025
    assert rule.mask(X).equals(y)


@pytest.mark.parametrize(
    ("arguments", "noise", "expected"),
    [
        ({"min_coverage": 0.01}, 0, r"\. Lower min_coverage .* from 0.01 to 0.002 to admit"),
        ({"max_conditions": 1}, 0, r"\. Raise max_conditions .* from 1 to 2 to admit"),
        ({}, 0.5, r"\. Lower min_precision .* from 0.9 to 0.\d+ to admit"),
        ({"min_coverage": 0.9}, 0.5, "Lower min_precision .* and min_coverage"),
    ],
)
def test_empty_result_names_the_constraint(fraud, arguments, noise, expected):
    X, y = fraud[0][:40_000], fraud[1][:40_000]
    with pytest.warns(UserWarning, match=expected):
        assert not tl.find_rules(X, y & (np.random.default_rng(1).random(len(y)) >= noise), **arguments)


def test_empty_result_on_noise_blames_no_constraint(fraud):
    with pytest.warns(UserWarning, match="class 'True'. No rule is statistically significant"):
        tl.find_rules(fraud[0][:2000], np.random.default_rng(1).random(2000) < 0.2)


def test_conditions_use_only_the_bins_of_a_discretizer():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(3000) * 100, "z": rng.random(3000), "c": rng.choice(list("pqrs"), 3000)})
    y = (X.x > 48) & (X.x <= 81) & X.c.isin(["p", "r"]) | (X.z > 0.98)
    bins = tl.Discretizer({"x": [20, 50.5, 80], "c": [["p", "r"], ["q", "s"]]}).fit(X, y)
    weights = rng.integers(1, 4, len(X))
    (rule,) = tl.find_rules(X, y, True, discretizer=bins, sample_weight=weights, weight_type="frequency")
    expected = (X.x > 50.5) & (X.x <= 80) & X.c.isin(["p", "r"])
    assert rule.mask(X).equals(expected)
    assert rule.counts.tolist() == [0, weights[expected].sum()]
    with pytest.raises(TypeError, match="fitted Discretizer"):
        tl.find_rules(X, y, discretizer="mdlp")


def test_discretized_binary_column_is_printed_as_an_equality():
    X = pd.DataFrame({"flag": np.arange(400) % 2})
    (rule,) = tl.find_rules(X, X.flag, 1, discretizer=tl.Discretizer().fit(X, X.flag))
    assert rule.text == "flag = 1"


@pytest.mark.parametrize("column_type", ["number", "category", "missing"])
def test_rule_is_found_if_its_conditions_alone_lower_the_rate(column_type):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(100, size=(4000, 10)), columns=list("abcdefghij"))
    first, second = X.a >= 83, X.b < 17
    expected = first & second
    y = expected | (rng.random(4000) < np.where(first | second, 0.02, 0.2 + X.iloc[:, 2:].mean(axis=1) / 200))
    if column_type == "category":
        X = X.assign(a=np.where(first, "p", rng.choice(list("qrs"), 4000)), b=np.where(second, "p", "q"))
    elif column_type == "missing":
        X = X.assign(a=X.c.mask(first), b=X.d.mask(second))
    (rule,) = tl.find_rules(X, y, True)
    assert rule.mask(X).equals(expected)
    with pytest.warns(UserWarning, match="Raise max_conditions .* from 1 to 2"):
        tl.find_rules(X, y, True, max_conditions=1)


def test_unfitted_discretizer_is_rejected(churn):
    with pytest.raises(ValueError, match="Call its fit method before find_rules"):
        tl.find_rules(*churn, discretizer=tl.Discretizer())

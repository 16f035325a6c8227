"""Abbreviations in displayed conditions."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import fit_on_backend, ignore_unseen, parametrize_backends
from treelearn.model.formatting import format_p_value


def fit_service_tree(repeat_count):
    """Fit a tree in which the category "none" of ``backup`` cannot reach the split on that column."""
    rows = [("off", "none", "a")] * 4 + [("on", "yes", "b")] * 3 + [("on", "no", "c")] * 2
    X = pd.DataFrame(rows * repeat_count, columns=["internet", "backup", "y"])
    y = X.pop("y")
    return tl.TreeClassifier(steering={"split": "internet"}, pruning=None, min_samples_leaf=1).fit(X, y), X, y


def test_category_without_rows_at_a_large_node_is_omitted_but_still_routed():
    model, X, y = fit_service_tree(40)
    rules = model.rules()
    assert "none" not in model.to_text() + " ".join(rules.to_frame()["rule"])
    assert "none, yes" not in model.to_dot()
    X_new = pd.DataFrame({"internet": ["on"], "backup": ["none"]})
    for predictor in (model, rules, tl.read_rules(str(rules), X, y)):
        np.testing.assert_array_equal(predictor.predict(X_new), ["b"])
    assert model.explain(X_new.iloc[0]).steps[-1].condition == "backup in {none, yes}"


def test_category_without_rows_at_a_small_node_is_displayed():
    assert "backup in {none, yes}" in fit_service_tree(5)[0].to_text()
    assert "none, yes" in fit_service_tree(5)[0].to_dot()


@ignore_unseen
@parametrize_backends
def test_binary_column_is_printed_as_an_equality_and_read_back(n_partitions, tmp_path):
    X = pd.DataFrame({"flag": np.arange(120) % 2, "calls": np.arange(120) % 3})
    y = (2 * X["flag"] + (X["calls"] > 0)).map("abcd".__getitem__)
    fit_on_backend(tl.TreeClassifier(pruning=None), X, y, n_partitions).save(tmp_path / "tree.json")
    model = tl.load(tmp_path / "tree.json")
    assert set(model.get_node_table()["condition"].dropna()) == {"flag = 0", "flag = 1", "calls ≤ 0", "calls > 0"}
    assert "flag ≠ 0" in str(model.rules())
    X_new = pd.DataFrame({"flag": [0, 0.5, 1, 2], "calls": 0})
    assert tl.read_rules(str(model.rules()), X, y).predict(X_new).tolist() == model.predict(X_new).tolist()
    assert "flag is 2: flag > 0" in str(model.explain(X_new.iloc[3]))


@pytest.mark.parametrize(
    ("condition", "expected"), [("flag > 0", [1, 2]), ("flag = 1", [1]), ("flag ≠ 1", [-1, 0, 2]), ("flag = 0", [0])]
)
def test_written_conditions_on_a_binary_column_are_literal(condition, expected):
    (rule,) = tl.read_rules(f"if {condition} then b", pd.DataFrame({"flag": [0, 1]}), ["a", "b"])
    X_new = pd.DataFrame({"flag": [-1, 0, 1, 2]})
    assert rule.text == condition
    assert X_new["flag"][rule.mask(X_new)].tolist() == expected


def test_extreme_p_values_are_bounds():
    expected = ["p < 0.001", "p = 0.001", "p = 0.999", "p > 0.999", "p > 0.999"]
    assert list(map(format_p_value, [0, 0.001, 0.999, 0.9996, 1])) == expected

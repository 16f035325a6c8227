"""Duplicate rows, sample weights and frequency tables: their effect on the tree and on cross-validation."""

import re

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import generate_threshold_table
from tests.tables import fit_on_backend, ignore_unseen, parametrize_backends
from treelearn.cli.main import run_command

pytestmark = ignore_unseen
parametrize_weight_types = pytest.mark.parametrize("weight_type", ["oversampled", "survey", "bootstrap"])


def read_report_accuracy(path):
    return float(re.search(r"right <b>([\d.]+)%", path.read_text("utf-8"))[1]) / 100


def get_rule_texts(model):
    return [rule.text for rule in model.rules()]


def compute_cv_accuracy(model, X, y, sample_weight=None):
    return model._cross_validate(X, y, sample_weight, None).compute_metrics()["accuracy"]["tree"]


def generate_bootstrap_weights(rng, n_rows):
    return np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)


def generate_low_cardinality_table(n_rows):
    """Dependent columns with 36 patterns, and a weak signal that is significant only if duplicates count."""
    rng = np.random.default_rng(0)
    city = rng.integers(12, size=n_rows)
    plan = rng.integers(3, size=n_rows)
    y = rng.random(n_rows) < 0.3 + 0.15 * (city % 3 == 0) + 0.3 * (plan == 1)
    return pd.DataFrame({"city": [f"c{code}" for code in city], "size": np.sqrt(city + 2), "plan": plan, "y": y})


def generate_census_table(seed):
    """Three columns in which independent rows are often equal, and a weak signal."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(40, 10, 2000).round()})
    X["job"] = [f"j{code}" for code in rng.geometric(0.25, 2000).clip(1, 12)]
    X["married"] = X["age"] + rng.normal(0, 10, 2000) > 38
    return X, pd.Series(rng.random(2000) < 0.12 + 0.2 * (X["age"] > 55))


@parametrize_backends
@pytest.mark.parametrize("n_columns", [1, 4])
@pytest.mark.parametrize("decimals", [2, 9])
def test_replicated_table_gives_same_tree(n_columns, decimals, n_partitions):
    X, y = generate_threshold_table(300, n_columns)
    X = X.round(decimals)
    model = fit_on_backend(tl.TreeClassifier(), pd.concat([X] * 3), pd.concat([y] * 3), n_partitions)
    assert model.get_n_leaves() == 2
    assert get_rule_texts(model) == get_rule_texts(tl.TreeClassifier().fit(X, y))


def test_replicated_table_gives_same_cv_accuracy(run_fit):
    table = pd.concat(generate_threshold_table(300), axis=1)
    expected = run_fit(table)["scores"]["accuracy"]
    assert run_fit(pd.concat([table] * 3))["scores"]["accuracy"] == expected == pytest.approx(0.74, abs=0.04)


@parametrize_backends
@parametrize_weight_types
def test_integer_and_near_integer_weights_give_same_tree(weight_type, n_partitions):
    X, y = generate_threshold_table(3000)
    rng = np.random.default_rng(1)
    weights = {
        "oversampled": 1 + y.to_numpy(),
        "survey": rng.integers(500, 3000, len(y)),
        "bootstrap": generate_bootstrap_weights(rng, len(y)),
    }[weight_type]
    model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, pd.Series(weights))
    perturbed_model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, pd.Series(weights * 1.00005))
    assert get_rule_texts(model) == get_rule_texts(perturbed_model)
    assert model.get_n_leaves() <= 3


@parametrize_backends
@pytest.mark.parametrize("n_levels", [3, 10**9])
def test_noise_with_large_fractional_weights_gives_one_leaf(n_levels, n_partitions):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.integers(n_levels, size=(2000, 4)) / n_levels).add_prefix("x")
        y = pd.Series(rng.random(len(X)) < 0.4)
        weights = pd.Series(rng.uniform(500, 3000, len(X)))
        assert fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, weights).get_n_leaves() == 1


def test_noise_with_skewed_weights_gives_one_leaf():
    leaf_counts = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        weights = np.ceil(rng.lognormal(6, 1.5, 2000)) + seed % 2 / 1000
        model = tl.TreeClassifier().fit(rng.random((2000, 5)), rng.random(2000) < 0.4, weights)
        leaf_counts.append(model.get_n_leaves())
    assert sum(leaf_count > 1 for leaf_count in leaf_counts) <= 2


@pytest.mark.parametrize("n_rows", [3000, 300_000])
def test_frequency_table_equals_raw_table(n_rows, run_fit):
    table = generate_low_cardinality_table(n_rows)
    output = run_fit(table.value_counts().reset_index(), "--weight", "count")
    expected = run_fit(table)
    assert output["tree"] == expected["tree"]
    assert output["scores"] | {"basis": None} == expected["scores"] | {"basis": None}
    assert output["weight_type"] == "frequency"
    assert output["leaves"] >= 3
    assert fit_on_backend(tl.TreeClassifier(), table.drop(columns="y"), table["y"], 3).to_text() == output["tree"]


def test_non_integer_counts_are_frequency_weights():
    counts = generate_low_cardinality_table(30_000).value_counts().reset_index()
    assert tl.TreeClassifier().fit(counts.iloc[:, :3], counts["y"], counts["count"] * 1.37).get_n_leaves() >= 6


def test_score_and_report_use_frequency_weights(run_fit, tmp_path):
    table = pd.DataFrame({"x": list("aabbccdd"), "y": list("pq") * 4, "count": [950, 50, 50, 950] * 2})
    assert run_fit(table, "--weight", "count")["scores"]["accuracy"] == 0.95
    model_path = tmp_path / "model.json"
    report_path = tmp_path / "report.html"
    assert run_command(["report", str(model_path), str(tmp_path / "table.csv"), "-o", str(report_path)]) == 0
    assert read_report_accuracy(report_path) == 0.95
    model = tl.load(model_path)
    model.report(report_path, table[["x"]], table["y"], sample_weight=table["count"], held_out=True)
    assert read_report_accuracy(report_path) == 0.95
    with pytest.raises(ValueError, match="fitted with weights"):
        model.report(report_path, table[["x"]], table["y"])


def test_report_scores_fitted_tree_not_current_parameters(churn, tmp_path):
    model = tl.TreeClassifier().fit(*churn).prune(2).set_params(max_depth=9)
    model.save(tmp_path / "model.json")
    for estimator in (model, tl.load(tmp_path / "model.json")):
        estimator.report(tmp_path / "report.html", *churn)
        assert read_report_accuracy(tmp_path / "report.html") == pytest.approx(model.score(*churn), abs=0.01)


def test_frequent_pattern_does_not_mask_signal_in_other_rows():
    X, y = generate_threshold_table(1000)
    X = pd.concat([X, pd.DataFrame(-1.0, range(20_000), X.columns)])
    y = np.append(y, [True] * 20_000)
    model = tl.TreeClassifier().fit(X, y)
    assert (model.predict(X[:1000]) == (X["x0"][:1000] > 0.5)).mean() > 0.95
    assert compute_cv_accuracy(model, X, y) > 0.98


@parametrize_weight_types
def test_copies_among_independent_duplicates_do_not_leak(weight_type):
    for seed in range(4):
        X, y = generate_census_table(seed)
        rng = np.random.default_rng(seed)
        weights = {
            "bootstrap": generate_bootstrap_weights(rng, len(y)),
            "oversampled": 1 + 2 * y,
            "survey": rng.integers(500, 3000, len(y)),
        }[weight_type]
        assert tl.TreeClassifier().fit(X, y, weights).get_n_leaves() < 20


def test_oversampled_rows_are_not_frequent_patterns():
    X, _ = generate_threshold_table(2020)
    y = np.arange(2020) < 20
    weights = 1 + 99 * y
    assert compute_cv_accuracy(tl.TreeClassifier().fit(X, y, weights), X, y, weights) < 0.65
    assert tl.TreeClassifier().fit(X[:50], X.index[:50] % 2, 10).get_n_leaves() == 1

"""Expected rates and their intervals, on simulated tables whose true rates are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import treelearn as tl


def simulate_table(row_count, slope, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 8))
    rates = expit(slope * (X[:, 0] + 0.5 * X[:, 1]) - 1)
    return X, rng.random(row_count) < rates, rates


@pytest.mark.parametrize("slope", [0, 1], ids=["noise", "signal"])
def test_correction_reduces_error_and_restores_coverage(slope):
    X_new, _, true_rates = simulate_table(30_000, slope, 100)
    tables = []
    for seed in range(15):
        model = tl.TreeClassifier(pruning=None, max_depth=3).fit(*simulate_table(500, slope, seed)[:2])
        truth = pd.Series(true_rates, name="truth").groupby(model.apply(X_new)).mean()
        tables.append(model.get_node_table(target_class=True).join(truth, how="inner"))
    leaves = pd.concat(tables)
    errors = leaves[["rate", "expected_rate"]].sub(leaves["truth"], axis=0).pow(2).mean()
    assert errors["expected_rate"] < 0.5 * errors["rate"]
    assert leaves["truth"].between(leaves["ci_low"], leaves["ci_high"]).mean() >= 0.9
    assert np.average(leaves["ci_high"] - leaves["ci_low"], weights=leaves["weight"]) < 0.25


def test_strong_split_is_barely_corrected():
    X, _, _ = simulate_table(5000, 0, 0)
    table = tl.TreeClassifier().fit(X, X[:, 0] > 1).get_node_table()
    np.testing.assert_allclose(table["expected_rate"], table["rate"], atol=0.005)
    assert table["ci_high"].max() == pytest.approx(1)


def test_larger_search_is_corrected_more():
    flag = np.repeat([0, 1], 50)
    y = np.r_[np.arange(50) < 10, np.arange(50) < 35]
    narrow, wide = (
        tl.TreeClassifier(pruning=None, max_depth=1).fit(np.tile(flag[:, None], width), y).get_node_table()
        for width in (1, 200)
    )
    assert 0.45 < wide["expected_rate"][2] < narrow["expected_rate"][2] < narrow["rate"][2] == wide["rate"][2] == 0.7


def test_refreshed_counts_are_not_corrected_for_selection():
    model = tl.TreeClassifier(pruning=None, max_depth=2, min_samples_leaf=100).fit(*simulate_table(1000, 0, 0)[:2])
    table = model.refresh(*simulate_table(2000, 0, 1)[:2]).get_node_table()
    np.testing.assert_allclose(table["expected_rate"], table["rate"], atol=5e-4)


def test_class_weights_do_not_inflate_expected_rates(churn):
    table = tl.TreeClassifier(class_weight="balanced", max_leaf_nodes=8).fit(*churn).get_node_table().query("is_leaf")
    assert np.average(table["expected_rate"], weights=table["weight"]) == pytest.approx(707 / 5000, abs=0.002)


@pytest.mark.parametrize("omitted_row_count", [0, 5])
def test_training_rows_keep_the_correction(omitted_row_count):
    X, y, _ = simulate_table(300, 0, 0)
    model = tl.TreeClassifier(pruning=None, max_depth=3).fit(X, y)
    rows = X[omitted_row_count:], y[omitted_row_count:]
    table = model.get_node_table()
    assert (table["rate"] - table["expected_rate"]).abs().max() > 0.2
    np.testing.assert_allclose(model.get_node_table(*rows)["expected_rate"], table["expected_rate"])
    np.testing.assert_allclose(model.refresh(*rows).get_node_table()["expected_rate"], table["expected_rate"], atol=0.1)


def test_many_separable_classes_are_not_overcorrected():
    rng = np.random.default_rng(0)
    y = rng.integers(20, size=6000)
    X = 3 * rng.normal(size=(20, 6))[y] + rng.normal(size=(6000, 6))
    model = tl.TreeClassifier().fit(X[:600], y[:600])
    assert model.explain(X[600:])["expected_rate"].mean() == pytest.approx(model.score(X[600:], y[600:]), abs=0.04)


def test_many_classes_on_noise_are_corrected():
    rng = np.random.default_rng(0)
    model = tl.TreeClassifier(pruning=None, max_depth=4).fit(rng.normal(size=(600, 6)), rng.integers(10, size=600))
    biases = model.explain(rng.normal(size=(2000, 6)))[["expected_rate", "probability"]].mean() - 0.1
    assert 0 < biases["expected_rate"] < 0.75 * biases["probability"]


def test_intervals_cover_the_rates_of_an_unpruned_tree_on_many_random_classes():
    rng = np.random.default_rng(0)
    model = tl.TreeClassifier(pruning=None).fit(rng.normal(size=(1500, 8)), rng.integers(26, size=1500))
    leaves = pd.concat(model.get_node_table(target_class=k).query("is_leaf and prediction == @k") for k in range(6))
    assert (leaves["ci_low"] <= 1 / 26).mean() > 0.95
    assert leaves["expected_rate"].mean() < 0.15

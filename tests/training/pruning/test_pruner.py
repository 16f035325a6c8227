"""The default pruning removes noise, and keeps deterministic rules and rare classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import treelearn as tl
from tests.tables import fit_on_backend, generate_mixed_table, ignore_unseen, load_suite_table, parametrize_backends


@pytest.mark.parametrize(("n_rows", "n_tables"), [(150, 100), (2_000, 20), (40_000, 6)])
def test_random_labels_give_single_leaf(n_rows, n_tables):
    false_positive_counts = {None: 0, 8: 0}  # By max_leaf_nodes.
    for seed in range(n_tables):
        X, _ = generate_mixed_table(seed, n_rows)
        y = np.random.default_rng(seed + 99).random(n_rows) < (0.05 if seed % 2 else 0.5)
        for max_leaves in false_positive_counts:
            model = tl.TreeClassifier(max_leaf_nodes=max_leaves).fit(X, y)
            false_positive_counts[max_leaves] += model.get_n_leaves() > 1
    assert max(false_positive_counts.values()) <= n_tables // 20  # A significance level of 5%.


@pytest.mark.parametrize("positive_rate", [0.01, 0.05])
def test_rare_class_is_ranked_when_no_leaf_predicts_it(positive_rate):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 10))
    y = rng.random(len(X)) < positive_rate * np.exp(0.7 * X[:, 0] - 0.25).clip(max=5)
    model = tl.TreeClassifier().fit(X[:10_000], y[:10_000])
    assert not model.predict(X).any()
    assert roc_auc_score(y[10_000:], model.predict_proba(X[10_000:])[:, 1]) > 0.6


@ignore_unseen
def test_deterministic_rules_are_not_pruned():
    X, y, X_test, y_test = load_suite_table("shuttle")
    assert recall_score(y_test, tl.TreeClassifier().fit(X, y).predict(X_test), average=None).min() >= 0.5
    X, y, X_test, y_test = load_suite_table("mushroom")
    assert tl.TreeClassifier().fit(X, y).score(X_test, y_test) == 1


def test_rare_class_auc_is_at_least_that_of_eight_leaves():
    X, y, X_test, y_test = load_suite_table("bank-marketing")
    rare_class = y.value_counts().idxmin()
    is_sampled = (y != rare_class) | (np.random.default_rng(0).random(len(y)) < 0.154)

    def compute_auc(max_leaves):
        model = tl.TreeClassifier(max_leaf_nodes=max_leaves).fit(X[is_sampled], y[is_sampled])
        class_index = list(model.classes_).index(rare_class)
        return roc_auc_score(y_test == rare_class, model.predict_proba(X_test)[:, class_index])

    assert compute_auc(None) >= max(compute_auc(8), 0.71)


@pytest.mark.parametrize("max_leaves", [None, 7, 16])
def test_churn_tree_does_not_split_on_state(churn, max_leaves):
    model = tl.TreeClassifier(max_leaf_nodes=max_leaves).fit(*churn)
    assert not model.columns_.loc["state", "used"]


def test_random_columns_route_few_rows_of_an_imbalanced_table():
    X, y, _, _ = load_suite_table("sick")
    rng = np.random.default_rng(0)

    def append_noise():
        return X.assign(
            **{f"noise_{k}": rng.integers(k, size=len(X)).astype(str).astype(object) + "x" for k in (3, 12)}
        )

    for _ in range(3):
        training = append_noise()
        model = tl.TreeClassifier().fit(training, y)
        assert np.mean(model.apply(training) != model.apply(append_noise())) < 0.02


def test_leaf_count_depends_little_on_random_state():
    X, y, _, _ = load_suite_table("churn-telco")
    leaf_counts = [tl.TreeClassifier(random_state=seed).fit(X, y).get_n_leaves() for seed in range(5)]
    assert max(leaf_counts) <= 2 * min(leaf_counts)


def test_small_noisy_table_gives_small_tree():
    leaf_counts = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(80, 3))
        y = rng.random(len(X)) < np.where(X[:, 0] > 0.5, 0.55, 0.07)
        leaf_counts.append(tl.TreeClassifier().fit(X, y).get_n_leaves())
    assert 2 <= np.median(leaf_counts) <= 4


@parametrize_backends
@pytest.mark.parametrize("categorical_split", ["subset", "multiway"])
def test_global_cuts_on_noise_give_single_leaf(categorical_split, n_partitions):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(350, 6))).add_prefix("x")
        model = tl.TreeClassifier(discretizer="chimerge", discretize="global", categorical_split=categorical_split)
        assert fit_on_backend(model, X, pd.Series(rng.random(350) < 0.5), n_partitions).get_n_leaves() == 1


def test_global_cuts_keep_an_interaction():
    X = np.random.default_rng(0).integers(4, size=(2000, 4)).astype(float)
    y = (X[:, 0] > 1) ^ (X[:, 1] > 1)
    model = tl.TreeClassifier(discretizer=lambda values, counts: values[:-1], discretize="global").fit(X, y)
    assert model.get_n_leaves() == 4
    assert model.score(X, y) == 1


def test_churn_tree_isolates_few_rows_only_by_strong_splits(churn):
    table = tl.TreeClassifier().fit(*churn).get_node_table()
    assert "area_code" not in set(table["column"])
    assert table["row_count"].min() > 3


@pytest.mark.parametrize("n_rows", [25, 30])
def test_small_table_of_random_flags_rarely_splits(n_rows):
    rng = np.random.default_rng(0)
    models = (
        tl.TreeClassifier().fit(rng.integers(2, size=(n_rows, 6)), rng.integers(2, size=n_rows)) for _ in range(30)
    )
    assert sum(model.get_n_leaves() > 1 for model in models) <= (6 if n_rows < 30 else 3)


@pytest.mark.parametrize("shape", [(2, 2), (2, 3, 4), (3, 3, 3)], ids=str)
def test_equality_is_learned_from_a_small_truth_table(shape):
    X = np.indices(shape).reshape(len(shape), -1).T
    y = X[:, 0] == X[:, 1]
    assert tl.TreeClassifier().fit(X, y).score(X, y) == 1


@parametrize_backends
def test_two_classes_get_no_insignificant_split_of_a_few_rows(n_partitions):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(6000, 3)).round(1)).add_prefix("x").assign(calls=rng.poisson(1.5, 6000))
    y = pd.Series(np.sin(3 * X["x0"]) * np.sin(3 * X["x1"]) + 0.1 * X["calls"] > rng.logistic(0, 0.1, 6000))
    model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions)
    nodes = model.get_node_table()
    assert model.get_n_leaves() > 30
    assert (nodes["p_value"][nodes.query("row_count < 5")["parent"]] < 0.05).all()
    assert nodes["row_count"].tolist() == model.get_node_table(X, y)["row_count"].tolist()


def test_single_row_in_a_large_pure_node_gets_no_leaf():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=4000), "flag": np.arange(4000) == 0})
    X.loc[0, "x"] = 1.0
    y = X["flag"] | ((X["x"] < 0) & (rng.random(4000) < 0.1))
    assert tl.TreeClassifier().fit(X, y).get_node_table()["row_count"].min() > 1


def test_one_mislabeled_row_adds_no_leaves():
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(60, 4))
        y = (X[:, 0] > 0.2) ^ (np.arange(60) == 0)
        assert tl.TreeClassifier().fit(X, y).get_n_leaves() == 2

"""Rare classes and feature interactions, which greedy growth misses."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import fit_on_backend, parametrize_backends


def generate_monk(rng, n_rows):
    cardinalities = {"a": 3, "b": 3, "c": 2, "d": 3, "e": 4, "f": 2}
    X = pd.DataFrame({name: rng.integers(cardinality, size=n_rows) for name, cardinality in cardinalities.items()})
    return X, (X["a"] == X["b"]) | (X["e"] == 0)


def generate_categorical_monk(rng, n_rows):
    X, y = generate_monk(rng, n_rows)
    return "v" + X.astype(str), y


def generate_parity(n_noise_columns, rng, n_rows):
    X = pd.DataFrame(rng.integers(2, size=(n_rows, 4 + n_noise_columns))).add_prefix("x")
    return X, X.iloc[:, -4:].sum(axis=1) % 2 == 0


def generate_xor(n_noise_columns, rng, n_rows):
    X = pd.DataFrame(rng.random((n_rows, 2 + n_noise_columns))).add_prefix("x")
    return X, (X["x1"] > 0.5) ^ (X["x3"] > 0.5)


def generate_conditional_xor(rng, n_rows):
    X, y = generate_xor(8, rng, n_rows)
    return X, y.where(X["x0"] > 0.6, X["x5"] > 0.2)


@parametrize_backends
@pytest.mark.parametrize("quantile", [0.4, 0.99938])
def test_separable_class_of_37_rows_in_60000_is_isolated(quantile, n_partitions):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((60_000, 5))).add_prefix("x")
    y = pd.Series(np.where(X["x0"] + rng.normal(0, 0.3, len(X)) > 0.5, "a", "b"))
    y[X["x1"].rank().between(int(quantile * len(X)) + 1, int(quantile * len(X)) + 37)] = "rare"
    is_predicted_rare = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions).predict(X) == "rare"
    max_errors = 6 if n_partitions else 0  # On Dask, a threshold is a bin edge.
    assert (is_predicted_rare != (y == "rare")).sum() <= max_errors


@parametrize_backends
@pytest.mark.parametrize(
    ("generate_table", "n_rows", "max_leaves"),
    [
        pytest.param(generate_monk, 50_000, 12, id="monk"),
        pytest.param(generate_categorical_monk, 50_000, 9, id="categorical monk"),
        pytest.param(partial(generate_parity, 0), 2_000, 16, id="parity"),
        pytest.param(partial(generate_parity, 12), 20_000, 16, id="parity, 12 noise columns"),
        pytest.param(partial(generate_xor, 3), 20_000, 4, id="xor, 3 noise columns"),
        pytest.param(partial(generate_xor, 20), 20_000, 4, id="xor, 20 noise columns"),
        pytest.param(partial(generate_xor, 200), 2_000, 4, id="xor, 200 noise columns"),
        pytest.param(generate_conditional_xor, 20_000, 12, id="conditional xor"),
    ],
)
def test_interaction_is_learned(generate_table, n_rows, max_leaves, n_partitions):
    rng = np.random.default_rng(1)
    model = fit_on_backend(tl.TreeClassifier(), *generate_table(rng, n_rows), n_partitions)
    assert model.score(*generate_table(rng, 5000)) > 0.99
    assert model.get_n_leaves() <= max_leaves


def test_xor_with_label_noise_has_four_leaves():
    rng = np.random.default_rng(2)
    X, y = generate_xor(20, rng, 5000)
    model = tl.TreeClassifier().fit(X, y ^ (rng.random(len(y)) < 0.25))
    assert model.get_n_leaves() == 4
    assert model.score(X, y) > 0.97


@pytest.mark.parametrize("parameters", [{"min_samples_leaf": 400}, {"first_split": "x0"}, {"max_depth": 5}])
def test_lookahead_respects_growth_constraints(parameters):
    X, y = generate_parity(2, np.random.default_rng(3), 3000)
    model = tl.TreeClassifier(**parameters).fit(X, y)
    assert model.rules().to_frame()["rows"].min() >= parameters.get("min_samples_leaf", 1)
    assert model.get_depth() <= parameters.get("max_depth", 99)
    assert model.to_text().startswith(parameters.get("first_split", ""))


def test_interaction_is_learned_with_large_leaves_or_few_groups():
    X, y = generate_xor(20, np.random.default_rng(0), 100_000)
    assert tl.TreeClassifier(min_samples_leaf=0.1).fit(X, y).score(X, y) > 0.99
    assert tl.TreeClassifier().fit(X[:9000], y[:9000], groups=np.arange(9000) % 10).score(X, y) > 0.99

"""The linear combinations that the oblique split search selects."""

import itertools

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import assert_agrees, run_in_python
from tests.tables import fit_on_backend, ignore_unseen, parametrize_backends
from tests.training.oblique.helpers import generate_households, get_oblique_names

pytestmark = ignore_unseen


@parametrize_backends
@pytest.mark.parametrize(
    ("compute_target", "expected_names"),
    [
        (lambda X: X.income - X.expenses > 50, {"income − expenses", "expenses − income"}),
        (lambda X: X.debt / X.income > 0.4, {"debt / income", "income / debt"}),
        (lambda X: X.age + 20 * (X.owner == "yes") > 60, {"age + 20 × [owner = yes]"}),
    ],
    ids=["difference", "ratio", "indicator"],
)
def test_true_linear_combination_is_recovered(compute_target, expected_names, n_partitions):
    X = generate_households()
    X_test = generate_households(seed=1)
    model = fit_on_backend(tl.TreeClassifier(max_terms=3), X, compute_target(X), n_partitions)
    assert set(get_oblique_names(model)) <= expected_names
    assert model.score(X_test, compute_target(X_test)) > 0.995
    assert model.get_n_leaves() <= 3


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "compute_target",
    [lambda X: X[:, 0] > 2, lambda X: X[:, 0] > 0.4, lambda X: (X[:, 0] > 0.5) & (X[:, 1] > 0.4)],
    ids=["noise", "threshold", "conjunction"],
)
def test_axis_aligned_target_gets_no_oblique_split(compute_target, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((2000, 8))
    y = compute_target(X) ^ (rng.random(2000) < 0.15)
    assert tl.TreeClassifier(max_terms=3).fit(X, y).to_text() == tl.TreeClassifier().fit(X, y).to_text()


@pytest.mark.parametrize("max_terms", [2, 4])
def test_coefficients_are_rounded_and_max_terms_is_respected(max_terms, churn):
    model = tl.TreeClassifier(max_terms=max_terms).fit(*churn)
    names = get_oblique_names(model)
    assert len(names) == len(set(names)) > 1
    for feature in model.model_.schema.oblique_features:
        coefficients = [term.coefficient for term in feature.linear_combination.terms]
        assert coefficients[0] == 1
        assert 2 <= len(coefficients) <= max_terms
        assert coefficients == [float(f"{coefficient:.2g}") for coefficient in coefficients]


def test_eight_oblique_leaves_outperform_default_tree(churn):
    X, y = churn
    oblique = tl.TreeClassifier(max_terms=3, max_leaf_nodes=8).fit(X[:3500], y[:3500])
    axis_aligned = tl.TreeClassifier().fit(X[:3500], y[:3500])
    assert oblique.score(X[3500:], y[3500:]) > axis_aligned.score(X[3500:], y[3500:]) + 0.005


@pytest.mark.parametrize("pruning", ["auto", None])
def test_tree_is_invariant_to_n_jobs_and_row_order(pruning, churn):
    X, y = churn
    order = np.random.default_rng(0).permutation(len(X))
    expected = tl.TreeClassifier(max_terms=3, n_jobs=1, pruning=pruning).fit(X, y)
    shuffled = tl.TreeClassifier(max_terms=3, n_jobs=3, pruning=pruning).fit(X.iloc[order], y.iloc[order])
    assert shuffled.to_text() == expected.to_text()


def test_monotonic_column_is_excluded_from_linear_combinations():
    X = generate_households()
    y = X.income - X.expenses + 4 * X.age + np.random.default_rng(0).normal(0, 50, len(X)) > 200
    model = tl.TreeClassifier(max_terms=3, monotonic={"age": 1}).fit(X, y)
    assert get_oblique_names(model)
    assert "age" not in " ".join(get_oblique_names(model))
    probabilities = [model.predict_proba(X.assign(age=age))[:, 1] for age in range(18, 80, 3)]
    assert all((older >= younger - 1e-12).all() for younger, older in itertools.pairwise(probabilities))


@pytest.mark.parametrize(
    ("origin", "span", "scale", "sentinel"),
    [(0, 1e5, 5, None), (1.7e9, 3, 0.05, None), (2e10, 30, 2, None), (100, 60, 30, 99999), (0, 1, 1, 1e12)],
    ids=["collinear", "epoch seconds", "large offset", "sentinel", "large sentinel"],
)
def test_difference_is_recovered_at_any_scale(origin, span, scale, sentinel):
    rng = np.random.default_rng(0)
    start = (origin + rng.uniform(0, span, 4000)).round(3)
    X = pd.DataFrame({"start": start, "stop": (start + rng.normal(0, scale, 4000)).round(3)})
    if sentinel:
        X.loc[::100, "stop"] = sentinel
    y = X["stop"] - X["start"] > 0.4321 * scale
    model = tl.TreeClassifier(max_terms=3).fit(X[:3000], y[:3000])
    assert get_oblique_names(model) == ["start − stop"]
    assert model.score(X[3000:], y[3000:]) > 0.995
    assert_agrees(run_in_python, model, X)

"""Every export returns the model's nodes, probabilities and classes, for every type of model."""

import functools

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import (
    SQL_ENGINES,
    assert_agrees,
    parametrize_engines,
    run_in_duckdb,
    run_in_python,
    run_in_records,
    run_in_sqlite,
)
from tests.export.helpers import generate_tables
from tests.export.interchange_engines import INTERCHANGE_ENGINES, run_in_onnx
from tests.tables import create_markup_table, ignore_unseen

pytestmark = ignore_unseen
parametrize_all_engines = pytest.mark.parametrize(
    "run", [*SQL_ENGINES, run_in_python, run_in_records, *INTERCHANGE_ENGINES]
)
parametrize_interchange_engines = pytest.mark.parametrize("run", [run_in_records, *INTERCHANGE_ENGINES])


@functools.cache
def derive_models(estimator_class, with_dates):
    """Return a cost-sensitive tree, followed by the trees and rule lists derived from it."""
    X, y, _ = generate_tables(1, 200, with_dates)
    model = estimator_class(costs={("class 0", "class 1"): 4.5}).fit(X, y)
    editor = model.edit(X, y)
    editor.label(model.rules()[0].number, decision="class 1")
    rules = model.rules().simplify(X, y)
    thresholded = model.with_threshold(0.3, "class 0")
    return [model, thresholded, editor.model, rules, rules[:0], model.rules()[::2], model.prune(1)]


@parametrize_all_engines
@pytest.mark.parametrize("estimator_class", [tl.TreeClassifier, tl.C45Classifier])
def test_costs_thresholds_overridden_decisions_and_partial_rule_lists(run, estimator_class):
    for model in derive_models(estimator_class, with_dates=run is not run_in_onnx):
        assert_agrees(run, model, generate_tables(1, 200)[2])


@pytest.fixture(scope="module", params=["branch", "fractional"])
def deep_tree(request):
    X = pd.DataFrame({"x": np.arange(1500.0)})
    return tl.TreeClassifier(pruning=None, missing=request.param).fit(X, np.arange(1500) % 2)


@parametrize_engines
def test_tree_deeper_than_engine_nesting_limits(run, deep_tree):
    assert deep_tree.get_depth() > 1000
    assert_agrees(run, deep_tree, pd.DataFrame({"x": [*range(0, 1500, 89), np.nan]}))


@parametrize_interchange_engines
@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_values_adjacent_to_thresholds_in_deep_tree(run, missing):
    X = pd.DataFrame({"x": 1 + np.arange(60) * 1e-9})
    model = tl.TreeClassifier(pruning=None, missing=missing).fit(X, np.arange(60) % 2)
    thresholds = model.model_.tree.split_values
    assert model.get_depth() > 20
    assert_agrees(run, model, pd.DataFrame({"x": [*thresholds, *np.nextafter(thresholds, 2), np.nan, np.inf, -np.inf]}))


@parametrize_interchange_engines
def test_ratio_features_and_integer_categories(run):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(1, 99, 900), "b": rng.uniform(1, 99, 900), "c": rng.integers(3, size=900)})
    model = tl.TreeClassifier(max_terms=2, categorical_features=["c"]).fit(X, (X["a"] / X["b"] > 0.7) ^ (X["c"] == 1))
    assert model.model_.schema.oblique_features
    assert_agrees(run, model, pd.concat([X[:50], X[:5].assign(b=0.0), X[:5].assign(c=[7, np.nan, 1, 2, 0])]))


@parametrize_all_engines
@pytest.mark.parametrize("estimator_class", [tl.ID3Classifier, tl.C45Classifier])
def test_markup_in_names_categories_and_classes_is_escaped(run, estimator_class):
    X, y = create_markup_table()
    assert_agrees(run, estimator_class().fit(X, y), X)


@parametrize_all_engines
def test_markup_in_category_sets_is_escaped(run):
    X = pd.DataFrame({"<x>": create_markup_table()[1].to_numpy()})
    assert_agrees(run, tl.TreeClassifier(pruning=None).fit(X, X.index % 8 < 4), X)


@pytest.mark.parametrize("run", [run_in_duckdb, run_in_sqlite, run_in_python])
@pytest.mark.parametrize(("training_dtype", "scoring_dtype"), [("float64", "float32"), ("float32", "float64")])
def test_c45_routing_is_independent_of_float_precision(run, training_dtype, scoring_dtype):
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 9, (500, 2)).round(1), columns=["a", "b"])
    model = tl.C45Classifier().fit(X.astype(training_dtype), X["a"] > X["b"])
    assert model.get_n_leaves() > 10
    np.testing.assert_array_equal(model.apply(X.astype(scoring_dtype)), model.apply(X.astype(training_dtype)))
    assert_agrees(run, model, X.astype(scoring_dtype))

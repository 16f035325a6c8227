"""Shapley values, against enumeration of all coalitions and against SHAP."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.tables import generate_mixed_table, ignore_unseen, parametrize_estimators
from treelearn.data.table_adapter import TableAdapter
from treelearn.model.routing import find_terminal_nodes

pytestmark = ignore_unseen


def enumerate_shapley_values(classifier, X, class_index):
    """Apply Shapley's formula to all coalitions of the tree's features. Return the values and the empty coalition's."""
    model = classifier.model_
    tree, features = model.tree, model.used_features
    values = model.route_table(TableAdapter(X)).values
    routes = {node: find_terminal_nodes(tree.extract_stump(node), values) for node in np.flatnonzero(~tree.is_leaf)}

    def compute_expectation(coalition, node=0):
        node_value = np.full(len(X), model.probabilities[node, class_index])
        if tree.is_leaf[node]:
            return node_value
        children = tree.get_children(node)
        child_values = [compute_expectation(coalition, child) for child in children]
        weights = tree.counts[children].sum(axis=1)
        mean = np.average(child_values, axis=0, weights=weights if weights.any() else None)
        if tree.nodes["column"][node] not in coalition:
            return mean
        outcomes = np.array([mean if tree.uses_fractional_instances else node_value, *child_values])
        return outcomes[routes[node], np.arange(len(X))]

    coalitions = [frozenset(c) for size in range(len(features) + 1) for c in itertools.combinations(features, size)]
    game = {coalition: compute_expectation(coalition) for coalition in coalitions}
    result = np.zeros(X.shape)
    for feature, coalition in itertools.product(features, coalitions):
        if feature not in coalition:
            weight = 1 / (len(features) * math.comb(len(features) - 1, len(coalition)))
            columns = model.schema.get_input_columns([feature])
            result[:, columns] += weight * (game[coalition | {feature}] - game[coalition])[:, None] / len(columns)
    return result, game[frozenset()]


def assert_matches_enumeration(model, X):
    explanation = model.compute_shap_values(X, model.classes_[1])
    expected, expected_base = enumerate_shapley_values(model, X, 1)
    np.testing.assert_allclose(explanation.values, expected, atol=1e-12)
    np.testing.assert_allclose(explanation.base_values, expected_base)
    np.testing.assert_allclose(explanation.base_values + explanation.values.sum(axis=1), model.predict_proba(X)[:, 1])


@parametrize_estimators
def test_values_equal_enumeration(create_estimator):
    X, y = generate_mixed_table(1, 120)
    model = create_estimator().fit(X, y)
    rng = np.random.default_rng(0)
    X_new = X.assign(string=X["string"].mask(rng.random(len(X)) < 0.2, "unseen"))
    assert_matches_enumeration(model, X_new.mask(rng.random(X.shape) < 0.1))


def test_tree_with_empty_nodes():
    X, y = generate_mixed_table(2, 120)
    model = tl.TreeClassifier(pruning=None).fit(X, y).refresh(X[:10], y[:10])
    assert not model.model_.tree.counts.any(axis=1).all()
    assert_matches_enumeration(model, X)


def test_oblique_split_is_divided_among_its_columns():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=["a", "b", "c"])
    model = tl.TreeClassifier(max_terms=2).fit(X, (X["a"] > X["b"]) & (X["c"] > -0.5))
    assert model.model_.schema.oblique_features
    assert_matches_enumeration(model, X)


@pytest.mark.parametrize("class_weight", [None, {0: 4}])
def test_deep_tree_equals_tree_explainer(monkeypatch, class_weight):
    monkeypatch.setattr("treelearn.evaluation.shapley.BATCH_NODE_VISITS", 10_000)
    X, y = make_classification(1500, 30, flip_y=0.4, random_state=0)
    original = DecisionTreeClassifier(class_weight=class_weight, random_state=0).fit(X, y)
    assert original.get_depth() > 20
    expected = shap.TreeExplainer(original)(X[:50])[..., 1]
    actual = tl.import_tree(original).compute_shap_values(X[:50], target_class=1)
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-9)
    np.testing.assert_allclose(actual.base_values, expected.base_values)


def test_values_are_aligned_with_input_columns(churn, churn_tree):
    X = churn[0][:5]
    expected = churn_tree.compute_shap_values(X, target_class="yes")
    reordered = churn_tree.compute_shap_values(X.iloc[:, ::-1].assign(extra=1))
    assert reordered.feature_names == [*X.columns[::-1], "extra"]
    np.testing.assert_array_equal(reordered.values, np.column_stack([expected.values[:, ::-1], np.zeros(5)]))
    np.testing.assert_array_equal(churn_tree.compute_shap_values(X.iloc[0].to_dict()).values, expected.values[:1])


def test_single_leaf_has_zero_values():
    X = np.zeros((4, 2))
    explanation = tl.TreeClassifier(smoothing=None).fit(X, [0, 0, 0, 1]).compute_shap_values(X)
    assert not explanation.values.any()
    assert explanation.base_values.tolist() == [0.25] * 4


def test_fractional_missing_value_has_zero_value():
    X, y = generate_mixed_table(1, 120)
    values = tl.TreeClassifier(missing="fractional", pruning=None).fit(X, y).compute_shap_values(X).values
    assert abs(values[X.isna()]).max() < 1e-12 < abs(values[X.notna()]).max()

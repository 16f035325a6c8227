"""Splits, counts and probabilities of scikit-learn's trees and forests."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import treelearn as tl
from tests.importers.helpers import (
    CATEGORICAL,
    NUMERIC,
    add_boundary_rows,
    add_unseen_values,
    assert_same_leaves,
    generate_table,
)


@pytest.mark.parametrize("missing_fraction", [0, 0.2])
@pytest.mark.parametrize("tree_class", [DecisionTreeClassifier, ExtraTreeClassifier])
def test_categorical_splits_and_missing_values(tree_class, missing_fraction):
    X, y = generate_table(1, missing_fraction=missing_fraction)
    X["contract"] += (X.index % 30).astype(str)  # The codes span three words of the bitset.
    original = tree_class(categorical_features=CATEGORICAL, min_samples_leaf=2, random_state=0).fit(X, y)
    model = tl.import_tree(original)
    X = add_boundary_rows(model, add_unseen_values(X, NUMERIC + CATEGORICAL))
    assert_same_leaves(model.apply(X), original.apply(X))
    np.testing.assert_allclose(model.predict_proba(X), original.predict_proba(X), atol=1e-12)
    assert (model.predict(X) == original.predict(X)).all()
    assert ("or missing" in model.to_text()) == (missing_fraction > 0)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # From the forest's own predict_proba.
@pytest.mark.parametrize("forest_class", [RandomForestClassifier, ExtraTreesClassifier])
def test_mean_of_the_imported_trees_is_the_forest(forest_class):
    X, y = generate_table(2)
    forest = forest_class(3, categorical_features=CATEGORICAL, class_weight="balanced", max_depth=6, random_state=0)
    forest.fit(X, np.where(y & (X.tenure > 20), "yes", "no"))
    models = [tl.import_tree(forest, tree_index=index) for index in range(3)]
    X = add_unseen_values(X)
    probabilities = np.mean([model.predict_proba(X) for model in models], axis=0)
    np.testing.assert_allclose(probabilities, forest.predict_proba(X), atol=1e-12)
    assert models[0].classes_.tolist() == ["no", "yes"]


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.3, 2: 7}])
def test_counts_are_row_counts_despite_class_weights(class_weight):
    X, y = generate_table(3, class_count=5)
    X, y = X[NUMERIC], y.clip(0, 2)
    original = DecisionTreeClassifier(max_depth=4, class_weight=class_weight, random_state=0).fit(X, y)
    model = tl.import_tree(original)
    tree = model.model_.tree
    assert tree.counts[tree.is_leaf].tolist() == pd.crosstab(model.apply(X), y).to_numpy().tolist()
    np.testing.assert_allclose(model.refresh(X, y).predict_proba(X), original.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(model.feature_importances_, original.feature_importances_)


@pytest.mark.parametrize(
    "parameters", [{"monotonic_cst": [1, -1, 0]}, {"class_weight": {0: 0, 1: 1}}, {"min_samples_split": 1000}]
)
def test_clipped_probabilities_zero_weight_and_single_leaf(parameters):
    X, y = generate_table(4, missing_fraction=0)
    X = X[NUMERIC].to_numpy()
    original = DecisionTreeClassifier(random_state=0, **parameters).fit(X, y)
    np.testing.assert_allclose(tl.import_tree(original).predict_proba(X), original.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {True: 9}])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_counts_of_a_forest_exclude_its_class_weights(class_weight, bootstrap):
    X, y = generate_table(0, row_count=2000, class_count=10)
    X, y = X[NUMERIC], y == 9
    forest = RandomForestClassifier(1, max_depth=3, class_weight=class_weight, bootstrap=bootstrap, random_state=0)
    model = tl.import_tree(forest.fit(X, y), X, y)
    np.testing.assert_allclose(model.predict_proba(X), forest.predict_proba(X))
    np.testing.assert_allclose(model.model_.tree.counts[0], [1800, 200], rtol=0.1)
    assert not model.segments(X, y)["changed"].any()

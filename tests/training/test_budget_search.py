"""The search for the best tree within a small leaf budget."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.tables import SHARED, require_path, split_target


@pytest.mark.parametrize("parameters", [{"max_leaf_nodes": 4}, {"max_leaf_nodes": 8}, {"max_depth": 2}])
@pytest.mark.parametrize("is_binary", [True, False])
def test_xor_with_noise_columns_has_four_leaves(parameters, is_binary):
    X = np.random.default_rng(4).normal(size=(3000, 30))
    if is_binary:
        X = np.sign(X)
    y = X[:, 11] * X[:, 23] > 0
    model = tl.TreeClassifier(**parameters).fit(X[:2000], y[:2000])
    assert model.get_n_leaves() == 4
    assert model.score(X[2000:], y[2000:]) > 0.99


@pytest.mark.filterwarnings("ignore:.*customerID:treelearn.ColumnWarning")
def test_eight_leaves_have_higher_auc_than_scikit_learn_on_telco():
    X, y = split_target(tl.read_table(require_path(SHARED / "churn" / "Telco-Customer-Churn.csv")))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(tl.TreeClassifier(max_leaf_nodes=8), X, y, cv=folds, scoring="roc_auc")
    one_hot = pd.get_dummies(X.drop(columns="customerID"))
    baseline_scores = cross_val_score(DecisionTreeClassifier(max_leaf_nodes=8), one_hot, y, cv=folds, scoring="roc_auc")
    assert scores.mean() > baseline_scores.mean()

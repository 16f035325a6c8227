"""NumPy scalars as parameters, and labels whose type differs from that of the training labels."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import treelearn as tl
from tests.tables import generate_mixed_table


def to_numpy_scalars(value):
    if isinstance(value, dict):
        return {key: to_numpy_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(to_numpy_scalars, value))
    if isinstance(value, float):
        return np.float32(value) if float(np.float32(value)) == value else np.float64(value)
    return None if value is None else np.array(value)[()]


def test_grid_search_accepts_numpy_depths(churn):
    X, y = churn
    search = GridSearchCV(tl.TreeClassifier(), {"max_depth": np.arange(1, 7)}, cv=2, error_score="raise")
    assert np.all(search.fit(X[:600], y[:600]).cv_results_["mean_test_score"] > 0.8)


@pytest.mark.parametrize(
    "estimator",
    [
        tl.TreeClassifier(max_depth=3, max_leaf_nodes=5, min_samples_leaf=2, max_bins=100, alpha=0.5, n_jobs=2),
        tl.TreeClassifier(pruning="cost_complexity", ccp_alpha=0.015625, min_samples_leaf=0.125, random_state=3),
        tl.TreeClassifier(first_split=1, monotonic={"integer": 1}, categorical_features=[3], discretizer="mdlp"),
        tl.TreeClassifier(class_weight={True: 2}, costs={(True, False): 3}, discretizer={"real": [0.0]}),
        tl.C45Classifier(confidence=0.125, min_samples_leaf=3, subtree_raising=False),
        tl.Discretizer("kmeans", max_bins=3, min_share=0.125, group_categories=True, monotonic="auto", n_jobs=1),
    ],
    ids=str,
)
def test_numpy_scalar_parameters_give_same_saved_model(estimator, tmp_path):
    X, y = generate_mixed_table(1, 300)
    numpy_estimator = clone(estimator).set_params(**to_numpy_scalars(estimator.get_params()))
    estimator.fit(X, y == "class 0").save(tmp_path / "builtin")
    numpy_estimator.fit(X, y == "class 0").save(tmp_path / "numpy")
    assert (tmp_path / "numpy").read_text() == (tmp_path / "builtin").read_text()


def test_score_matches_labels_across_types_and_rejects_disjoint_labels():
    X = np.arange(20.0)[:, None]
    y = np.arange(20) // 10
    for y_train, y_test in ((y, y.astype(str)), (y.astype(str), y), (y.astype(str), y * 1.0)):
        assert tl.TreeClassifier().fit(X, y_train).score(X, y_test) == 1
    model = tl.TreeClassifier().fit(X, y)
    assert model.score(X, y * 2) == 0.5
    with pytest.raises(ValueError, match="'no', 'yes'.*classes are 0, 1"):
        model.score(X, np.where(y, "yes", "no"))

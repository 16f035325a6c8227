"""Sparse input."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl


def test_one_hot_pipeline_equals_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.choice(list("abcdef"), (600, 3))
    y = rng.random(600) < 0.1 + 0.5 * (X[:, 0] == "a") + 0.3 * (X[:, 1] < "c")
    expected = make_pipeline(OneHotEncoder(), DecisionTreeClassifier(criterion="entropy", max_depth=2)).fit(X, y)
    actual = make_pipeline(OneHotEncoder(), tl.TreeClassifier(max_depth=2, pruning=None, smoothing=None)).fit(X, y)
    assert sparse.issparse(actual[0].transform(X))
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.dok_matrix])
def test_sparse_input_equals_dense(container):
    dense = np.random.default_rng(0).normal(size=(200, 4)).clip(0)
    y = dense[:, 1] > 0.3
    dense[::9, 1] = np.nan
    X = container(dense)
    model = tl.TreeClassifier().fit(X, y)
    assert model.to_text() == tl.TreeClassifier().fit(dense, y).to_text()
    assert model.explain(X).equals(model.explain(dense))
    assert model.explain(container(dense[1:2])).equals(model.explain(dense[1:2]))
    assert model.evaluate(X, y).accuracy == model.score(dense, y)
    np.testing.assert_array_equal(tl.Discretizer().fit_transform(X, y), tl.Discretizer().fit_transform(dense, y))


@pytest.mark.parametrize("estimator", [tl.TreeClassifier(), tl.Discretizer()])
def test_oversized_sparse_matrix_is_rejected_before_conversion(estimator, monkeypatch):
    monkeypatch.setattr(sparse.csr_array, "toarray", lambda _: pytest.fail("The matrix was converted."))
    with pytest.raises(ValueError, match=r"sparse matrix of shape \(20001, 10000\).*200,000,000"):
        estimator.fit(sparse.eye_array(20_001, 10_000, format="csr"), np.arange(20_001) % 2)

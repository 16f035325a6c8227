"""Validation of training input, size limits, and normalization of sample weights."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import create_column
from tests.tables import UNPRUNED_LEARNERS, parametrize_learners
from treelearn.data.preprocessing import resolve_weight_scale


@pytest.mark.parametrize("create_estimator", [*UNPRUNED_LEARNERS.values(), tl.Discretizer])
@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (create_column([]), [], None, "no rows"),
        (pd.DataFrame(index=[0]), ["a"], None, "no columns"),
        (create_column([1, 2]), ["a"], None, "2 rows but y has 1"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), ["a"], None, "repeated: 'x'"),
        (create_column([1, 2]), [0.5, 1.7], None, "continuous"),
        (create_column([1, 2, 3]), ["a", None, "b"], None, "missing .* in 1 of 3"),
        (create_column([1, 2]), ["a", "b"], [0, 0], "zero in every row"),
        (create_column([1, 2]), ["a", "b"], [1, -1], "negative"),
        (create_column([1, 2]), ["a", "b"], [1, np.nan], "NaN"),
    ],
)
def test_invalid_input_error_names_cause(create_estimator, X, y, weights, message):
    with pytest.raises(ValueError, match=message):
        create_estimator().fit(X, y, weights)


@parametrize_learners
def test_zero_weight_equals_dropping_row(learner):
    expected = learner().fit(create_column([1, 3]), list("ab")).to_text()
    assert learner().fit(create_column([1, 3, 2.9]), list("aba"), [1, 1, 0]).to_text() == expected


@pytest.mark.parametrize("create_estimator", [tl.TreeClassifier, tl.C45Classifier, tl.ID3Classifier])
def test_weights_that_sum_to_one_give_same_tree(create_estimator, churn):
    X, y = churn
    assert create_estimator().fit(X, y, np.full(len(y), 1 / len(y))).to_text() == create_estimator().fit(X, y).to_text()


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_too_many_classes_raise_within_memory_limit():
    code = """if True:
        import resource, numpy as np, treelearn as tl
        model = tl.TreeClassifier()
        X = np.zeros((1_000_000, 3))
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        model.fit(X, np.arange(len(X)) // 2)"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "y has 500,000 classes; the limit is 2,000" in process.stderr


def test_too_many_columns_or_categories_raise():
    with pytest.raises(ValueError, match="limits are"):
        tl.TreeClassifier().fit(np.zeros((2, 200_001)), [0, 1])
    with pytest.raises(ValueError, match="'x0' has 1,000,001 categories; the limit"):
        tl.C45Classifier(categorical_features=[0]).fit(np.arange(1_000_001)[:, None], np.arange(1_000_001) % 2)


@pytest.mark.parametrize("n_copies", [1, 3])
@pytest.mark.parametrize("identifier", ["row_id", "text"])
def test_identifier_does_not_hide_copies_from_weight_scale(n_copies, identifier):
    X = pd.concat([pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))] * n_copies, ignore_index=True)
    X[identifier] = X.index if identifier == "row_id" else [f"r{index}x{index}" for index in X.index]
    assert resolve_weight_scale(X, X[0] > 0, None, "auto") == ("auto", n_copies)

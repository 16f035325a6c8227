"""Fixtures for the evaluation tests."""

import pytest

import treelearn as tl


@pytest.fixture(scope="session")
def holdout(churn):
    """Return a tree fitted on 3,000 rows, and the features and labels of the other 2,000."""
    X, y = churn
    return tl.TreeClassifier().fit(X[:3000], y[:3000]), X[3000:], y[3000:]

"""The impurities, against scikit-learn."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from tests.tables import load_weka_iris
from treelearn.histogram.criteria import CRITERIA, compute_weighted_impurities


@pytest.mark.parametrize(
    ("name", "sklearn_name"), [("entropy", "entropy"), ("gain_ratio", "entropy"), ("gini", "gini")]
)
def test_weighted_impurities_match_sklearn(name, sklearn_name):
    tree = DecisionTreeClassifier(criterion=sklearn_name, random_state=0).fit(*load_weka_iris()).tree_
    counts = tree.value[:, 0] * tree.n_node_samples[:, None]
    impurities = compute_weighted_impurities(counts, CRITERIA[name])
    np.testing.assert_allclose(impurities, tree.impurity * tree.n_node_samples, atol=1e-9)

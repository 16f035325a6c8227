"""The removal of subtrees that change no prediction, compared with SciPy's G-test."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import treelearn as tl


@pytest.mark.parametrize("weight", [1.0, 0.01])
@pytest.mark.parametrize("positive_counts", [(0, 1), (2, 7), (2, 14), (10, 60)])
def test_split_with_equal_predictions_is_kept_only_if_significant(positive_counts, weight):
    counts = np.array([[1000 - count, count] for count in positive_counts])
    cell_counts = [*counts.ravel(), 0, 10, 0, 10]
    rows = np.repeat(np.array(list(np.ndindex(2, 2, 2))), cell_counts, axis=0)
    X = pd.DataFrame(rows[:, :2], columns=["first", "second"])
    model = tl.TreeClassifier().fit(X, rows[:, 2], sample_weight=np.full(len(X), weight))
    p_value = chi2_contingency(counts, correction=False, lambda_="log-likelihood").pvalue
    assert model.get_n_leaves() == (3 if p_value < 0.05 else 2)


@pytest.mark.parametrize(("positive_count", "leaf_count"), [(5, 2), (14, 3)])
def test_split_with_equal_predictions_needs_a_low_adjusted_p_value(positive_count, leaf_count):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 30))
    X[:, 0], X[:, 1] = np.arange(600) >= 580, np.arange(600) % 2
    y = X[:, 0].copy()
    y[1 : 2 * positive_count : 2] = 1
    assert chi2_contingency([[290, 0], [290 - positive_count, positive_count]], False, "log-likelihood").pvalue < 0.01
    nodes = tl.TreeClassifier().fit(X, y).get_node_table()
    assert nodes["is_leaf"].sum() == leaf_count
    assert (nodes["p_value"][~nodes["is_leaf"]] < 0.05).all()

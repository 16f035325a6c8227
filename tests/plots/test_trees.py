"""The charts of a tree's regions, smoothing and pruning."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl


def test_segmentation_draws_decision_boundaries(ax):
    X = pd.DataFrame(np.indices((10, 10)).reshape(2, -1).T, columns=["a", "b"])
    y = (X["a"] > 6) & (X["b"] > 2)
    model = tl.TreeClassifier(numeric_features=["a"]).fit(X, y)
    _, vertical, horizontal, *_ = tl.plots.segmentation(model, X, y, ["a", "b"], ax).collections
    assert {line[0, 0] for line in vertical.get_segments()} == {6}
    assert {line[0, 1] for line in horizontal.get_segments()} == {2}


def test_laplace_curve_matches_formula(ax):
    assert tl.plots.laplace([1.0], ax=ax).lines[1].get_ydata()[[1, 19]] == pytest.approx([3 / 4, 21 / 22])


def test_pruning_curve_matches_pruning_path(churn_tree):
    errors = tl.plots.pruning_curve(churn_tree).lines[1].get_ydata()
    assert errors.tolist() == churn_tree.pruning_path()["held_out_error"].tolist()

"""Bootstrap stability."""

import numpy as np
import pandas as pd

import treelearn as tl


def test_stability_separates_dominant_from_correlated_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((2000, 4)), columns=["dominant", "correlated_a", "correlated_b", "noise"])
    X["correlated_b"] = X["correlated_a"] + rng.normal(0, 0.01, 2000)
    y = rng.random(2000) < 0.1 + 0.5 * (X["dominant"] > 0.3) + 0.3 * (X["correlated_a"] + X["correlated_b"] > 1)
    result = tl.TreeClassifier().fit(X, y).stability(X, y)
    assert result.columns["at_root"].to_dict() == {"dominant": 1, "correlated_a": 0, "correlated_b": 0, "noise": 0}
    assert result.columns["used"]["noise"] < 0.3 and result.columns["used"][["correlated_a", "correlated_b"]].min() < 1
    assert 0.28 < result.thresholds["low"][0] < result.thresholds["high"][0] < 0.32
    assert result.agreement > 0.95 and "30 trees" in str(result)

"""The default target class."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from treelearn.model.probabilities import find_rarest_class


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([150, 49, 1], 1), ([2, 49, 150], 1), ([150, 47, 3], 2), ([199, 1], 1), ([197, 1, 2], 1), ([2, 2, 0], 1)],
)
def test_tiny_class_is_skipped_only_if_two_larger_classes_exist(counts, expected):
    assert find_rarest_class(np.array(counts)) == expected


@pytest.mark.parametrize("weights", [None, np.linspace(900.5, 1100, 200)], ids=["unweighted", "sampling"])
def test_mistyped_label_is_not_default_target(weights, tmp_path):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200)})
    y = pd.Series(np.where(X["x"] > 0.6, "yes", "no"))
    y[0] = "yse"
    model = tl.TreeClassifier().fit(X, y, weights)
    model.save(tmp_path / "model.json")
    for variant in (model, tl.load(tmp_path / "model.json"), model.refresh(X, y)):
        assert set(variant.gains(X, y)["lift_class"]) == {"yes"}
    assert {rule.label for rule in tl.find_rules(X, y, sample_weight=weights)} == {"yes"}

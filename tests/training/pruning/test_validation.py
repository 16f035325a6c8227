"""Validation tells noise from signal even if each class has about two rows."""

import numpy as np
import pytest

import treelearn as tl


@pytest.mark.parametrize(("class_count", "row_count"), [(50, 100), (20, 30)])
def test_noise_with_small_classes_gives_one_leaf(class_count, row_count):
    rng = np.random.default_rng(0)
    tables = [(rng.normal(size=(row_count, 6)), rng.integers(class_count, size=row_count)) for _ in range(5)]
    assert [tl.TreeClassifier().fit(X, y).get_n_leaves() for X, y in tables] == [1] * 5


def test_separable_classes_of_two_rows_are_learned():
    y = np.arange(40) // 2
    X = y[:, None] + np.random.default_rng(0).normal(scale=0.05, size=(40, 1))
    assert tl.TreeClassifier().fit(X, y).score(X, y) == 1

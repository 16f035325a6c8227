"""`entropy` and `information_gain`, against published values."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import create_weather_table


def test_weather_entropy_matches_reference():
    assert tl.entropy(create_weather_table()[1]) == pytest.approx(0.940286, abs=1e-6)


@pytest.mark.parametrize(
    ("counts", "expected_entropy", "expected_gain"),
    [
        ([[12, 1], [4, 13]], 0.996792, 0.381214),
        ([[7, 1], [4, 6], [5, 7]], 0.996792, 0.136243),
        ([[3408, 120], [400, 0], [400, 0], [0, 3796]], 0.999068, 0.906075),
        ([[2688, 88], [800, 0], [0, 2068]], 0.959441, 0.859670),
        (np.eye(3) * 50, 1.584963, 1.584963),
    ],
)
def test_categorical_gain_matches_reference(counts, expected_entropy, expected_gain):
    x, y = np.indices(np.shape(counts)).reshape(2, -1)
    assert tl.entropy(y, np.ravel(counts)) == pytest.approx(expected_entropy, abs=1e-6)
    assert tl.information_gain(pd.Categorical(x), y, np.ravel(counts)) == pytest.approx(expected_gain, abs=1e-6)


def test_numeric_gain_uses_best_or_given_cut():
    x = [20, 26, 32, 38, 44, 48, 54, 58, 64]
    y = list("ABABABABB")
    assert tl.Discretizer("binary").fit(np.c_[x], y).cuts_["x0"].tolist() == [56]
    assert tl.entropy(y) == pytest.approx(0.991076, abs=1e-6)
    assert tl.information_gain(x, y) == pytest.approx(0.224788, abs=1e-6)
    assert tl.information_gain(x, y, discretizer=[46]) == pytest.approx(0.091091, abs=1e-6)


def test_base_sets_unit_of_entropy_and_gain():
    X, y = create_weather_table()
    assert tl.entropy(y, base=np.e) == pytest.approx(-9 / 14 * np.log(9 / 14) - 5 / 14 * np.log(5 / 14))
    assert tl.entropy(counts=[50, 50, 50], base=3) == pytest.approx(1)
    assert tl.information_gain(X["outlook"], y, base=10) == pytest.approx(0.246750 * np.log10(2), abs=1e-6)


@pytest.mark.parametrize("base", [1, 0.5, np.inf, "e"])
def test_invalid_base_raises(base):
    with pytest.raises(ValueError, match="base must be a number above 1"):
        tl.entropy(counts=[9, 5], base=base)

"""`Discretizer(cut_placement="midpoint")`, against the cut points of textbook examples."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import treelearn as tl
from tests.discretizers.helpers import PLAY, TEMPERATURES
from tests.tables import load_weka_iris
from treelearn.discretizers import EqualFrequency, EqualWidth, KMeans, Naive

NAIVE_CUTS = [64.5, 66.5, 70.5, 71.5, 73.5, 77.5, 80.5, 84]


@pytest.mark.parametrize(
    ("method", "expected"),
    [(Naive(), NAIVE_CUTS), (EqualWidth(3), [71, 78]), (EqualFrequency(3), [70.5, 77.5]), (KMeans(3), [69.5, 77.375])],
)
def test_temperature_cuts_match_reference_and_keep_training_bins(method, expected):
    discretizer = tl.Discretizer(method, cut_placement="midpoint").fit(TEMPERATURES, PLAY)
    assert discretizer.cuts_["temperature"].tolist() == expected
    assert discretizer.transform(TEMPERATURES).equals(tl.Discretizer(method).fit_transform(TEMPERATURES, PLAY))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_iris_mdlp_cuts_match_weka(dtype):
    X, y = load_weka_iris()
    cuts = tl.Discretizer("mdlp", cut_placement="midpoint").fit(X.astype(dtype), y).cuts_.values()
    assert [column_cuts.tolist() for column_cuts in cuts] == [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]


def test_date_cut_is_midway_between_dates():
    X = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-01-02"] * 2)})
    discretizer = tl.Discretizer("binary", cut_placement="midpoint").fit(X, ["a", "b"] * 2)
    assert discretizer.cuts_["day"].tolist() == [pd.Timestamp("2020-01-01 12:00")]


def test_placement_survives_saving_pickling_and_cloning(tmp_path):
    discretizer = tl.Discretizer("naive", cut_placement="midpoint").fit(TEMPERATURES, PLAY)
    discretizer.save(tmp_path / "bins.json")
    for restored in tl.load(tmp_path / "bins.json"), pickle.loads(pickle.dumps(discretizer)):
        assert restored.table("temperature")["bin"][1] == "(64.5, 66.5]"
        assert clone(restored).fit(TEMPERATURES, PLAY).cuts_["temperature"].tolist() == NAIVE_CUTS


def test_pickle_without_placement_gets_default():
    discretizer = tl.Discretizer("naive").fit(TEMPERATURES, PLAY)
    del discretizer.cut_placement
    restored = pickle.loads(pickle.dumps(discretizer))
    assert clone(restored).fit(TEMPERATURES, PLAY).cuts_["temperature"][:3].tolist() == [64, 66, 70]


def test_unknown_placement_raises():
    with pytest.raises(ValueError, match="cut_placement"):
        tl.Discretizer("naive", cut_placement="middle").fit(TEMPERATURES, PLAY)

"""Smoothing by bin means, `Discretizer(output="mean")`, against hand computations."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from treelearn.cli.main import run_command

PRICES = pd.DataFrame({"price": [4, 8, 15, 21, 21, 24, 25, 28, 34]})
SMOOTHED = [9] * 3 + [22] * 3 + [29] * 3


def create_smoother():
    return tl.Discretizer("equal_frequency", max_bins=3, output="mean")


def test_means_match_hand_computation_after_saving_and_pickling(tmp_path):
    smoother = create_smoother().fit(PRICES)
    smoother.save(tmp_path / "bins.json")
    for restored in smoother, tl.load(tmp_path / "bins.json"), pickle.loads(pickle.dumps(smoother)):
        assert restored.transform(PRICES)["price"].tolist() == pytest.approx(SMOOTHED)
    edited = smoother.with_bins("price", PRICES, cuts=[10])
    assert edited.transform(PRICES)["price"].tolist() == pytest.approx([6] * 2 + [24] * 7)


def test_weights_empty_bins_and_special_values():
    X = np.array([[1], [5], [30], [np.inf], [-999], [np.nan]])
    smoother = tl.Discretizer([0, 10, 20], output="mean", special_values=[-999]).fit(X, None, [3, 1, 1, 1, 1, 1])
    result = smoother.transform(np.vstack([X, [[-5], [11]]]))
    np.testing.assert_allclose(result[:, 0], [2, 2, 30, 30, -999, np.nan, 0, 15])


def test_mean_of_dates_is_date():
    days = pd.to_datetime(["2020-01-01", "2020-01-03", "2020-03-01", None])
    result = tl.Discretizer(["2020-02-01"], output="mean").fit_transform(pd.DataFrame({"day": days}))
    assert result["day"].tolist() == pd.to_datetime(["2020-01-02", "2020-01-02", "2020-03-01", None]).tolist()


def test_command_line_writes_means(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv", index=False)
    assert run_command(["discretize", "prices.csv", "--bins", "3", "--encode", "mean", "-o", "smoothed.csv"]) == 0
    assert pd.read_csv("smoothed.csv")["price"].tolist() == pytest.approx(SMOOTHED)


@pytest.mark.parametrize("export", ["to_sql", "to_python", "to_pmml"])
def test_export_is_refused(export):
    with pytest.raises(ValueError, match="output='mean' cannot be exported"):
        getattr(create_smoother().fit(PRICES), export)()


def test_unavailable_means_raise():
    with pytest.raises(ValueError, match="Fit again with output='mean'"):
        tl.Discretizer("equal_width").fit(PRICES).set_params(output="mean").transform(PRICES)
    with pytest.raises(ValueError, match="'color' is categorical"):
        tl.Discretizer({"color": [["a"]]}, output="mean").fit(pd.DataFrame({"color": list("aabb")}))
    with pytest.raises(ValueError, match="cannot be fitted on a Dask DataFrame"):
        create_smoother().fit(dd.from_pandas(PRICES))

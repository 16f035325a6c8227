"""Natural partitioning of numbers and dates."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.discretizers.helpers import fit_cuts
from treelearn.discretizers import Natural


@pytest.mark.parametrize(
    ("n_days", "expected"),
    [
        (1400, ["2021-01-01", "2022-01-01", "2023-01-01"]),
        (300, ["2020-04-01", "2020-07-01", "2020-10-01"]),
        (85, ["2020-02-01", "2020-03-01"]),
    ],
)
def test_dates_are_cut_at_calendar_boundaries(n_days, expected):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=n_days)})
    labels = tl.Discretizer("natural").fit(X).table("day")["bin"]
    assert labels[1:].str[:11].tolist() == [f"[{day}" for day in expected]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("depth", "step"), [(1, 200), (2, 50), (3, 10)])
def test_every_level_of_1_to_1000_has_round_cuts(depth, step, sign):
    expected = sorted(sign * cut for cut in range(step, 1000, step))
    assert fit_cuts(Natural(depth), sign * np.arange(1.0, 1001)[:, None]) == [expected]


def test_interval_added_for_outlier_has_round_cuts():
    values = np.append(np.arange(0.0, 900), 4700)  # The first level is 0, 300, 600, 900, 5000.
    assert fit_cuts(Natural(2), values[:, None]) == [[*range(100, 1000, 100), 1000, 2000, 3000, 4000]]

"""`Discretizer.table` and `Discretizer.summary`, against pandas."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import ignore_unseen

CALLS = "number_customer_service_calls"


def test_counts_rates_and_information_value_match_pandas(churn):
    X, y = churn
    table = tl.Discretizer({CALLS: [3]}).fit(X, y).table(CALLS)
    counts = pd.crosstab(X[CALLS] > 3, y)
    negatives = counts["no"] / counts["no"].sum()
    positives = counts["yes"] / counts["yes"].sum()
    assert table[["count_no", "count_yes"]].to_numpy().tolist() == counts.to_numpy().tolist()
    np.testing.assert_allclose(table["rate_yes"], counts["yes"] / counts.sum(axis=1))
    np.testing.assert_allclose(table["iv"], (negatives - positives) * np.log(negatives / positives))


@ignore_unseen
def test_rates_and_psi_of_new_rows_match_pandas(churn):
    X, y = churn
    discretizer = tl.Discretizer({CALLS: [1, 3], "area_code": [["area_code_408"]]}).fit(X[:3000], y[:3000])
    X_new = X[3000:].assign(**{CALLS: X[CALLS] + 1, "area_code": X["area_code"].mask(X.index > 4989, "new")})
    edges = [-1, 1, 3, 99]
    new_bins = pd.cut(X_new[CALLS], edges)
    train_fractions = pd.cut(X[CALLS][:3000], edges).value_counts(sort=False, normalize=True).to_numpy()
    new_fractions = new_bins.value_counts(sort=False, normalize=True).to_numpy()
    table = discretizer.table(CALLS, X_new, y[3000:])
    summary = discretizer.summary(X_new)
    np.testing.assert_allclose(table["new_rate_yes"], (y[3000:] == "yes").groupby(new_bins, observed=True).mean())
    expected_psi = (new_fractions - train_fractions) @ np.log(new_fractions / train_fractions)
    assert summary["psi"][CALLS] == pytest.approx(expected_psi) == table["psi"].sum()
    assert summary["trend"].tolist() == ["valley", ""]
    assert table["rate_yes"].argmin() == 1
    assert discretizer.table("area_code", X_new).iloc[-1][["bin", "new_rows"]].tolist() == ["never seen", 10]
    bars = tl.plots.bins(discretizer, CALLS, X_new).patches
    assert [bar.get_height() for bar in bars] == [*train_fractions, *new_fractions]


def test_new_information_value_needs_both_classes_and_ignores_weight_scale(churn):
    X, y = churn
    discretizer = tl.Discretizer(max_bins=3).fit(X, y)
    assert discretizer.summary(X, y.replace("yes", "no"))["new_iv"].isna().all()
    expected = discretizer.summary(X[:99], y[:99])
    pd.testing.assert_frame_equal(discretizer.summary(X[:99], y[:99], np.full(99, 0.01)), expected)


def test_numeric_bins_have_edges_and_category_groups_have_none():
    X = pd.DataFrame({"x": [1, 2, 5, -999, np.nan], "color": list("aabbb")})
    discretizer = tl.Discretizer({"x": [1.5, 4], "color": [["a"]]}, special_values=[-999]).fit(X)
    expected = [[-np.inf, 1.5], [1.5, 4], [4, np.inf], [-999, -999], [np.nan, np.nan]]
    np.testing.assert_array_equal(discretizer.table("x")[["lower", "upper"]], expected)
    assert discretizer.table("color").columns.tolist() == ["bin", "rows", "share"]


def test_date_edges_are_timestamps():
    days = pd.date_range("2020-01-01", periods=3, tz="Europe/Paris")
    table = tl.Discretizer([days[1]]).fit(pd.DataFrame({"day": days})).table("day")
    assert table["lower"].tolist() == [pd.NaT, days[1]]
    assert table["upper"].tolist() == [days[1], pd.NaT]

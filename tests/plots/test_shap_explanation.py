"""The plots of SHAP accept the result of `compute_shap_values`."""

import pandas as pd
import pytest
import shap
from matplotlib import pyplot

import treelearn as tl
from tests.tables import generate_mixed_table


@pytest.fixture(scope="module")
def explanation():
    X, y = generate_mixed_table(1, 120)
    X.loc[:9, ["string", "size", "day"]] = None
    X.loc[0, ["string", "day"]] = "p", pd.Timestamp("2026-02-06")
    yield tl.TreeClassifier(pruning=None).fit(X, y).compute_shap_values(X)
    pyplot.close("all")


def test_waterfall_shows_categories_and_decimal_years(explanation):
    figure = shap.plots.waterfall(explanation[0], show=False).figure
    labels = {label.get_text() for label in figure.axes[0].get_yticklabels()}
    assert {"p = string", "missing = size", "2026.1 = day"} <= labels


def test_scatter_shows_categories_in_declared_order(explanation):
    _, ax = pyplot.subplots()
    shap.plots.scatter(explanation[:, "size"], color=explanation, ax=ax, show=False)
    ticks = sorted(zip(ax.get_xticks(), [label.get_text() for label in ax.get_xticklabels()], strict=True))
    assert [label for _, label in ticks] == ["missing", "S", "M", "L", "XL"]

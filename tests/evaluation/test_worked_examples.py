"""The intermediate results that are shown for teaching."""

import numpy as np
import pytest
from scipy import stats

import treelearn as tl
from tests.tables import create_weather_table


def test_split_table_matches_manual_gini_calculation():
    X, y = create_weather_table()
    model = tl.TreeClassifier(criterion="gini", categorical_split="multiway").fit(X, y)
    outlook = model.show_working(X, y).iloc[0]
    assert outlook["counts"] == [{"no": 0, "yes": 4}, {"no": 2, "yes": 3}, {"no": 3, "yes": 2}]
    assert outlook[["gini_before", "gini_after"]].tolist() == pytest.approx([0.4592, 0.3429], abs=1e-4)
    assert tl.entropy(counts=[9, 5]) == pytest.approx(0.9403, abs=1e-4)


def test_chimerge_steps_match_scipy_chi_square():
    rng = np.random.default_rng(0)
    x = rng.integers(12, size=600)
    y = rng.random(600) < 0.3 + 0.4 * (x > 5)
    steps = tl.discretizers.ChiMerge().steps(x, y)
    for step in steps.itertuples():
        table = [np.bincount(y[(x >= low) & (x <= high)]) for low, high in (step.left, step.right)]
        assert step.chi_square == pytest.approx(stats.chi2_contingency(table, correction=False).statistic, abs=1e-4)
    assert (steps["merged"] == (steps["chi_square"] <= stats.chi2.ppf(0.9, 1))).all()
    assert steps["intervals"].iloc[-1] == len(tl.Discretizer("chimerge").fit(x[:, None], y).cuts_["x0"]) + 1

"""Concept hierarchies of a numeric column."""

import numpy as np
import pytest

import treelearn as tl


def test_profit_hierarchy_matches_reference():
    profit = [-351_976, *np.linspace(-159_876, 1_838_761, 19), 4_700_896]
    hierarchy = tl.NumericHierarchy(profit, levels=2)
    assert (hierarchy.cuts[0] / 1000).tolist() == [0, 1000, 2000]
    assert (hierarchy.cuts[1] / 1000).tolist() == [-300, -200, -100, *range(0, 2001, 200), 3000, 4000]
    assert hierarchy.transform([250_000], level=2)[0] == "(200000, 400000]"
    assert "|   |   (200000, 400000] (2 rows)" in str(hierarchy)
    assert b"(200000, 400000]" in hierarchy.to_graphviz().pipe("svg")


def test_range_of_seven_units_is_split_two_three_two():
    assert tl.NumericHierarchy(np.linspace(0, 0.7, 200), levels=1).cuts[0].tolist() == [0.2, 0.5]


@pytest.mark.parametrize("method", ["natural", "entropy", "mdlp", "chimerge", "equal_width"])
def test_levels_are_nested(method, churn):
    X, y = churn
    levels = tl.NumericHierarchy(X["total_day_minutes"], y, method, levels=3).cuts
    assert set(levels[0]) < set(levels[1]) <= set(levels[2])

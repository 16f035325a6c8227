"""Overlap between rules, and rules that can never fire."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import ignore_unseen


@pytest.mark.parametrize("is_weighted", [False, True])
def test_overlap_matches_pandas(churn, is_weighted, tmp_path):
    X, y = churn
    weights = np.random.default_rng(0).uniform(0, 2, len(X)) if is_weighted else np.ones(len(X))
    conditions = ["total_day_minutes > 260", "international_plan == 'yes'", "total_day_minutes < 50", "state == 'NJ'"]
    text = "".join(f"if {condition.replace("'", '')} then yes\n" for condition in conditions)
    tl.read_rules(f"{text}otherwise no", X, y).save(tmp_path / "rules.json")
    table = tl.load(tmp_path / "rules.json").compute_overlap(X, weights if is_weighted else None)
    masks = np.array([X.eval(condition) for condition in conditions])
    np.testing.assert_allclose(table["matched_rows"], masks @ weights)
    np.testing.assert_allclose(table["decided_rows"], (masks & (masks.cumsum(axis=0) == 1)) @ weights)
    np.testing.assert_allclose(table["exclusive_rows"], (masks & (masks.sum(axis=0) == 1)) @ weights)
    for index, mask in enumerate(masks):
        shared = {other: weights[mask & masks[other]].sum() for other in range(len(masks)) if other != index}
        assert table["overlaps"][index] == pytest.approx({other: total for other, total in shared.items() if total})


@ignore_unseen
def test_can_fire_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    numbers = [-1, 0.5, 1, 1.5, 2, 3, np.nan]
    X_all = pd.DataFrame(itertools.product(numbers, numbers, ["p", "q", "new", None]), columns=list("abc"))
    X = pd.DataFrame({"a": [0.5, 0.25], "b": [0.5, 0.25], "c": ["p", "q"]})
    forms = ["{} > 1", "{} <= 1", "({} > 1 or missing)", "{} >= 2", "{} < 2", "{} is missing", "{} != 1"]
    options = [[form.format(name) for form in forms] for name in "ab"] + [["c = p", "c != p", "c = q", "c is missing"]]
    outcomes = []
    for _ in range(12):
        columns = [rng.choice(3, rng.integers(1, 3), replace=False) for _ in range(10)]
        lines = [f"if {' and '.join(rng.choice(options[j]) for j in indices)} then u" for indices in columns]
        with warnings.catch_warnings(record=True, action="always") as caught:
            rules = tl.read_rules("\n".join(lines), X, ["u", "v"])
        expected = np.isin(range(10), rules.apply(X_all))
        assert rules.compute_overlap(X)["can_fire"].tolist() == expected.tolist()
        assert [str(w.message).split(":")[0] for w in caught] == [f"Line {i + 1}" for i in np.flatnonzero(~expected)]
        outcomes += expected.tolist()
    assert 0.2 < np.mean(outcomes) < 0.8

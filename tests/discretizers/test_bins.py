"""Special values, category groups and manual bins."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import treelearn as tl
from tests.discretizers.helpers import CALLS, MINUTES
from tests.tables import fit_on_backend, parametrize_backends


def test_special_value_gets_separate_bin():
    x = np.array([-999] * 10 + list(range(40)))
    table = tl.Discretizer("equal_width", max_bins=2, special_values=[-999]).fit(x[:, None]).table(0)
    assert table[["bin", "rows"]].to_numpy().tolist() == [["19 or less", 20], ["20 or more", 20], ["-999", 10]]


@pytest.mark.parametrize("special_value", [-999.9, 999.9, 0.1, 99999.9, np.float32(-999.9), 1e30])
@pytest.mark.parametrize("fit_dtype", [np.float64, np.float32])
def test_special_value_matches_in_both_precisions(special_value, fit_dtype, tmp_path):
    X = pd.DataFrame({"x": np.repeat([float(str(special_value)), -2000, 0, 5, 200_000], 20)})
    y = X.index < 20
    discretizer = tl.Discretizer([1], special_values=[special_value]).fit(X.astype(fit_dtype), y)
    discretizer.save(tmp_path / "bins.json")
    model = tl.TreeClassifier(discretizer=discretizer, pruning=None).fit(X.astype(fit_dtype), y)
    assert discretizer.table("x")["rows"].tolist() == [40, 40, 20]
    for X_new in (X, X.astype(np.float32)):
        assert tl.load(tmp_path / "bins.json").transform(X_new)["x"][::20].tolist() == [2, 0, 0, 1, 1]
        assert model.predict(X_new).tolist() == y.tolist()


@pytest.mark.parametrize(
    ("special_value", "ordinary_value"),
    [(-999.9, -999.90001), (99_999_999, 1e8), (123_456_790, 123_456_792), (600_000.125, 600_000.1), (999_999.99, 1e6)],
)
def test_special_value_does_not_match_nearby_number(special_value, ordinary_value):
    X = pd.DataFrame({"x": [special_value, ordinary_value, 0.1]})
    assert tl.Discretizer([], special_values=[special_value]).fit_transform(X)["x"].tolist() == [1, 0, 0]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_categories_are_grouped_by_class_rates(n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(9, size=6000)
    y = np.where(rng.random(len(codes)) < 0.7, codes % n_classes, rng.integers(n_classes, size=len(codes)))
    discretizer = tl.Discretizer(group_categories=True).fit(pd.DataFrame({"x": codes}, dtype="category"), y)
    assert sorted(discretizer.groups_["x"]) == [list(range(k, 9, n_classes)) for k in range(n_classes)]


def test_manual_bins_override_constraints_and_persist_through_refit_and_serialization(churn, tmp_path):
    X, y = churn
    original = tl.Discretizer(max_bins={CALLS: 2, ...: 3}, min_share=0.1, monotonic="auto").fit(X, y)
    edges = [-np.inf, 30, 35, 40, 45.5, np.inf]
    groups = [["AK", "AL"], ["CA"]]
    edited = original.with_bins(MINUTES, X, y, cuts=edges).with_bins("state", X, y, groups=groups)
    edited.save(tmp_path / "bins.json")
    expected_rows = pd.cut(X[MINUTES], edges).value_counts(sort=False).tolist()
    for discretizer in (edited, clone(tl.load(tmp_path / "bins.json")).fit(X, y), pickle.loads(pickle.dumps(edited))):
        assert discretizer.table(MINUTES)["rows"].tolist() == expected_rows
        assert discretizer.groups_["state"][:2] == groups
        assert len(discretizer.groups_["state"][2]) == 48
        assert discretizer.n_bins_ == original.n_bins_ | {MINUTES: 6, "state": 4}
    assert original.n_bins_[CALLS] == 3
    assert max(original.n_bins_.values()) == 4


def test_manual_bins_require_training_rows(churn):
    X, y = churn
    discretizer = tl.Discretizer(max_bins=3).fit(X, y)
    with pytest.raises(ValueError, match="Pass the training rows"):
        discretizer.with_bins(CALLS, X[:500], y[:500], cuts=[1])


def test_fitted_cuts_are_read_only(churn):
    discretizer = tl.Discretizer().fit(*churn)
    with pytest.raises(TypeError, match="with_bins"):
        discretizer.cuts_[CALLS] = [1]
    with pytest.raises(ValueError, match="read-only"):
        discretizer.cuts_[CALLS][0] = 1
    with pytest.raises(AttributeError):
        discretizer.cuts_ = {}


@parametrize_backends
def test_tree_splits_only_at_fitted_bin_edges(n_partitions, churn, tmp_path):
    X, y = churn
    groups = [sorted(set(X["state"]))[start::3] for start in range(3)]
    discretizer = tl.Discretizer({CALLS: [2, 4], MINUTES: [150, 250], "state": groups, "account_length": [99]})
    bin_indices = discretizer.fit_transform(X, y)[[CALLS, MINUTES, "state"]].apply(tuple, axis=1)
    X = X[[CALLS, MINUTES, "state", "total_eve_minutes"]]
    model = fit_on_backend(clone(tl.TreeClassifier(discretizer=discretizer, pruning=None)), X, y, n_partitions)
    assert (pd.Series(model.apply(X)).groupby(bin_indices).nunique() == 1).all()
    assert model.get_n_leaves() > 15
    assert "≤ 250" in model.to_text()
    assert "state in" in model.to_text()
    model.save(tmp_path / "model.json")
    assert clone(tl.load(tmp_path / "model.json")).fit(X, y).get_n_leaves() == model.get_n_leaves()

"""Pickles of loaded models."""

import pickle

import pytest

import treelearn as tl


def find_median_cut(values, counts):
    return [values[len(values) // 2]]


@pytest.mark.parametrize("discretizer", [find_median_cut, {"total_day_minutes": find_median_cut}])
def test_absent_plug_in_can_be_set_after_unpickling(discretizer, churn, tmp_path):
    X = churn[0][["total_day_minutes"]][:200]
    y = churn[1][:200]
    model = tl.TreeClassifier(discretizer=discretizer, max_depth=1, pruning=None).fit(X, y)
    model.save(tmp_path / "model.json")
    restored = pickle.loads(pickle.dumps(tl.load(tmp_path / "model.json")))
    with pytest.raises(ValueError, match="'find_median_cut' is not saved"):
        restored.show_working(X, y)
    assert restored.set_params(discretizer=discretizer).show_working(X, y).equals(model.show_working(X, y))

"""Booleans match the strings that DuckDB reads as booleans."""

import duckdb
import pandas as pd
import pytest

import treelearn as tl


def fit_tree(values, labels="aabb"):
    return tl.TreeClassifier(pruning=None, min_samples_leaf=1).fit(pd.DataFrame({"x": values}), list(labels))


@pytest.mark.parametrize(("true", "false"), [("Yes", "No"), ("YES", "no"), ("T", "F"), ("true", "false")])
def test_duckdb_booleans_match_strings_in_both_directions(tmp_path, true, false):
    frame = pd.DataFrame({"x": [true, true, false, false], "y": [false, false, true, true]})
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    relation = duckdb.connect().read_csv(str(path))
    assert relation.types == ["BOOLEAN", "BOOLEAN"]
    string_model = fit_tree(frame["x"], frame["y"])
    assert string_model.predict(relation).tolist() == frame["y"].tolist()
    assert string_model.predict({"x": True}).tolist() == [false]
    assert string_model.score(relation, relation.select("y")) == 1
    assert string_model.score(relation.limit(1), relation.select("y").limit(1)) == 1
    boolean_model = tl.TreeClassifier(pruning=None, min_samples_leaf=1).fit(relation.select("x"), relation.select("y"))
    assert boolean_model.predict(frame).tolist() == [False, False, True, True]
    assert boolean_model.score(frame, frame["y"]) == 1


@pytest.mark.parametrize("categories", [["oui", "oui", "non", "non"], ["Yes", "Yes", "yes", "yes"]])
def test_unmatched_or_ambiguous_booleans_raise(categories):
    with pytest.raises(ValueError, match="'x' has booleans, which cannot be matched.*Read the column as strings"):
        fit_tree(categories).predict(pd.DataFrame({"x": [True, False]}))


@pytest.mark.parametrize(
    ("categories", "value"),
    [
        (["Yes", "Yes", "Maybe", "Maybe"], False),
        (["Yes", "Yes", "No", "No"], 1),
        (["Yes", "Yes", "No", "No"], "true"),
        ([True, True, False, False], "Maybe"),
    ],
)
def test_other_values_stay_unseen(categories, value):
    with pytest.warns(tl.UnseenValueWarning):
        assert fit_tree(categories).apply(pd.DataFrame({"x": [value]})).tolist() == [0]


def test_ambiguous_boolean_label_raises():
    with pytest.raises(ValueError, match="There is no class True"):
        fit_tree([1, 1, 2, 2], ["Yes", "Yes", "yes", "yes"]).evaluate(pd.DataFrame({"x": [1]}), [True])

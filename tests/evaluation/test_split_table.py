"""The split table that `show_working` returns."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.discretizers.helpers import PLAY, TEMPERATURES
from tests.tables import create_weather_table, generate_mixed_table, parametrize_estimators


@pytest.mark.parametrize("learner", [tl.ID3Classifier, tl.C45Classifier])
def test_weather_split_table_matches_reference(learner):
    X, y = create_weather_table()
    model = learner().fit(X, y)
    root = model.show_working(X, y)
    np.testing.assert_allclose(root["gain"], [0.246750, 0.029223, 0.151836, 0.048127], atol=1e-6)
    np.testing.assert_allclose(root["gain_ratio"], [0.156428, 0.018773, 0.151836, 0.048849], atol=1e-6)
    np.testing.assert_allclose(root["entropy_before"] - root["entropy_after"], root["gain"])
    sunny = model.show_working(X, y, node=3).set_index("attribute")
    assert sunny.loc[sunny["chosen"], "gain"].round(3).to_dict() == {"humidity": 0.971}


def test_gini_criterion_adds_gini_columns():
    X, y = create_weather_table()
    model = tl.TreeClassifier(criterion="gini", categorical_split="multiway", pruning=None).fit(X, y)
    outlook = model.show_working(X, y).iloc[0]
    gini_before = 1 - (9 / 14) ** 2 - (5 / 14) ** 2
    gini_after = 10 / 14 * (1 - (2 / 5) ** 2 - (3 / 5) ** 2)  # The 4 overcast rows are pure.
    expected = {"gini_before": gini_before, "gini_after": gini_after, "gini_gain": gini_before - gini_after}
    assert outlook.filter(like="gini").to_dict() == pytest.approx(expected)


@parametrize_estimators
def test_chosen_column_marks_split_feature_of_each_node(create_estimator):
    X, y = generate_mixed_table(7, 150)
    model = create_estimator().fit(X, y)
    tree = model.model_.tree
    schema = model.model_.schema
    criterion = getattr(model, "criterion", "gain_ratio" if tree.uses_fractional_instances else "entropy")
    is_greedy = not (getattr(model, "max_leaf_nodes", None) or schema.oblique_features)
    for node in np.flatnonzero(~tree.is_leaf)[:8].tolist():
        table = model.show_working(X, y, node).set_index("attribute")
        assert table.index[table["chosen"]].tolist() == [schema.features[tree.nodes["column"][node]].name]
        if criterion == "entropy" and is_greedy:
            assert table.loc[table["chosen"], "charged_gain"].item() == pytest.approx(table["charged_gain"].max())


@pytest.mark.parametrize("learner", [tl.ID3Classifier, tl.C45Classifier, tl.TreeClassifier])
def test_gain_at_every_cut_matches_reference(learner):
    X, y = pd.DataFrame({"age": [20, 26, 32, 38, 44, 48, 54, 58, 64]}), list("ABABABABB")
    table = learner().fit(X, y).show_working(X, y, column="age").set_index("cut")
    assert table.index.tolist() == [23, 29, 35, 41, 46, 51, 56, 61]
    np.testing.assert_allclose(table["gain"][[46, 56]], [0.091091, 0.224788], atol=1e-6)
    assert table["entropy_after"][56] == pytest.approx(0.766289, abs=1e-6)
    assert table["counts"][56] == [{"A": 4, "B": 3}, {"A": 0, "B": 2}]


def test_cut_table_marks_chosen_cut_and_counts_rows_of_node():
    model = tl.ID3Classifier().fit(TEMPERATURES, PLAY)
    root = model.show_working(TEMPERATURES, PLAY, column=0)
    assert root.loc[root["chosen"], ["cut", "split"]].to_numpy().tolist() == [[84, "≤ 84 | > 84"]]
    child = model.show_working(TEMPERATURES, PLAY, node=1, column=0)
    assert child["cut"].tolist() == [64.5, 66.5, 68.5, 69.5, 70.5, 71.5, 73.5, 77.5, 80.5, 82]
    assert model.show_working(TEMPERATURES, PLAY, node=2, column=0).empty


def test_cut_table_applies_weights_and_scales_gain_by_known_fraction():
    X, y, weights = pd.DataFrame({"x": np.float32([5.5, 5.6, np.nan])}), ["a", "b", "a"], [3, 3, 2]
    table = tl.C45Classifier().fit(X, y, weights).show_working(X, y, sample_weight=weights, column="x")
    assert table[["cut", "gain"]].to_numpy().tolist() == [[5.55, 6 / 8]]


def test_cut_table_rejects_categorical_column():
    X, y = create_weather_table()
    with pytest.raises(ValueError, match="'outlook' is not numeric"):
        tl.ID3Classifier().fit(X, y).show_working(X, y, column="outlook")

"""C4.5 and ID3, against the textbook's weather tree and against Weka 3.6.14's J48."""

import re

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import SHARED, WEKA, create_weather_table, load_weka_iris, require_path, split_target

# The leaf and node counts by default, unpruned, and without subtree raising; then the correct training predictions.
J48_STATISTICS = {
    "weather.nominal": (5, 8, 5, 8, 5, 8, 14),
    "weather.numeric": (5, 8, 5, 8, 5, 8, 14),
    "iris": (5, 9, 5, 9, 5, 9, 147),
    "labor": (3, 5, 13, 22, 2, 3, 50),
    "vote": (6, 11, 19, 37, 6, 11, 423),
    "soybean": (61, 93, 121, 175, 70, 109, 658),
    "credit-g": (103, 140, 359, 466, 103, 140, 855),
    "diabetes": (20, 39, 22, 43, 20, 39, 646),
    "glass": (30, 59, 30, 59, 30, 59, 206),
    "breast-cancer": (4, 6, 152, 179, 4, 6, 217),
    "ionosphere": (18, 35, 18, 35, 18, 35, 350),
}

parametrize_id3_and_c45 = pytest.mark.parametrize("learner", [tl.ID3Classifier, tl.C45Classifier])


def compute_j48_statistics(X, y):
    statistics = []
    for parameters in ({}, {"pruning": None}, {"subtree_raising": False}):
        model = tl.C45Classifier(**parameters).fit(X, y)
        n_leaves = model.get_n_leaves(count_empty=True)
        statistics += [n_leaves, n_leaves + (~model.model_.tree.is_leaf).sum()]
    n_correct = (tl.C45Classifier(smoothing=None).fit(X, y).predict(X) == y).sum()
    return (*statistics, n_correct)


@pytest.mark.parametrize("name", J48_STATISTICS)
def test_weka_example_files_match_j48(name):
    X, y = split_target(tl.read_table(require_path(WEKA / f"{name}.arff")))
    assert compute_j48_statistics(X, y) == J48_STATISTICS[name]


def test_weather_and_iris_match_j48():
    assert compute_j48_statistics(*create_weather_table()) == J48_STATISTICS["weather.nominal"]
    assert compute_j48_statistics(*load_weka_iris()) == J48_STATISTICS["iris"]
    thresholds = re.findall("≤ ([0-9.]+)", tl.C45Classifier().fit(*load_weka_iris()).to_text())
    assert thresholds == ["0.6", "1.7", "4.9", "1.5"]


def test_megatelco_matches_j48():
    model = tl.C45Classifier().fit(*split_target(tl.read_table(require_path(SHARED / "churn" / "megatelco.arff"))))
    assert model.to_text(max_depth=2).splitlines()[0] == "HOUSE ≤ 600469 #1"
    assert model.model_.tree.split_values[:3].tolist() == [600469, 97, 100010]
    assert model.get_n_leaves(count_empty=True) == 1325 > model.get_n_leaves() == len(model.rules())


@parametrize_id3_and_c45
def test_weather_tree_matches_reference(learner):
    text = learner().fit(*create_weather_table()).to_text()
    assert re.sub(r"probability \d+%, observed ", "", text).splitlines() == [
        "outlook = overcast: yes (4 of 4 rows) #1",
        "outlook = rainy #2",
        "|   windy = False: yes (3 of 3 rows) #4",
        "|   windy = True: no (2 of 2 rows) #5",
        "outlook = sunny #3",
        "|   humidity = high: no (3 of 3 rows) #6",
        "|   humidity = normal: yes (2 of 2 rows) #7",
    ]


@parametrize_id3_and_c45
def test_text_rules_and_diagram_show_laplace_probabilities(learner, tmp_path):
    X, y = create_weather_table()
    learner().fit(X, y).save(tmp_path / "model.json")
    model = tl.load(tmp_path / "model.json")
    for output in (model.to_text(), model.rules(), model.rules().measure(X, y), model.edit(X, y)):
        assert re.findall(r"probability (\d+)%", str(output)) == ["83", "80", "75", "80", "75"]
    assert re.findall(r">probability (\d+)%", model.to_dot()) == ["83", "80", "75", "80", "75"]
    for data in ((), (X[:9], y[:9])):
        source = model.to_dot(*data, target_class="yes", style="analyst")
        assert sorted(re.findall(r"<B>(\d+)% yes", source)) == ["20", "25", "75", "80", "83"]
        assert "probability · lift" in source and "expected" not in source
    overcast = model.get_node_table(target_class="yes").loc[1]
    assert overcast["expected_rate"] < overcast["probability_yes"] == pytest.approx(5 / 6)


@parametrize_id3_and_c45
def test_empty_leaf_is_hidden_and_predicts_parent_probabilities(learner):
    X = pd.DataFrame({"x": pd.Categorical(list("ppqqq") * 4, list("qpr"))})
    model = learner().fit(X, list("aabbb") * 4)
    assert [rule.text for rule in model.rules()] == ["x = q", "x = p"]
    assert model.get_n_leaves(count_empty=True) == 3
    np.testing.assert_allclose(model.predict_proba(pd.DataFrame({"x": ["r"]})), [[9 / 22, 13 / 22]])


def test_tie_is_broken_by_declared_class_order():
    y = pd.Series(pd.Categorical(["a", "b"], ["b", "a"]))
    assert tl.C45Classifier().fit([[0], [0]], y).predict([[0]]).tolist() == ["b"]

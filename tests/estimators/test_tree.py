"""The parameters of TreeClassifier."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.tables import SHARED, generate_mixed_table, require_path, split_target


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_probabilities_and_importances_match_sklearn(criterion):
    X, y = make_classification(250, n_informative=6, n_classes=3, random_state=1)
    model = tl.TreeClassifier(criterion=criterion, pruning=None, max_depth=3, min_samples_leaf=12, smoothing=None).fit(
        X, y
    )
    reference = DecisionTreeClassifier(criterion=criterion, max_depth=3, min_samples_leaf=12, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(X))
    np.testing.assert_allclose(model.feature_importances_, reference.feature_importances_)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([2, 0], [3 / 4, 1 / 4]), ([20, 0], [21 / 22, 1 / 22]), ([0, 47, 1], [1 / 51, 48 / 51, 2 / 51])],
)
def test_leaf_probabilities_are_laplace_smoothed(counts, expected):
    y = np.concatenate([np.repeat(range(len(counts)), counts), np.repeat(range(len(counts)), 9)])
    X = (np.arange(len(y)) >= sum(counts))[:, None] * 1.0
    np.testing.assert_allclose(tl.TreeClassifier(pruning=None).fit(X, y).predict_proba([[0]]), [expected])


def test_class_weight_changes_probabilities_but_not_counts():
    X = np.zeros((10, 1))
    y = ["a"] * 8 + ["b"] * 2
    model = tl.TreeClassifier(class_weight="balanced", smoothing=None).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:1]), [[0.5, 0.5]])
    assert model.rules().to_frame()[["rows", "confidence"]].to_numpy().tolist() == [[10, 0.8]]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"criterion": "entrpy"}, "Did you mean 'entropy'"),
        ({"discretizer": "mdlpp"}, "Did you mean 'mdlp'"),
        ({"max_depth": 0}, "max_depth must be an integer of at least 1"),
        ({"first_split": "strng"}, "Did you mean 'string'"),
        ({"discretizer": {"string": "mdlp"}}, "'string' is categorical"),
        ({"first_split": "size", "categorical_split": "multiway", "max_leaf_nodes": 2}, "more than max_leaf_nodes"),
        ({"costs": [[0, 1]]}, "costs must be"),
        ({"class_weight": {"clas 0": 2}}, "Did you mean 'class 0'"),
    ],
)
def test_invalid_parameter_error_names_cause(parameters, message):
    with pytest.raises(ValueError, match=message):
        tl.TreeClassifier(**parameters).fit(*generate_mixed_table(0))


def test_megatelco_root_split_matches_textbook():
    X, y = split_target(tl.read_table(require_path(SHARED / "churn" / "megatelco.arff")))
    tree = tl.TreeClassifier().fit(X, y).model_.tree
    assert X.columns[tree.nodes["column"][0]] == "HOUSE"
    assert 600469 <= tree.split_values[0] < 600490


@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")  # A constraint against the trend leaves no cuts.
def test_monotonic_accepts_strings_and_signs(churn):
    X = churn[0][["total_day_minutes", "number_customer_service_calls"]]
    y = churn[1]
    trees, cuts = {}, {}
    for direction in ("increasing", 1, "decreasing", -1):
        trees[direction] = tl.TreeClassifier(monotonic={"total_day_minutes": direction}).fit(X, y).to_text()
        cuts[direction] = tl.Discretizer(monotonic=direction).fit(X, y).cuts_["total_day_minutes"].tolist()
    for results in (trees, cuts):
        assert results["increasing"] == results[1] != results[-1] == results["decreasing"]


def test_split_score_is_independent_of_pruning(churn):
    def fit_to_text(**parameters):
        return tl.TreeClassifier(max_depth=6, **parameters).fit(*churn).to_text()

    assert fit_to_text() == fit_to_text(split_score="smoothed") != fit_to_text(split_score="gain")
    assert (
        fit_to_text(pruning=None)
        == fit_to_text(pruning=None, split_score="gain")
        != fit_to_text(pruning=None, split_score="smoothed")
    )

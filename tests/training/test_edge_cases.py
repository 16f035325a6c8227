"""Training on extreme values, degenerate tables and ties, and from concurrent threads and processes."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import EXTREME_PAIRS, create_column
from tests.tables import UNPRUNED_LEARNERS, generate_mixed_table, parametrize_learners


@pytest.mark.parametrize("name", ["tree", "id3"])
@pytest.mark.parametrize("pair", EXTREME_PAIRS)
def test_printed_threshold_separates_extreme_values(name, pair):
    model = UNPRUNED_LEARNERS[name]().fit(create_column(pair), ["a", "b"])
    assert model.predict(create_column(pair)).tolist() == ["a", "b"]
    assert pair[0] <= float(model.rules()[0].text.split()[-1]) < pair[1]


@parametrize_learners
def test_infinity_is_ordered_as_number(learner):
    X = create_column([-np.inf, -np.inf, 1, 2, np.inf, np.inf])
    model = learner().fit(X, list("ccaabb"))
    assert "".join(model.predict(X)) == "ccaabb"
    assert "inf" not in model.to_sql()


@pytest.mark.parametrize("name", ["tree", "id3"])
@pytest.mark.parametrize("parameters", [{}, {"discretizer": "mdlp"}, {"discretizer": "modl", "discretize": "global"}])
def test_split_on_missingness(name, parameters):
    rules = UNPRUNED_LEARNERS[name](**parameters).fit(create_column([5, 5, np.nan, np.nan]), list("aabb")).rules()
    assert [(rule.text, rule.label) for rule in rules] == [("x is not missing", "a"), ("x is missing", "b")]


@pytest.mark.parametrize("create_estimator", [*UNPRUNED_LEARNERS.values(), tl.TreeClassifier])
@pytest.mark.parametrize(
    ("x", "y"), [([1], "a"), (range(50), "a" * 50), ([3] * 50, "aab" * 16 + "aa"), ([None] * 3, "aab")]
)
def test_degenerate_data_gives_one_leaf(create_estimator, x, y):
    model = create_estimator().fit(create_column(x), list(y))
    assert model.get_n_leaves() == 1
    assert set(model.predict(create_column(x))) == {"a"}
    assert str(model.rules()).startswith("always a")
    assert all("a" in text for text in (model.to_text(), model.to_dot(), model.to_sql(), str(model.explain({"x": 1}))))


@parametrize_learners
def test_tie_between_identical_columns_selects_first(learner):
    X, y = generate_mixed_table(2)
    model = learner().fit(pd.concat([X, X.add_suffix("2")], axis=1), y)
    assert not model.feature_importances_[len(X.columns) :].any()


@pytest.mark.parametrize(("name", "n_leaves"), [("tree", 4), ("id3", 1), ("c45", 1)])
def test_zero_gain_terminates_without_empty_nodes(name, n_leaves):
    model = UNPRUNED_LEARNERS[name]().fit([[7, 0, 0], [7, 0, 1], [7, 1, 0], [7, 1, 1]], [0, 1, 1, 0])
    assert model.get_n_leaves() == n_leaves
    assert model.model_.tree.counts.sum(axis=1).all()


@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")
@pytest.mark.parametrize("name", ["tree", "id3"])
def test_tree_deeper_than_recursion_limit(name, tmp_path):
    X = create_column(range(5001))
    y = np.arange(5001) % 2
    model = pickle.loads(pickle.dumps(UNPRUNED_LEARNERS[name](max_depth=None).fit(X, y)))
    model.save(tmp_path / "deep.json")
    model = tl.load(tmp_path / "deep.json")
    assert model.score(X, y) == 1
    assert model.get_depth() > 1000
    assert len(model.rules()) == 5001 == model.to_text().count("row")
    assert "hidden" in model.to_dot()
    assert model.explain({"x": 4000}).flip.changes["x"] in (3999, 4001)


def test_threads_and_processes_fit_equal_trees(churn):
    def fit_tree(_):
        return tl.TreeClassifier(discretizer="mdlp").fit(*churn).to_text()

    with ThreadPoolExecutor(3) as pool:
        texts = list(pool.map(fit_tree, range(3)))
    texts += joblib.Parallel(2)(joblib.delayed(fit_tree)(index) for index in range(2))
    assert len(set(texts)) == 1

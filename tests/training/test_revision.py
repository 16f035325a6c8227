"""Regrowth keeps certain rules whole and fits noise-free labels exactly, and leaves other trees unchanged."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from treelearn.training import revision


def generate_table(seed, row_count=5000):
    """Return a table whose noisy label depends on the columns a, b and c alone."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 6)).round(3), columns=list("abcuvw"))
    X["w"] = X["w"].mask(rng.random(row_count) < 0.1)
    X = X.assign(region=rng.choice(list("pqrstuvw"), row_count), senior=rng.random(row_count) < 0.1)
    return X, X["a"] + X["b"] + X["c"] - 2 > rng.logistic(size=row_count)


def fit_without_rules(X, y, **parameters):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(revision, "MAX_CERTAIN_RULES", 0)
        return tl.TreeClassifier(**parameters).fit(X, y)


@pytest.mark.parametrize(
    ("row_count", "rule_value", "other_value"), [(20, "y", "n"), (10, "y", "n"), (10, 1, 0), (12, np.nan, 0)]
)
def test_small_certain_rule_becomes_the_first_split(churn, row_count, rule_value, other_value):
    X, y = churn
    is_covered = y.index.isin(y.index[y == "no"][:row_count])
    X = X.assign(flag=np.where(is_covered, rule_value, other_value))
    model = tl.TreeClassifier().fit(X, y.mask(is_covered, "yes"))
    assert (model.predict(X.assign(flag=rule_value)) == "yes").all()
    assert model.score(X[~is_covered], y[~is_covered]) > 0.96


@pytest.mark.parametrize(("unique_row_count", "copy_count", "is_first"), [(10, 1, True), (2, 5, False)])
def test_copies_are_no_evidence_for_a_rule_and_do_not_weaken_another(churn, unique_row_count, copy_count, is_first):
    X, y = churn
    covered_rows = y.index[y == "no"][:unique_row_count].repeat(copy_count)
    rows = np.r_[covered_rows, y.index.difference(covered_rows), [4999] * 7]
    is_covered = np.arange(len(rows)) < len(covered_rows)
    model = tl.TreeClassifier().fit(X.loc[rows].assign(flag=is_covered), np.where(is_covered, "yes", y[rows]))
    assert (model.get_node_table()["split_column"][0] == "flag") == is_first


@pytest.mark.parametrize("sign", [1, -1])
def test_certain_end_of_a_numeric_column_is_exact_above_an_interaction(sign):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    y = rng.random(4000) < np.where((X[:, 0] > 0) ^ (X[:, 1] > 0), 0.05, np.where(X[:, 2] > 0, 0.7, 0.2))
    is_covered = sign * X[:, 4] >= np.sort(sign * X[:, 4])[-17]
    model = tl.TreeClassifier().fit(X, y | is_covered)
    assert len(set(model.apply(X[is_covered]))) == 1
    assert model.predict(X[is_covered]).all()
    assert model.columns_["used"].iloc[:3].all()


@pytest.mark.parametrize(
    "query",
    [
        "senior and region == 'q'",
        "senior and u > 1.1",
        "u > 1.4 and v < -0.9",
        "w != w and region == 'r'",
        "1.5 < u < 1.6",
    ],
)
def test_certain_rule_of_two_conditions_is_one_leaf(query):
    X, y = generate_table(0)
    is_covered = X.eval(query)
    model = tl.TreeClassifier().fit(X, y | is_covered)
    assert not fit_without_rules(X, y | is_covered).predict(X[is_covered]).all()
    assert len(set(model.apply(X[is_covered]))) == 1
    new_rows = generate_table(1, 20_000)[0].query(query)
    assert model.predict(new_rows).mean() > 0.95
    shuffled = X.sample(frac=1, random_state=0)
    assert tl.TreeClassifier().fit(shuffled, (y | is_covered)[shuffled.index]).to_text() == model.to_text()


@pytest.mark.parametrize(
    "parameters", [{"min_samples_leaf": 100}, {"min_samples_split": 1000}, {"min_impurity_decrease": 0.02}]
)
@pytest.mark.parametrize("query", ["senior and region == 'q'", "u > 2.6"])
def test_rule_that_violates_a_size_limit_changes_nothing(query, parameters):
    X, y = generate_table(0)
    y |= X.eval(query)
    model, expected = tl.TreeClassifier(**parameters).fit(X, y), fit_without_rules(X, y, **parameters)
    is_allowed = query == "u > 2.6" and "min_samples_split" in parameters
    assert (model.to_text() != expected.to_text()) == is_allowed
    assert model.get_n_leaves() > 2


@pytest.mark.parametrize("parameters", [{"categorical_split": "multiway"}, {"first_split": "a"}], ids=str)
def test_certain_rule_is_kept_with_other_splits(parameters):
    X, y = generate_table(0, 8000)
    X["region"] = X["region"].isin(["p", "q"]).map({True: "north", False: "south"})
    is_covered = X.eval("u > 1.7 and region == 'north'")
    assert not fit_without_rules(X, y | is_covered, **parameters).predict(X[is_covered]).all()
    assert tl.TreeClassifier(**parameters).fit(X, y | is_covered).predict(X[is_covered]).all()


@pytest.mark.parametrize("value", [-999, 1.5])
def test_repeated_value_among_continuous_ones_is_a_rule(value):
    X, y = generate_table(0)
    is_covered = X.index < 50
    X["u"] = np.where(is_covered, value, np.random.default_rng(0).normal(size=len(X)))
    model = tl.TreeClassifier().fit(X, y | is_covered)
    assert len(set(model.apply(X[is_covered]))) == 1
    assert model.predict(X[is_covered]).all()


@pytest.mark.parametrize("rare_value", [0, 1])
def test_rule_on_a_rare_flag_does_not_depend_on_its_encoding(rare_value):
    X, y = generate_table(0, 15_000)
    X["flag"] = np.where(X.index < 90, rare_value, 1 - rare_value)
    is_covered = (X.index < 90) & (X["u"] > 0)
    assert tl.TreeClassifier().fit(X, y | is_covered).predict(X[is_covered]).all()


def test_two_overlapping_rules_are_both_kept():
    X, y = generate_table(0, 8000)
    masks = [X.eval("senior and u > 1.1"), X.eval("senior and v > 1.1")]
    model = tl.TreeClassifier().fit(X, y | masks[0] | masks[1])
    assert len(set(model.apply(X[masks[0] | masks[1]]))) == 2
    assert model.get_node_table()["split_column"].value_counts()["senior"] == 1


def test_rule_is_rejected_if_dividing_the_other_rows_costs_more():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (6000, 3))
    X[:, 2] = rng.integers(201, size=6000)
    y = (np.hypot(X[:, 0], X[:, 1]) < 1.5) | (X[:, 2] == 100)
    assert tl.TreeClassifier().fit(X, y).to_text() == fit_without_rules(X, y).to_text()


@pytest.mark.parametrize("slope", [1, 3])
def test_pure_ends_of_a_gradual_trend_change_nothing(slope):
    rng = np.random.default_rng(slope)
    for X in rng.normal(size=(8, 2000, 6)):
        y = X[:, :3].sum(axis=1) * slope > rng.logistic(size=len(X))
        assert tl.TreeClassifier().fit(X, y).to_text() == fit_without_rules(X, y).to_text()


@pytest.mark.parametrize("row_count", [40, 100])
def test_noise_free_conjunction_has_exact_thresholds(row_count):
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(row_count, 4))
        y = (X[:, 0] > 0) & (X[:, 1] > -0.3)
        model = tl.TreeClassifier().fit(X, y)
        assert (model.get_n_leaves(), model.score(X, y)) == (3, 1)


def test_multiplexer_is_no_larger_than_a_greedy_tree_and_survives_naming():
    X = np.indices([2] * 11).reshape(11, -1).T
    y = X[np.arange(len(X)), 3 + X[:, :3] @ [4, 2, 1]]
    model = tl.TreeClassifier().fit(X, y)
    assert model.score(X, y) == 1
    assert model.get_n_leaves() <= tl.TreeClassifier(pruning=None).fit(X, y).get_n_leaves()
    editor = model.edit(X, y)
    editor.label(model.rules()[0].number, "Named")
    assert tl.TreeClassifier(steering=editor.model.steering).fit(X, y).get_n_leaves() == model.get_n_leaves()


@pytest.mark.parametrize("seed", [14, 15, 22])
def test_significant_root_split_is_kept_if_validation_finds_no_signal(seed):
    y = np.arange(20) < 7
    X = np.random.default_rng(seed).geometric(np.where(y, 0.25, 0.7)[:, None], size=(20, 9))
    nodes = tl.TreeClassifier().fit(X, y).get_node_table()
    assert len(nodes) == 3
    assert nodes["p_value"][0] < 0.01
    assert tl.TreeClassifier(max_leaf_nodes=1).fit(X, y).get_n_leaves() == 1

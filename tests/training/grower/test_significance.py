"""Trees with pruning="significance"."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from benchmarks.significance import SCENARIOS, fit_noise_table
from tests.tables import fit_on_backend, generate_mixed_table, load_churn


def create_model(**parameters):
    return tl.TreeClassifier(pruning="significance", **parameters)


def get_p_values(model):
    return np.exp(model.model_.evidence[~model.model_.tree.is_leaf, 2])


@pytest.fixture(scope="module")
def table():
    X, y = load_churn()
    X = X.iloc[:2000].copy()
    X.loc[::7, "total_day_minutes"] = np.nan
    return X, y.iloc[:2000]


def test_few_noise_tables_get_a_split():
    has_split = np.array([[fit_noise_table(name, seed).get_n_leaves() > 1 for seed in range(15)] for name in SCENARIOS])
    assert has_split.mean() <= 0.07
    assert has_split.sum(axis=1).max() <= 3


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"criterion": "gini"},
        {"criterion": "gain_ratio"},
        {"split_score": "gain"},
        {"missing": "fractional"},
        {"categorical_split": "multiway"},
        {"discretizer": "mdlp"},
        {"discretizer": "mdlp", "discretize": "global"},
        {"discretizer": "equal_frequency"},
        {"class_weight": "balanced"},
        {"monotonic": {"total_day_minutes": 1}},
        {"min_samples_leaf": 50},
        {"max_leaf_nodes": 5},
    ],
    ids=str,
)
def test_every_split_is_significant(table, parameters):
    model = create_model(significance=0.01, **parameters).fit(*table)
    assert 3 < model.get_n_leaves() <= parameters.get("max_leaf_nodes", 60)
    assert get_p_values(model).max() < 0.01


def test_lower_level_gives_smaller_tree_and_seed_has_no_effect(table):
    models = [create_model(significance=level).fit(*table) for level in (1e-12, 0.05, 0.9)]
    assert models[0].get_n_leaves() < models[1].get_n_leaves() < models[2].get_n_leaves()
    assert create_model(random_state=7).fit(*table).to_text() == models[1].to_text()


def test_significant_column_is_preferred_to_one_with_more_gain():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.5
    X = pd.DataFrame({"noise": rng.normal(size=400), "flag": y ^ (rng.random(400) < 0.42)})
    X.loc[np.flatnonzero(y)[:10], "noise"] = 9.0 + np.arange(10)
    model = create_model(split_score="gain", max_depth=1)
    candidates = model.edit(X, y).candidates(0).set_index("attribute")
    assert candidates["charged_gain"].idxmax() == candidates["p_value"].idxmax() == "noise"
    model.set_params(significance=candidates["p_value"].mean()).fit(X, y)
    assert model.columns_["used"].to_dict() == {"noise": False, "flag": True}


def test_forced_split_is_kept_and_its_subtrees_are_tested(table):
    p_values = get_p_values(create_model(first_split="account_length").fit(*table))
    assert p_values[0] > 0.05 > p_values[1:].max()


@pytest.mark.parametrize("parameters", [{}, {"discretizer": "mdlp", "discretize": "global"}], ids=str)
def test_dask_matches_memory(parameters):
    X, y = generate_mixed_table(3, 1500)
    X = X.apply(lambda column: column.round() if column.dtype.kind == "f" else column)
    expected = create_model(**parameters).fit(X, y)
    actual = fit_on_backend(create_model(**parameters), X, y, 3)
    assert expected.get_n_leaves() > 2
    assert actual.model_.evidence == pytest.approx(expected.model_.evidence, nan_ok=True)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"max_terms": 2}, "cannot be combined with max_terms"), ({"significance": 5}, "significance must")],
)
def test_invalid_parameters_are_named(table, parameters, message):
    with pytest.raises(ValueError, match=message):
        create_model(**parameters).fit(*table)


@pytest.mark.parametrize("weight_spread", [0, 0.5])
def test_split_is_significant_if_the_best_cut_is(weight_spread):
    n_smoothed = n_significant = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"age": 60 * rng.random(250)})
        rows = X, rng.random(250) < 0.3 + X["age"] / 170, rng.lognormal(0, weight_spread, 250)
        best = tl.TreeClassifier(pruning=None).edit(*rows).candidates(0).iloc[0]
        is_significant = best["p_value"] < 0.05
        assert (create_model().fit(*rows).get_n_leaves() > 1) == is_significant
        for model in (tl.TreeClassifier(), create_model()):
            candidate = model.edit(*rows).candidates(0).iloc[0]
            assert candidate["p_value"] < 0.05 if is_significant else candidate["cut"] == best["cut"]
        n_smoothed += candidate["cut"] != best["cut"]
        n_significant += is_significant
    assert 0 < n_significant < 12
    assert n_smoothed or weight_spread


def test_significance_with_other_pruning_warns():
    with pytest.warns(UserWarning, match="significance=0.01 has no effect with pruning='auto'"):
        tl.TreeClassifier(significance=0.01).fit([[0], [1]], [0, 1])

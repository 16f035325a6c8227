"""CHAID trees, against the reference implementation and the CHAID package."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import treelearn as tl
from tests.chaid_reference import generate_categorical_table, grow_splits
from tests.tables import CHURN, fit_on_backend, generate_mixed_table, load_churn
from treelearn.cli.main import run_command


def extract_splits(model, X):
    """Return the tree in the form of `grow_splits`."""
    tree, paths = model.model_.tree, model.decision_path(X).toarray()
    rows = [frozenset(X.index[column > 0]) for column in paths.T]
    splits = {
        rows[node]: (X.columns[tree.nodes["column"][node]], *model.model_.evidence[node, :3])
        for node in np.flatnonzero(~tree.is_leaf)
    }
    return splits, {rows[node] for node in np.flatnonzero(tree.is_leaf)}


def create_step_table():
    """Return ages 1 to 100, of which 31 to 70 respond more often."""
    ages = np.repeat(np.arange(1.0, 101), 10)
    order = np.random.default_rng(0).permutation(1000)
    responds = np.arange(1000) % 10 < np.where((ages > 30) & (ages <= 70), 8, 2)
    return pd.DataFrame({"age": ages[order]}), responds[order]


@pytest.mark.parametrize("seed", range(12))
def test_tree_and_tests_match_reference(seed):
    X, y = generate_categorical_table(seed, 500, missing_fraction=0.15)
    rng = np.random.default_rng(seed)
    weights = pd.Series(rng.integers(1, 4 if seed % 3 else 2, len(y)))
    model = tl.CHAIDClassifier(
        significance=rng.choice([0.05, 0.3]),
        merge_significance=rng.choice([0.01, 0.05, 0.3]),
        min_samples_split=rng.choice([20, 100]),
        min_samples_leaf=rng.choice([1, 10, 40]),
        statistic=["pearson", "likelihood_ratio"][seed % 2],
        bonferroni=seed % 4 > 0,
        weight_type="frequency",
    ).fit(X, y, weights)
    splits, leaves = extract_splits(model, X)
    expected_splits, expected_leaves = grow_splits(X, y, weights, model.get_params())
    assert len(leaves) > 2
    assert leaves == expected_leaves
    for rows, expected in expected_splits.items():
        assert splits[rows] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Imports of optional packages")
@pytest.mark.parametrize("seed", range(6))
def test_tree_matches_chaid_package(seed):
    """The package has no Bonferroni adjustment, and treats small groups and absent ordered categories differently."""
    import CHAID

    X, y = generate_categorical_table(seed, 3000, missing_fraction=0.15)
    table = X.apply(lambda column: column.cat.codes.replace(-1, np.nan)).assign(y=y)
    types = {name: "ordinal" if column.cat.ordered else "nominal" for name, column in X.items()}
    peer = CHAID.Tree.from_pandas_df(table, types, "y", max_depth=2, min_parent_node_size=0, min_child_node_size=0)
    model = tl.CHAIDClassifier(max_depth=2, min_samples_split=2, min_samples_leaf=1, bonferroni=False).fit(X, y)
    splits, leaves = extract_splits(model, X)
    assert leaves == {frozenset(node.indices) for node in peer if node.is_terminal}
    for node in filter(lambda node: not node.is_terminal, peer):
        expected = node.split.split_name, node.split.score, node.split.dof, np.log(node.split.p)
        assert splits[frozenset(node.indices)] == pytest.approx(expected)


def test_numeric_column_is_split_into_merged_deciles():
    X, y = create_step_table()
    model = tl.CHAIDClassifier().fit(X, y)
    assert [line.split(":")[0] for line in model.to_text().splitlines()] == ["age ≤ 30", "30 < age ≤ 70", "age > 70"]
    expected = stats.chi2_contingency([[60, 240], [320, 80], [60, 240]])
    assert model.model_.evidence[0, :3] == pytest.approx([expected.statistic, 2, np.log(36 * expected.pvalue)])
    root = model.get_node_table().loc[0]
    assert (root["statistic"], np.log(root["p_value"])) == pytest.approx(model.model_.evidence[0, ::2].tolist())
    assert model.set_params(n_intervals=4).fit(X, y).model_.tree.split_values.tolist() == [25, 75]


def test_given_cuts_replace_deciles():
    X, y = create_step_table()
    for discretizer in ({"age": [10, 33, 66]}, tl.Discretizer([10, 33, 66]).fit(X, y)):
        model = tl.CHAIDClassifier(discretizer=discretizer, max_depth=1).fit(X, y)
        assert model.model_.tree.split_values.tolist() == [33, 66]
    model = tl.CHAIDClassifier(discretizer={"constant": [5]}).fit(X.assign(constant=1), y)
    assert model.model_.tree.split_values.tolist() == [30, 70]


def test_rare_values_of_a_column_with_few_values_stay_separate():
    X = pd.DataFrame({"calls": np.repeat([0, 1, 2], [1880, 60, 60])})
    model = tl.CHAIDClassifier().fit(X, X["calls"] == 1)
    assert model.model_.tree.split_values.tolist() == [0, 1]


def test_intervals_that_ties_leave_unused_divide_the_other_values():
    X = pd.DataFrame({"calls": np.repeat(np.arange(17), [9200] + [50] * 16)})
    model = tl.CHAIDClassifier(max_depth=1).fit(X, X["calls"] > 8)
    assert model.model_.tree.split_values.tolist() == [8]


def test_column_is_split_if_merging_small_groups_leaves_one_group():
    X = pd.DataFrame({"length": np.repeat([1, 2, 3], [45, 15, 90])})
    model = tl.CHAIDClassifier().fit(X, X["length"] == 1)
    assert model.model_.tree.split_values.tolist() == [2]
    expected = stats.chi2_contingency([[15, 45], [90, 0]], correction=False)
    assert model.model_.evidence[0, :3] == pytest.approx([expected.statistic, 1, np.log(2 * expected.pvalue)])


@pytest.mark.parametrize(("response_rate", "peer_age"), [(0.8, 50), (0.5, None)])
def test_missing_values_join_a_similar_interval_or_stay_separate(response_rate, peer_age):
    X, y = create_step_table()
    X, y = X.reindex(range(1100)), np.append(y, np.arange(100) < 100 * response_rate)
    model = tl.CHAIDClassifier(max_depth=1).fit(X, y)
    assert model.get_n_leaves() == (3 if peer_age else 4)
    leaves = model.apply(pd.DataFrame({"age": [np.nan, 50]}))
    assert (leaves[0] == leaves[1]) == bool(peer_age)


def test_columns_are_ranked_where_p_values_underflow():
    y = np.arange(40_000) % 2
    X = pd.DataFrame({"weak": y ^ (np.arange(40_000) < 4000), "strong": y ^ (np.arange(40_000) < 2000)})
    model = tl.CHAIDClassifier(max_depth=1).fit(X, y)
    assert model.to_text().startswith("strong")
    assert -np.inf < model.model_.evidence[0, 2] < -10_000


def test_many_categories_merge_into_their_true_groups():
    codes = np.repeat(np.arange(3000), 30)
    X, y = pd.DataFrame({"store": codes}), (np.arange(len(codes)) % 30 < 3 + 12 * (codes % 3) + codes % 2)
    model = tl.CHAIDClassifier(merge_significance=1e-40, categorical_features=["store"]).fit(X, y)
    assert model.get_n_leaves() == 3
    assert len(set(zip(model.apply(X), codes % 3, strict=True))) == 3


def test_frequency_weights_equal_repeated_rows():
    X, y = generate_mixed_table(0, 400)
    weights = np.arange(400) % 4 + 1
    rows = np.repeat(np.arange(400), weights)
    weighted = tl.CHAIDClassifier(weight_type="frequency").fit(X, y, weights)
    repeated = tl.CHAIDClassifier().fit(X.iloc[rows], y.iloc[rows])
    assert weighted.get_depth() > 1
    assert weighted.to_text() == repeated.to_text()
    np.testing.assert_allclose(weighted.model_.evidence, repeated.model_.evidence)


def test_sampling_weights_that_depend_only_on_the_class_leave_the_test_unchanged():
    X, y = generate_categorical_table(0, 1000, missing_fraction=0.15)
    model = tl.CHAIDClassifier(min_samples_leaf=1, min_samples_split=2, weight_type="sampling")
    expected = model.fit(X, y).model_.evidence
    np.testing.assert_allclose(model.fit(X, y, 500.0 + 2000 * y).model_.evidence, expected)


def test_minimum_sizes_count_rows_with_sampling_weights():
    X, y = load_churn()
    expected = tl.CHAIDClassifier().fit(X, y).apply(X)
    model = tl.CHAIDClassifier(weight_type="sampling").fit(X, y, np.full(len(y), 750))
    assert model.apply(X).tolist() == expected.tolist()


def test_noise_with_sampling_weights_is_rarely_split():
    rng = np.random.default_rng(0)
    n_split_tables = 0
    for _ in range(100):
        X, y, weights = rng.normal(size=(600, 1)), rng.random(600) < 0.3, 100 * rng.lognormal(size=600)
        n_split_tables += tl.CHAIDClassifier(weight_type="sampling").fit(X, y, weights).get_n_leaves() > 1
    assert n_split_tables <= 10


def test_fractional_minimum_sizes_are_relative_to_all_rows():
    X, y = load_churn()
    expected = tl.CHAIDClassifier(min_samples_split=1250, min_samples_leaf=250).fit(X, y).to_text()
    assert tl.CHAIDClassifier(min_samples_split=0.25, min_samples_leaf=0.05).fit(X, y).to_text() == expected


def test_table_below_minimum_size_warns():
    X, y = create_step_table()
    with pytest.warns(UserWarning, match="a split needs 100 rows and there are 80. Lower min_samples_split=100"):
        assert tl.CHAIDClassifier().fit(X[:80], y[:80]).get_n_leaves() == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("significance", 0),
        ("merge_significance", 1.5),
        ("statistic", "chi2"),
        ("bonferroni", "no"),
        ("n_intervals", 1),
        ("min_samples_split", 1),
    ],
)
def test_invalid_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name}.* must be"):
        tl.CHAIDClassifier(**{name: value}).fit(*create_step_table())


def test_editor_ranks_candidates_by_adjusted_p_value():
    X, y = generate_categorical_table(3, 600, missing_fraction=0.15)
    model = tl.CHAIDClassifier(significance=1.0, max_depth=1)
    candidates = model.edit(X, y).candidates(0)
    assert candidates["p_value"].is_monotonic_increasing
    assert len(candidates) == 4
    for candidate in candidates.itertuples():
        splits, _ = grow_splits(X[[candidate.attribute]], y, pd.Series(1, y.index), model.get_params())
        _, statistic, _, log_p = splits[frozenset(X.index)]
        assert (candidate.statistic, np.log(candidate.p_value)) == pytest.approx((statistic, log_p))


def test_forced_split_need_not_be_significant():
    X, y = create_step_table()
    X["parity"] = X["age"] % 2
    model = tl.CHAIDClassifier(steering={"split": "parity"}).fit(X, y)
    assert model.model_.evidence[0, :3].tolist() == [0, 1, 0]
    assert model.model_.tree.split_values.tolist() == [0, 30, 70, 30, 70]


def test_refit_of_edited_tree_keeps_splits_and_tests():
    X, y = generate_categorical_table(5, 2000, missing_fraction=0.15)
    editor = tl.CHAIDClassifier(max_depth=2).edit(X, y)
    for child in editor.split(0, "x2"):
        editor.grow(child)
    edited = editor.model
    refitted = tl.CHAIDClassifier(**edited.get_params()).fit(X, y)
    assert edited.get_depth() == 2
    assert refitted.apply(X).tolist() == edited.apply(X).tolist()
    np.testing.assert_allclose(refitted.model_.evidence, edited.model_.evidence)


def test_dask_tree_equals_in_memory_tree():
    X, y = load_churn()
    expected = tl.CHAIDClassifier().fit(X, y)
    model = fit_on_backend(tl.CHAIDClassifier(), X, y, 3)
    assert model.to_text() == expected.to_text()
    np.testing.assert_allclose(model.model_.evidence, expected.model_.evidence)


def test_command_line_model_loads_and_pickles(tmp_path):
    path = tmp_path / "model.json"
    options = "--significance 0.01 --merge-significance 0.1 --statistic likelihood_ratio --n-intervals 5"
    arguments = f"--target churn --learner chaid --no-score --min-samples-split 300 {options}".split()
    assert run_command(["fit", str(CHURN), "-o", str(path), *arguments]) == 0
    expected = tl.CHAIDClassifier(
        significance=0.01, merge_significance=0.1, statistic="likelihood_ratio", n_intervals=5, min_samples_split=300
    ).fit(*load_churn())
    model = pickle.loads(pickle.dumps(tl.load(path)))
    assert model.get_params() == expected.get_params()
    assert model.to_text() == expected.to_text()
    np.testing.assert_allclose(model.model_.evidence, expected.model_.evidence)


@pytest.mark.parametrize(("scale", "step"), [(1, 0.01), (1000, 10)])
def test_interval_edges_have_one_precision_and_stay_near_the_deciles(scale, step):
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 10, 5000)
    y = rng.random(5000) < 0.2 + 0.6 * (values.astype(int) % 2)
    table = tl.CHAIDClassifier(max_depth=1).fit(scale * values[:, None], y).get_node_table().iloc[1:-1]
    np.testing.assert_allclose(table["upper"] / step, (table["upper"] / step).round())
    np.testing.assert_allclose(table["row_count"].cumsum(), np.arange(500, 5000, 500), atol=10)


@pytest.mark.parametrize(("high", "expected"), [(1, ["flag = 0", "flag = 1"]), (2, ["flag ≤ 1", "flag > 1"])])
def test_only_a_binary_column_is_printed_with_equality(high, expected):
    X = pd.DataFrame({"flag": [0, high] * 100})
    assert tl.CHAIDClassifier().fit(X, X["flag"] > 0).get_node_table()["condition"][1:].tolist() == expected

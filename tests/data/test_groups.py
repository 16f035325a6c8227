"""Groups of related rows, given or detected: their effect on the tree and on cross-validation."""

import warnings

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import generate_panel_table, generate_threshold_table
from tests.tables import fit_on_backend, ignore_unseen, parametrize_backends
from treelearn.data.preprocessing import detect_group_column
from treelearn.distributed import partitions

pytestmark = ignore_unseen


def convert_to_integer_keys(keys):
    return keys.str[1:].astype(int) * 7919 % 100_003


@parametrize_backends
@pytest.mark.parametrize("as_numbers", [False, True])
def test_group_key_is_excluded_and_groups_rows(as_numbers, n_partitions):
    X, y = generate_panel_table("ticket_id")
    if as_numbers:
        X["ticket_id"] = convert_to_integer_keys(X["ticket_id"])
    with pytest.warns(tl.ColumnWarning, match="'ticket_id' identifies groups"):
        model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions)
    assert model.get_n_leaves() == 2
    assert model.columns_.loc["ticket_id", "kind"] == "identifier"
    assert tl.TreeClassifier(categorical_features=["ticket_id"]).fit(X, y).columns_["kind"].iloc[-1] == "category"


@parametrize_backends
@pytest.mark.parametrize("name", ["account", "customer_id"])
def test_numeric_group_key_with_missing_values_is_detected(name, n_partitions):
    X, y = generate_panel_table(name)
    X[name] = convert_to_integer_keys(X[name]).mask(X.index == 0)
    with pytest.warns(tl.ColumnWarning, match="identifies groups"):
        assert fit_on_backend(tl.TreeClassifier(), X, y, n_partitions).get_n_leaves() == 2


@parametrize_backends
def test_given_groups_prevent_overfitting(n_partitions):
    X, y = generate_panel_table()
    groups = X.pop("customer")
    assert fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, groups=groups).get_n_leaves() == 2


def test_cross_validation_keeps_groups_in_one_fold(run_fit):
    X, y = generate_panel_table()
    assert run_fit(X.assign(y=y))["scores"]["accuracy"] == pytest.approx(0.75, abs=0.03)
    output = run_fit(X.assign(y=y, customer=X.index % 1500 * 0.5), "--group", "Customer")
    assert output["leaves"] == 2
    assert output["scores"]["accuracy"] == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("options", [["--ignore", "customer"], ["--learner", "c45"]])
def test_group_key_groups_folds_when_ignored_or_split_on(options, run_fit):
    X, y = generate_panel_table()
    assert run_fit(X.assign(y=y), *options)["scores"]["accuracy"] < 0.78


def test_absent_or_misshapen_groups_raise(tmp_path):
    X, y = generate_panel_table()
    groups = X.pop("customer").tolist()
    model = tl.TreeClassifier().fit(X, y, groups=groups)
    with pytest.raises(ValueError, match="fitted with groups"):
        model.report(tmp_path / "report.html", X, y)
    with pytest.raises(ValueError, match="groups has shape"):
        model.fit(X, y, groups=groups[1:])


@parametrize_backends
def test_groups_derived_from_column_do_not_exclude_it(n_partitions):
    X, _ = generate_threshold_table(600)
    groups = (X["x0"] * 100).astype(int) % 2
    y = X["x0"] > 0.5
    assert fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, groups=groups).score(X, y) > 0.99
    noise = pd.Series(np.arange(600) % 3 == 0)
    assert fit_on_backend(tl.TreeClassifier(), X, noise, n_partitions, groups=groups).get_n_leaves() == 1
    with pytest.raises(ValueError, match="at least two groups"):
        fit_on_backend(tl.TreeClassifier(), X, noise, n_partitions, groups=groups * 0)


def generate_replicate_table(name_format="{}_{}"):
    """60 units of 15 near-copies each, with a random label per unit."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((60, 4)).repeat(15, axis=0) + rng.normal(0, 0.001, (900, 4))).add_prefix("x")
    X["sample"] = [name_format.format(400 + index // 15, 1 + index % 15) for index in X.index]
    return X, pd.Series((rng.permutation(60) < 30).repeat(15), name="y")


@parametrize_backends
@pytest.mark.parametrize("name_format", ["{}_{}", "{}_{:03}", "S{}-rep{}"])
def test_replicate_names_group_rows_by_unit(name_format, n_partitions, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_FIRST_PASS_VALUES", 400)
    X, y = generate_replicate_table(name_format)
    X = X.sample(frac=1, random_state=0)
    y = y[X.index]
    with pytest.warns(tl.ColumnWarning, match="'sample' names replicates"):
        model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions)
    units = X.pop("sample").str.extract("(S?[0-9]+)")[0]
    assert model.to_text() == fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, groups=units).to_text()
    assert model.get_n_leaves() < fit_on_backend(tl.TreeClassifier(), X, y, n_partitions).get_n_leaves() / 3


@pytest.mark.parametrize("options", [[], ["--ignore", "sample"], ["--group", "sample"], ["--learner", "c45"]])
def test_replicates_do_not_inflate_cv_accuracy(options, run_fit):
    X, y = generate_replicate_table()
    assert run_fit(X.assign(y=y), *options)["scores"]["accuracy"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")
@pytest.mark.parametrize(
    "names",
    [
        [f"customer_{index}" for index in range(900)],
        [f"{2020 + index % 3}_{index // 3}" for index in range(900)],
        [f"unit{index}_1" for index in range(900)],
        [f"tel{index % 300}-{100 + index}" for index in range(900)],
        [f"plate{index % 30}_{index % 4}" for index in range(900)],
    ],
    ids=["one prefix", "few prefixes", "one replicate", "dissimilar rows", "repeated names"],
)
def test_other_suffixed_names_are_not_replicates(names):
    X, y = generate_threshold_table(900)
    assert tl.TreeClassifier().fit(X.assign(sample=names), y).model_.schema.group_column is None


@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")
@pytest.mark.parametrize("name_format", ["{}{}", "{}_{}", "img{}_{}.png", "P{} ({})"])
def test_replicate_suffix_may_be_a_letter_or_precede_an_extension(name_format):
    X, y = generate_replicate_table()
    suffixes = range(15) if "(" in name_format else "abcdefghijklmno"
    X["sample"] = [name_format.format(400 + index // 15, suffixes[index % 15]) for index in X.index]
    model = tl.TreeClassifier().fit(X, y)
    assert model.to_text() == tl.TreeClassifier().fit(X.drop(columns="sample"), y, groups=X.index // 15).to_text()


@pytest.mark.parametrize("options", [[], ["--ignore", "key"], ["--group", "key"]])
def test_composite_key_does_not_group_rows(options, run_fit):
    rng = np.random.default_rng(0)
    stores = np.arange(600) // 20
    table = pd.DataFrame({"region": [f"r{store}" for store in stores], "z": rng.normal(size=600)})
    table["key"] = [f"{store}_{1 + index % 20}" for index, store in enumerate(stores)]
    table["y"] = rng.integers(2, size=30)[stores] ^ (rng.random(600) < 0.05)
    assert run_fit(table, *options)["scores"]["accuracy"] > 0.9


def test_given_groups_do_not_warn():
    X, y = generate_panel_table()
    with warnings.catch_warnings(action="error"):
        model = tl.TreeClassifier().fit(X, y, groups="customer")
    assert model.columns_.loc["customer", "note"] == "holds the groups, so it is excluded"


@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")
@pytest.mark.parametrize("classifier", [tl.TreeClassifier, tl.C45Classifier])
def test_numeric_group_key_stays_a_feature_in_cross_validation(classifier):
    X, _ = generate_panel_table("income")
    X["income"] = convert_to_integer_keys(X["income"])
    y = X["income"] > 50_000
    predictions = classifier().fit(X, y)._cross_validate(X, y, None, None)
    assert predictions.description.endswith("each income in one fold")
    assert predictions.compute_metrics()["accuracy"]["tree"] > 0.99


@pytest.mark.parametrize(("n_unrelated_columns", "expected"), [(40, "x0"), (60, None)])
def test_group_key_of_wide_table_must_determine_three_quarters_of_columns(n_unrelated_columns, expected):
    rng = np.random.default_rng(0)
    keys = np.repeat(np.arange(100), 4)
    X = np.column_stack([keys, rng.normal(size=(400, n_unrelated_columns)), rng.normal(size=(100, 150))[keys]])
    assert detect_group_column(X, keys % 2) == expected


def test_group_key_is_detected_among_many_integer_columns():
    rng = np.random.default_rng(0)
    keys = np.repeat(np.arange(300), 3)
    X = np.column_stack([rng.integers(0, 200, (300, 12))[keys], keys, rng.normal(size=len(keys))])
    assert detect_group_column(X, keys % 2) == "x12"

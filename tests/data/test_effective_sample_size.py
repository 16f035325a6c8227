"""Copies and sampling weights add no evidence, in growth, pruning, bins, rankings and confidence intervals."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import fit_on_backend, parametrize_backends
from treelearn.cli.main import run_command


def generate_survey(seed=0, signal=0.0):
    """Return three categorical columns, labels that depend on "a" by ``signal``, and survey weights."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.choice(list("pqrs"), 400) for name in "abc"})
    y = pd.Series(rng.random(400) < 0.5 + signal * np.where(X["a"] < "r", 1, -1), name="y").map({True: "y", False: "n"})
    return X, y, pd.Series(rng.integers(500, 3000, 400), name="w")


def generate_measurements(row_count=400):
    return pd.DataFrame({"z": np.random.default_rng(9).normal(size=row_count)})


def stack(*tables):
    return [None if table is None else pd.concat([table] * 5, ignore_index=True) for table in tables]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("weight_type", "offset"), [("auto", 0), ("auto", 0.5), ("sampling", 0)])
@pytest.mark.parametrize(("signal", "expected"), [(0, 1), (0.3, 2)])
def test_stacked_survey_has_the_leaves_of_one_copy(seed, weight_type, offset, signal, expected):
    X, y, weights = stack(*generate_survey(seed, signal))
    assert tl.TreeClassifier(weight_type=weight_type).fit(X, y, weights + offset).get_n_leaves() == expected


def test_stacked_survey_has_the_statistic_of_one_copy():
    survey = generate_survey(signal=0.1)
    stump = tl.TreeClassifier(steering={"split": "a"}, max_depth=1)
    actual, expected = (stump.fit(*rows).get_node_table()["statistic"][0] for rows in (stack(*survey), survey))
    assert actual == pytest.approx(expected)


@parametrize_backends
def test_stacked_survey_on_each_backend(n_partitions):
    X, y, weights = stack(*generate_survey())
    assert fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, weights).get_n_leaves() == 1


def test_repeated_rows_with_different_weights_are_not_copies():
    X, y, _ = stack(*generate_survey(signal=0.3))
    weights = np.random.default_rng(0).uniform(500, 3000, len(y))
    model = tl.TreeClassifier().fit(X, y, weights)
    assert model._metadata.weight_per_observation == pytest.approx(weights @ weights / weights.sum(), rel=0.01)


@pytest.mark.parametrize("learner", [tl.TreeClassifier, tl.C45Classifier])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("has_measurements", [False, True])
def test_intervals_count_copies_once(learner, is_weighted, has_measurements):
    X, y, weights = generate_survey(signal=0.3)
    X = X.join(generate_measurements()) if has_measurements else X

    def compute_interval_widths(X, y, weights):
        model = learner(steering={"split": "a"}, max_depth=1).fit(X, y, weights)
        written = "if a = p then y\notherwise n"
        frames = [
            model.segments(X, y, weights),
            model.rules().to_frame(),
            model.rules().measure(X, y, weights).to_frame(),
            tl.read_rules(written, X, y, weights).to_frame(),
        ]
        intervals = [frame.filter(regex="low$|high$").iloc[0] for frame in frames]
        return np.diff([model.evaluate(X, y, weights).accuracy_interval, *intervals])

    table = X, y, weights if is_weighted else None
    np.testing.assert_allclose(compute_interval_widths(*stack(*table)), compute_interval_widths(*table), rtol=0.02)


def test_evaluation_ignores_an_unused_column_that_training_rejects():
    X, y, _ = generate_survey(signal=0.3)
    model = tl.TreeClassifier().fit(X, y)
    assert model.evaluate(X.assign(tags=[[1]] * 400), y).accuracy_interval == model.evaluate(X, y).accuracy_interval


@pytest.mark.parametrize("costs", [None, {("y", "n"): 1.1}])
@pytest.mark.parametrize("weight_type", ["auto", "sampling"])
def test_pessimistic_pruning_does_not_depend_on_the_scale_of_sampling_weights(costs, weight_type):
    X, y, weights = generate_survey(signal=0.3)
    model = tl.TreeClassifier(pruning="pessimistic", costs=costs, weight_type=weight_type)
    leaf_counts = [model.fit(X, y, weights * scale).get_n_leaves() for scale in (1, 1000)]
    expected = model.set_params(weight_type="sampling").fit(X, y, weights / 1000).get_n_leaves()
    assert leaf_counts == [expected] * 2
    assert expected < model.set_params(weight_type="frequency").fit(X, y, weights).get_n_leaves() / 2


def test_c45_applies_the_inferred_type_of_large_weights():
    auto, sampling, frequency = (
        tl.C45Classifier(weight_type=weight_type).fit(*generate_survey()).get_n_leaves()
        for weight_type in ("auto", "sampling", "frequency")
    )
    assert auto == sampling < frequency / 2


@pytest.mark.parametrize("method", ["mdlp", "modl"])
@pytest.mark.parametrize("on_dask", [False, True])
def test_supervised_bins_of_survey_noise(method, on_dask):
    _, y, weights = generate_survey()
    X = generate_measurements().assign(step=lambda X: (y == "y") * 10 + X["z"])
    table = [dd.from_pandas(part, npartitions=2) if on_dask else part for part in (X, y, weights)]
    discretizer = tl.Discretizer(method).fit(*table)
    assert discretizer.n_bins_ == {"z": 2, "step": 3}
    assert discretizer.table("step")["rows"].sum() == weights.sum()
    assert tl.Discretizer(method, weight_type="frequency").fit(*table).n_bins_["z"] > 50


def test_global_discretization_of_survey_noise():
    _, y, weights = generate_survey()
    model = tl.TreeClassifier(discretizer="mdlp", discretize="global", pruning=None, weight_type="sampling")
    assert model.fit(generate_measurements(), y, weights).get_n_leaves() == 1


@pytest.mark.parametrize("on_dask", [False, True])
def test_expected_null_gain_uses_the_effective_sample_size(on_dask):
    X, y, weights = generate_survey()
    table = [dd.from_pandas(part, npartitions=2) if on_dask else part for part in (X, y, weights)]
    for weight_type, sample_size in (("auto", weights.sum() ** 2 / (weights @ weights)), ("frequency", weights.sum())):
        ranking = tl.rank_attributes(*table, weight_type=weight_type)
        np.testing.assert_allclose(ranking["chance"], 3 / (np.log(4) * sample_size), rtol=0.01)


def test_command_line_weights(tmp_path, capsys):
    X, y, weights = generate_survey(signal=0.3)
    data_path, model_path, binned_path = (str(tmp_path / name) for name in ("t.csv", "m.json", "b.csv"))
    X.join([generate_measurements(), y, weights]).to_csv(data_path, index=False)
    arguments = [data_path, "--target", "y", "--weight", "w"]

    def run(*arguments, status=0):
        assert run_command(list(arguments)) == status
        return " ".join("".join(capsys.readouterr()).split())

    assert "counted them as rows" in run("fit", *arguments, "--pruning", "none", "--max-depth", "1")
    assert "counted them as rows" not in run("fit", *arguments, "--learner", "c45", "-o", model_path)
    total = f"{weights.sum():,} weighted rows (400 unweighted)"
    assert total in run("rules", model_path)
    assert total in run("segments", model_path, data_path)
    assert "requires --weight" in run("fit", *arguments[:3], "--weight-type", "sampling", status=1)
    gain = tl.information_gain(X["a"], y, weights)
    assert f"{gain:.6f}"[:-1] in run("rank", *arguments, "--json")
    assert f"{weights.sum():,}" in run("discretize", *arguments, "-o", binned_path)
    assert pd.read_csv(binned_path)["w"].equals(weights)

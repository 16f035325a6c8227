"""The weight type: its inference, its storage in the model, and its use in intervals, tests and printed totals."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import AdaBoostClassifier

import treelearn as tl
from tests.data.helpers import generate_threshold_table
from tests.tables import fit_on_backend, parametrize_backends
from treelearn.cli.main import run_command


def generate_survey(seed=0, level_counts=(3, 3, 3), row_count=400, effect=0.0):
    """Categorical columns with natural duplicates, labels that depend on `c0` by `effect`, and integer weights."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({f"c{j}": rng.choice(list("abcde")[:count], row_count) for j, count in enumerate(level_counts)})
    y = pd.Series(rng.random(row_count) < 0.4 + effect * (X["c0"] == "a"), name="y")
    return X, y, pd.Series(rng.integers(500, 3000, row_count), name="weight")


def tabulate_rows(X, y):
    table = X.assign(y=y).value_counts().reset_index()
    return table[X.columns], table["y"], table["count"]


def compute_kish_size(weights):
    return weights.sum() ** 2 / (weights**2).sum()


def compute_wilson_width(rate, sample_size):
    z = stats.norm.ppf(0.975)
    return 2 * z * np.sqrt(rate * (1 - rate) * sample_size + z**2 / 4) / (sample_size + z**2)


@parametrize_backends
@pytest.mark.parametrize("level_counts", [(2, 2, 2), (3, 3, 3), (3, 4, 5)])
def test_noise_with_survey_weights_or_stacked_gives_one_leaf(level_counts, n_partitions):
    X, y, weights = generate_survey(6, level_counts)
    model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, weights)
    assert (model.get_n_leaves(), model.weight_type_) == (1, "sampling")
    model = fit_on_backend(tl.TreeClassifier(), pd.concat([X] * 5), pd.concat([y] * 5), n_partitions)
    assert (model.get_n_leaves(), model.weight_type_) == (1, None)


@parametrize_backends
def test_signal_is_found_with_survey_weights_or_stacked(n_partitions):
    X, y, weights = generate_survey(effect=0.4)
    for model in (
        fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, weights),
        fit_on_backend(tl.TreeClassifier(), pd.concat([X] * 5), pd.concat([y] * 5), n_partitions),
    ):
        assert model.feature_importances_.tolist() == [1, 0, 0]


@parametrize_backends
@pytest.mark.parametrize("variant", ["plain", "omitted column", "rounded counts", "one repeated line"])
def test_frequency_table_counts_in_full(variant, n_partitions):
    X, y, counts = tabulate_rows(*generate_survey(row_count=20_000, effect=0.05)[:2])
    if variant == "omitted column":
        X = X.drop(columns="c2")
    elif variant == "rounded counts":
        counts = counts.round(-1)
    elif variant == "one repeated line":
        X, y, counts = (pd.concat([table, table[:1]]) for table in (X, y, counts))
        counts.iloc[-1] = 1
    model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, counts)
    assert model.weight_type_ == "frequency"
    assert model.feature_importances_[0] > 0.8


def test_natural_duplicates_count_in_full():
    for seed in range(10):
        X, y, _ = generate_survey(seed, (2, 2, 2))
        assert tl.TreeClassifier().fit(X, y)._metadata.weight_per_observation == 1


@pytest.mark.parametrize("weight_source", ["bagging", "constant", "uniform"])
def test_small_integer_weights_on_duplicate_rows_equal_repeated_rows(weight_source):
    X, y, _ = generate_survey(effect=0.2)
    rng = np.random.default_rng(0)
    weights = {"bagging": rng.poisson(1, 400), "constant": np.full(400, 5), "uniform": rng.integers(11, size=400)}
    rows = X.index.repeat(weights[weight_source])
    model = tl.TreeClassifier().fit(X, y, weights[weight_source])
    assert model.weight_type_ == "frequency"
    assert model.to_text() == tl.TreeClassifier().fit(X.loc[rows], y[rows]).to_text()


def test_boosting_weights_are_sampling_weights():
    X, y = generate_threshold_table(1000, 3)
    ensemble = AdaBoostClassifier(tl.TreeClassifier(max_depth=1), n_estimators=3).fit(X.round(1), y)
    first_stump, *other_stumps = ensemble.estimators_
    assert first_stump.weight_type_ is None  # Equal weights that sum to 1 are rescaled to 1.
    assert {stump.weight_type_ for stump in other_stumps} == {"sampling"}


@parametrize_backends
def test_explicit_weight_type_overrides_inference(n_partitions):
    X, y, weights = generate_survey()
    assert fit_on_backend(tl.TreeClassifier(weight_type="frequency"), X, y, n_partitions, weights).get_n_leaves() > 20
    small_weights = weights % 3 + 8
    assert fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, small_weights).weight_type_ == "frequency"
    model = fit_on_backend(tl.TreeClassifier(weight_type="sampling"), X, y, n_partitions, small_weights)
    assert (model.get_n_leaves(), model.weight_type_) == (1, "sampling")


def test_c45_prunes_by_effective_sample_size_on_request_or_with_large_weights():
    X, y, _ = generate_survey()
    expected = tl.C45Classifier().fit(X, y).get_n_leaves()
    assert tl.C45Classifier(weight_type="sampling").fit(X, y, 1000).get_n_leaves() == expected
    assert tl.C45Classifier().fit(X, y, 1000).get_n_leaves() == expected
    assert tl.C45Classifier().fit(X, y, 5.5).get_n_leaves() > expected


@parametrize_backends
def test_id3_stores_weight_type_and_row_count(n_partitions):
    X, y, weights = generate_survey()
    model = fit_on_backend(tl.ID3Classifier(), X, y, n_partitions, weights)
    assert (model.weight_type_, model._metadata.unweighted_row_count) == ("sampling", 400)
    assert fit_on_backend(tl.ID3Classifier(), X, y, n_partitions).weight_type_ is None


def test_unknown_weight_type_raises():
    X, y, weights = generate_survey()
    with pytest.raises(ValueError, match="weight_type .*'survey'"):
        tl.TreeClassifier(weight_type="survey").fit(X, y, weights)
    with pytest.raises(ValueError, match="weight_type .*'survey'"):
        tl.TreeClassifier().fit(X, y).evaluate(X, y, weights, weight_type="survey")


@pytest.mark.parametrize("weight_type", ["frequency", "sampling"])
def test_stored_weight_type_applies_to_rows_that_suggest_the_other(weight_type, tmp_path):
    survey = generate_survey(effect=0.4)
    table = tabulate_rows(*generate_survey(1, row_count=20_000, effect=0.4)[:2])
    train, (X, y, weights) = (table, survey) if weight_type == "frequency" else (survey, table)
    sample_sizes = {"frequency": weights.sum(), "sampling": compute_kish_size(weights)}
    fitted = tl.TreeClassifier().fit(*train).prune(1)
    fitted.save(tmp_path / "model.json")
    rate = np.average(y, weights=weights)
    for model in (tl.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted))):
        assert model.weight_type_ == weight_type
        for requested_type, sample_size in {**sample_sizes, "auto": sample_sizes[weight_type]}.items():
            expected = pytest.approx(compute_wilson_width(rate, sample_size))
            assert np.ptp(model.evaluate(X, y, weights, weight_type=requested_type).accuracy_interval) == expected
            model.rules().save(tmp_path / "rules.json")
            for frame in (
                tl.load(tmp_path / "rules.json").measure(X, y, weights, weight_type=requested_type).to_frame(),
                model.segments(X, y, weights, weight_type=requested_type),
                model.refresh(X, y, weights, weight_type=requested_type).rules().to_frame(),
            ):
                assert (frame["ci_high"] - frame["ci_low"]).item() == expected


def test_cross_validation_and_stability_use_stored_weight_type():
    X, y, weights = generate_survey()
    model = tl.TreeClassifier().fit(X, y, weights)
    assert np.median(model.stability(X, y, weights, n_resamples=5).leaves) <= 4
    assert model.stability(X, y, weights, n_resamples=2, weight_type="frequency").leaves.min() > 20
    model = tl.TreeClassifier().fit(*tabulate_rows(*generate_survey(row_count=20_000)[:2]))
    assert model.stability(X, y, weights, n_resamples=2).leaves.min() > 20
    assert model._cross_validate(X, y, weights, None).compute_metrics()["auc"]["tree"] > 0.6


def test_rule_intervals_use_given_weight_type():
    X, y = generate_threshold_table(1000)
    for weight_type, weight_per_observation in {"frequency": 1, "sampling": 3}.items():
        parsed = tl.read_rules("if x0 > 0.5 then True", X, y, 3, weight_type=weight_type)
        found = tl.find_rules(X, y, True, 0.6, sample_weight=3, weight_type=weight_type)
        for rules in (parsed, found, parsed.measure(X, y, 3, weight_type=weight_type)):
            rule = rules.to_frame().iloc[0]
            expected = compute_wilson_width(rule["confidence"], rule["rows"] / weight_per_observation)
            assert rule["ci_high"] - rule["ci_low"] == pytest.approx(expected)


def test_totals_show_unweighted_row_count(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, weights = generate_survey(effect=0.4)
    X.assign(y=y, weight=weights).to_csv("t.csv", index=False)
    total_pattern = rf"{weights.sum():,} weighted [\w. ]*\(400 unweighted\)"

    def run(command):
        assert run_command(command.split()) == 0
        return capsys.readouterr().out

    output = run("fit t.csv -t y --weight weight -o m.json")
    assert len(re.findall(total_pattern, output)) == 2
    assert "treated as sampling weights" in output
    for command in ("evaluate m.json t.csv", "draw m.json", "draw m.json t.csv"):
        assert re.search(total_pattern, re.sub("<br[^>]*>", " ", run(command), flags=re.IGNORECASE))
    for option in ("", "--held-out"):
        run(f"report m.json t.csv {option}")
        html = (tmp_path / "report.html").read_text("utf-8")
        assert len(re.findall(total_pattern, html)) == html.count(f"{weights.sum():,} weighted") >= 3
    run("fit t.csv -t y --ignore weight -o unweighted.json")
    assert "unweighted" not in run("draw unweighted.json") + run("evaluate unweighted.json t.csv")


def test_commands_pass_weight_type(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, weights = generate_survey(effect=0.4)
    X.assign(y=y, weight=weights).to_csv("t.csv", index=False)
    tl.TreeClassifier().fit(X, y, weights).save("m.json")
    (tmp_path / "t.rules").write_text("if c0 = a then True")

    def run(command, weight_type):
        assert run_command(f"{command} --weight weight --weight-type {weight_type}".split()) == 0
        output = capsys.readouterr().out
        return json.loads(output) if output else (tmp_path / "output").read_text("utf-8")

    for command in (
        "evaluate m.json t.csv --json",
        "segments m.json t.csv --json",
        "stability m.json t.csv --resamples 2 --json",
        "rules m.json t.csv --json",
        "fit t.csv -t y --no-score --json",
        "read-rules t.rules t.csv -t y --json",
        "find-rules t.csv -t y --class True --min-precision 0.6 --json",
        "refresh m.json t.csv -o output",
        "report m.json t.csv -o output",
    ):
        assert run(command, "auto") == run(command, "sampling") != run(command, "frequency"), command

"""The warning, and the command-line error, for a split on a column that follows the row order."""

import shlex
import warnings

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import fit_on_backend, parametrize_backends
from treelearn.cli.main import run_command

N_ROWS = 400
ROWS = np.arange(N_ROWS)
IS_FIRST_HALF = pd.Series(ROWS < N_ROWS // 2, name="y")
NOISE = np.random.default_rng(0).random(N_ROWS)
SAMPLED_ROWS = np.sort(np.random.default_rng(0).choice(10 * N_ROWS, N_ROWS, replace=False))


@parametrize_backends
@pytest.mark.parametrize(
    "values",
    [
        ROWS + 1,
        9000 - ROWS,
        1000 + 10 * ROWS,
        ROWS // 4,
        ROWS * 5 // 4,
        np.where(ROWS == 7, np.nan, ROWS),
        np.roll(ROWS, -10),
        ROWS % 240,
        SAMPLED_ROWS,
        -SAMPLED_ROWS,
    ],
    ids=[
        "ascending",
        "descending",
        "step of 10",
        "runs of 4",
        "filtered",
        "missing value",
        "displaced rows",
        "restart",
        "sampled",
        "sampled descending",
    ],
)
def test_split_on_counter_warns(values, n_partitions):
    X = pd.DataFrame({"x": NOISE, "n": values})
    with pytest.warns(tl.ColumnWarning, match="'n' follows the row order.*numeric_features") as records:
        model = fit_on_backend(tl.TreeClassifier(), X, IS_FIRST_HALF, n_partitions)
    assert [record.filename for record in records] == [fit_on_backend.__code__.co_filename]
    assert model.columns_.loc["n", "used"]


@pytest.mark.parametrize(
    "estimator", [tl.C45Classifier(), tl.ID3Classifier(), tl.TreeClassifier(discretizer="mdlp", discretize="global")]
)
def test_every_learner_warns_for_arrays(estimator):
    with pytest.warns(tl.ColumnWarning, match="'x1' follows the row order"):
        estimator.fit(np.column_stack([NOISE, ROWS]), IS_FIRST_HALF)


def test_shuffled_index_gives_row_order():
    X = pd.DataFrame({"x": NOISE, "n": ROWS}).sample(frac=0.75, random_state=0)
    with pytest.warns(tl.ColumnWarning, match="'n' follows the row order"):
        tl.TreeClassifier().fit(X, IS_FIRST_HALF[X.index])


@pytest.mark.parametrize(
    ("values", "parameters"),
    [
        (np.sort(np.random.default_rng(0).integers(300, 850, N_ROWS)), {}),
        (np.sort(np.random.default_rng(0).integers(18, 80, N_ROWS)), {}),
        (np.sort(np.random.default_rng(0).lognormal(9, 0.5, N_ROWS).astype(int)), {}),
        (ROWS // 100, {}),
        (ROWS / 8, {}),
        (ROWS % 150, {}),
        (np.random.default_rng(0).permutation(N_ROWS), {}),
        (ROWS, {"numeric_features": ["n"]}),
        (ROWS, {"monotonic": {"n": 1}}),
    ],
    ids=[
        "sorted scores",
        "sorted ages",
        "sorted incomes with few ties",
        "few values",
        "fractions",
        "cyclic",
        "ranks",
        "numeric_features",
        "monotonic",
    ],
)
def test_other_split_columns_do_not_warn(values, parameters):
    X = pd.DataFrame({"x": NOISE, "n": values})
    with warnings.catch_warnings(action="error"):
        model = tl.TreeClassifier(**parameters).fit(X, values > np.median(values))
    assert model.columns_.loc["n", "used"]


def test_small_sorted_table_without_ties_does_not_warn():
    X = pd.DataFrame({"x": NOISE, "n": SAMPLED_ROWS})[::8]
    with warnings.catch_warnings(action="error"):
        assert tl.TreeClassifier().fit(X, IS_FIRST_HALF[::8]).columns_.loc["n", "used"]


def test_unused_or_only_counter_does_not_warn():
    with warnings.catch_warnings(action="error"):
        assert tl.TreeClassifier().fit(pd.DataFrame({"x": NOISE, "n": ROWS}), NOISE > 0.5).get_n_leaves() == 2
        assert tl.TreeClassifier().fit(pd.DataFrame({"n": ROWS}), IS_FIRST_HALF).get_n_leaves() == 2


@pytest.mark.parametrize(("option", "n_leaves"), [("--ignore", 1), ("--numeric", 2)])
def test_cli_stops_before_saving_and_its_advice_can_be_pasted(option, n_leaves, tmp_path, capsys):
    name = "day's $ count"
    pd.DataFrame({"x": NOISE, name: ROWS, "y": IS_FIRST_HALF}).to_csv(tmp_path / "table.csv", index=False)
    model_path = tmp_path / "model.json"
    arguments = ["fit", str(tmp_path / "table.csv"), "-t", "y", "-o", str(model_path)]
    assert run_command(arguments) != 0
    assert not model_path.exists()
    advice = f"{option} {shlex.quote(name)}"
    assert advice in capsys.readouterr().err
    assert run_command([*arguments, *shlex.split(advice)]) == 0
    assert tl.load(model_path).get_n_leaves() == n_leaves


@pytest.mark.parametrize("function", [tl.find_rules, tl.rank_attributes])
def test_rule_search_and_ranking_warn(function):
    X = pd.DataFrame({"x": NOISE, "n": ROWS})
    with pytest.warns(tl.ColumnWarning, match="'n' follows the row order") as records:
        function(X, IS_FIRST_HALF)
    assert [record.filename for record in records] == [__file__]
    with warnings.catch_warnings(action="error"):
        function(X, IS_FIRST_HALF, numeric_features=["n"])
        function(X, NOISE > 0.5)


def test_find_rules_command_stops(tmp_path, capsys):
    pd.DataFrame({"x": NOISE, "n": ROWS, "y": IS_FIRST_HALF}).to_csv(tmp_path / "table.csv", index=False)
    arguments = [str(tmp_path / "table.csv"), "-t", "y"]
    assert run_command(["find-rules", *arguments]) == 1
    assert "--numeric n" in capsys.readouterr().err
    for command in ("find-rules", "rank"):
        assert run_command([command, *arguments, "--numeric", "n"]) == 0
        assert "row order" not in capsys.readouterr().err

"""Fitting with the ``steering`` and ``first_split`` parameters."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import CHURN, fit_on_backend, ignore_unseen, parametrize_backends
from treelearn.cli.main import run_command

pytestmark = ignore_unseen
STEERING = {
    "split": "international_plan",
    "groups": [["no"], ["yes"]],
    "1": {"split": "number_customer_service_calls", "cuts": [1, 3]},
    "2": {"name": "Abroad"},
}
STEERING_TOML = """
split = "international_plan"
groups = [["no"], ["yes"]]
[1]
split = "number_customer_service_calls"
cuts = [1, 3]
[2]
name = "Abroad"
"""


@parametrize_backends
def test_steering_forces_splits_names_and_exclusions(n_partitions, churn):
    X, y = churn
    steering = STEERING | {"exclude": ["total_day_charge"], "1": {"split": "total_eve_minutes", "cuts": [200.05, 250]}}
    model = fit_on_backend(tl.TreeClassifier(steering=steering, max_leaf_nodes=9), X, y, n_partitions)
    text = model.to_text()
    assert "200.05 < total_eve_minutes ≤ 250" in text
    assert "Abroad" in text
    assert "total_day_charge" not in text
    assert model.get_n_leaves() == 9
    assert (model.refresh(X, y).model_.tree.counts == model.model_.tree.counts).all()
    pruned_text = model.prune(4).to_text()
    assert pruned_text.count("total_eve_minutes") == 3
    assert pruned_text.endswith("Abroad")


@pytest.mark.parametrize(
    "parameters",
    [{}, {"pruning": "pessimistic"}, {"pruning": "cost_complexity"}, {"max_leaf_nodes": 5}, {"max_leaf_nodes": 2}],
)
def test_first_split_on_weak_column_is_not_pruned(parameters, churn):
    assert tl.TreeClassifier(first_split="area_code", **parameters).fit(*churn).to_text().startswith("area_code")


def test_groups_handle_absent_and_unlisted_categories():
    X = pd.DataFrame({"shop": list("aabbdd")})
    with pytest.warns(tl.ColumnWarning, match="no rows of the listed 'c'"):
        model = tl.TreeClassifier(steering={"split": "shop", "groups": [["a"], ["b", "c"]]}).fit(X, list("xxyyxy"))
    assert model.apply(pd.DataFrame({"shop": list("abcd")})).tolist() == [1, 2, 2, 3]


@parametrize_backends
def test_forced_float32_split_with_oblique_subtrees(n_partitions):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=3000), "b": rng.normal(size=3000)})
    X["f"] = (rng.integers(5, size=3000) / 10).astype(np.float32)
    model = tl.TreeClassifier(max_terms=2, steering={"split": "f", "cuts": [0.1, 0.3]})
    fit_on_backend(model, X, X["a"] + X["b"] > 0, n_partitions)
    assert model.model_.tree.counts[1].sum() == (X["f"] < 0.15).sum()
    assert "a + b" in model.to_text()


def test_steering_file_matches_steering_parameter(churn, tmp_path, monkeypatch, capsys):
    path = tmp_path / "steering.toml"
    monkeypatch.chdir(tmp_path)
    command = ["fit", str(CHURN), "--target", "churn", "--steering", str(path), "--no-score"]
    path.write_text(STEERING_TOML)
    assert run_command(command) == 0
    assert tl.TreeClassifier(steering=STEERING).fit(*churn).to_text() in capsys.readouterr().out
    for invalid_toml, message in (
        ("[1.4]\nleaf = true", "branch 1: There is no branch 4"),
        ("cut = 1", "Did you mean 'cuts'"),
    ):
        path.write_text(STEERING_TOML + invalid_toml)
        assert run_command(command) == 1
        assert message in capsys.readouterr().err

"""The scores that ``treelearn fit`` prints."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def test_mistyped_label_is_named_and_omitted_from_auc(run_cli):
    table = pd.DataFrame({"x": np.random.default_rng(0).random(200)})
    table["label"] = np.where(table["x"] > 0.5, "yes", "no")
    table.loc[7, "label"] = "yse"
    table.to_csv("typo.csv", index=False)
    assert "Class 'yse' has fewer than 3 rows" in run_cli("fit typo.csv --target label")
    scores = json.loads(run_cli("fit typo.csv --target label --json"))["scores"]
    assert scores["auc"] > 0.98 and scores["rare_classes"] == ["yse"]


def test_steering_from_editor_is_not_cross_validated(run_cli):
    command = "fit churn.csv --target churn --steering steering.toml --json"
    steering = 'split = "total_day_minutes"\ncuts = [250]\n[1]\nleaf = true\n[2]\nleaf = true\n'
    Path("steering.toml").write_text(steering)
    assert "optimistic if those were chosen on these rows" in json.loads(run_cli(command))["scores"]["basis"]
    Path("steering.toml").write_text(f"validation = false\n{steering}")
    summary = json.loads(run_cli(command))
    assert summary["scores"] is None and any("Evaluate it on held-out rows" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("n_rows", "n_copies", "has_note"), [(19, 1, True), (20, 1, False), (16, 5, True), (60, 1, False)]
)
def test_fit_and_report_say_that_tiny_tree_was_not_validated(run_cli, n_rows, n_copies, has_note):
    table = pd.DataFrame(np.random.default_rng(0).random((n_rows, 3)), columns=["a", "b", "c"])
    pd.concat([table.assign(label=table["a"] > 0.5)] * n_copies).to_csv("tiny.csv", index=False)
    note = "the splits could not be validated"
    assert (note in run_cli("fit tiny.csv --target label -o tiny.json")) == has_note
    run_cli("report tiny.json tiny.csv -o tiny.html")
    assert (note in Path("tiny.html").read_text()) == has_note

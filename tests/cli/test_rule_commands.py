"""The rules, find-rules, read-rules and surrogate commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import CHURN
from treelearn.cli.main import run_command


def test_rules_are_searched_parsed_scored_exported_and_approximated(churn, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = churn
    expected_rules = tl.find_rules(X, y, "yes", 0.8)
    assert run_command(f"find-rules {CHURN} -t churn --class YES --min-precision 0.8 -o policy.rules".split()) == 0
    assert Path("policy.rules").read_text("utf-8") == f"{expected_rules}\n"

    assert run_command(f"read-rules policy.rules {CHURN} -t churn -o policy.json".split()) == 0
    assert run_command(f"predict policy.json {CHURN} --reason -o scored.csv".split()) == 0
    scored = pd.read_csv("scored.csv")
    assert (scored["prediction"] == expected_rules.predict(X)).all()
    assert (scored["rule"] == expected_rules.apply(X)).all()

    assert run_command(["export", "policy.json"]) == 0
    assert capsys.readouterr().out == tl.load("policy.json").to_sql() + "\n"

    X.assign(risk=scored["probability_yes"]).to_csv("black_box.csv", index=False)
    assert run_command(["surrogate", "black_box.csv", "--scores", "risk", "-o", "model.json"]) == 0
    assert tl.load("model.json").fidelity_ > 0.98


def test_surrogate_stops_at_labels_and_black_box_outputs(run_cli):
    run_cli("predict model.json churn.csv --no-node -o scored.csv")
    command = "surrogate scored.csv --scores probability_yes -o surrogate.json"
    advice = run_cli(command, 1).rpartition(", pass ")[2]
    assert advice == "--ignore churn --ignore prediction --ignore probability_no\n"
    assert not Path("surrogate.json").exists()
    assert "It agrees with the black box" in run_cli(f"{command} {advice}")
    assert "--ignore prediction" in run_cli(f"{command} --scores probability_no", 1)


@pytest.mark.parametrize("class_count", [2, 3])
def test_surrogate_stops_at_the_labels_of_an_inaccurate_black_box_but_not_at_its_inputs(run_cli, class_count):
    rng = np.random.default_rng(0)
    codes = rng.integers(class_count, size=(3000, 6))
    values = np.array(["No", "Yes", "Unknown"])
    odds = np.exp(0.8 * np.eye(class_count)[codes].sum(axis=1) - np.arange(class_count))
    scores = odds / odds.sum(axis=1, keepdims=True)
    labels = rng.multinomial(1, scores).argmax(axis=1)
    assert (labels == scores.argmax(axis=1)).mean() < 0.85
    table = pd.DataFrame(values[codes], columns=list("abcdef")).assign(outcome=values[labels])
    score_columns = {f"p{index}": scores[:, index] for index in range(class_count == 2, class_count)}
    table.assign(**score_columns).to_csv("scored.csv", index=False)
    command = "surrogate scored.csv --scores " + " --scores ".join(score_columns)
    assert run_cli(command, 1).endswith(", pass --ignore outcome\n")
    assert "It agrees with the black box" in run_cli(f"{command} --ignore outcome")


def test_surrogate_keeps_an_allowed_column(run_cli, churn):
    X = churn[0][:500]
    X.assign(risk=(X["total_day_minutes"] / 400).clip(0, 1)).to_csv("scored.csv", index=False)
    command = "surrogate scored.csv --scores risk --ignore total_day_charge"
    assert "--allow total_day_minutes " in run_cli(command, 1)
    assert "total_day_minutes ≤" in run_cli(f"{command} --allow TOTAL_DAY_MINUTES")


def test_rules_match_library(run_cli, churn_tree):
    rules = json.loads(run_cli("rules model.json --json"))
    assert [row["rule"] for row in rules] == [rule.text for rule in churn_tree.rules()]
    assert "otherwise" in run_cli("rules model.json churn.csv --simplify")


def test_saved_rules_are_monitored(run_cli, capture_cli, churn):
    X, y = churn
    text = "heavy: if total_day_minutes > 260 then yes\nif total_day_minutes > 300 then no\notherwise no"
    with pytest.warns(UserWarning, match="Line 2: This rule can never fire"):
        tl.read_rules(text, X, y).save("policy.json")
    is_heavy, weights = X["total_day_minutes"] > 260, X["account_length"] % 3
    X.assign(w=weights).to_csv("unlabeled.csv", index=False)

    output = capture_cli("overlap policy.json unlabeled.csv --weight w --json")
    first, second = json.loads(output.out)
    assert (first["name"], first["decided_rows"]) == ("heavy", weights[is_heavy].sum())
    assert second["overlaps"] == {"0": weights[X["total_day_minutes"] > 300].sum()}
    assert "Rule 1 can never fire" in output.err
    run_cli("overlap policy.json unlabeled.csv -o overlap.csv")
    assert pd.read_csv("overlap.csv")["overlaps"][1] == f"#0: {(X['total_day_minutes'] > 300).sum()}"
    assert "contains a tree" in run_cli("overlap model.json churn.csv", 1)

    segments = json.loads(run_cli("segments policy.json unlabeled.csv --weight w --weight-type frequency --json"))
    assert [row["rows"] for row in segments] == [weights[is_heavy].sum(), 0, weights[~is_heavy].sum()]
    assert f"Accuracy  {(is_heavy == (y == 'yes')).mean():.1%}" in run_cli("evaluate policy.json churn.csv")
    assert "Predicted yes by rule #0 (heavy)" in run_cli("explain policy.json --set total_day_minutes=270")


@pytest.mark.filterwarnings("always:No rule was found")
def test_find_rules_takes_saved_bins_and_explains_an_empty_result(run_cli, capture_cli, churn):
    tl.Discretizer({"total_day_minutes": [100, 311]}).fit(*churn).save("bins.json")
    command = "find-rules churn.csv -t churn --discretizer bins.json --min-precision 0.7 --max-conditions 1"
    assert "total_day_minutes > 311" in run_cli(f"{command} --min-coverage 0.001")
    assert "warning: No rule was found for class 'yes'. Lower min_coverage (--min-coverage)" in (
        capture_cli(f"{command} --min-coverage 0.2").err
    )

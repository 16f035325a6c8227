"""The ``fit`` command."""

import json
from pathlib import Path

import pandas as pd
import pytest

import treelearn as tl
from tests.tables import CHURN
from treelearn.data.folds import N_FOLDS


def test_fit_matches_library_and_reports_inference(run_cli, churn):
    X, y = churn
    table = X.assign(
        customer=[f"c{i}" for i in range(len(y))], remark=[f"called us about bill {i}" for i in range(len(y))]
    )
    table = table.assign(
        voice_mail_plan=X["voice_mail_plan"].mask(X.index == 3, " NO"), refund=y == "yes", churn=y.mask(y.index < 2)
    )
    table.to_csv("raw.csv", index=False)
    output = run_cli("fit raw.csv --target CHURN")
    for expected in (
        "identifier, excluded",
        "free text, excluded",
        "read 'NO' as 'no'",
        "Dropped 2 row(s)",
        "Possible target leakage: 'refund'",
    ):
        assert expected in output
    assert tl.TreeClassifier(max_depth=6).fit(X, y).to_text() in run_cli(
        "fit churn.csv -t churn --max-depth 6 -o new.json"
    )
    scores = json.loads(run_cli("fit churn.csv -t churn --json"))["scores"]
    assert scores["majority"]["accuracy"] == (y == "no").mean() < 0.93 < scores["accuracy"] < 0.96


def test_fit_forwards_options(run_cli):
    run_cli(
        "fit churn.csv -t churn --learner c4.5 --pruning none --min-rows 30 --cost YES=4 "
        "--ignore state --categorical total_intl_calls --weight account_length --no-score -o new.json"
    )
    model = tl.load("new.json")
    assert (type(model), model.pruning, model.min_samples_leaf, model.costs) == (
        tl.C45Classifier,
        None,
        30,
        {("yes", "no"): 4},
    )
    assert not {"state", "account_length"} & set(model.feature_names_in_)
    assert model.model_.tree.counts[0].sum() == pd.read_csv(CHURN)["account_length"].sum()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1e-9,a", "2e-9,b"], "x ≤ 1.5e-09: a"),
        (["1,a", "2,a", "inf,b"], "x ≤ 2: a"),
        (["5,a", "5,a", ",b", "NA,b"], "x is missing: b"),
        (["1,a"], "a (probability 100%, observed 1 of 1 row)"),
        (["NA,a", "None,b"], "x = NA: a"),
        (["29.85,a", " ,a", "1889.5,b"], "or missing: a"),
        (["00123,a", "00124,b"], "x = 00123: a"),
        (["9007199254740992,a", "9007199254740993,b"], "x = 9007199254740993: b"),
        (["31/01/2026,a", "01/02/2026,b"], "x ≤ 2026-01-31: a"),
    ],
)
def test_fit_handles_edge_case_values(rows, expected, run_cli):
    Path("t.csv").write_text("\n".join(["x,y", *rows]))
    assert expected in run_cli("fit t.csv -t y --pruning none")


def test_fit_reads_sheet_that_contains_target(run_cli, churn):
    with pd.ExcelWriter("t.xlsx") as workbook:
        churn[0][:9].to_excel(workbook, sheet_name="New", index=False)
        pd.concat(churn, axis=1)[:99].to_excel(workbook, sheet_name="Labeled", index=False)
    assert "Read 99 rows" in run_cli("fit t.xlsx -t churn")


def test_numeric_option_stores_unparseable_strings_as_missing(run_cli):
    ages = [*range(18, 80), "old", "young", "adult", "n.d."]
    pd.DataFrame({"age": ages, "y": [age in range(50) for age in ages]}).to_csv("t.csv", index=False)
    assert "age ≤ 49" in run_cli("fit t.csv -t y --numeric age -o new.json")
    assert json.loads(run_cli("evaluate new.json t.csv --json"))["accuracy"] == 1


def test_fit_reports_leakage_in_missing_text_and_in_a_difference(run_cli, churn):
    X, y = churn[0][:600], churn[1][:600]
    remarks = pd.Series([f"closed by ticket {i} today" for i in range(600)]).where(y == "yes")
    paid = X["total_eve_minutes"] - (y == "yes")
    X.assign(**{"exit remark": remarks}, paid=paid, churn=y).to_csv("t.csv", index=False)
    notes = json.loads(run_cli("fit t.csv -t churn --no-score --json"))["notes"]
    advice = [note.rpartition(", pass ")[2] for note in notes if "leakage" in note]
    assert advice == ["--ignore 'exit remark'", "--ignore total_eve_minutes --ignore paid"]


def test_weight_column_may_also_be_ignored(run_cli, churn):
    X, y = churn
    X[["total_day_minutes"]].assign(churn=y, w=1 + X.index % 3)[:600].to_csv("t.csv", index=False)
    command = "fit t.csv -t churn --no-score --weight w"
    assert run_cli(f"{command} --ignore W") == run_cli(command)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--ignore remark --ignore international_plan",
        "--ignore total_eve_minutes --ignore number_vmail_messages",
        "--learner c45",
        "--learner c45 --ignore remark --ignore total_eve_minutes",
    ],
)
def test_fit_infers_schema_and_analyzes_duplicates_once(options, run_cli, churn, call_counts):
    X, y = churn
    table = X[["total_day_minutes", "total_eve_minutes", "number_vmail_messages", "international_plan"]]
    table.assign(remark=X.index.map("remark {0} of {0}!".format), churn=y)[:600].to_csv("t.csv", index=False)
    assert "5-fold cross-validation" in run_cli(f"fit t.csv -t churn {options}")
    dataset_count = 2 + N_FOLDS  # All rows, the leakage check's sample, and the training rows of each fold.
    assert call_counts == {"build_training_dataset": 1, "hash_rows": dataset_count, "analyze_duplicates": 1}


def test_significance_options_match_library(run_cli, churn):
    expected = tl.TreeClassifier(pruning="significance", significance=0.001).fit(*churn).to_text(p_values=True)
    options = "--pruning significance --significance 0.001 --p-values --no-score"
    assert expected in run_cli(f"fit churn.csv --target churn {options} -o tested.json")
    assert run_cli("export tested.json --to text --p-values") == f"{expected}\n"
    assert "p &lt; 0.001" in run_cli("draw tested.json --p-values")
    assert "--to text or --to dot" in run_cli("export tested.json --p-values", 1)
    assert "without --pruning significance" in run_cli("fit churn.csv --target churn --significance 0.01", 1)


def test_fit_forwards_split_limits(run_cli):
    run_cli("fit churn.csv -t churn --min-samples-split 400 --min-impurity-decrease 0.01 --no-score -o new.json")
    model = tl.load("new.json")
    assert (model.min_samples_split, model.min_impurity_decrease) == (400, 0.01)

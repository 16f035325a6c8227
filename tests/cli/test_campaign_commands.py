"""The campaign's commands, against the library."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

CAMPAIGN_OPTIONS = "--value revenue --contact-cost 30 --success-rate 0.3 --weight size"
CAMPAIGN = {"value": "revenue", "contact_cost": 30, "success_rate": 0.3}


@pytest.fixture
def new_rows(working_directory, churn):
    """Write new.csv, with a value column and a weight column that the model lacks. Return X, y and the weights."""
    X, y = churn[0][:400].assign(revenue=lambda X: X["total_day_minutes"].round() * 2.5), churn[1][:400]
    weights = pd.Series(X.index % 3)
    X.assign(churn=y, size=weights).to_csv("new.csv", index=False)
    return X, y, weights


def test_nodes_matches_library(run_cli, churn_tree, new_rows):
    X, y, weights = new_rows
    expected = churn_tree.get_node_table(X, y, values="revenue", sample_weight=weights).select_dtypes("float")
    command = "nodes model.json new.csv --values revenue --weight size"
    run_cli(f"{command} -o nodes.csv")
    for table in (pd.read_csv("nodes.csv"), pd.DataFrame(json.loads(run_cli(f"{command} --json")))):
        np.testing.assert_allclose(table[expected.columns].astype(float), expected)
    assert f"{X['revenue'] @ weights:,.3f}" in run_cli(command)


def test_profit_matches_library(capture_cli, churn_tree, new_rows):
    X, y, weights = new_rows
    expected = churn_tree.compute_profit_curve(X, y, **CAMPAIGN, sample_weight=weights)
    notes = capture_cli(f"profit model.json new.csv {CAMPAIGN_OPTIONS} -o curve.csv --plot curve.svg").err
    pd.testing.assert_frame_equal(pd.read_csv("curve.csv", index_col="leaf"), expected)
    assert f"contacts {expected.query('is_selected')['row_count'].sum()} of {weights.sum()} rows" in notes
    assert "individual rows" not in notes
    assert "optimistic" not in notes
    assert "<svg" in Path("curve.svg").read_text("utf-8")
    assert "optimistic" in capture_cli("profit model.json churn.csv --value 100 --contact-cost 10").err
    assert "profit" not in json.loads(capture_cli("profit model.json --value 9 --contact-cost 1 --json").out)[0]
    assert "contacts nobody" in capture_cli("profit model.json --value 1 --contact-cost 10").err


def test_profit_states_gain_of_selection_by_row(capture_cli, churn_tree, new_rows):
    notes = capture_cli("profit model.json new.csv --value account_length --contact-cost 70").err
    profits = churn_tree.select_top_rows(new_rows[0], 400, value="account_length")["expected_value"] - 70
    assert f"to {profits.clip(0).sum():,.0f}: contact the top {(profits > 0).sum()} " in notes


def test_top_rows_match_library_in_formatted_sheet(run_cli, churn_tree, new_rows):
    X, _, weights = new_rows
    run_cli("predict model.json new.csv --top 60 --reason --value Revenue --weight size -o top.xlsx")
    expected = churn_tree.select_top_rows(X, 60, value="revenue", sample_weight=weights).reset_index(drop=True)
    pd.testing.assert_frame_equal(
        pd.read_excel("top.xlsx", engine="openpyxl")[expected.columns], expected, check_dtype=False
    )
    sheet = openpyxl.load_workbook("top.xlsx").active
    percent_columns = [sheet.cell(1, cell.column).value for cell in sheet[2] if "%" in cell.number_format]
    assert percent_columns == ["probability_no", "probability_yes", "expected_rate"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)


def test_workbook_matches_library(run_cli, churn_tree, new_rows):
    X, y, weights = new_rows
    run_cli(f"export model.json new.csv {CAMPAIGN_OPTIONS} -o command.xlsx")
    churn_tree.to_excel("library.xlsx", X.set_axis(X.index + 1), y, **CAMPAIGN, sample_weight=weights)
    sheets = pd.read_excel("command.xlsx", None, engine="openpyxl")
    sheets["Summary"] = sheets["Summary"].replace(r" from new\.csv$", "", regex=True)
    for name, expected in pd.read_excel("library.xlsx", None, engine="openpyxl").items():
        pd.testing.assert_frame_equal(sheets[name], expected)


def test_both_call_lists_have_typed_cells_and_ignore_training_weights(run_cli, working_directory):
    lines = [f"2024-03-{1 + i % 28:02};1.{100 + i},50;{2 + i % 2};{'yes' if i > 40 else 'no'}" for i in range(60)]
    Path("de.csv").write_text("\n".join(["signup;charge;size;churn", *lines]), "utf-8")
    pd.read_csv("de.csv", sep=";").drop(columns="signup").to_csv("train.csv", sep=";", index=False)
    run_cli("fit train.csv --target churn --weight size -o weighted.json")
    for command, sheet_name in (("predict", 0), ("export", "Call list")):
        run_cli(f"{command} weighted.json de.csv --top 4 --value charge -o top.xlsx")
        calls = pd.read_excel("top.xlsx", sheet_name, engine="openpyxl", dtype=object)
        assert calls["charge"].tolist() == [1159.5, 1158.5, 1157.5, 1156.5]
        assert calls["signup"].tolist() == [pd.Timestamp(2024, 3, day) for day in (4, 3, 2, 1)]


def test_evaluate_reports_cost(run_cli, churn_tree, new_rows):
    run_cli("threshold model.json --cost yes=9 -o costs.json")
    expected = churn_tree.with_threshold(costs={("yes", "no"): 9}).evaluate(*new_rows[:2])
    result = json.loads(run_cli("evaluate costs.json new.csv --json"))
    assert [result["cost"], result["baseline_cost"]] == [expected.cost, expected.baseline_cost]


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("profit model.json --value revenue --contact-cost 1", "requires DATA"),
        ("profit model.json --value 1 --contact-cost 1 --plot curve.csv", "extension of --plot"),
        ("nodes model.json --values revenue", "Pass DATA"),
        ("predict model.json new.csv --value revenue", "Pass --top"),
        ("predict model.json new.csv --top 5 --value revenu", "Did you mean 'revenue'"),
        ("export model.json new.csv", "only to a workbook"),
        ("export model.json --to xlsx", "with -o"),
    ],
)
def test_invalid_option_is_named(command_line, message, run_cli, new_rows):
    assert message in run_cli(command_line, 1)

"""Saving, editing, applying and exporting bins from the command line."""

import json

import pandas as pd

import treelearn as tl
from tests.discretizers.helpers import PLAY, TEMPERATURES
from tests.tables import CHURN
from treelearn.cli.main import run_command

CALLS = "number_customer_service_calls"


def test_saved_bins_can_be_edited_applied_and_exported(churn, tmp_path, monkeypatch, capsys):
    X, y = churn
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.csv").write_bytes(CHURN.read_bytes())

    def run_cli(arguments):
        assert run_command(arguments.split()) == 0
        return capsys.readouterr().out

    run_cli(f"discretize c.csv -t churn --class YES --max-bins 3 --encode woe --cuts {CALLS}=1,2,3,4 --save a.json")
    bins = json.loads(run_cli("discretize c.csv --load a.json --together state=AK,AL --save b.json -o out.csv --json"))
    discretizer = tl.load("b.json")
    assert bins[CALLS]["cuts"] == [1, 2, 3, 4]
    assert bins["state"]["groups"][0] == ["AK", "AL"]
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), discretizer.transform(X).assign(churn=y), check_dtype=False)
    assert run_cli("export b.json --to sql").strip() == discretizer.to_sql()
    expected_tree = tl.TreeClassifier(discretizer=discretizer).fit(X, y).to_text()
    assert expected_tree in run_cli("fit c.csv -t churn --discretizer b.json")


def test_cut_placement_and_json_edges(run_cli):
    TEMPERATURES.assign(play=PLAY).to_csv("weather.csv", index=False)
    command = "discretize weather.csv -t play --method naive --cut-placement midpoint"
    assert "(64.5, 66.5]" in run_cli(f"{command} --save bins.json")
    bins = json.loads(run_cli(f"{command} --json"))["temperature"]["bins"]
    assert [(row["lower"], row["upper"]) for row in (bins[0], bins[-1])] == [(None, 64.5), (84, None)]
    assert "does not refit" in run_cli("discretize weather.csv --load bins.json --cut-placement shortest", 1)


def test_discretize_matches_library(run_cli, churn):
    bins = json.loads(run_cli("discretize churn.csv -t churn --column total_day_minutes --json -o binned.csv"))
    assert bins["total_day_minutes"]["cuts"] == tl.Discretizer().fit(*churn).cuts_["total_day_minutes"].tolist()
    assert pd.read_csv("binned.csv")["total_day_minutes"][0] == "(248.6, 285.5]"

"""The ``rank`` command."""

import json

import treelearn as tl


def test_rank_matches_library(run_cli, churn):
    ranking = json.loads(run_cli("rank churn.csv -t churn --json"))
    assert [row["gain"] for row in ranking] == tl.rank_attributes(*churn)["gain"].tolist()

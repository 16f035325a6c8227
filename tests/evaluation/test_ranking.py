"""`rank_attributes`, against published rankings."""

import numpy as np

import treelearn as tl
from tests.tables import SHARED, create_weather_table, require_path, split_target


def test_weather_ranking_matches_reference():
    ranking = tl.rank_attributes(*create_weather_table())
    assert ranking["attribute"].tolist() == ["outlook", "humidity", "windy", "temperature"]
    np.testing.assert_allclose(ranking["gain"], [0.246750, 0.151836, 0.048127, 0.029223], atol=1e-6)
    np.testing.assert_allclose(ranking["gain_ratio"], [0.156428, 0.151836, 0.048849, 0.018773], atol=1e-6)


def test_mushroom_ranking_matches_reference():
    best = tl.rank_attributes(*split_target(tl.read_table(require_path(SHARED / "suite" / "mushroom.csv.gz")))).iloc[0]
    assert (best["attribute"], round(best["gain"], 3)) == ("odor", 0.906)


def test_megatelco_ranking_matches_reference():
    ranking = tl.rank_attributes(*split_target(tl.read_table(require_path(SHARED / "churn" / "megatelco.arff"))))
    expected = [["HOUSE", 0.04613], ["OVERAGE", 0.03908]]
    assert ranking[["attribute", "gain"]].head(2).round(5).to_numpy().tolist() == expected

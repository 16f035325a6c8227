"""The cumulative gains table."""

import pytest


def test_gains_are_cumulative_fractions_by_descending_expected_rate(churn, churn_tree):
    X = churn[0][:900]
    y = churn[1][:900]
    expected_rates = churn_tree.get_node_table()["expected_rate"][churn_tree.apply(X)].to_numpy()
    for row in churn_tree.gains(X, y).itertuples():
        is_selected = expected_rates >= row.expected_rate
        assert row.share_of_rows == pytest.approx(is_selected.mean())
        assert row.share_of_hits == pytest.approx(is_selected[y == "yes"].mean())


def test_training_lift_uses_expected_rates(churn, churn_tree):
    gains = churn_tree.gains()
    nodes = churn_tree.get_node_table().loc[gains.index]
    assert gains["lift"].to_numpy() == pytest.approx(nodes["expected_rate"] / (churn[1] == "yes").mean())
    assert gains["rate"].tolist() == nodes["rate"].tolist()
    assert gains.equals(churn_tree.gains(*churn))

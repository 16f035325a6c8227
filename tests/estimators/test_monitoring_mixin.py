"""Re-estimating a fitted tree's counts from new rows."""

import numpy as np
import pytest

import treelearn as tl
from tests.tables import create_weather_table, generate_mixed_table, ignore_unseen, parametrize_estimators


def test_refresh_recounts_and_empty_leaf_inherits_parent_prediction(tmp_path):
    X, y = create_weather_table()
    model = tl.ID3Classifier().fit(X, y)
    rows = (X["outlook"] != "sunny") | (X["humidity"] == "high")
    refreshed = model.refresh(X[rows], y[rows], np.full(rows.sum(), 2))
    high, normal = refreshed.to_text().splitlines()[-2:]
    assert high.endswith("observed 6 of 6 rows) #6") and normal.endswith("no rows) #7")
    table = refreshed.get_node_table()
    assert table.loc[7, ["prediction", "probability_no"]].tolist() == ["no", 7 / 8]
    assert table["expected_rate"][7] == pytest.approx(table["expected_rate"][3])
    assert model.score(X, y) == 1 and (refreshed.apply(X) == model.apply(X)).all()
    refreshed.draw(tmp_path / "tree.svg")
    refreshed.report(tmp_path / "report.html", X, y, held_out=True)
    assert "nan" not in (tmp_path / "report.html").read_text("utf-8").split("<script")[0].split("<svg")[0]
    assert refreshed.prune(3).get_n_leaves() <= 3


@parametrize_estimators
def test_refresh_on_training_rows_preserves_probabilities(create_estimator):
    X, y = generate_mixed_table(4, 150)
    model = create_estimator().fit(X, y)
    np.testing.assert_allclose(model.refresh(X, y).predict_proba(X), model.predict_proba(X))


@ignore_unseen
def test_refresh_keeps_target_class_and_gives_unrouted_rows_no_importance(churn, tmp_path):
    model = tl.TreeClassifier().fit(*(data[:3000] for data in churn))
    X, y = (data[3000:] for data in churn)
    model.refresh(X, y.mask(y.index % 3 > 0, "yes")).save(tmp_path / "model.json")
    assert tl.load(tmp_path / "model.json").evaluate(X, y).target_class == "yes"
    X = X.assign(international_plan="trial")
    refreshed = model.refresh(X, y)
    assert refreshed.feature_importances_[X.columns.get_loc("international_plan")] == pytest.approx(0)
    assert refreshed.pruning_path()["training_error"].iloc[-1] == pytest.approx(1 - refreshed.score(X, y))

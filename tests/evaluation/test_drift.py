"""Drift detection by leaf."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import ignore_unseen


def generate_sample(rng, n_rows, feature_shift=0.0, logit_shift=0.0):
    X = rng.normal(size=(n_rows, 6)) + [feature_shift, 0, 0, 0, 0, 0]
    return X, rng.random(n_rows) < 1 / (1 + np.exp(1 - X[:, 0] - X[:, 1] * X[:, 2] - logit_shift * (X[:, 0] > 0)))


@ignore_unseen
def test_segments_match_recount_and_include_unseen_categories(holdout):
    model, X, y = holdout
    X = X.assign(international_plan=X["international_plan"].mask(X.index % 10 == 0, "trial"))
    table = model.segments(X, y.mask(y.index % 2 == 1))
    terminal_nodes = pd.Series(model.apply(X), X.index)
    assert table["rows"][table["rows"] > 0].to_dict() == terminal_nodes.value_counts().to_dict()
    assert table["rate"].dropna().to_dict() == pytest.approx((y == "yes")[::2].groupby(terminal_nodes).mean().to_dict())
    internal_nodes = table[table["train_share"] == 0]
    assert internal_nodes["rule"].str.endswith("international_plan is missing or new here").all()
    assert internal_nodes["changed"].any()
    populated = table[(table["share"] > 0) & (table["train_share"] > 0)]
    np.testing.assert_allclose(
        populated["psi"],
        (populated["share"] - populated["train_share"]) * np.log(populated["share"] / populated["train_share"]),
    )
    assert model.segments(X)["rate"].isna().all()


def test_segments_control_false_alarms_and_detect_drift():
    rng = np.random.default_rng(0)
    alarms = []
    for _ in range(20):
        model = tl.TreeClassifier().fit(*generate_sample(rng, 4000))
        alarms += [
            model.segments(*generate_sample(rng, n_rows), weight)["changed"].any()
            for n_rows, weight in ((2000, 500), (40_000, None))
        ]
    assert np.mean(alarms) <= 0.1
    assert "share" in set(model.segments(generate_sample(rng, 4000, feature_shift=0.4)[0])["change"])
    assert "rate" in set(model.segments(*generate_sample(rng, 4000, logit_shift=1.5))["change"])


def test_frequency_weights_count_as_observations_but_survey_weights_do_not():
    X = pd.DataFrame({"plan": list("aabb")})
    y = ["no", "yes"] * 2
    model = tl.TreeClassifier().fit(X, y, [900, 100, 500, 500])
    assert model.segments(X, y, [100, 900, 500, 500])["changed"].tolist() == [True, False]
    assert np.ptp(model.evaluate(X, y, [900, 100, 500, 500]).accuracy_interval) < 0.05
    rng = np.random.default_rng(0)
    model = tl.TreeClassifier().fit(*generate_sample(rng, 3000))
    assert not model.segments(*generate_sample(rng, 3000), rng.integers(1, 1000, 3000))["changed"].any()


def test_drift_between_non_target_classes_is_detected():
    X = pd.DataFrame({"x": np.arange(1000)})
    y = pd.Series(["a"] * 450 + ["b"] * 450 + ["rare"] * 100)
    table = tl.TreeClassifier(numeric_features=["x"]).fit(X, y).segments(X, y.replace({"a": "b", "b": "a"}))
    assert table["changed"].sum() == 2

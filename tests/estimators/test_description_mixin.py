"""The rows and the class that a classifier's text, diagram and plots describe."""

import re

import numpy as np
import pandas as pd
import pytest

import treelearn as tl


def test_diagram_counts_only_given_rows(churn, churn_tree):
    X, y = (data[3000:] for data in churn)
    source = churn_tree.prune(2).to_dot(X, pd.Series("yes", y.index).mask(y.index % 5 < 3, "no"))
    text = " ".join(re.sub("<[^<>]*>", " ", source).split())
    assert "#0 · 2,000 rows · 40% yes" in text and "5,000" not in text
    assert "2,000 rows given" in text


def test_text_and_lift_name_target_class(churn_tree):
    model = churn_tree.prune(2)
    (no, yes), (all_no, all_yes) = model.model_.tree.counts[[1, 0]].astype(int)
    rate = model.get_node_table()["expected_rate"][1]
    summary = f": no (yes: probability {(yes + 1) / (no + yes + 2):.0%}, observed {yes} of {no + yes:,} rows) #1"
    assert summary in model.to_text(target_class="yes")
    lift = rate * (all_no + all_yes) / all_yes
    for table in (model.rules().to_frame(), model.gains()):
        assert (table["lift"][1], table["lift_class"][1]) == (pytest.approx(lift), "yes")


def test_pruning_curve_shows_log_loss_for_rare_class():
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 3))
    ax = tl.plots.pruning_curve(tl.TreeClassifier().fit(X, rng.random(20_000) < 0.08 * X[:, 0] ** 3))
    assert ax.get_ylabel() == "log loss" and ax.lines[0].get_ydata().min() < 0.95 * ax.lines[0].get_ydata()[0]

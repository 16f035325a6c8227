"""The charts of a model's performance."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import treelearn as tl


def test_gains_curve_matches_gains_table(churn, churn_tree):
    recalls = tl.plots.gains(churn_tree, *churn).lines[0].get_ydata()[1:]
    hits = churn_tree.gains().sort_values("probability", ascending=False)["hits"]
    assert recalls == pytest.approx(hits.cumsum() / hits.sum())


def test_calibration_has_an_interval_for_each_bin_and_no_joining_line(churn):
    X, y = churn
    model = tl.TreeClassifier(max_depth=1, pruning=None).fit(X, y)
    ax = tl.plots.calibration(model, X, y)
    intervals, markers = ax.collections
    groups = (y == "yes").groupby(model.predict_proba(X)[:, 1])
    assert np.asarray(markers.get_offsets()) == pytest.approx(groups.mean().reset_index().to_numpy())
    expected = [binomtest(int(group.sum()), len(group)).proportion_ci(method="wilson") for _, group in groups]
    assert np.array(intervals.get_segments())[:, :, 1] == pytest.approx(np.array(expected), abs=1e-4)
    assert [line.get_label() for line in ax.lines] == ["perfect"]


def test_curves_accept_a_rule_list(churn):
    X, y = churn
    rules = tl.read_rules("if total_day_minutes > 260 then yes\nif international_plan = yes then yes", X, y)
    weights = 1 + X["account_length"] % 3
    auc = roc_auc_score(y, rules.predict_proba(X)[:, 1], sample_weight=weights)
    labels = [
        plot(rules, X, y, ax=Figure().subplots(), sample_weight=weights).get_legend_handles_labels()[1][0]
        for plot in (tl.plots.roc, tl.plots.gains, tl.plots.calibration)
    ]
    assert labels == [f"rules, AUC {auc:.3f}", "rules", "rules, 95% interval"]

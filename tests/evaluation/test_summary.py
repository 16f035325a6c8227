"""Classification metrics, compared with scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import treelearn as tl


@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_match_sklearn(weighted, holdout):
    model, X, y = holdout
    weights = np.random.default_rng(0).uniform(0, 3, len(y)) if weighted else None
    result = model.evaluate(X, y, weights)
    probabilities = model.predict_proba(X)[:, 1]
    predicted = model.predict(X)
    is_positive = y == "yes"
    false_positive_rates, recalls, thresholds = metrics.roc_curve(
        is_positive, probabilities, drop_intermediate=False, sample_weight=weights
    )
    assert result.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, sample_weight=weights))
    assert result.baseline == pytest.approx(np.average(y == "no", weights=weights))
    assert result.auc == pytest.approx(metrics.roc_auc_score(y, probabilities, sample_weight=weights))
    assert result.log_loss == pytest.approx(metrics.log_loss(y, probabilities, sample_weight=weights))
    assert result.ks == pytest.approx((recalls - false_positive_rates).max())
    np.testing.assert_allclose(result.confusion, metrics.confusion_matrix(y, predicted, sample_weight=weights))
    expected = metrics.precision_recall_fscore_support(y, predicted, average=None, sample_weight=weights)
    np.testing.assert_allclose(result.per_class[["precision", "recall", "f1", "rows"]].T, expected)
    np.testing.assert_allclose(
        result.thresholds[["false_positive_rate", "recall", "threshold"]].T,
        [false_positive_rates[1:], recalls[1:], thresholds[1:]],
    )
    precisions = metrics.precision_recall_curve(is_positive, probabilities, sample_weight=weights)[0]
    np.testing.assert_allclose(result.thresholds["precision"], precisions[-2::-1])
    assert f"{result.accuracy:.1%} (95% interval" in str(result)
    average_precision = metrics.average_precision_score(
        is_positive, probabilities, sample_weight=weights, average="macro"
    )
    for plot_curve, area in ((tl.plots.precision_recall, average_precision), (tl.plots.roc, result.auc)):
        legend = plot_curve(model, X, y, sample_weight=weights).get_legend()
        assert legend.get_texts()[0].get_text().endswith(f"{area:.3f}")


def test_accuracy_interval_is_independent_of_weight_scale(holdout):
    model, X, y = holdout
    expected = tuple(stats.binomtest((model.predict(X) == y).sum(), len(y)).proportion_ci(method="wilson"))
    for weights in (None, 1000, 0.001):
        assert model.evaluate(X, y, weights).accuracy_interval == pytest.approx(expected)


@pytest.mark.parametrize("weight", [None, 1000.5])
def test_mistyped_label_is_named_and_omitted_from_auc(weight):
    X = np.random.default_rng(0).random((200, 1))
    y = np.where(X[:, 0] > 0.5, "yes", "no")
    y[7] = "yse"
    weights = weight and np.full(200, weight)
    model = tl.TreeClassifier(max_depth=1, weight_type="sampling").fit(X, y, weights)
    evaluation = model.evaluate(X, y, weights)
    assert evaluation.auc > 0.99
    assert evaluation.rare_classes == ["yse"] and "Class 'yse' has fewer than 3 rows" in repr(evaluation)
    assert model._cross_validate(X, y, weights, None).compute_metrics()["auc"]["tree"] > 0.98


def test_class_that_is_rare_only_in_test_rows_counts_in_auc():
    X = np.random.default_rng(0).random((300, 1))
    y = np.arange(300) % 3
    model = tl.TreeClassifier(pruning=None, max_depth=3).fit(X, y)
    rows = np.append(np.flatnonzero(y < 2), 2)
    evaluation = model.evaluate(X[rows], y[rows])
    assert evaluation.rare_classes == []
    assert evaluation.auc == pytest.approx(
        metrics.roc_auc_score(y[rows], model.predict_proba(X[rows]), multi_class="ovr")
    )


def test_printed_thresholds_flag_the_printed_row_counts():
    X = np.repeat([0, 1, 2], [50, 100, 49])[:, None]  # The probabilities 51/52 and 50/51 are 0.9808 and 0.9804.
    y = X[:, 0] != 1
    model = tl.TreeClassifier().fit(X, y)
    lines = repr(model.evaluate(X, y, target_class=True)).splitlines()[-3:]
    assert [line.split()[1] for line in lines] == ["50", "99", "199"]
    for threshold, row_count, *_ in map(str.split, lines):
        assert (model.predict_proba(X)[:, 1] >= float(threshold)).sum() == int(row_count)


@pytest.mark.parametrize(("miss_cost", "expected_class"), [(3, "no"), (20, "yes")])
def test_cost_matches_recount(miss_cost, expected_class, holdout, tmp_path):
    model, X, y = holdout
    assert model.evaluate(X, y).cost is None
    assert "Cost" not in str(model.evaluate(X, y))
    model.with_threshold(costs={("yes", "no"): miss_cost}).save(tmp_path / "model.json")
    model = tl.load(tmp_path / "model.json")
    weights = np.random.default_rng(0).uniform(0, 3, len(y))
    error_costs = y.map({"yes": miss_cost, "no": 1})
    result = model.evaluate(X, y, weights)
    assert result.cost == pytest.approx(np.average(error_costs * (y != model.predict(X)), weights=weights))
    assert result.baseline_cost == pytest.approx(np.average(error_costs * (y != expected_class), weights=weights))
    expected_line = f"{result.cost:.4g} per row; best constant decision {result.baseline_cost:.4g}"
    assert f"{expected_line} (always {expected_class})" in str(result)

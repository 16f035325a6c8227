"""Decision thresholds from a probability, costs or a fraction of rows."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import treelearn as tl
from tests.engines import assert_agrees, parametrize_engines
from tests.tables import ESTIMATOR_FACTORIES, generate_mixed_table, generate_scoring_table, ignore_unseen


def test_threshold_reproduces_row_of_threshold_table(holdout):
    model, X, y = holdout
    for row in model.evaluate(X, y).thresholds.itertuples():
        flagged = model.with_threshold(row.threshold).predict(X) == "yes"
        assert (flagged.sum(), (flagged == (y == "yes")).mean()) == (row.rows, pytest.approx(row.accuracy))
    assert model.threshold_ is None


def test_costs_and_share_determine_threshold(holdout):
    model, X, _ = holdout
    probabilities = model.predict_proba(X)[:, 1]
    assert ((model.with_threshold(costs={("yes", "no"): 9}).predict(X) == "yes") == (probabilities > 0.1)).all()
    flagged = model.with_threshold(share=0.2, X=X).predict(X) == "yes"
    assert flagged.mean() <= 0.2 < (probabilities >= probabilities[~flagged].max()).mean()
    with pytest.raises(ValueError, match="cannot separate them"):
        model.with_threshold(share=1e-5)
    with pytest.raises(ValueError, match="exactly one"):
        model.with_threshold(0.3, share=0.1)


@ignore_unseen
@parametrize_engines
@pytest.mark.parametrize("name", ["unpruned", "c45"])
def test_exports_and_saved_model_keep_threshold_and_refreshed_counts(run, name, tmp_path):
    X, y = generate_mixed_table(5, 200)
    X_new = generate_scoring_table(5)
    refreshed = ESTIMATOR_FACTORIES[name]().fit(X, y).refresh(X[:6], y[:6]).with_threshold(0.22, "class 1")
    assert len(refreshed.classes_) > 2 and not refreshed.model_.tree.counts.any(axis=1).all()
    refreshed.save(tmp_path / "model.json")
    loaded = tl.load(tmp_path / "model.json")
    probabilities = refreshed.predict_proba(X_new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert ((loaded.predict(X_new) == "class 1") == (probabilities[:, 1] >= 0.22)).all()
    assert_agrees(run, loaded, X_new)


@pytest.mark.parametrize("classifier", [tl.TreeClassifier, tl.C45Classifier, tl.ID3Classifier])
@pytest.mark.parametrize("rule", [{"threshold": 0.1}, {"costs": {("yes", "no"): 9}}], ids=["threshold", "costs"])
def test_decision_rule_is_kept_by_every_copy_and_refit(holdout, classifier, rule, tmp_path):
    _, X, y = holdout
    X = X[["total_day_minutes", "number_customer_service_calls"]]
    original = classifier(max_depth=2).fit(X[:500], y[:500])
    model = original.with_threshold(**rule)
    model.save(tmp_path / "model.json")
    copies = [
        clone(model),
        clone(model).set_params(max_depth=3),
        classifier(**model.get_params()),
        pickle.loads(pickle.dumps(model)),
        pickle.loads(pickle.dumps(clone(model))),
        tl.load(tmp_path / "model.json"),
        GridSearchCV(model, {"max_depth": [2, 3]}, cv=2),
        model,
    ]
    for estimator in copies:
        probabilities = estimator.fit(X, y).predict_proba(X)[:, 1]
        assert ((probabilities > 0.1) & (probabilities < 0.5)).any()
        is_untied = ~np.isclose(probabilities, 0.1)
        np.testing.assert_array_equal((estimator.predict(X) == "yes")[is_untied], probabilities[is_untied] > 0.1)
    assert original.decision_rule is None
    assert model.set_params(decision_rule=None).fit(X, y).threshold_ is None


def test_refit_keeps_threshold_of_share_and_earlier_costs(holdout):
    model, X, y = holdout
    model = model.with_threshold(costs={("yes", "no"): 9}).with_threshold(share=0.2, X=X)
    refitted = clone(model).fit(X, y)
    assert refitted.threshold_ == model.threshold_
    assert refitted.model_.costs.matrix.tolist() == [[0, 1], [9, 0]]
    assert clone(model).edit(X, y).model.threshold_ == model.threshold_


@pytest.mark.parametrize("rule", [0.3, {}, {"share": 0.2}, {"target_class": "a"}])
def test_invalid_decision_rule_is_rejected(rule):
    with pytest.raises(ValueError, match="decision_rule must be a dict"):
        tl.TreeClassifier(decision_rule=rule).fit([[0], [1]], ["a", "b"])

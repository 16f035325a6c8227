"""Compatibility with scikit-learn's checks, meta-estimators and metadata routing."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE, RFECV, SelectFromModel, SequentialFeatureSelector
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import treelearn as tl
from tests.tables import (
    ignore_unseen,
)

ENCODER = make_column_transformer(
    (OrdinalEncoder(), ["text"]), ("passthrough", ["noise", "number"]), verbose_feature_names_out=False
)


@ignore_unseen
@pytest.mark.filterwarnings("always::sklearn.exceptions.DataConversionWarning")
@parametrize_with_checks(
    [
        tl.TreeClassifier(),
        tl.C45Classifier(),
        tl.ID3Classifier(),
        tl.CHAIDClassifier(min_samples_split=2, min_samples_leaf=1),
        tl.Discretizer(),
        tl.Discretizer("kmeans"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "wrap_estimator",
    [
        lambda tree: make_pipeline(tl.Discretizer(output="labels"), tree),
        lambda tree: GridSearchCV(tree, {"max_depth": [1, 6], "discretizer": ["binary", tl.discretizers.MDLP()]}, cv=2),
    ],
    ids=["pipeline", "search"],
)
def test_meta_estimators_accept_unencoded_table(wrap_estimator, churn):
    X, y = churn
    assert wrap_estimator(tl.TreeClassifier()).fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.9


@pytest.fixture(scope="module")
def raw_table():
    """The class is determined by `text`, `number` and whether they are missing. `date` and `noise` are irrelevant."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=400),
            "text": rng.choice(["a", "b", "c"], 400),
            "date": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 60, 400), "D"),
            "number": rng.integers(0, 6, 400),
        }
    )
    X = X.mask(rng.random(X.shape) < 0.15)
    return X, np.where(X["text"].isna() | (X["text"] == "b"), "first", np.where(X["number"] < 3, "second", "third"))


@pytest.mark.parametrize(
    "estimator",
    [
        BaggingClassifier(tl.TreeClassifier(), 3, random_state=0),
        CalibratedClassifierCV(tl.TreeClassifier(), cv=2),
        StackingClassifier([("tree", tl.TreeClassifier())], cv=2),
        VotingClassifier([("tree", tl.TreeClassifier()), ("c45", tl.C45Classifier())], voting="soft", weights=[3, 1]),
        OneVsRestClassifier(tl.TreeClassifier()),
        make_pipeline(ENCODER, OneVsOneClassifier(tl.TreeClassifier())),
    ],
    ids=["bagging", "calibration", "stacking", "voting", "one-vs-rest", "one-vs-one"],
)
def test_ensembles_recover_rule_from_raw_table(estimator, raw_table):
    X, y = raw_table
    assert clone(estimator).fit(X[:300], y[:300]).score(X[300:], y[300:]) == 1


@pytest.mark.parametrize("columns", [["text", "date", "number"], ["text", "number"]])
def test_adaboost_requires_assume_finite_for_missing_values(raw_table, columns):
    X, y = raw_table[0][columns], raw_table[1]
    boosting = AdaBoostClassifier(tl.TreeClassifier(max_depth=1), n_estimators=10)
    with pytest.raises(ValueError, match="contains NaN"):
        boosting.fit(X, y)
    with config_context(assume_finite=True):
        assert boosting.fit(X[:300], y[:300]).score(X[300:], y[300:]) == 1


@pytest.mark.parametrize(
    "selector",
    [
        SelectFromModel(tl.TreeClassifier()),
        RFE(tl.TreeClassifier(), n_features_to_select=2),
        RFECV(tl.TreeClassifier(), cv=2),
        make_pipeline(ENCODER, SequentialFeatureSelector(tl.TreeClassifier(), n_features_to_select=2, cv=2)),
    ],
    ids=["importance", "elimination", "cross-validated elimination", "sequential"],
)
def test_feature_selectors_find_relevant_columns_of_raw_table(selector, raw_table):
    selector = clone(selector)
    assert selector.fit_transform(*raw_table).shape == (400, 2)
    assert selector.get_feature_names_out().tolist() == ["text", "number"]


@pytest.mark.parametrize("classifier", [tl.TreeClassifier, tl.C45Classifier, tl.ID3Classifier, tl.CHAIDClassifier])
def test_sample_weight_and_groups_are_routed_by_default(classifier):
    X, y = make_classification(240, n_features=5, random_state=0)
    weights = np.resize([1, 3, 2], len(y))
    groups = np.arange(len(y)) // 4
    metadata = {"sample_weight": weights, "groups": groups}
    with config_context(enable_metadata_routing=True):
        result = cross_validate(classifier(), X, y, params=metadata, cv=GroupKFold(3), return_estimator=True)
    for fold, (train, test) in enumerate(GroupKFold(3).split(X, y, groups)):
        expected = classifier().fit(X[train], y[train], weights[train], groups[train])
        assert result["estimator"][fold].to_text() == expected.to_text()
        assert result["test_score"][fold] == expected.score(X[test], y[test], weights[test])


def test_pipeline_routes_sample_weight_to_discretizer():
    X, y = make_classification(240, n_features=5, random_state=0)
    weights = np.where(X[:, 0] > 0, 9, 1)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(tl.Discretizer("equal_frequency"), tl.TreeClassifier())
        routed_cuts = pipeline.fit(X, y, sample_weight=weights)[0].cuts_["x0"].tolist()
    assert routed_cuts == tl.Discretizer("equal_frequency").fit(X, y, weights).cuts_["x0"].tolist()
    assert routed_cuts != tl.Discretizer("equal_frequency").fit(X, y).cuts_["x0"].tolist()


@pytest.mark.parametrize("cls", [tl.TreeClassifier, tl.Discretizer, tl.NumericHierarchy, tl.CategoryHierarchy])
def test_public_methods_have_inspectable_signatures(cls):
    methods = [method for name, method in inspect.getmembers(cls, inspect.isfunction) if not name.startswith("_")]
    assert all(inspect.signature(method).parameters for method in methods)


def test_boosting_outperforms_single_stump():
    X, y = make_classification(2000, n_informative=8, random_state=0)
    stump = tl.TreeClassifier(max_depth=1)
    assert AdaBoostClassifier(stump, n_estimators=40).fit(X, y).score(X, y) > clone(stump).fit(X, y).score(X, y) + 0.05

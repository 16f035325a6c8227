"""Imported LightGBM and XGBoost trees route rows to the libraries' own leaves."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import treelearn as tl
from tests.importers.helpers import (
    CATEGORICAL,
    NUMERIC,
    add_boundary_rows,
    add_unseen_values,
    assert_same_leaves,
    fit_pipeline,
    generate_table,
)

CATEGORY_DTYPES = {"contract": "category", "city": "category"}


def create_lightgbm(**parameters):
    parameters |= {"min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1, "verbose": -1}
    return lightgbm.LGBMClassifier(n_estimators=2, n_jobs=1, **parameters)


def create_xgboost(**parameters):
    return xgboost.XGBClassifier(n_estimators=2, n_jobs=1, enable_categorical=True, **parameters)


def find_leaves(classifier, X):
    if isinstance(classifier, xgboost.XGBClassifier):
        return classifier.apply(X)
    return classifier.booster_.predict(X, pred_leaf=True)


parametrize_libraries = pytest.mark.parametrize("create_classifier", [create_lightgbm, create_xgboost])


@parametrize_libraries
@pytest.mark.parametrize(("class_count", "missing_fraction"), [(2, 0), (3, 0.15)])
def test_routing_and_counts(create_classifier, class_count, missing_fraction):
    X, y = generate_table(0, class_count=class_count, missing_fraction=missing_fraction)
    X_new = add_unseen_values(X, NUMERIC + CATEGORICAL, with_categories=create_classifier is create_lightgbm)
    X["score"] = X["score"].mask(X.index % 7 == 0, 0)
    X, X_new = (table.astype(CATEGORY_DTYPES).rename(columns={"score": "risk score"}) for table in (X, X_new))
    X["city"] = X["city"].cat.reorder_categories(list("hgfedcba"))
    original = create_classifier().fit(X, y)
    for index in range(find_leaves(original, X).shape[1]):
        model = tl.import_tree(original, X, y, index)
        X_probe = add_boundary_rows(model, pd.concat([X, X_new], ignore_index=True)).astype(CATEGORY_DTYPES)
        assert_same_leaves(model.apply(X_probe), find_leaves(original, X_probe)[:, index])
        frequencies = pd.get_dummies(y).groupby(find_leaves(original, X)[:, index]).transform("mean")
        np.testing.assert_allclose(model.predict_proba(X), frequencies)
    assert "Monthly" in tl.import_tree(original, X, y, 0).to_text()


@pytest.mark.parametrize("library", [lightgbm, xgboost])
def test_booster_with_integer_category_codes(library):
    X, y = generate_table(1)
    X, X_new = (table[["charge", "plan"]].to_numpy() for table in (X, add_unseen_values(X)))
    if library is lightgbm:
        booster = create_lightgbm().fit(X, y, categorical_feature=[1]).booster_
        expected = booster.predict(X_new, pred_leaf=True)
    else:
        booster = create_xgboost(feature_types=["q", "c"], max_cat_to_onehot=1).fit(X, y).get_booster()
        expected = booster.predict(xgboost.DMatrix(X_new, feature_types=["q", "c"]), pred_leaf=True)
    model = tl.import_tree(booster, X, y, 1)
    assert_same_leaves(model.apply(X_new), expected[:, 1])
    assert model.columns_["kind"].tolist() == ["number", "category"]


@parametrize_libraries
@pytest.mark.parametrize("encoding", ["dense", "sparse", "ordinal"])
def test_pipeline(create_classifier, encoding):
    X, y = generate_table(2)
    if encoding == "dense":
        pipeline = fit_pipeline(X, y, create_classifier())
    else:
        encoder = OneHotEncoder(handle_unknown="ignore")
        if encoding == "ordinal":
            encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        transformer = make_column_transformer((StandardScaler(), NUMERIC), (encoder, CATEGORICAL), sparse_threshold=1)
        pipeline = make_pipeline(transformer, create_classifier()).fit(X, y)
    model = tl.import_tree(pipeline, X, y, 1)
    X = add_boundary_rows(model, add_unseen_values(X, NUMERIC + CATEGORICAL))
    assert_same_leaves(model.apply(X), find_leaves(pipeline[-1], pipeline[:-1].transform(X))[:, 1])


@pytest.mark.parametrize("original", [create_lightgbm(zero_as_missing=True), create_xgboost(missing=0)])
def test_number_that_is_routed_as_missing_is_rejected(original):
    X = pd.DataFrame({"x": np.arange(200) % 10})
    y = (X["x"] == 0) | (X["x"] > 6)
    with pytest.raises(ValueError, match=r"'x' has 0, .* booster reads as missing"):
        tl.import_tree(original.fit(X, y), X, y, 0)
    model = tl.import_tree(original, X.replace(0, np.nan), y, 0)
    assert_same_leaves(model.apply(X.replace(0, np.nan)), find_leaves(original, X).reshape(len(X), -1)[:, 0])
    with pytest.raises(ValueError, match="Replace it with NaN"):
        model.predict({"x": 0})


@parametrize_libraries
def test_invalid_arguments(create_classifier):
    X, y = generate_table(0)
    original = create_classifier().fit(X[NUMERIC], y)
    with pytest.raises(ValueError, match="Pass X and y"):
        tl.import_tree(original, tree_index=0)
    with pytest.raises(ValueError, match="from 0 to 1, not 2"):
        tl.import_tree(original, X, y, 2)
    with pytest.raises(ValueError, match="lacks the column 'score'"):
        tl.import_tree(original, X.drop(columns="score"), y, 0)


def test_xgboost_reads_omitted_values_of_sparse_input_as_missing():
    values = np.arange(200)[:, None] % 10.0
    X, y = csr_matrix(values), (values[:, 0] == 0) | (values[:, 0] > 6)
    with pytest.raises(ValueError, match="booster reads as missing"):
        tl.import_tree(create_xgboost().fit(X, y), X, y, 0)


@parametrize_libraries
def test_dummies_are_undone(create_classifier):
    X, y = generate_table(0)
    dummies = pd.get_dummies(X, dummy_na=True)
    original = create_classifier().fit(dummies, y)
    assert_same_leaves(tl.import_tree(original, X, y, 1).apply(X), find_leaves(original, dummies)[:, 1])

"""Input that an imported tree cannot route as its original does gets a warning or an error."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.importers.helpers import add_boundary_rows, generate_table

LABELS = [0, 0, 0, 1, 2, 2]


def create_table(*nulls):
    return pd.DataFrame({"city": ["a", "a", "a", "b", *nulls]}, dtype=object)


def fit_encoder_pipeline(X, imputer="passthrough"):
    steps = imputer, OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier(random_state=0)
    return make_pipeline(*steps).fit(X, LABELS)


@pytest.mark.parametrize("imputer", ["passthrough", SimpleImputer(strategy="most_frequent", add_indicator=True)])
@pytest.mark.parametrize(
    ("training_nulls", "other_null"), [((np.nan, np.nan), None), ((None, None), np.nan), ((None, np.nan), None)]
)
def test_none_and_nan_give_the_original_probabilities_or_a_warning(imputer, training_nulls, other_null):
    pipeline = fit_encoder_pipeline(create_table(*training_nulls), imputer)
    model = tl.import_tree(pipeline)
    for X in (create_table(other_null), create_table(*training_nulls), create_table(None, np.nan)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            probabilities = model.predict_proba(X)
        if any(warning.category is tl.ColumnWarning for warning in caught):
            X = create_table(*[training_nulls[0]] * (len(X) - 4))
        np.testing.assert_allclose(probabilities, pipeline.predict_proba(X))


def test_other_nulls_are_read_as_the_training_null(tmp_path):
    X = create_table(np.nan, np.nan)
    pipeline = fit_encoder_pipeline(X)
    tl.import_tree(pipeline, X).edit(X, LABELS).model.save(tmp_path / "model.json")
    model = tl.load(tmp_path / "model.json")
    for table in (create_table(None), create_table("")):
        for predict in (model.predict, model.rules().predict):
            with pytest.warns(tl.ColumnWarning, match=r"'city' has (None|''), which is read as NaN"):
                assert predict(table)[-1] == 2
        with pytest.raises(ValueError, match="positions 4 to different leaves"):
            tl.import_tree(pipeline, table)
    with warnings.catch_warnings(action="error"):
        for table in (X.astype("string"), X.astype("str"), pl.DataFrame({"city": ["a", None]}), [{"city": None}] * 600):
            assert model.predict(table)[-1] == 2


def test_polars_nulls_are_none():
    X = pl.DataFrame({"city": ["a", "a", "a", "b", None, None]})
    assert tl.import_tree(fit_encoder_pipeline(X, SimpleImputer(strategy="constant")), X).predict(X).tolist() == LABELS


def test_nulls_that_the_pipeline_treats_alike_are_accepted():
    X = create_table(None, np.nan)
    pipeline = fit_encoder_pipeline(X, SimpleImputer(missing_values=pd.NA, strategy="constant"))
    assert tl.import_tree(pipeline, X).predict(X).tolist() == LABELS


@pytest.mark.parametrize("step", [StandardScaler(), MinMaxScaler(), "passthrough"])
def test_float32_pipeline_without_a_table(step):
    X, y = generate_table(0)
    X = X[["tenure", "charge"]].astype(np.float32)
    pipeline = make_pipeline(step, DecisionTreeClassifier(random_state=0)).fit(X, y)
    model = tl.import_tree(pipeline)
    if isinstance(step, StandardScaler):  # It does not record the type of its input.
        for table in (X, X[:1], X[:1].to_numpy()):
            with pytest.warns(tl.ColumnWarning, match="is float32, .* Pass X"):
                model.predict(table)
        model = tl.import_tree(pipeline, X)
    rows = add_boundary_rows(model, X)
    np.testing.assert_allclose(model.predict_proba(rows), pipeline.predict_proba(rows))
    np.testing.assert_allclose(model.predict_proba(rows.astype(np.float64)), pipeline.predict_proba(rows))


def test_number_outside_the_domain_of_a_function_is_rejected():
    X = pd.DataFrame({"x": [0.0, 1, 5, 6, 7]})
    model = tl.import_tree(make_pipeline(FunctionTransformer(np.sqrt), DecisionTreeClassifier()).fit(X, X["x"] > 2))
    assert not model.predict({"x": 0})
    with pytest.raises(ValueError, match=r"'x' has -1\.0, .* outside the domain"):
        model.predict(X - 1)

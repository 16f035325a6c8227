"""Imported pipelines have scikit-learn's probabilities on raw rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.importers.helpers import (
    CATEGORICAL,
    NUMERIC,
    add_boundary_rows,
    add_unseen_values,
    assert_same_leaves,
    generate_table,
)

pytestmark = pytest.mark.filterwarnings("ignore:Found unknown categories")


def generate_pipeline(rng):
    def choose(*options):
        return options[rng.integers(len(options))]

    def choose_scaler():
        return choose(
            "passthrough",
            StandardScaler(with_mean=choose(True, False), with_std=choose(True, False)),
            preprocessing.MinMaxScaler((-3, 5), clip=choose(True, False)),
            preprocessing.MaxAbsScaler(),
            preprocessing.RobustScaler(),
            preprocessing.QuantileTransformer(n_quantiles=30, output_distribution=choose("uniform", "normal")),
            preprocessing.PowerTransformer(standardize=choose(True, False)),
        )

    grouping = choose({}, {"min_frequency": 20}, {"max_categories": 3})
    encoder = choose(
        OneHotEncoder(
            handle_unknown="ignore", drop=choose(None, "first", "if_binary"), sparse_output=False, **grouping
        ),
        OneHotEncoder(
            handle_unknown="infrequent_if_exist", drop=choose(None, "first"), sparse_output=False, **grouping
        ),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=choose(-1, np.nan), **grouping),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=99, encoded_missing_value=-2, **grouping),
        preprocessing.TargetEncoder(),
    )
    numeric_imputer = SimpleImputer(strategy=choose("mean", "median", "constant"), add_indicator=choose(True, False))
    category_imputer = SimpleImputer(strategy=choose("most_frequent", "constant"))
    categorical_steps = make_pipeline(choose("passthrough", category_imputer), encoder)
    transformer = ColumnTransformer(
        [
            ("numeric", make_pipeline(choose("passthrough", numeric_imputer), choose_scaler()), NUMERIC[1:]),
            ("strings", categorical_steps, CATEGORICAL[:2]),
            ("codes", categorical_steps, CATEGORICAL[2:]),
        ],
        remainder=choose("passthrough", "drop", StandardScaler()),
    )
    tree = DecisionTreeClassifier(
        min_samples_leaf=3, splitter=choose("best", "random"), class_weight=choose(None, "balanced", {0: 2.5})
    )
    pipeline = make_pipeline(transformer, choose("passthrough", choose_scaler()), tree.set_params(random_state=0))
    return pipeline.set_output(transform=choose("default", "pandas"))


def assert_same_probabilities(original, X, X_train=None):
    model = tl.import_tree(original, X_train)
    X = add_boundary_rows(model, X)
    assert_same_leaves(model.apply(X), original[-1].apply(original[:-1].transform(X)))
    np.testing.assert_allclose(model.predict_proba(X), original.predict_proba(X), atol=1e-12)
    return model


@pytest.mark.parametrize("seed", range(30))
def test_random_pipeline_has_the_same_probabilities(seed):
    rng = np.random.default_rng(seed)
    X, y = generate_table(seed, class_count=2 + seed % 2, missing_fraction=0.1 * (seed % 5 > 0))
    if is_float32 := seed % 4 == 3:
        X = X.astype({"charge": np.float32, "score": np.float32})
    weights = rng.random(len(X)) if seed % 3 == 0 else None
    pipeline = generate_pipeline(rng).fit(X, y, decisiontreeclassifier__sample_weight=weights)
    X_train = X if is_float32 or rng.random() < 0.5 else None
    assert_same_probabilities(pipeline, add_unseen_values(X, NUMERIC + CATEGORICAL), X_train)


@pytest.mark.parametrize(
    "transformers",
    [
        [(FunctionTransformer(np.log1p), ["charge"]), (preprocessing.PowerTransformer("box-cox"), ["tenure"])],
        [(make_union(StandardScaler(), MissingIndicator()), NUMERIC), ("drop", ["city"]), (StandardScaler(), [])],
        [(make_pipeline(SimpleImputer(), VarianceThreshold(500)), slice(0, 3))],
        [(MissingIndicator(), ["city", "score"]), (OrdinalEncoder(), ["city"])],
        [(make_pipeline(SimpleImputer(missing_values="Monthly", strategy="most_frequent"), OneHotEncoder()), [3])],
        [(make_pipeline(OrdinalEncoder(), OneHotEncoder()), CATEGORICAL), (OneHotEncoder(), ["city"])],
        [(OneHotEncoder(categories=[["Two year", "Weekly", "Monthly", "One year"]], drop=["Monthly"]), ["contract"])],
    ],
    ids=["functions", "union", "selector", "indicator", "marker", "two encoders", "declared categories"],
)
def test_composite_steps_are_undone(transformers):
    X, y = generate_table(0)
    pipeline = make_pipeline(make_column_transformer(*transformers), DecisionTreeClassifier(random_state=0))
    assert_same_probabilities(pipeline.fit(X, y), X)


def test_frozen_scaler_and_empty_column():
    X, y = generate_table(0)
    X = X[NUMERIC].assign(tenure=np.nan)
    with pytest.warns(UserWarning, match="Skipping features"):
        steps = FrozenEstimator(make_pipeline(SimpleImputer(), StandardScaler()).fit(X))
        assert_same_probabilities(make_pipeline(steps, DecisionTreeClassifier(random_state=0)).fit(X, y), X)


def test_category_that_the_encoder_rejects_stops_with_a_warning():
    X = pd.DataFrame({"contract": ["a", "a", "a", "b"]})
    model = tl.import_tree(make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, [0, 0, 0, 1]))
    with pytest.warns(tl.UnseenValueWarning, match="'new'"):
        assert model.predict_proba(pd.DataFrame({"contract": ["new", None]})).tolist() == [[0.75, 0.25]] * 2


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (PCA(), "PCA is not"),
        (make_column_transformer((PCA(), [0, 1])), "PCA is not"),
        (FunctionTransformer(np.cos), "a function other than"),
        (SimpleImputer(missing_values=0), "the number 0"),
        (OrdinalEncoder(), "transformed numbers"),
    ],
)
def test_irreversible_step_is_named_and_the_remedy_works(step, cause):
    X, y = generate_table(0, missing_fraction=0)
    X = X[NUMERIC]
    estimator = make_pipeline(StandardScaler(), step, DecisionTreeClassifier(random_state=0)).fit(X, y)
    with pytest.raises(ValueError, match=f"The step '{estimator.steps[1][0]}' cannot be undone: .*{cause}") as error:
        tl.import_tree(estimator)
    model = eval(str(error.value).partition("call ")[2][:-1], {"import_tree": tl.import_tree, **locals()})
    assert (model.predict_proba(estimator[:2].transform(X)) == estimator.predict_proba(X)).all()


def test_column_that_is_both_a_category_and_a_number_is_rejected():
    X, y = generate_table(0)
    transformer = make_column_transformer((OneHotEncoder(), ["tenure"]), ("passthrough", ["tenure"]))
    with pytest.raises(ValueError, match="'tenure' both as a category and as a number"):
        tl.import_tree(make_pipeline(transformer, DecisionTreeClassifier(random_state=0)).fit(X, y))


@pytest.mark.parametrize("step", [StandardScaler(), FunctionTransformer(np.log1p)])
@pytest.mark.parametrize("integer_dtype", ["int8", "int16", "int32"])
def test_float32_beside_an_integer_column(step, integer_dtype):
    X, y = generate_table(0, missing_fraction=0)
    X = X[["tenure", "charge"]].astype({"tenure": integer_dtype, "charge": "float32"})
    pipeline = make_pipeline(step, DecisionTreeClassifier(random_state=0)).fit(X, y)
    model = tl.import_tree(pipeline, X)
    rows = add_boundary_rows(model, X).astype(X.dtypes)
    np.testing.assert_allclose(model.predict_proba(rows), pipeline.predict_proba(rows))

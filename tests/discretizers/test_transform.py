"""The output formats of `Discretizer.transform`, and their use in scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import treelearn as tl
from tests.tables import load_weka_iris


def test_output_formats():
    X = pd.DataFrame({"tenure": [1, 5, 13, 20, 30, 40, None, None], "plan": list("abababab")}, index=range(10, 18))
    y = ["Yes", "Yes", "Yes", "No", "No", "No", "Yes", "No"]

    def transform(output):
        return tl.Discretizer([12, 24], output=output).fit_transform(X, y)

    assert transform("ordinal").to_dict("list") == {"tenure": [0, 0, 1, 1, 2, 2, 3, 3], "plan": list("abababab")}
    labels = transform("labels")["tenure"]
    assert (labels.cat.ordered, labels[12], labels[17]) == (True, "13 to 24", "missing")
    assert transform("onehot").loc[12].to_dict() == {
        "tenure_12 or less": 0,
        "tenure_13 to 24": 1,
        "tenure_25 or more": 0,
        "tenure_missing": 0,
        "plan": "a",
    }
    np.testing.assert_allclose(transform("woe")["tenure"], np.repeat([np.log(0.5 / 2.5), 0, np.log(2.5 / 0.5), 0], 2))


def test_pandas_output_columns_match_feature_names_out():
    discretizer = tl.Discretizer("mdlp", output="onehot").set_output(transform="pandas")
    assert list(discretizer.fit_transform(*load_weka_iris()).columns) == list(discretizer.get_feature_names_out())
    assert discretizer.get_feature_names_out()[1] == "x0_over 5.5 to 6.1"


def test_onehot_names_describe_intervals_without_brackets():
    X = pd.DataFrame({"a": [-1.5, 0.5, 2.5], "b": [0.5, 1.5, 2.5], "c": [0.5, 1.5, 2.5]})
    cuts = {"a": [-0.75, 1], "b": np.nextafter([1, 2], 0), "c": []}
    assert tl.Discretizer(cuts, output="onehot").fit_transform(X).columns.tolist() == [
        *("a_-0.75 or less", "a_over -0.75 to 1", "a_over 1", "a_missing"),
        *("b_under 1", "b_1 to under 2", "b_2 or more", "b_missing"),
        *("c_not missing", "c_missing"),
    ]


def test_onehot_names_are_unique_and_valid_in_lightgbm_and_xgboost():
    categories = ["<5", "[a]", "{a}", "(a)", "x,y", "1:2", "b c", "b_c", "B C", "b\nc", "한국어", "missing"]
    X = pd.DataFrame({"k": categories, "k_b": "c", "size [cm]": 1.5, "k_missing": 0})
    methods = {"k": [[category] for category in categories], "k_b": [["c"]], "size [cm]": []}
    discretizer = tl.Discretizer(methods, output="onehot").fit(X)
    expected_names = [
        *("k_lt5", "k_(a)", "k_(a)_2", "k_(a)_3", "k_'x;y'", "k_1.2", "k_b c", "k_b_c_2", "k_B C_3", "k_b c_4"),
        *("k_한국어", "k_'missing'", "k_missing_2", "k_b_c_5", "k_b_missing"),
        *("size (cm)_not missing", "size (cm)_missing", "k_missing"),
    ]
    assert discretizer.transform(X).columns.tolist() == discretizer.get_feature_names_out().tolist() == expected_names


@pytest.mark.parametrize(("output", "expected"), [("woe", [0]), ("onehot", [0, 0, 0]), ("ordinal", [2])])
def test_unseen_category_warns_and_gets_neutral_encoding(output, expected):
    X = pd.DataFrame({"job": ["a"] * 20 + ["b"] * 20 + [None] * 20})
    y = [0] * 20 + [1] * 20 + [0] * 19 + [1]
    discretizer = tl.Discretizer(output=output, group_categories=True).fit(X, y)
    with pytest.warns(tl.UnseenValueWarning, match="'job' is 'new' in 1 row"):
        binned = discretizer.transform(pd.DataFrame({"job": ["new", None]}))
    assert binned.iloc[0].tolist() == expected
    assert binned.iloc[1].any()


def test_integer_column_names_work_in_column_transformer():
    X = pd.DataFrame(np.random.default_rng(0).random((30, 3)))
    transformer = ColumnTransformer([("bins", tl.Discretizer("equal_width"), [1, 2])]).fit(X)
    assert transformer.get_feature_names_out().tolist() == ["bins__x1", "bins__x2"]


def test_modifying_output_leaves_input_unchanged():
    X = pd.DataFrame({"a": range(100), "b": [True, False] * 50})
    output = tl.Discretizer().fit(X, X["a"] > 40).transform(X)
    output.loc[0, "b"] = False
    assert X["b"][0]


def test_woe_output_of_raw_table_works_in_logistic_regression(churn):
    X, y = churn
    X = X.assign(customer=[f"c{i}" for i in range(5000)])
    with pytest.warns(tl.ColumnWarning, match="'customer' is unique in nearly every row"):
        assert make_pipeline(tl.Discretizer(output="woe"), LogisticRegression()).fit(X, y).score(X, y) > 0.86

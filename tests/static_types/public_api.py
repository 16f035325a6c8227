"""The public API's static types. This module is type-checked, not run. An unused ignore comment is an error."""

from typing import assert_type

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
from sklearn.model_selection import train_test_split

import treelearn as tl
from treelearn.model.rule import Rule
from treelearn.rules.explanation import Explanation
from treelearn.rules.leaf_rules import LeafRuleList
from treelearn.rules.rule_list import RuleList


def check_predictions(model: tl.TreeClassifier, X: pd.DataFrame, y: pd.Series, array: np.ndarray):
    assert_type(model.fit(X, y).prune(4), tl.TreeClassifier)
    assert_type(model.predict(X), np.ndarray)
    assert_type(model.predict({"tenure": 3}), np.ndarray)
    assert_type(model.predict_proba(X), np.ndarray)
    assert_type(model.predict_proba(array), np.ndarray)
    assert_type(model.explain(X), pd.DataFrame)
    assert_type(model.explain([{"tenure": 3}]), pd.DataFrame)
    assert_type(model.explain(X.iloc[0]), Explanation)
    assert_type(model.explain({"tenure": 3}), Explanation)
    assert_type(model.explain(array.ravel()), Explanation)


def check_untyped_split(model: tl.TreeClassifier, X: pd.DataFrame):
    reasons = model.explain(train_test_split(X)[1])  # pyright infers a list or an array from scikit-learn's source.
    return reasons[reasons["prediction"] == "yes"]


def check_other_tables(model: tl.TreeClassifier, polars_table: pl.DataFrame, dask_table: dd.DataFrame):
    assert_type(model.predict(polars_table), np.ndarray)
    assert_type(model.explain(polars_table), pd.DataFrame)
    assert_type(model.predict(dask_table), dd.Series)
    assert_type(model.predict_proba(dask_table), dd.DataFrame)


def check_rules(model: tl.TreeClassifier, X: pd.DataFrame, y: pd.Series):
    assert_type(model.rules()[0], Rule)
    assert_type(model.rules()[:2], LeafRuleList)
    assert_type(model.rules().simplify(X, y), RuleList)
    assert_type(tl.find_rules(X, y)[0].text, str)


def check_discretizer(X: pd.DataFrame, y: pd.Series):
    assert_type(tl.Discretizer(monotonic={"tenure": "peak"}).fit_transform(X, y), pd.DataFrame)


def check_load(X: pd.DataFrame) -> tuple[tl.TreeClassifier, tl.Discretizer, RuleList]:
    assert_type(tl.load("model.json").predict_proba(X), np.ndarray)
    assert_type(tl.load("bins.json").transform(X), pd.DataFrame)
    assert_type(tl.load("rules.json")[0], Rule)
    return tl.load("model.json"), tl.load("bins.json"), tl.load("rules.json")


def check_rejected_names(model: tl.TreeClassifier, X: pd.DataFrame):
    tl.TreeClasifier()  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
    tl.plots.nothing()  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
    model.predcit(X)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
    tl.load("model.json").predcit(X)  # type: ignore[attr-defined]  # pyright: ignore[reportAttributeAccessIssue]
    tl.TreeClassifier(max_dept=3)  # type: ignore[call-arg]  # pyright: ignore[reportCallIssue]


def check_rejected_values(model: tl.TreeClassifier):
    tl.TreeClassifier(criterion="entorpy")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    tl.C45Classifier(pruning="auto")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    tl.Discretizer(output="one_hot")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    tl.read_table("a.csv", date_order="dym")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]
    model.to_sql(dialect="postgress")  # type: ignore[arg-type]  # pyright: ignore[reportArgumentType]

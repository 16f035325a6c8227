"""A tree that was fitted on the output of `pandas.get_dummies` reads the raw columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.importers.helpers import CATEGORICAL, add_unseen_values, generate_table

X, y = generate_table(0)


def fit_tree(table, labels=y):
    return DecisionTreeClassifier(random_state=0).fit(table, labels)


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("dummy_na", [False, True])
def test_probabilities_on_raw_rows(drop_first, dummy_na):
    dummies = pd.get_dummies(X, columns=CATEGORICAL, drop_first=drop_first, dummy_na=dummy_na)
    X_new = add_unseen_values(X)
    new_dummies = pd.get_dummies(X_new, columns=CATEGORICAL, dummy_na=True)[dummies.columns]
    for original in (fit_tree(dummies), make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(dummies, y)):
        model = tl.import_tree(original, X.assign(extra=1), y)
        assert model.feature_names_in_.tolist() == X.columns.tolist()
        np.testing.assert_allclose(model.predict_proba(X_new), original.predict_proba(new_dummies))


def test_conditions_name_the_dropped_category():
    original = fit_tree(pd.get_dummies(X, drop_first=True), X["contract"] == "One year")
    assert "contract in {Monthly, Two year}" in tl.import_tree(original, pl.from_pandas(X)).to_text()


def test_integer_categories_and_overlapping_prefixes():
    table = pd.DataFrame({"plan": [1, 2, 3, 1], "plan_type": ["a", "a", "b", "b"]})
    original = fit_tree(pd.get_dummies(table, columns=table.columns, dummy_na=True), [0, 1, 2, 3])
    assert tl.import_tree(original, table).predict(table).tolist() == [0, 1, 2, 3]


def test_category_that_the_table_lacks_is_required_only_if_the_tree_splits_on_it():
    dummies, subset = pd.get_dummies(X), X[X["city"] != "h"]
    model = tl.import_tree(fit_tree(dummies, X["city"] == "a"), subset)
    assert (model.predict(X) == (X["city"] == "a")).all()
    with pytest.raises(ValueError, match="splits on 'city_h'"):
        tl.import_tree(fit_tree(dummies, X["city"] == "h"), subset)


def test_derived_column_is_not_a_dummy():
    table = X[["charge"]]
    with pytest.raises(ValueError, match="lacks the column 'charge_log'"):
        tl.import_tree(fit_tree(np.log(table).add_suffix("_log")), table)


def test_ambiguous_name_is_rejected():
    table = pd.DataFrame({"a": ["0", "b_c"], "a_b": ["c", "d"]})
    with pytest.raises(ValueError, match="'a_b_c' is ambiguous: it can mean a = 'b_c' or a_b = 'c'"):
        tl.import_tree(fit_tree(pd.get_dummies(table, drop_first=True), [0, 1]), table)

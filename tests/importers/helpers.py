"""Raw tables and pipelines for the import tests."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from treelearn.model.tree import NUMERIC_SPLIT

NUMERIC = ["tenure", "charge", "score"]
CATEGORICAL = ["contract", "city", "plan"]


def generate_table(seed, row_count=400, class_count=2, missing_fraction=0.1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "tenure": rng.integers(1, 72, row_count),
            "charge": rng.lognormal(3, 1, row_count).round(2) + 0.01,
            "score": rng.normal(0, 1e3, row_count),
            "contract": rng.choice(["Monthly", "One year", "Two year"], row_count),
            "city": rng.choice(list("abcdefgh"), row_count, p=[0.3, 0.25, 0.2, 0.1, 0.08, 0.03, 0.02, 0.02]),
            "plan": rng.choice([10.0, 20.0, 35.0], row_count),
        }
    )
    signal = (X.contract == "Monthly") * 2 + (X.tenure <= 12) + X.city.isin(list("bfg")) + (X.plan == 20)
    signal += X.score / 2e3 + np.log(X.charge) / 2 + rng.normal(0, 0.7, row_count)
    for name in ("charge", "score", "city", "plan"):
        is_missing = rng.random(row_count) < missing_fraction
        X[name] = X[name].mask(is_missing)
        signal += is_missing * rng.normal()
    return X, pd.Series(pd.qcut(signal, class_count, labels=False), name="churn")


def add_unseen_values(X, names=CATEGORICAL, with_categories=True):
    """Append copies of rows with a missing value or an unseen category in each of the columns ``names``."""
    copies = [X[:60].assign(**{name: np.nan}).astype({name: X[name].dtype}) for name in names if name != "tenure"]
    if with_categories:
        copies += [X[:60].assign(**{name: 7.0 if name == "plan" else "new"}) for name in names if name in CATEGORICAL]
    return pd.concat([X, *copies], ignore_index=True)


def add_boundary_rows(model, X):
    """Append, for each numeric split, a row that reaches it with values on and beside its threshold."""
    tree = model.model_.tree
    visits = model.decision_path(X).tocsc()
    rows, columns, values = [], [], []
    has_threshold = (tree.nodes["split_type"] == NUMERIC_SPLIT) & (tree.nodes["n_split_values"] == 1)
    for node in np.flatnonzero(has_threshold & (np.diff(visits.indptr) > 0)):
        column = tree.nodes["column"][node]
        dtype = np.float32 if X.dtypes.iloc[column] == np.float32 else np.float64
        threshold = dtype(tree.split_values[tree.nodes["first_split_value"][node]])
        for value in (
            np.nextafter(threshold, -np.inf),
            threshold,
            np.nextafter(threshold, np.inf),
            round(threshold, 3),
        ):
            rows.append(visits.indices[visits.indptr[node]])
            columns.append(column)
            values.append(value)
    boundary_rows = X.iloc[rows].reset_index(drop=True)
    for column in set(columns):
        name = X.columns[column]
        replaced = np.where(np.equal(columns, column), values, boundary_rows[name])
        boundary_rows[name] = replaced.astype(np.float32 if X[name].dtype == np.float32 else np.float64)
    return pd.concat([X, boundary_rows], ignore_index=True)


def fit_pipeline(X, y, classifier=None):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    transformer = make_column_transformer((StandardScaler(), NUMERIC), (encoder, CATEGORICAL))
    if classifier is None:
        classifier = DecisionTreeClassifier(max_leaf_nodes=24, random_state=0)
    return make_pipeline(transformer, classifier).fit(X, y)


def assert_same_leaves(actual, expected):
    """Assert that two arrays of leaf indices are equal up to the numbering of the leaves."""
    assert 1 < len(set(expected)) == len(set(actual)) == len(set(zip(actual, expected, strict=True)))

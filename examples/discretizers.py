"""Compare the discretizers on one table, with the tree and with naive Bayes.

python examples/discretizers.py                      # the churn table in this directory
python examples/discretizers.py table.csv target     # any table, and its target column
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline

import treelearn as tl


def evaluate_method(method, X_train, y_train, X_test, y_test):
    """Return the mean number of bins per column, and the test accuracy of each classifier that uses the bins."""
    discretizer = tl.Discretizer(method).fit(X_train, y_train)
    naive_bayes = CategoricalNB(alpha=1, min_categories=list(discretizer.n_bins_.values()))
    naive_bayes.fit(discretizer.transform(X_train), y_train)
    local_tree = tl.TreeClassifier(discretizer=method, discretize="local").fit(X_train, y_train)
    global_tree = tl.TreeClassifier(discretizer=method, discretize="global").fit(X_train, y_train)
    return {
        "bins": np.mean([len(cuts) + 1 for cuts in discretizer.cuts_.values()]),
        "naive Bayes": 100 * naive_bayes.score(discretizer.transform(X_test), y_test),
        "tree, local": 100 * local_tree.score(X_test, y_test),
        "tree, global": 100 * global_tree.score(X_test, y_test),
        "leaves, local": local_tree.get_n_leaves(),
    }


def cross_validate_methods(X, y, splits):
    """Return each method's mean scores on the numeric columns. `splits` yields training and test row indices."""
    X = X.select_dtypes("number").dropna(axis=1, how="all")
    records = []
    for train_rows, test_rows in splits:
        training_data = (X.iloc[train_rows], y.iloc[train_rows])
        test_data = (X.iloc[test_rows], y.iloc[test_rows])
        for method in tl.discretizers.METHODS:
            records.append({"method": method, **evaluate_method(method, *training_data, *test_data)})
        baseline = make_pipeline(SimpleImputer(), GaussianNB()).fit(*training_data)
        records.append({"method": "none (GaussianNB)", "naive Bayes": 100 * baseline.score(*test_data)})
    return pd.DataFrame(records).groupby("method", sort=False).mean()


if __name__ == "__main__":
    X = tl.read_table(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("mlc_churn.csv"))
    y = X.pop(sys.argv[2] if len(sys.argv) > 2 else X.columns[-1])
    splits = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    print("5-fold accuracy (%) on the numeric columns")
    print(cross_validate_methods(X, y, splits).round(1).to_string(na_rep=""))

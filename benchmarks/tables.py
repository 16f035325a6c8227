"""Benchmark data: synthetic tables of many shapes, and directories of real data sets."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import treelearn as tl


def generate_table(n_rows, n_columns=28, n_classes=2, variant="floats", seed=0):
    """Return X and y. The class depends on an interaction, a sine, a threshold, linear terms and noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + (X[:, 3] > 0.7) + 0.8 * X[:, 4]
    signal += 0.25 * X[:, 5:12].sum(axis=1) + rng.normal(0, 0.7, n_rows)
    y = np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)
    if variant == "small integers":
        X = np.rint(2 * X).astype(np.int64)
    elif variant == "skewed":
        X = np.exp(3 * X)
    elif variant == "sorted":
        order = np.argsort(X[:, 4])
        X = X[order]
        y = y[order]
    elif variant == "missing values":
        X[rng.random(X.shape) < 0.3] = np.nan
    elif variant == "mixed":
        X = pd.DataFrame(X).add_prefix("x")
        for index, name in enumerate(X):
            is_missing = rng.random(n_rows) < 0.2
            if index % 3 == 0:
                X[name] = np.exp(2 * X[name])
            elif index % 3 == 1:
                X[name] = np.rint(10 * X[name]).astype(np.int64)
            else:
                X[name] = X[name].mask(is_missing)
    elif variant == "amounts and counts":  # Log-normal amounts, some with missing values, and counts.
        X = pd.DataFrame(X).add_prefix("x")
        for index, name in enumerate(X):
            if index % 3 == 2:
                X[name] = rng.poisson(np.exp(1 + X[name] / 2))
            else:
                X[name] = np.exp(4 + X[name]).mask(rng.random(n_rows) < 0.1 * (index % 4 == 0))
    elif variant.startswith("text"):  # "text N": every second column has N string categories.
        X = pd.DataFrame(X).add_prefix("x")
        n_categories = int(variant.split()[1])
        for name in X.columns[::2]:
            categories = pd.array([f"v{code}" for code in rng.permutation(n_categories)], "str")
            X[name] = categories.take((X[name].rank(pct=True) * n_categories - 0.5 / n_rows).to_numpy(int))
    return X, y


def load_datasets(directory):
    """Yield the name, X, y and each row's fold number (0 to 4) for each data set in `directory`.

    The directory holds either ARFF files, whose last attribute is the class; or NAME.csv.gz files, with the
    fold number first and the class last, and an index.json that lists the nominal columns of each.
    """
    directory = Path(directory)
    if not (directory / "index.json").exists():
        for path in sorted(directory.glob("*.arff")):
            frame = tl.read_table(path)
            X = frame.iloc[:, :-1]
            y = frame.iloc[:, -1]
            if y.dtype == "category" and not (X.dtypes == "str").any():
                yield path.stem, X, y, np.random.default_rng(0).permutation(len(y)) % 5
        return
    for name, metadata in json.loads((directory / "index.json").read_text("utf-8")).items():
        dtypes = dict.fromkeys([*metadata["nominal"], metadata["target"]], str)
        frame = pd.read_csv(directory / f"{name}.csv.gz", dtype=dtypes, keep_default_na=False, na_values=[""])
        frame = frame.astype(dict.fromkeys(metadata["nominal"], "category"))
        yield name, frame.iloc[:, 1:-1], frame.iloc[:, -1], frame.iloc[:, 0].to_numpy()


def load_training_sets(directory):
    """Yield X and y of each data set in `directory`, without fold 0."""
    for _, X, y, folds in load_datasets(directory):
        yield X[folds > 0], y[folds > 0]


def split_folds(X, y, folds):
    """Yield X_train, y_train, X_test and y_test for each fold."""
    for fold in np.unique(folds):
        is_test = folds == fold
        yield X[~is_test], y[~is_test], X[is_test], y[is_test]


def anonymize_columns(X):
    """Rename the columns to a0, a1, ..., because several peers reject or misparse other names."""
    return X.set_axis([f"a{index}" for index in range(X.shape[1])], axis=1)


def encode_one_hot_imputed(X):
    """Return `X` one-hot encoded, with each missing value replaced by its column's median."""
    encoded = pd.get_dummies(X, dtype=float)
    return encoded.fillna(encoded.median()).fillna(0)


def get_minority_class(y):
    return y.value_counts().index[-1]

"""Helpers shared by the export tests and the engine runners."""

import functools
import itertools
import warnings

import numpy as np
import pandas as pd

import treelearn as tl
from tests.tables import ESTIMATOR_FACTORIES, generate_mixed_table, generate_scoring_table

SYMBOL_FORMATS = [("$12", "($ 7.50)", "−1 234 USD", "5%"), ("1.400,5 €", "3,5- €", "20,25"), ("12 m2", "1,400.5m2")]
NO_NODE = object()  # The last element of a result row, if the format does not output the node.


def to_rows(X):
    """Convert a DataFrame to lists of Python objects, with None for missing values."""
    return X.astype(object).where(X.notna(), None).to_numpy().tolist()


def fit_one_class_per_value(values, **parameters):
    """Fit a tree on one column "x", in which ``values[i]`` has the class i."""
    X = pd.DataFrame({"x": values * 30})
    return tl.TreeClassifier(pruning=None, **parameters).fit(X, list(range(len(values))) * 30)


def predict_or_none(predict, value):
    """Return ``predict({"x": value})`` as a scalar, or None if it reports that ``value`` is invalid."""
    try:
        with warnings.catch_warnings(action="error", category=tl.ColumnWarning):
            return np.ravel(predict({"x": value})).item()
    except ValueError, tl.ColumnWarning:
        return None


@functools.cache
def generate_number_strings(decimal_mark):
    """Return a model, valid and invalid strings, and the class of each: None where `predict` raises.

    If ``decimal_mark`` is None, the model is trained on plain numbers.
    """
    numbers = [-2000.5, 0.5, 7.5, 50.5, 500.5, 5000.5, 50_000.5, 500_000.5, 5_000_000.5]
    strings = ["1e3", "1,234e2", "1.234e2", "abc", "12abc", "0x10", "inf", "-Infinity", "NA", " 12 ", "1 2", "1-2"]
    if decimal_mark is None:
        values = list(map(str, numbers))
    else:
        marks = str.maketrans(",.", ".," if decimal_mark == "," else ",.")
        values = [f"{number:,} €".translate(marks) for number in numbers]
        strings += ["€", "1€2", "€ 12", "-12 €", "1 234 €", "12 34", "1234 567"]
    groups = ["", "0", "1", "12", "123", "1234"]
    strings += map("".join, itertools.product(groups, ".,", groups))
    strings += map("".join, itertools.product(["0", "-1", "1234"], ".,", groups[3:], ".,", ["", "12", "123"]))
    model = fit_one_class_per_value(values)
    return model, strings, [predict_or_none(model.predict, string) for string in strings]


@functools.cache
def generate_symbol_strings(*values):
    """Return a model trained on ``values``, every string within one edit of them, and the class of each.

    An edit inserts a symbol or deletes a character. The class is None where `predict` raises.
    """
    model = fit_one_class_per_value(list(values))
    symbols = [*model.model_.schema.columns[0].symbols, "-", "0"]
    strings = {value[:index] + value[index + 1 :] for value in values for index in range(len(value))}
    strings |= {
        value[:index] + symbol + value[index:]
        for value in values
        for index in range(len(value) + 1)
        for symbol in symbols
    }
    strings = sorted(strings - set("".join(symbols))) + ["INF", "1_000", f"i{symbols[0]}nf"]
    return model, strings, [predict_or_none(model.predict, string) for string in strings]


@functools.cache
def generate_tables(seed, n_rows=None, with_dates=True):
    """Return training rows, labels, and rows to score with missing values, empty strings and unseen categories."""
    X, y = generate_mixed_table(seed, n_rows)
    X_new = pd.concat([X[:30], generate_scoring_table(seed)[:40], X[:1].assign(string="")], ignore_index=True)
    return X if with_dates else X.drop(columns="day"), y, X_new


@functools.cache
def fit_on_random_table(estimator_name, seed):
    """Fit one of `ESTIMATOR_FACTORIES`. The model is shared between tests, which must not modify it."""
    X, y, _ = generate_tables(seed)
    return ESTIMATOR_FACTORIES[estimator_name]().fit(X, y)

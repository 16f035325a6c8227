"""Helpers for the tests of the discretization methods."""

import numpy as np
import pandas as pd

import treelearn as tl
from tests.tables import load_weka_iris

CALLS = "number_customer_service_calls"
MINUTES = "total_day_minutes"
# The temperature column of the numeric weather table, in ascending order, and its classes.
TEMPERATURES = pd.DataFrame({"temperature": [64, 65, 68, 69, 70, 71, 72, 72, 75, 75, 80, 81, 83, 85]})
PLAY = [{"y": "yes", "n": "no"}[letter] for letter in "ynyyynnyyynyyn"]


def fit_cuts(method, X, y=None):
    """Return the cut points of each column."""
    return [cuts.tolist() for cuts in tl.Discretizer(method).fit(X, y).cuts_.values()]


def fit_iris_counts(method):
    """Return the class counts of each bin of sepal length."""
    return tl.Discretizer(method).fit(*load_weka_iris()).table(0).filter(like="count_").to_numpy()


def generate_contingency_table(seed, size_limit=14):
    """Return fewer than ``size_limit`` increasing values, and their class counts."""
    rng = np.random.default_rng(seed)
    n_values = rng.integers(2, size_limit)
    n_classes = rng.integers(2, 4)
    counts = rng.poisson(np.exp(rng.normal(size=(n_values, n_classes)).cumsum(axis=0) / 2).clip(max=9))
    counts[np.arange(n_values), rng.integers(n_classes, size=n_values)] += 1
    return rng.random(n_values).cumsum(), counts.astype(float)


def sum_interval_counts(values, counts, cuts):
    """Return the class counts of each interval between ``cuts``."""
    return [interval.sum(axis=0) for interval in np.split(counts, np.searchsorted(values, cuts, side="right"))]

"""Tables and partitionings for the Dask tests."""

import itertools

import dask.dataframe as dd
import numpy as np
import pytest

from tests.tables import generate_mixed_table

ignore_identifier = pytest.mark.filterwarnings("ignore:Column 'name' is unique:treelearn.ColumnWarning")


def generate_labeled_table(n_rows=3000):
    """Columns of every type, a high-cardinality category, an identifier, and the columns "y" and "weight"."""
    X, y = generate_mixed_table(11, n_rows)
    rng = np.random.default_rng(0)
    X["real"] /= X["real"].std()
    codes = rng.integers(200, size=n_rows) * 2 + (y == "class 0") * rng.integers(2, size=n_rows)
    X["zip"] = [f"z{code}" for code in codes]
    return X.assign(name=[f"n{index}" for index in range(n_rows)], y=y, weight=rng.uniform(0, 1, n_rows).round(1))


def partition_table(table, sizes=(0, 400, 1, 0, 1200)):
    """Return a Dask DataFrame with partitions of the given `sizes`, followed by one of the remaining rows."""
    bounds = [0, *np.cumsum(sizes), len(table)]
    partitions = [table.iloc[start:stop] for start, stop in itertools.pairwise(bounds)]
    return dd.from_map(lambda partition: partition, partitions, meta=table.iloc[:0])


def fit_table(estimator, table, is_weighted=False):
    return estimator.fit(table.drop(columns=["y", "weight"]), table["y"], table["weight"] if is_weighted else None)

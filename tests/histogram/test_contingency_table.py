"""Contingency tables, against NumPy."""

import numpy as np
from hypothesis import given

from tests.tables import seeds
from treelearn.data.preprocessing import build_training_dataset
from treelearn.histogram.contingency_table import build_contingency_table


@given(seed=seeds)
def test_contingency_table_matches_numpy_unique(seed):
    rng = np.random.default_rng(seed)
    distinct_values = [*rng.normal(size=2000) * 10.0 ** rng.integers(-300, 300, 2000), np.inf, -np.inf, 0]
    values = rng.choice(distinct_values, rng.integers(1, 3000))
    table = build_contingency_table(build_training_dataset(values[:, None], np.zeros(len(values))), 0)
    np.testing.assert_array_equal([table.values, table.counts[:, 0]], np.unique(values, return_counts=True))

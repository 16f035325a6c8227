"""Small tables and edge-case values."""

import numpy as np
import pandas as pd

# Pairs of floats that a float32 cast, a tolerance, or an overflowing midpoint would fail to separate.
EXTREME_PAIRS = [
    (1e-9, 2e-9),
    (2.0**24, 2.0**24 + 1),
    (1.0, np.nextafter(1.0, 2)),
    (1e308, 1.7e308),
    (1e-5, 2e-5),
    (-1.7e308, 1.7e308),
    (5e-324, 1e-323),
]


def create_column(values, **series_options):
    return pd.DataFrame({"x": pd.Series(values, **series_options)})


def generate_threshold_table(n_rows, n_columns=4):
    """Uniform features. The label is `x0 > 0.5` with 25% label noise."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((n_rows, n_columns))).add_prefix("x")
    y = (X["x0"] > 0.5) ^ (rng.random(n_rows) < 0.25)
    return X, y.rename("y")


def generate_panel_table(key_name="customer"):
    """Three monthly rows for each of 1,500 customers, whose noisy label is constant."""
    X, y = generate_threshold_table(1500, 6)
    keys = [f"k{index}" for index in X.index]
    months = [X.assign(x1=X["x1"] + month / 1000, **{key_name: keys}) for month in range(3)]
    return pd.concat(months, ignore_index=True), pd.concat([y] * 3, ignore_index=True)

"""The false positive rate of pruning="significance" on tables whose labels are independent of their columns."""

import numpy as np
import pandas as pd

import treelearn as tl
from benchmarks.measurement import print_header, print_row

N_ROWS = 1000
COLUMN_TYPES = ("binary", "ordered 10", "continuous", "nominal 3", "nominal 30", "nominal 1000")
SCENARIOS = (
    "balanced",
    "40 rows",
    "1% class",
    "10 unequal classes",
    "20% missing",
    "frequency weights",
    "sampling weights",
    "skewed sampling weights",
    "weights by class",
    "weights by column",
    "every row 5 times",
    "1 to 6 copies",
    "2% of rows 12 times",
    "oversampled class",
    "groups, one label",
    "groups, correlated labels",
)


def generate_columns(rng, n_rows):
    """Return one random column of each of `COLUMN_TYPES`."""
    numbers = [rng.integers(2, size=n_rows), rng.integers(10, size=n_rows), rng.normal(size=n_rows)]
    categories = [pd.Categorical(rng.integers(size, size=n_rows)) for size in (3, 30, 1000)]
    return pd.DataFrame(dict(zip(COLUMN_TYPES, numbers + categories, strict=True)))


def fit_noise_table(scenario, seed):
    """Fit a tree to one random table of `scenario`."""
    rng = np.random.default_rng(seed)
    n_rows = 40 if scenario == "40 rows" else N_ROWS
    class_rates = {"1% class": [99, 1], "10 unequal classes": 0.6 ** np.arange(10), "oversampled class": [9, 1]}
    rates = np.array(class_rates.get(scenario, [4, 1] if "weights" in scenario else [1, 1]))
    X, y = generate_columns(rng, n_rows), rng.choice(len(rates), n_rows, p=rates / rates.sum())
    rows, weights, groups, weight_type = np.arange(n_rows), None, None, "auto"
    match scenario:
        case "20% missing":
            X = X.mask(rng.random(X.shape) < 0.2)
        case "frequency weights":
            X = X.drop(columns=["continuous", "nominal 1000"]).assign(y=y)
            X = X.groupby(list(X), observed=True).size().reset_index(name="count")
            y, weights, weight_type = X.pop("y").to_numpy(), X.pop("count").to_numpy(), "frequency"
            rows = rows[: len(X)]
        case "sampling weights":
            weights, weight_type = rng.integers(500, 3000, n_rows), "sampling"
        case "skewed sampling weights":
            weights = rng.lognormal(0, 1, n_rows)
        case "weights by class":
            weights = np.where(y, 4.5, 1)
        case "weights by column":
            weights = np.where(X["continuous"] > 1.7, 20.5, 1)
        case "every row 5 times":
            rows = rows.repeat(5)
        case "1 to 6 copies":
            rows = rows.repeat(rng.integers(1, 7, n_rows))
        case "2% of rows 12 times":
            rows = rows.repeat(np.where(rng.random(n_rows) < 0.02, 12, 1))
        case "oversampled class":
            rows = np.append(rows, rng.choice(rows[y == 1], n_rows))
        case "groups, one label" | "groups, correlated labels":
            groups = rng.integers(100, size=n_rows)
            X = X.iloc[groups].assign(continuous=X["continuous"].to_numpy())
            y = np.where(rng.random(n_rows) < (1 if "one" in scenario else 0.6), y[groups], y)
    model = tl.TreeClassifier(pruning="significance", max_depth=1, weight_type=weight_type, n_jobs=1)
    model.set_params(categorical_features=[name for name in X if "nominal" in name])
    return model.fit(X.iloc[rows], y[rows], weights, groups)


def benchmark_false_positives(n_tables=2000):
    """Print the percentage of each scenario's tables that get a split, in total and on each column type."""
    print_header("Scenario", "Any column", *COLUMN_TYPES)
    for index, scenario in enumerate(SCENARIOS):
        used = pd.DataFrame(fit_noise_table(scenario, (index, seed)).columns_["used"] for seed in range(int(n_tables)))
        rates = [used.any(axis=1).mean(), *used.mean().reindex(COLUMN_TYPES)]
        print_row(scenario, *("" if np.isnan(rate) else f"{100 * rate:.1f}" for rate in rates))

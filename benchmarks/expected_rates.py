"""Bias of `expected_rate`, and coverage and width of its interval, on real and simulated two-class tables."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import treelearn as tl
from benchmarks.measurement import print_header, print_row
from benchmarks.tables import get_minority_class, load_datasets, split_folds
from treelearn.model.probabilities import compute_wilson_interval

warnings.simplefilter("ignore", tl.UnseenValueWarning)

TRUE_RATES = {
    "noise": lambda X: np.full(len(X), 0.3),
    "smooth": lambda X: expit(X.x0 + 0.6 * X.x1 - 0.4 * X.x2 + 0.4 * np.sin(X.c12.astype(int)) - 1),
    "steps": lambda X: np.where(X.x0 > 1, np.where(X.x1 > 0, 0.95, 0.5), np.where(X.c3 == 0, 0.3, 0.05)),
    "rare class": lambda X: expit(X.x0 + 0.7 * X.x1 - 4),
    "interaction": lambda X: np.where((X.x0 > 0) ^ (X.x1 > 0), 0.8, 0.2),
    "certain rules": lambda X: 1.0 * ((X.x0 > 1.5) | ((X.x1 > 1) & (X.c3 == 0)) | (X.x2 + X.x3 > 2)),
}
COLUMN_TITLES = ("Bias: observed", "Bias: probability", "Bias: expected", "Coverage: Wilson", "Coverage", "Width")


def generate_features(row_count, rng):
    X = pd.DataFrame(rng.normal(size=(row_count, 8)).round(3)).add_prefix("x")
    return X.assign(**{f"c{count}": pd.Categorical(rng.integers(count, size=row_count)) for count in (3, 12, 50)})


def measure_leaves(model, target_class, X_test, outcomes):
    """Return the training estimates of each terminal node, with the count and the mean outcome of its test rows."""
    table = model.get_node_table(target_class=target_class)
    sample_sizes = table["weight"].to_numpy() / model.model_.weight_per_observation
    table["wilson_low"], table["wilson_high"] = compute_wilson_interval(table["rate"] * sample_sizes, sample_sizes)
    tested = pd.Series(np.asarray(outcomes, float)).groupby(model.apply(X_test)).agg(test_size="size", truth="mean")
    return table.assign(probability=table[f"probability_{target_class}"]).join(tested, how="inner")


def compute_top_decile_bias(leaves, estimate):
    """Return the `estimate` column minus the test rate, in the tenth of the test rows that it ranks highest."""
    leaves = leaves.sort_values(estimate, ascending=False, kind="stable")
    selected_counts = np.diff(leaves["test_size"].cumsum().clip(upper=leaves["test_size"].sum() / 10), prepend=0)
    return np.average((leaves[estimate] - leaves["truth"]).fillna(0), weights=selected_counts)


def compute_coverage(leaves, prefix, estimate, allow_test_error):
    """Return the fraction of leaves whose interval contains the test rate.

    With `allow_test_error`, the test rate's own 95% margin is added in quadrature, so an exact interval scores 95%.
    """
    bounds = leaves[f"{prefix}_high"].where(leaves["truth"] > leaves[estimate], leaves[f"{prefix}_low"])
    test_variances = allow_test_error * bounds * (1 - bounds) / leaves["test_size"]
    margins = np.sqrt((bounds - leaves[estimate]) ** 2 + 1.96**2 * test_variances)
    return ((leaves["truth"] - leaves[estimate]).abs() <= margins + 1e-9)[leaves["is_leaf"]].mean()


def summarize_leaves(tables, allow_test_error=False):
    """Return the measures of `COLUMN_TITLES`, in percentage points, for the leaves of several fits."""
    leaves = pd.concat(tables, ignore_index=True)
    return 100 * np.array(
        [
            *(compute_top_decile_bias(leaves, estimate) for estimate in ("rate", "probability", "expected_rate")),
            compute_coverage(leaves, "wilson", "rate", allow_test_error),
            compute_coverage(leaves, "ci", "expected_rate", allow_test_error),
            (leaves["ci_high"] - leaves["ci_low"])[leaves["is_leaf"]].mean(),
        ]
    )


def print_mean_measures(label, measures):
    print_row(label, *(f"{value:.1f}" for value in np.mean(measures, axis=0)))


def benchmark_real_rates(directory):
    """Print means over the two-class data sets, for the default tree and the minority class."""
    results = {"All, 5 folds": [], "300 to 21,000 rows, 5 folds": [], "Over 3,000 rows, trained on one fold": []}
    all_sets, medium_sets, large_sets = results.values()
    for _, X, y, folds in load_datasets(directory):
        if y.nunique() != 2:
            continue
        target_class = get_minority_class(y)
        splits = list(split_folds(X, y, folds))

        def measure_split(X_train, y_train, X_test, y_test, target_class=target_class):
            model = tl.TreeClassifier().fit(X_train, y_train)
            return measure_leaves(model, target_class, X_test, y_test == target_class)

        all_sets.append(summarize_leaves([measure_split(*split) for split in splits], allow_test_error=True))
        if 300 <= len(X) <= 21_000:
            medium_sets.append(all_sets[-1])
        if len(X) > 3000:  # With four test rows per training row, no allowance is made for the test error.
            large_sets.append(summarize_leaves([measure_split(*split[2:], *split[:2]) for split in splits[:2]]))
    print_header("Data sets", *COLUMN_TITLES)
    for label, measures in results.items():
        print_mean_measures(f"{label} ({len(measures)})", measures)


def benchmark_simulated_rates():
    """Print the measures on tables of 400 and 4,000 rows, against the true rates of 50,000 new rows."""
    X_test = generate_features(50_000, np.random.default_rng(0))
    print_header("Table and tree", *COLUMN_TITLES)
    for name, compute_rates in TRUE_RATES.items():
        results = {"default": [], "unpruned": [], "survey weights": []}
        for seed, row_count in enumerate([400, 4000] * 10, 1):
            rng = np.random.default_rng(seed)
            X = generate_features(row_count, rng)
            y = (rng.random(row_count) < np.asarray(compute_rates(X))).astype(int)
            models = {
                "default": tl.TreeClassifier().fit(X, y),
                "unpruned": tl.TreeClassifier(pruning=None).fit(X, y),
                "survey weights": tl.TreeClassifier().fit(X, y, sample_weight=rng.lognormal(6, 0.7, row_count)),
            }
            for variant, model in models.items():
                results[variant].append(measure_leaves(model, 1, X_test, compute_rates(X_test)))
        for variant, tables in results.items():
            print_mean_measures(f"{name}, {variant}", [summarize_leaves(tables)])


def benchmark_drift_false_alarms(directory):
    """Print how many default trees report a changed segment on a held-out fold of the same data set."""
    has_alarm = [
        tl.TreeClassifier().fit(X_train, y_train).segments(X_test, y_test)["changed"].any()
        for _, X, y, folds in load_datasets(directory)
        for X_train, y_train, X_test, y_test in split_folds(X, y, folds)
        if y_test.isin(y_train).all()
    ]
    print(f"{sum(has_alarm)} of {len(has_alarm)} trees")

"""C4.5's speed against J48 and C5.0, and simplified rules against C5.0's. Requires Weka, and R with C50."""

import os
import re
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import treelearn as tl
from benchmarks.measurement import (
    compute_geometric_mean,
    format_duration,
    format_ratio,
    measure_duration,
    print_header,
    print_row,
)
from benchmarks.tables import anonymize_columns, load_datasets, split_folds
from benchmarks.weka import WEKA_JAR, write_arff

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")
warnings.simplefilter("ignore", tl.UnseenValueWarning)


def run_c50(task, X, y, folds):
    """Return the numbers that run_c50.R prints. C5.0 requires alphanumeric names, and no constant column."""
    table = anonymize_columns(X)
    for name in table.select_dtypes("category"):
        n_categories = len(table[name].cat.categories)
        table[name] = table[name].cat.rename_categories([f"v{code}" for code in range(n_categories)])
    table = table.assign(y=y.astype("category").cat.codes.map("c{}".format), fold=folds)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        table.loc[:, table.nunique() > 1].to_csv(path, index=False)
        command = [RSCRIPT, Path(__file__).with_name("run_c50.R"), task, path]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return list(map(float, output.split()))


def measure_j48_fit(X, y):
    """Return the build time that J48 reports, in seconds."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.arff")
        write_arff(path, X, y.astype("category"))
        command = ["java", "-cp", WEKA_JAR, "weka.classifiers.trees.J48", "-t", path, "-no-cv"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.search(r"Time taken to build model: ([\d.]+)", output)[1])


def benchmark_c45_speed(directory):
    """Print the fit times on the data sets with at least 20,000 rows."""
    print_header("Data set", "Rows", "C45Classifier", "J48", "C5.0", "J48 / treelearn", "C5.0 / treelearn")
    for name, X, y, folds in load_datasets(directory):
        if len(y) < 20_000:
            continue
        model = tl.C45Classifier().fit(X[:500], y[:500])  # Loads the compiled kernels.
        duration = measure_duration(partial(model.fit, X, y), 0.5)
        peer_durations = [measure_j48_fit(X, y), *run_c50("seconds", X, y, folds)]
        ratios = [format_ratio(peer_duration, duration) for peer_duration in peer_durations]
        print_row(name, f"{len(y):,}", *map(format_duration, [duration, *peer_durations]), *ratios)


def cross_validate_rules(X, y, folds):
    """Return the mean accuracy, rule count and condition count of the default tree and of its simplified rules."""
    fold_scores = []
    for X_train, y_train, X_test, y_test in split_folds(X, y, folds):
        model = tl.TreeClassifier().fit(X_train, y_train)
        leaf_rules = model.rules()
        simplified = leaf_rules.simplify(X_train, y_train)
        tree_scores = [100 * np.mean(model.predict(X_test) == y_test), len(leaf_rules), leaf_rules.n_conditions]
        list_scores = [100 * np.mean(simplified.predict(X_test) == y_test), len(simplified), simplified.n_conditions]
        fold_scores.append([tree_scores, list_scores])
    return np.mean(fold_scores, axis=0)


def benchmark_rule_simplification(directory):
    """Print mean accuracy, and geometric means of the rule count (default included) and condition count (minimum 1)."""
    dataset_scores = [
        [*cross_validate_rules(X, y, folds), run_c50("rules", X, y, folds)]
        for _, X, y, folds in load_datasets(directory)
    ]
    labels = ["Default tree", "Simplified rules", "C5.0 rule sets"]
    print_header("", "Accuracy", "Rules", "Conditions")
    for label, scores in zip(labels, np.swapaxes(dataset_scores, 0, 1), strict=True):
        rule_count, condition_count = compute_geometric_mean(scores[:, 1:].clip(1))
        print_row(label, f"{scores[:, 0].mean():.2f}", f"{rule_count:.1f}", f"{condition_count:.1f}")

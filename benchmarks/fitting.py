"""Fitting and prediction, against scikit-learn, LightGBM, XGBoost and YDF."""

from functools import partial
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import polars
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from benchmarks.measurement import format_duration, format_ratio, measure_duration, print_header, print_row, time_call
from benchmarks.peers import (
    PEERS,
    HistGradientBoostingTree,
    LightGBMTree,
    ScikitLearnTree,
    TreelearnTree,
    XGBoostTree,
    YDFTree,
    compute_accuracy,
)
from benchmarks.tables import anonymize_columns, generate_table, load_training_sets

MAX_TEST_ROWS = 50_000
EDITED_NODES = (0, 5, 500)
INPUT_CONVERTERS = {
    "F array": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: polars.DataFrame(X, orient="row"),
}
DATA_VARIANTS = ["skewed", "sorted", "missing values", "mixed", "weights", "text 10", "text 1000", "text 10000"]
# n_rows, n_columns, n_classes, variant, and the values of max_depth.
TABLE_SHAPES = [
    (100, 5, 2, "floats", [None]),
    (100, 2000, 2, "floats", [None]),
    (10_000, 28, 2, "floats", [10, None]),
    (10_000, 28, 2, "text 100", [10]),
    (10_000, 2000, 2, "floats", [10]),
    (100_000, 28, 2, "floats", [10, None]),
    (100_000, 5, 2, "floats", [10, None]),
    (100_000, 28, 10, "floats", [10]),
    (100_000, 28, 100, "floats", [10]),
    (100_000, 28, 2, "small integers", [10, None]),
    *((100_000, 28, 2, variant, [10]) for variant in [*DATA_VARIANTS, *INPUT_CONVERTERS]),
]


class TrainTestSplit(NamedTuple):
    X_train: np.ndarray | pd.DataFrame | polars.DataFrame
    y_train: np.ndarray
    X_test: np.ndarray | pd.DataFrame | polars.DataFrame
    y_test: np.ndarray
    weights: np.ndarray | None = None


class TimedFit(NamedTuple):
    duration: float
    tree: object


def generate_split(n_rows, n_columns=28, n_classes=2, variant="floats"):
    """Return `n_rows` synthetic training rows, and test rows from the same distribution."""
    n_test_rows = min(MAX_TEST_ROWS, 10 * n_rows, 20_000_000 // n_columns)
    X, y = generate_table(n_rows + n_test_rows, n_columns, n_classes, variant)
    is_train = np.zeros(len(y), bool)
    is_train[np.random.default_rng(1).permutation(len(y))[:n_rows]] = True
    convert_input = INPUT_CONVERTERS.get(variant, lambda X: X)
    return TrainTestSplit(
        X_train=convert_input(X[is_train]),
        y_train=y[is_train],
        X_test=convert_input(X[~is_train]),
        y_test=y[~is_train],
        weights=np.random.default_rng(2).uniform(0.5, 2, is_train.sum()) if variant == "weights" else None,
    )


def print_comparison_header(title="Time, leaves, test accuracy"):
    print_header(title, TreelearnTree.name, *(peer.name for peer in PEERS), "Fastest peer / treelearn")


def compare_fits(label, split, max_depth, peers=PEERS, pruning=None):
    """Print one table row, and return a TimedFit for treelearn and each peer.

    With `pruning`, only the peers are limited to `max_depth`.
    """
    X, y, X_test, y_test, weights = split
    TreelearnTree(X[:200], y[:200], max_depth, pruning=pruning)  # Loads the compiled kernels.
    fits = [TimedFit(*time_call(partial(TreelearnTree, X, y, None if pruning else max_depth, weights, pruning)))]
    fits += [TimedFit(*time_call(partial(peer, X, y, max_depth, weights))) for peer in peers]
    summaries = {
        tree.name: f"{format_duration(duration)}, {tree.count_leaves():,}, {compute_accuracy(tree, X_test, y_test):.1%}"
        for duration, tree in fits
    }
    speedup = format_ratio(min(fit.duration for fit in fits[1:]), fits[0].duration)
    print_row(label, *(summaries.get(library.name, "") for library in (TreelearnTree, *PEERS)), speedup)
    return fits


def benchmark_large_table():
    """Time fitting on a million rows at depth 10, and prediction with those trees, for a DataFrame and an array."""
    histogram_peers = [peer for peer in PEERS if peer not in (ScikitLearnTree, YDFTree)]
    for label, split, peers in (
        ("DataFrame", generate_split(1_000_000, 24, variant="amounts and counts"), PEERS),
        ("Array", generate_split(1_000_000), histogram_peers),
    ):
        print_comparison_header()
        fits = compare_fits(f"{label}, depth 10", split, 10, peers)
        fastest_peer = type(min(fits[1:], key=lambda fit: fit.duration).tree)
        compare_fits(f"{label}, treelearn's defaults", split, 10, [fastest_peer], "auto")
        print_header("predict_proba", *(fit.tree.name for fit in fits), "Fastest peer / treelearn")
        for row_label, X in (("all rows", split.X_train), ("one row", split.X_train[:1])):
            durations = [measure_duration(partial(fit.tree.predict_proba, X), 1) for fit in fits]
            speedup = format_ratio(min(durations[1:]), durations[0])
            print_row(f"{label}, {row_label}", *map(format_duration, durations), speedup)


def benchmark_single_row_prediction():
    """Time prediction for one row of 24 numeric columns, as a DataFrame and as a dict, against LightGBM."""
    X, y = generate_table(100_000, 24)
    frame = pd.DataFrame(X).add_prefix("x")
    model = TreelearnTree(frame, y, 10).model
    booster = LightGBMTree(frame, y, 10).model
    print_header("predict_proba of one row", "treelearn", "LightGBM", "Peer / treelearn")
    for label, row, peer_row in (
        ("DataFrame", frame[:1], frame[:1]),
        ("dict; array for the peer", frame.iloc[0].to_dict(), X[:1]),
    ):
        peer_duration = measure_duration(partial(booster.predict, peer_row))
        duration = measure_duration(partial(model.predict_proba, row))
        print_row(
            label, format_duration(duration), format_duration(peer_duration), format_ratio(peer_duration, duration)
        )


def benchmark_unlimited_depth():
    """Time fitting on 1,000,000 × 28 without a depth limit. LightGBM and YDF are omitted: they take many minutes."""
    print_comparison_header()
    compare_fits("1,000,000 × 28, unlimited", generate_split(1_000_000), None, [ScikitLearnTree, XGBoostTree])


def benchmark_table_shapes():
    """Time one unpruned tree on each of TABLE_SHAPES."""
    print_comparison_header()
    X, y = load_iris(return_X_y=True)
    compare_fits("Iris", TrainTestSplit(X_train=X[::2].copy(), y_train=y[::2], X_test=X[1::2], y_test=y[1::2]), None)
    for n_rows, n_columns, n_classes, variant, max_depths in TABLE_SHAPES:
        split = generate_split(n_rows, n_columns, n_classes, variant)
        label = f"{n_rows:,} × {n_columns:,}"
        if n_classes > 2:
            label += f", {n_classes} classes"
        if variant != "floats":
            label += f", {variant}"
        peers = PEERS
        if variant in ("text 1000", "text 10000"):  # The booster takes 255 categories, and YDF would take minutes.
            peers = [peer for peer in PEERS if peer not in (HistGradientBoostingTree, YDFTree)]
        for max_depth in max_depths:
            depth_label = f"depth {max_depth}" if max_depth else "unlimited"
            compare_fits(f"{label}, {depth_label}", split, max_depth, peers)


def fit_one_hot_tree(X, y):
    return DecisionTreeClassifier().fit(pd.get_dummies(X), y)


def benchmark_default_fit(directory):
    """Print the total time of default fits on the data sets in `directory`."""
    duration = 0
    peer_duration = 0
    for X, y in load_training_sets(directory):
        model = tl.TreeClassifier().fit(X[:100], y[:100])  # Loads the compiled kernels.
        duration += measure_duration(partial(model.fit, X, y), 0.1)
        peer_duration += measure_duration(partial(fit_one_hot_tree, X, y), 0.1)
    print_header("Default fit", "treelearn", "scikit-learn, one-hot", "Peer / treelearn")
    print_row(
        "All data sets",
        format_duration(duration),
        format_duration(peer_duration),
        format_ratio(peer_duration, duration),
    )


def benchmark_oblique_splits(directory):
    """Time default fits with and without oblique splits, against 100 LightGBM trees."""
    models = [tl.TreeClassifier(), tl.TreeClassifier(max_terms=3), lightgbm.LGBMClassifier(verbose=-1)]
    for model in models:
        model.fit(*generate_table(500))  # Loads the compiled kernels.
    workloads = {
        "All data sets": [(anonymize_columns(X), y) for X, y in load_training_sets(directory)],
        "1,000,000 × 28": [generate_table(1_000_000)],
        "5,000 × 500": [generate_table(5000, 500)],
        "5,000 × 2,000": [generate_table(5000, 2000)],
    }
    print_header(
        "Fit", "Axis-aligned", "`max_terms=3`", "LightGBM, 100 trees", "Oblique / axis-aligned", "LightGBM / oblique"
    )
    for label, tables in workloads.items():
        budget_seconds = 0.1 if len(tables) > 1 else 3
        durations = np.zeros(len(models))
        for X, y in tables:
            durations += [measure_duration(partial(model.fit, X, y), budget_seconds) for model in models]
        axis_aligned, oblique, ensemble = durations
        print_row(
            label,
            *map(format_duration, durations),
            format_ratio(oblique, axis_aligned),
            format_ratio(ensemble, oblique),
        )


def benchmark_local_discretizers():
    """Time trees that run a discretizer at each node, on 100,000 × 24, relative to the default fit."""
    X, y = generate_table(100_000, 24)
    print_header("Discretizer", "Fit", "Relative to the default")
    durations = {}
    for name in tl.discretizers.METHODS:
        model = tl.TreeClassifier(discretizer=name).fit(X[:500], y[:500])  # Loads the compiled kernels.
        durations[name] = measure_duration(partial(model.fit, X, y))
        print_row(name, format_duration(durations[name]), format_ratio(durations[name], durations["binary"]))


def benchmark_editor():
    """Time each editor operation on the default tree of 1,000,000 × 28, relative to that fit."""
    X, y = generate_table(1_000_000)
    fit_duration, model = time_call(lambda: tl.TreeClassifier().fit(X, y), 3)
    editor = model.edit(X, y)

    def apply_and_undo(edit, node):
        edit(node)
        editor.undo()

    edits = {
        "`split`, best cut": lambda node: editor.split(node, 3),
        "`split`, given cuts": lambda node: editor.split(node, 3, cuts=[0, 1]),
        "`split`, a discretizer": lambda node: editor.split(node, 3, discretizer="equal_frequency"),
        "`collapse`": editor.collapse,
        "`grow`": editor.grow,
    }
    operations = {"`candidates`": editor.candidates}
    operations |= {label: partial(apply_and_undo, edit) for label, edit in edits.items()}
    row_counts = model.model_.tree.counts.sum(axis=1)
    print_header(
        f"Fraction of a fit of {format_duration(fit_duration)}",
        *(f"Node with {row_counts[node]:,.0f} rows" for node in EDITED_NODES),
    )
    for label, operation in operations.items():
        durations = [measure_duration(partial(operation, node), 0.7) for node in EDITED_NODES]
        print_row(label, *(f"{duration / fit_duration:.0%}" for duration in durations))

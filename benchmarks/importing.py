"""Importing scikit-learn trees, and drawing them beside dtreeviz, which requires Graphviz's `dot`."""

import logging
import os
import tempfile
import timeit
import warnings
from functools import partial
from pathlib import Path

import dtreeviz
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from benchmarks.measurement import format_duration, format_ratio, print_header, print_row
from benchmarks.tables import generate_table

CHURN_PATH = Path(__file__).parents[1] / "examples" / "mlc_churn.csv"
CLASS_NAMES = {0: "stayed", 1: "left"}


def measure_cpu_time(function):
    """Return the minimum CPU time of `function`, including that of subprocesses such as `dot`."""
    return min(timeit.repeat(function, timer=lambda: sum(os.times()[:4]), repeat=3, number=1))


def fit_pipeline(X, y, leaf_count):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    transformer = ColumnTransformer(
        [
            ("num", StandardScaler(), make_column_selector(dtype_include="number")),
            ("cat", encoder, make_column_selector(dtype_exclude="number")),
        ]
    )
    return make_pipeline(transformer, DecisionTreeClassifier(max_leaf_nodes=leaf_count, random_state=0)).fit(X, y)


def draw_with_treelearn(pipeline, X, y, path):
    tl.import_tree(pipeline, X, y).draw(path, X, y, class_names=CLASS_NAMES)


def draw_with_dtreeviz(pipeline, X, y, path):
    visualizer = dtreeviz.model(
        pipeline[-1],
        pipeline[:-1].transform(X),
        y,
        feature_names=pipeline[:-1].get_feature_names_out().tolist(),
        target_name=y.name,
        class_names=list(CLASS_NAMES.values()),
    )
    with warnings.catch_warnings(action="ignore"):
        visualizer.view().save(str(path))


def benchmark_import():
    """Time `import_tree`, and the steps from a fitted pipeline to an SVG file with each split's distribution."""
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # dtreeviz requests Arial for every label.
    print_header("Table of 100,000 rows", "Leaves", "`import_tree`", "With `X`")
    for label, variant in (("20 numeric columns", "floats"), ("10 numeric and 10 string columns", "text 10")):
        X, y = generate_table(100_000, 20, variant=variant)
        X = pd.DataFrame(X).rename(columns=str)
        pipeline = fit_pipeline(X, y, 10_000)
        durations = [measure_cpu_time(partial(tl.import_tree, pipeline, table)) for table in (None, X)]
        print_row(label, f"{pipeline[-1].get_n_leaves():,}", *map(format_duration, durations))

    X = tl.read_table(CHURN_PATH)
    y = (X.pop("churn") == "yes").astype(int)  # dtreeviz requires integer labels.
    print_header("Leaves", "Import and `draw`", "dtreeviz", "Speedup")
    with tempfile.TemporaryDirectory() as directory:
        for leaf_count in (8, 32):
            arguments = fit_pipeline(X, y, leaf_count), X, y, Path(directory) / "tree.svg"
            duration = measure_cpu_time(partial(draw_with_treelearn, *arguments))
            peer_duration = measure_cpu_time(partial(draw_with_dtreeviz, *arguments))
            durations = map(format_duration, (duration, peer_duration))
            print_row(leaf_count, *durations, format_ratio(peer_duration, duration))

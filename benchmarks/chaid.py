"""CHAID's speed against the CHAID package, with settings under which both implement the same method."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

import treelearn as tl
from benchmarks.measurement import format_duration, format_ratio, print_header, print_row, time_call

# Rows, columns, and categories per column.
SHAPES = [(5_000, 10, 10), (100_000, 20, 10), (1_000_000, 10, 10), (100_000, 1, 100)]


def generate_table(n_rows, n_columns, n_categories):
    """Return category codes, and two classes that depend on the first four columns."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(n_categories, size=(n_rows, n_columns))).add_prefix("x")
    scores = sum(rng.normal(0, 0.7, n_categories)[X[name]] for name in X.columns[:4])
    return X, (scores + rng.logistic(size=n_rows) > 0).astype(int)


def fit_peer(table, column_types):
    warnings.filterwarnings("ignore", "Imports of optional packages")
    import CHAID

    tree = CHAID.Tree.from_pandas_df(
        table, column_types, "y", max_depth=3, min_parent_node_size=99, min_child_node_size=0
    )
    tree.build_tree()
    return tree


def benchmark_chaid_speed():
    """Print the fit times. Every second column is ordered."""
    print_header("Rows", "Columns", "Categories", "CHAIDClassifier", "Leaves", "CHAID", "Leaves", "Speedup")
    for shape in SHAPES:
        codes, y = generate_table(*shape)
        column_types = {name: "ordinal" if index % 2 else "nominal" for index, name in enumerate(codes)}
        X = codes.apply(lambda column: pd.Categorical(column, ordered=int(column.name[1:]) % 2 == 1))
        model = tl.CHAIDClassifier(min_samples_leaf=1, bonferroni=False)
        model.fit(X[:1000], y[:1000])  # Loads the compiled kernels.
        duration, _ = time_call(partial(model.fit, X, y))
        peer_duration, peer = time_call(partial(fit_peer, codes.assign(y=y), column_types))
        print_row(
            *(f"{size:,}" for size in shape),
            format_duration(duration),
            model.get_n_leaves(),
            format_duration(peer_duration),
            sum(node.is_terminal for node in peer),
            format_ratio(peer_duration, duration),
        )

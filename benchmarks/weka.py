"""C45Classifier against Weka's J48, node by node, and MDLP against Weka's. Requires Java and Debian's `weka`."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import treelearn as tl
from benchmarks.measurement import print_header, print_row
from benchmarks.tables import load_datasets
from treelearn.model.formatting import shorten_float32

WEKA_JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
# J48's options, and the equivalent parameters of C45Classifier.
J48_VARIANTS = {
    "": {},
    "-U": {"pruning": None},
    "-S": {"subtree_raising": False},
    "-C 0.1 -M 5": {"confidence": 0.1, "min_samples_leaf": 5},
}
BRANCH_PATTERN = re.compile(r"((?:\|   )*)a(\d+) (<=|>|=) (\S+?)(?:: c\d+ \(([\d.]+)\S*\))?")


class Branch(NamedTuple):
    depth: int
    column: int
    operator: str
    value: float
    leaf_weight: float | None  # None if the child is an internal node.


def write_arff(path, X, y):
    """Write columns as a0, a1, ..., categories as v0, v1, ... and classes as c0, c1, ..., to simplify parsing."""
    attributes = [(f"a{index}", "v", X[name]) for index, name in enumerate(X)]
    attributes.append(("class", "c", y))
    header_lines = ["@relation table"]
    formatted_columns = []
    for name, prefix, column in attributes:
        if column.dtype == "category":
            categories = ",".join(f"{prefix}{code}" for code in range(len(column.cat.categories)))
            header_lines.append(f"@attribute {name} {{{categories}}}")
            formatted_columns.append([f"{prefix}{code}" if code >= 0 else "?" for code in column.cat.codes])
        else:
            header_lines.append(f"@attribute {name} numeric")
            formatted_columns.append(["?" if pd.isna(value) else repr(float(value)) for value in column])
    data_lines = map(",".join, zip(*formatted_columns, strict=True))
    Path(path).write_text("\n".join([*header_lines, "@data", *data_lines]) + "\n")


def run_weka(X, y, task, variants=()):
    """Return the output of WekaRunner.java."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.arff")
        write_arff(path, X, y)
        command = [
            "java",
            "-Xss64m",
            "-cp",
            WEKA_JAR,
            Path(__file__).with_name("WekaRunner.java"),
            task,
            path,
            *variants,
        ]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def parse_j48_branches(text):
    """Yield the non-empty branches of a printed J48 tree."""
    for match in filter(None, map(BRANCH_PATTERN.fullmatch, text.splitlines())):
        indent, column, operator, value, weight = match.groups()
        if weight != "0.0":
            yield Branch(
                depth=len(indent) // 4,
                column=int(column),
                operator=operator,
                value=float(value.lstrip("v")),
                leaf_weight=None if weight is None else float(weight),
            )


def iterate_branches(model, node=0, depth=0):
    """Yield the non-empty branches below `node`, in the order in which J48 prints them."""
    tree = model.model_.tree
    if tree.is_leaf[node]:
        return
    column = int(tree.nodes["column"][node])
    split_values = list(map(shorten_float32, tree.split_values[tree.get_split_value_slice(node)]))
    operators = ["="] if model.model_.schema.columns[column].is_categorical else ["<=", ">"]
    conditions = [(operator, value) for value in split_values for operator in operators]
    for child, (operator, value) in zip(tree.get_children(node), conditions, strict=True):
        leaf_weight = tree.counts[child].sum() if tree.is_leaf[child] else None
        if leaf_weight is None or leaf_weight >= 0.005:  # Weka rounds a smaller weight to 0.0.
            yield Branch(depth=depth, column=column, operator=operator, value=value, leaf_weight=leaf_weight)
        yield from iterate_branches(model, child, depth + 1)


def is_same_branch(actual, expected):
    """Compare at Weka's printed precision: six decimals for a threshold, and two for a weight."""
    if (actual.depth, actual.column, actual.operator) != (expected.depth, expected.column, expected.operator):
        return False
    if actual.leaf_weight is None or expected.leaf_weight is None:
        has_same_weight = actual.leaf_weight is expected.leaf_weight
    else:
        has_same_weight = abs(actual.leaf_weight - expected.leaf_weight) < 0.0051
    return has_same_weight and abs(actual.value - expected.value) < 1e-6


def compare_trees(X, y):
    """Yield, for each variant, the leaf count and whether the branches, leaf count and probabilities match J48's."""
    outputs = run_weka(X, y, "j48", J48_VARIANTS).split("=====\n")[:-1]
    for parameters, output in zip(J48_VARIANTS.values(), outputs, strict=True):
        tree_text, expected_leaf_count, probability_text = output.split("@@@\n")
        expected_branches = list(parse_j48_branches(tree_text))
        expected_probabilities = np.array([line.split() for line in probability_text.splitlines()], float)
        model = tl.C45Classifier(**parameters).fit(X, y)
        branches = list(iterate_branches(model))
        leaf_count = model.get_n_leaves(count_empty=True)
        class_order = [list(model.classes_).index(label) for label in y.cat.categories]
        is_match = (
            len(branches) == len(expected_branches)
            and all(map(is_same_branch, branches, expected_branches, strict=True))
            and leaf_count == int(expected_leaf_count)
            and np.allclose(model.predict_proba(X)[:, class_order], expected_probabilities, atol=1e-6, rtol=0)
        )
        yield leaf_count, is_match


def compare_mdlp_cuts(X, y):
    """Yield, for each numeric column, whether the MDLP cut points partition its values as Weka's do.

    Weka cuts at the midpoint of two adjacent values, and treelearn at the shortest number between them.
    """
    lines = run_weka(X, y, "mdlp").splitlines()
    numeric_lines = [line for line, dtype in zip(lines, X.dtypes, strict=True) if dtype != "category"]
    cuts_by_column = tl.Discretizer("mdlp").fit(X, y).cuts_
    for (name, cuts), line in zip(cuts_by_column.items(), numeric_lines, strict=True):
        values = np.unique(X.rename(columns=str)[name])
        expected_cuts = np.array(line.split(), float)
        yield np.array_equal(values.searchsorted(cuts, side="right"), values.searchsorted(expected_cuts, side="right"))


def generate_random_datasets(count=30):
    """Yield seeded data sets with missing values, in the format of ``load_datasets`` but without folds."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        n_rows = int(rng.integers(30, 1500))
        values = rng.normal(size=(n_rows, 6))
        signal = values[:, 0] * values[:, 3] + values[:, 1] + values[:, 4] + rng.normal(size=n_rows)
        X = pd.DataFrame(values.round(rng.integers(0, 4)))
        X = X.mask(rng.random(values.shape) < rng.uniform(0, 0.3))
        for name in (3, 4, 5):
            X[name] = pd.cut(X[name], int(rng.integers(2, 9)))
        yield f"random {seed}", X, pd.Series(pd.cut(signal, int(rng.integers(2, 6)), labels=False)), None


def check_weka_parity(directory=None):
    """Compare trees and MDLP cut points on `directory` or on random data sets. Return how many data sets differ."""
    print_header("Data set", *(f"J48 {options}".strip() for options in J48_VARIANTS), "MDLP columns")
    datasets = load_datasets(directory) if directory else generate_random_datasets()
    n_mismatches = 0
    for name, X, y, _ in datasets:
        y = y.astype("category")
        tree_results = list(compare_trees(X, y))
        cut_matches = list(compare_mdlp_cuts(X, y))
        if not (all(cut_matches) and all(is_match for _, is_match in tree_results)):
            n_mismatches += 1
        print_row(
            name,
            *(f"{leaf_count:,} leaves, {'same' if is_match else 'DIFFERENT'}" for leaf_count, is_match in tree_results),
            f"{sum(cut_matches)} of {len(cut_matches)} same",
        )
    print(f"\n{n_mismatches} data set(s) differ.")
    return n_mismatches

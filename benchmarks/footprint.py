"""Memory, startup time, the command line, and the exports of a large tree."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from benchmarks.measurement import format_duration, format_ratio, measure_duration, print_header, print_row
from benchmarks.tables import generate_table

# Prints the fit time, and the increase in peak resident memory as a fraction of the size of X.
MEMORY_SCRIPT = """
import json, resource, sys, time, numpy as np, treelearn as tl
n_rows = int(sys.argv[1])
dtype = sys.argv[2]
parameters = json.loads(sys.argv[3])
rng = np.random.default_rng(0)
tl.TreeClassifier(**parameters).fit(rng.random((300_000, 2)), rng.random(300_000) < 0.5)
X = rng.standard_normal((n_rows, 28), dtype)
y = np.empty(n_rows, bool)
for start in range(0, n_rows, 100_000):
    block = X[start : start + 100_000]
    signal = block[:, 0] * block[:, 1] + block[:, 2:6].sum(axis=1) + rng.normal(size=len(block))
    y[start : start + 100_000] = signal > 0
baseline_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
start_time = time.perf_counter()
tl.TreeClassifier(**parameters).fit(X, y)
duration = time.perf_counter() - start_time
print(duration, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - baseline_kib) * 1024 / X.nbytes)
"""
IMPORT_SCRIPT = """
import time
start_time = time.perf_counter()
import treelearn
print(time.perf_counter() - start_time)
"""


def run_python(*arguments, **environment):
    """Run the interpreter in a subprocess with additional environment variables, and return its standard output."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def run_cli(*arguments):
    return run_python("-m", "treelearn", *arguments)


def measure_fit_memory(n_rows, dtype, parameters):
    """Return the duration and relative peak memory of the faster of two fits, each in a new process."""
    outputs = [run_python("-c", MEMORY_SCRIPT, n_rows, dtype, json.dumps(parameters)) for _ in range(2)]
    return min(tuple(map(float, output.split())) for output in outputs)


def benchmark_memory():
    """Print the peak resident memory of a fit, excluding the input table. Linux only."""
    print_header("10,000,000 × 28", "Time", "Relative to 1,000,000 rows", "Peak above the input")
    for label, parameters in (("depth 10", {"pruning": None, "max_depth": 10}), ("default", {})):
        for dtype in ("float64", "float32"):
            baseline_duration, _ = measure_fit_memory(10**6, dtype, parameters)
            duration, memory_fraction = measure_fit_memory(10**7, dtype, parameters)
            scaling = format_ratio(duration, baseline_duration)
            print_row(f"{dtype}, {label}", format_duration(duration), scaling, f"{memory_fraction:.0%}")


def benchmark_startup():
    """Time the first fit command with an empty compilation cache, and after the compile command."""

    def measure_cli(cache_directory, *arguments):
        return measure_duration(lambda: run_python("-m", "treelearn", *arguments, NUMBA_CACHE_DIR=cache_directory), 0)

    with tempfile.TemporaryDirectory() as first_cache, tempfile.TemporaryDirectory() as second_cache:
        fit = "fit", "examples/mlc_churn.csv", "--target", "churn"
        durations = {
            "The first `treelearn fit`": measure_cli(first_cache, *fit),
            "A later one": min(measure_cli(first_cache, *fit) for _ in range(3)),
            "`treelearn compile`": measure_cli(second_cache, "compile"),
            "The first `treelearn fit` after it": measure_cli(second_cache, *fit),
        }
    print_header("", "Time", "In later fits")
    for label, duration in durations.items():
        print_row(label, format_duration(duration), format_ratio(duration, durations["A later one"]))
    print_row("`import treelearn`", format_duration(float(run_python("-c", IMPORT_SCRIPT))), "")


def measure_command(*arguments):
    run_cli(*arguments)  # Compiles the kernels.
    return measure_duration(lambda: run_cli(*arguments), 2)


def fit_scikit_learn_from_csv(path):
    frame = pd.read_csv(path)
    return DecisionTreeClassifier().fit(frame.iloc[:, :-1], frame["y"])


def benchmark_command_line(path, target="Churn"):
    """Time commands end to end, on the file at `path`, and on 1,000,000 × 28 against pandas with scikit-learn."""
    print_header("Command", "Time")
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model.json")
        for label, arguments in {
            "`--help`": ["--help"],
            f"`fit` {Path(path).name}": ["fit", path, "-t", target, "-o", model_path],
            f"`predict` {Path(path).name}": ["predict", model_path, path, "-o", Path(directory, "scored.csv")],
        }.items():
            print_row(label, format_duration(measure_command(*arguments)))

        large_path = Path(directory, "large.csv")
        X, y = generate_table(1_000_000)
        pd.DataFrame(X.round(5)).add_prefix("x").assign(y=y).to_csv(large_path, index=False)
        duration = measure_command("fit", large_path, "-t", "y", "-o", model_path)
        peer_duration = measure_duration(lambda: fit_scikit_learn_from_csv(large_path), 0)
    print_row("`fit` 1,000,000 × 28, scores included", format_duration(duration))
    print_row(
        "pandas and scikit-learn on that file",
        f"{format_duration(peer_duration)} ({format_ratio(peer_duration, duration)})",
    )


def benchmark_exports():
    """Time each export of a tree with about 10,000 leaves."""
    X, y = generate_table(95_000)
    model = tl.TreeClassifier(pruning=None).fit(X, y)
    print_header(f"{model.get_n_leaves():,} leaves", "Time")
    with tempfile.TemporaryDirectory() as directory:
        for label, operation in {
            "`rules().to_frame()`": lambda: model.rules().to_frame(),
            "`to_sql`": model.to_sql,
            "`to_python`": model.to_python,
            "`to_text`": model.to_text,
            "`save`": lambda: model.save(Path(directory, "model.json")),
            "`load`": lambda: tl.load(Path(directory, "model.json")),
            "`draw`, as PNG with distributions": lambda: model.draw(Path(directory, "tree.png"), X, y),
        }.items():
            print_row(label, format_duration(measure_duration(operation, 1)))

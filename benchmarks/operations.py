"""Common operations, in Python and at the command line, on 20,000 and 200,000 rows."""

import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import pandas as pd

import treelearn as tl
from benchmarks.footprint import run_cli
from benchmarks.measurement import format_duration, measure_duration, print_header, print_row
from benchmarks.tables import generate_table

ROW_COUNTS = (20_000, 200_000)


def create_operations(n_rows, directory):
    """Return a dict from each operation's label to its Python call and the equivalent command's arguments."""
    X, y = generate_table(n_rows, 20, variant="text 10")
    X = X.round(4)
    y = pd.Series(y, name="y")
    records = X.to_dict("records")
    model = tl.TreeClassifier().fit(X, y)
    discretizer = tl.Discretizer(max_bins=6, output="woe")

    data_path = directory / "data.csv"
    scores_path = directory / "scores.csv"
    model_path = directory / "model.json"
    rules_path = directory / "policy.rules"
    output_path = directory / "output.json"
    report_path = directory / "report.html"
    saved_rules_path = directory / "policy.json"
    workbook_path = directory / "handover.xlsx"
    figure_path = directory / "tree.pdf"
    X.assign(y=y).to_csv(data_path, index=False)
    X.assign(risk=model.predict_proba(X)[:, 1]).to_csv(scores_path, index=False)
    model.save(model_path)
    rules = tl.find_rules(X, y)
    rules_path.write_text(str(rules), "utf-8")
    rules.save(saved_rules_path)

    training_data = [data_path, "-t", "y"]
    model_and_data = [model_path, data_path]
    return {
        "`fit`": (lambda: tl.TreeClassifier().fit(X, y), ["fit", *training_data]),
        "`fit`, oblique splits": (
            lambda: tl.TreeClassifier(max_terms=3).fit(X, y),
            ["fit", *training_data, "--max-terms", 3],
        ),
        "`fit`, forced split": (
            lambda: tl.TreeClassifier(first_split="x5").fit(X, y),
            ["fit", *training_data, "--first-split", "x5"],
        ),
        "`predict`, of dicts; of a file": (lambda: model.predict(records), ["predict", *model_and_data]),
        "`evaluate`": (lambda: str(model.evaluate(X, y)), ["evaluate", *model_and_data]),
        "`with_threshold`": (
            lambda: model.with_threshold(share=0.2, X=X),
            ["threshold", *model_and_data, "--share", 0.2, "-o", output_path],
        ),
        "`segments`": (lambda: model.segments(X, y), ["segments", *model_and_data]),
        "`refresh`": (lambda: model.refresh(X, y), ["refresh", *model_and_data, "-o", output_path]),
        "`stability`": (lambda: model.stability(X, y), ["stability", *model_and_data]),
        "`find_rules`": (lambda: tl.find_rules(X, y), ["find-rules", *training_data]),
        "`read_rules`": (lambda: tl.read_rules(rules_path, X, y), ["read-rules", rules_path, *training_data]),
        "`surrogate`": (
            lambda: tl.surrogate(model, X, max_leaf_nodes=16),
            ["surrogate", scores_path, "--scores", "risk"],
        ),
        "`report`": (lambda: model.report(report_path, X, y), ["report", *model_and_data, "-o", report_path]),
        "Bins and `summary`": (
            lambda: discretizer.fit(X, y).summary(X, y),
            ["discretize", *training_data, "--max-bins", 6],
        ),
        "`fit`, significance": (
            lambda: tl.TreeClassifier(pruning="significance").fit(X, y),
            ["fit", *training_data, "--pruning", "significance"],
        ),
        "`fit`, CHAID": (lambda: tl.CHAIDClassifier().fit(X, y), ["fit", *training_data, "--learner", "chaid"]),
        "`get_node_table`": (
            lambda: model.get_node_table(X, y, values="x1"),
            ["nodes", *model_and_data, "--values", "x1"],
        ),
        "`compute_profit_curve`": (
            lambda: model.compute_profit_curve(X, y, value=100, contact_cost=20, success_rate=0.3),
            ["profit", *model_and_data, "--value", 100, "--contact-cost", 20, "--success-rate", 0.3],
        ),
        "`select_top_rows`": (lambda: model.select_top_rows(X, 500), ["predict", *model_and_data, "--top", 500]),
        "`to_excel`, 500 calls": (
            lambda: model.to_excel(workbook_path, X, y, top=500),
            ["export", *model_and_data, "--top", 500, "-o", workbook_path],
        ),
        "`evaluate` of rules": (lambda: str(rules.evaluate(X, y)), ["evaluate", saved_rules_path, data_path]),
        "`compute_overlap`": (lambda: rules.compute_overlap(X), ["overlap", saved_rules_path, data_path]),
        "`draw`, interactive": (lambda: model.draw(report_path, X, y), ["draw", *model_and_data, "-o", report_path]),
        "`draw`, publication": (
            lambda: model.draw(figure_path, X, y, style="publication"),
            ["draw", *model_and_data, "--style", "publication", "-o", figure_path],
        ),
        "`to_pmml`": (model.to_pmml, ["export", model_path, "-o", directory / "model.pmml"]),
        "`to_onnx`": (model.to_onnx, ["export", model_path, "-o", directory / "model.onnx"]),
    }


def benchmark_operations():
    """Time each operation on 10 numeric and 10 string columns.

    A command's time includes process startup, reading the file, and computing any score that it prints.
    """
    durations = defaultdict(list)
    for n_rows in ROW_COUNTS:
        with tempfile.TemporaryDirectory() as directory:
            for label, (call, arguments) in create_operations(n_rows, Path(directory)).items():
                if n_rows == ROW_COUNTS[0]:  # Compiles the kernels.
                    call()
                    run_cli(*arguments)
                durations[label].append(measure_duration(call, 0.3))
                durations[label].append(measure_duration(partial(run_cli, *arguments), 0))
    print_header("", *(f"{interface}, {n_rows:,} rows" for n_rows in ROW_COUNTS for interface in ("Python", "Command")))
    for label, operation_durations in durations.items():
        print_row(label, *map(format_duration, operation_durations))

"""Formatting of a fitted model's summary and scores."""

from typing import TYPE_CHECKING

import pandas as pd

from treelearn.cli import terminal
from treelearn.evaluation.metrics import PredictionSet, format_row_total
from treelearn.evaluation.tree_statistics import summarize_columns
from treelearn.model.formatting import format_count, format_single_line

if TYPE_CHECKING:
    from treelearn.estimators.base import BaseTreeClassifier

MAX_PRINTED_LEAVES = 100
MAX_PRINTED_CLASSES = 12


def print_fit_summary(
    estimator: BaseTreeClassifier,
    X: pd.DataFrame,
    notes: list[str],
    cv_predictions: PredictionSet | None,
    as_json: bool,
    p_values: bool,
) -> None:
    """Print the inferred column types, the notes, the tree and its cross-validated scores."""
    schema = estimator.model_.schema
    tree = estimator.model_.tree
    columns = summarize_columns(estimator.model_, X)
    n_rows = tree.counts[0].sum()
    unweighted_row_count = estimator._metadata.unweighted_row_count
    class_counts = dict(zip(schema.class_names, tree.counts[0].tolist(), strict=True))
    if as_json:
        terminal.print_json(
            {
                "rows": n_rows,
                "unweighted_rows": unweighted_row_count or round(n_rows),
                "weight_type": estimator.weight_type_,
                "target": schema.target,
                "classes": class_counts,
                "columns": columns,
                "notes": notes,
                "leaves": tree.n_leaves,
                "depth": estimator.get_depth(),
                "tree": estimator.to_text(p_values=p_values),
                "scores": serialize_scores(cv_predictions) if cv_predictions else None,
            }
        )
        return
    classes = ", ".join(
        f"{name} {format_count(count)}" for name, count in list(class_counts.items())[:MAX_PRINTED_CLASSES]
    )
    if len(class_counts) > MAX_PRINTED_CLASSES:
        classes += ", ..."
    row_total = format_row_total(n_rows, unweighted_row_count, "row" if n_rows == 1 else "rows")
    print(format_single_line(f"Read {row_total} and {len(columns):,} columns to predict {schema.target}: {classes}."))
    if unweighted_row_count and estimator.get_params()["weight_type"] == "auto":
        print(f"The weights are treated as {estimator.weight_type_} weights. To change that, pass --weight-type.")
        unit = estimator._metadata.effective_weight_per_observation
        if estimator.weight_type_ == "sampling" and not estimator._build_config().applies_sampling_unit(unit):
            print("Growth and pruning counted them as rows. To prevent that, pass --weight-type sampling.")
    print(*map(format_single_line, notes), "", sep="\n")
    flags = {name: columns[name].map({True: "yes", False: ""}) for name in ("gaps", "used")}
    terminal.print_table(columns.assign(**flags).rename(columns={"kind": "type", "gaps": "missing"}))
    terminal.print_heading(f"Tree: {tree.n_leaves:,} {'leaf' if tree.n_leaves == 1 else 'leaves'}")
    printable_depths = [depth for depth, level in enumerate(tree.levels) if level.stop <= MAX_PRINTED_LEAVES]
    print(estimator.to_text(None if tree.n_leaves <= MAX_PRINTED_LEAVES else printable_depths[-1], p_values=p_values))
    if cv_predictions:
        _print_scores(cv_predictions)


def serialize_scores(predictions: PredictionSet) -> dict[str, object]:
    """Return the metrics, the majority-class baseline and the confusion matrix, for JSON output."""
    summary = predictions.compute_metrics().astype(object)
    tree_metrics, baseline_metrics = summary.where(summary.notna(), None).to_dict("records")
    return {
        "basis": predictions.description,
        **tree_metrics,
        "majority": baseline_metrics,
        "classes": predictions.class_names,
        "rare_classes": [predictions.class_names[index] for index in predictions.rare_classes],
        "confusion": predictions.compute_confusion_matrix().to_numpy(),
    }


def _print_scores(predictions: PredictionSet) -> None:
    """Print the metrics of the tree and of the majority-class baseline."""
    terminal.print_heading(f"Scores: {predictions.description}")
    summary = predictions.compute_metrics().rename(columns={"auc": "AUC", "log_loss": "log loss"})
    terminal.print_table(summary.rename_axis(""), include_index=True)
    if note := predictions.format_rare_class_note():
        print(note)

"""Computation of the report's template context. The template receives only built-in types, arrays and DataFrames."""

from dataclasses import replace
from pathlib import Path

import jinja2
import numpy as np

from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import check_weights, count_unweighted_rows
from treelearn.evaluation.cross_validation import format_small_sample_note
from treelearn.evaluation.drift import build_drift_table
from treelearn.evaluation.metrics import PredictionSet, format_row_total, round_thresholds, score_rows
from treelearn.evaluation.node_counts import RoutedRows
from treelearn.evaluation.summary import Evaluation
from treelearn.model.formatting import format_conjunction, format_count, format_percent
from treelearn.model.node_statistics import are_proportional
from treelearn.model.predictor import TreeModel
from treelearn.model.probabilities import apply_laplace_smoothing
from treelearn.model.reasons import format_node_reasons
from treelearn.plots.colors import PALETTE, VERMILLION
from treelearn.plots.display import DisplayOptions
from treelearn.plots.explorer.diagram_data import ExplorerOptions, build_explorer_data
from treelearn.plots.explorer.page import MAX_EMBEDDED_NODES, build_explorer_script
from treelearn.plots.report.amounts import serialize_campaign, serialize_value_columns
from treelearn.plots.report.column_summaries import build_column_summaries
from treelearn.plots.report.contents import ReportContents, ReportInputTable
from treelearn.plots.report.tree_data import JsonObject, serialize_tree, to_sparse_counts
from treelearn.rules.rule_list import RuleList
from treelearn.runtime.files import FilePath, write_atomically
from treelearn.training.metadata import TrainingMetadata

MAX_CURVE_POINTS = 100


def write_report(path: FilePath, model: TreeModel, metadata: TrainingMetadata, contents: ReportContents) -> None:
    """Render the report's template, and write the HTML atomically to `path`."""
    display, predictions, table, new_table = contents.display, contents.predictions, contents.table, contents.new_table
    target_index = model.resolve_target_class(contents.target_class)
    display_model = display.apply_names(model)
    class_names = display_model.schema.class_names
    display_names = dict(zip(model.schema.names, display_model.schema.names, strict=True))
    user_colors = display.resolve_colors(model)
    confusion = predictions.compute_confusion_matrix().to_numpy()
    is_training_data = are_proportional(_count_labeled_rows(model, table), model.tree.terminal_counts)
    threshold, cost_matrix = model.costs.threshold, model.costs.matrix
    training_row_total = format_row_total(model.tree.counts[0].sum(), metadata.unweighted_row_count)
    is_cross_validated = contents.dataset is not None
    model_predictions = score_rows(model, *table) if is_cross_validated else predictions
    model_confusion = model_predictions.compute_confusion_matrix().to_numpy()
    estimates = predictions if is_training_data else model_predictions
    drift_rows = _build_drift_rows(model, display_model, metadata, new_table, contents.weight_type) if new_table else []
    script_data = serialize_tree(display_model) | {
        "trainingRowTotal": training_row_total,
        "targetIndex": target_index,
        "intervals": _serialize_leaf_intervals(model),
        "classColors": [user_colors.get(index, VERMILLION) for index in range(len(class_names))],
        "curves": [_compute_curves(model_predictions, estimates, index) for index in range(len(class_names))],
        "diagram": _serialize_diagram(model, metadata, contents),
        "valueColumns": serialize_value_columns(model, display_names, metadata, contents),
        "campaign": serialize_campaign(model, display_names, contents),
        "changedNodes": {row["node"]: row["new_class_counts"] for row in drift_rows if row["changed"]},
        "hasClassWeights": bool(np.ptp(model.costs.class_weights)),
        "isTrainingData": bool(is_training_data),
        "isCrossValidated": is_cross_validated,
        "predictedCounts": model_confusion.sum(axis=0).tolist(),
        "actualCounts": model_confusion.sum(axis=1).tolist(),
        "truePositiveCounts": model_confusion.diagonal().tolist(),
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        format_percent=format_percent, format_count=format_count, to_sparse_counts=to_sparse_counts
    )
    html = environment.get_template("page.html").render(
        title=contents.title or f"{display_model.schema.target or 'Class'}: a decision tree",
        font=display.font,
        script_data=script_data,
        explorer_script=build_explorer_script(),
        class_names=class_names,
        target_index=target_index,
        is_target_rarest=contents.target_class is None and not threshold,
        majority_class=class_names[predictions.base_rates.argmax()],
        training_row_total=training_row_total,
        cost_matrix=cost_matrix,
        evaluation=Evaluation(predictions, model.schema.classes, target_index, cost_matrix),
        overridden_leaves=list(model.leaf_decisions),
        has_sample_weights=metadata.sample_weight_name is not None or table.sample_weight is not None,
        held_out=contents.held_out,
        is_training_data=is_training_data,
        is_cross_validated=is_cross_validated,
        keeps_forced_splits=contents.keeps_forced_splits,
        small_sample_note=format_small_sample_note(model, metadata),
        rare_class_note=predictions.format_rare_class_note(class_names),
        evaluation_basis=predictions.description,
        metrics=predictions.compute_metrics(),
        table_accuracy=model_confusion.trace() / model_confusion.sum(),
        confusion=confusion,
        most_confused_indices=(confusion - np.diag(confusion.diagonal())).argmax(axis=1),
        segments=drift_rows,
        new_row_total=_format_new_row_total(new_table) if new_table else None,
        rules=None
        if contents.rules is None
        else _build_rule_rows(contents.rules, model, display_names, class_names, table),
        columns=build_column_summaries(model, display_model, contents),
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(html, "utf-8")


def _count_labeled_rows(model: TreeModel, table: ReportInputTable) -> np.ndarray:
    """Count rows by terminal node and class, without the last column, which counts the unlabeled rows."""
    return RoutedRows(model, TableAdapter(table.X), table.y, table.sample_weight).count_classes()[:, :-1]


def _serialize_leaf_intervals(model: TreeModel) -> dict[int, list[list[float]]]:
    """Return the [lower, upper] bounds of each class's rate, by leaf index. Leaves without rows are omitted."""
    lower, upper = model.statistics.compute_intervals()
    bounds = np.stack([lower, upper], axis=-1).round(9)
    leaves = np.flatnonzero(model.tree.is_leaf & (model.statistics.weights > 0))
    return dict(zip(leaves.tolist(), bounds[leaves].tolist(), strict=True))


def _serialize_diagram(model: TreeModel, metadata: TrainingMetadata, contents: ReportContents) -> JsonObject | None:
    """Return the interactive diagram's data, or None if the tree is too large to embed.

    Like the outline, it has the training counts. It has no histograms, whose axis limits are values of single rows.
    """
    if len(model.tree.nodes) > MAX_EMBEDDED_NODES:
        return None
    target_class = contents.target_class
    if len(model.schema.classes) > len(PALETTE):  # Only a target class is certain to have a color.
        target_class = model.schema.classes[model.resolve_target_class(target_class)]
    options = ExplorerOptions(target_class=target_class, title="", display=contents.display)
    return build_explorer_data(model, metadata, X=None, y=None, sample_weight=None, options=options)


def _compute_curves(predictions: PredictionSet, estimates: PredictionSet, class_index: int) -> JsonObject:
    """Return a class's calibration bins, and the probability, threshold, fraction, precision and recall of each stop.

    The thresholds and fractions are those of the model's own `predictions`. The recall at each fraction is read from
    the gains curve of `estimates`, which may be cross-validated: the folds' trees have other thresholds.
    """
    thresholds, row_counts, positive_counts = predictions.count_by_probability(class_index)
    fractions, _ = predictions.compute_gains_curve(class_index)
    recalls = np.interp(fractions, *estimates.compute_gains_curve(class_index))
    precisions = np.minimum(recalls[1:] / fractions[1:] * positive_counts.sum() / row_counts.sum(), 1)
    points = np.column_stack([thresholds, round_thresholds(thresholds), fractions[1:], precisions, recalls[1:]])
    if len(points) > MAX_CURVE_POINTS:  # Subsample at equal L1 distances along the gains curve.
        distances = (fractions + recalls)[1:]
        points = points[np.unique(distances.searchsorted(np.linspace(0, distances[-1], MAX_CURVE_POINTS)))]
    return {
        "operatingPoints": points.tolist() if positive_counts.any() else [],
        "calibrationBins": estimates.compute_calibration_table(class_index).to_numpy().round(4).tolist(),
    }


def _format_new_row_total(table: ReportInputTable) -> str:
    weights = check_weights(1.0 if table.sample_weight is None else table.sample_weight, TableAdapter(table.X).n_rows)
    return format_row_total(weights.sum(), count_unweighted_rows(weights), "new rows")


def _build_drift_rows(
    model: TreeModel,
    display_model: TreeModel,
    metadata: TrainingMetadata,
    new_table: ReportInputTable,
    weight_type: str,
) -> list[dict[str, object]]:
    """Return one record per segment, with the changed segments first and then by descending row count."""
    segments = build_drift_table(model, metadata.weight_per_observation, *new_table, weight_type, None)
    new_class_counts = _count_labeled_rows(model, new_table)
    rules = format_node_reasons(display_model)
    rate_changes = apply_laplace_smoothing(new_class_counts, 0) - model.statistics.expected_rates
    return [
        {
            **segment,
            "rule": rules[node],
            "new_class_counts": to_sparse_counts(new_class_counts[node]),
            "most_increased_class": display_model.schema.class_names[rate_changes[node].argmax()],
            "node": node,
        }
        for node, segment in segments.sort_values(["changed", "rows"], ascending=False).to_dict("index").items()
    ]


def _build_rule_rows(
    rules: RuleList, model: TreeModel, display_names: dict[str, str], class_names: list[str], table: ReportInputTable
) -> list[dict[str, object]]:
    """Evaluate a rule list on `table`, and format its reachable rules with the display names."""
    # The report shows no interval for these rules, so any explicit weight type serves, and avoids inferring one.
    decision_list = rules.measure(*table, weight_type="sampling")._decision_list
    display = DisplayOptions(
        {name: display_names[name] for name in decision_list.schema.names if name in display_names}
    )
    features = display.apply_names(replace(model, schema=decision_list.schema)).schema.features
    return [
        {
            "text": rule.prefix_name(format_conjunction(rule.conditions, features) if rule.conditions else "otherwise"),
            "label": class_names[model.schema.get_class_index(rule.label)],
            "row_count": rule.counts.sum(),
            "correct_count": rule.counts[rule.decision],
        }
        for rule in decision_list.reachable_rules
    ]

"""Commands that evaluate a saved model, set its decision threshold and monitor it on new data."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from treelearn.cli import options
from treelearn.cli.options import ReadArguments
from treelearn.runtime.files import check_extension
from treelearn.runtime.progress import show_progress

if TYPE_CHECKING:
    from treelearn.estimators.base import BaseTreeClassifier

ModelOutputOption = Annotated[Path, Option("--output", "-o", help="The JSON file for the updated model.")]


def evaluate_model(
    model_path: options.ModelArgument,
    data_path: options.DataArgument,
    read_arguments: ReadArguments,
    target: options.TargetOverrideOption = None,
    target_class: options.TargetClassOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    as_json: options.JsonOption = False,
) -> None:
    """Evaluate a tree or rules on labeled data: accuracy, AUC, KS, log loss, cost, and tables by class and threshold.

    Example: treelearn evaluate model.json last_month.csv
    """
    from treelearn.cli import inputs, results, terminal
    from treelearn.data.weights import resolve_weight_type
    from treelearn.evaluation.summary import compute_evaluation

    saved = inputs.load_predictor(model_path)
    X, y, weights = inputs.read_model_rows(saved, data_path, target, read_arguments, weight_column)
    class_name = inputs.resolve_class_name(saved.model, target_class)
    weight_type = resolve_weight_type(weight_type, saved.metadata.weight_type)
    evaluation = compute_evaluation(saved.model, X, y, weights, weight_type, class_name, f"rows of {data_path}")
    if not as_json:
        print(evaluation)
        return
    terminal.print_json(
        {
            **results.serialize_scores(evaluation._predictions),
            "accuracy_interval": evaluation.accuracy_interval,
            "target_class": evaluation.target_class,
            "ks": None if math.isnan(evaluation.ks) else evaluation.ks,
            "cost": evaluation.cost,
            "baseline_cost": evaluation.baseline_cost,
            "baseline_cost_class": evaluation.baseline_cost_class,
            "per_class": evaluation.per_class.reset_index(),
            "thresholds": evaluation.thresholds,
        }
    )


def set_threshold(
    model_path: options.ModelArgument,
    read_arguments: ReadArguments,
    output_path: ModelOutputOption,
    data_path: options.OptionalDataArgument = None,
    probability: Annotated[float | None, Option(help="Predict --class if its probability is at least this.")] = None,
    fraction: Annotated[
        float | None, Option("--share", help="Or: flag at most this fraction of DATA, or of the training rows.")
    ] = None,
    cost_entries: Annotated[
        list[str] | None,
        Option("--cost", metavar="CLASS=COST", help="Or: a class's misclassification cost. Repeatable."),
    ] = None,
    target_class: options.TargetClassOption = None,
    weight_column: options.WeightOption = None,
) -> None:
    """Change the decision threshold without refitting the tree.

    Example: treelearn threshold model.json --class Yes --probability 0.3 -o high_recall.json
    """
    from treelearn.cli import inputs, terminal
    from treelearn.evaluation.decision_threshold import compute_flagged_fraction

    inputs.check_output_path(output_path, model_path, data_path)
    check_extension(output_path, "json")
    if sum(value is not None for value in (probability, fraction, cost_entries or None)) != 1:
        raise ValueError("Pass exactly one of --probability, --share and --cost.")
    saved = inputs.load_classifier(model_path)
    X = weights = None
    if data_path:
        X, _, weights = inputs.read_all_rows(saved, data_path, None, read_arguments, weight_column)
    class_names = saved.model.schema.class_names
    costs = inputs.parse_costs(cost_entries or [], class_names)
    estimator: BaseTreeClassifier = inputs.to_estimator(saved, model_path)
    class_name = inputs.resolve_class_name(saved.model, target_class)
    estimator = estimator.with_threshold(
        probability, class_name, costs=costs or None, share=fraction, X=X, sample_weight=weights
    )
    estimator.save(output_path)
    model = estimator.model_
    class_index = model.resolve_target_class(class_name)
    flagged_fraction = compute_flagged_fraction(model, class_index, X, weights)
    condition = "" if estimator.threshold_ is None else f" at a probability of {estimator.threshold_:.4g} or more"
    scope = f"{flagged_fraction:.1%} of {data_path or 'its training rows'}"
    terminal.print_notes([f"Saved {output_path}. It predicts {class_names[class_index]}{condition}, for {scope}."])


def compare_segments(
    model_path: options.ModelArgument,
    data_path: options.DataArgument,
    read_arguments: ReadArguments,
    target: options.TargetOverrideOption = None,
    target_class: options.TargetClassOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    output_path: options.TableOutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Compare each leaf's or rule's training rows with new data, with or without labels, and flag drift.

    Example: treelearn segments model.json next_month.csv
    """
    import pyarrow as pa

    from treelearn.cli import inputs, terminal
    from treelearn.data.weights import count_unweighted_rows, resolve_weight_type
    from treelearn.evaluation.drift import build_drift_table
    from treelearn.evaluation.metrics import format_row_total
    from treelearn.io.writers import check_table_extension, write_table

    inputs.check_output_path(output_path, model_path, data_path)
    check_table_extension(output_path)
    saved = inputs.load_predictor(model_path)
    X, y, weights = inputs.read_all_rows(saved, data_path, target, read_arguments, weight_column)
    class_name = inputs.resolve_class_name(saved.model, target_class)
    weight_type = resolve_weight_type(weight_type, saved.metadata.weight_type)
    table = build_drift_table(
        saved.model, saved.metadata.weight_per_observation, X, y, weights, weight_type, class_name
    ).reset_index()
    if output_path:
        write_table([pa.Table.from_pandas(table)], output_path)
    elif as_json:
        terminal.print_json(table)
    else:
        statistics = table.drop(columns=["rule", "rate_class", "changed"]).dropna(axis=1, how="all")
        terminal.print_table(statistics.assign(rule=table["rule"]))
    note = (
        f"{table['changed'].sum():,} of {len(table):,} segments have changed significantly. "
        f"The PSI is {table['psi'].sum():.3f}. Rates are of the class {table['rate_class'][0]}."
    )
    if weights is not None:
        note += f" The table has {format_row_total(weights.sum(), count_unweighted_rows(weights.to_numpy()))}."
    if table["rate"].isna().all():
        note += " The table has no labels, so only row fractions are compared."
    terminal.print_notes([note])


def refresh_model(
    model_path: options.ModelArgument,
    data_path: options.DataArgument,
    read_arguments: ReadArguments,
    output_path: ModelOutputOption,
    target: options.TargetOverrideOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
) -> None:
    """Keep the splits, and re-estimate the class probabilities from new labeled data.

    Example: treelearn refresh model.json last_month.csv -o refreshed.json
    """
    from treelearn.cli import inputs, terminal

    inputs.check_output_path(output_path, model_path, data_path)
    check_extension(output_path, "json")
    saved = inputs.load_classifier(model_path)
    estimator: BaseTreeClassifier = inputs.to_estimator(saved, model_path)
    X, y, weights = inputs.read_model_rows(saved, data_path, target, read_arguments, weight_column)
    estimator = estimator.refresh(X, y, weights, weight_type=weight_type)
    estimator.save(output_path)
    tree = estimator.model_.tree
    note = f"Saved {output_path}."
    if n_empty_leaves := (tree.is_leaf & ~tree.counts.any(axis=1)).sum():
        note += f" {n_empty_leaves:,} of {tree.n_leaves:,} leaves received no rows, and use their parent's prediction."
    terminal.print_notes([note])


def measure_stability(
    model_path: options.ModelArgument,
    data_path: options.DataArgument,
    read_arguments: ReadArguments,
    n_resamples: Annotated[int, Option("--resamples", help="The number of bootstrap samples.")] = 30,
    target: options.TargetOverrideOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    group_column: options.GroupOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Refit the model on bootstrap samples of its training data, and show how stable its splits and predictions are.

    Example: treelearn stability model.json customers.csv
    """
    from treelearn.cli import inputs, terminal
    from treelearn.io.type_inference import resolve_name

    saved = inputs.load_classifier(model_path)
    X, y, weights = inputs.read_model_rows(saved, data_path, target, read_arguments, weight_column)
    with show_progress("Resampling"):
        groups = group_column and resolve_name(group_column, list(X.columns))
        estimator: BaseTreeClassifier = inputs.to_estimator(saved, model_path)
        result = estimator.stability(X, y, weights, groups, n_resamples, weight_type=weight_type)
    if as_json:
        tables = {"columns": result.columns.reset_index(), "thresholds": result.thresholds.reset_index()}
        terminal.print_json({**vars(result), **tables, "class_agreement": result.class_agreement.rename(str).to_dict()})
    else:
        print(result)

"""The ``treelearn fit`` command."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from treelearn.cli import options
from treelearn.cli.options import ReadArguments, drop_unset
from treelearn.runtime.files import check_extension
from treelearn.runtime.progress import show_progress

if TYPE_CHECKING:
    from treelearn.estimators.base import BaseTreeClassifier

TrainingOption = functools.partial(Option, rich_help_panel="Training")


def fit_tree(
    context: Context,
    data_path: options.DataArgument,
    target: options.TargetOption,
    read_arguments: ReadArguments,
    output_path: Annotated[Path | None, Option("--output", "-o", help="Save the model to this JSON file.")] = None,
    excluded_columns: options.IgnoreOption = None,
    categorical_columns: options.CategoricalOption = None,
    numeric_columns: options.NumericOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    group_column: options.GroupOption = None,
    score: Annotated[bool, Option(help="Cross-validate.")] = True,
    p_values: options.PValuesOption = False,
    as_json: options.JsonOption = False,
    scheduler: options.SchedulerOption = None,
    learner: Annotated[str, TrainingOption(help="tree, c45, id3 or chaid.")] = "tree",
    max_leaf_nodes: Annotated[int | None, TrainingOption("--max-leaves", help="Maximum number of leaves.")] = None,
    max_depth: Annotated[int | None, TrainingOption(help="Maximum depth of the tree.")] = None,
    max_terms: Annotated[int | None, TrainingOption(help="Maximum number of columns in an oblique split.")] = None,
    min_samples_leaf: Annotated[int | None, TrainingOption("--min-rows", help="Minimum rows per leaf.")] = None,
    min_samples_split: Annotated[int | None, TrainingOption(help="Minimum rows in a node that is split.")] = None,
    min_impurity_decrease: Annotated[
        float | None, TrainingOption(help="Minimum decrease in impurity, times the node's fraction of the rows.")
    ] = None,
    criterion: Annotated[str | None, TrainingOption(help="entropy, gain_ratio or gini.")] = None,
    discretizer: Annotated[
        str | None, TrainingOption(help="binary, mdlp, chimerge, modl, ...; or a .json file of saved bins.")
    ] = None,
    discretize: Annotated[str | None, TrainingOption(help="local or global.")] = None,
    pruning: Annotated[
        str | None, TrainingOption(help="auto, significance, pessimistic, cost_complexity or none.")
    ] = None,
    significance: Annotated[
        float | None,
        TrainingOption(help="With --pruning significance or CHAID, the level of each split's test. Default: 0.05."),
    ] = None,
    merge_significance: Annotated[
        float | None, TrainingOption(help="CHAID merges categories whose p-value exceeds this. Default: 0.05.")
    ] = None,
    statistic: Annotated[str | None, TrainingOption(help="CHAID's statistic: pearson or likelihood_ratio.")] = None,
    n_intervals: Annotated[
        int | None, TrainingOption(help="CHAID's intervals per numeric column. Default: 10.")
    ] = None,
    smoothing: Annotated[str | None, TrainingOption(help="laplace, hierarchical or none.")] = None,
    first_split: Annotated[str | None, TrainingOption(help="The column that the root must split on.")] = None,
    forced_splits_path: Annotated[
        Path | None, TrainingOption("--steering", help="A TOML file of forced splits and leaves.")
    ] = None,
    cost_entries: Annotated[
        list[str] | None,
        TrainingOption(
            "--cost", metavar="CLASS=COST", help="A class's misclassification cost, as in Yes=5. Repeatable."
        ),
    ] = None,
) -> None:
    """Fit a tree. Prints the inferred column types, the tree, and its cross-validated scores.

    DATA may also be a directory or a quoted glob pattern of Parquet or CSV files, which Dask reads in partitions.

    Example: treelearn fit customers.csv --target Churn -o model.json
    """
    from treelearn.cli import inputs, results, terminal
    from treelearn.estimators.validated_fit import fit_and_validate
    from treelearn.evaluation.cross_validation import format_small_sample_note
    from treelearn.io.batch_stream import ReadOptions
    from treelearn.io.file_discovery import is_multi_file_path
    from treelearn.io.labeled_table import has_name
    from treelearn.io.type_inference import resolve_name

    inputs.check_output_path(output_path, data_path, forced_splits_path)
    check_extension(output_path, "json")
    if (
        weight_type == "sampling" and not weight_column
    ):  # "frequency" also declares that duplicate rows are independent.
        raise ValueError("--weight-type sampling requires --weight.")
    parameters = drop_unset(
        max_leaf_nodes=max_leaf_nodes,
        max_depth=max_depth,
        max_terms=max_terms,
        min_samples_leaf=min_samples_leaf,
        min_samples_split=min_samples_split,
        min_impurity_decrease=min_impurity_decrease,
        criterion=criterion,
        discretizer=discretizer,
        discretize=discretize,
        pruning=pruning,
        significance=significance,
        merge_significance=merge_significance,
        statistic=statistic,
        n_intervals=n_intervals,
        smoothing=smoothing,
        first_split=first_split,
        weight_type=weight_type,
        steering=_read_forced_splits(forced_splits_path) if forced_splits_path else None,
    )
    estimator = _create_estimator(learner, parameters)
    if discretizer and discretizer.lower().endswith(".json"):
        inputs.check_output_path(output_path, discretizer)
        estimator.set_params(discretizer=inputs.load_discretizer(Path(discretizer)))
    # Excluded columns are still read, as unparsed text, because one of them may be the group key for validation.
    text_columns = [name for name in excluded_columns or () if not (weight_column and has_name(name, [weight_column]))]
    read_arguments["text_columns"] = [*read_arguments.get("text_columns", ()), *text_columns]
    read_options = ReadOptions(**read_arguments, numeric_columns=numeric_columns or ())
    if scheduler or is_multi_file_path(data_path):
        from treelearn.distributed.files import connect_client, read_labeled_partitions

        context.with_resource(connect_client(scheduler))
        (X, y, weights), notes = read_labeled_partitions(data_path, target, read_options, weight_column)
    else:
        X, y, weights = inputs.read_labeled_rows(data_path, target, read_options, weight_column)
        notes = list(dict.fromkeys(read_options.notes))
    names = list(X.columns) if weights is None else [*X.columns, str(weights.name)]
    excluded_columns = [resolve_name(name, names) for name in excluded_columns or ()]
    excluded_columns = [name for name in excluded_columns if name in X.columns]  # The weights are no feature anyway.
    features = X.drop(columns=excluded_columns) if excluded_columns else X
    categorical_columns, y = inputs.resolve_categorical(categorical_columns, features, y)
    estimator.set_params(
        categorical_features=categorical_columns or None,
        numeric_features=inputs.resolve_columns(numeric_columns, features) or None,
    )
    if first_split:
        estimator.set_params(first_split=resolve_name(first_split, list(features.columns)))
    if cost_entries:
        estimator.set_params(costs=inputs.parse_costs(cost_entries, list(map(str, y.drop_duplicates()))))

    with show_progress("Fitting"), inputs.stop_on_row_counters():
        validation = fit_and_validate(
            estimator,
            X,
            y,
            weights,
            group_column=resolve_name(group_column, list(X.columns)) if group_column else None,
            excluded_columns=excluded_columns,
            cross_validate=score,
            output_path=output_path,
        )
    if key := validation.excluded_group_key:
        notes.append(f"{key!r} is excluded, but identifies small groups of rows. Validation keeps each in one fold.")
    if note := format_small_sample_note(estimator.model_, estimator._metadata):
        notes.append(note)
    if validation.cv_error:
        notes.append(f"Cross-validation was skipped. {validation.cv_error}")
    notes += validation.leakage_notes
    results.print_fit_summary(estimator, features, notes, validation.cv_predictions, as_json, p_values)
    if output_path:
        terminal.print_notes([f"Saved {output_path}."])


def _read_forced_splits(path: Path) -> dict[str, object]:
    import tomllib

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML in UTF-8: {error}") from None


def _create_estimator(learner: str, parameters: dict[str, object]) -> BaseTreeClassifier:
    import treelearn
    from treelearn.data.validation import check_choice

    class_names = {"tree": "TreeClassifier", "c45": "C45Classifier", "id3": "ID3Classifier", "chaid": "CHAIDClassifier"}
    check_choice("--learner", learner := learner.lower().replace(".", ""), class_names)
    estimator: BaseTreeClassifier = getattr(treelearn, class_names[learner])()
    if unsupported := parameters.keys() - estimator.get_params().keys():
        raise ValueError(f"The {learner} learner has no option --{min(unsupported).replace('_', '-')}.")
    estimator.set_params(
        **{name: None if value == "none" and name != "first_split" else value for name, value in parameters.items()}
    )
    if "significance" in parameters and estimator.get_params().get("pruning", "significance") != "significance":
        raise ValueError("--significance has no effect without --pruning significance.")
    estimator._build_config()  # Validates the parameters before a possibly large file is read.
    return estimator

"""Commands that list, search for and parse rules, or fit a surrogate tree."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from treelearn.cli import options
from treelearn.cli.options import ReadArguments, drop_unset
from treelearn.runtime.files import check_extension, write_atomically
from treelearn.runtime.progress import show_progress

if TYPE_CHECKING:
    import pandas as pd

    from treelearn.data.schema import Schema
    from treelearn.rules.rule_list import RuleList

RulesOutputOption = Annotated[
    Path | None,
    Option("--output", "-o", help="A .json file for scoring, a .rules file for editing, or a table such as .csv."),
]


def list_rules(
    model_path: options.ModelArgument,
    read_arguments: ReadArguments,
    data_path: options.OptionalDataArgument = None,
    target_class: Annotated[str | None, Option("--class", help="List only the rules for this class.")] = None,
    sort_key: Annotated[
        str | None, Option("--sort", help="Sort in descending order of rows, confidence, probability or lift.")
    ] = None,
    simplify: Annotated[
        bool, Option("--simplify", help="Simplify to a short decision list; DATA must be the training data.")
    ] = False,
    target: options.TargetOverrideOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    output_path: RulesOutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the rules of a tree or of a saved rule list. With DATA, evaluate them on its rows.

    Example: treelearn rules model.json --class Yes --sort lift
    """
    from treelearn.cli import inputs, terminal
    from treelearn.data.weights import count_unweighted_rows
    from treelearn.evaluation.metrics import format_row_total
    from treelearn.io.batch_stream import ReadOptions
    from treelearn.model.predictor import TreeModel
    from treelearn.rules.leaf_rules import extract_leaf_rules
    from treelearn.rules.rule_list import RuleList

    _check_rules_output(output_path, model_path, data_path)
    model, metadata = inputs.load_predictor(model_path)
    if simplify and (not data_path or target_class or sort_key or weight_column or not isinstance(model, TreeModel)):
        raise ValueError(
            "--simplify requires a tree and DATA, and cannot be combined with --class, --sort or --weight."
        )
    rules: RuleList
    total_weight, row_count = 0.0, None
    if isinstance(model, TreeModel):
        rules = extract_leaf_rules(model, None, metadata.weight_type)
        total_weight, row_count = model.tree.counts[0].sum(), metadata.unweighted_row_count
    else:
        rules = RuleList(model)
    if target_class:
        rules = rules.for_class(inputs.resolve_class_name(model, target_class))
    if data_path:
        read_options = ReadOptions(**read_arguments, schema=model.schema)
        X, y, weights = inputs.read_labeled_rows(data_path, target, read_options, weight_column)
        terminal.print_notes(read_options.notes)
        row_count = None
        if weights is not None:
            total_weight, row_count = weights.sum(), count_unweighted_rows(weights.to_numpy())
        rules = rules.simplify(X, y) if simplify else rules.measure(X, y, weights, weight_type=weight_type)  # type: ignore[attr-defined]
    _output_rules(rules.sort(sort_key) if sort_key else rules, output_path, as_json, ["lift_class", "lift"])
    if row_count:
        terminal.print_notes([f"The counts are of {format_row_total(total_weight, row_count)}."])


def find_rules(
    data_path: options.DataArgument,
    target: options.TargetOption,
    read_arguments: ReadArguments,
    target_class: options.TargetClassOption = None,
    min_precision: Annotated[float | None, Option(help="Minimum precision of a rule; by default 0.9.")] = None,
    min_coverage: Annotated[
        float | None, Option(help="Minimum fraction of rows per rule; by default 5% of the class's, and at most 0.01.")
    ] = None,
    max_conditions: Annotated[int | None, Option(help="Maximum number of conditions per rule; by default 3.")] = None,
    bins_path: Annotated[
        Path | None, Option("--discretizer", help="A .json file of saved bins, whose cuts and groups the rules use.")
    ] = None,
    excluded_columns: options.IgnoreOption = None,
    categorical_columns: options.CategoricalOption = None,
    numeric_columns: options.NumericOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    group_column: options.GroupOption = None,
    output_path: RulesOutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Search for short, high-precision rules for one class.

    Example: treelearn find-rules loans.csv --target BAD --class 1 --min-precision 0.9 -o policy.rules
    """
    import treelearn
    from treelearn.cli import inputs, terminal
    from treelearn.io.batch_stream import ReadOptions
    from treelearn.io.type_inference import resolve_name

    _check_rules_output(output_path, data_path, bins_path)
    read_options = ReadOptions(
        **read_arguments, excluded_columns=excluded_columns or (), numeric_columns=numeric_columns or ()
    )
    X, y, weights = inputs.read_labeled_rows(data_path, target, read_options, weight_column)
    categorical_columns, y = inputs.resolve_categorical(categorical_columns, X, y)
    with show_progress("Searching"), inputs.stop_on_row_counters():
        rules = treelearn.find_rules(
            X,
            y,
            target_class and resolve_name(target_class, list(map(str, y.drop_duplicates())), "class"),
            **drop_unset(min_precision=min_precision, min_coverage=min_coverage, max_conditions=max_conditions),
            discretizer=inputs.load_discretizer(bins_path) if bins_path else None,
            sample_weight=weights,
            weight_type=weight_type,
            groups=group_column and resolve_name(group_column, list(X.columns)),
            categorical_features=categorical_columns,
            numeric_features=inputs.resolve_columns(numeric_columns, X),
        )
    terminal.print_notes(read_options.notes)
    _output_rules(rules, output_path, as_json, ["running_precision", "running_recall", "expected_precision"])


def read_rules(
    rules_path: Annotated[Path, Argument(metavar="RULES", help="A text file with one rule per line.")],
    data_path: options.DataArgument,
    target: options.TargetOption,
    read_arguments: ReadArguments,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    output_path: RulesOutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Parse manually written or edited rules, and evaluate them on a table.

    Example: treelearn read-rules policy.rules loans.csv --target BAD -o policy.json
    """
    import treelearn
    from treelearn.cli import inputs, terminal
    from treelearn.io.batch_stream import ReadOptions

    _check_rules_output(output_path, rules_path, data_path)
    read_options = ReadOptions(**read_arguments)
    X, y, weights = inputs.read_labeled_rows(data_path, target, read_options, weight_column)
    terminal.print_notes(read_options.notes)
    rules = treelearn.read_rules(rules_path, X, y, weights, weight_type=weight_type)
    _output_rules(rules, output_path, as_json, ["running_precision", "running_recall"])


def measure_overlap(
    model_path: Annotated[Path, Argument(metavar="RULES", help="A saved rule list.")],
    data_path: options.DataArgument,
    read_arguments: ReadArguments,
    weight_column: options.WeightOption = None,
    output_path: options.TableOutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Count the rows that each rule matches, decides and shares with other rules. DATA needs no labels.

    Example: treelearn overlap policy.json loans.csv
    """
    import pyarrow as pa

    from treelearn.cli import inputs, terminal
    from treelearn.io.writers import check_table_extension, write_table
    from treelearn.model.decision_list import DecisionList
    from treelearn.model.formatting import format_count
    from treelearn.rules.rule_list import RuleList

    inputs.check_output_path(output_path, model_path, data_path)
    check_table_extension(output_path)
    if model_path.suffix.lower() == ".rules":
        raise ValueError(f"{model_path} is rule text. Convert it with treelearn read-rules and -o rules.json first.")
    saved = inputs.load_predictor(model_path)
    if not isinstance(saved.model, DecisionList):
        raise ValueError(f"{model_path} contains a tree, whose leaves do not overlap. Pass a saved rule list.")
    X, _, weights = inputs.read_all_rows(saved, data_path, None, read_arguments, weight_column)
    table = RuleList(saved.model).compute_overlap(X, weights)
    texts = [
        "; ".join(f"#{number}: {format_count(count)}" for number, count in row.items()) for row in table["overlaps"]
    ]
    if output_path:
        write_table([pa.Table.from_pandas(table.assign(overlaps=texts).reset_index())], output_path)
    elif as_json:
        terminal.print_json(table.reset_index())
    else:
        terminal.print_table(table.assign(overlaps=texts), include_index=True)
    terminal.print_notes(
        f"Rule {number} can never fire, because the rules before it match every row that it matches."
        for number, can_fire in table["can_fire"].items()
        if not can_fire
    )


def fit_surrogate(
    data_path: options.DataArgument,
    score_columns: Annotated[
        list[str],
        Option(
            "--scores", help="A column of the black box's probabilities: one per class, or one for a binary target."
        ),
    ],
    read_arguments: ReadArguments,
    excluded_columns: options.IgnoreOption = None,
    allowed_columns: Annotated[
        list[str] | None,
        Option("--allow", help="A real input of the black box, exempt from the leakage check. Repeatable."),
    ] = None,
    max_leaf_nodes: Annotated[int, Option("--max-leaves", help="Maximum number of leaves.")] = 16,
    max_terms: Annotated[int, Option(help="Maximum number of columns in an oblique split.")] = 1,
    output_path: Annotated[Path | None, Option("--output", "-o", help="Save the model to this JSON file.")] = None,
) -> None:
    """Fit a surrogate tree to a black-box model, from a table that it has scored. Exclude true labels with --ignore.

    Example: treelearn surrogate scored.csv --scores risk --ignore BAD -o model.json
    """
    import treelearn
    from treelearn.cli import inputs, terminal
    from treelearn.io.batch_stream import ReadOptions
    from treelearn.io.reader import read_frame

    inputs.check_output_path(output_path, data_path)
    check_extension(output_path, "json")
    read_options = ReadOptions(
        **read_arguments, expected_columns=score_columns, excluded_columns=excluded_columns or ()
    )
    with show_progress("Fitting"):
        table = read_frame(data_path, read_options)
        probabilities = table[inputs.resolve_columns(score_columns, table)]
        X = table.drop(columns=probabilities.columns)
        allowed_columns = inputs.resolve_columns(allowed_columns, X)
        estimator = treelearn.surrogate(
            lambda _: probabilities, X, n_extra_rows=0, max_leaf_nodes=max_leaf_nodes, max_terms=max_terms
        )
        _check_surrogate_inputs(estimator.model_.schema, X, probabilities, allowed_columns)
    print(estimator.to_text())
    print(f"\nIt agrees with the black box on {estimator.fidelity_:.1%} of held-out rows.")
    if output_path:
        estimator.save(output_path)
        read_options.notes.append(f"Saved {output_path}.")
    terminal.print_notes(read_options.notes)


def _check_surrogate_inputs(
    schema: Schema, X: pd.DataFrame, probabilities: pd.DataFrame, allowed_columns: list[str]
) -> None:
    """Raise ValueError if a column of `X`, other than `allowed_columns`, looks like a label or a black-box output."""
    import numpy as np

    from treelearn.data.dataset import encode_labeled_dataset
    from treelearn.data.schema import format_values
    from treelearn.evaluation.leakage import find_label_columns, format_column_options

    scores = probabilities.astype(float)
    decisions = (scores.iloc[:, 0] > 0.5).astype(int) if scores.shape[1] == 1 else scores.idxmax(axis=1)
    dataset = encode_labeled_dataset(X, decisions, None, schema, list(range(len(schema.columns))))
    class_scores = np.column_stack([1 - scores, scores]) if scores.shape[1] == 1 else scores.to_numpy()
    if names := [name for name in find_label_columns(dataset, class_scores) if name not in allowed_columns]:
        raise ValueError(
            f"Possible target leakage: the black box's scores closely match {format_values(names)}. "
            f"Pass {format_column_options('--allow', names)} to keep real inputs of the black box. "
            f"To exclude true labels and outputs of the black box, pass {format_column_options('--ignore', names)}"
        )


def _check_rules_output(path: Path | None, *input_paths: str | Path | None) -> None:
    """Raise an error, before any work is done, if `_output_rules` cannot write `path`."""
    from treelearn.cli import inputs
    from treelearn.data.validation import check_choice
    from treelearn.io.writers import OUTPUT_EXTENSIONS

    inputs.check_output_path(path, *input_paths)
    if path:
        check_choice("The output file extension", path.suffix.lower(), (".json", ".rules", *OUTPUT_EXTENSIONS))


def _output_rules(rules: RuleList, path: Path | None, as_json: bool, extra_columns: list[str]) -> None:
    """Write `rules` in the format of the extension of `path`, or print them. A printed table adds `extra_columns`."""
    import pyarrow as pa

    from treelearn.cli import terminal
    from treelearn.io.writers import write_table

    frame = rules.to_frame().reset_index()
    if path and path.suffix.lower() == ".json":
        rules.save(path)
    elif path and path.suffix.lower() == ".rules":
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(f"{rules}\n", "utf-8")
    elif path:
        write_table([pa.Table.from_pandas(frame)], path)
    elif as_json:
        terminal.print_json(frame)
    else:
        columns = list(frame.loc[:, :"class"])
        if "expected_rate" in frame:
            columns += ["probability", "rows", "lift_class", "expected_rate", "lift"]
        else:
            columns += ["probability", "rows", "confidence", *extra_columns]
        terminal.print_table(frame[columns])

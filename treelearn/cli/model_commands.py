"""Commands that apply, explain or export a saved model."""

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from treelearn.cli import campaign_commands, options
from treelearn.cli.options import ReadArguments, drop_unset
from treelearn.runtime.files import EXTENSIONS_BY_FORMAT, check_extension, write_atomically
from treelearn.runtime.progress import show_progress

EXPORT_FORMATS = ("sql", "python", "pmml", "onnx", "dot", "text")
FORMAT_BY_EXTENSION = {extension: name for name in EXPORT_FORMATS for extension in EXTENSIONS_BY_FORMAT[name]}
FORMAT_BY_EXTENSION[".xlsx"] = "xlsx"


def predict_rows(
    context: Context,
    model_path: options.ModelArgument,
    data_path: options.DataArgument,
    read_arguments: ReadArguments,
    output_path: options.TableOutputOption = None,
    include_reason: Annotated[bool, Option("--reason", help="Add the rule that determined each prediction.")] = False,
    include_node: Annotated[bool, Option("--node/--no-node", help="Add each row's node as the last column.")] = True,
    top_k: Annotated[
        int | None, Option("--top", min=1, help="Write only this many rows, with the highest expected rate of --class.")
    ] = None,
    target_class: options.TargetClassOption = None,
    value: Annotated[
        str | None, Option(metavar="COLUMN|NUMBER", help="For --top: rank by the expected rate times this value.")
    ] = None,
    weight_column: Annotated[
        str | None, Option("--weight", help="For --top: a column with the number of contacts that each row represents.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines instead of CSV.")] = False,
    scheduler: options.SchedulerOption = None,
) -> None:
    """Append the predicted class, probabilities and node to a table of any size, or to a directory or glob of files.

    Example: treelearn predict model.json new.csv -o scored.csv --reason
    """
    from treelearn.cli import inputs, terminal
    from treelearn.evaluation.streaming import RankingConfig, collect_top_rows, predict_files
    from treelearn.evaluation.top_rows import TopRowSelector
    from treelearn.io.batch_stream import ReadOptions
    from treelearn.io.writers import check_table_extension, write_table

    inputs.check_output_path(output_path, model_path, data_path)
    is_workbook = check_table_extension(output_path) == ".xlsx"
    model = inputs.load_tree_or_rules(model_path)
    class_index = model.resolve_target_class(inputs.resolve_class_name(model, target_class))
    if target_class and not top_k:
        raise ValueError("--class only selects the rows for --top. To change the predictions, use treelearn threshold.")
    if (value or weight_column) and not top_k:
        raise ValueError("--value and --weight only select the rows for --top. Pass --top too.")
    client = None
    if scheduler:
        from treelearn.distributed.files import connect_client

        client = context.with_resource(connect_client(scheduler))
    read_options = ReadOptions(**read_arguments)
    row_value = campaign_commands.parse_value(value) if value else None
    ranking = RankingConfig(class_index=class_index, value=row_value, weight_column=weight_column) if top_k else None
    scored_batches = predict_files(model, data_path, read_options, include_reason, client, ranking, is_workbook)
    selection_notes: list[str] = []
    prints_to_terminal = output_path is None and sys.stdout.isatty()
    with contextlib.nullcontext() if prints_to_terminal else show_progress("Scoring"):
        if top_k:
            selector = TopRowSelector(model, class_index, top_k)
            batches = iter([collect_top_rows(scored_batches, selector)])
            selection_notes = selector.format_notes()
        else:
            batches = (batch.table for batch in scored_batches)
        if not include_node:
            batches = (batch.remove_column(batch.num_columns - 1) for batch in batches)
        write_table(batches, output_path, as_json)
    terminal.print_notes([*read_options.notes, *selection_notes])


def explain_prediction(
    model_path: options.ModelArgument,
    read_arguments: ReadArguments,
    data_path: options.OptionalDataArgument = None,
    row_number: Annotated[int | None, Option("--row", min=1, help="The 1-based number of a row of DATA.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="COLUMN=VALUE", help="Set one value of the row. Repeatable.")
    ] = None,
    target_class: options.TargetClassOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show the decision path or the rule of one row, and the smallest change that alters its prediction.

    Example: treelearn explain model.json customers.csv --row 17
    """
    from treelearn.cli import inputs, terminal
    from treelearn.rules.explanation import explain_row

    model = inputs.load_tree_or_rules(model_path)
    if not data_path and not assignments:
        raise ValueError("Pass DATA and --row, or the row's values with --set COLUMN=VALUE.")
    row = inputs.read_single_row(model, data_path, row_number, assignments or [], read_arguments)
    explanation = explain_row(model, row, inputs.resolve_class_name(model, target_class))
    if as_json:
        counterfactual = explanation.flip._asdict() if explanation.flip else None
        terminal.print_json({**vars(explanation), "steps": explanation.to_frame(), "flip": counterfactual})
    else:
        print(explanation)


def export_model(
    model_path: options.ModelArgument,
    read_arguments: ReadArguments,
    data_path: Annotated[
        str | None, Argument(metavar="[DATA]", help="For xlsx: the rows to count, and the source of the call list.")
    ] = None,
    output_format: Annotated[
        str | None,
        Option(
            "--to",
            "--format",
            help="sql, python, pmml, onnx, dot, text or xlsx. By default from -o's extension, or sql.",
        ),
    ] = None,
    dialect: Annotated[
        str | None, Option(help="duckdb (the default), sqlite, postgres, mysql, bigquery, snowflake, spark or tsql.")
    ] = None,
    table: Annotated[str | None, Option(help="The table that the SQL query scores; by default, data.")] = None,
    keep: Annotated[list[str] | None, Option(help="A column that the SQL query also selects. Repeatable.")] = None,
    exact_names: Annotated[
        bool, Option("--exact-names", help="For Snowflake: the table was created with quoted identifiers.")
    ] = False,
    include_node: Annotated[
        bool, Option("--node/--no-node", help="Add each row's node as the last SQL column.")
    ] = True,
    target_class: Annotated[
        str | None, Option("--class", help="For text and xlsx: the class to show at every leaf.")
    ] = None,
    p_values: options.PValuesOption = False,
    value: campaign_commands.ValueOption = None,
    contact_cost: campaign_commands.ContactCostOption = None,
    success_rate: campaign_commands.SuccessRateOption = 1.0,
    top_k: Annotated[int | None, Option("--top", min=1, help="For xlsx: the number of rows in the call list.")] = None,
    target: options.TargetOverrideOption = None,
    weight_column: options.WeightOption = None,
    output_path: Annotated[Path | None, Option("--output", "-o", help="The file to write.")] = None,
) -> None:
    """Export a tree, rules or bins as SQL, Python, PMML, ONNX, DOT or text, or a tree as an Excel workbook.

    Example: treelearn export model.json --to sql --dialect postgres --table customers
    """
    from treelearn.cli import inputs
    from treelearn.data.validation import check_choice
    from treelearn.serialization.load import SavedDiscretizer, SavedModel, read_model_file

    inputs.check_output_path(output_path, model_path, data_path)
    extension = output_path.suffix.lower() if output_path else ""
    output_format = (output_format or FORMAT_BY_EXTENSION.get(extension, "sql")).lower()
    if output_format in ("onnx", "xlsx") and not output_path:
        raise ValueError(f"{output_format.upper()} is a binary format. Specify an output file with -o.")
    saved = read_model_file(model_path)
    if p_values and not (isinstance(saved, SavedModel) and output_format in ("text", "dot")):
        raise ValueError("--p-values applies only to a tree, with --to text or --to dot.")
    if output_path and output_format == "xlsx":
        from treelearn.plots.workbook import CampaignConfig, write_workbook

        if not isinstance(saved, SavedModel):
            raise ValueError(f"A workbook describes a tree, and {model_path} contains none. Use --to text.")
        X, y, weights = campaign_commands.read_campaign_rows(
            saved, data_path, target, read_arguments, weight_column, value
        )
        config = CampaignConfig(
            value=campaign_commands.resolve_value(value, X) if value else None,
            contact_cost=contact_cost,
            success_rate=success_rate,
            top=top_k,
            data_path=data_path,
        )
        X = None if X is None else X.set_axis(X.index + 1)  # The call list's row numbers are those of --row.
        write_workbook(
            saved.model,
            saved.metadata,
            output_path,
            X,
            y,
            weights,
            inputs.resolve_class_name(saved.model, target_class),
            config,
        )
        return
    if data_path or value or contact_cost is not None or success_rate != 1 or top_k or target or weight_column:
        raise ValueError("DATA and the campaign's options apply only to a workbook. Pass -o with a .xlsx file.")
    estimator = inputs.to_estimator(saved, model_path)
    sql_options = drop_unset(table=table, dialect=dialect, keep=keep, exact_names=exact_names)
    exporters: dict[str, Callable[[], Any]] = {
        "sql": lambda: estimator.to_sql(**sql_options),
        "python": estimator.to_python,
        "pmml": estimator.to_pmml,
    }
    if isinstance(saved, SavedDiscretizer):
        exporters["text"] = lambda: estimator.summary().to_string()
    else:
        sql_options["node"] = include_node
        exporters |= {"onnx": estimator.to_onnx, "text": estimator.__str__}
    if isinstance(saved, SavedModel):
        class_name = inputs.resolve_class_name(saved.model, target_class)
        exporters |= {
            "dot": lambda: estimator.to_dot(p_values=p_values),
            "text": lambda: estimator.to_text(target_class=class_name, p_values=p_values),
        }
    check_choice("--to", output_format, exporters)
    check_extension(output_path, output_format)
    content = exporters[output_format]()
    if output_path:
        with write_atomically(output_path) as temporary_path:
            temporary_path.write_bytes(content if output_format == "onnx" else (content.rstrip("\n") + "\n").encode())
    else:
        print(content.rstrip("\n"))

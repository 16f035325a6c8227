"""The ``treelearn rank`` command."""

from typing import Annotated

from typer import Option

from treelearn.cli import options
from treelearn.cli.options import ReadArguments, drop_unset
from treelearn.runtime.progress import show_progress


def rank_columns(
    data_path: options.DataArgument,
    target: options.TargetOption,
    read_arguments: ReadArguments,
    discretizer: Annotated[
        str | None, Option(help="The discretization method for numeric columns: binary (the default), mdlp, ...")
    ] = None,
    excluded_columns: options.IgnoreOption = None,
    categorical_columns: options.CategoricalOption = None,
    numeric_columns: options.NumericOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    as_json: options.JsonOption = False,
) -> None:
    """Rank columns by information gain.

    Example: treelearn rank customers.csv --target Churn
    """
    import treelearn
    from treelearn.cli import inputs, terminal
    from treelearn.io.batch_stream import ReadOptions
    from treelearn.model.formatting import format_number

    read_options = ReadOptions(
        **read_arguments, excluded_columns=excluded_columns or (), numeric_columns=numeric_columns or ()
    )
    X, y, weights = inputs.read_labeled_rows(data_path, target, read_options, weight_column)
    with show_progress("Ranking"):
        categorical_columns, y = inputs.resolve_categorical(categorical_columns, X, y)
        ranking = treelearn.rank_attributes(
            X,
            y,
            weights,
            weight_type=weight_type,
            **drop_unset(discretizer=discretizer),
            categorical_features=categorical_columns,
            numeric_features=inputs.resolve_columns(numeric_columns, X),
        )
    terminal.print_notes(read_options.notes)
    if as_json:
        terminal.print_json(ranking)
        return
    formatted_cuts = [
        ", ".join(format_number(cut) if isinstance(cut, float) else str(cut).removesuffix(" 00:00:00") for cut in cuts)
        for cuts in ranking["cuts"]
    ]
    column_notes = ranking["identifier"].map({True: "identifier", False: ""})
    terminal.print_table(ranking[["attribute", "gain", "gain_ratio"]].assign(cuts=formatted_cuts, note=column_notes))

"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from typer import Argument, Option

DataArgument = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="CSV, workbook, Parquet, ARFF, SPSS, Stata or SAS file, or a directory; - for standard input.",
    ),
]
OptionalDataArgument = Annotated[str | None, Argument(metavar="[DATA]", help="A table with the model's columns.")]
ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A model file written by fit -o.")]
TargetOption = Annotated[str, Option("--target", "-t", help="The column to predict.")]
TargetOverrideOption = Annotated[
    str | None, Option("--target", "-t", help="The column of true labels; by default, the training target.")
]
TargetClassOption = Annotated[str | None, Option("--class", help="The class of interest (positive class).")]
IgnoreOption = Annotated[list[str] | None, Option("--ignore", help="A column to exclude. Repeatable.")]
CategoricalOption = Annotated[
    list[str] | None,
    Option("--categorical", help="A numeric column, or the target, to treat as categorical. Repeatable."),
]
NumericOption = Annotated[
    list[str] | None,
    Option("--numeric", help="A column to treat as numeric, even if it looks like codes or a row index. Repeatable."),
]
WeightOption = Annotated[str | None, Option("--weight", help="A column of sample weights or frequencies.")]
WeightTypeOption = Annotated[
    Literal["auto", "frequency", "sampling"],
    Option(help="frequency (counts), sampling (survey weights), or auto: as the model stores, or else inferred."),
]
GroupOption = Annotated[
    str | None, Option("--group", help="A group key, such as a customer ID. Validation keeps each group in one fold.")
]
PValuesOption = Annotated[bool, Option("--p-values", help="Show the statistic and adjusted p-value of each split.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
TableOutputOption = Annotated[
    Path | None, Option("--output", "-o", help="A .csv, .tsv, .xlsx, .parquet or .jsonl file to write.")
]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the cluster of this Dask scheduler.")]


class ReadArguments(TypedDict, total=False):
    """The reader options that were passed on the command line, as keyword arguments for `ReadOptions`."""

    sheet: str
    header: int
    delimiter: str
    decimal: str
    date_order: str
    max_year: int
    percent: str
    encoding: str
    missing: list[str]
    text_columns: list[str]


_READ_FLAGS = {
    "sheet": ("--sheet", "The name or number of the workbook's sheet."),
    "header": ("--header", "The 1-based number of the header row; 0 if there is none."),
    "delimiter": ("--delimiter", r"The character between fields; \t for a tab."),
    "decimal": ("--decimal", "The decimal mark: . or ,"),
    "date_order": ("--date-order", "dmy, mdy or ymd."),
    "max_year": ("--max-year", "The latest year that a two-digit year can denote."),
    "percent": ("--percent", "points reads 45% as 45, and fraction as 0.45."),
    "encoding": ("--encoding", "The text encoding, if not UTF-8, UTF-16 or Windows-1252."),
    "missing": ("--missing", "An additional string to read as a missing value. Repeatable."),
    "text_columns": ("--text-column", "A column to keep as text. Repeatable."),
}


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expose a command's ``read_arguments`` parameter, if it has one, as one option per key of `ReadArguments`."""
    signature = inspect.signature(command)
    if "read_arguments" not in signature.parameters:
        return command

    @functools.wraps(command)
    def invoke_command(**arguments: object) -> None:
        read_arguments = drop_unset(**{name: arguments.pop(name) for name in _READ_FLAGS})
        if read_arguments.get("delimiter") in (r"\t", "tab"):
            read_arguments["delimiter"] = "\t"
        command(**arguments, read_arguments=read_arguments)

    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "read_arguments"]
    for name, value_type in ReadArguments.__annotations__.items():
        flag, help_text = _READ_FLAGS[name]
        option = Option(flag, help=help_text, rich_help_panel="Reading ambiguous files")
        annotation = Annotated[value_type | None, option]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    invoke_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    invoke_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke_command


def drop_unset(**options: object) -> dict[str, Any]:
    """Return the options that are not None, so that the library's defaults apply to the others."""
    return {name: value for name, value in options.items() if value is not None}

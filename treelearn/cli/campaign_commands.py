"""Commands that add business values to a saved tree's nodes: the node table and the profit curve."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from treelearn.cli import options
from treelearn.cli.options import ReadArguments

if TYPE_CHECKING:
    import pandas as pd

    from treelearn.serialization.load import SavedModel

PLOT_EXTENSIONS = (".png", ".svg", ".pdf")
NODE_COLUMNS = ["parent", "row_count", "weight", "prediction", "rate", "expected_rate"]  # Those that are printed.
FRACTION_COLUMNS = ("rate", "expected_rate", "ci_low", "ci_high")

_VALUE_OPTION = Option("--value", metavar="COLUMN|NUMBER", help="The revenue from a successful contact.")
_CONTACT_COST_OPTION = Option("--contact-cost", min=0, help="The cost of contacting one row.")
ValueOption = Annotated[str | None, _VALUE_OPTION]
ContactCostOption = Annotated[float | None, _CONTACT_COST_OPTION]


def parse_success_rate(text: str) -> float:
    """Parse ``--success-rate``."""
    if isinstance(rate := parse_value(text), str) or not 0 <= rate <= 1:
        raise BadParameter(f"{text!r} is not a number from 0 to 1, such as 0.3.")
    return rate


SuccessRateOption = Annotated[
    float,
    Option(
        "--success-rate",
        parser=parse_success_rate,
        metavar="RATE",
        help="The probability that contacting a row of --class succeeds.",
    ),
]


def parse_value(text: str) -> float | str:
    """Parse ``--value`` as a number if it is one, and otherwise as the name of a column."""
    try:
        return float(text)
    except ValueError:
        return text


def get_value_columns(text: str | None) -> list[str]:
    """Return the column that ``--value`` names, as a list that is empty if it names none."""
    return [text] if text and isinstance(parse_value(text), str) else []


def resolve_value(text: str, X: pd.DataFrame | None) -> float | str:
    """Return ``--value`` as a number, or as the name of the column of `X` that it matches."""
    from treelearn.cli import inputs

    if isinstance(value := parse_value(text), float):
        return value
    if X is None:
        raise ValueError(f"--value names the column {text!r}, which requires DATA. Pass DATA, or a number.")
    return inputs.resolve_columns([text], X)[0]


def with_value_columns(saved: SavedModel, names: list[str]) -> SavedModel:
    """Return `saved` for reading only: `inputs.read_all_rows` then parses the columns `names` as numbers, not text."""
    from treelearn.evaluation.streaming import with_numeric_columns

    return saved._replace(model=replace(saved.model, schema=with_numeric_columns(saved.model, names)))


def read_optional_rows(
    saved: SavedModel,
    data_path: str | None,
    target: str | None,
    read_arguments: ReadArguments,
    weight_column: str | None,
    value_columns: list[str],
) -> tuple[pd.DataFrame | None, pd.Series | None, pd.Series | None]:
    """Return the features, any labels and any weights of DATA, with `value_columns` as numbers; None without DATA."""
    from treelearn.cli import inputs

    if data_path:
        saved = with_value_columns(saved, value_columns)
        return inputs.read_all_rows(saved, data_path, target, read_arguments, weight_column)
    if target or weight_column:
        raise ValueError("--target and --weight name columns of DATA. Pass DATA too.")
    return None, None, None


def read_campaign_rows(
    saved: SavedModel,
    data_path: str | None,
    target: str | None,
    read_arguments: ReadArguments,
    weight_column: str | None,
    value: str | None,
) -> tuple[pd.DataFrame | None, pd.Series | None, pd.Series | None]:
    """Like `read_optional_rows`. As in ``predict --top``, the training weight column is not a default."""
    saved = saved._replace(metadata=saved.metadata._replace(sample_weight_name=None))
    return read_optional_rows(saved, data_path, target, read_arguments, weight_column, get_value_columns(value))


def list_nodes(
    model_path: options.ModelArgument,
    read_arguments: ReadArguments,
    data_path: options.OptionalDataArgument = None,
    value_columns: Annotated[
        list[str] | None, Option("--values", help="A numeric column of DATA to sum and average. Repeatable.")
    ] = None,
    target: options.TargetOverrideOption = None,
    target_class: options.TargetClassOption = None,
    weight_column: options.WeightOption = None,
    output_path: options.TableOutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the nodes with their counts and rates, on the training rows or on DATA. -o and --json give all columns.

    Example: treelearn nodes model.json customers.csv --values MonthlyCharges
    """
    import pandas as pd

    from treelearn.cli import inputs, terminal
    from treelearn.evaluation.node_table import build_node_table

    inputs.check_output_path(output_path, model_path, data_path)
    if value_columns and not data_path:
        raise ValueError("--values names a column of DATA. Pass DATA too.")
    saved = inputs.load_classifier(model_path)
    X, y, weights = read_optional_rows(saved, data_path, target, read_arguments, weight_column, value_columns or [])
    names = None if X is None else inputs.resolve_columns(value_columns, X)
    class_name = inputs.resolve_class_name(saved.model, target_class)
    table = build_node_table(saved.model, saved.metadata, X, y, class_name, names, weights)
    sums_and_means = [f"{statistic}_{name}" for name in names or () for statistic in ("sum", "mean")]
    printed = table[[*NODE_COLUMNS, *sums_and_means, "condition"]].dropna(axis=1, how="all")
    if table["weight"].equals(table["row_count"]):
        printed = printed.drop(columns="weight")
    for name in printed.columns.intersection(["row_count", "weight"]):
        printed[name] = pd.to_numeric(printed[name], downcast="integer")
    printed["parent"] = table["parent"].astype("str")
    _write_result(table, printed, output_path, as_json)
    terminal.print_notes([f"Rates are of the class {table['rate_class'][0]}."])


def compute_profit(
    model_path: options.ModelArgument,
    read_arguments: ReadArguments,
    value: Annotated[str, _VALUE_OPTION],
    contact_cost: Annotated[float, _CONTACT_COST_OPTION],
    data_path: options.OptionalDataArgument = None,
    success_rate: SuccessRateOption = 1.0,
    plot_path: Annotated[Path | None, Option("--plot", help="A .png, .svg or .pdf file for the curve.")] = None,
    target: options.TargetOverrideOption = None,
    target_class: options.TargetClassOption = None,
    weight_column: options.WeightOption = None,
    output_path: options.TableOutputOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Rank the segments by expected profit, and find the best campaign size. Labels in DATA give the realized profit.

    Example: treelearn profit model.json customers.csv --value MonthlyCharges --contact-cost 10 --success-rate 0.3
    """
    from treelearn.cli import inputs, terminal
    from treelearn.data.validation import check_choice
    from treelearn.evaluation.profit import CampaignRows, compute_profits, format_recommendation, is_training_table

    for path in (output_path, plot_path):
        inputs.check_output_path(path, model_path, data_path)
    if plot_path:
        check_choice("The extension of --plot", plot_path.suffix.lower(), PLOT_EXTENSIONS)
    saved = inputs.load_classifier(model_path)
    X, y, weights = read_campaign_rows(saved, data_path, target, read_arguments, weight_column, value)
    class_name = inputs.resolve_class_name(saved.model, target_class)
    rows = CampaignRows(saved.model, X, y, resolve_value(value, X), class_name, weights)
    curve = compute_profits(rows.sum_segments(), contact_cost, success_rate)
    table = curve if rows.is_labeled.any() else curve.drop(columns=["labeled_count", "profit", "cumulative_profit"])
    omitted = ["rule", "labeled_count", "cumulative_expected_profit"] if rows.is_labeled.any() else ["rule"]
    _write_result(table, table[[*table.columns.drop(omitted), "rule"]], output_path, as_json)
    if plot_path:
        _save_plot(curve, plot_path)
    notes = format_recommendation(rows, curve, contact_cost, success_rate)
    notes.append(f"Rates are of the class {saved.model.schema.class_names[rows.class_index]}.")
    if 0 < (labeled_count := rows.is_labeled.sum()) < len(rows.labels):
        notes.append(f"Labeled rows: {labeled_count:,} of {len(rows.labels):,}. The others add their expected profit.")
    if labeled_count and is_training_table(saved.model, X, y, weights):
        notes.append("These are the training rows, so the realized profit is optimistic.")
    terminal.print_notes(notes)


def _save_plot(curve: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    from treelearn.plots.profit import profit_curve
    from treelearn.runtime.files import write_atomically

    figure = Figure(figsize=(6.4, 4.0), layout="constrained")  # pyplot's GUI backends require the main thread.
    profit_curve(curve, figure.subplots())
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=150)


def _write_result(table: pd.DataFrame, printed: pd.DataFrame, output_path: Path | None, as_json: bool) -> None:
    """Write `table` to a file or as JSON, or else print `printed`, a selection of its columns."""
    import pyarrow as pa

    from treelearn.cli import terminal
    from treelearn.io.excel_writer import DECIMAL_FORMAT, PERCENT_FORMAT, create_field
    from treelearn.io.output_conversion import format_json_value
    from treelearn.io.writers import write_table

    if output_path:
        # A column of objects mixes types, such as the bounds of numbers and dates, and Arrow requires one type.
        columns = table.reset_index().apply(
            lambda column: column.map(format_json_value, na_action="ignore") if column.dtype == object else column
        )
        rows = pa.Table.from_pandas(columns, preserve_index=False)
        fields = []
        for field in rows.schema:
            is_fraction = field.name in FRACTION_COLUMNS or field.name.startswith("probability_")
            is_amount = field.name.endswith("profit") or field.name.startswith(("sum_", "mean_"))
            number_format = PERCENT_FORMAT if is_fraction else DECIMAL_FORMAT if is_amount else None
            fields.append(create_field(field.name, field.type, number_format))
        write_table([rows.cast(pa.schema(fields))], output_path)
    elif as_json:
        terminal.print_json(table.reset_index())
    else:
        terminal.print_table(printed, include_index=True)

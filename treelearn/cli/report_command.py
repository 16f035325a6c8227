"""The command that writes the HTML report of a saved tree."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from treelearn.cli import campaign_commands, options
from treelearn.cli.display_options import (
    ColorsOption,
    DisplayNamesOption,
    FontOption,
    ValueColumnsOption,
    parse_display_options,
)
from treelearn.cli.options import ReadArguments
from treelearn.runtime.files import check_extension
from treelearn.runtime.progress import show_progress

if TYPE_CHECKING:
    from treelearn.estimators.base import BaseTreeClassifier


def write_report(
    model_path: options.ModelArgument,
    data_path: options.DataArgument,
    read_arguments: ReadArguments,
    output_path: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")] = Path("report.html"),
    held_out: Annotated[bool, Option("--held-out", help="DATA is a test set, not the training data.")] = False,
    target_class: options.TargetClassOption = None,
    title: Annotated[str | None, Option(help="The page heading.")] = None,
    target: options.TargetOverrideOption = None,
    weight_column: options.WeightOption = None,
    weight_type: options.WeightTypeOption = "auto",
    group_column: options.GroupOption = None,
    new_data_path: Annotated[
        str | None, Option("--new", help="Later data, with or without labels, to check the leaves for drift.")
    ] = None,
    rules_path: Annotated[
        Path | None, Option("--rules", help="A rule list to include: a .json or .rules file.")
    ] = None,
    value_columns: ValueColumnsOption = None,
    value: campaign_commands.ValueOption = None,
    contact_cost: campaign_commands.ContactCostOption = None,
    success_rate: campaign_commands.SuccessRateOption = 1.0,
    all_columns: Annotated[bool, Option("--all-columns", help="Also describe columns that no split uses.")] = False,
    display_names: DisplayNamesOption = None,
    colors: ColorsOption = None,
    font: FontOption = None,
) -> None:
    """Write one HTML file with the tree, its rules, its metrics and a form that predicts one row.

    Example: treelearn report model.json customers.csv -o report.html
    """
    from treelearn.cli import inputs, terminal
    from treelearn.io.type_inference import resolve_name

    if (value is None) != (contact_cost is None) or (value is None and success_rate != 1):
        raise ValueError(
            "The campaign section needs both --value and --contact-cost. To show only a column's sums, pass --values."
        )
    inputs.check_output_path(output_path, model_path, data_path, new_data_path, rules_path)
    check_extension(output_path, "html")
    saved = inputs.load_classifier(model_path)
    estimator: BaseTreeClassifier = inputs.to_estimator(saved, model_path)
    numeric_names = [*(value_columns or []), *campaign_commands.get_value_columns(value)]
    reading_model = campaign_commands.with_value_columns(saved, numeric_names)
    X, y, weights = table = inputs.read_model_rows(reading_model, data_path, target, read_arguments, weight_column)
    groups = group_column and resolve_name(group_column, list(X.columns))
    X_new = y_new = rules = None
    if new_data_path:
        X_new, y_new, _ = inputs.read_all_rows(saved, new_data_path, target, read_arguments, None)
    if rules_path:
        rules = inputs.load_rule_list(rules_path, table, weight_type)
    with show_progress("Writing the report"):
        estimator.report(
            output_path,
            X,
            y,
            sample_weight=weights,
            weight_type=weight_type,
            groups=groups,
            held_out=held_out,
            target_class=inputs.resolve_class_name(saved.model, target_class),
            title=title,
            X_new=X_new,
            y_new=y_new,
            rules=rules,
            values=inputs.resolve_columns(value_columns, X) if value_columns else None,
            value=None if value is None else campaign_commands.resolve_value(value, X),
            contact_cost=contact_cost,
            success_rate=success_rate,
            all_columns=all_columns,
            **parse_display_options(saved.model.schema, display_names, colors, font),
        )
    terminal.print_notes([f"Wrote {output_path}."])

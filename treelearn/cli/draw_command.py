"""The command that draws a saved tree."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from treelearn.cli import options
from treelearn.cli.campaign_commands import with_value_columns
from treelearn.cli.display_options import (
    ColorsOption,
    DisplayNamesOption,
    FontOption,
    ValueColumnsOption,
    parse_display_options,
)
from treelearn.cli.options import ReadArguments


def draw_tree(
    model_path: options.ModelArgument,
    read_arguments: ReadArguments,
    data_path: options.OptionalDataArgument = None,
    output_path: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="A .svg, .png, .pdf, .dot or interactive .html file. By default, DOT is printed."
        ),
    ] = None,
    target_class: options.TargetClassOption = None,
    row_number: Annotated[
        int | None, Option("--row", min=1, help="Highlight the decision path of this row of DATA (1-based).")
    ] = None,
    direction: Annotated[str, Option(help="The layout direction: down or right.")] = "down",
    max_depth: Annotated[int | None, Option(min=0, help="Collapse the subtrees below this depth.")] = None,
    title: Annotated[str | None, Option(help="A title, shown above the legend.")] = None,
    target: options.TargetOverrideOption = None,
    weight_column: options.WeightOption = None,
    display_names: DisplayNamesOption = None,
    colors: ColorsOption = None,
    font: FontOption = None,
    p_values: Annotated[
        bool | None,
        Option("--p-values/--no-p-values", help="Show each split's test. By default, only publication has p-values."),
    ] = None,
    style: Annotated[
        Literal["analyst", "publication", "textbook"] | None,
        Option(help="By default, textbook for ID3 and C4.5, and otherwise analyst."),
    ] = None,
    caption: Annotated[bool, Option(help="Add the sentences that explain the diagram.")] = True,
    size: Annotated[
        str | None, Option(metavar="WIDTH[xHEIGHT]", help="Scale the diagram to fit this size in inches, as in 7x9.")
    ] = None,
    dpi: Annotated[int | None, Option(help="The resolution of a PNG file; by default, 144.")] = None,
    value_columns: ValueColumnsOption = None,
) -> None:
    """Draw the tree. With DATA, the counts are of its rows, and each split shows the distribution of its column.

    Example: treelearn draw model.json customers.csv -o tree.svg
    """
    from treelearn.cli import inputs
    from treelearn.plots.diagram import build_tree_diagram
    from treelearn.plots.display import DisplayOptions
    from treelearn.plots.explorer.diagram_data import ExplorerOptions, build_explorer_data
    from treelearn.plots.explorer.page import is_html_path, write_explorer_page
    from treelearn.plots.graph import write_graph

    inputs.check_output_path(output_path, model_path, data_path)
    if row_number and not data_path:
        raise ValueError("--row requires DATA.")
    if value_columns and not data_path:
        raise ValueError("--values requires DATA.")
    parsed_size = None if size is None else _parse_size(size)
    saved = inputs.load_classifier(model_path)
    model = saved.model
    X = y = weights = highlighted_row = None
    if data_path:
        reading_model = with_value_columns(saved, value_columns or [])
        read_rows = inputs.read_all_rows if value_columns else inputs.read_model_rows  # Values need no labels.
        X, y, weights = read_rows(reading_model, data_path, target, read_arguments, weight_column)
        if y is not None and y.isna().any():
            X, y, weights = X[y.notna()], y.dropna(), None if weights is None else weights[y.notna()]
        value_columns = inputs.resolve_columns(value_columns, X)
        if row_number:
            if row_number - 1 not in X.index:
                raise ValueError(f"{data_path} has no labeled row {row_number}.")
            highlighted_row = X.loc[row_number - 1]
    class_name = inputs.resolve_class_name(model, target_class)
    display_keywords = parse_display_options(model.schema, display_names, colors, font)
    display_keywords["p_values"] = p_values
    keywords: dict[str, Any] = {
        "target_class": class_name,
        "highlight": highlighted_row,
        "direction": direction,
        "max_depth": max_depth,
        "title": title,
        "style": style,
        "caption": caption,
        "size": parsed_size,
        "dpi": dpi,
        "values": value_columns or None,
    }
    if output_path and is_html_path(output_path):
        explorer_options = ExplorerOptions.from_keywords(saved.estimator_name, keywords | display_keywords)
        write_explorer_page(build_explorer_data(model, saved.metadata, X, y, weights, explorer_options), output_path)
        return
    graph = build_tree_diagram(saved, X, y, DisplayOptions(**display_keywords), sample_weight=weights, **keywords)
    if output_path:
        write_graph(graph, output_path)
    else:
        print(graph.source, end="")


def _parse_size(text: str) -> float | tuple[float, float]:
    width, separator, height = text.lower().partition("x")
    try:
        return (float(width), float(height)) if separator else float(width)
    except ValueError:
        raise ValueError(f"--size takes a width or WIDTHxHEIGHT in inches, as in 3.5 or 7x9, not {text!r}.") from None

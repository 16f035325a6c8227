"""The display options that the diagram and the report share."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from treelearn.data.schema import Schema

DisplayNamesOption = Annotated[
    list[str] | None, Option("--name", metavar="NAME=SHOWN", help="A display name for a column or class. Repeatable.")
]
ColorsOption = Annotated[
    list[str] | None, Option("--colour", "--color", metavar="CLASS=COLOR", help="The color of a class. Repeatable.")
]
FontOption = Annotated[str | None, Option(help="The name of a font.")]
ValueColumnsOption = Annotated[
    list[str] | None,
    Option("--values", metavar="COLUMN", help="Show this column's sum and mean at each node. Repeatable."),
]


def parse_display_options(
    schema: Schema, display_names: list[str] | None, colors: list[str] | None, font: str | None
) -> dict[str, Any]:
    """Convert ``--name``, ``--colour`` and ``--font`` to the keyword arguments of the drawing methods."""
    from treelearn.io.type_inference import resolve_name

    if malformed := [entry for entry in [*(display_names or ()), *(colors or ())] if "=" not in entry]:
        raise ValueError(f"--name and --colour take NAME=VALUE, not {malformed[0]!r}.")
    classes = schema.class_names
    columns = [*schema.names, schema.target] if schema.target else schema.names
    name_pairs = (entry.split("=", 1) for entry in display_names or ())
    color_pairs = (entry.rsplit("=", 1) for entry in colors or ())
    labels = {resolve_name(name, [*columns, *classes]): label for name, label in name_pairs}
    return {
        "column_names": {name: label for name, label in labels.items() if name in columns},
        "class_names": {name: label for name, label in labels.items() if name in classes},
        "colours": {resolve_name(name, classes, "class"): color for name, color in color_pairs},
        "font": font,
    }

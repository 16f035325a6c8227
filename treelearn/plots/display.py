"""Display options: the user's overrides of column names, class names, class colors and the font."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from treelearn.data.input_types import DisplayNames
from treelearn.data.schema import Schema
from treelearn.model.formatting import create_oblique_column
from treelearn.model.predictor import TreeModel

DEFAULT_FONT_FAMILY = "Helvetica,Arial,sans-serif"
_TARGET_INDEX = -1


@dataclass(frozen=True)
class DisplayOptions:
    """Display options of diagrams and reports. The fields are the parameters of `TreeClassifier.to_graphviz`."""

    column_names: DisplayNames | None = None
    class_names: DisplayNames | None = None
    colours: Mapping[Any, str] | None = None
    font: str | None = None
    p_values: bool | None = None

    def __post_init__(self) -> None:
        if self.font is not None and not re.fullmatch(r"[\w .-]+", self.font):
            raise ValueError(f"font must be the name of one font, such as 'Georgia', not {self.font!r}.")

    @property
    def font_family(self) -> str:
        """The font, followed by the fallback fonts."""
        return f"{self.font},{DEFAULT_FONT_FAMILY}" if self.font else DEFAULT_FONT_FAMILY

    def apply_names(self, model: TreeModel) -> TreeModel:
        """Return a copy of `model` with the display names, for formatting only.

        Its class labels are strings and its column names may not match the data, so it must not be used to predict.
        """
        schema = model.schema
        name_by_column = _resolve_names(
            "column_names",
            self.column_names,
            len(schema.columns),
            lambda key: _TARGET_INDEX if key == schema.target else schema.get_column_index(key),
        )
        columns = tuple(
            column._replace(name=name_by_column.get(index, column.name)) for index, column in enumerate(schema.columns)
        )
        target_name = name_by_column.get(_TARGET_INDEX, schema.target)
        labels = schema.class_names
        if has_numeric_labels(schema):
            labels = [f"{target_name} = {label}" if target_name else f"class {label}" for label in labels]
        name_by_class = _resolve_names("class_names", self.class_names, len(labels), schema.get_class_index)
        classes = np.array([name_by_class.get(index, label) for index, label in enumerate(labels)], object)
        for names in (classes.tolist(), [column.name for column in columns]):
            if duplicates := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(
                    f"Two classes or columns have the display name {duplicates[0]!r}. Give each a distinct name."
                )
        oblique_features = tuple(
            create_oblique_column(feature.linear_combination, columns)
            for feature in schema.oblique_features
            if feature.linear_combination
        )
        display_schema = replace(
            schema, columns=columns, oblique_features=oblique_features, classes=classes, target=target_name
        )
        return replace(model, schema=display_schema)

    def resolve_colors(self, model: TreeModel) -> dict[int, str]:
        """Return the user's colors as hex strings, by class index."""
        if not self.colours:
            return {}
        from matplotlib.colors import to_hex

        return {model.schema.get_class_index(label): to_hex(color).upper() for label, color in self.colours.items()}


def _resolve_names(
    parameter: str, names: DisplayNames | None, expected_count: int, get_index: Callable[[object], int]
) -> dict[int, str]:
    """Return display names by index. `get_index` resolves the keys of a mapping; a list has one name per index."""
    if names is None:
        return {}
    if isinstance(names, Mapping | pd.Series):
        return {get_index(key): str(name) for key, name in names.items()}
    if not isinstance(names, list | tuple | np.ndarray | pd.Index):
        raise TypeError(f"{parameter} must be a dict or a list, not {names!r}.")
    if len(names) != expected_count:
        raise ValueError(
            f"{parameter} has {len(names):,} name(s), but the model requires {expected_count:,}. "
            "To rename only some, pass a dict."
        )
    return dict(enumerate(map(str, names)))


def has_numeric_labels(schema: Schema) -> bool:
    """Whether all class labels are numbers or booleans. They need the target's name: "6.8% 1" reads as two numbers."""
    return all(re.fullmatch(r"-?[\d.]+|True|False", label) for label in schema.class_names)

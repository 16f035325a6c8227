"""Resolution of a discretizer parameter (a name, method, function, list or dict) to one method per column."""

from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import Any

import numpy as np
import pandas as pd

from treelearn.data.categories import CategoryGroups, ensure_list, to_category_groups
from treelearn.data.encoding import encode_column
from treelearn.data.input_types import ColumnKey
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.data.validation import check_choice
from treelearn.discretizers.caim import CAIM
from treelearn.discretizers.chimerge import ChiMerge
from treelearn.discretizers.entropy import MDLP, Binary, Entropy
from treelearn.discretizers.equal import EqualFrequency, EqualWidth
from treelearn.discretizers.kmeans import KMeans
from treelearn.discretizers.method import CallableDiscretizer, Cuts, DiscretizationMethod, validate_cuts
from treelearn.discretizers.modl import MODL
from treelearn.discretizers.naive import Naive, OneR
from treelearn.discretizers.natural import Natural
from treelearn.model.formatting import decode_timestamp, shorten_float32

type PerColumn[T] = T | Mapping[ColumnKey | EllipsisType, T]  # The key ``...`` stands for all unlisted columns.

METHODS: dict[str, DiscretizationMethod] = {
    "binary": Binary(),
    "entropy": Entropy(),
    "mdlp": MDLP(),
    "chimerge": ChiMerge(),
    "naive": Naive(),
    "one_r": OneR(),
    "caim": CAIM(),
    "modl": MODL(),
    "equal_width": EqualWidth(),
    "equal_frequency": EqualFrequency(),
    "kmeans": KMeans(),
    "natural": Natural(),
}

# A model file stores only the name of a user-defined function. A pickle of the loaded model has this prefix + name.
ABSENT_PLUG_IN_PREFIX = "AbsentPlugIn: "


def create_absent_plug_in_error(name: str) -> ValueError:
    """Return the error for refitting a loaded model whose discretizer function ``name`` was not saved."""
    return ValueError(f"The plug-in {name!r} is not saved with a model. Pass it again with set_params.")


def resolve_method(spec: object, column: Column | None = None) -> DiscretizationMethod:
    """Resolve a method name, instance or class, a function, or a list of cuts, which is encoded for ``column``."""
    if isinstance(spec, DiscretizationMethod):
        return spec
    if isinstance(spec, type) and issubclass(spec, DiscretizationMethod):
        return spec()
    if callable(spec):
        return CallableDiscretizer(spec)
    if isinstance(spec, list | tuple | range | np.ndarray | pd.Index):
        return Cuts(spec if column is None else encode_cuts(spec, column))
    if isinstance(spec, str) and spec.startswith(ABSENT_PLUG_IN_PREFIX):
        raise create_absent_plug_in_error(spec.removeprefix(ABSENT_PLUG_IN_PREFIX))
    check_choice("The discretizer", spec, METHODS)
    return METHODS[str(spec)]


def encode_cuts(cuts: object, column: Column) -> np.ndarray:
    """Validate user-supplied ``cuts`` (numbers, dates or durations), and convert them to the encoding of ``column``."""
    if not column.is_numeric:
        raise ValueError(f"Column {column.name!r} is categorical, so it cannot be cut into intervals; pass groups.")
    cuts = ensure_list(cuts)
    is_temporal = column.column_type in (ColumnType.DATE, ColumnType.DURATION)
    if is_temporal:
        cuts = [cut for cut in cuts if not (isinstance(cut, float) and np.isinf(cut))]
    are_numbers = all(isinstance(cut, int | float | np.number) and not isinstance(cut, np.timedelta64) for cut in cuts)
    if column.column_type is ColumnType.DATE and cuts and are_numbers:
        raise ValueError(f"Column {column.name!r} contains dates, so its cuts must be dates such as '2026-12-31'.")
    if is_temporal and not are_numbers:
        try:
            cuts = encode_column(pd.Series(cuts), column._replace(text_format=None, na_values=())).tolist()
        except ValueError:
            raise ValueError(
                f"Cannot parse the cuts {cuts!r} of {column.name!r}. Write dates as '2026-12-31'."
            ) from None
    return validate_cuts(cuts, f"The cuts of {column.name!r} are")


def decode_cut(cut: float, column: Column) -> str | float:
    """Convert an encoded ``cut`` to the number or date string that `encode_cuts` accepts."""
    if column.column_type is ColumnType.DATE:
        return str(decode_timestamp(cut, column)).removesuffix(" 00:00:00")
    return int(cut) if cut.is_integer() and abs(cut) < 2**53 else shorten_float32(cut)


def get_column_keys(parameter: object) -> list[Any]:
    """Return the keys of a per-column dict, except ``...``. Any other ``parameter`` has none."""
    return [key for key in parameter if key is not ...] if isinstance(parameter, Mapping) else []


def expand_per_column(parameter: object, schema: Schema, default_indices: Iterable[int]) -> dict[int, Any]:
    """Return the value of a `PerColumn` parameter by column index, in column order.

    A single value, or a dict's value for ``...``, applies to the columns in ``default_indices`` that no key names.
    """
    mapping = parameter if isinstance(parameter, Mapping) else {...: parameter}
    defaults = dict.fromkeys(default_indices, mapping[...]) if ... in mapping else {}
    return dict(
        sorted((defaults | {schema.get_column_index(key): mapping[key] for key in get_column_keys(mapping)}).items())
    )


def is_category_grouping(spec: object) -> bool:
    """Return whether ``spec`` is a list of lists of categories."""
    return isinstance(spec, list | tuple) and any(isinstance(group, list | tuple | set) for group in spec)


def get_category_groups(parameter: object) -> dict[ColumnKey, CategoryGroups]:
    """Return the category groups that a per-column dict specifies, by its keys."""
    if not isinstance(parameter, Mapping):
        return {}
    return {
        key: to_category_groups(parameter[key])
        for key in get_column_keys(parameter)
        if is_category_grouping(parameter[key])
    }


def resolve_column_methods(parameter: object, schema: Schema) -> dict[int, DiscretizationMethod]:
    """Resolve a tree's ``discretizer`` parameter to methods by column index. Category groups are skipped."""
    numeric_indices = [index for index, column in enumerate(schema.columns) if column.is_numeric]
    if not isinstance(parameter, Mapping):
        return dict.fromkeys(numeric_indices, resolve_method(parameter))
    specs = expand_per_column(parameter, schema, numeric_indices)
    specs = {index: spec for index, spec in specs.items() if not is_category_grouping(spec)}
    if categorical_names := [schema.names[index] for index in specs if not schema.columns[index].is_numeric]:
        raise ValueError(f"Column {categorical_names[0]!r} is categorical, so it cannot be cut into intervals.")
    return {index: resolve_method(spec, schema.columns[index]) for index, spec in specs.items()}

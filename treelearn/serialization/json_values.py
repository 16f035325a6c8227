"""JSON encoding of labels and parameters. Types that JSON lacks become ``{tag: data}``, with a fixed set of tags."""

import dataclasses
import datetime
import decimal
import math
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from treelearn import discretizers
from treelearn.discretizers.method import DiscretizationMethod
from treelearn.discretizers.registry import ABSENT_PLUG_IN_PREFIX, create_absent_plug_in_error

type JsonValue = bool | int | float | str | Sequence[JsonValue] | Mapping[str, JsonValue] | None

_METHOD_CLASSES = {name: getattr(discretizers, name) for name in discretizers.__all__ if name != "METHODS"}


@dataclasses.dataclass(frozen=True)
class AbsentPlugIn:
    """A placeholder for the discretizer function of a loaded model. Only refitting requires the function."""

    name: str

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (ABSENT_PLUG_IN_PREFIX + self.name,)  # Pickles must not refer to internal classes.

    def __call__(self, values: np.ndarray, counts: np.ndarray) -> NoReturn:
        raise create_absent_plug_in_error(self.name)


def to_json(value: object) -> JsonValue:
    """Encode a class label or an estimator parameter."""
    if isinstance(value, np.number | np.bool_ | np.str_) and not isinstance(value, np.timedelta64):
        value = value.item()
    match value:
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
        case str() if value.startswith(ABSENT_PLUG_IN_PREFIX):
            return {"plug_in": value.removeprefix(ABSENT_PLUG_IN_PREFIX)}
        case None | bool() | int() | float() | str():
            return value
        case types.EllipsisType():
            return {"rest": None}
        case tuple():
            return {"tuple": list(map(to_json, value))}
        case pd.DataFrame():
            return to_json(value.stack().to_dict())
        case Mapping():
            return {"dict": [[to_json(key), to_json(item)] for key, item in value.items()]}
        case list() | set() | range() | np.ndarray() | pd.Index() | pd.Series():
            return list(map(to_json, value))
        case datetime.datetime() | np.datetime64():
            return {"moment": pd.Timestamp(value).isoformat()}
        case datetime.date():
            return {"date": value.isoformat()}
        case datetime.timedelta() | np.timedelta64():
            return {"duration": pd.Timedelta(value).isoformat()}
        case decimal.Decimal():
            return {"decimal": str(value)}
        case bytes():
            return {"bytes": value.hex()}
        case pd.Interval():
            return {"interval": [to_json(value.left), to_json(value.right), value.closed]}
        case np.random.RandomState() | np.random.Generator():
            return None
        case DiscretizationMethod() if type(value) in _METHOD_CLASSES.values():
            return {"method": [type(value).__name__, to_json(vars(value))]}
        case AbsentPlugIn():
            return {"plug_in": value.name}
        case _ if callable(value):
            return {"plug_in": getattr(value, "__name__", type(value).__name__)}
    raise ValueError(
        f"Cannot save {value!r}: the type {type(value).__name__} is not JSON-serializable. "
        "Use numbers, strings or dates."
    )


_DECODERS: dict[str, Callable[[Any], object]] = {
    "float": float,
    "rest": lambda _: ...,
    "tuple": lambda items: tuple(map(from_json, items)),
    "dict": lambda pairs: {from_json(key): from_json(item) for key, item in pairs},
    "moment": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "duration": pd.Timedelta,
    "decimal": decimal.Decimal,
    "bytes": bytes.fromhex,
    "interval": lambda fields: pd.Interval(from_json(fields[0]), from_json(fields[1]), fields[2]),
    "method": lambda fields: _METHOD_CLASSES[fields[0]](**from_json(fields[1])),
    "plug_in": lambda name: AbsentPlugIn(str(name)),
}


def from_json(data: object) -> Any:
    """Decode the output of `to_json`."""
    if isinstance(data, dict):
        ((tag, payload),) = data.items()
        return _DECODERS[tag](payload)
    return list(map(from_json, data)) if isinstance(data, list) else data

"""Matching of booleans with the strings that CSV readers, such as DuckDB's, convert to booleans."""

from collections.abc import Iterable

import numpy as np

BOOLEAN_BY_STRING = {"true": True, "t": True, "yes": True, "false": False, "f": False, "no": False}


def find_boolean_matches(value: object, candidates: Iterable[object]) -> list[int]:
    """Return the indices of the string `candidates` that denote a boolean `value`, or the reverse: True is "Yes"."""
    if (boolean := _parse_boolean(value)) is None:
        return []
    return [
        index
        for index, candidate in enumerate(candidates)
        if isinstance(candidate, str) != isinstance(value, str) and _parse_boolean(candidate) is boolean
    ]


def _parse_boolean(value: object) -> bool | None:
    if isinstance(value, str):
        return BOOLEAN_BY_STRING.get(value.lower())
    return bool(value) if isinstance(value, bool | np.bool_) else None

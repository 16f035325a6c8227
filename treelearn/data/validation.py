"""Parameter validation. Each error message names the parameter and its value."""

from collections.abc import Collection
from numbers import Integral, Real

from treelearn.data.schema import format_values, suggest_name


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise ValueError unless `value` is one of `choices`."""
    if not (value is None or isinstance(value, str | Integral)) or value not in choices:
        hint = suggest_name(value, [choice for choice in choices if isinstance(choice, str)])
        raise ValueError(f"{name} must be one of {format_values(choices, 20)}, not {value!r}.{hint}")


def check_integer(
    name: str, value: object, minimum: int, maximum: float = float("inf"), allow_none: bool = False
) -> None:
    """Raise ValueError unless `value` is an integer in [`minimum`, `maximum`], or is None and `allow_none` is set."""
    if value is None and allow_none:
        return
    if not isinstance(value, Integral) or isinstance(value, bool) or not minimum <= int(value) <= maximum:
        bounds = f"of at least {minimum}" if maximum == float("inf") else f"from {minimum} to {maximum}"
        raise ValueError(f"{name} must be an integer {bounds}{', or None' if allow_none else ''}, not {value!r}.")


def check_number(
    name: str, value: object, minimum: float, maximum: float = float("inf"), exclude_minimum: bool = False
) -> None:
    """Raise ValueError unless `value` is finite and in [`minimum`, `maximum`]; `exclude_minimum` opens the interval."""
    is_valid = isinstance(value, Real) and minimum <= float(value) <= maximum and float(value) != float("inf")
    if not is_valid or (exclude_minimum and value == minimum):
        lower_bound = f"{'above' if exclude_minimum else 'of at least'} {minimum}"
        upper_bound = "" if maximum == float("inf") else f" and at most {maximum}"
        raise ValueError(f"{name} must be a number {lower_bound}{upper_bound}, not {value!r}.")

"""The interface of every discretization method: ``(values, counts) -> cuts``."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numba
import numpy as np
from numpy.typing import ArrayLike

from treelearn.histogram.thresholds import STYLE_MIDPOINT, choose_threshold
from treelearn.runtime.intrinsics import FunctionPointerType
from treelearn.runtime.jit import i64, jit_kernel, jit_with_gil

type DiscretizerFunction = Callable[[np.ndarray, np.ndarray], ArrayLike]
# The type of a kernel, given by example values: the returned cuts, then values, counts and parameters.
DISCRETIZER_KERNEL_TYPE = FunctionPointerType(np.empty(0), np.empty(0), np.empty((0, 1)), np.empty(0))


class DiscretizationMethod:
    """Base class of the discretization methods: a kernel ``(values, counts, parameters) -> cuts`` and its settings."""

    supervised: ClassVar[bool] = True
    # Set by slow methods. At a large node, features are then compared on their histogram bins, and only the best
    # feature is discretized on its exact values.
    selects_feature_on_bins: ClassVar[bool] = False
    run_kernel: ClassVar[Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]]

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        """Return the kernel's ``parameters`` argument."""
        return ()

    def simplify_cuts(self, cuts: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the final ``cuts`` of a column of numbers. A method may move them past a few of the ``values``."""
        return cuts

    def get_kernel_address(self) -> int:
        """Return the function pointer through which the grower calls the kernel."""
        return DISCRETIZER_KERNEL_TYPE.get_address(type(self).run_kernel)

    def __call__(self, values: ArrayLike, counts: ArrayLike) -> np.ndarray:
        """Find the cut points of one feature.

        Parameters
        ----------
        values : array-like of shape (n_values,)
            The distinct values in increasing order, without missing values.
        counts : array-like of shape (n_values, n_classes)
            The total sample weight of each class at each value.

        Returns
        -------
        ndarray
            The cut points in increasing order. The intervals between them are (a, b].
        """
        values = np.require(values, np.float64, ["C", "W", "E"])
        counts = np.require(counts, np.float64, ["C", "W", "E"])
        if values.ndim != 1 or counts.ndim != 2 or len(values) != len(counts) or not counts.shape[1]:
            raise ValueError(
                "values and counts must have the shapes (n_values,) and (n_values, n_classes), "
                f"but got shapes {values.shape} and {counts.shape}."
            )
        if len(values) < 2 and not isinstance(self, Cuts):
            return np.empty(0)
        return type(self).run_kernel(values, counts, np.array(self.get_kernel_parameters(counts.shape[1]), np.float64))


@jit_kernel
def compute_midpoint_cuts(values: np.ndarray, starts_interval: np.ndarray) -> np.ndarray:
    """Return the midpoint of ``values[i - 1]`` and ``values[i]`` for each i > 0 where ``starts_interval`` is true."""
    cuts = np.empty(len(values))
    n_cuts = 0
    for index in range(1, len(values)):
        if starts_interval[index]:
            cuts[n_cuts] = choose_threshold(values[index - 1], values[index], i64(STYLE_MIDPOINT))
            n_cuts += 1
    return cuts[:n_cuts].copy()


@jit_kernel
def _get_fixed_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    return parameters.copy()


@dataclass(frozen=True)
class Cuts(DiscretizationMethod):
    """Fixed cut points. Passing a list of numbers as the discretizer is equivalent.

    Parameters
    ----------
    cuts : array-like of float
        The cut points, strictly increasing. The intervals between them are (a, b].
    """

    cuts: Sequence[float] | np.ndarray
    supervised = False
    run_kernel = _get_fixed_cuts

    def __post_init__(self) -> None:
        object.__setattr__(self, "cuts", tuple(validate_cuts(self.cuts, "The list of cuts is").tolist()))

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return tuple(self.cuts)


def validate_cuts(cuts: object, message_prefix: str) -> np.ndarray:
    """Convert ``cuts`` to a strictly increasing array. Outer edges of ±inf, which `pandas.cut` needs, are dropped."""
    try:
        array = np.array(cuts)
    except ValueError:  # A ragged sequence.
        array = np.array(None)
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        requirement = "a flat sequence of numbers"
    elif np.isnan(array := array.astype(np.float64)).any():
        requirement = "numbers, not NaN"
    elif (array[1:] <= array[:-1]).any():
        requirement = "strictly increasing"
    else:
        return array[np.isfinite(array)]
    raise ValueError(f"{message_prefix} {cuts!r:.120}, but cuts must be {requirement}.")


# A kernel receives only floats, so it refers to a Python function by the id of its wrapper.
_plug_ins_by_id: weakref.WeakValueDictionary[int, CallableDiscretizer] = weakref.WeakValueDictionary()


def _call_plug_in(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    return _plug_ins_by_id[int(parameters[0])](values, counts)


@jit_with_gil
def _call_in_object_mode(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    with numba.objmode(cuts="float64[::1]"):
        cuts = _call_plug_in(values, counts, parameters)
    return cuts  # noqa: RET504


class CallableDiscretizer(DiscretizationMethod):
    """Wraps a user-defined function and validates its result. Kernels can call it while this object is alive."""

    run_kernel = _call_in_object_mode

    def __init__(self, function: DiscretizerFunction) -> None:
        self.function = function

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        _plug_ins_by_id[id(self)] = self
        return (id(self),)

    def __call__(self, values: ArrayLike, counts: ArrayLike) -> np.ndarray:
        values, counts = np.array(values), np.array(counts, order="C")  # Copies: the arguments are reused buffers.
        if len(values) < 2:
            return np.empty(0)
        name = getattr(self.function, "__name__", repr(self.function))
        try:
            cuts = self.function(values, counts)
        except Exception as error:
            error.add_note(f"Raised by the discretizer {name!r}.")
            raise
        return validate_cuts(cuts, f"The discretizer {name!r} returned")

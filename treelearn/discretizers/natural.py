"""Natural partitioning by the 3-4-5 rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treelearn.data.validation import check_integer
from treelearn.discretizers.equal import find_finite_range
from treelearn.discretizers.method import DiscretizationMethod
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.thresholds import round_to_decimals
from treelearn.runtime.jit import jit_internal, jit_kernel

LOWER_QUANTILE, UPPER_QUANTILE = 0.05, 0.95  # The top-level partition covers this range, which excludes outliers.
_SUBINTERVAL_COUNTS = (5, 5, 4, 3, 4, 5, 3, 3, 4, 3, 5)  # By interval width, in units of the most significant digit.


@jit_internal
def _compute_quantile(values: np.ndarray, counts: np.ndarray, fraction: float) -> float:
    """Return a weighted quantile by linear interpolation, with the counts as frequency weights."""
    n_rows = 0.0
    for index in range(len(values)):
        n_rows += sum_counts(counts[index])
    rank = fraction * (n_rows - 1)
    cumulative_count = 0.0
    for index in range(len(values) - 1):
        cumulative_count += sum_counts(counts[index])
        if rank < cumulative_count:
            next_weight = max(rank - (cumulative_count - 1), 0.0)
            return values[index] * (1 - next_weight) + values[index + 1] * next_weight
    return values[-1]


@jit_internal
def _get_decimal_exponent(number: float) -> int:
    return int(np.floor(np.log10(abs(number)) + 1e-12))


@jit_internal
def _round_toward(direction: float, number: float, exponent: int) -> float:
    """Round ``number`` to a multiple of 10**exponent: up if ``direction`` is 1, and down if it is -1."""
    unit = 10.0 ** float(exponent)
    return (
        round_to_decimals(direction * np.ceil(round_to_decimals(direction * number / unit, 9)) * unit, -exponent) + 0.0
    )


@jit_kernel
def _subdivide_interval(low: float, high: float, exponent: int, edges: list[float]) -> None:
    """Append the upper edges of the subintervals of (low, high] to ``edges``. A width of 7 units is split 2-3-2.

    The partition is that of the enclosing multiples of the unit, 10**exponent, so (1, 200] is cut like (0, 200].
    """
    start = _round_toward(-1.0, low, exponent)
    width = _round_toward(1.0, high, exponent) - start
    n_units = int(np.rint(width / 10.0 ** float(exponent))) if width < np.inf else 0
    n_subintervals = _SUBINTERVAL_COUNTS[min(n_units, 10)]
    for index in range(1, n_subintervals):
        fraction = (3 * index - 1) / 7 if n_units == 7 else index / n_subintervals
        edge = round_to_decimals(start + width * fraction, 4 - exponent) + 0.0
        if edges[-1] < edge < high:
            edges.append(edge)
    edges.append(high)


@jit_kernel
def _find_natural_cuts(values: np.ndarray, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    first, last = find_finite_range(values)
    if first >= last:
        return np.empty(0)
    values, counts = values[first : last + 1], counts[first : last + 1]
    low, high = _compute_quantile(values, counts, LOWER_QUANTILE), _compute_quantile(values, counts, UPPER_QUANTILE)
    if low >= high:
        low, high = values[0], values[-1]
    exponent = _get_decimal_exponent(max(abs(low), abs(high)))
    if _round_toward(1.0, high, exponent) - _round_toward(-1.0, low, exponent) > 10.5 * 10.0 ** float(exponent):
        exponent += 1
    inner_edges = [_round_toward(-1.0, low, exponent)]
    _subdivide_interval(inner_edges[0], _round_toward(1.0, high, exponent), exponent, inner_edges)

    # An outer edge that already covers the extreme value moves to the rounded extreme; otherwise an interval is added.
    minimum = _round_toward(-1.0, values[0], _get_decimal_exponent(values[0])) if values[0] else 0.0
    maximum = _round_toward(1.0, values[-1], _get_decimal_exponent(values[-1])) if values[-1] else 0.0
    edges = [minimum]
    for index in range(values[0] >= inner_edges[0], len(inner_edges) - (values[-1] <= inner_edges[-1])):
        if edges[-1] < inner_edges[index] < maximum:
            edges.append(inner_edges[index])
    edges.append(maximum)
    for _ in range(1, int(parameters[0])):
        next_edges = [minimum]
        for index in range(1, len(edges)):
            width = min(edges[index] - edges[index - 1], 1e308)
            exponent = _get_decimal_exponent(width) if width > 0 else 0
            _subdivide_interval(edges[index - 1], edges[index], exponent, next_edges)
        edges = next_edges
    return np.array(edges[1:-1])


@dataclass(frozen=True)
class Natural(DiscretizationMethod):
    """Cuts at round numbers, such as 0, 1000, 2000 and 5000, by the 3-4-5 rule (Han and Kamber).

    Parameters
    ----------
    depth : int, default=1
        The number of recursion levels, at most 8. Each level splits every interval into at most five.
    """

    depth: int = 1
    supervised = False
    run_kernel = _find_natural_cuts

    def __post_init__(self) -> None:
        check_integer("depth", self.depth, 1, 8)

    def get_kernel_parameters(self, n_classes: int) -> Sequence[float]:
        return (self.depth,)

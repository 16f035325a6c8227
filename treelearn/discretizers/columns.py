"""Global discretization of a column, with the cut points rounded for readability."""

import numpy as np
import pandas as pd

from treelearn.data.encoding import encode_column
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.discretizers.equal import EqualWidth
from treelearn.discretizers.method import CallableDiscretizer, Cuts, DiscretizationMethod
from treelearn.discretizers.natural import LOWER_QUANTILE, UPPER_QUANTILE, Natural
from treelearn.discretizers.rounding_noise import are_cuts_affected, find_run_ends
from treelearn.histogram.contingency_table import ContingencyTable
from treelearn.histogram.thresholds import STYLE_SHORTEST, STYLE_TIMESTAMP, choose_thresholds
from treelearn.model.formatting import decode_timestamp, shorten_float32

MICROSECONDS_PER_DAY = 86_400e6  # In microseconds, the unit of encoded dates.
MICROSECONDS_PER_SECOND = 1e6
CALENDAR_PERIOD_MONTHS = (1200, 600, 120, 60, 12, 3, 1)  # Each divides the previous one, so the periods nest.
EQUAL_WIDTH_TOLERANCE = 0.02  # Rounding may shift an equal-width cut by this fraction of the bin width.


def find_cuts(
    method: DiscretizationMethod,
    table: ContingencyTable,
    schema: Schema,
    column_index: int,
    shortest: bool = True,
    keep_midpoints: bool = False,
    sampling_unit: float = 1.0,
) -> np.ndarray:
    """Apply ``method`` to ``table``, with the classes in declared order.

    Unless ``keep_midpoints`` is true, the cuts are then rounded with `round_cuts`. A supervised method tests
    significance, so it is given numbers of observations: the counts divided by ``sampling_unit``.
    """
    column = schema.columns[column_index]
    is_in_declared_order = schema.declared_order == tuple(range(len(schema.classes)))
    counts = table.counts if is_in_declared_order else table.counts[:, schema.declared_order]
    if column.column_type is ColumnType.DATE and isinstance(method, Natural) and len(table.values):
        return _find_calendar_cuts(method, table, column)
    if method.supervised and sampling_unit != 1:
        counts = counts / sampling_unit
    cuts = _apply_method(method, table.values, counts)
    if isinstance(method, Cuts | CallableDiscretizer | Natural) or not column.is_numeric or not len(cuts):
        return cuts
    if keep_midpoints:
        return remove_excess_digits(cuts, table.values, column)
    max_shift = np.inf
    if isinstance(method, EqualWidth):
        finite_minimum = table.values[np.isfinite(table.values[:2]).argmax()]
        max_shift = EQUAL_WIDTH_TOLERANCE * (cuts[0] - finite_minimum)
    cuts = np.unique(round_cuts(cuts, table.values, column, shortest, max_shift))
    is_number = column.column_type in (ColumnType.NUMBER, ColumnType.INTEGER)
    return method.simplify_cuts(cuts, table.values, counts.sum(axis=1)) if is_number else cuts


def _apply_method(method: DiscretizationMethod, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the cuts of ``method``. Unless they are fixed, they keep values together that are equal up to rounding."""
    is_float32 = has_float32_rounding(values)

    def find_raw_cuts(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
        cuts = method(values, counts)
        return np.unique(round_up_to_float32(cuts)) if is_float32 and not method.supervised else cuts

    cuts = find_raw_cuts(values, counts)
    if isinstance(method, Cuts) or not are_cuts_affected(cuts, values, is_float32):
        return cuts
    run_ends = find_run_ends(values, counts, is_float32, method.supervised)
    distinct_ends, run_starts = np.unique(run_ends, return_index=True)
    cuts = find_raw_cuts(values[distinct_ends], np.add.reduceat(counts, run_starts))
    # A cut at a round number can still lie inside a run. It moves to the run's end, unless that is the maximum.
    lower = np.searchsorted(values, cuts, side="right") - 1
    is_inside = (lower >= 0) & (run_ends[lower] > lower)
    is_kept = ~is_inside | (run_ends[lower] < len(values) - 1)
    return np.unique(np.where(is_inside, values[run_ends[lower]], cuts)[is_kept])


def remove_excess_digits(cuts: np.ndarray, values: np.ndarray, column: Column) -> np.ndarray:
    """Round ``cuts`` to the precision of the column's type, such as 5.5499999523 to 5.55 for float32 ``values``."""
    if column.column_type is ColumnType.DATE:
        return np.unique(np.floor(cuts))
    if not has_float32_rounding(values):
        return cuts
    rounded = np.array([float(f"{cut:.7g}") for cut in cuts.tolist()])
    keeps_partition = np.searchsorted(values, rounded, side="right") == np.searchsorted(values, cuts, side="right")
    return np.unique(np.where(keeps_partition, rounded, cuts))


def round_cuts(
    cuts: np.ndarray, values: np.ndarray, column: Column, shortest: bool, max_shift: float = np.inf
) -> np.ndarray:
    """Shift each cut by at most ``max_shift`` to a number with few digits, between the same two sorted ``values``.

    If ``shortest`` is true, as for bins, the number has the fewest digits possible. Otherwise, as for a tree, it stays
    near the midpoint, which generalizes best to new values.
    """
    upper_indices = np.searchsorted(values, cuts, side="right")
    low = np.asarray(values[(upper_indices - 1).clip(0, len(values) - 1)], np.float64)
    high = np.asarray(values[upper_indices.clip(0, len(values) - 1)], np.float64)
    is_interior = np.isfinite(low) & np.isfinite(high) & (low < high)
    low = np.maximum(low, cuts - max_shift)[is_interior]
    high = np.minimum(high, cuts + max_shift)[is_interior]
    rounded = cuts.copy()
    if column.column_type is ColumnType.DATE:
        rounded[is_interior] = choose_thresholds(low, high, STYLE_TIMESTAMP)
    else:
        rounded[is_interior] = (
            _find_shortest_decimals(low, high) if shortest else choose_thresholds(low, high, STYLE_SHORTEST)
        )
    return (
        rounded
        if shortest and column.column_type is not ColumnType.DATE
        else _floor_to_resolution(rounded, values, column)
    )


def has_float32_rounding(values: np.ndarray) -> bool:
    """Return whether ``values`` are decimal fractions that were rounded to float32."""
    for subset in (values[:100], values):  # The first pass rejects most float64 columns early.
        subset = subset[np.abs(subset) < 1e38]
        if (subset.astype(np.float32) != subset).any():
            return False
    return bool((subset * 1024 % 1 > 0).any())


def round_up_to_float32(cuts: np.ndarray) -> np.ndarray:
    """Increase a cut such as 0.1 to its float32 value, if that is larger and prints the same, to keep it in (a, b]."""
    pairs = zip(cuts.clip(-1e38, 1e38).astype(np.float32).tolist(), cuts, strict=True)
    return np.array([max(rounded, cut) if shorten_float32(rounded) == cut else cut for rounded, cut in pairs])


def are_multiples(values: np.ndarray, step: float) -> bool:
    """Return whether all finite ``values`` are multiples of ``step``."""
    return not any((np.floor(subset / step) * step < subset).any() for subset in (values[:100], values))


def _find_shortest_decimals(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the number with the fewest digits in each [low, high). Ties go to the one nearest the midpoint."""
    lower_bound = _to_printed_values(low)
    upper_bound = np.minimum(high, _to_printed_values(high))
    midpoint = low / 2 + high / 2
    result = low.copy()
    pending = np.arange(len(low))
    decimals = -np.floor(np.log10(np.maximum(np.abs(low), np.abs(high)).clip(1e-300))) - 1
    for _ in range(17):
        pending = pending[np.abs(decimals[pending]) <= 22]  # Larger powers of ten are not exact in float64.
        multiplier = 10.0 ** decimals[pending].clip(0)
        divisor = 10.0 ** (-decimals[pending]).clip(0)
        scaled = midpoint[pending] * multiplier / divisor
        floor = np.floor(scaled) / multiplier * divisor
        ceiling = np.ceil(scaled) / multiplier * divisor
        floor_fits = floor >= lower_bound[pending]
        use_ceiling = (ceiling < upper_bound[pending]) & (~floor_fits | (scaled % 1 > 0.5 + 1e-6))
        is_done = use_ceiling | (floor_fits & (floor < upper_bound[pending]))
        result[pending[is_done]] = np.maximum(np.where(use_ceiling, ceiling, floor), low[pending])[is_done] + 0.0
        pending = pending[~is_done]
        decimals += 1
        if not len(pending):
            break
    return result


def _to_printed_values(values: np.ndarray) -> np.ndarray:
    """Apply `shorten_float32` to the non-integer ``values`` that float32 represents exactly."""
    values = values.copy()
    is_float32 = (values.clip(-1e38, 1e38).astype(np.float32) == values) & (values % 1 != 0)
    values[is_float32] = list(map(shorten_float32, values[is_float32].tolist()))
    return values


def _floor_to_resolution(cuts: np.ndarray, values: np.ndarray, column: Column) -> np.ndarray:
    """Round ``cuts`` down to the resolution of ``values``: 24.5 to 24 for integers, and dates to days or seconds."""
    steps = (MICROSECONDS_PER_DAY, MICROSECONDS_PER_SECOND, 1.0) if column.column_type is ColumnType.DATE else (1.0,)
    return next((np.floor(cuts / step) * step for step in steps if are_multiples(values, step)), cuts)


def _find_calendar_cuts(method: Natural, table: ContingencyTable, column: Column) -> np.ndarray:
    """Cut dates at the longest calendar period that gives three bins; at a shorter one for each further ``depth``.

    If the dates span fewer than three calendar months, apply ``method`` to the number of days instead.
    """
    cumulative = table.counts.sum(axis=1).cumsum()
    quantiles = table.values[np.searchsorted(cumulative, np.multiply([LOWER_QUANTILE, UPPER_QUANTILE], cumulative[-1]))]
    first, last = (
        12 * (date.year - 1970) + date.month - 1 for date in (decode_timestamp(value, column) for value in quantiles)
    )
    months = np.arange(first + 1, last + 1)  # Since January 1970.
    period_starts = (months[(months + 12 * 1970) % period == 0] for period in CALENDAR_PERIOD_MONTHS)
    candidates = [starts for starts in period_starts if len(starts) >= 2]
    if not candidates:
        origin = np.floor(table.values[0] / MICROSECONDS_PER_DAY) * MICROSECONDS_PER_DAY
        return (
            np.unique(
                np.rint(
                    origin + MICROSECONDS_PER_DAY * method((table.values - origin) / MICROSECONDS_PER_DAY, table.counts)
                )
            )
            - 1
        )
    bin_starts = candidates[min(method.depth, len(candidates)) - 1].astype("datetime64[M]").astype("datetime64[us]")
    return encode_column(pd.Series(bin_starts), column) - 1

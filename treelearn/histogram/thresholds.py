"""Choosing a readable threshold between two adjacent values, such that ``low <= threshold < high``."""

import numpy as np

from treelearn.runtime.jit import jit_internal, jit_kernel

# Threshold styles.
STYLE_RAW_MIDPOINT = 0  # The floating-point midpoint.
STYLE_MIDPOINT = 1  # The midpoint, without the digits that are rounding error.
STYLE_SHORTEST = 2  # The decimal with the fewest digits near the midpoint.
STYLE_INTEGER = 3  # The same, but an integer where the values are integers.
STYLE_TIMESTAMP = 4  # The midpoint, rounded down to the coarsest possible time unit.
STYLE_LOWER_VALUE = 5  # The lower value.

_TIME_UNITS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3, 1.0)  # In microseconds, from a day to a microsecond.
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])  # 1e22 is the last exact float64 power.
_FLOAT_MAX = float(np.finfo(np.float64).max)


@jit_internal
def round_to_decimals(value: float, decimals: int) -> float:
    """Round ``value`` to ``decimals`` places. The result equals the float parsed from the rounded decimal string."""
    if abs(decimals) >= len(_POWERS_OF_TEN):
        return value
    power = _POWERS_OF_TEN[abs(decimals)]
    return np.rint(value * power) / power if decimals >= 0 else np.rint(value / power) * power


@jit_internal
def remove_rounding_error(value: float, magnitude: float) -> float:
    """Round ``value`` to 15 significant digits of ``magnitude``, the size of the operands that produced it."""
    return round_to_decimals(value, 14 - int(np.floor(np.log10(magnitude)))) + 0.0


@jit_internal
def choose_threshold(low: float, high: float, style: int) -> float:
    """Return a threshold in ``[low, high)``, rounded according to ``style``."""
    if style == STYLE_LOWER_VALUE and low > -np.inf:
        return low
    if high == np.inf:
        return 0.0 if low == -np.inf else low
    if low == -np.inf:
        return max(min(np.floor(high) - 1, high - abs(high) * 1e-15), -_FLOAT_MAX) if high > -_FLOAT_MAX else low
    midpoint, half_margin = low / 2 + high / 2, high / 2 - low / 2
    if not low < midpoint < high:
        return low
    if style == STYLE_RAW_MIDPOINT:
        return midpoint
    if style == STYLE_TIMESTAMP:
        for time_unit in _TIME_UNITS:
            if np.floor(midpoint / time_unit) * time_unit >= low:
                return np.floor(midpoint / time_unit) * time_unit
    if style == STYLE_INTEGER and half_margin < 1 and np.floor(midpoint) >= low:
        return np.floor(midpoint)
    if style == STYLE_MIDPOINT:
        threshold = remove_rounding_error(midpoint, max(abs(low), abs(high)))
        return threshold if low < threshold < high else midpoint
    min_decimals = -int(np.floor(np.log10(half_margin))) - 2
    for decimals in range(min_decimals, min_decimals + 4):
        threshold = round_to_decimals(midpoint, decimals)
        if abs(threshold - midpoint) <= half_margin / 2 and low <= threshold < high:
            return threshold + 0.0  # Adding 0.0 converts -0.0 to 0.0.
    return midpoint


@jit_kernel
def choose_thresholds(lows: np.ndarray, highs: np.ndarray, style: int) -> np.ndarray:
    """Apply `choose_threshold` to each pair of ``lows`` and ``highs``."""
    thresholds = np.empty(len(lows))
    for i in range(len(lows)):
        thresholds[i] = choose_threshold(lows[i], highs[i], style)
    return thresholds

"""Thresholds on a raw column that are equivalent to thresholds on a derived feature."""

import math

import numpy as np

from treelearn.importers.features import DerivedFeature

MAX_PROBES_PER_CALL = 4096  # Below this size, the overhead of a call to `transform` dominates its cost.
FLOAT32_DIGITS = 6  # Decimal numbers with this many significant digits are distinct as float32.
MAX_DECIMALS = 15
_MAX_VALUE = float(np.finfo(np.float32).max)  # scikit-learn and XGBoost reject larger values.


def _flip_negative_bits(bits: np.ndarray) -> np.ndarray:
    """Convert between the bits of float64 values and int64 ranks in the same order. It is its own inverse."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)


def find_raw_thresholds(feature: DerivedFeature, thresholds: np.ndarray) -> np.ndarray:
    """Return, for each threshold, the largest float64 at which ``feature`` does not exceed it.

    The result is inf if that holds for every number, and -inf if it holds for none.
    """
    thresholds, inverse = np.unique(thresholds, return_inverse=True)
    limits = np.array([-_MAX_VALUE, _MAX_VALUE])
    minimum, maximum = feature.evaluate(limits)
    low, high = (np.full(len(thresholds), rank) for rank in _flip_negative_bits(limits.view(np.int64)))
    # Bisection with several probes per interval. The feature is at most the threshold at `low`, and above at `high`.
    part_count = max(2, MAX_PROBES_PER_CALL // len(thresholds))
    rows = np.arange(len(thresholds))
    while (widths := (high - low).view(np.uint64)).max() > 1:
        steps = np.maximum(widths // part_count, 1)
        offsets = np.minimum(steps[:, None] * np.arange(1, part_count, dtype=np.uint64), widths[:, None])
        probes = low[:, None] + offsets.view(np.int64)
        values = feature.evaluate(_flip_negative_bits(probes).view(np.float64).ravel()).reshape(probes.shape)
        left_counts = np.logical_and.accumulate(values <= thresholds[:, None], axis=1).sum(axis=1)
        ranks = np.column_stack([low, probes, high])
        low, high = ranks[rows, left_counts], ranks[rows, left_counts + 1]
    raw_thresholds = _flip_negative_bits(low).view(np.float64)
    return np.select([maximum <= thresholds, minimum > thresholds], [np.inf, -np.inf], raw_thresholds)[inverse]


def infer_decimals(thresholds: np.ndarray, origins: np.ndarray) -> int | None:
    """Return the number of decimals with which to print the ``thresholds`` of a column whose values are unknown.

    If all are short decimals up to the rounding errors of float32, they are midpoints between values with few decimals.
    Otherwise the result is None, which prints them exactly. The errors grow with the distance from ``origins``, the raw
    values that the scalers map to 0.
    """
    tolerance = (
        2 * float(np.finfo(np.float32).eps) * np.abs([*thresholds, *origins[np.isfinite(origins)]]).max(initial=0)
    )
    for decimals in range(1, MAX_DECIMALS - 1):
        if 10.0 ** -(decimals + 1) < tolerance:
            break
        errors = np.abs(thresholds - thresholds.round(decimals))
        if (errors <= min(tolerance, 10.0 ** -(decimals + 2))).all():
            return decimals + 2  # With these, a threshold just below 12.5 prints as "< 12.5", and not as "≤ 12.4".
    return None


def select_decimals(thresholds: np.ndarray, values: np.ndarray) -> int | None:
    """Return the number of decimals with which to print a column's ``thresholds``; None to print them exactly.

    It is the number of decimals of the column's ``values``, up to the precision of float32. It is then increased
    until the rounded thresholds route ``values`` as the exact ones do.
    """
    magnitudes = np.abs(thresholds[thresholds != 0])
    decimals = FLOAT32_DIGITS
    if len(magnitudes):
        median = max(np.median(magnitudes), 10.0**-MAX_DECIMALS)
        # The smallest threshold keeps three digits, unless it is a rounding error around 0.
        smallest = magnitudes[magnitudes > median * 10.0**-FLOAT32_DIGITS].min(initial=median)
        decimals = max(FLOAT32_DIGITS - 1 - math.floor(math.log10(median)), 2 - math.floor(math.log10(smallest)), 1)
    values = np.unique(values[np.isfinite(values)])
    expected_ranks = np.searchsorted(values, thresholds, "right")
    for candidate in range(MAX_DECIMALS + 1):
        if (values.astype(np.float64).round(candidate).astype(values.dtype) == values).all():
            return candidate
        rounded = np.floor(thresholds * 10**candidate) + np.array([[0], [1]])  # A threshold prints as either neighbor.
        if (
            candidate >= decimals
            and (np.searchsorted(values, rounded / 10**candidate, "right") == expected_ranks).all()
        ):
            return candidate
    return None

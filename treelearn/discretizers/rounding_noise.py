"""Detection of values that differ only by floating-point rounding, such as 0.1 + 0.2 and 0.3."""

import math

import numpy as np

from treelearn.histogram.information import compute_entropy

FLOAT64_TOLERANCE = 1e-12  # Relative. It covers long sums, and differences such as 1000.3 - 1000.1.
FLOAT32_TOLERANCE = 2.0**-21  # Relative, four times the epsilon. Numbers with six significant digits stay distinct.
SHORT_DECIMAL_DIGITS = 6
MAX_ZERO_RESIDUE = 1e-12
MAX_ZERO_RESIDUE_BITS = 16


def _are_close(low: np.ndarray, high: np.ndarray, is_float32: bool, max_residue: float) -> np.ndarray:
    """Return whether each pair is equal up to rounding. Magnitudes up to ``max_residue`` count as equal to 0."""
    magnitude = np.maximum(np.abs(low), np.abs(high))
    # Integers and timestamps stay distinct: the cap is half a microsecond of Unix time, in seconds or in milliseconds.
    max_tolerance = np.where(magnitude < 2**32, 5e-7, 5e-4)
    tolerance = np.minimum(magnitude * (FLOAT32_TOLERANCE if is_float32 else FLOAT64_TOLERANCE), max_tolerance)
    is_close = (high <= low + tolerance) | (magnitude <= max_residue)
    is_candidate = ~is_close & (magnitude < 2**24) & (high <= low + np.minimum(magnitude * FLOAT32_TOLERANCE, 5e-4))
    if not is_float32 and is_candidate.any():
        is_close[is_candidate] = _are_roundings_of_one_decimal(low[is_candidate], high[is_candidate])
    return is_close


def _are_roundings_of_one_decimal(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return whether both values of each pair are one short decimal, up to the last bit that each has set.

    Cancellation, as in (0.1 + 1e6) - 1e6, and conversion from float32 leave trailing zero bits. A measurement that is
    equally close to the decimal has none.
    """
    pairs = np.array([low, high])
    scale = 10.0 ** (SHORT_DECIMAL_DIGITS - 1 - np.floor(np.log10(np.abs(pairs).max(axis=0)))).clip(None, 300)
    decimals = np.rint(high * scale) / scale
    mantissas, exponents = np.frexp(pairs)
    bits = (mantissas * 2**53).astype(np.int64)
    resolutions = np.ldexp(bits & -bits, exponents - 53)
    return (np.abs(pairs - decimals) <= np.maximum(2 * resolutions, FLOAT64_TOLERANCE * np.abs(decimals))).all(axis=0)


def _find_max_zero_residue(values: np.ndarray) -> float:
    """Return the largest magnitude in the sorted ``values`` that is a rounded 0, such as 0.1 + 0.2 - 0.3; else 0.

    Cancellation leaves few significant bits, unlike a small measurement or p-value. The residues must also be three
    orders of magnitude below all other values, which excludes a sequence of powers of two.
    """
    start, stop = np.searchsorted(values, [-1000 * MAX_ZERO_RESIDUE, 1000 * MAX_ZERO_RESIDUE])
    magnitudes = np.abs(values[start:stop])
    has_few_bits = np.frexp(magnitudes)[0] * 2**MAX_ZERO_RESIDUE_BITS % 1 == 0
    return float(magnitudes.max(initial=0)) if (has_few_bits & (magnitudes < MAX_ZERO_RESIDUE)).all() else 0.0


def are_cuts_affected(cuts: np.ndarray, values: np.ndarray, is_float32: bool) -> bool:
    """Return whether the two ``values`` around any of ``cuts``, or else all ``values``, are equal up to rounding."""
    if len(values) < 2:
        return False
    upper = np.searchsorted(values, cuts, side="right")
    upper = upper[(upper > 0) & (upper < len(values))]
    low, high = values[np.append(upper - 1, 0)], values[np.append(upper, -1)]
    return bool(_are_close(low, high, is_float32, _find_max_zero_residue(values)).any())


def find_run_ends(values: np.ndarray, counts: np.ndarray, is_float32: bool, supervised: bool) -> np.ndarray:
    """Return, for each of the sorted ``values``, the index of the largest value that equals it up to rounding.

    If ``supervised`` is true, the values of a run stay distinct where their class ``counts`` differ significantly.
    """
    max_residue = _find_max_zero_residue(values)
    is_linked = _are_close(values[:-1], values[1:], is_float32, max_residue)
    last = np.flatnonzero(np.append(~is_linked, True))
    first = np.append(0, last[:-1] + 1)
    runs = np.repeat(np.arange(len(last)), last - first + 1)
    # A run that is wider than the tolerance is a finely spaced sequence.
    is_noise = _are_close(values[first], values[last], is_float32, max_residue)
    boundaries = np.flatnonzero(is_linked & is_noise[runs[1:]])
    if supervised and len(boundaries):
        cumulative = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
        left = cumulative[boundaries + 1] - cumulative[first[runs[boundaries]]]
        right = cumulative[last[runs[boundaries]] + 1] - cumulative[boundaries + 1]
        # The Bonferroni-corrected level is 1 / n_rows, which two rows of different classes still reach.
        is_significant = _compute_p_values(left, right) < 1 / (counts.sum() * len(boundaries))
        is_noise[runs[boundaries[is_significant]]] = False
    return np.where(is_noise[runs], last[runs], np.arange(len(values)))


def _compute_p_values(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the p-value of the G-test for each pair of rows of the class counts ``left`` and ``right``."""
    from scipy.special import chdtrc

    total_bits, left_bits, right_bits = (
        counts.sum(axis=1) * compute_entropy(counts) for counts in (left + right, left, right)
    )
    degrees_of_freedom = (np.count_nonzero(left + right, axis=1) - 1).clip(1)
    return chdtrc(degrees_of_freedom, 2 * math.log(2) * (total_bits - left_bits - right_bits).clip(0))

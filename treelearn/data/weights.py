"""Sample weights. An empty array means that every weight is 1, which saves memory in kernels."""

from typing import cast, get_args

import numpy as np

from treelearn.data.choices import WeightType
from treelearn.data.containers import collect_column
from treelearn.data.input_types import ColumnLike
from treelearn.data.limits import MAX_WEIGHT
from treelearn.data.validation import check_choice
from treelearn.runtime.jit import jit_internal

UNWEIGHTED = np.empty(0)
# A frequency weight is a number of observations. A sampling weight is the relative importance of one observation.
WEIGHT_TYPES = get_args(WeightType.__value__)
MAX_SMALL_INTEGER_WEIGHT = 10  # With "auto", integer weights up to this value are always equivalent to repeated rows.


def check_weights(sample_weight: ColumnLike | None, n_rows: int) -> np.ndarray:
    """Validate `sample_weight`, and return it as a float64 array; `UNWEIGHTED` for None."""
    if sample_weight is None:
        return UNWEIGHTED
    weights = np.array(collect_column(sample_weight, "sample_weight"), np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows:,} rows.")
    if n_invalid := int((~(np.isfinite(weights) & (weights >= 0))).sum()):
        raise ValueError(f"sample_weight is negative, infinite or NaN in {n_invalid:,} rows.")
    if weights.max(initial=0) > MAX_WEIGHT:
        raise ValueError(f"sample_weight reaches {weights.max():.3g}; the limit is {MAX_WEIGHT:.0e}. Scale it down.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one weight must be above zero.")
    return weights


def resolve_weight_type(weight_type: str, stored_type: str = "auto") -> WeightType:
    """Validate `weight_type`, and replace "auto" with `stored_type`, the type that a model was fitted with."""
    check_choice("weight_type", weight_type, WEIGHT_TYPES)
    return cast(WeightType, stored_type if weight_type == "auto" else weight_type)


def compute_observation_weight(weights: np.ndarray, weight_type: str) -> float:
    """Return the weight of one observation, on the scale of `weights`, given a `weight_type` other than "auto".

    For sampling weights, it is their sum divided by the effective sample size (Kish, 1965).
    """
    if not len(weights):
        return 1.0
    if weight_type == "sampling":
        relative_weights = weights / weights.max()  # The squares of very small weights would underflow.
        return float(weights @ relative_weights / relative_weights.sum())
    return min(float(weights[weights > 0].mean()), 1.0)  # `normalize_weights` scales a smaller mean to 1.


def count_unweighted_rows(weights: np.ndarray) -> int | None:
    """Return the number of rows with a positive weight, or None if every weight is 1."""
    return None if (weights == 1).all() else int(np.count_nonzero(weights))


def normalize_weights(weights: np.ndarray) -> np.ndarray:
    """Normalize positive `weights` for use as row counts.

    Weights with a mean below 1 are scaled to a mean of 1. All weights are quantized so that their sums are exact,
    which makes every count independent of the row order and of the number of threads.
    """
    if not len(weights):
        return weights
    if weights.mean() < 1 - 1e-9:
        weights = weights / np.sort(weights).mean()  # Sorting makes the rounding error independent of the row order.
    weights = quantize_weights(weights, weights.sum() * (1 + 1e-9))
    return UNWEIGHTED if (weights == 1).all() else weights


def quantize_weights(weights: np.ndarray, max_total: float) -> np.ndarray:
    """Round positive `weights` to positive multiples of a step, so that their sums up to `max_total` are exact."""
    step = compute_quantization_step(max_total)
    return np.maximum(np.rint(weights / step), 1.0) * step


def compute_quantization_step(max_total: float) -> float:
    """Return the smallest power of two whose multiples have exact float64 sums up to `max_total`."""
    return float(np.spacing(2.0 * max_total))


def are_integer_weights(weights: np.ndarray) -> bool:
    """Return whether every weight is an integer, and can therefore be a number of duplicates of its row."""
    return bool((weights == np.rint(weights)).all())


def sum_weights(weights: np.ndarray, rows: np.ndarray) -> float:
    """Return the total weight of the rows at the indices `rows`. If `weights` is empty, each row has weight 1."""
    return float(weights[rows].sum() if len(weights) else len(rows))


def take_weights(weights: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """Return the weights of the selected `rows`. An empty array stays empty."""
    return weights[rows] if len(weights) else weights


@jit_internal
def get_weight(weights: np.ndarray, index: int) -> float:
    """Return `weights[index]`, or 1 if `weights` is empty."""
    return weights[index] if len(weights) else 1.0

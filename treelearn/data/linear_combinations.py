"""Linear combinations of columns, for oblique splits. They are not stored: a kernel evaluates them on each read."""

import functools
import threading
from collections.abc import Sequence

import numpy as np

from treelearn.data.feature_matrix import COMBINATION_EVALUATOR, LINEAR_COMBINATION, FeatureMatrix, read_value
from treelearn.data.schema import Column, LinearCombination, LinearTerm
from treelearn.runtime.intrinsics import load_float64
from treelearn.runtime.jit import jit_no_alloc

MAX_TERMS = 8
MAX_TERM_CATEGORIES = 32
# Significant digits kept, relative to the magnitude of the terms. The remaining digits absorb the rounding errors of
# the engine that evaluates an exported model.
SIGNIFICANT_COMBINATION_DIGITS = 14

# Offsets into a packed combination: a float64 array of three header fields, followed by
# (column, coefficient, category mask) for each term.
N_TERMS, SCALE, IS_RATIO, FIRST_TERM = range(4)


@functools.lru_cache(4096)
def _pack_combination(combination: LinearCombination) -> np.ndarray:
    term_fields = [field for term in combination.terms for field in term]
    header = len(combination.terms), 10.0**combination.decimals, combination.is_ratio
    return np.array([*header, *term_fields], np.float64)


def unpack_combination(packed: list[float]) -> LinearCombination:
    """Convert the packed form that kernels use to a `LinearCombination`."""
    offsets = range(FIRST_TERM, FIRST_TERM + 3 * int(packed[N_TERMS]), 3)
    terms = tuple(LinearTerm(int(packed[i]), packed[i + 1], int(packed[i + 2])) for i in offsets)
    return LinearCombination(terms, len(f"{packed[SCALE]:.0f}") - 1, bool(packed[IS_RATIO]))


@jit_no_alloc
def evaluate_combination(addresses: np.ndarray, packed_address: int, row: int) -> float:
    """Evaluate the packed combination at `packed_address` for one `row`, and round the result."""
    result = 0.0
    for term_index in range(int(load_float64(packed_address + 8 * N_TERMS))):
        term_address = packed_address + 8 * (FIRST_TERM + 3 * term_index)
        value = read_value(addresses, int(load_float64(term_address)), row)
        category_mask = int(load_float64(term_address + 16))
        if category_mask:
            value = category_mask >> int(value) & 1 if value >= 0 else np.nan
        if term_index and load_float64(packed_address + 8 * IS_RATIO):
            result = result / value if value else np.nan
        else:
            result += load_float64(term_address + 8) * value
    scale = load_float64(packed_address + 8 * SCALE)
    return np.ceil(result * scale - 0.5) / scale + 0.0 if abs(result * scale) < 2.0**52 else result


@jit_no_alloc
def _materialize_column(addresses: np.ndarray, column: int, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row] = read_value(addresses, column, row)


def get_combination_addresses(packed: np.ndarray) -> tuple[int, int, int, int]:
    """Return the row of `FeatureMatrix.addresses` that describes a `packed` combination."""
    return packed.ctypes.data, 0, LINEAR_COMBINATION, COMBINATION_EVALUATOR.get_address(evaluate_combination)


class ObliqueFeatureMatrix(FeatureMatrix):
    """Input columns followed by linear combinations of them. Combinations can be added while other threads read."""

    def __init__(self, inputs: FeatureMatrix, combinations: Sequence[LinearCombination] = ()) -> None:
        self.inputs = inputs
        self.combinations = list(combinations)
        self.n_rows = inputs.n_rows
        self._packed = [_pack_combination(combination) for combination in combinations]
        self._added_indices: dict[LinearCombination, int] = {}
        self._lock = threading.Lock()
        self.addresses = np.empty((len(self), 4), np.int64)
        self.addresses[: len(inputs)] = inputs.addresses
        if combinations:
            self.addresses[len(inputs) :] = list(map(get_combination_addresses, self._packed))

    def add_combination(self, combination: LinearCombination) -> int:
        """Append `combination` unless an earlier call did, and return its feature index."""
        with self._lock:
            if combination not in self._added_indices:
                index = len(self)
                if index == len(self.addresses):  # Double the capacity.
                    self.addresses = np.vstack([self.addresses, self.addresses])
                self._packed.append(_pack_combination(combination))
                self.addresses[index] = get_combination_addresses(self._packed[-1])
                self._added_indices[combination] = index
                self.combinations.append(combination)
            return self._added_indices[combination]

    def __len__(self) -> int:
        return len(self.inputs) + len(self.combinations)

    def __getitem__(self, index: int) -> np.ndarray:
        if index < len(self.inputs):
            return self.inputs[index]
        column = np.empty(self.n_rows)
        _materialize_column(self.addresses, index, column)
        return column

    def __reduce__(self) -> tuple[object, ...]:
        return ObliqueFeatureMatrix, (self.inputs, self.combinations)

    def take(self, rows: np.ndarray | slice) -> FeatureMatrix:
        return ObliqueFeatureMatrix(self.inputs.take(rows), self.combinations)


def with_oblique_features(inputs: FeatureMatrix, oblique_features: Sequence[Column]) -> FeatureMatrix:
    """Return the encoded columns `inputs`, followed by the lazily evaluated `oblique_features`."""
    if not oblique_features:
        return inputs
    return ObliqueFeatureMatrix(
        inputs, [feature.linear_combination for feature in oblique_features if feature.linear_combination]
    )

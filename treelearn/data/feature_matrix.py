"""Zero-copy access to encoded columns, which kernels read through their memory addresses."""

from collections.abc import Mapping, Sequence

import numpy as np

from treelearn.runtime.intrinsics import (
    FunctionPointerType,
    load_byte,
    load_float32,
    load_float64,
    load_int64,
    prefetch,
)
from treelearn.runtime.jit import i64, jit_internal

FLOAT64, FLOAT32, INT64, BINNED, LINEAR_COMBINATION = range(5)  # Storage types.
_STORAGE_BY_DTYPE = {np.dtype(np.float64): FLOAT64, np.dtype(np.float32): FLOAT32, np.dtype(np.int64): INT64}

# The type of the kernel that evaluates a linear combination: (addresses, combination address, row) -> float.
# It is called through a function pointer, so that trees without oblique splits never compile it.
COMBINATION_EVALUATOR = FunctionPointerType(0.0, np.empty((0, 4), np.int64), 0, 0)
_call_combination_evaluator = COMBINATION_EVALUATOR.call_indirect

UNSEEN = -1  # The code of a category that did not occur in training. A missing value is NaN in every column type.


def create_placeholder_column(n_rows: int) -> np.ndarray:
    """Return an all-NaN column with stride 0, as a placeholder for a column that no split reads."""
    return np.broadcast_to(np.float64(np.nan), n_rows)


class FeatureMatrix:
    """A numeric table that is backed by a 2D array or by a list of columns of equal length.

    `addresses` has one row per column: the start address, the stride, the storage type and, for a binned column, the
    address of its bin values. For a linear combination, the first entry is the address of the packed combination and
    the last is the address of the evaluation kernel. The addresses are valid for the lifetime of this object.
    """

    def __init__(self, table: np.ndarray | Sequence[np.ndarray]) -> None:
        self._columns: np.ndarray | list[np.ndarray]
        self._buffers: tuple[np.ndarray, ...] = ()  # Keeps alive other arrays that `addresses` points into.
        if isinstance(table, np.ndarray):
            matrix = _cast_to_supported_dtype(table)
            self._columns = matrix.T
            self.n_rows = len(matrix)
            self.addresses = np.empty((matrix.shape[1], 4), np.int64)
            self.addresses[:] = matrix.ctypes.data, matrix.strides[0], _STORAGE_BY_DTYPE[matrix.dtype], 0
            self.addresses[:, 0] += np.arange(matrix.shape[1]) * matrix.strides[1]
        else:
            self._columns = [_cast_to_supported_dtype(column) for column in table]
            (self.n_rows,) = {len(column) for column in self._columns}
            descriptors = [
                (column.ctypes.data, column.strides[0], _STORAGE_BY_DTYPE[column.dtype], 0) for column in self._columns
            ]
            self.addresses = np.array(descriptors, np.int64)

    @classmethod
    def from_bins(
        cls, codes: np.ndarray, bin_edges: np.ndarray, unbinned_columns: Mapping[int, np.ndarray]
    ) -> FeatureMatrix:
        """Return a view in which kernels read each bin code as the bin's upper edge, except in `unbinned_columns`."""
        n_columns = len(bin_edges)
        matrix = cls([unbinned_columns.get(index, create_placeholder_column(len(codes))) for index in range(n_columns)])
        bin_values = np.column_stack([np.full(n_columns, np.nan), bin_edges[:, 1:]])
        matrix._buffers = codes, bin_values
        for j in range(n_columns):
            if j not in unbinned_columns:
                matrix.addresses[j] = codes.ctypes.data + j, codes.strides[0], BINNED, bin_values[j].ctypes.data
        return matrix

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._columns[index]

    def __reduce__(self) -> tuple[object, ...]:
        return FeatureMatrix, (
            list(self._columns),
        )  # The addresses are invalid in another process, so they are rebuilt.

    def to_array(self) -> np.ndarray:
        """Return a float64 copy of shape (n_rows, n_columns)."""
        return np.column_stack([self[index] for index in range(len(self))]).astype(np.float64)

    def take(self, rows: np.ndarray | slice) -> FeatureMatrix:
        """Return the selected rows."""
        if isinstance(self._columns, np.ndarray):
            return FeatureMatrix(self._columns.T[rows])
        return FeatureMatrix([column[rows] for column in self._columns])


def _cast_to_supported_dtype(array: np.ndarray) -> np.ndarray:
    if array.dtype in _STORAGE_BY_DTYPE:
        return array
    return array.astype(np.float32 if array.dtype.itemsize <= 2 else np.float64)


@jit_internal
def read_value(addresses: np.ndarray, column: int, row: int) -> float:
    """Return the value at (`row`, `column`) as a float, for any storage type."""
    address = addresses[column, 0] + addresses[column, 1] * row
    storage = addresses[column, 2]
    if storage <= INT64:
        return read_number(address, storage)
    if storage == BINNED:
        return load_float64(addresses[column, 3] + 8 * i64(load_byte(address)))
    return _call_combination_evaluator(addresses[column, 3], (addresses, address, i64(row)))


@jit_internal
def read_number(address: int, storage: int) -> float:
    """Return the float64, float32 or int64 at `address`, according to `storage`."""
    if storage == FLOAT64:
        return load_float64(address)
    return load_float32(address) if storage == FLOAT32 else load_int64(address)


@jit_internal
def read_block(addresses: np.ndarray, column: int, first_row: int, n_rows: int, out: np.ndarray) -> None:
    """Copy `n_rows` values of `column` into `out`, and prefetch the next block.

    A cache line holds eight float64 values, so each column prefetches only every eighth row.
    """
    start = addresses[column, 0] + addresses[column, 1] * first_row
    stride = addresses[column, 1]
    storage = addresses[column, 2]
    for i in range(column % 8, n_rows, 8):
        prefetch(start + (n_rows + i) * stride)
    for i in range(n_rows):
        out[i] = (
            read_number(start + i * stride, storage)
            if storage <= INT64
            else read_value(addresses, column, first_row + i)
        )

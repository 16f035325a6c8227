"""The exact contingency table of one column: its distinct values by class."""

from typing import NamedTuple

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.feature_matrix import read_value
from treelearn.data.weights import get_weight
from treelearn.histogram.sorting import SortBuffers, allocate_sort_buffers, radix_sort
from treelearn.runtime.jit import i64, jit_no_alloc


class ContingencyTable(NamedTuple):
    """The weight of each class at each distinct value of a column."""

    values: np.ndarray  # In ascending order, without NaN.
    counts: np.ndarray  # Values x classes.
    missing_counts: np.ndarray  # The class counts of the rows with a missing value.

    def sum_intervals(self, cuts: np.ndarray) -> np.ndarray:
        """Return the class counts of each right-closed interval that ``cuts`` defines."""
        bounds = np.concatenate([[0], np.searchsorted(self.values, cuts, side="right"), [len(self.values)]])
        interval_counts = np.zeros((len(cuts) + 1, len(self.missing_counts)))
        is_nonempty = bounds[:-1] < bounds[1:]
        interval_counts[is_nonempty] = np.add.reduceat(self.counts, bounds[:-1][is_nonempty])
        return interval_counts


def build_contingency_table(dataset: Dataset, column_index: int) -> ContingencyTable:
    """Build the contingency table of one column of ``dataset``."""
    labels, weights = dataset.labels, dataset.weights
    if dataset.n_classes == 1 and not len(weights):  # NumPy's sort is faster, but cannot carry labels or weights.
        values = np.array(dataset.values[column_index], np.float64)
        values.sort()
        non_missing = values[: np.searchsorted(values, np.nan)]
        counts = np.empty((len(non_missing), 1))
        n_distinct = _encode_run_lengths(non_missing, counts)
        n_missing = float(len(values) - len(non_missing))
        return ContingencyTable(non_missing[:n_distinct], counts[:n_distinct], np.array([n_missing]))
    buffers = allocate_sort_buffers(dataset.values.n_rows)
    missing_counts = np.zeros(dataset.n_classes)
    n_sorted, n_distinct = _sort_column(
        dataset.values.addresses, column_index, labels, weights, buffers, missing_counts
    )
    table = ContingencyTable(np.empty(n_distinct), np.zeros((n_distinct, dataset.n_classes)), missing_counts)
    _fill_table(buffers, n_sorted, labels, weights, table)
    return table


@jit_no_alloc
def _encode_run_lengths(values: np.ndarray, counts: np.ndarray) -> int:
    """Deduplicate the sorted ``values`` in place, store the run lengths in ``counts``, and return the run count."""
    n_distinct = 0
    for value in values:
        if n_distinct and value == values[n_distinct - 1]:
            counts[n_distinct - 1, 0] += 1
        else:
            values[n_distinct], counts[n_distinct, 0] = value, 1
            n_distinct += 1
    return n_distinct


@jit_no_alloc
def _sort_column(
    addresses: np.ndarray,
    column: int,
    labels: np.ndarray,
    weights: np.ndarray,
    buffers: SortBuffers,
    missing: np.ndarray,
) -> tuple[int, int]:
    """Sort the non-missing values into ``buffers``, and add the other rows to the class counts ``missing``.

    Return the number of sorted values and the number of distinct values.
    """
    n_sorted = n_distinct = i64(0)
    for row in range(len(labels)):
        value = read_value(addresses, column, row)
        if value == value:
            buffers.values[n_sorted], buffers.items[n_sorted] = value, row
            n_sorted += 1
        else:
            missing[labels[row]] += get_weight(weights, row)
    radix_sort(buffers, n_sorted)
    for i in range(n_sorted):
        n_distinct += i == 0 or buffers.values[i] != buffers.values[i - 1]
    return n_sorted, n_distinct


@jit_no_alloc
def _fill_table(
    buffers: SortBuffers, n_sorted: int, labels: np.ndarray, weights: np.ndarray, table: ContingencyTable
) -> None:
    entry = -1
    for i in range(n_sorted):
        entry += i == 0 or buffers.values[i] != buffers.values[i - 1]
        table.values[entry] = buffers.values[i]
        table.counts[entry, labels[buffers.items[i]]] += get_weight(weights, buffers.items[i])

"""The unique values of a column, with their row counts and weights. The counts of partitions can be merged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd


class ValueCounts(NamedTuple):
    """Unique values with their frequencies. For a Categorical, `values` has all categories in their declared order."""

    values: pd.Index
    row_counts: np.ndarray
    weights: np.ndarray
    categorical_dtype: pd.CategoricalDtype | None
    # The totals include the values that truncation removed.
    n_present: int
    n_missing: int
    present_weight: float
    is_truncated: bool = False

    @property
    def n_unique(self) -> int:
        """The number of `values` that occur in a row."""
        return int(np.count_nonzero(self.row_counts))

    def take(self, indices: np.ndarray) -> ValueCounts:
        """Return the counts of the values at `indices`."""
        return self._replace(
            values=self.values[indices], row_counts=self.row_counts[indices], weights=self.weights[indices]
        )

    def truncate(self, max_values: float) -> ValueCounts:
        """Keep the `max_values` largest values, numbers by magnitude. Their counts stay exact after a merge."""
        if len(self.values) <= max_values or self.categorical_dtype is not None:
            return self
        keys = abs(self.values) if self.values.dtype.kind in "fiu" else self.values.astype(str)
        return self.take(keys.argsort()[-int(max_values) :])._replace(is_truncated=True)


def count_values(codes: np.ndarray, uniques: pd.Index, weights: np.ndarray, dtype: object) -> ValueCounts:
    """Count the `codes` and `uniques` that `factorize_column` returned for a column of the given `dtype`."""
    bins = codes + np.intp(1)  # Bin 0 is for missing values.
    row_counts = np.bincount(bins, minlength=len(uniques) + 1)
    value_weights = np.bincount(bins, weights, len(uniques) + 1) if len(weights) else row_counts
    return ValueCounts(
        values=uniques,
        row_counts=row_counts[1:],
        weights=value_weights[1:],
        categorical_dtype=dtype if isinstance(dtype, pd.CategoricalDtype) else None,
        n_present=len(codes) - int(row_counts[0]),
        n_missing=int(row_counts[0]),
        present_weight=float(value_weights[1:].sum()),
    )


def merge_counts(partitions: Sequence[ValueCounts], max_values: float) -> ValueCounts:
    """Sum value counts. If the partitions of an unordered Categorical have different categories, they are sorted."""
    first, *others = [counts for counts in partitions if len(counts.values)] or partitions[:1]
    dtype = first.categorical_dtype
    should_sort = dtype is not None and not dtype.ordered and any(not first.values.equals(c.values) for c in others)
    codes, uniques = pd.factorize(first.values.append([counts.values for counts in others]), sort=should_sort)
    row_counts = np.concatenate([counts.row_counts for counts in (first, *others)])
    weights = np.concatenate([counts.weights for counts in (first, *others)])
    return ValueCounts(
        values=uniques,
        row_counts=np.bincount(codes, row_counts, len(uniques)),
        weights=np.bincount(codes, weights, len(uniques)),
        categorical_dtype=dtype,
        n_present=sum(counts.n_present for counts in partitions),
        n_missing=sum(counts.n_missing for counts in partitions),
        present_weight=sum(counts.present_weight for counts in partitions),
        is_truncated=any(counts.is_truncated for counts in partitions),
    ).truncate(max_values)

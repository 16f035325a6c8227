"""Univariate feature ranking: each column is binned separately, and ranked by its information gain."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.schema import ColumnType, Schema
from treelearn.discretizers.bins import ColumnBins
from treelearn.discretizers.columns import find_cuts
from treelearn.discretizers.method import DiscretizationMethod
from treelearn.discretizers.registry import METHODS, resolve_column_methods
from treelearn.histogram import information
from treelearn.histogram.contingency_table import ContingencyTable, build_contingency_table
from treelearn.runtime.threads import ThreadPool, run_with_thread_pool

# A method, its name, a function, a list of cut points, or a dict of these by column.
type DiscretizerLike = (
    str | DiscretizationMethod | Callable[..., object] | Sequence[object] | np.ndarray | Mapping[Any, object]
)

MAX_UNCORRECTED_BRANCHES = 20  # With more branches, the expected null gain is subtracted before ranking.


def discretize_columns(dataset: Dataset, discretizer: DiscretizerLike, n_jobs: int | None) -> list[ColumnBins]:
    """Apply `bin_column` to every column of an in-memory dataset."""
    get_table = functools.partial(build_contingency_table, dataset)
    task = functools.partial(bin_contingency_tables, dataset.schema, get_table, discretizer, dataset.sampling_unit)
    return run_with_thread_pool(n_jobs, dataset.values.n_rows * len(dataset.values), task)


def bin_contingency_tables(
    schema: Schema,
    get_table: Callable[[int], ContingencyTable],
    discretizer: DiscretizerLike,
    sampling_unit: float,
    thread_pool: ThreadPool,
) -> list[ColumnBins]:
    """Apply `bin_column` to every column. ``get_table`` returns the contingency table for a column index."""
    methods = resolve_column_methods(discretizer, schema)
    return thread_pool.map(
        lambda index: bin_column(get_table(index), schema, index, methods.get(index, METHODS["binary"]), sampling_unit),
        range(len(schema.columns)),
    )


def bin_column(
    table: ContingencyTable, schema: Schema, column_index: int, method: DiscretizationMethod, sampling_unit: float = 1.0
) -> ColumnBins:
    """Return one bin per category, or per interval that ``method`` finds, and one bin for missing values."""
    column = schema.columns[column_index]
    category_codes = np.arange(len(column.categories))
    cuts = (
        find_cuts(method, table, schema, column_index, sampling_unit=sampling_unit)
        if column.is_numeric
        else np.empty(0)
    )
    counts = np.vstack(
        [table.sum_intervals(category_codes[:-1] if column.is_categorical else cuts), table.missing_counts]
    )
    return ColumnBins(column=column, cuts=cuts, category_bins=category_codes, special_values=np.empty(0), counts=counts)


def build_ranking_table(column_bins: list[ColumnBins], sampling_unit: float = 1.0) -> pd.DataFrame:
    """Return the table of `treelearn.rank_attributes` for binned columns."""
    records = []
    for bins in column_bins:
        bin_sizes = bins.counts.sum(axis=1)
        class_totals = bins.counts.sum(axis=0)
        is_identifier = bins.column.column_type is ColumnType.IDENTIFIER
        n_branches = int((bin_sizes > 0).sum())
        gain = np.nan if is_identifier else information.compute_information_gain(bins.counts)
        gain_ratio = gain / (float(information.compute_entropy(bin_sizes)) or 1)
        # Under independence, 2 ln(2) * n_rows * gain is asymptotically chi-squared, with mean degrees_of_freedom.
        degrees_of_freedom = (n_branches - 1) * ((class_totals > 0).sum() - 1)
        null_gain = min(
            degrees_of_freedom / (np.log(4) * bin_sizes.sum() / sampling_unit),
            float(information.compute_entropy(class_totals)),
        )
        cuts = bins.decoded_cuts.tolist()
        records.append((bins.column.name, gain, gain_ratio, cuts, n_branches, null_gain, is_identifier))
    column_names = ["attribute", "gain", "gain_ratio", "cuts", "branches", "chance", "identifier"]
    table = pd.DataFrame(records, columns=column_names)
    scores = (table["gain"] - table["chance"].where(table["branches"] > MAX_UNCORRECTED_BRANCHES, 0.0)).round(12)
    return table.loc[scores.sort_values(ascending=False, kind="stable").index].reset_index(drop=True)

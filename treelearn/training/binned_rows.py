"""The training rows after duplicate analysis, global discretization and binning."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.design_effects import SamplingDesign, compute_observation_weights, estimate_sampling_design
from treelearn.data.duplicates import DuplicateAnalysis, UniqueRows
from treelearn.data.folds import FoldRows
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.discretizers.columns import round_up_to_float32
from treelearn.discretizers.method import Cuts, DiscretizationMethod
from treelearn.discretizers.registry import resolve_column_methods
from treelearn.histogram.binning import (
    BinnedDataset,
    find_bin_thresholds,
    has_binary_values,
    map_to_bins,
    update_schema_from_bins,
)
from treelearn.runtime.threads import ThreadPool
from treelearn.training.config import TrainingConfig
from treelearn.training.global_discretization import (
    apply_global_cuts,
    discretize_globally,
    find_group_representatives,
)


class BinnedRows(NamedTuple):
    """A backend's local rows, which are those in memory: all rows of a dataset or node, or a sample of them on Dask."""

    raw_dataset: Dataset
    dataset: Dataset  # The same rows, with interval indices in the globally discretized columns.
    data: BinnedDataset
    hashes: np.ndarray  # Empty on Dask.
    sample: UniqueRows  # A sample of the local rows, selected by row hash.
    class_counts: np.ndarray  # Including the rows that are not local.
    # The remaining fields describe the full dataset, even if the rows are those of one node.
    total_class_counts: np.ndarray
    schema: Schema  # Of the original columns, before global discretization.
    duplicates: DuplicateAnalysis
    design: SamplingDesign  # For significance tests, which analyze the duplicates even if growth does not.
    methods: dict[int, DiscretizationMethod]
    global_cuts: dict[int, np.ndarray]
    float32_columns: set[int]  # The indices of the input columns that have dtype float32.

    def take(self, indices: np.ndarray, weights: np.ndarray) -> BinnedRows:
        """Return the rows at ``indices``, with new ``weights``. The caller replaces ``sample`` and ``class_counts``."""
        raw_dataset = replace(self.raw_dataset.take(indices), weights=weights)
        dataset = apply_global_cuts(raw_dataset, self.global_cuts)
        codes = self.data.codes.take(indices, axis=0)
        data = self.data._replace(addresses=dataset.values.addresses, codes=codes, labels=dataset.labels)
        hashes = self.hashes[indices] if len(self.hashes) else self.hashes
        return self._replace(raw_dataset=raw_dataset, dataset=dataset, data=data, hashes=hashes)

    @property
    def supervised_cut_methods(self) -> dict[int, DiscretizationMethod]:
        """The discretizers of the columns whose global cuts were fitted to the labels."""
        return {j: method for j, method in self.methods.items() if j in self.global_cuts and method.supervised}

    @property
    def relative_units(self) -> np.ndarray:
        """The weight of one observation of each row of ``sample``, relative to the typical one of its class."""
        labels = self.data.labels[self.sample.rows]
        return (
            compute_observation_weights(self.design.duplicates, self.sample, labels) / self.design.class_units[labels]
        )

    @property
    def n_searched_columns(self) -> int:
        """The number of input columns that are neither identifiers nor constant; at least 1."""
        is_varying = (np.isfinite(self.data.upper_edges).sum(axis=1) > 1) | self.data.has_multiple_values.any(axis=1)
        is_varying[list(self.supervised_cut_methods)] = True  # The discretizer searched it, even if it found no cut.
        is_input = [
            not c.linear_combination and c.column_type is not ColumnType.IDENTIFIER for c in self.schema.columns
        ]
        return max(int(np.count_nonzero(is_varying & is_input)), 1)

    def refit_global_cuts(self, training: FoldRows, max_bins: int, threads: ThreadPool) -> BinnedRows:
        """Return all rows, binned at supervised global cuts that are fitted on the ``training`` rows only."""
        training_dataset = replace(self.raw_dataset.take(training.rows), weights=training.weights)
        methods, sampling_unit = self.supervised_cut_methods, self.duplicates.sampling_unit
        cuts = self.global_cuts | discretize_globally(training_dataset, methods, threads, sampling_unit)
        dataset = apply_global_cuts(self.raw_dataset, cuts)
        bin_edges = find_bin_thresholds(dataset, self.sample.rows[self.sample.pattern_start_mask], max_bins, threads)
        return self._replace(dataset=dataset, data=map_to_bins(dataset, bin_edges, threads)[0], global_cuts=cuts)


def bin_dataset(
    dataset: Dataset, config: TrainingConfig, threads: ThreadPool, combinations: tuple[Column, ...] = ()
) -> BinnedRows:
    """Analyze the duplicates of ``dataset``, append the linear ``combinations`` as columns, and bin all columns."""
    hashes, sample = dataset.get_row_hashes(threads), dataset.row_sample
    raw_dataset = dataset.with_oblique_columns(combinations)
    methods = resolve_column_methods(config.discretizer, raw_dataset.schema)
    duplicates = config.select_duplicate_analysis(dataset)
    float32_columns = {j for j in range(len(dataset.values)) if dataset.values[j].dtype == np.float32}
    for j in float32_columns:
        if isinstance(method := methods.get(j), Cuts):
            methods[j] = Cuts(np.unique(round_up_to_float32(np.array(method.cuts))))
    cuts = {}
    if config.discretize == "global":
        cuts = discretize_globally(raw_dataset, methods, threads, duplicates.sampling_unit)
        cuts |= find_group_representatives(config.discretizer, raw_dataset.schema)
    discretized = apply_global_cuts(raw_dataset, cuts)
    bin_edges = find_bin_thresholds(discretized, sample.rows[sample.pattern_start_mask], config.max_bins, threads)
    data, is_integer = map_to_bins(discretized, bin_edges, threads)
    for j, column_cuts in cuts.items():  # The bins hold interval indices, which equal only the values of a 0/1 column.
        is_integer[j] = len(column_cuts) == 1 and has_binary_values(raw_dataset.values[j])
    return BinnedRows(
        raw_dataset=raw_dataset,
        dataset=discretized,
        data=data,
        hashes=hashes,
        sample=sample,
        class_counts=dataset.class_counts,
        total_class_counts=dataset.class_counts,
        schema=update_schema_from_bins(raw_dataset.schema, data, is_integer),
        duplicates=duplicates,
        design=estimate_sampling_design(dataset, sample, dataset.class_counts.sum()),
        methods=methods,
        global_cuts=cuts,
        float32_columns=float32_columns,
    )

"""The parameters of `Discretizer`: their validation, and their resolution for each column."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from treelearn.data.categories import with_listed_categories
from treelearn.data.dataset import encode_labeled_dataset
from treelearn.data.encoding import encode_column
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.inference import ColumnOverrides
from treelearn.data.input_types import ClassLabel, ColumnLike, ColumnSelection, TableLike
from treelearn.data.labels import encode_training_labels, extract_target
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.schema import ColumnType, Schema
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_choice, check_integer, check_number
from treelearn.data.weights import WEIGHT_TYPES, normalize_weights
from treelearn.discretizers.bins import ColumnBins, fit_bins
from treelearn.discretizers.constraints import TREND_PATTERNS, BinConstraints
from treelearn.discretizers.method import CallableDiscretizer
from treelearn.discretizers.registry import (
    PerColumn,
    expand_per_column,
    get_category_groups,
    get_column_keys,
    resolve_method,
)
from treelearn.discretizers.transform import OUTPUT_FORMATS
from treelearn.histogram.contingency_table import ContingencyTable, build_contingency_table
from treelearn.runtime.threads import ThreadPool, run_with_thread_pool


@dataclass(frozen=True)
class DiscretizerConfig:
    """The parameters of `treelearn.Discretizer`, under the same names."""

    method: object
    output: str
    cut_placement: str
    max_bins: PerColumn[int | None]
    min_share: PerColumn[float]
    monotonic: PerColumn[str | int | None]
    special_values: PerColumn[ArrayLike | None]
    target_class: ClassLabel
    group_categories: bool | None
    categorical_features: ColumnSelection | None
    weight_type: str
    n_jobs: int | None

    def __post_init__(self) -> None:
        check_choice("output", self.output, OUTPUT_FORMATS)
        check_choice("cut_placement", self.cut_placement, ("shortest", "midpoint"))
        check_choice("weight_type", self.weight_type, WEIGHT_TYPES)
        for max_bins in _list_values(self.max_bins):
            check_integer("max_bins", max_bins, 1, allow_none=True)
        for min_fraction in _list_values(self.min_share):
            check_number("min_share", min_fraction, 0, 0.5)
        for trend in _list_values(self.monotonic):
            check_choice("monotonic", trend, TREND_PATTERNS)

    @property
    def requires_labels(self) -> bool:
        """Whether fitting requires class labels. A user-defined function is assumed not to require them."""
        methods = [
            resolve_method("mdlp" if spec == "auto" else spec)
            for spec in _list_values(self.method)
            if isinstance(spec, str) or callable(spec)
        ]
        return (
            any(method.supervised and not isinstance(method, CallableDiscretizer) for method in methods)
            or bool(self.group_categories or any(_list_values(self.monotonic)))
            or self.output == "woe"
            or self.target_class is not None
        )

    @property
    def column_overrides(self) -> ColumnOverrides:
        """The settings for schema inference that these parameters imply."""
        required = get_column_keys(self.method)
        return ColumnOverrides(
            self.categorical_features, required=required, use_declared_categories=True, named_keys_only=True
        )

    def get_event_class(self, schema: Schema) -> int | None:
        """Return the index of the class for event rates and weights of evidence, or None if there is none."""
        if self.target_class is not None:
            return schema.get_class_index(self.target_class)
        if len(schema.classes) == 2:
            return 1
        if self.output == "woe" or self.monotonic:
            name = "output='woe'" if self.output == "woe" else "monotonic"
            raise ValueError(f"{name} needs two classes or a target_class, but y has {len(schema.classes)} class(es).")
        return None

    def with_listed_categories(self, schema: Schema) -> Schema:
        """Return ``schema`` with the categories that the groups in ``method`` list but the data does not contain."""
        return with_listed_categories(schema, get_category_groups(self.method).items())

    def fit(
        self, X: TableLike, y: ColumnLike | None, sample_weight: ColumnLike | None
    ) -> tuple[Schema, dict[int, ColumnBins]]:
        """Fit on an in-memory table. Return its schema, and the bins by column index."""
        n_rows = TableAdapter(X).n_rows
        has_plug_in = any(
            isinstance(resolve_method(spec), CallableDiscretizer)
            for spec in _list_values(self.method)
            if callable(spec)
        )
        if y is None or not (self.requires_labels or has_plug_in or _is_classification_target(y, n_rows)):
            y = np.zeros(n_rows, np.int8)
        dataset = build_training_dataset(X, y, sample_weight, self.column_overrides, weight_type=self.weight_type)
        schema = self.with_listed_categories(dataset.schema)

        def fit_columns(threads: ThreadPool) -> dict[int, ColumnBins]:
            return self.fit_tables(
                schema, lambda index: build_contingency_table(dataset, index), threads, dataset.sampling_unit
            )

        return schema, run_with_thread_pool(self.n_jobs, n_rows * len(dataset.values), fit_columns)

    def fit_tables(
        self, schema: Schema, get_table: Callable[[int], ContingencyTable], threads: ThreadPool, sampling_unit: float
    ) -> dict[int, ColumnBins]:
        """Fit the bins of each selected column from its contingency table, ``get_table(column_index)``."""
        event_class = self.get_event_class(schema)
        specs = self._get_method_specs(schema)
        max_bins = expand_per_column(self.max_bins, schema, specs)
        min_fractions = expand_per_column(self.min_share, schema, specs)
        is_nominal = [column.column_type is ColumnType.CATEGORY for column in schema.columns]
        trends = expand_per_column(self.monotonic, schema, [index for index in specs if not is_nominal[index]])
        if nominal_names := [schema.names[index] for index, trend in trends.items() if trend and is_nominal[index]]:
            raise ValueError(f"monotonic: the categories of column {nominal_names[0]!r} have no order.")

        def fit_column(index: int) -> ColumnBins:
            column = schema.columns[index]
            if column.column_type is ColumnType.IDENTIFIER:
                return ColumnBins(
                    column=column,
                    cuts=np.empty(0),
                    category_bins=np.empty(0, np.int64),
                    special_values=np.empty(0),
                    counts=np.outer([0, 1], get_table(index).missing_counts),
                    event_class=event_class,
                    note=f"{column.note}, so its weight of evidence is 0",
                )
            constraints = BinConstraints(max_bins.get(index), min_fractions.get(index, 0.0), trends.get(index))
            return self._fit_bins(
                get_table(index), schema, index, specs[index], constraints, event_class, sampling_unit
            )

        return dict(zip(specs, threads.map(fit_column, specs), strict=True))

    def fit_manual_bins(
        self,
        schema: Schema,
        column_index: int,
        cuts_or_groups: object,
        reference: ColumnBins | None,
        X: TableLike,
        y: ColumnLike | None,
        sample_weight: ColumnLike | None,
    ) -> ColumnBins:
        """Count one column in fixed bins. The class totals must equal those of ``reference``, another column's bins."""
        column = schema.columns[column_index]
        n_rows = TableAdapter(X).n_rows
        if column.column_type is ColumnType.IDENTIFIER:
            raise ValueError(f"Column {column.name!r} is excluded: it {column.note}.")
        y = np.full(n_rows, schema.classes[0]) if len(schema.classes) == 1 else y
        dataset = encode_labeled_dataset(X, y, sample_weight, schema, [column_index])
        if len(dataset.weights):
            dataset = dataset.take(np.flatnonzero(dataset.weights))
        table = build_contingency_table(replace(dataset, weights=normalize_weights(dataset.weights)), column_index)
        if column.is_categorical and UNSEEN in table.values[:1]:
            raise ValueError(f"Column {column.name!r} has categories not seen during fit. Pass the training rows.")
        class_totals = table.counts.sum(axis=0) + table.missing_counts
        if reference and not np.allclose(class_totals, reference.counts.sum(axis=0)):
            raise ValueError(
                f"These {class_totals.sum():,.0f} rows are not the {reference.counts.sum():,.0f} that the other bins "
                "were fitted on. Pass the training rows, with their weights."
            )
        event_class = reference.event_class if reference else self.get_event_class(schema)
        return self._fit_bins(table, schema, column_index, cuts_or_groups, BinConstraints(), event_class)

    def _fit_bins(
        self,
        table: ContingencyTable,
        schema: Schema,
        column_index: int,
        spec: object,
        constraints: BinConstraints,
        event_class: int | None,
        sampling_unit: float = 1.0,
    ) -> ColumnBins:
        special_values = self._encode_special_values(schema, column_index)
        return fit_bins(
            table,
            schema,
            column_index,
            spec,
            constraints,
            special_values,
            event_class,
            keep_midpoints=self.cut_placement == "midpoint",
            include_means=self.output == "mean",
            sampling_unit=sampling_unit,
        )

    def _encode_special_values(self, schema: Schema, column_index: int) -> np.ndarray:
        """Return a column's encoded special values. A single list applies to every numeric column except dates."""
        column = schema.columns[column_index]
        default_indices = [column_index] if column.is_numeric and column.column_type is not ColumnType.DATE else []
        values = expand_per_column(self.special_values, schema, default_indices).get(column_index)
        encoded = (
            np.empty(0) if values is None else np.unique(encode_column(pd.Series(values), column).astype(np.float64))
        )
        return encoded[encoded >= (0 if column.is_categorical else -np.inf)]  # Drops NaN and unseen categories.

    def _get_method_specs(self, schema: Schema) -> dict[int, object]:
        """Return the unresolved method by column index. By default "woe" bins all columns, to output only numbers."""
        has_default_method = not isinstance(self.method, Mapping) or ... in self.method
        bins_all_columns = self.group_categories is not False and self.output == "woe" and has_default_method
        columns = schema.columns
        numeric_indices = [index for index, column in enumerate(columns) if column.is_numeric]
        grouped_indices = [
            index for index, column in enumerate(columns) if column.is_categorical and self.group_categories
        ]
        specs = expand_per_column(self.method, schema, numeric_indices + grouped_indices)
        defaults = dict.fromkeys(range(len(columns)) if bins_all_columns else grouped_indices, "auto")
        return dict(sorted((defaults | specs).items()))


def _list_values(parameter: object) -> list[object]:
    """Return the values of a per-column dict, or else ``[parameter]``."""
    return list(parameter.values()) if isinstance(parameter, Mapping) else [parameter]


def _is_classification_target(y: ColumnLike, n_rows: int) -> bool:
    """Return whether ``y`` contains class labels, rather than the continuous target of a regression pipeline."""
    try:
        encode_training_labels(extract_target(y, n_rows)[0], use_declared_categories=False)
    except ValueError:
        return False
    return True

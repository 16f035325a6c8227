"""The encoded form of a labeled table."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from treelearn.data.duplicates import (
    MIN_DUPLICATE_FRACTION,
    DuplicateAnalysis,
    UniqueRows,
    analyze_duplicates,
    compute_bucket_totals,
    hash_rows,
    sample_unique_rows,
)
from treelearn.data.encoding import encode_table, expand_by_codes, factorize_column, find_category_codes, to_strings
from treelearn.data.feature_matrix import UNSEEN, FeatureMatrix, create_placeholder_column
from treelearn.data.inference import has_huge_integers
from treelearn.data.input_types import ColumnLike, TableLike
from treelearn.data.labels import encode_labels
from treelearn.data.linear_combinations import with_oblique_features
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.data.table_adapter import TableAdapter, to_column_data
from treelearn.data.weights import check_weights, compute_observation_weight, take_weights
from treelearn.runtime.threads import SINGLE_THREAD_POOL, ThreadPool


@dataclass(frozen=True)
class Dataset:
    """Encoded columns, class codes, sample weights and group keys. A fitted model holds no reference to one."""

    schema: Schema
    values: FeatureMatrix
    labels: np.ndarray
    weights: np.ndarray
    # The result of `hash_groups`; empty if the rows are not grouped.
    groups: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    weight_type: str = "auto"  # As requested. `duplicates` has the resolved type.
    # The analysis of the full table, if these rows are a cross-validation fold or a sample of it.
    known_duplicates: DuplicateAnalysis | None = None

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.schema.classes)

    @cached_property
    def class_counts(self) -> np.ndarray:
        """The total sample weight of each class."""
        weights = self.weights if len(self.weights) else None
        return np.bincount(self.labels, weights, self.n_classes).astype(np.float64)

    def get_row_hashes(self, threads: ThreadPool = SINGLE_THREAD_POOL) -> np.ndarray:
        """Return the result of `hash_rows`. The first call computes it on `threads`, and caches it."""
        if "_row_hashes" not in vars(self):
            vars(self)["_row_hashes"] = hash_rows(self, threads)
        return vars(self)["_row_hashes"]

    @cached_property
    def row_sample(self) -> UniqueRows:
        """A sample of the unique rows, selected by row hash."""
        return sample_unique_rows(self, self.get_row_hashes())

    @cached_property
    def duplicates(self) -> DuplicateAnalysis:
        """How the duplicate rows and the sample weights translate into independent observations."""
        if self.known_duplicates is not None:
            return self.known_duplicates
        return analyze_duplicates(self, self.row_sample, compute_bucket_totals(self, self.get_row_hashes()))

    @property
    def sampling_unit(self) -> float:
        """The `sampling_unit` of `duplicates`, which is not computed if there are no weights."""
        return self.duplicates.sampling_unit if len(self.weights) else 1.0

    def estimate_observation_weight(self) -> float:
        """Return the weight that a confidence interval counts as one observation, with all of its copies."""
        analysis = self.duplicates
        row_weight = compute_observation_weight(self.weights, analysis.weight_type)
        has_copies = analysis.weight_per_observation > (1 + MIN_DUPLICATE_FRACTION) * row_weight
        return analysis.weight_per_observation if has_copies and analysis.weight_type != "frequency" else row_weight

    def with_schema(self, schema: Schema) -> Dataset:
        """Return a copy with `schema`. If that is already the schema, return this dataset, with its cached results."""
        return self if schema is self.schema else replace(self, schema=schema)

    def with_oblique_columns(self, oblique_features: tuple[Column, ...]) -> Dataset:
        """Return a copy with `oblique_features` materialized as additional columns."""
        if not oblique_features:
            return self
        values = with_oblique_features(
            FeatureMatrix([self.values[j] for j in range(len(self.schema.columns))]), oblique_features
        )
        schema = replace(self.schema, columns=self.schema.columns + oblique_features, oblique_features=())
        return replace(self, schema=schema, values=FeatureMatrix([values[j] for j in range(len(values))]))

    def take(self, rows: np.ndarray) -> Dataset:
        """Return a copy of the rows at the given indices."""
        return Dataset(
            schema=self.schema,
            values=self.values.take(rows),
            labels=self.labels[rows],
            weights=take_weights(self.weights, rows),
            groups=self.groups[rows] if len(self.groups) else self.groups,
            weight_type=self.weight_type,
        )


def encode_labeled_dataset(
    X: TableLike | None,
    y: ColumnLike | None,
    sample_weight: ColumnLike | None,
    schema: Schema,
    required_features: list[int],
) -> Dataset:
    """Encode new labeled rows with the `schema` of a fitted model."""
    if X is None or y is None:
        raise ValueError("Pass both X and y.")
    table = TableAdapter(X, schema, required_features)
    labels = encode_labels(y, schema, table.n_rows)
    values = encode_table(table, schema, required_features)
    return Dataset(schema=schema, values=values, labels=labels, weights=check_weights(sample_weight, table.n_rows))


def hash_groups(groups: ColumnLike, n_rows: int) -> np.ndarray:
    """Return a nonzero 64-bit key for the group of each row, or 0 where the group is missing."""
    if np.shape(groups) != (n_rows,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {n_rows:,} rows.")
    codes, uniques = factorize_column(
        to_column_data(groups if hasattr(groups, "dtype") else pd.Series(groups)), "groups"
    )
    if uniques.dtype.kind in "fiu" and not has_huge_integers(uniques):
        hashable = uniques.to_numpy(np.float64) + 0.0  # Adding 0.0 normalizes -0.0.
    else:
        hashable = to_strings(uniques).to_numpy(object)
    keys = pd.util.hash_array(hashable, categorize=False)
    return np.append(keys | np.uint64(1), np.uint64(0)).take(codes)


def align_to_schema(dataset: Dataset, schema: Schema, split_columns: list[int]) -> Dataset:
    """Recode `dataset` to the column, category and class order of a model's `schema`. New categories are appended.

    A column whose type differs from the model's raises ValueError if its index is in `split_columns`.
    """
    columns_by_name = dict(zip(dataset.schema.names, enumerate(dataset.schema.columns), strict=True))
    columns, arrays = [], []
    for index, model_column in enumerate(schema.columns):
        name = model_column.name
        source_index, column = columns_by_name.get(name) or (
            None,
            model_column._replace(column_type=ColumnType.IDENTIFIER),
        )
        values = (
            create_placeholder_column(len(dataset.labels)) if source_index is None else dataset.values[source_index]
        )
        if {model_column.column_type, column.column_type} - {
            ColumnType.NUMBER,
            ColumnType.INTEGER,
        } and model_column.column_type is not column.column_type:
            if index in split_columns:
                raise ValueError(
                    f"Column {name!r} is read as {column.column_type} in these rows, "
                    f"but as {model_column.column_type} by the model."
                )
        elif model_column.categories != column.categories:
            categories = column.categories
            codes = find_category_codes(
                pd.Index(categories, dtype=object), model_column.categories, model_column.aliases
            )
            added = tuple(category for category, code in zip(categories, codes, strict=True) if code == UNSEEN)
            codes[codes == UNSEEN] = len(model_column.categories) + np.arange(len(added))
            values = expand_by_codes(codes, np.nan_to_num(values, nan=-1).astype(np.intp))
            column = model_column._replace(
                categories=model_column.categories + added, has_missing_values=column.has_missing_values
            )
        columns.append(column)
        arrays.append(values)
    class_indices = np.array([schema.get_class_index(label) for label in dataset.schema.classes], dataset.labels.dtype)
    schema = replace(schema, columns=tuple(columns), oblique_features=())
    return replace(dataset, schema=schema, values=FeatureMatrix(arrays), labels=class_indices.take(dataset.labels))

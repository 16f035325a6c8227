"""Schema inference for both backends: column types, identifiers and the group key, from summaries and samples.

Every decision depends on the set of rows, and none on their order or on the container.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treelearn.data import identifiers
from treelearn.data.dataset import Dataset, hash_groups
from treelearn.data.inference import (
    ColumnOverrides,
    check_integer_precision,
    exclude_column,
    infer_from_dtype,
    infer_from_values,
)
from treelearn.data.limits import MAX_CATEGORIES
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.data.summaries import (
    MAX_SAMPLE_ROWS,
    Partition,
    TableSource,
    TableSummary,
    merge_samples,
    merge_summaries,
    sample_partition,
    sample_replicates,
    summarize_partition,
)
from treelearn.data.text_formats import apply_text_format, get_text_format
from treelearn.data.value_counts import ValueCounts, merge_counts
from treelearn.data.weights import quantize_weights


class InferredSchema(NamedTuple):
    """A schema, and how to derive the group of each row."""

    schema: Schema
    groups_are_replicates: bool  # The group values are replicate names such as "400_1", whose prefix is the group.

    def compute_group_keys(self, partition: Partition) -> np.ndarray:
        """Return the result of `hash_groups` for the user's groups or the detected key; empty if there is neither."""
        groups = partition.groups
        if groups is None:
            if self.schema.group_column is None:
                return np.empty(0, np.uint64)
            groups = partition.get_column(self.schema.get_column_index(self.schema.group_column))
        if self.groups_are_replicates:
            groups = identifiers.strip_replicate_numbers(groups)
        return hash_groups(groups, partition.features.n_rows)


class SchemaInference:
    """The inference for one table. Construction runs the first pass, whose `summary` also has the label counts."""

    def __init__(self, source: TableSource, overrides: ColumnOverrides) -> None:
        self.source = source
        self.overrides = overrides
        names = source.names
        head = source.head
        self.attrs = getattr(head.features.table, "attrs", {})
        self.forced_types = overrides.resolve_forced_types(names)
        self.excludable = overrides.find_excludable_columns(names)
        self.columns: dict[int, Column] = {}  # The columns whose type does not depend on their values.
        counted, key_counts = {}, {}
        for j, name in enumerate(names):
            if name == source.group_column and j in overrides.find_inferred_columns(names):
                self.columns[j] = exclude_column(Column(name, ColumnType.IDENTIFIER), "holds the groups")
            elif column := infer_from_dtype(name, head.get_column(j), self.forced_types.get(j)):
                self.columns[j] = apply_text_format(column, self.attrs)
                if self._may_be_numeric_key(j, column) and (
                    n_unique := identifiers.count_key_values(name, head.encode(j, column))
                ):
                    counted[j], key_counts[j] = column, n_unique
            else:
                counted[j] = Column(name, ColumnType.CATEGORY)
        ranked_keys = sorted((j for j in key_counts if key_counts[j] < np.inf), key=lambda j: -key_counts[j])
        for j in ranked_keys[identifiers.MAX_NUMERIC_KEY_CANDIDATES :]:  # `_select_candidates` would discard them.
            del counted[j]
        self.integer_indices = [
            j for j, column in self.columns.items() if column.is_numeric and head.get_column(j).dtype.kind in "iu"
        ]
        self.summary = self._summarize(counted, self.integer_indices, source.max_unique_values)
        self.counts = dict(self.summary.columns)

    def infer_schema(self, target_schema: Schema) -> InferredSchema:
        """Return `target_schema`, which has the classes, with the columns and the group column filled in."""
        names = self.source.names
        columns = tuple(self.columns.get(j) or self._infer_column(j) for j in range(len(names)))
        schema = replace(
            target_schema, columns=columns, group_column=self.source.group_column or target_schema.group_column
        )
        schema, groups_are_replicates = self._classify_identifiers(schema)
        schema = self._complete_truncated_columns(schema)
        integer_columns = {
            j: check_integer_precision(
                schema.columns[j],
                self.counts[j].values.to_numpy(),
                j in self.excludable and identifiers.is_identifier_name(names[j]),
            )
            for j in self.integer_indices
            if j in self.counts
        }
        return InferredSchema(schema.with_columns(integer_columns), groups_are_replicates)

    def _summarize(
        self, counted: Mapping[int, Column], integer_indices: Sequence[int], max_values: float
    ) -> TableSummary:
        return self.source.aggregate(
            functools.partial(summarize_partition, counted, integer_indices, max_values),
            functools.partial(merge_summaries, max_values),
            sorted({*counted, *integer_indices}),
        )

    def _infer_column(self, index: int) -> Column:
        name = self.source.names[index]
        forced_type = self.forced_types.get(index)
        hints = get_text_format(self.attrs, name)
        column = infer_from_values(
            name, self.counts[index], forced_type, self.overrides, index in self.excludable, hints
        )
        return apply_text_format(column, self.attrs)

    def _may_be_numeric_key(self, index: int, column: Column) -> bool:
        """Return whether the type and name of a column allow it to be a numeric identifier or group key."""
        n_columns = len(self.source.names)
        if index not in self.excludable or column.column_type is not ColumnType.NUMBER or n_columns == 1:
            return False
        detects_keys = self.source.head.groups is None and not self.overrides.named_keys_only
        has_enough_columns = n_columns > identifiers.MIN_SIMILAR_COLUMNS + 1
        return (detects_keys and has_enough_columns) or identifiers.is_identifier_name(column.name)

    def _select_candidates(self, schema: Schema) -> tuple[list[int], list[int]]:
        """Return the possible identifiers, and the numeric columns that can only be group keys."""
        candidates, numeric_keys = [], []
        for j in sorted(self.excludable & self.counts.keys()):
            column = schema.columns[j]
            if column.column_type is ColumnType.CATEGORY:
                if len(column.categories) >= identifiers.MIN_IDENTIFIER_VALUES:
                    candidates.append(j)
            elif self._may_be_numeric_key(j, column) and identifiers.has_integer_values(column, self.counts[j]):
                if identifiers.is_identifier_name(column.name):
                    candidates.append(j)
                elif identifiers.has_small_groups(self.counts[j].row_counts):
                    numeric_keys.append(j)
        # A key has at least as many unique values as any column that it determines.
        numeric_keys.sort(key=lambda j: -len(self.counts[j].values))
        return candidates, numeric_keys[: identifiers.MAX_NUMERIC_KEY_CANDIDATES]

    def _classify_identifiers(self, schema: Schema) -> InferredSchema:
        """Exclude the identifiers. Unless the user gave groups, the first group key becomes the group column."""
        candidates, numeric_keys = self._select_candidates(schema)
        fractions = {}
        for j in candidates + numeric_keys:
            n_unique = np.inf if self.counts[j].is_truncated else self.counts[j].n_unique
            fraction = identifiers.compute_sample_fraction(n_unique, self.summary.n_rows)
            if fraction * self.summary.n_rows <= MAX_SAMPLE_ROWS:  # Otherwise a value has too many rows for a key.
                fractions[j] = fraction
        samples = {}
        if fractions:
            sample = functools.partial(sample_partition, schema, self._find_truncated_columns(schema), fractions)
            samples = self.source.aggregate(sample, merge_samples)

        user_groups = self.summary.groups
        groups_are_replicates = user_groups is not None and self._has_replicates(schema, None, user_groups)
        excluded = [j for j in sorted(self.excludable) if schema.columns[j].column_type is ColumnType.IDENTIFIER]
        has_groups = user_groups is not None
        for j in candidates + excluded + numeric_keys:
            column, is_group_key = schema.columns[j], False
            if j in samples and not (has_groups and j in numeric_keys):
                column, is_group_key = self._classify_sample(schema, j, samples[j], fractions[j])
            if not (has_groups or is_group_key) and column.column_type is ColumnType.IDENTIFIER:
                is_group_key = groups_are_replicates = self._has_replicates(schema, j, self.counts[j])
                if is_group_key:
                    column = exclude_column(column._replace(note=None), identifiers.REPLICATES_NOTE)
            schema = schema.with_columns({j: column})
            if is_group_key and not has_groups:
                schema = replace(schema, group_column=column.name)
                has_groups = True
        return InferredSchema(schema, groups_are_replicates)

    def _has_replicates(self, schema: Schema, index: int | None, counts: ValueCounts) -> bool:
        """Return whether the column at `index`, or else the user's groups, names rows that are near-copies."""
        if not identifiers.has_replicate_names(counts):
            return False
        fraction = identifiers.TARGET_SAMPLE_ROWS / self.summary.n_rows
        sample = functools.partial(sample_replicates, schema, self._find_truncated_columns(schema), index, fraction)
        return identifiers.are_near_copies(self.source.aggregate(sample, merge_samples)[0])

    def _classify_sample(self, schema: Schema, index: int, sample: Dataset, fraction: float) -> tuple[Column, bool]:
        if not 0 < len(sample.labels) <= MAX_SAMPLE_ROWS:
            return schema.columns[index], False
        groups = sample.groups
        if not len(groups) and schema.group_column is not None:
            groups = hash_groups(sample.values[schema.get_column_index(schema.group_column)], len(sample.labels))
        # The weights are scaled as `normalize_weights` does, to a mean of at least 1.
        scale = max(self.summary.n_rows / self.summary.labels.present_weight, 1)
        weights = quantize_weights(sample.weights * scale, self.summary.labels.present_weight * scale)
        counts = self.counts[index]
        n_unique: float = counts.n_unique
        if counts.is_truncated:
            n_unique = len(np.unique(sample.values[index])) / fraction
        sample = replace(sample, schema=schema, weights=weights, groups=groups)
        return identifiers.classify_candidate(sample, index, n_unique, counts.present_weight * scale)

    def _find_truncated_columns(self, schema: Schema) -> list[int]:
        """Return the features whose type or categories were inferred from only some of their values."""
        return [
            j
            for j, counts in self.counts.items()
            if counts.is_truncated
            and j not in self.columns
            and schema.columns[j].column_type is not ColumnType.IDENTIFIER
        ]

    def _complete_truncated_columns(self, schema: Schema) -> Schema:
        """Count the values that truncation omitted, which can add categories or change the type of a column."""
        while truncated := self._find_truncated_columns(schema):
            counted = {j: schema.columns[j] for j in truncated}
            for j, counts in self._summarize(counted, [], MAX_CATEGORIES + 1).columns.items():
                self.counts[j] = _update_counts(self.counts[j], counts, counted[j])
                column = self._infer_column(j)
                schema = schema.with_columns({j: column._replace(note=column.note or counted[j].note)})
        return schema


def _update_counts(known: ValueCounts, recounted: ValueCounts, column: Column) -> ValueCounts:
    """Return the counts after another pass. They stay truncated while the pass finds new unparseable strings."""
    if not column.from_text:
        return recounted._replace(is_truncated=False)
    new_values = recounted.take(np.flatnonzero(~recounted.values.isin(known.values)))
    merged = merge_counts([known, new_values._replace(n_present=0, n_missing=0, present_weight=0)], np.inf)
    return merged._replace(is_truncated=len(new_values.values) > 0)

"""The schema of a Dask DataFrame, and the encoding of its partitions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from treelearn.data.dataset import Dataset
from treelearn.data.encoding import encode_table
from treelearn.data.inference import ColumnOverrides
from treelearn.data.labels import encode_labels, encode_training_labels
from treelearn.data.schema import Schema
from treelearn.data.schema_inference import InferredSchema, SchemaInference
from treelearn.data.summaries import Partition
from treelearn.data.weights import quantize_weights
from treelearn.distributed.partitions import PartitionedTable


@dataclass(frozen=True)
class DistributedSchema:
    """The schema and table totals that let every worker encode its partitions consistently."""

    schema: Schema
    n_rows: int
    class_totals: np.ndarray  # The total sample weight of each class.
    groups_are_replicates: bool  # As in `InferredSchema`.

    @property
    def total_weight(self) -> float:
        """The total weight of all rows, after the weights are scaled to a mean of at least 1."""
        return max(float(self.class_totals.sum()), self.n_rows)

    def encode_partition(self, partition: Partition) -> Dataset:
        """Encode the columns, labels, weights and groups of `partition`."""
        schema = self.schema
        table = partition.features
        return Dataset(
            schema=schema,
            values=encode_table(table, schema, range(len(schema.columns))),
            labels=encode_labels(partition.labels, schema, table.n_rows),
            weights=quantize_weights(
                partition.weights * (self.total_weight / self.class_totals.sum()), self.total_weight
            ),
            groups=InferredSchema(schema, self.groups_are_replicates).compute_group_keys(partition),
        )


def infer_distributed_schema(partitions: PartitionedTable, overrides: ColumnOverrides) -> DistributedSchema:
    """Infer the schema that the full table would have in memory."""
    inference = SchemaInference(partitions, overrides)
    n_rows = inference.summary.n_rows
    label_counts = inference.summary.labels
    if not n_rows:
        raise ValueError("X has no rows, or none with a weight above zero.")
    if label_counts.n_missing:
        raise ValueError(f"y is missing in {label_counts.n_missing:,} of {n_rows:,} rows. Drop or label them.")
    labels = encode_training_labels(pd.Series(label_counts.values), overrides.use_declared_categories, n_rows)
    schema, groups_are_replicates = inference.infer_schema(
        Schema(columns=(), classes=labels.classes, declared_order=labels.declared_order, target=partitions.target)
    )
    class_totals = np.bincount(labels.codes, label_counts.weights, len(labels.classes))
    return DistributedSchema(
        schema=schema, n_rows=n_rows, class_totals=class_totals, groups_are_replicates=groups_are_replicates
    )

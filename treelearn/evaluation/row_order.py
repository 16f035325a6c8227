"""The row-order check for a table in memory or on Dask."""

from collections.abc import Iterable

from treelearn.data.inference import ColumnOverrides
from treelearn.data.input_types import TableLike
from treelearn.data.row_order import select_counter_candidates, warn_row_counters
from treelearn.data.schema import Schema
from treelearn.data.table_adapter import TableAdapter, is_dask


def check_row_order(
    X: TableLike, schema: Schema, used_indices: Iterable[int], overrides: ColumnOverrides, stacklevel: int
) -> None:
    """Warn if a column at `used_indices` follows the row order. `stacklevel` is relative to the caller."""
    if not (indices := select_counter_candidates(schema, used_indices, overrides)):
        return
    if is_dask(X):
        from treelearn.distributed.partitions import PartitionedTable

        table = PartitionedTable(X, None, None).head.features
    else:
        table = TableAdapter(X)
    warn_row_counters(table, schema, indices, stacklevel + 1)

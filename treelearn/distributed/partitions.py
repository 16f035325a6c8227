"""Map and reduce operations over the partitions of a labeled Dask DataFrame."""

import functools
import logging
from collections.abc import Callable, Sequence

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import tokenize
from dask.delayed import Delayed

from treelearn.data.identifiers import HEAD_ROWS
from treelearn.data.input_types import ColumnLike
from treelearn.data.schema import resolve_column_index
from treelearn.data.summaries import Partition
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.weights import UNWEIGHTED, check_weights

# The names of the auxiliary columns. The NUL prefix avoids collisions with the user's column names.
LABEL_COLUMN = "\0label"
WEIGHT_COLUMN = "\0weight"
GROUP_COLUMN = "\0group"
FAN_IN = 4
MAX_FIRST_PASS_VALUES = 50_000  # The limit on unique values per column, until the identifiers are excluded.

logger = logging.getLogger("treelearn.dask")


class PartitionedTable:
    """A Dask DataFrame `X`. Each of `y`, `sample_weight` and `groups` is an aligned Dask Series or a column name."""

    def __init__(
        self, X: dd.DataFrame, y: ColumnLike | None, sample_weight: ColumnLike | None, groups: ColumnLike | None = None
    ) -> None:
        auxiliary: dict[str, dd.Series] = {}
        for key, parameter, series in (
            (LABEL_COLUMN, "y", y),
            (WEIGHT_COLUMN, "sample_weight", sample_weight),
            (GROUP_COLUMN, "groups", groups),
        ):
            if series is None:
                continue
            if isinstance(series, str):
                auxiliary[key] = X[X.columns[resolve_column_index(series, list(map(str, X.columns)))]]
                X = X if key == GROUP_COLUMN else X.drop(columns=[auxiliary[key].name])
            elif isinstance(series, dd.Series):
                auxiliary[key] = series
            else:
                raise ValueError(f"With a Dask DataFrame, {parameter} must be a Dask Series or the name of a column.")
            if (n_partitions := auxiliary[key].npartitions) != X.npartitions:
                raise ValueError(f"X has {X.npartitions} partitions, but {parameter} has {n_partitions}.")
        self.names = TableAdapter(X._meta).names
        self.max_unique_values: float = MAX_FIRST_PASS_VALUES
        if not self.names:
            raise ValueError("X has no columns.")
        self.target = None if y is None or auxiliary[LABEL_COLUMN].name is None else str(auxiliary[LABEL_COLUMN].name)
        self.group_column: str | None = None
        if GROUP_COLUMN in auxiliary:
            group_name = auxiliary[GROUP_COLUMN].name
            if group_name in X.columns and tokenize(auxiliary[GROUP_COLUMN]) == tokenize(X[group_name]):
                self.group_column = str(group_name)
        self._X = X
        self._auxiliary = auxiliary

    @functools.cached_property
    def head(self) -> Partition:
        """The first `HEAD_ROWS` rows that have a positive weight."""
        frames: list[pd.DataFrame] = []
        for task in self._join_columns(None):
            frames.append(dask.delayed(_take_first_rows)(task).compute())
            if sum(map(len, frames)) >= HEAD_ROWS:
                break
        frame = pd.concat([frame for frame in frames if len(frame)] or frames[:1]).iloc[:HEAD_ROWS]
        # `concat` drops the categorical dtype if the partitions have different categories.
        return _create_partition(frame.astype(dict.fromkeys(frames[0].select_dtypes("category"), "category")), None)

    def aggregate[T](
        self, function: Callable[[Partition], T], merge: Callable[..., T], column_indices: Sequence[int] | None = None
    ) -> T:
        """Apply `function` to each partition and `merge` the results. `function` reads only `column_indices`."""
        return reduce_tasks(self.map(lambda partition, _: function(partition), column_indices), merge)

    def map(
        self, function: Callable[[Partition, int], object], column_indices: Sequence[int] | None = None
    ) -> list[Delayed]:
        """Return a task `function(partition, partition_index)` for each partition.

        If `column_indices` is given, the tasks read only those columns.
        """
        create_task = dask.delayed(functools.partial(_apply_to_partition, function, column_indices), pure=False)
        return [create_task(frame, index) for index, frame in enumerate(self._join_columns(column_indices))]

    def _join_columns(self, column_indices: Sequence[int] | None) -> list[Delayed]:
        """Return a task for each partition, whose result has the selected columns and the auxiliary ones."""
        table = self._X
        if column_indices is not None:
            table = table[[table.columns[index] for index in column_indices or [0]]]
        logger.info("A pass over %d column(s) of the table", len(table.columns))
        # Partitions are paired by order, as rows are in memory. Aligning them on row labels could cause a shuffle.
        attach = functools.partial(_attach_columns, list(self._auxiliary))
        meta = attach(table._meta, *(series._meta for series in self._auxiliary.values()))
        joined = dd.map_partitions(
            attach, table, *self._auxiliary.values(), meta=meta, enforce_metadata=False, align_dataframes=False
        )
        return joined.to_delayed()


def _take_first_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return (frame[frame[WEIGHT_COLUMN] > 0] if WEIGHT_COLUMN in frame else frame).iloc[:HEAD_ROWS]


def _attach_columns(names: list[str], frame: pd.DataFrame, *columns: pd.Series) -> pd.DataFrame:
    if any(len(column) != len(frame) for column in columns):
        raise ValueError("X, y, sample_weight and groups must have the same number of rows in each partition.")
    return frame.assign(**{name: column.array for name, column in zip(names, columns, strict=True)})


def _apply_to_partition[T](
    function: Callable[[Partition, int], T], column_indices: Sequence[int] | None, frame: pd.DataFrame, index: int
) -> T:
    return function(_create_partition(frame, column_indices), index)


def _create_partition(frame: pd.DataFrame, column_indices: Sequence[int] | None) -> Partition:
    weights = UNWEIGHTED
    if WEIGHT_COLUMN in frame:
        # A weight of 1 is appended for validation, because one partition may have only zero weights.
        padded_weights = np.append(frame[WEIGHT_COLUMN].to_numpy(np.float64, na_value=np.nan), 1)
        weights = check_weights(padded_weights, len(frame) + 1)[:-1]
        frame, weights = frame[weights > 0], weights[weights > 0]
    return Partition(
        features=TableAdapter(frame.drop(columns=[LABEL_COLUMN, WEIGHT_COLUMN, GROUP_COLUMN], errors="ignore")),
        labels=frame[LABEL_COLUMN] if LABEL_COLUMN in frame else pd.Series(np.zeros(len(frame), np.int8)),
        weights=weights,
        groups=frame.get(GROUP_COLUMN),
        column_indices=column_indices,
    )


def reduce_tasks[T](tasks: list[Delayed], combine: Callable[..., T]) -> T:
    """Combine the results of `tasks` on the workers in a tree reduction of degree `FAN_IN`, and return the result."""
    while len(tasks) > 1:
        tasks = [
            dask.delayed(combine, pure=False)(*tasks[start : start + FAN_IN]) for start in range(0, len(tasks), FAN_IN)
        ]
    return tasks[0].compute()

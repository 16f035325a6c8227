"""Type aliases for the values that users pass in."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import dask.dataframe as dd
    import polars as pl
    import pyarrow as pa


class ArrowStream(Protocol):
    """An object with the Arrow stream interface: a pyarrow, polars or DuckDB table, or a batch reader."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


# Overloads use the next three protocols, because a class from a library that is not installed matches any argument.
class DaskCollection(Protocol):
    """A Dask DataFrame."""

    def __dask_graph__(self) -> object: ...


class SeriesLike(Protocol):
    """A pandas or polars Series."""

    def to_frame(self) -> object: ...


class TwoDimensional(Protocol):
    """A DataFrame, an Arrow table or a 2D array."""

    @property
    def shape(self) -> tuple[int, int]: ...


type Record = Mapping[Any, object]  # Keyed by column name.
type TableLike = pd.DataFrame | ArrowStream | pl.LazyFrame | DaskCollection | ArrayLike | Record | Sequence[Record]
type ColumnLike = pd.Series | pl.Series | pa.Array | pa.ChunkedArray | pa.Table | dd.Series | ArrayLike
type ClassLabel = Hashable
type ColumnKey = str | int  # A column's name or index.
type ColumnSelection = ColumnKey | Sequence[ColumnKey] | np.ndarray | pd.Index  # Names, indices or a boolean mask.
# Mapping is invariant in its key type, so a narrower key than Any would reject a dict[str, str].
type DisplayNames = Mapping[Any, str] | Sequence[str] | np.ndarray | pd.Index

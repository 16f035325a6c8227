"""Fast mapping of values to intervals, equivalent to ``np.searchsorted`` on the intervals' upper edges.

A grid over each feature gives a starting index, from which a short linear or binary search continues. The grid is
uniform for a symmetric feature, and approaches a logarithmic one for a right-skewed feature, such as an amount.
"""

from typing import NamedTuple

import numpy as np

from treelearn.data.feature_matrix import FeatureMatrix, read_block
from treelearn.runtime.jit import i64, jit_internal, jit_no_alloc

BLOCK_ROWS = 128
MAX_GRID_CELLS = 1024
MAX_MEAN_CELL_EDGES = 4  # If an edge's cell has more edges on average, binary search is faster than linear search.


class BinLookup(NamedTuple):
    """The search index. Each array has one row per feature."""

    upper_edges: np.ndarray  # Upper edges from index 1, padded with infinity to a power of two.
    grids: np.ndarray  # The parameters of `_find_grid_cell`.
    cell_starts: np.ndarray  # For each grid cell, the number of edges in earlier cells.
    initial_steps: np.ndarray  # The first step of a binary search within a grid cell; 0 for a linear search.


def build_bin_lookup(upper_edges: np.ndarray, n_bins: np.ndarray, n_rows: int) -> BinLookup:
    """Index ``upper_edges`` for ``n_rows`` lookups. ``n_bins`` is each feature's number of finite edges plus 2."""
    n_cells = min(MAX_GRID_CELLS, n_rows // 8 + 1)
    lookup = BinLookup(
        upper_edges=upper_edges,
        grids=np.empty((len(upper_edges), 4)),
        cell_starts=np.zeros((len(upper_edges), n_cells + 1), np.uint32),
        initial_steps=np.empty(len(upper_edges), np.uint32),
    )
    _fill_grids(lookup, n_bins)
    return lookup


def _build_cut_lookup(cuts: np.ndarray, n_rows: int) -> BinLookup:
    """Index the cut points of a single feature for ``n_rows`` lookups."""
    upper_edges = np.full((1, 1 << (len(cuts) + 1).bit_length()), np.inf)
    upper_edges[0, 1 : len(cuts) + 1] = cuts
    return build_bin_lookup(upper_edges, np.array([len(cuts) + 2]), n_rows)


def allocate_block_buffers() -> tuple[np.ndarray, np.ndarray]:
    """Allocate the ``block`` and ``indices`` buffers of `find_intervals`."""
    return np.empty(BLOCK_ROWS), np.empty(BLOCK_ROWS, np.uint32)


@jit_internal
def _find_grid_cell(value: float, origin: float, scale: float, offset: float, density: float) -> int:
    """Return a nondecreasing function of ``value``. The bits of a positive float grow about as its logarithm does."""
    fraction = (value - origin) * scale
    fraction = min(fraction, 1.0) if fraction > 0 else 0.0
    bits = np.float32(fraction + offset).view(np.int32) - np.float32(offset).view(np.int32)
    return np.uint32(np.int32(np.float32(np.int32(bits)) * np.float32(density)))  # type: ignore[return-value]


@jit_no_alloc
def _fill_grids(lookup: BinLookup, n_bins: np.ndarray) -> None:
    n_cells = lookup.cell_starts.shape[1] - 1
    for feature in range(len(n_bins)):
        edges, cell_starts, grid = lookup.upper_edges[feature], lookup.cell_starts[feature], lookup.grids[feature]
        n_edges = n_bins[feature] - 2
        origin = edges[min(1 + n_edges // 64, n_edges)]
        scale = 1 / (edges[n_edges - n_edges // 64] - origin)
        scale = scale if 0 < scale < np.inf else 0.0
        median = (edges[(n_edges + 1) // 2] - origin) * scale
        # This offset maps the median to the middle of the grid. An offset of 1 makes the grid uniform.
        offset = max(median * median / (1 - 2 * median), 1e-30) if 0 < median < 0.4 else 1.0
        density = (n_cells - 1) / max(_find_grid_cell(1.0, 0.0, 1.0, offset, 1.0), 1)
        grid[0], grid[1], grid[2], grid[3] = origin, scale, offset, density
        for i in range(1, n_edges + 1):
            cell_starts[_find_grid_cell(edges[i], origin, scale, offset, density) + 1] += 1
        step = n_edge_pairs = 0
        for cell in range(n_cells):
            n_edge_pairs += i64(cell_starts[cell + 1]) ** 2
            while 2 * step <= cell_starts[cell + 1] and cell_starts[cell + 1]:
                step = max(2 * step, 1)
            cell_starts[cell + 1] += cell_starts[cell]
        step = step if n_edge_pairs > MAX_MEAN_CELL_EDGES * n_edges else 0
        for cell in range(n_cells):  # Clamp the start, so that a binary search cannot read beyond the padding.
            cell_starts[cell] = min(cell_starts[cell], len(edges) - max(2 * step, 1))
        lookup.initial_steps[feature] = step


@jit_internal
def find_intervals(
    addresses: np.ndarray,
    feature: int,
    start: int,
    length: int,
    lookup: BinLookup,
    block: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Read ``length`` values into ``block``, and store in ``indices`` the number of edges below each (0 for NaN)."""
    edges, cell_starts = lookup.upper_edges[feature], lookup.cell_starts[feature]
    grid = lookup.grids[feature]
    origin, scale, offset, density = grid[0], grid[1], grid[2], grid[3]
    read_block(addresses, feature, start, length, block)
    for i in range(length):
        indices[i] = _find_grid_cell(block[i], origin, scale, offset, density)
    step, one = lookup.initial_steps[feature], np.uint64(1)
    for i in range(length):
        index = np.uint64(cell_starts[indices[i]])
        if not step:
            index += np.uint64(edges[index + one] < block[i])
            while edges[index + one] < block[i]:
                index += one
        indices[i] = index
    while step:
        for i in range(length):
            indices[i] += step * np.uint32(edges[indices[i] + step] < block[i])
        step = np.uint32(step >> 1)


def compute_interval_codes(
    values: np.ndarray, cuts: np.ndarray, missing_code: float, out: np.ndarray | None = None
) -> np.ndarray:
    """Return the 0-based interval index of each value, as floats so that ``missing_code`` can be NaN."""
    codes = np.empty(len(values)) if out is None else out
    matrix = FeatureMatrix([values])
    _fill_interval_codes(
        matrix.addresses, _build_cut_lookup(cuts, len(codes)), float(missing_code), codes, *allocate_block_buffers()
    )
    return codes


@jit_no_alloc
def _fill_interval_codes(
    addresses: np.ndarray,
    lookup: BinLookup,
    missing_code: float,
    out: np.ndarray,
    block: np.ndarray,
    indices: np.ndarray,
) -> None:
    for start in range(0, len(out), BLOCK_ROWS):
        length = min(BLOCK_ROWS, len(out) - start)
        find_intervals(addresses, i64(0), start, length, lookup, block, indices)
        for i in range(length):
            out[np.uint64(start + i)] = indices[i] if block[i] == block[i] else missing_code

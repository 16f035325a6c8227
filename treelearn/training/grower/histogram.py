"""Histogram construction: for all features of a node at once, and for one feature at a time.

The functions that fill a `FeatureHistogram` return the index of its last entry. Entry 0 holds the missing values.
"""

import numpy as np

from treelearn.data.feature_matrix import read_value
from treelearn.data.weights import get_weight
from treelearn.histogram.binning import BinnedDataset, read_category_bin
from treelearn.histogram.sorting import radix_sort
from treelearn.runtime.intrinsics import count_trailing_zeros, prefetch
from treelearn.runtime.jit import i64, jit_force_inline, jit_internal, jit_no_alloc
from treelearn.training.grower.workspace import BUFFER_FULL, FeatureHistogram, NodeContext

PREFETCH_DISTANCE = 12  # In rows.
EXACT_SEARCH_BIN_RATIO = 16  # Bins are too coarse for a node that occupies at most 1/16 of them.


@jit_no_alloc
def accumulate_histogram(
    data: BinnedDataset, rows: np.ndarray, weights: np.ndarray, sign: float, histogram: np.ndarray
) -> None:
    """Add ``rows`` to a classes x bins ``histogram`` of all features, or subtract them if ``sign`` is -1."""
    codes, bin_offsets = data.codes, data.bin_offsets
    for i in range(len(rows)):
        row = rows[i]
        prefetch_address = i64(codes.ctypes.data) + rows[min(i + PREFETCH_DISTANCE, len(rows) - 1)] * codes.shape[1]
        prefetch(prefetch_address)
        prefetch(prefetch_address + codes.shape[1] - 1)
        weight = sign * get_weight(weights, i)
        class_histogram = histogram[data.labels[row]]
        for feature in range(codes.shape[1]):
            class_histogram[bin_offsets[feature] + codes[row, feature]] += weight
    for feature in data.high_cardinality_features:
        first_bin = np.uint64(bin_offsets[feature] + data.n_bins[feature])
        for i in range(len(rows)):
            code = read_category_bin(data.addresses, feature, rows[i])
            histogram[data.labels[rows[i]], first_bin + code] += sign * get_weight(weights, i)


@jit_no_alloc
def subtract_histogram(parent: np.ndarray, child: np.ndarray) -> None:
    """Subtract ``child`` from ``parent`` in place. Subtracting all children but one leaves that child's histogram."""
    for k in range(parent.shape[0]):
        for bin_index in range(parent.shape[1]):
            parent[k, bin_index] -= child[k, bin_index]


@jit_force_inline
def build_feature_histogram(
    data: BinnedDataset,
    feature: int,
    feature_config: np.record,
    node: NodeContext,
    histogram: FeatureHistogram,
    n_rows: float,
    needs_values: bool,
    is_best_feature: bool,
) -> tuple[int, bool]:
    """Fill ``histogram``. Return its last entry (or BUFFER_FULL), and whether the entries are values, not bins."""
    n_bins = data.n_bins[feature]
    codes, code_column = (data.codes, feature) if feature < data.codes.shape[1] else (node.oblique_codes, i64(0))
    n_extra_bins = i64(data.bin_offsets[feature + 1] - data.bin_offsets[feature]) - n_bins
    n_used_bins = n_extra_bins or n_bins  # A high-cardinality feature uses only its extra bins.
    if node.has_histogram:
        first_bin = i64(data.bin_offsets[feature + 1]) - n_used_bins
        last = _copy_nonempty_bins(
            node.histogram, first_bin, n_used_bins, node.classes, histogram.bins, histogram.counts
        )
    else:
        bin_bitset = node.bin_bitset[: (n_used_bins + 63) >> 6]
        inputs = codes, data.addresses, code_column, n_extra_bins > 0, node.rows, node.weights, node.row_classes
        last = _count_nonempty_bins(*inputs, node.bin_counts, bin_bitset, histogram.bins, histogram.counts)
    exact_search_rows = feature_config.exact_search_rows
    prefers_exact = n_rows < exact_search_rows or (is_best_feature and exact_search_rows > 0)
    is_exact = feature_config.is_approximate and (
        prefers_exact or _needs_exact_search(data.has_multiple_values[feature], histogram.bins, last, n_bins, n_rows)
    )
    if is_exact or is_best_feature:
        gather_codes(codes, code_column, node.rows, node.row_codes)
    if is_exact:
        return append_exact_entries(data, feature, i64(1), n_bins, node, histogram, i64(0)), is_exact
    for entry in range(1, last + 1 if needs_values else 0):
        code = histogram.bins[entry]
        histogram.values[entry] = code - 1 if n_extra_bins else data.upper_edges[feature, code]
    return last, is_exact


@jit_internal
def _needs_exact_search(is_multivalued: np.ndarray, bins: np.ndarray, last: int, n_bins: int, n_rows: float) -> bool:
    """Return whether a node's rows occupy so few of the ``n_bins`` bins that raw values must be searched instead."""
    return (
        last > 0
        and (last == 1 or (last * EXACT_SEARCH_BIN_RATIO <= n_bins and n_rows > 2 * last))
        and (is_multivalued[bins[1]] or is_multivalued[bins[last]])
    )


@jit_internal
def _copy_nonempty_bins(
    node_histogram: np.ndarray, first_bin: int, n_bins: int, classes: np.ndarray, bins: np.ndarray, counts: np.ndarray
) -> int:
    """Copy one feature's nonempty bins from ``node_histogram`` to ``counts``, and their codes to ``bins``."""
    entry = np.uint64(0)
    class_0, class_1 = node_histogram[classes[0]], node_histogram[classes[1]]  # A splittable node has two classes.
    for code in range(n_bins):
        bin_index = np.uint64(first_bin + code)
        counts[entry, 0], counts[entry, 1] = class_0[bin_index], class_1[bin_index]
        weight = class_0[bin_index] + class_1[bin_index]
        for k in range(np.uint64(2), np.uint64(len(classes))):
            counts[entry, k] = node_histogram[classes[k], bin_index]
            weight += counts[entry, k]
        bins[entry] = code
        entry += np.uint64((weight > 0) | (code == 0))
    return i64(entry) - 1


@jit_internal
def _count_nonempty_bins(
    codes: np.ndarray,
    addresses: np.ndarray,
    feature: int,
    use_raw: bool,
    rows: np.ndarray,
    weights: np.ndarray,
    row_classes: np.ndarray,
    bin_counts: np.ndarray,
    bin_bitset: np.ndarray,
    bins: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill ``bins`` and ``counts`` from the rows of a small node, without visiting the empty bins.

    ``use_raw`` reads the categories of a high-cardinality feature from ``addresses`` instead of ``codes``.
    """
    n_classes = np.uint64(counts.shape[1])
    bin_bitset[0] = 1
    for i in range(len(rows)):
        row = rows[i]
        code = read_category_bin(addresses, feature, row) if use_raw else np.uint64(codes[row, np.uint64(feature)])
        bin_counts[code * n_classes + row_classes[i]] += get_weight(weights, i)
        bin_bitset[code >> np.uint64(6)] |= np.uint64(1) << (code & np.uint64(63))
    entry = np.uint64(0)
    for word_index in range(len(bin_bitset)):
        word, bin_bitset[word_index] = bin_bitset[word_index], 0
        while word:
            code = np.uint64(64 * word_index) + count_trailing_zeros(word)
            word &= word - np.uint64(1)
            for k in range(n_classes):
                counts[entry, k], bin_counts[code * n_classes + k] = bin_counts[code * n_classes + k], 0.0
            bins[entry] = code
            entry += np.uint64(1)
    return i64(entry) - 1


@jit_internal
def gather_codes(codes: np.ndarray, feature: int, rows: np.ndarray, out: np.ndarray) -> None:
    """Copy ``codes[rows, feature]`` to ``out``. In a separate loop, the CPU overlaps the cache misses."""
    feature_codes = codes[:, feature]
    for i in range(len(rows)):
        out[i] = feature_codes[rows[i]]


@jit_internal
def append_exact_entries(
    data: BinnedDataset,
    feature: int,
    low_bin: int,
    high_bin: int,
    node: NodeContext,
    histogram: FeatureHistogram,
    last: int,
) -> int:
    """Append after entry ``last`` one entry per distinct value of the rows with ``low_bin <= code <= high_bin``."""
    rows, weights, row_codes, class_indices = node.rows, node.weights, node.row_codes, node.class_indices
    buffers = node.sort_buffers
    n_selected = i64(0)
    for i in range(len(rows)):
        if np.uint64(row_codes[i] - low_bin) <= np.uint64(high_bin - low_bin):  # Unsigned, so it checks both bounds.
            buffers.items[n_selected] = i
            n_selected += 1
    for i in range(n_selected):
        buffers.values[i] = read_value(data.addresses, feature, i64(rows[buffers.items[i]]))
    radix_sort(buffers, n_selected)
    for i in range(n_selected):
        if i == 0 or buffers.values[i] != buffers.values[i - 1]:
            last += 1
            if 2 * last + 4 > len(histogram.counts):  # A subset search needs scratch space for a second copy.
                return BUFFER_FULL
            histogram.values[last] = buffers.values[i]
            for k in range(len(histogram.totals)):
                histogram.counts[last, k] = 0.0
        index = buffers.items[i]
        histogram.counts[last, class_indices[data.labels[rows[index]]]] += get_weight(weights, index)
    return last

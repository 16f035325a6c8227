"""The preallocated buffers in which one kernel call grows a subtree."""

from typing import NamedTuple

import numpy as np

from treelearn.histogram.binning import MAX_BINS, BinnedDataset
from treelearn.histogram.sorting import SortBuffers, allocate_sort_buffers
from treelearn.model.tree import NODE_DTYPE, Tree
from treelearn.runtime.intrinsics import FunctionPointerType
from treelearn.runtime.threads import get_interrupt_flag
from treelearn.training.grower.config import FEATURE_CONFIG_DTYPE, GrowerSettings

BUFFER_FULL = -1  # Returned instead of a size. The caller retries with a larger workspace.
DEFAULT_BUFFER_SIZE = 1 << 21

# How a node on the stack obtains its histogram: it builds it; it builds it and subtracts it from the histogram in the
# previous slot, which becomes that of its largest sibling; or the histogram is already in its slot.
BUILD_HISTOGRAM, BUILD_AND_SUBTRACT, HISTOGRAM_READY = range(3)

GAIN, SCORE = range(2)  # The columns of `GrowerWorkspace.feature_scores`.

STACK_RECORD_DTYPE = np.dtype(
    [
        ("node_index", np.int64),
        ("start", np.int64),  # The node's rows are ``rows[start:stop]`` of the workspace.
        ("stop", np.int64),
        ("free", np.int64),  # The offset of the unused part of ``rows``.
        ("depth", np.int64),
        ("n_weak_splits", np.int64),
        ("histogram_slot", np.int64),
        ("histogram_state", np.int64),
        ("ancestor_slot", np.int64),  # Of the linear combination in the nearest oblique split above the node, or -1.
    ]
)


class FeatureHistogram(NamedTuple):
    """The class counts of one feature at one node, for the classes present at the node.

    An *entry* is a nonempty bin or, in an exact search, a distinct value. Entry 0 holds the missing values.
    """

    values: np.ndarray  # The value or bin upper edge of each entry.
    bins: np.ndarray  # The bin of each entry, unless the search is exact.
    counts: np.ndarray  # Entries x classes. The rows after the last entry are scratch space.
    branches: np.ndarray  # The branch that the split assigns to each entry.
    totals: np.ndarray  # The class counts of the rows being split.
    class_weights: np.ndarray
    left_counts: np.ndarray  # Scratch space with one element per class.


class ObliqueWorkspace(NamedTuple):
    """The state of the oblique feature: the last feature, for which each node chooses a linear combination.

    The fields up to ``feature_configs`` share memory with the grower's arrays.
    """

    addresses: np.ndarray
    labels: np.ndarray
    upper_edges: np.ndarray
    has_multiple_values: np.ndarray
    feature_configs: np.ndarray
    codes: np.ndarray  # Rows x 1: the bin of each row.
    combinations: np.ndarray  # Packed, one per slot: MAX_INHERITED slots from above the subtree, then one per node.
    ancestor_slots: np.ndarray  # For each slot, the slot of the nearest oblique split above it, or -1.
    n_categories: np.ndarray  # Per feature: 0 if it is numeric, and -1 if it cannot be a term.
    sampling_keys: np.ndarray  # Per row: a pseudorandom number in [0, 1) that decides whether it is sampled.
    min_search_weight: float  # A node with less weight only reuses the combinations of its ancestors.
    bits_per_term: float


MAX_INHERITED = 3  # A node can reuse the linear combinations of this many ancestors.
EMPTY_OBLIQUE_WORKSPACE = ObliqueWorkspace(
    addresses=np.empty((0, 4), np.int64),
    labels=np.empty(0, np.uint16),
    upper_edges=np.empty(0),
    has_multiple_values=np.empty(0, np.bool_),
    feature_configs=np.empty(0, FEATURE_CONFIG_DTYPE),
    codes=np.empty((0, 1), np.uint8),
    combinations=np.empty((0, 1)),
    ancestor_slots=np.empty(0, np.int64),
    n_categories=np.empty(0, np.int64),
    sampling_keys=np.empty(0, np.float32),
    min_search_weight=0.0,
    bits_per_term=0.0,
)


class ObliqueRequest(NamedTuple):
    """The node for which `propose_oblique_feature` chooses a linear combination."""

    rows: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    class_indices: np.ndarray  # Maps a label to its index among the classes present at the node.
    class_weights: np.ndarray  # Of the classes present at the node.
    histogram: np.ndarray  # If ``has_histogram``, its last 256 bins receive the oblique feature's counts.
    has_histogram: bool
    slot: int  # The node's row in `ObliqueWorkspace.combinations`.
    ancestor_slot: int
    best_feature: int  # Of the best axis-aligned split, or -1.
    best_gain: float  # Of that split, in bits.


_EXAMPLE_REQUEST = ObliqueRequest(
    rows=np.empty(0, np.uint32),
    weights=np.empty(0),
    counts=np.empty(0),
    class_indices=np.empty(0, np.uint32),
    class_weights=np.empty(0),
    histogram=np.empty((0, 1)),
    has_histogram=False,
    slot=0,
    ancestor_slot=0,
    best_feature=0,
    best_gain=0.0,
)
OBLIQUE_PROPOSER_TYPE = FunctionPointerType(False, EMPTY_OBLIQUE_WORKSPACE, _EXAMPLE_REQUEST)


class NodeContext(NamedTuple):
    """The rows of the node being split, and the views of `GrowerWorkspace` that build its feature histograms."""

    rows: np.ndarray
    weights: np.ndarray
    row_codes: np.ndarray
    classes: np.ndarray
    class_indices: np.ndarray
    sort_buffers: SortBuffers
    has_histogram: bool  # If False, each feature is counted separately, using the three fields after ``histogram``.
    histogram: np.ndarray  # Classes x bins of all features.
    row_classes: np.ndarray
    bin_counts: np.ndarray
    bin_bitset: np.ndarray
    oblique_codes: np.ndarray


class GrowerWorkspace(NamedTuple):
    """Scratch buffers sized for the worst case. Most pages are never touched, so they use no physical memory."""

    rows: np.ndarray  # Each node on the stack owns a contiguous range.
    weights: np.ndarray
    row_codes: np.ndarray  # The bin of each row of the current node, for the current feature.
    node_stack: np.ndarray
    histograms: np.ndarray  # Slots x classes x bins.
    min_histogram_rows: int  # For a node with fewer rows, a histogram of all features is slower than counting each.
    sort_buffers: SortBuffers
    entry_values: np.ndarray  # This field and the next four back a `FeatureHistogram`.
    entry_bins: np.ndarray
    entry_counts: np.ndarray
    entry_branches: np.ndarray
    class_vectors: np.ndarray
    classes: np.ndarray  # The labels present at the current node.
    class_indices: np.ndarray  # Maps a label to its index in ``classes``.
    row_classes: np.ndarray  # That index for each row of a node without a histogram.
    bin_counts: np.ndarray  # Bins x classes of one feature, flattened. All zero between uses.
    bin_bitset: np.ndarray  # The nonempty bins of ``bin_counts``. All zero between uses.
    feature_scores: np.ndarray  # Features x (GAIN, SCORE) at the current node.
    child_bounds: np.ndarray  # The boundaries of the children's row ranges.
    interrupt_flag: np.ndarray
    oblique: ObliqueWorkspace = EMPTY_OBLIQUE_WORKSPACE


def allocate_workspace(
    data: BinnedDataset,
    settings: GrowerSettings,
    rows: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    max_splits: int,
    scale: int,
) -> tuple[GrowerWorkspace, Tree]:
    """Allocate a workspace and an uninitialized tree. ``scale`` multiplies the capacities that are only estimates."""
    n_rows, n_features, n_bins = len(rows), len(data.upper_edges), int(data.bin_offsets[-1])
    max_feature_bins = int(np.diff(data.bin_offsets).max()) if len(data.high_cardinality_features) else MAX_BINS + 1
    n_entries = 2 * (max(n_rows, max_feature_bins) + 4)
    n_counts = min(n_entries * n_classes, scale * max(DEFAULT_BUFFER_SIZE, 4 * max_feature_bins * n_classes))
    n_nodes = scale * (min(2 * n_rows, 2 * max_splits, DEFAULT_BUFFER_SIZE // n_classes) + 2 * MAX_BINS)
    min_histogram_rows = max(16, n_bins * n_classes // (2 * n_features)) if n_rows else 0
    n_slots = min(max_splits, (n_rows // max(min_histogram_rows, 1)).bit_length()) + 1
    if settings.use_fractional_instances:
        n_extra_rows = 3 * scale * n_rows
        rows = np.concatenate([rows, np.empty(n_extra_rows, np.uint32)])
        weights = np.concatenate([weights if len(weights) else np.ones(n_rows), np.empty(n_extra_rows)])
    workspace = GrowerWorkspace(
        rows=rows,
        weights=weights,
        row_codes=np.empty(n_rows, np.uint8),
        node_stack=np.empty(n_nodes, STACK_RECORD_DTYPE),
        histograms=np.empty((n_slots if n_rows >= min_histogram_rows else 0, n_classes, n_bins)),
        min_histogram_rows=min_histogram_rows,
        sort_buffers=allocate_sort_buffers(n_entries // 2),
        entry_values=np.empty(n_entries),
        entry_bins=np.empty(max_feature_bins + 1, np.int32),
        entry_counts=np.empty(n_counts),
        entry_branches=np.empty(n_entries, np.int32),
        class_vectors=np.empty((3, n_classes)),
        classes=np.empty(n_classes, np.uint32),
        class_indices=np.empty(n_classes, np.uint32),
        row_classes=np.empty(min_histogram_rows, np.uint32),
        bin_counts=np.zeros(max_feature_bins * n_classes),
        bin_bitset=np.zeros(max_feature_bins // 64 + 1, np.uint64),
        feature_scores=np.full((n_features, 2), -np.inf),
        child_bounds=np.empty(n_entries // 2 + 2, np.int64),
        interrupt_flag=get_interrupt_flag(),
    )
    tree = Tree(
        nodes=np.empty(n_nodes, NODE_DTYPE),
        counts=np.empty((n_nodes, n_classes)),
        split_values=np.empty(2 * n_nodes),
        branches=np.empty(2 * n_nodes, np.int32),
    )
    return workspace, tree

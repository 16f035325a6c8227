"""The best split of one feature's histogram: by threshold, by category subset, by value, or by discretizer interval.

``first`` and ``last`` are inclusive entry indices. If ``learn_missing`` is true, the search also assigns entry 0, the
missing values, to a branch.
"""

from typing import NamedTuple

import numpy as np

from treelearn.discretizers.method import DISCRETIZER_KERNEL_TYPE
from treelearn.histogram.category_ordering import order_categories
from treelearn.histogram.criteria import compute_weighted_impurity, xlogx
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.sorting import SortBuffers
from treelearn.histogram.threshold_search import WEIGHT_TOLERANCE, SplitConstraints, find_best_threshold
from treelearn.runtime.intrinsics import FunctionPointerType
from treelearn.runtime.jit import i64, jit_internal, jit_kernel, jit_no_alloc
from treelearn.training.constants import (
    SMOOTHED_SUBSET_BITS_PER_CATEGORY,
    SUBSET_BITS_PER_CATEGORY,
    SUBSET_BITS_PER_SINGLETON,
)
from treelearn.training.grower.config import GrowerSettings
from treelearn.training.grower.workspace import FeatureHistogram

# With more than two classes, all subsets of up to this many categories are tried. More are ordered along one axis.
MAX_EXHAUSTIVE_CATEGORIES = 6


class SplitCandidate(NamedTuple):
    """A split of a histogram. Except for a threshold split, `FeatureHistogram.branches` has each entry's branch."""

    impurity: float  # The sum of the children's weighted impurities; infinite if there is no valid split.
    weight_terms: float  # The sum of weight * log2(weight) over the children, for the gain ratio.
    description_bits: float  # The bits that identify this split among those searched.
    n_branches: int
    last_left: int  # For a threshold split, the last entry of the left child.


class SplitInfo(NamedTuple):
    """The best split of one feature, and the state of the `FeatureHistogram` in which it was found."""

    split: SplitCandidate
    constraints: SplitConstraints
    last: int  # The index of the last entry, or BUFFER_FULL.
    learn_missing: bool  # The node has missing values, and the search chooses their branch.
    is_exact: bool  # The entries are distinct values, not bins.


@jit_internal
def create_invalid_split() -> SplitCandidate:
    """Return a split with infinite impurity, which any valid split improves on."""
    return SplitCandidate(impurity=np.inf, weight_terms=0.0, description_bits=0.0, n_branches=i64(0), last_left=i64(0))


@jit_internal
def _create_binary_split(
    impurity: float, left_weight: float, totals: np.ndarray, bits: float, last_left: int
) -> SplitCandidate:
    return SplitCandidate(
        impurity=impurity,
        weight_terms=xlogx(left_weight) + xlogx(sum_counts(totals) - left_weight),
        description_bits=bits,
        n_branches=2,
        last_left=last_left,
    )


@jit_internal
def find_threshold_split(
    histogram: FeatureHistogram, start: int, stop: int, learn_missing: bool, constraints: SplitConstraints
) -> SplitCandidate:
    """Find the best threshold after an entry in ``range(start, stop)``, where ``start`` is 1 or 2."""
    counts, left_counts, totals = histogram.counts, histogram.left_counts, histogram.totals
    best_entry, best_impurity, best_left_weight = i64(0), np.inf, 0.0
    n_candidates = 0
    for missing_go_to_left in range(1 + learn_missing):
        for k in range(len(left_counts)):
            left_counts[k] = missing_go_to_left * counts[0, k] + (start - 1) * counts[1, k]
        entry, impurity, left_weight, n_valid = find_best_threshold(
            histogram.values, counts, start, stop, left_counts, totals, histogram.class_weights, constraints
        )
        n_candidates += n_valid
        if impurity < best_impurity - constraints.tolerance:
            best_entry, best_impurity, best_left_weight = entry, impurity, left_weight
            histogram.branches[0] = 1 - missing_go_to_left
    if best_impurity == np.inf:
        return create_invalid_split()
    return _create_binary_split(best_impurity, best_left_weight, totals, np.log2(max(n_candidates, 1)), best_entry)


@jit_internal
def compute_subset_bits(counts: np.ndarray, first: int, last: int, settings: GrowerSettings) -> float:
    """Return the description length of a subset of the entries from ``first`` to ``last``."""
    n_entries = last - first + 1
    if n_entries == 2:
        return 0.0
    # Small categories overfit most, so the penalty for assigning one to a branch must match its possible gain.
    inverse_size_sum = 0.0
    for entry in range(first, last + 1):
        inverse_size_sum += 1 / max(sum_counts(counts[entry]) / settings.weight_per_observation, 1.0)
    category_bits = SMOOTHED_SUBSET_BITS_PER_CATEGORY if settings.use_smoothing else SUBSET_BITS_PER_CATEGORY
    category_bits += (SUBSET_BITS_PER_SINGLETON - category_bits) * inverse_size_sum / n_entries
    return (n_entries - 1 + np.log2(1 - 0.5 ** (n_entries - 1))) * category_bits


@jit_internal
def find_subset_split(
    histogram: FeatureHistogram, first: int, last: int, bits: float, constraints: SplitConstraints, buffers: SortBuffers
) -> SplitCandidate:
    """Find the best partition of the entries into two branches. ``bits`` is its description length."""
    values, _, counts, branches, totals, class_weights, left_counts = histogram
    n_entries = last - first + 1
    best_impurity, best_left_weight = np.inf, 0.0
    if n_entries == 2 or (len(left_counts) > 2 and n_entries <= MAX_EXHAUSTIVE_CATEGORIES):
        for right_mask in range(2, 1 << n_entries, 2):  # One bit per entry. The first entry always goes left.
            for k in range(len(left_counts)):
                left_counts[k] = 0.0
                for i in range(1, n_entries):
                    left_counts[k] += counts[first + i, k] * (1 - (right_mask >> i & 1))
            _, impurity, left_weight, _ = find_best_threshold(
                values, counts, first, first + 1, left_counts, totals, class_weights, constraints
            )
            if impurity < best_impurity - constraints.tolerance:
                best_impurity, best_left_weight = impurity, left_weight
                for i in range(n_entries):
                    branches[first + i] = right_mask >> i & 1
    elif constraints.min_gain <= 0 or _can_reach_min_gain(histogram, first, last, constraints):
        order_categories(counts[first : last + 1], totals, left_counts, buffers)
        for k in range(len(left_counts)):
            left_counts[k] = 0.0
            for i in range(n_entries):
                counts[last + 1 + i, k] = counts[first + buffers.items[i], k]
        last_left, best_impurity, best_left_weight, _ = find_best_threshold(
            values, counts, last + 1, last + n_entries, left_counts, totals, class_weights, constraints
        )
        for i in range(n_entries):
            branches[first + buffers.items[i]] = last + 1 + i > last_left
    return _create_binary_split(best_impurity, best_left_weight, totals, bits, i64(0))


@jit_internal
def _can_reach_min_gain(histogram: FeatureHistogram, first: int, last: int, constraints: SplitConstraints) -> bool:
    """Return whether one branch per entry reaches ``min_gain``. This bounds every subset split without sorting."""
    totals, class_weights = histogram.totals, histogram.class_weights
    max_gain = compute_weighted_impurity(totals, class_weights, constraints.criterion)
    max_gain += constraints.separation_bonus * len(totals)
    for entry in range(first, last + 1):
        if max_gain < constraints.min_gain:
            break
        max_gain -= compute_weighted_impurity(histogram.counts[entry], class_weights, constraints.criterion)
    return max_gain >= constraints.min_gain


# Most trees do not need `find_multiway_split`, so the grower calls it through a pointer and compiles it on demand.
# Only the types of these example values matter.
_FLOATS, _INTEGERS = np.empty(0), np.empty(0, np.int32)
EXAMPLE_SPLIT = SplitCandidate(impurity=0.0, weight_terms=0.0, description_bits=0.0, n_branches=0, last_left=0)
EXAMPLE_HISTOGRAM = FeatureHistogram(
    values=_FLOATS,
    bins=_INTEGERS,
    counts=np.empty((0, 1)),
    branches=_INTEGERS,
    totals=_FLOATS,
    class_weights=_FLOATS,
    left_counts=_FLOATS,
)
_CONSTRAINTS = SplitConstraints(
    criterion=0,
    min_child_weight=0.0,
    min_value_difference=0.0,
    tolerance=0.0,
    separation_bonus=0.0,
    monotonic_direction=0,
    min_gain=0.0,
)
MULTIWAY_SPLIT_TYPE = FunctionPointerType(
    EXAMPLE_SPLIT, EXAMPLE_HISTOGRAM, 0, False, _CONSTRAINTS, False, 0, _FLOATS, _FLOATS
)
call_multiway_split = MULTIWAY_SPLIT_TYPE.call_indirect
_call_discretizer = DISCRETIZER_KERNEL_TYPE.call_indirect


@jit_no_alloc
def find_multiway_split(
    histogram: FeatureHistogram,
    last: int,
    learn_missing: bool,
    constraints: SplitConstraints,
    keep_small_branches: bool,
    discretizer_address: int,
    parameters: np.ndarray,
    cuts: np.ndarray,
) -> SplitCandidate:
    """Split into a discretizer's intervals and store its ``cuts``, or by value if ``discretizer_address`` is 0."""
    if not discretizer_address:
        return _split_by_value(histogram, 1 - learn_missing, last, constraints, not keep_small_branches)
    values, counts = histogram.values, histogram.counts
    n_cuts = _run_discretizer(discretizer_address, values, counts, last, parameters, cuts) if last > 1 else 0
    return _split_by_interval(histogram, last, cuts, n_cuts, learn_missing, constraints)


@jit_internal
def _split_by_value(
    histogram: FeatureHistogram, first: int, last: int, constraints: SplitConstraints, merge_small: bool
) -> SplitCandidate:
    """Create one branch per entry. If ``merge_small``, entries below the minimum child weight share a branch."""
    min_weight = constraints.min_child_weight - WEIGHT_TOLERANCE
    n_branches = n_large = 0
    merged_weight = 0.0
    smallest_branch, smallest_weight = 0, np.inf
    for i in range(last - first + 1):
        entry = (i + 1 - first) % (last + 1 - first) + first  # Entry 0, the missing values, is visited last.
        weight = sum_counts(histogram.counts[entry])
        n_large += weight >= min_weight
        if weight >= min_weight or not merge_small:
            if weight < smallest_weight:
                smallest_branch, smallest_weight = n_branches, weight
            histogram.branches[entry] = n_branches
            n_branches += 1
        else:
            histogram.branches[entry] = -1
            merged_weight += weight
    has_merged_branch = merged_weight > 0 and merged_weight >= min_weight
    if n_large + has_merged_branch < 2:
        return create_invalid_split()
    for entry in range(first, last + 1):
        if histogram.branches[entry] < 0:
            histogram.branches[entry] = n_branches if has_merged_branch else smallest_branch
    _sum_branch_counts(histogram, first, last, n_branches + has_merged_branch)
    return _create_multiway_split(histogram, last, n_branches + has_merged_branch, 0.0, constraints.criterion)


@jit_kernel
def _run_discretizer(
    address: int, values: np.ndarray, counts: np.ndarray, last: int, parameters: np.ndarray, cuts: np.ndarray
) -> int:
    """Discretize the non-missing entries. Store in ``cuts`` the cut points that separate any, and return the count."""
    proposed_cuts = _call_discretizer(address, (values[1 : last + 1], counts[1 : last + 1], parameters))
    n_cuts = 0
    entry = 1
    for cut in proposed_cuts:
        interval_start = entry
        while entry <= last and values[entry] <= cut:
            entry += 1
        if interval_start < entry <= last:
            cuts[n_cuts] = cut
            n_cuts += 1
    return n_cuts


@jit_internal
def _split_by_interval(
    histogram: FeatureHistogram,
    last: int,
    cuts: np.ndarray,
    n_cuts: int,
    learn_missing: bool,
    constraints: SplitConstraints,
) -> SplitCandidate:
    """Split at the ``cuts`` that leave the minimum child weight on both sides, and move those to the front.

    Missing values join the branch whose impurity they increase least, or form a second branch if no cut is kept.
    """
    values, _, counts, branches, totals, class_weights, merged_counts = histogram
    criterion, min_weight = constraints.criterion, constraints.min_child_weight - WEIGHT_TOLERANCE
    missing_weight = sum_counts(counts[0]) if learn_missing else 0.0
    n_kept = next_cut = 0
    branch_weight, remaining_weight = 0.0, sum_counts(totals) - missing_weight
    for entry in range(1, last + 1):
        if next_cut < n_cuts and values[entry] > cuts[next_cut]:
            if branch_weight >= min_weight and remaining_weight >= min_weight:
                cuts[n_kept] = cuts[next_cut]
                n_kept += 1
                branch_weight = 0.0
            next_cut += 1
        branches[entry] = n_kept
        branch_weight, remaining_weight = (
            branch_weight + sum_counts(counts[entry]),
            remaining_weight - sum_counts(counts[entry]),
        )
    if not n_kept and not (learn_missing and min(missing_weight, branch_weight) >= min_weight):
        return create_invalid_split()
    n_branches = max(n_kept + 1, 2)
    _sum_branch_counts(histogram, i64(1), last, n_branches)
    if learn_missing:
        branches[0], min_increase = 1, np.inf
        for branch in range(n_branches if n_kept else 0):
            branch_counts = counts[last + 1 + branch]
            for k in range(len(merged_counts)):
                merged_counts[k] = branch_counts[k] + counts[0, k]
            increase = compute_weighted_impurity(merged_counts, class_weights, criterion)
            increase -= compute_weighted_impurity(branch_counts, class_weights, criterion)
            if increase < min_increase - constraints.tolerance:
                branches[0], min_increase = branch, increase
        _sum_branch_counts(histogram, i64(0), last, n_branches)
    bits = n_kept * np.log2(max(last - 1, 1) / max(n_kept, 1))
    return _create_multiway_split(histogram, last, n_branches, bits, criterion)


@jit_internal
def _sum_branch_counts(histogram: FeatureHistogram, first: int, last: int, n_branches: int) -> None:
    """Store the class counts of each branch in ``histogram.counts[last + 1 + branch]``."""
    for k in range(len(histogram.totals)):
        for branch in range(n_branches):
            histogram.counts[last + 1 + branch, k] = 0.0
        for entry in range(first, last + 1):
            histogram.counts[last + 1 + histogram.branches[entry], k] += histogram.counts[entry, k]


@jit_internal
def _create_multiway_split(
    histogram: FeatureHistogram, last: int, n_branches: int, bits: float, criterion: int
) -> SplitCandidate:
    """Evaluate the branch counts that `_sum_branch_counts` stored."""
    n_classes = len(histogram.totals)
    impurity = weight_terms = degrees_of_freedom = 0.0
    for branch in range(n_branches):
        counts = histogram.counts[last + 1 + branch]
        impurity += compute_weighted_impurity(counts, histogram.class_weights, criterion)
        weight_terms += xlogx(sum_counts(counts))
        degrees_of_freedom += min(n_classes - 1, sum_counts(counts) * np.log2(n_classes))
    # Each branch after the second adds class probabilities that can overfit, and is penalized for them.
    bits += 2 * degrees_of_freedom * (n_branches - 2) / n_branches
    return SplitCandidate(
        impurity=impurity, weight_terms=weight_terms, description_bits=bits, n_branches=n_branches, last_left=0
    )

"""CHAID's split of one feature. The grower calls it in place of `find_multiway_split`, so it is compiled on demand."""

import numpy as np

from treelearn.discretizers.category_merging import FLOATING, NOMINAL, ORDINAL, compute_chaid_test, merge_categories
from treelearn.histogram.criteria import compute_weighted_impurity
from treelearn.histogram.threshold_search import WEIGHT_TOLERANCE, SplitConstraints
from treelearn.runtime.jit import i64, jit_kernel
from treelearn.training.grower.splits import SplitCandidate, create_invalid_split
from treelearn.training.grower.workspace import FeatureHistogram

# The indices in the ``parameters`` of a feature.
IS_ORDERED, STATISTIC, SIGNIFICANCE, MERGE_SIGNIFICANCE, BONFERRONI = range(5)


@jit_kernel
def find_chaid_split(
    histogram: FeatureHistogram,
    last: int,
    learn_missing: bool,
    constraints: SplitConstraints,
    keep_small_branches: bool,
    discretizer_address: int,
    parameters: np.ndarray,
    cuts: np.ndarray,
) -> SplitCandidate:
    """Merge the entries into branches. For an ordered feature, whose values are indices, also store the ``cuts``.

    The grower selects the feature of highest positive gain. The returned impurity therefore makes the gain equal to
    ``log2(significance / p)``, where p is the adjusted p-value.
    """
    values, _, counts, branches, totals, class_scales, _ = histogram
    first, statistic = 1 - learn_missing, i64(parameters[STATISTIC])
    ordering = i64(NOMINAL if not parameters[IS_ORDERED] else FLOATING if learn_missing else ORDINAL)
    min_weight = constraints.min_child_weight - WEIGHT_TOLERANCE
    groups = merge_categories(
        counts[first : last + 1], class_scales, statistic, ordering, parameters[MERGE_SIGNIFICANCE], min_weight
    )
    group_branches = np.zeros(len(groups), np.int64)  # One-based; 0 until the group's first entry is visited.
    branch_counts = np.zeros((len(groups), len(totals)))
    n_branches = 0
    for i in range(len(groups)):
        entry = (i + 1) % (last + 1)  # Entry 0, the missing values, is visited last.
        group = groups[entry - first]
        if not group_branches[group]:
            if n_branches and entry and ordering != NOMINAL:  # Values that the node lacks join the nearer branch.
                cuts[n_branches - 1] = np.floor((values[entry - 1] + values[entry]) / 2)
            n_branches += 1
            group_branches[group] = n_branches
        branches[entry] = group_branches[group] - 1
        for k in range(len(totals)):
            branch_counts[branches[entry], k] += counts[entry, k] * class_scales[k]
    if n_branches < 2:
        return create_invalid_split()
    n_categories = len(groups) if parameters[BONFERRONI] else 0
    log_p = compute_chaid_test(branch_counts[:n_branches], statistic, n_categories, ordering)[2]
    gain = (np.log(parameters[SIGNIFICANCE]) - log_p) / np.log(2.0)
    impurity = compute_weighted_impurity(totals, class_scales, constraints.criterion) - gain
    return SplitCandidate(impurity=impurity, weight_terms=0.0, description_bits=0.0, n_branches=n_branches, last_left=0)

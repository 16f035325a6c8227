"""Finding the best split of one node over all features, and writing it to the tree."""

import numpy as np

from treelearn.histogram.binning import BinnedDataset
from treelearn.histogram.criteria import ENTROPY, compute_weighted_impurity, is_gain_normalized
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.threshold_search import SplitConstraints
from treelearn.model.tree import CATEGORICAL_SPLIT, FRACTIONAL, LEAF, STOP, Tree
from treelearn.runtime.jit import i64, jit_force_inline, jit_inline, jit_internal
from treelearn.training.constants import MAX_CONSECUTIVE_WEAK_SPLITS, WEAK_GAIN_FRACTION
from treelearn.training.grower.config import INTERVALS, SKIP, SUBSET, THRESHOLD, GrowerConfig, GrowerSettings
from treelearn.training.grower.histogram import build_feature_histogram
from treelearn.training.grower.significance import passes_split_test
from treelearn.training.grower.split_scoring import (
    apply_margin_bonus,
    build_split_constraints,
    compute_mdl_penalty,
    compute_min_description_bits,
    score_split,
    select_best_feature,
)
from treelearn.training.grower.splits import (
    SplitInfo,
    call_multiway_split,
    create_invalid_split,
    find_subset_split,
    find_threshold_split,
)
from treelearn.training.grower.threshold_refinement import finalize_threshold
from treelearn.training.grower.workspace import (
    BUFFER_FULL,
    GAIN,
    MAX_INHERITED,
    OBLIQUE_PROPOSER_TYPE,
    SCORE,
    FeatureHistogram,
    GrowerWorkspace,
    NodeContext,
    ObliqueRequest,
)

_call_oblique_proposer = OBLIQUE_PROPOSER_TYPE.call_indirect


@jit_inline
def split_node(
    data: BinnedDataset,
    config: GrowerConfig,
    workspace: GrowerWorkspace,
    record: np.record,
    tree: Tree,
    n_nodes: int,
    n_split_values: int,
) -> int:
    """Write the best split of the stack ``record`` to ``tree``. Return the number of children, 0 or BUFFER_FULL."""
    settings = config.settings
    counts = tree.counts[record.node_index]
    thresholds = workspace.sort_buffers.values
    histogram, node = _prepare_node(data, config, workspace, record, counts)
    totals, class_weights = histogram.totals, histogram.class_weights
    weight = sum_counts(counts)
    best_gain, best_feature = -np.inf, i64(-1)

    # All features share one histogram buffer, so a last iteration repeats the search for the selected feature.
    # A second call of `_find_feature_split` would be inlined again, and lengthen the compilation.
    for iteration in range(len(config.feature_configs) + 1):
        feature, is_selected = iteration, iteration == len(config.feature_configs)
        if is_selected:
            feature, best_gain = (
                select_best_feature(workspace.feature_scores, config.feature_configs, settings),
                -np.inf,
            )
            if feature < 0:
                return 0
        feature_config, scores = config.feature_configs[feature], workspace.feature_scores[feature]
        if not is_selected:
            scores[GAIN] = scores[SCORE] = -np.inf
            if feature_config.search == SKIP or workspace.interrupt_flag[0]:
                continue
        if iteration == data.codes.shape[1] and not is_selected:  # The oblique feature.
            request = ObliqueRequest(
                rows=node.rows,
                weights=node.weights,
                counts=counts,
                class_indices=node.class_indices,
                class_weights=class_weights,
                histogram=node.histogram,
                has_histogram=node.has_histogram,
                slot=MAX_INHERITED + record.node_index,
                ancestor_slot=record.ancestor_slot,
                best_feature=best_feature,
                best_gain=best_gain,
            )
            if not _call_oblique_proposer(settings.oblique_proposer_address, (workspace.oblique, request)):
                continue
        split_info = _find_feature_split(data, config, node, histogram, counts, feature, best_gain, is_selected)
        if split_info.last == BUFFER_FULL:
            return BUFFER_FULL
        if split_info.split.impurity < np.inf and not is_selected:
            score_split(split_info.split, totals, class_weights, weight, feature_config, settings, scores)
            can_win = scores[GAIN] * weight > best_gain or is_gain_normalized(settings.criterion)
            last_left = split_info.split.last_left
            if can_win and not passes_split_test(
                config, feature_config, node.classes, histogram, split_info, last_left, 1.0
            ):
                scores[GAIN] = scores[SCORE] = -np.inf
            if scores[GAIN] * weight > best_gain:
                best_gain, best_feature = scores[GAIN] * weight, feature

    split, last, learn_missing = split_info.split, split_info.last, split_info.learn_missing
    if split.impurity == np.inf:
        return 0
    if settings.weak_split_gain > -np.inf:
        min_gain = min(
            settings.weak_split_gain,
            WEAK_GAIN_FRACTION * compute_weighted_impurity(totals, class_weights, settings.criterion),
        )
        # The prior selects among the features, and is no reason to stop.
        is_weak = workspace.feature_scores[feature, GAIN] * weight + feature_config.prior_bits < min_gain
        record.n_weak_splits = record.n_weak_splits + 1 if is_weak else 0
        if record.n_weak_splits > MAX_CONSECUTIVE_WEAK_SPLITS:
            return 0
    if feature_config.search == THRESHOLD:
        last = finalize_threshold(data, config, feature, node, histogram, split_info, thresholds)
    n_new_split_values = last if feature_config.node_type == CATEGORICAL_SPLIT else split.n_branches
    if (
        last == BUFFER_FULL
        or n_nodes + split.n_branches > len(tree.nodes)
        or n_split_values + n_new_split_values > len(tree.split_values)
    ):
        return BUFFER_FULL

    parent = tree.nodes[record.node_index]
    parent.split_type, parent.column = feature_config.node_type, feature
    parent.first_child, parent.n_children, parent.first_split_value = n_nodes, split.n_branches, n_split_values
    has_missing_values = feature_config.has_missing_values
    _write_split(histogram, last, learn_missing, node.classes, thresholds, has_missing_values, settings, parent, tree)
    return split.n_branches


@jit_inline
def _prepare_node(
    data: BinnedDataset, config: GrowerConfig, workspace: GrowerWorkspace, record: np.record, counts: np.ndarray
) -> tuple[FeatureHistogram, NodeContext]:
    """Return views of ``workspace`` for the node in ``record``, restricted to the classes present in ``counts``."""
    vectors = workspace.class_vectors
    n_classes = 0
    for label in range(len(counts)):
        if counts[label] > 0 or config.settings.keep_absent_classes:
            workspace.classes[n_classes], workspace.class_indices[label] = label, n_classes
            vectors[1, n_classes] = config.class_weights[label]
            n_classes += 1
    capacity = min(len(workspace.entry_counts) // n_classes, len(workspace.entry_values))
    entry_counts = workspace.entry_counts[: capacity * n_classes].reshape(capacity, n_classes)
    totals, class_weights, left_counts = vectors[0, :n_classes], vectors[1, :n_classes], vectors[2, :n_classes]
    rows, weights = workspace.rows[record.start : record.stop], workspace.weights[record.start : record.stop]
    has_histogram = len(rows) >= workspace.min_histogram_rows
    for i in range(0 if has_histogram else len(rows)):
        workspace.row_classes[i] = workspace.class_indices[data.labels[rows[i]]]
    node = NodeContext(
        rows=rows,
        weights=weights,
        row_codes=workspace.row_codes,
        classes=workspace.classes[:n_classes],
        class_indices=workspace.class_indices,
        sort_buffers=workspace.sort_buffers,
        has_histogram=has_histogram,
        histogram=workspace.histograms[record.histogram_slot]
        if has_histogram
        else entry_counts,  # Unused, but must be typed.
        row_classes=workspace.row_classes,
        bin_counts=workspace.bin_counts,
        bin_bitset=workspace.bin_bitset,
        oblique_codes=workspace.oblique.codes,
    )
    values, bins, branches = workspace.entry_values, workspace.entry_bins, workspace.entry_branches
    return FeatureHistogram(
        values=values,
        bins=bins,
        counts=entry_counts,
        branches=branches,
        totals=totals,
        class_weights=class_weights,
        left_counts=left_counts,
    ), node


@jit_force_inline
def _find_feature_split(
    data: BinnedDataset,
    config: GrowerConfig,
    node: NodeContext,
    histogram: FeatureHistogram,
    counts: np.ndarray,
    feature: int,
    best_gain: float,
    is_best_feature: bool,
) -> SplitInfo:
    """Build the histogram of ``feature`` and find its best split. Splits below ``best_gain`` may be skipped."""
    settings, feature_config = config.settings, config.feature_configs[feature]
    weight = sum_counts(counts)
    needs_values = is_best_feature or feature_config.search == INTERVALS or settings.use_c45_rules
    last, is_exact = build_feature_histogram(
        data,
        feature,
        feature_config,
        node,
        histogram,
        weight / settings.weight_per_observation,
        needs_values,
        is_best_feature,
    )
    missing_weight = sum_counts(histogram.counts[0]) if feature_config.has_missing_values else 0.0
    learn_missing = missing_weight > 0 and not settings.use_fractional_instances
    if last + learn_missing < 2:
        constraints = SplitConstraints(
            criterion=i64(ENTROPY),
            min_child_weight=0.0,
            min_value_difference=0.0,
            tolerance=0.0,
            separation_bonus=0.0,
            monotonic_direction=i64(0),
            min_gain=0.0,
        )
        return SplitInfo(
            split=create_invalid_split(),
            constraints=constraints,
            last=last,
            learn_missing=learn_missing,
            is_exact=is_exact,
        )
    for k in range(len(node.classes)):  # With fractional instances, missing values do not take part in the search.
        histogram.totals[k] = counts[node.classes[k]] - histogram.counts[0, k] * settings.use_fractional_instances

    search = feature_config.search
    use_margin = settings.use_smoothing and search == THRESHOLD and not is_exact and last > 2
    bits = compute_min_description_bits(histogram, search, settings, last, learn_missing, use_margin)
    min_gain = best_gain + compute_mdl_penalty(bits, settings) + feature_config.prior_bits * settings.use_smoothing
    known_weight = weight - missing_weight
    constraints = build_split_constraints(settings, feature_config, weight, known_weight, len(counts), min_gain)
    if search == THRESHOLD:
        split = find_threshold_split(histogram, i64(1), last + learn_missing, learn_missing, constraints)
        split = apply_margin_bonus(split, histogram.bins, last) if use_margin else split
    elif search == SUBSET:
        split = find_subset_split(histogram, 1 - learn_missing, last, bits, constraints, node.sort_buffers)
    else:
        first = feature_config.first_parameter
        discretizer = (
            feature_config.discretizer_address,
            config.discretizer_parameters[first : first + feature_config.n_parameters],
        )
        arguments = (
            histogram,
            last,
            learn_missing,
            constraints,
            settings.use_c45_rules,
            *discretizer,
            node.sort_buffers.values,
        )
        split = call_multiway_split(settings.multiway_split_address, arguments)
    return SplitInfo(split=split, constraints=constraints, last=last, learn_missing=learn_missing, is_exact=is_exact)


@jit_internal
def _write_split(
    histogram: FeatureHistogram,
    last: int,
    learn_missing: bool,
    classes: np.ndarray,
    thresholds: np.ndarray,
    has_missing_values: bool,
    settings: GrowerSettings,
    node: np.record,
    tree: Tree,
) -> None:
    """Write the split values of ``node``, its children, and its branches for missing values and unseen categories."""
    branches = histogram.branches
    if (
        node.split_type == CATEGORICAL_SPLIT and branches[1] == 1
    ):  # For readability, the first category goes to the first branch.
        for entry in range(last + 1):
            if 0 <= branches[entry] <= 1:
                branches[entry] = 1 - branches[entry]
    node.n_split_values = last if node.split_type == CATEGORICAL_SPLIT else branches[last]
    for i in range(node.n_split_values):
        tree.split_values[node.first_split_value + i] = (
            histogram.values[i + 1] if node.split_type == CATEGORICAL_SPLIT else thresholds[i]
        )
        tree.branches[node.first_split_value + i] = branches[i + 1] if node.split_type == CATEGORICAL_SPLIT else i
    for child in range(node.first_child, node.first_child + node.n_children):
        leaf = tree.nodes[child]
        leaf.split_type, leaf.column, leaf.n_split_values, leaf.first_split_value = LEAF, 0, 0, 0
        for label in range(tree.counts.shape[1]):
            tree.counts[child, label] = 0.0
    for entry in range(1 - learn_missing, last + 1):
        for k in range(len(classes)):
            tree.counts[node.first_child + branches[entry], classes[k]] += histogram.counts[entry, k]
    largest = 0
    for branch in range(1, node.n_children):
        if sum_counts(tree.counts[node.first_child + branch]) > sum_counts(tree.counts[node.first_child + largest]):
            largest = branch
    node.other_branch = STOP if settings.stop_at_unseen_category else largest
    if settings.use_fractional_instances:
        node.missing_branch = FRACTIONAL
    else:
        node.missing_branch = branches[0] if learn_missing else largest if has_missing_values else STOP

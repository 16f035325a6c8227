"""Initial splits for two patterns that greedy growth misses.

- A feature interaction shows no gain until all but one of its features have been split on.
- A very rare class may be separable by a few splits, but greedy growth would fragment its rows before reaching them.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from treelearn.data.duplicates import SAMPLE_ROWS, UniqueRows
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.weights import quantize_weights, take_weights
from treelearn.histogram import information
from treelearn.histogram.binning import BinnedDataset
from treelearn.model.routing import count_terminal_classes, find_terminal_nodes, sum_subtrees
from treelearn.model.tree import Tree, create_single_leaf_tree
from treelearn.runtime.threads import SINGLE_THREAD_POOL, ThreadPool
from treelearn.training.constants import MAX_INTERACTION_ORDER, MAX_RARE_CLASS_FRACTION, SIGNIFICANCE_MARGIN_BITS
from treelearn.training.grower.config import SKIP, UNLIMITED, GrowerConfig
from treelearn.training.grower.grow import (
    SplittableNode,
    TreeAssembler,
    create_splittable_node,
    grow_subtree,
    grow_tree,
)
from treelearn.training.interactions import Interaction, find_interactions

# These limit the running time.
MAX_SEPARABLE_CLASSES = 4
MAX_LOOKAHEAD_NODES = 64
MAX_LOOKAHEAD_ROWS = 4 * SAMPLE_ROWS

type StumpsByClass = dict[int, list[Tree]]  # For each separable rare class, the splits that isolate it.


@dataclass(frozen=True)
class LookaheadSplitFinder:
    """Finds a tree's initial splits. A split is represented as a stump: a tree whose leaves are nodes 1 and 2."""

    data: BinnedDataset
    values: FeatureMatrix
    params: GrowerConfig
    effective_sample_size: float  # Of the full dataset, of which ``data`` may be a sample.

    def find_initial_splits(
        self, root: SplittableNode, sample: UniqueRows, independent_rows: np.ndarray
    ) -> Tree | None:
        """Return a tree of the splits for rare classes and interactions, below any stronger greedy splits; or None."""
        rare_classes = self._find_separable_classes(root, independent_rows)
        interactions = find_interactions(self.data, self.params, independent_rows)
        if not rare_classes and not interactions:
            return None
        if self.effective_sample_size > MAX_LOOKAHEAD_ROWS:
            root = self._subsample_root(root, sample, list(rare_classes))
        settings = self.params.settings
        # Scale the minimum leaf weight to the fraction of the dataset that ``root`` holds.
        min_leaf_weight = (
            settings.min_child_weight
            * root.counts.sum()
            / (self.effective_sample_size * settings.weight_per_observation)
        )
        finder = replace(self, params=self.params.replace_settings(min_child_weight=min_leaf_weight))
        return finder._build_initial_tree(root, independent_rows, rare_classes, interactions)

    def _build_initial_tree(
        self,
        root: SplittableNode,
        independent_rows: np.ndarray,
        rare_classes: StumpsByClass,
        interactions: list[Interaction],
    ) -> Tree | None:
        """Split breadth first while a pattern remains at a node. Return None if every split is the greedy one."""
        builder = TreeAssembler()
        builder.add_subtree(0, create_single_leaf_tree(root.counts))
        has_lookahead_split = False
        queue = deque([(0, root, independent_rows, self._fit_stump_sets(root, interactions), False)])
        for _ in range(MAX_LOOKAHEAD_NODES):
            if not queue:
                break
            leaf_index, node, sample_rows, stump_sets, is_below_lookahead = queue.popleft()
            gain, stump = self._find_next_split(node, root, rare_classes, stump_sets)
            # One interaction may mask another, as in the concept a == b, so the node is screened again.
            if stump is None and is_below_lookahead and interactions and len(sample_rows):
                stump_sets = self._fit_stump_sets(node, find_interactions(self.data, self.params, sample_rows))
                gain, stump = self._find_next_split(node, root, rare_classes, stump_sets)
            if stump is None:
                continue
            greedy, _ = grow_subtree(self.data, self.params, node.copy(), max_splits=1)
            if len(greedy.nodes) > 1 and self._compute_gain_bits(greedy.counts[1:]) >= gain - SIGNIFICANCE_MARGIN_BITS:
                stump = greedy
            else:
                has_lookahead_split = is_below_lookahead = True
            offset = builder.add_subtree(leaf_index, stump)
            row_children = find_terminal_nodes(stump, self.values, rows=node.rows)
            sample_children = find_terminal_nodes(stump, self.values, rows=sample_rows)
            for child in stump.get_children(0):
                indices = np.flatnonzero(row_children == child)
                weights = take_weights(node.weights, indices)
                child_node = create_splittable_node(
                    self.data, len(node.counts), node.rows[indices], weights, node.depth + 1
                )
                if np.count_nonzero(child_node.counts) > 1:
                    child_sample = sample_rows[sample_children == child]
                    queue.append((offset + child, child_node, child_sample, stump_sets, is_below_lookahead))
        return builder.build_tree() if has_lookahead_split else None

    def _subsample_root(self, root: SplittableNode, sample: UniqueRows, rare_classes: list[int]) -> SplittableNode:
        """Return a node with all rows of ``rare_classes``, and the rows of ``sample`` for the other classes."""
        is_common = ~np.isin(self.data.labels[sample.rows], rare_classes)
        rare_rows = np.flatnonzero(np.isin(self.data.labels, rare_classes))
        rare_weights = root.weights[rare_rows] if len(root.weights) else np.ones(len(rare_rows))
        rows = np.append(sample.rows[is_common], rare_rows)
        return create_splittable_node(
            self.data, len(root.counts), rows, np.append(sample.weights[is_common], rare_weights)
        )

    def _find_next_split(
        self, node: SplittableNode, root: SplittableNode, rare_classes: StumpsByClass, stump_sets: list[list[Tree]]
    ) -> tuple[float, Tree | None]:
        """Return the gain in bits and the stump of the next split for a rare class, or else for an interaction."""
        for class_index, stumps in rare_classes.items():
            if 2 * node.counts[class_index] <= root.counts[class_index]:
                continue
            for stump in stumps:
                counts = count_terminal_classes(stump, self.values, self.data.labels, node.weights, node.rows)
                if counts[1:].sum(axis=1).min() >= max(self.params.settings.min_child_weight, 1e-9):
                    return np.inf, stump
        candidates = (self._score_stump_set(node, stumps) for stumps in stump_sets)
        return max(candidates, key=lambda candidate: candidate[0], default=(0.0, None))

    def _score_stump_set(self, node: SplittableNode, stumps: list[Tree]) -> tuple[float, Tree | None]:
        """Return the joint gain of ``stumps`` per tree level and the one to apply first, if the gain is significant."""
        n_classes = len(node.counts)
        joint_codes = np.zeros(len(node.rows), np.int64)
        active_stumps = []  # Those that send rows of ``node`` to both sides.
        for stump in stumps:
            goes_right = find_terminal_nodes(stump, self.values, rows=node.rows) == 2
            if goes_right.any() and not goes_right.all():
                joint_codes = 2 * joint_codes + goes_right
                active_stumps.append(stump)
        n_levels = len(active_stumps)
        if not n_levels or node.depth + n_levels > self.params.settings.max_depth:
            return 0.0, None
        joint_codes = joint_codes * n_classes + self.data.labels[node.rows]
        joint_table = np.bincount(joint_codes, node.weights if len(node.weights) else None, n_classes << n_levels)
        marginal_tables = [joint_table.reshape(1 << i, 2, -1, n_classes).sum(axis=(0, 2)) for i in range(n_levels)]
        joint_gain = self._compute_gain_bits(joint_table.reshape(-1, n_classes))
        marginal_gains = list(map(self._compute_gain_bits, marginal_tables))
        best_index = int(np.argmax(marginal_gains))
        interaction_gain = joint_gain - sum(marginal_gains) if n_levels > 1 else joint_gain
        critical_gain = joint_table.size / 2 + self._split_description_length + SIGNIFICANCE_MARGIN_BITS
        smaller_branch_weight = marginal_tables[best_index].sum(axis=1).min()
        if interaction_gain < critical_gain or smaller_branch_weight < self.params.settings.min_child_weight:
            return 0.0, None
        return joint_gain / n_levels, active_stumps[best_index]

    def _fit_stump_sets(self, node: SplittableNode, interactions: list[Interaction]) -> list[list[Tree]]:
        return [stumps for interaction in interactions if (stumps := self._fit_interaction_stumps(node, interaction))]

    def _fit_interaction_stumps(self, node: SplittableNode, interaction: Interaction) -> list[Tree]:
        """Fit one stump per feature by coordinate ascent. Each predicts the XOR of the class and the other stumps."""
        rows = node.rows
        in_class = self.data.labels[rows] == interaction.class_index
        class_fraction = node.counts[interaction.class_index] / node.counts.sum()
        weights = np.where(in_class, 1 - class_fraction, class_fraction) * (node.weights if len(node.weights) else 1)
        weights = quantize_weights(weights, 2 * node.counts.sum())
        bits = [
            bin_mask[self.data.codes[rows, feature]]
            for feature, bin_mask in zip(interaction.features, interaction.bin_masks, strict=True)
        ]
        stumps: dict[int, Tree] = {}
        targets: dict[int, np.ndarray] = {}
        for _ in range(3):
            for index, feature in enumerate(interaction.features):
                target = np.logical_xor.reduce([in_class, *bits[:index], *bits[index + 1 :]])
                if feature in targets and np.array_equal(target, targets[feature]):  # The stump has converged.
                    continue
                stump = fit_binary_target(self.data, rows, weights, target, self.params.restrict_to_feature(feature), 1)
                if len(stump.nodes) < 3:
                    return []
                stumps[feature], targets[feature] = stump, target
                bits[index] = find_terminal_nodes(stump, self.values, rows=rows) == 2
        return [self._extract_uncounted_stump(stump, 0) for stump in stumps.values()]

    def _find_separable_classes(self, root: SplittableNode, independent_rows: np.ndarray) -> StumpsByClass:
        if self.params.settings.max_depth < UNLIMITED:
            return {}
        fractions = root.counts / root.counts.sum()
        # Isolating a class must gain more bits than the description length of a few splits.
        gains = -self.effective_sample_size * fractions * np.log2(fractions.clip(1e-300))
        rare = np.flatnonzero((fractions < MAX_RARE_CLASS_FRACTION) & (gains > 4 * self._split_description_length))
        return {
            class_index: stumps
            for class_index in rare[np.argsort(fractions[rare], kind="stable")][:MAX_SEPARABLE_CLASSES].tolist()
            if (stumps := self._fit_separating_stumps(root, independent_rows, class_index, gains[class_index]))
        }

    def _fit_separating_stumps(
        self, root: SplittableNode, independent_rows: np.ndarray, class_index: int, gain_bits: float
    ) -> list[Tree]:
        """Grow a shallow one-vs-rest tree on a sample. If one path isolates the class, refit its splits on all rows."""
        feature_configs = self.params.feature_configs.copy()
        feature_configs["search"][~self.params.unconstrained_feature_mask] = SKIP
        params = self.params._replace(feature_configs=feature_configs)
        in_class = self.data.labels == class_index
        class_weight = root.counts[class_index]
        positives = np.flatnonzero(in_class)
        negatives = independent_rows[~in_class[independent_rows]]
        weights = (root.weights[positives] if len(root.weights) else np.ones(len(positives))) / class_weight
        weights = quantize_weights(np.append(weights * len(negatives), np.ones(len(negatives))), 2 * len(negatives))
        rows = np.append(positives, negatives)
        tree = fit_binary_target(self.data, rows, weights, in_class[rows], params, MAX_INTERACTION_ORDER)
        path = tree.get_path(int(np.argmax(tree.counts[:, 1] * tree.is_leaf)))
        false_positive_rate, recall = tree.counts[path[-1]] / tree.counts[0]
        path_bits = (self._split_description_length + tree.nodes["n_split_values"][path[:-1]]).sum()
        if recall < 1 or false_positive_rate * root.counts.sum() > class_weight / 4 or gain_bits < 2 * path_bits:
            return []
        stumps = [self._extract_uncounted_stump(tree, node) for node in path[:-1]]
        children = np.array(path[1:]) - tree.nodes["first_child"][path[:-1]] + 1
        masks = [
            find_terminal_nodes(stump, self.values) == child for stump, child in zip(stumps, children, strict=True)
        ]
        for index, stump in enumerate(stumps):  # Refit each split on the rows that satisfy all the other conditions.
            other_masks = [np.ones(len(in_class), np.bool_), *masks[:index], *masks[index + 1 :]]
            rows = np.flatnonzero(np.all(other_masks, axis=0))
            params = self.params.restrict_to_feature(int(stump.nodes["column"][0]))
            refitted = fit_binary_target(self.data, rows, take_weights(root.weights, rows), in_class[rows], params, 1)
            if len(refitted.nodes) == 3:
                stumps[index] = self._extract_uncounted_stump(refitted, 0)
        return stumps

    def _extract_uncounted_stump(self, tree: Tree, node: int) -> Tree:
        """Return the split at ``node`` as a stump with zero counts for each of the dataset's classes."""
        stump = tree.extract_stump(node)
        return stump._replace(counts=np.zeros((len(stump.nodes), len(self.params.class_weights))))

    @property
    def _split_description_length(self) -> float:
        """The bits that identify a feature and a threshold."""
        return np.log2(self.effective_sample_size * len(self.params.feature_configs))

    def _compute_gain_bits(self, branch_counts: np.ndarray) -> float:
        weighted_counts = branch_counts * self.params.class_weights
        return information.compute_information_gain(weighted_counts) * weighted_counts.sum()


def fit_binary_target(
    data: BinnedDataset, rows: np.ndarray, weights: np.ndarray, target: np.ndarray, params: GrowerConfig, max_depth: int
) -> Tree:
    """Grow a tree, by unpenalized gain, that predicts the boolean ``target`` of ``rows``."""
    data = data._replace(labels=np.zeros_like(data.labels))
    data.labels[rows] = target
    root = create_splittable_node(data, 2, rows, weights)
    return grow_tree(data, params.create_binary_config(max_depth), root, SINGLE_THREAD_POOL)


def partition_rows_by_leaf(
    tree: Tree, data: BinnedDataset, values: FeatureMatrix, root: SplittableNode, threads: ThreadPool
) -> tuple[Tree, list[tuple[int, SplittableNode]]]:
    """Route the rows of ``root`` through ``tree``. Return the tree with their counts, and each leaf's rows."""
    terminal_nodes = find_terminal_nodes(tree, values, threads, root.rows).astype(np.uint16)
    order = np.argsort(terminal_nodes, kind="stable")
    bounds = np.bincount(terminal_nodes, minlength=len(tree.nodes)).cumsum()
    counts = np.zeros_like(tree.counts)
    leaves = []
    for depth, level in enumerate(tree.levels):
        for leaf in (level.start + np.flatnonzero(tree.is_leaf[level])).tolist():
            indices = order[bounds[leaf - 1] : bounds[leaf]]
            node = create_splittable_node(
                data, len(root.counts), root.rows[indices], take_weights(root.weights, indices), depth
            )
            leaves.append((leaf, node))
            counts[leaf] = node.counts
    return tree._replace(counts=sum_subtrees(tree.nodes, counts)), leaves

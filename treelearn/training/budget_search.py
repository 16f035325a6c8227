"""Search for the best tree within a small leaf budget, which greedy growth would allocate poorly.

At each node, several candidate splits are each completed greedily, pruned to the budget and compared. Then every split
is refitted with its subtrees held fixed, as in tree alternating optimization (Carreira-Perpiñán and Tavallali, 2018).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import aggregate_duplicates, mix_hash
from treelearn.data.weights import UNWEIGHTED, quantize_weights, take_weights
from treelearn.histogram.binning import BinnedDataset
from treelearn.model.probabilities import apply_laplace_smoothing
from treelearn.model.routing import count_terminal_classes, find_terminal_nodes, sum_subtrees
from treelearn.model.tree import CATEGORICAL_SPLIT, Tree, attach_subtrees, compact_tree
from treelearn.runtime.threads import SINGLE_THREAD_POOL, ThreadPool
from treelearn.training.constants import (
    MAX_CANDIDATE_FEATURES,
    MIN_BRANCH_FRACTIONS,
    RISK_PER_BIT,
    SMOOTHED_SUBSET_BITS_PER_CATEGORY,
)
from treelearn.training.grower.config import INTERVALS, SKIP, GrowerConfig
from treelearn.training.grower.grow import (
    SplittableNode,
    compute_feature_gains,
    create_splittable_node,
    grow_subtree,
    grow_tree,
)
from treelearn.training.pruning.cost_complexity import prune_to_leaf_count
from treelearn.training.pruning.losses import NodeLosses
from treelearn.training.split_limits import SplitLimits

# At large nodes, candidates are compared on a sample of about this many values (rows x features).
SUBSAMPLE_VALUES = 600_000
MIN_SUBSAMPLE_ROWS = 2000
# Loss differences are quantized to multiples of 1 / LOSS_RESOLUTION, so that rounding error favors neither branch.
LOSS_RESOLUTION = 1024


@dataclass(frozen=True)
class BudgetSearch:
    """The search on one dataset. To limit overfitting, a split must improve on the greedy one by ``ccp_alpha``."""

    dataset: Dataset
    data: BinnedDataset
    hashes: np.ndarray
    params: GrowerConfig
    split_limits: SplitLimits
    losses: NodeLosses
    ccp_alpha: float
    threads: ThreadPool

    @property
    def _subsample_size(self) -> int:
        return max(SUBSAMPLE_VALUES // len(self.params.feature_configs), MIN_SUBSAMPLE_ROWS)

    @cached_property
    def _root(self) -> SplittableNode:
        """All rows with duplicates merged, so that a node's size is the same for repeated rows as for weights."""
        unique_rows = aggregate_duplicates(self.dataset, self.hashes, np.arange(len(self.hashes)))
        order = np.argsort(unique_rows.rows)
        weights = UNWEIGHTED if (unique_rows.weights == 1).all() else unique_rows.weights[order]
        return create_splittable_node(self.data, self.dataset.n_classes, unique_rows.rows[order], weights)

    def find_best_tree(self, max_leaves: int, lookahead_tree: Tree | None) -> Tree:
        """Return the lowest-risk tree found with at most ``max_leaves``. A pruned ``lookahead_tree`` also competes."""
        trees = [self._search_subtree(self._root.copy(), max_leaves)]
        if self.params.settings.use_fractional_instances:
            return trees[0]
        # Leaves that compensate for a poor threshold keep it in a local optimum, so a smaller tree is refitted too.
        trees.append(self._prune_to_budget(trees[0], max(trees[0].n_leaves * 2 // 3, 2))[0])
        for _ in range(2 if len(self._root.rows) < 2 * self._subsample_size else 1):
            trees = self.threads.map(self._refit_splits, trees)
        if lookahead_tree is not None:
            trees.append(lookahead_tree.to_dense())
        return min((self._prune_to_budget(tree, max_leaves) for tree in trees), key=lambda result: result[1])[0]

    def _prune_to_budget(self, tree: Tree, max_leaves: int) -> tuple[Tree, float]:
        """Return the best subtree, and its risk plus the penalties of its leaves and splits."""
        penalties = sum_subtrees(tree.nodes, self._compute_split_penalties(tree))  # Pruning a node saves these.
        pruned, risk = prune_to_leaf_count(tree, self._compute_risks(tree) - penalties, max_leaves, self.ccp_alpha)
        return pruned, risk + penalties[0]

    def _compute_risks(self, tree: Tree) -> np.ndarray:
        return self.losses.compute_risks(tree.counts, self.losses.small_tree_risk_weights)

    def _compute_total_risk(self, tree: Tree) -> float:
        return self._compute_risks(tree)[tree.is_leaf].sum() + self._compute_split_penalties(tree).sum()

    def _compute_split_penalties(self, tree: Tree) -> np.ndarray:
        """Return the feature prior and subset penalty of each split, as a risk. ``ccp_alpha`` covers a threshold."""
        nodes = tree.nodes
        extra_category_counts = (nodes["n_split_values"] - 2) * (nodes["split_type"] == CATEGORICAL_SPLIT)
        prior_bits = self.params.feature_configs["prior_bits"].take(nodes["column"], mode="clip") * ~tree.is_leaf
        return RISK_PER_BIT * (SMOOTHED_SUBSET_BITS_PER_CATEGORY * extra_category_counts.clip(0) + prior_bits)

    def _complete_greedily(
        self,
        node: SplittableNode,
        max_leaves: int,
        root_params: GrowerConfig | None,
        represented_weight: float | None = None,
    ) -> tuple[Tree, float]:
        """Split ``node`` with ``root_params``, grow greedily below, and return the pruned tree and its risk."""
        n_levels = min(max_leaves - 1, max_leaves.bit_length() + 2)
        params = self.params.replace_settings(max_depth=min(self.params.settings.max_depth, node.depth + n_levels))
        tree = grow_tree(self.data, params, node.copy(), SINGLE_THREAD_POOL, root_params)
        return self._prune_to_budget(self.split_limits.truncate_tree(tree.to_dense(), represented_weight), max_leaves)

    def _search_subtree(self, node: SplittableNode, max_leaves: int) -> Tree:
        """Select the split at ``node``, then search its children. MAX_SEARCH_LEAVES bounds the recursion depth."""
        if max_leaves <= 2:
            return self._complete_greedily(node, 2, None)[0]
        root_params = self._select_root_params(node, max_leaves)
        greedy_tree, greedy_risk = self._complete_greedily(node, max_leaves, root_params)
        if greedy_tree.n_leaves == 1:
            return greedy_tree
        stump, children = grow_subtree(self.data, root_params, node, max_splits=1)
        leaf_counts = sum_subtrees(greedy_tree.nodes, greedy_tree.is_leaf).astype(int).tolist()
        n_unused_leaves = max_leaves - greedy_tree.n_leaves
        subtrees = [
            self._search_subtree(child, min(leaf_counts[index] + n_unused_leaves, max_leaves - 1))
            for index, child in children
        ]
        combined_tree = compact_tree(attach_subtrees([stump, *subtrees], [index for index, _ in children]))
        searched_tree, searched_risk = self._prune_to_budget(combined_tree, max_leaves)
        return searched_tree if searched_risk <= greedy_risk else greedy_tree

    def _select_root_params(self, node: SplittableNode, max_leaves: int) -> GrowerConfig:
        """Return the parameters that produce the best split at ``node``, evaluated on a sample if the node is large."""
        sample = self._subsample_node(node)
        candidates = self._list_candidates(sample)
        all_params = [self.params, *(self._build_candidate_params(sample, *candidate) for candidate in candidates)]
        weight = node.counts.sum()
        risks = np.array(
            self.threads.map(lambda params: self._complete_greedily(sample, max_leaves, params, weight)[1], all_params)
        )
        risks[0] -= self.ccp_alpha  # Index 0 is the greedy split.
        best_index = risks.argmin()
        return self._build_candidate_params(node, *candidates[best_index - 1]) if best_index else self.params

    def _list_candidates(self, node: SplittableNode) -> list[tuple[int, float]]:
        """Return (feature index, minimum branch fraction) pairs for the features with the highest gain."""
        gains = compute_feature_gains(self.data, self.params, node)
        ranked = [feature for feature in np.argsort(-gains, kind="stable").tolist() if gains[feature] > -np.inf]
        return [(feature, fraction) for feature in ranked[:MAX_CANDIDATE_FEATURES] for fraction in MIN_BRANCH_FRACTIONS]

    def _build_candidate_params(self, node: SplittableNode, feature: int, min_fraction: float) -> GrowerConfig:
        """Return parameters that split on ``feature`` with at least ``min_fraction`` of the weight in each branch."""
        min_leaf_weight = max(self.params.settings.min_child_weight, min_fraction * float(node.counts.sum()))
        return self.params.restrict_to_feature(feature).replace_settings(min_child_weight=min_leaf_weight)

    def _subsample_node(self, node: SplittableNode) -> SplittableNode:
        if len(node.rows) < 2 * self._subsample_size:
            return node
        hashes = mix_hash(self.hashes[node.rows]) >> np.uint64(32)
        keep = hashes < self._subsample_size / len(node.rows) * 2**32
        return create_splittable_node(
            self.data, len(node.counts), node.rows[keep], take_weights(node.weights, keep), node.depth
        )

    def _refit_splits(self, tree: Tree) -> Tree:
        """Refit each binary split from the root down, to route rows to the subtree in which their loss is lower."""
        for node in np.flatnonzero(tree.nodes["n_children"] == 2).tolist():
            if not tree.is_leaf[tree.get_children(node)].all():
                tree = self._refit_node(tree, node)
        return compact_tree(tree)

    def _refit_node(self, tree: Tree, node: int) -> Tree:
        data, routing_node = self._build_routing_problem(tree, node)
        same_feature_params = self.params.restrict_to_feature(int(tree.nodes["column"][node]))
        best_tree = tree
        best_risk = self._compute_total_risk(tree) - 1e-9
        for params, penalty in ((same_feature_params, 0.0), (self.params, self.ccp_alpha)):
            feature_configs = params.feature_configs.copy()
            is_constrained = (feature_configs["search"] == INTERVALS) | (feature_configs["direction"] != 0)
            feature_configs["search"][is_constrained] = SKIP
            stump, _ = grow_subtree(
                data, params._replace(feature_configs=feature_configs).create_binary_config(1), routing_node
            )
            if len(stump.nodes) == 3:
                refitted = self._recompute_counts(_replace_split(tree, node, stump))
                is_feasible = refitted.counts.sum(axis=1).min() >= max(self.params.settings.min_child_weight, 1e-9)
                is_feasible = is_feasible and self.split_limits.truncate_tree(refitted) is refitted
                if is_feasible and (risk := self._compute_total_risk(refitted) + penalty) < best_risk:
                    best_tree, best_risk = refitted, risk
        return best_tree

    def _build_routing_problem(self, tree: Tree, node: int) -> tuple[BinnedDataset, SplittableNode]:
        """Label each row of ``node`` by the branch with the lower loss, and weight it by the difference in loss."""
        in_node = find_terminal_nodes(tree.with_leaf_at(node), self.dataset.values, rows=self._root.rows) == node
        rows = self._root.rows[in_node]
        error_weight, log_loss_weight = self.losses.small_tree_risk_weights
        probabilities = apply_laplace_smoothing(tree.counts * self.losses.class_weights, self.losses.pseudocount)
        is_error = np.arange(probabilities.shape[1]) != probabilities.argmax(axis=1)[:, None]
        class_losses = (error_weight * is_error - log_loss_weight * np.log(probabilities)) * self.losses.class_weights
        class_losses *= self.params.settings.weight_per_observation
        labels = self.data.labels[rows]
        left_losses, right_losses = (
            class_losses[find_terminal_nodes(tree.with_root_at(child), self.dataset.values, rows=rows), labels]
            for child in tree.get_children(node)
        )
        weights = np.rint(np.abs(left_losses - right_losses) * LOSS_RESOLUTION) / LOSS_RESOLUTION
        weights *= self._root.weights[in_node] if len(self._root.weights) else 1
        data = self.data._replace(labels=np.zeros_like(self.data.labels))
        data.labels[rows] = right_losses < left_losses
        return data, create_splittable_node(
            data, 2, rows[weights > 0], quantize_weights(weights[weights > 0], weights.sum())
        )

    def _recompute_counts(self, tree: Tree) -> Tree:
        rows, weights, *_ = self._root
        counts = count_terminal_classes(tree, self.dataset.values, self.data.labels, weights, rows)
        return tree._replace(counts=sum_subtrees(tree.nodes, counts))


def _replace_split(tree: Tree, node: int, stump: Tree) -> Tree:
    """Return ``tree`` with the split of ``stump`` at ``node``. The children and counts are unchanged."""
    nodes = tree.nodes.copy()
    nodes[node] = stump.nodes[0]
    nodes["first_child"][node] = tree.nodes["first_child"][node]
    nodes["first_split_value"][node] = len(tree.split_values)
    keys = np.append(tree.split_values, stump.split_values)
    return tree._replace(nodes=nodes, split_values=keys, branches=np.append(tree.branches, stump.branches))

"""Selection of the pruning strength, and dispatch to the pruning methods."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from treelearn.model.costs import CostConfig
from treelearn.model.probabilities import DEFAULT_SHRINKAGE, apply_laplace_smoothing, compute_default_pseudocount
from treelearn.model.routing import sum_subtrees
from treelearn.model.tree import Tree, apply_blockwise, compact_tree, raise_largest_branches
from treelearn.training.backend import TrainingBackend
from treelearn.training.constants import (
    MAX_SEARCH_DEPTH,
    MAX_SEARCH_LEAVES,
    MIN_SUBTREE_VALIDATION_GAIN_NATS,
    MIN_VALIDATION_GAIN_NATS,
    OBLIQUE_LOSS_TOLERANCE_FRACTION,
    OBLIQUE_LOSS_TOLERANCE_ROWS,
    RATE_SIGNIFICANCE,
)
from treelearn.training.grower.config import INTERVALS
from treelearn.training.metadata import ValidationCurve
from treelearn.training.pruning import validation
from treelearn.training.pruning.cost_complexity import compute_effective_alphas, prune_to_leaf_count
from treelearn.training.pruning.losses import NodeLosses
from treelearn.training.pruning.pessimistic import collapse_ineffective_splits, prune_pessimistically
from treelearn.training.pruning.significance import SignificanceTests, find_constant_subtrees

ALPHA_PRUNE_ALL = np.inf  # The ccp_alpha for a dataset with no significant signal.


class PruningSelection(NamedTuple):
    """The selected ccp_alpha and hierarchical shrinkage, with the validation curve that they were selected on."""

    ccp_alpha: float = 0.0
    curve: ValidationCurve | None = None
    shrinkage: float = DEFAULT_SHRINKAGE
    effective_alphas: np.ndarray = np.empty(0)  # The ccp_alpha at which each node of the unpruned tree becomes a leaf.
    has_oblique_splits: bool = False
    # Conclusions about the full dataset, which also apply to the subtrees below forced splits.
    has_weak_signal: bool = False  # Validation supports no more than the significant splits.
    is_noise_free: bool = False  # The labels are fitted exactly, so small leaves are not tested.
    is_unsmoothed: bool = False  # The tree is grown without the smoothed split score; see `revision`.


class Pruner:
    """The training stages after growth, for one backend."""

    def __init__(self, backend: TrainingBackend) -> None:
        self.backend = backend
        self.config = config = backend.config
        self.losses = NodeLosses(
            class_weights=backend.params.class_weights,
            costs=config.build_cost_matrix(backend.schema),
            risk_weights_override=config.small_tree_risk_weights,
            pseudocount=compute_default_pseudocount(len(backend.class_counts)) if config.pruning == "auto" else 1.0,
        )
        self.tests = SignificanceTests(backend)

    @cached_property
    def search_budget(self) -> int | None:
        """The maximum number of leaves for the budget search, or None if the search does not apply."""
        config = self.config
        max_leaves, max_depth = config.max_leaf_nodes, config.max_depth
        if config.pruning != "auto" or max_depth == 1:
            return None
        if max_leaves:
            return max_leaves if 2 < max_leaves <= MAX_SEARCH_LEAVES else None
        search_types = self.backend.params.feature_configs["search"]
        is_binary = config.categorical_split == "subset" and not (search_types == INTERVALS).any()
        return 2**max_depth if max_depth and max_depth <= MAX_SEARCH_DEPTH and is_binary else None

    def select_hyperparameters(self, tree: Tree, fold_trees: list[validation.FoldTree]) -> PruningSelection:
        """Select ccp_alpha and the shrinkage for the unpruned ``tree``, on ``fold_trees`` if there are any."""
        if self.config.pruning not in ("auto", "cost_complexity"):
            return PruningSelection()
        alphas = self.compute_node_alphas(tree)
        weight_per_observation = self.backend.duplicates.weight_per_observation
        n_observations = self.backend.class_counts @ self.backend.rows.design.class_scales
        curve = validation.compute_validation_curve(
            tree, alphas, fold_trees, self.compute_risks, self.losses, weight_per_observation, n_observations
        )
        ccp_alpha = self._select_ccp_alpha(curve, alphas[0])
        shrinkage = DEFAULT_SHRINKAGE
        if self.config.smoothing == "hierarchical" and fold_trees:
            shrinkage = validation.select_shrinkage(fold_trees, self.compute_risks, self.losses, ccp_alpha)
            shrinkage *= weight_per_observation
        selection = PruningSelection(
            ccp_alpha=ccp_alpha,
            curve=curve,
            shrinkage=shrinkage,
            effective_alphas=alphas,
            has_oblique_splits=bool(self.backend.params.oblique_feature),
        )
        if self.config.pruning != "auto" or curve is None or ccp_alpha == ALPHA_PRUNE_ALL:
            return selection
        is_gain_low = curve.log_likelihood_gain <= MIN_SUBTREE_VALIDATION_GAIN_NATS
        selection = selection._replace(
            has_weak_signal=is_gain_low and self.tests.can_confirm_splits and self.tests.is_root_split_significant()
        )
        pruned = compact_tree(tree, alphas <= ccp_alpha).to_dense()
        if self.count_errors(pruned):
            return selection
        # An exact fit shows that the labels have no noise, unless it only isolates one mislabeled row.
        return selection._replace(
            is_noise_free=self.count_errors(self._prune_unsupported_splits(pruned, selection)) > 1
        )

    def compute_node_alphas(self, tree: Tree) -> np.ndarray:
        """Return the ccp_alpha at which each node of ``tree`` becomes a leaf."""
        return compute_effective_alphas(tree, apply_blockwise(self.compute_risks, tree.counts))

    def is_oblique_better(self, oblique: PruningSelection, axis_aligned: PruningSelection) -> bool:
        """Compare the validation losses of the two pruned trees, with a tolerance for a smaller oblique tree."""
        if oblique.curve is None or axis_aligned.curve is None or oblique.ccp_alpha == ALPHA_PRUNE_ALL:
            return False
        max_leaves = self.config.max_leaf_nodes or np.inf
        loss, n_leaves = validation.estimate_loss_and_leaf_count(oblique.curve, oblique.ccp_alpha, max_leaves)
        baseline_loss, baseline_leaves = validation.estimate_loss_and_leaf_count(
            axis_aligned.curve, axis_aligned.ccp_alpha, max_leaves
        )
        tolerance = (
            OBLIQUE_LOSS_TOLERANCE_ROWS * self.backend.duplicates.weight_per_observation
            if n_leaves < baseline_leaves
            else 0.0
        )
        size_factor = 1 + OBLIQUE_LOSS_TOLERANCE_FRACTION * np.log((n_leaves + 1) / baseline_leaves)
        return bool(loss * size_factor < baseline_loss + tolerance)

    def prune_tree(self, tree: Tree, selection: PruningSelection) -> Tree:
        """Prune ``tree`` with the configured method, and to at most ``max_leaf_nodes`` leaves."""
        config = self.config
        ccp_alpha = selection.ccp_alpha
        if config.pruning in ("significance", "pessimistic", None):
            tree = self._prune_by_training_errors(tree.to_dense())
            return self._prune_to_budget(tree, 0.0) if tree.n_leaves > (config.max_leaf_nodes or np.inf) else tree
        if config.max_leaf_nodes and ccp_alpha != ALPHA_PRUNE_ALL:
            return self._prune_redundant_subtrees(self._prune_to_budget(tree, ccp_alpha), selection)
        if config.pruning == "auto" and ccp_alpha != ALPHA_PRUNE_ALL and selection.curve is not None:
            tree = self._prune_at_alpha(tree, selection.effective_alphas, selection)
            tree = tree if selection.is_noise_free else self._prune_unsupported_splits(tree, selection)
        else:
            tree = compact_tree(tree, selection.effective_alphas <= ccp_alpha).to_dense()
        return self._prune_redundant_subtrees(tree, selection)

    def _prune_at_alpha(self, tree: Tree, effective_alphas: np.ndarray, selection: PruningSelection) -> Tree:
        """Prune at the selected ccp_alpha, but keep significant splits and a validated root split."""
        make_leaf = effective_alphas <= selection.ccp_alpha
        if self.tests.can_confirm_splits:
            make_leaf &= self.tests.find_insignificant_nodes(tree)
        make_leaf[0] &= not self.is_root_validated(selection)
        return compact_tree(tree, make_leaf).to_dense()

    def _prune_unsupported_splits(self, tree: Tree, selection: PruningSelection) -> Tree:
        """Remove the insignificant splits that isolate a few rows or, if the signal is weak, all insignificant ones.

        If the other branch of such a split is a subtree, it replaces the split, as in C4.5's subtree raising.
        """
        tests = self.tests
        if selection.has_weak_signal:
            make_leaf = tests.find_insignificant_nodes(tree)
            make_leaf[0] &= not self.is_root_validated(selection)
            tree = compact_tree(tree, make_leaf)
        while np.count_nonzero(self.backend.total_class_counts) == 2:
            is_unsupported = tests.find_small_insignificant_splits(tree)
            has_subtree = tree.has_child_in(~tree.is_leaf)
            make_leaf = is_unsupported & ~has_subtree
            make_leaf[0] &= not self.is_root_validated(selection)
            is_raised = is_unsupported & has_subtree & (tree.nodes["n_children"] == 2)
            if make_leaf.any():
                tree = compact_tree(tree, make_leaf)
            elif is_raised.any() and not tree.uses_fractional_instances:  # Those depend on the counts of the branches.
                tree = self.backend.recount_tree(raise_largest_branches(tree, is_raised))
            else:
                break
            tree = self._prune_at_alpha(tree, self.compute_node_alphas(tree), selection)
        return tree

    def count_errors(self, tree: Tree) -> int:
        """Return the number of observations that are not in the majority class of their leaf, rounded."""
        counts = tree.counts[tree.is_leaf]
        error_weight = (counts.sum(axis=1) - counts.max(axis=1)).sum()
        return max(round(error_weight / self.backend.duplicates.weight_per_observation), int(error_weight > 0))

    def is_root_validated(self, selection: PruningSelection) -> bool:
        """Return whether ``selection`` was cross-validated, and the rows are not only those below a forced split."""
        return selection.curve is not None and self.backend.class_counts is self.backend.total_class_counts

    def prune_searched_tree(self, tree: Tree, selection: PruningSelection) -> Tree:
        """Prune the budget search's ``tree``. If cross-validation found no signal, only significant splits are kept."""
        if selection.ccp_alpha != ALPHA_PRUNE_ALL:
            return self._prune_redundant_subtrees(tree, selection)
        return compact_tree(tree, self.tests.find_insignificant_nodes(tree) | (not self.tests.can_confirm_splits))

    def _prune_redundant_subtrees(self, tree: Tree, selection: PruningSelection) -> Tree:
        if self.config.pruning != "auto":
            return tree
        return self.tests.prune_redundant_subtrees(tree, self.predict_classes(tree), self.is_root_validated(selection))

    def find_nodes_to_prune_by_p_value(
        self, tree: Tree, log_p_values: np.ndarray, selection: PruningSelection
    ) -> np.ndarray:
        """Return a mask of the nodes of the final ``tree`` that the adjusted p-values of its splits make leaves."""
        config = self.config
        if config.pruning == "significance":  # The grower tests a split before it refines the threshold.
            return np.asarray(log_p_values >= np.log(config.significance))
        if config.pruning != "auto" or self.search_budget:
            return tree.is_leaf
        make_leaf = find_constant_subtrees(tree, self.predict_classes(tree))
        make_leaf &= sum_subtrees(tree.nodes, log_p_values < np.log(RATE_SIGNIFICANCE)) == 0
        make_leaf[0] &= not self.is_root_validated(selection)
        return make_leaf

    def predict_classes(self, tree: Tree) -> np.ndarray:
        """Return the index of the class that each node predicts, under the class weights and costs."""
        backend, losses = self.backend, self.losses
        counts = tree.counts * losses.class_weights * backend.duplicates.weight_per_observation
        probabilities = apply_laplace_smoothing(counts, losses.pseudocount)
        return CostConfig(losses.class_weights, losses.costs).select_classes(probabilities, backend.schema)

    def compute_risks(self, counts: np.ndarray) -> np.ndarray:
        """Return each node's risk as a leaf. Class weights and costs are normalized on the full dataset."""
        if self.backend.class_counts is self.backend.total_class_counts:
            return self._compute_risks_relative_to_root(counts)
        return self._compute_risks_relative_to_root(np.vstack([self.backend.total_class_counts, counts]))[1:]

    def _compute_risks_relative_to_root(self, counts: np.ndarray) -> np.ndarray:
        if self.config.pruning != "auto":
            return self.losses.compute_weighted_impurities(counts, self.backend.params.settings.criterion)
        if self.search_budget:
            return self.losses.compute_risks(counts, self.losses.small_tree_risk_weights)
        return self.losses.compute_default_risks(counts) + self.losses.compute_small_leaf_risks(counts)

    def _prune_to_budget(self, tree: Tree, ccp_alpha: float) -> Tree:
        risks = apply_blockwise(self.compute_risks, tree.counts)
        return prune_to_leaf_count(tree, risks, self.config.max_leaf_nodes or tree.n_leaves, ccp_alpha)[0].to_dense()

    def _prune_by_training_errors(self, tree: Tree) -> Tree:
        config, backend = self.config, self.backend
        if config.algorithm == "c45":
            tree = collapse_ineffective_splits(tree)
        if config.pruning != "pessimistic":
            return tree
        params = backend.params._replace(class_weights=self.losses.compute_cost_weights(tree.counts[0]))
        raising_root = backend.create_root_node() if config.subtree_raising else None
        return prune_pessimistically(tree, backend.data, params, config.confidence, raising_root)

    def _select_ccp_alpha(self, curve: ValidationCurve | None, root_alpha: float) -> float:
        """Return the cost-complexity parameter; ``root_alpha`` is the value at which the root split is pruned."""
        config, backend = self.config, self.backend
        if config.ccp_alpha is not None:  # scikit-learn's ccp_alpha is per sample; node risks here are totals.
            return config.ccp_alpha * backend.total_class_counts.sum() / backend.duplicates.weight_per_observation
        if curve is None:  # There are too few rows to cross-validate.
            return backend.prior_alpha
        if config.pruning == "cost_complexity":
            return validation.find_min_error_alpha(curve)
        if curve.log_likelihood_gain <= MIN_VALIDATION_GAIN_NATS and not (
            self.tests.can_confirm_splits and self.tests.is_root_split_significant()
        ):
            return ALPHA_PRUNE_ALL
        # An oblique tree is already small, so it gets no size penalty.
        penalize_size = not (config.max_leaf_nodes or backend.has_groups or backend.params.oblique_feature)
        ccp_alpha = validation.compute_weighted_mean_alpha(
            curve, backend.effective_sample_size, backend.prior_alpha, penalize_size
        )
        max_alpha = max(0.999 * root_alpha, validation.MIN_ALPHA)  # Below root_alpha, so that the root split is kept.
        return min(ccp_alpha, max_alpha)

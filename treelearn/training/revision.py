"""Regrowth of an automatically pruned tree that misses a certain rule, a noise-free pattern or a significant root."""

import math
from dataclasses import replace
from itertools import chain

from treelearn.model.tree import Tree
from treelearn.training.certain_rules.confirmation import iter_fragmented_rules
from treelearn.training.certain_rules.insertion import RuleSplits, list_rule_splits, prepend_rules
from treelearn.training.certain_rules.residuals import Residuals
from treelearn.training.constants import MAX_SMALL_TABLE_ROWS, ROOT_SIGNIFICANCE
from treelearn.training.evidence import compute_tree_evidence
from treelearn.training.grower.config import UNLIMITED
from treelearn.training.in_memory_backend import InMemoryBackend
from treelearn.training.pruning.pruner import ALPHA_PRUNE_ALL, Pruner, PruningSelection

MAX_CERTAIN_RULES = 4  # Each costs at least one more tree.
MAX_SMOOTHING_ERRORS = 5  # A tree with more training errors is not grown again without smoothing.


def revise_tree(
    pruner: Pruner, selection: PruningSelection, initial_tree: Tree | None, tree: Tree
) -> tuple[Tree, PruningSelection]:
    """Return the pruned ``tree``, or one that keeps its certain rules whole or fits its noise-free labels better."""
    backend, config = pruner.backend, pruner.config
    has_size_limit = backend.params.settings.max_depth < UNLIMITED
    is_eligible = config.pruning == "auto" and config.missing == "branch" and not has_size_limit
    has_signal = selection.curve is not None and selection.ccp_alpha != ALPHA_PRUNE_ALL
    if not (is_eligible and has_signal and isinstance(backend, InMemoryBackend)):
        return tree, selection
    if pruner.tests.can_confirm_splits:
        initial_tree, tree = _keep_certain_rules(backend, pruner, selection, initial_tree, tree)
    if tree.n_leaves == 1 or not pruner.is_root_validated(selection):
        return tree, selection

    # The median thresholds and the feature priors guard against noise. Without noise, they add errors and leaves.
    error_count = pruner.count_errors(tree)
    is_minimal = not error_count and tree.n_leaves == len(tree.used_features) + 1
    if is_minimal or error_count > MAX_SMOOTHING_ERRORS or config.split_score != "auto" or selection.has_oblique_splits:
        return tree, selection
    exact_selection = selection._replace(is_noise_free=True, is_unsmoothed=True)
    exact_tree = _grow_and_prune(Pruner(create_unsmoothed_backend(backend)), exact_selection, initial_tree)
    is_better = not pruner.count_errors(exact_tree) and (exact_tree.n_leaves, 0) < (tree.n_leaves, error_count)
    return (exact_tree, exact_selection) if is_better else (tree, selection)


def _keep_certain_rules(
    backend: InMemoryBackend, pruner: Pruner, selection: PruningSelection, lookahead_tree: Tree | None, tree: Tree
) -> tuple[Tree | None, Tree]:
    """Return the initial splits and the pruned tree, grown again below each certain rule that ``tree`` fragments.

    A second condition, like a multiway split, divides the other rows among subtrees that are each learned from fewer
    rows. Such a rule is kept only if the cost-complexity, without the rule's own two leaves, does not increase.
    """

    def compute_cost(pruned_tree: Tree) -> float:
        return float((pruner.compute_risks(pruned_tree.counts)[pruned_tree.is_leaf] + selection.ccp_alpha).sum())

    kept_rules: list[RuleSplits] = []
    tried_row_sets: set[bytes] = set()
    initial_tree = lookahead_tree
    while len(kept_rules) < MAX_CERTAIN_RULES:
        rules = iter_fragmented_rules(Residuals(backend, tree, pruner.predict_classes(tree)), tried_row_sets)
        for splits in chain.from_iterable(list_rule_splits(backend, rule.conditions) for rule in rules):
            if not (new_initial_tree := prepend_rules(backend, [*kept_rules, splits], lookahead_tree)):
                continue
            new_tree = _grow_and_prune(pruner, selection, new_initial_tree)
            is_one_binary_split = len(splits) == 1 and splits[0][0].n_leaves == 2
            if is_one_binary_split or compute_cost(new_tree) - 2 * selection.ccp_alpha <= compute_cost(tree):
                kept_rules.append(splits)
                initial_tree, tree = new_initial_tree, new_tree
                break
        else:
            break
    return initial_tree, tree


def find_significant_stump(pruner: Pruner, selection: PruningSelection) -> Tree | None:
    """Return a small table's best split if validation found no signal but its adjusted p-value is low, or None.

    The threshold is not smoothed: on a few rows, a median threshold can make a significant split insignificant.
    """
    backend = pruner.backend
    is_rejected = selection.ccp_alpha == ALPHA_PRUNE_ALL and pruner.is_root_validated(selection)
    is_small = backend.effective_sample_size <= MAX_SMALL_TABLE_ROWS
    if not (is_rejected and is_small and pruner.tests.can_confirm_splits and isinstance(backend, InMemoryBackend)):
        return None
    backend = InMemoryBackend(backend.rows, replace(backend.config, split_score="mdl", max_depth=1), backend.threads)
    stump = backend.grow_trees(None, 0)[0].to_dense()
    log_p_value = compute_tree_evidence(backend, backend.schema, backend.decode_thresholds(stump))[0, 2]
    return stump if log_p_value < math.log(ROOT_SIGNIFICANCE) else None


def create_unsmoothed_backend(backend: InMemoryBackend) -> InMemoryBackend:
    """Return a backend with the same rows that selects each split by its penalized gain alone."""
    return InMemoryBackend(backend.rows, replace(backend.config, split_score="mdl"), backend.threads)


def _grow_and_prune(pruner: Pruner, selection: PruningSelection, initial_tree: Tree | None) -> Tree:
    tree, _ = pruner.backend.grow_trees(initial_tree, 0)
    return pruner.prune_tree(tree, selection._replace(effective_alphas=pruner.compute_node_alphas(tree)))

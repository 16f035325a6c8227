"""The splits of certain rules, as the top of a tree."""

from itertools import permutations

import numpy as np

from treelearn.data.weights import sum_weights, take_weights
from treelearn.model.tree import Tree, attach_subtrees, compact_tree, create_single_leaf_tree, raise_largest_branches
from treelearn.training.certain_rules.thresholds import RuleCondition
from treelearn.training.in_memory_backend import InMemoryBackend
from treelearn.training.lookahead import fit_binary_target

MAX_NODES = 4096  # Multiway splits multiply the copies of the later rules.

type RuleSplits = list[tuple[Tree, int]]  # For each condition, a stump and the index of the leaf that meets it.


def list_rule_splits(backend: InMemoryBackend, conditions: list[RuleCondition]) -> list[RuleSplits]:
    """Return the splits of ``conditions`` in each order, or nothing if a condition has no split.

    The first order starts with the rarer condition, so that most other rows stay in one branch.
    """
    splits = []
    conditions = sorted(conditions, key=lambda c: sum_weights(backend.dataset.weights, np.flatnonzero(c.is_inside)))
    for feature, is_inside, is_outside in conditions:
        rows = np.flatnonzero(is_inside | is_outside)
        weights, params = take_weights(backend.dataset.weights, rows), backend.params.restrict_to_feature(feature)
        stump = fit_binary_target(backend.data, rows, weights, is_inside[rows], params, 1)
        if len(stump.nodes) < 3:
            return []
        inside_leaf = 1 + int(stump.counts[1:, 1].argmax())
        splits.append((stump._replace(counts=np.zeros((len(stump.nodes), len(backend.class_counts)))), inside_leaf))
    return list(map(list, permutations(splits)))


def prepend_rules(backend: InMemoryBackend, rules: list[RuleSplits], initial_tree: Tree | None) -> Tree | None:
    """Return a tree that tests ``rules`` in turn, then continues as ``initial_tree``; None if a limit forbids a split.

    Rules of one condition are first, because each branch that fails a condition holds a copy of the later rules.
    """
    leaf = create_single_leaf_tree(np.zeros(len(backend.class_counts)))
    tree = initial_tree or leaf
    for splits in sorted(rules, key=len)[::-1]:
        outside_tree, tree = tree, leaf
        for stump, inside_leaf in reversed(splits):
            subtrees = [tree if child == inside_leaf else outside_tree for child in stump.get_children(0)]
            if sum(len(subtree.nodes) for subtree in subtrees) > MAX_NODES:
                return None
            tree = compact_tree(attach_subtrees([stump, *subtrees], list(stump.get_children(0))))
    tree = backend.recount_tree(tree)
    weights = tree.counts.sum(axis=1)
    is_redundant = tree.has_child_in((weights == 0) | (weights < backend.params.settings.min_child_weight))
    if is_redundant.any():  # A copy has splits that the conditions above it have already decided.
        tree = backend.recount_tree(raise_largest_branches(tree, is_redundant))
    return tree if tree.n_leaves > 1 and backend.split_limits.truncate_tree(tree) is tree else None

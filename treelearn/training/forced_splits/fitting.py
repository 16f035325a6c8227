"""Applying the forced splits of ``steering``, and training the subtrees below them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treelearn.data.categories import to_category_groups
from treelearn.data.schema import Schema
from treelearn.model.predictor import TreeModel
from treelearn.model.tree import Tree, create_single_leaf_tree
from treelearn.training.backend import TrainingBackend
from treelearn.training.forced_splits.editable_tree import EditableTree
from treelearn.training.forced_splits.specification import ForcedSplitSpec, create_steering_error
from treelearn.training.pruning.cost_complexity import prune_to_leaf_count
from treelearn.training.pruning.pruner import ALPHA_PRUNE_ALL, Pruner, PruningSelection

# The type of `pipeline.train_tree`. It is passed as an argument because `pipeline` imports this module.
type TrainTree = Callable[[TrainingBackend, PruningSelection | None], tuple[Schema, Tree, PruningSelection]]


def select_global_pruning(backend: TrainingBackend, train_tree: TrainTree) -> PruningSelection | None:
    """Select ccp_alpha on all rows without forced splits, so that subtrees are pruned as in an unconstrained tree.

    Return None if each subtree must be validated separately: under a leaf budget, or if no split is significant.
    """
    root_spec = backend.config.forced_root_spec or ForcedSplitSpec()
    excluded_columns = tuple(map(backend.schema.get_column_index, root_spec.exclude))
    config = replace(backend.config, first_split=None, steering=None, excluded_columns=excluded_columns)
    if not config.uses_cross_validation or _has_leaf_budget(backend):
        return None
    unforced_backend = backend.restrict_to_node(create_single_leaf_tree(backend.class_counts), (), 0, config)
    _, _, selection = train_tree(unforced_backend, None)
    return None if selection.ccp_alpha == ALPHA_PRUNE_ALL else selection


class SubtreeTrainer(NamedTuple):
    """Trains subtrees below forced splits. ``global_selection`` is the result of `select_global_pruning`."""

    train_tree: TrainTree
    global_selection: PruningSelection | None

    def train_subtree(
        self, backend: TrainingBackend, editable: EditableTree, node: int, spec: ForcedSplitSpec, max_leaves: int | None
    ) -> EditableTree:
        """Retrain the subtree at ``node``. The limits in ``spec`` override ``max_leaves`` and the configuration."""
        config = backend.config
        editable = editable.with_subtree(node, spec)
        limits = editable.get_inherited_limits(node)
        remaining_depth = spec.max_depth
        if not remaining_depth and config.max_depth:
            remaining_depth = config.max_depth - (len(editable.tree.get_path(node)) - 1)
        subtree_config = replace(
            config,
            first_split=None,
            steering=None,
            max_depth=max(remaining_depth, 1) if remaining_depth else None,
            max_leaf_nodes=spec.max_leaf_nodes or max_leaves,
            min_samples_leaf=config.min_samples_leaf if limits.min_samples_leaf is None else limits.min_samples_leaf,
            excluded_columns=tuple(map(editable.schema.get_column_index, limits.exclude)),
        )
        is_pure = np.count_nonzero(editable.tree.counts[node]) < 2
        if is_pure or (remaining_depth is not None and remaining_depth < 1) or subtree_config.max_leaf_nodes == 1:
            return editable
        node_backend = backend.restrict_to_node(editable.tree, editable.schema.oblique_features, node, subtree_config)
        is_constrained_root = not node and (subtree_config.excluded_columns or spec.min_samples_leaf)
        global_selection = None if is_constrained_root or _has_leaf_budget(node_backend) else self.global_selection
        needs_validation = subtree_config.uses_cross_validation and not global_selection
        if not len(node_backend.dataset.labels) or (node and needs_validation and node_backend.has_single_group):
            return editable
        schema, subtree, _ = self.train_tree(node_backend, global_selection)
        return editable.with_subtree(node, spec, subtree, schema.oblique_features)


def apply_forced_splits(
    backend: TrainingBackend, root_spec: ForcedSplitSpec, template: TreeModel, trainer: SubtreeTrainer
) -> TreeModel:
    """Apply the forced splits, train a subtree in each open branch, and divide ``max_leaf_nodes`` among those."""
    editable = EditableTree.from_tree(template.schema, template.tree)
    queue = [(0, root_spec)]
    open_branches = []
    n_implicit_branches = 0  # Branches for categories that no group lists.
    for node_id, spec in queue:
        node = editable.get_node_index(node_id)
        try:
            editable = (
                editable.with_subtree(node, spec) if spec.split is None else editable.with_split(backend, node, spec)
            )
            child_ids = editable.node_ids[editable.tree.get_children(node)].tolist()
            if max(spec.branches, default=0) > len(child_ids):
                raise ValueError(f"There is no branch {max(spec.branches)}: the split has {len(child_ids)}.")
            editable.get_inherited_limits(node)  # Validates the column names in ``exclude``.
            if spec.decision is not None:
                editable.schema.get_class_index(spec.decision)  # Validates the class label.
        except ValueError as error:
            raise create_steering_error(spec.branch_path, error) from None
        default_specs = [ForcedSplitSpec()] * len(child_ids)
        if spec.groups is not None and len(child_ids) > (n_groups := len(to_category_groups(spec.groups))):
            n_implicit_branches += 1
            default_specs[-1] = ForcedSplitSpec(
                leaf=all(spec.branches.get(i + 1, ForcedSplitSpec()).is_leaf for i in range(n_groups))
            )
        queue += [(child_id, spec.branches.get(i + 1, default_specs[i])) for i, child_id in enumerate(child_ids)]
        if spec.split is None and not spec.is_leaf:
            open_branches.append((node_id, spec))

    max_leaves = backend.config.max_leaf_nodes
    max_subtree_leaves = None
    if max_leaves:
        n_forced_leaves = editable.tree.n_leaves
        if n_forced_leaves - n_implicit_branches > max_leaves:
            raise ValueError(f"The steering makes {n_forced_leaves} branches, more than max_leaf_nodes allows.")
        max_leaves = max(max_leaves, n_forced_leaves)
        max_subtree_leaves = max_leaves - n_forced_leaves + 1
    for node_id, spec in open_branches:
        editable = trainer.train_subtree(backend, editable, editable.get_node_index(node_id), spec, max_subtree_leaves)
    if max_leaves and editable.tree.n_leaves > max_leaves:
        risks = Pruner(backend).compute_risks(editable.tree.counts)
        tree, _ = prune_to_leaf_count(editable.tree, risks, max_leaves, protected_splits=editable.protected_splits)
        editable = editable.with_pruned_tree(tree)
    return editable.to_model(template, backend)


def _has_leaf_budget(backend: TrainingBackend) -> bool:
    return bool(backend.config.max_leaf_nodes or Pruner(backend).search_budget)

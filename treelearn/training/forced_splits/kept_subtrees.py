"""Changing a node's split without discarding the subtrees below it."""

from dataclasses import replace

import numpy as np

from treelearn.model.routing import sum_subtrees
from treelearn.model.tree import STOP, Tree, attach_subtrees, compact_tree_with_indices
from treelearn.training.backend import TrainingBackend
from treelearn.training.forced_splits.editable_tree import LEAF_SPEC, EditableTree

_SPLIT_SHAPE_FIELDS = ("column", "n_children", "n_split_values")


def reattach_subtrees(backend: TrainingBackend, before: EditableTree, after: EditableTree, node: int) -> EditableTree:
    """Return ``after``, which is ``before`` with a new split at ``node``, with the former subtrees under that split.

    The subtrees keep their splits, node IDs and specifications, and are recounted. Their leaves become forced, because
    a refit would learn other subtrees from the new rows of the branches.
    """
    if before.tree.is_leaf[node]:
        return after
    old_children, new_children = _match_branches(backend, before, after, node)
    subtrees = [before.tree.with_root_at(child) for child in old_children]
    tree, source_indices = compact_tree_with_indices(attach_subtrees([after.tree, *subtrees], new_children))
    node_ids = np.concatenate([after.node_ids, *[before.node_ids] * len(subtrees)])
    node_ids[new_children] = before.node_ids[old_children]
    node_ids = node_ids[source_indices]
    specs = {**before.specs, **after.specs}
    for leaf_id in np.setdiff1d(node_ids[tree.is_leaf], after.node_ids).tolist():
        if leaf_id not in specs or not specs[leaf_id].is_leaf:
            specs[leaf_id] = LEAF_SPEC
    if previous := before.get_spec(node):
        node_id = int(node_ids[node])
        specs[node_id] = replace(specs[node_id], exclude=previous.exclude, min_samples_leaf=previous.min_samples_leaf)
    specs = {node_id: specs[node_id] for node_id in node_ids.tolist() if node_id in specs}
    result = replace(after, tree=tree, node_ids=node_ids, specs=specs)
    return replace(result, tree=_recount_nodes(backend, result, source_indices >= len(after.tree.nodes)))


def _match_branches(
    backend: TrainingBackend, before: EditableTree, after: EditableTree, node: int
) -> tuple[list[int], list[int]]:
    """Pair the old and new children of ``node``: in order if a cut moved, and otherwise to share the most rows."""
    from scipy.optimize import linear_sum_assignment

    old_children, new_children = (np.array(editable.tree.get_children(node)) for editable in (before, after))
    if all(before.tree.nodes[key][node] == after.tree.nodes[key][node] for key in _SPLIT_SHAPE_FIELDS):
        return old_children.tolist(), new_children.tolist()
    old_rows, new_rows = (
        [backend.collect_node_rows(editable.tree, editable.schema.oblique_features, child).rows for child in children]
        for editable, children in ((before, old_children), (after, new_children))
    )
    shared_counts = [[np.isin(old, new).sum() for new in new_rows] for old in old_rows]
    old_indices, new_indices = linear_sum_assignment(shared_counts, maximize=True)
    return old_children[old_indices].tolist(), new_children[new_indices].tolist()


def _recount_nodes(backend: TrainingBackend, editable: EditableTree, is_stale: np.ndarray) -> Tree:
    """Return the tree with new counts at the nodes in the mask ``is_stale``, which includes all their siblings."""
    tree = editable.tree._replace(counts=editable.tree.counts.copy())

    def update_counts(nodes: np.ndarray, indices: np.ndarray) -> None:
        terminal_counts = backend.count_terminal_classes(tree._replace(nodes=nodes), editable.schema.oblique_features)
        tree.counts[indices] = sum_subtrees(nodes, terminal_counts)[indices]

    if tree.uses_fractional_instances:  # A split divides rows in proportion to its branches' rows with a known value.
        for level in tree.levels:
            if len(children := level.start + np.flatnonzero(is_stale[level])):
                nodes = tree.nodes.copy()
                nodes["missing_branch"][tree.parents[children]] = STOP
                update_counts(nodes, children)
    update_counts(tree.nodes, np.flatnonzero(is_stale))
    return tree

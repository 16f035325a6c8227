"""Selection of the nodes to display when a tree is too large to display in full."""

from typing import NamedTuple

import numpy as np

from treelearn.model.tree import Tree

MAX_UNFOLDED_LEAVES = 64  # A tree with more leaves is folded automatically, within the next three limits.
MAX_TERMINAL_NODES = 20
MAX_VISIBLE_DEPTH = 8
MAX_VISIBLE_BRANCHES = 12


class NodeVisibility(NamedTuple):
    """Boolean masks over a tree's nodes."""

    is_visible: np.ndarray
    is_terminal: np.ndarray  # Visible, with no visible child: a leaf or a folded subtree.


def select_visible_nodes(tree: Tree, max_depth: int | None, highlighted_path: list[int]) -> NodeVisibility:
    """Expand the tree level by level up to `max_depth`, or up to the automatic limits if it is None.

    The nodes of `highlighted_path` are visible at any depth.
    """
    node_sizes = tree.counts.sum(axis=1)
    is_leaf = tree.is_leaf
    auto_fold = max_depth is None and tree.n_leaves > MAX_UNFOLDED_LEAVES
    is_visible = np.zeros(len(node_sizes), np.bool_)
    is_expanded = np.zeros(len(node_sizes), np.bool_)
    is_visible[0] = True
    for depth, level in enumerate(tree.levels):
        nodes = level.start + np.flatnonzero(is_visible[level] & ~is_leaf[level])
        n_added = (tree.nodes["n_children"][nodes].clip(max=MAX_VISIBLE_BRANCHES) - 1).sum()
        n_terminal = (is_visible & ~is_expanded).sum() + n_added
        if auto_fold and (depth >= MAX_VISIBLE_DEPTH or n_terminal > MAX_TERMINAL_NODES):
            max_depth = min(depth, max_depth or depth)
        for node in nodes.tolist():
            if max_depth is None or depth < max_depth or node in highlighted_path[:-1]:
                children = np.array(tree.get_children(node))
                if auto_fold and len(children) > MAX_VISIBLE_BRANCHES:
                    # Keep the highlighted child, then the largest. The last branch summarizes the hidden children.
                    order = np.lexsort((-node_sizes[children], ~np.isin(children, highlighted_path)))
                    children = children[order[: MAX_VISIBLE_BRANCHES - 1]]
                is_expanded[node] = True
                is_visible[children] = True
    return NodeVisibility(is_visible, is_visible & ~is_expanded)

"""Export of a tree as indented text."""

import numpy as np

from treelearn.data.input_types import ClassLabel
from treelearn.model.conditions import traverse_tree
from treelearn.model.formatting import format_class_summary, format_condition, format_single_line, format_split_tests
from treelearn.model.predictor import TreeModel
from treelearn.model.routing import sum_subtrees

MAX_INDENT = 40  # A deeper node shows its depth as a number instead of more indentation.


def export_text(
    model: TreeModel,
    max_depth: int | None = None,
    target_class: ClassLabel = None,
    node_ids: np.ndarray | None = None,
    p_values: bool = False,
) -> str:
    """Format one line per branch. Each ends with the node's index, or with its entry in ``numbers`` if given."""
    tree = model.tree
    features = model.schema.features
    target_index = None if target_class is None else model.schema.get_class_index(target_class)
    is_collapsed = np.zeros(len(tree.nodes), np.bool_)
    if max_depth is not None and max_depth < len(tree.levels):
        is_collapsed[tree.levels[max_depth]] = True
    n_leaves = sum_subtrees(tree.nodes, tree.is_leaf).tolist()
    tests = format_split_tests(model.evidence) if p_values else None
    has_class_weights = bool(np.ptp(model.costs.class_weights))
    lines = []
    for node, depth, condition, _ in traverse_tree(tree, features, is_collapsed):
        is_terminal = n_leaves[node] == 1 or is_collapsed[node]
        outcome = _format_outcome(model, node, target_index, has_class_weights) if is_terminal else ""
        if outcome and n_leaves[node] > 1:
            outcome += f" ... {n_leaves[node]:,.0f} leaves"
        node_label = f"#{node if node_ids is None else node_ids[node]} {model.leaf_names.get(node, '')}".rstrip()
        if tests and not outcome:
            node_label += f" [{tests[node]}]"
        if condition:
            indent = "|   " * min(depth - 1, MAX_INDENT) + (f"[{depth}] " if depth > MAX_INDENT + 1 else "")
            prefix = indent + format_condition(condition, features[condition.column])
            lines.append(f"{prefix}: {outcome} {node_label}" if outcome else f"{prefix} {node_label}")
        elif outcome:
            lines.append(f"{outcome} {node_label}")
        elif tests:
            lines.append(node_label)
    return "\n".join(map(format_single_line, lines))


def _format_outcome(model: TreeModel, node: int, target_index: int | None, has_class_weights: bool) -> str:
    """Format the prediction, with the probability and row count of the target class or of the predicted class."""
    class_names = model.schema.class_names
    decision = model.decisions[node]
    statistics = model.statistics
    class_index = decision if target_index is None else target_index
    summary = format_class_summary(
        model.probabilities.item(node, class_index),
        statistics.counts.item(node, class_index),
        statistics.weights.item(node),
        has_class_weights,
    )
    prefix = "" if class_index == decision else f"{class_names[class_index]}: "
    return f"{class_names[decision]} ({prefix}{summary})"

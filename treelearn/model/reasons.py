"""The text that states why a row ends at a node or rule."""

import numpy as np

from treelearn.model.conditions import traverse_tree
from treelearn.model.decision_list import DecisionList
from treelearn.model.formatting import format_conjunction
from treelearn.model.predictor import TreeModel


def format_node_reasons(model: TreeModel | DecisionList) -> np.ndarray:
    """Return, indexed by node or rule number, the text of the conditions under which a row terminates there."""
    if isinstance(model, DecisionList):
        reasons = np.full(len(model.decisions), "otherwise", object)
        for rule in model.reachable_rules:
            reasons[rule.number] = rule.prefix_name(rule.text if rule.conditions else "otherwise")
        return reasons
    reasons = np.empty(len(model.tree.nodes), object)
    columns = model.schema.features
    is_leaf = model.tree.is_leaf
    for node, _, _, path in traverse_tree(model.tree, columns):
        reasons[node] = format_conjunction(path.values(), columns)
        if not is_leaf[node]:
            stop_reason = f"{columns[model.tree.nodes['column'][node]].name} is missing or new here"
            reasons[node] = f"{reasons[node]} and {stop_reason}" if path else stop_reason
        elif node in model.leaf_names:
            reasons[node] = f"{model.leaf_names[node]}: {reasons[node]}"
    return reasons

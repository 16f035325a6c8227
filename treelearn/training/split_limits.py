"""``min_samples_split`` and ``min_impurity_decrease``, applied to a grown tree.

Removing the splits that violate them gives the tree that stopping early would, and also covers the splits that the
grower does not select: those of the lookahead and of the budget search.
"""

from typing import NamedTuple

import numpy as np

from treelearn.histogram.criteria import compute_weighted_impurities
from treelearn.model.tree import Tree, apply_blockwise, compact_tree

RELATIVE_TOLERANCE = 1e-9


class SplitLimits(NamedTuple):
    """The minimum sample weight of a split node, and the minimum decrease in weight times impurity. 0 is no limit."""

    min_weight: float
    min_decrease: float
    class_weights: np.ndarray
    criterion: int

    def truncate_tree(self, tree: Tree, represented_weight: float | None = None) -> Tree:
        """Return ``tree`` without the splits that violate a limit; ``tree`` itself if there are none.

        If it was grown on a fold or a sample, ``represented_weight`` is the weight of the rows that those stand for.
        """
        if not (self.min_weight or self.min_decrease):
            return tree
        weights = tree.counts.sum(axis=1)
        scale = (weights[0] / represented_weight if represented_weight else 1) * (1 - RELATIVE_TOLERANCE)
        is_violation = weights < self.min_weight * scale
        if self.min_decrease:
            impurities = apply_blockwise(
                lambda counts: compute_weighted_impurities(counts * self.class_weights, self.criterion), tree.counts
            )
            decreases = impurities - np.bincount(tree.parents[1:], impurities[1:], len(impurities))
            is_violation |= decreases < self.min_decrease * scale
        return compact_tree(tree, is_violation) if (is_violation & ~tree.is_leaf).any() else tree

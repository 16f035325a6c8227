"""Selection of ccp_alpha and the hierarchical shrinkage by cross-validation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treelearn.data.folds import N_FOLDS
from treelearn.model.probabilities import DEFAULT_SHRINKAGE, apply_hierarchical_shrinkage, apply_laplace_smoothing
from treelearn.model.routing import sum_subtrees
from treelearn.model.tree import (
    NodeCounts,
    Tree,
    apply_blockwise,
    compact_tree_with_indices,
    concatenate_arrays,
    densify_counts,
)
from treelearn.training.constants import (
    ALPHA_KERNEL_WIDTH,
    ALPHA_PRIOR_RATIO,
    ALPHA_PRIOR_VARIANCE,
    ALPHA_SOFTMAX_TEMPERATURE,
    MAX_CV_REPEATS,
    MIN_CV_ROWS,
    SIZE_PENALTY,
    TARGET_VALIDATION_ROWS,
    VALIDATION_LOSS_WEIGHTS,
    compute_prior_alpha,
)
from treelearn.training.metadata import ValidationCurve
from treelearn.training.pruning.cost_complexity import compute_effective_alphas, sum_leaves_by_alpha
from treelearn.training.pruning.losses import NodeLosses

MIN_ALPHA = 1 / 16
GRID_STEPS_PER_DOUBLING = 4
BASELINE_PSEUDOCOUNT_FACTORS = 4.0 ** np.arange(6)
SHRINKAGE_GRID = DEFAULT_SHRINKAGE * 2.0 ** np.arange(-4, 5)

type RiskFunction = Callable[[np.ndarray], np.ndarray]  # Maps the nodes' class counts to their risks as leaves.


class FoldTree(NamedTuple):
    """A tree that was grown on one fold's training rows."""

    tree: Tree
    validation_counts: np.ndarray  # Class counts of the validation rows that terminate at each node.


def compute_fold_count(n_rows: float) -> int:
    """Return the number of folds to run: complete repetitions of k-fold, or part of one for a large ``n_rows``."""
    if n_rows < MIN_CV_ROWS:
        return 0
    n_folds = min(int(np.ceil(TARGET_VALIDATION_ROWS * N_FOLDS / n_rows)), N_FOLDS * MAX_CV_REPEATS)
    return n_folds if n_folds < N_FOLDS else n_folds - n_folds % N_FOLDS


def compute_validation_curve(
    full_tree: Tree,
    full_tree_alphas: np.ndarray,
    fold_trees: Sequence[FoldTree],
    compute_risks: RiskFunction,
    losses: NodeLosses,
    weight_per_observation: float,
    n_observations: float,
) -> ValidationCurve | None:
    """Return the validation losses on a geometric grid of ccp_alpha values, or None if ``fold_trees`` is empty.

    ``losses`` are in units of observations. The curve is in units of sample weight. Its standard errors are those
    of a mean over the held-out part of ``n_observations`` independent rows (Breiman et al., 1984).
    """
    if not fold_trees:
        return None
    total_weight = float(full_tree.counts[:1].sum())
    fold_alphas = [
        compute_effective_alphas(tree, apply_blockwise(compute_risks, tree.counts)) for tree, _ in fold_trees
    ]
    root_alphas = [alphas[0] for alphas in (full_tree_alphas, *fold_alphas)]
    max_alpha = max(
        4 * compute_prior_alpha(total_weight / weight_per_observation), *(2 * alpha for alpha in root_alphas)
    )
    grid_steps = np.arange(np.log2(max_alpha / MIN_ALPHA) * GRID_STEPS_PER_DOUBLING + 1)
    grid = MIN_ALPHA * np.exp2(grid_steps / GRID_STEPS_PER_DOUBLING)
    moments = np.zeros((6, len(grid)))
    test_counts = [sum_subtrees(tree.nodes, terminal_counts) for tree, terminal_counts in fold_trees]
    fold_moments = _compute_fold_moments([tree.counts for tree, _ in fold_trees], test_counts, losses)
    for (tree, terminal_counts), alphas, node_moments in zip(fold_trees, fold_alphas, fold_moments, strict=True):
        moments += sum_leaves_by_alpha(tree, alphas, node_moments, grid)
        # Rows that terminate at an internal node contribute its loss at each alpha that does not prune its split.
        if terminal_counts.sum(axis=1)[~tree.is_leaf].any():
            moments += apply_blockwise(losses.compute_loss_moments, tree.counts, terminal_counts) @ (
                alphas[:, None] > grid
            )
    validation_weight = sum(counts[:1].sum() for counts in test_counts)
    node_errors = apply_blockwise(losses.count_errors, full_tree.counts, full_tree.counts)
    node_values = np.array([np.ones(len(full_tree.nodes)), node_errors])
    leaf_counts, training_errors = sum_leaves_by_alpha(full_tree, full_tree_alphas, node_values, grid)
    repetition_correction = min(total_weight / validation_weight, 1)  # Repeated k-fold holds out each row repeatedly.
    total_losses = moments[:3]
    variances = (moments[3:] / validation_weight - (total_losses / validation_weight) ** 2).clip(0)
    n_validated = n_observations * min(validation_weight / total_weight, 1)
    return ValidationCurve(
        ccp_alphas=grid,
        losses=total_losses * weight_per_observation * total_weight / validation_weight,
        leaf_counts=leaf_counts,
        training_errors=training_errors * weight_per_observation,
        total_weight=total_weight,
        log_likelihood_gain=(_compute_baseline_log_loss(fold_trees, losses) - total_losses[2].min())
        * repetition_correction,
        standard_errors=np.sqrt(variances / n_validated) * weight_per_observation * total_weight,
    )


def _compute_fold_moments(
    counts: list[NodeCounts], test_counts: list[NodeCounts], losses: NodeLosses
) -> list[np.ndarray]:
    """Return `NodeLosses.compute_loss_moments` for each fold, in one call unless each root normalizes the costs."""
    if losses.costs is not None:
        return [apply_blockwise(losses.compute_loss_moments, *pair) for pair in zip(counts, test_counts, strict=True)]
    moments = apply_blockwise(losses.compute_loss_moments, concatenate_arrays(counts), concatenate_arrays(test_counts))
    return np.split(moments, np.cumsum([table.shape[0] for table in counts[:-1]], dtype=np.intp), axis=1)


def _compute_baseline_log_loss(fold_trees: Sequence[FoldTree], losses: NodeLosses) -> float:
    """Return the validation log loss of a single leaf, at the pseudocount that minimizes it.

    If the classes have few rows each, the default pseudocount is too low for the root. Smaller nodes are smoothed
    more, so even random splits would reduce its loss.
    """
    counts = np.concatenate([densify_counts(fold.tree.counts[:1]) for fold in fold_trees]) * losses.class_weights
    test_counts = np.array([fold.validation_counts.sum(axis=0) for fold in fold_trees])
    return min(
        losses.compute_log_losses(test_counts, apply_laplace_smoothing(counts, pseudocount)).sum()
        for pseudocount in losses.pseudocount * BASELINE_PSEUDOCOUNT_FACTORS
    )


def compute_weighted_mean_alpha(
    curve: ValidationCurve, effective_sample_size: float, prior_alpha: float, penalize_size: bool
) -> float:
    """Return the geometric mean of the alphas, weighted by validation loss, which has less variance than the argmin."""
    loss = VALIDATION_LOSS_WEIGHTS @ curve.losses * effective_sample_size / curve.total_weight
    log_alphas = np.log(curve.ccp_alphas)
    loss = _smooth_losses(loss)
    size_penalty = SIZE_PENALTY * loss.min() if penalize_size else 0.0
    scores = (loss + size_penalty * np.log(curve.leaf_counts)) / ALPHA_SOFTMAX_TEMPERATURE
    scores += (log_alphas - np.log(ALPHA_PRIOR_RATIO * prior_alpha)) ** 2 / (2 * ALPHA_PRIOR_VARIANCE)
    weights = np.exp(scores.min() - scores)
    return float(np.exp(weights @ log_alphas / weights.sum()))


def _smooth_losses(losses: np.ndarray) -> np.ndarray:
    """Convolve ``losses`` with a Gaussian kernel. They are constant beyond both ends of the grid of alphas."""
    width = ALPHA_KERNEL_WIDTH * GRID_STEPS_PER_DOUBLING / np.log(2)
    radius = round(3 * width)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / width) ** 2)
    return np.convolve(np.pad(losses, radius, "edge"), kernel / kernel.sum(), "valid")


def estimate_loss_and_leaf_count(curve: ValidationCurve, ccp_alpha: float, max_leaves: float) -> tuple[float, float]:
    """Return the smoothed validation loss and the leaf count at ``ccp_alpha``, raised to satisfy ``max_leaves``."""
    oversized_count = int(np.count_nonzero(curve.leaf_counts > max_leaves))
    index = min(max(int(np.searchsorted(curve.ccp_alphas, ccp_alpha)), oversized_count), len(curve.ccp_alphas) - 1)
    nearby_losses = VALIDATION_LOSS_WEIGHTS @ curve.losses[:, max(index - 2, 0) : index + 3]
    return float(nearby_losses.mean()), float(curve.leaf_counts[index])


def find_min_error_alpha(curve: ValidationCurve) -> float:
    """Return the largest alpha with the fewest validation errors, as in CART (Breiman et al., 1984)."""
    errors = curve.losses[0]
    return float(curve.ccp_alphas[np.flatnonzero(errors <= errors.min() + 1e-9)[-1]])


def select_shrinkage(
    fold_trees: Sequence[FoldTree], compute_risks: RiskFunction, losses: NodeLosses, ccp_alpha: float
) -> float:
    """Return the hierarchical shrinkage for trees pruned at ``ccp_alpha``: a geometric mean weighted by loss."""
    scores = np.log(SHRINKAGE_GRID / DEFAULT_SHRINKAGE) ** 2 / 4  # A log-normal prior around the default.
    for tree, terminal_counts in fold_trees:
        alphas = compute_effective_alphas(tree, apply_blockwise(compute_risks, tree.counts))
        pruned, original_indices = compact_tree_with_indices(tree, alphas <= ccp_alpha)
        pruned = pruned.to_dense()
        node_counts = densify_counts(sum_subtrees(tree.nodes, terminal_counts)[original_indices])
        test_counts = np.where(pruned.is_leaf[:, None], node_counts, densify_counts(terminal_counts[original_indices]))
        for index, shrinkage in enumerate(SHRINKAGE_GRID):
            probabilities = apply_hierarchical_shrinkage(pruned, pruned.counts * losses.class_weights, shrinkage)
            node_losses = losses.compute_validation_losses(pruned.counts, test_counts, probabilities)
            scores[index] += VALIDATION_LOSS_WEIGHTS @ node_losses.sum(axis=1)
    weights = np.exp(scores.min() - scores)
    return float(np.exp(weights @ np.log(SHRINKAGE_GRID) / weights.sum()))

"""Estimation of each node's class rates on new rows, corrected for the selection of the splits.

A split is chosen because it separates the training classes best, so its children's training rates differ by more than
their true rates do. The correction needs only the tree and the schema, and so applies to any saved model.
"""

import numpy as np

from treelearn.data.schema import Schema
from treelearn.histogram.information import compute_entropy
from treelearn.model.probabilities import (
    PARENT_PSEUDOCOUNT,
    apply_laplace_smoothing,
    compute_wilson_interval,
    find_common_classes,
)
from treelearn.model.tree import CATEGORICAL_SPLIT, ORDINAL_SPLIT, Tree

MAX_EFFECTIVE_THRESHOLDS = 100  # Adjacent thresholds give correlated tests, so more of them add little selection bias.


def compute_split_gains(tree: Tree, counts: np.ndarray) -> np.ndarray:
    """Return each node's information gain in bits, on the `counts` of its children; NaN if they have no rows."""
    parents, child_counts = tree.parents[1:], counts[1:]
    # The children's sum is less than the node's own count where rows terminate at an internal node.
    split_counts = np.column_stack([np.bincount(parents, column, len(counts)) for column in child_counts.T])
    child_entropies = np.bincount(parents, child_counts.sum(axis=1) * compute_entropy(child_counts), len(counts))
    with np.errstate(invalid="ignore"):
        return (compute_entropy(split_counts) - child_entropies / split_counts.sum(axis=1)).clip(0)


def estimate_null_statistics(tree: Tree, schema: Schema, sample_sizes: np.ndarray) -> np.ndarray:
    """Approximate the G statistic that each node's split search would reach if the class were independent of X.

    The maximum of m independent chi-square statistics exceeds their degrees of freedom by about 2 ln m. That applies
    to the choice of a column. The candidate splits of one column are correlated, and count half as much.
    """
    nodes, features = tree.nodes, schema.features
    branch_counts = nodes["n_children"].clip(2)
    category_counts = np.array([len(feature.categories) for feature in features])[nodes["column"]]
    term_counts = np.array([len(f.linear_combination.terms) if f.linear_combination else 1 for f in features])
    term_counts = term_counts[nodes["column"]]
    value_counts = np.where(nodes["split_type"] == ORDINAL_SPLIT, category_counts, sample_sizes)
    log_candidate_counts = np.where(
        nodes["split_type"] == CATEGORICAL_SPLIT,
        (nodes["n_split_values"] - branch_counts).clip(0) * np.log(branch_counts),
        nodes["n_split_values"] * np.log((value_counts - 1).clip(1, MAX_EFFECTIVE_THRESHOLDS)),
    )
    degrees_of_freedom = (np.count_nonzero(tree.counts, axis=1) - 1).clip(1) * (branch_counts + term_counts - 2)
    return np.asarray(degrees_of_freedom + 2 * term_counts * np.log(len(schema.columns)) + log_candidate_counts)


def _estimate_retained_fractions(statistics: np.ndarray, null_statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the fraction of each split's effect that holds on new rows, and the probability that the split is real."""
    ratios = (statistics / null_statistics).clip(1e-12)
    real_probabilities = (1 + np.tanh((statistics - null_statistics) / 4)) / 2  # The logistic, without overflow.
    return real_probabilities * (1 + np.expm1(-ratios) / ratios), real_probabilities


def _estimate_multiclass_fractions(
    tree: Tree, statistics: np.ndarray, null_statistics: np.ndarray, sample_size: float
) -> np.ndarray:
    """Return the retained fractions for more than two classes, which depend on the evidence of the full tree.

    Paths are long and deep nodes have few rows per class, so the losses accumulate on real splits. The lenient estimate
    therefore moves toward 1. On noise, however, a search gains more the wider the chi-square distribution is, which the
    strict estimate allows for. It has no weight if half of the splits, or of the root's entropy, remain under it.
    """
    max_statistic = 2 * np.log(2) * sample_size * compute_entropy(tree.counts[:1])[0]
    lenient, real_probabilities = _estimate_retained_fractions(statistics, null_statistics)
    lenient += (lenient @ statistics / max_statistic) * real_probabilities[~tree.is_leaf].mean() * (1 - lenient)
    degrees_of_freedom = (np.count_nonzero(tree.counts, axis=1) - 1).clip(1) * (tree.nodes["n_children"].clip(2) - 1)
    spreads = np.sqrt(2 * (degrees_of_freedom - 1) * (null_statistics - degrees_of_freedom))
    strict, real_probabilities = _estimate_retained_fractions(statistics, null_statistics + spreads)
    lenient_weight = min(2 * max(strict @ statistics / max_statistic, real_probabilities[~tree.is_leaf].mean()), 1)
    return np.asarray(strict + lenient_weight * (lenient - strict))


def estimate_expected_rates(
    tree: Tree, schema: Schema, weight_per_observation: float, has_selection_bias: bool
) -> np.ndarray:
    """Return the class rates to expect on new rows, of shape (n_nodes, n_classes).

    From the root down, a child keeps only a fraction of its observed difference from its parent. For a split with the
    statistic G, whose search reaches G0 on noise, the fraction is the product of:

    - the probability that the split is real, at log odds of (G - G0) / 2;
    - 1 - (1 - exp(-u)) / u, with u = G / G0: the James-Stein factor 1 - 1 / u, smoothed so that it stays positive.

    If not `has_selection_bias`, the counts are of rows that did not select the splits, and the fraction is 1.
    """
    sample_sizes = tree.counts.sum(axis=1) / weight_per_observation
    retained_fractions = np.ones(len(sample_sizes))
    if has_selection_bias:
        statistics = 2 * np.log(2) * sample_sizes * np.nan_to_num(compute_split_gains(tree, tree.counts))
        null_statistics = estimate_null_statistics(tree, schema, sample_sizes)
        if tree.n_leaves > 1 and find_common_classes(tree.counts[0], weight_per_observation).sum() > 2:
            retained_fractions = _estimate_multiclass_fractions(tree, statistics, null_statistics, sample_sizes[0])
        else:
            retained_fractions, _ = _estimate_retained_fractions(statistics, null_statistics)
    rates = apply_laplace_smoothing(tree.counts, 0)
    parents = tree.parents
    changes = retained_fractions[parents, None] * (rates - rates[parents])
    expected_rates = rates.copy()
    for level in tree.levels[1:]:
        parent_rates = expected_rates[parents[level]]
        shrunk_rates = (parent_rates + changes[level]).clip(0)
        pooled = sample_sizes[level, None] * shrunk_rates + PARENT_PSEUDOCOUNT * parent_rates
        expected_rates[level] = pooled / pooled.sum(axis=1, keepdims=True)
    return expected_rates


def compute_rate_interval(
    rates: np.ndarray, expected_rates: np.ndarray, sample_sizes: np.ndarray, level: float = 0.95
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of an interval for the rate on new rows; NaN where `sample_sizes` is 0.

    It spans Wilson's intervals around the observed and the expected rate, because the size of the selection bias is
    itself uncertain. Where the two rates are equal, it is Wilson's interval.
    """
    lower, _ = compute_wilson_interval(np.minimum(rates, expected_rates) * sample_sizes, sample_sizes, level)
    _, upper = compute_wilson_interval(np.maximum(rates, expected_rates) * sample_sizes, sample_sizes, level)
    return lower, upper

"""A lookahead check that rejects oblique splits whose advantage disappears after a few levels.

If the true rule is "a > 1 and b > 2", a split on a + b gains more than one on a or b, but worsens the splits below it.
"""

import numpy as np

from treelearn.histogram.reductions import sum_counts
from treelearn.runtime.jit import i64, jit_kernel
from treelearn.training.oblique.sample import (
    MAX_SAMPLE_BINS,
    NodeSample,
    compute_weighted_entropy,
    evaluate_coefficients,
    evaluate_projections,
    scan_sample_histogram,
)
from treelearn.training.oblique.search import GAIN_TIE_TOLERANCE, count_terms

MAX_LOOKAHEAD_DEPTH = 3


@jit_kernel
def compute_lookahead_advantage(sample: NodeSample, coefficients: np.ndarray) -> float:
    """Return how many more bits a shallow tree gains with ``sample.projections`` than with its terms alone."""
    n_terms = count_terms(coefficients)
    codes = np.empty((1 + n_terms, len(sample.rows)), np.uint32)  # The bins of the combination, then of each term.
    unit_vector = np.zeros(len(coefficients))
    feature = 0
    for term in range(-1, len(coefficients)):
        if term < 0 or coefficients[term]:
            if term < 0:
                evaluate_projections(sample)
            else:
                unit_vector[term] = 1.0
                evaluate_coefficients(sample, unit_vector)
                unit_vector[term] = 0.0
            for i in range(len(sample.rows)):
                codes[feature, i] = sample.bins[i]
            feature += 1
    depth = min(n_terms, MAX_LOOKAHEAD_DEPTH)
    return _compute_greedy_tree_gain(sample, codes, depth) - _compute_greedy_tree_gain(sample, codes[1:], depth)


@jit_kernel
def _compute_greedy_tree_gain(sample: NodeSample, codes: np.ndarray, depth: int) -> float:
    """Return the total gain of a greedy tree of ``depth`` levels on the features x rows matrix ``codes``."""
    n_classes = len(sample.totals)
    row_nodes = np.zeros(len(sample.rows), np.uint32)
    totals = np.empty(n_classes)
    total_gain = 0.0
    for level in range(depth):
        n_nodes = 1 << level
        gains = np.zeros(n_nodes)
        splits = np.zeros((n_nodes, 3), np.int64)  # Feature, last left bin, and whether missing values go left.
        for feature in range(len(codes)):
            histograms = np.zeros((n_nodes, MAX_SAMPLE_BINS + 1, n_classes))
            for i in range(len(row_nodes)):
                histograms[row_nodes[i], codes[feature, i], sample.classes[i]] += sample.weights[i]
            for node in range(n_nodes):
                for k in range(n_classes):
                    totals[k] = 0.0
                    for code in range(MAX_SAMPLE_BINS + 1):
                        totals[k] += histograms[node, code, k]
                impurity, last_left, missing_left = scan_sample_histogram(histograms[node], totals, sample.left_counts)
                gain = compute_weighted_entropy(totals) - impurity
                if gain > gains[node] + GAIN_TIE_TOLERANCE:
                    gains[node] = gain
                    splits[node, 0], splits[node, 1], splits[node, 2] = feature, last_left, missing_left
        total_gain += sum_counts(gains)
        for i in range(len(row_nodes)):
            split = splits[row_nodes[i]]
            code = i64(codes[split[0], i])
            row_nodes[i] = 2 * row_nodes[i] + (code > split[1] if code else not split[2])
    return total_gain

"""The search for the terms and coefficients of a linear combination, on a node's sample.

Stepwise linear discriminant analysis (Fisher, 1936) generates candidates from several initial terms. Local search
then improves the best candidate while its gain increases.
"""

import numpy as np

from treelearn.histogram.reductions import find_argmax, sum_counts
from treelearn.runtime.jit import i64, jit_internal, jit_kernel, jit_reassociate
from treelearn.training.constants import MIN_REFINEMENT_GAIN_BITS, N_DISCRIMINANT_STARTS
from treelearn.training.oblique.sample import NodeSample, ProjectionSplit, compute_dot, evaluate_coefficients

BANDWIDTH = 0.5  # Of the weights that select rows near a threshold, as a fraction of the projections' spread.
# A later term must be better by this factor, so that all nodes choose the first of two equivalent features.
MIN_IMPROVEMENT_RATIO = 1.02
MIN_RESIDUAL_VARIANCE = 1e-12  # A term with less residual variance is collinear with the selected terms.
GAIN_TIE_TOLERANCE = 1e-6  # Prevents rounding errors from deciding between equally good combinations.


@jit_internal
def compute_penalty_bits(sample: NodeSample, coefficients: np.ndarray, bits_per_term: float) -> float:
    """Return the description length of the combination with these ``coefficients``. The first term is free."""
    bits = -bits_per_term
    for term in range(len(coefficients)):
        bits += bits_per_term + sample.subset_bits[term] if coefficients[term] else 0.0
    return bits


@jit_internal
def compute_penalized_gain(sample: NodeSample, coefficients: np.ndarray, bits_per_term: float) -> float:
    """Return the gain of a combination minus its description length."""
    return evaluate_coefficients(sample, coefficients).gain - compute_penalty_bits(sample, coefficients, bits_per_term)


@jit_internal
def count_terms(coefficients: np.ndarray) -> int:
    """Return the number of nonzero coefficients."""
    n_terms = 0
    for coefficient in coefficients:
        n_terms += coefficient != 0
    return n_terms


@jit_internal
def copy_vector(destination: np.ndarray, source: np.ndarray) -> None:
    """Copy ``source`` to ``destination``. This loop compiles much faster than a slice assignment."""
    for i in range(len(source)):
        destination[i] = source[i]


@jit_kernel
def find_best_coefficients(
    sample: NodeSample, best_feature: int, max_terms: int, bits_per_term: float, out: np.ndarray
) -> float:
    """Store the best coefficients in ``out``, and return their penalized gain. ``best_feature`` is tried first."""
    n_terms, n_classes = len(out), len(sample.totals)
    weight = sum_counts(sample.totals)
    class_means = np.zeros((n_terms, n_classes))  # Scaled so that their squares sum to the between-class variance.
    priorities = np.zeros(n_terms)
    for term in range(n_terms):
        means, z_scores = class_means[term], sample.z_scores[term]
        for i in range(len(z_scores)):
            means[sample.classes[i]] += sample.weights[i] * z_scores[i]
        for k in range(n_classes):
            means[k] = means[k] / np.sqrt(sample.totals[k] * weight) if sample.totals[k] else 0.0
        priorities[term] = np.rint(compute_dot(means, means) * 1e9) + 2e9 * (sample.features[term] == best_feature)

    best_gain = -np.inf
    candidates = np.empty((max_terms, n_terms))
    axis_aligned = np.zeros(n_terms)
    axis_aligned[find_argmax(priorities)] = 1.0
    for _ in range(min(N_DISCRIMINANT_STARTS, n_terms)):
        initial_term = find_argmax(priorities)
        priorities[initial_term] = -1.0
        for i in range(1, _fit_stepwise_discriminants(sample, class_means, initial_term, candidates)):
            gain = compute_penalized_gain(sample, candidates[i], bits_per_term)
            if gain > best_gain + GAIN_TIE_TOLERANCE:
                best_gain = gain
                copy_vector(out, candidates[i])

    scratch = np.empty((3, len(sample.rows)))
    if best_gain > -np.inf:
        best_gain = _add_terms_greedily(sample, out, max_terms, bits_per_term, scratch)
    gain = _add_terms_greedily(sample, axis_aligned, max_terms, bits_per_term, scratch)
    if gain > best_gain + GAIN_TIE_TOLERANCE and count_terms(axis_aligned) > 1:
        best_gain = gain
        copy_vector(out, axis_aligned)
    return best_gain


@jit_kernel
def _fit_stepwise_discriminants(sample: NodeSample, class_means: np.ndarray, initial_term: int, out: np.ndarray) -> int:
    """Select terms by forward selection, and store the discriminant of the first n + 1 terms in ``out[n]``.

    Each selected term is projected out of the others, as in a Cholesky factorization. Return the number selected.
    """
    max_terms, n_terms = out.shape
    n_classes = class_means.shape[1]
    residual_means, residual_variances = class_means.copy(), np.ones(n_terms)
    weighted_scores = np.empty(len(sample.rows))
    cholesky, whitened_means = np.zeros((n_terms, max_terms)), np.zeros((max_terms, n_classes))
    selected, solution = np.zeros(max_terms, np.int64), np.zeros(max_terms)
    contrast = residual_means[initial_term].copy()
    term = initial_term
    for step in range(max_terms):
        selected[step] = term
        cholesky[term, step] = np.sqrt(residual_variances[term])
        for k in range(n_classes):
            whitened_means[step, k] = residual_means[term, k] / cholesky[term, step]
        for _ in range(3):  # Power iteration for the class contrast that the selected terms separate best.
            norm = np.sqrt(compute_dot(contrast, contrast))
            for i in range(step + 1):
                solution[i] = compute_dot(whitened_means[i], contrast) / norm
            for k in range(n_classes):
                contrast[k] = 0.0
                for i in range(step + 1):
                    contrast[k] += solution[i] * whitened_means[i, k]
        for other in range(n_terms):
            out[step, other] = 0.0
        for i in range(step, -1, -1):  # Back substitution.
            for j in range(i + 1, step + 1):
                solution[i] -= cholesky[selected[j], i] * solution[j]
            solution[i] /= cholesky[selected[i], i]
            out[step, selected[i]] = solution[i] / sample.stds[selected[i]]
        if step + 1 == max_terms:
            break

        inverse_weight = 1 / sum_counts(sample.totals)
        residual_variances[term] = 0.0
        for i in range(len(weighted_scores)):
            weighted_scores[i] = sample.weights[i] * sample.z_scores[term, i] * inverse_weight
        best_term, best_separation = -1, 0.0
        for other in range(n_terms):
            if residual_variances[other] > MIN_RESIDUAL_VARIANCE:
                covariance = compute_dot(weighted_scores, sample.z_scores[other])
                covariance -= compute_dot(cholesky[other, :step], cholesky[term, :step])
                cholesky[other, step] = covariance / cholesky[term, step]
                residual_variances[other] -= cholesky[other, step] ** 2
                for k in range(n_classes):
                    residual_means[other, k] -= cholesky[other, step] * whitened_means[step, k]
                if residual_variances[other] > MIN_RESIDUAL_VARIANCE:
                    separation = compute_dot(residual_means[other], contrast) ** 2 / residual_variances[other]
                    if separation > best_separation * MIN_IMPROVEMENT_RATIO + 1e-18:
                        best_term, best_separation = other, separation
        if best_term < 0:
            return step + 1
        term = best_term
    return max_terms


@jit_internal
def _add_terms_greedily(
    sample: NodeSample, coefficients: np.ndarray, max_terms: int, bits_per_term: float, scratch: np.ndarray
) -> float:
    """Add terms to ``coefficients`` while each gains more than half its penalty. Return the penalized gain."""
    split = evaluate_coefficients(sample, coefficients)
    while count_terms(coefficients) < max_terms and split.spread > 0:
        term, sign = _find_steepest_term(sample, coefficients, split, scratch)
        if term < 0:
            break
        step = sign * split.spread / sample.stds[term]
        best_coefficient, best_gain = 0.0, split.gain
        for step_fraction in (0.25, 0.5, 1.0):
            coefficients[term] = step_fraction * step
            gain = evaluate_coefficients(sample, coefficients).gain
            if gain > best_gain + GAIN_TIE_TOLERANCE:
                best_coefficient, best_gain = coefficients[term], gain
        min_improvement = (bits_per_term + sample.subset_bits[term]) / 2
        coefficients[term] = best_coefficient if best_gain - split.gain > min_improvement else 0.0
        if not coefficients[term]:
            break
        split = evaluate_coefficients(sample, coefficients)
    return split.gain - compute_penalty_bits(sample, coefficients, bits_per_term)


@jit_internal
def _find_steepest_term(
    sample: NodeSample, coefficients: np.ndarray, split: ProjectionSplit, scratch: np.ndarray
) -> tuple[int, float]:
    """Return the unused term that best predicts the correct side of rows near ``split`` (or -1), and its sign.

    ``split`` must be the most recently evaluated one. This is a locally weighted regression on each term.
    """
    local_weights, offsets, residuals = scratch[0], scratch[1], scratch[2]
    left_counts = log_ratios = sample.left_counts  # Overwritten with log(P(class | right) / P(class | left)).
    left_weight, weight = sum_counts(left_counts), sum_counts(sample.totals)
    for k in range(len(left_counts)):
        prior = sample.totals[k] / weight + 1e-9
        right_probability = (sample.totals[k] - left_counts[k] + prior) / (weight - left_weight + 1)
        log_ratios[k] = np.log(right_probability * (left_weight + 1) / (left_counts[k] + prior))
    for i in range(len(offsets)):
        offset = (sample.projections[i] - split.threshold) / (BANDWIDTH * split.spread)
        is_finite = abs(offset) < np.inf
        offsets[i] = offset if is_finite else 0.0
        local_weights[i] = sample.weights[i] / (1 + offset**2) ** 2 if is_finite else 0.0
        residuals[i] = log_ratios[sample.classes[i]]
    weight_sum = sum_counts(local_weights)
    mean_offset = compute_dot(local_weights, offsets) / weight_sum
    mean_residual = compute_dot(local_weights, residuals) / weight_sum
    variance = covariance = 0.0
    for i in range(len(offsets)):
        offsets[i] -= mean_offset
        variance += local_weights[i] * offsets[i] ** 2
        covariance += local_weights[i] * offsets[i] * residuals[i]
    for i in range(len(offsets)):  # Regress out the current combination.
        residuals[i] = local_weights[i] * (residuals[i] - mean_residual - offsets[i] * covariance / variance)
        offsets[i] *= local_weights[i] / np.sqrt(variance)

    best_term, best_score, sign = i64(-1), 1e-12, 0.0
    for term in range(len(coefficients)):
        if not coefficients[term]:
            gradient, variance = _compute_gradient(sample.z_scores[term], local_weights, offsets, residuals, weight_sum)
            if variance > 1e-6 * weight_sum and gradient**2 / variance > best_score * MIN_IMPROVEMENT_RATIO:
                best_term, best_score, sign = term, gradient**2 / variance, np.sign(gradient)
    return best_term, sign


@jit_reassociate
def _compute_gradient(
    z_scores: np.ndarray, weights: np.ndarray, offsets: np.ndarray, residuals: np.ndarray, weight_sum: float
) -> tuple[float, float]:
    """Return a term's dot product with ``residuals``, and its sum of squares that ``offsets`` does not explain."""
    gradient = score_sum = square_sum = explained = 0.0
    for i in range(len(z_scores)):
        gradient, explained = gradient + residuals[i] * z_scores[i], explained + offsets[i] * z_scores[i]
        score_sum, square_sum = score_sum + weights[i] * z_scores[i], square_sum + weights[i] * z_scores[i] ** 2
    return gradient, square_sum - score_sum**2 / weight_sum - explained**2


@jit_internal
def refine_coefficients(sample: NodeSample, coefficients: np.ndarray) -> None:
    """Run a coordinate search with shrinking multiplicative steps that each gain over `MIN_REFINEMENT_GAIN_BITS`."""
    best_gain = evaluate_coefficients(sample, coefficients).gain
    factor = 2.0
    for _ in range(5):
        initial_gain = best_gain
        n_terms = count_terms(coefficients)
        n_remaining = n_terms if n_terms > 2 else 1  # Two terms have only one degree of freedom.
        for term in range(len(coefficients)):
            if not (coefficients[term] and n_remaining):
                continue
            n_remaining -= 1
            for step in (factor, 1 / factor):
                initial_coefficient = coefficients[term]
                for _ in range(3):
                    previous_coefficient = coefficients[term]
                    coefficients[term] *= step
                    gain = evaluate_coefficients(sample, coefficients).gain
                    if gain <= best_gain + MIN_REFINEMENT_GAIN_BITS:
                        coefficients[term] = previous_coefficient
                        break
                    best_gain = gain
                if coefficients[term] != initial_coefficient:
                    break
        if best_gain == initial_gain and factor < 1.5:
            break
        factor = np.sqrt(factor)

"""Choosing a node's linear combination, rounding its coefficients, and binning it as the grower's last feature."""

import numpy as np

from treelearn.data.feature_matrix import read_value
from treelearn.data.linear_combinations import (
    FIRST_TERM,
    IS_RATIO,
    N_TERMS,
    SCALE,
    SIGNIFICANT_COMBINATION_DIGITS,
    evaluate_combination,
)
from treelearn.data.weights import get_weight
from treelearn.histogram.binning import MAX_BINS
from treelearn.histogram.reductions import sum_counts
from treelearn.histogram.thresholds import round_to_decimals
from treelearn.runtime.jit import i64, jit_internal, jit_kernel
from treelearn.training.constants import (
    MIN_OBLIQUE_GAIN_RATIO,
    REUSE_BONUS_BITS,
    SINGLE_DIGIT_BONUS_BITS,
    UNIT_COEFFICIENT_BONUS_BITS,
)
from treelearn.training.grower.workspace import MAX_INHERITED, ObliqueRequest, ObliqueWorkspace
from treelearn.training.oblique.lookahead import compute_lookahead_advantage
from treelearn.training.oblique.sample import (
    NodeSample,
    ProjectionSplit,
    compute_softsign_bin,
    compute_softsign_edge,
    draw_sample,
    evaluate_projections,
)
from treelearn.training.oblique.search import (
    GAIN_TIE_TOLERANCE,
    compute_penalized_gain,
    compute_penalty_bits,
    copy_vector,
    find_best_coefficients,
    refine_coefficients,
)

MIN_GAIN_RATIO_TO_REFINE = 0.8  # Refinement rarely helps a combination below this fraction of the best other gain.


@jit_kernel
def propose_oblique_feature(workspace: ObliqueWorkspace, node: ObliqueRequest) -> bool:
    """Bin the node's best inherited or new combination. Return False if none may beat the best axis-aligned split."""
    should_search = sum_counts(node.counts) >= workspace.min_search_weight
    if not should_search and node.ancestor_slot < 0:
        return False
    sample = draw_sample(workspace, node, should_search)
    combination = workspace.combinations[node.slot]
    workspace.ancestor_slots[node.slot] = node.ancestor_slot
    workspace.feature_configs[-1].oblique_bits = 0.0
    inherited_gain = _select_inherited(workspace, sample, node.ancestor_slot, combination)
    axis_aligned_gain = node.best_gain * sample.fraction
    has_proposal = inherited_gain > axis_aligned_gain

    coefficients, candidate = np.zeros(len(sample.features)), np.zeros(len(combination))
    max_terms = (len(combination) - FIRST_TERM) // 3
    if len(coefficients) > 1 and (
        find_best_coefficients(sample, node.best_feature, max_terms, workspace.bits_per_term, coefficients)
        > MIN_GAIN_RATIO_TO_REFINE * max(inherited_gain, axis_aligned_gain)
    ):
        refine_coefficients(sample, coefficients)
        penalty = _pack_simplest_form(sample, coefficients, workspace.bits_per_term, candidate)
        gain = _evaluate_combination(workspace, sample, candidate).gain
        if (
            candidate[N_TERMS] > 1
            and gain - penalty > inherited_gain + GAIN_TIE_TOLERANCE
            and gain - penalty * sample.fraction > MIN_OBLIQUE_GAIN_RATIO * axis_aligned_gain + GAIN_TIE_TOLERANCE
            and compute_lookahead_advantage(sample, coefficients) > -penalty
        ):
            workspace.feature_configs[-1].oblique_bits = penalty
            has_proposal = True
            copy_vector(combination, candidate)
    return has_proposal and _bin_combination(workspace, node, _evaluate_combination(workspace, sample, combination))


@jit_internal
def _select_inherited(workspace: ObliqueWorkspace, sample: NodeSample, slot: int, out: np.ndarray) -> float:
    """Copy the best inherited combination, from ``slot`` up, to ``out``. Return its gain plus the reuse bonus."""
    best_gain = -np.inf
    for _ in range(MAX_INHERITED):
        if slot >= 0:
            gain = _evaluate_combination(workspace, sample, workspace.combinations[slot]).gain + REUSE_BONUS_BITS
            if gain > best_gain + GAIN_TIE_TOLERANCE:
                best_gain = gain
                copy_vector(out, workspace.combinations[slot])
            slot = workspace.ancestor_slots[slot]
    return best_gain


@jit_internal
def _pack_simplest_form(sample: NodeSample, coefficients: np.ndarray, bits_per_term: float, out: np.ndarray) -> float:
    """Pack the rounded combination into ``out``, or a ratio of two terms if it scores as well. Return the penalty."""
    leading_term, linear_score = _round_coefficients(sample, coefficients, bits_per_term)
    numerator, denominator, ratio_gain = _find_best_ratio(sample, coefficients)
    has_unit_coefficients = True
    for coefficient in coefficients:
        has_unit_coefficients &= coefficient == 0 or abs(coefficient) == 1
    if (
        ratio_gain
        - bits_per_term
        + (-UNIT_COEFFICIENT_BONUS_BITS if has_unit_coefficients else UNIT_COEFFICIENT_BONUS_BITS)
        > linear_score
    ):
        _pack_ratio(sample, numerator, denominator, out)
        return bits_per_term
    _pack_linear_combination(sample, coefficients, leading_term, out)
    return compute_penalty_bits(sample, coefficients, bits_per_term)


@jit_internal
def _evaluate_combination(workspace: ObliqueWorkspace, sample: NodeSample, combination: np.ndarray) -> ProjectionSplit:
    for i in range(len(sample.rows)):
        sample.projections[i] = evaluate_combination(
            workspace.addresses, i64(combination.ctypes.data), i64(sample.rows[i])
        )
    return evaluate_projections(sample)


@jit_internal
def _round_coefficients(sample: NodeSample, coefficients: np.ndarray, bits_per_term: float) -> tuple[int, float]:
    """Scale a dominant numeric term's coefficient to 1, and round the others to 0, ±1, or one or two digits.

    Return the index of that term, and the penalized gain.
    """
    leading_term, max_magnitude = 0, 0.0
    for term in range(len(coefficients)):  # Earlier features are preferred, so that a − b never appears as b − a.
        magnitude = abs(coefficients[term]) * sample.stds[term] * (1e-9 if sample.category_masks[term] else 1.0)
        if magnitude > 3 * max_magnitude:
            leading_term, max_magnitude = term, magnitude
    leading_coefficient = coefficients[leading_term]
    final_gain = -np.inf
    for term in range(len(coefficients)):
        coefficients[term] /= leading_coefficient
    for term in range(len(coefficients)):
        exact = coefficients[term]
        if not exact or term == leading_term:
            continue
        decimals = -int(np.floor(np.log10(abs(exact))))
        candidates = 0.0, np.sign(exact), round_to_decimals(exact, decimals), round_to_decimals(exact, decimals + 1)
        best_coefficient, best_score = 0.0, -np.inf
        for i, bonus in enumerate((0.0, UNIT_COEFFICIENT_BONUS_BITS, SINGLE_DIGIT_BONUS_BITS, 0.0)):
            if i == 1 and not 1 / 3 < abs(exact) < 3:
                continue
            coefficients[term] = candidates[i]
            gain = compute_penalized_gain(sample, coefficients, bits_per_term)
            if gain + bonus > best_score + GAIN_TIE_TOLERANCE:
                best_coefficient, best_score, final_gain = candidates[i], gain + bonus, gain
        coefficients[term] = best_coefficient
    return leading_term, final_gain


@jit_internal
def _find_best_ratio(sample: NodeSample, coefficients: np.ndarray) -> tuple[int, int, float]:
    """Return the numerator, denominator and gain of the best ratio of two numeric terms with opposite signs."""
    best_pair, best_gain = (0, 0), -np.inf
    n_terms = len(coefficients)
    for numerator in range(n_terms):
        for denominator in range(n_terms if coefficients[numerator] and not sample.category_masks[numerator] else 0):
            if coefficients[numerator] * coefficients[denominator] >= 0 or sample.category_masks[denominator]:
                continue
            n_nonpositive_denominators = n_nonpositive_numerators = 0
            for i in range(len(sample.projections)):
                sample.projections[i] = sample.values[numerator, i] / sample.values[denominator, i]
                n_nonpositive_denominators += sample.values[denominator, i] <= 0
                n_nonpositive_numerators += sample.values[numerator, i] <= 0
            # The reciprocal was already evaluated, and it gives the same partition of the rows.
            is_redundant = numerator > denominator and not n_nonpositive_numerators
            gain = -np.inf if n_nonpositive_denominators or is_redundant else evaluate_projections(sample).gain
            if gain > best_gain + SINGLE_DIGIT_BONUS_BITS:
                best_pair, best_gain = (numerator, denominator), gain
    return best_pair[0], best_pair[1], best_gain


@jit_internal
def _pack_linear_combination(sample: NodeSample, coefficients: np.ndarray, leading_term: int, out: np.ndarray) -> None:
    out[IS_RATIO] = 0.0
    magnitude = _pack_term(sample, leading_term, 1.0, out, i64(0))
    for is_categorical in range(2):  # Numeric terms precede categorical terms.
        for term in range(len(coefficients)):
            if coefficients[term] and term != leading_term and (sample.category_masks[term] > 0) == is_categorical:
                magnitude += _pack_term(sample, term, coefficients[term], out, int(out[N_TERMS]))
    out[SCALE] = _compute_rounding_scale(magnitude)


@jit_internal
def _pack_ratio(sample: NodeSample, numerator: int, denominator: int, out: np.ndarray) -> None:
    magnitude = _pack_term(sample, numerator, 1.0, out, i64(0)) / _pack_term(sample, denominator, 1.0, out, i64(1))
    out[SCALE] = _compute_rounding_scale(magnitude)
    out[IS_RATIO] = 1.0


@jit_internal
def _pack_term(sample: NodeSample, term: int, coefficient: float, out: np.ndarray, index: int) -> float:
    """Write ``term`` as term ``index`` of the packed combination ``out``. Return its largest absolute contribution."""
    offset = FIRST_TERM + 3 * index
    out[offset], out[offset + 1], out[offset + 2] = sample.features[term], coefficient, sample.category_masks[term]
    out[N_TERMS] = index + 1
    max_value = 0.0
    for value in sample.values[term]:
        max_value = max(max_value, abs(value)) if value == value else max_value
    return abs(coefficient) * max_value


@jit_internal
def _compute_rounding_scale(magnitude: float) -> float:
    """Return the power of ten that gives ``magnitude`` `SIGNIFICANT_COMBINATION_DIGITS` integer digits."""
    scale = 1.0
    while scale * magnitude < 10.0 ** (SIGNIFICANT_COMBINATION_DIGITS - 1) and scale < 1e22:
        scale *= 10
    return scale


@jit_internal
def _bin_combination(workspace: ObliqueWorkspace, node: ObliqueRequest, split: ProjectionSplit) -> bool:
    """Bin all rows of ``node``, with the narrowest bins at ``split.threshold``. Return False if that is impossible."""
    if not split.spread > 0:
        return False
    combination, edges = workspace.combinations[node.slot], workspace.upper_edges
    feature_config = workspace.feature_configs[-1]
    first_bin = node.histogram.shape[1] - MAX_BINS - 1
    workspace.addresses[-1, 0] = i64(combination.ctypes.data)
    feature_config.has_missing_values = False
    for offset in range(FIRST_TERM, FIRST_TERM + 3 * int(combination[N_TERMS]), 3):
        feature_config.has_missing_values |= workspace.feature_configs[int(combination[offset])].has_missing_values
    for code in range(1, MAX_BINS + 1):
        edges[code] = compute_softsign_edge(code, split.threshold, split.spread, MAX_BINS)
    for label in range(len(node.histogram) if node.has_histogram else 0):
        for code in range(MAX_BINS + 1):
            node.histogram[label, first_bin + code] = 0.0
    for i in range(len(node.rows)):
        row = node.rows[i]
        value = evaluate_combination(workspace.addresses, i64(combination.ctypes.data), i64(row))
        if combination[IS_RATIO] and read_value(workspace.addresses, int(combination[FIRST_TERM + 3]), i64(row)) < 0:
            return False  # A negative denominator, absent from the sample, reverses the inequality.
        code = int(compute_softsign_bin(value, split.threshold, split.spread, MAX_BINS))
        while code > 1 and value <= edges[code - 1]:  # Correct rounding errors, so that ``code`` agrees with ``edges``.
            code -= 1
        while value > edges[code]:
            code += 1
        workspace.codes[row, 0] = code
        feature_config.has_missing_values |= code == 0
        if node.has_histogram:
            node.histogram[workspace.labels[row], first_bin + code] += get_weight(node.weights, i)
    return True

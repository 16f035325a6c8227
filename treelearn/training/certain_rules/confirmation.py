"""The tests of whether a proposed rule adds to a tree."""

from collections.abc import Iterator

import numpy as np

from treelearn.data.design_effects import compute_observation_weights
from treelearn.data.duplicates import aggregate_duplicates
from treelearn.data.weights import sum_weights
from treelearn.histogram.information import compute_information_gain
from treelearn.training.certain_rules.candidates import MIN_ERROR_FRACTIONS, RootBins, collect_root_bins
from treelearn.training.certain_rules.feature_pairs import propose_feature_pair_rules
from treelearn.training.certain_rules.residuals import Residuals
from treelearn.training.certain_rules.single_features import propose_single_feature_rules
from treelearn.training.certain_rules.thresholds import CertainRule, fit_thresholds
from treelearn.training.constants import SIGNIFICANCE_MARGIN_BITS
from treelearn.training.grower.workspace import DEFAULT_BUFFER_SIZE
from treelearn.training.in_memory_backend import InMemoryBackend

# Of a rule's evidence on all rows, this fraction must remain given the tree, which excludes the pure end of a trend.
# By the number of conditions: the tree's own splits often explain one of two.
MIN_UNEXPLAINED_FRACTIONS = {1: 0.75, 2: 0.5}


def iter_fragmented_rules(residuals: Residuals, yielded_row_sets: set[bytes]) -> Iterator[CertainRule]:
    """Yield each significant certain rule that the tree contradicts, and record its rows in ``yielded_row_sets``.

    A rule that is recorded there already is skipped.
    """
    backend = residuals.backend
    if len(backend.class_counts) * int(backend.data.bin_offsets[-1]) > DEFAULT_BUFFER_SIZE:
        return  # The histograms would be too large.
    bins = collect_root_bins(backend)
    tested_row_sets = yielded_row_sets.copy()  # Different candidates can lead to the same rule.
    for propose_rules in (propose_single_feature_rules, propose_feature_pair_rules) if len(bins.codes) else ():
        for candidate in propose_rules(residuals, bins):
            rule = fit_thresholds(residuals, candidate)
            if rule is not None and (row_set := rule.rows.tobytes()) not in tested_row_sets:
                tested_row_sets.add(row_set)
                if _is_significant(residuals, bins, rule):
                    yielded_row_sets.add(row_set)
                    yield rule


def _is_significant(residuals: Residuals, bins: RootBins, rule: CertainRule) -> bool:
    """Return whether the class of ``rule`` is significantly rarer in the rest of the leaves that its rows reach."""
    backend, n_conditions = residuals.backend, len(rule.conditions)
    weight = sum_weights(backend.dataset.weights, rule.rows)
    if weight < backend.params.settings.min_child_weight or rule.error_fraction < MIN_ERROR_FRACTIONS[n_conditions]:
        return False
    unexplained_bits = residuals.compute_unexplained_bits(rule.rows, rule.class_index)
    if unexplained_bits < MIN_UNEXPLAINED_FRACTIONS[n_conditions] * weight * residuals.class_bits[rule.class_index]:
        return False
    features = [condition.feature for condition in rule.conditions]
    description_bits = bins.description_bits[features].sum() - np.log2(n_conditions)  # Their order is arbitrary.
    if len(set(features)) < n_conditions:  # A pure interval is identified by its column and its first row.
        description_bits = np.log2(backend.rows.n_searched_columns * backend.effective_sample_size)
    weight_per_observation = _compute_observation_weight(backend, rule.rows)
    if unexplained_bits / weight_per_observation <= description_bits + n_conditions * SIGNIFICANCE_MARGIN_BITS:
        return False
    return n_conditions == 1 or _is_each_condition_significant(backend, bins, rule, weight_per_observation)


def _is_each_condition_significant(
    backend: InMemoryBackend, bins: RootBins, rule: CertainRule, weight_per_observation: float
) -> bool:
    """Test each condition among the rows of the other. Otherwise, one on noise could make almost pure rows pure."""
    weights, (first, second) = backend.dataset.weights, rule.conditions
    cells = 4 * first.is_inside + 2 * second.is_inside + (backend.data.labels == rule.class_index)
    counts = np.bincount(cells, weights if len(weights) else None, 8).reshape(2, 2, 2)
    for table, feature in ((counts[:, 1], first.feature), (counts[1], second.feature)):
        observation_count = table.sum() / weight_per_observation
        bits = min(bins.description_bits[feature], np.log2(backend.rows.n_searched_columns * observation_count))
        is_allowed = table[0].sum() >= backend.params.settings.min_child_weight
        if not is_allowed or compute_information_gain(table) * observation_count <= bits + SIGNIFICANCE_MARGIN_BITS:
            return False
    return True


def _compute_observation_weight(backend: InMemoryBackend, rows: np.ndarray) -> float:
    """Return the weight of one independent observation among ``rows``, which may be copies or have unequal weights."""
    unique_rows = aggregate_duplicates(backend.dataset, backend.rows.hashes, rows)
    labels = backend.data.labels[unique_rows.rows]
    observation_weights = compute_observation_weights(backend.duplicates, unique_rows, labels)
    return float(np.average(observation_weights, weights=unique_rows.weights))

"""The search for a rule of two conditions, in bitsets of a sample of the rows.

The conditions form *chains*, in which each one includes the previous: a feature's low values up to rising thresholds,
its high values, or a single category. Once a pair includes a row of another class, so do all wider pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from treelearn.histogram.binning import MAX_BINS
from treelearn.histogram.bitsets import count_set_bits, pack_bitsets
from treelearn.runtime.jit import jit_internal, jit_no_alloc
from treelearn.training.certain_rules.candidates import (
    HIGH_VALUES,
    LOW_VALUES,
    MIN_ERROR_FRACTIONS,
    ONE_BIN,
    CandidateCondition,
    CandidateRule,
    RootBins,
    select_highest,
)
from treelearn.training.certain_rules.residuals import Residuals
from treelearn.training.constants import SIGNIFICANCE_MARGIN_BITS

# A pair is proposed only if the tree misclassifies this many of its rows, and leaves this fraction of its evidence.
MIN_ERROR_COUNT = 2
MIN_ERROR_FRACTION = MIN_ERROR_FRACTIONS[2]
MIN_LABEL_BITS_FRACTION = 0.25
# These limit the running time.
MAX_CONDITIONS = 1024
MAX_CLASSES = 32
MAX_THRESHOLD_LOG_ODDS = 7  # The thresholds divide the rows 1:128, 1:64, and so on to 128:1.
MIN_CONDITION_ROWS = 5
BLOCK_ELEMENTS = 1 << 18  # Masks are packed in blocks of this size, which stay in the CPU cache.


class _ClassRows(NamedTuple):
    """The sample as seen from one class, and the label bits that a pair needs."""

    others: np.ndarray  # A bitset of the rows of the other classes.
    errors: np.ndarray  # A bitset of the class's misclassified rows.
    error_words: np.ndarray  # The indices of the nonzero words of ``errors``.
    label_bits: np.ndarray  # Of each row.
    min_bits: float
    min_bits_per_row: float


def propose_feature_pair_rules(residuals: Residuals, bins: RootBins) -> list[CandidateRule]:
    """Return the pure pairs of conditions with the highest product of errors and label bits."""
    backend = residuals.backend
    rows = backend.independent_rows
    labels, (is_error, label_bits) = backend.data.labels[rows], residuals.score_rows(rows)
    error_counts = np.bincount(labels[is_error])
    classes = select_highest(error_counts * (error_counts >= MIN_ERROR_COUNT), MAX_CLASSES).tolist()
    if not classes or len(conditions := _list_conditions(bins)) < 2:
        return []
    if len(conditions) > MAX_CONDITIONS:
        conditions = conditions[np.argsort(-backend.root_gains[conditions[:, 0]], kind="stable")[:MAX_CONDITIONS]]
    order = np.lexsort((labels * is_error, ~is_error))  # The errors of each class then occupy few words.
    labels, is_error, label_bits = labels[order], is_error[order], label_bits[order]
    bitsets = _build_bitsets(backend.data.codes.take(rows[order], axis=0), conditions)
    features, directions = conditions.T[:2]
    is_nested = (np.diff(features) == 0) & (np.diff(directions) == 0) & (directions[1:] != ONE_BIN)
    chain_bounds = np.flatnonzero(np.concatenate(([True], ~is_nested, [True])))

    scores = np.zeros((len(classes), len(chain_bounds) - 1))
    pairs = np.zeros((*scores.shape, 2), np.int64)
    for rank, class_index in enumerate(classes):
        errors = pack_bitsets((labels == class_index) & is_error)
        class_rows = _ClassRows(
            others=pack_bitsets(labels != class_index),
            errors=errors,
            error_words=np.flatnonzero(errors),
            label_bits=label_bits,
            min_bits=math.log2(math.comb(len(conditions), 2)) + SIGNIFICANCE_MARGIN_BITS,
            min_bits_per_row=MIN_LABEL_BITS_FRACTION * float(residuals.class_bits[class_index]),
        )
        _find_best_pairs(bitsets, chain_bounds, class_rows, scores[rank], pairs[rank])
    return [
        CandidateRule(
            class_index=classes[rank],
            conditions=tuple(map(CandidateCondition._make, conditions[pairs[rank, chain]].tolist())),
        )
        for rank, chain in zip(*np.unravel_index(select_highest(scores.ravel()), scores.shape), strict=True)
    ]


def _build_bitsets(codes: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """Return the bitset of the rows of ``codes`` that meet each of ``conditions``."""
    features, (first_codes, code_counts) = conditions[:, 0], conditions.T[2:, :, None].astype(np.uint8)
    used_features, features = np.unique(features, return_inverse=True)
    codes = np.ascontiguousarray(codes.T[used_features])
    blocks = np.array_split(np.arange(len(features)), len(features) * codes.shape[1] // BLOCK_ELEMENTS + 1)
    return np.concatenate([pack_bitsets(codes[features[b]] - first_codes[b] < code_counts[b]) for b in blocks])


def _list_conditions(bins: RootBins) -> np.ndarray:
    """Return each condition's feature, direction, first code and number of codes, in the order of the chains."""
    weights = bins.counts.sum(axis=0)
    ordered_weights = weights * bins.is_ordered
    totals = np.bincount(bins.features, ordered_weights)
    weights_above = (totals.cumsum()[bins.features] - ordered_weights.cumsum()).clip(1e-9)
    weights_below = (totals[bins.features] - weights_above).clip(1e-9)
    levels = np.floor(np.log2(weights_below / weights_above)).clip(-MAX_THRESHOLD_LOG_ODDS - 1, MAX_THRESHOLD_LOG_ODDS)
    # Of the thresholds in one level, the nearest to the median is taken, which treats both ends of a feature alike.
    is_level_start = (np.diff(levels, prepend=np.inf) != 0) | (np.diff(bins.features, prepend=-1) != 0)
    is_threshold = np.where(levels < 0, np.roll(is_level_start, -1), is_level_start)
    is_threshold &= bins.is_ordered & (weights_above >= 0.5)
    condition_types = (
        (ONE_BIN, bins.codes, bins.codes, weights * ~bins.is_ordered),
        (LOW_VALUES, 1, bins.codes, weights_below * is_threshold),
        (HIGH_VALUES, bins.codes + 1, MAX_BINS, weights_above * is_threshold),
    )
    tables = []
    for direction, first_codes, last_codes, sizes in condition_types:
        columns = np.broadcast_arrays(bins.features, direction, first_codes, last_codes - first_codes + 1)
        indices = np.flatnonzero(sizes >= MIN_CONDITION_ROWS)
        tables.append(np.column_stack([column[indices] for column in columns]))
    conditions = np.concatenate(tables)
    features, directions, _, code_counts = conditions.T
    return conditions[np.lexsort((code_counts, directions, features))]


@jit_no_alloc
def _find_best_pairs(
    bitsets: np.ndarray, chain_bounds: np.ndarray, class_rows: _ClassRows, scores: np.ndarray, pairs: np.ndarray
) -> None:
    """For each chain, store the score and the conditions of its best pure pair with a later chain."""
    others, errors = class_rows.others, class_rows.errors
    error_start, error_stop = class_rows.error_words[0], class_rows.error_words[-1] + 1
    for chain in range(len(chain_bounds) - 1):
        for later_chain in range(chain + 1, len(chain_bounds) - 1):
            start, stop = chain_bounds[later_chain], chain_bounds[later_chain + 1]
            for first in range(chain_bounds[chain], chain_bounds[chain + 1]):
                has_errors = False
                for second in range(start, stop):
                    if not _has_common_row(bitsets, first, second, errors, error_start, error_stop):
                        continue
                    if _has_common_row(bitsets, first, second, others, 0, len(others)):
                        stop = second
                        break
                    has_errors = True
                score = _score_pair(bitsets[first], bitsets[stop - 1], class_rows) if has_errors else 0.0
                if score > scores[chain]:
                    scores[chain], pairs[chain, 0], pairs[chain, 1] = score, first, stop - 1


@jit_internal
def _has_common_row(bitsets: np.ndarray, first: int, second: int, rows: np.ndarray, start: int, stop: int) -> bool:
    """Return whether the words from ``start`` to ``stop`` of ``rows`` have a row that meets both conditions."""
    while start < stop and not bitsets[first, start] & bitsets[second, start] & rows[start]:
        start += 1
    return start < stop


@jit_internal
def _score_pair(first_rows: np.ndarray, second_rows: np.ndarray, class_rows: _ClassRows) -> float:
    """Return the product of the errors and the label bits of the common rows, or 0 if either is too low."""
    errors, label_bits = class_rows.errors, class_rows.label_bits
    row_count = error_count = 0
    for index in range(len(errors)):
        row_count += count_set_bits(first_rows[index] & second_rows[index])
        error_count += count_set_bits(first_rows[index] & second_rows[index] & errors[index])
    if error_count < max(MIN_ERROR_COUNT, MIN_ERROR_FRACTION * row_count):
        return 0.0
    bits = 0.0
    for index in range(len(errors)):
        word = first_rows[index] & second_rows[index]
        while word:
            bits += label_bits[64 * index + count_set_bits(~word & (word - np.uint64(1)))]  # The lowest set bit.
            word &= word - np.uint64(1)
    return error_count * bits if bits > max(class_rows.min_bits, class_rows.min_bits_per_row * row_count) else 0.0

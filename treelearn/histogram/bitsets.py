"""Row sets stored as bitsets of uint64 words, and the kernels that evaluate rules on them.

If the rows are sorted by leaf, the first few conditions of a rule clear most words, and the loops exit early.
"""

from typing import NamedTuple

import numpy as np

from treelearn.runtime.jit import jit_internal, jit_no_alloc


class BitsetWeights(NamedTuple):
    """Row weights with few distinct values: every row in ``bitsets[k]`` has the weight ``weights[k]``."""

    bitsets: np.ndarray
    weights: np.ndarray


def pack_bitsets(masks: np.ndarray) -> np.ndarray:
    """Pack Boolean masks into uint64 words along the last axis."""
    n_rows = masks.shape[-1]
    buffer = np.zeros((*masks.shape[:-1], -(-n_rows // 64) * 8), np.uint8)
    buffer[..., : -(-n_rows // 8)] = np.packbits(masks, axis=-1, bitorder="little")
    return buffer.view(np.uint64)


@jit_internal
def count_set_bits(word: np.uint64) -> int:
    """Return the number of rows in one word of a bitset."""
    n_bits = 0
    while word:  # LLVM compiles this loop to one population-count instruction.
        word &= word - np.uint64(1)
        n_bits += 1
    return n_bits


@jit_internal
def _sum_word_weights(word: np.uint64, word_index: int, row_weights: BitsetWeights) -> float:
    weight = 0.0
    for k in range(len(row_weights.weights)):
        weight += row_weights.weights[k] * count_set_bits(word & row_weights.bitsets[k, word_index])
    return weight


@jit_no_alloc
def sum_bitset_weights(rows: np.ndarray, row_weights: BitsetWeights) -> float:
    """Return the total weight of the rows in the bitset ``rows``."""
    weight = 0.0
    for word_index in range(len(rows)):
        if rows[word_index]:
            weight += _sum_word_weights(rows[word_index], word_index, row_weights)
    return weight


@jit_no_alloc
def intersect_bitsets(bitsets: np.ndarray, conditions: np.ndarray, candidate_rows: np.ndarray, out: np.ndarray) -> None:
    """Store in ``out`` the intersection of ``candidate_rows`` and the ``bitsets`` that ``conditions`` indexes."""
    for word_index in range(len(candidate_rows)):
        word = candidate_rows[word_index]
        for condition in conditions:
            if not word:
                break
            word &= bitsets[condition, word_index]
        out[word_index] = word


@jit_no_alloc
def accumulate_removal_costs(
    bitsets: np.ndarray,
    conditions: np.ndarray,
    candidate_rows: np.ndarray,
    rule_class_rows: np.ndarray,
    correct_without_rule: np.ndarray,
    row_weights: BitsetWeights,
    costs: np.ndarray,
) -> None:
    """Add to ``costs[i]`` the increase in weighted errors if ``conditions[i]`` is removed from a rule.

    The removal adds the ``candidate_rows`` that fail only that condition. The rule is correct on ``rule_class_rows``.
    """
    for word_index in range(len(candidate_rows)):
        fails_none, fails_one = candidate_rows[word_index], np.uint64(0)
        for condition in conditions:
            if not fails_none | fails_one:
                break
            word = bitsets[condition, word_index]
            fails_none, fails_one = fails_none & word, (fails_one & word) | (fails_none & ~word)
        for i in range(len(conditions) if fails_one else 0):
            added_rows = fails_one & ~bitsets[conditions[i], word_index]
            if added_rows:
                is_correct, was_correct = rule_class_rows[word_index], correct_without_rule[word_index]
                costs[i] += _sum_word_weights(added_rows & was_correct & ~is_correct, word_index, row_weights)
                costs[i] -= _sum_word_weights(added_rows & is_correct & ~was_correct, word_index, row_weights)
                # Ties favor covering more rows of the rule's class, which can make other rules redundant.
                costs[i] -= 1e-6 * count_set_bits(added_rows & is_correct)

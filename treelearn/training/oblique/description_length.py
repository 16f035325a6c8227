"""The description length of a linear combination, which is the MDL penalty of an oblique split."""

import numpy as np

from treelearn.data.schema import LinearCombination, Schema
from treelearn.training.constants import COEFFICIENT_BITS, SUBSET_BITS_PER_CATEGORY, TERM_PENALTY_FRACTION


def compute_bits_per_term(n_columns: int) -> float:
    """Return the penalty, in bits, for each term after the first."""
    return TERM_PENALTY_FRACTION * (float(np.log2(n_columns)) + COEFFICIENT_BITS)


def compute_combination_bits(combination: LinearCombination, schema: Schema) -> float:
    """Return the penalty, in bits, for the terms of ``combination`` and their category subsets."""
    n_choices = sum(max(len(schema.features[term.column].categories) - 2, 0) for term in combination.terms)
    return (len(combination.terms) - 1) * compute_bits_per_term(
        len(schema.columns)
    ) + n_choices * SUBSET_BITS_PER_CATEGORY

"""A penalty per feature, from its gain on all rows.

At a node with little signal, many features have a similar gain, and an irrelevant one often has the highest by chance.
A feature that is associated with the class on all rows is more likely to be relevant there, so it is penalized less.
"""

import numpy as np

from treelearn.training.constants import MAX_IRRELEVANCE_BITS, PRIOR_GAIN_EXPONENT, RELEVANT_GAIN_BITS

NULL_GAIN_BITS_PER_CLASS = 1 / np.log(4)  # The mean gain on noise per degree of freedom, by Wilks's theorem.


def compute_prior_bits(root_gains: np.ndarray, n_classes: int) -> np.ndarray:
    """Return each feature's penalty in bits. ``root_gains`` are penalized gains in bits, -inf if there is no split."""
    shortfalls = RELEVANT_GAIN_BITS + NULL_GAIN_BITS_PER_CLASS * max(n_classes - 2, 0) - root_gains
    if shortfalls.min() > 0:  # No feature is relevant on its own, so any signal is in interactions.
        return np.zeros(len(root_gains))
    bits = np.clip(shortfalls / 2, 0, MAX_IRRELEVANCE_BITS)
    bits -= PRIOR_GAIN_EXPONENT * np.log2(root_gains.clip(0) + MAX_IRRELEVANCE_BITS)
    return bits - bits.min()

"""The default learner's internal hyperparameters, each with its rationale.

They were tuned on the benchmark datasets of docs/benchmarks-quality.md. Row counts are effective sample sizes, which
`data.duplicates` derives from the sample weights. The numba kernels treat these values as compile-time constants.
"""

import numpy as np

# ---- Split selection

# Gain bonus for each class that lies entirely on one side of a split, and so has one parameter fewer to overfit.
# Without it, the recall of rare classes is lower.
SEPARATION_BONUS_BITS = 1.5
# MDL penalty per large category of a subset split. Its side takes 1 bit to encode, and gains about 0.5 bits on noise.
SUBSET_BITS_PER_CATEGORY = 0.75
SMOOTHED_SUBSET_BITS_PER_CATEGORY = 1.0
# The same penalty for a category of one row, which overfits most.
SUBSET_BITS_PER_SINGLETON = 1.5
# Feature priors. A feature whose penalized gain at the root is below this many bits may be noise. Half of the shortfall
# is charged at each of its splits, up to the maximum, which is low enough that a conditional effect is still found.
RELEVANT_GAIN_BITS = 6.0
MAX_IRRELEVANCE_BITS = 2.0
# The prior probability of a feature is also proportional to this power of its gain at the root, which resolves ties.
PRIOR_GAIN_EXPONENT = 0.25
# With split_score="gain", this much description length is not penalized, so that thresholds and small subsets are
# compared by their plain information gain.
UNPENALIZED_BITS = 10.0
# The threshold is a weighted median of the candidates. A candidate's weight halves per this many bits of impurity.
THRESHOLD_TEMPERATURE_BITS = 2.5
# If this many rows of a single class adjoin the best threshold on each side, it is a class boundary and is not moved.
MIN_PURE_RUN_ROWS = 8.0
# Early stopping: a branch ends after more than this many consecutive weak splits. It saves time and changes no score.
MAX_CONSECUTIVE_WEAK_SPLITS = 2
# A split is weak if it gains less than both this many bits (scaled up with the prior ccp_alpha) and this fraction of
# its node's entropy.
WEAK_GAIN_BITS = 1.5
WEAK_GAIN_FRACTION = 0.25

# ---- Statistical significance

# A gain is significant if it exceeds the search's description length by this margin. About 2% of noise datasets pass.
SIGNIFICANCE_MARGIN_BITS = 3.5
# Alternatively, a tree's validation log likelihood must exceed a single leaf's by this: a likelihood ratio of about 30.
MIN_VALIDATION_GAIN_NATS = 3.5
# A significant root split accounts for about that gain, so the insignificant splits below it require as much again.
MIN_SUBTREE_VALIDATION_GAIN_NATS = 2 * MIN_VALIDATION_GAIN_NATS
# Both tests have little power on a small table, so its root is also split at this adjusted p-value.
ROOT_SIGNIFICANCE = 0.01
MAX_SMALL_TABLE_ROWS = 50
# A subtree that changes no prediction is kept only if one of its splits has an adjusted p-value below this.
RATE_SIGNIFICANCE = 0.05

# ---- Lookahead

# The most features in a screened set. Each additional one multiplies the work by a quarter of the number of features.
MAX_INTERACTION_ORDER = 4
# Greedy growth misses a set whose z-score is this many times that of its best single feature.
MIN_INTERACTION_Z_RATIO = 3.0
# A set must also reach this fraction of the best single feature's chi-square. Greedy growth finds weaker sets later.
MIN_INTERACTION_CHI2_FRACTION = 0.2
# A class below this fraction of the rows is split off first, if a few splits separate it from almost all other rows.
MAX_RARE_CLASS_FRACTION = 0.005

# ---- Pruning

# Weights of the error count and the log loss in a leaf's risk. Errors alone would prune every split that improves the
# ranking without changing a predicted class. The log loss is class-balanced, so that rare classes keep their leaves.
DEFAULT_RISK_WEIGHTS = (0.8, 0.2)
# The same weights for a small tree with two classes, whose main use is ranking.
RANKING_RISK_WEIGHTS = (0.3, 0.36)
# Weights of the error count, Brier score and log loss in the validation loss. The error count alone is too noisy.
VALIDATION_LOSS_WEIGHTS = np.array([0.4, 0.6, 0.1])
# A leaf of one row has this much additional risk, in errors, which decreases linearly to 0 at MIN_RELIABLE_LEAF_ROWS.
SMALL_LEAF_RISK = 2.5
MIN_RELIABLE_LEAF_ROWS = 5
# For a class with fewer rows than this, the additional risk decreases in proportion: such a class needs small leaves.
LARGE_CLASS_ROWS = 400
# With two classes, the split that creates such a leaf must be significant, unless the leaf holds this fraction of its
# class. With more classes, deep nodes have too few rows per class for a test, and most such splits hold on new rows.
MAX_TESTED_CLASS_FRACTION = 0.05
# The validation loss is smoothed with a Gaussian kernel of this width in log(ccp_alpha). Its local minima depend on the
# fold assignment.
ALPHA_KERNEL_WIDTH = 1.0
# Softmax temperature for averaging ccp_alpha: candidates within about this many rows' loss of the best contribute.
ALPHA_SOFTMAX_TEMPERATURE = 5.0
# The log-normal prior of that average: its median as a multiple of the prior ccp_alpha, and its variance. The multiple
# offsets the smoothing, which favors low values because the loss rises faster above its minimum than below.
ALPHA_PRIOR_RATIO = 2.5
ALPHA_PRIOR_VARIANCE = 1.25
# The relative increase in validation loss that is accepted for e times fewer leaves. Significant splits are exempt.
SIZE_PENALTY = 0.0125
# The prior ccp_alpha is 1 at this sample size, and is proportional to the fourth root of the sample size.
PRIOR_ALPHA_REFERENCE_ROWS = 500

# ---- Cross-validation

MIN_CV_ROWS = 20  # With fewer rows, validation cannot tell even a noise-free concept from noise.
MAX_TRUTH_TABLE_ROWS = 30  # In so small a truth table, the other rows do not determine the label of a held-out one.
TARGET_VALIDATION_ROWS = 5000  # Folds are added until about this many rows have been held out.
MAX_CV_REPEATS = 3  # The most repetitions of k-fold on a small dataset.

# ---- Budget search

# For a tree that may exceed both limits, the search is slow and gains little.
MAX_SEARCH_LEAVES = 64
MAX_SEARCH_DEPTH = 4
# The candidates at a node: for each of the best features, its best split at each minimum branch fraction.
MAX_CANDIDATE_FEATURES = 10
MIN_BRANCH_FRACTIONS = (0.0, 0.25, 0.45)
# Cross-validation scores greedy trees, so its ccp_alpha may be too high. The search caps it at this times the prior.
MAX_SEARCH_ALPHA_RATIO = 4.0
# The search compares trees by risk, not gain. This is about the reduction in risk that one bit of gain produces.
RISK_PER_BIT = 0.5


def compute_prior_alpha(n_rows: float) -> float:
    """Return the prior estimate of ccp_alpha, the cost per leaf, for an effective sample size of ``n_rows``."""
    return (n_rows / PRIOR_ALPHA_REFERENCE_ROWS) ** 0.25


# ---- Oblique splits

# Each term after the first is penalized by this fraction of the description length of its feature and coefficient.
# The full penalty would guard against overfitting, but cross-validation also does that.
TERM_PENALTY_FRACTION = 0.5
COEFFICIENT_BITS = 2.0
# A new linear combination must also gain this many times as much as the best single feature.
MIN_OBLIQUE_GAIN_RATIO = 1.15
# Fisher's linear discriminant is run from this many initial terms.
N_DISCRIMINANT_STARTS = 4
# The discriminant has less variance than the best fit, so a coefficient is refined only if that gains this many bits.
MIN_REFINEMENT_GAIN_BITS = 5.0
# Gain that is traded for readability.
UNIT_COEFFICIENT_BONUS_BITS = 2.0  # For a coefficient of 1, or a ratio.
SINGLE_DIGIT_BONUS_BITS = 1.0  # For a coefficient with one significant digit.
REUSE_BONUS_BITS = 1.0  # For a linear combination that an ancestor node uses.
# Compared with the axis-aligned tree, an oblique tree may have this fraction more validation loss for e times fewer
# leaves, and this many rows' loss more if it has fewer leaves at all.
OBLIQUE_LOSS_TOLERANCE_FRACTION = 0.05
OBLIQUE_LOSS_TOLERANCE_ROWS = 3.0
# Smaller nodes search for no new linear combination: it would rarely offset its penalty, and a large tree would
# contain thousands.
MIN_OBLIQUE_NODE_ROWS = 12
MIN_OBLIQUE_NODE_FRACTION = 1 / 1000

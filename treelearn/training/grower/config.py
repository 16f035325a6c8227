"""The grower's configuration: settings for the tree, and one record per feature."""

from typing import Any, NamedTuple

import numpy as np

from treelearn.histogram.criteria import ENTROPY

# The split search for a feature: none, one threshold, a discretizer's intervals, a category subset, a branch per value.
SKIP, THRESHOLD, INTERVALS, SUBSET, MULTIWAY = range(5)

FEATURE_CONFIG_DTYPE = np.dtype(
    [
        ("search", np.int32),
        ("node_type", np.int32),  # Of the tree node that a split on this feature creates.
        ("threshold_style", np.int32),
        ("direction", np.int32),  # Monotonic constraint: 1 or -1 if the last class's rate must increase or decrease.
        ("discretizer_address", np.int64),  # This field and the next two apply to a search for intervals.
        ("first_parameter", np.int32),
        ("n_parameters", np.int32),
        ("oblique_bits", np.float64),  # The description length of an oblique feature's linear combination.
        ("prior_bits", np.float64),  # The smoothed score's penalty for this feature; see `feature_priors`.
        ("has_missing_values", np.bool_),
        ("is_approximate", np.bool_),  # Some bins contain several distinct values.
        # Nodes with fewer rows search raw values instead of bins. If positive, so does any node for its best feature.
        ("exact_search_rows", np.float64),
        ("averaged", np.bool_),  # Included in the average gain that the gain ratio criterion requires.
        ("search_space", np.int32),  # The splits that a p-value is adjusted for; see `compute_split_evidence`.
    ],
    align=True,
)

UNLIMITED = 2**31 - 1


class GrowerSettings(NamedTuple):
    """Tree-level settings. ID3, C4.5 and the default learner differ only in these and in their feature configs."""

    criterion: int = ENTROPY  # A code from `CRITERIA`.
    mdl_penalty_weight: float = 0.0  # Bits of gain subtracted per bit of a split's description length.
    mdl_free_bits: float = 0.0  # The description length that is exempt from the penalty.
    use_smoothing: bool = False  # Apply the bonuses and the feature priors, and use the median threshold.
    separation_bonus: float = 0.0  # In bits, with ``use_smoothing``; see `SplitConstraints`.
    weak_split_gain: float = -np.inf  # A branch stops early after several splits that gain fewer bits.
    require_positive_gain: bool = False  # A node becomes a leaf if no split has a positive gain.
    use_c45_rules: bool = False  # Use the tolerances, minimum sizes and MDL penalty of C4.5.
    use_fractional_instances: bool = False  # A row with a missing value is distributed over all branches.
    stop_at_unseen_category: bool = False  # A category that a node did not see in training stops there.
    score_all_features: bool = False  # Also compute exact scores for features that cannot be the best.
    keep_absent_classes: bool = False  # Histograms include absent classes, as user-defined discretizers expect.
    min_child_weight: float = 0.0
    weight_per_observation: float = 1.0  # The weight of one independent row. Class weights are divided by it.
    max_depth: int = UNLIMITED
    weight_step: float = 0.0  # Fractional weights are multiples of this, so that their sums are exact.
    multiway_split_address: int = 0  # Of `find_multiway_split`, if any feature needs it.
    oblique_proposer_address: int = 0  # Of `propose_oblique_feature`, if the last feature is oblique.
    split_test_address: int = 0  # Of `compute_candidate_log_p_value`, if only significant splits are made.
    max_log_p_value: float = 0.0  # Of a significant split, before the adjustment for the number of features.
    max_design_effect: float = 1.0  # The most by which unequal weights inflate the statistic that the grower tests.


class GrowerConfig(NamedTuple):
    """All inputs of the grower except the data."""

    settings: GrowerSettings
    feature_configs: np.ndarray  # One `FEATURE_CONFIG_DTYPE` record per feature.
    discretizer_parameters: np.ndarray  # The parameters of all discretizers, concatenated.
    class_weights: np.ndarray
    class_scales: np.ndarray  # Per class, the number of independent observations per unit of weight.
    oblique_feature: Any = None  # An `ObliqueFeature` or None. Kernels always receive None.

    def replace_settings(self, **changes: Any) -> GrowerConfig:
        """Return a copy in which the fields of ``settings`` named in ``changes`` are replaced."""
        return self._replace(settings=self.settings._replace(**changes))

    @property
    def unconstrained_feature_mask(self) -> np.ndarray:
        """Mask of the features that allow any binary split: no discretizer and no monotonic constraint."""
        searches = self.feature_configs["search"]
        return ((searches == THRESHOLD) | (searches == SUBSET)) & (self.feature_configs["direction"] == 0)

    def create_binary_config(self, max_depth: int) -> GrowerConfig:
        """Return a copy that splits an auxiliary binary target by unpenalized gain."""
        config = self.replace_settings(
            max_depth=max_depth,
            use_smoothing=False,
            weak_split_gain=-np.inf,
            min_child_weight=0.0,
            mdl_penalty_weight=0.0,
            weight_per_observation=1.0,
        )
        return config._replace(class_weights=np.ones(2))

    def restrict_to_feature(self, feature: int) -> GrowerConfig:
        """Return a copy that splits only on ``feature``, even if the split has no gain."""
        feature_configs = self.feature_configs.copy()
        feature = min(feature, len(feature_configs) - 1)  # All linear combinations share the last feature config.
        feature_configs["search"][np.arange(len(feature_configs)) != feature] = SKIP
        feature_configs["averaged"] = True
        return self._replace(feature_configs=feature_configs).replace_settings(
            require_positive_gain=False, split_test_address=0
        )

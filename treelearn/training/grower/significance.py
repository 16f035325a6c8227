"""The grower's significance test of a candidate split. It is called through a pointer, and compiled on demand."""

import numpy as np

from treelearn.histogram.significance import compute_split_evidence
from treelearn.runtime.intrinsics import FunctionPointerType
from treelearn.runtime.jit import i64, jit_force_inline, jit_kernel
from treelearn.training.grower.config import FEATURE_CONFIG_DTYPE, THRESHOLD, GrowerConfig
from treelearn.training.grower.splits import EXAMPLE_HISTOGRAM, SplitInfo
from treelearn.training.grower.workspace import FeatureHistogram

SPLIT_TEST_TYPE = FunctionPointerType(
    0.0,
    EXAMPLE_HISTOGRAM,
    0,
    0,
    0,
    False,
    np.zeros(1, FEATURE_CONFIG_DTYPE)[0],
    np.empty(0, np.uint32),
    np.empty(0),
)
_call_split_test = SPLIT_TEST_TYPE.call_indirect


def get_split_test_address() -> int:
    """Compile the test, and return the value of `GrowerSettings.split_test_address` that enables it."""
    return SPLIT_TEST_TYPE.get_address(compute_candidate_log_p_value)


@jit_force_inline
def passes_split_test(
    config: GrowerConfig,
    feature_config: np.record,
    classes: np.ndarray,
    histogram: FeatureHistogram,
    split_info: SplitInfo,
    last_left: int,
    design_effect: float,
) -> bool:
    """Return whether a split is significant or need not be. ``last_left`` replaces that of a threshold split.

    The logarithm of the p-value is about proportional to the statistic, so ``design_effect`` scales the level instead.
    """
    settings = config.settings
    if not settings.split_test_address:
        return True
    split = i64(split_info.split.n_branches), i64(last_left), i64(split_info.last), split_info.learn_missing
    arguments = histogram, *split, feature_config, classes, config.class_scales
    return _call_split_test(settings.split_test_address, arguments) < settings.max_log_p_value * design_effect


@jit_kernel
def compute_candidate_log_p_value(
    histogram: FeatureHistogram,
    n_branches: int,
    last_left: int,
    last: int,
    learn_missing: bool,
    feature_config: np.record,
    classes: np.ndarray,
    class_scales: np.ndarray,
) -> float:
    """Return the logarithm of the p-value of a split, adjusted for the other splits of its feature."""
    counts = histogram.counts[: last + 1]
    branch_counts, scales = np.zeros((n_branches, len(classes))), np.empty(len(classes))
    branch_weights, known_weight = np.zeros(n_branches), 0.0
    for entry in range(1 - learn_missing, last + 1):
        is_cut = feature_config.search == THRESHOLD and entry > 0
        branch = i64(entry > last_left) if is_cut else i64(histogram.branches[entry])
        for k in range(len(classes)):
            branch_counts[branch, k] += counts[entry, k]
            branch_weights[branch] += counts[entry, k]
            known_weight += counts[entry, k]
    for k in range(len(classes)):
        scales[k] = class_scales[classes[k]]
        for branch in range(0 if learn_missing else n_branches):  # Fractional instances.
            branch_counts[branch, k] += counts[0, k] * branch_weights[branch] / known_weight
    return compute_split_evidence(branch_counts, counts, scales, i64(feature_config.search_space), 0.0)[2]

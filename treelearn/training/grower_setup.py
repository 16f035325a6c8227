"""Translation of a `TrainingConfig` into the grower's settings and per-feature configuration."""

from collections.abc import Container

import numpy as np

from treelearn.data.duplicates import DuplicateAnalysis
from treelearn.data.schema import Column, ColumnType, Schema
from treelearn.data.weights import compute_quantization_step
from treelearn.discretizers.entropy import Binary
from treelearn.discretizers.method import CallableDiscretizer, DiscretizationMethod
from treelearn.histogram.criteria import CRITERIA
from treelearn.histogram.significance import ENTRY_CUTS, ENTRY_GROUPS, FIXED_SPLIT, ROW_CUTS
from treelearn.histogram.thresholds import (
    STYLE_INTEGER,
    STYLE_LOWER_VALUE,
    STYLE_RAW_MIDPOINT,
    STYLE_SHORTEST,
    STYLE_TIMESTAMP,
)
from treelearn.model.tree import CATEGORICAL_SPLIT, NUMERIC_SPLIT, ORDINAL_SPLIT
from treelearn.training.config import TrainingConfig
from treelearn.training.constants import SEPARATION_BONUS_BITS, UNPENALIZED_BITS, WEAK_GAIN_BITS, compute_prior_alpha
from treelearn.training.grower.config import (
    FEATURE_CONFIG_DTYPE,
    INTERVALS,
    MULTIWAY,
    SKIP,
    SUBSET,
    THRESHOLD,
    UNLIMITED,
    GrowerConfig,
    GrowerSettings,
)
from treelearn.training.grower.significance import get_split_test_address
from treelearn.training.grower.splits import MULTIWAY_SPLIT_TYPE, find_multiway_split
from treelearn.training.oblique.description_length import compute_combination_bits

# C4.5 excludes a feature from the average gain if it has at least this many categories per row.
C45_HIGH_CARDINALITY_FRACTION = 0.3
# Smaller nodes are searched on values instead of bins. See `DiscretizationMethod.selects_feature_on_bins`.
EXACT_SEARCH_ROWS = 500


def build_grower_config(
    config: TrainingConfig,
    *,
    schema: Schema,
    methods: dict[int, DiscretizationMethod],
    is_approximate: np.ndarray,
    has_values: bool,
    class_counts: np.ndarray,
    duplicates: DuplicateAnalysis,
    class_scales: np.ndarray,
    n_searched_columns: int,
    discretized_columns: Container[int],
    supervised_columns: Container[int],
) -> GrowerConfig:
    """Translate ``config`` into the grower's settings and per-feature configuration.

    The kernels call ``methods`` by address, so the caller must keep them alive until growth ends. ``is_approximate``
    marks the columns in which a bin holds several values. ``discretized_columns`` hold interval or group indices.
    The cut points of ``supervised_columns`` were selected with the labels, before growth.
    """
    total_weight = float(class_counts.sum())
    is_c45 = config.algorithm == "c45"
    is_id3_or_c45 = config.algorithm != "default"
    # A dataset with few unique rows is cheap to grow fully, so there only splits with a negative net gain are weak.
    weak_gain = (
        0.0
        if duplicates.are_independent
        else WEAK_GAIN_BITS * compute_prior_alpha(total_weight / duplicates.weight_per_observation) ** 1.5
    )
    settings = GrowerSettings(
        criterion=CRITERIA[config.criterion],
        mdl_penalty_weight=float(config.algorithm != "id3"),
        mdl_free_bits=UNPENALIZED_BITS if not is_c45 and config.resolved_split_score == "gain" else 0.0,
        use_smoothing=config.resolved_split_score == "smoothed",
        # The bonus could replace a feature's significant split with one that has less gain and is not significant.
        separation_bonus=0.0 if config.pruning == "significance" else SEPARATION_BONUS_BITS,
        weak_split_gain=weak_gain if config.pruning == "auto" else -np.inf,
        require_positive_gain=is_id3_or_c45,
        use_c45_rules=is_c45,
        use_fractional_instances=config.missing == "fractional",
        stop_at_unseen_category=is_id3_or_c45,
        keep_absent_classes=any(isinstance(method, CallableDiscretizer) for method in methods.values()),
        min_child_weight=config.compute_min_leaf_weight(total_weight),
        weight_per_observation=duplicates.weight_per_observation,
        max_depth=int(min(config.max_depth or UNLIMITED, config.max_leaf_nodes or UNLIMITED, UNLIMITED)),
        weight_step=compute_quantization_step(total_weight),
        split_test_address=get_split_test_address() if config.pruning == "significance" else 0,
        max_log_p_value=float(np.log(config.significance / n_searched_columns)),
    )
    directions = config.resolve_monotonic_constraints(schema)
    excluded_columns = set(config.excluded_columns)
    high_cardinality_limit = C45_HIGH_CARDINALITY_FRACTION * total_weight - 1e-6
    method_parameters: list[float] = []
    feature_records = []
    for index, column in enumerate(schema.columns):
        search_type, split_type = _get_search_and_split_types(column, config)
        if index in discretized_columns and split_type == ORDINAL_SPLIT:  # A group need not be contiguous.
            search_type, split_type = SUBSET, CATEGORICAL_SPLIT
        method = methods.get(index)
        method_address = 0
        first_parameter = len(method_parameters)
        if method is not None and not isinstance(method, Binary):
            search_type = INTERVALS
            method_address = method.get_kernel_address()
            method_parameters.extend(method.get_kernel_parameters(len(class_counts)))
        input_columns = (
            [term.column for term in column.linear_combination.terms] if column.linear_combination else [index]
        )
        if not excluded_columns.isdisjoint(input_columns):
            search_type = SKIP
        if not has_values and is_approximate[index]:  # The values in a bin are unknown, so its upper edge is used.
            style = STYLE_LOWER_VALUE
        elif is_c45:
            style = STYLE_RAW_MIDPOINT
        else:
            style = get_threshold_style(ColumnType.INTEGER if index in discretized_columns else column.column_type)
        if split_type == CATEGORICAL_SPLIT:
            search_space = ENTRY_GROUPS
        elif index in supervised_columns:
            search_space = ROW_CUTS
        elif method_address and method and not method.supervised:
            search_space = FIXED_SPLIT
        else:
            search_space = ROW_CUTS if is_approximate[index] else ENTRY_CUTS
        feature_records.append(
            (
                search_type,
                split_type,
                style,
                directions.get(index, 0),
                method_address,
                first_parameter,
                len(method_parameters) - first_parameter,
                compute_combination_bits(column.linear_combination, schema) if column.linear_combination else 0.0,
                0.0,
                column.has_missing_values,
                is_approximate[index] and has_values,
                np.inf if is_id3_or_c45 else _get_exact_search_rows(column, search_type, method),
                not (is_c45 and column.is_categorical and len(column.categories) > high_cardinality_limit),
                search_space,
            )
        )
    feature_configs = np.array(feature_records, FEATURE_CONFIG_DTYPE)
    if any(record[0] in (INTERVALS, MULTIWAY) for record in feature_records):
        settings = settings._replace(multiway_split_address=MULTIWAY_SPLIT_TYPE.get_address(find_multiway_split))
    if not feature_configs["averaged"].any():
        feature_configs["averaged"] = True
    return GrowerConfig(
        settings=settings,
        feature_configs=feature_configs,
        discretizer_parameters=np.array(method_parameters, np.float64),
        class_weights=config.compute_class_weights(schema, class_counts) / duplicates.weight_per_observation,
        class_scales=class_scales,
    )


def _get_exact_search_rows(column: Column, search_type: int, method: DiscretizationMethod | None) -> float:
    """Return the node size below which ``column`` is searched on its values instead of its bins."""
    if search_type == THRESHOLD:
        return 0
    # Integers may be codes whose class changes within a bin. Only a multi-interval split on the values can fit that.
    if method and method.selects_feature_on_bins and column.column_type is not ColumnType.INTEGER:
        return EXACT_SEARCH_ROWS
    return np.inf


def get_threshold_style(column_type: ColumnType) -> int:
    """Return the rounding style for the thresholds of a column of ``column_type``."""
    if column_type in (ColumnType.NUMBER, ColumnType.DURATION):
        return STYLE_SHORTEST
    return STYLE_TIMESTAMP if column_type is ColumnType.DATE else STYLE_INTEGER


def _get_search_and_split_types(column: Column, config: TrainingConfig) -> tuple[int, int]:
    if not column.is_categorical:
        return SKIP if column.column_type is ColumnType.IDENTIFIER else THRESHOLD, NUMERIC_SPLIT
    if config.categorical_split == "multiway":
        return MULTIWAY, CATEGORICAL_SPLIT
    return (THRESHOLD, ORDINAL_SPLIT) if column.column_type is ColumnType.ORDERED else (SUBSET, CATEGORICAL_SPLIT)

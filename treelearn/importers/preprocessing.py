"""The effect of fitted scikit-learn transformers on each `DerivedFeature`."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from sklearn import preprocessing
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from treelearn.importers.features import REJECTED, DerivedFeature, Placeholder
from treelearn.importers.thresholds import find_raw_thresholds

# The fitted attributes of each scaler whose last axis has one entry per feature.
_SCALER_ATTRIBUTES = {
    preprocessing.StandardScaler: ("mean_", "scale_"),
    preprocessing.MinMaxScaler: ("min_", "scale_"),
    preprocessing.MaxAbsScaler: ("scale_",),
    preprocessing.RobustScaler: ("center_", "scale_"),
    preprocessing.QuantileTransformer: ("quantiles_",),
    preprocessing.PowerTransformer: ("lambdas_",),
}
_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)
_DOMAIN_MINIMUMS = {np.log: 0.0, np.log2: 0.0, np.log10: 0.0, np.log1p: -1.0, np.sqrt: 0.0}


class IrreversibleStepError(ValueError):
    """A transformer's outputs cannot be expressed as conditions on single raw columns."""

    def __init__(self, transformer: BaseEstimator, reason: str) -> None:
        super().__init__(f"{type(transformer).__name__} {reason}")


def trace_features(step: BaseEstimator | str | None, features: Sequence[DerivedFeature]) -> list[DerivedFeature]:
    """Return the outputs of a fitted ``step`` whose inputs are ``features``."""
    if step is None or isinstance(step, str):
        return [] if step == "drop" else list(features)
    # Exact types are compared, because a subclass may override `transform`.
    step_type = type(step)
    if step_type is FrozenEstimator:
        return trace_features(step.estimator, features)
    if step_type is Pipeline:
        for _, inner_step in step.steps:
            features = trace_features(inner_step, features)
        return list(features)
    if step_type in (ColumnTransformer, FeatureUnion):
        return _trace_parallel_steps(step, features)
    if isinstance(step, SelectorMixin):
        return [features[index] for index in step.get_support(indices=True)]
    if step_type in _ENCODERS:
        return _trace_encoder(step, features)
    if step_type is preprocessing.FunctionTransformer:
        return _trace_function(step, features)
    dtype = _find_common_dtype(step, features)
    features = [replace(feature, dtype=dtype) for feature in features]
    if step_type is SimpleImputer:
        return _trace_imputer(step, features)
    if step_type is MissingIndicator:
        return _trace_indicator(step, features)
    if step_type in _SCALER_ATTRIBUTES:
        return [
            feature.with_arithmetic(partial(_apply_scaler, step, index, dtype))
            for index, feature in enumerate(features)
        ]
    raise IrreversibleStepError(step, "is not one of the supported encoders, imputers and monotonic scalers")


def _find_common_dtype(step: BaseEstimator, features: Sequence[DerivedFeature]) -> type[np.floating]:
    """Return the type of the one array to which an imputer or scaler converts ``features``."""
    dtypes = {feature.dtype for feature in features}
    if None in dtypes:  # StandardScaler and QuantileTransformer have no attribute that shows it.
        attributes = [getattr(value, "dtype", value) for value in vars(step).values()]
        return np.float32 if any(value is np.dtype(np.float32) for value in attributes) else np.float64
    return np.float32 if np.result_type(*dtypes) == np.float32 else np.float64


def _trace_parallel_steps(step: BaseEstimator, features: Sequence[DerivedFeature]) -> list[DerivedFeature]:
    if step.transformer_weights:
        raise IrreversibleStepError(step, "has transformer_weights")
    if isinstance(step, FeatureUnion):
        return [output for _, inner_step in step.transformer_list for output in trace_features(inner_step, features)]
    outputs = []
    for name, inner_step, _ in step.transformers_:
        if inputs := [features[index] for index in step._transformer_to_input_indices[name]]:
            outputs += trace_features(inner_step, inputs)
    return outputs


def _trace_function(step: BaseEstimator, features: Sequence[DerivedFeature]) -> list[DerivedFeature]:
    if step.func is None:
        return list(features)
    if not isinstance(step.func, np.ufunc) or step.func not in _DOMAIN_MINIMUMS or step.kw_args:
        raise IrreversibleStepError(step, "applies a function other than NumPy's log, log2, log10, log1p and sqrt")

    minimum = _DOMAIN_MINIMUMS[step.func]

    def trace_feature(feature: DerivedFeature) -> DerivedFeature:
        # NumPy computes in the smallest float type that holds the input: float32 for int16.
        dtype = np.result_type(feature.dtype or np.float64, np.float16).type
        if not feature.reads_magnitude:
            return replace(feature, dtype=dtype).with_arithmetic(lambda values: step.func(values.astype(dtype)))
        # The original's result below the minimum is NaN. The threshold search requires a non-decreasing function.
        max_invalid_value = find_raw_thresholds(feature, np.nextafter([minimum], -np.inf))[0]
        feature = replace(feature, dtype=dtype, max_invalid_value=max(feature.max_invalid_value, max_invalid_value))
        return feature.with_arithmetic(lambda values: step.func(values.astype(dtype).clip(minimum)))

    return list(map(trace_feature, features))


def _copy_for_arrays(step: BaseEstimator) -> BaseEstimator:
    """Return a shallow copy of a fitted transformer that takes and returns arrays without column names."""
    step = copy.copy(step)
    vars(step).pop("feature_names_in_", None)
    step._sklearn_output_config = {"transform": "default"}
    return step


def _apply_scaler(step: BaseEstimator, index: int, dtype: type[np.floating], values: np.ndarray) -> np.ndarray:
    """Transform ``values`` as the input at ``index``, with the scaler's own arithmetic."""
    scaler = _copy_for_arrays(step)
    scaler.n_features_in_ = 1
    for name in _SCALER_ATTRIBUTES[type(step)]:
        if (attribute := getattr(step, name)) is not None:
            setattr(scaler, name, attribute[..., index : index + 1])
    values = values.astype(dtype)
    if type(step) is not preprocessing.PowerTransformer:
        return scaler.transform(values[:, None])[:, 0]
    if step.method == "box-cox":
        values = values.clip(np.finfo(dtype).tiny)
    scaler.standardize = False
    values = scaler.transform(values[:, None])[:, 0]
    return _apply_scaler(step._scaler, index, dtype, values) if step.standardize else values


def _match_marker(marker: object, values: np.ndarray) -> np.ndarray:
    """Match as scikit-learn does: among objects, NaN and None match only themselves, and ``pd.NA`` matches both."""
    if marker is pd.NA or (marker is None and values.dtype != object):
        return pd.isna(values)
    return values != values if marker != marker else values == marker


def _with_marker(step: BaseEstimator, feature: DerivedFeature) -> DerivedFeature:
    """Record that ``step`` treats its ``missing_values`` as missing in ``feature``."""
    if pd.isna(step.missing_values):
        return replace(feature, expects_missing=True, expects_none=feature.expects_none or step.missing_values is None)
    if not isinstance(step.missing_values, str) and feature.categories is None:
        raise IrreversibleStepError(step, f"treats the number {step.missing_values} as missing")
    return replace(feature, missing_markers=(*feature.missing_markers, step.missing_values))


def _trace_imputer(step: BaseEstimator, features: Sequence[DerivedFeature]) -> list[DerivedFeature]:
    def fill_values(fill_value: object, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[_match_marker(step.missing_values, values)] = fill_value
        return values

    outputs = [
        replace(_with_marker(step, feature), transforms=(*feature.transforms, partial(fill_values, fill_value)))
        for feature, fill_value in zip(features, step.statistics_, strict=True)
        if step.keep_empty_features or not pd.isna(fill_value)
    ]
    return outputs + (_trace_indicator(step.indicator_, features) if step.add_indicator else [])


def _trace_indicator(step: BaseEstimator, features: Sequence[DerivedFeature]) -> list[DerivedFeature]:
    if not pd.isna(step.missing_values):
        raise IrreversibleStepError(step, f"flags the value {step.missing_values!r}")
    flags = [
        _with_marker(step, features[index]).with_transform(
            lambda values: _match_marker(step.missing_values, values) * 1.0
        )
        for index in step.features_
    ]
    return [replace(feature, is_indicator=True) for feature in flags]


def _trace_encoder(step: BaseEstimator, features: Sequence[DerivedFeature]) -> list[DerivedFeature]:
    """Tabulate the encoder's own outputs for each category, None, NaN and an unseen category."""
    if any(feature.reads_magnitude and not feature.is_raw for feature in features):
        raise IrreversibleStepError(step, "encodes transformed numbers as categories")
    encoder = _copy_for_arrays(step)
    encoder.sparse_output = True
    rejects_unseen = getattr(step, "handle_unknown", None) == "error"

    # Row i has each column's category i, if there is one. The last row has an unseen category.
    probes = np.empty((max(map(len, step.categories_)) + 1, len(features)), object)
    for index, categories in enumerate(step.categories_):
        probes[:, index] = categories[0]
        probes[: len(categories), index] = categories
        if not rejects_unseen:
            probes[-1, index] = Placeholder.UNSEEN_CATEGORY
    # With object categories, the encoder looks values up by hash, so one probe table serves every dtype.
    encoder.categories_ = [probes[: len(categories), index] for index, categories in enumerate(step.categories_)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Found unknown categories")
        encoded = encoder.transform(probes)

    if type(step) is preprocessing.OneHotEncoder:
        encoded, widths = csc_array(encoded), step._n_features_outs
    else:
        widths = [encoded.shape[1] // len(features)] * len(features)

    def get_outputs(column: int, rows: np.ndarray) -> np.ndarray:
        values = encoded[:, [column]]
        values = (values.toarray() if isinstance(values, csc_array) else values)[rows, 0]
        return np.where(rejects_unseen & (rows == -1), REJECTED, values).astype(np.result_type(values, np.float32))

    outputs: list[DerivedFeature] = []
    for feature, categories, width in zip(features, step.categories_, widths, strict=True):
        is_missing = pd.isna(categories)
        # None and NaN are each an unseen category, unless the encoder was fitted on them.
        null_rows = {categories[row] is None: row for row in np.flatnonzero(is_missing)}
        rows = np.array([*np.flatnonzero(~is_missing), null_rows.get(True, -1), null_rows.get(False, -1), -1])
        feature = replace(
            feature,
            dtype=np.result_type(encoded.dtype, np.float32).type,
            expects_none=feature.expects_none or list(null_rows) == [True],
        )
        feature = feature.with_encoding(pd.Index(categories[~is_missing]).astype(object), rows, bool(is_missing.any()))
        outputs += [feature.with_transform(partial(get_outputs, len(outputs) + offset)) for offset in range(width)]
    return outputs

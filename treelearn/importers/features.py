"""The inputs of a foreign tree, each expressed as a function of one raw column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
import pandas as pd

type Transform = Callable[[np.ndarray], np.ndarray]

REJECTED = np.inf  # An encoder's output for a value on which the original raises an error.


class Placeholder(Enum):
    """A raw value that equals no category."""

    UNSEEN_CATEGORY = 0


@dataclass(frozen=True)
class DerivedFeature:
    """A function of one raw column. Unless it has `categories`, it is non-decreasing on numbers."""

    column: int
    transforms: tuple[Transform, ...] = ()
    dtype: type[np.generic] | None = None  # The type in which the next step receives the values; None if unknown.
    arithmetic_dtype: type[np.generic] | None = None  # The type in which the first scaler or function computes.
    categories: tuple[object, ...] | None = None  # The raw values that the first encoder knows, if there is one.
    is_raw: bool = True  # Whether each value that is not missing is still the raw value.
    is_indicator: bool = False  # Whether it depends only on whether the raw value is missing.
    expects_missing: bool = False  # Whether an imputer or an encoder was fitted to handle missing values.
    missing_markers: tuple[object, ...] = ()  # Raw values, such as "?", that an imputer replaces.
    expects_none: bool = False  # Whether the missing values in training were None instead of NaN.
    max_invalid_value: float = -np.inf  # Raw numbers up to this one are outside the domain of a function.
    unmatched_dummy: str | None = None  # The name of a dummy column whose category is not in X.

    @property
    def reads_magnitude(self) -> bool:
        """Whether the feature depends on the raw value as a number."""
        return self.categories is None and not self.is_indicator

    def evaluate(self, values: np.ndarray) -> np.ndarray:
        """Return the feature for raw ``values``: floats, or objects if the column is categorical."""
        for transform in self.transforms:
            values = transform(values)
        return values.astype(np.float64)

    def with_transform(self, transform: Transform) -> DerivedFeature:
        """Return the feature followed by ``transform``, which must be non-decreasing unless there are `categories`."""
        return replace(self, transforms=(*self.transforms, transform), is_raw=False)

    def with_arithmetic(self, transform: Transform) -> DerivedFeature:
        """Return the feature followed by a non-decreasing ``transform`` that computes in `dtype`."""
        return replace(self.with_transform(transform), arithmetic_dtype=self.arithmetic_dtype or self.dtype)

    def with_encoding(self, categories: pd.Index, outputs: np.ndarray, expects_missing: bool = False) -> DerivedFeature:
        """Return the feature followed by a lookup.

        ``outputs`` has one entry per category, then one each for None, NaN and an unseen category.
        """

        def encode_values(values: np.ndarray) -> np.ndarray:
            indices = categories.get_indexer(pd.Index(values, dtype=object))
            return outputs[np.select([values != values, pd.isna(values)], [-2, -3], indices)]

        return replace(
            self.with_transform(encode_values),
            categories=(*categories, *self.missing_markers) if self.is_raw else self.categories,
            expects_missing=self.expects_missing or (expects_missing and self.is_raw),
        )

    def with_category_codes(self, categories: pd.Index) -> DerivedFeature:
        """Return the feature followed by each value's index in ``categories``; NaN for any other value."""
        return self.with_encoding(categories.astype(object), np.append(np.arange(len(categories)), [np.nan] * 3))

"""Values that differ only by floating-point rounding share a bin, and other close values do not."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import create_column
from tests.tables import fit_on_backend, parametrize_backends
from treelearn.discretizers import METHODS

SUPERVISED_METHODS = [name for name, method in METHODS.items() if method.supervised]
NOISY_CONSTANTS = {
    "sum": [0.3, 0.1 + 0.2],
    "difference": [0.2, 100.3 - 100.1, 1000.3 - 1000.1],
    "zero": [0.0, 0.1 + 0.2 - 0.3, 0.3 - 0.2 - 0.1],
    "large": [0.3 * 1e12, (0.1 + 0.2) * 1e12],
    "small": [0.3 * 2**-70, (0.1 + 0.2) * 2**-70],
    "many_values": 1 + np.arange(-50, 50) * 2.0**-52,
    "float32": np.float32([0.99999994, 1, 1.0000001]),
}


def cut_at_every_value(values, counts):
    return values[:-1]


@pytest.mark.parametrize("method", [*METHODS, cut_at_every_value])
def test_constant_with_rounding_noise_has_no_cuts(method):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(values, 300) for name, values in NOISY_CONSTANTS.items()})
    cuts = tl.Discretizer(method).fit(X, rng.integers(2, size=300)).cuts_
    assert {name: cuts[name].tolist() for name in X} == {name: [] for name in X}


@pytest.mark.parametrize("method", METHODS)
def test_rounding_noise_never_changes_the_bin(method):
    rng = np.random.default_rng(1)
    first, second = rng.integers(6, size=(2, 600))
    X = create_column(first / 10 + second / 10 - 0.3)
    y = first + second + rng.normal(size=600) > 5
    assert X["x"].nunique() > len(set(first + second))
    codes = tl.Discretizer(method).fit_transform(X, y)["x"]
    assert codes.nunique() > 1
    assert codes.groupby(first + second).nunique().max() == 1


@parametrize_backends
@pytest.mark.parametrize("method", ["naive", "equal_frequency"])
def test_global_discretization_ignores_rounding_noise(method, n_partitions):
    X = create_column(np.repeat([0.3, 0.1 + 0.2, 0.5], 20))
    y = pd.Series(list("a" * 11 + "b" * 9 + "a" * 8 + "b" * 12 + "a" * 20))
    model = fit_on_backend(tl.TreeClassifier(discretizer=method, discretize="global", pruning=None), X, y, n_partitions)
    assert pd.factorize(model.apply(X))[0].tolist() == [0] * 40 + [1] * 20


@pytest.mark.parametrize("method", SUPERVISED_METHODS)
def test_adjacent_floats_that_differ_by_class_are_split_in_global_discretization(method):
    X, y = create_column(np.repeat([0.3, 0.1 + 0.2], 20)), ["a"] * 20 + ["b"] * 20
    assert tl.TreeClassifier(discretizer=method, discretize="global", pruning=None).fit(X, y).score(X, y) == 1


def test_two_rows_of_adjacent_floats_are_split_by_class():
    assert tl.Discretizer().fit(create_column([0.3, 0.1 + 0.2]), ["a", "b"]).cuts_["x"].tolist() == [0.3]


@pytest.mark.parametrize(
    "values",
    [
        [1e-9, 2e-9],
        [0.5, 0.5000000001, 0.5000000002],
        [1e7, 1e7 + 0.125, 0.1],
        [0, 1e-300, 1e-20, 0.5],
        [2**24, 2**24 + 1],
        [2**52, 2**52 + 1],
        [1e12 + 0.01, 1e12 + 0.02],
        [1_800_000_000.000001, 1_800_000_000.000002],
        [1_800_000_000_000.001, 1_800_000_000_000.002],
        pd.to_datetime(["2026-01-01 00:00:00.000001", "2026-01-01 00:00:00.000002"]),
        np.float32([0.999998, 0.999999]),
        0.5 ** np.arange(60),
        1 + np.arange(50) * 1e-13,
    ],
)
def test_distinct_close_values_stay_apart(values):
    X = pd.DataFrame({"x": pd.Series(values).repeat(3)})
    assert tl.Discretizer("equal_frequency", max_bins=len(values)).fit_transform(X)["x"].nunique() == len(values)


def test_fixed_cuts_are_unchanged():
    assert tl.Discretizer([0.3]).fit(create_column([0.3, 0.1 + 0.2, 1])).cuts_["x"].tolist() == [0.3]


@pytest.mark.parametrize("method", ["natural", "naive", "entropy", "chimerge", "equal_frequency"])
@pytest.mark.parametrize("cause", ["cancellation", "float32"])
def test_short_decimals_with_larger_rounding_errors_share_a_bin(method, cause):
    rng = np.random.default_rng(0)
    exact, offsets = rng.integers(1, 6, 500) / 10, rng.uniform(0, 1000, 500).round(1) * 1000
    values = (
        (exact + offsets) - offsets if cause == "cancellation" else np.where(offsets < 5e5, np.float32(exact), exact)
    )
    codes = tl.Discretizer(method).fit_transform(create_column(values), exact + rng.normal(0, 0.1, 500) > 0.3)["x"]
    assert codes.nunique() > 1
    assert codes.groupby(exact).nunique().max() == 1

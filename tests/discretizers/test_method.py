"""User-defined discretization functions."""

import numpy as np
import pytest

import treelearn as tl
from tests.discretizers.helpers import fit_cuts
from tests.tables import load_weka_iris


def find_tertiles(values, counts):
    """A user-defined method that also checks its arguments."""
    assert counts.shape == (len(values), 3)
    assert (np.diff(values) > 0).all()
    return np.unique(np.quantile(values, [1 / 3, 2 / 3], method="lower"))


def test_callable_works_in_discretizer_and_in_local_and_global_discretization():
    X, y = load_weka_iris()
    expected = find_tertiles(np.unique(X[:, 3]), np.zeros((22, 3))).tolist()
    assert fit_cuts(find_tertiles, X, y)[3] == expected
    for scope in ("local", "global"):
        model = tl.TreeClassifier(
            discretizer=find_tertiles, discretize=scope, categorical_split="multiway", first_split=3
        ).fit(X, y)
        assert model.model_.tree.split_values[:2].tolist() == expected
        assert model.score(X, y) > 0.93


@pytest.mark.parametrize(
    "create_estimator",
    [
        tl.Discretizer,
        lambda method: tl.TreeClassifier(discretizer=method),
        lambda method: tl.ID3Classifier(discretizer=method, discretize="global"),
    ],
)
@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "flat sequence"),
        ([[1]], "flat sequence"),
        (["a"], "flat sequence"),
        ([np.nan], "NaN"),
        ([2, 1], "increasing"),
    ],
)
def test_invalid_return_value_raises_error_naming_the_callable(create_estimator, result, message):
    def find_invalid_cuts(values, counts):
        return result

    with pytest.raises(ValueError, match=f"'find_invalid_cuts' returned .* {message}"):
        create_estimator(find_invalid_cuts).fit(*load_weka_iris())

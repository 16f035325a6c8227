"""CAIM, against a reference value."""

import pytest

from tests.discretizers.helpers import fit_iris_counts


def test_iris_sepal_length_matches_reference_score():
    counts = fit_iris_counts("caim")
    assert (counts.max(axis=1) ** 2 / counts.sum(axis=1)).mean() == pytest.approx(26.636272)

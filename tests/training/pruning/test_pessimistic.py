"""C4.5's error-based pruning."""

from statistics import NormalDist

import pytest

from treelearn.training.pruning.pessimistic import estimate_errors


@pytest.mark.parametrize(("weight", "errors", "expected"), [(6, 0, 1.237797), (16, 1, 2.475715), (2.5, 0.5, 1.503868)])
def test_estimated_errors_match_reference_values(weight, errors, expected):
    z_score = NormalDist().inv_cdf(0.75)
    assert estimate_errors(float(weight), float(errors), 0.25, z_score) == pytest.approx(expected, abs=1e-6)

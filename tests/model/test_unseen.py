"""Prediction for categories that a node did not see in training."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import create_column
from tests.tables import parametrize_learners


@parametrize_learners
def test_unseen_category_gets_node_probabilities_and_one_warning(learner):
    model = learner().fit(create_column(list("pqqq")), list("abbb"))
    with pytest.warns(tl.UnseenValueWarning, match="'x' is 'z' in 2 row.*'x' is missing in 1 row") as records:
        probabilities = model.predict_proba(create_column(["z", "z", None]))
    assert len(records) == 1
    fractional_probability = 1 / 4 * 2 / 3 + 3 / 4 * 1 / 5
    expected = fractional_probability if isinstance(model, tl.C45Classifier) else 2 / 6
    np.testing.assert_allclose(probabilities[:, 0], expected)


def test_category_absent_from_node_follows_largest_branch():
    X = pd.DataFrame({"side": list("LLLLLRRRRR"), "x": list("pqqqqrrpqq")})
    model = tl.TreeClassifier(pruning=None, first_split="side").fit(X, list("abbbbccccc"))
    assert model.predict(pd.DataFrame({"side": ["L"], "x": ["r"]})).tolist() == ["b"]

"""Schema inference where no single partition determines the result."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.distributed.helpers import fit_table, partition_table
from tests.tables import fit_on_backend
from treelearn.distributed import partitions


@pytest.mark.parametrize("as_strings", [False, True])
def test_code_that_is_unique_within_each_partition_is_kept(as_strings, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_FIRST_PASS_VALUES", 40)
    stores = np.tile(np.arange(1, 201), 8)
    X = pd.DataFrame({"store_id": [f"s{store}" for store in stores] if as_strings else stores})
    X["x"] = np.random.default_rng(0).random(len(X))
    y = pd.Series(stores > 100)
    assert fit_on_backend(tl.TreeClassifier(), X, y, 8).score(X, y) == 1


def test_integers_that_collide_across_partitions_raise():
    X = pd.DataFrame({"x": [2**53, 2**53, 2**53 + 1, 2**53 + 1]})
    with pytest.raises(ValueError, match="'x' has integers beyond"):
        fit_on_backend(tl.TreeClassifier(), X, pd.Series(list("aabb")), 2)


def test_strings_that_are_numeric_in_only_one_partition_are_categories():
    table = pd.DataFrame({"x": ["1", "2", "1", "2", "1", "a"], "y": list("pqpqpq"), "weight": 1})
    expected = fit_table(tl.ID3Classifier(), table).to_text()
    assert fit_table(tl.ID3Classifier(), partition_table(table, [4])).to_text() == expected

"""Encoding of new rows with a fitted schema."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import create_column
from tests.tables import parametrize_learners
from treelearn.data.encoding import encode_column
from treelearn.data.schema import Column, ColumnType


@parametrize_learners
def test_dates_are_independent_of_unit_and_timezone(learner):
    days = pd.Series(pd.date_range("2026-03-01", periods=20, tz="Europe/Paris"))
    y = np.arange(20) >= 12
    assert learner().fit(create_column(days.dt.tz_localize(None)), y).rules()[0].text == "x ≤ 2026-03-12"
    model = learner().fit(create_column(days), y)
    for values in (days.dt.as_unit("s"), days.dt.as_unit("ns"), days.dt.tz_convert("Asia/Tokyo"), days.astype(str)):
        np.testing.assert_array_equal(model.predict(create_column(values)), y)


@parametrize_learners
@pytest.mark.parametrize("train_values", [[1, 2], ["1", "2"], [1.0, 2.0]])
@pytest.mark.parametrize("test_values", [[1, 2], ["1", "2"], [1.0, 2.0]])
def test_categories_match_across_dtypes(learner, train_values, test_values):
    model = learner().fit(create_column(train_values, dtype="category"), ["a", "b"])
    assert model.predict(create_column(test_values)).tolist() == ["a", "b"]


def test_string_in_numeric_column_raises():
    model = tl.ID3Classifier().fit(create_column([1, 2]), ["a", "b"])
    with pytest.raises(ValueError, match="'x' held numbers in training, but now has 'many'"):
        model.predict(create_column(["1", "many"]))


def test_trailing_minus_sign_does_not_depend_on_the_other_values():
    column = Column(name="x", column_type=ColumnType.NUMBER, text_format=".", symbols=("$",))
    assert encode_column(pd.Series(["3.5-"]), column).tolist() == [-3.5]

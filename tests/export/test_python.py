"""Input parsing in the generated Python function."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.export.helpers import SYMBOL_FORMATS, generate_number_strings, generate_symbol_strings, predict_or_none
from tests.tables import generate_mixed_table, ignore_unseen

pytestmark = ignore_unseen


def test_function_accepts_csv_dict_reader_rows():
    X, y = generate_mixed_table(2, 400)
    X = X.assign(code=pd.Categorical(X["integer"] % 3))
    model = tl.TreeClassifier(pruning=None, first_split="code").fit(X, y)
    namespace = {}
    exec(model.to_python(), namespace)
    rows = csv.DictReader(io.StringIO(X.to_csv(index=False)))
    np.testing.assert_allclose([list(namespace["predict_proba"](row).values()) for row in rows], model.predict_proba(X))


def predict_with_function(model, strings):
    namespace = {}
    exec(model.to_python("class"), namespace)
    return {string: predict_or_none(namespace["predict"], string) for string in strings}


@pytest.mark.parametrize("decimal_mark", [None, ".", ","])
def test_function_raises_exactly_where_predict_rejects_number(decimal_mark):
    model, strings, expected = generate_number_strings(decimal_mark)
    assert predict_with_function(model, strings) == dict(zip(strings, expected, strict=True))


@pytest.mark.parametrize("values", SYMBOL_FORMATS)
def test_function_raises_exactly_where_predict_rejects_symbols(values):
    model, strings, expected = generate_symbol_strings(*values)
    assert predict_with_function(model, strings) == dict(zip(strings, expected, strict=True))


@pytest.mark.parametrize(
    ("values", "strings"),
    [
        (
            pd.period_range("2026-01", periods=4, freq="M"),
            ["2026-02", "2026Q1", "2026", "2026-03-31", "2026-02-29", "2028-02-29", "2026-13-01", "2026-09-31", "NaT"],
        ),
        (pd.period_range("2026-01-01", periods=4, freq="h"), ["2026-01-01 02:00", "2026-01-01"]),
        (pd.period_range("2026-01-05", periods=4, freq="W"), ["2026-01-12/2026-01-18", "2026-01-12"]),
        (pd.to_timedelta([1, 2, 3, 4], "D"), ["2 days", "2 days 00:00:00", "P2D", "48:00:00", "2", "3.5", "NaT"]),
    ],
)
def test_periods_and_durations_as_text_match_predict(values, strings):
    model = tl.TreeClassifier(pruning=None).fit(pd.DataFrame({"x": values}), range(4))
    expected = {string: predict_or_none(model.predict, string) for string in strings}
    assert len(set(expected.values())) > 1
    assert predict_with_function(model, strings) == expected

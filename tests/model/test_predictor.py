"""Prediction for records: dicts from column names to values."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import get_tags

import treelearn as tl
from tests.export.helpers import fit_one_class_per_value
from tests.tables import ignore_unseen

pytestmark = ignore_unseen


def test_record_requires_only_columns_on_its_path(churn, churn_tree):
    X, _ = churn
    record = {step.column: X.iloc[0][step.column] for step in churn_tree.explain(X.iloc[0]).steps}
    assert churn_tree.predict_proba(record).tolist() == churn_tree.predict_proba(X)[:1].tolist()
    name, value = record.popitem()
    with pytest.raises(ValueError, match=f"Record 1 lacks '{name}'.* Did you mean '{name.upper()}'"):
        churn_tree.predict([X.iloc[0].to_dict(), record | {name.upper(): value}])


def test_unparseable_number_raises(churn, churn_tree):
    with pytest.raises(ValueError, match="held numbers in training"):
        churn_tree.predict(churn[0].iloc[0].to_dict() | {"total_day_minutes": "lots"})


def test_tags_declare_string_and_categorical_input(churn_tree):
    assert get_tags(churn_tree).input_tags.string
    assert get_tags(churn_tree).input_tags.categorical


@pytest.mark.parametrize("timezone", [None, "America/New_York"])
@pytest.mark.parametrize(
    "text", ["2026-01-02", "2026-01-02T03:00:00", "2026-01-02T03:00:00Z", "2026-01-02 03:00+09:00"]
)
def test_date_in_record_is_parsed_as_in_dataframe(timezone, text):
    X = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=60, freq="h", tz=timezone)})
    model = tl.TreeClassifier(pruning=None).fit(X, np.arange(60) % 2)
    assert model.apply({"day": text})[0] == model.apply(pd.DataFrame({"day": [text] * 99}))[0]


def test_small_inputs_use_fast_path_and_model_stays_picklable(churn, churn_tree):
    X, _ = churn
    for rows in (X[:16], X[:200].to_dict("records")):
        result = churn_tree.model_.route_input(rows, 1)
        assert result.values.n_rows == 0
        assert result.terminal_nodes.tolist() == churn_tree.apply(X)[: len(rows)].tolist()
    assert pickle.loads(pickle.dumps(churn_tree.rules())).predict(X).tolist() == churn_tree.predict(X).tolist()
    assert churn_tree.predict_proba([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("training_values", "categorical_features", "values"),
    [
        (["1,5", "2,5", "3,25", None], None, [1.125, "", "2,5"]),
        ([0.0, 1.0, 2.5], None, [True, 2.5, "0"]),
        ([2**60 + 1, 2**60 + 2, 7], ["x"], [2**60 + 1, 2**60 + 2, None]),
    ],
)
def test_result_is_independent_of_batch(training_values, categorical_features, values):
    model = fit_one_class_per_value(training_values, categorical_features=categorical_features)
    records = [{"x": value} for value in values]
    nodes = [model.apply(record)[0] for record in records]
    assert len(set(nodes)) == len(values)
    assert model.apply(records * 200).tolist() == nodes * 200


@pytest.mark.filterwarnings("ignore:Column .* follows the row order")
def test_keys_are_matched_by_exact_name():
    X = np.arange(40.0).reshape(20, 2)
    model = tl.TreeClassifier().fit(X, X[:, 0] > 20)
    for predictor in (model, model.rules()):
        assert predictor.predict([{"x0": 0, "x1": 1}, {"x1": 39, "x0": 38}]).tolist() == [False, True]
    for method in (model.predict, model.rules().predict, tl.Discretizer("equal_width").fit(X).transform):
        with pytest.raises(ValueError, match="Record 1 lacks"):
            method([{"x0": 0, "x1": 1}, {"X0": 38, "X1": 39}])

"""Behavior specific to the ONNX export. test_parity.py compares its predictions with the model's."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import assert_agrees
from tests.export.helpers import fit_one_class_per_value
from tests.export.interchange_engines import ReferenceSession, import_onnx_runtime, run_in_onnx
from tests.tables import ignore_unseen
from treelearn.cli.main import run_command

pytestmark = ignore_unseen


def test_float_input_matches_integer_string_categories():
    model = fit_one_class_per_value(["1", "2", "3", None], categorical_features=["x"])
    assert_agrees(run_in_onnx, model, pd.DataFrame({"x": [2, 3, np.nan]}))


@pytest.mark.parametrize("category", ["NaN", "None", "<NA>"])
def test_nan_is_missing_beside_category_with_similar_name(category):
    model = fit_one_class_per_value([category, "a", None])
    assert_agrees(run_in_onnx, model, pd.DataFrame({"x": [category, "a", np.nan, ""]}))


def test_empty_string_is_missing_beside_category_nan():
    assert_agrees(run_in_onnx, fit_one_class_per_value(["nan", "a"]), pd.DataFrame({"x": ["nan", "a", ""]}))


@pytest.fixture(scope="module")
def fractional_tree():
    """Return a tree with 256 leaves, and its 2,000 training rows."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["a", "b", "c"])
    y = X.sum(axis=1) + rng.normal(size=len(X)) > 0
    X = X.mask(rng.random(X.shape) < 0.1)
    model = tl.TreeClassifier(missing="fractional", pruning=None, max_leaf_nodes=256).fit(X, y)
    assert model.get_n_leaves() == 256
    return model, X


@pytest.mark.parametrize("use_reference", [False, True])
def test_fractional_scoring_for_any_number_of_blocks(fractional_tree, use_reference):
    model, X = fractional_tree
    session = (ReferenceSession if use_reference else import_onnx_runtime().InferenceSession)(model.to_onnx())
    expected_labels, expected_probabilities = model.predict(X), model.predict_proba(X)
    for row_count in (0, 1, 2, 255, 256, 257, 1000):
        labels, probabilities = session.run(None, {name: X[name].to_numpy()[:row_count] for name in X})
        np.testing.assert_array_equal(labels, expected_labels[:row_count], strict=True)
        np.testing.assert_allclose(probabilities, expected_probabilities[:row_count], rtol=1e-12, strict=True)


def test_fractional_scoring_memory_does_not_scale_with_row_count(fractional_tree):
    """The reference evaluator allocates with NumPy, which reports to tracemalloc."""
    model, X = fractional_tree
    session = ReferenceSession(model.to_onnx())
    peak_bytes = []
    for repeat_count in (1, 4):
        inputs = {name: np.tile(X[name], repeat_count) for name in X}
        tracemalloc.start()
        session.run(None, inputs)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] < 1.5 * peak_bytes[0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"day": pd.date_range("2026-01-01", periods=40, freq="ms")}, "no type for the dates"),
        ({"label": np.arange(40) < 20}, "'label' is reserved"),
    ],
)
def test_unrepresentable_column_raises(columns, message):
    model = tl.TreeClassifier().fit(pd.DataFrame(columns), np.arange(40) < 20)
    with pytest.raises(ValueError, match=message):
        model.to_onnx()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["", "a", None], "is a missing value in ONNX"),
        (["nan", "a", None], 'missing values and the category "nan"'),
        ([1, "1", "x"], "as a string and as another type"),
    ],
)
def test_ambiguous_values_raise(values, message):
    with pytest.raises(ValueError, match=message):
        fit_one_class_per_value(values).to_onnx()


def test_command_line_writes_onnx(churn_tree, tmp_path):
    churn_tree.save(tmp_path / "m.json")
    assert run_command(["export", str(tmp_path / "m.json"), "-o", str(tmp_path / "m.onnx")]) == 0
    assert (tmp_path / "m.onnx").read_bytes() == churn_tree.to_onnx()

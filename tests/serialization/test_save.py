"""Round trips through a model file."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import generate_mixed_table, generate_scoring_table, ignore_unseen, parametrize_estimators

pytestmark = ignore_unseen


def save_and_load(estimator, directory):
    estimator.save(directory / "model.json")
    return tl.load(directory / "model.json")


@parametrize_estimators
def test_round_trip_preserves_parameters_predictions_and_exports(create_estimator, tmp_path):
    X, y = generate_mixed_table(3)
    X_new = generate_scoring_table(3)
    model = create_estimator().fit(X, y, np.random.default_rng(0).uniform(0.5, 2, len(y)))
    loaded = save_and_load(model, tmp_path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.predict_proba(X_new).tobytes() == model.predict_proba(X_new).tobytes()
    for method in ("to_text", "to_dot", "to_sql", "to_python"):
        assert getattr(loaded, method)() == getattr(model, method)()
    assert loaded.pruning_path().to_numpy() == pytest.approx(model.pruning_path().to_numpy(), nan_ok=True)


def test_round_trip_preserves_non_json_parameter_types(tmp_path):
    X, y = generate_mixed_table(3)
    model = tl.TreeClassifier(
        discretizer={"integer": tl.discretizers.ChiMerge(0.05), "real": [0.0]},
        costs={(True, False): 3},
        class_weight={True: 2},
        monotonic={"real": 1},
    ).fit(X, y == "class 0")
    loaded = save_and_load(model, tmp_path)
    assert loaded.get_params() == model.get_params()
    assert loaded.to_python("class") == model.to_python("class")


def test_model_with_callable_discretizer_loads_but_cannot_be_refitted(tmp_path):
    X, y = generate_mixed_table(3)
    model = tl.TreeClassifier(discretizer=lambda values, counts: values[len(values) // 2 :][:1]).fit(X, y)
    loaded = save_and_load(model, tmp_path)
    assert loaded.to_sql() == model.to_sql()
    with pytest.raises(ValueError, match="plug-in '<lambda>' is not saved"):
        loaded.fit(X, y)


@pytest.mark.parametrize("output", ["labels", "woe"])
def test_round_trip_preserves_discretizer(output, tmp_path):
    X, y = generate_mixed_table(3)
    X_new = generate_scoring_table(3)
    discretizer = tl.Discretizer(max_bins=3, special_values={"integer": [0]}, group_categories=True, output=output)
    discretizer.fit(X, y == "class 0")
    pd.testing.assert_frame_equal(save_and_load(discretizer, tmp_path).transform(X_new), discretizer.transform(X_new))


def test_failed_save_keeps_existing_file(tmp_path):
    (tmp_path / "model.json").write_text("old")
    with pytest.raises(ValueError, match="Cannot save"):
        tl.ID3Classifier().fit([[0], [1]], pd.Series([frozenset("a"), frozenset("b")])).save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_save_and_report_refuse_the_extension_of_another_format(churn_tree, tmp_path):
    with pytest.raises(ValueError, match=r"Use the extension \.json"):
        churn_tree.save(tmp_path / "model.pmml")
    with pytest.raises(ValueError, match=r"Use the extension \.html"):
        churn_tree.report(tmp_path / "report.pdf", None, None)
    assert not list(tmp_path.iterdir())

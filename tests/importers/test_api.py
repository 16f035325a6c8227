"""An imported tree is an ordinary fitted classifier."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treelearn as tl
from tests.engines import assert_agrees, run_in_duckdb, run_in_python, run_in_records, run_in_sqlite
from tests.export.interchange_engines import run_in_jpmml, run_in_onnx, run_in_pypmml
from tests.importers.helpers import NUMERIC, add_boundary_rows, add_unseen_values, fit_pipeline, generate_table

X, y = generate_table(0)
X_UNSEEN = add_unseen_values(X)


@pytest.fixture(scope="module")
def pipeline():
    return fit_pipeline(X, y, DecisionTreeClassifier(max_leaf_nodes=40, class_weight={0: 1.5}, random_state=0))


@pytest.fixture(scope="module", params=["with X", "without X"])
def model(pipeline, request):
    return tl.import_tree(pipeline, X, y) if request.param == "with X" else tl.import_tree(pipeline)


def test_conditions_name_raw_columns_and_categories():
    labels = (X["contract"] != "Monthly") & (X["tenure"] <= 12)
    text = str(tl.import_tree(fit_pipeline(X, labels), X).rules())
    assert "if tenure ≤ 12 and contract ≠ Monthly then True" in text


def test_search_is_unwrapped_and_columns_are_matched_by_name(pipeline):
    search = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": [2, 3]}, cv=2).fit(X, y)
    model = tl.import_tree(search, pl.from_pandas(X.iloc[:, ::-1].assign(extra=1)), y)
    assert model.feature_names_in_.tolist() == X.columns.tolist()
    np.testing.assert_allclose(model.predict_proba(X_UNSEEN), search.predict_proba(X_UNSEEN))


def test_save_and_pickle_keep_routing_text_and_origin(model, pipeline, tmp_path):
    model.save(tmp_path / "model.json")
    for restored in (tl.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(restored.predict_proba(X_UNSEEN), pipeline.predict_proba(X_UNSEEN))
        assert restored.to_text() == model.to_text()
        with pytest.raises(ValueError, match="An imported tree cannot be refitted"):
            restored.stability(X, y)


@pytest.mark.parametrize(
    "run", [run_in_duckdb, run_in_sqlite, run_in_python, run_in_records, run_in_onnx, run_in_jpmml, run_in_pypmml]
)
def test_exports(run, pipeline):
    model = tl.import_tree(pipeline, X, y)
    assert_agrees(run, model, add_boundary_rows(model, X_UNSEEN))
    assert_agrees(run, model.rules(), X_UNSEEN)


def test_rule_lists_route_unseen_categories(model, pipeline, tmp_path):
    model.rules().save(tmp_path / "rules.json")
    for rules in (model.rules(), tl.load(tmp_path / "rules.json")):
        assert (rules.apply(X_UNSEEN) == model.apply(X_UNSEEN)).all()
        np.testing.assert_allclose(rules.predict_proba(X_UNSEEN), pipeline.predict_proba(X_UNSEEN))


def test_rules_and_explanations(model, pipeline):
    rules = model.rules()
    assert (rules.predict(X) == pipeline.predict(X)).all()
    simplified = rules.simplify(X, y)
    assert len(simplified) < len(rules)
    assert (simplified.predict(X) == y).mean() > 0.75
    np.testing.assert_allclose(model.explain(X_UNSEEN, 1)["probability"], pipeline.predict_proba(X_UNSEEN)[:, 1])
    row = X[:1].assign(contract="new")
    explanation = model.explain(row.iloc[0])
    assert explanation.prediction == pipeline.predict(row)[0]
    assert "contract is new" in repr(explanation)


def test_counterfactual_has_the_precision_of_its_column():
    pipeline = fit_pipeline(X, X["tenure"] <= 12)
    model = tl.import_tree(pipeline, X)
    flips = [model.explain(X.assign(tenure=tenure).iloc[0]).flip.text for tenure in (3, 40)]
    assert flips == ["tenure = 13", "tenure = 12"]


@pytest.mark.parametrize(("tenure", "expected"), [(12, "≤ 12"), (3.3, "≤ 12"), (12.4, "≤ 12.5"), (12.51, "> 12.5")])
def test_explained_value_satisfies_the_printed_condition(tenure, expected):
    table = X[["tenure"]]
    model = tl.import_tree(DecisionTreeClassifier().fit(table, table["tenure"] <= 12), table)
    assert model.explain({"tenure": tenure}).steps[0].condition == f"tenure {expected}"


def test_evaluation_monitoring_and_pruning(model, pipeline):
    X_new, y_new = generate_table(1)
    assert model.evaluate(X_new, y_new).accuracy == pytest.approx(pipeline.score(X_new, y_new))
    assert not model.segments(X, y)["changed"].any()
    assert model.refresh(X_new, y_new).score(X_new, y_new) > model.score(X_new, y_new)
    pruned = model.prune(4)
    assert pruned.get_n_leaves() == 4
    assert pruned.model_.tree.is_leaf[pruned.apply(X_UNSEEN)].all()
    assert "held_out_error" not in model.pruning_path()


def test_diagram_and_report(model, tmp_path):
    model.draw(tmp_path / "tree.svg", X, y)
    assert "Monthly" in (tmp_path / "tree.svg").read_text("utf-8")
    with pytest.raises(ValueError, match="An imported tree cannot be cross-validated"):
        model.prune(4).report(tmp_path / "report.html", X, y)
    model.report(tmp_path / "report.html", *generate_table(1), held_out=True)
    assert "Monthly" in (tmp_path / "report.html").read_text("utf-8")


def test_editor(model, pipeline):
    editor = model.edit(X, y)
    assert editor.model.to_text(max_depth=3) == model.to_text(max_depth=3)
    leaf = model.apply(X)[0]
    editor.split(leaf, "tenure")
    X_other = X_UNSEEN[model.apply(X_UNSEEN) != leaf]
    assert editor.model.get_n_leaves() == model.get_n_leaves() + 1
    np.testing.assert_allclose(editor.model.predict_proba(X_other), pipeline.predict_proba(X_other))
    with pytest.raises(ValueError, match="An imported tree cannot be cross-validated"):
        editor.score()
    X_test, y_test = generate_table(1)
    scores = model.edit(X, y, X_test=X_test, y_test=y_test).score()
    assert scores.loc["steered", "accuracy"] == pytest.approx(pipeline.score(X_test, y_test))


def test_editor_takes_ordered_and_boolean_columns():
    table = X.assign(contract=X["contract"].astype("category").cat.as_ordered(), tenure=X["tenure"] > 12)
    model = tl.import_tree(fit_pipeline(table, y), table)
    assert (model.edit(table, y).model.apply(table) == model.apply(table)).all()


def test_rows_that_the_original_routes_elsewhere_are_reported():
    class ShiftedTree(DecisionTreeClassifier):
        def apply(self, X):
            return super().apply(X + 1)

    table = np.array([[1], [2], [3], [4]])
    with pytest.raises(ValueError, match="at positions 1 to different leaves"):
        tl.import_tree(ShiftedTree().fit(table, [0, 0, 1, 1]), table)


@pytest.mark.parametrize("run", [run_in_duckdb, run_in_sqlite])
def test_sql_reads_booleans_and_fractions_without_a_table(run, tmp_path):
    table = pd.get_dummies(X[["contract"]]).assign(fraction=X["tenure"] / 100)
    tl.import_tree(DecisionTreeClassifier(max_depth=4, random_state=0).fit(table, y)).save(tmp_path / "model.json")
    assert_agrees(run, tl.load(tmp_path / "model.json"), table)


def test_clone_is_unfitted_and_trains_a_native_tree(model):
    unfitted = clone(model)
    with pytest.raises(NotFittedError):
        unfitted.predict(X)
    assert len(unfitted.fit(X, y).stability(X, y, n_resamples=2).leaves) == 2


def test_invalid_arguments(pipeline):
    numbers = X[NUMERIC].to_numpy()
    with pytest.raises(NotFittedError):
        tl.import_tree(clone(pipeline))
    with pytest.raises(ValueError, match="refit=True"):
        tl.import_tree(GridSearchCV(pipeline, {}))
    with pytest.raises(TypeError, match="not DecisionTreeRegressor"):
        tl.import_tree(DecisionTreeRegressor().fit(numbers, y))
    with pytest.raises(ValueError, match="predicts 2 targets"):
        tl.import_tree(DecisionTreeClassifier().fit(numbers, np.column_stack([y, y])))
    with pytest.raises(ValueError, match="from 0 to 1, not None"):
        tl.import_tree(RandomForestClassifier(2).fit(numbers, y))
    with pytest.raises(ValueError, match="must have 6 columns"):
        tl.import_tree(pipeline, numbers)
    with pytest.raises(ValueError, match="class 'left'"):
        tl.import_tree(pipeline, X, y.map({0: 0, 1: "left"}))
    with pytest.raises(ValueError, match=r"lacks the column 'score'.*get_dummies"):
        tl.import_tree(pipeline, X.drop(columns="score"))
    with pytest.raises(ValueError, match="y requires X"):
        tl.import_tree(pipeline, y=y)

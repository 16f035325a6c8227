"""Rules, exports, explanations and serialization of trees with oblique splits."""

import functools
import json
import re
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import assert_agrees, parametrize_engines
from tests.tables import CHURN, ignore_unseen
from tests.training.oblique.helpers import generate_households, get_oblique_names
from treelearn.cli.main import run_command
from treelearn.serialization.document import write_document

pytestmark = ignore_unseen


def generate_training_table(with_missing=True):
    """Return rows whose class depends on a difference, a category indicator and a ratio."""
    X = generate_households(1500)
    y = (X.income - X.expenses + 300 * X.region.isin(["n", "s"]) > 150).astype(int) + (X.debt / X.income > 0.4)
    if with_missing:
        X["expenses"] = X.expenses.mask(np.random.default_rng(1).random(len(X)) < 0.03)
        X["region"] = X.region.mask(X.index % 50 == 0)
    return X, y


@functools.cache
def fit_oblique_model(missing="branch"):
    return tl.TreeClassifier(max_terms=3, missing=missing).fit(*generate_training_table())


@pytest.fixture
def X_test():
    """Rows with missing values, an unseen category and zero denominators."""
    X = generate_households(300, 2).mask(np.random.default_rng(1).random((300, 6)) < 0.05)
    X.loc[:9, "region"] = "abroad"
    X.loc[10:19, "income"] = 0.0
    return X


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"pruning": None},
        {"max_leaf_nodes": 6, "first_split": "age"},
        {"discretizer": "mdlp"},
        {"discretizer": "mdlp", "discretize": "global"},
        {"criterion": "gain_ratio", "class_weight": "balanced"},
        {"criterion": "gini", "pruning": "cost_complexity"},
    ],
    ids=str,
)
def test_leaf_counts_match_rule_text_in_decimal_arithmetic(parameters):
    X, y = generate_training_table(with_missing=False)
    model = tl.TreeClassifier(max_terms=3, **parameters).fit(X, y)
    assert get_oblique_names(model)
    numeric_names = set(X.columns[:4])
    rows = [
        {name: Decimal(str(value)) if name in numeric_names else value for name, value in row.items()}
        for row in X.to_dict("records")
    ]
    for rule in model.rules():
        source = rule.text.translate({ord("≤"): "<=", ord("−"): "-", ord("×"): "*", ord("["): "(", ord("]"): ")"})
        source = re.sub(r"\b(n|e|s|w|yes|no)\b", r"'\1'", re.sub(r"[\d.]+(e-\d+)?", r"Decimal('\g<0>')", source))
        code = compile(source.replace(" = ", " == "), "rule", "eval")
        expected_mask = np.array([eval(code, {"Decimal": Decimal}, row) for row in rows])
        assert np.bincount(y[expected_mask], minlength=3).tolist() == rule.counts.tolist(), rule.text
        assert (rule.mask(X) == expected_mask).all()


@parametrize_engines
@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_exports_match_predictions(run, missing, X_test):
    X, y = generate_training_table()
    model = fit_oblique_model(missing)
    assert any("[" in name for name in get_oblique_names(model))
    assert_agrees(run, model, X_test)
    assert_agrees(run, model.rules().simplify(X, y), X_test)
    ratio_model = tl.TreeClassifier(max_terms=2, missing=missing).fit(X, X.debt / X.income > 0.4)
    assert any("/" in name for name in get_oblique_names(ratio_model))
    assert_agrees(run, ratio_model, X_test.assign(debt=X_test["debt"].mask(X_test.index > 290, 0.0)))


@parametrize_engines
def test_decimal_value_equal_to_threshold_takes_left_branch(run):
    X = generate_households()
    model = tl.TreeClassifier(max_terms=2, max_depth=1).fit(X, X.income - X.expenses > 50)
    (name,) = get_oblique_names(model)
    threshold = Decimal(model.to_text().split(" ≤ ")[1].split(":")[0])
    first, second = name.split(" − ")
    amounts = [Decimal(cents) / 100 for cents in range(200_000, 220_000, 97)]
    ties = pd.DataFrame({first: [float(amount + threshold) for amount in amounts], second: list(map(float, amounts))})
    assert (ties[first] - ties[second] > float(threshold)).any()  # Unrounded float64 arithmetic misroutes some rows.
    assert (model.apply(ties) == 1).all()
    assert_agrees(run, model, ties)
    decimal_query = f"(SELECT {first}::DECIMAL(12, 4) AS {first}, {second}::DECIMAL(12, 4) AS {second} FROM ties)"
    assert len(set(duckdb.sql(model.to_sql("t").replace('"t"', decimal_query)).fetchall())) == 1


def test_counterfactual_changes_input_columns_and_prediction(X_test):
    X, _ = generate_training_table()
    model = fit_oblique_model()
    counterfactual_count = 0
    for row in pd.concat([X[:40], X_test[:40]]).to_dict("records"):
        explanation = model.explain(row)
        if counterfactual := explanation.flip:
            prediction = model.predict(pd.DataFrame([row | counterfactual.changes]))[0]
            assert prediction == counterfactual.prediction != explanation.prediction
            counterfactual_count += 1
    assert counterfactual_count >= 75


def test_fitted_attributes_refer_to_input_columns(X_test):
    X, y = generate_training_table()
    model = fit_oblique_model()
    assert model.n_features_in_ == 6
    assert model.columns_.index.tolist() == list(X)
    importances = dict(zip(X, model.feature_importances_, strict=True))
    assert sum(importances.values()) == pytest.approx(1)
    assert importances["expenses"] > 0.1 > importances["age"]
    split_table = model.show_working(X, y)
    assert model.to_text().startswith(split_table["attribute"][split_table["chosen"]].item())
    with pytest.raises(ValueError, match="lacks the column 'expenses'"):
        model.predict(X_test.drop(columns="expenses"))


def test_load_restores_and_validates_linear_combinations(tmp_path, X_test):
    model = fit_oblique_model()
    model.save(tmp_path / "model.json")
    loaded = tl.load(tmp_path / "model.json")
    assert loaded.to_text() == model.to_text()
    assert loaded.to_sql() == model.to_sql()
    assert (loaded.predict_proba(X_test) == model.predict_proba(X_test)).all()
    for invalid_term in ([6, 1.0, 0], [5, 1.0, 0], [1, 1.0, 1], [5, 1.0, 16]):
        content = json.loads((tmp_path / "model.json").read_text())["content"]
        content["schema"]["sums"][0]["terms"][0] = invalid_term
        write_document(tmp_path / "invalid.json", content)
        with pytest.raises(ValueError, match="not a valid"):
            tl.load(tmp_path / "invalid.json")


def test_commands_accept_oblique_model(tmp_path, capsys):
    model_path = str(tmp_path / "model.json")
    output_path = str(tmp_path / "scored.csv")
    assert run_command(["fit", str(CHURN), "-t", "churn", "--max-terms", "3", "-o", model_path]) == 0
    assert " × " in capsys.readouterr().out
    assert run_command(["predict", model_path, str(CHURN), "-o", output_path]) == 0
    assert (pd.read_csv(output_path)["prediction"] == tl.load(model_path).predict(pd.read_csv(CHURN))).all()
    for command, *options in (["explain", "--row", "5"], ["draw"], ["rules", "--simplify"]):
        assert run_command([command, model_path, str(CHURN), *options]) == 0
        assert "total_day" in capsys.readouterr().out

"""Negations, and categories that the table lacks, in parsed rules and their exports."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.engines import SQL_ENGINES, assert_agrees, run_in_python
from tests.export.interchange_engines import INTERCHANGE_ENGINES, run_in_onnx
from tests.tables import ignore_unseen

pytestmark = ignore_unseen

X = pd.DataFrame({"job": ["Office", "Sales", "Self"] * 20, "code": [1, 2, 3, 4] * 15, "case": np.arange(60) % 10})
y = pd.Series(["bad"] * 20 + ["good"] * 40)
X_NEW = pd.MultiIndex.from_product(
    [["Office", "Sales", "Self", "Crypto", "Pilot", None], [1, 2, 7, 8, np.nan], range(10)], names=list(X)
).to_frame(index=False)
MASKS_BY_CONDITION = {
    "job != Office": X_NEW.job.notna() & (X_NEW.job != "Office"),
    "(job not in {Office, Crypto} or missing)": ~X_NEW.job.isin(["Office", "Crypto"]),
    "job not in {Office, Sales, Self} and job != Crypto": X_NEW.job == "Pilot",
    "job not in {Office, Sales, Self} and Crypto = job": X_NEW.job == "Crypto",
    "job is not missing": X_NEW.job.notna(),
    "job is anything": X_NEW.job.notna() | True,
    "job not in {Office, <unseen>}": X_NEW.job.isin(["Sales", "Self", "Crypto"]),
    "job in {Sales, <unseen>}": X_NEW.job.isin(["Sales", "Pilot"]),
    "code in {1, 7}": X_NEW.code.isin([1, 7]),
    "code not in {2, 7.0}": X_NEW.code.isin([1, 8]),
}


@pytest.fixture(scope="module")
def rules():
    lines = [f"if case = {index} and {condition} then bad" for index, condition in enumerate(MASKS_BY_CONDITION)]
    with pytest.warns(tl.UnseenValueWarning, match="lacks: 'Crypto' in 'job'; 7 in 'code'"):
        return tl.read_rules("\n".join(lines), X, y)


def test_conditions_match_pandas_after_printing_and_saving(rules, tmp_path):
    rules.save(tmp_path / "rules.json")
    for variant in (rules, tl.read_rules(str(rules), X, y), tl.load(tmp_path / "rules.json")):
        for index, (condition, mask) in enumerate(MASKS_BY_CONDITION.items()):
            assert variant[index].mask(X_NEW).tolist() == (mask & (X_NEW.case == index)).tolist(), condition
    assert rules[0].text == "case = 0 and job ≠ Office"


@pytest.mark.parametrize("run", [*SQL_ENGINES, run_in_python, *INTERCHANGE_ENGINES])
def test_exports_agree_on_negations_and_absent_categories(rules, run):
    assert_agrees(run, rules, X_NEW)


@pytest.mark.parametrize("run", [*SQL_ENGINES, run_in_python, *INTERCHANGE_ENGINES])
def test_numeric_negations_match_pandas_and_exports(run, tmp_path):
    days = pd.date_range("2026-01-01", periods=3)
    table = pd.MultiIndex.from_product([[-1, 0, 0.1, 3, np.nan], [0, 1, 2], days], names=["a", "b", "day"])
    table = table.to_frame(index=False)
    text = """if a != 0 and a < 3 and a != 0.1 and day != 2026-01-02 then u
        if a + b != 1 and b >= 1 then u
        if (3 != a or missing) and b != 0 then u"""
    labels = np.where(table.b > 0, "u", "v")
    tl.read_rules(str(tl.read_rules(text, table, labels)), table, labels).save(tmp_path / "rules.json")
    rules = tl.load(tmp_path / "rules.json")
    masks = [
        (table.a == -1) & (table.day != days[1]),
        table.a.notna() & (table.a + table.b != 1) & (table.b >= 1),
        (table.a != 3) & (table.b != 0),
    ]
    assert rules.apply(table).tolist() == np.select(masks, [0, 1, 2], 3).tolist()
    assert_agrees(run, rules[1:] if run is run_in_onnx else rules, table)  # ONNX has no dates.
    assert "2.9999" not in rules.to_sql("t") + rules.to_python()


@pytest.mark.parametrize(
    ("condition", "hint"),
    [
        ("job = 'Self'", "straight double quotes"),
        ("job != “Self”", "straight double quotes"),
        ("job != null", "is missing"),
        ("job = missing", "is missing"),
        ("job in {Self Sales}", "commas"),
        ("job in (Self, Sales)", "braces"),
        ("job <> Self", "= or !="),
        ("job is not Self", "= or !="),
        ("case > 1,000", "thousands"),
        ("case between 1 and 4", "1 <= x <= 4"),
        ("not case", "needs a comparison"),
        ("1 != case < 4", "chained"),
        ('job = "or between" + ', "double quotes"),
    ],
)
def test_error_names_the_remedy_for_a_common_mistake(condition, hint):
    with pytest.raises(ValueError, match=hint):
        tl.read_rules(f"if {condition} then bad", X, y)


def test_quotes_distinguish_a_similar_category_from_a_typo():
    with pytest.raises(ValueError, match="Did you mean 'Office'.*double quotes"):
        tl.read_rules("if job = Officer then bad", X, y)
    rules = tl.read_rules(str(tl.read_rules('if job = "Officer" then bad', X, y)), X, y)
    assert rules.predict(pd.DataFrame({"job": ["Officer", "Office"]})).tolist() == ["bad", "good"]


def test_absent_category_has_no_rank():
    X_ordered = X.assign(job=pd.Categorical(X.job, ordered=True))
    rules = tl.read_rules("if job > Office then bad\nif job = Crypto then bad", X_ordered, y)
    assert rules.apply(pd.DataFrame({"job": ["Self", "Crypto", "Office"]})).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="Line 1: 'Crypto' has no rank"):
        tl.read_rules("if job > Crypto then bad\nif job = Crypto then bad", X_ordered, y)


def test_printed_complement_of_a_tree_excludes_unseen_categories():
    X = pd.DataFrame({"state": list("abcdefghij") * 10})
    y = X.state < "c"
    rules = tl.TreeClassifier().fit(X, y).rules()
    assert "state not in {a, b, <unseen>}" in str(rules)
    assert tl.read_rules(str(rules), X, y).apply(pd.DataFrame({"state": ["z"]})).tolist() == [2]


def test_printed_rules_of_an_imported_tree_route_unseen_categories():
    X_train, X_new, labels = X[["job"]], X_NEW[["job"]].dropna(), X.job != "Office"
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(X_train, labels)
    parsed = tl.read_rules(str(tl.import_tree(pipeline, X_train).rules()), X_train, labels)
    assert "job ≠ Office" in [rule.text for rule in parsed]
    assert parsed.apply(X_new).max() < len(parsed)
    assert parsed.predict(X_new).tolist() == pipeline.predict(X_new).tolist()

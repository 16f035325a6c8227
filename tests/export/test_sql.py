"""SQL syntax per dialect, and queries on tables as each engine imports them."""

import contextlib
import csv
import functools
import itertools
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

import treelearn as tl
from tests.engines import (
    SQL_ENGINES,
    TABLE_NAME,
    assert_agrees,
    connect_to_duckdb,
    connect_to_postgres,
    run_in_duckdb,
    run_in_mariadb,
    run_in_sqlite,
)
from tests.export.helpers import (
    SYMBOL_FORMATS,
    fit_on_random_table,
    fit_one_class_per_value,
    generate_number_strings,
    generate_symbol_strings,
)
from tests.tables import SHARED, generate_mixed_table, ignore_unseen, require_path
from treelearn.export.dialects import DIALECTS

pytestmark = ignore_unseen


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("estimator_name", ["unpruned", "c45"])
def test_query_parses_and_selects_kept_columns(dialect, estimator_name):
    model = fit_on_random_table(estimator_name, 1)
    query = sqlglot.parse_one(model.to_sql("shop.customers", dialect, keep=["id"]), dialect)
    table = query.find(sqlglot.exp.Table)
    fold_case = str.upper if dialect == "snowflake" else str
    assert query.named_selects[:3] == [fold_case("id"), "prediction", "probability_class 0"]
    assert (table.db, table.name) == (fold_case("shop"), fold_case("customers"))


def test_mariadb_compares_latin1_text_exactly():
    X = pd.DataFrame({"city": ["Zürich", "Zurich", "zürich", "Bern ", "Bern"]})
    model = tl.ID3Classifier().fit(X, range(5))
    assert_agrees(functools.partial(run_in_mariadb, text_type="text CHARSET latin1"), model, X)


def test_identifiers_and_literals_follow_dialect_rules():
    X = pd.DataFrame({"plan": ["${x}", "a ", "a"], "two words": 1})
    model = tl.ID3Classifier().fit(X, ["a.b", "a(b", "$5"])
    assert "${" not in model.to_sql(dialect="spark")
    assert 'FROM "CUSTOMERS"' in model.to_sql("customers", "snowflake", keep=["two words"])
    assert '"two words"' in model.to_sql("customers", "snowflake", keep=["two words"])
    assert '"plan" IN' in model.to_sql("customers", "snowflake", exact_names=True)
    aliases = sqlglot.parse_one(model.to_sql(dialect="bigquery", node=False), "bigquery").named_selects
    assert aliases == ["prediction", "probability_0__5", "probability_1_a_b", "probability_2_a_b"]
    assert "([plan] + N'|') COLLATE Latin1_General_BIN2 IN (N'a |')" in model.to_sql(dialect="tsql")


def test_duckdb_scores_raw_telco_csv():
    path = require_path(SHARED / "churn" / "Telco-Customer-Churn.csv")
    X = tl.read_table(path)
    model = tl.TreeClassifier(first_split="TotalCharges").fit(X.drop(columns=["Churn", "customerID"]), X["Churn"])
    relation = duckdb.read_csv(str(path))
    assert relation.query("raw", model.to_sql("raw")).df()["prediction"].tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("declared_type", ["TEXT", "REAL"])
@pytest.mark.parametrize("na_value", ["", "NA"])
def test_sqlite_scores_imported_csv(declared_type, na_value):
    X, y = generate_mixed_table(3, 300)
    X = X.select_dtypes("number").assign(code=np.resize([1, 2, np.nan], len(X)))
    model = tl.TreeClassifier(pruning=None, categorical_features=["code"]).fit(X, y)
    names, *rows = csv.reader(X.to_csv(index=False, na_rep=na_value).splitlines())
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t ({', '.join(f'[{name}] {declared_type}' for name in names)})")
        connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(names))})", rows)
        assert [row[-1] for row in connection.execute(model.to_sql("t", "sqlite"))] == model.apply(X).tolist()


@pytest.mark.parametrize("run", SQL_ENGINES)
@pytest.mark.parametrize("decimal_mark", [None, ".", ","])
def test_result_is_null_exactly_where_predict_rejects_number(run, decimal_mark):
    model, strings, expected = generate_number_strings(decimal_mark)
    rows = run(model, pd.DataFrame({"x": strings}))
    assert dict(zip(strings, [row[0] for row in rows], strict=True)) == dict(zip(strings, expected, strict=True))


@pytest.mark.parametrize("run", SQL_ENGINES)
@pytest.mark.parametrize("values", SYMBOL_FORMATS)
def test_result_is_null_exactly_where_predict_rejects_symbols(run, values):
    model, strings, expected = generate_symbol_strings(*values)
    rows = run(model, pd.DataFrame({"x": strings}))
    assert dict(zip(strings, [row[0] for row in rows], strict=True)) == dict(zip(strings, expected, strict=True))


@pytest.mark.parametrize("run", SQL_ENGINES)
@pytest.mark.parametrize(
    "estimator", [tl.TreeClassifier(), tl.C45Classifier(), tl.Discretizer(output="onehot")], ids=repr
)
@pytest.mark.parametrize(
    ("values", "invalid"), [(["1.234,5", "200.000,25"], "100000.5"), (["2026-01-01", "2026-03-01"], "02/03/2026")]
)
def test_invalid_text_makes_every_output_of_its_row_null(run, estimator, values, invalid):
    estimator.fit(pd.DataFrame({"x": values * 30}), [0, 1] * 30)
    invalid_row, *other_rows = run(estimator, pd.DataFrame({"x": [invalid, *values, None]}))
    assert set(invalid_row) == {None}
    assert None not in itertools.chain(*other_rows)


@pytest.mark.parametrize("run", [run_in_sqlite, run_in_mariadb])
def test_text_is_not_coerced_to_zero_for_model_trained_on_numbers(run):
    model = fit_one_class_per_value([0.0, 5.0, np.nan])
    assert [row[0] for row in run(model, pd.DataFrame({"x": ["0", "5", "NA", "five"]}))] == [0, 1, 2, None]


@pytest.mark.parametrize("run", [run_in_sqlite, run_in_mariadb])
def test_invalid_date_is_not_coerced(run):
    model = fit_one_class_per_value(["2026-01-01", "2026-03-01"])
    X = pd.DataFrame({"x": ["2026-02-30", "2026-01-12/2026-01-18", "now", "2026-02-28 10:00"]})
    assert [row[0] for row in run(model, X)] == [None, None, None, 1]


def test_thousands_separator_absent_from_training_is_parsed():
    assert_agrees(run_in_duckdb, fit_one_class_per_value(["1,5", "1999,5"]), pd.DataFrame({"x": ["2.000", "2,000"]}))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("values", [["1'234,5 €", "(7,25)"], ["2026-01-01 10:00:00", "2026-01-01 10:00:30"]])
def test_text_parser_is_valid_syntax(dialect, values):
    query = sqlglot.parse_one(fit_one_class_per_value(values).to_sql(dialect=dialect), dialect)
    assert query.named_selects == ["prediction", "probability_0", "probability_1", "node"]


def test_tsql_converts_numbers_and_dates_without_loss():
    """SQL Server's default conversion to text keeps 6 digits of a FLOAT, and no seconds of a DATETIME."""
    number_query = fit_one_class_per_value(["1234571.5", "1234573", "NA"]).to_sql(dialect="tsql")
    assert "LIKE '+%') THEN CAST([x] AS FLOAT)" in number_query
    date_query = fit_one_class_per_value(["2026-01-01 10:00:00", "2026-01-01 10:00:30"]).to_sql(dialect="tsql")
    assert date_query.count("[x]") == date_query.count("CONVERT(NVARCHAR(MAX), [x], 121)") > 0
    assert "END AS DATETIME2)" in date_query


def test_kept_column_may_also_be_an_input():
    X = pd.DataFrame({"amount": ["1,5", "2,5"] * 20, "Plan": list("aabb") * 10})
    model = tl.C45Classifier().fit(X, [0, 1, 2, 3] * 10)
    with connect_to_duckdb(X) as connection:
        result = connection.execute(model.to_sql(TABLE_NAME, keep=["amount", "plan"])).df()
    assert result.iloc[:, :3].to_numpy().tolist() == X.assign(y=model.predict(X)).to_numpy().tolist()


def test_postgres_column_names_are_unique_within_63_bytes():
    X = pd.DataFrame({"x": [0, 1]})
    model = tl.ID3Classifier().fit(X, ["клиент с высоким риском оттока: да", "клиент с высоким риском оттока: нет"])
    with connect_to_postgres(X) as connection:
        cursor = connection.execute(model.to_sql(TABLE_NAME, "postgres"))
        assert [column.name[:15] for column in cursor.description[1:3]] == ["probability_0_к", "probability_1_к"]


@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_large_postgres_query_avoids_jit_and_works_in_view_and_insert(missing):
    X, y = generate_mixed_table(0, 1500)
    model = tl.TreeClassifier(pruning=None, missing=missing, max_leaf_nodes=300).fit(X, y)
    query = model.to_sql(TABLE_NAME, "postgres")
    assert model.get_n_leaves() > 250
    with connect_to_postgres(X[:50]) as connection:
        connection.execute(f"CREATE TEMPORARY VIEW scores AS {query}")
        connection.execute("CREATE TEMPORARY TABLE results (LIKE scores)")
        connection.execute(f"INSERT INTO results {query}")
        for name in ("scores", "results"):
            rows = connection.execute(f"SELECT * FROM {name}").fetchall()
            assert_agrees(lambda model, X, rows=rows: rows, model, X[:50])
        connection.execute(f'ANALYZE "{TABLE_NAME}"')
        plan = connection.execute(f"EXPLAIN (FORMAT JSON) {query}").fetchone()[0][0]["Plan"]
        jit_above_cost = float(connection.execute("SHOW jit_above_cost").fetchone()[0])
    assert plan["Total Cost"] / plan["Plan Rows"] * 120_000 < jit_above_cost


def test_bigquery_aliases_table_and_replaces_illegal_characters():
    model = tl.ID3Classifier().fit(pd.DataFrame({"plan": ["a", "b"]}), ["≤50€", ">50 é"])
    query = sqlglot.parse_one(model.to_sql("shop.plan", "bigquery"), "bigquery")
    assert query.named_selects[1:3] == ["probability_>50 é", "probability__50_"]
    assert query.find(sqlglot.exp.Table).alias not in ("", "plan")


def test_bigquery_query_fits_in_one_megabyte_or_raises():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(30_000, 6)).round(2)).add_prefix("measurement_")
    y = rng.integers(3, size=len(X))
    model = tl.TreeClassifier(pruning=None, missing="fractional", max_leaf_nodes=1304).fit(X, y)
    assert model.get_n_leaves() == 1304
    assert len(model.to_sql(dialect="bigquery").encode()) <= 2**20
    with pytest.raises(ValueError, match="BigQuery accepts at most 1,048,576"):
        tl.TreeClassifier(pruning=None, max_leaf_nodes=8000).fit(X, y).to_sql(dialect="bigquery")

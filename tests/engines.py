"""Runners that execute a model's exports. Each returns rows of the prediction, the probabilities and the node."""

import contextlib
import json
import os
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest

from tests.export.helpers import NO_NODE, to_rows

TABLE_NAME = "my table"
POSTGRES_TYPES = {"f": "float8", "i": "int8", "b": "boolean", "O": "text", "M": "timestamp"}  # By dtype.kind.
MARIADB_TYPES = {"f": "double", "i": "bigint", "u": "bigint unsigned", "b": "boolean", "M": "datetime(6)"}


@contextlib.contextmanager
def connect_to_duckdb(X):
    """Yield a connection that has ``X`` as `TABLE_NAME`."""
    with duckdb.connect() as connection:
        connection.register(TABLE_NAME, X.astype(dict.fromkeys(X.select_dtypes(["category", "string"]), object)))
        yield connection


def run_in_duckdb(model, X):
    with connect_to_duckdb(X) as connection:
        return connection.execute(model.to_sql(TABLE_NAME, "duckdb")).fetchall()


def run_in_sqlite(model, X):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql(TABLE_NAME, connection)
        return connection.execute(model.to_sql(TABLE_NAME, "sqlite")).fetchall()


@contextlib.contextmanager
def connect_to_postgres(X):
    """Yield a connection that has ``X`` in the temporary table `TABLE_NAME`."""
    if "TREELEARN_TEST_POSTGRES" not in os.environ:
        pytest.skip("set TREELEARN_TEST_POSTGRES to a connection string")
    import psycopg
    from psycopg.sql import SQL, Identifier

    columns = []
    for name, dtype in X.dtypes.items():
        type_name = "timestamptz" if isinstance(dtype, pd.DatetimeTZDtype) else POSTGRES_TYPES[dtype.kind]
        columns.append(SQL("{} {}").format(Identifier(name), SQL(type_name)))
    with psycopg.connect(os.environ["TREELEARN_TEST_POSTGRES"]) as connection:
        connection.execute(
            SQL("CREATE TEMPORARY TABLE {} ({})").format(Identifier(TABLE_NAME), SQL(", ").join(columns))
        )
        with connection.cursor().copy(f'COPY "{TABLE_NAME}" FROM STDIN') as copy:
            for row in to_rows(X):
                copy.write_row(row)
        yield connection


def run_in_postgres(model, X):
    with connect_to_postgres(X) as connection:
        return connection.execute(model.to_sql(TABLE_NAME, "postgres")).fetchall()


def run_in_mariadb(model, X, text_type="text"):
    if "TREELEARN_TEST_MARIADB" not in os.environ:
        pytest.skip("set TREELEARN_TEST_MARIADB to the socket of a server with a database called test")
    import pymysql

    type_names = MARIADB_TYPES | {"O": text_type}
    columns = []
    for name, dtype in X.dtypes.items():
        type_name = "timestamp(6) null" if isinstance(dtype, pd.DatetimeTZDtype) else type_names[dtype.kind]
        columns.append(f"`{str(name).replace('`', '``')}` {type_name}")
    X = X.assign(**{name: X[name].dt.tz_convert(None) for name in X.select_dtypes("datetimetz")})
    server = {"unix_socket": os.environ["TREELEARN_TEST_MARIADB"], "user": "root", "database": "test"}
    with pymysql.connect(**server, charset="utf8mb4") as connection, connection.cursor() as cursor:
        cursor.execute("SET time_zone = '+00:00'")
        cursor.execute(f"CREATE TEMPORARY TABLE `{TABLE_NAME}` ({', '.join(columns)}) CHARSET utf8mb4")
        cursor.executemany(f"INSERT INTO `{TABLE_NAME}` VALUES ({', '.join(['%s'] * len(columns))})", to_rows(X))
        cursor.execute("SET time_zone = '+05:00'")  # The result must not depend on the session's time zone.
        cursor.execute(model.to_sql(TABLE_NAME, "mariadb"))
        return cursor.fetchall()


def run_in_python(model, X):
    namespace = {}
    for returns in ("class", "probabilities"):
        source = model.to_python(returns)
        assert "import" not in source
        exec(source, namespace)
    return [(namespace["predict"](row), *namespace["predict_proba"](row).values()) for row in X.to_dict("records")]


def run_in_records(model, X):
    """Score one record at a time, after a round trip through JSON."""
    records = [dict(zip(X, row, strict=True)) for row in to_rows(X)]
    records = json.loads(json.dumps(records, default=pd.Timestamp.isoformat))
    rows = [(*model.predict(record), *model.predict_proba(record)[0], *model.apply(record)) for record in records]
    assert model.predict_proba(records).tolist() == [list(row[1:-1]) for row in rows]
    return rows


SQL_ENGINES = [run_in_duckdb, run_in_sqlite, run_in_postgres, run_in_mariadb]
parametrize_engines = pytest.mark.parametrize("run", [*SQL_ENGINES, run_in_python])


def assert_agrees(run, model, X):
    """Assert that the runner ``run`` returns the model's nodes, probabilities and classes for ``X``."""
    rows = run(model, X)
    if run is not run_in_python and rows[0][-1] is not NO_NODE:
        assert [row[-1] for row in rows] == model.apply(X).tolist()
    np.testing.assert_allclose([row[1 : 1 + len(model.classes_)] for row in rows], model.predict_proba(X), rtol=1e-12)
    assert [row[0] for row in rows] == model.predict(X).tolist()

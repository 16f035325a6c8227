"""A generator for each type of column, and the types that each engine can store."""

import pandas as pd

from tests.engines import run_in_duckdb, run_in_mariadb, run_in_postgres, run_in_python, run_in_sqlite
from tests.tables import MARKUP

START = pd.Timestamp("2026-03-28")

# Each converts a Series of integers from 0 to 11.
COLUMN_FACTORIES = {
    "floats": lambda n: n * 0.1 - 0.35,
    "float32": lambda n: (n * 0.1).astype("float32"),
    "integers": lambda n: n * 1000 - 3000,
    "nullable": lambda n: n.astype("Int64"),
    "uint64": lambda n: n.astype("uint64") * 2**50 + 2**63,
    "booleans": lambda n: (n > 4).astype("boolean"),
    "strings": lambda n: n.map(
        dict(enumerate(["?", "NA", "None", "a", "A", "Zürich", "1.1", "1.10", "true", "-", "é", "b"]))
    ),
    "markup": lambda n: n.map(dict(enumerate(MARKUP))),
    "integer categories": lambda n: n.astype("category"),
    "zero-padded codes": lambda n: n.map("{:03}".format),
    "ordered": lambda n: pd.cut(n, 4, labels=["S", "M", "L", "XL"]),
    "numbers as text": lambda n: n.map("{}.5".format),
    "currency": lambda n: (n * 700.25).map("${:,.2f}".format),
    "days": lambda n: START + pd.to_timedelta(n, "D"),
    "milliseconds": lambda n: START + pd.to_timedelta(n * 250, "ms"),
    "nanoseconds": lambda n: START.as_unit("ns") + pd.to_timedelta(n * 700, "ns"),
    "time zone": lambda n: (START + pd.to_timedelta(n * 5, "h")).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    "dates as text": lambda n: (START + pd.to_timedelta(n, "D")).astype(str),
    "periods": lambda n: (START + pd.to_timedelta(n * 31, "D")).dt.to_period("M"),
    "durations": lambda n: pd.to_timedelta(n * 7, "h"),
    "accounting": lambda n: n.map(lambda value: f"(${5 - value}.50)" if value < 5 else f"$ {value * 300:,}"),
    "decimal commas": lambda n: (n + 1).map("{}.250,5 €".format),
    "times of day": lambda n: n.map(lambda value: f"{2 * value:02}:{5 * value:02}"),
    "units": lambda n: (n * 700).map("{:,}m2".format),
}
# The column types that each runner cannot store in a table.
UNSUPPORTED_TYPES = {
    run_in_python: (),
    run_in_duckdb: (),
    run_in_sqlite: ("uint64", "nanoseconds", "durations"),
    run_in_postgres: ("uint64", "nanoseconds", "durations"),
    run_in_mariadb: ("nanoseconds", "durations"),
}


def convert_to_database_types(X):
    X = X.copy()
    for name, dtype in X.dtypes.items():
        if isinstance(dtype, pd.PeriodDtype):
            X[name] = X[name].dt.start_time
        elif dtype == "category" and dtype.categories.dtype.kind == "i":
            X[name] = X[name].astype("Int64")
    return X

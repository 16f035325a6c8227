"""The exports of a `Discretizer`, run in real engines and compared with `transform`."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import SQL_ENGINES, TABLE_NAME, connect_to_duckdb, parametrize_engines, run_in_python
from tests.export.interchange_engines import PMML_ENGINES, load_in_pypmml
from tests.tables import create_markup_table, generate_mixed_table, generate_scoring_table, ignore_unseen

pytestmark = ignore_unseen
parametrize_bin_engines = pytest.mark.parametrize("run", [*SQL_ENGINES, run_in_python, *PMML_ENGINES])


def assert_export_matches_transform(run, discretizer, X):
    if run is run_in_python:
        namespace = {}
        exec(discretizer.to_python(), namespace)
        rows = [list(namespace["transform"](row).values()) for row in X.to_dict("records")]
    else:
        rows = list(map(list, run(discretizer, X)))
    assert rows == discretizer.transform(X).astype(object).to_numpy().tolist()


@parametrize_engines
@pytest.mark.parametrize("output", ["ordinal", "labels", "onehot", "woe"])
def test_export_matches_transform(run, output):
    X, y = generate_mixed_table(3, 300)
    special_values = {"integer": [0, -3], "string": ["q"], "day": [pd.Timestamp("2026-01-05")]}
    discretizer = tl.Discretizer(
        output=output, max_bins=4, special_values=special_values, group_categories=True, target_class="class 1"
    )
    X_new = pd.concat([X, generate_scoring_table(3), X[:2].assign(string="")], ignore_index=True)
    assert_export_matches_transform(run, discretizer.fit(X, y), X_new)


@parametrize_engines
def test_export_escapes_markup(run):
    X, y = create_markup_table()
    X = X.iloc[:, [0, 1, 4, 9]]
    assert_export_matches_transform(run, tl.Discretizer({name: [[name]] for name in X}, output="labels").fit(X, y), X)


@parametrize_bin_engines
@pytest.mark.parametrize(("training_dtype", "scoring_dtype"), [("float64", "float32"), ("float32", "float64")])
def test_special_value_matches_in_either_float_precision(run, training_dtype, scoring_dtype):
    X = pd.DataFrame({"x": [-999.9, -1000.0, -999.0, *np.arange(20.0)]})
    discretizer = tl.Discretizer([5], output="labels", special_values=[-999.9]).fit(X.astype(training_dtype))
    X_new = X.astype(scoring_dtype)
    special_label, *other_labels = discretizer.transform(X_new)["x"]
    assert special_label not in other_labels
    assert_export_matches_transform(run, discretizer, X_new)


@pytest.mark.parametrize("export_format", ["sql", "python", "pmml"])
def test_onehot_names_are_sanitized_and_unique_across_columns(export_format):
    X = pd.DataFrame({"a[1]": [0.5, 2.5], "a": ["b_c", "b_c"], "a_b": ["c", "c"]})
    discretizer = tl.Discretizer({"a[1]": [1.5], "a": [["b_c"]], "a_b": [["c"]]}, output="onehot").fit(X)
    if export_format == "sql":
        with connect_to_duckdb(X) as connection:
            names = connection.sql(discretizer.to_sql(TABLE_NAME)).columns
    elif export_format == "python":
        namespace = {}
        exec(discretizer.to_python(), namespace)
        names = namespace["transform"](X.iloc[0].to_dict())
    else:
        names = load_in_pypmml(discretizer).outputNames
    assert list(names) == discretizer.get_feature_names_out().tolist()
    assert {"a(1)_over 1.5", "a_b_c", "a_b_c_2"} <= set(names)

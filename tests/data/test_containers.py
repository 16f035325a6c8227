"""pyarrow, polars and DuckDB input is read by name, and gives the results of pandas input."""

import datetime
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from narwhals.exceptions import InvalidOperationError
from pandas.testing import assert_frame_equal

import treelearn as tl

CONVERTERS = {
    "pyarrow": pa.table,
    "record_batch": pa.RecordBatch.from_pandas,
    "reader": lambda frame: pa.table(frame).to_reader(max_chunksize=50),
    "polars": pl.from_pandas,
    "lazy_polars": lambda frame: pl.from_pandas(frame).lazy(),
    "duckdb": lambda frame: duckdb.connect().from_arrow(pa.table(frame)),
}
for_each_container = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)


def generate_table(n_rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=n_rows),
            "^age.*$": rng.normal(size=n_rows).round(1),  # polars reads such a name as a pattern.
            'plan "a.b"': rng.choice(["basic", "plus", None], n_rows),
            "count": pd.array(rng.choice([1, 2, 3, None], n_rows), "Int64"),
        }
    )
    return X, pd.Series(np.where((X["^age.*$"] > 0) & (X['plan "a.b"'] != "plus"), "left", "stayed"), name="status")


X, y = generate_table()


@pytest.fixture(scope="module")
def model():
    return tl.TreeClassifier().fit(X, y)


@for_each_container
def test_fit_matches_pandas(model, convert):
    fitted = tl.TreeClassifier().fit(convert(X), y)
    assert fitted.to_text() == model.to_text()
    assert_frame_equal(fitted.columns_, model.columns_)


@for_each_container
def test_reordered_columns_are_matched_by_name(model, convert):
    reordered = X.iloc[:, ::-1]
    np.testing.assert_array_equal(model.predict(convert(reordered)), y)
    np.testing.assert_array_equal(model.rules().predict(convert(reordered)), y)
    assert model.score(convert(reordered), convert(y.to_frame())) == 1


@for_each_container
def test_absent_column_raises_with_closest_name(model, convert):
    with pytest.raises(ValueError, match=r"lacks the column '\^age.*Did you mean '\^Age"):
        model.predict(convert(X.rename(columns={"^age.*$": "^Age.*$"})))


@for_each_container
def test_single_leaf_predicts_every_row(convert):
    assert len(tl.TreeClassifier().fit(X, ["a"] * len(X)).predict(convert(X))) == len(X)


def test_prediction_collects_only_required_columns(model):
    lazy_frame = pl.from_pandas(X).lazy().with_columns(noise=pl.nth(2).cast(pl.Float64))
    relation = duckdb.connect().from_df(X).select("* REPLACE (error('evaluated') AS noise)")
    for table in (lazy_frame, relation):
        np.testing.assert_array_equal(model.predict(table), y)
        with pytest.raises((InvalidOperationError, duckdb.Error), match="conversion|evaluated"):
            tl.TreeClassifier().fit(table, y)


@for_each_container
def test_information_measures_match_pandas(convert):
    labels = y.to_frame()
    assert_frame_equal(tl.rank_attributes(convert(X), convert(labels)), tl.rank_attributes(X, y))
    assert tl.entropy(convert(labels)) == tl.entropy(y)
    assert tl.information_gain(convert(X[["count"]]), convert(labels)) == tl.information_gain(X["count"], y)


@for_each_container
def test_transform_returns_eager_table_of_same_library(convert):
    discretizer = tl.Discretizer("equal_width", output="labels").fit(X)
    table = convert(X.iloc[:, ::-1])
    result = discretizer.transform(table)
    assert type(result) is (pl.DataFrame if isinstance(table, pl.DataFrame | pl.LazyFrame) else pa.Table)
    assert pa.table(result).to_pydict() == pa.table(discretizer.transform(X)).to_pydict()


@for_each_container
def test_hierarchies_match_pandas(convert):
    numeric = tl.NumericHierarchy(convert(X[["noise"]]))
    assert numeric.to_text() == tl.NumericHierarchy(X["noise"]).to_text()
    assert numeric.transform(convert(X[["noise"]])).equals(numeric.transform(X["noise"]))
    cities = pd.DataFrame({"city": ["Oslo", "Lyon", "Nice"], "country": ["NO", "FR", "FR"]})
    hierarchy = tl.CategoryHierarchy(convert(cities))
    assert hierarchy.to_text() == tl.CategoryHierarchy(cities).to_text()
    assert hierarchy.transform(convert(cities[["city"]]), "country").tolist() == ["NO", "FR", "FR"]
    assert hierarchy.transform(pa.array(["Nice"]), "country").tolist() == ["FR"]


@for_each_container
def test_surrogate_matches_pandas(model, convert):
    expected = tl.surrogate(model, X, n_extra_rows=100)
    assert tl.surrogate(model, convert(X), n_extra_rows=100).to_text() == expected.to_text()


@pytest.mark.parametrize("convert_column", [pa.array, lambda values: pa.chunked_array([values]), pl.Series])
def test_zero_weights_drop_rows(convert_column):
    weights = np.arange(len(X)) % 3
    expected = tl.TreeClassifier().fit(X, y, weights).to_text()
    for table in (pa.table(pl.from_pandas(X)), pl.from_pandas(X)):  # The former has string views.
        assert tl.TreeClassifier().fit(table, convert_column(y.tolist()), convert_column(weights)).to_text() == expected


def test_target_with_several_columns_raises():
    with pytest.raises(ValueError, match=r"y must be one column, but is a table of shape \(200, 4\)"):
        tl.TreeClassifier().fit(X, pa.table(X))


def test_pandas_index_in_arrow_table_is_no_feature():
    shuffled = X.sample(frac=1, random_state=0)
    fitted = tl.TreeClassifier().fit(pa.Table.from_pandas(shuffled), y[shuffled.index])
    assert fitted.feature_names_in_.tolist() == list(X)


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("(i * 0.1 + 0.1)::DECIMAL(9, 1)", [0.1, 0.2, 0.3, 0.4]),
        ("i::HUGEINT", [0, 1, 2, 3]),
        ("DATE '2024-01-01' + i::INTEGER", pd.date_range("2024-01-01", periods=4)),
        ("to_hours(i * 30)", pd.to_timedelta([0, 30, 60, 90], "h")),
        ("to_months(nullif(i, 0)::INTEGER)", pd.to_timedelta([None, 30, 60, 90], "D")),
        ("(['b', 'b', 'a', 'a'][i + 1])::ENUM('b', 'a')", list("bbaa")),
        ("nullif(i, 0) > 1", [None, False, True, True]),
    ],
)
def test_duckdb_types_match_pandas(expression, values):
    relation = duckdb.connect().sql(f"SELECT {expression} AS x FROM range(4) t(i)")
    estimator = tl.TreeClassifier(pruning=None, min_samples_leaf=1)
    expected = estimator.fit(pd.DataFrame({"x": values}), list("aabb")).to_text()
    assert estimator.fit(relation, list("aabb")).to_text() == expected
    assert estimator.get_n_leaves() == 2


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pl.Series(list("bac"), dtype=pl.Categorical), ("category", tuple("abc"))),
        (pl.Series(list("cab"), dtype=pl.Categorical), ("category", tuple("abc"))),
        (pl.Series(list("abc"), dtype=pl.Enum(list("cab"))), ("ordered", tuple("cab"))),
        (pl.Series(list("bac"), dtype=pl.Object), ("category", tuple("abc"))),
        (pl.Series([1, 2, 3], dtype=pl.Int128), ("integer", ())),
        (pl.Series([datetime.date(2024, 1, 1), None, datetime.date(9999, 12, 31)]), ("date", ())),
    ],
)
def test_polars_types(column, expected):
    inferred = tl.TreeClassifier().fit(pl.DataFrame({"x": column}), [0, 1, 0]).model_.schema.columns[0]
    assert (inferred.column_type, inferred.categories) == expected


def test_nullable_integers_keep_their_digits():
    with pytest.raises(ValueError, match="'x' has integers beyond 2"):
        tl.TreeClassifier().fit(pa.table({"x": [2**53, 2**53 + 1, None]}), [0, 1, 0])


@pytest.mark.parametrize("label", [None, "None", np.nan, 7, 1.5, True, ("a", 1), pd.Timestamp("2024-01-01")], ids=repr)
def test_non_string_column_labels(label):
    frame = X.iloc[:, :2].set_axis(pd.Index(["noise", label], dtype=object), axis=1)
    labels = frame.iloc[:, 1] > 0
    fitted = tl.TreeClassifier().fit(frame, labels.to_numpy(), groups=pd.Series(np.arange(len(X)) // 2))
    assert fitted.score(frame.iloc[:, ::-1], labels) == 1
    assert fitted.predict([{label: 5.0, "noise": 0.0}, {label: -5.0}]).tolist() == [True, False]
    assert fitted.explain({"noise": 0.0, label: 5.0}).prediction
    assert tl.TreeClassifier().fit(frame, labels).get_n_leaves() == 2


def test_pandas_and_numpy_input_does_not_import_narwhals():
    code = (
        "import sys, numpy, pandas; from treelearn.data.labels import extract_target;"
        "from treelearn.data.table_adapter import TableAdapter; import treelearn.evaluation.streaming;"
        "TableAdapter(pandas.DataFrame({'x': ['a']})).get_column_data(0); TableAdapter([[1]]);"
        "extract_target(numpy.ones(1), 1); sys.exit('narwhals' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

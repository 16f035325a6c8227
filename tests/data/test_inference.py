"""Column type inference for DataFrames, files and Dask."""

import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.data.helpers import create_column, generate_threshold_table
from tests.tables import (
    UNPRUNED_LEARNERS,
    fit_on_backend,
    generate_mixed_table,
    parametrize_backends,
    parametrize_learners,
)
from treelearn.distributed import partitions

AMOUNTS = pd.Series(np.random.default_rng(0).uniform(-3000, 30_000, 300).round(2))
DAYS = pd.Series(pd.Timestamp("2025-01-01") + pd.to_timedelta(np.random.default_rng(0).permutation(300), "D"))
# Each entry is a typed column and the same values as strings.
FORMATTED_COLUMNS = {
    "thousands": (AMOUNTS, AMOUNTS.map("{:,.2f}".format)),
    "accounting": (AMOUNTS, AMOUNTS.map(lambda amount: f"${amount:,.2f}" if amount > 0 else f"(${-amount:,.2f})")),
    "euros": (AMOUNTS, AMOUNTS.map("{:_.2f} €".format).str.replace(".", ",").str.replace("_", ".")),
    "unparseable": (AMOUNTS.mask(AMOUNTS.index == 290), AMOUNTS.astype(str).mask(AMOUNTS.index == 290, "tbd")),
    "unit": (AMOUNTS, AMOUNTS.map("{:,.2f} kg".format)),
    "attached unit": (AMOUNTS, AMOUNTS.map("{:.2f}°C".format).str.replace(".", ",")),
    "mdy dates": (DAYS, DAYS.dt.strftime("%m/%d/%Y")),
    "dates with month names": (DAYS, DAYS.dt.strftime("%d %b %Y")),
}


@parametrize_backends
@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")
@pytest.mark.parametrize("name", FORMATTED_COLUMNS)
def test_formatted_strings_equal_typed_column(name, n_partitions, tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_FIRST_PASS_VALUES", 40)
    typed, formatted = (column.to_frame("x") for column in FORMATTED_COLUMNS[name])
    y = (typed["x"].rank() // 20 % 2).fillna(1)
    fit_on_backend(tl.TreeClassifier(), formatted, y, n_partitions).save(tmp_path / "model.json")
    model = tl.load(tmp_path / "model.json")
    assert model.to_text() == fit_on_backend(tl.TreeClassifier(), typed, y, n_partitions).to_text()
    formatted.to_csv(tmp_path / "table.csv", index=False)
    for table in (formatted, tl.read_table(tmp_path / "table.csv", like=model)):
        np.testing.assert_array_equal(model.predict_proba(table), model.predict_proba(typed))
    if "dates" in name:
        with pytest.raises(ValueError, match="pandas.to_datetime"):
            model.to_sql()
        return
    expected = model.predict(typed).tolist()
    namespace = {}
    exec(model.to_python("class"), namespace)
    assert list(map(namespace["predict"], formatted.to_dict("records"))) == expected
    assert duckdb.sql(model.to_sql("formatted")).df()["prediction"].tolist() == expected


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (FORMATTED_COLUMNS["unparseable"][1], "contains numbers, but also 'tbd', treated as missing"),
        (pd.Series(["13/02/2026", "03/14/2026"] * 150), "no order of day and month is valid for all"),
        (pd.Series([f"n{index}" for index in range(300)]), "is unique in nearly every row, so it is excluded"),
    ],
    ids=["unparseable", "inconsistent dates", "unique strings"],
)
def test_inference_note_is_warned_and_stored(column, message):
    with pytest.warns(tl.ColumnWarning, match=message):
        model = tl.TreeClassifier().fit(column.to_frame("x"), AMOUNTS > 0)
    assert message in model.columns_.loc["x", "note"]


@parametrize_backends
@pytest.mark.parametrize("n_values", [2, 144])
def test_ambiguous_dates_raise_unless_categorical(n_values, n_partitions, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_FIRST_PASS_VALUES", 40)
    X = create_column([f"{1 + index % 12:02}/{1 + index // 12:02}/2026" for index in range(n_values)])
    y = pd.Series(X.index % 2)
    with pytest.raises(ValueError, match="'x' contains dates, but '.*2026' may have the day or the month first"):
        fit_on_backend(tl.TreeClassifier(), X, y, n_partitions)
    model = fit_on_backend(tl.TreeClassifier(categorical_features=["x"]), X, y, n_partitions)
    assert model.columns_.loc["x", "categories"] == n_values


@parametrize_backends
def test_one_unambiguous_date_determines_order(n_partitions, monkeypatch):
    monkeypatch.setattr(partitions, "MAX_FIRST_PASS_VALUES", 40)
    X = create_column([f"{1 + index % 12:02}/{1 + index // 12:02}/2026" for index in range(144)] + ["01/13/2026"])
    model = fit_on_backend(tl.TreeClassifier(), X, pd.Series(X.index % 2), n_partitions)
    assert model.model_.schema.columns[0].text_format == "mdy"


def test_ambiguous_dates_in_ignored_or_group_column_do_not_raise(run_fit):
    X, y = generate_threshold_table(144)
    X["day"] = [f"{1 + index % 12:02}/03/2026" for index in X.index]
    assert run_fit(X.assign(y=y), "--ignore", "day")["rows"] == 144
    assert tl.TreeClassifier().fit(X, y, groups="day").columns_.loc["day", "kind"] == "identifier"


def test_frequent_strings_among_numbers_are_categories():
    X = create_column([*map(str, range(1, 14)), *"XY" * 30])
    assert tl.TreeClassifier().fit(X, X["x"] == "X").score(X, X["x"] == "X") == 1


def test_numeric_features_forces_numbers():
    X = create_column(["007", "012", "low", "345", "900", "high"])
    model = tl.TreeClassifier(pruning=None, numeric_features=["x"]).fit(X, list("aacbbc"))
    assert [rule.text for rule in model.rules()] == ["x ≤ 200", "x > 200", "x is missing"]


@parametrize_learners
def test_numeric_strings_are_numbers_unless_declared_or_zero_padded(learner):
    def infer_type(X, **parameters):
        return learner(**parameters).fit(X, list("aab")).model_.schema.columns[0].column_type

    with_blank = ["29.85", " ", "1889.5"]
    assert infer_type(create_column(with_blank)) == "number"
    assert infer_type(create_column(["1.5", "NA", "3"])) == "number"
    assert infer_type(create_column(with_blank, dtype="category")) == "category"
    assert infer_type(create_column(with_blank), categorical_features=["x"]) == "category"
    assert infer_type(create_column(["00123", "00124", "7"])) == "category"
    assert infer_type(create_column(["NA", "None", "DE"])) == "category"


@pytest.mark.parametrize(
    ("date_format", "max_date"),
    [
        ("%m/%d/%Y", "12/31/9999"),
        ("%d.%m.%Y", "31.12.9999"),
        ("%Y-%m-%d", "9999-12-31"),
        ("%Y-%m-%d %H:%M:%S", "9999-12-31 23:59:59.9999999"),
        ("%Y-%m-%dT%H:%M:%SZ", "9999-12-31T00:00:00Z"),
    ],
)
def test_year_9999_is_parsed_as_date(date_format, max_date, tmp_path):
    dates = pd.date_range("2020-01-01", periods=300).strftime(date_format)
    X = pd.DataFrame({"until": [*dates, *[max_date] * 30], "n": 1})
    X.to_csv(tmp_path / "table.csv", index=False)
    y = X["until"] == max_date
    for table in (X, tl.read_table(tmp_path / "table.csv")):
        model = tl.TreeClassifier().fit(table, y)
        assert (model.columns_["kind"]["until"], model.get_n_leaves(), model.score(table, y)) == ("date", 2, 1)
        assert 2020 < tl.Discretizer().fit(table, y).cuts_["until"][0].year < 9999


def test_arrow_dates_support_year_9999():
    dates = [datetime.date(2020, 1, 1)] * 20 + [datetime.date(9999, 12, 31)] * 20 + [None]
    X = create_column(dates, dtype="date32[pyarrow]")
    y = [0] * 20 + [1] * 21
    assert tl.TreeClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("create_estimator", [*UNPRUNED_LEARNERS.values(), tl.Discretizer])
@pytest.mark.parametrize("dtype", ["int64", "Int64", "uint64", object])
def test_integers_that_collide_as_floats_raise(create_estimator, dtype):
    with pytest.raises(ValueError, match="'x' has integers beyond"):
        create_estimator().fit(create_column([2**53, 2**53 + 1], dtype=dtype), ["a", "b"])


@parametrize_learners
def test_extension_dtypes_and_read_only_arrays_give_same_tree(learner):
    X, y = generate_mixed_table(4, 200)
    X = X.drop(columns="size")
    X["integer"] = X["integer"].astype(float)
    expected = learner().fit(X, y).to_text()
    for converted in (
        X.convert_dtypes(),
        X.convert_dtypes(dtype_backend="pyarrow"),
        X.astype(object),
        X.astype({"string": "category"}),
    ):
        assert learner().fit(converted, y).to_text() == expected
    read_only = np.broadcast_to(X[["real"]].to_numpy(), (len(X), 2))
    assert learner().fit(read_only, y).to_text() == learner().fit(read_only.copy(), y).to_text()


def test_ordered_categories_keep_their_order():
    levels = ["low", "medium", "high"]
    X = create_column(pd.Categorical(levels * 5, levels, ordered=True))
    model = tl.TreeClassifier(pruning=None).fit(X, list("aba") * 5)
    assert [rule.text for rule in model.rules()] == [f"x = {level}" for level in levels]


@pytest.mark.parametrize("date_format", ["{}/03/2026", "16-Mar-4{}"])
@pytest.mark.parametrize("option", ["--ignore", "--text-column"])
def test_ambiguous_dates_can_be_ignored_or_kept_as_text(date_format, option, run_fit, tmp_path):
    X = pd.DataFrame({"n": 0, "day": [date_format.format(1 + index % 9) for index in range(90)]})
    run_fit(X.assign(y=X.index % 3), option, "day", "--no-score")
    columns = tl.load(tmp_path / "model.json").columns_
    assert columns["kind"].get("day") == (None if option == "--ignore" else "category")

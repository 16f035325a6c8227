"""Detection of identifier columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import treelearn as tl
from tests.data.helpers import generate_panel_table, generate_threshold_table
from tests.tables import UNPRUNED_LEARNERS, fit_on_backend, parametrize_backends
from treelearn.data.identifiers import is_identifier_name

ignore_row_order = pytest.mark.filterwarnings("ignore:Column .* follows the row order:treelearn.ColumnWarning")


def generate_class_sorted_table(n_rows, name):
    X = pd.DataFrame({name: np.arange(1, n_rows + 1), "x": np.random.default_rng(0).random(n_rows)})
    return X, pd.Series(np.arange(n_rows) < n_rows // 2)


@parametrize_backends
@pytest.mark.parametrize(("name", "n_rows"), [("No", 4), ("S.No", 14), ("Zeile", 10), ("Zeile", 5000)])
def test_row_counter_is_excluded(name, n_rows, n_partitions):
    with pytest.warns(tl.ColumnWarning, match=f"'{name}' is a row identifier"):
        model = fit_on_backend(tl.TreeClassifier(), *generate_class_sorted_table(n_rows, name), n_partitions)
    assert model.columns_.loc[name, ["kind", "used"]].tolist() == ["identifier", False]


@pytest.mark.parametrize(
    "transform",
    [
        lambda X: X.sample(frac=0.6, random_state=0),
        lambda X: X[X["x"] > 0.2].reset_index(drop=True),
        lambda X: X.astype(float).mask(X == 2),
        lambda X: X.loc[X.index.repeat(3)],
        lambda X: X.assign(Zeile=X["Zeile"] + 70_000),
    ],
    ids=["shuffled", "filtered", "floats", "tripled", "offset"],
)
def test_row_counter_is_excluded_after_preprocessing(transform):
    X = transform(generate_class_sorted_table(400, "Zeile")[0])
    with pytest.warns(tl.ColumnWarning, match="'Zeile'"):
        assert tl.TreeClassifier().fit(X, X["Zeile"] > X["Zeile"].median()).get_n_leaves() == 1


@pytest.mark.parametrize(
    "name",
    [
        "id",
        "ID",
        "CustomerId",
        "ticket_id",
        "patientid",
        "Sl.No",
        "row_number",
        "RowNumber",
        "id_number",
        "uuid",
        "#",
        "Kundennummer",
        "Kunden-Nr.",
        "Lfd.Nr.",
        "id_cliente",
        "Número",
        "№",
        "Müşteri_No",
        "ligne",
        "序号",
        "客户编号",
        "顧客ID",
        *["id_x", "customer_id_y", "id.1", "ID2", "ID_code", "ID_REF", "Customer ID (CRM)", "SK_ID_CURR", "OBJECTID"],
        *["row_idx", "level_0", "uid", "pk", "emp_no", "acct_no", "patient_nbr", "SEQN", "MRN", "hhid"],
        "번호",
        "Идентификатор",
        "invoice_no",
    ],
)
def test_identifier_name_matches(name):
    assert is_identifier_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "pipe_id_mm",
        "id_score",
        "paid",
        "humid",
        "lipid",
        "valid",
        "n_rows",
        "row_width",
        "body_mass_index",
        "number_of_rooms",
        "num_visits",
        "customer",
        "customer_age",
        "key_count",
        "Kundenalter",
        "年龄",
        *["NO2", "num_1", "index_x", "grid_x", "level_1", "pipe ID (mm)", "fluid"],
    ],
)
def test_predictor_name_does_not_match(name):
    assert not is_identifier_name(name)


@ignore_row_order
@parametrize_backends
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", np.arange(1, 91)),
        ("dose_mg", np.arange(1, 41)),
        ("day_of_year", np.arange(1, 366)),
        ("year", np.arange(1800, 2027)),
        ("hour", np.arange(24)),
        ("credit_score", np.sort(np.random.default_rng(0).choice(np.arange(300, 851), 400, replace=False))),
        ("dose", np.arange(1, 13).repeat(4)),
        ("amount", np.arange(500) ** 2),
        ("rank", np.random.default_rng(0).permutation(500)),
        ("pipe_id_mm", np.random.default_rng(0).integers(10, 5000, 300)),
        ("id_score", np.random.default_rng(0).integers(10**6, size=300)),
        # The name indicates an identifier, but the values do not.
        ("id", np.random.default_rng(0).random(300)),
        ("No", np.random.default_rng(0).integers(6, size=300)),
    ],
)
def test_numeric_predictor_is_kept(name, values, n_partitions):
    X = pd.DataFrame({name: values, "x": np.random.default_rng(1).random(len(values))})
    y = X[name] > np.median(values)
    model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions)
    tolerance = 0.005 if n_partitions else 0  # On Dask, thresholds are bin edges.
    assert model.score(X, y) == pytest.approx(1, abs=tolerance)


@pytest.mark.parametrize("parameters", [{"numeric_features": ["id"]}, {"monotonic": {"id": -1}}])
def test_identifier_named_by_parameter_is_kept(parameters):
    X, y = generate_class_sorted_table(500, "id")
    assert tl.TreeClassifier(**parameters).fit(X, y).score(X, y) == 1


@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")
@pytest.mark.parametrize("has_group_key", [False, True])
def test_model_is_independent_of_row_order_and_container(has_group_key):
    if has_group_key:
        X, y = generate_panel_table("x6")
        X["x6"] = X["x6"].str[1:].astype(int)
    else:
        X, _ = generate_threshold_table(300)
        X["x4"] = X.index + 1
        y = X["x4"] > 200
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = X.iloc[order]
    expected = tl.TreeClassifier().fit(X, y)
    assert expected.get_n_leaves() == 2
    assert (expected.model_.schema.group_column == "x6") == has_group_key
    for table in (shuffled, shuffled.reset_index(drop=True), shuffled.to_numpy(), pl.from_pandas(shuffled)):
        model = tl.TreeClassifier().fit(table, y.iloc[order])
        assert model.to_text() == expected.to_text()
        pd.testing.assert_frame_equal(model.columns_, expected.columns_)
    model = fit_on_backend(tl.TreeClassifier(), shuffled, y.iloc[order], 3)
    pd.testing.assert_frame_equal(model.columns_, expected.columns_)


@ignore_row_order
def test_age_in_frequency_table_is_kept():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": range(1, 91), "region": rng.choice(["N", "S"], 90)})
    y = X["age"] > 60
    assert tl.TreeClassifier().fit(X, y, rng.integers(50, 500, 90)).score(X, y) == 1


@pytest.mark.filterwarnings("ignore::treelearn.ColumnWarning")
@pytest.mark.parametrize("create_estimator", [*UNPRUNED_LEARNERS.values(), tl.TreeClassifier])
def test_identifier_is_not_split_on_and_ranks_last(create_estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"name": [f"n{index}" for index in range(300)], "x": rng.random(300) < 0.5})
    y = X["x"] ^ (rng.random(300) < 0.3)
    assert create_estimator().fit(X, y).feature_importances_.tolist() == [0, 1]
    ranking = tl.rank_attributes(X.assign(CustomerId=np.argsort(np.argsort(y))), y)
    assert ranking["identifier"].tolist() == [False, True, True]


@parametrize_backends
@pytest.mark.parametrize("with_size", [False, True])
def test_unique_categories_with_frequency_weights_are_kept(with_size, n_partitions):
    X = pd.DataFrame({"city": [f"c{index}" for index in range(30)]})
    if with_size:
        X["size"] = np.random.default_rng(0).random(30)
    y = pd.Series(np.arange(30) % 3 == 0)
    model = fit_on_backend(tl.TreeClassifier(), X, y, n_partitions, pd.Series([100] * 30))
    assert model.score(X, y) == 1
    assert model.to_text() == tl.TreeClassifier().fit(X.loc[X.index.repeat(100)], y.repeat(100)).to_text()


@parametrize_backends
def test_high_cardinality_predictor_is_kept(n_partitions):
    X, _ = generate_threshold_table(6000)
    X["product"] = [f"p{index % 1200}" for index in range(len(X))]
    y = pd.Series(np.arange(len(X)) % 1200 % 7 < 3)
    assert fit_on_backend(tl.TreeClassifier(), X, y, n_partitions).score(X, y) == 1


def test_predictor_that_determines_other_columns_is_kept():
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=4000)
    X = pd.DataFrame({"model": [f"m{code}" for code in codes], "brand": codes % 11, "engine": codes % 7})
    X["doors"] = codes % 3
    X["miles"] = rng.random(4000)
    y = (rng.random(200) < 0.5)[codes]
    assert tl.TreeClassifier().fit(X, y).get_n_leaves() == 2

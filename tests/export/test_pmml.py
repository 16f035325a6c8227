"""Behavior specific to the PMML export. test_parity.py compares its predictions with the model's."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.engines import assert_agrees
from tests.export.helpers import fit_one_class_per_value, generate_tables
from tests.export.interchange_engines import PMML_ENGINES, load_in_pypmml, to_result_rows
from tests.tables import MARKUP, ignore_unseen
from treelearn.cli.main import run_command

pytestmark = ignore_unseen
parametrize_pmml_engines = pytest.mark.parametrize("run", PMML_ENGINES)
parametrize_missing = pytest.mark.parametrize("missing", ["branch", "fractional"])


@parametrize_pmml_engines
@pytest.mark.parametrize("output", ["ordinal", "labels", "onehot", "woe"])
def test_discretizer_matches_transform(run, output):
    X, y, X_new = generate_tables(3, 300)
    special_values = {"integer": [0, -3], "string": ["q"], "day": [pd.Timestamp("2026-01-05")]}
    discretizer = tl.Discretizer(
        output=output, max_bins=4, special_values=special_values, group_categories=True, target_class="class 1"
    )
    expected = discretizer.fit(X, y).transform(X_new).astype(object).to_numpy().tolist()
    assert run(discretizer, X_new) == expected


@parametrize_pmml_engines
def test_last_second_of_year_is_binned_in_that_year(run):
    discretizer = tl.Discretizer("natural").fit(pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1400)}))
    X = pd.DataFrame({"day": pd.to_datetime(["2020-12-31 23:59:59.5", "2021-01-01 00:00:00.0"])})
    assert [row[-1] for row in run(discretizer, X)] == discretizer.transform(X)["day"].tolist() == [0, 1]


@parametrize_pmml_engines
@parametrize_missing
@pytest.mark.parametrize(
    ("categories", "equivalent_values"),
    [
        ([5, 7, 9, None], [5.0, "7", 3]),
        ([0.5, -1.25, 1e-7, None], [2.0]),
        ([True, False, None], [1, 0.0, "True", "false", ""]),
        (["1", "2", "12345678", "0.0001", "3.0", None], [2.0, 2, 12345678.0, 1e-4, 3, True, 4.0]),
        (["01", "1", "2"], [1.0, 2.0]),
        (["a", 2, 2.5], [2.0, "2.5"]),
        (["a", "(unseen)", None], ["new", ""]),
        (["a", " a", "a ", "a  b", "", "NaN", None], ["a b"]),
    ],
)
def test_categories_match_equivalent_values(run, missing, categories, equivalent_values):
    model = fit_one_class_per_value(categories, categorical_features=["x"], missing=missing)
    for value in equivalent_values:  # In one column, pandas would merge equal values of different types.
        assert_agrees(run, model, pd.DataFrame({"x": [value]}, dtype=object))
    assert_agrees(run, model, pd.DataFrame({"x": [*categories, None]}, dtype=object))


@parametrize_pmml_engines
@parametrize_missing
@pytest.mark.parametrize("labels", [[False, True], [-7, 3], [2**40, 5], ["1", "02"], ["true", "x"]])
def test_predicted_class_has_label_type_and_follows_threshold(run, missing, labels):
    X = pd.DataFrame({"x": [0.0] * 20 + [1.0] * 20})
    model = tl.TreeClassifier(pruning=None, missing=missing).fit(X, np.repeat([*labels, *labels], [19, 1, 14, 6]))
    model = model.with_threshold(0.25, labels[1])
    X_new = pd.DataFrame({"x": [0.0, 1.0]})
    predictions = [row[0] for row in run(model, X_new)]
    assert predictions == labels
    assert [isinstance(label, bool) for label in predictions] == [isinstance(label, bool) for label in labels]


@parametrize_pmml_engines
def test_discretizer_labels_with_markup(run):
    categories = [*MARKUP, "a]]>b]]]>", "😀x", "<![CDATA[", '<Constant dataType="string" />']
    X = pd.DataFrame({"x": categories})
    discretizer = tl.Discretizer({"x": [[name] for name in categories]}, output="labels").fit(X)
    assert run(discretizer, X) == discretizer.transform(X).astype(object).to_numpy().tolist()


@parametrize_pmml_engines
def test_timestamps_are_parsed_to_the_microsecond(run):
    """Each cut point is a timestamp, which must be in a different bin from the next microsecond."""
    month_starts = [f"{year}-{month:02}-01" for year in (1900, 1969, 2000, 2024, 2100) for month in range(1, 13)]
    cuts = pd.to_datetime(month_starts).as_unit("us") - pd.to_timedelta(np.arange(60) ** 6, "us")
    X = pd.DataFrame({"day": [*cuts, *(cuts + pd.Timedelta(1, "us")), pd.NaT]})
    discretizer = tl.Discretizer({"day": list(cuts)}).fit(X)
    assert [row[0] for row in run(discretizer, X)] == [*range(60), *range(1, 61), 61]


@parametrize_pmml_engines
def test_iso_8601_variants_and_offsets(run):
    model = fit_one_class_per_value([*pd.date_range("2026-03-01", periods=5, freq="20min", tz="UTC"), None])
    assert model.get_n_leaves() == 6
    for text in [
        "2026-03-01",
        "2026-03-01 00:20",
        "2026-03-01T00:40:00.000000001Z",
        "2026-03-01T06:30:00+05:30",
        "2026-02-28T21:10:00-0330",
        "",
    ]:
        assert_agrees(run, model, pd.DataFrame({"x": [text]}))


@parametrize_pmml_engines
def test_integers_are_milliseconds_or_basic_format_dates(run):
    model = fit_one_class_per_value(list(pd.to_datetime(["1969-12-31", "1970-01-01", "1970-01-02", "2026-01-02"])))
    X = pd.DataFrame({"x": [-86_400_000, 0, 86_400_000, 1_767_312_000_000, 20260102]})
    assert [row[0] for row in run(model, X)] == [0, 1, 2, 3, 3]


@pytest.mark.filterwarnings("ignore:The default formatting of datetime")  # From pypmml's call of to_json.
def test_pypmml_scores_dataframe_with_datetime_column():
    X, y, X_new = generate_tables(3, 300)
    model = tl.TreeClassifier(pruning=None).fit(X.drop(columns="real"), y)
    assert model.columns_["used"].all()
    assert_agrees(lambda model, X: to_result_rows(model, load_in_pypmml(model).predict(X)), model, X_new)


def test_control_character_raises():
    model = tl.TreeClassifier().fit(pd.DataFrame({"bell\a": np.arange(40) < 20}), np.arange(40) < 20)
    with pytest.raises(ValueError, match="control character"):
        model.to_pmml()


@pytest.mark.parametrize(
    ("values", "message"),
    [(["1.000,5", "15.000,5"], "would read as 15"), ([1, "1", "x"], "as a string and as another type")],
)
def test_ambiguous_values_raise(values, message):
    with pytest.raises(ValueError, match=message):
        fit_one_class_per_value(values).to_pmml()


def test_command_line_writes_pmml(churn_tree, tmp_path):
    churn_tree.save(tmp_path / "m.json")
    assert run_command(["export", str(tmp_path / "m.json"), "-o", str(tmp_path / "m.pmml")]) == 0
    assert (tmp_path / "m.pmml").read_text("utf-8") == churn_tree.to_pmml()

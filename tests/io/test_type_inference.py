"""Parsing of string columns as numbers, dates and categories."""

import datetime
import shlex
import warnings
from types import SimpleNamespace

import pandas as pd
import pytest

import treelearn as tl
from tests.io.helpers import CLEAN_TABLE

TODAY = datetime.date(2027, 1, 1)


def test_scoring_file_uses_model_types_and_categories(read_content):
    model = tl.ID3Classifier().fit(CLEAN_TABLE.drop(columns="churn"), CLEAN_TABLE["churn"])
    scored = read_content(" CODE ,City,SPEND,churn\n345, ZÜRICH,,yes\n100,none,,NO\n", like=model)
    assert scored.fillna(0).to_dict("list") == {
        "code": ["345", "100"],
        "city": ["Zürich", "None"],
        "spend": [0, 0],
        "churn": ["Yes", "No"],
    }


def test_zero_padded_amounts_are_reported_with_a_remedy(read_content):
    content = "net amount,y\n" + "".join(f"{amount:05},a\n" for amount in range(100, 406))
    with pytest.warns(tl.ReadWarning, match="Kept 'net amount' as text because of '00100'.*--numeric 'net amount'"):
        assert read_content(content)["net amount"][0] == "00100"


def test_options_in_an_error_are_quoted_for_the_shell(read_content):
    with pytest.raises(ValueError, match="contains numbers") as error:
        read_content("cost ($),y\n" + "".join(f"{n},a\n" for n in range(20)) + "don't know,b\n")
    for option, value in [("--missing", "don't know"), ("--numeric", "cost ($)"), ("--text-column", "cost ($)")]:
        assert f"{option} {shlex.quote(value)}" in str(error.value)


@pytest.mark.parametrize("n_major_versions", [1, 11])
def test_version_strings_stay_distinct(n_major_versions, read_content):
    versions = [f"{major + 1}.{minor}" for major in range(n_major_versions) for minor in range(20)] * 3
    with pytest.warns(tl.ReadWarning, match="Kept 'version' as text because of '1.1', '1.10'"):
        table = read_content("version,y\n" + "".join(f"{version},{version == '1.10'}\n" for version in versions))
    assert table["version"].tolist() == versions
    assert tl.ID3Classifier().fit(table[["version"]], table["y"]).score(table, table["y"]) == 1


@pytest.mark.parametrize(
    "values", ["1.1 1.10 2.05", "1.10 1.20 2.35", "1 1.0 10 10.0", "-1.5 1.5 1.50", "10.50 11.99 12.25 13.5 10.5"]
)
def test_decimals_with_trailing_zeros_are_numbers(values, read_content):
    table = read_content("x,y\n" + "".join(f"{value},a\n" for value in values.split()))
    assert table["x"].tolist() == list(map(float, values.split()))


def test_zero_padded_amounts_in_dataframe_are_reported():
    X = pd.DataFrame({"amount": [f"{amount:05}" for amount in range(100, 406)] * 3})
    y = X["amount"] > "00200"
    with pytest.warns(UserWarning, match="leading zeros, as in '00100'.*numeric_features"):
        tl.TreeClassifier(max_depth=1).fit(X, y)
    assert tl.TreeClassifier(numeric_features=["amount"]).fit(X, y).get_n_leaves() == 2


def test_ambiguous_century_raises_in_files_training_and_prediction(read_content):
    births = pd.DataFrame({"born": pd.date_range("1935-03-16", "1984-12-31", 60).strftime("%d-%b-%y")})
    message = "Column 'born' contains '.*', whose year may be 19.. or 20.."
    with pytest.raises(ValueError, match=message):
        read_content(births.assign(y="a").to_csv(index=False))
    with pytest.raises(ValueError, match=message):
        tl.TreeClassifier().fit(births, births.index > 30)
    model = tl.ID3Classifier().fit(pd.DataFrame({"born": ["16-Mar-1950", "16-Mar-1980"]}), ["a", "b"])
    with pytest.raises(ValueError, match=message):
        model.predict(pd.DataFrame({"born": ["16-Mar-68"]}))


def test_recent_two_digit_years_and_distant_four_digit_years_are_read(read_content):
    table = read_content("day,y\n16-Mar-69,a\n16-Mar-05,b\n16-Mar-31,a\n16-Mar-2068,b\n")
    assert table["day"].dt.year.tolist() == [1969, 2005, 2031, 2068]


@pytest.mark.parametrize(
    ("short_years", "max_year", "expected"),
    [((30, 35, 75, 90), 2020, [1930, 1935, 1975, 1990]), ((25, 54), 2054, [2025, 2054])],
)
def test_max_year_resolves_century(short_years, max_year, expected, read_content, monkeypatch):
    monkeypatch.setattr("treelearn.data.dates.datetime", SimpleNamespace(date=SimpleNamespace(today=lambda: TODAY)))
    content = "day,y\n" + "".join(f"3/16/{year},a\n" for year in short_years)
    with pytest.raises(ValueError, match="--max-year 2027"):
        read_content(content)
    assert read_content(content, max_year=max_year)["day"].dt.year.tolist() == expected


def test_short_year_may_come_first(read_content):
    content = "day,y\n20-03-13,a\n21-11-02,b\n23-03-27,a\n"
    with pytest.raises(ValueError, match="the day or the year first.*--date-order ymd"):
        read_content(content)
    assert read_content(content, date_order="ymd")["day"].dt.year.tolist() == [2020, 2021, 2023]
    assert read_content("day,y\n13-03-20,a\n02-11-21,b\n25-03-23,a\n")["day"].dt.day.tolist() == [13, 2, 25]


def test_percent_scale_of_scored_table(read_content):
    content = "rate,y\n" + "".join(f"{rate}.5%,{rate > 50}\n" for rate in range(100))
    X = read_content(content)
    y = X.pop("y")
    model = tl.TreeClassifier().fit(X, y)
    with pytest.warns(tl.ColumnWarning, match="'rate' had percent signs in training.*multiply them by 100"):
        model.predict(pd.DataFrame({"rate": X["rate"].to_numpy() / 100}))
    model_without_attrs = tl.TreeClassifier().fit(pd.DataFrame({"rate": X["rate"].to_numpy()}), y)
    with warnings.catch_warnings(action="error"):
        assert model_without_attrs.score(read_content(content, like=model_without_attrs, percent="points"), y) == 1
        assert not model.predict(read_content("rate,n\n" + "0.5%,1\n" * 20)).any()


def test_file_decimal_mark_applies_to_quantities(read_content):
    content = "w;y\n" + "900 kg;a\n1.200 kg;b\n" * 30
    with pytest.raises(ValueError, match="'1.200' in column 'w' may mark thousands or decimals"):
        read_content(content)
    X = read_content(content, decimal=",")
    y = X.pop("y")
    model = tl.TreeClassifier().fit(X, y)
    assert model.predict(pd.DataFrame({"w": [2, 900, 1200]})).tolist() == ["a", "a", "b"]
    assert model.score(read_content(content, like=model), y) == 1
    assert model.predict(read_content("w;n\n1,200 kg;1\n", like=model, decimal=".")).tolist() == ["b"]
    X = read_content("w;n\n" + "21,250 kg;3,25\n23,500 kg;1\n" * 30)[["w"]]
    assert tl.TreeClassifier().fit(X, y).predict(pd.DataFrame({"w": [21.25, 23.5]})).tolist() == ["a", "b"]

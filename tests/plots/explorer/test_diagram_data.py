"""The data in an interactive diagram's file."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import treelearn as tl
from tests.plots.explorer.helpers import read_page_data
from tests.tables import CHURN, create_weather_table, generate_mixed_table, parametrize_estimators
from treelearn.cli.main import run_command


@pytest.fixture
def draw_data(tmp_path):
    def draw_and_read(model, *arguments, **options):
        model.draw(tmp_path / "tree.html", *arguments, **options)
        return read_page_data(tmp_path / "tree.html")

    return draw_and_read


@parametrize_estimators
def test_leaves_show_the_predictions_of_their_rows(create_estimator, draw_data):
    X, y = generate_mixed_table(3, with_missing=False)
    model = create_estimator().fit(X, y)
    nodes = draw_data(model, X, y, target_class="class 1")["nodes"]
    leaves = model.apply(X)
    assert [nodes[leaf]["rate"] for leaf in leaves] == pytest.approx(model.predict_proba(X)[:, 1])
    assert [nodes[leaf]["outcome"][1] for leaf in leaves] == [f"predicts {label}" for label in model.predict(X)]
    assert [node["weight"] for node in nodes] == model.decision_path(X).toarray().sum(axis=0).tolist()


def test_facts_describe_the_given_rows(churn, churn_tree, draw_data):
    X, y = (part[:400] for part in churn)
    options = {"values": "total_day_charge", "column_names": {"total_day_charge": "Charge"}}
    data = draw_data(churn_tree, X, y, **options)
    facts = dict(data["nodes"][0]["facts"])
    interval = binomtest(int((y == "yes").sum()), 400).proportion_ci(method="wilson")
    assert data["summary"] == "400 given rows"
    assert facts["95% interval"] == f"{interval.low:.0%} to {interval.high:.0%}"
    assert facts["Sum of Charge"] == f"{X['total_day_charge'].sum():,.0f}"
    assert facts["Test of split, on training rows"] == "p < 0.001"


def test_weights_and_empty_nodes(churn, churn_tree, draw_data):
    X, y = (part[:3] for part in churn)
    nodes = draw_data(churn_tree, X, y, sample_weight=[1, 2, 4.5], values="total_day_charge")["nodes"]
    assert nodes[0]["weight"] == 7.5
    assert {node["lines"][0] for node in nodes if not node["weight"]} == {"no rows"}


def test_display_options(churn_tree, draw_data):
    names = {"column_names": {"total_day_minutes": "Minutes"}, "class_names": {"yes": "leaves"}}
    data = draw_data(churn_tree, title="Q3", colours={"yes": "purple"}, p_values=True, **names)
    root, left, *_ = data["nodes"]
    assert (data["title"], root["heading"], root["color"]) == ("Q3", "Minutes", "#800080")
    assert root["lines"] == ["5,000 rows · 14% leaves", "p < 0.001"]
    assert left["condition"].startswith("Minutes ≤")


def test_textbook_style_is_the_default_of_id3(draw_data):
    nodes = draw_data(tl.ID3Classifier().fit(*create_weather_table()))["nodes"]
    assert nodes[0]["lines"] == ["no: 5, yes: 9", "entropy 0.940 · gain 0.247"]
    assert (nodes[1]["branch"], nodes[1]["heading"].split()[1]) == ("overcast", "yes")


def test_footnote_explains_fractional_counts(draw_data):
    X, y = create_weather_table()
    model = tl.TreeClassifier(missing="fractional", pruning=None)
    assert draw_data(model.fit(X, y))["caption"] == ""
    X.loc[0, "outlook"] = None
    assert "divided among its branches" in draw_data(model.fit(X, y))["caption"]


def test_page_holds_no_row(tmp_path):
    X = pd.DataFrame({"x": np.arange(10) * 111.0 + 4321, "name": [f"person {index}" for index in range(10)]})
    y = np.arange(10) > 4
    tl.TreeClassifier(pruning=None).fit(X[["x"]], y).draw(tmp_path / "tree.html", X, y)
    text = str(read_page_data(tmp_path / "tree.html"))
    assert "observed 5 of 5 rows" in text
    assert not any(value in text for value in ("person", "4321", "4,321", "5320", "5,320"))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tree.html", {"dpi": 300}, "has no dpi"),
        ("tree.html", {"style": "publication"}, "style of an HTML diagram"),
        ("tree.html", {"direction": "up"}, "direction"),
        ("tree.html", {"max_depth": -1}, "max_depth"),
        ("tree.html", {"values": "total_day_charge"}, "Pass X too"),
        ("tree.htlm", {}, r"\.html"),
    ],
)
def test_invalid_options_write_no_file(churn_tree, tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        churn_tree.draw(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_command_writes_the_same_data(churn, churn_tree, draw_data, tmp_path):
    churn_tree.save(tmp_path / "model.json")
    arguments = ["draw", tmp_path / "model.json", CHURN, "-o", tmp_path / "cli.HTML", "--row", 11, "--name", "yes=gone"]
    assert run_command(list(map(str, arguments))) == 0
    expected = draw_data(churn_tree, *churn, highlight=churn[0].iloc[10], class_names={"yes": "gone"})
    assert read_page_data(tmp_path / "cli.HTML") == expected

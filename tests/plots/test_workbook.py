"""The workbook, read back with openpyxl and compared with a recount."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.tables import generate_mixed_table, ignore_unseen


@pytest.fixture
def path(tmp_path):
    return tmp_path / "handover.xlsx"


def read_workbook(path):
    """Return the values of the Summary sheet by label, and the other sheets as DataFrames by name."""
    sheets = pd.read_excel(path, sheet_name=None, engine="openpyxl")
    return {row.iloc[0]: row.iloc[1:].dropna().tolist() for _, row in sheets.pop("Summary").iterrows()}, sheets


@pytest.mark.parametrize("source", ["fitted", "imported"])
def test_numbers_match_recount(source, churn, churn_tree, path):
    X, y, model = churn[0][:300], churn[1][:300], churn_tree
    if source == "imported":
        X, X_train = X.select_dtypes("number"), churn[0].select_dtypes("number")
        model = tl.import_tree(DecisionTreeClassifier(max_leaf_nodes=9).fit(X_train, churn[1]), X_train, churn[1])
    weights = pd.Series(1 + X.index % 3)
    model.to_excel(path, X, y, value="total_day_charge", contact_cost=3, success_rate=0.3, sample_weight=weights)
    summary, sheets = read_workbook(path)
    assert list(sheets) == ["Segments", "Profit", "Rules", "Call list"]

    leaves, nodes = pd.Series(model.apply(X)), model.get_node_table()
    expected_values = leaves.map(nodes["expected_rate"]) * X["total_day_charge"]
    expected_profits = weights * (0.3 * expected_values - 3)
    profits = weights * (0.3 * (y == "yes") * X["total_day_charge"] - 3)
    is_called = expected_profits.groupby(leaves).transform("sum") > 0
    masks = [is_called, expected_profits > 0, weights > 0]
    assert summary["Forecast"] == ["Call list", "Best by row", "All rows"]
    assert summary["Contacts"] == [weights[mask].sum() for mask in masks]
    assert summary["Expected profit"] == pytest.approx([expected_profits[mask].sum() for mask in masks])
    assert summary["Realized profit"] == pytest.approx([profits[mask].sum() for mask in masks])
    assert summary["Observed number of churn = yes"] == [weights[mask & (y == "yes")].sum() for mask in masks]
    assert sheets["Profit"]["Cumulative realized profit"].iloc[-1] == pytest.approx(profits.sum())

    segments = sheets["Segments"].set_index("Segment").sort_index()
    np.testing.assert_allclose(segments["Rows"], weights.groupby(leaves).sum())
    np.testing.assert_allclose(
        segments["Observed rate"], (weights * (y == "yes")).groupby(leaves).sum() / segments["Rows"]
    )
    np.testing.assert_allclose(
        segments[["Expected rate", "95% low"]], nodes.loc[segments.index, ["expected_rate", "ci_low"]]
    )
    rules = sheets["Rules"].set_index("Segment")
    assert rules["If"].to_dict() == model.rules().to_frame()["rule"].to_dict()
    np.testing.assert_allclose(rules["Probability of churn = yes"], nodes["probability_yes"][rules.index])

    calls = sheets["Call list"].set_index("Row")
    assert sorted(calls.index) == X.index[is_called].tolist()
    np.testing.assert_allclose(calls["Expected value"], expected_values[is_called].sort_values(ascending=False))
    assert calls[X.columns].to_numpy().tolist() == X.loc[calls.index].to_numpy().tolist()
    assert calls["Observed class"].tolist() == y[calls.index].tolist()


@ignore_unseen
@pytest.mark.parametrize("top", [None, 30])
def test_summary_is_recount_of_partly_labeled_list_with_fractional_instances(top, path):
    X, y = generate_mixed_table(5, 400)
    model = tl.C45Classifier().fit(X, y)
    X, y = X.mask(np.random.default_rng(0).random(X.shape) < 0.2), pd.Series(y).where(X.index % 2 == 0)
    model.to_excel(path, X, y, value=10, contact_cost=5, target_class="class 1", top=top)
    summary, sheets = read_workbook(path)
    calls = sheets["Call list"]
    labeled = calls.dropna(subset="Observed class")
    assert not model.get_node_table()["is_leaf"][calls["Segment"]].all()
    assert set(calls["Segment"]) <= set(sheets["Segments"]["Segment"])
    assert [summary[label][0] for label in ("Contacts", "Labeled contacts", "Labeled rows")] == [
        len(calls),
        len(labeled),
        200,
    ]
    assert summary["Expected profit"][0] == pytest.approx((calls["Expected value"] - 5).sum())
    assert summary["Their expected profit"][0] == pytest.approx((labeled["Expected value"] - 5).sum())
    assert summary["Realized profit"][0] == (10 * (labeled["Observed class"] == "class 1") - 5).sum()
    assert "Realized profit" not in sheets["Profit"]


def test_call_list_follows_arguments(churn, churn_tree, path):
    X = churn[0][:200]
    churn_tree.to_excel(path, X)
    summary, sheets = read_workbook(path)
    assert sorted(sheets["Call list"]["Row"]) == X.index[churn_tree.predict(X) == "yes"].tolist()
    assert "Observed rate" not in sheets["Segments"]
    churn_tree.to_excel(path, X, top=40)
    assert read_workbook(path)[1]["Call list"]["Row"].tolist() == churn_tree.select_top_rows(X, 40).index.tolist()
    churn_tree.to_excel(path, X, value=1, contact_cost=2)
    summary, sheets = read_workbook(path)
    assert (summary["Contacts"], "Call list" in sheets) == ([0, 200], False)
    churn_tree.to_excel(path)
    assert list(read_workbook(path)[1]) == ["Segments", "Rules"]
    churn_tree.to_excel(path, *churn, top=1)
    assert any("optimistic" in str(label) for label in read_workbook(path)[0])


def test_text_stays_text_and_sheets_are_formatted(path):
    strings = ["=1+1", "{=1+1}", "http://example.com", "<r>&</r>", "123"]
    X = pd.DataFrame({"=A1": strings * 8})
    y = pd.Series(np.where(X["=A1"] == "=1+1", "=2+2", "+b"), name="=B1")
    model = tl.TreeClassifier(pruning=None).fit(X, y)
    X = X.assign(digits=pd.Series(["12"] * 40, dtype=object), mixed=[1, "a"] * 20, Rank=0)
    model.to_excel(path, X, y, top=40, value=5, contact_cost=1)
    workbook = openpyxl.load_workbook(path)
    cells = [cell for sheet in workbook for row in sheet for cell in row if cell.value is not None]
    assert {*strings, "=2+2", "=A1", "12", "Rank", "Rank_new"} <= {
        cell.value for cell in cells if cell.data_type == "s"
    }
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    for sheet in workbook.worksheets[1:]:
        assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet.print_title_rows) == ("A2", sheet.dimensions, "$1:$1")
        for header, cell in zip(sheet[1], sheet[2], strict=True):
            assert ("%" in cell.number_format) == any(
                word in header.value for word in ("rate", "95%", "share", "recall", "Probability")
            )


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("out.xls", {}, "must be .xlsx"),
        ("out.xlsx", {"contact_cost": 1}, "contact_cost requires value"),
        ("out.xlsx", {"success_rate": 0.3}, "requires value and contact_cost"),
        ("out.xlsx", {"top": 5}, "Pass X too"),
    ],
)
def test_invalid_argument_writes_no_file(name, arguments, message, churn_tree, tmp_path):
    with pytest.raises(ValueError, match=message):
        churn_tree.to_excel(tmp_path / name, **arguments)
    assert not list(tmp_path.iterdir())


def test_oversized_cell_is_named(churn, churn_tree, path):
    with pytest.raises(ValueError, match="Column 'note' exceeds"):
        churn_tree.to_excel(path, churn[0][:3].assign(note="x" * 40_000), top=1)

"""The profit curve, against a recount with pandas."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from tests.tables import generate_mixed_table, ignore_unseen

CAMPAIGN = {"value": "total_day_charge", "contact_cost": 3, "success_rate": 0.3}


@pytest.mark.parametrize("source", ["loaded", "imported"])
def test_curve_matches_recount(source, holdout, churn, tmp_path):
    model, X, y = holdout
    if source == "imported":
        X_train, y_train, X = churn[0].select_dtypes("number")[:3000], churn[1][:3000], X.select_dtypes("number")
        model = tl.import_tree(DecisionTreeClassifier(max_leaf_nodes=9).fit(X_train, y_train), X_train, y_train)
    model.save(tmp_path / "model.json")
    model = tl.load(tmp_path / "model.json")
    weights = pd.Series(np.random.default_rng(0).uniform(0, 3, len(X)), X.index)
    y = y.mask(X.index % 5 == 0)
    leaves = model.apply(X)
    rates = pd.Series(model.get_node_table()["expected_rate"][leaves].to_numpy(), X.index)
    outcomes = (y == "yes").astype(float).mask(y.isna(), rates)
    rows = {
        "row_count": weights,
        "expected_profit": weights * (0.3 * rates * X["total_day_charge"] - 3),
        "profit": weights * (0.3 * outcomes * X["total_day_charge"] - 3),
    }
    expected = pd.DataFrame(rows).groupby(leaves).sum()
    expected = expected.loc[(expected["expected_profit"] / expected["row_count"]).sort_values(ascending=False).index]

    curve = model.compute_profit_curve(X, y, **CAMPAIGN, sample_weight=weights)
    assert curve.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(curve[expected.columns], expected)
    np.testing.assert_allclose(
        curve[["cumulative_rows", "cumulative_expected_profit", "cumulative_profit"]], expected.cumsum()
    )
    best_count = expected["expected_profit"].cumsum().argmax() + 1
    assert curve["is_selected"].tolist() == [index < best_count for index in range(len(curve))]
    assert 0 < best_count < len(curve)


def test_order_and_selection_ignore_labels(holdout):
    model, X, y = holdout
    unlabeled = model.compute_profit_curve(X, **CAMPAIGN)
    np.testing.assert_allclose(unlabeled["profit"], unlabeled["expected_profit"])
    inverted = model.compute_profit_curve(X, y.map({"yes": "no", "no": "yes"}), **CAMPAIGN)
    realized_columns = ["labeled_count", "profit", "cumulative_profit"]
    pd.testing.assert_frame_equal(inverted.drop(columns=realized_columns), unlabeled.drop(columns=realized_columns))
    assert inverted.query("is_selected")["profit"].sum() < 0 < unlabeled.query("is_selected")["profit"].sum()


@ignore_unseen
@pytest.mark.parametrize("estimator", [tl.TreeClassifier(), tl.C45Classifier()], ids=["unseen", "fractional"])
def test_rows_that_reach_no_single_leaf_are_counted_once(estimator):
    X, y = generate_mixed_table(5, 400)
    model = estimator.fit(X, y)
    curve = model.compute_profit_curve(X.assign(string="new"), y, value=10, contact_cost=1, target_class="class 1")
    totals = curve[["cumulative_rows", "cumulative_profit"]].iloc[-1].tolist()
    assert curve["row_count"].to_dict() == pd.Series(model.apply(X.assign(string="new"))).value_counts().to_dict()
    assert totals == pytest.approx([400, 10 * (y == "class 1").sum() - 400])


def test_default_rows_are_the_training_rows(churn_tree, churn):
    curves = [churn_tree.compute_profit_curve(X, value=100, contact_cost=20) for X in (None, churn[0])]
    pd.testing.assert_frame_equal(*curves)


def test_leaf_assigned_another_class_is_last_and_not_selected(churn_tree, churn):
    leaf = int(churn_tree.gains().index[0])
    editor = churn_tree.edit(*churn)
    editor.label(leaf, decision="no")
    curve = editor.model.compute_profit_curve(value=100, contact_cost=0)
    assert curve.index[~curve["is_selected"]].tolist() == [leaf] == curve.index[-1:].tolist()


def test_missing_decimal_value_counts_as_zero_with_warning(holdout):
    model, X, y = holdout
    values = X["total_day_charge"].mask(X.index % 3 == 0)
    with pytest.warns(UserWarning, match="count as a value of 0"):
        curve = model.compute_profit_curve(X, y, value=values.map(Decimal, na_action="ignore"), contact_cost=0)
    assert curve["profit"].sum() == pytest.approx(values[y == "yes"].sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"value": "state"}, "'state' is not numeric"),
        ({"value": "total_day_charg"}, "Did you mean 'total_day_charge'"),
        ({"value": [1, 2]}, "value has 2 entries"),
        ({"value": np.full(2000, np.inf)}, "infinite"),
        ({"value": float("nan")}, "value must be a number above 0"),
        ({"value": None}, "a column name or one number per row, not NoneType"),
        ({"value": True}, "not bool"),
        ({"value": pd.DataFrame({"a": [1]})}, "not DataFrame"),
        ({"sample_weight": "account_length"}, r"sample_weight .* Pass X\['account_length'\]"),
        ({"contact_cost": np.ones(3)}, "one number for all rows, not ndarray"),
        ({"contact_cost": -1}, "contact_cost must be"),
        ({"success_rate": 30}, "success_rate must be"),
        ({"X": None}, "Pass X too"),
    ],
)
def test_invalid_argument_is_named(arguments, message, holdout):
    with pytest.raises(ValueError, match=message):
        holdout[0].compute_profit_curve(**{"X": holdout[1]} | CAMPAIGN | arguments)


@pytest.mark.parametrize("name", ["value", "y", "sample_weight"])
def test_series_in_another_order_is_rejected(name, holdout):
    model, X, y = holdout
    column = y if name == "y" else X["total_day_charge"]
    with pytest.raises(ValueError, match=rf"Pass {name}\.loc"):
        model.compute_profit_curve(X, **CAMPAIGN | {name: column[::-1]})
    curves = [model.compute_profit_curve(X, **CAMPAIGN | {name: c}) for c in (column, column.reset_index(drop=True))]
    pd.testing.assert_frame_equal(*curves)


def test_plot_draws_both_profits_and_best_size(holdout):
    from matplotlib.figure import Figure

    model, X, y = holdout
    curve = model.compute_profit_curve(X, y, **CAMPAIGN)
    _, expected, realized, best = tl.plots.profit_curve(curve, Figure().subplots()).lines
    np.testing.assert_allclose(realized.get_xydata()[1:], curve[["cumulative_rows", "cumulative_profit"]])
    assert best.get_xdata()[0] == expected.get_xdata()[expected.get_ydata().argmax()]

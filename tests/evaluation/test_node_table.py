"""The node table, against a recount with pandas."""

import numpy as np
import pandas as pd
import pygraphviz
import pytest
from scipy.stats import binomtest
from sklearn.metrics import mutual_info_score

import treelearn as tl
from tests.tables import create_weather_table, generate_mixed_table, ignore_unseen
from treelearn.model.formatting import format_percent

pytestmark = ignore_unseen


def compute_memberships(table, X):
    """Return each row's fraction at each node, from the table's typed branch columns alone."""
    memberships = {0: pd.Series(1.0, X.index)}
    for node, branch in table.iloc[1:].iterrows():
        column = X[branch["column"]]
        if branch["categories"] is not None:
            matches = column.isin(branch["categories"])
        else:
            matches = column.notna()
            if pd.notna(branch["lower"]):
                matches &= column > branch["lower"]
            if pd.notna(branch["upper"]):
                matches &= column <= branch["upper"]
        fraction = float(branch["includes_missing"])
        if table.attrs["is_fractional"]:
            fraction = branch["weight"] / table["weight"][branch["parent"]]
        memberships[node] = memberships[branch["parent"]] * matches.astype(float).mask(column.isna(), fraction)
    return pd.DataFrame(memberships)


@pytest.mark.parametrize(
    "estimator",
    [tl.TreeClassifier(pruning=None, max_depth=5), tl.C45Classifier(), tl.TreeClassifier(min_samples_leaf=300)],
    ids=["binary", "fractional", "single leaf"],
)
def test_table_matches_recount(estimator, tmp_path):
    X, y = generate_mixed_table(5, 600)
    X_new, y_new = X[400:].assign(revenue=X["integer"] * 2.5), y[400:]
    weights = pd.Series(np.random.default_rng(0).uniform(0.1, 1, 200), X_new.index)
    estimator.fit(X[:400], y[:400]).save(tmp_path / "model.json")
    model = tl.load(tmp_path / "model.json")
    training = model.get_node_table()
    pd.testing.assert_frame_equal(training, estimator.get_node_table())
    pd.testing.assert_frame_equal(training, model.get_node_table(X[:400], y[:400]))

    expected_columns = training.groupby("parent")["column"].first().reindex(training.index)
    assert training["split_column"].fillna("").tolist() == expected_columns.fillna("").tolist()

    training.attrs["is_fractional"] = isinstance(model, tl.C45Classifier)
    memberships = compute_memberships(training, X_new)
    weighted = memberships.mul(weights, axis=0)
    table = model.get_node_table(X_new, y_new, "class 1", "revenue", weights)
    revenue = weighted.mul(X_new["revenue"], axis=0).sum()
    expected = {
        "row_count": memberships.sum(),
        "weight": weighted.sum(),
        **{f"count_{label}": weighted[y_new == label].sum() for label in model.classes_},
        "rate": weighted[y_new == "class 1"].sum() / weighted.sum(),
        "sum_revenue": revenue,
        "mean_revenue": revenue / weighted[X_new["revenue"].notna()].sum(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, atol=1e-9, err_msg=name)


def test_weather_table_has_typed_structure_and_gain():
    X, y = create_weather_table()
    table = tl.ID3Classifier().fit(X, y).get_node_table()
    assert table["parent"].tolist() == [pd.NA, 0, 0, 0, *table["parent"][4:]]
    assert table["depth"].tolist() == [0, 1, 1, 1, 2, 2, 2, 2]
    assert set(table["condition"][1:4]) == {f"outlook = {value}" for value in X["outlook"]}
    assert table["gain"][0] == pytest.approx(mutual_info_score(X["outlook"], y) / np.log(2))
    assert table["gain"].isna().equals(table["is_leaf"])
    dtypes = table.dtypes[["parent", "is_leaf", "column", "lower", "includes_missing", "row_count"]]
    assert dtypes.astype(str).tolist() == ["Int64", "bool", "str", "float64", "boolean", "float64"]


def test_predictions_match_estimator(churn, churn_tree):
    X, _ = churn
    rows = churn_tree.get_node_table().loc[churn_tree.apply(X)]
    np.testing.assert_array_equal(rows["prediction"], churn_tree.predict(X))
    np.testing.assert_array_equal(rows[["probability_no", "probability_yes"]], churn_tree.predict_proba(X))


def test_new_rows_have_uncorrected_rates_and_wilson_intervals(churn):
    X, y = churn
    model = tl.TreeClassifier(max_leaf_nodes=4).fit(X[:2000], y[:2000])
    for row in model.get_node_table(X[2000:], y[2000:]).itertuples():
        interval = binomtest(int(row.count_yes), int(row.row_count)).proportion_ci(method="wilson")
        assert (row.ci_low, row.ci_high) == pytest.approx(interval)
        assert row.expected_rate == row.rate


def test_unlabeled_rows_keep_training_estimates(churn, churn_tree):
    X, y = churn
    table = churn_tree.get_node_table(X[:50])
    estimates = ["expected_rate", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(table[estimates], churn_tree.get_node_table()[estimates])
    assert table[["count_yes", "rate", "gain"]].isna().all(axis=None)
    root = churn_tree.get_node_table(X[:50], y[:50].mask(np.arange(50) >= 20)).loc[0]
    assert (root["row_count"], root["rate"]) == (50, (y[:20] == "yes").mean())


def test_sampling_weight_scale_does_not_change_estimates(churn):
    X, y = churn
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    small, large = (
        tl.TreeClassifier(pruning=None, max_depth=2).fit(X, y, weights * scale).get_node_table() for scale in (1, 512)
    )
    estimates = ["expected_rate", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(small[estimates], large[estimates], atol=1e-4)
    assert small["row_count"].isna().all()


def test_invalid_arguments_are_rejected(churn, churn_tree):
    X, y = churn
    with pytest.raises(ValueError, match="Pass X too"):
        churn_tree.get_node_table(y=y)
    with pytest.raises(ValueError, match="'state' in values is not numeric"):
        churn_tree.get_node_table(X, values=["state"])
    with pytest.raises(ValueError, match="Did you mean 'total_day_charge'"):
        churn_tree.get_node_table(X, values="total_day_charges")


def test_every_output_shows_the_probability(churn, churn_tree, tmp_path):
    X, _ = churn
    leaves = churn_tree.apply(X)
    table = churn_tree.get_node_table().query("is_leaf")
    text_lines = churn_tree.to_text(target_class="yes").splitlines()
    diagram = pygraphviz.AGraph(string=churn_tree.to_dot())
    for leaf, rate in table["probability_yes"].map(format_percent).items():
        assert any(f"probability {rate}," in line and line.endswith(f"#{leaf}") for line in text_lines)
        assert f"{rate} yes" in diagram.get_node(leaf).attr["label"]
        assert churn_tree.explain(X[leaves == leaf].iloc[0], "yes").trail.endswith(f" {rate}")
    churn_tree.rules().save(tmp_path / "rules.json")
    columns = ["rate", "expected_rate", "ci_low", "ci_high"]
    np.testing.assert_allclose(tl.load(tmp_path / "rules.json").to_frame()[columns].sort_index(), table[columns])
    np.testing.assert_allclose(churn_tree.explain(X, "yes")["expected_rate"], table["expected_rate"][leaves])

"""Top-k selection, against sorting with pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

import treelearn as tl
from treelearn.evaluation.streaming import ScoredBatch, collect_top_rows
from treelearn.evaluation.top_rows import RowScores, TopRowSelector


@pytest.mark.parametrize("source", ["fitted", "imported"])
def test_selection_by_value_matches_sorting(source, holdout):
    model, X, y = holdout
    if source == "imported":
        X = X.select_dtypes("number")
        model = tl.import_tree(DecisionTreeClassifier(max_leaf_nodes=9).fit(X, y), X, y)
    rng = np.random.default_rng(0)
    weights = pd.Series(rng.integers(0, 4, len(X)), X.index)
    X = X.assign(revenue=rng.uniform(1, 100, len(X)), reason="kept")
    explanations = model.explain(X, "yes")
    ranked = (explanations["expected_rate"] * X["revenue"])[weights > 0].sort_values(ascending=False)
    expected = ranked[(weights[ranked.index].cumsum() - weights[ranked.index]) < 300]

    top_rows = model.select_top_rows(X, 300, value="revenue", sample_weight=weights)
    pd.testing.assert_series_equal(top_rows["expected_value"], expected, check_names=False)
    pd.testing.assert_frame_equal(top_rows[X.columns], X.loc[expected.index])
    assert top_rows["reason_new"].tolist() == explanations["reason"][expected.index].tolist()
    assert top_rows["prediction"].tolist() == explanations["prediction"][expected.index].tolist()


def test_other_table_types_select_the_same_rows(holdout):
    model, X, _ = holdout
    expected = model.select_top_rows(X.reset_index(drop=True), 50)
    pd.testing.assert_frame_equal(model.select_top_rows(pl.from_pandas(X).lazy(), 50), expected)
    assert len(model.select_top_rows(X[:7], 50)) == 7
    with pytest.raises(ValueError, match="row_count must be an integer"):
        model.select_top_rows(X, 0.1)


@pytest.mark.parametrize("batch_size", [1, 7, 64])
def test_selection_does_not_depend_on_batch_size(batch_size, holdout):
    rng = np.random.default_rng(batch_size)
    nodes, weights = rng.integers(0, 5, 200), rng.integers(0, 3, 200)

    def select_in_batches(size):
        selector = TopRowSelector(holdout[0].model_, 1, 60)
        batches = (
            ScoredBatch(pa.table({"row": rows}), RowScores(nodes[rows] / 10, None, nodes[rows], weights[rows]))
            for rows in np.split(np.arange(200), range(size, 200, size))
        )
        return collect_top_rows(batches, selector)["row"].to_pylist(), selector.format_notes()

    selected, notes = select_in_batches(batch_size)
    assert (selected, notes) == select_in_batches(200)
    assert f"Of {((nodes == nodes[selected[-1]]) & (weights > 0)).sum()} rows that tie" in notes[-1]

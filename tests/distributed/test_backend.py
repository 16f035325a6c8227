"""Training and scoring on Dask's local scheduler, compared with the in-memory backend."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.distributed.helpers import fit_table, generate_labeled_table, ignore_identifier, partition_table
from tests.tables import ignore_unseen

FIXED_CUTS = {"discretize": "global", "discretizer": {"real": np.linspace(-2, 2, 30)}}
pytestmark = [ignore_unseen, ignore_identifier]


@pytest.mark.parametrize(
    ("sort_column", "is_weighted", "estimator"),
    [
        ("y", False, tl.TreeClassifier(pruning=None, **FIXED_CUTS)),
        (
            "zip",
            True,
            tl.TreeClassifier(pruning="pessimistic", class_weight="balanced", first_split="flag", **FIXED_CUTS),
        ),
        ("real", False, tl.TreeClassifier(pruning=None, max_leaf_nodes=12, discretizer="mdlp", discretize="global")),
        ("string", False, tl.ID3Classifier(max_depth=3, **FIXED_CUTS)),
    ],
)
def test_equal_cuts_give_in_memory_tree(sort_column, is_weighted, estimator):
    table = generate_labeled_table().sort_values(sort_column)
    expected = fit_table(estimator, table, is_weighted).to_text()
    assert fit_table(estimator, partition_table(table), is_weighted).to_text() == expected


def test_default_accuracy_matches_in_memory():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120_000, 4)), columns=list("abcd"))
    table = table.assign(y=table["a"] / 2 + table["c"] + rng.normal(size=len(table)) > 0, weight=1)
    train = table[:60_000].sort_values("a")
    test = table[60_000:]
    expected = fit_table(tl.TreeClassifier(), train).score(test, test["y"])
    model = fit_table(tl.TreeClassifier(), dd.from_pandas(train, npartitions=3, sort=False))
    assert model.score(test, test["y"]) == pytest.approx(expected, abs=0.002)


def test_prediction_ranking_and_discretization_match_in_memory():
    table = generate_labeled_table().sort_values("y")
    dask_table = partition_table(table)
    model = fit_table(tl.TreeClassifier(), table)
    np.testing.assert_array_equal(model.predict_proba(dask_table).compute(), model.predict_proba(table))
    assert model.predict(dask_table).compute().tolist() == model.predict(table).tolist()
    X = table.drop(columns="y")
    dask_X = dask_table.drop(columns="y")
    pd.testing.assert_frame_equal(tl.rank_attributes(dask_table, "y"), tl.rank_attributes(X, table["y"]))
    discretizer = tl.Discretizer(output="labels").fit(dask_X, dask_table["y"])
    expected = tl.Discretizer(output="labels").fit(X, table["y"])
    pd.testing.assert_frame_equal(discretizer.table("real"), expected.table("real"))
    assert discretizer.transform(dask_X).compute()["real"].tolist() == expected.transform(X)["real"].tolist()


@pytest.mark.parametrize(
    "estimator", [tl.C45Classifier(), tl.TreeClassifier(missing="fractional"), tl.TreeClassifier(discretizer="mdlp")]
)
def test_unsupported_parameters_raise(estimator):
    with pytest.raises(ValueError, match="cannot run"):
        fit_table(estimator, partition_table(generate_labeled_table()))


def test_forced_cut_on_float32_column_when_y_is_a_column_name():
    values = np.arange(1000, dtype=np.float32) / np.float32(1000)  # The float32 value of 0.1 exceeds 0.1.
    table = pd.DataFrame({"y": values > 0.5, "x": np.random.default_rng(0).permutation(values)})
    model = tl.TreeClassifier(steering={"split": "x", "cuts": [0.1]}, max_depth=1)
    model.fit(dd.from_pandas(table, npartitions=2), "y")
    _, leaf_sizes = np.unique(model.apply(table[["x"]]), return_counts=True)
    assert leaf_sizes.tolist() == [101, 899]


def test_too_many_forced_cuts_name_their_column():
    table = dd.from_pandas(pd.DataFrame({"x": np.arange(1000) % 499 / 2, "y": [0, 1] * 500}), npartitions=2)
    with pytest.raises(ValueError, match="'x' has too many forced cuts; on Dask the limit is 253"):
        tl.TreeClassifier(steering={"split": "x", "cuts": list(range(300))}).fit(table, "y")
    model = tl.TreeClassifier(steering={"split": "x", "cuts": list(range(253))}, max_depth=1).fit(table, "y")
    assert model.get_n_leaves(count_empty=True) == 254

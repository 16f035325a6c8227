"""Detection of a continuous integer target."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from treelearn.data.labels import encode_training_labels

CONTINUOUS_MESSAGE = "y is continuous: it has 131 distinct integers in 189 rows.*Discretize.*strings"


def generate_table(n_classes, n_rows):
    y = pd.Series(np.resize(np.arange(n_classes) * 31 + 700, n_rows), name="y")
    return pd.DataFrame({"x": np.random.default_rng(0).normal(y, 5)}), y


@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64", object])
def test_mostly_distinct_integers_raise(dtype):
    X, y = generate_table(131, 189)
    for function in (tl.TreeClassifier().fit, tl.Discretizer("mdlp").fit, tl.find_rules, tl.rank_attributes):
        with pytest.raises(ValueError, match=CONTINUOUS_MESSAGE):
            function(X, y.astype(dtype))


@pytest.mark.parametrize(
    ("n_classes", "n_rows"), [(2, 2), (14, 14), (26, 26), (26, 20_000), (100, 100), (101, 202), (2000, 20_000)]
)
def test_real_classes_are_accepted(n_classes, n_rows):
    assert len(encode_training_labels(generate_table(n_classes, n_rows)[1], False).classes) == n_classes


@pytest.mark.parametrize("dtype", [str, "category"])
def test_strings_and_categoricals_are_classes(dtype):
    X, y = generate_table(131, 189)
    assert len(tl.TreeClassifier(max_depth=2).fit(X, y.astype(dtype)).classes_) == 131


def test_folds_and_bootstrap_samples_are_not_checked():
    X, y = generate_table(101, 202)  # At the bound, so that every subset would exceed it.
    model = tl.TreeClassifier(max_depth=2).fit(X, y)
    assert len(model.classes_) == 101
    assert model.stability(X, y, n_resamples=2) is not None
    assert len(tl.surrogate(model, X[:101], n_extra_rows=0, max_depth=2).classes_) == 101


def test_unsupervised_functions_accept_distinct_integers():
    X, y = generate_table(131, 189)
    assert tl.Discretizer("equal_width").fit(X, y).n_bins_ == tl.Discretizer("equal_width").fit(X).n_bins_
    assert tl.entropy(range(256)) == pytest.approx(8)


def test_dask_counts_the_rows_of_all_partitions():
    def rank_partitions(X, y):
        return tl.rank_attributes(dd.from_pandas(X.assign(y=y), npartitions=3), "y")

    X, y = generate_table(131, 189)
    with pytest.raises(ValueError, match=CONTINUOUS_MESSAGE):
        rank_partitions(X, y)
    for table in ((X, y.astype("category")), (X, y.astype(str)), generate_table(131, 262)):
        assert rank_partitions(*table)["gain"][0] == pytest.approx(tl.rank_attributes(*table)["gain"][0])

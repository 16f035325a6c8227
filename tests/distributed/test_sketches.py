"""Quantile sketches."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import treelearn as tl


@pytest.mark.parametrize("method", ["mdlp", "equal_frequency"])
def test_compressed_sketch_gives_approximate_cuts_and_exact_counts(method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(80_000)})
    table["y"] = rng.random(len(table)) < np.where(table["x"] > 0.3, 0.8, 0.2)
    discretizer = tl.Discretizer(method).fit(dd.from_pandas(table, npartitions=4), "y")
    cuts = discretizer.cuts_["x"]
    np.testing.assert_allclose(cuts, tl.Discretizer(method).fit(table[["x"]], table["y"]).cuts_["x"], atol=1e-3)
    assert discretizer.table("x")["rows"].tolist() == np.bincount(np.searchsorted(cuts, table["x"])).tolist()

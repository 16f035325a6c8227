"""Peak memory of large fits."""

import sys

import pytest

from tests.runtime.helpers import run_python


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
@pytest.mark.parametrize(
    "expression",
    [
        "tl.TreeClassifier().fit(rng.random((20_000, 10)), rng.integers(2000, size=20_000))",
        "tl.TreeClassifier(pruning=None).fit(rng.random((80_000, 10)), rng.random(80_000) < 0.5).prune(8000)",
    ],
    ids=["2,000 classes", "halving 17,000 leaves"],
)
def test_large_tree_needs_under_one_gigabyte(expression):
    code = f"""if True:
        import resource, numpy as np, treelearn as tl
        rng = np.random.default_rng(0)
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        print({expression}.get_n_leaves())"""
    assert run_python(code, OPENBLAS_NUM_THREADS="1") in ("1", "8000")

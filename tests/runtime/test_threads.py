"""Interruption of running kernels."""

import os
import signal

import pytest

from tests.runtime.helpers import run_python


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_sigint_stops_kernels(n_jobs):
    code = f"""if True:
        import os, signal, threading, numpy as np, treelearn as tl
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
        calls = []
        def find_cuts(values, counts):
            calls.append(1)
            if len(calls) == 100:
                os.kill(os.getpid(), {signal.SIGINT.value})
            return values[len(values) // 2 :][:1]
        X = np.random.default_rng(0).random((50_000, 20))
        try:
            tl.TreeClassifier(discretizer=find_cuts, pruning=None, n_jobs={n_jobs}).fit(X, np.arange(len(X)) % 2)
        except KeyboardInterrupt:
            for thread in threading.enumerate()[1:]:
                thread.join()
            print(len(calls))"""
    assert int(run_python(code)) < 100_000  # A complete fit makes about a million calls.

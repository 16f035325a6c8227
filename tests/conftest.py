"""Settings and fixtures for all tests."""

import gc
import os
import shutil
import sys

import hypothesis
import matplotlib
import pytest

from tests import tables

matplotlib.use("Agg")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
hypothesis.settings.load_profile("seeded")

# Many tests start an interpreter, which would otherwise compile the package's source again each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


def pytest_collection_finish():
    """Exclude the imported libraries and the collected tests from garbage collection, which would rescan them often."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def churn():
    return tables.load_churn()


@pytest.fixture(scope="session")
def churn_tree(churn):
    import treelearn as tl

    return tl.TreeClassifier(max_leaf_nodes=10).fit(*churn)


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    if executable is None:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=flags)

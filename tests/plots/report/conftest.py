"""Fixtures for the HTML report."""

import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.plots.report.helpers import LONG_CLASS_PREFIX


@pytest.fixture(scope="module")
def shared_page(browser):
    """Return a page, and the lists of the URLs that it requests and of its errors."""
    requested_urls, errors = [], []
    page = browser.new_page(reduced_motion="reduce")
    page.on("request", lambda request: requested_urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    return page, requested_urls, errors


@pytest.fixture
def open_report(shared_page, tmp_path):
    """Yield a function that opens a model's report. A script error or a request for another URL fails the test."""
    path = tmp_path / "report.html"
    page, requested_urls, errors = shared_page
    page.set_viewport_size({"width": 1280, "height": 720})
    requested_urls.clear()
    errors.clear()

    def write_and_open(model, X, y, view="outline", **options):
        model.report(path, X, y, **options)
        page.goto(path.as_uri())
        if view:
            page.dispatch_event(f"#view-buttons [value={view}]", "click")
        return page

    yield write_and_open
    assert set(requested_urls) == {path.as_uri()}
    assert errors == []


@pytest.fixture(scope="module")
def multiclass_fit():
    """A model with 19 long class names and a 60-category column, and its training data."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(3000)})
    X["shop"] = [f"a shop with the number {code}" for code in rng.integers(60, size=3000)]
    class_codes = (X["x"] * 10).astype(int) + 9 * (X["shop"].str[-1] < "5")
    y = [f"{LONG_CLASS_PREFIX}{code}" for code in class_codes]
    return tl.TreeClassifier(pruning=None).fit(X, y), X, y

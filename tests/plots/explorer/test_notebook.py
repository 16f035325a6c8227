"""The notebook output of a classifier."""

import base64
import re
from types import SimpleNamespace

import IPython
import numpy as np
import polars as pl
import pytest

import treelearn as tl
from tests.plots.explorer.helpers import read_notebook_arguments
from tests.tables import generate_mixed_table
from treelearn.plots.explorer import notebook


@pytest.fixture
def variables(monkeypatch):
    """The variables of a notebook."""
    shell = SimpleNamespace(user_ns={})
    monkeypatch.setattr(IPython, "get_ipython", lambda: shell)
    return shell.user_ns


def read_selection_code(displayed):
    return read_notebook_arguments(displayed._repr_html_())[1]["selectionCode"]


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, np.asarray], ids=["pandas", "polars", "numpy"])
def test_selection_code_selects_the_rows_that_satisfy_the_rule(variables, convert):
    X, y = generate_mixed_table(1, 200)
    X = X[["real", "integer"]].astype(float).assign(position=np.arange(200.0)).set_axis(np.arange(200) % 7)
    table = convert(X)
    model = tl.TreeClassifier(max_leaf_nodes=6, pruning=None).fit(table, y.to_numpy())
    variables.update(labels=y, other=X[["real"]], customers=table, tree=model)
    code = read_selection_code(model)
    masks = {0: np.ones(200, bool)}
    for node, branch in model.get_node_table().iloc[1:].iterrows():
        values = X.to_numpy()[:, list(model.columns_.index).index(branch["column"])]
        is_outside = (values <= branch["lower"]) | (values > branch["upper"]) | (branch["categories"] == ())
        masks[node] = masks[branch["parent"]] & np.where(np.isnan(values), branch["includes_missing"], ~is_outside)
    assert len(masks) > 6
    for node, mask in masks.items():
        selected = eval(code.replace("{node}", str(node)), dict(variables))
        assert np.asarray(selected)[:, 2].tolist() == np.flatnonzero(mask).tolist()


def test_selection_code_names_the_drawn_table(variables, churn, churn_tree, tmp_path):
    X, y = churn
    assert read_selection_code(churn_tree).startswith("# model is this classifier.\n# X is a pandas DataFrame.\nX.")
    variables.update(_=churn_tree, first=X[:9], X=X, X_test=X[:50], clf=churn_tree)
    assert read_selection_code(churn_tree).startswith("X.iloc[clf.")
    diagram = churn_tree.draw(tmp_path / "tree.html", variables["X_test"], y[:50], max_depth=1)
    assert read_selection_code(diagram).startswith("X_test.iloc[clf.")


def test_output_is_small_and_reproducible_and_has_a_fallback(churn_tree):
    html = churn_tree._repr_mimebundle_()["text/html"]
    assert html == churn_tree._repr_html_()
    assert len(html) < 130_000
    assert b"total_day_minutes" in base64.b64decode(re.search('base64,(.*?)"', html)[1])
    assert all(text in html for text in ("d3-zoom", "Mike Bostock", "Robert Penner"))


def test_large_tree_has_only_the_image(churn_tree, monkeypatch):
    monkeypatch.setattr(notebook, "MAX_EMBEDDED_NODES", 5)
    html = churn_tree._repr_html_()
    assert html.startswith("<img")
    assert "<script" not in html


def test_other_estimators_keep_their_representations(churn):
    assert "<td>" in tl.Discretizer().fit(*churn)._repr_html_()
    assert all("sk-" in unfitted._repr_html_() for unfitted in (tl.TreeClassifier(), tl.Discretizer()))

"""The interactive diagram as a notebook output, with a static fallback and the code that selects a node's rows."""

import base64
import gzip
import hashlib
import html
import json
import os
import sys
from collections.abc import Callable, Mapping

import graphviz
import numpy as np
import pandas as pd

from treelearn.data.schema import Schema
from treelearn.export.text import export_text
from treelearn.model.predictor import TreeModel
from treelearn.plots.explorer.page import MAX_EMBEDDED_NODES, TEMPLATES, build_explorer_script, read_asset
from treelearn.runtime.files import FilePath

MAX_FALLBACK_NODES = 15  # An image of more nodes is illegible at a notebook's width.


class InteractiveDiagram:
    """The result of ``draw`` for an HTML file. A notebook displays it as the interactive diagram."""

    def __init__(self, path: FilePath, render_html: Callable[[], str]) -> None:
        self._path = os.fspath(path)
        self._render_html = render_html

    def __repr__(self) -> str:
        return f"InteractiveDiagram({self._path!r})"

    def _repr_html_(self) -> str:
        return self._render_html()


def render_notebook_output(
    model: TreeModel,
    build_data: Callable[[], Mapping[str, object]],
    build_graph: Callable[..., graphviz.Digraph],
    selection_code: str,
) -> str:
    """Return a self-contained HTML fragment, which shows a static image unless its script runs.

    `build_graph` takes the keyword `max_depth`. `build_data` is not called for a tree that is too large to embed.
    """
    fallback_depth = sum(level.stop <= MAX_FALLBACK_NODES for level in model.tree.levels[1:])
    encoded_svg = base64.b64encode(build_graph(max_depth=fallback_depth or None).pipe("svg")).decode()
    alt_text = html.escape(export_text(model, max_depth=2))
    image = f'<img alt="{alt_text}" style="max-width: 100%" src="data:image/svg+xml;base64,{encoded_svg}">'
    if len(model.tree.nodes) > MAX_EMBEDDED_NODES:
        return f'{image}<p>To explore all nodes, call <code>draw("tree.html")</code> and open that file.</p>'
    arguments = json.dumps([build_data(), {"selectionCode": selection_code}], separators=(",", ":"))
    # A hash, unlike a random identifier, leaves the notebook unchanged when the cell is run again.
    host_class = f"treelearn-{hashlib.sha256(arguments.encode()).hexdigest()[:16]}"
    script = (
        f"{{{build_explorer_script()}\nfor (const host of document.querySelectorAll('.{host_class}'))"
        f" if (!host.shadowRoot) mountExplorer(host, ...{arguments});}}"
    )
    return TEMPLATES.get_template("notebook.html").render(
        host_class=host_class,
        image=image,
        licenses=read_asset("vendor/LICENSES.txt"),
        compressed_script=base64.b64encode(gzip.compress(script.encode(), mtime=0)).decode(),
    )


def format_selection_code(estimator: object, schema: Schema, X: object) -> str:
    """Return code that selects the rows of the node "{node}", with the names of the notebook's variables.

    The table is `X` or, if that is None, a variable that has the model's columns: preferably one named X.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    variables = {name: value for name, value in (shell.user_ns if shell else {}).items() if not name.startswith("_")}
    model_names = [name for name, value in variables.items() if value is estimator]
    table_names = [name for name, value in variables.items() if _has_columns(value, schema)]
    table_names.sort(key=lambda name: (variables[name] is not X, name != "X"))
    model_name, table_name = [*model_names, "model"][0], [*table_names, "X"][0]
    comments = "" if model_names else "# model is this classifier.\n"
    comments += "" if table_names else "# X is a pandas DataFrame.\n"
    indexer = ".iloc" if not table_names or isinstance(variables[table_name], pd.DataFrame) else ""
    # Unlike a filter on columns, routing also handles missing values, unseen categories and numbers stored as text.
    return f"{comments}{table_name}{indexer}[{model_name}.decision_path({table_name})[:, {{node}}].nonzero()[0]]"


def _has_columns(value: object, schema: Schema) -> bool:
    """Return whether `value` is a NumPy, pandas or polars table that has the columns of `schema`."""
    if isinstance(value, np.ndarray):
        return not schema.has_column_names and value.shape[1:] == (len(schema.columns),)
    is_polars = "polars" in sys.modules and isinstance(value, sys.modules["polars"].DataFrame)
    if not is_polars and not isinstance(value, pd.DataFrame):
        return False
    names = list(map(str, value.columns))  # type: ignore[attr-defined]
    return set(schema.names).issubset(names) if schema.has_column_names else len(names) == len(schema.columns)

"""The script of the interactive diagram, and its standalone page."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path

import jinja2

from treelearn.data.validation import check_choice
from treelearn.plots.graph import FILE_EXTENSIONS
from treelearn.runtime.files import EXTENSIONS_BY_FORMAT, FilePath, write_atomically

MAX_EMBEDDED_NODES = 5000  # A larger tree would add megabytes to a notebook or a report.

_DIRECTORY = Path(__file__).parent
_SCRIPT_NAMES = ("vendor/d3.min.js", "tree_layout.js", "elements.js", "viewport.js", "explorer.js")
TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(_DIRECTORY), autoescape=True)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def read_asset(name: str) -> str:
    """Return the text of a file in this package."""
    return (_DIRECTORY / name).read_text("utf-8")


@functools.cache
def build_explorer_script() -> str:
    """Return JavaScript that declares one name, `mountExplorer`. It includes the libraries and their licenses."""
    template = json.dumps(f"<style>{read_asset('explorer.css')}</style>{read_asset('explorer.html')}")
    sources = "\n".join(map(read_asset, _SCRIPT_NAMES))
    return (
        f"/*\n{read_asset('vendor/LICENSES.txt')}*/\n"
        f'const mountExplorer = (() => {{\n"use strict";\nconst TEMPLATE = {template};\n{sources}\n'
        "return (host, data, options) => new Explorer(host, data, options);\n})();"
    )


def is_html_path(path: FilePath) -> bool:
    """Return whether the file extension of `path` selects the interactive diagram. An unknown one is an error."""
    extension = Path(path).suffix.lower()
    check_choice("The diagram's file extension", extension, (*FILE_EXTENSIONS, *EXTENSIONS_BY_FORMAT["html"]))
    return extension not in FILE_EXTENSIONS


def write_explorer_page(data: Mapping[str, object], path: FilePath) -> None:
    """Write a standalone page for the result of `build_explorer_data`."""
    html = TEMPLATES.get_template("page.html").render(data=data, script=build_explorer_script())
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(html, "utf-8")

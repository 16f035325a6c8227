"""Sphinx configuration. The site is README.md, the pages it links to, and a reference generated from the docstrings."""

import importlib
import inspect
import re
import shutil
from annotationlib import Format, get_annotations
from pathlib import Path

import treelearn

ROOT = Path(__file__).parents[1]
REFERENCE_DIRECTORY = ROOT / "docs" / "reference"

project = "treelearn"
release = treelearn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "docs/**", "examples/README.md"]
exclude_patterns = [".*", "build"]

html_theme = "furo"
html_title = f"treelearn {release}"
html_show_copyright = False
html_copy_source = False

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
smartquotes = False  # Parameter values are quoted in prose.
default_role = "py:obj"
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 90
autodoc_default_options = {
    "members": True,
    "inherited-members": "object,tuple,BaseException",
    "special-members": "__call__",
}
autodoc_typehints = "none"  # The docstrings state the types.
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False

MANUAL_WORDS = set(re.findall(r"\w+", " ".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))))
MODULE_BY_CLASS = {
    name: ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "treelearn").rglob("*.py")
    for name in re.findall(r"^class ([A-Z]\w+)", path.read_text("utf-8"), re.MULTILINE)
}


def is_public_member(name, member):
    """Return whether treelearn defines this member of a class, and the manual mentions it."""
    is_inherited = (getattr(member, "__module__", None) or "").startswith(("sklearn", "collections"))
    return name == "__call__" or (not name.startswith("_") and name in MANUAL_WORDS and not is_inherited)


def iter_returned_classes(value):
    """Yield treelearn's classes in the return annotation of a function, or of a class's public members."""
    members = inspect.getmembers_static(value) if inspect.isclass(value) else [("__call__", value)]
    for name, member in members:
        function = member.fget if isinstance(member, property) else member
        if inspect.isfunction(function) and is_public_member(name, member):
            annotation = get_annotations(function, format=Format.STRING).get("return", "")
            for class_name in MODULE_BY_CLASS.keys() & re.findall(r"\w+", annotation):
                yield getattr(importlib.import_module(MODULE_BY_CLASS[class_name]), class_name)


def collect_public_objects():
    """Return the top-level objects, and the classes that they return directly or indirectly, by qualified name."""
    exported = {f"treelearn.{name}": getattr(treelearn, name) for name in dir(treelearn)}
    returned, pending = {}, list(exported.values())
    while pending:
        for cls in iter_returned_classes(pending.pop()):
            is_base_class = any(inspect.isclass(value) and issubclass(value, cls) for value in exported.values())
            if not is_base_class and cls not in returned.values():
                returned[f"{cls.__module__}.{cls.__name__}"] = cls
                pending.append(cls)
    return exported, returned


def write_reference_pages(app):
    """Write one page for each public object, and their index."""
    shutil.rmtree(REFERENCE_DIRECTORY, ignore_errors=True)
    REFERENCE_DIRECTORY.mkdir()
    index = "Signatures and parameters\n=========================\n"
    for caption, objects in zip(("Top-level names", "Returned objects"), collect_public_objects(), strict=True):
        index += f"\n.. toctree::\n   :caption: {caption}\n   :titlesonly:\n\n"
        for qualified_name, value in sorted(objects.items(), key=lambda item: item[0].rpartition(".")[2]):
            name = qualified_name.rpartition(".")[2]
            directive = (
                "automodule" if inspect.ismodule(value) else "autoclass" if inspect.isclass(value) else "autofunction"
            )
            page = f"{name}\n{'=' * len(name)}\n\n.. {directive}:: {qualified_name}\n"
            (REFERENCE_DIRECTORY / f"{name}.rst").write_text(page, "utf-8")
            index += f"   {name}\n"
    (REFERENCE_DIRECTORY / "index.rst").write_text(index, "utf-8")


def append_navigation(app, document_name, source):
    """Append a table of contents to README.md: the pages that it lists, in order, and then the reference."""
    if document_name == root_doc:
        pages = re.findall(r"\]\(([\w/-]+)\.md\)", source[0].partition("## Manual")[2])
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *dict.fromkeys(pages), "docs/reference/index", "```"])


def skip_internal_member(app, object_type, name, member, is_skipped, options):
    return is_skipped or not (name in MODULE_BY_CLASS or is_public_member(name, member))


def setup(app):
    app.connect("builder-inited", write_reference_pages)
    app.connect("source-read", append_navigation)
    app.connect("autodoc-skip-member", skip_internal_member)

"""The editor's history: each edit as a method call, with the tree that resulted."""

import ast
import inspect
import itertools
import linecache
import math
from collections.abc import Mapping
from contextlib import suppress
from types import FrameType
from typing import NamedTuple

import numpy as np

from treelearn.training.forced_splits.editable_tree import EditableTree

EDIT_METHODS = ("split", "collapse", "grow", "label", "apply_steering")
_PLACEHOLDER_CALL = "model.edit(X, y)  # Replace with your call of edit, without steering_file."
_POSITIONAL_PARAMETERS = ("node", "column", "steering")


class EditCall(NamedTuple):
    """A call of one of `EDIT_METHODS`. Its arguments have built-in types; see `to_builtin`."""

    method: str
    arguments: Mapping[str, object]

    def format_source(self, variable_name: str) -> str:
        """Return the call as a Python statement on the editor named ``variable_name``."""
        arguments = [
            repr(value) if name in _POSITIONAL_PARAMETERS else f"{name}={value!r}"
            for name, value in self.arguments.items()
        ]
        return f"{variable_name}.{self.method}({', '.join(arguments)})"


class EditorSource(NamedTuple):
    """The assignment that creates an editor at its starting tree."""

    variable_name: str
    expression: str


def read_editor_source(frame: FrameType) -> EditorSource:
    """Return the call of ``edit`` that ``frame`` is executing, without ``steering_file``, which would restore edits.

    Unlike a search of the caller's variables, the source also has arguments such as ``X[:4000]``.
    """
    default_names = itertools.chain(["editor"], (f"editor{number}" for number in itertools.count(2)))
    unused_name = next(name for name in default_names if name not in frame.f_globals)
    positions = inspect.getframeinfo(frame, context=0).positions
    nodes = []
    with suppress(SyntaxError):  # The file may have changed since it was compiled.
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))))
    variable_names = {node.value: ast.unparse(node.targets[0]) for node in nodes if isinstance(node, ast.Assign)}
    for node in nodes:
        if (
            isinstance(node, ast.Call)
            and positions
            and (node.end_lineno, node.end_col_offset) == (positions.end_lineno, positions.end_col_offset)
            and ast.unparse(node.func).endswith(".edit")
            and all(keyword.arg for keyword in node.keywords)  # ``**kwargs`` may contain steering_file.
        ):
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "steering_file"]
            return EditorSource(variable_name=variable_names.get(node, unused_name), expression=ast.unparse(node))
    return EditorSource(variable_name=unused_name, expression=_PLACEHOLDER_CALL)


class EditorState(NamedTuple):
    """An entry of the history. The first entry is the starting tree, and has no call."""

    editable_tree: EditableTree
    call: EditCall | None = None
    is_rename: bool = False  # Whether the call changed only a leaf's name.


type EditHistory = tuple[EditorState, ...]


def get_structural_states(history: EditHistory) -> EditHistory:
    """Return ``history`` without the edits that changed only a name."""
    return tuple(state for state in history if not state.is_rename)


def to_builtin(value: object) -> object:
    """Convert ``value`` to the types that have a literal in both Python and TOML.

    None is omitted from a dict, and infinities, which are redundant as cuts, from a list.
    """
    if isinstance(value, np.number | np.bool_ | np.str_):
        return value.item()
    if isinstance(value, Mapping):
        return {str(key): to_builtin(item) for key, item in value.items() if item is not None}
    if isinstance(value, str | int | float):
        return value
    if hasattr(value, "__iter__"):
        return [item for item in map(to_builtin, value) if item not in (math.inf, -math.inf)]
    return str(value)

"""The editor's widget: it sends the tree to the script, answers the script's requests, and updates the saved output."""

import html
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.display import DisplayHandle, display

from treelearn.plots.editor.node_details import serialize_node_details
from treelearn.plots.report.tree_data import JsonObject, serialize_tree
from treelearn.training.forced_splits.editable_tree import EditableTree

EDITOR_DIRECTORY = Path(__file__).parent
REPORT_DIRECTORY = EDITOR_DIRECTORY.parent / "report"
DELEGATED_METHODS = ("split", "collapse", "grow", "label", "undo", "redo", "save_steering")
DEFAULT_FILE_NAME = "edits.toml"
PLACEHOLDER_TEXT = "The interactive editor requires a running kernel."


def _concatenate_assets(*file_names: str) -> str:
    """Join the report's tree view, which is the first file, with the editor's files."""
    paths = [REPORT_DIRECTORY / file_names[0], *(EDITOR_DIRECTORY / name for name in file_names[1:])]
    return "\n".join(path.read_text("utf-8") for path in paths)


class EditorWidget(anywidget.AnyWidget):
    """A view of an `Editor`. The selection is kept in the browser, so each request names its node."""

    _esm = _concatenate_assets("tree_view.js", "kernel_client.js", "split_form.js", "node_panel.js", "editor.js")
    _css = _concatenate_assets("tree_view.css", "editor.css")
    state = traitlets.Dict().tag(sync=True)

    def __init__(self, editor: Any) -> None:  # `Editor` is in a higher import layer.
        super().__init__()
        self._editor = editor
        self._saved_output = DisplayHandle()
        self._page_load_times: set[float] = set()  # Only the page that displayed the output receives its updates.
        self.on_msg(lambda _widget, request, _buffers: self._reply_to_request(request))

    def display_outputs(self) -> None:
        """Display the widget, and an ordinary output with the edits, because a notebook file omits a widget's state."""
        self._page_load_times.clear()
        self._update_state()
        bundle, metadata = self._repr_mimebundle_() or ({}, {})
        display(bundle | {"text/plain": PLACEHOLDER_TEXT}, metadata=metadata, raw=True)
        self._saved_output.display(self._build_saved_output(), raw=True)

    def refresh_view(self) -> None:
        """Send the current tree to the script and to the saved output."""
        self._update_state()
        self._saved_output.update(self._build_saved_output(), raw=True)

    def _reply_to_request(self, request: JsonObject) -> None:
        """Send exactly one reply, with a result or an error message. An unexpected exception is also raised."""
        self._page_load_times.add(request["pageLoadTime"])
        reply = {"id": request["id"], "error": "The request failed. The kernel's log has the traceback."}
        try:
            reply = {"id": request["id"], "result": self._handle_request(request["method"], request["kwargs"])}
        except (ValueError, OSError) as error:
            reply["error"] = str(error)
        finally:
            self.send(reply)

    def _handle_request(self, method: str, kwargs: JsonObject) -> JsonObject | None:
        editor = self._editor
        editable: EditableTree = editor._editable_tree
        if method == "describe":
            model, candidates = editor._model, editor.candidates(kwargs["node"])
            index = editable.get_node_index(kwargs["node"])
            return editor._context.run_on_backend(
                lambda backend: serialize_node_details(
                    backend, editable, model, index, candidates, kwargs.get("column")
                )
            )
        if method == "score":
            table = editor.score()
            return table.astype(object).where(table.notna(), None).to_dict("index")
        if kwargs.get("cuts") == [] and "gaps" not in kwargs:
            raise ValueError("Enter a cut, or choose Own branch for missing values. Collapse removes the split.")
        if "groups" in kwargs:  # The script sends category codes, because JavaScript rounds large integers.
            categories = editable.schema.columns[editable.schema.get_column_index(kwargs["column"])].categories
            kwargs = kwargs | {"groups": [[categories[code] for code in codes] for codes in kwargs["groups"]]}
        if method in DELEGATED_METHODS:
            getattr(editor, method)(**kwargs)
        return None

    def _update_state(self) -> None:
        editor = self._editor
        model = editor._model
        tree_data = serialize_tree(model)
        for index, node_id in enumerate(editor._editable_tree.node_ids.tolist()):
            tree_data["nodes"][index] |= {"nodeId": node_id, "overriddenClass": model.leaf_decisions.get(index)}
        self.state = {
            "tree": {key: tree_data[key] for key in ("nodes", "classNames")},
            "targetIndex": model.resolve_target_class(),
            "usesFractionalInstances": editor._context.config.missing == "fractional",
            "hasTestRows": editor._scorer.test_data is not None,
            "code": editor.code and f"{editor.code}\n{editor._source.variable_name}",  # The last line displays it.
            "canRedo": bool(editor._undone_states),
            "isSaved": editor._file is not None,
            "isRestoredOnRerun": editor._file is not None and editor._file is editor._opened_file,
            "defaultFileName": DEFAULT_FILE_NAME,
            "fileStatus": self._format_file_status(),
        }

    def _format_file_status(self) -> str:
        file = self._editor._file
        if file is None:
            status = "Running this cell again discards its edits. Copy their code to a new cell, or save them."
            if len(self._page_load_times) > 1:
                status += " The page was reloaded, so the text output below no longer follows the edits."
            if Path(DEFAULT_FILE_NAME).is_file():
                status += f" To load the existing {DEFAULT_FILE_NAME}, pass it to edit as steering_file."
            return status
        if file is not self._editor._opened_file:
            return (
                f"Saved to {file.name}, but running this cell again does not load it. Add steering_file={file.name!r} "
                "to the call of edit, and delete any pasted code of these edits."
            )
        if self._editor._was_relearned:
            return (
                f"Loaded {file.name}, which was edited by hand or written for other rows or parameters. "
                "Its forced splits and leaves were applied, and the other nodes were learned again."
            )
        return f"Every edit is saved to {file.name}."

    def _build_saved_output(self) -> dict[str, str]:
        editor = self._editor
        text = f"{editor!r}\n\n{self.state['code']}".strip()
        edit_count = len(editor._history) - 1
        summary = f"The tree as text, with {edit_count} {'edit' if edit_count == 1 else 'edits'} as code."
        if edit_count and editor._file is None:
            summary += " Copy the code to a new cell before you run this cell again."
        elif edit_count:
            summary += f" {self.state['fileStatus']}"
        markup = f"<details><summary>{html.escape(summary)}</summary><pre>{html.escape(text)}</pre></details>"
        return {"text/plain": text, "text/html": markup}

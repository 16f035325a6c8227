"""The editor widget in headless Chromium: in a page whose kernel the test controls, and once in a real JupyterLab."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import nbformat
import numpy as np
import pandas as pd
import pytest

import treelearn as tl
from tests.tables import CHURN, ROOT
from treelearn.plots.editor.widget import EditorWidget

CELL_SOURCE = f"""
import pandas as pd
import treelearn as tl
X = pd.read_csv({str(CHURN)!r})
y = X.pop("churn")
model = tl.TreeClassifier(max_leaf_nodes=9).fit(X[:4000], y[:4000])
churn_editor = model.edit(X[:4000], y[:4000], X_test=X[4000:], y_test=y[4000:])
churn_editor
"""
VIEWPORT = {"width": 1280, "height": 720}
# Renders the widget with a substitute for anywidget's model. Requests stay in `outbox` until the test processes them.
MOUNT_SCRIPT = """async ([source, state]) => {
  const listeners = {};
  Object.assign(window, { state, outbox: [], emit: (name, message) => listeners[name](message) });
  const model = {
    get: () => window.state,
    on: (name, listener) => (listeners[name] = listener),
    send: (request) => outbox.push(JSON.parse(JSON.stringify(request))),
  };
  const widget = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  widget.default.render({ model, el: document.querySelector("main") });
}"""
SERVER_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--expose-app-in-browser",
    # These three stop JupyterLab from using the network.
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]


def wait_for_server_info(server, runtime_directory):
    """Return the URL and token that a Jupyter server writes to its runtime directory once it is listening."""
    deadline = time.monotonic() + 120
    while True:
        for path in runtime_directory.glob("jpserver-*.json"):
            with suppress(json.JSONDecodeError):  # The server is still writing it.
                return json.loads(path.read_text())
        assert server.poll() is None and time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def notebook_page(browser, tmp_path):
    """A JupyterLab page with a notebook that is running CELL_SOURCE."""
    pytest.importorskip("jupyterlab")
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL_SOURCE)], metadata=metadata)
    nbformat.write(notebook, tmp_path / "editor.ipynb")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    for variable in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTERLAB_WORKSPACES_DIR"):
        environment[variable] = str(tmp_path / variable)
    command = [sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            server_info = wait_for_server_info(server, tmp_path / "JUPYTER_RUNTIME_DIR")
            page = browser.new_page(viewport=VIEWPORT)
            page.set_default_timeout(120_000)
            page.goto(f"{server_info['url']}lab/tree/editor.ipynb?token={server_info['token']}")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
            )
            page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            yield page
            page.close()
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(20)
            server.kill()


@pytest.fixture(scope="module")
def page(browser):
    page = browser.new_page(viewport=VIEWPORT)
    page.set_default_timeout(10_000)
    page.clock.install()
    yield page
    page.close()


@pytest.fixture
def mount_editor(page):
    """A function that displays an editor in `page`, and returns a function that answers the page's pending requests."""

    def mount(editor):
        widget = editor._widget = EditorWidget(editor)
        widget.refresh_view()
        page.set_content(f"<!doctype html><style>{widget._css}</style><main style='width: 840px'></main>")
        page.evaluate(MOUNT_SCRIPT, [widget._esm, widget.state])
        widget.send = lambda reply: page.evaluate("reply => emit('msg:custom', reply)", reply)
        update_script = "state => { window.state = state; emit('change:state'); }"
        widget.observe(lambda change: page.evaluate(update_script, change["new"]), "state")

        def process_requests():
            while request := page.evaluate("outbox.shift()"):
                widget._reply_to_request(request)

        process_requests()
        return process_requests

    return mount


@pytest.fixture
def loan_editor():
    """An unedited editor. Its rows with a missing `ratio` or `reason` resemble those with a high `ratio`."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"ratio": rng.integers(60, size=300).astype(float), "reason": rng.choice(["car", "home"], 300)})
    y = np.where(X["ratio"] > 44, "defaulted_in_a_year", "repaid")
    is_missing = (X["ratio"] > 44) & (rng.random(300) < 0.5)
    return tl.TreeClassifier().edit(X.mask(is_missing), y)


def click_button(page, text):
    page.click(f".treelearn-editor button:text-is('{text}')")


def click_node(page, node):
    page.click(f".treelearn-editor li:has(.node-id:text-is('#{node}')) .node", position={"x": 30, "y": 8})


def get_calls(editor):
    return [line.removeprefix("editor.") for line in editor.code.splitlines()[1:]]


def test_missing_values_stay_on_best_branch_when_cut_is_added(page, mount_editor, loan_editor):
    process_requests = mount_editor(loan_editor)
    click_button(page, "Split")
    process_requests()
    page.fill("[name=cuts]", "")
    page.press("[name=cuts]", "Enter")
    process_requests()
    assert "Enter a cut" in page.inner_text(".split-form .error")
    page.fill("[name=cuts]", "44, 20")
    page.press("[name=cuts]", "Enter")
    process_requests()
    assert "ratio > 44 or missing" in repr(loan_editor) and "ratio ≤ 20" in repr(loan_editor)

    page.select_option("[name=missing-branch]", label="≤ 20")
    page.fill("[name=cuts]", "25, 44")
    click_button(page, "Update")
    process_requests()
    assert "ratio ≤ 25 or missing" in repr(loan_editor)
    page.fill("[name=cuts]", "10, 25, 44")
    assert page.inner_text("[name=missing-branch] :checked") == "Best branch"


@pytest.mark.parametrize(("column", "leaf_count"), [("reason", 2), ("ratio", 3)])
def test_missing_values_get_own_branch(page, mount_editor, loan_editor, column, leaf_count):
    process_requests = mount_editor(loan_editor)
    click_button(page, column)
    process_requests()
    page.select_option("[name=missing-branch]", label="Own branch")
    click_button(page, "Split")
    process_requests()
    assert f"{column} is missing" in repr(loan_editor) and loan_editor.model.get_n_leaves() == leaf_count
    assert page.inner_text("[name=missing-branch] :checked") == "Own branch"
    outcome = page.locator(".outcome:has-text('defaulted')").first
    line_count = outcome.evaluate(
        "e => { const r = new Range(); r.selectNode(e.firstChild); return r.getClientRects().length }"
    )
    assert line_count == 1
    assert page.locator(".leaf .node").first.bounding_box()["width"] > 70  # The class name leaves room for it.


def test_actions_while_kernel_is_busy_apply_to_selected_node(page, mount_editor, churn, churn_tree):
    editor = churn_tree.edit(*churn)
    editor.collapse(1)
    editor.collapse(2)
    process_requests = mount_editor(editor)
    click_node(page, 1)
    page.fill("[name=name]", "Heavy <day> callers")
    click_node(page, 2)
    click_button(page, "Grow")
    page.press("[name=leaves]", "Enter")  # The same request again.
    page.clock.fast_forward(4000)
    assert "Waiting for the kernel" in page.inner_text(".connection")
    click_node(page, 1)
    process_requests()
    assert not page.is_visible(".connection")
    page.press("[name=name]", "Enter")
    process_requests()
    assert get_calls(editor)[2:] == ["grow(2)", "label(1, name='Heavy <day> callers')"]
    assert page.inner_text(".leaf-name") == "Heavy <day> callers"

    page.fill("[name=name]", "")
    page.select_option("[name=decision]", label="yes")
    click_button(page, "Label")
    process_requests()
    assert "Heavy" not in repr(editor) and editor.model.model_.leaf_decisions == {1: 1}


def test_dragged_cut_keeps_subtree_and_double_click_applies_once(page, mount_editor, churn, churn_tree):
    editor = churn_tree.edit(*churn)
    process_requests = mount_editor(editor)
    box = page.locator(".histogram").bounding_box()
    page.locator(".cut").hover()
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 20)
    page.mouse.up()
    cut = page.input_value("[name=cuts]")
    assert 190 < float(cut) < 230
    page.hover("button.primary")
    for click_count in (1, 2):  # The kernel replies between the two clicks.
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        process_requests()
    assert get_calls(editor) == [f"split(0, 'total_day_minutes', cuts=[{cut}], keep_subtrees=True)"]
    assert editor.model.get_n_leaves() == churn_tree.get_n_leaves()
    for button_text, call_count in (("Undo", 0), ("Redo", 1)):
        click_button(page, button_text)
        process_requests()
        assert len(get_calls(editor)) == call_count
        assert page.is_visible(".treelearn-editor:focus")  # The button is now disabled.


def test_column_list_keeps_scroll_position(page, mount_editor, churn):
    process_requests = mount_editor(tl.TreeClassifier().edit(*churn))
    page.locator(".candidates button").last.click()
    get_scroll_position = "document.querySelector('.candidate-list').scrollTop"
    expected_position = page.evaluate(get_scroll_position)
    process_requests()
    assert page.evaluate(get_scroll_position) == expected_position > 0


def test_status_warns_about_stale_output_and_unloaded_file(page, mount_editor, loan_editor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    process_requests = mount_editor(loan_editor)
    loan_editor.grow(0)
    assert "reloaded" not in page.inner_text(".file-status") and "edits.toml" not in page.inner_text(".file-status")
    loan_editor._widget._reply_to_request({"id": "", "method": "undo", "kwargs": {}, "pageLoadTime": 0})
    assert "reloaded" in page.inner_text(".file-status")
    loan_editor.redo()
    click_button(page, "Save")
    process_requests()
    assert "does not load it" in page.inner_text(".file-status.is-unsaved")
    mount_editor(tl.TreeClassifier().edit([[0], [1]], [0, 1]))
    assert "existing edits.toml" in page.inner_text(".file-status")


def run_command(page, command):
    page.evaluate("name => void jupyterapp.commands.execute(name).then(() => (window.finished = name))", command)
    page.wait_for_function("name => window.finished === name", arg=command)


def test_edits_survive_in_jupyterlab(notebook_page, churn, churn_tree, tmp_path):
    # Requesting churn_tree compiles the kernels, so that the notebook loads them from the cache.
    page = notebook_page
    page.wait_for_selector(".histogram")
    page.add_style_tag(content=".Toastify { display: none; }")
    page.locator(".treelearn-editor").evaluate("element => element.scrollIntoView()")
    page.fill("[name=cuts]", "150, many")
    page.press("[name=cuts]", "Enter")
    page.wait_for_selector(".split-form .error:has-text('cuts must be')")
    notebook_box = page.locator(".jp-WindowedPanel-outer").bounding_box()
    for selector in (".split-form .error", ".editor-toolbar", ".file-form"):
        box = page.locator(selector).bounding_box()
        assert notebook_box["y"] <= box["y"] <= notebook_box["y"] + notebook_box["height"] - box["height"]
    page.fill("[name=cuts]", "250")
    page.press("[name=cuts]", "Enter")
    click_node(page, 4)
    for key in "mx":  # As JupyterLab shortcuts, they convert the cell to Markdown and cut it.
        page.keyboard.press(key)
    click_button(page, "Collapse")
    page.wait_for_selector(".code:has-text('collapse(4)')")
    code = page.inner_text(".treelearn-editor .code")
    assert code.startswith("churn_editor = model.edit(X[:4000], y[:4000], X_test=")
    click_button(page, "Save")
    page.wait_for_selector(".file-status:has-text('Saved to edits.toml')")

    X, y = churn
    model = tl.TreeClassifier(max_leaf_nodes=9).fit(X[:4000], y[:4000])
    restored = model.edit(X[:4000], y[:4000], steering_file=tmp_path / "edits.toml")
    assert "total_day_minutes ≤ 250" in repr(restored) and 2 < restored.model.get_n_leaves() < 9
    click_node(page, 0)
    click_button(page, "Score on the test rows")
    page.wait_for_selector(f".edited-score:has-text('{restored.model.score(X[4000:], y[4000:]):.1%}')")
    page.set_viewport_size({"width": 1500, "height": 900})
    page.locator(".treelearn-editor").screenshot(path=tmp_path / "editor.png")  # For docs/gallery.

    page.evaluate(
        """source => {
          const notebook = jupyterapp.shell.currentWidget.content;
          notebook.model.sharedModel.addCell({ cell_type: "code", source });
          notebook.activeCellIndex = 1;
        }""",
        code,
    )
    run_command(page, "notebook:run-cell")
    run_command(page, "docmanager:save")
    cells = nbformat.read(tmp_path / "editor.ipynb", 4).cells
    assert [cell.outputs[-1].data["text/plain"] for cell in cells] == [f"{restored!r}\n\n{code}"] * 2

    page.evaluate("void jupyterapp.shell.currentWidget.sessionContext.restartKernel().then(() => (window.done = true))")
    page.wait_for_selector(".connection:has-text('Disconnected')")
    page.wait_for_function("window.done")  # A server that is stopped during a restart may never exit.

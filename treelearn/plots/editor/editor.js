// The editor's notebook front end. It renders the tree that Python sends, and sends each action back as a method call.

const CONNECTION_MESSAGES = {
  ready: "",
  waiting: "Waiting for the kernel, which is busy or disconnected.",
  disconnected: "Disconnected from the kernel. Run the cell again to continue.",
};
const TOGGLE_WIDTH = 18; // The width in pixels of a node's expand/collapse marker.

/** A tree view in which a click selects any node. Only a click on the marker expands or collapses it. */
class SelectableTreeView extends TreeView {
  constructor(container, ...args) {
    super(container, ...args);
    container.onclick = ({ target, detail, offsetX }) => {
      const button = target.closest("button");
      const isToggleClick = detail > 0 && offsetX < TOGGLE_WIDTH; // `detail` is 0 for a keyboard activation.
      if (button?.className === "node" && !isToggleClick) this.onSelect(Number(button.closest("li").dataset.node));
      else this.handleClick(button);
    };
  }
}

function renderScores(container, { result, error }) {
  container.replaceChildren();
  if (error) return void appendElement(container, "span", { className: "note", textContent: `There is no score. ${error}` });
  for (const [modelName, { leaves: leafCount, accuracy, auc, basis }] of Object.entries(result)) {
    const score = accuracy === null ? basis.replace("none", "no score") : `${(100 * accuracy).toFixed(1)}% right, AUC ${auc?.toFixed(3) ?? "–"} (${basis})`;
    const metrics = `${leafCount} ${leafCount === 1 ? "leaf" : "leaves"}, ${score}`;
    if (modelName === "steered") appendElement(container, "b", { className: "edited-score", textContent: `This tree: ${metrics}` });
    else appendElement(container, "span", { textContent: `Automatic: ${metrics}` });
  }
}

/** The toolbar, the tree, the selected node's panel and the code. `model` is the widget's state, not the decision tree. */
class EditorView {
  #selectedId = 0;
  #selectedColumn;
  #isExpandedById = new Map(); // Keyed by node ID, because edits change the node indices.
  #describeCount = 0;
  #needsScores = false;

  constructor(model, parent) {
    const root = (this.root = appendElement(parent, "div", { className: "treelearn-editor", tabIndex: -1 }));
    root.dataset.lmSuppressShortcuts = "true"; // Disables the JupyterLab shortcuts that match an ancestor.
    // Others match any focused element, and delete or convert the cell.
    root.onkeydown = (event) => {
      if (!event.ctrlKey && !event.metaKey) event.stopPropagation();
    };
    this.connectionMessage = appendElement(root, "p", { className: "connection", role: "status" });
    this.controls = appendElement(root, "div", { className: "editor-controls" });
    const toolbar = appendElement(this.controls, "div", { className: "editor-toolbar" });
    this.scoreContainer = appendElement(toolbar, "div", { className: "scores", ariaLive: "polite" });
    const historyError = appendElement(this.controls, "p", { className: "error", role: "alert" });
    this.undoButton = appendElement(toolbar, "button", { textContent: "Undo", onclick: () => this.#sendRequest("undo", {}, historyError) });
    this.redoButton = appendElement(toolbar, "button", { textContent: "Redo", onclick: () => this.#sendRequest("redo", {}, historyError) });
    const panes = appendElement(this.controls, "div", { className: "panes" });
    this.treeContainer = appendElement(panes, "div");
    const panel = appendElement(panes, "div", { className: "panel" });
    this.panel = new NodePanel(panel, (...request) => this.#sendEdit(...request), (columnName) => this.#select(this.#selectedId, columnName));
    // The second click of a double click would repeat the edit, or hit a button that the first one moved there.
    panel.addEventListener("click", (event) => {
      if (event.detail < 2 || !event.target.closest("button")) return;
      event.preventDefault();
      event.stopPropagation();
    }, { capture: true });

    const fileForm = appendForm(this.controls, "file-form", (errorElement) => this.#sendEdit("save_steering", { path: pathInput.value.trim() }, errorElement));
    this.fileStatus = appendElement(fileForm.body, "span", { className: "file-status note" });
    const pathInput = appendElement(fileForm.body, "input", { name: "path", value: model.get("state").defaultFileName, ariaLabel: "Steering file", autocomplete: "off" });
    this.saveButton = appendElement(fileForm.body, "button");
    this.codeSection = appendElement(root, "div", { className: "code-section" });
    this.codeBlock = appendElement(this.codeSection, "pre", { className: "code" });
    // The clipboard is available only in a secure context.
    appendElement(this.codeSection, "button", { textContent: "Copy", hidden: !navigator.clipboard, onclick: () => navigator.clipboard.writeText(this.state.code) });

    this.kernel = new KernelClient(model, (status) => this.#renderConnection(status));
    model.on("change:state", () => this.#renderState(model.get("state")));
    this.#renderState(model.get("state"));
  }

  #renderConnection(status) {
    const isDisconnected = status === "disconnected";
    const advice = isDisconnected && this.state.code && !this.state.isSaved ? " That discards the edits, so first copy their code below." : "";
    this.connectionMessage.textContent = CONNECTION_MESSAGES[status] + advice;
    this.connectionMessage.dataset.status = status;
    this.controls.inert = isDisconnected;
  }

  #renderState(state) {
    this.state = structuredClone(state);
    const { tree, targetIndex, code, canRedo, isSaved, isRestoredOnRerun, fileStatus, hasTestRows } = this.state;
    const hadFocus = this.root.contains(document.activeElement);
    for (const node of this.treeView?.nodes ?? []) if (node.children.length) this.#isExpandedById.set(node.nodeId, node.isExpanded);
    for (const node of tree.nodes) node.isExpanded = node.children.length > 0 && (this.#isExpandedById.get(node.nodeId) ?? node.isExpanded);
    this.treeView = new SelectableTreeView(this.treeContainer, tree, (index) => this.#select(tree.nodes[index].nodeId));
    this.treeView.targetIndex = targetIndex;
    this.treeContainer.dataset.heading = `Probability of ${tree.classNames[targetIndex]}, rows, prediction`;
    const longestWord = Math.max(...tree.classNames.flatMap((name) => name.split(" ")).map((word) => word.length));
    this.root.style.setProperty("--outcome-width", `${clampValue(longestWord + 3, 5, 24)}ch`);
    this.codeBlock.textContent = code;
    this.codeSection.hidden = !code;
    this.undoButton.disabled = !code;
    this.redoButton.disabled = !canRedo;
    this.fileStatus.textContent = fileStatus;
    this.fileStatus.classList.toggle("is-unsaved", Boolean(code) && !isRestoredOnRerun);
    this.saveButton.textContent = isSaved ? "Save as" : "Save";

    // Test scores are computed only on request, because edits that follow them are no longer independent of the test rows.
    this.#needsScores = !hasTestRows;
    this.scoreContainer.replaceChildren();
    if (hasTestRows) appendElement(this.scoreContainer, "button", { textContent: "Score on the test rows", onclick: () => this.#requestScores() });
    appendElement(this.scoreContainer, "span", { className: "note", textContent: hasTestRows ? "Score when you have finished editing." : "Scoring…" });
    if (tree.nodes.some((node) => node.nodeId === this.#selectedId)) this.#select(this.#selectedId, this.#selectedColumn);
    else this.#select(0);
    if (hadFocus && (document.activeElement.disabled || !this.root.contains(document.activeElement))) this.root.focus({ preventScroll: true });
  }

  /** Select a node at once, so that the next edit applies to it even if the kernel is busy, and request its details. */
  async #select(nodeId, columnName) {
    const { nodes } = this.treeView;
    const selectedIndex = nodes.findIndex((node) => node.nodeId === nodeId);
    this.#selectedId = nodeId;
    this.#selectedColumn = columnName;
    for (let index = selectedIndex; index !== undefined; index = nodes[index].parent) nodes[index].isExpanded = nodes[index].children.length > 0;
    this.treeView.highlightedNodes = new Set([selectedIndex]);
    this.treeView.renderTree(this.treeContainer.contains(document.activeElement) ? selectedIndex : undefined);
    this.panel.renderNode(nodes[selectedIndex], this.state);

    const requestNumber = ++this.#describeCount;
    const { result, error } = await this.kernel.sendRequest("describe", { node: nodeId, column: columnName });
    if (requestNumber !== this.#describeCount) return;
    this.panel.renderDetails(result ?? { rule: error, candidates: [], column: null }, this.state);
    this.#requestScoresIfIdle();
  }

  /** Scoring may cross-validate, so it waits until no other request does. */
  #requestScoresIfIdle() {
    if (this.#needsScores && this.kernel.isIdle) this.#requestScores();
  }

  async #requestScores() {
    const { state } = this;
    this.#needsScores = false;
    const reply = await this.kernel.sendRequest("score");
    if (state === this.state) renderScores(this.scoreContainer, reply);
    else this.#requestScoresIfIdle();
  }

  async #sendEdit(method, kwargs, errorElement) {
    return !this.kernel.isPending(method, kwargs) && this.#sendRequest(method, kwargs, errorElement);
  }

  /** Resolve to whether the request succeeded. Otherwise its error is displayed in `errorElement`. */
  async #sendRequest(method, kwargs, errorElement) {
    for (const element of this.root.querySelectorAll(".error")) element.textContent = "";
    const { error } = await this.kernel.sendRequest(method, kwargs);
    if (!error) return true;
    errorElement.textContent = error;
    errorElement.scrollIntoView({ block: "nearest" });
    this.#requestScoresIfIdle();
    return false;
  }
}

export default { render: ({ model, el }) => void new EditorView(model, el) };

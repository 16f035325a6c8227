// The panel of the selected node. Its forms outlive a render, so that typed text, focus and scroll positions are kept.

/** Append a form that Enter submits. `onSubmit` receives the element, below the form's controls, that displays its errors. */
function appendForm(parent, className, onSubmit) {
  const form = appendElement(parent, "form", { className });
  const body = appendElement(form, "div", { className: "controls" });
  const errorElement = appendElement(form, "p", { className: "error", role: "alert" });
  // Enter does not submit a form in JupyterLab, so both ways to submit are handled here.
  form.onclick = form.onkeydown = (event) => {
    const isEnter = event.key === "Enter" && !event.isComposing && event.target.matches("input, select");
    if (!isEnter && !(event.type === "click" && event.target.type === "submit")) return;
    event.preventDefault();
    if (!event.repeat) onSubmit(errorElement);
  };
  return { form, body, errorElement };
}

class NodePanel {
  #draftsById = new Map(); // The name and decision that were entered, and not yet applied, for each node ID.
  #columnKey; // Identifies the data that the split form displays.
  #readSplitArguments;

  /** `sendEdit(method, kwargs, errorElement)` resolves to whether the edit was applied. */
  constructor(container, sendEdit, selectColumn) {
    Object.assign(this, { container, selectColumn });
    const editNode = (method, kwargs, errorElement) => sendEdit(method, { node: this.node.nodeId, ...kwargs }, errorElement);
    this.heading = appendElement(container, "h3");
    this.summary = appendElement(container, "p", { className: "note" });
    this.candidateList = appendElement(container, "div", { className: "scrollable candidate-list" });
    this.splitForm = appendForm(container, "split-form", (errorElement) => editNode("split", this.#readSplitArguments(), errorElement));
    this.splitForm.body.className = "split-controls";

    const growForm = appendForm(container, "grow-form", (errorElement) => {
      const text = this.maxLeavesInput.value.trim();
      editNode("grow", { max_leaf_nodes: text ? Number(text) || text : undefined }, errorElement);
    });
    this.maxLeavesInput = appendLabeledControl(growForm.body, "Max. leaves", "input", { name: "leaves", inputMode: "numeric", placeholder: "auto", autocomplete: "off" });
    appendElement(growForm.body, "button", { textContent: "Grow" });
    this.collapseButton = appendElement(growForm.body, "button", { type: "button", textContent: "Collapse", onclick: () => editNode("collapse", {}, growForm.errorElement) });

    this.labelForm = appendForm(container, "label-form", async (errorElement) => {
      const { nodeId, name: oldName, overriddenClass } = this.node;
      const draft = this.#draftsById.get(nodeId);
      const name = this.nameInput.value.trim() || undefined;
      const decision = this.classNames[this.decisionSelect.value];
      // `Editor.label` keeps an omitted value unless both are omitted, so removing one of them takes two calls.
      const removesOne = name ? !decision && overriddenClass !== null : decision && oldName;
      if (removesOne) editNode("label", {}, errorElement);
      const isApplied = await editNode("label", { name, decision }, errorElement);
      if (isApplied && this.#draftsById.get(nodeId) === draft) this.#draftsById.delete(nodeId);
    });
    this.nameInput = appendLabeledControl(this.labelForm.body, "Name", "input", { name: "name", autocomplete: "off" });
    this.decisionSelect = appendLabeledControl(this.labelForm.body, "Decision", "select", { name: "decision" });
    appendElement(this.labelForm.body, "button", { textContent: "Label" });
    this.labelForm.form.oninput = () => this.#draftsById.set(this.node.nodeId, { name: this.nameInput.value, overriddenClass: this.decisionSelect.value });
  }

  /** Display what is known without the kernel. The split controls of another node stay disabled until `renderDetails`. */
  renderNode(node, { tree: { classNames }, targetIndex }) {
    if (node.nodeId !== this.node?.nodeId) {
      this.heading.textContent = `#${node.nodeId} …`;
      this.candidateList.inert = this.splitForm.form.inert = true;
      this.#columnKey = undefined;
      this.maxLeavesInput.value = "";
      for (const errorElement of this.container.querySelectorAll(".error")) errorElement.textContent = "";
    }
    Object.assign(this, { node, classNames });
    this.summary.textContent = `${formatRowCount(node.rowCount)}, probability of ${classNames[targetIndex]}: ${formatPercent(node.probabilities[targetIndex])}`;
    this.collapseButton.disabled = !node.children.length;
    this.labelForm.form.hidden = node.children.length > 0;
    const { name, overriddenClass } = this.#draftsById.get(node.nodeId) ?? node;
    if (this.nameInput.value !== (name ?? "")) this.nameInput.value = name ?? "";
    if (!this.decisionSelect.length) appendOptions(this.decisionSelect, [["By its rows", ""], ...classNames.map((text, classIndex) => [text, classIndex])]);
    this.decisionSelect.value = overriddenClass ?? "";
  }

  renderDetails({ rule, candidates, column }, state) {
    this.heading.textContent = this.heading.title = `#${this.node.nodeId} ${rule}`;
    this.#renderCandidates(candidates, column?.name, this.candidateList.inert);
    this.candidateList.inert = this.splitForm.form.inert = false;
    if (this.#columnKey === JSON.stringify(column)) return;
    this.#columnKey = JSON.stringify(column);
    const { body, errorElement } = this.splitForm;
    const focusedName = body.contains(document.activeElement) ? document.activeElement.name : undefined;
    body.replaceChildren();
    errorElement.textContent = "";
    if (!column) return void appendElement(body, "p", { className: "note", textContent: "No column offers a split here." });
    this.#readSplitArguments = appendSplitControls(body, column, state);
    if (focusedName !== undefined) (this.splitForm.form.elements[focusedName] ?? body.querySelector("button")).focus({ preventScroll: true });
  }

  #renderCandidates(candidates, selectedName, isNewNode) {
    const list = this.candidateList;
    const { scrollTop } = list;
    const hadFocus = list.contains(document.activeElement);
    const table = Object.assign(document.createElement("table"), { className: "candidates" });
    for (const { attribute: columnName, split, gain, statistic, pValueText } of candidates) {
      const row = appendElement(table, "tr", { className: columnName === selectedName ? "is-highlighted" : "" });
      appendElement(appendElement(row, "td"), "button", { className: "link", textContent: columnName, title: columnName, onclick: () => this.selectColumn(columnName) });
      appendElement(row, "td", { className: "note split", textContent: split, title: split });
      appendElement(row, "td", { className: "note gain", textContent: `${gain.toFixed(3)} bits` });
      const title = `χ² = ${statistic.toFixed(1)}. The p-value is adjusted for the search that found the split.`;
      appendElement(row, "td", { className: "note gain", textContent: pValueText, title });
    }
    list.replaceChildren(table);
    const selectedRow = table.querySelector(".is-highlighted");
    list.scrollTop = isNewNode ? (selectedRow?.offsetTop ?? 0) - list.clientHeight / 3 : scrollTop;
    if (hadFocus) selectedRow?.querySelector("button").focus({ preventScroll: true });
  }
}

// The tree as a collapsible outline, shared by the report and the editor.
// User text is inserted only through textContent, so it is never parsed as HTML.

function appendElement(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function appendShape(parent, tag, attributes, textContent = "") {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return Object.assign(element, { textContent });
}

const formatCount = (count) => count.toLocaleString("en", { maximumFractionDigits: count < 1000 ? 2 : 0 });
const formatRowCount = (count) => `${formatCount(count)} ${count === 1 ? "row" : "rows"}`;

/** Like toFixed, but round an exact tie to even, as Python does. */
function formatFixed(value, decimals) {
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  return isTie ? value.toLocaleString("en", { maximumFractionDigits: decimals, minimumFractionDigits: decimals, roundingMode: "halfEven", useGrouping: false }) : value.toFixed(decimals);
}

/** Format a fraction exactly as `format_percent` does in Python. Only 0 and 1 are displayed as 0% and 100%. */
function formatPercent(fraction) {
  if (Number.isNaN(fraction)) return "–";
  if (fraction > 1e-6 && fraction < 1 - 1e-6) fraction = Number(fraction.toFixed(9));
  if (fraction > 0 && fraction < 0.0005) return "<0.1%";
  if (fraction >= 0.9995 && fraction < 1) return ">99.9%";
  const decimals = (fraction > 0 && fraction < 0.095) || (fraction > 0.99 && fraction < 1) ? 1 : 0;
  return `${formatFixed(100 * fraction, decimals)}%`;
}

/** Append `rate` as a percentage and as a bar that is full at `maxRate`. */
function appendRate(parent, rate, maxRate = 1) {
  const container = appendElement(parent, "span", { className: "rate" });
  const meter = appendElement(container, "span", { className: "meter" });
  appendElement(meter, "i").style.width = `${Math.min((100 * rate) / maxRate, 100) || 0}%`;
  appendElement(container, "b", { textContent: formatPercent(rate) });
}

/** Format a node's predicted class and, if there are more than two classes, that class's displayed rate. */
function formatPrediction(tree, node) {
  const rateText = tree.classNames.length > 2 ? ` (${formatPercent(node.probabilities[node.predictedClass])})` : "";
  return tree.classNames[node.predictedClass] + rateText;
}

class TreeView {
  targetIndex = 0;
  highlightedNodes = new Set();
  untruncatedNodes = new Set(); // The nodes whose conditions list all their categories.

  /** `onSelect` is called with the node index of a clicked leaf. */
  constructor(container, tree, onSelect) {
    const { nodes } = tree;
    Object.assign(this, { container, tree, nodes, onSelect });
    nodes.forEach((node, index) => node.children.forEach((child) => Object.assign(nodes[child], { parent: index, depth: (node.depth ?? 0) + 1 })));
    for (const node of nodes.toReversed()) node.leafCount = node.children.reduce((sum, child) => sum + nodes[child].leafCount, 0) || 1;
    container.classList.add("tree-view");
    container.onclick = (event) => this.handleClick(event.target.closest("button"));
    container.onkeydown = (event) => this.handleKeyDown(event);
  }

  getTargetRate(index) {
    return this.nodes[index].probabilities[this.targetIndex];
  }

  getNodeButton(index) {
    return this.container.querySelector(`[data-node="${index}"] .node`);
  }

  renderTree(focusedIndex) {
    const list = document.createElement("ul");
    // A full bar is 100%, unless the target class is so rare that every bar would be nearly empty.
    const maxRate = this.nodes.reduce((maximum, _, index) => Math.max(maximum, this.getTargetRate(index) || 0), 0);
    this.barScale = [0.01, 0.05, 0.2].find((scale) => maxRate <= scale) ?? 1;
    list.style.setProperty("--max-depth", this.nodes.reduce((maximum, node) => Math.max(maximum, node.depth ?? 0), 1));
    list.style.setProperty("--id-length", this.nodes.reduce((maximum, node, index) => Math.max(maximum, `#${node.nodeId ?? index}`.length), 0));
    list.style.setProperty("--class-name-length", Math.max(...this.tree.classNames.map((name) => name.length)));
    for (const stack = [0]; stack.length; ) {
      const index = stack.pop();
      this.appendNode(list, index);
      if (this.nodes[index].isExpanded) this.nodes[index].children.toReversed().forEach((child) => stack.push(child));
    }
    this.container.replaceChildren(list);
    if (focusedIndex !== undefined) this.getNodeButton(focusedIndex).focus({ preventScroll: true });
  }

  appendNode(list, index) {
    // In the editor, `nodeId` stays constant across edits, so it can differ from the index.
    const { children, depth = 0, condition, isExpanded, leafCount, rowCount, name, nodeId = index } = this.nodes[index];
    const item = appendElement(list, "li", { className: children.length ? "internal-node" : "leaf" });
    item.classList.toggle("is-highlighted", this.highlightedNodes.has(index));
    item.dataset.node = index;
    item.style.setProperty("--depth", depth);
    item.setAttribute("aria-level", depth + 1);
    // One line per ancestor. Firefox prints a repeated CSS gradient unevenly.
    const guideLines = appendShape(item, "svg", { class: "guide-lines", viewBox: `0 0 ${depth} 1`, preserveAspectRatio: "none", "aria-hidden": true });
    appendShape(guideLines, "path", { d: Array.from({ length: depth }, (_, level) => `M${level} 0v1`).join("") });
    const label = appendElement(item, "span", { className: "condition" });
    const text = this.untruncatedNodes.has(index) ? condition?.fullText : condition?.shortText;
    const button = appendElement(label, "button", { className: "node", textContent: text ?? "All rows" });
    if (children.length) button.setAttribute("aria-expanded", isExpanded);
    if (name) appendElement(label, "em", { className: "leaf-name", textContent: name });
    if (text !== condition?.fullText) appendElement(label, "button", { className: "show-categories", textContent: "show all" });
    const statistics = appendElement(item, "span", { className: "statistics" });
    appendRate(statistics, this.getTargetRate(index), this.barScale);
    appendElement(statistics, "span", { className: "row-count", textContent: formatRowCount(rowCount) });
    const outcome = !children.length ? `→ ${formatPrediction(this.tree, this.nodes[index])}` : isExpanded ? "" : `${formatCount(leafCount)} groups`;
    appendElement(statistics, "span", { className: "outcome", textContent: outcome });
    appendElement(statistics, "span", { className: "node-id", textContent: `#${nodeId}` });
  }

  handleClick(button) {
    if (!button) return;
    const index = Number(button.closest("li").dataset.node);
    if (button.className === "show-categories") this.untruncatedNodes.add(index);
    else if (this.nodes[index].children.length) this.nodes[index].isExpanded = !this.nodes[index].isExpanded;
    else return this.onSelect(index);
    this.renderTree(index);
  }

  /** The arrow keys, Home and End move the focus, expand and collapse. Other keys keep their default actions. */
  handleKeyDown(event) {
    const item = event.target.closest("li");
    if (!item || !/^(Arrow|Home|End)/.test(event.key) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const index = Number(item.dataset.node);
    const { children, isExpanded, parent } = this.nodes[index];
    if (children.length && event.key === (isExpanded ? "ArrowLeft" : "ArrowRight")) return this.handleClick(this.getNodeButton(index));
    if (event.key === "ArrowLeft") return this.getNodeButton(parent ?? 0).focus();
    const { firstChild, lastChild } = item.parentNode;
    const itemByKey = { ArrowUp: item.previousSibling, ArrowDown: item.nextSibling, ArrowRight: item.nextSibling, Home: firstChild, End: lastChild };
    itemByKey[event.key]?.querySelector(".node").focus();
  }

  /** Highlight and expand the path from the root to each of `terminalIndices`. */
  highlightPaths(terminalIndices) {
    this.highlightedNodes = new Set();
    for (const terminalIndex of terminalIndices) {
      for (let index = terminalIndex; index !== undefined; index = this.nodes[index].parent) {
        this.highlightedNodes.add(index);
        if (index !== terminalIndex) this.nodes[index].isExpanded = true;
      }
    }
    this.renderTree();
  }

  /** Expand or collapse all nodes; the root stays expanded. Return a function that restores the previous state. */
  setAllExpanded(isExpanded, { listAllCategories = false } = {}) {
    const wasExpanded = this.nodes.map((node) => node.isExpanded);
    const previousUntruncatedNodes = this.untruncatedNodes;
    this.nodes.forEach((node, index) => (node.isExpanded = node.children.length > 0 && (isExpanded || index === 0)));
    if (listAllCategories) this.untruncatedNodes = new Set(this.nodes.keys());
    this.renderTree();
    return () => {
      this.nodes.forEach((node, index) => (node.isExpanded = wasExpanded[index]));
      this.untruncatedNodes = previousUntruncatedNodes;
      this.renderTree();
    };
  }
}

// The tree's two views: the interactive diagram, which a very large tree lacks, and the outline, which is printed.

/** The outline, in which each node is a link target and shows the value columns. */
class ReportTreeView extends TreeView {
  /** Return the percentage that the diagram shows: a leaf's probability, or the observed rate at a split. */
  getTargetRate(index) {
    const { children, classCounts, rowCount } = nodes[index];
    return children.length && rowCount ? computeTargetRate(classCounts) : super.getTargetRate(index);
  }

  appendNode(list, index) {
    super.appendNode(list, index);
    list.lastChild.id = `node-${index}`;
    const texts = model.valueColumns.map(({ name, aggregates }) => {
      const { sum, rowTotal, mean } = aggregates[index] ?? {};
      return sum ? `${name}: sum ${sum} over ${rowTotal}, mean ${mean}` : `${name}: withheld`;
    });
    if (texts.length) appendElement(list.lastChild, "span", { className: "values", textContent: texts.join(" · ") });
  }
}

const treeSection = getElement("tree-section");
const viewButtons = document.querySelectorAll("#view-buttons button");
const treeView = new ReportTreeView(getElement("tree"), model, (index) => followLink(`#rule-${index}`, `#node-${index} .node`));
const diagramHost = getElement("diagram");
let diagram = null; // It is mounted when it is first shown.
let pendingDiagramState = null;

function mountDiagram() {
  for (const { name, aggregates } of model.valueColumns) {
    model.diagram.nodes.forEach(({ lines, facts }, index) => {
      const { sum, rowTotal, mean = "withheld" } = aggregates[index] ?? {};
      lines.push(`mean ${mean} ${name}`);
      facts.push([`Mean of ${name}`, mean], [`Sum of ${name}`, sum ? `${sum} over ${rowTotal}` : "withheld"]);
    });
  }
  return mountExplorer(diagramHost, model.diagram);
}

/** Set the diagram's highlighted nodes and selected node, now or when it is next shown. */
function updateDiagram(state = pendingDiagramState) {
  pendingDiagramState = state;
  if (treeSection.dataset.view !== "diagram") return;
  diagram ??= mountDiagram();
  if (!state) return;
  diagram.select(state.selectedIndex);
  diagram.highlight(state.highlightedIndices);
  pendingDiagramState = null;
}

function setView(view) {
  treeSection.dataset.view = diagramHost ? view : "outline";
  for (const button of viewButtons) button.ariaPressed = button.value === view;
  updateDiagram();
}

/** Show the paths to the nodes `indices` in both views. */
function highlightPaths(indices) {
  treeView.highlightPaths(indices);
  updateDiagram({ selectedIndex: null, highlightedIndices: indices });
}

/** Select a node in both views, and return the element of the visible view that takes the focus. */
function selectNode(index) {
  treeView.highlightPaths([index]);
  updateDiagram({ selectedIndex: index, highlightedIndices: [] });
  return treeSection.dataset.view === "diagram" ? diagramHost.shadowRoot.querySelector("[role=tree]") : treeView.getNodeButton(index);
}

diagramHost?.addEventListener("nodeselect", ({ detail }) => treeView.highlightPaths(detail.node === null ? [] : [detail.node]));
getElement("expand-all").onclick = () => treeView.setAllExpanded(true);
getElement("collapse-all").onclick = () => treeView.setAllExpanded(false);
for (const button of viewButtons) {
  button.onclick = () => {
    setView(button.value);
    saveState();
  };
}

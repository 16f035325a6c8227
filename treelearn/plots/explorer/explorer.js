// The component: its controls, selection, search and filter. `select` and `highlight` are its public methods, and it
// dispatches "nodeselect" on the host element when the user changes the selection.

const MAX_TINT = 0.4; // The largest opacity of a leaf's class color. Text is legible on it in both themes.

class Explorer {
  selectedNode = null;
  selectedPath = new Set();
  matches = new Set();
  matchAncestors = new Set();
  filteredNodes = null; // The leaves that pass the filter, and their ancestors; null without a filter.

  constructor(host, data, { isStandalone = false, selectionCode = null } = {}) {
    Object.assign(this, { host, data, isStandalone, selectionCode });
    this.root = host.attachShadow({ mode: "open" }); // This also hides the host's children: the static fallback.
    this.root.innerHTML = TEMPLATE;
    host.dataset.lmSuppressShortcuts = "true"; // Otherwise JupyterLab would treat keys as notebook commands.
    this.container = this.root.querySelector(".explorer");
    this.layout = new TreeLayout(data);
    this.leaves = this.layout.nodes.filter((node) => node.outcome);
    this.maxLeafRate = this.leaves.reduce((rate, leaf) => Math.max(rate, leaf.rate), 1e-12);
    this.setHighlightedNodes(data.highlightedNodes);
    this.viewport = new Viewport(this.root, this.layout, this);
    this.initializeHeader();
    this.bindControls();
    // The host may have no size yet, as in a hidden tab. The first size determines the folding.
    new ResizeObserver(() => this.handleResize()).observe(this.viewport.element);
    this.handleResize();
    if (isStandalone) this.viewport.element.focus({ focusVisible: false });
  }

  /** Select the node with the number `id`, unfold its path and pan to it. null clears the selection. */
  select(id) {
    const { layout, viewport } = this;
    const node = (this.selectedNode = layout.nodes[id] ?? null);
    const path = layout.getPath(node);
    const details = this.getElement("details");
    this.selectedPath = new Set(path);
    details.hidden = !node;
    details.replaceChildren(...(node ? createDetails(path, this.selectionCode, () => this.closeDetails()) : []));
    viewport.measure();
    if (node) this.showNodes([node]);
    else viewport.refresh();
    viewport.element.setAttribute("aria-activedescendant", node ? `node-${id}` : "");
  }

  /** Emphasize the paths to the nodes with the numbers `ids`, and dim the others. An empty array clears them. */
  highlight(ids) {
    this.setHighlightedNodes(ids);
    if (ids.length) this.showNodes(this.highlightedNodes);
    else this.viewport.refresh();
  }

  setHighlightedNodes(ids) {
    this.highlightedNodes = ids.map((id) => this.layout.nodes[id]);
    this.highlightedPaths = this.layout.collectAncestors(this.highlightedNodes);
  }

  showNodes(nodes) {
    const anchor = this.layout.getPath(nodes[0]).findLast((node) => this.viewport.items.has(node.id));
    for (const node of nodes) this.layout.reveal(node);
    if (!this.isInitialized) return;
    this.viewport.updateLayout(anchor);
    this.viewport.panTo(nodes);
  }

  getElement(id) {
    return this.root.getElementById(id);
  }

  ownsGestures() {
    return this.isStandalone || this.host.matches(":fullscreen");
  }

  initializeHeader() {
    const { data, layout, container } = this;
    container.classList.toggle("is-standalone", this.isStandalone);
    container.classList.toggle("is-short", layout.nodes.at(-1).depth < 2 && layout.isVertical);
    container.style.setProperty("--card-width", `${layout.cardWidth}px`);
    container.style.setProperty("--card-height", `${layout.cardHeight}px`);
    container.dataset.direction = layout.direction;
    if (data.font) container.style.setProperty("--font", `"${data.font}"`);
    this.getElement("title").textContent = this.getElement("title").title = data.title;
    this.getElement("summary").textContent = `${formatQuantity(this.leaves.length, "leaf", "leaves")} · ${data.summary}`;
    this.getElement("legend").append(...data.legend.map(([color, label]) => createElement("span", "", createSwatch(color), label)));
    this.getElement("caption").textContent = data.caption;
    this.getElement("rate-label").textContent = `Probability of ${data.targetName}`;
    const columnNames = new Set(layout.nodes.filter((node) => !node.outcome).map((node) => node.heading));
    this.getElement("columns").append(...[...columnNames].map((name) => new Option(name)));
    this.getElement("toggle-theme").hidden = !this.isStandalone;
    this.getElement("toggle-fullscreen").hidden = !document.fullscreenEnabled;
  }

  bindControls() {
    const { layout, viewport, host } = this;
    const toggleBar = (id) => {
      const bar = this.getElement(id);
      bar.hidden = !bar.hidden;
      this.getElement(`toggle-${id}`).ariaExpanded = !bar.hidden;
      this.applyFilter();
    };
    const clickHandlers = {
      "viewport": (event) => this.handleClick(event),
      "next-match": () => this.selectNextMatch(1),
      "toggle-filter": () => toggleBar("filter"),
      "toggle-menu": () => toggleBar("menu"),
      "zoom-in": () => viewport.zoomBy(1.3),
      "zoom-out": () => viewport.zoomBy(1 / 1.3),
      "fit": () => viewport.fit(),
      "fold-to-fit": () => this.resetView(null),
      "unfold-all": () => {
        layout.expandToDepth(Infinity);
        viewport.updateLayout(layout.root);
        viewport.fit();
      },
      "rotate": () => {
        this.container.dataset.direction = layout.direction = layout.isVertical ? "right" : "down";
        viewport.updateLayout();
        viewport.fit(viewport.readableScale, this.selectedNode ?? layout.root, false);
      },
      "clear-filter": () => {
        for (const [id, value] of [["rate-operator", 1], ["rate-limit", ""], ["min-rows", ""]]) this.getElement(id).value = value;
        this.applyFilter();
      },
      "toggle-theme": () => {
        const isDark = host.style.colorScheme ? host.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
        host.style.colorScheme = isDark ? "light" : "dark";
      },
      "toggle-fullscreen": () => (host.matches(":fullscreen") ? document.exitFullscreen() : host.requestFullscreen()),
    };
    for (const [id, handler] of Object.entries(clickHandlers)) this.getElement(id).onclick = handler;
    this.getElement("filter").oninput = () => this.applyFilter();
    this.getElement("search").oninput = () => this.applySearch();
    this.getElement("search").onkeydown = (event) => {
      if (event.key === "Enter") this.selectNextMatch(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") viewport.element.focus({ preventScroll: true });
    };
    viewport.element.addEventListener("touchmove", (event) => {
      if (event.touches.length === 1 && !this.ownsGestures()) viewport.showHint("Use two fingers to pan and zoom.");
    }, { passive: true });
    this.container.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.stopPropagation(); // A notebook binds single letters to commands, such as deleting the cell.
      const activatesButton = event.target.matches("button") && ["Enter", " "].includes(event.key);
      if (!event.altKey && !activatesButton && !event.target.closest("input, select, aside")) this.handleKey(event);
    };
  }

  handleResize() {
    const { viewport } = this;
    viewport.measure();
    if (!viewport.width || !viewport.height) return;
    if (!this.isInitialized) this.resetView(this.data.maxDepth);
    else if (Math.abs(this.container.clientWidth - this.containerWidth) > 40) {
      viewport.fit(Math.min(viewport.readableScale, viewport.transform.k), this.selectedNode ?? this.layout.root, false);
    } else viewport.render();
    this.containerWidth = this.container.clientWidth;
    this.isInitialized = true;
  }

  /** Unfold the tree to `maxDepth` or, if that is null, as far as fits. Selected and highlighted nodes stay visible. */
  resetView(maxDepth) {
    const { layout, viewport } = this;
    const requiredNodes = [this.selectedNode, ...this.highlightedNodes].filter(Boolean);
    const scale = viewport.readableScale;
    const height = viewport.height - (viewport.width < 500 ? 48 : 0); // On a phone, the zoom buttons are above the root.
    if (maxDepth === null) layout.foldToFit(viewport.width / scale, height / scale, requiredNodes);
    else layout.expandToDepth(maxDepth);
    for (const node of requiredNodes) layout.reveal(node);
    viewport.updateLayout();
    // Smaller text is accepted if it brings a whole highlighted path, or all of `maxDepth`, into view.
    viewport.fit(viewport.computeFitScale() >= 0.6 ? 0 : scale, requiredNodes[0], false);
  }

  getAppearance(node) {
    const { hasTarget } = this.data;
    const represented = node.hiddenNodes ?? [node];
    const isIn = (nodes) => represented.some((member) => nodes.has(member));
    const isOnPath = this.selectedPath.has(node) || this.highlightedPaths.has(node);
    const isOffPath = this.highlightedPaths.size > 0 && !isOnPath && !this.matches.size;
    return {
      isSelected: node === this.selectedNode,
      isOnPath,
      isMatch: this.matches.has(node),
      hidesMatch: !this.layout.isExpanded(node) && isIn(this.matchAncestors) && !this.matches.has(node),
      isDimmed: this.filteredNodes ? !isIn(this.filteredNodes) : isOffPath,
      tint: MAX_TINT * (hasTarget ? node.rate / this.maxLeafRate : 0.7 * node.rate),
      edgeColor: node.hasColoredEdge ? node.color : NEUTRAL_COLOR,
    };
  }

  updateCard(element, node) {
    const { isSelected, isOnPath, isMatch, hidesMatch, isDimmed } = this.viewport.items.get(node.id).appearance;
    const isFolded = node.children.length > 0 && !this.layout.isExpanded(node);
    const states = { "is-on-path": isOnPath, "is-match": isMatch, "hides-match": hidesMatch, "is-dimmed": isDimmed, "is-folded": isFolded };
    for (const [className, isActive] of Object.entries(states)) element.classList.toggle(className, isActive);
    element.ariaSelected = isSelected;
    if (node.hiddenNodes) element.querySelector("b").textContent = formatQuantity(node.hiddenNodes.length, "more branch", "more branches");
    if (node.children.length) {
      element.ariaExpanded = !isFolded;
      element.querySelector(".fold").textContent = isFolded ? `+ ${formatQuantity(node.leafCount, "leaf", "leaves")}` : "−";
    }
  }

  selectByUser(node) {
    this.select(node?.id ?? null);
    this.host.dispatchEvent(new CustomEvent("nodeselect", { bubbles: true, detail: { node: node?.id ?? null } }));
  }

  closeDetails() {
    this.selectByUser(null);
    this.viewport.element.focus({ preventScroll: true });
  }

  toggleFold(node) {
    const { layout, viewport } = this;
    if (layout.isExpanded(node)) {
      if (this.selectedPath.has(node) && node !== this.selectedNode) this.selectByUser(node);
      layout.collapse(node);
    } else layout.expand(node, MAX_INITIAL_BRANCHES);
    viewport.updateLayout(node);
    viewport.panTo([node, ...layout.getVisibleChildren(node)]);
  }

  showAllBranches(parent) {
    this.layout.expand(parent);
    this.viewport.updateLayout(parent);
  }

  handleClick(event) {
    const node = this.viewport.findNode(event);
    this.viewport.element.focus({ preventScroll: true });
    if (node?.hiddenNodes) this.showAllBranches(node.parent);
    else if (event.target.closest(".fold")) this.toggleFold(node);
    else this.selectByUser(node);
  }

  /** Return the node `step` positions from `node` at its depth. Stepping onto a placeholder shows its branches. */
  findNeighbor(node, step) {
    const level = [...this.viewport.items.values()].map((item) => item.node).filter(({ depth }) => depth === node.depth);
    const neighbor = level[level.indexOf(node) + step];
    if (!neighbor?.hiddenNodes) return neighbor;
    this.showAllBranches(neighbor.parent);
    return neighbor.hiddenNodes[0];
  }

  handleKey(event) {
    const { layout, viewport, selectedNode: node } = this;
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const toggleSelected = () => (node ? this.toggleFold(node) : this.selectByUser(layout.root));
    const command = {
      "Enter": toggleSelected,
      " ": toggleSelected,
      "Home": () => this.selectByUser(layout.root),
      "Escape": () => (node ? this.selectByUser(null) : this.highlight([])),
      "+": () => viewport.zoomBy(1.3),
      "=": () => viewport.zoomBy(1.3),
      "-": () => viewport.zoomBy(1 / 1.3),
      "0": () => viewport.fit(),
      "/": () => this.getElement("search").focus(),
    }[event.key];
    if (!arrow && !command) return;
    event.preventDefault();
    viewport.element.focus({ preventScroll: true });
    if (command) command();
    else if (event.shiftKey) viewport.panBy(-80 * arrow[0], -80 * arrow[1]);
    else if (!node) this.selectByUser(layout.root);
    else {
      const [siblingStep, depthStep] = layout.isVertical ? arrow : arrow.toReversed();
      if (depthStep > 0 && !layout.isExpanded(node)) layout.expand(node, MAX_INITIAL_BRANCHES);
      const next = siblingStep ? this.findNeighbor(node, siblingStep) : depthStep < 0 ? node.parent : layout.getVisibleChildren(node)[0];
      if (next) this.selectByUser(next);
    }
  }

  /** Match a node number after "#". Otherwise match split columns or, if there is none, conditions and leaf text. */
  applySearch() {
    const { nodes } = this.layout;
    const query = this.getElement("search").value.trim().toLowerCase();
    const contains = (text) => text?.toLowerCase().includes(query);
    const predicates = [
      (node) => query === `#${node.id}`,
      (node) => !node.outcome && node.heading.toLowerCase() === query,
      (node) => !node.outcome && contains(node.heading),
      (node) => contains(node.condition) || (node.outcome && [node.outcome[1], node.lines[0]].some(contains)),
    ];
    this.matches = new Set(query ? predicates.map((predicate) => nodes.filter(predicate)).find((result) => result.length) : []);
    this.matchAncestors = this.layout.collectAncestors(this.matches);
    this.matchIndex = null;
    const textContent = formatQuantity(this.matches.size, "match", "matches") + (this.matches.size ? " ›" : "");
    Object.assign(this.getElement("next-match"), { textContent, hidden: !query, disabled: !this.matches.size });
    this.viewport.refresh();
  }

  selectNextMatch(step) {
    const count = this.matches.size;
    if (!count) return;
    this.matchIndex = ((this.matchIndex ?? (step > 0 ? -1 : 0)) + step + count) % count;
    this.getElement("next-match").textContent = `${this.matchIndex + 1} of ${count} ›`;
    this.selectByUser([...this.matches][this.matchIndex]);
  }

  applyFilter() {
    // An empty field is NaN, which excludes no leaf.
    const [sign, percentage, minRows] = ["rate-operator", "rate-limit", "min-rows"].map((id) => parseFloat(this.getElement(id).value));
    const leaves = this.leaves.filter((leaf) => !(sign * (leaf.rate - percentage / 100) < -1e-12 || leaf.weight < minRows));
    const isActive = leaves.length < this.leaves.length;
    const rowFraction = leaves.reduce((sum, leaf) => sum + leaf.weight, 0) / this.layout.root.weight;
    const rowPercentage = rowFraction.toLocaleString("en-US", { style: "percent", maximumSignificantDigits: 3 });
    this.filteredNodes = isActive ? this.layout.collectAncestors(leaves) : null;
    this.getElement("filter-status").value = `${leaves.length.toLocaleString("en-US")} of ${formatQuantity(this.leaves.length, "leaf", "leaves")}, ${rowPercentage} of rows`;
    this.getElement("toggle-filter").classList.toggle("is-active", isActive);
    this.viewport.refresh();
  }
}

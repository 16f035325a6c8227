// Which nodes are unfolded, and where their cards are. Coordinates are the centers of cards, in pixels at scale 1.

const [MIN_CARD_WIDTH, MAX_CARD_WIDTH] = [172, 264];
const MAX_INITIAL_BRANCHES = 8; // Of a larger split, only the largest branches are shown at first.
const MAX_NAME_LINE_LENGTH = 15; // In characters. A longer column name wraps, to at most five lines.
const MAX_FOLD_ATTEMPTS = 150;

/** Return the width at which the cards' single lines are not truncated. The fonts and margins match explorer.css. */
function measureCardWidth(nodes, font) {
  const context = document.createElement("canvas").getContext("2d");
  const measureTexts = (style, texts) => {
    context.font = `${style} ${font ? `"${font}"` : "system-ui"}, Helvetica, Arial, sans-serif`;
    return [...new Set(texts)].reduce((width, text) => Math.max(width, context.measureText(text).width), 0);
  };
  const leaves = nodes.filter((node) => node.outcome);
  const textWidth = Math.max(
    measureTexts("11.5px", nodes.flatMap((node) => node.lines)),
    measureTexts("bold 17px", leaves.map((leaf) => leaf.heading)),
    measureTexts("12px", leaves.map((leaf) => `${leaf.outcome[1]}#${nodes.length}`)) + 18,
  );
  return clamp(Math.ceil(textWidth) + 18, MIN_CARD_WIDTH, MAX_CARD_WIDTH);
}

class TreeLayout {
  constructor(data) {
    this.direction = data.direction;
    this.nodes = data.nodes.map((node, id) => ({ ...node, id, children: [], depth: 0, leafCount: 0 }));
    for (const node of this.nodes) {
      node.parent = this.nodes[node.parent]; // Parents precede their children.
      node.parent?.children.push(node);
      if (node.parent) node.depth = node.parent.depth + 1;
    }
    for (const node of this.nodes.toReversed()) {
      node.leafCount ||= 1;
      if (node.parent) node.parent.leafCount += node.leafCount;
    }
    this.root = this.nodes[0];
    const computeHeight = ({ outcome, heading, histogram, lines }) => {
      const nameLineCount = Math.min(5, Math.ceil(heading.length / MAX_NAME_LINE_LENGTH));
      return 16 * lines.length + (outcome ? 60 : 22 + 14 * Math.max(2, nameLineCount) + (histogram ? 26 : 14));
    };
    this.cardHeight = this.nodes.reduce((height, node) => Math.max(height, computeHeight(node)), 0);
    this.cardWidth = measureCardWidth(this.nodes, data.font);
    this.shown = new Set([this.root]); // A node is visible if it and all its ancestors are in this set.
  }

  get isVertical() {
    return this.direction === "down";
  }

  /** Return the nodes from the root to `node`. */
  getPath(node) {
    const path = [];
    for (; node; node = node.parent) path.push(node);
    return path.reverse();
  }

  /** Return `nodes` and all their ancestors. */
  collectAncestors(nodes) {
    const result = new Set();
    for (let node of nodes) for (; node && !result.has(node); node = node.parent) result.add(node);
    return result;
  }

  isExpanded(node) {
    return node.children.some((child) => this.shown.has(child));
  }

  expand(node, maxBranches = Infinity) {
    const count = node.children.length > maxBranches ? maxBranches - 1 : Infinity;
    for (const child of node.children.toSorted((a, b) => b.weight - a.weight).slice(0, count)) this.shown.add(child);
  }

  collapse(node) {
    for (const child of node.children) this.shown.delete(child);
  }

  reveal(node) {
    for (const step of this.getPath(node).slice(1)) {
      if (!this.isExpanded(step.parent)) this.expand(step.parent, MAX_INITIAL_BRANCHES);
      this.shown.add(step);
    }
  }

  expandToDepth(maxDepth) {
    this.shown = new Set(this.nodes.filter((node) => node.depth <= maxDepth));
  }

  /** Unfold the paths to `requiredNodes`, then the largest nodes for as long as the tree fits in this size. */
  foldToFit(width, height, requiredNodes) {
    const fits = () => {
      const { left, right, top, bottom } = this.computePositions().bounds;
      return right - left <= width && bottom - top <= height;
    };
    this.expandToDepth(Infinity);
    if (this.nodes.length <= MAX_FOLD_ATTEMPTS && fits()) return;
    this.expandToDepth(0);
    const tryExpand = (node, branchLimits) =>
      branchLimits.some((limit) => {
        this.expand(node, limit);
        return fits() || this.collapse(node);
      });
    const branchLimits = [MAX_INITIAL_BRANCHES, 6, 4];
    if (!tryExpand(this.root, branchLimits)) this.expand(this.root, 3);
    for (const node of requiredNodes) this.reveal(node);
    // If the required nodes exceed the size, others may still fill the rectangle that they span.
    const { left, right, top, bottom } = this.computePositions().bounds;
    [width, height] = [Math.max(width, right - left), Math.max(height, bottom - top)];
    const queue = [...this.shown].filter((node) => node.children.length && !this.isExpanded(node));
    for (let attempt = 0; attempt < MAX_FOLD_ATTEMPTS && queue.length; attempt++) {
      const node = queue.sort((a, b) => a.weight - b.weight).pop();
      if (tryExpand(node, node.children.length > 4 ? branchLimits : [4])) {
        queue.push(...node.children.filter((child) => this.shown.has(child) && child.children.length));
      }
    }
  }

  /** Return the visible children of `node`, followed by one placeholder for its hidden children if it has both. */
  getVisibleChildren(node) {
    const children = node.children.filter((child) => this.shown.has(child));
    if (!children.length || children.length === node.children.length) return children;
    const hiddenNodes = node.children.filter((child) => !this.shown.has(child));
    const weight = hiddenNodes.reduce((sum, child) => sum + child.weight, 0);
    return [...children, { id: `more-${node.id}`, parent: node, depth: node.depth + 1, children: [], weight, hiddenNodes }];
  }

  /** Return the visible items by id, each {node, parent, children, x, y}, in breadth-first order, and their bounds. */
  computePositions() {
    const { isVertical, cardWidth, cardHeight } = this;
    const root = d3.hierarchy(this.root, (node) => this.getVisibleChildren(node));
    const nodeSize = isVertical ? [cardWidth + 12, cardHeight + 62] : [cardHeight + 12, cardWidth + 150];
    d3.tree().nodeSize(nodeSize).separation((a, b) => (a.parent === b.parent ? 1 : 1.06))(root);
    const items = new Map();
    for (const item of root) {
      if (!isVertical) [item.x, item.y] = [item.y, item.x];
      item.node = item.data;
      items.set(item.node.id, item);
    }
    return { items, bounds: this.computeBounds(items.values()) };
  }

  /** Return the rectangle that contains the cards of `items`, with a margin. */
  computeBounds(items) {
    const [halfWidth, halfHeight] = [this.cardWidth / 2 + 14, this.cardHeight / 2 + 20];
    const foldButtonWidth = this.isVertical ? 0 : 72;
    const bounds = { left: Infinity, right: -Infinity, top: Infinity, bottom: -Infinity };
    for (const { x, y } of items) {
      bounds.left = Math.min(bounds.left, x - halfWidth);
      bounds.right = Math.max(bounds.right, x + halfWidth + foldButtonWidth);
      bounds.top = Math.min(bounds.top, y - halfHeight);
      bounds.bottom = Math.max(bounds.bottom, y + halfHeight);
    }
    return bounds;
  }
}

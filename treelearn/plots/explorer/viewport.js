// Panning, zooming and drawing. Edges are drawn on a canvas, and only the cards in view are in the DOM.

const MIN_CARD_SCALE = 0.3; // Below this scale, text is illegible, and nodes are rectangles on the canvas.
const MAX_EDGE_WIDTH = 30;
const NEUTRAL_COLOR = "#8a94a0"; // Like the class colors, it is visible in both themes.
const ACCENT_COLOR = "#3b82f6";

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const getAnimationDuration = () => (matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 220);

/** Size `canvas` for the display's pixel density, and return its cleared context. */
function resetCanvas(canvas, width, height) {
  const [pixelWidth, pixelHeight] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== pixelWidth || canvas.height !== pixelHeight) Object.assign(canvas, { width: pixelWidth, height: pixelHeight });
  const context = canvas.getContext("2d");
  context.resetTransform();
  context.clearRect(0, 0, pixelWidth, pixelHeight);
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

class Viewport {
  items = new Map();
  cards = new Map();
  width = 0;
  height = 0;

  /** `delegate` provides ownsGestures(), getAppearance(node), and updateCard(element, node). */
  constructor(root, layout, delegate) {
    Object.assign(this, { layout, delegate });
    [this.element, this.canvas, this.cardLayer, this.overview, this.zoomButtons, this.hint] =
      ["viewport", "edges", "cards", "overview", "zoom", "hint"].map((id) => root.getElementById(id));
    this.zoom = d3.zoom()
      .clickDistance(5)
      .extent(() => [[0, 0], [this.width, this.height]])
      .filter((event) => this.acceptGesture(event))
      // The default multiplies the delta by 10 with Ctrl, which suits a trackpad's pinch but not a mouse wheel.
      .wheelDelta((event) => clamp(-event.deltaY * (event.deltaMode ? 0.05 : event.ctrlKey ? 0.02 : 0.002), -0.3, 0.3))
      .on("zoom", () => this.render());
    this.selection = d3.select(this.element).call(this.zoom).on("dblclick.zoom", null);
    this.overview.onpointerdown = this.overview.onpointermove = (event) => {
      if (!event.buttons) return;
      this.overview.setPointerCapture(event.pointerId);
      const { left, right, top, bottom } = this.bounds;
      const x = left + (right - left) * clamp(event.offsetX / this.overview.clientWidth, 0, 1);
      const y = top + (bottom - top) * clamp(event.offsetY / this.overview.clientHeight, 0, 1);
      this.selection.call(this.zoom.translateTo, x, y);
    };
  }

  get transform() {
    return d3.zoomTransform(this.element);
  }

  /** The smallest scale at which a tree opens. A phone is held closer to the eyes. */
  get readableScale() {
    return this.width < 500 ? 0.75 : 0.85;
  }

  /** Within a page, leave the plain wheel and one-finger swipes to the page's scrolling. */
  acceptGesture(event) {
    if (event.button) return false;
    if (this.delegate.ownsGestures()) return true;
    if (event.type !== "wheel") return event.type !== "touchstart" || event.touches.length > 1;
    if (event.ctrlKey || event.metaKey) return true;
    this.showHint("Drag to pan. Hold Ctrl or ⌘ and scroll to zoom.");
    return false;
  }

  showHint(text) {
    this.hint.textContent = text;
    this.hint.animate({ opacity: [1, 1, 1, 0] }, 1600);
  }

  measure() {
    [this.width, this.height] = [this.element.clientWidth, this.element.clientHeight];
    this.element.style.setProperty("--view-width", `${this.width}px`); // Printing scales the view from this size.
    this.element.style.setProperty("--view-height", `${this.height}px`);
  }

  /** Recompute the layout. If `anchor` is visible before and after, it stays in position and the other nodes move. */
  updateLayout(anchor) {
    const previousItems = this.items;
    const { items } = this.layout.computePositions();
    const [before, after] = [previousItems.get(anchor?.id), items.get(anchor?.id)];
    const [shiftX, shiftY] = before && after ? [before.x - after.x, before.y - after.y] : [0, 0];
    for (const [id, item] of items) {
      item.x += shiftX;
      item.y += shiftY;
      const { x, y } = previousItems.get(id) ?? item.parent?.origin ?? item;
      item.origin = { x, y };
      item.edgeWidth = (MAX_EDGE_WIDTH * item.node.weight) / this.layout.root.weight;
    }
    for (const { children = [] } of items.values()) {
      // The edges to siblings start side by side.
      let offset = -children.reduce((sum, child) => sum + child.edgeWidth, 0) / 2;
      for (const child of children) {
        child.edgeOffset = offset + child.edgeWidth / 2;
        offset += child.edgeWidth;
      }
    }
    this.items = items;
    this.bounds = this.layout.computeBounds(items.values());
    this.animationEnd = before ? performance.now() + getAnimationDuration() : 0;
    this.refresh();
  }

  computeFitScale({ left, right, top, bottom } = this.bounds) {
    return Math.min(this.width / (right - left), this.height / (bottom - top));
  }

  setTransform(x, y, scale, isAnimated = true) {
    const duration = isAnimated ? getAnimationDuration() : 0;
    const target = duration ? this.selection.transition().duration(duration) : this.selection;
    target.call(this.zoom.transform, d3.zoomIdentity.translate(x, y).scale(scale));
  }

  /** Center the tree at the largest scale that fits. If that is below `minScale`, keep `focusNode` in view. */
  fit(minScale = 0, focusNode = this.layout.root, isAnimated = true) {
    const { left, right, top, bottom } = this.bounds;
    const scale = clamp(this.computeFitScale(), minScale, 1.1);
    const focus = this.items.get(focusNode.id) ?? this.items.get(0);
    const computeOffset = (low, high, position, size) =>
      (high - low) * scale <= size + 1
        ? (size - (low + high) * scale) / 2
        : clamp(size / 2 - position * scale, size - high * scale, -low * scale);
    const x = computeOffset(left, right, focus.x, this.width);
    const y = computeOffset(top, bottom, focus.y, this.height);
    const isCropped = scale > this.computeFitScale();
    const maxY = isCropped ? Infinity : Math.max(y, this.height - bottom * scale); // A tree that fits stays in view.
    this.setTransform(x, Math.min(this.avoidControls(focus, x, y, scale), maxY), scale, isAnimated);
  }

  /** Pan as little as possible to show `nodes`, of which the first has priority. Zoom in if cards are illegible. */
  panTo(nodes) {
    const items = nodes.map((node) => this.items.get(node.id));
    let { x, y, k: scale } = this.transform;
    if (scale < MIN_CARD_SCALE) [x, y, scale] = [this.width / 2 - items[0].x, this.height / 2 - items[0].y, 1];
    for (const { left, right, top, bottom } of [this.layout.computeBounds(items), this.layout.computeBounds([items[0]])]) {
      const [labelWidth, labelHeight] = this.layout.isVertical ? [0, 24] : [110, 0];
      x = Math.min(Math.max(x, (labelWidth - left) * scale), this.width - right * scale);
      y = Math.min(Math.max(y, (labelHeight - top) * scale), this.height - bottom * scale);
    }
    this.setTransform(x, this.avoidControls(items[0], x, y, scale), scale);
  }

  /** Return the offset `y`, changed if the zoom buttons or the overview would cover the card of `item`. */
  avoidControls(item, x, y, scale) {
    const card = this.layout.computeBounds([item]);
    const buttons = this.zoomButtons;
    if (x + card.left * scale < buttons.offsetLeft + buttons.offsetWidth) {
      y = Math.max(y, buttons.offsetTop + buttons.offsetHeight - card.top * scale);
    }
    const view = { left: -x / scale, right: (this.width - x) / scale, top: -y / scale, bottom: (this.height - y) / scale };
    const [width, height] = this.computeOverviewSize().map((size) => size + 12); // With its margin and border.
    const isCovered = !this.isTreeInView(view) && x + card.right * scale > this.width - width;
    return isCovered ? Math.min(y, this.height - height - card.bottom * scale) : y;
  }

  panBy(x, y) {
    this.selection.call(this.zoom.translateBy, x / this.transform.k, y / this.transform.k);
  }

  zoomBy(factor) {
    this.selection.call(this.zoom.scaleBy, factor);
  }

  /** Return the node under a pointer event. Without cards, that is the nearest node within 30 pixels. */
  findNode(event) {
    if (this.transform.k >= MIN_CARD_SCALE) return event.target.closest(".node")?.node;
    const [x, y] = d3.pointer(event, this.element);
    let [nearest, minDistance] = [undefined, 30];
    for (const { node, screen } of this.items.values()) {
      const distance = Math.hypot(screen.x - x, screen.y - y);
      if (distance < minDistance) [nearest, minDistance] = [node, distance];
    }
    return nearest;
  }

  /** Render after a change of the nodes' appearance. */
  refresh() {
    for (const item of this.items.values()) item.appearance = this.delegate.getAppearance(item.node);
    for (const element of this.cards.values()) element.isStale = true;
    this.overviewImage = null;
    this.render();
  }

  render() {
    if (!this.width || !this.height || !this.bounds) return;
    const { width, height, bounds, layout } = this;
    const { x, y, k: scale } = this.transform;
    this.zoom.scaleExtent([Math.min(0.5, 0.9 * this.computeFitScale()), 2.5]);
    const remaining = (Math.max(0, this.animationEnd - performance.now()) / (getAnimationDuration() || 1)) ** 2;
    cancelAnimationFrame(this.frameRequest);
    if (remaining) this.frameRequest = requestAnimationFrame(() => this.render());

    // A wide tree would shrink to a line, so below MIN_CARD_SCALE its depth axis keeps a larger scale.
    const depthFitScale = layout.isVertical ? height / (bounds.bottom - bounds.top) : width / (bounds.right - bounds.left);
    const depthScale = Math.max(scale, Math.min(MIN_CARD_SCALE, 0.9 * depthFitScale));
    const [scaleX, scaleY] = layout.isVertical ? [scale, depthScale] : [depthScale, scale];
    const offsetX = x + ((scale - scaleX) * (bounds.left + bounds.right)) / 2;
    const offsetY = y + ((scale - scaleY) * (bounds.top + bounds.bottom)) / 2;
    for (const item of this.items.values()) {
      item.current = { x: item.x + (item.origin.x - item.x) * remaining, y: item.y + (item.origin.y - item.y) * remaining };
      item.screen = { x: offsetX + item.current.x * scaleX, y: offsetY + item.current.y * scaleY };
    }
    const context = resetCanvas(this.canvas, width, height);
    this.drawEdges(context, scale, depthScale);
    if (scale < MIN_CARD_SCALE) this.drawRectangles(context, (item) => item.screen, scaleX, scaleY);
    this.placeCards();
    this.drawOverview({ left: -offsetX / scaleX, right: (width - offsetX) / scaleX, top: -offsetY / scaleY, bottom: (height - offsetY) / scaleY });
  }

  drawEdges(context, scale, depthScale) {
    const { isVertical, cardHeight } = this.layout;
    // The code describes a vertical tree. For a horizontal one, the axes are swapped.
    const [across, along, maxAcross, maxAlong] = isVertical ? ["x", "y", this.width, this.height] : ["y", "x", this.height, this.width];
    const halfCard = ((isVertical ? cardHeight : this.layout.cardWidth) / 2) * depthScale;
    const labelLength = scale < MIN_CARD_SCALE ? 0 : (isVertical ? 20 : 70) * scale;
    context.save();
    if (!isVertical) context.transform(0, 1, 1, 0, 0, 0);
    for (const { parent, screen, edgeWidth, edgeOffset, appearance } of this.items.values()) {
      if (!parent) continue;
      const [x0, y0] = [parent.screen[across] + edgeOffset * scale, parent.screen[along] + halfCard];
      const [x1, y1] = [screen[across], screen[along] - halfCard];
      if (Math.max(x0, x1) < -50 || Math.min(x0, x1) > maxAcross + 50 || y1 < 0 || y0 > maxAlong) continue;
      const middle = (y0 + y1 - labelLength) / 2;
      context.beginPath();
      context.moveTo(x0, y0);
      context.bezierCurveTo(x0, middle, x1, middle, x1, y1 - labelLength);
      context.lineTo(x1, y1);
      context.lineWidth = Math.max(edgeWidth * scale, appearance.isOnPath ? 3 : clamp(1.5 * scale, 0.7, 2));
      context.strokeStyle = appearance.isOnPath ? ACCENT_COLOR : appearance.edgeColor;
      context.globalAlpha = appearance.isOnPath ? 0.7 : appearance.isDimmed ? 0.12 : edgeWidth * scale < 3 ? 0.65 : 0.4;
      context.stroke();
    }
    context.restore();
  }

  drawRectangles(context, getPosition, scaleX, scaleY) {
    const [width, height] = [Math.max(2, this.layout.cardWidth * scaleX), Math.max(2, this.layout.cardHeight * scaleY)];
    for (const item of this.items.values()) {
      const { x, y } = getPosition(item);
      const { isMatch, isOnPath, isDimmed, tint } = item.appearance;
      const isLeaf = item.node.outcome;
      context.fillStyle = isMatch ? "#eab308" : isOnPath ? ACCENT_COLOR : isLeaf ? item.node.color : NEUTRAL_COLOR;
      context.globalAlpha = isMatch || isOnPath ? 1 : isDimmed ? 0.08 : isLeaf ? 0.2 + 2 * tint : 0.45;
      context.fillRect(x - width / 2, y - height / 2, width, height);
    }
    context.globalAlpha = 1;
  }

  placeCards() {
    const { x, y, k: scale } = this.transform;
    const margin = 1.5 * this.layout.cardWidth * scale;
    const previousCards = this.cards;
    this.cards = new Map();
    this.cardLayer.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    for (const [id, { node, screen, current, appearance }] of scale < MIN_CARD_SCALE ? [] : this.items) {
      const isInView = screen.x > -margin && screen.x < this.width + margin && screen.y > -margin && screen.y < this.height + margin;
      if (!isInView && !appearance.isSelected) continue;
      const element = previousCards.get(id) ?? this.cardLayer.appendChild(createCard(node, appearance.tint));
      if (element.isStale !== false) this.delegate.updateCard(element, node);
      Object.assign(element, { node, isStale: false });
      element.style.translate = `${current.x - this.layout.cardWidth / 2}px ${current.y - this.layout.cardHeight / 2}px`;
      this.cards.set(id, element);
    }
    for (const [id, element] of previousCards) if (!this.cards.has(id)) element.remove();
  }

  /** Return whether the rectangle `view` contains all cards. It may cut their margin. */
  isTreeInView(view) {
    const { left, right, top, bottom } = this.bounds;
    return view.left <= left + 15 && view.right >= right - 15 && view.top <= top + 15 && view.bottom >= bottom - 15;
  }

  computeOverviewSize() {
    const { left, right, top, bottom } = this.bounds;
    const [maxWidth, maxHeight] = this.width < 500 ? [96, 56] : [168, 88];
    const aspectRatio = (right - left) / (bottom - top);
    return [clamp(maxHeight * aspectRatio, 48, maxWidth), clamp(maxWidth / aspectRatio, 48, maxHeight)].map(Math.round);
  }

  /** Draw all unfolded nodes, and `view`, the rectangle in view. The overview is hidden if it would add nothing. */
  drawOverview(view) {
    const { left, right, top, bottom } = this.bounds;
    this.overview.hidden = this.isTreeInView(view);
    if (this.overview.hidden) return;
    const [width, height] = this.computeOverviewSize();
    const [scaleX, scaleY] = [width / (right - left), height / (bottom - top)];
    const project = ({ x, y }) => ({ x: (x - left) * scaleX, y: (y - top) * scaleY });
    if (!this.overviewImage) {
      this.overviewImage = document.createElement("canvas");
      const context = resetCanvas(this.overviewImage, width, height);
      for (const item of this.items.values()) {
        const [start, end] = [project(item.parent ?? item), project(item)];
        context.moveTo(start.x, start.y);
        context.lineTo(end.x, end.y);
      }
      Object.assign(context, { strokeStyle: NEUTRAL_COLOR, lineWidth: 0.4 }).stroke();
      this.drawRectangles(context, project, scaleX, scaleY);
    }
    Object.assign(this.overview.style, { width: `${width}px`, height: `${height}px` });
    const context = resetCanvas(this.overview, width, height);
    context.drawImage(this.overviewImage, 0, 0, width, height);
    const [start, end] = [{ x: view.left, y: view.top }, { x: view.right, y: view.bottom }]
      .map(project)
      .map(({ x, y }) => ({ x: clamp(x, 1, width - 1), y: clamp(y, 1, height - 1) }));
    Object.assign(context, { strokeStyle: ACCENT_COLOR, lineWidth: 1.5 }).strokeRect(start.x, start.y, end.x - start.x, end.y - start.y);
  }
}

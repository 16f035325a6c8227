// SVG line charts. An axis has a label, ascending ticks that span its range, and a function that formats a tick.

const DIAGONAL = { className: "reference", points: [[0, 0], [1, 1]] };

const createPercentAxis = (label) => ({ label, ticks: [0, 0.25, 0.5, 0.75, 1], formatTick: formatPercent });

/** Return an axis that covers `minimum` to `maximum`, with ticks at multiples of 1, 2 or 5 times a power of ten. */
function createNumberAxis(label, minimum, maximum) {
  const minStep = (maximum - minimum || 1) / 6;
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(minStep))).find((candidate) => candidate >= minStep);
  const firstMultiple = Math.floor(minimum / step);
  const ticks = Array.from({ length: Math.max(Math.ceil(maximum / step) - firstMultiple + 1, 2) }, (_, index) => (firstMultiple + index) * step);
  return { label, ticks, formatTick: (tick) => tick.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }) };
}

/** Each of `lines` has a CSS class and [x, y] points. `markers` are [x, y, radius] triples. */
function drawChart(figure, { caption, xAxis, yAxis, lines, markers, width = 260 }) {
  const [left, top, height] = [56, 10, 260];
  const computeFraction = ({ ticks }, value) => (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  const scaleX = (x) => left + width * computeFraction(xAxis, x);
  const scaleY = (y) => top + height * (1 - computeFraction(yAxis, y));
  figure.replaceChildren();
  const svg = appendShape(figure, "svg", { viewBox: `0 0 ${left + width + 22} ${top + height + 45}`, role: "img", "aria-label": caption });
  for (const tick of xAxis.ticks) {
    appendShape(svg, "path", { class: "grid", d: `M${scaleX(tick)} ${top}v${height}` });
    appendShape(svg, "text", { x: scaleX(tick), y: top + height + 16, "text-anchor": "middle" }, xAxis.formatTick(tick));
  }
  for (const tick of yAxis.ticks) {
    appendShape(svg, "path", { class: tick ? "grid" : "axis", d: `M${left} ${scaleY(tick)}h${width}` });
    appendShape(svg, "text", { x: left - 6, y: scaleY(tick) + 4, "text-anchor": "end" }, yAxis.formatTick(tick));
  }
  appendShape(svg, "text", { x: left + width / 2, y: top + height + 36, "text-anchor": "middle" }, xAxis.label);
  appendShape(svg, "text", { transform: `translate(11 ${top + height / 2}) rotate(-90)`, "text-anchor": "middle" }, yAxis.label);
  const clippedArea = appendShape(svg, "svg", { height: top + height + 1 }); // Cuts off a line below the y axis's range.
  for (const { className, points } of lines) {
    appendShape(clippedArea, "polyline", { class: className, points: points.map(([x, y]) => `${scaleX(x)},${scaleY(y)}`).join(" ") });
  }
  for (const [x, y, radius] of markers) appendShape(svg, "circle", { cx: scaleX(x), cy: scaleY(y), r: radius });
  appendElement(figure, "figcaption", { className: "note", textContent: caption });
}

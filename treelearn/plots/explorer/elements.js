// The DOM of a node's card and of its details. Strings are appended as text nodes, never parsed as HTML.

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function createButton(className, text, label, onClick) {
  const button = createElement("button", className, text);
  if (label) button.ariaLabel = button.title = label;
  button.onclick = onClick;
  return button;
}

function formatQuantity(count, singular, plural) {
  return `${count.toLocaleString("en-US")} ${count === 1 ? singular : plural}`;
}

/** Return the parts of a name, with line-break opportunities after underscores and between camel-case words. */
function splitName(name) {
  return name.split(/(?<=[_.])(?=\p{L})|(?<=\p{Ll})(?=\p{Lu})/u).flatMap((part) => [part, createElement("wbr")]);
}

function createSwatch(color) {
  const swatch = createElement("i", "swatch");
  swatch.style.background = color;
  return swatch;
}

/** Return a stacked bar of [color, percentage] pairs. */
function createBar(className, segments) {
  const parts = segments.map(([color, size]) => {
    const part = createElement("i");
    Object.assign(part.style, { background: color, flexBasis: `${size}%` });
    return part;
  });
  return createElement("div", className, ...parts);
}

/** Return a histogram with a line between the branches. With `hasLabels`, it also has an axis. */
function createHistogram({ branches, missing, rangeLabels, thresholdLabels, categoryLabels }, hasLabels) {
  const chart = createElement("div", "histogram");
  const labels = categoryLabels.values();
  const addColumn = (segments, label) => {
    const column = chart.appendChild(createBar("column", segments));
    if (hasLabels && label) column.append(createElement("span", "", (column.title = label)));
  };
  branches.forEach((bars, index) => {
    if (index && branches.length <= MAX_INITIAL_BRANCHES) {
      const label = hasLabels && branches.length <= 4 && thresholdLabels[index - 1];
      const separator = chart.appendChild(createElement("div", "cut", label && createElement("span", "", label)));
      // Shifting the label by the line's relative position keeps it within the chart.
      separator.style.setProperty("--shift", `${(-100 * branches.slice(0, index).flat().length) / branches.flat().length}%`);
    }
    for (const segments of bars) addColumn(segments, labels.next().value);
  });
  if (missing.length) {
    chart.append(createElement("div", "spacer"));
    addColumn(missing, rangeLabels ? "?" : "missing");
  }
  if (!hasLabels) return chart;
  const axis = rangeLabels && createElement("div", "axis", ...rangeLabels.map((text) => createElement("span", "", text)));
  const className = rangeLabels ? "numeric" : categoryLabels.length > 5 ? "many-categories" : "";
  const note = missing.length && rangeLabels && createElement("p", "note", "? marks the rows whose value is missing.");
  return createElement("figure", `${className} ${missing.length ? "has-missing" : ""}`, chart, axis, note);
}

/** Return a node's card, with its branch label and, for a split, its fold button. */
function createCard(node, tint) {
  const card = createElement("div", "card");
  const label = node.parent && createElement("div", "branch", createElement("span", "", node.branch ?? "any other"));
  const element = createElement("div", "node", label, card);
  Object.assign(element, { id: `node-${node.id}`, role: "treeitem", ariaLevel: node.depth + 1 });
  if (node.hiddenNodes) {
    element.classList.add("is-placeholder");
    card.append(createElement("b"), createElement("div", "line", "Show all"));
    return element;
  }
  const number = createElement("span", "number", `#${node.id}`);
  const lines = node.lines.map((text) => createElement("div", "line", text));
  card.title = [node.heading, ...node.lines].join("\n");
  if (label) label.title = node.condition;
  if (node.outcome) {
    const [color, text] = node.outcome;
    element.classList.add("is-leaf");
    card.style.setProperty("--tint", `color-mix(in srgb, ${node.color} ${Math.round(100 * tint)}%, var(--card))`);
    card.append(
      createElement("div", "top", createSwatch(color), createElement("span", "outcome", text), number),
      createElement("b", "rate", node.heading),
      ...lines,
      createBar("classes", node.segments),
    );
  } else {
    const name = createElement("b", node.heading.length > MAX_NAME_LINE_LENGTH ? "name is-long" : "name", ...splitName(node.heading));
    card.append(
      createElement("div", "top", name, number),
      node.histogram ? createHistogram(node.histogram, false) : createBar("classes is-prominent", node.segments),
      ...lines,
      node.histogram ? createBar("classes", node.segments) : "",
    );
    element.append(Object.assign(createElement("div", "fold"), { ariaHidden: true }));
  }
  return element;
}

/** Return the content of the details panel for the last node of `path`. */
function createDetails(path, selectionCode, onClose) {
  const node = path.at(-1);
  const createSection = (title, ...content) => createElement("section", "", createElement("h3", "", title), ...content);
  const createRow = (...cells) => createElement("tr", "", ...cells.map((cell) => createElement("td", "", ...[cell].flat())));
  const conditions = new Map(path.slice(1).map((step) => [step.feature, step.condition]));
  const ruleItems = conditions.size ? [...conditions.values()] : ["All rows"];
  const classRows = node.classes.map(([color, name, ...numbers]) => createRow([createSwatch(color), name], ...numbers));
  const title = node.outcome ? `Leaf #${node.id} ${node.outcome[1]}` : `Node #${node.id}`;
  const content = [
    createElement("div", "top", createElement("h2", "", title), createButton("close", "×", "Close the details", onClose)),
    createSection("Rule", createElement("ul", "rule", ...ruleItems.map((text) => createElement("li", "", text)))),
    createElement("table", "facts", ...node.facts.map((fact) => createRow(...fact))),
    classRows.length && createSection("Classes", createBar("classes", node.segments), createElement("table", "class-counts", ...classRows)),
    !node.outcome && createSection(`Split on ${node.heading}`, node.histogram && createHistogram(node.histogram, true),
      createElement("p", "note", `${formatQuantity(node.children.length, "branch", "branches")}, ${formatQuantity(node.leafCount, "leaf", "leaves")}`)),
  ];
  if (selectionCode) {
    const code = createElement("code", "", selectionCode.replace("{node}", node.id));
    const copyButton = createButton("copy", "Copy", "", async () => {
      await navigator.clipboard.writeText(code.textContent);
      copyButton.textContent = "Copied";
    });
    content.push(createSection("Select these rows", code, navigator.clipboard && copyButton));
  }
  return content.filter(Boolean);
}

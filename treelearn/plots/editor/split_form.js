// The controls that define a split: cut points or groups of categories, and the branch for missing values.

const SEPARATE_BRANCH = -1; // The choice of a branch that only missing values take. Other branches are numbered from 1.

const clampValue = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

function appendLabeledControl(parent, label, tag, properties = {}) {
  return appendElement(appendElement(parent, "label", { textContent: label }), tag, properties);
}

function appendOptions(select, options, selectedValue) {
  for (const [text, value] of options) select.add(new Option(text, value, false, String(value) === String(selectedValue)));
}

/** Append a histogram with draggable cut points, and a text input for them. `onChange` is called when they change. */
function appendCutEditor(parent, { isDate, isInteger, axisStart, barWidth, barCounts, cuts }, targetName, onChange) {
  const axisRange = barWidth * barCounts.length;
  const decimals = isInteger ? 0 : clampValue(Math.ceil(-Math.log10(axisRange / 100)), 0, 20);
  const parseValue = (text) => (isDate ? 1000 * Date.parse(text) : Number(text)); // Timestamps are in microseconds.
  const formatValue = (value) => (isDate ? new Date(value / 1000).toISOString().slice(0, axisRange < 2e12 ? 16 : 10) : String(Number(value.toFixed(decimals))));
  const histogram = appendElement(parent, "div", { className: "histogram" });
  const maxRowCount = Math.max(...barCounts.map(([rowCount]) => rowCount));
  for (const [rowCount, targetCount] of barCounts) {
    const bar = appendElement(histogram, "span", { className: "bar", title: `${formatRowCount(rowCount)}, ${formatPercent(targetCount / rowCount)} ${targetName}` });
    bar.style.height = `${(100 * rowCount) / maxRowCount}%`;
    appendElement(bar, "i").style.height = `${(100 * targetCount) / rowCount || 0}%`;
  }
  const axis = appendElement(parent, "div", { className: "axis note" });
  const axisLabels = [`≤ ${formatValue(axisStart + barWidth)}`, "Drag a cut, or click to add one.", `≥ ${formatValue(axisStart + axisRange)}`];
  for (const textContent of axisLabels) appendElement(axis, "span", { textContent });
  const controls = appendElement(parent, "p", { className: "controls" });
  const input = appendLabeledControl(controls, "Cuts", "input", { name: "cuts", value: cuts.join(", "), autocomplete: "off" });
  input.oninput = () => {
    renderHandles();
    onChange();
  };
  const sortCuts = (texts) => [...new Set(texts)].sort((a, b) => parseValue(a) - parseValue(b));
  // A comma before exactly three digits is a thousands separator, so "1,500" is one cut point.
  const readCuts = () => sortCuts(input.value.split(/;|,(?!\d{3}(?!\d))/).map((text) => text.trim()).filter(Boolean));
  const writeCuts = (texts) => (input.value = sortCuts(texts).join(", "));
  const getCutAtPointer = ({ clientX }) => {
    const { left, width } = histogram.getBoundingClientRect();
    return formatValue(axisStart + axisRange * clampValue((clientX - left) / width, 0, 1));
  };
  function renderHandles() {
    histogram.querySelectorAll(".cut").forEach((handle) => handle.remove());
    const texts = readCuts();
    texts.forEach((text, index) => {
      if (Number.isNaN(parseValue(text))) return;
      const handle = appendElement(histogram, "span", { className: "cut" });
      const moveHandle = (newText) => {
        handle.dataset.value = texts[index] = newText;
        handle.style.left = `${clampValue((100 * (parseValue(newText) - axisStart)) / axisRange, 0, 100)}%`;
      };
      moveHandle(text);
      handle.onpointerdown = (event) => {
        event.stopPropagation();
        histogram.onpointermove = (moveEvent) => {
          if (!moveEvent.buttons) return;
          moveHandle(getCutAtPointer(moveEvent));
          writeCuts(texts);
          onChange();
        };
        handle.setPointerCapture(event.pointerId); // The drag continues outside the histogram.
      };
    });
  }
  histogram.onpointerup = () => (histogram.onpointermove = null);
  histogram.onpointerdown = (event) => {
    writeCuts([...readCuts(), getCutAtPointer(event)]);
    input.oninput();
  };
  // The focus lets Enter submit the cut that was just dragged or added.
  histogram.onclick = () => input.focus({ preventScroll: true });
  renderHandles();
  // Dates and unparseable values are sent as strings, which Python parses or rejects.
  const serializeCut = (text) => (isDate || !Number.isFinite(Number(text)) ? text : Number(text));
  return {
    controls,
    getBranchLabels: () => readCuts().flatMap((text, index, texts) => (index === texts.length - 1 ? [`≤ ${text}`, `> ${text}`] : [`≤ ${text}`])),
    readArguments: (missingBranch) => ({ cuts: readCuts().map(serializeCut), gaps: missingBranch === SEPARATE_BRANCH ? readCuts().length + 2 : missingBranch }),
  };
}

/** Append a table with a branch selector per category. */
function appendCategoryEditor(parent, { categories, branchCodes }) {
  const branchByCode = new Map(branchCodes.flatMap((codes, branch) => codes.map((code) => [code, branch])));
  const options = Array.from({ length: Math.max(Math.min(categories.length, 30), branchCodes.length) }, (_, branch) => [`Branch ${branch + 1}`, branch]);
  const table = appendElement(appendElement(parent, "div", { className: "scrollable" }), "table", { className: "categories" });
  for (const [code, label, rowCount, targetCount] of categories) {
    const row = appendElement(table, "tr");
    appendElement(row, "td", { textContent: label });
    appendElement(row, "td", { className: "note", textContent: formatRowCount(rowCount) });
    appendRate(appendElement(row, "td"), targetCount / rowCount);
    const select = appendElement(appendElement(row, "td"), "select", { ariaLabel: `Branch of ${label}` });
    appendOptions(select, options, branchByCode.get(code));
    select.onchange = () => branchByCode.set(code, Number(select.value));
  }
  const readArguments = (missingBranch) => {
    const allGroups = options.map(([, branch]) => [...branchByCode.keys()].filter((code) => branchByCode.get(code) === branch).sort((a, b) => a - b));
    const groups = allGroups.filter((codes, branch) => codes.length || branch + 1 === missingBranch);
    if (missingBranch === SEPARATE_BRANCH) return { groups: [...groups, []], gaps: groups.length + 1 };
    return { groups, gaps: missingBranch && groups.indexOf(allGroups[missingBranch - 1]) + 1 }; // Unused branches are dropped.
  };
  return { controls: appendElement(parent, "p", { className: "controls" }), getBranchLabels: () => options.map(([label]) => label), readArguments };
}

/** Append the controls for a split on `column`. Return a function that reads the arguments of `Editor.split`. */
function appendSplitControls(parent, column, { tree, targetIndex, usesFractionalInstances }) {
  const heading = appendElement(parent, "h4", { textContent: `Split on ${column.name}`, title: column.name });
  appendElement(heading, "span", { className: "legend note", textContent: tree.classNames[targetIndex] });
  const editor = column.categories ? appendCategoryEditor(parent, column) : appendCutEditor(parent, column, tree.classNames[targetIndex], renderMissingOptions);
  const [rowCount, targetCount] = column.missingCounts;
  const label = `${formatCount(rowCount)} missing (class rate ${formatPercent(targetCount / rowCount)}) go to`;
  const hasChoice = (rowCount || column.missingBranch || column.hasMissingOnlyBranch) && !usesFractionalInstances;
  const lastRow = hasChoice && !column.categories ? appendElement(parent, "p", { className: "controls" }) : editor.controls;
  const select = hasChoice ? appendLabeledControl(lastRow, label, "select", { name: "missing-branch" }) : null;
  let branchCount = editor.getBranchLabels().length;

  function renderMissingOptions(choice = Number(select?.value)) {
    if (!select) return;
    const labels = editor.getBranchLabels();
    // With another number of cuts, a branch number denotes another interval.
    const isStale = choice !== SEPARATE_BRANCH && labels.length !== branchCount;
    branchCount = labels.length;
    select.replaceChildren();
    appendOptions(select, [["Best branch", 0], ...labels.map((text, index) => [text, index + 1]), ["Own branch", SEPARATE_BRANCH]], isStale ? 0 : choice);
  }
  renderMissingOptions(column.hasMissingOnlyBranch ? SEPARATE_BRANCH : (column.missingBranch ?? 0));
  const title = column.isSplitColumn ? "The subtrees stay, and are recounted" : "Replaces the node's subtree";
  appendElement(lastRow, "button", { className: "primary", textContent: column.isSplitColumn ? "Update" : "Split", title });
  return () => ({ column: column.name, ...editor.readArguments(Number(select?.value) || undefined), keep_subtrees: column.isSplitColumn || undefined });
}

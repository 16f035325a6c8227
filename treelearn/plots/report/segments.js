// The leaves as cards and as a sortable table of rules.

const MAX_TOP_SEGMENTS = 4;
const MAX_UNEXPLAINED_SMOOTHING = 0.1; // A larger difference between a probability and the observed rate gets a note.
const MAX_VISIBLE_ROWS = 30; // Must match the .truncated rule in page.css.

const getTargetCount = (index) => nodes[index].classCounts[treeView.targetIndex] ?? 0;
const getTargetProbability = (index) => treeView.getTargetRate(index);
const getExpectedRate = (index) => nodes[index].expectedRates[treeView.targetIndex];
const getBaseRate = () => getExpectedRate(0);
const computeExpectedCount = (index) => getExpectedRate(index) * nodes[index].rowCount;
const computeLift = (index) => getExpectedRate(index) / getBaseRate();
const formatLift = (lift) => (Number.isFinite(lift) ? `${formatFixed(lift, lift < 0.1 ? 2 : 1)}×` : "–");
const formatInterval = (index) => model.intervals[index]?.[treeView.targetIndex].map(formatPercent).join(" to ") ?? "–";

// Top segments: of the leaves whose interval is above the base rate, those with the largest expected excess count

function renderTopSegments() {
  const targetName = getTargetName();
  const computeExcess = (index) => computeExpectedCount(index) - nodes[index].rowCount * getBaseRate();
  const isAboveBaseRate = (index) => model.intervals[index]?.[treeView.targetIndex][0] > getBaseRate() + 1e-9;
  const segments = leafIndices.filter(isAboveBaseRate).sort((a, b) => computeExcess(b) - computeExcess(a)).slice(0, MAX_TOP_SEGMENTS);
  const recall = computeSum(segments.map(computeExpectedCount)) / getTargetCount(0);
  const rowFraction = computeSum(segments.map((index) => nodes[index].rowCount)) / nodes[0].rowCount;
  const subject = segments.length > 1 ? `These ${segments.length} groups are` : "This group is";
  const forecast = segments.some((index) => index in model.changedNodes)
    ? "The new rows differ from the training rows there, so what was expected may not hold."
    : `On new rows, expect ${formatPercent(recall)} of all “${targetName}” there.`;
  const isSmoothed = (index) => Math.abs(getTargetProbability(index) - computeTargetRate(nodes[index].classCounts)) > MAX_UNEXPLAINED_SMOOTHING;
  getElement("base-rate-summary").textContent =
    `Of the ${model.trainingRowTotal} that the tree was trained on, ${formatPercent(getBaseRate())} are “${targetName}”. ` +
    (segments.length ? `${subject} ${formatPercent(rowFraction)} of the rows. ${forecast}` : "No group is clearly above that rate.");
  getElement("segment-selection").textContent = segments.length
    ? `Chosen from the tree’s ${formatCount(leafIndices.length)} groups: of those clearly above the average, the ones expected to hold the most “${targetName}” beyond an average group of their size. ` +
      "A large group can therefore outrank a small one with a higher probability." +
      (!model.hasClassWeights && segments.some(isSmoothed) ? ` A probability is smoothed over all ${classNames.length} classes, so in a small group it differs from the observed rate.` : "")
    : "";
  const list = getElement("top-segments");
  list.replaceChildren();
  for (const index of segments.toSorted((a, b) => getTargetProbability(b) - getTargetProbability(a))) {
    const item = appendElement(list, "li");
    appendElement(item, "b", { textContent: `${formatPercent(getTargetProbability(index))} ${targetName}` });
    appendElement(item, "span", { className: "note", textContent: `probability, observed ${formatCount(getTargetCount(index))} of ${formatRowCount(nodes[index].rowCount)}` });
    appendElement(item, "span", { className: "note", textContent: `${formatPercent(getExpectedRate(index))} expected on new rows, ${formatLift(computeLift(index))} the average` });
    const newCounts = model.changedNodes[index];
    if (newCounts) {
      const newRowCount = computeSum(Object.values(newCounts));
      const newRate = newRowCount ? `: ${formatPercent(computeTargetRate(newCounts))} of ${formatRowCount(newRowCount)}` : " in size";
      appendElement(item, "span", { className: "note changed", textContent: `Changed on the new rows${newRate}` });
    }
    appendNodeLink(item, index);
  }
}

// The rule table

const ruleColumns = [
  { getTitle: () => "Group", getSortKey: (index) => -index, renderCell: appendNodeLink },
  { getTitle: () => "Answer", getSortKey: (index) => -nodes[index].predictedClass, formatCell: (index) => formatPrediction(model, nodes[index]) },
  { getTitle: () => "Rows", getSortKey: (index) => nodes[index].rowCount, formatCell: (index) => formatCount(nodes[index].rowCount) },
  { getTitle: () => `Probability of ${getTargetName()}`, getSortKey: (index) => getTargetProbability(index) || 0, renderCell: (cell, index) => appendRate(cell, getTargetProbability(index)) },
  { getTitle: () => "Expected on new rows", getSortKey: getExpectedRate, formatCell: (index) => formatPercent(getExpectedRate(index)) },
  { getTitle: () => "95% range", getSortKey: (index) => model.intervals[index]?.[treeView.targetIndex][0] ?? 0, formatCell: formatInterval },
  { getTitle: () => "Lift", getSortKey: (index) => computeLift(index) || 0, formatCell: (index) => formatLift(computeLift(index)) },
  ...model.valueColumns.map(({ name, aggregates }) => ({
    getTitle: () => `Sum of ${name}`,
    getSortKey: (index) => aggregates[index]?.sortKey ?? 0,
    formatCell: (index) => `${aggregates[index]?.sum ?? "withheld"} `,
    renderCell: (cell, index) => aggregates[index] && appendElement(cell, "small", { textContent: `over ${aggregates[index].rowTotal},\nmean ${aggregates[index].mean}` }),
  })),
];
const sortOrder = { columnIndex: 3, sign: -1 };

function renderRuleTable() {
  const headerRow = ruleTable.tHead.rows[0];
  headerRow.replaceChildren();
  ruleColumns.forEach(({ getTitle }, columnIndex) => {
    const cell = appendElement(headerRow, "th");
    if (columnIndex === sortOrder.columnIndex) cell.setAttribute("aria-sort", sortOrder.sign < 0 ? "descending" : "ascending");
    appendElement(cell, "button", { className: "screen-only", textContent: getTitle(), onclick: () => sortRuleTable(columnIndex) });
    // Chromium does not paint a button in the header that it repeats on each printed page.
    appendElement(cell, "span", { className: "print-only", textContent: getTitle() });
  });
  const { getSortKey } = ruleColumns[sortOrder.columnIndex];
  const body = ruleTable.tBodies[0];
  body.replaceChildren();
  for (const index of leafIndices.toSorted((a, b) => sortOrder.sign * (getSortKey(a) - getSortKey(b)))) {
    const row = appendElement(body, "tr", { id: `rule-${index}` });
    row.dataset.node = index;
    ruleColumns.forEach(({ getTitle, formatCell, renderCell }, columnIndex) => {
      const cell = appendElement(row, "td", { textContent: formatCell?.(index) ?? "" });
      if (columnIndex) cell.dataset.label = getTitle();
      renderCell?.(cell, index);
    });
  }
}

function sortRuleTable(columnIndex) {
  Object.assign(sortOrder, { columnIndex, sign: columnIndex === sortOrder.columnIndex ? -sortOrder.sign : -1 });
  renderRuleTable();
  ruleTable.tHead.rows[0].cells[columnIndex].firstChild.focus();
}

function setTableExpanded(table, isExpanded) {
  const button = document.querySelector(`.show-all[data-table="${table.id}"]`);
  const rowCount = table.tBodies[0].rows.length;
  table.classList.toggle("truncated", !isExpanded);
  button.hidden = rowCount <= MAX_VISIBLE_ROWS;
  button.textContent = isExpanded ? `Show the first ${MAX_VISIBLE_ROWS}` : `Show all ${formatCount(rowCount)}`;
  button.onclick = () => setTableExpanded(table, !isExpanded);
}

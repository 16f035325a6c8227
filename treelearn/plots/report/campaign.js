// The campaign's profit for the reader's contact cost and success rate.

/** Format money as `format_amount` does in Python, with cents only below 100. */
function formatAmount(amount) {
  const decimals = Math.abs(amount) >= 100 ? 0 : 2;
  return Number(formatFixed(amount, decimals)).toLocaleString("en", { minimumFractionDigits: decimals, signDisplay: "negative" });
}

/** Return the segments with the columns of `compute_profits` in Python. */
function computeProfits(contactCost, successRate) {
  let [cumulativeRows, cumulativeProfit, cumulativeExpectedProfit] = [0, 0, 0];
  return model.campaign.segments.map((segment) => {
    const expectedProfit = successRate * segment.expectedValue - contactCost * segment.rowCount;
    const profit = successRate * segment.valueAtRisk - contactCost * segment.rowCount;
    cumulativeRows += segment.rowCount;
    cumulativeProfit += profit;
    cumulativeExpectedProfit += expectedProfit;
    const isSelected = expectedProfit > 0 && !segment.isExcluded;
    return { ...segment, expectedProfit, profit, cumulativeRows, cumulativeProfit, cumulativeExpectedProfit, isSelected };
  });
}

function formatCampaignResult(segments) {
  const [best, total] = [segments.findLast(({ isSelected }) => isSelected), segments.at(-1)];
  const formatProfit = (segment) =>
    `an expected profit of ${formatAmount(segment.cumulativeExpectedProfit)}` + (model.campaign.hasLabels ? ` (realized on these rows: ${formatAmount(segment.cumulativeProfit)})` : "");
  const comparison = `Contacting every row has ${formatProfit(total)}.`;
  if (!best) return `No group is expected to repay its contacts. ${comparison}`;
  const groupCount = segments.indexOf(best) + 1;
  return (
    `The best campaign contacts ${formatRowCount(best.cumulativeRows)} (${formatPercent(best.cumulativeRows / total.cumulativeRows)}) ` +
    `in ${formatCount(groupCount)} ${groupCount > 1 ? "groups" : "group"}, for ${formatProfit(best)}. ${comparison}`
  );
}

function drawProfitCurve(segments) {
  const { hasLabels } = model.campaign;
  const best = segments.findLast(({ isSelected }) => isSelected) ?? { cumulativeRows: 0, cumulativeProfit: 0 };
  const createLine = (className, key) => ({ className, points: [[0, 0], ...segments.map((segment) => [segment.cumulativeRows, segment[key]])] });
  const lines = [createLine("curve", "cumulativeProfit"), ...(hasLabels ? [createLine("reference", "cumulativeExpectedProfit")] : [])];
  const profits = lines.flatMap(({ points }) => points.map(([, profit]) => profit));
  const maxProfit = Math.max(...profits);
  // The loss of contacting every row can dwarf the peak, so the axis extends no further below zero than above it.
  const minProfit = Math.min(Math.max(Math.min(...profits), -maxProfit || -Infinity), best.cumulativeProfit);
  drawChart(getElement("profit-curve"), {
    caption: `${hasLabels ? "The realized profit, and dashed, the expected profit" : "The expected profit"}, as groups are added. The dot is the best campaign.`,
    xAxis: createNumberAxis("rows contacted", 0, segments.at(-1).cumulativeRows),
    yAxis: createNumberAxis("profit", minProfit, maxProfit),
    lines,
    markers: [[best.cumulativeRows, best.cumulativeProfit, 5]],
    width: innerWidth > 640 ? 480 : 260,
  });
}

function renderCampaignTable(segments) {
  const { tHead, tBodies } = getElement("campaign");
  const titles = [...tHead.rows[0].cells].slice(1).map((cell) => cell.textContent);
  tBodies[0].replaceChildren();
  for (const segment of segments) {
    const row = appendElement(tBodies[0], "tr", { className: segment.isSelected ? "is-selected" : "" });
    appendNodeLink(appendElement(row, "td"), segment.node);
    const amounts = [segment.meanValue, segment.expectedProfit, ...(model.campaign.hasLabels ? [segment.profit] : []), segment.cumulativeProfit];
    const decision = segment.isSelected ? "yes" : segment.isExcluded ? "excluded" : "no";
    [decision, formatCount(segment.rowCount), formatPercent(segment.expectedRate), ...amounts.map(formatAmount)].forEach((textContent, index) => {
      appendElement(row, "td", { textContent }).dataset.label = titles[index];
    });
  }
}

function renderCampaign() {
  const [costInput, rateInput] = [getElement("contact-cost"), getElement("success-rate")];
  const error = !costInput.validity.valid ? "Enter a cost of 0 or more." : !rateInput.validity.valid ? "Enter a success rate from 0 to 100%." : "";
  const segments = computeProfits(costInput.valueAsNumber, rateInput.valueAsNumber / 100);
  getElement("campaign-result").textContent = error || formatCampaignResult(segments);
  getElement("campaign-details").style.visibility = error ? "hidden" : ""; // Keeps its space, so that the page does not jump.
  if (error) return;
  drawProfitCurve(segments);
  renderCampaignTable(segments);
}

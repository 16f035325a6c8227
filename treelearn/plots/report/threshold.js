// The decision threshold's slider, the gains curve and the calibration chart.

function getOperatingPoints() {
  return model.curves[treeView.targetIndex].operatingPoints.map(([probability, threshold, rowFraction, precision, recall]) => ({ probability, threshold, rowFraction, precision, recall }));
}

function renderThreshold() {
  const targetName = getTargetName();
  const points = getOperatingPoints();
  const { probability, threshold, rowFraction, precision, recall } = points[thresholdSlider.value] ?? {};
  getElement("threshold-result").textContent = points.length
    ? `The rows whose probability of “${targetName}” is ${formatPercent(probability)} or more (a threshold of ${threshold}) are ${formatPercent(rowFraction)} of all rows. ` +
      `${model.isTrainingData && model.isCrossValidated ? "On new rows, acting" : "Acting"} on them reaches ${formatPercent(recall)} of all “${targetName}”, and ${formatPercent(precision)} of those acted on are “${targetName}”.`
    : `The rows that were scored have no “${targetName}”.`;
  thresholdSlider.setAttribute("aria-valuetext", points.length ? `${formatPercent(rowFraction)} of the rows` : "none");
  drawChart(getElement("gains"), {
    caption: `How much of “${targetName}” the likeliest rows reach. The dashed line is picking at random.`,
    xAxis: createPercentAxis("share of rows acted on"),
    yAxis: createPercentAxis("share of the class reached"),
    lines: [DIAGONAL, { className: "curve", points: [[0, 0], ...points.map((point) => [point.rowFraction, point.recall])] }],
    markers: points.length ? [[rowFraction, recall, 5]] : [],
  });
  const { calibrationBins } = model.curves[treeView.targetIndex];
  const totalRowCount = computeSum(calibrationBins.map(([, , rowCount]) => rowCount));
  drawChart(getElement("calibration"), {
    caption: `Predicted probability of “${targetName}” against the observed rate, with its 95% range. Larger dots have more rows. The dashed line is perfect.`,
    xAxis: createPercentAxis("predicted probability"),
    yAxis: createPercentAxis("observed rate"),
    lines: [DIAGONAL, ...calibrationBins.map(([predicted, , , lower, upper]) => ({ className: "interval", points: [[predicted, lower], [predicted, upper]] }))],
    markers: calibrationBins.map(([predicted, observed, rowCount]) => [predicted, observed, 2 + 10 * Math.sqrt(rowCount / totalRowCount)]),
  });
}

/** Describe the model's operating point, and move the slider to the nearest threshold. */
function resetThreshold() {
  const { targetIndex } = treeView;
  const targetName = getTargetName();
  const predictedCount = model.predictedCounts[targetIndex];
  const truePositives = model.truePositiveCounts[targetIndex];
  const predictedFraction = predictedCount / computeSum(model.predictedCounts);
  const rowDescription = model.isTrainingData ? "the rows it was trained on" : "the rows";
  getElement("model-threshold").textContent = predictedCount
    ? `The tree itself answers “${targetName}” for ${formatPercent(predictedFraction)} of ${rowDescription}. ` +
      `On those rows, that reaches ${formatPercent(truePositives / model.actualCounts[targetIndex])} of all “${targetName}”, and ${formatPercent(truePositives / predictedCount)} of those answers are right.`
    : `The tree itself answers “${targetName}” for none of ${rowDescription}.`;
  const points = getOperatingPoints();
  const findArgmax = (getScore) => points.reduce((bestIndex, point, index) => (getScore(point) > getScore(points[bestIndex]) ? index : bestIndex), 0);
  const maxGainIndex = findArgmax((point) => point.recall - point.rowFraction);
  thresholdSlider.max = Math.max(points.length - 1, 0);
  // If the model never predicts the class, start where recall most exceeds the fraction of rows selected.
  thresholdSlider.value = predictedCount ? findArgmax((point) => -Math.abs(point.rowFraction - predictedFraction)) : maxGainIndex;
  const { rowFraction, recall } = points[maxGainIndex] ?? {};
  getElement("recall-summary").textContent =
    recall > rowFraction ? `The ${formatPercent(rowFraction)} of rows that it finds likeliest to be “${targetName}” hold ${formatPercent(recall)} of all “${targetName}”.` : "";
}

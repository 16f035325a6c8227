// The entry point: it connects the sections, and renders those that depend on the target class.

const predictionForm = new PredictionForm(getElement("prediction-form"), model, highlightPaths);

function updateTargetClass() {
  const targetIndex = Number(classSelect.value);
  treeView.targetIndex = targetIndex;
  document.body.style.setProperty("--accent", model.classColors[targetIndex]);
  for (const element of document.querySelectorAll(".class-name")) element.textContent = getTargetName();
  for (const cell of document.querySelectorAll("[data-counts]")) {
    cell.replaceChildren();
    appendRate(cell, computeTargetRate(JSON.parse(cell.dataset.counts)));
  }
  for (const cell of document.querySelectorAll("[data-expected-node]")) {
    cell.replaceChildren();
    appendRate(cell, getExpectedRate(cell.dataset.expectedNode));
  }
  resetThreshold();
  treeView.renderTree();
  getElement("bar-scale").textContent = treeView.barScale < 1 ? `; a full bar is ${100 * treeView.barScale}%` : "";
  renderTopSegments();
  renderRuleTable();
  renderThreshold();
}

classSelect.onchange = () => {
  updateTargetClass();
  if (treeView.targetIndex !== model.targetIndex) setView("outline"); // The diagram's rates do not follow the menu.
};
thresholdSlider.oninput = renderThreshold;

// Expand everything for printing, and restore the previous state afterward.
addEventListener("beforeprint", () => {
  const closedDetails = [...document.querySelectorAll("details:not([open])")];
  closedDetails.forEach((details) => (details.open = true));
  const restoreTree = treeView.setAllExpanded(true, { listAllCategories: true });
  const restorePage = () => {
    restoreTree();
    closedDetails.forEach((details) => (details.open = false));
  };
  addEventListener("afterprint", restorePage, { once: true });
});

setView(innerWidth > 640 ? "diagram" : "outline");
restoreControls();
if (classSelect.selectedIndex < 0) classSelect.value = model.targetIndex;
updateTargetClass();
predictionForm.updatePrediction();
if (model.campaign) {
  getElement("campaign-form").oninput = renderCampaign;
  renderCampaign();
}
for (const button of document.querySelectorAll(".show-all")) setTableExpanded(getElement(button.dataset.table), false);
revealLinkTarget();

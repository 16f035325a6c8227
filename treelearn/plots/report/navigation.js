// Links to a node (#node-12) or to its rule (#rule-12), and the state that Back, Forward and Reload restore.

const getControls = () => [classSelect, ...document.querySelectorAll("#fields :is(input, select), #campaign-form input")];

/** Store the view, the controls' values and `properties` in the current history entry. */
function saveState(properties = {}) {
  history.replaceState({ ...history.state, nodeCount: nodes.length, view: treeSection.dataset.view, values: getControls().map(({ value }) => value), ...properties }, "");
}

function restoreControls() {
  const controls = getControls();
  // The file may have been overwritten with another report since the state was saved.
  if (history.state?.nodeCount !== nodes.length || history.state.values.length !== controls.length) return;
  setView(history.state.view);
  controls.forEach((control, index) => (control.value = history.state.values[index]));
}

/** Highlight, scroll to and focus the node or rule that the URL's fragment names, if it exists. */
function revealLinkTarget() {
  const [, targetType, digits] = location.hash.match(/^#(node|rule)-(0|[1-9]\d*)$/) ?? [];
  const index = Number(digits);
  if (!nodes[index]) return;
  let element = selectNode(index);
  const row = getElement(`rule-${index}`);
  for (const otherRow of ruleTable.tBodies[0].rows) otherRow.classList.toggle("is-highlighted", otherRow === row);
  if (targetType === "rule" && row) {
    if (row.sectionRowIndex >= MAX_VISIBLE_ROWS) setTableExpanded(ruleTable, true);
    element = row.querySelector("a");
  }
  element.scrollIntoView({ block: "center" });
  element.focus({ preventScroll: true });
}

/** Go to `fragment` in a new history entry. Back returns to the element that `originSelector` matches. */
function followLink(fragment, originSelector) {
  // The target may expand the tree and so move the origin, which makes the browser's saved scroll position wrong.
  history.scrollRestoration = "manual";
  saveState({ origin: { selector: originSelector, top: document.querySelector(originSelector).getBoundingClientRect().top } });
  history.pushState({ ...history.state, origin: null }, "", location.href.split("#")[0] + fragment);
  revealLinkTarget();
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const fragment = link.getAttribute("href");
  followLink(fragment, `#${link.closest("[id]").id} a[href="${fragment}"]`);
});

addEventListener("popstate", () => {
  const { origin } = history.state ?? {};
  const element = origin && document.querySelector(origin.selector);
  if (element) {
    setView(history.state.view);
    element.focus({ preventScroll: true });
    scrollBy(0, element.getBoundingClientRect().top - origin.top);
  } else revealLinkTarget();
  saveState();
});

// A reloaded page with a fragment scrolls to its target instead.
addEventListener("pagehide", () => (history.scrollRestoration = location.hash ? "manual" : "auto"));
// The reset event fires before the fields are cleared.
for (const eventType of ["input", "reset"]) addEventListener(eventType, () => setTimeout(() => saveState()));

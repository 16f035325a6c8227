// The model's data, and the elements and functions that several sections use.

const getElement = (id) => document.getElementById(id);
const model = JSON.parse(getElement("model").textContent);
const { nodes, classNames } = model;
const leafIndices = [...nodes.keys()].filter((index) => !nodes[index].children.length);
const ruleTable = getElement("rules");
const classSelect = getElement("class");
const thresholdSlider = getElement("threshold-slider");

const getTargetName = () => classNames[treeView.targetIndex];
const computeSum = (values) => values.reduce((sum, value) => sum + value, 0);
const computeTargetRate = (classCounts) => (classCounts[treeView.targetIndex] ?? 0) / computeSum(Object.values(classCounts));

function appendNodeLink(parent, index) {
  const { name, rule } = nodes[index];
  const link = appendElement(parent, "a", { className: "link", href: `#node-${index}` });
  appendElement(link, "b", { textContent: `#${index}` });
  link.append(` ${name ? `${name}: ` : ""}${rule ?? "rows that match none of its branches"}`);
}

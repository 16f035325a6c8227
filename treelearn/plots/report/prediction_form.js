// The form that predicts one row, with the same results as predict and predict_proba. A missing value is null.

const MAX_LISTED_PATHS = 3;

class PredictionForm {
  /** `onPredict` is called with the indices of the row's terminal nodes, or with [] if the form is empty. */
  constructor(form, model, onPredict) {
    Object.assign(this, { form, model, onPredict });
    this.fields = model.fields.map((field) => this.appendField(field));
    form.onsubmit = (event) => event.preventDefault();
    form.oninput = () => this.updatePrediction();
    form.onreset = () => setTimeout(() => this.updatePrediction()); // The event fires before the fields are cleared.
  }

  appendField({ columnIndex, label, type, options }) {
    const container = appendElement(this.form.querySelector("#fields"), "label", { textContent: label });
    const input = type === "select" ? appendElement(container, "select") : appendElement(container, "input", { type, step: "any" });
    input.name = `column-${columnIndex}`;
    if (type === "select") ["(missing)", ...options].forEach((text, index) => input.add(new Option(text, index ? index - 1 : "")));
    const timeInput = type === "date" ? appendElement(container, "input", { type: "time", step: 1, name: `time-${columnIndex}` }) : null;
    timeInput?.setAttribute("aria-label", `${label}: time of day, if it matters`);
    const readValue = () => {
      if (input.value === "") return null;
      // The model encodes a timestamp as microseconds since the epoch.
      return timeInput ? 1000 * (input.valueAsNumber + (timeInput.valueAsNumber || 0)) : Number(input.value);
    };
    return { columnIndex, label, input, readValue };
  }

  static computeObliqueFeature({ terms, decimals, isRatio }, values) {
    if (terms.some(({ columnIndex }) => values.get(columnIndex) === null)) return null;
    const products = terms.map(({ columnIndex, coefficient, categoryMask }) => {
      const value = values.get(columnIndex);
      return coefficient * (categoryMask ? (categoryMask >>> value) & 1 : value);
    });
    const result = isRatio ? products[0] / (products[1] || NaN) : products.reduce((sum, product) => sum + product);
    if (Number.isNaN(result)) return null;
    const scale = Number(`1e${decimals}`);
    return Math.abs(result * scale) < 2 ** 52 ? Math.ceil(result * scale - 0.5) / scale : result;
  }

  static matchesCondition({ lower, upper, categoryCodes, includesMissing }, value) {
    if (value === null) return includesMissing;
    return categoryCodes ? categoryCodes.includes(value) : (lower === null || value > lower) && (upper === null || value <= upper);
  }

  /** Return [node index, weight] for each terminal node of a row. With fractional instances there can be several. */
  routeRow(values) {
    const { nodes, usesFractionalInstances } = this.model;
    const terminals = [];
    for (const stack = [[0, 1]]; stack.length; ) {
      const [index, weight] = stack.pop();
      const { children } = nodes[index];
      const value = children.length ? values.get(nodes[children[0]].condition.featureIndex) : undefined;
      const matchingChild = children.find((child) => PredictionForm.matchesCondition(nodes[child].condition, value));
      if (matchingChild !== undefined) stack.push([matchingChild, weight]);
      else if (usesFractionalInstances && value === null) children.forEach((child) => stack.push([child, weight * nodes[child].branchFraction]));
      else terminals.push([index, weight]);
    }
    return terminals;
  }

  /** Apply the cost matrix, the decision threshold and the tie-breaking order, and return a class index. */
  selectClass(probabilities) {
    const { costMatrix, threshold, tieBreakOrder, tieTolerance } = this.model;
    const computeExpectedCost = (predicted) => probabilities.reduce((sum, probability, actual) => sum + probability * costMatrix[actual][predicted], 0);
    const scores = probabilities.map((probability, classIndex) => (costMatrix ? -computeExpectedCost(classIndex) : probability));
    if (threshold) scores[threshold.classIndex] = probabilities[threshold.classIndex] >= threshold.probability - tieTolerance ? Infinity : -Infinity;
    const maxScore = Math.max(...scores);
    return tieBreakOrder.find((classIndex) => scores[classIndex] >= maxScore - tieTolerance);
  }

  updatePrediction() {
    const { nodes, classNames, obliqueFeatures } = this.model;
    const values = new Map(this.fields.map(({ columnIndex, readValue }) => [columnIndex, readValue()]));
    const isEmpty = [...values.values()].every((value) => value === null);
    for (const feature of obliqueFeatures) values.set(feature.featureIndex, PredictionForm.computeObliqueFeature(feature, values));
    const terminals = this.routeRow(values);
    const averageOverTerminals = (getScores) =>
      classNames.map((_, classIndex) => terminals.reduce((sum, [index, weight]) => sum + weight * getScores(nodes[index])[classIndex], 0));
    const probabilities = averageOverTerminals((node) => node.probabilities);
    const decisionScores = averageOverTerminals((node) => node.decisionScores ?? node.probabilities);

    const output = this.form.querySelector("#prediction-output");
    output.replaceChildren();
    output.dataset.probabilities = JSON.stringify(probabilities);
    if (isEmpty) appendElement(output, "span", { className: "note", textContent: "If every value is missing:" });
    appendElement(output, "b", { textContent: `Predicts ${classNames[this.selectClass(decisionScores)]}` });
    for (const classIndex of [...probabilities.keys()].sort((a, b) => probabilities[b] - probabilities[a]).slice(0, 5)) {
      appendElement(output, "span", { textContent: `${classNames[classIndex]}: probability ${formatPercent(probabilities[classIndex])}` });
    }
    // The row stops at a split that has no branch for a missing value. The button scrolls the blank field into view.
    const nextFeatureIndex = nodes[nodes[terminals[0][0]].children[0]]?.condition.featureIndex;
    const terms = obliqueFeatures.find(({ featureIndex }) => featureIndex === nextFeatureIndex)?.terms ?? [{ columnIndex: nextFeatureIndex }];
    const blankField = this.fields.find(({ columnIndex }) => values.get(columnIndex) === null && terms.some((term) => term.columnIndex === columnIndex));
    if (blankField) appendElement(output, "button", { type: "button", textContent: `Fill in ${blankField.label} to go further`, onclick: () => blankField.input.focus() });
    this.renderPaths(terminals);
    this.onPredict(isEmpty ? [] : terminals.map(([index]) => index));
  }

  /** List the conditions that lead to each terminal node, with links to the node and to its rule. */
  renderPaths(terminals) {
    const { nodes } = this.model;
    const container = this.form.querySelector("#prediction-paths");
    container.replaceChildren();
    if (terminals[0][0] === 0) return;
    for (const [index, weight] of terminals.toSorted((a, b) => b[1] - a[1]).slice(0, MAX_LISTED_PATHS)) {
      const heading = appendElement(container, "p");
      if (terminals.length > 1) heading.append(`${formatPercent(weight)} of the case: `);
      appendElement(heading, "a", { href: `#node-${index}`, textContent: `#${index} ${nodes[index].name ?? ""} in the tree` });
      if (!nodes[index].children.length) {
        heading.append(" · ");
        appendElement(heading, "a", { href: `#rule-${index}`, textContent: "its rule" });
      }
      const list = appendElement(container, "ol");
      for (let step = index; step; step = nodes[step].parent) list.prepend(appendElement(list, "li", { textContent: nodes[step].condition.shortText }));
    }
    if (terminals.length > MAX_LISTED_PATHS) appendElement(container, "p", { textContent: `Missing values divide the case among ${terminals.length} groups in all.` });
  }
}

"""Export of trees, rule lists and bins as PMML 4.4."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from treelearn.data.schema import Category, ColumnType, LinearCombination, Schema
from treelearn.discretizers.bins import ColumnBins
from treelearn.discretizers.transform import get_onehot_names
from treelearn.export.intermediate import RULE_NAME_OUTPUT, Branch, DecisionProgram, Predicate, build_bin_branches
from treelearn.export.pmml_elements import (
    build_apply,
    build_comparison,
    build_constant,
    build_element,
    build_output,
    build_ref,
    build_weighted_sum,
    infer_data_type,
    join_predicates,
    serialize_document,
)
from treelearn.export.pmml_inputs import (
    add_parsed_field,
    build_input_fields,
    get_input_data_type,
    map_values_to_codes,
)
from treelearn.model.conditions import Condition
from treelearn.model.costs import TIE_TOLERANCE

NAMESPACE = "http://www.dmg.org/PMML-4_4"
MAX_NESTED_BINS = 200
INVALID_NODE = -1


def export_pmml(program: DecisionProgram, node_output_name: str) -> str:
    """Generate a TreeModel. ``node_output_name`` names the output field with each row's node or rule number."""
    schema = program.schema
    writer = _PmmlWriter(schema, program.used_features)
    target_name = writer.reserve_name(schema.target or "prediction")
    data_type = infer_data_type(program.labels) if schema.classes.dtype.kind != "O" else "string"
    labels: Sequence[Category] = list(map(str, program.labels)) if data_type == "string" else program.labels
    values = [build_element("Value", value=label) for label in labels]
    target_field = build_element("DataField", *values, name=target_name, optype="categorical", dataType=data_type)
    names = [writer.reserve_name(f"probability({name})") for name in schema.class_names]
    if program.uses_fractional_instances:
        fields, root = _build_fractional_model(program, writer, labels)
        outputs = [
            build_output(name, "double", writer.guard_output(build_ref(field)))
            for name, field in zip(names, fields, strict=True)
        ]
    else:
        root = _build_node(program, writer, labels, Branch((), program.branches))
        attributes = {"optype": "continuous", "dataType": "double", "feature": "probability"}
        outputs = [
            build_element("OutputField", name=name, **attributes, value=label)
            for name, label in zip(names, labels, strict=True)
        ]
        attributes = {"optype": "categorical", "dataType": "integer", "feature": "entityId"}
        node_field = writer.reserve_name(node_output_name)
        outputs.append(build_element("OutputField", name=node_field, **attributes))
        if program.rule_names:
            lookup = _build_name_lookup(node_field, list(program.rule_names.items()))
            outputs.append(build_output(writer.reserve_name(RULE_NAME_OUTPUT), "string", lookup))
    # pypmml returns only the output fields, whereas JPMML also returns the target field.
    attributes = {"optype": "categorical", "dataType": data_type, "feature": "predictedValue"}
    class_field = writer.reserve_name("predicted_class")
    if (
        writer.parsed_indices and data_type != "string"
    ):  # pypmml would convert a missing score to an integer or a boolean.
        score_field = writer.reserve_name("unchecked_class")
        outputs.append(build_element("OutputField", name=score_field, **attributes, isFinalResult=False))
        outputs.append(build_output(class_field, data_type, writer.guard_output(build_ref(score_field))))
    else:
        outputs.append(build_element("OutputField", name=class_field, **attributes))
    return writer.format_document("classification", target_field, outputs, writer.guard_tree(root))


def export_bins_pmml(schema: Schema, bins: Mapping[int, ColumnBins], output: str) -> str:
    """Generate a model without a target field, whose outputs are the binned columns."""
    column_indices = [index for index in bins if bins[index].column.column_type is not ColumnType.IDENTIFIER]
    writer = _PmmlWriter(schema, column_indices)
    onehot_names = get_onehot_names(schema.names, bins)
    data_type = {"labels": "string", "woe": "double"}.get(output, "integer")
    outputs = []
    for index in column_indices:
        name = bins[index].column.name
        if len(bins[index].counts) > MAX_NESTED_BINS:
            raise ValueError(f"Column {name!r} has more than {MAX_NESTED_BINS} bins, which PMML engines cannot nest.")
        *branches, default = build_bin_branches(index, bins[index])
        field_names = onehot_names[index] if output == "onehot" else [f"{output}({name})"]
        for field_name, values in zip(field_names, bins[index].build_output_table(output).T.tolist(), strict=True):
            expression = build_constant(values[default.body], data_type)
            for predicates, code, _ in reversed(branches):
                matches = writer.build_boolean_expression(predicates[0].condition)
                expression = build_apply("if", matches, build_constant(values[code], data_type), expression)
            outputs.append(
                build_output(writer.reserve_name(field_name), data_type, writer.guard_output(expression, index))
            )
    if not outputs:
        raise ValueError("No column has bins.")
    return writer.format_document("regression", None, outputs, build_element("Node", build_element("True"), score=0))


def _build_name_lookup(node_field: str, names: list[tuple[int, str]]) -> Element:
    """Build a lookup of ``node_field`` in (number, name) pairs; missing if absent. Bisection limits its depth."""
    middle = (len(names) + 1) // 2
    numbers = [build_constant(number, "integer") for number, _ in names[:middle]]
    if len(names) == 1:
        results = [build_constant(names[0][1], "string")]
    else:
        results = [_build_name_lookup(node_field, half) for half in (names[:middle], names[middle:])]
    return build_apply("if", build_apply("isIn", build_ref(node_field), *numbers), *results)


def _build_node(program: DecisionProgram, writer: _PmmlWriter, labels: Sequence[Category], branch: Branch) -> Element:
    """Build a Node with its descendants.

    A row that matches no child gets the Node's own result, so a final else branch is merged into the Node.
    """
    children = [] if isinstance(branch.body, int) else branch.body
    outcome = branch.body if isinstance(branch.body, int) else branch.node
    if children and not children[-1].predicates and isinstance(children[-1].body, int):
        outcome = children[-1].body
        children = children[:-1]
    counts = program.counts[outcome].tolist()
    return build_element(
        "Node",
        join_predicates("and", [writer.build_predicate(predicate.condition) for predicate in branch.predicates]),
        *(
            build_element("ScoreDistribution", value=label, recordCount=count, probability=probability)
            for label, count, probability in zip(labels, counts, program.probabilities[outcome].tolist(), strict=True)
        ),
        *(_build_node(program, writer, labels, child) for child in children),
        id=outcome,
        score=labels[program.decisions[outcome]],
        recordCount=sum(counts),
    )


def _build_fractional_model(
    program: DecisionProgram, writer: _PmmlWriter, labels: Sequence[Category]
) -> tuple[list[str], Element]:
    """Add derived fields for the fraction of a row at each leaf, and for the resulting class probabilities.

    Return the names of the probability fields, and a root Node whose children select the class.
    PMML's missing value strategies for fractional instances are not used because JPMML does not implement them.
    """
    leaves: list[tuple[str, int]] = []  # The name of each leaf's weight field, and its outcome index.
    queue: list[tuple[list[Branch], list[str]]] = [(program.branches, [])]
    for branches, parent_fields in queue:
        for predicates, body, _ in branches:
            product = build_apply("product", *map(build_ref, parent_fields), *map(writer.build_weight, predicates))
            weight_field = writer.add_derived_field("weight", product)
            if isinstance(body, int):
                leaves.append((weight_field, body))
            else:
                queue.append((body, [weight_field]))

    def add_leaf_sums(name: str, leaf_values: np.ndarray) -> list[str]:
        sums = (build_weighted_sum((field, values[leaf]) for field, leaf in leaves) for values in leaf_values.T)
        return [writer.add_derived_field(name, expression) for expression in sums]

    decision_fields = probability_fields = add_leaf_sums("probability", program.probabilities)
    if program.decision_scores is not program.probabilities:
        decision_fields = add_leaf_sums("decision_score", program.decision_scores)
    score_fields = decision_fields
    if program.costs.matrix is not None:
        score_fields = [
            writer.add_derived_field("score", build_weighted_sum(zip(decision_fields, -costs, strict=True)))
            for costs in program.costs.matrix.T
        ]
    class_order = list(program.schema.declared_order)
    nodes = []
    if (threshold := program.costs.threshold) and len(class_order) > 1:
        class_order.remove(threshold.target_class_index)
        predicate = build_comparison(
            decision_fields[threshold.target_class_index], "greaterOrEqual", threshold.min_probability
        )
        nodes.append(build_element("Node", predicate, score=labels[threshold.target_class_index]))
    for rank, index in enumerate(class_order[:-1]):
        best_remaining = build_apply("max", *(build_ref(score_fields[other]) for other in class_order[rank + 1 :]))
        margin = writer.add_derived_field("margin", build_apply("-", build_ref(score_fields[index]), best_remaining))
        nodes.append(
            build_element("Node", build_comparison(margin, "greaterOrEqual", -TIE_TOLERANCE), score=labels[index])
        )
    return probability_fields, build_element("Node", build_element("True"), *nodes, score=labels[class_order[-1]])


class _PmmlWriter:
    """Converts conditions to PMML predicates or expressions, and collects the fields that they refer to."""

    def __init__(self, schema: Schema, used_features: list[int]) -> None:
        self.features = schema.features
        self.input_indices = schema.get_input_columns(used_features)
        self.field_names = {index: self.features[index].name for index in self.input_indices}
        self.reserved_names = set(self.field_names.values())
        self.derived_fields: list[Element] = []
        self.value_codes: dict[int, dict[str, int]] = {}
        self.parsed_indices: list[int] = []  # The columns whose input can be invalid.
        for index in self.input_indices:
            column = self.features[index]
            if column.is_categorical:
                self.value_codes[index] = map_values_to_codes(column)
            elif (name := add_parsed_field(column, self.add_derived_field)) != column.name:
                self.field_names[index] = name
                self.parsed_indices.append(index)
        for index in used_features:
            if combination := self.features[index].linear_combination:
                expression = self._build_combination(combination)
                self.field_names[index] = self.add_derived_field(self.features[index].name, expression)

    def reserve_name(self, name: str) -> str:
        """Reserve and return ``name``, with a numeric suffix if another field has it already."""
        while name in self.reserved_names:
            name = f"{name} {len(self.reserved_names)}"
        self.reserved_names.add(name)
        return name

    def add_derived_field(self, name: str, expression: Element) -> str:
        """Add a numeric DerivedField, and return its unique name."""
        name = self.reserve_name(name)
        field = build_element("DerivedField", expression, name=name, optype="continuous", dataType="double")
        self.derived_fields.append(field)
        return name

    def guard_output(self, expression: Element, column_index: int | None = None) -> Element:
        """Make ``expression`` missing for invalid input in ``column_index`` or, by default, in any column."""
        checks = [
            build_apply(
                "or",
                build_apply("isMissing", build_ref(self.features[index].name)),
                build_apply("isNotMissing", build_ref(self.field_names[index])),
            )
            for index in self.parsed_indices
            if column_index in (None, index)
        ]
        if not checks:
            return expression
        return build_apply("if", build_apply("and", *checks) if len(checks) > 1 else checks[0], expression)

    def guard_tree(self, root: Element) -> Element:
        """Return a tree in which a row with invalid input ends at a Node without a score, and any other in ``root``."""
        if not self.parsed_indices:
            return root
        is_valid = self.add_derived_field("is_valid", self.guard_output(build_constant(1.0)))
        root[0] = build_comparison(is_valid, "isNotMissing")
        return build_element("Node", build_element("True"), root, id=INVALID_NODE)

    def format_document(self, function_name: str, target: Element | None, outputs: list[Element], root: Element) -> str:
        input_fields = [build_input_fields(self.features[index]) for index in self.input_indices]
        data_fields = [data_field for data_field, _ in input_fields]
        mining_fields = [mining_field for _, mining_field in input_fields]
        if target is not None:
            data_fields.append(target)
            mining_fields.append(build_element("MiningField", name=target.get("name"), usageType="target"))
        sections = [build_element("MiningSchema", *mining_fields), build_element("Output", *outputs)]
        if self.derived_fields:
            sections.append(build_element("LocalTransformations", *self.derived_fields))
        strategies = {"missingValueStrategy": "none", "noTrueChildStrategy": "returnLastPrediction"}
        model = build_element("TreeModel", *sections, root, functionName=function_name, **strategies)
        header = build_element("Header", build_element("Application", name="treelearn"))
        dictionary = build_element("DataDictionary", *data_fields)
        return serialize_document(build_element("PMML", header, dictionary, model, xmlns=NAMESPACE, version="4.4"))

    def build_predicate(self, condition: Condition) -> Element:
        """Convert ``condition`` to the predicate of a Node."""
        column = self.features[condition.column]
        name = self.field_names[condition.column]
        comparisons = [build_comparison(name, operator, value) for operator, value in self._list_bounds(condition)]
        if condition.includes_unseen:
            non_members = self._list_members(condition.compute_complement(column))
            comparisons = [build_comparison(name, "notEqual", value) for value in non_members]
        elif column.is_categorical and condition.category_mask:
            members = self._list_members(condition)
            comparisons = [join_predicates("or", [build_comparison(name, "equal", member) for member in members])]
            are_quotable = all(re.fullmatch(r'[^"\\\r\n\t]+', member) for member in members)
            if len(members) > 1 and are_quotable and get_input_data_type(column) == "string":
                array = build_element("Array", type="string", text=" ".join(f'"{member}"' for member in members))
                comparisons = [build_element("SimpleSetPredicate", array, field=name, booleanOperator="isIn")]
        alternatives = []
        if condition.category_mask or condition.includes_unseen:
            operator = "or" if condition.is_exterior else "and"
            alternatives.append(join_predicates(operator, comparisons or [build_comparison(name, "isNotMissing")]))
        if condition.includes_missing:
            alternatives.append(build_comparison(name, "isMissing"))
        return join_predicates("or", alternatives) if alternatives else build_element("False")

    def build_boolean_expression(self, condition: Condition) -> Element:
        """Convert ``condition`` to an expression that is true or false, and never missing."""
        column = self.features[condition.column]
        if condition.includes_unseen:
            return build_apply("not", self.build_boolean_expression(condition.compute_complement(column)))
        field = build_ref(self.field_names[condition.column])
        data_type = get_input_data_type(column)
        bounds = self._list_bounds(condition)
        comparisons = [build_apply(operator, field, build_constant(value)) for operator, value in bounds]
        if column.is_categorical and condition.category_mask:
            members = [build_constant(member, data_type) for member in self._list_members(condition)]
            matches = build_apply("isIn", field, *members)
        elif len(comparisons) > 1:
            matches = build_apply("or" if condition.is_exterior else "and", *comparisons)
        else:
            matches = comparisons[0] if comparisons else build_constant(bool(condition.category_mask), "boolean")
        return build_apply(
            "if", build_apply("isMissing", field), build_constant(condition.includes_missing, "boolean"), matches
        )

    def build_weight(self, predicate: Predicate) -> Element:
        """Build the weight of a row: 1 if it passes, 0 if it fails, ``missing_fraction`` if its value is unknown."""
        condition = predicate.condition
        is_known = self.build_boolean_expression(
            Condition.from_known_values(condition.column, self.features[condition.column])
        )
        else_weight = build_apply("if", is_known, build_constant(0.0), build_constant(predicate.missing_fraction))
        return build_apply("if", self.build_boolean_expression(condition), build_constant(1.0), else_weight)

    def _list_bounds(self, condition: Condition) -> list[tuple[str, float]]:
        """Return the (operator, value) pair of each bound of ``condition``."""
        combination = self.features[condition.column].linear_combination
        return [
            (operator, combination.compute_unrounded_threshold(bound) if combination else bound)
            for operator, bound in (("greaterThan", condition.low), ("lessOrEqual", condition.high))
            if bound is not None and condition.category_mask
        ]

    def _list_members(self, condition: Condition) -> list[str]:
        """Return the field values that satisfy a categorical ``condition``."""
        codes = set(condition.get_category_codes().tolist())
        return [value for value, code in self.value_codes[condition.column].items() if code in codes]

    def _build_combination(self, combination: LinearCombination) -> Element:
        operands = []
        for index, _, members in combination.terms:
            operand = build_ref(self.field_names[index])
            if members:  # An "if" without an else value returns a missing value, here for unseen categories.
                non_members = (1 << len(self.features[index].categories)) - 1 - members
                is_member = self.build_boolean_expression(Condition(index, category_mask=members))
                is_non_member = self.build_boolean_expression(Condition(index, category_mask=non_members))
                else_value = build_apply("if", is_non_member, build_constant(0.0))
                operand = build_apply("if", is_member, build_constant(1.0), else_value)
            operands.append(operand)
        if combination.is_ratio:
            is_nonzero = build_apply("notEqual", operands[1], build_constant(0.0))
            ratio = build_apply("if", is_nonzero, build_apply("/", *operands))
            return build_apply("if", build_apply("isNotMissing", operands[1]), ratio)
        expression, *products = (
            build_apply("*", build_constant(term.coefficient), operand)
            for term, operand in zip(combination.terms, operands, strict=True)
        )
        for product in products:  # "+" propagates a missing term, whereas "sum" would skip it.
            expression = build_apply("+", expression, product)
        return expression

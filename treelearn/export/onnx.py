"""Export of trees and rule lists as an ONNX graph of basic operators. ONNX's tree operators would round to float32."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.schema import Column, ColumnType, LinearCombination
from treelearn.export.category_strings import map_strings_to_codes
from treelearn.export.intermediate import RULE_NAME_OUTPUT, Branch, DecisionProgram, Predicate, check_distinct_as_text
from treelearn.model.conditions import Condition
from treelearn.model.costs import TIE_TOLERANCE

try:
    from onnx import NodeProto, TensorProto, helper, numpy_helper
    from onnx.helper import make_tensor_value_info
except ImportError as error:
    raise ImportError("Exporting to ONNX requires the onnx package: pip install onnx") from error

OUTPUT_NAMES = ("label", "probabilities")
INTERNAL_NAME_PREFIX = "treelearn/"
MISSING_CODE = -2
MISSING_STRINGS = ("", "nan", "None", "<NA>")  # ONNX Runtime calls `str` on every element of a string input.
MAX_BLOCK_ELEMENTS = 2**16  # With fractional instances, the approximate limit on rows x leaves in one tensor.
DOUBLE, INT64, BOOL = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.BOOL


def export_onnx(program: DecisionProgram) -> bytes:
    """Serialize a model with one input per used column, and the outputs ``label`` and ``probabilities``."""
    graph = _OnnxGraphBuilder()
    schema = program.schema
    features = schema.features
    unsupported_types = (ColumnType.IDENTIFIER, ColumnType.DATE, ColumnType.DURATION)
    supported = [index for index, column in enumerate(features) if column.column_type not in unsupported_types]
    # A tree without splits still needs one input, from which it takes the number of rows.
    used_features = program.used_features or supported[:1] or [0]
    input_indices = schema.get_input_columns(used_features)
    values = {index: _encode_column(graph, features[index]) for index in input_indices}
    for index in used_features:
        if combination := features[index].linear_combination:
            values[index] = _add_combination(graph, combination, values, features)
    matrix = graph.add("Concat", *(graph.add("Unsqueeze", values[index], [1]) for index in used_features), axis=1)
    conditions = _OnnxConditionTable(graph, program, used_features)
    if program.uses_fractional_instances:
        probabilities, decisions = _add_fractional_scoring(graph, program, conditions, matrix)
    else:
        outcomes = _add_traversal_loop(graph, program, conditions, matrix)
        probabilities = graph.add("Gather", program.probabilities, outcomes)
        decisions = graph.add("Gather", program.decisions, outcomes)

    classes = schema.classes
    labels = np.array(program.labels) if classes.dtype.kind in "bif" else np.array(schema.class_names, object)
    labels = classes.astype(np.int64) if classes.dtype.kind == "u" and classes.max() < 2**63 else labels
    for name, tensor in zip(OUTPUT_NAMES, (graph.add("Gather", labels, decisions), probabilities), strict=True):
        graph.nodes.append(helper.make_node("Identity", [tensor], [name]))
    inputs = [
        make_tensor_value_info(column.name, TensorProto.STRING if column.is_categorical else DOUBLE, ["rows"])
        for column in (features[index] for index in input_indices)
    ]
    outputs = [
        make_tensor_value_info(OUTPUT_NAMES[0], helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]),
        make_tensor_value_info(OUTPUT_NAMES[1], DOUBLE, ["rows", len(classes)]),
    ]
    if program.rule_names:
        if RULE_NAME_OUTPUT in (features[index].name for index in input_indices):
            raise ValueError(f"Column {RULE_NAME_OUTPUT!r} has the name of an ONNX output. Rename it, and fit again.")
        names = np.array([program.rule_names.get(index, "") for index in range(len(program.decisions))], object)
        graph.nodes.append(helper.make_node("Identity", [graph.add("Gather", names, outcomes)], [RULE_NAME_OUTPUT]))
        outputs.append(make_tensor_value_info(RULE_NAME_OUTPUT, TensorProto.STRING, ["rows"]))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "treelearn", inputs, outputs, graph.initializers),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=8,
        producer_name="treelearn",
    )
    helper.set_model_props(model, {f"class {index}": name for index, name in enumerate(schema.class_names)})
    return model.SerializeToString()


class _OnnxGraphBuilder:
    """Collects the nodes and initializers of a graph. Tensors are referred to by name."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self._name_counter = itertools.count()

    def add(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """Add a node and return the name of its output. A string input is a tensor name; any other is a constant."""
        names = [operand if isinstance(operand, str) else self._add_initializer(operand) for operand in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := self.generate_name()], **attributes))
        return name

    @contextlib.contextmanager
    def collect_subgraph_nodes(self) -> Iterator[list[NodeProto]]:
        """Yield the list that receives the nodes added in the context, in place of the outer graph."""
        outer_nodes, self.nodes = self.nodes, []
        yield self.nodes
        self.nodes = outer_nodes

    def generate_name(self) -> str:
        return f"{INTERNAL_NAME_PREFIX}{next(self._name_counter)}"

    def _add_initializer(self, value: ArrayLike) -> str:
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name := self.generate_name()))
        return name


class _OnnxConditionTable:
    """The distinct conditions as lookup arrays, so that one operation evaluates a different condition in each row."""

    def __init__(self, graph: _OnnxGraphBuilder, program: DecisionProgram, used_features: list[int]) -> None:
        conditions = list(
            dict.fromkeys([Condition(used_features[0], includes_missing=True), *program.iterate_conditions()])
        )
        columns = [program.schema.features[condition.column] for condition in conditions]
        self.graph = graph
        self.indices = {condition: index for index, condition in enumerate(conditions)}
        self.matrix_columns = np.searchsorted(used_features, [condition.column for condition in conditions])
        self.is_categorical = np.array([column.is_categorical for column in columns])
        self.includes_missing = np.array([condition.includes_missing for condition in conditions])
        self.is_exterior = np.array([condition.is_exterior for condition in conditions])
        self.minimums, self.maximums = np.array(list(map(_get_closed_interval, conditions, columns, strict=True))).T
        masks = list(map(_build_member_mask, conditions, columns, strict=True))
        self.member_masks = np.concatenate(masks)
        self.mask_offsets = np.cumsum([1, *map(len, masks[:-1])])  # Of category code 0; `UNSEEN` is the entry before.

    def add_evaluation(self, condition_indices: ArrayLike, values: str) -> str:
        """Add nodes that evaluate each element of ``values`` by the corresponding one of ``condition_indices``."""
        add = self.graph.add
        minimums, maximums, includes_missing, offsets, is_categorical = (
            add("Gather", array, condition_indices)
            for array in (self.minimums, self.maximums, self.includes_missing, self.mask_offsets, self.is_categorical)
        )
        comparisons = add("GreaterOrEqual", values, minimums), add("LessOrEqual", values, maximums)
        in_range = add("And", *comparisons)
        if self.is_exterior.any():
            is_exterior = add("Gather", self.is_exterior, condition_indices)
            in_range = add("Or", in_range, add("And", is_exterior, add("Or", *comparisons)))
        codes = add("Cast", add("Where", add("And", is_categorical, in_range), values, float(UNSEEN)), to=INT64)
        matches = add("And", in_range, add("Gather", self.member_masks, add("Add", offsets, codes)))
        return add("Or", matches, add("And", add("IsNaN", values), includes_missing))


def _add_traversal_loop(
    graph: _OnnxGraphBuilder, program: DecisionProgram, conditions: _OnnxConditionTable, matrix: str
) -> str:
    """Add a Loop that runs every row through a state machine, and return the tensor of outcome indices.

    The first n_outcomes states are absorbing. The loop ends when all rows are in one of them.
    """
    add = graph.add
    n_outcomes = len(program.decisions)
    # A state is (condition index, next state if false, next state if true).
    states = [(0, outcome, outcome) for outcome in range(n_outcomes)]

    def add_states(branches: list[Branch] | int) -> int:
        """Append the states of ``branches``, and return the entry state."""
        if isinstance(branches, int):
            return branches
        else_state = 0
        for predicates, body, _ in reversed(branches):
            state = add_states(body)
            for predicate in reversed(predicates):
                states.append((conditions.indices[predicate.condition], else_state, state))
                state = len(states) - 1
            else_state = state
        return else_state

    initial_states = add("Expand", [add_states(program.branches)], add("Shape", matrix, end=1))
    state_table = np.array(states)
    iteration, loop_condition, current_states = (graph.generate_name() for _ in range(3))
    with graph.collect_subgraph_nodes() as body_nodes:
        condition_indices = add("Gather", state_table[:, 0], current_states)
        columns = add("Unsqueeze", add("Gather", conditions.matrix_columns, condition_indices), [1])
        values = add("Squeeze", add("GatherElements", matrix, columns, axis=1), [1])
        matches = conditions.add_evaluation(condition_indices, values)
        transition_indices = add("Add", add("Mul", current_states, 2), add("Cast", matches, to=INT64))
        next_states = add("Gather", state_table[:, 1:].ravel(), transition_indices)
        max_state = add("ReduceMax", add("Concat", next_states, [0], axis=0), keepdims=0)
        should_continue = add("GreaterOrEqual", max_state, n_outcomes)
    inputs = [
        make_tensor_value_info(iteration, INT64, []),
        make_tensor_value_info(loop_condition, BOOL, []),
        make_tensor_value_info(current_states, INT64, ["rows"]),
    ]
    outputs = [make_tensor_value_info(should_continue, BOOL, []), make_tensor_value_info(next_states, INT64, ["rows"])]
    return add("Loop", len(states), True, initial_states, body=helper.make_graph(body_nodes, "step", inputs, outputs))


def _add_fractional_scoring(
    graph: _OnnxGraphBuilder, program: DecisionProgram, conditions: _OnnxConditionTable, matrix: str
) -> tuple[str, str]:
    """Add nodes that combine the leaves by weight. Return the tensors of probabilities and class indices."""
    add = graph.add
    paths: list[tuple[Predicate, ...]] = []
    outcomes = []
    queue: list[tuple[list[Branch], tuple[Predicate, ...]]] = [(program.branches, ())]
    for branches, prefix in queue:
        for predicates, body, _ in branches:
            if isinstance(body, int):
                paths.append(prefix + predicates)
                outcomes.append(body)
            else:
                queue.append((body, prefix + predicates))

    leaf_values = np.hstack([program.probabilities[outcomes], program.decision_scores[outcomes]])
    sums = _add_block_loop(graph, conditions, matrix, paths, leaf_values)
    n_classes = len(program.schema.classes)
    probabilities, decision_scores = (add("Slice", sums, [start], [start + n_classes], [1]) for start in (0, n_classes))

    costs = program.costs
    class_order = np.array(program.schema.declared_order)
    scores = decision_scores
    if costs.matrix is not None:
        scores = add("MatMul", decision_scores, -costs.matrix)
    if costs.threshold:
        meets_threshold = add("GreaterOrEqual", decision_scores, costs.threshold.min_probability)
        is_target = np.arange(len(class_order)) == costs.threshold.target_class_index
        scores = add("Where", is_target, add("Where", meets_threshold, np.inf, -np.inf), scores)
    scores = add("Gather", scores, class_order, axis=1)
    is_best = add("GreaterOrEqual", scores, add("Sub", add("ReduceMax", scores, axes=[1]), TIE_TOLERANCE))
    first_best = add("ArgMax", add("Cast", is_best, to=TensorProto.FLOAT), axis=1, keepdims=0)
    return probabilities, add("Gather", class_order, first_best)


def _add_block_loop(
    graph: _OnnxGraphBuilder,
    conditions: _OnnxConditionTable,
    matrix: str,
    paths: list[tuple[Predicate, ...]],
    leaf_values: np.ndarray,
) -> str:
    """Add a Loop that sums the rows of ``leaf_values``, weighted by ``paths``, for each row of ``matrix``.

    One iteration scores one block of rows, so the size of the weight tensors is independent of the row count.
    """
    add = graph.add
    max_block_size = math.ceil(MAX_BLOCK_ELEMENTS / max(len(paths), len(conditions.indices)))
    row_count = add("Shape", matrix, end=1)
    block_count = add("Add", add("Div", row_count, max_block_size), 1)
    block_size = add("Add", add("Div", row_count, block_count), 1)
    # The outputs of all iterations must have one shape, so rows of missing values fill the last blocks.
    padding = add("Sub", add("Mul", block_count, block_size), row_count)
    padded = add("Pad", matrix, add("Concat", [0, 0], padding, [0], axis=0), np.nan)
    blocks = add("Reshape", padded, add("Concat", block_count, block_size, [-1], axis=0))
    iteration, loop_condition = graph.generate_name(), graph.generate_name()
    with graph.collect_subgraph_nodes() as body_nodes:
        path_weights = _add_path_weights(graph, conditions, add("Gather", blocks, iteration), paths)
        block_sums = add("MatMul", path_weights, leaf_values)
        should_continue = add("Identity", loop_condition)
    inputs = [make_tensor_value_info(iteration, INT64, []), make_tensor_value_info(loop_condition, BOOL, [])]
    outputs = [make_tensor_value_info(should_continue, BOOL, []), make_tensor_value_info(block_sums, DOUBLE, None)]
    sums = add("Loop", add("Squeeze", block_count), True, body=helper.make_graph(body_nodes, "block", inputs, outputs))
    return add("Slice", add("Reshape", sums, [-1, leaf_values.shape[1]]), [0], row_count)


def _add_path_weights(
    graph: _OnnxGraphBuilder, conditions: _OnnxConditionTable, matrix: str, paths: list[tuple[Predicate, ...]]
) -> str:
    """Add nodes that multiply the weights along each path. Return a tensor of shape (n_rows, n_paths)."""
    add = graph.add
    values = add("Gather", matrix, conditions.matrix_columns, axis=1)
    matches = add("Cast", conditions.add_evaluation(np.arange(len(conditions.indices)), values), to=DOUBLE)
    is_known = add("GreaterOrEqual", values, np.where(conditions.is_categorical, 0.0, -np.inf))
    is_unknown = add("Cast", add("Not", is_known), to=DOUBLE)
    path_weights = add("Identity", np.ones(len(paths)))
    for level in itertools.zip_longest(*paths):  # A path that is shorter than the level contributes None.
        indices = [conditions.indices[predicate.condition] if predicate else 0 for predicate in level]
        fractions = [float(predicate.missing_fraction) if predicate else 0.0 for predicate in level]
        missing_weights = add("Mul", add("Gather", is_unknown, indices, axis=1), fractions)
        weights = add("Add", add("Gather", matches, indices, axis=1), missing_weights)
        path_weights = add("Mul", path_weights, add("Where", [predicate is None for predicate in level], 1.0, weights))
    return path_weights


def _encode_column(graph: _OnnxGraphBuilder, column: Column) -> str:
    """Return the tensor of an input column as `encode_column` would produce it: numbers, or category codes."""
    if column.name in (*OUTPUT_NAMES, "") or column.name.startswith(INTERNAL_NAME_PREFIX):
        raise ValueError(f"The name {column.name!r} is reserved in the ONNX model. Rename the column, and fit again.")
    if column.column_type in (ColumnType.DATE, ColumnType.DURATION):
        raise ValueError(
            f"ONNX has no type for the {column.column_type}s in column {column.name!r}. "
            "Convert it to a number of days before fitting."
        )
    if not column.is_categorical:
        return column.name
    check_distinct_as_text(column)
    if "" in column.categories:
        raise ValueError(
            f'Column {column.name!r} has the category "", which is a missing value in ONNX. Rename it, and fit again.'
        )
    if "nan" in column.categories and column.has_missing_values:
        raise ValueError(
            f'Column {column.name!r} has missing values and the category "nan", to which ONNX Runtime converts NaN. '
            "Rename the category or replace it with a missing value, and fit again."
        )
    mapping = dict.fromkeys(MISSING_STRINGS, MISSING_CODE) | map_strings_to_codes(column)
    attributes = {"keys_strings": list(mapping), "values_int64s": list(mapping.values()), "default_int64": UNSEEN}
    codes = graph.add("LabelEncoder", column.name, domain="ai.onnx.ml", **attributes)
    return graph.add("Where", graph.add("Equal", codes, MISSING_CODE), np.nan, graph.add("Cast", codes, to=DOUBLE))


def _add_combination(
    graph: _OnnxGraphBuilder, combination: LinearCombination, values: dict[int, str], columns: Sequence[Column]
) -> str:
    """Add nodes that compute a linear combination or ratio from ``values``, the tensors by column index."""
    terms = []
    for index, coefficient, members in combination.terms:
        operand = values[index]
        if members:
            indicators = [float(members >> code & 1) for code in range(len(columns[index].categories))]
            codes = graph.add("Where", graph.add("IsNaN", operand), float(UNSEEN), operand)
            operand = graph.add("Gather", [*indicators, np.nan], graph.add("Cast", codes, to=INT64))
        terms.append(graph.add("Mul", operand, float(coefficient)))
    if combination.is_ratio:
        return graph.add("Where", graph.add("Equal", terms[1], 0.0), np.nan, graph.add("Div", *terms))
    return graph.add("Sum", *terms)


def _get_closed_interval(condition: Condition, column: Column) -> tuple[float, float]:
    """Return the minimum and the maximum value that satisfy ``condition``."""
    bounds = condition.low, condition.high
    low, high = (
        column.linear_combination.compute_unrounded_threshold(bound)
        if column.linear_combination and bound is not None
        else bound
        for bound in bounds
    )
    return -math.inf if low is None else math.nextafter(low, math.inf), math.inf if high is None else high


def _build_member_mask(condition: Condition, column: Column) -> np.ndarray:
    """Return a mask of the member categories, preceded by one entry for unseen categories and for numeric values."""
    mask = np.zeros(1 + len(column.categories), np.bool_)
    mask[0] = condition.includes_unseen
    mask[condition.get_category_codes() + column.is_categorical] = True
    return mask

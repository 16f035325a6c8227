"""Export of a model as one SELECT statement."""

import functools
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from treelearn.data.booleans import BOOLEAN_BY_STRING
from treelearn.data.categories import ensure_list
from treelearn.data.feature_matrix import UNSEEN
from treelearn.data.schema import Column, ColumnType, LinearCombination, Schema, format_values
from treelearn.discretizers.bins import ColumnBins
from treelearn.discretizers.transform import get_onehot_names
from treelearn.export.category_strings import map_numbers_to_codes
from treelearn.export.dialects import SqlDialect, format_double
from treelearn.export.intermediate import (
    RULE_NAME_OUTPUT,
    Branch,
    DecisionProgram,
    Predicate,
    build_bin_branches,
    select_bound,
)
from treelearn.export.sql_parsing import format_parser
from treelearn.model.conditions import Condition
from treelearn.model.costs import TIE_TOLERANCE
from treelearn.model.formatting import decode_timestamp

MAX_TERMS_PER_GROUP = 32  # Engines limit expression depth, and a flat sum of n terms parses to depth n.
MIN_OUTCOMES_TO_ABBREVIATE = 1500  # In a query this large, size matters more than readable column names.


def export_sql(
    program: DecisionProgram,
    table: str,
    dialect_name: str,
    keep: Sequence[str],
    exact_names: bool,
    node_branches: list[Branch] | None,
    node_column: str,
) -> str:
    """Generate a query for the ``keep`` columns, the prediction and one probability per class.

    If ``node_branches`` is given, their outcome is selected too, as ``node_column``.
    """
    dialect = SqlDialect(dialect_name, exact_names)
    writer = _SqlModelWriter(program, dialect)
    if program.uses_fractional_instances:
        subqueries, expressions = writer.build_fractional_selects(node_branches)
    else:
        subqueries, expressions = writer.build_lookup_selects()
    aliases = dialect.quote_aliases(["prediction", *(f"probability_{name}" for name in program.schema.class_names)])
    outer = [f"{expression} AS {alias}" for expression, alias in zip(expressions, aliases, strict=True)]
    if node_branches is not None:
        kept_names = set(map(str.lower, ensure_list(keep)))  # An alias must not collide with a kept column.
        if program.rule_names:
            names = {number: writer.format_literal(name) for number, name in program.rule_names.items()}
            name_column = f"treelearn_{RULE_NAME_OUTPUT}" if RULE_NAME_OUTPUT in kept_names else RULE_NAME_OUTPUT
            outer.append(
                f"{dialect.format_lookup('treelearn_node', names)} AS {dialect.quote_aliases([name_column])[0]}"
            )
        if node_column in kept_names:
            outer.append("treelearn_node")
        else:
            outer.append(f"treelearn_node AS {dialect.quote_aliases([node_column])[0]}")
    kept_columns = list(map(dialect.quote_identifier, ensure_list(keep)))
    return writer.format_query(table, kept_columns, subqueries, [*kept_columns, *outer])


def export_bins_sql(
    schema: Schema,
    bins: Mapping[int, ColumnBins],
    output: str,
    table: str,
    dialect_name: str,
    keep: Sequence[str],
    exact_names: bool,
) -> str:
    """Generate a query for the ``keep`` columns, followed by the columns of `Discretizer.transform`."""
    dialect = SqlDialect(dialect_name, exact_names)
    writer = _SqlWriter(schema, dialect)
    onehot_names = get_onehot_names(schema.names, bins)
    extra_names = [name for name in ensure_list(keep) if name not in schema.names]
    passthrough_names = [
        name for index, name in enumerate(schema.names) if index not in bins or name in ensure_list(keep)
    ]
    binned_names = [
        bins[index].column.name for index in bins if bins[index].column.column_type is not ColumnType.IDENTIFIER
    ]
    if conflicts := [name for name in binned_names if name in passthrough_names]:
        raise ValueError(f"keep names {format_values(conflicts)}, which the result already contains as binned columns.")
    inner = []
    outer = list(map(dialect.quote_identifier, extra_names))
    for index, name in enumerate(schema.names):
        if name in passthrough_names:
            outer.append(dialect.quote_identifier(name))
            continue
        code_column = f"treelearn_bin_{index}"
        inner.append(f"{writer.format_outcome(build_bin_branches(index, bins[index]), index)} AS {code_column}")
        aliases = dialect.quote_aliases(onehot_names[index]) if output == "onehot" else [dialect.quote_identifier(name)]
        for alias, values in zip(aliases, bins[index].build_output_table(output).T.tolist(), strict=True):
            if output == "onehot":
                expression = f"CASE WHEN {code_column} = {values.index(1)} THEN 1 WHEN {code_column} >= 0 THEN 0 END"
            else:
                expression = dialect.format_lookup(code_column, dict(enumerate(map(writer.format_literal, values))))
            outer.append(f"{dialect.format_cast(expression, 'double') if output == 'woe' else expression} AS {alias}")
    kept_columns = list(map(dialect.quote_identifier, extra_names + passthrough_names))
    return writer.format_query(table, kept_columns, [inner], outer)


class _SqlWriter:
    """Generates SQL expressions for conditions and branches."""

    def __init__(self, schema: Schema, dialect: SqlDialect, abbreviate_names: bool = False) -> None:
        self.dialect = dialect
        self.abbreviate_names = abbreviate_names
        self.features = schema.features
        self.format_literal = functools.lru_cache(None, typed=True)(dialect.format_literal)
        self.format_operand = functools.cache(self._format_operand)
        self.format_predicate = functools.cache(self._format_predicate)
        self.get_number_codes = functools.cache(lambda index: map_numbers_to_codes(self.features[index]))
        # The select list of the innermost subquery, by output name. It evaluates each expression once per row.
        self.inputs: dict[str, str] = {}
        self.invalid_text_checks: dict[int, str] = {}  # By column index, a predicate that its value is invalid.

    def format_query(self, table: str, kept_columns: list[str], subqueries: list[list[str]], outer: list[str]) -> str:
        """Nest the select lists ``subqueries``, innermost first, in ``outer``. Each also selects ``kept_columns``."""
        dialect = self.dialect
        select_lists = [[*kept_columns, *expressions] for expressions in subqueries]
        if any(name != expression for name, expression in self.inputs.items()):
            inputs = [name if name == source else f"{source} AS {name}" for name, source in self.inputs.items()]
            # Most engines ignore the case of a name, so a kept column may differ from an input column only in case.
            fold_case = str if dialect.name in ("postgres", "snowflake") else str.lower
            select_lists.insert(0, list({fold_case(item): item for item in kept_columns + inputs}.values()))
        # Without an alias, BigQuery resolves a column that has the name of the table to the table's row.
        source = ".".join(map(dialect.quote_identifier, table.split("."))) + " AS treelearn_0"
        for level, expressions in enumerate(select_lists, 1):
            # MySQL's fence writes a temporary table, which pays only if it saves evaluating a parser repeatedly.
            is_fenced = dialect.name != "mysql" or (level == 1 and self.invalid_text_checks)
            fence = dialect.optimization_fence if is_fenced else ""
            source = f"(\n{_format_select(expressions)}\nFROM {source}{fence}\n) AS treelearn_{level}"
        return dialect.fit_size_limit(f"{_format_select(outer)}\nFROM {source}")

    def add_input(self, prefix: str, feature_index: int, expression: str) -> str:
        """Select ``expression`` in the innermost subquery, and return its name."""
        suffix = re.sub(r"[^A-Za-z0-9]+", "_", self.features[feature_index].name)[:30]
        name = f"{prefix}{feature_index}_{'' if self.abbreviate_names else suffix}"
        self.inputs[name] = expression
        return name

    def _format_operand(self, feature_index: int) -> str:
        """Format the expression that predicates on a feature compare."""
        column = self.features[feature_index]
        dialect = self.dialect
        if column.linear_combination:
            return self._format_combination(column.linear_combination)
        operand = dialect.quote_identifier(column.name)
        is_duration = column.column_type is ColumnType.DURATION
        # A column that was text in the training table may be text in the scored table.
        if column.from_text or (dialect.coerces_text and column.is_numeric and not is_duration):
            value, is_present = format_parser(operand, column, dialect)
            operand = self.add_input("parsed", feature_index, value)
            flag = self.add_input("present", feature_index, f"CASE WHEN {is_present} THEN 1 END")
            self.invalid_text_checks[feature_index] = f"{flag} = 1 AND {operand} IS NULL"
            return operand
        if self.abbreviate_names:
            operand = self.add_input("x", feature_index, operand)
        else:
            self.inputs[operand] = operand
        if UNSEEN in self.get_number_codes(feature_index).values():  # As numbers, "1.1" and "1.10" are one category.
            is_text = dialect.format_text_type_check(operand)
            self.invalid_text_checks[feature_index] = f"{operand} IS NOT NULL AND NOT {is_text}"
        if is_duration:
            if dialect.name not in ("duckdb", "postgres"):
                raise ValueError(
                    f"Column {column.name!r} contains durations, for which {dialect.name} has no type. "
                    "Convert it to a number of days before fitting."
                )
            return f"{dialect.format_cast(f'EXTRACT(EPOCH FROM {operand})', 'double')} / 86400"
        if column.column_type is ColumnType.DATE:
            return dialect.format_timestamp_operand(operand, bool(column.timezone), from_text=False)
        if column.may_be_boolean and dialect.name in ("duckdb", "postgres", "bigquery", "spark"):
            # These engines do not compare a boolean with a double, and PostgreSQL has no cast between them.
            text = dialect.format_cast(operand, "text")
            return f"CASE {text} WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {dialect.format_cast(text, 'double')} END"
        if dialect.name == "sqlite" and not any(isinstance(value, str | bool) for value in column.categories):
            # A CSV import stores numeric categories and missing values as text.
            number = f"CAST({operand} AS NUMERIC)"
            return f"CASE WHEN {number} = {operand} THEN {number} END"
        return operand

    def _format_combination(self, combination: LinearCombination) -> str:
        signed_terms = []
        for index, coefficient, members in combination.terms:
            if members:
                non_members = (1 << len(self.features[index].categories)) - 1 - members
                is_member = self.format_predicate(Condition(index, category_mask=members))
                is_non_member = self.format_predicate(Condition(index, category_mask=non_members))
                operand = f"CASE WHEN {is_member} THEN 1 WHEN {is_non_member} THEN 0 END"
            else:
                operand = self.dialect.format_cast(self.format_operand(index), "double")
            factor = "" if abs(coefficient) == 1 else f"{format_double(abs(coefficient))} * "
            signed_terms.append(f"{'-' if coefficient < 0 else '+'} {factor}{operand}")
        if combination.is_ratio:
            return f"({signed_terms[0][2:]} / NULLIF({signed_terms[1][2:]}, 0))"
        return f"({' '.join(signed_terms).removeprefix('+ ')})"

    def _format_threshold(self, threshold: float, column: Column) -> str:
        if column.column_type is not ColumnType.DATE:
            return format_double(
                column.linear_combination.compute_unrounded_threshold(threshold)
                if column.linear_combination
                else threshold
            )
        if self.dialect.name == "sqlite" and threshold % 1000 not in (0, 999):
            raise ValueError(f"Column {column.name!r} has a sub-millisecond threshold, which SQLite cannot compare.")
        timestamp = decode_timestamp(threshold, column._replace(timezone=None))
        return self.dialect.format_timestamp_literal(timestamp, bool(column.timezone))

    def _format_predicate(self, condition: Condition) -> str:
        column = self.features[condition.column]
        if condition.includes_unseen:  # NOT would leave a comparison with NULL unknown.
            return f"CASE WHEN {self.format_predicate(condition.compute_complement(column))} THEN 0 ELSE 1 END = 1"
        operand = self.format_operand(condition.column)
        dialect = self.dialect
        is_missing = f"{operand} IS NULL"
        may_be_text = column.has_string_categories or (column.is_categorical and dialect.name == "sqlite")
        if may_be_text and "" not in column.categories:
            is_missing += f" OR {dialect.format_string_membership(dialect.format_cast(operand, 'text'), [''])}"
        if not condition.category_mask:
            return f"({is_missing})" if condition.includes_missing else "1 = 0"
        if column.is_categorical:
            members = column.get_categories_with_aliases(condition.get_category_codes().tolist())
            if column.has_string_categories:
                comparison = dialect.format_string_membership(operand, list(map(str, members)))
                numbers = [
                    int(number) if isinstance(number, bool) else number
                    for number, code in self.get_number_codes(condition.column).items()
                    if code >= 0 and condition.category_mask >> code & 1
                ]
                if numbers and dialect.compares_as_text:
                    comparison = f"({comparison} OR {dialect.format_number_membership(operand, numbers)})"
            elif all(isinstance(category, bool) for category in column.categories):  # Booleans may be stored as text.
                strings = [text for text, flag in BOOLEAN_BY_STRING.items() if flag in members]
                strings += [text for flag in members for text in (f"{flag:d}", f"{flag:.1f}")]
                literals = ", ".join(map(self.format_literal, strings))
                comparison = f"LOWER(TRIM({dialect.format_cast(operand, 'text')})) IN ({literals})"
            else:
                comparison = f"{operand} IN ({', '.join(map(self.format_literal, members))})"
        elif (
            condition.high is not None
            and condition.low == math.nextafter(condition.high, -math.inf)
            and not column.linear_combination
            and column.column_type is not ColumnType.DATE
        ):
            comparison = f"{operand} = {self._format_threshold(condition.high, column)}"
        else:
            comparisons = []
            for operators, bound in (((">", ">="), condition.low), (("<=", "<"), condition.high)):
                if bound is not None:
                    uses_successor, bound = select_bound(bound, column)
                    comparisons.append(f"{operand} {operators[uses_successor]} {self._format_threshold(bound, column)}")
            comparison = f"({' OR '.join(comparisons)})" if condition.is_exterior else " AND ".join(comparisons)
            comparison = comparison or f"{operand} IS NOT NULL"
        return f"({comparison} OR {is_missing})" if condition.includes_missing else comparison

    def format_outcome(self, branches: list[Branch], column_index: int | None = None) -> str:
        """Format the outcome index. It is NULL for invalid text in ``column_index`` or, by default, in any column."""
        expression = self._format_branches(branches, 2)
        checks = [check for index, check in self.invalid_text_checks.items() if column_index in (None, index)]
        if checks and expression.startswith("CASE"):
            expression = "CASE" + "".join(f"\n    WHEN {check} THEN NULL" for check in checks) + expression[4:]
        return self.dialect.suppress_jit(expression)

    def _format_branches(self, branches: list[Branch] | int, depth: int) -> str:
        """Format a CASE expression that evaluates to the outcome index, at indentation level ``depth``."""
        if isinstance(branches, int) or not branches[0].predicates:
            return str(branches if isinstance(branches, int) else branches[0].body)
        indent = "\n" + "  " * depth
        clauses = []
        for predicates, body, _ in branches:
            conjunction = " AND ".join(self.format_predicate(predicate.condition) for predicate in predicates)
            prefix = f"WHEN {conjunction} THEN" if predicates else "ELSE"
            clauses.append(f"{indent}{prefix} {self._format_branches(body, depth + 1)}")
        return f"CASE{''.join(clauses)}{indent[:-2]}END"


class _SqlModelWriter(_SqlWriter):
    """Generates the select lists of a classifier's subqueries and outer query."""

    def __init__(self, program: DecisionProgram, dialect: SqlDialect) -> None:
        super().__init__(program.schema, dialect, len(program.decisions) >= MIN_OUTCOMES_TO_ABBREVIATE)
        self.program = program
        self.weight_names: dict[str, str] = {}  # The subquery column that has each weight expression.

    def _format_labels(self) -> list[str]:
        classes = self.program.schema.classes
        return list(map(self.format_literal, classes.tolist() if classes.dtype.kind in "biuf" else map(str, classes)))

    def build_lookup_selects(self) -> tuple[list[list[str]], list[str]]:
        """Return one inner select list, for the outcome index, and the outer one, for its class and probabilities."""
        program = self.program
        labels = self._format_labels()
        outcomes = sorted({branch.body for branch in program.iterate_branches() if isinstance(branch.body, int)})
        format_lookup = functools.partial(self.dialect.format_lookup, "treelearn_node")
        prediction = format_lookup({outcome: labels[program.decisions[outcome]] for outcome in outcomes})
        probabilities = [
            self.dialect.format_cast(format_lookup({key: format_double(values[key]) for key in outcomes}), "double")
            for values in program.probabilities.T.tolist()
        ]
        return [[f"{self.format_outcome(program.branches)} AS treelearn_node"]], [prediction, *probabilities]

    def build_fractional_selects(self, node_branches: list[Branch] | None) -> tuple[list[list[str]], list[str]]:
        """Return the inner select lists, for the branch weights and the sums per class, and the outer one."""
        program = self.program
        labels = self._format_labels()
        score_names = probability_names = [f"treelearn_p{index}" for index in range(len(labels))]
        leaf_values = dict(zip(probability_names, program.probabilities.T, strict=True))
        if program.decision_scores is not program.probabilities:
            score_names = [f"treelearn_v{index}" for index in range(len(labels))]
            leaf_values |= dict(zip(score_names, program.decision_scores.T, strict=True))
        sums = {name: self._format_leaf_sum(program.branches, values) for name, values in leaf_values.items()}
        is_invalid = " OR ".join(self.invalid_text_checks.values())
        inner = []
        for name, expression in sums.items():
            expression = self.dialect.suppress_jit(self.dialect.format_cast(expression, "double"))
            if is_invalid:
                expression = f"CASE WHEN {is_invalid} THEN NULL ELSE {expression} END"
            inner.append(f"{expression} AS {name}")
        if node_branches is not None:
            inner.append(f"{self.format_outcome(node_branches)} AS treelearn_node")
        weights = [f"{expression} AS {name}" for expression, name in self.weight_names.items()]
        subqueries = [[*self.inputs, *weights], inner] if weights else [inner]
        scores = score_names
        if program.costs.matrix is not None:
            scores = [
                _format_sum([f"({format_double(-cost)}) * {name}" for cost, name in zip(costs, scores, strict=True)])
                for costs in program.costs.matrix.T
            ]
        class_order = list(program.schema.declared_order)
        clauses = []
        if (threshold := program.costs.threshold) and len(class_order) > 1:
            class_order.remove(threshold.target_class_index)
            minimum = format_double(threshold.min_probability)
            clauses.append(
                f"\n    WHEN {score_names[threshold.target_class_index]} >= {minimum}"
                f" THEN {labels[threshold.target_class_index]}"
            )
        for rank, index in enumerate(class_order[:-1]):
            is_best = " AND ".join(
                f"{scores[index]} >= {scores[other]} - {TIE_TOLERANCE}" for other in class_order[rank + 1 :]
            )
            clauses.append(f"\n    WHEN {is_best} THEN {labels[index]}")
        clauses.append(f"\n    WHEN {score_names[0]} IS NOT NULL THEN {labels[class_order[-1]]}")
        return subqueries, [f"CASE{''.join(clauses)}\n  END", *probability_names]

    def _format_leaf_sum(self, branches: list[Branch] | int, leaf_values: np.ndarray) -> str:
        """Format the sum of ``leaf_values``, weighted by the fraction of the row that reaches each leaf."""
        if isinstance(branches, int):
            return format_double(leaf_values[branches])
        products = [
            " * ".join([*map(self._format_weight, predicates), self._format_leaf_sum(body, leaf_values)])
            for predicates, body, _ in branches
        ]
        return _format_sum(products)

    def _format_weight(self, predicate: Predicate) -> str:
        """Format the weight of a row: 1 if it passes, 0 if it fails, ``missing_fraction`` if its value is unknown."""
        condition = predicate.condition
        n_categories = len(self.features[condition.column].categories)
        is_known = self.format_predicate(Condition(condition.column, category_mask=(1 << n_categories) - 1 or 1))
        if n_categories:
            is_known = self.add_input("known", condition.column, f"CASE WHEN {is_known} THEN 1 END") + " = 1"
        fraction = format_double(predicate.missing_fraction)
        if self.dialect.name == "postgres":  # Otherwise, the arithmetic is in the much slower type NUMERIC.
            fraction = self.dialect.format_cast(fraction, "double")
        weight = f"CASE WHEN {self.format_predicate(condition)} THEN 1 WHEN {is_known} THEN 0 ELSE {fraction} END"
        if len(self.weight_names) < self.dialect.max_shared_columns:  # Every class's sum has the same weights.
            self.weight_names.setdefault(weight, f"tl_w{len(self.weight_names)}")
        return self.weight_names.get(weight, weight)


def _format_select(expressions: Sequence[str]) -> str:
    return "SELECT\n  " + ",\n  ".join(expressions)


def _format_sum(terms: list[str]) -> str:
    while len(terms) > MAX_TERMS_PER_GROUP:
        starts = range(0, len(terms), MAX_TERMS_PER_GROUP)
        terms = [_format_sum(terms[start : start + MAX_TERMS_PER_GROUP]) for start in starts]
    return "(" + "\n  + ".join(terms) + ")"

"""The public rule list, with prediction, selection, measurement, export and saving."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self, overload

import numpy as np
import pandas as pd

from treelearn.data.choices import WeightType
from treelearn.data.containers import collect_inputs
from treelearn.data.dataset import Dataset, encode_labeled_dataset
from treelearn.data.input_types import ClassLabel, ColumnLike, TableLike
from treelearn.data.preprocessing import resolve_weight_scale
from treelearn.data.schema import Schema, format_unknown_name_error
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_choice, check_number
from treelearn.data.weights import resolve_weight_type
from treelearn.evaluation.mixin import EvaluationMixin, build_rule_metadata
from treelearn.export.intermediate import DecisionProgram, build_rule_program
from treelearn.export.mixin import ExportMixin
from treelearn.model.decision_list import DecisionList, RuleCoverage
from treelearn.model.formatting import format_count, format_percent
from treelearn.model.probabilities import compute_wilson_interval
from treelearn.model.rule import Rule
from treelearn.rules.concatenation import concatenate_lists
from treelearn.rules.explanation_mixin import ExplanationMixin
from treelearn.rules.notation import format_rules
from treelearn.rules.overlap import build_overlap_table
from treelearn.rules.rule_table import build_rule_table, collect_statistics
from treelearn.runtime.files import FilePath
from treelearn.training.metadata import TrainingMetadata

MAX_DISPLAYED_RULES = 60


class RuleList(ExplanationMixin, ExportMixin, EvaluationMixin, Sequence[Rule]):
    """Ordered rules. The first rule that matches a row predicts it, and `default` predicts unmatched rows.

    An integer index returns a `Rule`. A slice, a rule name, a list of indices or a boolean mask returns a new list,
    whose counts are recomputed for the selected rules and their order. ``first + second`` has the rules of both lists.
    Unless both were selected from one list, it has no counts until `measure` is called.
    """

    def __init__(self, decision_list: DecisionList) -> None:
        self._decision_list = _mark_class_weights(decision_list)
        self._has_explicit_target = False  # If True, `for_class` does not change the class that lifts refer to.

    def __len__(self) -> int:
        return len(self._decision_list.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._decision_list.rules)

    @overload
    def __getitem__(self, index: int | np.integer) -> Rule: ...
    @overload
    def __getitem__(self, index: slice | str | Iterable[int | Rule]) -> Self: ...
    def __getitem__(self, index: Any) -> Rule | Self:
        if isinstance(index, int | np.integer):
            return self._decision_list.rules[index]
        if isinstance(index, str):
            if index not in (names := [rule.name for rule in self]):
                raise KeyError(format_unknown_name_error("rule", index, list(filter(None, names))))
            index = [name == index for name in names]
        rule_numbers = pd.Index([rule.number for rule in self], np.int64)
        labels = index.index if isinstance(index, pd.Series) and index.dtype == bool else index
        if isinstance(labels, pd.Index) and labels.name in ("leaf", "place"):  # Rule numbers from `to_frame`.
            requested = labels if labels is index else rule_numbers[rule_numbers.isin(labels[index])]
            index = rule_numbers.get_indexer(requested)
            if (index < 0).any():
                raise KeyError(f"This list has no rule with the number {labels[index.argmin()]}.")
        elif not isinstance(index, slice):
            indices_by_rule = {rule: position for position, rule in enumerate(self)}
            index = [indices_by_rule[item] if isinstance(item, Rule) else item for item in index]
        source = self._decision_list
        return self._select_rules(
            np.arange(len(self))[index], source.target_class_index, default_class=source.default_class
        )

    def __add__(self, other: RuleList) -> RuleList:
        if not isinstance(other, RuleList):
            return NotImplemented
        joined = concatenate_lists(self._decision_list, other._decision_list)
        return self._with_decision_list(joined) if joined.has_leaf_rules else RuleList(joined)

    @property
    def default(self) -> Rule:
        """The rule for the rows that match no other rule."""
        return self._decision_list.reachable_rules[-1]

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, in the order of the columns of `predict_proba`."""
        return self._decision_list.schema.classes

    @property
    def n_conditions(self) -> int:
        """The total number of conditions in the rules. A two-sided interval counts as one."""
        return sum(len(rule.conditions) for rule in self)

    @property
    def _schema(self) -> Schema:
        return self._decision_list.schema

    @property
    def _model(self) -> DecisionList:
        return self._decision_list

    def _get_metadata(self) -> TrainingMetadata:
        return build_rule_metadata(self._decision_list)

    def apply(self, X: TableLike) -> np.ndarray:
        """Return the number of the first rule that matches each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows to match. It must have the columns that the rules read.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        table = TableAdapter(X, self._decision_list.schema, self._used_features)
        return self._decision_list.route_table(table).terminal_nodes

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the predicted class of each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows to predict. It must have the columns that the rules read.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.classes_[self._decision_list.decisions[self.apply(X)]]

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return the class probabilities of each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows to predict. It must have the columns that the rules read.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        return self._decision_list.probabilities[self.apply(X)]

    def for_class(self, label: ClassLabel) -> Self:
        """Select the rules that predict a class.

        If there are none, select the rules whose rate of the class is significantly above its base rate (by the lower
        bound of Wilson's 95% interval), and relabel them to predict it.

        Parameters
        ----------
        label : object
            The class to select, one of `classes_`.

        Returns
        -------
        RuleList
        """
        target = self._decision_list.schema.get_class_index(label)
        indices = [
            index
            for index, rule in enumerate(self)
            if rule.decision == target and (rule.conditions or self._decision_list.has_leaf_rules)
        ]
        if not indices and len(self) and not self._decision_list.has_leaf_rules and self.default.decision == target:
            raise ValueError(f"Only the default rule predicts {label!r}, and it depends on the other rules. Keep them.")
        if indices or not len(self):
            lift_class = self._decision_list.target_class_index if self._has_explicit_target else target
            return self._select_rules(np.array(indices, np.int64), lift_class)
        self._decision_list.check_counts()
        counts = np.array([rule.counts for rule in self]) / self._decision_list.coverage.weight_per_observation
        totals = self._decision_list.coverage.counts.sum(axis=0)
        exceeds_base_rate = (
            compute_wilson_interval(counts[:, target], counts.sum(axis=1))[0] > totals[target] / totals.sum()
        )
        has_conditions = [bool(rule.conditions) for rule in self]
        return self._select_rules(np.flatnonzero(exceeds_base_rate & has_conditions), target, relabel=True)

    def sort(self, by: str = "probability", ascending: bool = False) -> Self:
        """Return the rules in sorted order, with recomputed counts. An unconditional rule stays last.

        Parameters
        ----------
        by : str, default="probability"
            The column of `to_frame` to sort by.
        ascending : bool, default=False
            If True, the smallest value comes first.

        Returns
        -------
        RuleList
        """
        frame = self.to_frame().reset_index()
        check_choice("by", by, list(frame.columns))
        if frame[by].isna().all():
            self._decision_list.check_counts()
        return self[frame.sort_values(by, ascending=ascending, kind="stable").index.tolist()]

    def measure(
        self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None, *, weight_type: WeightType = "auto"
    ) -> Self:
        """Return the rules with their counts on other rows. Predicted classes and probabilities are unchanged.

        The expected rates of a tree's rules become their observed rates, unless these are the rows already counted.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows to count, typically a test set.
        y : array-like of shape (n_rows,)
            Their class labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row in the counts. If None, every row has weight 1.
        weight_type : {"auto", "frequency", "sampling"}, default="auto"
            The type of ``sample_weight``, for the confidence intervals. "auto" is the type that the rules were
            created with, or is inferred if they had no weights.

        Returns
        -------
        RuleList
        """
        X, y, sample_weight, _ = collect_inputs(X, y, sample_weight)
        dataset = encode_labeled_dataset(X, y, sample_weight, self._decision_list.schema, self._used_features)
        weight_type = resolve_weight_type(weight_type, self._decision_list.coverage.weight_type)
        weight_type, weight_per_observation = resolve_weight_scale(X, dataset.labels, sample_weight, weight_type)
        coverage = self._compute_coverage(dataset)._replace(
            weight_per_observation=weight_per_observation, weight_type=weight_type
        )
        counts = coverage.count_first_matches(len(self))
        all_rules = [*self, self._decision_list.default]
        expected_rates = collect_statistics(self._decision_list, all_rules).with_counts(counts).expected_rates
        *rules, default = (
            replace(rule, counts=counts[i], expected_rates=None if rule.expected_rates is None else expected_rates[i])
            for i, rule in enumerate(all_rules)
        )
        return self._with_decision_list(
            replace(self._decision_list, rules=tuple(rules), default=default, coverage=coverage)
        )

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return statistics of each rule on the rows that it is the first to match. Counts ignore class weights.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the interval from ``ci_low`` to ``ci_high``.

        Returns
        -------
        DataFrame
            One row per rule, indexed by rule number, with the columns:

            - ``name``: the rule's name; only if some rule has one.
            - ``rule``, ``class``, ``probability``: the conditions, the predicted class and its predicted probability.
            - ``rows``, ``support``: the rule's row count, and its fraction of all rows.
            - ``confidence``: the fraction of those rows in ``class``.
            - ``lift_class``, ``rate``: a class, and its fraction of those rows.
            - ``expected_rate``: for a tree's rules only, the rate of ``lift_class`` to expect on new rows.
            - ``ci_low``, ``ci_high``: an interval for the rate of ``lift_class``, which contains both rates.
            - ``lift``: ``expected_rate``, or ``rate`` if there is none, over the base rate of ``lift_class``.
            - ``running_precision``, ``running_recall``, ``expected_precision``: cumulative over the rules that predict
              the same class. The first two use the counts, and the third the expected rates or the probabilities.
        """
        check_number("level", level, 0, 0.999999, exclude_minimum=True)
        return build_rule_table(self._decision_list, level)

    def compute_overlap(self, X: TableLike, sample_weight: ColumnLike | None = None) -> pd.DataFrame:
        """Count the rows that each rule matches, decides, and shares with each other rule.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows to count. They need no labels.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row in the counts. If None, every row has weight 1.

        Returns
        -------
        DataFrame
            One row per rule that has conditions, indexed by rule number, with the columns:

            - ``name``, ``rule``, ``class``: as in `to_frame`.
            - ``matched_rows``: the rows that satisfy the rule's conditions.
            - ``decided_rows``: those of them that no earlier rule matches.
            - ``exclusive_rows``: those of them that no other rule matches.
            - ``can_fire``: False if the earlier rules match every possible row that the rule matches.
            - ``overlaps``: a dict from the number of another rule to the count of the rows that both match.
        """
        table = TableAdapter(X, self._decision_list.schema, self._used_features)
        return build_overlap_table(self._decision_list, table, sample_weight)

    def save(self, path: FilePath) -> None:
        """Write the list as JSON, without training rows. `treelearn.load` reads it.

        Parameters
        ----------
        path : str or Path
            The output file. An existing file is replaced atomically.
        """
        from treelearn.serialization.document import write_document
        from treelearn.serialization.save import serialize_decision_list

        write_document(path, serialize_decision_list(self._decision_list))

    def __str__(self) -> str:
        return "\n".join(self._format_lines(len(self)))

    def __repr__(self) -> str:
        lines = self._format_lines(MAX_DISPLAYED_RULES)
        if len(self) > MAX_DISPLAYED_RULES:
            lines.append(f"... and {len(self) - MAX_DISPLAYED_RULES:,} more; print() shows all.")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        frame = self.to_frame()
        fraction_columns = frame.select_dtypes("float").columns.difference(["class", "lift_class"])
        formatters = {**dict.fromkeys(fraction_columns, format_percent), "rows": format_count, "lift": "{:.2f}".format}
        with pd.option_context("display.max_colwidth", None):
            return frame.to_html(
                formatters=formatters, max_rows=MAX_DISPLAYED_RULES, na_rep="", classes="tex2jax_ignore mathjax_ignore"
            )

    def _format_lines(self, max_rules: int) -> list[str]:
        rules = list(self._decision_list.rules[:max_rules])
        default = self._decision_list.default
        if self.default is default and max_rules >= len(self) and not self._decision_list.has_implied_default:
            rules.append(default)
        return format_rules(rules, self._decision_list.schema, is_ordered=not self._decision_list.has_leaf_rules)

    @property
    def _outcome_column_name(self) -> str:
        return "node" if self._decision_list.has_leaf_rules else "rule"

    def _build_program(self, allow_fractional: bool = True) -> DecisionProgram:
        return build_rule_program(self._decision_list)

    @property
    def _used_features(self) -> list[int]:
        return self._decision_list.used_features

    def _compute_coverage(self, dataset: Dataset) -> RuleCoverage:
        return RuleCoverage.from_dataset(self._decision_list.rules, dataset)

    def _select_rules(
        self, indices: np.ndarray, target: int | None, relabel: bool = False, default_class: int | None = None
    ) -> Self:
        """Return the distinct rules at `indices`, unconditional ones last. If `relabel`, they all predict `target`."""
        source = self._decision_list
        indices = np.array(
            sorted(dict.fromkeys(indices.tolist()), key=lambda index: not source.rules[index].conditions), np.int64
        )
        rules = [replace(source.rules[i], decision=target or 0) if relabel else source.rules[i] for i in indices]
        coverage = source.coverage.select_rules(indices, len(self))
        selection = DecisionList.from_rules(
            source.schema, rules, coverage, source.costs, target, source.has_leaf_rules, default_class
        )
        if len(indices) == len(self) and not relabel:  # A permutation leaves the same rows unmatched.
            return self._with_decision_list(replace(selection, default=source.default))
        return self._with_decision_list(selection.refit_unconditional_rule())

    def _with_decision_list(self, decision_list: DecisionList) -> Self:
        clone = copy.copy(self)
        clone._decision_list = _mark_class_weights(decision_list)
        return clone


def _mark_class_weights(source: DecisionList) -> DecisionList:
    """Set `Rule.has_class_weights` from the costs of `source`."""
    has_class_weights = bool(np.ptp(source.costs.class_weights))
    all_rules = (*source.rules, source.default)
    if all(rule.has_class_weights == has_class_weights for rule in all_rules):
        return source
    *rules, default = (replace(rule, has_class_weights=has_class_weights) for rule in all_rules)
    return replace(source, rules=tuple(rules), default=default)

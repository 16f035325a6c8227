"""Induction of short, high-precision rules for one class."""

import functools
import warnings
from dataclasses import replace
from decimal import ROUND_DOWN, Context
from typing import Protocol

import numpy as np

from treelearn.data.choices import WeightType
from treelearn.data.containers import collect_inputs
from treelearn.data.inference import resolve_column_selection
from treelearn.data.input_types import ClassLabel, ColumnLike, ColumnSelection, TableLike
from treelearn.data.preprocessing import build_training_dataset
from treelearn.data.row_order import select_counter_candidates, warn_row_counters
from treelearn.data.schema import ColumnType
from treelearn.data.table_adapter import TableAdapter
from treelearn.data.validation import check_integer, check_number
from treelearn.discretizers.registry import get_category_groups
from treelearn.histogram.binning import has_binary_values
from treelearn.model.costs import CostConfig
from treelearn.model.decision_list import DecisionList, RuleCoverage
from treelearn.model.formatting import format_percent
from treelearn.model.probabilities import find_rarest_class
from treelearn.model.rule import Rule, match_rule
from treelearn.rules.beam_search import RuleSearch, SearchLimits
from treelearn.rules.rule_list import RuleList
from treelearn.runtime.threads import ThreadPool, run_with_thread_pool
from treelearn.training.binned_rows import bin_dataset
from treelearn.training.config import TrainingConfig
from treelearn.training.in_memory_backend import InMemoryBackend

MAX_CONDITIONS = 8
# The default `min_coverage` is the lower of these fractions: of all rows, and of the target class's rows.
DEFAULT_COVERAGE_OF_ROWS = 0.01
DEFAULT_COVERAGE_OF_CLASS = 0.05
RELAXED_PRECISION_RATIOS = (0.9, 0.75, 0.5, 0.25, 0.1, 0.01)  # Tried in turn, to explain an empty result.


class FittedDiscretizer(Protocol):
    """A fitted `Discretizer`, which is in a higher import layer."""

    def _to_tree_discretizer(self, column_names: list[str]) -> dict[object, object]: ...


def find_rules(
    X: TableLike,
    y: ColumnLike,
    target_class: ClassLabel | None = None,
    min_precision: float = 0.9,
    min_coverage: float | None = None,
    max_conditions: int = 3,
    *,
    discretizer: FittedDiscretizer | None = None,
    sample_weight: ColumnLike | None = None,
    weight_type: WeightType = "auto",
    groups: ColumnLike | str | None = None,
    categorical_features: ColumnSelection | None = None,
    numeric_features: ColumnSelection | None = None,
    n_jobs: int | None = None,
) -> RuleList:
    """Search for short, high-precision rules for one class. Each rule covers rows that the earlier rules do not.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The training rows, with the column types that `TreeClassifier.fit` accepts.
    y : array-like of shape (n_rows,)
        The class labels.
    target_class : object, default=None
        The class that the rules predict. If None, the rarest class.
    min_precision : float, default=0.9
        The minimum expected precision of each rule on new rows, in (0, 1). The training precision of a selected rule
        is optimistically biased, so it is corrected before the comparison.
    min_coverage : float, default=None
        The minimum fraction of all rows that match a rule. At least a quarter as many must match no earlier rule.
        If None, 5% of the fraction of the rows that are in ``target_class``, and at most 0.01.
    max_conditions : int, default=3
        The maximum number of comparisons in a rule, from 1 to 8.
    discretizer : Discretizer, default=None
        A fitted `Discretizer`. Conditions then use only its cuts and groups, and no threshold on a numeric column
        that it has no bins for. If None, the search selects the thresholds.
    sample_weight : array-like of shape (n_rows,), default=None
        The weight of each row. If None, every row has weight 1.
    weight_type : {"auto", "frequency", "sampling"}, default="auto"
        The type of ``sample_weight``, as for `TreeClassifier`.
    groups : array-like of shape (n_rows,) or str, default=None
        The group of each row, or the name of that column. Each group counts as one observation. If None, groups are
        inferred as in `TreeClassifier.fit`.
    categorical_features : list of str or int, or boolean mask, default=None
        The columns to treat as categorical although they are numeric or resemble identifiers.
    numeric_features : list of str or int, or boolean mask, default=None
        The columns to treat as numeric although they resemble codes, identifiers or row counters.
    n_jobs : int, default=None
        The number of threads. If None, all available cores.

    Returns
    -------
    RuleList
        A rule's probability is its expected precision. `RuleList.to_frame` gives the cumulative precision and recall.

    Warns
    -----
    UserWarning
        If the list is empty. The message names a constraint whose relaxation lets the search find a rule, if any.
    """
    X, y, sample_weight, groups = collect_inputs(X, y, sample_weight, groups)
    check_number("min_precision", min_precision, 0, 1, exclude_minimum=True)
    if min_precision == 1:
        raise ValueError("No rule has an expected precision of 1 on new rows. Set min_precision below 1.")
    if min_coverage is not None:
        check_number("min_coverage", min_coverage, 0, 1)
    check_integer("max_conditions", max_conditions, 1, MAX_CONDITIONS)
    config = TrainingConfig(
        categorical_features=categorical_features,
        numeric_features=numeric_features,
        weight_type=weight_type,
        n_jobs=n_jobs,
    )
    if discretizer is not None:
        config = _restrict_to_bins(config, discretizer, TableAdapter(X).names)
    dataset = build_training_dataset(X, y, sample_weight, config.column_overrides, groups, weight_type)
    dataset = dataset.with_schema(config.with_listed_categories(dataset.schema))
    resolved_type = dataset.duplicates.weight_type
    weight_per_observation = dataset.estimate_observation_weight()
    if target_class is None:
        target = find_rarest_class(dataset.class_counts, weight_per_observation)
    else:
        target = dataset.schema.get_class_index(target_class)
    if min_coverage is None:
        class_fraction = dataset.class_counts[target] / dataset.class_counts.sum()
        min_coverage = min(DEFAULT_COVERAGE_OF_ROWS, DEFAULT_COVERAGE_OF_CLASS * class_fraction)
    limits = SearchLimits(min_precision=min_precision, min_coverage=min_coverage, max_conditions=max_conditions)

    def run_search(threads: ThreadPool) -> tuple[DecisionList, str | None]:
        backend = InMemoryBackend(bin_dataset(dataset, config, threads), config, threads)
        rules = list(RuleSearch(backend, target, limits).iterate_rules())
        coverage = RuleCoverage.from_dataset(rules, dataset, weight_per_observation)._replace(weight_type=resolved_type)
        costs = CostConfig(np.ones(dataset.n_classes))
        cause = None if rules else _explain_empty_result(backend, target, limits)
        binary_columns = {  # Binning sees only the interval indices of a discretized column.
            j: column._replace(is_binary=True)
            for j, column in enumerate(backend.schema.columns)
            if j in backend.rows.global_cuts
            and column.column_type in (ColumnType.NUMBER, ColumnType.INTEGER)
            and has_binary_values(dataset.values[j])
        }
        return DecisionList.from_rules(
            backend.schema.with_columns(binary_columns), rules, coverage, costs, target
        ), cause

    decision_list, cause = run_with_thread_pool(n_jobs, dataset.values.n_rows * len(dataset.values), run_search)
    candidates = select_counter_candidates(dataset.schema, decision_list.input_columns, config.column_overrides)
    warn_row_counters(TableAdapter(X), dataset.schema, candidates, stacklevel=2)
    if cause:
        warnings.warn(f"No rule was found for class {dataset.schema.class_names[target]!r}. {cause}", stacklevel=2)
    return RuleList(decision_list)


def _restrict_to_bins(config: TrainingConfig, discretizer: FittedDiscretizer, names: list[str]) -> TrainingConfig:
    """Return `config` with the cuts and groups of `discretizer` as global cuts."""
    if not hasattr(discretizer, "_to_tree_discretizer"):
        raise TypeError(f"discretizer must be a fitted Discretizer, not {discretizer!r}.")
    if not hasattr(discretizer, "cuts_"):
        raise ValueError("discretizer is not fitted. Call its fit method before find_rules.")
    bins_by_name = discretizer._to_tree_discretizer(names)
    categorical = [names[index] for index in resolve_column_selection(config.categorical_features, names)]
    return replace(
        config,
        discretizer=bins_by_name,
        discretize="global",
        categorical_features=[*categorical, *get_category_groups(bins_by_name)] or None,
    )


def _explain_empty_result(backend: InMemoryBackend, target: int, limits: SearchLimits) -> str:
    """Relax the constraints in turn, and describe the first relaxation with which the search finds a rule."""
    precisions = [float(f"{ratio * limits.min_precision:.2g}") for ratio in RELAXED_PRECISION_RATIOS]
    # The pair search is the slowest step. If it finds no rule at the lowest limits, it finds none at higher ones.
    lowest_limits = SearchLimits(min_precision=precisions[-1], min_coverage=0, max_conditions=2)
    search_pairs = any(RuleSearch(backend, target, lowest_limits).iterate_rules())

    @functools.cache
    def find_first_rule(relaxed_limits: SearchLimits) -> Rule | None:
        return next(RuleSearch(backend, target, relaxed_limits, search_pairs).iterate_rules(), None)

    def format_remedy(rule: Rule, relaxed_limits: SearchLimits) -> str:
        remedies = []
        if (precision := relaxed_limits.min_precision) != limits.min_precision:
            remedies.append(f"min_precision (--min-precision) from {limits.min_precision:g} to {precision:g}")
        if relaxed_limits.min_coverage != limits.min_coverage:
            matches = match_rule(rule, backend.raw_dataset.values, np.arange(len(backend.dataset.labels)))
            fraction = np.average(matches, weights=backend.dataset.weights if len(backend.dataset.weights) else None)
            coverage = Context(prec=1, rounding=ROUND_DOWN).create_decimal(str(fraction))
            remedies.append(f"min_coverage (--min-coverage) from {limits.min_coverage:.2g} to {coverage:f}")
        remedy = f"Lower {' and '.join(remedies)}"
        if (condition_count := relaxed_limits.max_conditions) != limits.max_conditions:
            remedy = f"Raise max_conditions (--max-conditions) from {limits.max_conditions} to {condition_count}"
        return f"{remedy} to admit {rule.text} (expected precision {format_percent(rule.probabilities[target])})."

    relaxations = [  # Each list is in ascending order of relaxation.
        [limits._replace(min_coverage=0)] if limits.min_coverage else [],
        [limits._replace(max_conditions=count) for count in range(limits.max_conditions + 1, MAX_CONDITIONS + 1)],
        *(
            [limits._replace(min_precision=precision, min_coverage=coverage) for precision in precisions]
            for coverage in dict.fromkeys([limits.min_coverage, 0])
        ),
    ]
    for candidates in relaxations:
        if candidates and find_first_rule(candidates[-1]):
            return next(format_remedy(rule, relaxed) for relaxed in candidates if (rule := find_first_rule(relaxed)))
    return "No rule is statistically significant among those searched, even at a lower precision and coverage."

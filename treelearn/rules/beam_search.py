"""Sequential covering, with a beam search for each rule and a search of condition pairs where that finds none."""

from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.schema import ColumnType
from treelearn.data.weights import quantize_weights, sum_weights, take_weights
from treelearn.histogram.sorting import allocate_sort_buffers
from treelearn.histogram.thresholds import choose_thresholds
from treelearn.model.conditions import Condition, pack_category_mask
from treelearn.model.probabilities import apply_laplace_smoothing
from treelearn.model.rule import Rule
from treelearn.rules.condition_search import (
    ASCENDING,
    BEST_CONDITION_DTYPE,
    BY_RATE,
    COMPLETE,
    COVERAGE,
    DESCENDING,
    EXCLUDED,
    MAX_THRESHOLD_BITS,
    N_OBJECTIVES,
    SIGNIFICANCE,
    RuleConstraints,
    estimate_precision,
    find_best_conditions,
)
from treelearn.runtime.threads import SINGLE_THREAD_POOL, raise_if_interrupted
from treelearn.training.grower.grow import build_histogram
from treelearn.training.grower_setup import get_threshold_style
from treelearn.training.in_memory_backend import InMemoryBackend

MIN_NEW_COVERAGE_RATIO = 0.25  # The fraction of `min_coverage` that a rule must cover among the uncovered rows.
BEAM_WIDTH = 3  # The number of partial rules kept for each of the objectives SIGNIFICANCE and COVERAGE.
CONDITION_DISCOUNT = 0.05  # Each condition reduces a rule's score by this fraction, so it must add at least as much.
MIN_SEPARATED_ROWS = 5  # With fewer rows of a class in two bins, a value often separates the classes by chance.
MIN_PARALLEL_ROWS = 50_000  # Histograms of fewer rows are built on one thread.
# The work limits of the pair search. They do not depend on the number of rows, so its time is linear in that number.
MAX_COLUMN_PAIRS = 2500
PAIR_QUANTILES = np.arange(1, 16) / 16  # The thresholds of a pair's first condition.
MAX_PAIR_CATEGORIES = 30  # Per column, in a pair's first condition.
MAX_PAIR_CANDIDATES = 50  # The number of pairs whose coverage is measured on the full table.


class _Refinement(NamedTuple):
    """A condition added to a rule, and its description length."""

    condition: Condition
    description_bits: float


class _RuleCandidate(NamedTuple):
    """A partial or complete rule, and its score under one objective."""

    score: float
    refinements: tuple[_Refinement, ...]


class SearchLimits(NamedTuple):
    """The constraints of `find_rules`."""

    min_precision: float
    min_coverage: float
    max_conditions: int


class RuleSearch:
    """Finds rules for the class at index `target`. If the backend has global cuts, conditions use only those."""

    def __init__(self, backend: InMemoryBackend, target: int, limits: SearchLimits, search_pairs: bool = True) -> None:
        self.backend = backend
        self.target = target
        self.min_precision, min_coverage, self.max_conditions = limits
        self.search_pairs = search_pairs and self.max_conditions > 1
        self.columns = backend.schema.columns
        data = backend.data
        self.data = data._replace(labels=(data.labels == target).astype(data.labels.dtype))
        self.weights = backend.dataset.weights
        self.weight_per_observation = backend.duplicates.weight_per_observation
        total_weight = backend.class_counts.sum()
        if len(groups := backend.dataset.groups):  # A group's rows may be near-duplicates, so each group has weight 1.
            row_weights = pd.Series(self.weights if len(self.weights) else np.ones(len(groups)))
            fractions = np.where(groups > 0, row_weights / row_weights.groupby(groups).transform("sum"), 1.0)
            self.weights = quantize_weights(fractions, 2.0 * len(groups))
            self.weight_per_observation = 1.0
            total_weight = fractions.sum()
        self.min_weight = min_coverage * total_weight * (1 - 1e-12)
        self.min_rows = max(MIN_NEW_COVERAGE_RATIO * self.min_weight / self.weight_per_observation, 1e-9)
        # A high-cardinality column has one extra bin per category after its regular bins, and those are scanned.
        n_extra_bins = np.diff(data.bin_offsets).astype(np.int64) - data.n_bins
        self.bin_offsets = data.bin_offsets[:-1] + data.n_bins * (n_extra_bins > 0)
        self.bin_counts = np.where(n_extra_bins > 0, n_extra_bins, data.n_bins)
        orders_by_type = {ColumnType.CATEGORY: BY_RATE, ColumnType.IDENTIFIER: EXCLUDED}
        self.scan_orders = np.array([orders_by_type.get(column.column_type, ASCENDING) for column in self.columns])
        self.scan_orders[(self.scan_orders == BY_RATE) & data.is_approximate] = EXCLUDED  # Their categories share bins.
        self.column_bits = float(np.log2(max((self.scan_orders != EXCLUDED).sum(), 1)))
        self.sorter = allocate_sort_buffers(int(self.bin_counts.max()))
        self.best_conditions = np.zeros((len(self.columns), N_OBJECTIVES), BEST_CONDITION_DTYPE)
        self._values_cache: dict[int, np.ndarray] = {}

    def iterate_rules(self) -> Iterator[Rule]:
        """Repeatedly find the best rule and remove the rows that it covers, until no rule meets the constraints."""
        rows = np.arange(len(self.data.labels), dtype=np.uint32)
        histogram = self._build_histogram(rows)
        while self._reset_search(rows, histogram) and (best := self._find_best_rule()):
            raise_if_interrupted()
            for index in range(len(best.refinements)):
                best = self._refine_threshold(best, index)
            covered = self._select_rows(tuple(refinement.condition for refinement in best.refinements))
            yield self._build_rule(best.refinements, covered)
            is_uncovered = np.ones(len(self.data.labels), np.bool_)
            is_uncovered[covered] = False
            rows = rows[is_uncovered[rows]]
            histogram = histogram - self._build_histogram(covered)

    def _reset_search(self, rows: np.ndarray, histogram: np.ndarray) -> bool:
        """Start a new rule on the uncovered `rows`. Return whether they include both positives and negatives."""
        negatives, positives = histogram[:, : self.data.n_bins[0]].sum(axis=1)
        self.base_rate = positives / max(negatives + positives, 1e-300)
        self._root_histogram = histogram
        self._rows_cache: dict[frozenset[Condition], np.ndarray] = {frozenset(): rows}
        self._extensions_cache: dict[frozenset[_Refinement], list[list[_RuleCandidate]]] = {}
        return bool(positives > 0 and negatives > 0)

    def _find_best_rule(self) -> _RuleCandidate | None:
        beam: list[tuple[_Refinement, ...]] = [()]
        complete: list[_RuleCandidate] = []
        for _ in range(self.max_conditions):
            extensions = [self._extend_rule(refinements) for refinements in beam]
            complete += [candidate for by_objective in extensions for candidate in by_objective[COMPLETE]]
            next_beam: dict[frozenset[Condition], tuple[_Refinement, ...]] = {}
            for objective in (SIGNIFICANCE, COVERAGE):
                candidates = (candidate for by_objective in extensions for candidate in by_objective[objective])
                for _, refinements in sorted(candidates, key=lambda candidate: -candidate.score)[:BEAM_WIDTH]:
                    next_beam.setdefault(frozenset(condition for condition, _ in refinements), refinements)
            beam = list(next_beam.values())
        best = self._select_best_candidate(complete) or self._find_best_pair()
        while best:  # Local search: each condition was chosen without the later ones, so re-optimize it given the rest.
            subsets = [best.refinements[:i] + best.refinements[i + 1 :] for i in range(len(best.refinements))]
            neighbors = (candidate for subset in subsets for candidate in self._extend_rule(subset)[COMPLETE])
            better = [neighbor for neighbor in neighbors if _compute_rule_score(neighbor) > _compute_rule_score(best)]
            if not (improved := self._select_best_candidate(better)):
                break
            best = improved
        return best

    def _find_best_pair(self) -> _RuleCandidate | None:
        """Return the best rule of two conditions, including conditions that alone do not raise the target's rate."""
        if not self.search_pairs:
            return None
        self._score_extensions((), self._root_histogram, ())
        features = np.argsort(-self.best_conditions["score"][:, SIGNIFICANCE], kind="stable")
        features = features[self.scan_orders[features] != EXCLUDED]
        candidates: list[_RuleCandidate] = []
        for feature in features[: max(MAX_COLUMN_PAIRS // max(len(features), 1), 1)].tolist():
            raise_if_interrupted()
            for condition, bits, histogram in self._iterate_first_conditions(feature):
                refinement = _Refinement(condition, bits + self.column_bits)
                candidates += self._score_extensions((refinement,), histogram, (COMPLETE,))[COMPLETE]
        candidates.sort(key=_compute_rule_score, reverse=True)
        return self._select_best_candidate(candidates[:MAX_PAIR_CANDIDATES])

    def _iterate_first_conditions(self, feature: int) -> Iterator[tuple[Condition, float, np.ndarray]]:
        """Yield conditions on `feature`, each with its description bits and the histogram of its uncovered rows."""
        rows = self._select_rows(())
        counts = self._root_histogram[:, self.bin_offsets[feature] :][:, : self.bin_counts[feature]]
        bin_weights = counts[:, 1:].sum(axis=0)
        if not (n_nonempty := np.count_nonzero(bin_weights > 0)):
            return
        is_missing = Condition(column=feature, category_mask=0, includes_missing=True)
        codes = self.data.codes[:, feature].take(rows)
        missing_histogram = self._build_histogram(rows.compress(codes == 0))
        yield is_missing, 0.0, missing_histogram
        bits = float(np.log2(n_nonempty))
        if self.scan_orders[feature] == BY_RATE:
            for code in np.argsort(-counts[1, 1:], kind="stable")[:MAX_PAIR_CATEGORIES].tolist():
                condition = Condition(column=feature, category_mask=1 << code)
                yield condition, bits, self._build_histogram(self._filter_rows(rows, condition))
            return
        bits = min(bits, MAX_THRESHOLD_BITS)
        fractions = np.cumsum(bin_weights) / bin_weights.sum()
        boundaries = np.flatnonzero(bin_weights > 0)[:-1]
        if len(boundaries) > len(PAIR_QUANTILES):
            quantile_indices = np.searchsorted(fractions[boundaries], PAIR_QUANTILES)
            boundaries = np.unique(boundaries.take(quantile_indices, mode="clip"))
        intervals = np.searchsorted(np.append(0, boundaries + 1), np.arange(256)).astype(np.uint8).take(codes)
        row_groups = np.split(rows.take(intervals.argsort(kind="stable")), np.bincount(intervals).cumsum())
        histogram_below = np.zeros_like(missing_histogram)
        for high, interval_rows in zip((boundaries + 1).tolist(), row_groups[1:], strict=False):
            histogram_below = histogram_below + self._build_histogram(interval_rows)
            histogram_above = self._root_histogram - missing_histogram - histogram_below
            yield self._decode_threshold(feature, ASCENDING, high), bits, histogram_below
            yield self._decode_threshold(feature, DESCENDING, high + 1), bits, histogram_above

    def _refine_threshold(self, candidate: _RuleCandidate, index: int) -> _RuleCandidate:
        """Move a threshold from its bin edge to the value that separates the classes of both adjacent bins, if any."""
        refinements = list(candidate.refinements)
        condition, description_bits = refinements.pop(index)
        threshold = condition.high if condition.low is None else condition.low
        if threshold is None or not self.data.is_approximate[condition.column]:
            return candidate
        edges = np.append(self.data.upper_edges[condition.column], np.inf)
        edge_index = int(np.searchsorted(edges, threshold))
        rows = self._select_rows(tuple(refinement.condition for refinement in refinements))
        values = self._get_values(condition.column).take(rows)
        is_adjacent = (values > edges[max(edge_index - 1, 0)]) & (values <= edges[edge_index + 1])
        belongs_below = (self.data.labels[rows] == 1) == (condition.low is None)
        below, above = values[is_adjacent & belongs_below], values[is_adjacent & ~belongs_below]
        if min(len(below), len(above)) < MIN_SEPARATED_ROWS or below.max() >= above.min():
            return candidate
        bound = float(below.max())
        condition = condition._replace(high=bound) if condition.low is None else condition._replace(low=bound)
        refinements.insert(index, _Refinement(condition, description_bits))
        refined = candidate._replace(refinements=tuple(refinements))
        return refined if self._has_min_coverage(refined) else candidate

    def _select_best_candidate(self, candidates: list[_RuleCandidate]) -> _RuleCandidate | None:
        """Return the highest-scoring candidate that meets `min_coverage` on the full table."""
        return next(filter(self._has_min_coverage, sorted(candidates, key=_compute_rule_score, reverse=True)), None)

    def _has_min_coverage(self, candidate: _RuleCandidate) -> bool:
        if candidate.score * self.weight_per_observation >= self.min_weight:  # The score is a lower bound on coverage.
            return True
        rows = np.arange(len(self.data.labels))
        for condition, _ in candidate.refinements:
            rows = self._filter_rows(rows, condition)
        return sum_weights(self.weights, rows) >= self.min_weight

    def _extend_rule(self, refinements: tuple[_Refinement, ...]) -> list[list[_RuleCandidate]]:
        """Return, for each objective, the best candidates that add one condition to `refinements`."""
        if (key := frozenset(refinements)) in self._extensions_cache:
            return self._extensions_cache[key]
        conditions = tuple(refinement.condition for refinement in refinements)
        histogram = self._build_histogram(self._select_rows(conditions)) if conditions else self._root_histogram
        objectives = range(N_OBJECTIVES) if len(refinements) + 1 != self.max_conditions else (COMPLETE,)
        self._extensions_cache[key] = self._score_extensions(refinements, histogram, objectives)
        return self._extensions_cache[key]

    def _score_extensions(
        self, refinements: tuple[_Refinement, ...], histogram: np.ndarray, objectives: Container[int]
    ) -> list[list[_RuleCandidate]]:
        """Fill `best_conditions` from the `histogram` of `refinements`, and return the candidates for `objectives`."""
        histogram = histogram / self.weight_per_observation
        constraints = RuleConstraints(
            min_precision=float(self.min_precision),
            min_rows=float(self.min_rows),
            base_rate=float(self.base_rate),
            description_bits=sum(refinement.description_bits for refinement in refinements) + self.column_bits,
        )
        find_best_conditions(
            histogram,
            self.bin_offsets,
            self.bin_counts,
            self.scan_orders,
            constraints,
            self.sorter,
            self.best_conditions,
        )
        scores = self.best_conditions["score"]
        top_columns = np.argsort(-scores, axis=0, kind="stable")[:BEAM_WIDTH]
        return [
            [
                _RuleCandidate(scores[j, objective], (*refinements, self._decode_refinement(j, objective, histogram)))
                for j in top_columns[:, objective].tolist()
                if objective in objectives and scores[j, objective] > 0
            ]
            for objective in range(N_OBJECTIVES)
        ]

    def _decode_refinement(self, feature: int, objective: int, histogram: np.ndarray) -> _Refinement:
        """Convert the record `best_conditions[feature, objective]` from bins to a `Condition`."""
        _, scan_order, boundary, includes_missing, bits = self.best_conditions[feature, objective].item()
        bits += self.column_bits
        if boundary != boundary:
            return _Refinement(Condition(column=feature, category_mask=0, includes_missing=True), bits)
        if scan_order == BY_RATE:
            negatives, positives = histogram[:, self.bin_offsets[feature] :][:, : self.bin_counts[feature]]
            rates = (positives + positives.sum() / (positives.sum() + negatives.sum())) / (positives + negatives + 1)
            codes = np.flatnonzero((rates[1:] >= boundary - 1e-12) & (positives[1:] + negatives[1:] > 1e-9))
            condition = Condition(column=feature, category_mask=pack_category_mask(codes))
        else:
            condition = self._decode_threshold(feature, scan_order, int(boundary))
        return _Refinement(condition._replace(includes_missing=includes_missing), bits)

    def _decode_threshold(self, feature: int, scan_order: int, boundary: int) -> Condition:
        """Return the condition that matches the non-missing bins up to and including `boundary`, in `scan_order`."""
        upper_edges = self.data.upper_edges[feature]
        low = -np.inf if scan_order == ASCENDING else float(upper_edges[boundary - 1])
        high = float(upper_edges[boundary]) if scan_order == ASCENDING else np.inf
        if self.columns[feature].is_categorical:
            codes = np.arange(len(self.columns[feature].categories))
            return Condition(column=feature, category_mask=pack_category_mask(codes[(codes > low) & (codes <= high)]))
        return Condition(column=feature, low=None if low == -np.inf else low, high=None if high == np.inf else high)

    def _build_histogram(self, rows: np.ndarray) -> np.ndarray:
        threads = self.backend.threads if len(rows) > MIN_PARALLEL_ROWS else SINGLE_THREAD_POOL
        return build_histogram(self.data, rows, take_weights(self.weights, rows), 2, threads)

    def _get_values(self, feature: int) -> np.ndarray:
        if feature not in self._values_cache:
            self._values_cache[feature] = np.ascontiguousarray(self.backend.dataset.values[feature], np.float64)
        return self._values_cache[feature]

    def _filter_rows(self, rows: np.ndarray, condition: Condition) -> np.ndarray:
        values = self._get_values(condition.column).take(rows)
        return rows.compress(condition.match_values(values, self.columns[condition.column]))

    def _select_rows(self, conditions: tuple[Condition, ...]) -> np.ndarray:
        """Return the uncovered rows that satisfy all `conditions`."""
        if (key := frozenset(conditions)) not in self._rows_cache:
            self._rows_cache[key] = self._filter_rows(self._select_rows(conditions[:-1]), conditions[-1])
        return self._rows_cache[key]

    def _build_rule(self, refinements: tuple[_Refinement, ...], covered: np.ndarray) -> Rule:
        """Return the rule, with its expected precision as the probability of the target class."""
        conditions = [refinement.condition for refinement in refinements]
        merged: dict[int, Condition] = {}
        for i, condition in enumerate(conditions):
            conditions[i] = rounded = self._round_threshold(condition, (*conditions[:i], *conditions[i + 1 :]))
            merged[rounded.column] = merged.get(rounded.column, rounded) & rounded
        weights = take_weights(self.weights, covered) if len(self.weights) else None
        counts = np.bincount(self.backend.data.labels[covered], weights, len(self.backend.class_counts))
        counts = counts / self.weight_per_observation
        description_bits = sum(refinement.description_bits for refinement in refinements)
        precision = estimate_precision(counts[self.target], counts.sum(), description_bits)
        probabilities = apply_laplace_smoothing(counts[None])[0]
        probabilities *= (1 - precision) / (1 - probabilities[self.target])
        probabilities[self.target] = precision
        return Rule(
            number=0,
            conditions=tuple(map(self._decode_global_cuts, merged.values())),
            counts=counts,
            probabilities=probabilities,
            decision=self.target,
            schema=self.backend.schema,
        )

    def _decode_global_cuts(self, condition: Condition) -> Condition:
        """Convert bounds on interval indices to cut points, and group representatives to their groups' categories."""
        if (cuts := self.backend.rows.global_cuts.get(condition.column)) is None:
            return condition
        if (column := self.columns[condition.column]).is_categorical:
            codes = np.flatnonzero(condition.match_values(cuts, column))
            return condition._replace(category_mask=pack_category_mask(codes))
        low, high = (None if bound is None else float(cuts[int(bound)]) for bound in (condition.low, condition.high))
        return condition._replace(low=low, high=high)

    def _round_threshold(self, condition: Condition, other_conditions: tuple[Condition, ...]) -> Condition:
        """Move a threshold from its bin edge to a short decimal between the nearest covered and excluded values."""
        threshold = condition.high if condition.low is None else condition.low
        if threshold is None:
            return condition
        values = self._get_values(condition.column).take(self._select_rows(other_conditions))
        below, above = values[values <= threshold], values[values > threshold]
        if not len(below) or not len(above):  # The condition only separates missing from non-missing values.
            matches_numbers = len(below if condition.low is None else above) > 0
            return condition._replace(low=None, high=None, category_mask=int(matches_numbers))
        is_discretized = condition.column in self.backend.rows.global_cuts
        style = get_threshold_style(
            ColumnType.INTEGER if is_discretized else self.columns[condition.column].column_type
        )
        threshold = float(choose_thresholds(below.max(keepdims=True), above.min(keepdims=True), style)[0])
        return condition._replace(high=threshold) if condition.low is None else condition._replace(low=threshold)


def _compute_rule_score(candidate: _RuleCandidate) -> float:
    return candidate.score * (1 - CONDITION_DISCOUNT) ** len(candidate.refinements)

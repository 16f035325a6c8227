"""The fitted bins of one column, and the procedure that fits them."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from treelearn.data.categories import CategoryGroups, compute_group_indices, to_category_groups
from treelearn.data.schema import Category, Column, ColumnType, Schema
from treelearn.discretizers import MDLP, Entropy, EqualFrequency
from treelearn.discretizers.columns import are_multiples, find_cuts, has_float32_rounding
from treelearn.discretizers.constraints import (
    TREND_SIGNS,
    BinConstraints,
    compute_woe_and_iv,
    select_constrained_cuts,
    to_one_vs_rest,
)
from treelearn.discretizers.equal import BinCountMethod
from treelearn.discretizers.method import Cuts, DiscretizationMethod
from treelearn.discretizers.registry import decode_cut, is_category_grouping, resolve_method
from treelearn.histogram import information
from treelearn.histogram.bin_lookup import compute_interval_codes
from treelearn.histogram.category_ordering import order_categories
from treelearn.histogram.contingency_table import ContingencyTable
from treelearn.histogram.sorting import allocate_sort_buffers
from treelearn.model.conditions import Condition
from treelearn.model.formatting import format_bound, format_number, format_value, shorten_float32

N_ENTROPY_PREBINS = 40
N_QUANTILE_PREBINS = 60
OPPOSITE_TRENDS: dict[str | int | None, str] = {"peak": "valley", "valley": "peak"}
OPPOSITE_TRENDS |= {name: "decreasing" if sign > 0 else "increasing" for name, sign in TREND_SIGNS.items()}
MIN_TREND_CONFLICT_BITS = 10.0  # Exceeds the total gain of the best few cuts on a feature that is pure noise.
MIN_CATEGORY_ROWS = 5  # Rarer categories are pooled, because their class rates are dominated by sampling noise.


@dataclass(frozen=True, eq=False)
class ColumnBins:
    """The bins of a column. Codes run through the intervals or category groups, special values, and missing values."""

    column: Column
    cuts: np.ndarray  # Empty for a categorical column.
    category_bins: np.ndarray  # The bin code of each category.
    special_values: np.ndarray  # Encoded values that each have a separate bin.
    counts: np.ndarray  # Shape (n_bins, n_classes).
    event_class: int | None = None  # The index of the class for which the weight of evidence is computed.
    has_integer_labels: bool = False  # Label intervals as integer ranges, such as "13 to 24".
    means: np.ndarray | None = None  # The encoded mean of each interval, if fitted for output="mean".
    note: str | None = None  # Issued as a warning after fitting; not saved.

    @property
    def n_regular_bins(self) -> int:
        """The number of intervals or category groups."""
        return len(self.counts) - len(self.special_values) - 1

    @property
    def decoded_cuts(self) -> np.ndarray | pd.DatetimeIndex:
        """The cuts, decoded to numbers or dates."""
        return self.decode_values(self.cuts)

    def decode_values(self, values: np.ndarray) -> np.ndarray | pd.DatetimeIndex:
        """Decode ``values`` of a numeric column to numbers or dates. A date that is not finite becomes NaT."""
        if self.column.column_type is not ColumnType.DATE:
            return np.array(list(map(shorten_float32, values.tolist())))
        naive = pd.DatetimeIndex(np.where(np.isfinite(values), np.floor(values), np.nan).astype("datetime64[us]"))
        return naive.tz_localize("UTC").tz_convert(self.column.timezone) if self.column.timezone else naive

    @cached_property
    def category_groups(self) -> list[list[int]]:
        """The category codes of each group."""
        groups: list[list[int]] = [[] for _ in self.counts]
        for category_code, bin_code in enumerate(self.category_bins.tolist()):
            groups[bin_code].append(category_code)
        return groups[: self.n_regular_bins]

    @cached_property
    def labels(self) -> list[str]:
        """The label of each bin."""
        return self.format_labels(use_brackets=True)

    def format_labels(self, use_brackets: bool) -> list[str]:
        """Format the label of each bin. ``use_brackets`` is passed to `format_interval_labels`."""
        if self.column.is_categorical:
            labels = [", ".join(format_value(code, self.column) for code in codes) for codes in self.category_groups]
        else:
            labels = format_interval_labels(self.cuts, self.column, use_brackets)
        special_labels = [format_value(value, self.column) for value in self.special_values.tolist()]
        if self.has_integer_labels:
            labels = [
                range_label if range_label and range_label not in special_labels else interval_label
                for range_label, interval_label in zip(_format_integer_ranges(self.cuts), labels, strict=True)
            ]
        return [*labels, *special_labels, "missing"]

    @cached_property
    def woe_and_iv(self) -> tuple[np.ndarray, np.ndarray]:
        """The weight of evidence and the information value of each bin."""
        counts = to_one_vs_rest(self.counts, self.event_class)
        return compute_woe_and_iv(counts, counts.sum(axis=0))

    def get_special_matches(self) -> dict[float, int]:
        """Return the bin code of each encoded value that matches a special value, as a float64 or as a float32."""
        return {
            value: code
            for code, special_value in enumerate(self.special_values.tolist(), self.n_regular_bins)
            for value in _find_float_representations(special_value)
        }

    def build_output_table(self, output: str) -> np.ndarray:
        """Return the outputs by bin code, of shape (n_bins + 1, n_outputs). Unseen categories use the last row."""
        n_bins = len(self.counts)
        if output == "onehot":
            return np.eye(n_bins + 1, n_bins, dtype=np.int8)
        if output == "woe":
            return np.append(self.woe_and_iv[0], 0.0)[:, None]
        codes = np.append(np.arange(n_bins), n_bins - 1)[:, None]
        return codes if output == "ordinal" else np.array(self.labels, object)[codes]

    def get_bin_means(self) -> np.ndarray:
        """Return the encoded mean of each bin, which is NaN for missing values."""
        if self.means is None:
            raise ValueError(f"Column {self.column.name!r} has no bin means. Fit again with output='mean'.")
        return np.concatenate([self.means, self.special_values, [np.nan]])

    def to_discretizer_spec(self) -> list[list[Category]] | list[str | float]:
        """Return category groups or cuts for a tree's ``discretizer`` parameter, which let it separate every bin."""
        if self.column.is_categorical:
            categories = self.column.categories
            groups = [*self.category_groups, *([int(code)] for code in self.special_values)]
            return [[categories[code] for code in group] for group in groups] if groups else [list(categories)]
        cuts = self.cuts
        for values in map(_find_float_representations, self.special_values.tolist()):
            # One interval contains every representation, so that no split separates them.
            lowest, highest = (Condition.from_value(0, value, self.column) for value in (values[0], values[-1]))
            is_outside = (cuts < values[0]) | (cuts >= values[-1])
            cuts = np.union1d(cuts[is_outside], np.array([lowest.low, highest.high], np.float64))
        return [
            decode_cut(cut, self.column) if self.column.column_type is ColumnType.DATE else cut
            for cut in cuts[np.isfinite(cuts)].tolist()
        ]

    def assign_bins(self, values: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Write the bin code of each encoded value to ``out``. Unseen categories get the code for missing values."""
        missing_code = len(self.counts) - 1
        if self.column.is_categorical:
            out[:] = np.append(self.category_bins, missing_code).take(np.nan_to_num(values, nan=-1).astype(np.intp))
        else:
            compute_interval_codes(values, self.cuts, missing_code, out)
        for value, code in self.get_special_matches().items():
            out[values == np.float64(value)] = code  # A Python float would be rounded to the dtype of ``values``.
        return out

    def get_unseen_mask(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the ``values`` whose category had no training rows. It is empty for a numeric column."""
        if not self.column.is_categorical:
            return np.empty(0, np.bool_)
        is_unseen = np.append(self.category_bins == len(self.counts) - 1, True)
        is_unseen[self.special_values.astype(np.intp)] = False
        return is_unseen.take(np.nan_to_num(values, nan=-1).astype(np.intp)) & (values == values)


def format_interval_labels(cuts: np.ndarray, column: Column, use_brackets: bool = True) -> list[str]:
    """Format the intervals between ``cuts``, as in "(1.5, 2.4]" or, without brackets, "over 1.5 to 2.4"."""
    # Each edge is (whether it belongs to the interval above it, its text).
    edges = [(False, "-inf"), *(format_bound(cut, column) for cut in cuts.tolist()), (True, "inf")]
    labels = []
    for (includes_low, low), (excludes_high, high) in pairwise(edges):
        if use_brackets:
            labels.append(f"{'[' if includes_low else '('}{low}, {high}{')' if excludes_high else ']'}")
        elif not len(cuts):
            labels.append("not missing")
        elif low == "-inf":
            labels.append(f"under {high}" if excludes_high else f"{high} or less")
        elif high == "inf":
            labels.append(f"{low} or more" if includes_low else f"over {low}")
        else:
            labels.append(f"{'' if includes_low else 'over '}{low} to {'under ' if excludes_high else ''}{high}")
    return labels


def _format_integer_ranges(cuts: np.ndarray) -> list[str]:
    """Format each interval as the range of integers that it contains, or as "" if it contains none."""
    maximums = np.floor(cuts).tolist()
    if not maximums or max(map(abs, maximums)) >= 2**53:
        return [""] * (len(maximums) + 1)
    labels = [f"{format_number(maximums[0])} or less"]
    for previous, maximum in pairwise(maximums):
        if maximum > previous + 1:
            labels.append(f"{format_number(previous + 1)} to {format_number(maximum)}")
        else:
            labels.append("" if maximum == previous else format_number(maximum))
    return [*labels, f"{format_number(maximums[-1] + 1)} or more"]


@dataclass(frozen=True)
class PreBinning(DiscretizationMethod):
    """Fine entropy and quantile cuts, as the candidates for `select_constrained_cuts`."""

    min_rows: float

    def __call__(self, values: ArrayLike, counts: ArrayLike) -> np.ndarray:
        entropy_cuts = Entropy(N_ENTROPY_PREBINS, min_rows=self.min_rows)(values, counts)
        return np.union1d(entropy_cuts, EqualFrequency(N_QUANTILE_PREBINS)(values, counts))


def fit_bins(
    full_table: ContingencyTable,
    schema: Schema,
    column_index: int,
    spec: object,
    constraints: BinConstraints,
    special_values: np.ndarray,
    event_class: int | None,
    keep_midpoints: bool,
    include_means: bool,
    sampling_unit: float,
) -> ColumnBins:
    """Fit the intervals of a numeric column, or the groups of a categorical one. ``spec`` is the column's method."""
    column = schema.columns[column_index]
    if include_means and not column.is_numeric:
        raise ValueError(
            f"output='mean' requires numeric columns, but {column.name!r} is categorical. Do not group it."
        )
    table = full_table
    special_masks = []
    if len(special_values):
        special_values = _normalize_special_values(special_values, table.values)
        special_masks = [np.isin(table.values, _find_float_representations(value)) for value in special_values.tolist()]
        is_regular = ~np.any(special_masks, axis=0)
        table = ContingencyTable(table.values[is_regular], table.counts[is_regular], table.missing_counts)
    # The class counts of the bins that follow the regular ones: each special value, then missing values.
    extra_counts = [full_table.counts[mask].sum(axis=0) for mask in special_masks]
    extra_counts.append(table.missing_counts)
    if is_category_grouping(spec):
        category_bins, counts = _count_fixed_groups(to_category_groups(spec), table, column, special_values)
        return ColumnBins(
            column=column,
            cuts=np.empty(0),
            category_bins=category_bins,
            special_values=special_values,
            counts=np.vstack([counts, *extra_counts]),
            event_class=event_class,
        )

    method = _select_method(
        spec, (full_table.counts.sum() + table.missing_counts.sum()) / sampling_unit, column, constraints
    )
    if column.is_categorical:  # Categories are replaced by their ranks, which are then discretized like numbers.
        codes = table.values.astype(np.int64)
        is_ordered = column.column_type is ColumnType.ORDERED
        ranks = (
            np.arange(len(codes))
            if is_ordered
            else _rank_categories(to_one_vs_rest(table.counts, event_class) / sampling_unit)
        )
        rank_counts = np.zeros((ranks.max(initial=-1) + 1, len(table.missing_counts)))
        np.add.at(rank_counts, ranks, table.counts)
        table = ContingencyTable(np.arange(float(len(rank_counts))), rank_counts, table.missing_counts)
    cuts = find_cuts(method, table, schema, column_index, keep_midpoints=keep_midpoints, sampling_unit=sampling_unit)
    counts = table.sum_intervals(cuts)

    note = None
    has_too_many_bins = len(cuts) >= (constraints.max_bins or np.inf)
    is_constrained = constraints.min_fraction or constraints.monotonic or has_too_many_bins
    if len(cuts) and (is_constrained or isinstance(method, PreBinning)) and not isinstance(method, Cuts):
        excluded_counts = to_one_vs_rest(np.sum(extra_counts, axis=0), event_class)
        prebins = ContingencyTable(np.arange(len(counts)), to_one_vs_rest(counts, event_class), excluded_counts)
        selected = select_constrained_cuts(prebins.counts, prebins.counts.sum(axis=0) + excluded_counts, constraints)
        prebins = ContingencyTable(prebins.values, prebins.counts / sampling_unit, excluded_counts / sampling_unit)
        note = _describe_trend_conflict(prebins, selected, constraints, schema.class_names[event_class or 0])
        cuts = cuts[selected]
        counts = table.sum_intervals(cuts)

    category_bins = np.empty(0, np.int64)
    if column.is_categorical:
        occupied_bins, bin_codes = np.unique(np.searchsorted(cuts, ranks), return_inverse=True)
        counts = counts[occupied_bins]
        cuts = np.empty(0)
        category_bins = np.full(len(column.categories), len(counts) + len(special_values))
        category_bins[codes] = bin_codes
    return ColumnBins(
        column=column,
        cuts=cuts,
        category_bins=category_bins,
        special_values=special_values,
        counts=np.vstack([counts, *extra_counts]),
        event_class=event_class,
        has_integer_labels=column.column_type in (ColumnType.NUMBER, ColumnType.INTEGER)
        and not keep_midpoints
        and are_multiples(table.values, 1.0),
        means=_compute_interval_means(table, cuts) if include_means else None,
        note=note,
    )


def _compute_interval_means(table: ContingencyTable, cuts: np.ndarray) -> np.ndarray:
    """Return the weighted mean of each interval's finite values or, if it has none, the mean of its finite edges."""
    is_finite = np.isfinite(table.values)
    values, weights = table.values[is_finite], table.counts[is_finite].sum(axis=1)
    codes = np.searchsorted(cuts, values)
    sizes = np.bincount(codes, weights, len(cuts) + 1)
    means = np.bincount(codes, values * (weights / sizes[codes]), len(sizes))
    edges = np.pad(cuts, 1, mode="edge") if len(cuts) else np.zeros(2)
    return np.where(sizes > 0, means, edges[:-1] / 2 + edges[1:] / 2)


def _find_float_representations(value: float) -> list[float]:
    """Return ``value`` and, in ascending order with it, the float64 and the float32 of the decimal that it stands for.

    A float32 that prints as another decimal, or that is an ordinary integer, is a different number and is omitted.
    """
    decimal = shorten_float32(value)
    with np.errstate(over="ignore"):
        rounded = np.float32(decimal)
    is_ordinary_integer = rounded.is_integer() and abs(rounded) < 2**53
    is_same_number = float(str(rounded)) == decimal and not is_ordinary_integer
    return sorted({value, decimal, float(rounded) if is_same_number else value})


def _normalize_special_values(special_values: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return distinct decimals. One with too many digits for float32 is rounded, if the column's ``values`` were."""
    special_values = np.array(list(map(shorten_float32, special_values.tolist())))
    has_float32_match = np.array([len(_find_float_representations(value)) > 1 for value in special_values.tolist()])
    may_round = (np.abs(special_values) < 2**23) & ~has_float32_match
    rounded = np.where(may_round, special_values.clip(-(2**23), 2**23).astype(np.float32), special_values)
    use_rounded = has_float32_rounding(values) | np.isin(rounded, values) & ~np.isin(special_values, values)
    return np.unique(np.where(use_rounded, rounded, special_values))


def _select_method(
    spec: object, n_observations: float, column: Column, constraints: BinConstraints
) -> DiscretizationMethod:
    """Resolve ``spec``. "auto" is pre-binning if the number or size of the bins is constrained, and otherwise MDLP.

    If ``spec`` is the name of a method with an ``n_bins`` parameter, that is set to ``constraints.max_bins``.
    """
    if not (isinstance(spec, str) and spec == "auto"):
        method = resolve_method(spec, column)
        if isinstance(spec, str) and isinstance(method, BinCountMethod) and constraints.max_bins:
            return dataclasses.replace(method, n_bins=constraints.max_bins)
        return method
    if constraints.max_bins or constraints.min_fraction:
        return PreBinning(min_rows=n_observations * constraints.min_fraction)
    return MDLP()


def _count_fixed_groups(
    groups: CategoryGroups, table: ContingencyTable, column: Column, special_values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each category's bin code, and each bin's class counts. Unlisted categories with rows form one more bin."""
    group_indices = compute_group_indices(groups, column)
    observed_codes = table.values.astype(np.int64)
    has_bin = group_indices < len(groups)
    has_bin[observed_codes] = True
    has_bin[special_values.astype(np.intp)] = False
    used_groups, bin_codes = np.unique(group_indices[has_bin], return_inverse=True)
    category_bins = np.full_like(group_indices, len(used_groups) + len(special_values))
    category_bins[has_bin] = bin_codes
    counts = np.zeros((len(used_groups), len(table.missing_counts)))
    np.add.at(counts, category_bins[observed_codes], table.counts)
    return category_bins, counts


def _describe_trend_conflict(
    prebins: ContingencyTable, selected: np.ndarray, constraints: BinConstraints, event_name: str
) -> str | None:
    """Return a note if the opposite of the requested trend has much more information gain than ``selected``."""
    requested = constraints.monotonic
    if requested not in OPPOSITE_TRENDS:
        return None
    opposite = OPPOSITE_TRENDS[requested]
    class_totals = prebins.counts.sum(axis=0) + prebins.missing_counts
    opposite_cuts = select_constrained_cuts(prebins.counts, class_totals, constraints._replace(monotonic=opposite))
    gain, opposite_gain = (
        information.compute_information_gain(prebins.sum_intervals(cuts)) for cuts in (selected, opposite_cuts)
    )
    if opposite_gain < 1.5 * gain or (opposite_gain - gain) * prebins.counts.sum() < MIN_TREND_CONFLICT_BITS:
        return None
    return f"keeps {len(selected)} cut(s): the trend of {event_name!r} in it is {opposite!r}, not {requested!r}"


def _rank_categories(counts: np.ndarray) -> np.ndarray:
    """Rank categories so that adjacent ones have similar class distributions. All rare categories get one rank."""
    is_rare = counts.sum(axis=1) < MIN_CATEGORY_ROWS
    if is_rare.all():
        is_rare[:] = False
    pooled = np.vstack([counts[~is_rare], counts[is_rare].sum(axis=0)])[: (~is_rare).sum() + is_rare.any()]
    sorter = allocate_sort_buffers(len(pooled))
    order_categories(pooled, pooled.sum(axis=0), np.empty(counts.shape[1]), sorter)
    return np.argsort(sorter.items)[np.where(is_rare, len(pooled) - 1, (~is_rare).cumsum() - 1)]

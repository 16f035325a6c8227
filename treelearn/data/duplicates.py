"""Analysis of duplicate rows, which are either copies of one observation or independent observations.

A copy adds no evidence, and must be in the same fold as its original. In a frequency table, or a table of a few
categorical columns, each duplicate is an independent observation. An integer sample weight is equivalent to that
number of duplicates, unless it is a sampling weight. A "pattern" is a unique combination of feature values, regardless
of the label.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from treelearn.data.feature_matrix import read_block
from treelearn.data.schema import ColumnType
from treelearn.data.weights import MAX_SMALL_INTEGER_WEIGHT, are_integer_weights
from treelearn.runtime.jit import jit_no_alloc
from treelearn.runtime.threads import SINGLE_THREAD_POOL, ThreadPool

if TYPE_CHECKING:
    from treelearn.data.dataset import Dataset

SAMPLE_ROWS = 16_384

MIN_DUPLICATE_FRACTION = 0.1  # Below this fraction of duplicates, treating them as copies loses little information.
# A pattern with at least this count and this fraction of the rows is a frequent pattern, such as an unused account.
# More than MAX_FREQUENT_PATTERNS of them among otherwise infrequent patterns indicate oversampling.
MIN_FREQUENT_COUNT = 10
MIN_FREQUENT_FRACTION = 0.02
MAX_FREQUENT_PATTERNS = 3
# Copies always have equal labels. Duplicates are independent if their label disagreement rate exceeds this
# fraction of the rate between two random rows.
MIN_DISAGREEMENT_RATIO = 0.3
# They are also independent if a model of independent columns leaves less than this fraction of them unexplained.
MAX_UNEXPLAINED_FRACTION = 0.1
# With this many single-class patterns and this many multiclass patterns, a minimum count above 1 shows that each
# observation was replicated.
MIN_REPLICATION_PATTERNS = 20
# With this many multiclass patterns, so does a common divisor of all counts: 16 random counts are all even with
# probability 2 ** -16.
MIN_DIVISOR_PATTERNS = 8
MAX_LOOKUP_COLUMNS = 3
MAX_COUNT_UNIT_WEIGHT = 2  # Large integer weights are counts if at most this weight is one independent observation.

_LABEL_BITS = np.uint64(11)
_BUCKET_SHIFT = np.uint64(52)
_N_BUCKETS = 4096
_BLOCK_ROWS = 128


class UniqueRows(NamedTuple):
    """Unique (pattern, label) pairs, sorted by hash and therefore independent of the row order of the table."""

    rows: np.ndarray  # The index of one representative row of each pair.
    keys: np.ndarray  # The hash of the pattern, with the label in the lowest `_LABEL_BITS` bits.
    weight_moments: np.ndarray  # Shape (3, n_pairs): the row count, the sum of weights and the sum of squared weights.

    @property
    def weights(self) -> np.ndarray:
        """The total weight of each pair."""
        return self.weight_moments[1]

    @property
    def pattern_start_mask(self) -> np.ndarray:
        """A mask of the first entry of each pattern."""
        return _find_run_starts(self.keys >> _LABEL_BITS)


class BucketTotals(NamedTuple):
    """Totals over all rows, bucketed by the high bits of the row hash. They are additive across partitions."""

    row_counts: np.ndarray
    weights: np.ndarray
    n_fractional_partitions: int  # The number of partitions that have a non-integer weight.
    n_large_weight_partitions: int  # The number that have a weight above `MAX_SMALL_INTEGER_WEIGHT`.


class DuplicateAnalysis(NamedTuple):
    """How the duplicate rows and the sample weights of a table translate into independent observations."""

    are_independent: bool = False  # Duplicates are independent observations rather than copies.
    weight_per_observation: float = 1.0  # The sample weight that is equivalent to one independent observation.
    has_frequency_weights: bool = True  # A weight was analyzed as that number of duplicates.
    weight_type: str = "auto"  # The type that confidence intervals assume; "auto" if there are no weights to classify.
    unweighted_row_count: int | None = None  # None if every weight is 1.
    is_frequent_bucket: np.ndarray = np.zeros(
        _N_BUCKETS, np.bool_
    )  # A mask of the hash buckets that have a frequent pattern.
    replication_factors: np.ndarray = np.zeros(
        1
    )  # Per class, the number of copies of one observation; 0 if it is unknown.
    # The largest weight of one observation, divided by `weight_per_observation`. Significance tests require
    # proportionally more evidence.
    variance_inflation: float = 1.0

    @property
    def sampling_unit(self) -> float:
        """The weight of one observation if the weights are sampling weights, and otherwise 1."""
        return self.weight_per_observation if self.weight_type == "sampling" else 1.0

    def count_observations(self, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the number of independent observations that each unique row represents, given its total weight."""
        unit_weights = (
            self.replication_factors.take(labels, mode="clip")
            if self.replication_factors.any()
            else self.weight_per_observation
        )
        return (weights / unit_weights).round().clip(1)

    def find_independent_rows(self, hashes: np.ndarray) -> np.ndarray:
        """Return a mask of the rows whose duplicates are independent observations."""
        if self.are_independent or not self.is_frequent_bucket.any():
            return np.full(len(hashes), self.are_independent)
        return self.is_frequent_bucket[hashes >> _BUCKET_SHIFT]


def hash_rows(dataset: Dataset, threads: ThreadPool = SINGLE_THREAD_POOL) -> np.ndarray:
    """Return a 64-bit hash of the group key and the feature values of each row, excluding identifier columns."""
    is_included = [column.column_type is not ColumnType.IDENTIFIER for column in dataset.schema.columns]
    hashes = dataset.groups.copy() if len(dataset.groups) else np.zeros(dataset.values.n_rows, np.uint64)
    return hash_values(dataset.values.addresses[is_included], hashes, threads)


def hash_values(addresses: np.ndarray, hashes: np.ndarray, threads: ThreadPool = SINGLE_THREAD_POOL) -> np.ndarray:
    """Mix each row's values in the columns at `addresses` into `hashes`, in place, and return `hashes`."""
    threads.map_ranges(
        lambda start, stop: _hash_row_range(addresses, start, stop, hashes, np.empty(_BLOCK_ROWS)), len(hashes)
    )
    return hashes


def mix_hash(keys: np.ndarray, salt: int = 0) -> np.ndarray:
    """Apply a bijective mixing function to 64-bit `keys`. Each `salt` gives a different bijection."""
    mixed = (keys ^ np.uint64(salt)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)


@jit_no_alloc
def _hash_row_range(addresses: np.ndarray, start: int, stop: int, hashes: np.ndarray, buffer: np.ndarray) -> None:
    shift = np.uint64(32)
    multiplier = np.uint64(0x9E3779B97F4A7C15)
    for block_start in range(start, stop, _BLOCK_ROWS):
        block_hashes = hashes[block_start : min(block_start + _BLOCK_ROWS, stop)]
        for column in range(len(addresses)):
            read_block(addresses, column, block_start, len(block_hashes), buffer)
            for i in range(len(block_hashes)):
                value = buffer[i] + 0.0  # Adding 0.0 gives -0.0 and 0.0 the same bit pattern.
                bits = np.float64(value).view(np.uint64) if value == value else multiplier
                mixed = (block_hashes[i] ^ bits ^ (bits >> shift)) * multiplier + multiplier
                block_hashes[i] = mixed ^ (mixed >> shift)
        for i in range(len(block_hashes)):
            block_hashes[i] *= multiplier


def aggregate_duplicates(dataset: Dataset, hashes: np.ndarray, rows: np.ndarray) -> UniqueRows:
    """Aggregate the given `rows` into unique (pattern, label) pairs."""
    weights = dataset.weights[rows] if len(dataset.weights) else np.ones(len(rows))
    keys = hashes[rows] >> _LABEL_BITS << _LABEL_BITS | dataset.labels[rows]
    return merge_equal_keys(UniqueRows(rows, keys, np.array([np.ones(len(rows)), weights, weights**2])))


def merge_equal_keys(entries: UniqueRows) -> UniqueRows:
    """Sort `entries` by key, and sum the entries that have equal keys."""
    order = np.argsort(entries.keys)
    keys = entries.keys[order]
    moments = entries.weight_moments.take(order, axis=1)
    starts = np.flatnonzero(_find_run_starts(keys))
    if len(starts) < len(keys):
        order, keys = order[starts], keys[starts]
        moments = np.add.reduceat(moments, starts, axis=1)
    return UniqueRows(entries.rows[order], keys, moments)


def sample_unique_rows(dataset: Dataset, hashes: np.ndarray) -> UniqueRows:
    """Return the `SAMPLE_ROWS` patterns with the lowest hashes, each aggregated over all of its duplicates."""
    fraction = 1.1 * SAMPLE_ROWS / max(len(hashes), 1)
    while fraction < 1:
        sample = aggregate_duplicates(dataset, hashes, np.flatnonzero(hashes < np.uint64(int(fraction * 2**53) << 11)))
        n_patterns = np.count_nonzero(sample.pattern_start_mask)
        if n_patterns >= SAMPLE_ROWS:
            return truncate_sample(sample)
        fraction *= 1.1 * SAMPLE_ROWS / max(int(n_patterns), 1)
    return truncate_sample(aggregate_duplicates(dataset, hashes, np.arange(len(hashes))))


def truncate_sample(sample: UniqueRows) -> UniqueRows:
    """Keep the first `SAMPLE_ROWS` patterns of `sample`."""
    starts = np.flatnonzero(sample.pattern_start_mask)
    stop = starts[SAMPLE_ROWS] if len(starts) > SAMPLE_ROWS else None
    return UniqueRows(sample.rows[:stop], sample.keys[:stop], sample.weight_moments[:, :stop])


def compute_bucket_totals(dataset: Dataset, hashes: np.ndarray) -> BucketTotals:
    """Sum the row counts and weights of a table or partition by hash bucket."""
    buckets = (hashes >> _BUCKET_SHIFT).view(np.int64)
    row_counts = np.bincount(buckets, minlength=_N_BUCKETS)
    weights = np.bincount(buckets, dataset.weights, _N_BUCKETS) if len(dataset.weights) else row_counts
    return BucketTotals(
        row_counts=row_counts,
        weights=weights,
        n_fractional_partitions=int(not are_integer_weights(dataset.weights)),
        n_large_weight_partitions=int(dataset.weights.max(initial=0) > MAX_SMALL_INTEGER_WEIGHT),
    )


def analyze_duplicates(dataset: Dataset, sample: UniqueRows, totals: BucketTotals) -> DuplicateAnalysis:
    """Infer from a `sample` of unique rows how they count as observations, and resolve `dataset.weight_type`."""
    weight_type = dataset.weight_type
    has_weights = bool(totals.n_fractional_partitions or (totals.weights != totals.row_counts).any())
    frequent_weight = MIN_FREQUENT_FRACTION * totals.weights.sum() + MIN_FREQUENT_COUNT
    if (sample.weights == 1).all() and totals.weights.max() < frequent_weight:
        analysis = DuplicateAnalysis()
    elif weight_type == "frequency":
        analysis = DuplicateAnalysis(are_independent=True)
    elif weight_type == "sampling":
        analysis = _classify_duplicates(dataset, sample, totals, weights_are_counts=not has_weights)
    elif not totals.n_fractional_partitions:
        are_counts = not (totals.n_large_weight_partitions and _has_one_row_per_observation(sample))
        analysis = _classify_duplicates(dataset, sample, totals, weights_are_counts=are_counts)
    elif (sample.weight_moments[0] == 1).all() and _has_label_disagreement(
        sample.pattern_start_mask.cumsum() - 1, dataset.labels[sample.rows], sample.weights.round().clip(1)
    ):
        analysis = DuplicateAnalysis(are_independent=True)  # A frequency table of estimated, non-integer counts.
    else:
        analysis = _classify_duplicates(dataset, sample, totals, weights_are_counts=False)
    if has_weights and weight_type == "auto":
        is_frequency = analysis.has_frequency_weights and (
            analysis.are_independent
            or not totals.n_large_weight_partitions
            or analysis.weight_per_observation <= MAX_COUNT_UNIT_WEIGHT
        )
        weight_type = "frequency" if is_frequency else "sampling"
    row_count = int(totals.row_counts.sum()) if has_weights else None
    return analysis._replace(weight_type=weight_type, unweighted_row_count=row_count)


def _has_one_row_per_observation(sample: UniqueRows) -> bool:
    """Return whether rows repeat as the respondents of a survey do, and not as the lines of a frequency table.

    A frequency table lists each (pattern, label) pair once or, if a column is omitted, once per level of that column.
    """
    row_counts = sample.weight_moments[0]
    has_duplicates = len(row_counts) <= (1 - MIN_DUPLICATE_FRACTION) * row_counts.sum()
    return bool(has_duplicates and np.mean(row_counts == row_counts.max()) < 0.5)


def _classify_duplicates(
    dataset: Dataset, sample: UniqueRows, totals: BucketTotals, weights_are_counts: bool
) -> DuplicateAnalysis:
    """Classify duplicates as independent or as copies. If `weights_are_counts`, weights are counted as duplicates."""
    labels = dataset.labels[sample.rows]
    patterns = sample.pattern_start_mask.cumsum() - 1  # The pattern index of each entry.
    counts = sample.weights if weights_are_counts else sample.weight_moments[0]
    bucket_counts = totals.weights if weights_are_counts else totals.row_counts
    is_frequent_bucket = bucket_counts >= max(MIN_FREQUENT_COUNT, MIN_FREQUENT_FRACTION * bucket_counts.sum())
    is_mostly_frequent = is_frequent_bucket[sample.keys >> _BUCKET_SHIFT].mean() >= 0.5
    is_frequent_bucket &= is_frequent_bucket.sum() <= MAX_FREQUENT_PATTERNS and not is_mostly_frequent
    is_infrequent = ~is_frequent_bucket[sample.keys >> _BUCKET_SHIFT]

    # The counts of a frequency table are often rounded, so a common divisor of large weights shows no replication.
    use_divisor = not (weights_are_counts and totals.n_large_weight_partitions)
    factors = _estimate_replication_factors(patterns, labels, counts, use_divisor)
    observations = counts / factors[labels]
    labels_disagree = _has_label_disagreement(
        patterns[is_infrequent], labels[is_infrequent], observations[is_infrequent].round()
    )
    is_dense = observations.sum() >= MIN_FREQUENT_COUNT * (patterns[-1] + 1)
    n_observations = bucket_counts.sum() * observations.sum() / counts.sum()
    if (
        # If the counts are not multiples of the replication factors, they are survey weights.
        np.mean(observations % 1 == 0) > 1 - MIN_DUPLICATE_FRACTION
        and is_infrequent.sum() < (1 - MIN_DUPLICATE_FRACTION) * observations[is_infrequent].sum()
        and (
            (is_dense and (labels_disagree or _is_lookup_table(dataset, sample, is_mostly_frequent)))
            or _is_explained_by_independence(dataset, sample, observations, is_infrequent, n_observations)
        )
    ):
        if weights_are_counts:
            unit_weight = np.average(factors[labels], weights=counts)
        else:
            # Rows with different weights are different observations, however regularly they repeat.
            is_single = counts == factors[labels]
            if not np.allclose(sample.weights[is_single] ** 2, (counts * sample.weight_moments[2])[is_single]):
                factors = np.ones_like(factors)
            unit_weight = sample.weight_moments[2] @ factors[labels] / sample.weights.sum()
        return DuplicateAnalysis(
            are_independent=True,
            weight_per_observation=_round_unit_weight(unit_weight),
            has_frequency_weights=weights_are_counts,
            is_frequent_bucket=is_frequent_bucket,
            replication_factors=factors,
        )
    weights = sample.weights[is_infrequent]
    unit_weight = _compute_kish_weight(weights, labels[is_infrequent])
    if weights_are_counts and labels_disagree:
        # Some duplicates are independent, so a set of duplicates represents more than one observation.
        unit_weight = min(unit_weight, 2 * factors.max() if (observations % 1 == 0).all() else 4 * factors.max())
    unit_weight = _round_unit_weight(unit_weight)
    return DuplicateAnalysis(
        are_independent=False,
        weight_per_observation=unit_weight,
        has_frequency_weights=weights_are_counts,
        is_frequent_bucket=is_frequent_bucket,
        variance_inflation=max(weights.max() / unit_weight, 1.0),
    )


def _round_unit_weight(weight: float) -> float:
    return float(f"{weight:.3g}") if weight > 1 + MIN_DUPLICATE_FRACTION else 1.0


def _find_run_starts(sorted_keys: np.ndarray) -> np.ndarray:
    is_start = np.ones(len(sorted_keys), np.bool_)
    is_start[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return is_start


def _estimate_replication_factors(
    patterns: np.ndarray, labels: np.ndarray, counts: np.ndarray, use_divisor: bool
) -> np.ndarray:
    """Return how often each observation of each class was replicated; 1 if there is too little evidence.

    In a sparse table, it is the minimum of `counts`. In a dense one, it is their common divisor, if `use_divisor`.
    """
    classes_per_pattern = np.bincount(patterns)
    n_patterns = len(classes_per_pattern)
    n_multiclass = np.count_nonzero(classes_per_pattern > 1)
    min_counts = np.full(labels.max() + 1, np.inf)
    if min(n_multiclass, n_patterns - n_multiclass) < MIN_REPLICATION_PATTERNS:
        divisor = np.gcd.reduce(counts.astype(np.int64)) if use_divisor and n_multiclass >= MIN_DIVISOR_PATTERNS else 1
        return np.full(len(min_counts), float(divisor))
    np.minimum.at(min_counts, labels, counts)
    # A class that occurs in nearly every pattern has no small counts even without replication.
    is_informative = np.minimum(np.bincount(labels), n_patterns - np.bincount(labels)) >= MIN_REPLICATION_PATTERNS / 2
    return np.where(is_informative, min_counts, min_counts.min())


def _is_lookup_table(dataset: Dataset, sample: UniqueRows, has_few_patterns: bool) -> bool:
    """Return whether patterns with consistent labels are categories, such as cities, and not measured individuals."""
    rows = sample.rows[sample.pattern_start_mask]
    column_indices = [
        j for j, column in enumerate(dataset.schema.columns) if column.column_type is not ColumnType.IDENTIFIER
    ]
    if not has_few_patterns and len(column_indices) > MAX_LOOKUP_COLUMNS:
        return False
    has_key = has_measurements = False
    for j in column_indices:
        values = dataset.values[j][rows]
        is_unique = len(np.unique(values)) == len(rows)
        has_key |= is_unique and dataset.schema.columns[j].is_categorical
        has_measurements |= is_unique and len(rows) > MIN_FREQUENT_COUNT and bool((values > np.floor(values)).any())
    return has_key or (has_few_patterns and not has_measurements)


def _has_label_disagreement(patterns: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the labels within a pattern differ often enough to indicate independent observations."""
    pattern_sizes = np.bincount(patterns, counts)
    agreeing_pairs = np.bincount(patterns, counts * (counts - 1))
    is_duplicated = pattern_sizes > 1
    if not is_duplicated.any():
        return False
    within_rate = 1 - (agreeing_pairs[is_duplicated] / (pattern_sizes * (pattern_sizes - 1))[is_duplicated]).mean()
    overall_rate = 1 - ((np.bincount(labels, counts) / counts.sum()) ** 2).sum()
    return bool(within_rate > MIN_DISAGREEMENT_RATIO * overall_rate + 1e-9)


def _is_explained_by_independence(
    dataset: Dataset, sample: UniqueRows, observations: np.ndarray, is_included: np.ndarray, n_observations: float
) -> bool:
    """Return whether `n_observations` rows with independent columns would have about the observed duplicate rate."""
    starts = np.flatnonzero(sample.pattern_start_mask)
    rows, is_included = sample.rows[starts], is_included[starts]
    pattern_sizes = np.add.reduceat(observations, starts)
    columns = [
        (dataset.values[j], column.is_categorical)
        for j, column in enumerate(dataset.schema.columns)
        if column.column_type is not ColumnType.IDENTIFIER
    ]
    if len(dataset.groups):
        columns.append((dataset.groups, True))
    expected_sizes = np.full(len(rows), n_observations)
    for column_values, is_categorical in columns:
        values = column_values[rows]
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        probabilities = np.bincount(codes, pattern_sizes)[codes] / pattern_sizes.sum()
        if not is_categorical:
            # A frequent integer code can recur at random; a measurement that only one pattern has cannot.
            is_frequent_integer = (values == np.floor(values)) & (pattern_sizes >= MIN_FREQUENT_COUNT)
            probabilities *= (np.bincount(codes)[codes] > 1) | is_frequent_integer
        expected_sizes *= probabilities
        if expected_sizes.max() < 0.01:
            return False
    expected_sizes = expected_sizes[is_included].clip(1e-9)
    pattern_sizes = pattern_sizes[is_included]
    expected_n_patterns = pattern_sizes @ (-np.expm1(-expected_sizes) / expected_sizes)
    duplicate_fraction = 1 - len(pattern_sizes) / pattern_sizes.sum()
    return bool(1 - len(pattern_sizes) / expected_n_patterns < MAX_UNEXPLAINED_FRACTION * duplicate_fraction)


def _compute_kish_weight(weights: np.ndarray, labels: np.ndarray) -> float:
    """Return the total weight divided by the effective sample size (Kish, 1965).

    If at least half of the weights are 1, the weights are capped at the 95th percentile of their class, so that a few
    large weights do not dominate the result.
    """
    if np.mean(weights == 1) >= 0.5:
        order = np.lexsort((weights, labels))
        class_sizes = np.bincount(labels)
        weights = np.minimum(weights, weights[order][(class_sizes.cumsum() - 1 - class_sizes // 20)[labels]])
    return float(weights @ weights / weights.sum())

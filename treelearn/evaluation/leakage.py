"""Detection of target leakage: a column, its missing values, or a few columns together almost determine the label."""

import functools
import math
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from treelearn.data.dataset import Dataset
from treelearn.data.feature_matrix import FeatureMatrix
from treelearn.data.schema import Column, ColumnType, format_values
from treelearn.data.weights import UNWEIGHTED
from treelearn.evaluation.ranking import discretize_columns
from treelearn.histogram.information import compute_entropy, compute_information_gain

# Fractions of the target's entropy that must be explained.
MIN_COLUMN_FRACTION = 0.9
MIN_COMBINATION_FRACTION = 0.97  # Higher, because legitimate predictors often explain 90% together.
MIN_PARTIAL_FRACTION = 0.5  # With other evidence, such as values that are present for one class only.
MAX_CHANCE_FRACTION = 0.25  # The limit on the gain that a search is expected to find in noise.

MIN_PRESENT_PRECISION = 0.99  # The fraction of a column's values that one class must have, to be exclusive.
MIN_MISSING_CLASS_FRACTION = 0.05  # A rarer class often lacks measurements for a legitimate reason.
# Probabilities are calibrated for a column if its regression slope on them is near 1, and their means are its rates.
MIN_CALIBRATION_SLOPE = 0.7
MAX_CALIBRATION_SLOPE = 2.0  # A forest's probabilities are underconfident, most of all on its training rows.
MAX_RATE_ERROR = 0.05  # Relative to the rate, and in addition to two standard errors.
MIN_CALIBRATION_Z = 5.0
MIN_LEAKAGE_ROWS = 30
MIN_CLASS_ROWS = 10
LEAKAGE_SAMPLE_ROWS = 50_000
# Pairs of columns are screened on a small sample, and only the best few are measured on all sampled rows.
MAX_SCREENED_COLUMNS = 200
SCREENING_ROWS = 120
MEASURED_PAIRS = 3
OPERATIONS = {"difference": np.subtract, "sum": np.add, "ratio": np.divide}


class Leakage(NamedTuple):
    """Columns that almost determine the label, and a clause that states the evidence."""

    columns: list[str]
    evidence: str


def find_label_columns(dataset: Dataset, probabilities: np.ndarray) -> list[str]:
    """Return the columns that may hold true labels or model outputs, if the labels of `dataset` are predictions.

    Predictions have errors, so a column with one value per class is reported at a lower fraction of the entropy, or
    if the model's `probabilities`, of shape (n_rows, n_classes), are calibrated for it.
    """
    search = _LeakageSearch(dataset)
    return [
        name
        for index, name in enumerate(search.codes if search.has_enough_rows else ())
        if (score := search.score_column(name)) >= MIN_COLUMN_FRACTION
        or (score >= MIN_PARTIAL_FRACTION and pd.Series(search.sample.values[index]).nunique() == dataset.n_classes)
        or _is_calibrated(probabilities[search.rows], search.sample.values[index])
    ]


def _is_calibrated(probabilities: np.ndarray, values: np.ndarray) -> bool:
    """Return whether `probabilities` predict the rates of the encoded `values`, one per class, as for true labels.

    A model's input can be strongly associated with its output, but has the predicted rates only by coincidence.
    """
    codes, unique_values = pd.factorize(values)
    if len(unique_values) != probabilities.shape[1]:
        return False
    probabilities, indicators = probabilities[codes >= 0], np.eye(len(unique_values))[codes[codes >= 0]]
    means, variance = probabilities.mean(axis=0), probabilities.var(axis=0).sum()
    covariances = (probabilities - means).T @ indicators / len(indicators)
    classes, value_indices = linear_sum_assignment(covariances, maximize=True)
    covariance, rates = covariances[classes, value_indices].sum(), indicators.mean(axis=0)[value_indices]
    rate_variances = rates * (1 - rates)
    tolerances = MAX_RATE_ERROR * np.minimum(rates, 1 - rates) + 2 * np.sqrt(rate_variances / len(indicators))
    return bool(
        MIN_CALIBRATION_SLOPE * variance < covariance < MAX_CALIBRATION_SLOPE * variance
        and len(indicators) * covariance**2 >= MIN_CALIBRATION_Z**2 * variance * rate_variances.sum()
        and (np.abs(rates - means) <= tolerances).all()
    )


def format_leakage_notes(dataset: Dataset, X: pd.DataFrame, weights: pd.Series | None = None) -> list[str]:
    """Return one message for each suspected leak. `dataset` encodes the rows of `X` whose weight is not 0."""
    X = X if weights is None or weights.all() else X[weights.to_numpy() > 0]
    search = _LeakageSearch(dataset)
    return [
        f"Possible target leakage: {leakage.evidence}. If these values are not available at prediction time, "
        f"pass {format_column_options('--ignore', leakage.columns)}"
        for leakage in (search.find_all(X) if search.has_enough_rows else ())
    ]


def format_column_options(option: str, names: Iterable[str]) -> str:
    """Repeat a command-line `option` for each column name, quoted for a POSIX shell."""
    return " ".join(f"{option} {shlex.quote(name)}" for name in names)


class _LeakageSearch:
    """Contingency tables of binned columns and their combinations, on a sample of the rows.

    Sample weights are ignored: a leak holds for every row, and large weights would overstate the evidence.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.rows = np.random.default_rng(0).permutation(len(dataset.labels))[:LEAKAGE_SAMPLE_ROWS]
        self.sample = replace(dataset.take(self.rows), weights=UNWEIGHTED)
        self.labels = self.sample.labels.astype(np.intp)
        self.entropy = float(compute_entropy(self.sample.class_counts))
        self.has_enough_rows = len(self.rows) >= MIN_LEAKAGE_ROWS and self.entropy > 0
        self.codes = _encode_bins(self.sample)
        self.numeric_values = {
            column.name: self.sample.values[j] for j, column in enumerate(dataset.schema.columns) if column.is_numeric
        }
        self.target_entropy_text = f"the entropy of {dataset.schema.target!r}"

    @functools.cached_property
    def n_independent_rows(self) -> int:
        """The number of groups or distinct rows. A few bins can memorize the labels of a few repeated rows."""
        keys = self.sample.groups if len(self.sample.groups) else self.sample.get_row_hashes()
        return max(len(pd.unique(keys)) + int((keys == 0).sum()), MIN_LEAKAGE_ROWS)

    def count_classes(self, codes: np.ndarray) -> np.ndarray:
        """Return the contingency table of `codes` by class, without empty rows."""
        shape = int(codes.max()) + 1, self.sample.n_classes
        flat_indices = codes.astype(np.intp) * shape[1] + self.labels
        counts = np.bincount(flat_indices, minlength=shape[0] * shape[1]).reshape(shape)
        return counts[counts.any(axis=1)].astype(np.float64)

    def is_significant(self, counts: np.ndarray, search_bits: float) -> bool:
        """Return whether a table that took `search_bits` to select is too simple to have memorized the labels."""
        chance = _compute_null_gain(counts, self.n_independent_rows) + search_bits / self.n_independent_rows
        return chance <= MAX_CHANCE_FRACTION * self.entropy

    def score_column(self, name: str) -> float:
        """Return the fraction of the target's entropy that a column explains beyond chance; 0 if not significant."""
        counts = self.count_classes(self.codes[name])
        cut_bits = 0.0
        if name in self.numeric_values and (n_cuts := int(self.codes[name].max()) - 1) > 0:
            cut_bits = n_cuts * np.log2(len(pd.unique(self.numeric_values[name])) - 1)
        if not self.is_significant(counts, cut_bits):
            return 0.0
        return (compute_information_gain(counts) - _compute_null_gain(counts, len(self.rows))) / self.entropy

    def find_all(self, X: pd.DataFrame) -> Iterator[Leakage]:
        """Yield the leaks, simplest first. A column that is reported takes no part in later searches."""
        remaining = dict.fromkeys(self.codes)
        for index, name in enumerate(self.codes):
            if evidence := self.describe_missingness(name, self.get_missing_mask(index, X)) or self.describe_column(
                name
            ):
                del remaining[name]
                yield Leakage(columns=[name], evidence=evidence)
        for find_combination in (
            self.find_class_indicators,
            self.find_subclass_indicators,
            self.find_joint_values,
            self.find_arithmetic,
        ):
            if leakage := find_combination(list(remaining)):
                remaining = {name: None for name in remaining if name not in leakage.columns}
                yield leakage

    def get_missing_mask(self, index: int, X: pd.DataFrame) -> np.ndarray:
        """Return which sampled rows lack a value. An excluded column is not encoded, so it is read from `X`."""
        if self.sample.schema.columns[index].column_type is ColumnType.IDENTIFIER:
            return X.iloc[self.rows, index].isna().to_numpy()
        return np.isnan(self.sample.values[index])

    def describe_column(self, name: str) -> str | None:
        """Return the evidence that a column alone determines the label, or None."""
        if self.score_column(name) < MIN_COLUMN_FRACTION:
            return None
        fraction = compute_information_gain(self.count_classes(self.codes[name])) / self.entropy
        return f"{name!r} alone explains {fraction:.0%} of {self.target_entropy_text}"

    def describe_missingness(self, name: str, is_missing: np.ndarray) -> str | None:
        """Return the evidence that the presence of a value identifies one class, or None."""
        if len(counts := self.count_classes(is_missing)) < 2:
            return None
        present, totals = counts[0], counts.sum(axis=0)
        fractions = _compute_one_vs_rest_fractions(counts)
        index = int(present.argmax())
        is_exclusive = present[index] >= MIN_PRESENT_PRECISION * present.sum()
        if fractions[index] < (MIN_PARTIAL_FRACTION if is_exclusive else MIN_COLUMN_FRACTION):
            index = int(counts[1].argmax())
            if fractions[index] < MIN_COLUMN_FRACTION or totals[index] < MIN_MISSING_CLASS_FRACTION * totals.sum():
                return None
        other_fraction = (present.sum() - present[index]) / (totals.sum() - totals[index])
        return (
            f"{name!r} has a value in {present[index] / totals[index]:.0%} of the rows of class "
            f"{self.sample.schema.class_names[index]!r}, and in {other_fraction:.0%} of the other rows"
        )

    def measure_combination(self, names: list[str], codes: np.ndarray, noun: str, search_bits: float) -> Leakage | None:
        """Return a leak if the bin `codes` of a combination determine the label."""
        counts = self.count_classes(codes)
        if (fraction := compute_information_gain(counts) / self.entropy) < MIN_COMBINATION_FRACTION:
            return None
        if not self.is_significant(counts, search_bits):
            return None
        evidence = f"the {noun} of {format_values(names)} explains {fraction:.0%} of {self.target_entropy_text}"
        return Leakage(columns=names, evidence=evidence)

    def join_codes(self, names: Iterable[str]) -> np.ndarray:
        """Return one code for each combination of the columns' bins that occurs."""
        joint_codes = np.zeros(len(self.rows), np.intp)
        for name in names:
            joint_codes = pd.factorize(joint_codes * (int(self.codes[name].max()) + 1) + self.codes[name])[0]
        return joint_codes

    def find_class_indicators(self, names: list[str]) -> Leakage | None:
        """Find a one-hot encoding of the target: columns that each separate one class from the others."""
        tables = ((name, self.count_classes(self.codes[name])) for name in names)
        indicators = [
            name
            for name, counts in tables
            if len(counts) <= 3 and _compute_one_vs_rest_fractions(counts).max() >= MIN_COLUMN_FRACTION
        ]
        return self.measure_combination(indicators, self.join_codes(indicators), "combination", 0)

    def find_subclass_indicators(self, names: list[str]) -> Leakage | None:
        """Find a one-hot encoding of something that only one class has, such as the reason for a cancellation."""
        masks = {}
        for name in names:
            codes = self.codes[name]
            if 2 <= len(counts := self.count_classes(codes)) <= 3:
                sizes = counts.sum(axis=1)
                is_pure = (counts.max(axis=1) >= MIN_PRESENT_PRECISION * sizes) & (sizes >= MIN_CLASS_ROWS)
                if is_pure.any():
                    masks[name] = codes == np.unique(codes)[np.where(is_pure, sizes, np.inf).argmin()]
        indicators: list[str] = []
        joint_codes = np.zeros(len(self.rows), np.intp)
        for name in sorted(masks, key=lambda name: -masks[name].sum()):
            if not joint_codes[masks[name]].any():  # One-hot columns are mutually exclusive.
                indicators.append(name)
                joint_codes[masks[name]] = len(indicators)
        if len(indicators) < 2:
            return None
        search_bits = math.log2(math.comb(len(names), len(indicators)))
        ordered_names = [name for name in names if name in indicators]
        return self.measure_combination(ordered_names, joint_codes, "combination", search_bits)

    @functools.cached_property
    def screening_rows(self) -> np.ndarray:
        """A small sample in which the classes are as balanced as possible, in random order."""
        rank_in_class = pd.Series(self.labels).groupby(self.labels).cumcount().to_numpy()
        return np.sort(np.argsort(rank_in_class, kind="stable")[:SCREENING_ROWS])

    def find_joint_values(self, names: list[str]) -> Leakage | None:
        """Find two columns whose bins determine the label, as in a conjunction.

        Two rows that agree on both columns must then have the same label, which screens all pairs in two products.
        """
        if len(names := names[:MAX_SCREENED_COLUMNS]) < 2:
            return None
        first_rows, second_rows = self.screening_rows[np.array(np.triu_indices(len(self.screening_rows), 1))]
        is_equal = np.array([self.codes[name][first_rows] == self.codes[name][second_rows] for name in names], "f4")
        is_same_label = self.labels[first_rows] == self.labels[second_rows]
        matches, conflicts = (is_equal[:, mask] @ is_equal[:, mask].T for mask in (is_same_label, ~is_same_label))
        for pair in _select_best_pairs(names, (conflicts + 1) / (matches + 1)):
            if leakage := self.measure_combination(pair, self.join_codes(pair), "combination", _count_pair_bits(names)):
                return leakage
        return None

    def find_arithmetic(self, names: list[str]) -> Leakage | None:
        """Find two numeric columns whose difference, sum or ratio determines the label.

        Sorted by that value, the labels form few runs. Neither column alone needs to have any gain.
        """
        schema, columns = self.sample.schema, self.numeric_values
        if len(names := [name for name in names if name in columns][:MAX_SCREENED_COLUMNS]) < 2:
            return None
        values = np.array([columns[name][self.screening_rows] for name in names], np.float64)
        labels = self.labels[self.screening_rows]
        for noun, operation in OPERATIONS.items():
            with np.errstate(all="ignore"):
                run_counts = np.zeros((len(names), len(names)))
                for j in range(len(names)):
                    order = np.argsort(operation(values[j], values[j + 1 :]), kind="stable")
                    run_counts[j, j + 1 :] = np.count_nonzero(np.diff(labels[order]), axis=1)
                pairs = _select_best_pairs(names, run_counts)
                results = [operation(columns[first], columns[second], dtype=np.float64) for first, second in pairs]
            result_columns = tuple(Column(name=str(j), column_type=ColumnType.NUMBER) for j in range(len(pairs)))
            derived = replace(
                self.sample, schema=replace(schema, columns=result_columns), values=FeatureMatrix(results)
            )
            for pair, codes in zip(pairs, _encode_bins(derived).values(), strict=True):
                cut_bits = (int(codes.max()) - 1) * np.log2(self.n_independent_rows)
                if leakage := self.measure_combination(pair, codes, noun, _count_pair_bits(names) + cut_bits):
                    return leakage
        return None


def _encode_bins(dataset: Dataset) -> dict[str, np.ndarray]:
    """Return, by column name, each row's category or MDLP interval, starting at 1. A missing value is 0."""
    codes = {}
    for index, bins in enumerate(discretize_columns(dataset, "mdlp", None)):
        values = dataset.values[index]
        bin_indices = np.searchsorted(bins.cuts, values) if bins.column.is_numeric else values
        dtype = np.min_scalar_type(len(bins.counts))
        codes[bins.column.name] = np.where(np.isnan(values), 0, bin_indices + 1).astype(dtype)
    return codes


def _select_best_pairs(names: list[str], costs: np.ndarray) -> list[list[str]]:
    """Return the pairs of `names` with the lowest entries in the upper triangle of `costs`."""
    first, second = np.triu_indices(len(names), 1)
    return [
        [names[first[k]], names[second[k]]] for k in np.argsort(costs[first, second], kind="stable")[:MEASURED_PAIRS]
    ]


def _count_pair_bits(names: list[str]) -> float:
    """Return the description length of one pair of `names`."""
    return math.log2(math.comb(len(names), 2))


def _compute_null_gain(counts: np.ndarray, n_rows: int) -> float:
    """Return the expected gain of a table under independence, where 2 ln(2) * n_rows * gain is chi-squared."""
    return (len(counts) - 1) * (np.count_nonzero(counts.sum(axis=0)) - 1) / (np.log(4) * n_rows)


def _compute_one_vs_rest_fractions(counts: np.ndarray) -> np.ndarray:
    """Return, for each class, the fraction of the entropy of its indicator that the bins explain; 0 if it is tiny."""
    bin_sizes = counts.sum(axis=1)
    tables = np.stack([counts, bin_sizes[:, None] - counts], axis=-1)
    totals = tables.sum(axis=0)
    conditional_entropies = bin_sizes @ compute_entropy(tables) / bin_sizes.sum()
    is_large = totals.min(axis=1) >= MIN_CLASS_ROWS
    return np.where(is_large, 1 - conditional_entropies / np.where(is_large, compute_entropy(totals), 1), 0.0)

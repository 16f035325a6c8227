"""Detection of identifier columns: row IDs, unique strings, and group keys such as customer IDs."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from treelearn.data import text
from treelearn.data.dataset import Dataset
from treelearn.data.duplicates import (
    MIN_FREQUENT_COUNT,
    MIN_FREQUENT_FRACTION,
    aggregate_duplicates,
    analyze_duplicates,
    compute_bucket_totals,
    hash_rows,
)
from treelearn.data.encoding import encode_column, factorize_column
from treelearn.data.inference import (
    MIN_IDENTIFIER_VALUES,
    MIN_UNIQUE_FRACTION,
    UNIQUE_VALUES_NOTE,
    ColumnOverrides,
    exclude_column,
    infer_from_dtype,
    infer_from_values,
)
from treelearn.data.schema import Column, ColumnType
from treelearn.data.table_adapter import ColumnData
from treelearn.data.text_formats import TextFormat
from treelearn.data.value_counts import ValueCounts, count_values

HEAD_ROWS = 16_384  # This many leading rows can rule a column out as a key, which saves counting its values.
MIN_CONSECUTIVE_IDS = 3
MIN_NUMERIC_KEY_VALUES = 80  # For a numeric group key whose name does not indicate an identifier.
MAX_NUMERIC_KEY_CANDIDATES = 5
TARGET_SAMPLE_ROWS = 3000
MIN_SAMPLE_VALUES = 40
MAX_GROUP_SIZE = 100
MIN_GROUP_COUNT_RATIO = 5  # The minimum number of groups, as a multiple of the mean group size.
# The minimum mean within-group similarity of the other columns; lower if the column name indicates an identifier.
MIN_GROUP_SIMILARITY = 0.75
MIN_NAMED_GROUP_SIMILARITY = 0.4
# A product code or postal code also determines a few columns. A group key must therefore determine at least
# MIN_SIMILAR_COLUMNS + mean group size / ROWS_PER_SIMILAR_COLUMN columns.
MIN_SIMILAR_COLUMNS = 3
ROWS_PER_SIMILAR_COLUMN = 4
SIMILARITY_BATCH_COLUMNS = 64

MIN_MEAN_REPLICATES = 1.5
MIN_REPLICATE_SIMILARITY = 0.15  # Reached if the spread within units is about 60% of the spread between them.
REPLICATES_NOTE = "names replicates, which cross-validation keeps in one fold"

# The patterns match a whole name after `_normalize_name`, in English, German, Dutch, the Scandinavian languages,
# French, Spanish, Portuguese, Italian, Polish, Russian, Turkish, Chinese, Japanese and Korean.
_NUMBER = "(?:id|no|nr|nro|num|nbr|number|nummer|numero|numer|key|n°|#|номер|编号|編號|番号|번호)"
_ROW = (
    "(?:row|row ?names?|serial|obs|index|idx|unnamed 0|zeile|zeilen|lfd|laufende|rij|ligne|fila|linha|riga|lp|sira"
    "|no п/п|序号|序號|行号|連番|순번)"
)
_PERSON = (
    "(?:cust|customer|client|user|member|patient|person|subject|emp|employee|student|acct|account|respondent"
    "|kunden?|patienten|personal|mitglieds|klant|cliente|paciente|paziente|usuario|utente|utilisateur|klienta"
    "|клиента|musteri|客户|用户|顧客|会員|고객|회원)"
)
_RECORD = "(?:s|sl|sr|record|case|sample|order|invoice|ticket|transaction|policy|loan|passenger|bestell|rechnungs)"
_ROW_ID_PATTERN = re.compile(f"{_NUMBER}|{_ROW}(?: ?{_NUMBER})?|(?:s|sl|sr|record|id) ?{_NUMBER}|{_NUMBER} {_ROW}")
_COPY_SUFFIX = "(?: [xy]| ?[0-9])?"  # As pandas appends to the duplicate names of a join or a header.
_PERSON_ID_PATTERN = re.compile(
    f"(?:{_PERSON} ?{_NUMBER}|(?:id|numero|numer|nr|номер) ?(?:d[eio] )?{_PERSON}){_COPY_SUFFIX}"
)
_OTHER_ID_PATTERN = re.compile(
    f"(?:(?:.* )?(?:id|uid|uuid|guid|identifier|identifiant|identificador|идентификатор)(?: code| ref)?"
    f"|{_RECORD} ?{_NUMBER}|id {_RECORD}|sk id .*|row (?:idx|index)|level 0|objectid|hhid|pk|seqn|mrn){_COPY_SUFFIX}"
)
# A number or a letter, and possibly a file extension: "400_1", "S4-rep2", "P4 (1)", "400a", "img400_01.png".
_REPLICATE_SUFFIX = r"(?i:(?:[-_. ](?:r|rep)?[0-9]{1,3}| ?\([0-9]{1,3}\)|[-_. ]?[a-z])(?:\.[a-z]{3,4})?)$"


def _normalize_name(name: str) -> str:
    """Convert a camelCase or punctuated name to lowercase tokens separated by spaces, without Latin diacritics."""
    name = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)))
    name = re.sub(r" *\([A-Z]{3,}\)$", "", name)  # The acronym of a source system, as in "Customer ID (CRM)".
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\x00-\x7f])(?=ID)|[_.:-]", " ", name)
    return " ".join(name.lower().replace("ı", "i").split())


@functools.lru_cache(maxsize=4096)
def is_identifier_name(name: str) -> bool:
    """Return whether a whole column name, and not merely a part of it, indicates an identifier."""
    name = _normalize_name(name)
    return any(pattern.fullmatch(name) for pattern in (_ROW_ID_PATTERN, _PERSON_ID_PATTERN, _OTHER_ID_PATTERN))


def are_row_names(values: list[str], first_name: str) -> bool:
    """Return whether a file's first column looks like row names, to which the header's `first_name` does not belong."""
    is_counter = any(values == list(map(str, range(start, start + len(values)))) for start in (0, 1))
    is_text = len(set(values)) == len(values) and all(re.search(r"[^\W\d]", value) for value in values)
    return (is_counter or is_text) and not (is_identifier_name(first_name) or first_name.lower().endswith("name"))


def may_be_group_key(name: str, values: ColumnData, weights: np.ndarray, hints: TextFormat) -> bool:
    """Return False if a column's values alone, without the other columns, show that it is no group key."""
    column = infer_from_dtype(name, values, None)
    if column and (
        column.column_type is not ColumnType.NUMBER or not count_key_values(name, encode_column(values, column))
    ):
        return False
    counts = count_values(*factorize_column(values, name), weights, values.dtype)
    if has_replicate_names(counts):
        return True
    if not MIN_IDENTIFIER_VALUES <= counts.n_unique < counts.n_present:
        return False
    overrides = ColumnOverrides(allow_ambiguous_dates=True)
    column = column or infer_from_values(name, counts, None, overrides, is_excludable=True, hints=hints)
    if column.column_type is ColumnType.NUMBER:
        return has_integer_values(column, counts) and (is_identifier_name(name) or has_small_groups(counts.row_counts))
    return column.column_type is ColumnType.CATEGORY


def has_fractional_values(values: np.ndarray) -> bool:
    """Return whether a finite value is not an integer. The first few values usually decide."""
    if values.dtype.kind != "f":
        return False
    return any(value % 1 > 0 for value in values[:8].tolist()) or bool((values > np.floor(values)).any())


def count_key_values(name: str, values: np.ndarray) -> float:
    """Return the number of unique `values` of a numeric column, or 0 if it is no identifier or group key.

    The result is inf if `name` indicates an identifier, or if the rows after the first `HEAD_ROWS` must be counted.
    """
    head = values[:HEAD_ROWS]
    if has_fractional_values(head):
        return 0
    if is_identifier_name(name):
        return np.inf
    uniques, group_sizes = np.unique(head, return_counts=True)
    group_sizes = group_sizes[uniques == uniques]
    if len(head) == HEAD_ROWS:
        return np.inf if group_sizes.max(initial=0) <= MAX_GROUP_SIZE else 0
    return len(group_sizes) if has_small_groups(group_sizes) else 0


def has_integer_values(column: Column, counts: ValueCounts) -> bool:
    """Return whether all values of a numeric column are integers."""
    return counts.values.dtype.kind in "iu" or not has_fractional_values(
        encode_column(pd.Series(counts.values), column)
    )


def has_small_groups(sizes: np.ndarray) -> bool:
    """Return whether there are many group `sizes`, most are above 1, and none is above `MAX_GROUP_SIZE`."""
    has_repeats = 2 * np.count_nonzero(sizes > 1) > len(sizes)
    return len(sizes) >= MIN_NUMERIC_KEY_VALUES and bool(has_repeats and sizes.max() <= MAX_GROUP_SIZE)


def has_replicate_names(counts: ValueCounts) -> bool:
    """Return whether each row has a name such as "400_1": one of many units, and a suffix."""
    names = counts.values[counts.row_counts > 0]
    if names.inferred_type != "string" or len(names) < MIN_UNIQUE_FRACTION * counts.row_counts.sum():
        return False
    strings = pd.Series(names, dtype=text.STRING_DTYPE)
    if not text.is_all_matching(strings, f".+{_REPLICATE_SUFFIX}"):
        return False
    n_units = strip_replicate_numbers(strings).nunique()
    return n_units >= MIN_IDENTIFIER_VALUES and MIN_MEAN_REPLICATES <= len(strings) / n_units <= MAX_GROUP_SIZE


def are_near_copies(sample: Dataset) -> bool:
    """Return whether the rows of each group of `sample` are similar in most of the columns that vary within groups.

    Constant columns are no evidence, because a composite key such as store and day also determines a store's columns.
    """
    sorted_rows = np.lexsort((hash_rows(sample), sample.groups))
    groups = sample.groups[sorted_rows]
    pair_starts = np.flatnonzero((groups[1:] == groups[:-1]) & (groups[1:] > 0))
    if not len(pair_starts):
        return False
    similarities, is_varying = _compute_similarities(sample, range(len(sample.values)), sorted_rows, pair_starts)
    return bool(2 * np.sum(similarities[is_varying] >= MIN_REPLICATE_SIMILARITY) > is_varying.sum())


def strip_replicate_numbers(names: ColumnData) -> pd.Series:
    """Convert replicate names such as "400_1" to unit names such as "400"."""
    return pd.Series(names).astype(text.STRING_DTYPE).str.replace(_REPLICATE_SUFFIX, "", regex=True)


def compute_sample_fraction(n_unique: float, n_rows: int) -> float:
    """Return the fraction of a column's unique values to sample for `classify_candidate`."""
    return min(max(TARGET_SAMPLE_ROWS / n_rows, MIN_SAMPLE_VALUES / max(n_unique, 1)), 1)


def classify_candidate(
    sample: Dataset, column_index: int, n_unique: float, non_missing_weight: float
) -> tuple[Column, bool]:
    """Return a candidate column, marked as excluded if it is an identifier, and whether it is a group key.

    `sample` is from `sample_partition`. `n_unique` and `non_missing_weight` describe the full table.
    """
    column = sample.schema.columns[column_index]
    values = np.asarray(sample.values[column_index], np.float64)
    has_id_name = is_identifier_name(column.name)
    hashes = hash_rows(sample)
    unique_rows = aggregate_duplicates(sample, hashes, np.arange(len(values)))
    mean_multiplicity = unique_rows.weights.sum() / len(unique_rows.rows)
    duplicates = analyze_duplicates(sample, unique_rows, compute_bucket_totals(sample, hashes))
    has_independent_duplicates = (
        duplicates.are_independent
        and duplicates.has_frequency_weights
        and not (has_id_name and n_unique > 1 / MIN_FREQUENT_FRACTION and len(sample.values) > 1)
    )
    group_size = non_missing_weight / n_unique / (1 if has_independent_duplicates else mean_multiplicity)
    if column.is_categorical and group_size * MIN_UNIQUE_FRACTION <= 1:
        return exclude_column(column, UNIQUE_VALUES_NOTE), False

    sorted_rows = unique_rows.rows[np.argsort(values[unique_rows.rows], kind="stable")]
    pair_starts = np.flatnonzero(np.diff(values[sorted_rows]) == 0)
    is_nearly_unique = len(pair_starts) <= (1 - MIN_UNIQUE_FRACTION) * len(sorted_rows)
    if column.is_numeric and has_id_name and is_nearly_unique:
        is_frequency_table = has_independent_duplicates and mean_multiplicity > 2
        is_consecutive = np.ptp(values) <= 2 * n_unique
        if not is_frequency_table and n_unique >= (MIN_CONSECUTIVE_IDS if is_consecutive else MIN_IDENTIFIER_VALUES):
            return exclude_column(column, "is a row identifier"), False
    if not (
        group_size <= min(MAX_GROUP_SIZE, n_unique / MIN_GROUP_COUNT_RATIO)
        and n_unique >= MIN_IDENTIFIER_VALUES
        and len(pair_starts)
        and _is_group_key(sample, column_index, sorted_rows, pair_starts, group_size)
    ):
        return column, False
    note = "identifies groups of a few rows each, which cross-validation keeps in one fold"
    if has_id_name or column.is_categorical:
        return exclude_column(column, note), True
    # The numbers can be a measurement of each group, such as a customer's income, so the column remains a feature.
    return column._replace(note=note), True


def _is_group_key(
    sample: Dataset, column_index: int, sorted_rows: np.ndarray, pair_starts: np.ndarray, group_size: float
) -> bool:
    """Return whether rows with equal values in a column are similar in most other columns, as one customer's are.

    For each `i` in `pair_starts`, `sorted_rows[i]` and `sorted_rows[i + 1]` have equal values in the column.
    """
    columns = sample.schema.columns
    name = _normalize_name(columns[column_index].name)
    if _PERSON_ID_PATTERN.fullmatch(name) or (_ROW_ID_PATTERN.fullmatch(name) and group_size <= MIN_FREQUENT_COUNT):
        return True
    has_id_name = is_identifier_name(columns[column_index].name)
    other_indices = [j for j in range(len(columns)) if j != column_index]
    similarities = np.empty(0)
    for batch in itertools.batched(other_indices, SIMILARITY_BATCH_COLUMNS, strict=False):
        similarities = np.append(similarities, _compute_similarities(sample, batch, sorted_rows, pair_starts)[0])
        if not has_id_name and (1 - similarities).sum() > (1 - MIN_GROUP_SIMILARITY) * len(columns):
            return False  # The remaining columns cannot raise the mean to MIN_GROUP_SIMILARITY.
    if has_id_name:
        return len(similarities) > 1 and bool(similarities.mean() >= MIN_NAMED_GROUP_SIMILARITY)
    has_enough_columns = similarities.sum() >= MIN_SIMILAR_COLUMNS + group_size / ROWS_PER_SIMILAR_COLUMN
    return bool(has_enough_columns and similarities.mean() >= MIN_GROUP_SIMILARITY)


def _compute_similarities(
    sample: Dataset, column_indices: Sequence[int], sorted_rows: np.ndarray, pair_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each informative column's similarity within the pairs, from 0 to 1, and whether it differs in any pair."""
    columns = sample.schema.columns
    pair_starts = pair_starts[:: len(pair_starts) // 500 + 1]
    anchors = sorted_rows[pair_starts]
    # Each triplet is an anchor row, a row with the same value, and an unrelated row.
    triplets = np.array([anchors, sorted_rows[pair_starts + 1], np.roll(anchors, len(pair_starts) // 2)])
    indices = [j for j in column_indices if columns[j].column_type is not ColumnType.IDENTIFIER]
    values = np.array([sample.values[j][triplets] for j in indices], np.float64).reshape(-1, *triplets.shape)
    is_categorical = np.array([columns[j].is_categorical for j in indices], np.bool_)[:, None]
    within, between = (_compute_distances(values[:, 0], values[:, k], is_categorical) for k in (1, 2))
    # The distances must differ by a factor of 4, so that columns that are merely correlated do not count.
    n_nearer = (within < between / 4).sum(axis=1)
    n_farther = (between < within / 4).sum(axis=1)
    n_unequal = (within != between).sum(axis=1)
    similarities = ((n_nearer - n_farther)[n_unequal > 0] / n_unequal[n_unequal > 0]).clip(0)
    return similarities, within.any(axis=1)[n_unequal > 0]


def _compute_distances(left: np.ndarray, right: np.ndarray, is_categorical: np.ndarray) -> np.ndarray:
    """Return absolute differences: 0 if both values are missing, and inf if one is or if categories differ."""
    is_equal = (left == right) | (np.isnan(left) & np.isnan(right))
    with np.errstate(invalid="ignore", over="ignore"):
        differences = np.abs(left - right)
    return np.where(is_equal, 0, np.where(is_categorical | np.isnan(differences), np.inf, differences))

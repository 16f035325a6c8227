"""Removal of empty rows, recurring titles and headers, and footers from delimited text and worksheets."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treelearn.data.numbers import is_rounded_sum
from treelearn.io.batch_stream import normalize_name
from treelearn.io.header import TableLayout

TOTAL_LABELS = ("total", "totals", "grand total", "sum", "summe", "gesamt")
RECURRING_ROWS_NOTE = "Skipped rows that repeat the header or a title."
MAX_COMPARED_NAMES = 500  # Bounds the size of the regular expression that detects a reordered header.
FOOTER_CONTEXT_ROWS = 50  # Footer detection compares a row with the preceding rows, so they must be in its batch.


def drop_non_data_rows(batches: Iterator[pa.Table], layout: TableLayout, notes: list[str]) -> Iterator[pa.Table]:
    """Drop the rows that are not data, and record each removal in `notes`."""
    pending = None  # The latest batch is held back, because it may be the last and so contain the footer.
    n_empty_rows = n_yielded_rows = 0
    for batch in batches:
        is_empty = _match_rows(batch, [])
        is_recurring = _find_recurring_rows(batch, layout, is_empty) if layout.header_rows else np.False_
        n_empty_rows += is_empty.sum()
        notes += [RECURRING_ROWS_NOTE] if is_recurring.any() else []
        if (is_dropped := is_empty | is_recurring).any():
            batch = batch.filter(~is_dropped)
        for index in range(layout.n_data_columns, batch.num_columns):
            if value := pc.max(pc.utf8_trim_whitespace(batch[index].cast(pa.string()))).as_py():
                raise ValueError(f"column {index + 1} has no name, but contains {value!r:.40}. Name it in the header")
        batch = batch.select(range(layout.n_data_columns))
        if pending and len(batch) >= FOOTER_CONTEXT_ROWS:
            yield pending
            n_yielded_rows += len(pending)
            pending = None
        pending = pa.concat_tables([pending, batch]) if pending else batch
    if n_empty_rows:
        notes.append(f"Skipped {n_empty_rows:,} empty row(s).")
    assert pending is not None
    while len(pending) > 1 and (footer := _detect_footer(pending, n_yielded_rows > 0, notes)):
        notes.append(f"Skipped the footer row {footer[:40]!r}.")
        pending = pending[:-1]
    yield pending


def build_title_pattern(title: str) -> str:
    """Return a pattern for a recurrence of `title`. Digits after text may differ, as page numbers and dates do."""
    return re.sub("[0-9]+", "[0-9]+", re.escape(title)) if re.match(r"\W*[^\W\d]", title) else re.escape(title)


def _match_rows(batch: pa.Table, patterns: list[str]) -> np.ndarray:
    """Return a mask of the rows that match one pattern per column, and are blank in any further columns."""
    mask = np.full(len(batch), batch.num_columns > 1)  # In a single column, blanks and repeated names are values.
    for column, pattern in zip(batch.columns, patterns + [""] * batch.num_columns, strict=False):
        if not mask.any():
            break
        strings = column if column.type == pa.string() else pc.fill_null(column.cast(pa.string()), "")
        padded_pattern = f'^[\\s\xa0\ufeff"]*(?:{pattern})[\\s\xa0"]*$' if pattern else "^[\\s\\pZ]*$"
        mask &= pc.fill_null(pc.match_substring_regex(strings, padded_pattern, ignore_case=True), False).to_numpy()
    return mask


def _find_recurring_rows(batch: pa.Table, layout: TableLayout, is_empty: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that repeat a title or a header row, as in concatenated files and paged reports."""
    header = layout.header_rows[0]
    is_header = _match_rows(batch, list(map(re.escape, header)))
    has_only_names = _match_rows(batch, ["|".join(map(re.escape, header[:MAX_COMPARED_NAMES]))] * len(header))
    for index in np.flatnonzero(has_only_names & ~is_header & ~is_empty)[:1]:
        if sorted(map(str.lower, row := _get_row(batch, index))) == sorted(map(str.lower, header)):
            raise ValueError(f"the header occurs again with its columns in another order: {', '.join(row):.80}")
        is_header[:] = False  # The names are also data values, as in a row "a,a" under "a,b".
    mask = is_header.copy()
    for row in layout.title_rows + layout.header_rows[1:]:
        mask |= _match_rows(batch, list(map(build_title_pattern if 2 * row.count("") >= len(row) else re.escape, row)))
    nonempty = np.flatnonzero(~is_empty)
    for index in nonempty[:-1][is_header[nonempty[1:]] & ~mask[nonempty[:-1]]]:
        if layout.title_rows and not any((row := _get_row(batch, index))[1:]):
            raise ValueError(f"{row[0]!r:.40} is the title of another table. Join the tables, with a column for it")
    return mask


def _get_row(batch: pa.Table, index: int) -> list[str]:
    return ["" if (value := column[index].as_py()) is None else str(value).strip() for column in batch.columns]


def _detect_footer(batch: pa.Table, is_partial: bool, notes: list[str]) -> str | None:
    """Return the label of the last row if it holds totals or a comment. `is_partial` means that batches preceded."""
    row = _get_row(batch, -1)
    label = next(filter(None, row), "")
    if any(row[row.index(label) + 1 :]) and normalize_name(label).rstrip(":") in TOTAL_LABELS:
        columns = [column.cast(pa.string()).to_pandas().str.strip() for column in batch.columns]
        if (columns[row.index(label)] == label).sum() == 1 and any(is_rounded_sum(c, is_partial) for c in columns):
            return label
        notes.append(f"Kept the last row, {label!r}, because it is not the sum of the rows above it.")
    elif len(row) > 2 and not any(row[1:]) and len(label.split()) > 2:
        # A phrase is data if most preceding values also contain spaces, as in a column of personal names.
        preceding = [str(value) for value in batch[0][-FOOTER_CONTEXT_ROWS:-1].to_pylist()]
        if ": " in label or 2 * sum(" " in value.strip() for value in preceding) < len(preceding):
            return label
    return None

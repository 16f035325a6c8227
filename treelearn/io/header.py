"""Detection of the header row and the first data row. In this module, "numeric" fields include dates."""

import itertools
import re
import statistics
from collections import Counter
from typing import NamedTuple

from treelearn.data.identifiers import are_row_names
from treelearn.data.schema import format_values
from treelearn.data.text import DEFAULT_NA_VALUES, normalize_unicode
from treelearn.io.batch_stream import ReadOptions, format_option, normalize_name

SAMPLE_ROWS = 200
HEADER_SEARCH_ROWS = 30
SURVEY_SUBHEADERS = ("Response", "Open-Ended Response")  # Placeholders below a question that has one column.
_NUMERIC_FIELD = re.compile(r"[-+(−$€£¥₹ ]*[.,]?[0-9][-0-9.,:/'’ \xa0TZeE+]*[ %$€£¥₹)]*")

type IndexedRows = dict[int, list[str]]  # Nonempty rows, by their index in the file.


class TableLayout(NamedTuple):
    """Where a table's data starts, and what precedes it."""

    first_data_row: int
    column_names: list[str]
    n_data_columns: int  # Any further columns are unnamed and empty, as after a trailing delimiter.
    title_rows: list[list[str]]
    header_rows: list[list[str]]  # The header, and any subheader or row of units.


def detect_layout(sample_rows: list[list[str]], options: ReadOptions, has_row_names: bool = False) -> TableLayout:
    """Locate the header, if there is one. With `has_row_names`, it may omit the name of the first column."""
    rows = {index: fields for index, row in enumerate(sample_rows) if any(fields := [field.strip() for field in row])}
    if not rows:
        raise ValueError("the file is empty")
    max_nonempty = max(map(_count_nonempty, rows.values()))
    # Title rows fill at most half of the fields. So does the header of two columns of which the first holds row names.
    is_wide = (
        2 * _count_nonempty(row) > max_nonempty or (max_nonempty == 2 and row[:-1] == [""]) for row in rows.values()
    )
    start = next(itertools.compress(rows, is_wide))
    na_values = {*DEFAULT_NA_VALUES, *(value.lower() for value in options.missing)}
    if options.header and options.header - 1 not in rows:
        raise ValueError(f"row {options.header} is empty, so it cannot be the header")
    candidates = (index for index in rows if index <= start)
    header_index = next((i for i in candidates if _has_import_ids(rows, i) or _has_subheader(rows, i)), None)
    if options.header is not None:
        header_index = options.header - 1 if options.header else None
    elif header_index is None and (header_index := _find_header_by_names(rows, options, max_nonempty)) is None:
        header_index = _find_header_by_content({i: row for i, row in rows.items() if i >= start}, na_values)
    start = start if header_index is None else header_index
    if title_rows := [row for index, row in rows.items() if index < start]:
        options.notes.append(f"Skipped {len(title_rows)} row(s) above the header or the first data row.")
    indices = list(rows)[len(title_rows) :]
    header, *body = (rows[index] for index in indices)
    if header_index is None:
        options.notes.append("There is no header row, so the columns are numbered.")
        names, n_data_columns = _build_column_names([], [header, *body], options)
        return TableLayout(
            first_data_row=start,
            column_names=names,
            n_data_columns=len(names) if options.schema else n_data_columns,
            title_rows=[],
            header_rows=[],
        )
    header_rows = [header]
    if _has_import_ids(rows, start):
        options.notes.append("Skipped the question texts and import IDs below the header.")
        header_rows += [body.pop(0), body.pop(0)]
    elif _has_subheader(rows, start):
        options.notes.append("Combined the two header rows.")
        header_rows.append(body.pop(0))
        questions = (next(filter(None, header[index::-1])) for index in range(len(header)))
        choices = ("" if field in ("", *SURVEY_SUBHEADERS) else f" - {field}" for field in header_rows[1])
        header = [question + choice for question, choice in zip(questions, choices, strict=True)]
    elif body and _is_units_row(body[0], _get_first_page(header, body[1:]), na_values):
        options.notes.append("Skipped a row of units below the header.")
        header_rows.append(body.pop(0))
    n_columns = _get_modal_width(body)
    has_row_names = has_row_names or are_row_names([row[0] for row in body], header[0])
    has_row_names = has_row_names and n_columns == len(header) + 1 and any(row[-1] for row in body)
    if (has_row_names or not header[0]) and len({row[0] for row in body if row[0]}) == len(body) > 0:
        if has_row_names:
            options.notes.append("The header is one name short, so the first column is 'row_names'.")
        header = ["row_names", *(header if has_row_names else header[1:])]
    if any(len(row) == n_columns and any(row[len(header) :]) for row in body):
        raise ValueError(
            f"the header in row {start + 1} has {len(header)} name(s) for {n_columns} columns. "
            "Add the missing name or, if a value contains the delimiter, enclose it in quotes"
        )
    names, n_data_columns = _build_column_names(header, body, options)
    return TableLayout(
        first_data_row=indices[len(header_rows) - 1] + 1,
        column_names=names,
        n_data_columns=n_data_columns,
        title_rows=title_rows,
        header_rows=header_rows,
    )


def _get_modal_width(rows: list[list[str]]) -> int:
    return max(statistics.multimode(map(len, rows)), default=0)


def _get_first_page(header: list[str], body: list[list[str]]) -> list[list[str]]:
    """Return the rows before the first recurrence of `header`, except for single fields, which may be titles."""
    return [row for row in itertools.takewhile(lambda row: row != header, body) if any(row[1:])]


def _is_numeric(field: str) -> bool:
    return bool(_NUMERIC_FIELD.fullmatch(field))


def _count_nonempty(row: list[str]) -> int:
    return sum(map(bool, row))


def _collect_columns(rows: list[list[str]], n_columns: int, na_values: set[str]) -> list[list[str]]:
    """Return the non-missing values of each of the first `n_columns` columns."""
    return [[row[j] for row in rows if j < len(row) and row[j].lower() not in na_values] for j in range(n_columns)]


def _has_import_ids(rows: IndexedRows, index: int) -> bool:
    """Return whether the row at `index` is the first of the three header rows of a Qualtrics export."""
    return index + 1 in rows and rows.get(index + 2, [""])[0].startswith('{"ImportId"')


def _has_subheader(rows: IndexedRows, index: int) -> bool:
    """Return whether the row at `index` and the next form one header, as in a survey export."""
    upper = rows[index]
    lower = rows.get(index + 1, [])
    body = _get_first_page(upper, [row for later_index, row in rows.items() if later_index > index + 1])
    if len(upper) != len(lower) or _count_nonempty(upper) < 2 or not upper[0] or not body:
        return False
    if placeholders := set(lower).intersection(SURVEY_SUBHEADERS):
        return lower[0] in ("", *placeholders) and not any(map(placeholders.intersection, body))
    # A question that spans several columns is in the first of them. The respondent's ID has no subheader.
    is_span_filled = [bool(lower[j - 1] and lower[j]) for j, field in enumerate(upper) if not field]
    has_id_column = not lower[0] and all(row[0] for row in body)
    return has_id_column and min(is_span_filled, default=False) and not any(map(_is_numeric, upper + lower))


def _is_units_row(row: list[str], later_rows: list[list[str]], na_values: set[str]) -> bool:
    """Return whether `row` has text in each numeric column, and nothing, a bracket or a dash in the others."""
    if not "".join(row).strip("-–"):  # Dashes that recur are missing values.
        return len(later_rows) > 2 and not any(field in row for later in later_rows for field in later if field)
    columns = _collect_columns(later_rows, len(row), na_values)
    numeric_mask = [bool(values) and all(map(_is_numeric, values)) for values in columns]
    fields = list(zip(row, numeric_mask, strict=True))
    has_unit = any(field.lower() not in na_values for field, is_numeric in fields if is_numeric)
    has_value = any(_is_numeric(field) if is_numeric else field[:1] not in "([-" for field, is_numeric in fields)
    return len(later_rows) > 2 and has_unit and not has_value and not all(numeric_mask)


def _find_header_by_names(rows: IndexedRows, options: ReadOptions, max_nonempty: int) -> int | None:
    """Return the index of the row that contains the most known column names, or None if no row qualifies."""
    known_names = set(map(normalize_name, options.known_column_names))
    wide_rows = {i: rows[i] for i in list(rows)[:HEADER_SEARCH_ROWS] if 2 * _count_nonempty(rows[i]) > max_nonempty}
    match_counts = {i: len(known_names.intersection(map(normalize_name, row))) for i, row in wide_rows.items()}
    best_index = max(match_counts, key=match_counts.__getitem__, default=0)
    if not match_counts.get(best_index):
        return None
    # A name that occurs more than twice in its column is a data value.
    is_data_value = any(
        normalize_name(field) in known_names and sum(row[j : j + 1] == [field] for row in rows.values()) > 2
        for j, field in enumerate(rows[best_index])
    )
    requires_header = options.schema and options.schema.has_column_names
    return None if is_data_value and match_counts[best_index] == 1 and not requires_header else best_index


def _find_header_by_content(table_rows: IndexedRows, na_values: set[str]) -> int | None:
    """Return the index of the header: a row with text in numeric columns, or with values that do not recur."""
    indices = list(table_rows)
    rows = list(table_rows.values())
    if len(rows) == 1:
        return None if any(map(_is_numeric, rows[0])) else indices[0]
    if len(rows[0]) == len(rows[1]) - 1 or rows[0] == list(map(str, range(len(rows[0])))):
        return indices[0]
    columns = _collect_columns(rows[1:], len(rows[0]), na_values)
    numeric = [j for j, values in enumerate(columns) if 2 * sum(map(_is_numeric, values[-20:])) > len(values[-20:])]
    categorical = [j for j, values in enumerate(columns) if j not in numeric and 2 * len(set(values)) <= len(values)]

    def count_text_fields(row: list[str]) -> int:
        """Count the numeric columns in which `row` has text."""
        return sum(not _is_numeric(row[j]) for j in numeric if j < len(row) and row[j].lower() not in na_values)

    def has_recurring_values(row_index: int) -> bool:
        """Return whether a row's values recur in later data rows, in at least half of the categorical columns."""
        row = rows[row_index]
        data_rows = [later for later in rows[row_index + 1 :] if not count_text_fields(later)]
        recurring = {j for j in categorical for later in data_rows if row[j : j + 1] in (later[j : j + 1], ["?"])}
        return bool(categorical) and 2 * len(recurring) >= len(categorical)

    n_text_fields = count_text_fields(rows[0])
    if not n_text_fields or (n_text_fields == 1 and len(categorical) > 1 and has_recurring_values(0)):
        return None if has_recurring_values(0) or (numeric and not categorical) else indices[0]
    # A row of group labels or codes may precede the header, whose names are then unique and at least as many.
    first_names, second_names = ([field for field in row if field] for row in rows[:2])
    min_numeric_columns = 2 if len(set(first_names)) == len(second_names) else 1
    is_second_row_header = (
        len(rows) > 2
        and count_text_fields(rows[1]) == len(numeric) >= min_numeric_columns
        and not has_recurring_values(1)
        and len(set(second_names)) == len(second_names) >= len(set(first_names))
    )
    return indices[1] if is_second_row_header else indices[0]


def _build_column_names(header: list[str], body: list[list[str]], options: ReadOptions) -> tuple[list[str], int]:
    """Return a unique name for each column of `body`, and the index of the last one with a name or a value, plus 1."""
    n_named = max((index + 1 for index, field in enumerate(header) if field), default=1)
    n_columns = max(_get_modal_width(body) or len(header), n_named)
    fields = (header + [""] * n_columns)[:n_columns]
    names = [normalize_unicode(" ".join(field.split())) or f"column_{index + 1}" for index, field in enumerate(fields)]
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        remedy = f"Rename a column or, if that row is not a header, pass {format_option('header', 0)}"
        raise ValueError(f"the header repeats {format_values(duplicates)}. {remedy}")
    columns = _collect_columns(body, n_columns, {""})
    used = [j + 1 for j in range(n_named, n_columns) if columns[j] or names[j] in options.known_column_names]
    return names, max(used, default=n_named)

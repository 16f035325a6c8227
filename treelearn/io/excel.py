"""Reader for Excel and OpenDocument workbooks."""

import contextlib
import datetime
import re
import warnings
import zipfile
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from treelearn.data.numbers import may_be_fractions
from treelearn.data.schema import format_unknown_name_error, format_values
from treelearn.io.batch_stream import BatchStream, ReadOptions, format_option, normalize_name
from treelearn.io.header import SAMPLE_ROWS, TableLayout, detect_layout
from treelearn.io.row_filters import drop_non_data_rows

type CellValue = str | float | datetime.date | datetime.time | datetime.timedelta  # An empty cell is "".
type SheetRows = list[list[CellValue]]


def read_workbook(stream: BinaryIO, options: ReadOptions) -> BatchStream:
    """Read ``options.sheet`` or, by default, the only sheet that contains a table."""
    try:
        sheet_name, rows = _select_sheet(CalamineWorkbook.from_filelike(stream), options)
    except CalamineError as error:
        raise ValueError(f"the workbook cannot be opened: {error}") from error
    layout, first_column = _detect_sheet_layout(rows, options)
    _convert_percent_cells(rows, dict(enumerate(layout.column_names, first_column)), stream, sheet_name, options)
    data_rows = [i for i in range(layout.first_data_row, len(rows)) if rows[i].count("") < len(rows[i])]
    columns = {}
    for index, name in enumerate(layout.column_names, first_column):
        cells = [rows[i][index] for i in data_rows]
        if normalize_name(name) not in map(normalize_name, [*options.excluded_columns, *options.text_columns]):
            _check_dates(cells, name)
        columns[name] = _convert_column(cells)
    return BatchStream(drop_non_data_rows(iter([pa.table(columns)]), layout, options.notes))


def _detect_sheet_layout(rows: SheetRows, options: ReadOptions) -> tuple[TableLayout, int]:
    """Return the layout, and the index of the first nonempty column."""
    first_column = next((j for j in range(len(rows[0]) if rows else 0) if any(row[j] != "" for row in rows)), 0)
    sample_rows = [list(map(_format_cell, row[first_column:])) for row in rows[:SAMPLE_ROWS]]
    return detect_layout(sample_rows, options), first_column


def _read_sheet(workbook: CalamineWorkbook, name: str) -> SheetRows:
    return workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)


def _select_sheet(workbook: CalamineWorkbook, options: ReadOptions) -> tuple[str, SheetRows]:
    names = workbook.sheet_names
    if options.sheet is not None:
        names_by_key = {str(number): name for number, name in enumerate(names, 1)}
        names_by_key |= {normalize_name(name): name for name in names}
        if (name := names_by_key.get(normalize_name(str(options.sheet)))) is None:
            raise ValueError(format_unknown_name_error("sheet", options.sheet, names))
        return name, _read_sheet(workbook, name)
    visible_names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {name: rows for name in visible_names if (rows := _read_sheet(workbook, name))}
    tables = [name for name in sheets if sum(len(row) - row.count("") > 1 for row in sheets[name][:SAMPLE_ROWS]) > 1]
    match_counts = dict.fromkeys(tables or sheets, 0)
    known_names = set(map(normalize_name, options.known_column_names))
    for name in match_counts:  # Only names in the header count, because a glossary lists them as values.
        with contextlib.suppress(ValueError):
            layout, _ = _detect_sheet_layout(sheets[name], ReadOptions(header=options.header))
            match_counts[name] = len(known_names.intersection(map(normalize_name, layout.column_names)))
    candidates = [name for name in match_counts if match_counts[name] == max(match_counts.values())]
    largest = max(candidates, key=lambda name: len(sheets[name]) * len(sheets[name][0]), default="")
    if len(candidates) > 1:
        remedy = f"Select one, as in {format_option('sheet', largest)}"
        raise ValueError(f"several sheets contain tables: {format_values(candidates)}. {remedy}")
    if len(names) > 1:
        content = "the required columns" if len(match_counts) > 1 else "a table"
        options.notes.append(f"Read the sheet {largest!r}; no other sheet contains {content}.")
    return largest, sheets.get(largest, [])


def _convert_percent_cells(
    rows: SheetRows, names: dict[int, str], stream: BinaryIO, sheet_name: str, options: ReadOptions
) -> None:
    """Replace a stored 0.45 with the displayed "45%" where the options or the model require it, or else add a note."""
    model_keys = {normalize_name(c.name) for c in options.schema.columns if "%" in c.symbols} if options.schema else ()
    converted = {j for j, name in names.items() if options.percent == "points" or normalize_name(name) in model_keys}
    samples = {j: np.array([row[j] for row in rows[:SAMPLE_ROWS] if type(row[j]) is float]) for j in names}
    fractions = {j for j in names if may_be_fractions(samples[j], 0.5)}
    if options.percent == "fraction" or not (converted or fractions):
        return
    import openpyxl  # Calamine does not expose number formats.

    try:
        with warnings.catch_warnings(action="ignore"):
            sheet = openpyxl.load_workbook(stream, read_only=True, data_only=True)[sheet_name]
    except (KeyError, OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
        for j in converted & fractions:
            raise ValueError(
                f"column {names[j]!r} may have percent cells. Save the workbook as .xlsx or CSV"
            ) from error
        return
    for row, cells in zip(
        rows, sheet.iter_rows(1, len(rows) if converted else SAMPLE_ROWS, 1, len(rows[0])), strict=False
    ):
        for j in converted | fractions:
            if type(cells[j].value) in (int, float) and "%" in re.sub(r'"[^"]*"|\\.', "", cells[j].number_format):
                if j in converted:
                    row[j] = _format_cell(float(f"{cells[j].value * 100:.15g}")) + "%"
                else:
                    fractions.remove(j)
                    remedy = f"To read 45, as in a CSV file, pass {format_option('percent', 'points')}."
                    options.notes.append(f"In the percent cells of {names[j]!r}, 45% is 0.45. {remedy}")


def _check_dates(cells: list[CellValue], name: str) -> None:
    """Raise ValueError for dates before 1900. Their serial numbers are negative, and calamine returns only the time."""
    times = {cell for cell in cells if isinstance(cell, datetime.time)}
    if times == {datetime.time()} or (times and any(isinstance(cell, datetime.date) for cell in cells)):
        raise ValueError(
            f"column {name!r} contains {min(times)} without a day, as a date before 1900 does. "
            f"Enter such dates as text, as in 1850-03-16, or pass {format_option('text_columns', name)}"
        )


def _format_cell(cell: CellValue) -> str:
    if isinstance(cell, float) and re.fullmatch(r"-?[0-9]+\.[0-9]{3}", repr(cell)):
        return f"{cell}0"  # With a fourth decimal, the point cannot be parsed as a thousands separator.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else str(cell)


def _convert_column(cells: Sequence[CellValue]) -> pa.Array:
    """Keep the type of a column of numbers or durations; convert any other to strings for type inference."""
    types = {type(cell) for cell in cells if cell != ""}
    if types and types <= {float, int}:
        is_integer = all(isinstance(cell, (float, int)) and cell % 1 == 0 and abs(cell) < 2**53 for cell in cells)
        values = pa.array([None if cell == "" else cell for cell in cells], pa.float64())
        return values.cast(pa.int64()) if is_integer else values
    if types == {datetime.timedelta}:
        return pa.array([None if cell == "" else cell for cell in cells])
    return pa.array(map(_format_cell, cells), pa.string())

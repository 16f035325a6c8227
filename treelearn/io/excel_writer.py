"""A streaming writer of Excel worksheets that are formatted for reading and printing."""

from __future__ import annotations

import contextlib
import datetime
import functools
import math
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treelearn.io.output_conversion import convert_columns, convert_to_scalars, format_json_value, to_python_values
from treelearn.runtime.files import FilePath, write_atomically

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.worksheet import Worksheet

MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
PERCENT_FORMAT = "[=0]0.0%;[<0.001]0.00%;0.0%"
INTEGER_FORMAT = "#,##0"
DECIMAL_FORMAT = "#,##0.00"
HEADER_STYLE = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F2933"}
# Widths are in characters. A page is scaled down to fit, so MAX_PAGE_WIDTH keeps its font above about 7 points.
MAX_COLUMN_WIDTH = 72
MAX_PAGE_WIDTH = 210
WIDTH_SAMPLE_ROWS = 1000
LINE_HEIGHT = 13  # In points.
_MAX_ROW_HEIGHT = 409
_COLUMN_PADDING = 3
_NUMBER_STYLE = {"align": "right", "valign": "top", "bottom": 1, "bottom_color": "#CBD2D9"}
_TEXT_STYLE = _NUMBER_STYLE | {"align": "left", "indent": 1}
_MAX_GENERAL_WIDTH = 11  # Excel's General format rounds a fraction to this many characters.
_NUMBER_FORMAT_KEY = b"number_format"
# Excel has no dates before 1900, and counts a 29 February 1900 that other spreadsheets do not.
_MIN_SHEET_DATE = datetime.date(1900, 3, 1)
_MAX_SHEET_DIGITS = 15
_TYPES_BY_PATTERN = {
    r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:e[+-][0-9]{1,2})?": pa.float64(),
    r"[1-9]\d{3}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?)?": pa.timestamp("us"),
}


def create_field(name: str, data_type: pa.DataType, number_format: str | None) -> pa.Field:
    """Return a field whose column `write_sheet` displays in the Excel `number_format`; General if it is None."""
    return pa.field(name, data_type, metadata={_NUMBER_FORMAT_KEY: number_format} if number_format else None)


@contextlib.contextmanager
def create_workbook(path: FilePath) -> Iterator[Workbook]:
    """Yield a workbook whose rows must be written in order, and save it atomically to `path`."""
    import xlsxwriter

    with write_atomically(path) as temporary_path:
        options = {"remove_timezone": True, "constant_memory": True, "tmpdir": temporary_path.parent}
        # Unlike Calibri, this font or a metric-compatible one is on every platform, so the column widths hold.
        options["default_format_properties"] = {"font_name": "Arial", "font_size": 10}
        try:
            with xlsxwriter.Workbook(temporary_path, options) as workbook:
                yield workbook
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The underlying OSError.
        except xlsxwriter.exceptions.XlsxWriterException as error:
            raise OSError(f"Cannot write {temporary_path.name}: {error}") from error


def add_sheet(workbook: Workbook, name: str | None) -> Worksheet:
    """Add a worksheet with page numbers, in which a string is never a formula or a hyperlink."""
    sheet = workbook.add_worksheet(name)
    sheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
    sheet.set_margins(left=0.5, right=0.5, top=0.6, bottom=0.75)
    sheet.set_footer(f"{'&L&A' if name else ''}&RPage &P of &N")
    return sheet


def write_sheet(
    workbook: Workbook, name: str | None, batches: Iterable[pa.Table], printed_column_count: int | None = None
) -> None:
    """Write a table with a frozen header and filters. Only the first `printed_column_count` columns are printed."""
    sheet = add_sheet(workbook, name)
    _add_temporal_handlers(workbook, sheet)
    row_count = 0
    widths: list[int] = []
    for batch in batches:
        columns = convert_columns(batch, lambda values: to_python_values(_convert_for_sheet(values)))
        if not row_count:
            has_long_header = any(" " in name for name in batch.column_names)
            sheet.set_row(0, LINE_HEIGHT * (2 + has_long_header) + 3)  # The last line holds the filter buttons.
            widths = [
                _write_header(workbook, sheet, index, field, values[:WIDTH_SAMPLE_ROWS])
                for index, (field, values) in enumerate(zip(batch.schema, columns, strict=True))
            ]
            row_count = 1
        wrapped_indices = [index for index, width in enumerate(widths) if width == MAX_COLUMN_WIDTH]
        for row in zip(*columns, strict=True):
            if wrapped_indices:  # Not every spreadsheet fits the height to wrapped text when it opens a file.
                heights = (compute_row_height(str(row[index]), MAX_COLUMN_WIDTH) for index in wrapped_indices)
                sheet.set_row(row_count, max(heights))
            if sheet.write_row(row_count, 0, row):
                raise ValueError(_format_limit_error(batch.column_names, row))
            row_count += 1
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, row_count - 1, len(widths) - 1)
    printed_widths = widths[:printed_column_count]
    if len(printed_widths) < len(widths):
        sheet.print_area(0, 0, row_count - 1, len(printed_widths) - 1)
    sheet.set_landscape()
    sheet.repeat_rows(0)
    if sum(printed_widths) > MAX_PAGE_WIDTH:
        sheet.repeat_columns(0)
    sheet.fit_to_pages(math.ceil(sum(printed_widths) / MAX_PAGE_WIDTH), 0)


@functools.lru_cache(maxsize=4096)
def compute_row_height(text: str, width: int) -> int:
    """Estimate the height, in points, of `text` when it is wrapped in a cell of `width` characters."""
    from xlsxwriter.utility import xl_pixel_width

    # A digit is 7 pixels wide. xl_pixel_width measures Calibri, whose capitals are narrower than those of Arial, and
    # counts a wide character as a narrow one.
    text_width = (xl_pixel_width(text) + 2 * sum(map(str.isupper, text))) / 7 + _measure_width(text) - len(text)
    characters_per_line = int(width * len(text) / max(text_width, 1)) or width
    line_count = sum(len(textwrap.wrap(line, characters_per_line)) or 1 for line in text.split("\n"))
    return min(LINE_HEIGHT * line_count + 3, _MAX_ROW_HEIGHT)


def _format_limit_error(names: list[str], row: tuple[object, ...]) -> str:
    for name, value in zip(names, row, strict=True):
        if max(len(name), len(str(value))) > MAX_CELL_CHARACTERS:
            return (
                f"Column {name[:80]!r} exceeds Excel's {MAX_CELL_CHARACTERS:,} characters per cell. Shorten or drop it."
            )
    return f"A worksheet is limited to {MAX_SHEET_ROWS:,} rows and {MAX_SHEET_COLUMNS:,} columns. Write fewer."


def _write_header(workbook: Workbook, sheet: Worksheet, index: int, field: pa.Field, sample: list[object]) -> int:
    """Write the header of column `index`, and format the column for the values in `sample`. Return its width."""
    number_format = (field.metadata or {}).get(_NUMBER_FORMAT_KEY, b"General").decode()
    values = [value for value in sample if value is not None]
    value_width = max((_measure_width(value, number_format) for value in values), default=0)
    words = field.name.split(" ")
    header_width = min(  # On at most two lines.
        max(_measure_width(" ".join(words[:count])), _measure_width(" ".join(words[count:])))
        for count in range(len(words))
    )
    width = min(max(value_width, header_width) + _COLUMN_PADDING, MAX_COLUMN_WIDTH)
    is_numeric = any(type(value) in (int, float) for value in values)
    style = _NUMBER_STYLE if is_numeric else _TEXT_STYLE
    cell_format = workbook.add_format(style | {"num_format": number_format, "text_wrap": width == MAX_COLUMN_WIDTH})
    sheet.set_column(index, index, width, cell_format)
    header_style = HEADER_STYLE | style | {"text_wrap": True, "indent": 1, "left": 1, "left_color": "#FFFFFF"}
    if sheet.write(0, index, field.name, workbook.add_format(header_style)):
        raise ValueError(_format_limit_error([field.name], (None,)))
    return width


def _measure_width(value: object, number_format: str = "General") -> int:
    """Estimate the displayed width of `value`, in characters."""
    if isinstance(value, int | float) and number_format != "General":
        return len("100.0%" if number_format == PERCENT_FORMAT else f"{value:,.{2 * ('.' in number_format)}f}")
    if isinstance(value, float):
        return min(len(f"{value:.15g}"), _MAX_GENERAL_WIDTH)
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in str(value))


def _add_temporal_handlers(workbook: Workbook, sheet: Worksheet) -> None:
    number_formats = {
        datetime.date: "yyyy-mm-dd",
        datetime.time: "hh:mm:ss",
        **dict.fromkeys([datetime.datetime, pd.Timestamp], "yyyy-mm-dd hh:mm:ss"),
        **dict.fromkeys([datetime.timedelta, pd.Timedelta], "[h]:mm:ss"),
    }
    cell_formats = {
        key: workbook.add_format({"num_format": code} | _TEXT_STYLE) for key, code in number_formats.items()
    }

    def write_temporal(_: object, row: int, column: int, value: object, *arguments: object) -> int:
        is_early = isinstance(value, datetime.date) and value.toordinal() < _MIN_SHEET_DATE.toordinal()
        if is_early or (isinstance(value, datetime.timedelta) and value.days < 0):  # Excel would display ####.
            return sheet.write_string(row, column, format_json_value(value))
        return sheet.write_datetime(row, column, value, cell_formats[type(value)])

    for value_type in cell_formats:
        sheet.add_write_handler(value_type, write_temporal)


def _convert_for_sheet(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert a CSV file's strings to floats or dates, and values that a cell cannot hold exactly to strings."""
    if pa.types.is_integer(values.type) or pa.types.is_decimal(values.type):
        strings = values.cast(pa.string())
        digits = pc.replace_substring_regex(strings, r"^[-0.]+|\.0*$|E.*", "")
        digits = pc.replace_substring_regex(digits, r"\.([0-9]*?)0*$", r"\1")
        return strings if pc.any(pc.greater(pc.utf8_length(digits), _MAX_SHEET_DIGITS)).as_py() else values
    if not pa.types.is_duration(values.type):
        values = convert_to_scalars(values)
    if values.type == pa.string():
        for pattern, data_type in _TYPES_BY_PATTERN.items():
            if pc.all(pc.match_substring_regex(values, f"^(?:{pattern}| *)$")).as_py():
                with contextlib.suppress(pa.ArrowInvalid):  # An invalid date, such as 2024-02-30.
                    values = pc.if_else(pc.equal(pc.utf8_trim_whitespace(values), ""), None, values).cast(data_type)
                break
    if values.type == pa.timestamp("us") and pc.all(pc.equal(values, pc.floor_temporal(values, unit="day"))).as_py():
        return values.cast(pa.date32())
    return values

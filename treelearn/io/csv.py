"""Reader for CSV, TSV and other delimited text."""

import codecs
import itertools
import re
from collections.abc import Iterator
from typing import IO

import charset_normalizer
import pyarrow as pa
from pyarrow import csv

from treelearn.io.batch_stream import BatchStream, ReadOptions, format_option
from treelearn.io.dialect import CsvDialect, detect_dialect, find_multiline_rows, unescape_quotes
from treelearn.io.header import TableLayout, detect_layout
from treelearn.io.row_filters import RECURRING_ROWS_NOTE, build_title_pattern, drop_non_data_rows

SAMPLE_BYTES = 8 << 20
BATCH_BYTES = 16 << 20
MAX_FOOTER_ROWS = 10
CANDIDATE_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PADDING = ' \t"\x1a\ufeff'
# Words in Western European languages have neither four consecutive accented letters nor several accented letters
# without an ASCII one. A match therefore indicates another code page than Windows-1252.
_NON_LATIN_BYTES = re.compile(
    rb"[\xc0-\xff]{4}|(?<![A-Za-z\x80-\xff])[\x82\x83\xc0-\xff][\x82\x83\xa1-\xff]+(?![A-Za-z\x80-\xff])"
)


def decode_text(content: bytes, options: ReadOptions) -> tuple[str, str]:
    """Return the decoded text and the name of its encoding, which is detected unless `options` sets it."""
    encoding = options.encoding
    if encoding is None:
        candidates = charset_normalizer.from_bytes(
            content, cp_isolation=CANDIDATE_ENCODINGS, threshold=10, preemptive_behaviour=False
        )
        # Valid UTF-8 is very rarely another encoding, so it is preferred whatever its score.
        utf8_matches = (match for match in candidates if match.encoding == "utf_8" and b"\0" not in content)
        best_match = next(utf8_matches, candidates.best())
        if best_match is None or (best_match.encoding == "cp1252" and _NON_LATIN_BYTES.search(content)):
            raise ValueError(f"the file is not text in UTF-8, UTF-16 or Windows-1252. {_suggest_encoding('cp1251')}")
        encoding = best_match.encoding
        if encoding == "cp1252" and (example := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", str(best_match))):
            remedy = _suggest_encoding("cp1250")
            options.notes.append(f"Assumed Windows-1252, which gives {example[0]!r}. {remedy}, if that is wrong.")
    return content.decode(encoding).removeprefix("\ufeff"), codecs.lookup(encoding).name


def read_delimited(stream: IO[bytes], options: ReadOptions) -> BatchStream:
    """Detect the encoding, dialect and header from the first `SAMPLE_BYTES`, then read the file in batches."""
    sample = stream.read(SAMPLE_BYTES)
    # The sample may end inside a character. An even length suits UTF-16, and an ASCII last byte suits UTF-8.
    complete_lines = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r")) // 2 * 2].rstrip(bytes(range(128, 256)))
    text, encoding = decode_text(complete_lines if len(sample) == SAMPLE_BYTES else sample, options)
    if "\0" in text:
        raise ValueError(f"the file is binary, or UTF-16 without a byte-order mark. {_suggest_encoding('utf-16-le')}")
    text = unescape_quotes(text.encode()).decode()
    sep_directive = re.match(r'"?sep=(.)"?[\r\n]', text, re.IGNORECASE)
    dialect = detect_dialect(text, options.delimiter or (sep_directive[1] if sep_directive else None))
    rows, line_counts = dialect.parse_sample_rows(text)
    # R omits the name of a column of row names. It quotes them and the header or, in aligned text, indents the header.
    has_row_names = bool(re.match(r' |".*[\r\n]"' if dialect.space_pattern else r'"[^\r\n]*[\r\n]+"', text))
    layout = detect_layout([[], *rows[1:]] if sep_directive else rows, options, has_row_names)
    blocks = map(dialect.normalize_spacing, _align_to_rows(_read_utf8_blocks(sample, stream, encoding), dialect))
    batches = _parse_blocks(blocks, dialect, layout, [0, *line_counts][layout.first_data_row], options.notes)
    return BatchStream(drop_non_data_rows(batches, layout, options.notes), dialect.delimiter)


def _read_utf8_blocks(sample: bytes, stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    chunks = itertools.chain([sample], iter(lambda: stream.read(BATCH_BYTES), b""))
    blocks = (chunk + stream.readline() for chunk in chunks)  # No block ends inside an escape sequence.
    return blocks if encoding in ("ascii", "utf-8") else map(str.encode, codecs.iterdecode(blocks, encoding))


def _align_to_rows(blocks: Iterator[bytes], dialect: CsvDialect) -> Iterator[bytes]:
    """Move the boundaries between blocks to line endings outside quoted fields."""
    blocks = map(unescape_quotes, blocks) if dialect.quote == '"' else blocks
    pending = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    quote = dialect.quote
    # A quote opens a quoted field only at the start of a field, so the one in 5" nail is a literal.
    field_character = rf"[^{re.escape(' ' if dialect.space_pattern else dialect.delimiter)}\r\n]"
    token = rf"[^{quote}\r\n]++|(?<={field_character}){quote}|(?:{quote}[^{quote}]*+{quote})++(?!{quote})"
    for block in blocks:
        if quote and quote.encode() in pending:
            end = re.match(rf"(?:(?:{token})*+(?:\r?\n|\r(?=[^\n])))*+".encode(), pending).end()  # type: ignore[union-attr]
        else:
            end = pending.rfind(b"\n" if b"\n" in pending else b"\r") + 1
        if end:
            yield pending[:end]
        pending = pending[end:] + block
    yield pending


def _parse_blocks(
    blocks: Iterator[bytes], dialect: CsvDialect, layout: TableLayout, n_header_lines: int, notes: list[str]
) -> Iterator[pa.Table]:
    footer_rows: dict[int, csv.InvalidRow] = {}  # By row number: single fields that no data row follows.
    multiline_rows: list[tuple[int, int]] = []
    preamble = [build_title_pattern(",".join(filter(None, row))) for row in layout.title_rows + layout.header_rows]
    n_rows = n_lines = n_lines_to_skip = n_header_lines
    for block in blocks:
        while n_lines_to_skip and block:
            block = (re.split(rb"\r\n?|\n", block, maxsplit=1) + [b""])[1]
            n_lines_to_skip -= 1
        table, invalid_rows = _parse_block(block, dialect, layout.column_names)
        n_block_rows = len(table) + len(invalid_rows)
        n_block_lines = block.count(b"\n" if b"\n" in block else b"\r")
        has_one_row_per_line = n_block_lines == n_block_rows - (block[-1:] not in b"\r\n")
        if dialect.quote and dialect.quote.encode() in block and not has_one_row_per_line:
            multiline_rows += find_multiline_rows(block.decode(errors="replace"), dialect, n_lines)
        for number, row in invalid_rows.items():
            content = ",".join(filter(None, (part.strip(_PADDING) for part in row.text.split(dialect.delimiter))))
            if any(re.fullmatch(pattern, content) for pattern in preamble):
                notes.append(RECURRING_ROWS_NOTE)
            elif content:
                footer_rows[n_rows + number] = row
        last_data_row = next((n_rows + n for n in range(n_block_rows, 0, -1) if n not in invalid_rows), 0)
        for number, row in footer_rows.items():
            if row.actual_columns > 1 or len(footer_rows) > MAX_FOOTER_ROWS or number < last_data_row:
                counts = f"{row.actual_columns} field(s), not {row.expected_columns}"
                raise ValueError(f"row {number} has {counts}: {row.text!r:.80}")
        n_rows += n_block_rows
        n_lines += n_block_lines
        yield table
    notes += [f"Read lines {first} to {last} as one row, because of quotes." for first, last in multiline_rows[:1]]
    notes += [f"Skipped the footer row {row.text[:40]!r}." for row in footer_rows.values()]


def _parse_block(block: bytes, dialect: CsvDialect, names: list[str]) -> tuple[pa.Table, dict[int, csv.InvalidRow]]:
    """Return a table of string columns, and the rows with another field count than `names`, by row number."""
    invalid_rows = {}

    def record_invalid_row(row: csv.InvalidRow) -> str:
        invalid_rows[row.number] = row
        return "skip"

    # Arrow reads on its own threads, and the process aborts if one of them still references a Python object at
    # interpreter exit. The block is therefore copied to memory that Arrow owns.
    arrow_buffer = pa.BufferOutputStream()
    arrow_buffer.write(block or b"\n")
    read_options = csv.ReadOptions(block_size=len(block) + 2, column_names=names, use_threads=False)
    parsing = csv.ParseOptions(delimiter=dialect.delimiter, quote_char=dialect.quote or False, newlines_in_values=True)
    parsing.invalid_row_handler = record_invalid_row
    conversion = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), quoted_strings_can_be_null=False)
    conversion.null_values = ["NA"]
    conversion.strings_can_be_null = dialect.quotes_all_strings
    try:
        return csv.read_csv(pa.BufferReader(arrow_buffer.getvalue()), read_options, parsing, conversion), invalid_rows
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise ValueError(f"only the start of the file is valid UTF-8. {_suggest_encoding('cp1252')}") from error
        raise


def _suggest_encoding(example: str) -> str:
    return f"Specify its encoding, as in {format_option('encoding', example)}"

"""Detection of the delimiter and quote character of delimited text."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from treelearn.io.header import SAMPLE_ROWS

DELIMITERS = "\t;|,"  # Ties go to the earlier delimiter, because commas also occur inside numbers.
SPACE_PATTERNS = (" +", "  +")  # The second pattern keeps single spaces inside fields.
SAMPLE_CHARACTERS = 1 << 20
_DECIMAL_COMMA_NUMBER = re.compile(r"-?[0-9]+,[0-9]+")
_R_UNQUOTED_LITERALS = {"NA", "NaN", "Inf", "TRUE", "FALSE"}
# The first alternative is a field as RFC 4180 defines it, and the second is one with backslash escapes.
_QUOTED_FIELD = re.compile(rb'(?<![^\s;|,])(?:("(?:[^"]|"")*+")(?= *(?:[\t;|,\r\n]|$))|"(?:[^"\\]|\\.)*+"(?![^\s;|,]))')
_UNIT_SEPARATOR = "\x1f"


class CsvDialect(NamedTuple):
    """How a text file delimits and quotes its fields."""

    delimiter: str
    quote: str = '"'  # Empty if fields are never quoted.
    space_pattern: str | None = None  # Matches the runs of spaces that `normalize_spacing` replaces with `delimiter`.
    quotes_all_strings: bool = False  # R's convention, under which an unquoted NA is a missing value.

    def normalize_spacing(self, block: bytes) -> bytes:
        """Convert space-aligned rows to delimited rows. Other dialects return `block` unchanged."""
        if not self.space_pattern:
            return block
        block = re.sub(rb"(?m)^ +| +(?=\r|$)", b"", block)
        quoted_field = rf"(?<![^\s]){self.quote}[^{self.quote}]*{self.quote}"
        delimiter = self.delimiter.encode()
        return re.sub(f"({quoted_field})|{self.space_pattern}".encode(), lambda match: match[1] or delimiter, block)

    def create_reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        """Return a `csv.reader` for this dialect."""
        csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote or None, strict=strict)

    def parse_sample_rows(self, text: str) -> tuple[list[list[str]], list[int]]:
        """Return the first `SAMPLE_ROWS` rows, and the cumulative line count after each."""
        if self.space_pattern:
            text = self.normalize_spacing(text[:SAMPLE_CHARACTERS].encode()).decode()
        reader = self.create_reader(io.StringIO(text, newline=""))
        rows = [(row, reader.line_num) for row in itertools.islice(reader, SAMPLE_ROWS)]
        return [row for row, _ in rows], [n_lines for _, n_lines in rows]


def detect_dialect(text: str, delimiter: str | None) -> CsvDialect:
    """Detect the dialect from the start of a file. `delimiter` is detected too if it is None."""
    sample = text[:SAMPLE_CHARACTERS]
    lines = [line for line in re.split(r"\r\n?|\n", sample, maxsplit=SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]
    n_single_quoted, n_double_quoted = (
        sum(bool(re.search(rf"(?:^|[\t;|, ]){quote}[^{quote}]*{quote} *(?:[\t;|,]|$)", line)) for line in lines)
        for quote in "'\""
    )
    quote = "'" if n_single_quoted and not n_double_quoted and 2 * n_single_quoted >= len(lines) else '"'
    dialect = _select_delimiter(sample, lines, quote, delimiter)
    if dialect.delimiter == "\t" and '"' in text and _has_literal_quotes(text, dialect):
        return dialect._replace(quote="")
    header, *body = lines or [""]
    is_header_quoted = re.fullmatch(r'"[^"]*"(?:[\t;|, ]"[^"]*")*', header)
    if not is_header_quoted or 2 * sum('"' in line for line in body) < len(body):
        return dialect
    unquoted_strings = re.findall(r"\b[^\W\d]\w*", re.sub(r'"[^"]*"?', " ", "\n".join(body)))
    return dialect._replace(quotes_all_strings=set(unquoted_strings) <= _R_UNQUOTED_LITERALS)


def _select_delimiter(text: str, lines: list[str], quote: str, delimiter: str | None) -> CsvDialect:
    """Return the dialect under which the most rows have the same field count, greater than one."""

    def count_consistent_rows(dialect: CsvDialect) -> int:
        # An unbalanced quote merges all later rows into one field, so rare quotes are also tried as literals.
        variants = [dialect]
        if not dialect.space_pattern and text.count(quote) < len(lines):
            variants.append(dialect._replace(quote=""))
        samples = (variant.parse_sample_rows(text)[0] for variant in variants)
        width_counts = (Counter(len(row) for row in rows if len(row) > 1) for rows in samples)
        return max((count for counts in width_counts for count in counts.values()), default=0)

    aligned_dialects = [CsvDialect(_UNIT_SEPARATOR, quote, pattern) for pattern in SPACE_PATTERNS]
    if delimiter:
        requested = CsvDialect(delimiter, quote)
        return max(*aligned_dialects, requested, key=count_consistent_rows) if delimiter == " " else requested
    best = max((CsvDialect(candidate, quote) for candidate in DELIMITERS), key=count_consistent_rows)
    comma_lines = [line for line in lines if "," in line]
    if best.delimiter == "," and "," not in lines[0] and all(map(_DECIMAL_COMMA_NUMBER.fullmatch, comma_lines)):
        return CsvDialect(";", quote)  # A single column with decimal commas.
    n_consistent = count_consistent_rows(best)
    if 2 * n_consistent >= len(lines) or (n_consistent > 1 and best.delimiter in lines[-1]):
        return best
    aligned = max(aligned_dialects, key=count_consistent_rows)
    single_space = CsvDialect(" ", quote)
    n_aligned = count_consistent_rows(aligned)
    if count_consistent_rows(single_space) == len(lines) > n_aligned:
        return single_space  # Two consecutive spaces enclose an empty field.
    # An indented or quoted header may have no name for a column of row numbers, and so one field fewer.
    has_short_header = len(lines) > 2 and lines[0].startswith((" ", '"'))
    return aligned if len(lines) > 1 and n_aligned >= len(lines) - has_short_header else CsvDialect(",", quote)


def _has_literal_quotes(text: str, dialect: CsvDialect) -> bool:
    """Return whether a TSV file's quotes are literals: they are unbalanced, or a pair encloses several rows."""

    def count_ragged_rows(variant: CsvDialect) -> int:
        width_counts = Counter([len(row) for row in variant.create_reader(io.StringIO(text, newline="")) if row][:-1])
        return width_counts.total() - max(width_counts.values(), default=0)

    reader = dialect.create_reader(io.StringIO(text, newline=""), strict=True)
    try:
        is_malformed = any("\t" in field and ("\n" in field or "\r" in field) for row in reader for field in row)
    except csv.Error:
        is_malformed = True
    return is_malformed and count_ragged_rows(dialect._replace(quote="")) <= count_ragged_rows(dialect)


def unescape_quotes(block: bytes) -> bytes:
    """Rewrite the backslash escapes of R, Spark and MySQL in the quoted fields that are malformed without them."""

    def rewrite_field(match: re.Match[bytes]) -> bytes:
        return match[1] or re.sub(rb'\\(["\\])', lambda escape: escape[1].replace(b'"', b'""'), match[0])

    return _QUOTED_FIELD.sub(rewrite_field, block) if b'\\"' in block else block


def find_multiline_rows(text: str, dialect: CsvDialect, line_offset: int) -> Iterator[tuple[int, int]]:
    """Yield the first and last line number of each multiline row, after `line_offset`. Raise for a stray quote."""
    lines = io.StringIO(text, newline="").readlines()
    padding = re.compile(rf"(?<={dialect.quote}) +(?={re.escape(dialect.delimiter)}|\r|$)")
    # With their digits masked, the values of numeric, date and categorical columns recur.
    reader = dialect.create_reader(re.sub("[0-9]+", "0", line) for line in [*lines, "\n"])
    rows: list[tuple[list[str], int]] = [([], 0), *((row, reader.line_num) for row in reader)]
    known_values = {entry for row, _ in rows for entry in enumerate(row)}
    for (_, start), (row, end) in itertools.pairwise(rows):
        if end == start + 1:
            continue
        try:
            next(dialect.create_reader((padding.sub("", line) for line in lines[start:end]), strict=True))
        except csv.Error:
            is_stray = True
        else:
            if any(line.count(dialect.delimiter) != len(row) - 1 for line in lines[start:end] if line.strip()):
                continue
            column = next(index for index, field in enumerate(row) if "\n" in field or "\r" in field)
            enclosed = enumerate(re.split(rf"[\r\n]+|{re.escape(dialect.delimiter)}", row[column]), column)
            is_known = [(j % len(row), value) in known_values for j, value in enclosed if j % len(row) != column]
            is_stray = 2 * sum(is_known) >= len(is_known) > 0
        if is_stray:
            cause = f"line {line_offset + start + 1} opens a quote that absorbs rows: {lines[start].rstrip()!r:.80}"
            raise ValueError(f"{cause}. Close it, or double it inside a quoted field")
        if len(row) > 1:
            yield line_offset + start + 1, line_offset + end

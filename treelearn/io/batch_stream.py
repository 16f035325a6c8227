"""The options that every reader takes, and the stream of Arrow batches that it returns."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from treelearn.data.schema import Schema
from treelearn.data.validation import check_choice, check_integer

WIDTH_VARIANTS = "[\uff00-\uffef]+"  # Full-width Latin and half-width kana. NFKC on all text would equate m² and m2.


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Options for reading a table. `treelearn.read_table` documents the fields that have no comment."""

    sheet: str | int | None = None
    header: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    max_year: int | None = None
    percent: str | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()
    text_columns: Sequence[str] = ()
    schema: Schema | None = None  # A fitted model's schema, whose column types and categories apply to the file.
    expected_columns: Sequence[str] = ()  # Names that the header should contain.
    numeric_columns: Sequence[str] = ()  # Training forces these to be numeric, so unparseable values are no error.
    excluded_columns: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)  # Output: what the reader skipped, merged or assumed.

    def __post_init__(self) -> None:
        check_integer("header", self.header, 0, allow_none=True)
        check_choice("decimal", self.decimal, (".", ",", None))
        check_choice("date_order", self.date_order, ("dmy", "mdy", "ymd", None))
        check_integer("max_year", self.max_year, 1800, 2200, allow_none=True)
        check_choice("percent", self.percent, ("points", "fraction", None))
        if self.delimiter is not None and len(self.delimiter.encode()) != 1:
            raise ValueError(f"delimiter must be one ASCII character, not {self.delimiter!r}.")

    @property
    def known_column_names(self) -> list[str]:
        """Column names that identify the header row."""
        return [*self.expected_columns, *(self.schema.names if self.schema else ())]


class BatchStream(NamedTuple):
    """A file's rows, in batches.

    Type inference parses only ``string`` columns. Text whose type the file declares is ``large_string``.
    """

    batches: Iterator[pa.Table]
    delimiter: str | None = None
    get_progress: Callable[[], float] | None = None  # Returns the fraction of the file that has been read.

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> BatchStream:
        """Wrap a DataFrame whose column types the file declares, so that type inference keeps them."""
        table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        return cls(iter([mark_strings_typed(table)]))


def mark_strings_typed(table: pa.Table) -> pa.Table:
    """Cast string columns to ``large_string``, which exempts them from type inference."""
    for index, column in enumerate(table.schema):
        if pa.types.is_string(column.type) or pa.types.is_string_view(column.type):
            table = table.set_column(index, column.name, table[index].cast(pa.large_string()))
    return table


def format_option(name: str, value: object) -> str:
    """Format an option for a message, both as a command-line flag, quoted for the shell, and as a keyword argument."""
    return f"--{name.replace('_', '-').removesuffix('s')} {shlex.quote(str(value))} (in Python, {name}={value!r})"


def normalize_name(name: str) -> str:
    """Return a key for comparisons that ignore letter case, and all that `normalize_text` ignores."""
    return normalize_text(name).casefold()


def normalize_text(string: str) -> str:
    """Return a key for comparisons that ignore whitespace, character width and Unicode composition."""
    string = re.sub(WIDTH_VARIANTS, lambda match: unicodedata.normalize("NFKC", match[0]), string)
    return " ".join(unicodedata.normalize("NFC", string).split())

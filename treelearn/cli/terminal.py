"""Terminal output: results go to standard output, and notes to standard error."""

import json
import sys
from collections.abc import Iterable

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from treelearn.model.formatting import format_single_line

REDIRECTED_WIDTH = 10_000  # Prevents line wrapping when standard output is a file or a pipe.
DEFAULT_DECIMALS = 3
MAX_RATE_DECIMALS = 6


def _create_console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else REDIRECTED_WIDTH)


def print_heading(text: str) -> None:
    """Print a section heading."""
    _create_console().print(Text(f"\n{format_single_line(text)}", "bold"))


def print_notes(notes: Iterable[str]) -> None:
    """Print each distinct note on one line to standard error, so that piped results are unaffected."""
    for note in dict.fromkeys(notes):
        print(format_single_line(note), file=sys.stderr)


def print_table(frame: pd.DataFrame, include_index: bool = False) -> None:
    """Print a table with right-aligned numeric columns."""
    if include_index:
        frame = frame.reset_index(allow_duplicates=True)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.dtypes.items():
        table.add_column(
            format_single_line(str(name)), justify="right" if dtype.kind in "fiu" else "left", overflow="fold"
        )
    decimals = _select_decimals(frame)
    for row in frame.itertuples(index=False):
        table.add_row(*map(_format_table_value, row, decimals, strict=True))
    with (console := _create_console()).capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _select_decimals(frame: pd.DataFrame) -> list[int]:
    """Return each column's number of decimals. Rates get enough to show two significant digits of the smallest."""
    is_rate = [
        dtype.kind == "f" and str(name).endswith(("rate", "ci_low", "ci_high")) for name, dtype in frame.dtypes.items()
    ]
    rates = frame.loc[:, is_rate].to_numpy(np.float64)
    required_decimals = 1 - int(np.floor(np.log10(rates.min(where=rates > 0, initial=1))))
    return np.where(is_rate, np.clip(required_decimals, DEFAULT_DECIMALS, MAX_RATE_DECIMALS), DEFAULT_DECIMALS).tolist()


def _format_table_value(value: object, decimals: int) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.{decimals}f}"
    return f"{value:,}" if type(value) is int else format_single_line(str(value))


def print_json(content: object) -> None:
    """Print `content` as JSON. A DataFrame becomes a list of objects, with null for missing values."""

    def to_serializable(value: object) -> object:
        if isinstance(value, pd.DataFrame):
            return value.astype(object).where(value.notna(), None).to_dict("records")
        return value.tolist() if hasattr(value, "tolist") else str(value)

    print(json.dumps(content, default=to_serializable, ensure_ascii=False, indent=2))

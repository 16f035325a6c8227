"""A progress bar for long operations, shown only if stderr is a terminal."""

import contextlib
import multiprocessing
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

PROGRESS_DELAY_SECONDS = 3.0

_active_displays: list[Progress] = []  # At most one: nested operations report to the outermost display.


def is_stderr_terminal() -> bool:
    """Return whether stderr is a terminal. It may be closed, None, or a replacement without ``isatty``."""
    try:
        return sys.stderr.isatty()
    except AttributeError, ValueError:
        return False


@contextlib.contextmanager
def show_progress(label: str, delay_seconds: float = 0.0) -> Iterator[None]:
    """Show a progress bar and the elapsed time on stderr after ``delay_seconds``, and clear them on exit."""
    is_worker = threading.current_thread() is not threading.main_thread() or multiprocessing.parent_process()
    if (
        _active_displays or (delay_seconds and is_worker) or not is_stderr_terminal()
    ):  # Concurrent fits show no progress.
        yield
        return
    from rich import console, progress

    columns = progress.SpinnerColumn(), label, progress.BarColumn(), progress.TimeElapsedColumn(), "{task.description}"
    display = progress.Progress(*columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False)
    display.add_task("", total=None)
    timer = threading.Timer(delay_seconds, display.start)
    _active_displays.append(display)
    try:
        timer.start()
        yield
    finally:
        _active_displays.clear()
        timer.cancel()
        timer.join()
        display.live.stop()


def report_progress(completed_fraction: float, description: str = "") -> None:
    """Update the active progress bar, if there is one."""
    for display in _active_displays:
        display.update(display.task_ids[0], total=1, completed=min(completed_fraction, 0.99), description=description)

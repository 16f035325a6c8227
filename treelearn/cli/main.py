"""The entry point: command registration, exit codes, error reporting and signal handling."""

import gc
import os
import signal
import sys
import threading
import warnings
from types import FrameType

import typer

from treelearn import __version__
from treelearn.cli import (
    bin_commands,
    campaign_commands,
    compile_command,
    draw_command,
    model_commands,
    monitoring_commands,
    ranking,
    report_command,
    rule_commands,
    training,
)
from treelearn.cli.options import add_read_options
from treelearn.runtime.files import remove_temporary_files
from treelearn.runtime.progress import is_stderr_terminal

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_BROKEN_PIPE = 141

app = typer.Typer(
    help="Decision trees from your table.\n\nExample: treelearn fit customers.csv --target Churn",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command_name, command in (
    ("fit", training.fit_tree),
    ("predict", model_commands.predict_rows),
    ("evaluate", monitoring_commands.evaluate_model),
    ("threshold", monitoring_commands.set_threshold),
    ("segments", monitoring_commands.compare_segments),
    ("nodes", campaign_commands.list_nodes),
    ("profit", campaign_commands.compute_profit),
    ("refresh", monitoring_commands.refresh_model),
    ("stability", monitoring_commands.measure_stability),
    ("rank", ranking.rank_columns),
    ("discretize", bin_commands.discretize_columns),
    ("rules", rule_commands.list_rules),
    ("find-rules", rule_commands.find_rules),
    ("read-rules", rule_commands.read_rules),
    ("overlap", rule_commands.measure_overlap),
    ("surrogate", rule_commands.fit_surrogate),
    ("explain", model_commands.explain_prediction),
    ("draw", draw_command.draw_tree),
    ("report", report_command.write_report),
    ("export", model_commands.export_model),
):
    app.command(command_name)(add_read_options(command))
app.command("compile")(compile_command.compile_kernels)


@app.callback(invoke_without_command=True)
def _handle_global_options(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Show the version.")
) -> None:
    if version or not context.invoked_subcommand:
        typer.echo(f"treelearn {__version__}" if version else context.get_help())
        raise typer.Exit


def run_command(arguments: list[str]) -> int:
    """Run a command and return its exit code. A user error is reported as one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *args, **kwargs: _print_diagnostic("warning", message)
            return app(arguments, "treelearn", standalone_mode=False) or 0
    except SystemExit:  # typer raises this when standard output is a closed pipe.
        return EXIT_BROKEN_PIPE
    except OSError as error:
        _print_diagnostic("error", _format_os_error(error))
    except (ValueError, TypeError, ImportError) as error:
        _print_diagnostic("error", error)
    except MemoryError:
        _print_diagnostic("error", "The table does not fit in memory. Split it into files, and pass their directory.")
    except Exception as error:
        if not hasattr(error, "format_message"):  # Only typer's usage errors have this method.
            raise
        _print_diagnostic("error", error.format_message())
        return EXIT_USAGE
    return EXIT_FAILURE


def _print_diagnostic(severity: str, message: object) -> None:
    print(f"{severity}: {' '.join(str(message).splitlines())}", file=sys.stderr)


def _format_os_error(error: OSError) -> str:
    """Format an error with its path. If the file does not exist, suggest a similar name in the same directory."""
    import difflib
    from pathlib import Path

    if not error.filename:
        return str(error)
    path = Path(error.filename)
    siblings = [sibling.name for sibling in path.parent.glob("*")] if isinstance(error, FileNotFoundError) else []
    suggestions = difflib.get_close_matches(path.name, siblings, n=1)
    return f"{path}: {error.strerror}." + (f" Did you mean {path.with_name(suggestions[0])}?" if suggestions else "")


def main() -> None:
    """Run the command in a worker thread, so that the main thread can handle signals while compiled code runs."""
    gc.set_threshold(200_000)  # Imports allocate many objects but no garbage, so frequent collections only cost time.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        remove_temporary_files()
        if is_stderr_terminal():
            os.write(sys.stderr.fileno(), b"\x1b[?25h\n")  # Restore the cursor, which a progress bar hides.
        os._exit(128 + signal_number)

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, handle_signal)
    exit_codes: list[int] = []
    worker = threading.Thread(target=lambda: exit_codes.append(run_command(sys.argv[1:])), daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    gc.freeze()  # The collection at interpreter shutdown then skips all existing objects.
    sys.exit(exit_codes[0] if exit_codes else EXIT_FAILURE)

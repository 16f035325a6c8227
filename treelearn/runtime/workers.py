"""Compilation in other processes, which fill the on-disk cache. Within one process, numba compiles under one lock."""

import atexit
import contextlib
import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import numba
from numba.core import event

from treelearn.runtime.cache import has_writable_cache
from treelearn.runtime.threads import ThreadPool, count_available_cpus

# The functions of `treelearn.compilation.workloads`. Those of the second stage load the kernels of the first.
WORKLOAD_STAGES = (
    ("compile_grower", "compile_other_fit_kernels"),
    ("compile_learners", "compile_oblique_splits", "compile_discretizers"),
)
is_worker = False  # Whether this process runs a workload.


def _start_workload(name: str, stderr: int) -> subprocess.Popen[str]:
    """Start a workload in a new interpreter, which uses the same copy of the package and the same cache as this one."""
    import_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if isinstance(entry, str))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "treelearn.compilation", name],
        env=os.environ | {"PYTHONPATH": import_path, "NUMBA_CACHE_DIR": str(numba.config.CACHE_DIR or "")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        text=True,
        errors="replace",
    )


def _run_workload(name: str) -> None:
    process = _start_workload(name, subprocess.PIPE)
    _, stderr = process.communicate()
    if process.returncode:
        raise OSError(f"A compilation process exited with code {process.returncode}. {stderr[-500:]}")


def compile_all_kernels() -> None:
    """Compile every kernel that the cache lacks, on all CPUs."""
    with ThreadPool(n_jobs=-1) as pool:
        for stage in WORKLOAD_STAGES:
            pool.map(_run_workload, stage)


def compile_concurrently(kernel: Callable[..., object], workload: str) -> None:
    """Run ``workload`` in another process whenever this one has to compile ``kernel``, if a CPU is free for it."""
    event.register("numba:compile", _WorkloadStarter(kernel, workload))


class _WorkloadStarter(event.Listener):
    """The process is only an optimization: this one compiles whatever it does not find in the cache."""

    def __init__(self, kernel: Callable[..., object], workload: str) -> None:
        self.kernel, self.workload = kernel, workload

    def on_start(self, compile_event: event.Event) -> None:
        if (
            compile_event.data["dispatcher"] is self.kernel
            and Path(sys.executable or "").name.lower().startswith("python")  # Not an embedding program.
            and not getattr(sys, "frozen", False)
            and not (is_worker or multiprocessing.parent_process())
            and count_available_cpus() > 1
            and has_writable_cache(self.kernel)
        ):
            with contextlib.suppress(OSError, RuntimeError):  # The system refuses a new process or thread.
                process = _start_workload(self.workload, subprocess.DEVNULL)
                atexit.register(process.kill)
                threading.Thread(target=process.wait, daemon=True).start()  # Prevents a zombie process.

    def on_end(self, compile_event: event.Event) -> None:
        pass

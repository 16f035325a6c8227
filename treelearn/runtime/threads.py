"""Thread pools for kernels that release the GIL.

Each pool lasts for one call, so unlike numba's threading layers it is fork-safe and thread-safe. Compiled code does
not handle signals, so a long task runs on a worker thread and polls an interrupt flag that Ctrl-C sets.
"""

import contextvars
import functools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Self

import numpy as np

# For fewer elements (rows x features), starting threads takes more time than it saves.
MIN_PARALLEL_ELEMENTS = 60_000

_thread_state = threading.local()
_NEVER_INTERRUPTED = np.zeros(1, np.bool_)


@functools.cache
def count_available_cpus() -> int:
    """Return the number of CPUs that this process may use."""
    import joblib  # It respects the CPU quotas of containers, but is slow to import.

    return joblib.cpu_count()


def get_interrupt_flag() -> np.ndarray:
    """Return the one-element Boolean array that tells the kernels of the current thread to return early."""
    return getattr(_thread_state, "interrupt_flag", _NEVER_INTERRUPTED)


def raise_if_interrupted() -> None:
    """Raise KeyboardInterrupt if the interrupt flag of the current thread is set."""
    if get_interrupt_flag()[0]:
        raise KeyboardInterrupt


def _install_interrupt_flag(interrupt_flag: np.ndarray) -> None:
    _thread_state.interrupt_flag = interrupt_flag


def _run_interruptibly[Result](task: Callable[[], Result], n_elements: float) -> Result:
    """Run ``task``, on a worker thread if ``n_elements`` is large, so that Ctrl-C returns immediately."""
    if n_elements < MIN_PARALLEL_ELEMENTS or threading.current_thread() is not threading.main_thread():
        return task()
    interrupt_flag = np.zeros(1, np.bool_)
    executor = ThreadPoolExecutor(1, initializer=_install_interrupt_flag, initargs=(interrupt_flag,))
    try:
        future = executor.submit(contextvars.copy_context().run, task)
        while not wait([future], timeout=0.1).done:  # On Windows, a wait without a timeout ignores Ctrl-C.
            pass
        return future.result()
    finally:
        interrupt_flag[0] = True
        executor.shutdown(wait=False)


class ThreadPool:
    """A pool of ``n_jobs`` threads, or only the calling thread if ``n_elements`` is small."""

    def __init__(self, n_jobs: int | None = 1, n_elements: float = float("inf")) -> None:
        if n_jobs == 1 or n_elements < MIN_PARALLEL_ELEMENTS:
            self.n_threads = 1
        elif n_jobs is None or n_jobs < 0:
            self.n_threads = max(1, count_available_cpus() + 1 + (n_jobs or -1))
        else:
            self.n_threads = n_jobs
        self._executor = None
        if self.n_threads > 1:
            self._executor = ThreadPoolExecutor(
                self.n_threads, initializer=_install_interrupt_flag, initargs=(get_interrupt_flag(),)
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)

    def map[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply ``function`` to every item, and return the results in the order of ``items``."""

        def process_item(item: Item) -> Result:
            raise_if_interrupted()
            return function(item)

        return list((self._executor.map if self._executor else map)(process_item, items))

    def map_ranges[Result](self, function: Callable[[int, int], Result], length: int) -> list[Result]:
        """Divide ``range(length)`` into one chunk per thread, and call ``function(start, stop)`` on each."""
        bounds = [length * chunk // self.n_threads for chunk in range(self.n_threads + 1)]
        return self.map(lambda chunk_bounds: function(*chunk_bounds), pairwise(bounds))


SINGLE_THREAD_POOL = ThreadPool()


def run_with_thread_pool[Result](n_jobs: int | None, n_elements: float, task: Callable[[ThreadPool], Result]) -> Result:
    """Call ``task`` with a new `ThreadPool`, such that Ctrl-C can interrupt it."""

    def run_task() -> Result:
        with ThreadPool(n_jobs, n_elements) as thread_pool:
            return task(thread_pool)

    return _run_interruptibly(run_task, n_elements)

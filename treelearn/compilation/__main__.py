"""The worker process: it runs the workload that its argument names."""

import os
import sys
import threading
import time

POLL_SECONDS = 0.2


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when the parent is killed, and so runs no exit handler. On Windows, the parent PID never changes."""
    while os.getppid() == parent_pid:
        time.sleep(POLL_SECONDS)
    os._exit(1)


def _run_workload(name: str) -> None:
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()  # Before the slow imports.
    from treelearn.compilation import workloads
    from treelearn.runtime import cache, workers

    cache.portable_directories.clear()  # The portable code of a platform wheel is slower than code for this CPU.
    workers.is_worker = True
    getattr(workloads, name)()


_run_workload(sys.argv[1])

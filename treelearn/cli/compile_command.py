"""The command that compiles the kernels ahead of their first use."""

from treelearn.runtime.progress import show_progress


def compile_kernels() -> None:
    """Compile all code for this machine now, so that no later command waits for it. For container images and CI.

    Example: treelearn compile
    """
    from treelearn.cli import terminal
    from treelearn.runtime.cache import has_writable_cache
    from treelearn.runtime.workers import compile_all_kernels
    from treelearn.training.grower.loop import grow_nodes

    if not has_writable_cache(grow_nodes):
        raise OSError("No cache directory is writable. Set NUMBA_CACHE_DIR to a writable directory.")
    with show_progress("Compiling"):
        compile_all_kernels()
    terminal.print_notes(["The compiled code is cached."])

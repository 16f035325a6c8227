"""Decorators that compile hot loops with numba. A *kernel* is a compiled function that Python can call."""

import gc
import sys
from collections.abc import Callable
from typing import Any, SupportsInt

import numba
import numpy as np
from numba.core import event

from treelearn.runtime.cache import enable_cache
from treelearn.runtime.compiler import LinkOnlyCompiler
from treelearn.runtime.progress import is_stderr_terminal

# Casts for arguments inside kernels. Without them, numba recompiles the callee for each narrower type or literal.
i64: Callable[[SupportsInt], int] = np.int64  # type: ignore[assignment]
as_bool: Callable[[object], bool] = np.bool_  # type: ignore[assignment]

_INTERNAL_OPTIONS = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "pipeline_class": LinkOnlyCompiler,
}


def jit_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a kernel that releases the GIL and is cached on disk."""
    return _create_cached_dispatcher(function, nogil=True, error_model="numpy", _nrt=True)


def jit_no_alloc[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a kernel that cannot allocate, so that threads share arrays without reference counting."""
    return _create_cached_dispatcher(function, nogil=True, error_model="numpy", _nrt=False)


def jit_with_gil[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a kernel that calls back into Python."""
    return _create_cached_dispatcher(function, _nrt=True)


def jit_internal[Function: Callable[..., object]](function: Function) -> Function:
    """Compile an internal function: only compiled code can call it, and it cannot allocate or return an array."""
    return _create_dispatcher(function, **_INTERNAL_OPTIONS)


def jit_internal_alloc[Function: Callable[..., object]](function: Function) -> Function:
    """Compile an internal function that allocates. Its callers must be allowed to allocate too."""
    return _create_dispatcher(function, **_INTERNAL_OPTIONS | {"_nrt": True})


def jit_reassociate[Function: Callable[..., object]](function: Function) -> Function:
    """Compile an internal function whose floating-point sums may be reordered, so that LLVM can vectorize them."""
    return _create_dispatcher(function, fastmath={"reassoc"}, **_INTERNAL_OPTIONS)


def jit_force_inline[Function: Callable[..., object]](function: Function) -> Function:
    """Compile an internal function that LLVM always inlines, which avoids the cost of passing many arrays."""
    return _create_dispatcher(function, forceinline=True, **_INTERNAL_OPTIONS)


def jit_inline[Function: Callable[..., object]](function: Function) -> Function:
    """Inline a large function into its only caller at the numba IR level, so that it is not compiled separately."""
    return _create_dispatcher(function, inline="always", error_model="numpy")


def _create_dispatcher(function: Callable[..., object], **options: Any) -> Any:
    """Apply ``numba.njit`` even under NUMBA_DISABLE_JIT, because intrinsics cannot run in the interpreter."""
    was_disabled = numba.config.DISABLE_JIT
    numba.config.DISABLE_JIT = False
    try:
        return numba.njit(function, no_rewrites=True, **options)
    finally:
        numba.config.DISABLE_JIT = was_disabled


def _create_cached_dispatcher(function: Callable[..., object], **options: object) -> Any:
    dispatcher = _create_dispatcher(function, no_cfunc_wrapper=True, **options)
    enable_cache(dispatcher)
    return dispatcher


class _CompilationListener(event.Listener):
    """Pauses the garbage collector during compilation, and prints a one-time notice if stderr is a terminal.

    The compiler allocates millions of objects, and traversing them repeatedly takes seconds.
    numba compiles under a global lock, so the callbacks never run concurrently.
    """

    has_printed_notice = was_gc_enabled = was_jit_disabled = False
    nesting_depth = 0

    def on_start(self, compile_event: event.Event) -> None:
        if not self.nesting_depth and compile_event.data["dispatcher"].py_func.__module__.startswith("treelearn."):
            self.was_gc_enabled = gc.isenabled()
            gc.disable()
            self.was_jit_disabled = numba.config.DISABLE_JIT
            numba.config.DISABLE_JIT = False  # numba also compiles its own implementations of NumPy functions.
            if not self.has_printed_notice and is_stderr_terminal():
                self.has_printed_notice = True
                print("treelearn: compiling for this machine; later runs skip this.", file=sys.stderr)
        self.nesting_depth += 1

    def on_end(self, compile_event: event.Event) -> None:
        self.nesting_depth -= 1
        if not self.nesting_depth and self.was_gc_enabled:
            self.was_gc_enabled = False
            if not gc.get_freeze_count():  # Move the new objects to the oldest generation without traversing them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
        if not self.nesting_depth and self.was_jit_disabled:
            self.was_jit_disabled = False
            numba.config.DISABLE_JIT = True


event.register("numba:compile", _CompilationListener())

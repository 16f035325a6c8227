"""On-disk cache of compiled code. A stale, corrupt or unwritable cache file only causes a recompilation.

This module relies on private names in numba; tests/runtime/test_jit.py fails if they are removed.
"""

import contextlib
import functools
import hashlib
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numba
from numba.core import caching, serialize
from numba.core.dispatcher import Dispatcher

DIGEST_BYTES = hashlib.sha256().digest_size

# A platform wheel has code for a generic CPU here. It is used if the cache has none for this CPU.
portable_directories = [Path(__file__).with_name("portable")]

type CacheKey = tuple[Any, ...]  # numba's index key: (signature, (triple, CPU name, CPU features), code hashes).


def enable_cache(dispatcher: Dispatcher) -> None:
    """Cache the compiled code of ``dispatcher`` on disk. Do nothing if numba cannot locate its source file."""
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = _KernelCache(dispatcher.py_func)  # type: ignore[attr-defined]


def has_writable_cache(kernel: Any) -> bool:
    """Return whether the compiled code of ``kernel`` is written to disk."""
    return isinstance(kernel._cache, _KernelCache) and not isinstance(kernel._cache._impl.locator, _ReadOnlyLocator)


@functools.cache
def compute_source_hash() -> bytes:
    """Hash numba's version and every source file of the package.

    numba checks only the file that defines a kernel, so it would load stale code after a callee's file changed.
    """
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"\0".join([numba.__version__.encode(), *sources])).digest()


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """The fallback if no directory is writable, in which case numba's locators would not load compiled code either."""

    @classmethod
    def from_function(cls, py_func: Callable[..., object], py_file: str) -> Self:
        return cls(py_func, py_file)


class _KernelCacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)


class _KernelCache(caching.FunctionCache):
    _impl_class = _KernelCacheImpl

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        # numba skips this directory if it is read-only, but another user may have run `treelearn compile` to fill it.
        locator_class = caching.UserProvidedCacheLocator if numba.config.CACHE_DIR else caching.InTreeCacheLocator
        primary_directory = locator_class(function, function.__code__.co_filename).get_cache_path()
        self._cache_file = _ChecksummedCacheFiles(Path(self.cache_path, self._impl.filename_base), primary_directory)

    def save_overload(self, signature: object, compile_result: object) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compile_result)


class _ChecksummedCacheFiles:
    """One file per signature, prefixed with a checksum of the package source, the signature and the payload."""

    def __init__(self, path_prefix: Path, primary_directory: str) -> None:
        self.path_prefix, self.primary_directory = path_prefix, primary_directory

    def _get_path_and_salt(self, key: CacheKey) -> tuple[Path, bytes]:
        # key[2] hashes the function's code. In the file name, it would leave an orphaned file at every upgrade.
        key_hash = hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:16]
        salt = compute_source_hash() + key_hash.encode() + str(numba.config.BOUNDSCHECK).encode()
        return Path(f"{self.path_prefix}.{key_hash}.nbc"), salt

    def load(self, key: CacheKey) -> object:
        native_path, native_salt = self._get_path_and_salt(key)
        native_files = [(native_path, native_salt), (Path(self.primary_directory, native_path.name), native_salt)]
        generic_path, generic_salt = self._get_path_and_salt((key[0], (key[1][0], "generic", "")))
        portable_files = [(directory / generic_path.name, generic_salt) for directory in portable_directories]
        for path, salt in native_files + portable_files:
            with contextlib.suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
                if checksum == hashlib.sha256(salt + payload).digest():
                    return pickle.loads(payload)
        return None

    def save(self, key: CacheKey, compile_result: object) -> None:
        path, salt = self._get_path_and_salt(key)
        payload = serialize.dumps(compile_result)
        temporary_path = path.with_suffix(f".{uuid.uuid4().hex[:16]}")
        try:
            temporary_path.write_bytes(hashlib.sha256(salt + payload).digest() + payload)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self.path_prefix.parent.glob(f"{self.path_prefix.name}.*.nbc"):
            path.unlink(missing_ok=True)

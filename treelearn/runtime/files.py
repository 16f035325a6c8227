"""Checks of output paths, and atomic writes: a failed write leaves the previous file, or no file."""

import errno
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

type FilePath = str | os.PathLike[str]

EXTENSIONS_BY_FORMAT = {
    "dot": (".dot", ".gv"),
    "html": (".html", ".htm"),
    "json": (".json",),
    "onnx": (".onnx",),
    "pmml": (".pmml", ".xml"),
    "python": (".py",),
    "sql": (".sql",),
    "text": (".txt", ".rules"),
}
# A file with one of these extensions must have that format. Any other extension, and .txt, implies no format.
_RESERVED_EXTENSIONS = {
    *(extension for extensions in EXTENSIONS_BY_FORMAT.values() for extension in extensions),
    *(".csv", ".tsv", ".jsonl", ".parquet", ".feather", ".xlsx", ".xls", ".ods"),
    *(".pdf", ".svg", ".png", ".jpg", ".jpeg", ".doc", ".docx", ".pptx", ".gz", ".bz2", ".xz", ".zip"),
} - {".txt"}

_temporary_directories: list[Path] = []
_creation_lock = threading.RLock()


def check_extension(path: FilePath | None, file_format: str) -> None:
    """Raise ValueError if ``path`` has the extension of a format other than ``file_format``. None is accepted."""
    extensions = EXTENSIONS_BY_FORMAT[file_format]
    if path is None or (extension := Path(path).suffix.lower()) not in _RESERVED_EXTENSIONS.difference(extensions):
        return
    hint = (
        " For a PDF, open that file in a browser and print it." if (file_format, extension) == ("html", ".pdf") else ""
    )
    raise ValueError(
        f"Cannot write {os.fspath(path)}: the output format is {file_format.upper()}, which does not match "
        f"{extension}. Use the extension {extensions[0]}.{hint}"
    )


def check_writable(path: FilePath) -> None:
    """Raise an error if ``path`` has no directory, or exists and is not a writable file."""
    destination = Path(path).resolve()
    if not destination.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)}: the directory {destination.parent} does not exist.")
    if destination.exists() and not destination.is_file():
        raise ValueError(f"Cannot write {os.fspath(path)}: it is a directory or a device, not a file.")
    for required in (destination, destination.parent):  # A rename would replace even a read-only file.
        # os.access grants the superuser every permission, so the mode is checked too.
        if required.exists() and not (os.access(required, os.W_OK) and required.stat().st_mode & 0o222):
            subject = "it" if required is destination else "its directory"
            raise PermissionError(f"Cannot write {os.fspath(path)}: {subject} is read-only. Choose another path.")


@contextmanager
def write_atomically(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path with the file name of ``path``, and rename it to ``path`` if the block succeeds.

    An OSError from writing or renaming the temporary file is raised with ``path`` as its file name.
    """
    check_writable(path)
    destination = Path(path).resolve()
    directory = destination.parent / f".treelearn-{uuid.uuid4().hex[:12]}"
    try:
        with _creation_lock:
            _temporary_directories.append(directory)
            # On Windows, a file moved out of a private directory would keep that directory's access control list.
            directory.mkdir(0o777 if os.name == "nt" else 0o700)
        yield (temporary_path := directory / Path(path).name)
        if destination.exists():
            shutil.copymode(destination, temporary_path)
        temporary_path.replace(destination)
    except OSError as error:
        is_write_error = error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)  # These have no file name.
        if not is_write_error and directory.name not in str(error.filename):
            raise  # The block also reads its input.
        hint = ". If another program has the file open, close it" if isinstance(error, PermissionError) else ""
        raise OSError(error.errno, f"{error.strerror}{hint}", os.fspath(path)) from None
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        _temporary_directories.remove(directory)


def remove_temporary_files() -> None:
    """Remove the temporary files of all unfinished writes, before the process exits without unwinding its threads."""
    _creation_lock.acquire()  # Never released, so that no thread starts another write.
    for directory in list(_temporary_directories) * 2:  # A thread may create its file during the first attempt.
        shutil.rmtree(directory, ignore_errors=True)

"""The envelope of a saved file: format name, version and checksum."""

import hashlib
import json
import os
from pathlib import Path

from treelearn.data.limits import MAX_FILE_BYTES
from treelearn.runtime.files import FilePath, check_extension, write_atomically

FORMAT_NAME = "treelearn"
FORMAT_VERSION = 3


def compute_checksum(content: object) -> str:
    """Return the SHA-256 hash of ``content`` as canonical JSON, independent of whitespace and key order."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def write_document(path: FilePath, content: object) -> None:
    """Write JSON-serializable ``content`` in its envelope, atomically."""
    check_extension(path, "json")
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "sha256": compute_checksum(content),
        "content": content,
    }
    text = json.dumps(document, allow_nan=False)
    if len(text) > MAX_FILE_BYTES:
        raise ValueError(f"The model file would have {len(text):,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text + "\n", "ascii")


def read_document(path: FilePath) -> object:
    """Return the content of a file, after checking its size, format name, version and checksum."""
    name = os.fspath(path)
    if Path(path).stat().st_size > MAX_FILE_BYTES + 1:
        raise ValueError(f"{name} is larger than the limit of {MAX_FILE_BYTES:,} bytes for a model file.")
    try:
        document = json.loads(Path(path).read_bytes())
        content = document.get("content") if isinstance(document, dict) else None
        digest = compute_checksum(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not a treelearn model, or is truncated: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise ValueError(f"{name} is not a treelearn model.")
    check_version(name, document.get("version"))
    if document.get("sha256") != digest:
        raise ValueError(f"{name} was edited or corrupted after it was saved: its checksum does not match.")
    return content


def check_version(source_name: str, version: object) -> None:
    """Raise ValueError if this release cannot read the format ``version``."""
    if version not in range(1, FORMAT_VERSION + 1):
        message = f"{source_name} has format version {version!r}, but this treelearn reads up to {FORMAT_VERSION}."
        if isinstance(version, int) and version > FORMAT_VERSION:
            message += " It was saved by a newer treelearn; upgrade to open it."
        raise ValueError(message)

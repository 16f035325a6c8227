"""The TOML file in which an editor keeps its edits: a ``steering`` value, and the calls that produced it."""

import itertools
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from treelearn.runtime.files import FilePath, check_writable, write_atomically
from treelearn.training.forced_splits.history import EDIT_METHODS, EditCall, to_builtin
from treelearn.training.forced_splits.specification import HISTORY_KEY, ForcedSplitSpec, parse_forced_splits


class SavedEdits(NamedTuple):
    """The content of a steering file."""

    steering: dict[str, object]
    root_spec: ForcedSplitSpec  # ``steering``, parsed.
    calls: list[EditCall]


class SteeringFile:
    """A steering file. A write never destroys content that this object did not read or write."""

    def __init__(self, path: FilePath) -> None:
        self.name = str(path)
        self.path = Path(path).resolve()  # The working directory may change.
        if self.path.suffix.lower() != ".toml":
            raise ValueError(f"The name of a steering file must end in .toml, unlike {self.name!r}.")
        if not self.path.is_file():
            check_writable(path)
        self._known_content = b""  # The content at the last read or write.
        self._needs_backup = False

    def read_edits(self) -> SavedEdits:
        """Return the content, which is empty if the file does not exist. Malformed calls are ignored."""
        self._known_content = self._read_content()
        try:
            steering = tomllib.loads(self._known_content.decode("utf-8-sig"))
            root_spec = parse_forced_splits(steering)
        except ValueError as error:
            raise self.create_read_error(error) from None
        history = steering.pop(HISTORY_KEY, [])
        calls = [
            EditCall(method=entry.pop("method"), arguments=entry)
            for entry in (history if isinstance(history, list) else [])
            if isinstance(entry, dict) and entry.get("method") in EDIT_METHODS
        ]
        self._needs_backup = self._known_content != _serialize_edits(steering, calls)  # It has comments, for example.
        return SavedEdits(steering=steering, root_spec=root_spec, calls=calls)

    def create_read_error(self, cause: Exception) -> ValueError:
        """Return the error for content that is invalid, or that does not apply to the editor's rows."""
        return ValueError(
            f"Cannot load the edits in {self.name}. {str(cause).removesuffix('.')}. The file is unchanged: correct it, "
            "or pass another steering_file."
        )

    def request_backup(self) -> None:
        """Make the next write copy the current content to a backup file first."""
        self._needs_backup = True

    def write_edits(self, steering: Mapping[str, object], calls: Sequence[EditCall]) -> None:
        """Replace the file atomically. Raise ValueError if another editor or program has written it."""
        content, previous_content = _serialize_edits(steering, calls), self._read_content()
        if previous_content not in (self._known_content, content, b""):
            if not self._known_content:
                raise ValueError(
                    f"{self.name} already holds other edits. Open it with edit(steering_file=...), or save this "
                    "editor's edits under another name."
                )
            raise ValueError(
                f"{self.name} was changed by another editor or by hand. Call edit again to load it, or save this "
                "editor's edits under another name."
            )
        if self._needs_backup and previous_content:
            backup_paths = (self.path.with_suffix(f".backup{number}.toml") for number in itertools.count(1))
            _write_content(next(path for path in backup_paths if not path.exists()), previous_content)
        self._needs_backup = False
        _write_content(self.path, content)
        self._known_content = content

    def _read_content(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def _write_content(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def _serialize_edits(steering: Mapping[str, object], calls: Sequence[EditCall]) -> bytes:
    import tomlkit

    history = [{"method": call.method, **call.arguments} for call in calls]
    document = {key: to_builtin(value) for key, value in steering.items()}
    return tomlkit.dumps(document | {HISTORY_KEY: history}).encode()

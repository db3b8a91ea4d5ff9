"""A folder that a command fills. It replaces a file only if it wrote it, and nobody has changed it since."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vinebench.errors import UserError
from vinebench.media.images import find_files
from vinebench.values import sha256


def journal_of(root: Path, command: str) -> Path:
    """A line of JSON for each file that the command wrote: its name, its checksum, and what it was made from."""
    return root / f".vinebench-{command}"


class OutputFolder:
    def __init__(self, root: Path, command: str, parts: Iterable[str] = (".",)) -> None:
        """Refuses at once if `parts`, the files and folders that will be written, hold someone else's files."""
        self.root = root
        self._journal = journal_of(root, command)
        self.origins: dict[str, str] = {}
        """By name, of the files that earlier runs left in those parts."""
        with self.writing():
            if root.exists() and not root.is_dir():
                raise UserError(f"{root} is a file. Choose a new or empty folder for the output.")
            journal = self._read_journal()
            for path in (file for part in parts for file in _files(root / part)):
                name = path.relative_to(root).as_posix()
                if name not in journal or journal[name][0] != _checksum(path):
                    writer = f"vinebench {command}"
                    what = f"was changed after {writer} wrote it" if name in journal else f"was not written by {writer}"
                    raise UserError(f"{path} {what}. Choose a new or empty folder for the output.")
                self.origins[name] = journal[name][1]

    def write(self, name: str, data: bytes, origin: str = "") -> None:
        path = self.root / name
        draft = path.with_name(f".partial-{os.getpid()}")
        with self.writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(data)
            self._note(name, sha256(data), origin)
            draft.replace(path)

    def adopt(self, name: str) -> None:
        """Takes on a file that the caller wrote itself."""
        self._note(name, _checksum(self.root / name), "")

    def remove(self, names: Iterable[str]) -> None:
        """Deletes files that earlier runs left."""
        with self.writing():
            for name in list(names):
                del self.origins[name]
                (self.root / name).unlink()

    def replace_all(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Also deletes what earlier runs left outside the parts, unless it was changed."""
        self.remove(self.origins)
        with self.writing():
            for name, (checksum, _) in self._read_journal().items():
                if (path := self.root / name).is_file() and _checksum(path) == checksum:
                    path.unlink()
        for name, data in files:
            self.write(name, data)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"Cannot write to {self.root}: {error.strerror}. Choose another folder.") from error

    def _note(self, name: str, checksum: str, origin: str) -> None:
        with self._journal.open("a", encoding="ascii") as journal:
            journal.write(f"\n{json.dumps([name, checksum, origin])}")

    def _read_journal(self) -> dict[str, tuple[str, str]]:
        journal = {}
        with suppress(FileNotFoundError), self._journal.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # A line that a crash cut short.
                    name, checksum, origin = json.loads(line)
                    journal[name] = checksum, origin
        return journal


def _files(path: Path) -> list[Path]:
    return find_files(path) if path.is_dir() else [path] if os.path.lexists(path) else []


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""The guards that keep commands from overwriting a user's files.

A command replaces a file only if it wrote that file itself, and nobody has changed it since.
"""

import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from vinebench.errors import UserError
from vinebench.media.images import find_files
from vinebench.values import sha256


class JournalEntry(NamedTuple):
    """One line of JSON in a folder's journal. It is written before its file is moved into place."""

    name: str
    checksum: str
    origin: Any
    """Whatever the command noted about what the file was made from."""


class OutputFolder:
    """A folder that one command fills. A hidden journal lists the files that the command wrote there."""

    def __init__(self, root: Path, command: str, parts: Iterable[str] = (".",)) -> None:
        """Raises `UserError` if `parts`, the files and folders that will be written, hold someone else's files."""
        self.root = root
        self._command = command
        self._drafts = root / f".vinebench-{command}-drafts"
        with _writing_to(root):
            if root.exists() and not root.is_dir():
                raise UserError(f"{root} is a file. Choose a new or empty folder for the output.")
            # A run that was killed may have noted a new version of a file, and left the old one in place.
            versions = {(entry.name, entry.checksum): entry.origin for entry in read_journal(root, command)}
            found = {path.relative_to(root).as_posix(): path for part in parts for path in _files(root / part)}
            known = {name for name, _ in versions}
            checksums = {}
            for name, path in found.items():
                checksums[name] = file_checksum(path) if name in known else None
                if (name, checksums[name]) not in versions:
                    writer = f"vinebench {command}"
                    what = f"was changed after {writer} wrote it" if name in known else f"was not written by {writer}"
                    raise UserError(f"{path} {what}. Choose a new or empty folder for the output.")
        self.origins = {
            name: origin for (name, checksum), origin in versions.items() if checksums.get(name) == checksum
        }
        """The origin of each file in those parts, by its name, in the order in which they were written."""

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Creates and locks the folder for `write`, `draft` and `place`. At the end it deletes unfinished drafts."""
        is_new = not self.root.exists()
        with _writing_to(self.root), ExitStack() as stack:
            self.root.mkdir(parents=True, exist_ok=True)
            _lock(self.root, stack)
            try:
                self._drafts.mkdir(exist_ok=True)
                yield
            finally:
                shutil.rmtree(self._drafts, ignore_errors=True)
                if is_new and not any(self.root.iterdir()):
                    self.root.rmdir()

    def write(self, name: str, data: bytes, origin: Any = "") -> None:
        """Writes one file. Its old version stays until the new one is whole."""
        draft = self.draft()
        draft.write_bytes(data)
        self.place(draft, JournalEntry(name, sha256(data), origin))

    def draft(self) -> Path:
        """Returns a new path at which to build a file for `place`."""
        return self._drafts / uuid.uuid4().hex

    def place(self, draft: Path, entry: JournalEntry) -> None:
        """Moves a finished draft to its name."""
        path = self.root / entry.name
        path.parent.mkdir(parents=True, exist_ok=True)
        with journal_of(self.root, self._command).open("a", encoding="ascii") as journal:
            journal.write(f"\n{json.dumps(entry)}")
        shutil.move(draft, path)
        self.origins.pop(entry.name, None)
        self.origins[entry.name] = entry.origin

    def remove(self, names: Iterable[str]) -> None:
        """Deletes files that earlier runs wrote."""
        for name in list(names):
            del self.origins[name]
            (self.root / name).unlink()

    def replace_all(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Replaces all that earlier runs wrote, and nobody has changed, with these files.

        The new files are all built aside first, so an error on the way leaves the folder as it was.
        """
        with self.opened():
            drafts = []
            for name, data in files:
                drafts.append((self.draft(), JournalEntry(name, sha256(data), "")))
                drafts[-1][0].write_bytes(data)
            try:
                self._swap(drafts)
            except (KeyboardInterrupt, SystemExit):  # Finishing takes a moment, and avoids a mix of old and new.
                self._swap(drafts)
                raise

    def _swap(self, drafts: list[tuple[Path, JournalEntry]]) -> None:
        for draft, entry in drafts:
            if draft.exists():
                self.place(draft, entry)
        new = [self.root / entry.name for _, entry in drafts]
        placed = {path.stat()[1:3] for path in new}  # By inode and device, as some disks ignore letter case.
        for name, checksum, _ in read_journal(self.root, self._command):
            path = self.root / name
            if path.is_file() and path.stat()[1:3] not in placed and file_checksum(path) == checksum:
                path.unlink()


def journal_of(root: Path, command: str) -> Path:
    """Returns the path of the journal that a command keeps in its output folder."""
    return root / f".vinebench-{command}"


def read_journal(root: Path, command: str) -> list[JournalEntry]:
    """Returns a journal's entries, oldest first, or none if there is no journal."""
    entries = []
    with suppress(FileNotFoundError), journal_of(root, command).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):  # A line that a crash cut short.
                entries.append(JournalEntry(*json.loads(line)))
    return entries


def require_new_file(path: Path) -> None:
    """Raises `UserError` if a single output file would take the place of something."""
    if os.path.lexists(path):
        raise UserError(f"{path} exists already. Name a new file, or delete that one.")


def write_new_file(path: Path, data: bytes) -> None:
    """Writes a single output file that must not exist yet. If that fails, no part of it stays."""
    require_new_file(path)
    with _writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
        try:
            path.write_bytes(data)
        except BaseException:
            path.unlink()
            raise


def file_checksum(path: Path) -> str:
    """Returns the SHA-256 of a file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write to {path}: {error.strerror or error}. Fix that, or choose another place for the output."
        ) from error


def _lock(folder: Path, stack: ExitStack) -> None:
    """Keeps other runs out until `stack` closes. The system drops the lock of a process that is killed."""
    if sys.platform == "win32":
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise UserError(f"Another run is writing to {folder}. Wait for it to end, or choose another folder.") from error
    except OSError:
        pass  # Some network file systems cannot lock a folder.


def _files(path: Path) -> list[Path]:
    return find_files(path) if path.is_dir() else [path] if os.path.lexists(path) else []

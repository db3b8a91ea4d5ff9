"""The output folder of `predict`: which input each file came from, and the table of cover."""

import csv
import hashlib
import io
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from vinebench.errors import UserError
from vinebench.inference.inputs import MASKS, InputFile
from vinebench.media.frames import check_readable, errors_naming, is_video
from vinebench.output_folder import JournalEntry, OutputFolder, file_checksum
from vinebench.text import Cell, csv_cell, fold
from vinebench.values import digest

COVER_FILE = "cover.csv"
COVER_SECONDS = 5
"""While a run goes on, the table is brought up to date this often, or less often once that takes long."""


class Content(NamedTuple):
    """What an input file is known by."""

    sha256: str
    size: int


class Provenance(NamedTuple):
    """What the journal notes about each output. The first release noted only the path."""

    path: str
    sha256: str = ""
    size: int = 0
    classes: str = ""
    """A digest of the model's class names."""
    row: str = ""
    """A mask's line in `cover.csv`. It is kept here, so that the table can be rebuilt after a run was killed."""

    @classmethod
    def read(cls, origin: Any) -> "Provenance":
        return cls(origin) if isinstance(origin, str) else cls(*origin[: len(cls._fields)])


class PredictionFolder:
    def __init__(self, root: Path, class_names: Sequence[str], parts: Iterable[str]) -> None:
        """Raises `UserError` if `parts`, the folders to be written, hold a user's files or masks of other classes."""
        self.root = root
        self._folder = OutputFolder(root, "predict", (*sorted(parts), COVER_FILE))
        self._heading = _csv_line(["file", "frame", "seconds", *class_names, "mask"])
        self._classes = digest(class_names)
        self._outdated: dict[Path, set[str]] = defaultdict(set)
        self._table_due = 0.0
        heading, self._earlier_rows = self._read_table()
        masks = [made for name, made in self._outputs() if name.startswith(f"{MASKS}/")]
        if masks and (heading != self._heading or any(made.classes not in ("", self._classes) for made in masks)):
            raise UserError(f"{root} holds masks of other classes. Choose another folder.")

    def claim(self, sources: Sequence[InputFile]) -> dict[InputFile, str]:
        """Makes sure that these inputs replace only what the same content gave before, or raises `UserError`.

        An input that differs because it is damaged does not stop the others. Those are returned, each with its message.
        """
        by_stem = {(is_video(source.path), fold(source.stem)): source for source in sources}
        by_path = {_absolute(source.path): source for source in sources}
        damaged: dict[InputFile, str] = {}
        has_content = cache(_has_content)
        for name, made in self._outputs():
            content = Content(made.sha256, made.size)
            rival = next((by_stem[key] for key in _stems(name) if key in by_stem), None)
            if rival and rival not in damaged and not has_content(rival.path, content):
                try:
                    check_readable(rival.path)
                except UserError as error:
                    damaged[rival] = f"{error} What an earlier run made under this name is kept."
                    continue
                raise UserError(_collision(self.root / name, made, rival.path))
            if (source := by_path.get(made.path)) and has_content(source.path, content):
                self._outdated[source.path].add(name)
        return damaged

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Locks the folder for writing. However the block ends, `cover.csv` then has a row for each mask."""
        with self._folder.opened():
            try:
                yield
            finally:
                if self._folder.origins:
                    self._write_table()

    def write(self, source: InputFile, content: Content, name: str, data: bytes, row: Sequence[Cell] = ()) -> None:
        """Writes one output. A mask comes with its `row` of `cover.csv`."""
        self._folder.write(name, data, self._provenance(source, content, _csv_line(row) if row else ""))
        if row and time.monotonic() > self._table_due:
            self._write_table()

    def draft(self) -> Path:
        """Returns a path at which to build a large output for `place`."""
        return self._folder.draft()

    def place(self, source: InputFile, content: Content, name: str, draft: Path) -> None:
        self._folder.place(draft, JournalEntry(name, file_checksum(draft), self._provenance(source, content, "")))

    def remove_outdated(self, source: InputFile, parts: Sequence[str]) -> None:
        """Deletes what this input gave before in `parts`, under other names. Call it when its new outputs are whole."""
        self._folder.remove(
            name
            for name in self._outdated.pop(source.path, ())
            # What this run wrote has a `Provenance`. What came from the journal is plain JSON.
            if name.partition("/")[0] in parts and not isinstance(self._folder.origins[name], Provenance)
        )

    def _provenance(self, source: InputFile, content: Content, row: str) -> Provenance:
        return Provenance(_absolute(source.path), *content, self._classes, row)

    def _outputs(self) -> Iterator[tuple[str, Provenance]]:
        return ((name, Provenance.read(origin)) for name, origin in self._folder.origins.items() if name != COVER_FILE)

    def _read_table(self) -> tuple[str, dict[str, str]]:
        """Returns the heading of the table in the folder, and the lines that the journal lacks, by their mask."""
        if COVER_FILE not in self._folder.origins:
            return self._heading, {}
        lacking = {csv_cell(name) for name, made in self._outputs() if not made.row}
        with (self.root / COVER_FILE).open(encoding="utf-8", errors="surrogateescape", newline="") as file:
            heading = file.readline()
            return heading, {mask: line for line in file if (mask := next(csv.reader([line]))[-1]) in lacking}

    def _write_table(self) -> None:
        started = time.monotonic()
        rows = (made.row or self._earlier_rows.get(csv_cell(name), "") for name, made in self._outputs())
        self._folder.write(COVER_FILE, "".join([self._heading, *rows]).encode(errors="surrogateescape"))
        self._table_due = started + max(COVER_SECONDS, 50 * (time.monotonic() - started))


def content_of(path: Path) -> Content:
    """Returns the checksum and size of an input file."""
    with errors_naming(path):
        return Content(file_checksum(path), path.stat().st_size)


def _has_content(path: Path, content: Content) -> bool:
    """Returns whether a file has this content. A video may also have grown, as when a cut copy is made again."""
    try:
        size = path.stat().st_size
        if size < content.size or (size > content.size and not is_video(path)):
            return False
        checksum, left = hashlib.sha256(), content.size
        with path.open("rb") as file:
            while block := file.read(min(left, 2**20)):
                checksum.update(block)
                left -= len(block)
    except OSError:
        return False
    return checksum.hexdigest() == content.sha256


def _stems(name: str) -> list[tuple[bool, str]]:
    """Returns the (is a video, stem) of the inputs that would write an output of this name."""
    path = PurePosixPath(fold(name.partition("/")[2]))
    as_frame = [(True, str(path.parent))] if path.stem.isdigit() else []
    return [(path.suffix == ".mp4", str(path.parent / path.stem)), *as_frame]


def _collision(output: Path, made: Provenance, rival: Path) -> str:
    if made.path != _absolute(rival):
        return (
            f"{output} was made from {made.path}, and {rival} would overwrite it. "
            "Choose another folder for the output, or give a folder that holds both as the input."
        )
    why = "another file that was" if made.sha256 else "a file, which an earlier version noted only by its path,"
    return (
        f"{output} was made from {why} at {rival}, so it is not replaced. "
        "Choose another folder for the output, such as one for each memory card."
    )


def _absolute(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100  Resolving links would tell no more files apart, and is slow.


def _csv_line(cells: Sequence[Cell]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(csv_cell, cells))
    return line.getvalue()

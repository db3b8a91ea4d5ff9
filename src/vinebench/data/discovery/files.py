"""Finds a dataset's folder, its settings and its files."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from vinebench import yamlfile
from vinebench.data.builtin import download, sample
from vinebench.data.cache import cached_folder
from vinebench.data.discovery.names import describe, folder_of, stem_of, suffix_of
from vinebench.data.findings import Findings
from vinebench.data.patterns import matches
from vinebench.data.settings import FILE_NAMES, Settings, read_settings
from vinebench.errors import UserError
from vinebench.media.images import IMAGE_SUFFIXES, find_files, is_junk
from vinebench.text import fold

MAX_FILE_BYTES = 10**9
_UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".dng", ".cr2", ".nef", ".arw", ".jp2", ".exr", ".npy", ".nii")


@dataclass(frozen=True)
class DatasetFiles:
    root: Path
    settings: Settings
    files: tuple[str, ...]
    """Paths below the root, with forward slashes."""

    @cached_property
    def pictures(self) -> list[str]:
        """Photos and masks alike."""
        return [name for name in self.files if suffix_of(name) in IMAGE_SUFFIXES]

    @cached_property
    def stems(self) -> set[str]:
        return set(map(stem_of, self.pictures))

    @cached_property
    def folders(self) -> set[str]:
        """The folders that hold pictures, at any depth."""
        paths = [folder.split("/") for folder in set(map(folder_of, self.pictures))]
        return {"/".join(parts[: end + 1]) for parts in paths for end in range(len(parts))}

    @property
    def unread_pictures(self) -> list[str]:
        """Pictures in formats that cannot be decoded."""
        return [name for name in self.files if suffix_of(name) in _UNREAD_SUFFIXES]

    def without(self, names: Collection[str]) -> "DatasetFiles":
        return replace(self, files=tuple(name for name in self.files if name not in names)) if names else self

    def named(self, *file_names: str) -> list[str]:
        return [name for name in self.files if fold(name.rpartition("/")[2]) in file_names]

    def ending(self, suffix: str) -> list[str]:
        return [name for name in self.files if suffix_of(name) == suffix]

    def read(self, name: str) -> bytes:
        return read_file(self.root / name)

    def peek(self, name: str) -> bytes:
        """Returns the content of a file that may be none of our business, or nothing if it cannot be read."""
        try:
            return self.read(name)
        except (UserError, OSError):
            return b""

    def lines(self, name: str) -> list[str]:
        """Returns the lines stripped. Empty ones are kept, so that messages can give line numbers."""
        try:
            return [line.strip() for line in self.read(name).decode("utf-8-sig").splitlines()]
        except UnicodeDecodeError as error:
            raise _not_utf8(error) from error

    def json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name))
        except UnicodeDecodeError as error:
            raise _not_utf8(error) from error
        except (ValueError, RecursionError) as error:
            raise UserError(f"The file is not valid JSON ({error}). Export it again.") from error

    def yaml(self, name: str) -> dict[str, Any]:
        """Returns a YAML file with every value as it is written, so that `no` and `010` stay names."""
        yamlfile.read_mapping(self.root / name)  # It explains what is wrong with a file, and limits its size.
        return yaml.load(self.read(name), yaml.BaseLoader)


def _not_utf8(error: UnicodeDecodeError) -> UserError:
    return UserError(f"The file is not UTF-8 text (byte {error.start}). Save it as UTF-8.")


def read_file(path: Path) -> bytes:
    if not path.is_file():
        raise UserError("This is not a file, or is a link to one that is gone.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"The file is larger than the limit of {MAX_FILE_BYTES // 10**9} GB.")
    return path.read_bytes()


def as_typed(source: str) -> str:
    """Returns what a user means by `source`: a folder named `sample` or `vineyard` comes before the built-in data."""
    return f"./{source}" if source.lower() in ("sample", "vineyard") and Path(source).is_dir() else source


def list_dataset(source: str, findings: Findings) -> DatasetFiles:
    root, settings = _locate(source)
    names = [path.relative_to(root).as_posix() for path in find_files(root)]
    stated = [
        *(pattern for patterns in (*settings.labelsets.values(), *settings.splits.values()) for pattern in patterns),
        *settings.skip,
    ]
    for pattern in stated:
        if not any(matches(name, [pattern]) for name in names):
            findings.error(f"dataset.yaml names '{pattern}', but nothing below the dataset's folder matches that.")
    listing = DatasetFiles(
        root, settings, tuple(n for n in names if not matches(n, (*settings.skip, "vinebench-store")))
    )
    if settings == Settings():
        for name in listing.named(*FILE_NAMES):
            if "/" in name and read_settings(root / name):
                findings.error(f"{name} describes a dataset of its own. Give its folder as the data.")
    return listing


def _locate(source: str) -> tuple[Path, Settings]:
    """Returns the dataset's folder and settings. `sample` is the built-in data, and `./sample` a folder."""
    path = Path(source).expanduser()
    if source.lower() == "vineyard":
        path = download.vineyard()
    elif source.lower() == "sample":
        path = cached_folder(f"sample-{sample.VERSION}", sample.write_sample)
    try:
        if path.is_dir() and source:
            return _in_folder(path.resolve())
        if not path.is_file():
            raise UserError(f"There is no dataset at '{source}'. Give a folder, a dataset.yaml, vineyard or sample.")
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise UserError(f"{source} is not a folder or a dataset.yaml. Give the export's folder, unpacked if need be.")
    return _described(path.absolute()) if read_settings(path) else _in_folder(path.absolute().parent)


def _in_folder(folder: Path) -> tuple[Path, Settings]:
    entries = sorted(entry for entry in folder.iterdir() if not is_junk(entry.name))
    for entry in entries:
        if entry.name.lower() in FILE_NAMES:
            return _described(entry)
    wrapped = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
    if wrapped and not describe(entries[0].name).split:  # Unpacking an archive adds such a folder.
        return _in_folder(entries[0])
    return folder, Settings()


def _described(path: Path) -> tuple[Path, Settings]:
    settings = read_settings(path) or Settings()
    root = locate_path(path.parent, settings.root)
    if not root.is_dir():
        raise UserError(f"{path}: root: There is no folder at {root}.")
    return root, settings


def locate_path(folder: Path, written: str) -> Path:
    return (folder / Path(written.replace("\\", "/")).expanduser()).resolve()

"""Finds the files to segment, and gives each an output name of its own."""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vinebench.errors import UserError
from vinebench.media.frames import is_video
from vinebench.media.images import IMAGE_SUFFIXES, find_files
from vinebench.output_folder import journal_of
from vinebench.text import fold

MASKS, OVERLAYS, CONFIDENCE = OUTPUT_PARTS = "masks", "overlays", "confidence"


class InputFile(NamedTuple):
    path: Path
    name: str
    """Its path below the input folder."""
    stem: str
    """The name of its outputs without their suffix. For a video, the folder of its frames' outputs."""


def find_sources(given: Path, output: Path) -> tuple[list[InputFile], list[Path]]:
    """Returns the images and videos at or below a path, and the other files there. It skips earlier predictions."""
    if not given.exists():
        raise UserError(f"There is no file or folder at {given}. Give an image, a video, or a folder of them.")
    if any(given.resolve().is_relative_to((output / part).resolve()) for part in OUTPUT_PARTS):
        raise UserError(f"{given} lies where the output goes. Choose another folder for the output.")
    if not given.is_dir():
        return [InputFile(given, given.name, given.stem.lstrip(".") or "image")], []
    files = find_files(given)
    folders = {folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)}
    ours = {folder for folder in folders if folder.name in OUTPUT_PARTS and _holds_predictions(folder.parent)}
    files = [file for file in files if ours.isdisjoint(file.parents)]
    media = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES or is_video(file)]
    if not media:
        raise UserError(f"{given} holds no images or videos. Save them as JPEG, PNG or MP4, for example.")
    names = [file.relative_to(given).as_posix() for file in media]
    others = sorted(file for file in set(files).difference(media) if not _holds_predictions(file.parent))
    return list(map(InputFile, media, names, distinct_stems(names))), others


def distinct_stems(names: Sequence[str]) -> list[str]:
    """Returns each path without its suffix. Where outputs would collide, the suffix stays or a number is added."""
    paths = [PurePosixPath(name) for name in names]
    taken = {_folded(folder) for path in paths for folder in path.parents}
    claims = Counter(_folded(path.with_suffix("")) for path in paths)

    def stem(path: PurePosixPath) -> str:
        short = [path.with_suffix("")] if claims[_folded(path.with_suffix(""))] == 1 else []
        endings = ("", ".mp4") if is_video(Path(path)) else (".png", ".jpg")
        for choice in itertools.chain(short, [path], (f"{path}~{number}" for number in itertools.count(2))):
            if taken.isdisjoint(keys := [_folded(f"{choice}{ending}") for ending in endings]):
                taken.update(keys)
                break
        return str(choice)

    return [stem(path) for path in paths]


def _folded(path: PurePosixPath | str) -> str:
    """Returns the form in which memory cards, Windows and macOS compare names."""
    return fold(str(path))


def _holds_predictions(folder: Path) -> bool:
    return journal_of(folder, "predict").exists()

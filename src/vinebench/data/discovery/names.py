"""What the names of folders and files say: image or mask, which split, which place."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from vinebench.data.dataset import Split
from vinebench.media.images import IMAGE_SUFFIXES
from vinebench.text import fold

Role = Literal["image", "mask", "unlabeled", "other"]

MASK_WORDS = frozenset(
    {"mask", "masks", "label", "labels", "labelids", "annotation", "annotations", "ann", "anno", "gt", "gts"}
    | {"groundtruth", "seg", "segs", "segmentation", "segmentations", "target", "targets", "trimap", "trimaps"}
)
_WEAK_IMAGE_WORDS = frozenset({"color", "colour", "rgb", "img"})
_IMAGE_WORDS = _WEAK_IMAGE_WORDS | {"image", "images", "imgs", "jpegimages", "photo", "photos", "frames", "pictures"}
_UNLABELED_WORDS = frozenset({"unlabeled", "unlabelled", "unannotated"})
_OTHER_WORDS = frozenset(
    {"segmentationobject", "instance", "visualization", "visualisation", "visualizations", "viz"}
    | {"overlay", "overlays", "preview", "previews", "thumbnails"}
)
_SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
NAMING_WORDS = MASK_WORDS | _IMAGE_WORDS
"""Words in which the name of a mask may differ from that of its image."""
_NOT_A_PLACE = {*NAMING_WORDS, *_UNLABELED_WORDS, *_SPLIT_WORDS, "labeled", "labelled", "instances", "coco", "set"}
_PHRASES = {
    r"ground[ _-]?truths?": " gt ",
    r"segmentation_?class(?:png)?": " segmentation ",
    r"segmentation_?object": " segmentationobject ",
    r"jpeg_?images": " images ",
}
_WORD = re.compile(r"[0-9]+|[^\W0-9_]+")


@dataclass(frozen=True)
class Folder:
    role: Role | None
    split: Split | None
    place: tuple[str, ...]
    """The parts of the path that say something else, such as `row 3` or `BLDO`."""


@lru_cache(maxsize=4096)
def describe(folder: str) -> Folder:
    """The deepest name that has a role or a split decides it."""
    role: Role | None = None
    split, place = None, []
    for part in folder.split("/"):
        spaced = unicodedata.normalize("NFC", part)
        for phrase, word in _PHRASES.items():
            spaced = re.sub(phrase, word, spaced, flags=re.IGNORECASE)
        spelt = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", spaced))
        found = {word.casefold() for word in spelt}
        role = _role(found, above=role)
        splits = {_SPLIT_WORDS[word] for word in found & _SPLIT_WORDS.keys()}
        split = splits.pop() if len(splits) == 1 else split
        rest = [word for word in spelt if word.casefold() not in _NOT_A_PLACE]
        if rest:
            place.append(re.sub(r"(?<=[^0-9])_(?=[0-9])", "", "_".join(rest)))
    return Folder(role, split, tuple(place))


def _role(found: set[str], above: Role | None) -> Role | None:
    if found & _OTHER_WORDS:
        return "other"
    if found & _UNLABELED_WORDS:
        return "unlabeled"
    if found & MASK_WORDS:
        return "mask"
    if above != "unlabeled" and found & (_IMAGE_WORDS - _WEAK_IMAGE_WORDS if above else _IMAGE_WORDS):
        return "image"
    return above


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return f".{suffix.lower()}" if dot else ""


def stem_of(name: str) -> str:
    """Folded, and without any suffix of an image or annotation: `A.b.JPG.png` gives `a.b`."""
    stem = fold(name.rpartition("/")[2])
    while (suffix := suffix_of(stem)) in IMAGE_SUFFIXES or suffix in (".json", ".txt"):
        stem = stem.removesuffix(suffix)
    return stem


def words(name: str) -> tuple[str, ...]:
    """Of a file's stem, with numbers free of leading zeros."""
    return tuple(word.lstrip("0") or "0" for word in _WORD.findall(stem_of(name)))


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether one of the paths, which may hold wildcards, names the file or a folder above it."""
    name = fold(name)
    for pattern in patterns:
        pattern = fold(pattern).replace("\\", "/").removeprefix("./").rstrip("/")
        if f"{name}/".startswith(f"{pattern}/") or any(fnmatch.fnmatchcase(name, pattern + end) for end in ("", "/*")):
            return True
    return False

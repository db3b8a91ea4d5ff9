"""Reads from the names of folders and files whether they hold images or masks, and of which split and place."""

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
    | {"annot", "annots", "semantics"}
)
_WEAK_IMAGE_WORDS = frozenset({"color", "colour", "rgb", "img"})
_IMAGE_WORDS = _WEAK_IMAGE_WORDS | {"image", "images", "imgs", "jpegimages", "photo", "photos", "frames", "pictures"}
_UNLABELED_WORDS = frozenset({"unlabeled", "unlabelled", "unannotated"})
MAP_WORDS = frozenset(
    {"instance", "instances", "inst", "instanceids", "visibility", "visualization", "visualisation", "viz", "overlay"}
)
"""Words that mark a picture of an image that is neither the photo nor a mask of classes."""
_OTHER_WORDS = MAP_WORDS | {"segmentationobject", "visualizations", "overlays", "preview", "previews", "thumbnails"}
BAND_WORDS = frozenset(
    {"nir", "ir", "infrared", "swir", "lwir", "thermal", "ndvi", "ndre", "rededge", "cir", "depth", "depths"}
    | {"disparity"}
)
COLOR_BAND_WORDS = frozenset({"red", "green", "blue"})
"""These name a band only in a dataset that has one of `BAND_WORDS` too."""
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
NAMING_WORDS = MASK_WORDS | _IMAGE_WORDS
"""Words in which the name of a mask may differ from that of its image."""
_NOT_A_PLACE = {*NAMING_WORDS, *_UNLABELED_WORDS, *SPLIT_WORDS, "labeled", "labelled", "instances", "coco", "set"}
_PHRASES = {
    r"ground[ _-]?truths?": " gt ",
    r"segmentation_?class(?:png)?": " segmentation ",
    r"segmentation_?object": " segmentationobject ",
    r"jpeg_?images": " images ",
    r"(low|high|poor|good|bad|reduced)[ _-]?visibility": r" \1visibility ",  # This is weather, and no kind of map.
    r"red[ _-]?edge": " rededge ",
    r"(?<=[a-z])annot$": " annot",
    r"^(train|val|valid|test)(images?|imgs?|masks?|labels?|gt)$": r"\1 \2",
    r"^(images|labels)tr$": r"\1 train",
    r"^(images|labels)ts$": r"\1 test",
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
    """Returns what a folder's path says. Where its parts disagree on the role or the split, the deepest decides."""
    role: Role | None = None
    split, place = None, []
    for part in folder.split("/"):
        spaced = unicodedata.normalize("NFC", part)
        for phrase, word in _PHRASES.items():
            spaced = re.sub(phrase, word, spaced, flags=re.IGNORECASE)
        spelt = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", spaced))
        found = {word.casefold() for word in spelt}
        role = _role(found, above=role)
        splits = {SPLIT_WORDS[word] for word in found & SPLIT_WORDS.keys()}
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


@lru_cache(maxsize=2**16)
def stem_of(name: str) -> str:
    """Returns the file name in lower case, without suffixes of images and annotations: `A.b.JPG.png` gives `a.b`."""
    stem = fold(name.rpartition("/")[2])
    while (suffix := suffix_of(stem)) in IMAGE_SUFFIXES or suffix in (".json", ".txt"):
        stem = stem.removesuffix(suffix)
    return stem


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    """Returns the words and numbers of a file's stem, the numbers without leading zeros."""
    return tuple(word.lstrip("0") or "0" for word in _WORD.findall(stem_of(name)))


def core_of(name: str) -> tuple[str, ...]:
    """Returns the words of a file's stem that its image and its mask share."""
    return tuple(word for word in words(name) if word not in NAMING_WORDS)


def place_words(folder: str) -> list[list[str]]:
    """Returns the lower-case words of each part of a folder's path that names a place."""
    return [_WORD.findall(fold(part)) for part in describe(folder).place]


def nearest_above(name: str, files: Iterable[str]) -> list[str]:
    """Returns those of `files` that lie in the deepest folder that also holds `name`, at any depth."""
    above = [file for file in files if not folder_of(file) or name.startswith(f"{folder_of(file)}/")]
    deepest = max((len(folder_of(file)) for file in above), default=0)
    return [file for file in above if len(folder_of(file)) == deepest]

"""Finds the pictures that accompany a photo: its infrared and depth twins, and maps that hold no classes."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from vinebench.data.discovery.names import (
    BAND_WORDS,
    COLOR_BAND_WORDS,
    MAP_WORDS,
    MASK_WORDS,
    NAMING_WORDS,
    describe,
    folder_of,
    place_words,
    stem_of,
    words,
)

_FILLERS = frozenset({"raw", "aligned", "map", "maps", "band", "data"})


def band_of(name: str, colors: bool = False) -> frozenset[str]:
    """Returns the words in a path that name a band other than colour. With `colors`, `red` and the like count too."""
    found = {*_spelt_out(name), *(word for part in place_words(folder_of(name)) for word in part)}
    return frozenset(found & (BAND_WORDS | COLOR_BAND_WORDS if colors else BAND_WORDS))


def subject_of(name: str) -> tuple[str, ...]:
    """Returns the words of a file's name that its twins in other bands share."""
    return tuple(w for w in words(name) if w not in NAMING_WORDS and w not in BAND_WORDS and w not in COLOR_BAND_WORDS)


def other_bands(unlabeled: Sequence[str], labelled: Collection[str]) -> list[str]:
    """Returns those of `unlabeled` that are of another band than most labelled photos.

    A word such as `depth` may also name a trial, so the picture must have a twin, or be named by its band alone.
    """
    if not any(map(band_of, (*unlabeled, *labelled))):
        return []
    bands = {name: band_of(name, colors=True) for name in (*labelled, *unlabeled)}
    usual = Counter(bands[name] for name in labelled).most_common(1)[0][0]
    twins = defaultdict(set)
    for name, band in bands.items():
        twins[subject_of(name)].add(band)
    return [n for n in unlabeled if bands[n] != usual and (len(twins[subject_of(n)]) > 1 or _is_named_by_band(n))]


def _spelt_out(name: str) -> list[str]:
    """Returns the words of a file's stem, but not the letters within an id such as `x3ir7k`."""
    return [part.strip(string.digits) for part in re.split(r"[\W_]+", stem_of(name))]


def _is_named_by_band(name: str) -> bool:
    parts = [set(part) - _FILLERS for part in place_words(folder_of(name))]
    return any(part and part <= BAND_WORDS for part in parts) or bool(BAND_WORDS & set(_spelt_out(name)[-1:]))


def maps_without_classes(pictures: Sequence[str]) -> list[str]:
    """Returns the instance maps, visibility maps and overlays that lie among photos or masks, such as `x_inst.png`."""

    def key(name: str) -> tuple[object, ...]:
        return describe(folder_of(name)).split, *(word for word in subject_of(name) if word not in MAP_WORDS)

    marked = [name for name in pictures if MAP_WORDS.intersection(words(name))]
    plain = set(pictures) - set(marked) if marked else ()
    photos = {key(n) for n in plain if describe(folder_of(n)).role != "mask" and MASK_WORDS.isdisjoint(words(n))}
    return [name for name in marked if key(name) in photos]

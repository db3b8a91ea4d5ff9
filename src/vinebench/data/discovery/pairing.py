"""Finds the image that an annotation belongs to: by name, never by order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from vinebench.data.discovery.companions import band_of, subject_of
from vinebench.data.discovery.names import core_of, describe, folder_of, stem_of, suffix_of, words
from vinebench.text import fold

Key = Callable[[str], Hashable]


@dataclass
class Pairs:
    image_of: dict[str, str] = field(default_factory=dict)
    ambiguous: dict[str, list[str]] = field(default_factory=dict)


class Pairer:
    def __init__(self, images: Sequence[str]) -> None:
        self._images = images
        self._places = {image: _place(image) for image in images}
        self._known_places = set().union(*self._places.values())
        self._indexes: dict[Key, dict[Hashable, list[str]]] = {}

    def pair(self, names: Sequence[str], exact: bool = False) -> Pairs:
        """Pairs files that are named alike, such as those of one folder.

        The same stem comes first. Then words such as `mask` and `color` are dropped, and an image that already has
        its file is out of reach. If nothing pairs so, words such as `nir` are dropped, and last the words that all
        names on a side share.
        """
        pairs = Pairs()
        for key in (stem_of,) if exact else (stem_of, _core):
            self._add(pairs, names, key, key)
        if not exact and not pairs.image_of and not pairs.ambiguous:
            self._add(pairs, names, subject_of, subject_of)
        if not exact and not pairs.image_of and not pairs.ambiguous and len(names) > 1:
            self._add(pairs, names, _without_shared(names), self._trimmed)
        return pairs

    @cached_property
    def _trimmed(self) -> Key:
        return _without_shared(self._images)

    def _add(self, pairs: Pairs, names: Sequence[str], key: Key, image_key: Key) -> None:
        if image_key not in self._indexes:
            self._indexes[image_key] = defaultdict(list)
            for image in self._images:
                self._indexes[image_key][image_key(image)].append(image)
        taken = set(pairs.image_of.values())
        for name in names:
            if name not in pairs.image_of and name not in pairs.ambiguous and key(name):
                found = self._closest(name, [i for i in self._indexes[image_key].get(key(name), ()) if i not in taken])
                if len(found) == 1:
                    pairs.image_of[name] = found[0]
                elif found:
                    pairs.ambiguous[name] = found

    def _closest(self, name: str, images: list[str]) -> list[str]:
        """Returns the images that lie closest to `name`. Those of another split or place, such as `row2`, never do."""
        split, place = describe(folder_of(name)).split, _place(name) & self._known_places

        def closeness(image: str) -> tuple[bool, ...]:
            folder = describe(folder_of(image))
            same_place = self._places[image] == place
            return (
                band_of(image, colors=True) == band_of(name, colors=True),
                folder_of(image) == folder_of(name),
                folder.role == "image",
                same_place and bool(place or folder.role),
            )

        fitting = [
            image
            for image in images
            if place <= self._places[image] and (not split or describe(folder_of(image)).split in (None, split))
        ]
        best = max(map(closeness, fitting), default=())
        closest = [image for image in fitting if closeness(image) == best]
        named_so = [image for image in closest if suffix_of(image) == suffix_of(name) != ".png"]
        return named_so or closest


def _place(name: str) -> set[str]:
    return set(map(fold, describe(folder_of(name)).place))


def _core(name: str) -> Hashable:
    """Returns `core_of`, or the folder for names such as `img.png` and `label.png`, of which nothing is left."""
    return core_of(name) or folder_of(name)


def _without_shared(names: Sequence[str]) -> Key:
    """Makes `DSC_12` and `12_manual1` both `12`. A leading number is never dropped, since it may tell places apart."""
    spelt = [words(name) for name in names]
    shortest = min(map(len, spelt), default=0)
    start = end = 0
    while start < shortest - 1 and len({each[start] for each in spelt}) == 1 and not spelt[0][start].isdigit():
        start += 1
    while start + end < shortest - 1 and len({each[-1 - end] for each in spelt}) == 1:
        end += 1
    return lambda name: words(name)[start : -end or None]

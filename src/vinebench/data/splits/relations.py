"""Which images must not lie in different splits: copies, members of a group, and neighbouring frames."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from vinebench.data.discovery.names import describe, folder_of, matches
from vinebench.data.findings import Findings
from vinebench.data.photos import Photo
from vinebench.data.settings import Settings
from vinebench.data.splits.duplicates import clusters, find_copies, source_stem
from vinebench.media.images import natural_order
from vinebench.text import counted, fold

_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)


class Relations:
    def __init__(self, photos: Sequence[Photo], settings: Settings, findings: Findings) -> None:
        self.distance = settings.neighbours
        self.pictures = find_copies(photos, findings)
        self.groups = _groups(photos, settings, findings)
        self._places = _places(photos, self.pictures)
        self._at: dict[tuple[Hashable, int], list[str]] = defaultdict(list)
        for name, place in self._places.items():
            self._at[place].append(name)

    def neighbours(self, name: str, distance: int) -> Iterator[str]:
        if name in self._places:
            series, number = self._places[name]
            for near in range(number - distance, number + distance + 1):
                yield from (other for other in self._at.get((series, near), ()) if other != name)

    def copies_of(self, held: Collection[str], names: Sequence[str]) -> dict[str, str]:
        """Those of `names` that are a copy of one of `held`, and of which."""
        shown = {picture: name for name in sorted(held, reverse=True) for picture in self.pictures[name]}
        return {name: shown[min(same)] for name in names if (same := self.pictures[name] & shown.keys())}

    def near(self, held: Collection[str], names: Sequence[str], distance: int) -> dict[str, str]:
        """Those of `names` that neighbour one of `held` or share its group, and which."""
        ordered = sorted(held, key=natural_order, reverse=True)
        beside = {other: name for name in ordered for other in self.neighbours(name, distance)}
        members = {self.groups[name]: name for name in ordered if name in self.groups}
        found = {name: beside.get(name) or members.get(self.groups.get(name, "")) for name in names}
        return {name: other for name, other in found.items() if other}

    def runs(self, names: Sequence[str], chained: bool = True) -> list[list[str]]:
        """The sets that copies and groups bind, and chains of neighbours too unless told otherwise. All in order."""
        ordered = sorted(names, key=self._order)
        pairs = [(name, other) for name in ordered for other in self.neighbours(name, self.distance if chained else 0)]
        firsts: dict[Hashable, str] = {}
        for name in ordered:
            bonds = [*self.pictures[name], *([(self.groups[name],)] if name in self.groups else ())]
            pairs += [(firsts.setdefault(bond, name), name) for bond in bonds]
        runs = defaultdict(list)
        for name, first in clusters(ordered, pairs).items():
            runs[first].append(name)
        return list(runs.values())

    def _order(self, name: str) -> tuple[object, ...]:
        series, number = self._places.get(name, (name, 0))
        return natural_order(str(series)), number, natural_order(name)


@dataclass
class _Series:
    """One recording. A folder whose numbers start again, with other pictures, is another."""

    name: str
    place: tuple[str, ...]
    frames: dict[int, str] = field(default_factory=dict)


def _places(photos: Sequence[Photo], pictures: dict[str, frozenset[str]]) -> dict[str, tuple[str, int]]:
    """The series and number of each image whose name holds a number. The last number counts."""
    folders: dict[tuple[bool, str, tuple[str, str]], dict[str, int]] = defaultdict(dict)
    labelled_folders = {folder_of(photo.name) for photo in photos if photo.entry.annotations}
    for photo in photos:
        if match := _NUMBERED.fullmatch(source_stem(photo.name)):
            folder = folder_of(photo.name)
            folders[folder not in labelled_folders, folder, (match[1], match[3])][photo.name] = int(match[2])

    def continues(series: _Series, numbers: dict[str, int]) -> bool:
        same = [bool(pictures[name] & pictures[series.frames[n]]) for name, n in numbers.items() if n in series.frames]
        return sum(same) >= len(same) / 2

    known: dict[tuple[str, str], list[_Series]] = defaultdict(list)
    places = {}
    for (unlabeled, folder, pattern), numbers in sorted(folders.items()):
        place = tuple(map(fold, describe(folder).place))
        fitting = [each for each in known[pattern] if each.place == place or (unlabeled and not each.place)]
        fitting = [each for each in fitting if continues(each, numbers)]
        series = max(fitting, key=lambda each: (each.place == place, len(each.frames)), default=None)
        if series is None:
            series = _Series(f"{folder}/{'*'.join(pattern)}", place)
            known[pattern].append(series)
        for name, number in numbers.items():
            series.frames.setdefault(number, name)
            places[name] = series.name, number
    return places


def _groups(photos: Sequence[Photo], settings: Settings, findings: Findings) -> dict[str, str]:
    rule = settings.groups
    if not rule:
        return {}

    def group_of(name: str) -> str | None:
        if isinstance(rule, dict):
            return next((group for group, patterns in rule.items() if matches(name, patterns)), None)
        if rule == "folder":
            return fold("/".join(describe(folder_of(name)).place))
        match = re.search(rule, name)
        return match and ("/".join(filter(None, match.groups())) or match[0])

    groups = {photo.name: group for photo in photos if (group := group_of(photo.name))}
    if groups:
        findings.info(
            f"`groups` puts {counted(len(groups), 'image')} in {counted(len(set(groups.values())), 'group')}."
        )
    else:
        findings.error("`groups` in dataset.yaml matches no image. It is tried on paths below the dataset's folder.")
    return groups

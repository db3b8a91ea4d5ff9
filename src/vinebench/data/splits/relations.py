"""Works out which images must not lie in different splits: copies, members of a group, neighbouring frames."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence

from vinebench.data.discovery.names import describe, folder_of
from vinebench.data.findings import Findings
from vinebench.data.patterns import matches
from vinebench.data.photos import Photo
from vinebench.data.settings import Settings
from vinebench.data.splits.duplicates import clusters, find_copies
from vinebench.data.splits.series import DEFAULT_DISTANCE, positions_by_name, video_positions
from vinebench.media.images import natural_order
from vinebench.text import counted, fold


class Relations:
    def __init__(self, photos: Sequence[Photo], settings: Settings, findings: Findings) -> None:
        self.distance = DEFAULT_DISTANCE if settings.neighbours is None else settings.neighbours
        self.pictures = find_copies(photos, findings)
        self.groups = _groups(photos, settings, findings)
        self._by_name = positions_by_name(photos, self.pictures)
        self.positions = video_positions(self._by_name, photos, settings.neighbours, findings)
        self._at: dict[tuple[Hashable, int], list[str]] = defaultdict(list)
        for name, place in self.positions.items():
            self._at[place].append(name)

    def neighbours(self, name: str, distance: int) -> Iterator[str]:
        if name in self.positions:
            series, number = self.positions[name]
            for near in range(number - distance, number + distance + 1):
                yield from (other for other in self._at.get((series, near), ()) if other != name)

    def copies_of(self, held: Collection[str], names: Sequence[str]) -> dict[str, str]:
        """Returns those of `names` that are a copy of one of `held`, and of which."""
        shown = {picture: name for name in sorted(held, reverse=True) for picture in self.pictures[name]}
        return {name: shown[min(same)] for name in names if (same := self.pictures[name] & shown.keys())}

    def near(self, held: Collection[str], names: Sequence[str], distance: int) -> dict[str, str]:
        """Returns those of `names` that neighbour one of `held` or share its group, and which."""
        ordered = sorted(held, key=natural_order, reverse=True)
        beside = {other: name for name in ordered for other in self.neighbours(name, distance)}
        members = {self.groups[name]: name for name in ordered if name in self.groups}
        found = {name: beside.get(name) or members.get(self.groups.get(name, "")) for name in names}
        return {name: other for name, other in found.items() if other}

    def runs(self, names: Sequence[str], chained: bool = True) -> list[list[str]]:
        """Divides `names` into ordered sets that belong together: copies, groups and, if `chained`, neighbours."""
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
        series, number = self._by_name.get(name, (name, 0))
        return natural_order(str(series)), number, natural_order(name)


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

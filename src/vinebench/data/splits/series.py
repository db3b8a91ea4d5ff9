"""Finds the series of video frames among images whose names hold a number."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vinebench.data.discovery.names import describe, folder_of
from vinebench.data.findings import Findings, itemised
from vinebench.data.photos import Photo
from vinebench.data.splits.duplicates import source_stem
from vinebench.data.splits.likeness import alike_neighbours
from vinebench.text import counted, fold

DEFAULT_DISTANCE = 2
"""Frames of a video whose numbers differ by at most this are neighbours."""

_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)


class Position(NamedTuple):
    series: str
    number: int


@dataclass
class _Series:
    """Images that are named alike. A folder whose numbers start again, with other pictures, is another series."""

    name: str
    place: tuple[str, ...]
    frames: dict[int, str] = field(default_factory=dict)


def positions_by_name(photos: Sequence[Photo], pictures: Mapping[str, frozenset[str]]) -> dict[str, Position]:
    """Returns the series and number of each image whose name holds a number. The last number in the name counts."""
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
    positions = {}
    for (unlabeled, folder, pattern), numbers in sorted(folders.items()):
        place = tuple(map(fold, describe(folder).place))
        fitting = [each for each in known[pattern] if each.place == place or (unlabeled and not each.place)]
        fitting = [each for each in fitting if continues(each, numbers)]
        series = max(fitting, key=lambda each: (each.place == place, len(each.frames)), default=None)
        if series is None:
            series = _Series(f"{folder}/{'*'.join(pattern)}".lstrip("/"), place)
            known[pattern].append(series)
        for name, number in numbers.items():
            series.frames.setdefault(number, name)
            positions[name] = Position(series.name, number)
    return _joined_by_copies(positions, {photo.name for photo in photos if photo.entry.annotations}, pictures)


def _joined_by_copies(
    positions: dict[str, Position], labelled: set[str], pictures: Mapping[str, frozenset[str]]
) -> dict[str, Position]:
    """Moves a series of labelled images to the one series that holds their unlabelled copies under the same numbers.

    Frames that were labelled in a later round lie in a folder of their own, yet neighbour those that stayed behind.
    If they came from several series and each has such a copy, each goes to that of its own copy.
    """
    pool = {
        (picture, at.number): at.series for n, at in positions.items() if n not in labelled for picture in pictures[n]
    }
    sources: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for name in labelled & positions.keys():
        series, number = positions[name]
        sources[series][name] = {pool[picture, number] for picture in pictures[name] if (picture, number) in pool}
    joined: dict[str, str] = {}
    moved: dict[str, str] = {}
    for series, members in sources.items():
        if len(found := set[str]().union(*members.values())) == 1:
            joined[series] = found.pop()
        elif all(members.values()):
            moved |= {name: min(own) for name, own in members.items()}
    return {
        name: Position(moved.get(name) or joined.get(at.series, at.series), at.number) for name, at in positions.items()
    }


def video_positions(
    named: Mapping[str, Position], photos: Sequence[Photo], neighbours: int | None, findings: Findings
) -> dict[str, Position]:
    """Breaks up each series of `named` that is no video, so that its photos have no neighbours.

    `neighbours` is the user's setting. Without it, the pictures decide.
    """
    if neighbours is not None:
        return {name: at if neighbours else _alone(at, at.number) for name, at in named.items()}
    thumbnails: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for photo in photos:
        if at := named.get(photo.name):
            thumbnails[at.series].setdefault(at.number, photo.thumbnail)
    videos: list[str] = []
    stills: list[str] = []
    bursts = 0
    moved: dict[Position, Position] = {}
    for series, frames in thumbnails.items():
        numbers = np.array(sorted(frames))
        if not (np.diff(numbers) <= DEFAULT_DISTANCE).any():
            continue
        alike = alike_neighbours(np.stack([frames[n] for n in numbers.tolist()]), numbers, DEFAULT_DISTANCE)
        (videos if alike.all() else stills).append(f"{series} ({len(numbers)})")
        if not alike.all():
            bursts += int(alike.sum())
            first = 0
            for number, follows in zip(numbers.tolist(), [False, *alike], strict=True):
                first = first if follows else number
                moved[Position(series, number)] = _alone(Position(series, number), first)
    if videos:
        findings.info(
            f"Read as video frames, since images with close numbers look alike: {itemised(videos)}. Frames up to "
            f"{DEFAULT_DISTANCE} apart are neighbours: no neighbour of a held-out frame is trained on."
        )
    if stills:
        but = f", except for {counted(bursts, 'pair')} that overlap" if bursts else ""
        findings.info(
            f"Read as separate photos, since images with close numbers do not look alike{but}: {itemised(stills)}. "
            f"If they do show the same plants, write `neighbours: {DEFAULT_DISTANCE}` in dataset.yaml."
        )
    return {name: moved.get(at, at) for name, at in named.items()}


def _alone(position: Position, first: int) -> Position:
    """Moves an image to a series of its own, which is named after the number `first` that starts it."""
    return Position(str(first).join(position.series.rsplit("*", 1)), position.number)

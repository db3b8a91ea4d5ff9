"""What every reader yields, whatever the layout."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.findings import printable
from vinebench.data.masks.legend import LegendEntry
from vinebench.data.masks.raw import RawMask, read_stored
from vinebench.text import fold


@dataclass(frozen=True, eq=False)
class Annotation:
    file: str
    refers_to: str
    """A path that is named like the image, and whose folders give the split and the label set."""
    load: Callable[[int, int], RawMask]
    """Takes the image's width and height, which shapes may need."""
    labels: frozenset[str] | None = None
    """Those that its shapes use. None for a mask file."""
    variant: str = ""
    """Tells apart the masks of one image that share a folder."""


@dataclass(frozen=True)
class AnnotationSet:
    annotations: list[Annotation]
    classes: list[LegendEntry] = field(default_factory=list)
    """The tool's own list."""
    ordered: bool = True
    """False if the list was gathered from the annotations."""
    name: str = "dataset"
    credit: str = ""


def mask_file(listing: DatasetFiles, name: str, variant: str = "") -> Annotation:
    return Annotation(name, name, partial(_load, listing, name), variant=variant)


def _load(listing: DatasetFiles, name: str, _width: int, _height: int) -> RawMask:
    return read_stored(listing.read(name))


def by_name(classes: Iterable[LegendEntry]) -> list[LegendEntry]:
    """Merges the classes that several files list, or that differ in letter case alone."""
    merged: dict[str, LegendEntry] = {}
    for each in classes:
        name = printable(each.name.strip())
        merged[fold(name)] = merged.get(fold(name), LegendEntry(name)).merged(each)
    return list(merged.values())

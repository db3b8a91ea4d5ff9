"""What every reader returns, whatever the layout."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

from vinebench.data.dataset import Split
from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.findings import printable
from vinebench.data.masks.classes import BACKGROUND
from vinebench.data.masks.legend import LegendEntry
from vinebench.data.masks.raw import RawMask, read_stored


@dataclass(frozen=True, eq=False)
class Annotation:
    """A mask file, or the shapes that were drawn on one image."""

    file: str
    refers_to: str
    """A path that is named like the image, and whose folders give the split and the label set."""
    load: Callable[[int, int], RawMask]
    """Returns the mask. It takes the image's width and height, which shapes need."""
    labels: frozenset[str] | None = None
    """The class names that its shapes use. None for a mask file."""
    variant: str = ""
    """Tells apart the masks of one image that share a folder."""
    split: Split | None = None
    """The split that the file states for this image."""
    size: tuple[int, int] | None = None
    """The width and height that the file states for this image."""
    reach: Callable[[], tuple[float, float]] | None = None
    """Returns the largest x and y of its shapes."""


@dataclass(frozen=True)
class AnnotationSet:
    annotations: list[Annotation]
    classes: list[LegendEntry] = field(default_factory=list)
    """The labelling tool's own list."""
    ordered: bool = True
    """False if the list was gathered from the annotations."""
    name: str = "dataset"
    credit: str = ""
    unused: Collection[str] = ()
    """Pictures that belong to the layout, but are neither photos nor masks to be used."""


def mask_file(listing: DatasetFiles, name: str, variant: str = "", refers_to: str | None = None) -> Annotation:
    return Annotation(name, refers_to or name, partial(_load, listing, name), variant=variant)


def _load(listing: DatasetFiles, name: str, _width: int, _height: int) -> RawMask:
    return read_stored(listing.read(name))


def class_name(label: str) -> str:
    """Returns the class that a tool's label stands for. labelme writes the background with underscores."""
    name = printable(label.strip())
    return BACKGROUND if name in ("_background_", "__background__") else name


def by_name(classes: Iterable[LegendEntry]) -> list[LegendEntry]:
    """Merges the entries that several files give for one class."""
    merged: dict[str, LegendEntry] = {}
    for each in classes:
        name = class_name(each.name)
        merged[name] = merged.get(name, LegendEntry(name)).merged(each)
    return list(merged.values())

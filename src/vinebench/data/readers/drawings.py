"""Turns the shapes that any labelling tool drew on an image into a mask."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vinebench.data.dataset import Split
from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import folder_of, stem_of, words
from vinebench.data.findings import Findings, itemised
from vinebench.data.masks.classes import BACKGROUND
from vinebench.data.masks.legend import IGNORED_LABEL, LegendEntry
from vinebench.data.masks.raw import RawMask
from vinebench.data.readers.annotations import Annotation, AnnotationSet, class_name
from vinebench.data.readers.shapes import Patch, Shape
from vinebench.errors import UserError
from vinebench.text import counted, fold

_VOID = 65535
_HIDDEN_BELOW = 0.1
"""A shape is hidden if less than this share of its pixels ends up with its class."""
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")


@dataclass(frozen=True)
class Drawing:
    """All shapes of one image."""

    file: str
    refers_to: str
    shapes: Sequence[Shape]
    size: tuple[int, int] | None = None
    """The width and height that the file states."""
    split: Split | None = None


def drawn_export(
    listing: DatasetFiles,
    drawings: Sequence[Drawing],
    labels: Iterable[str],
    findings: Findings,
    *,
    layered: bool,
    labels_listed: bool = True,
) -> AnnotationSet:
    """Returns the drawings as annotations. The background is class 0, and takes whatever no shape covers.

    If `layered`, the tool has a drawing order and later shapes cover earlier ones. Otherwise smaller shapes cover
    larger ones. `labels_listed` is false if `labels` were gathered from the shapes, and are not the tool's own list.
    """
    names = {label: class_name(label) for label in labels}
    if BACKGROUND not in names:  # A lone `Background` is not a second class beside the one that we add.
        spellings = [label for label, name in names.items() if fold(name) == BACKGROUND != name]
        names |= dict.fromkeys(spellings[:1], BACKGROUND)
    distinct = dict.fromkeys(name for name in (BACKGROUND, *names.values()) if name != IGNORED_LABEL)
    # 255 is left out, since it means "ignore" wherever no class claims it.
    classes = [LegendEntry(name, (index + (index >= 255),)) for index, name in enumerate(distinct)]
    by_name = {each.name: each.values[0] for each in classes} | {IGNORED_LABEL: _VOID}
    values = {label: by_name[name] for label, name in names.items()}
    _report_boxes(listing, drawings, findings)
    annotations = [
        Annotation(
            each.file,
            each.refers_to,
            partial(_draw, each.shapes, values, layered, listing.settings.boxes == "ignore"),
            frozenset(names[shape.label] for shape in each.shapes),
            split=each.split,
            size=each.size,
            reach=partial(_reach, each.shapes),
        )
        for each in drawings
    ]
    return AnnotationSet(annotations, classes, labels_listed)


def _draw(
    shapes: Sequence[Shape], values: Mapping[str, int], layered: bool, ignore_boxes: bool, width: int, height: int
) -> RawMask:
    def value(shape: Shape) -> int:
        return _VOID if shape.is_box and ignore_boxes else values[shape.label]

    def window(patch: Patch) -> np.ndarray:
        return codes[patch.top :, patch.left :][: patch.covered.shape[0], : patch.covered.shape[1]]

    with malformed():
        parts = [(shape, patch) for shape in shapes for patch in shape.patches(width, height)]
    if not layered:
        parts.sort(key=lambda part: (-np.count_nonzero(part[1].covered), part[0].label))
    codes = np.zeros((height, width), np.uint16)
    for shape, patch in parts:
        window(patch)[patch.covered] = value(shape)
    surplus = dict.fromkeys(shapes, 0.0)
    for shape, patch in parts:
        kept = window(patch)[patch.covered] == value(shape)
        surplus[shape] += np.count_nonzero(kept) - _HIDDEN_BELOW * kept.size
    hidden = tuple(class_name(shape.label) for shape in shapes if surplus[shape] < 0 and value(shape) != _VOID)
    return RawMask(codes, hidden=hidden, outside=sum(shape.lies_outside(width, height) for shape in shapes))


def _reach(shapes: Sequence[Shape]) -> tuple[float, float]:
    x, y = np.max([(0, 0), *(shape.reach for shape in shapes)], axis=0).tolist()
    return x, y


def _report_boxes(listing: DatasetFiles, drawings: Sequence[Drawing], findings: Findings) -> None:
    boxed = dict.fromkeys(drawing.file for drawing in drawings if any(shape.is_box for shape in drawing.shapes))
    setting = listing.settings.boxes
    if boxed and not setting and all(shape.is_box for drawing in drawings for shape in drawing.shapes):
        findings.error("Every annotation is a box, as in an export for detection. Export polygons or masks instead.")
    elif boxed:
        done = "ignored" if setting == "ignore" else "filled as rectangles (`boxes: ignore` leaves them out)"
        findings.warning(f"Boxes with no outline are {done}, in {counted(len(boxed), 'file')}: {itemised(boxed)}.")


def labelled_drawings(listing: DatasetFiles, drawings: Sequence[Drawing], findings: Findings) -> list[Drawing]:
    """Returns the drawings to use from a tool that lists every image, whether or not someone has labelled it."""
    empty = [each.refers_to.rpartition("/")[2] for each in drawings if not each.shapes]
    unannotated = listing.settings.unannotated
    if unannotated == "unlabeled":
        return [each for each in drawings if each.shapes]
    if not unannotated and len(empty) > len(drawings) / 4:
        findings.error(
            f"{len(empty)} of {len(drawings)} images have no annotation. Either they show only background, or they "
            "were not labelled yet. Write `unannotated: background` or `unannotated: unlabeled` in dataset.yaml."
        )
    elif not unannotated and empty:
        findings.warning(
            f"Taken as all background, since they are listed with no annotation ({counted(len(empty), 'image')}): "
            f"{itemised(empty)}. If they were not labelled yet, write `unannotated: unlabeled` in dataset.yaml."
        )
    return list(drawings)


def with_original_names(listing: DatasetFiles, drawings: Iterable[Drawing]) -> Iterator[Drawing]:
    """Undoes what Label Studio does to the name of an upload, where the folder has the photo under its own name.

    It puts eight hexadecimal digits in front, and replaces spaces and drops brackets.
    """
    originals: dict[tuple[str, ...], set[str]] = {}
    for name in listing.pictures:
        originals.setdefault(words(name), set()).add(stem_of(name))
    for drawing in drawings:
        stem = stem_of(drawing.refers_to)
        bare = _UPLOAD_PREFIX.sub("", stem)
        found = originals.get(words(bare), set()) if bare != stem and stem not in listing.stems else set()
        found = found & {bare} or found
        renamed = f"{folder_of(drawing.refers_to)}/{min(found)}" if len(found) == 1 else drawing.refers_to
        yield replace(drawing, refers_to=renamed)


def path_in(file: str, image: str) -> str:
    """Returns the `refers_to` of an image that is described in a file of many images."""
    return "/".join([file.rpartition(".")[0], *image.split("\\")])


@contextmanager
def malformed() -> Iterator[None]:
    """Turns the errors of reading an annotation with missing or wrong parts into a `UserError`."""
    try:
        yield
    except KeyError as error:
        raise UserError(f"An annotation refers to {error}, which is missing. Export it again.") from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise UserError(f"An annotation is malformed ({error}). Export it again.") from error

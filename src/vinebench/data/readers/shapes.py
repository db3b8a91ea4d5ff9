"""Turns the shapes of COCO, labelme and YOLO into masks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
from pycocotools import mask as coco_mask

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.findings import Findings, itemised, printable
from vinebench.data.masks.classes import BACKGROUND
from vinebench.data.masks.legend import IGNORED_LABEL, LegendEntry
from vinebench.data.masks.raw import RawMask
from vinebench.data.readers.annotations import Annotation, AnnotationSet, by_name
from vinebench.errors import UserError
from vinebench.media.images import MAX_PIXELS
from vinebench.text import counted, fold

_VOID = 65535

Patch = tuple[int, int, np.ndarray]
"""Left, top, and which pixels from there are covered."""


@dataclass(frozen=True)
class Shape:
    label: str
    cover: Callable[[int, int], Iterable[Patch]]
    """Takes the width and height of the mask."""
    is_box: bool = False


@dataclass(frozen=True)
class Drawing:
    file: str
    refers_to: str
    shapes: Sequence[Shape]
    """Later ones cover earlier ones."""
    size: tuple[int, int] | None = None
    """The width and height that the file states."""


def drawn_export(
    listing: DatasetFiles, drawings: Sequence[Drawing], labels: Iterable[str], findings: Findings, ordered: bool = True
) -> AnnotationSet:
    """The background is class 0, and takes whatever no shape covers."""
    named = by_name(LegendEntry(label) for label in (BACKGROUND, *labels) if label != IGNORED_LABEL)
    # 255 is left out, since it means "ignore" wherever no class claims it.
    classes = [LegendEntry(each.name, (index + (index >= 255),)) for index, each in enumerate(named)]
    values = {fold(each.name): each.values[0] for each in classes} | {IGNORED_LABEL: _VOID}
    shapes = [shape for drawing in drawings for shape in drawing.shapes]
    boxed = dict.fromkeys(drawing.file for drawing in drawings if any(shape.is_box for shape in drawing.shapes))
    fill_boxes = listing.settings.boxes == "fill"
    if shapes and all(shape.is_box for shape in shapes) and "boxes" not in listing.settings.model_fields_set:
        findings.error("Every annotation is a box, as in an export for detection. Export polygons or masks instead.")
    elif boxed:
        done = "filled as rectangles (`boxes: ignore` leaves them out)" if fill_boxes else "ignored"
        findings.warning(f"Boxes with no outline are {done}, in {counted(len(boxed), 'file')}: {itemised(boxed)}.")

    def value(shape: Shape) -> int:
        return _VOID if shape.is_box and not fill_boxes else values[_key(shape.label)]

    def draw(drawing: Drawing, width: int, height: int) -> RawMask:
        width, height = drawing.size or (width, height)
        if not (width > 0 and 0 < width * height <= MAX_PIXELS):
            raise UserError(f"It gives the image's size as {width}×{height}.")
        codes = np.zeros((height, width), np.uint16)
        with malformed():
            for shape in drawing.shapes:
                for left, top, covered in shape.cover(width, height):
                    covered = covered[max(0, -top) :, max(0, -left) :]
                    window = codes[max(0, top) :, max(0, left) :][: covered.shape[0], : covered.shape[1]]
                    window[covered[: window.shape[0], : window.shape[1]]] = value(shape)
        return RawMask(codes)

    annotations = [
        Annotation(each.file, each.refers_to, partial(draw, each), frozenset(_key(s.label) for s in each.shapes))
        for each in drawings
    ]
    return AnnotationSet(annotations, classes, ordered)


def _key(label: str) -> str:
    return fold(printable(label.strip()))


@contextmanager
def malformed() -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise UserError(f"An annotation refers to {error}, which is missing. Export it again.") from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise UserError(f"An annotation is malformed ({error}). Export it again.") from error


def polygons(outlines: Iterable[np.ndarray], width: int, height: int) -> Iterator[Patch]:
    """Covers the pixels whose centres lie inside. Pillow would add the outline, and so fatten thin objects."""
    for points in outlines:
        if not (np.abs(points) <= 4 * max(width, height)).all():
            raise UserError("A shape lies far outside the image. Check that the annotation belongs to it.")
        if len(points) < 3:
            continue
        left, top = np.floor(points.min(axis=0)).clip(0).astype(int).tolist()
        right, bottom = np.minimum(np.ceil(points.max(axis=0)), (width, height)).astype(int).tolist()
        if right > left and bottom > top:
            runs = coco_mask.frPyObjects([(points - (left, top)).ravel().tolist()], bottom - top, right - left)
            yield left, top, run_lengths(runs[0])


def run_lengths(encoded: dict[str, object]) -> np.ndarray:
    return coco_mask.decode(encoded).astype(bool)


def points_of(numbers: object) -> np.ndarray:
    return np.array(numbers, float).reshape(-1, 2)


def rectangle(corners: np.ndarray) -> np.ndarray:
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    return points_of([left, top, right, top, right, bottom, left, bottom])

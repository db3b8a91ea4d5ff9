"""The geometry of drawn shapes: which pixels a polygon, a box, an ellipse or a painted patch covers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from vinebench.errors import UserError

_FAR_OUTSIDE = 0.05
"""Tools let points slip past the border. More than this share of the image's side is reported."""


class Patch(NamedTuple):
    """The pixels that are covered, in a rectangle that starts at `left` and `top`."""

    left: int
    top: int
    covered: np.ndarray


@dataclass(frozen=True, eq=False)
class Shape:
    label: str
    outlines: Sequence[np.ndarray] = ()
    """Polygons, each N×2."""
    relative: bool = False
    """Whether the outlines are in shares of the image's width and height, and not in pixels."""
    is_box: bool = False
    """Whether it only says where an object is, as for detection."""
    paint: Callable[[int, int], Patch] | None = None
    """Decodes a shape that was painted with a brush. It takes the image's width and height."""
    paint_corner: tuple[int, int] = (0, 0)
    """The lower right corner of what `paint` gives, if the file says."""

    @property
    def reach(self) -> tuple[float, float]:
        """The largest x and y, in pixels, that it is known to have."""
        x, y = np.vstack([self.paint_corner, *(() if self.relative else self.outlines)]).max(axis=0).tolist()
        return x, y

    def lies_outside(self, width: int, height: int) -> bool:
        """Returns whether one of its points lies far outside an image of this size."""
        size = np.array([width, height])
        points = np.vstack([self.paint_corner, *self._in_pixels(width, height)])
        return bool((np.abs(points - size / 2) > size * (0.5 + _FAR_OUTSIDE) + 1).any())

    def patches(self, width: int, height: int) -> Iterator[Patch]:
        """Yields the covered pixels of each of its parts, cut to the image."""
        if self.paint:
            left, top, covered = self.paint(width, height)
            covered = covered[max(0, -top) : max(0, height - top), max(0, -left) : max(0, width - left)]
            rows, columns = np.flatnonzero(covered.any(axis=1)), np.flatnonzero(covered.any(axis=0))
            if rows.size:
                tight = covered[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
                yield Patch(max(0, left) + columns[0], max(0, top) + rows[0], tight)
        for points in self._in_pixels(width, height):
            if patch := _fill(points, width, height):
                yield patch

    def _in_pixels(self, width: int, height: int) -> list[np.ndarray]:
        return [points * (width, height) if self.relative else points for points in self.outlines]


def _fill(points: np.ndarray, width: int, height: int) -> Patch | None:
    """Covers the pixels whose centres lie inside. Pillow would add the outline, and so fatten thin objects."""
    if not (np.abs(points) <= 4 * max(width, height)).all():
        raise UserError("A shape lies far outside the image. Check that the annotation belongs to it.")
    if len(points) < 3:
        return None
    left, top = np.floor(points.min(axis=0)).clip(0).astype(int).tolist()
    right, bottom = np.minimum(np.ceil(points.max(axis=0)), (width, height)).astype(int).tolist()
    if right <= left or bottom <= top:
        return None
    runs = coco_mask.frPyObjects([(points - (left, top)).ravel().tolist()], bottom - top, right - left)
    return Patch(left, top, coco_mask.decode(runs[0]).astype(bool))


def alternating_runs(counts: Sequence[int], rows: int, columns: int) -> np.ndarray:
    """Decodes run lengths that alternate between uncovered and covered, row by row."""
    if sum(counts) != rows * columns or min(counts) < 0:
        raise UserError("The run lengths of a mask do not add up to its size. Export it again.")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(rows, columns)


def points_of(numbers: object) -> np.ndarray:
    return np.array(numbers, float).reshape(-1, 2)


def rectangle(corners: np.ndarray) -> np.ndarray:
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    return points_of([left, top, right, top, right, bottom, left, bottom])


def ellipse(centre: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    return centre + radii * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def rotated(points: np.ndarray, degrees: float, pivot: np.ndarray) -> np.ndarray:
    """Turns points clockwise, as seen on a screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (points - pivot) @ np.array([[cos, sin], [-sin, cos]]) + pivot

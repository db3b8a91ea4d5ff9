"""The scale at which a model sees images, and the tiles in which it sees large ones.

Training, a study's scoring and an export all follow this file, so a study's scores are those that the robot gets.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from vinebench.values import StoredValue, added_field

MAX_TILE_LOGITS = 2**27
MARGIN_SHARE = 8
"""An eighth of a tile's side, at each inner edge, is context and is thrown away."""
SHAPE_TOLERANCE = 1.05
"""Two images have the same shape if their aspect ratios differ by at most this factor."""
NETWORK_STRIDE = 32
"""Most networks pad their input to a multiple of this."""

Size = tuple[int, int]
"""Height and width."""
Window = tuple[slice, slice]


class Tile(NamedTuple):
    read: Window
    """The part of the image that the model sees."""
    keep: Window
    """The part of the model's output that counts."""
    write: Window
    """Where that goes in the image's mask."""


class Geometry(StoredValue):
    """Fixed in training and kept with the model, so that every prediction sees things at the size it learnt.

    An image is first resized to its `working_size`, then cut into tiles. The model itself scales each tile by `scale`.
    """

    scale: float
    height: int
    width: int
    """The size of a tile, before `scale`: that of a typical training image, if the model can take it at once."""
    frame: Size | None = added_field(None)
    """The size of a typical training image. Models of the first release lack it, and resize no image unasked."""

    @classmethod
    def fit(
        cls, sizes: list[Size], classes: int, *, image_side: int, magnify: float, tile: int, crop: int | None = None
    ) -> "Geometry":
        """Returns the geometry for training images of these sizes. The options are the recipe's.

        Where a typical image needs several tiles, they shrink towards `crop` until they overlap no more than they must.
        """
        frame = typical_size(sizes)
        scale = min(magnify, image_side / max(frame))
        limit = int(min(tile / scale, math.sqrt(MAX_TILE_LOGITS / classes)))
        smallest = min(limit, math.ceil(crop / scale)) if crop else limit
        height, width = (_tile_side(length, smallest, limit, scale) for length in frame)
        return cls(scale=scale, height=height, width=width, frame=frame)

    def scaled(self, height: int, width: int) -> Size:
        """Returns the size that the network sees, for a tile or for an image at its working size."""
        return _times(height, width, self.scale)

    def matching_frame(self, height: int, width: int) -> Size | None:
        """Returns the training size, upright or on its side, if an image of this size has the same shape."""
        for frame in (self.frame, self.frame[::-1]) if self.frame else ():
            if 1 / SHAPE_TOLERANCE <= (width * frame[0]) / (height * frame[1]) <= SHAPE_TOLERANCE:
                return frame
        return None

    def working_size(self, height: int, width: int, zoom: float | None = None) -> Size:
        """Returns the size at which an image is cut into tiles.

        An image with the shape of the training images takes their size, and any other keeps its own. A `zoom`
        overrides both: the image is resized by that factor.
        """
        if zoom is not None:
            return _times(height, width, zoom)
        return self.matching_frame(height, width) or (height, width)

    def to_working_size(self, image: np.ndarray, zoom: float | None = None) -> np.ndarray:
        """Returns RGB bytes (H, W, 3) resized to their working size, or the same array if they have it."""
        height, width = self.working_size(image.shape[0], image.shape[1], zoom)
        if (height, width) == image.shape[:2]:
            return image
        return np.array(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))

    def predict(
        self, image: np.ndarray, model: Callable[[np.ndarray], Sequence[np.ndarray]], zoom: float | None = None
    ) -> list[np.ndarray]:
        """Runs a model on a whole image (H, W, 3), and returns each of its outputs at the image's size, (..., H, W).

        `model` takes one tile as RGB bytes (1, height, width, 3), and returns arrays shaped (..., height, width).
        """
        working = self.to_working_size(image, zoom)
        outputs: list[np.ndarray] = []
        for tile in self.tiles(*working.shape[:2]):
            parts = model(self.as_input(working[tile.read]))
            outputs = outputs or [np.empty((*part.shape[:-2], *working.shape[:2]), part.dtype) for part in parts]
            for output, part in zip(outputs, parts, strict=True):
                output[..., *tile.write] = part[..., *tile.keep]
        return [resize_nearest(output, image.shape[:2]) for output in outputs]

    def tiles(self, height: int, width: int) -> Iterator[Tile]:
        """Yields overlapping tiles that write each pixel once. Only a smaller image gives a smaller tile."""
        for rows in _spans(height, self.height):
            for columns in _spans(width, self.width):
                yield Tile(*zip(rows, columns, strict=True))

    def tile_count(self, height: int, width: int) -> int:
        """Returns how often the model runs for one image of this size."""
        height, width = self.working_size(height, width)
        return _count(height, self.height) * _count(width, self.width)

    def as_input(self, pixels: np.ndarray) -> np.ndarray:
        """Returns a tile as a batch of one, at the model's size.

        A small one is mirrored outwards, because a flat fill would mislead layers that pool the whole tile.
        """
        below, right = self.height - pixels.shape[0], self.width - pixels.shape[1]
        if below or right:
            pixels = np.pad(pixels, ((0, below), (0, right), (0, 0)), mode="symmetric")
        return np.ascontiguousarray(pixels)[None]


def typical_size(sizes: Sequence[Size]) -> Size:
    """Returns the median of these sizes, by their longer side."""
    return sorted(sizes, key=lambda size: (max(size), size))[len(sizes) // 2]


def resize_nearest(maps: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Resizes masks or other maps, shaped (..., H, W), without mixing their values."""
    for axis in (-1, -2):
        if (have := maps.shape[axis]) != (want := size[axis]):
            maps = maps.take((2 * np.arange(want) + 1) * have // (2 * want), axis)
    return maps


def _times(height: int, width: int, factor: float) -> Size:
    return max(1, round(height * factor)), max(1, round(width * factor))


def _tile_side(length: int, smallest: int, largest: int, scale: float) -> int:
    """Returns the shortest side that covers `length` with as few tiles as the largest does."""
    if length <= largest:
        return length
    step = NETWORK_STRIDE / scale
    sides = (int(step * multiple) for multiple in range(1, math.ceil(largest / step)))
    fewest = _count(length, largest)
    return next((side for side in sides if side >= smallest and _count(length, side) == fewest), largest)


def _count(length: int, side: int) -> int:
    return 1 + math.ceil(max(0, length - side) / (side - 2 * (side // MARGIN_SHARE)))


def _spans(length: int, side: int) -> Iterator[tuple[slice, slice, slice]]:
    if length <= side:
        yield slice(0, length), slice(0, length), slice(0, length)
        return
    gaps = _count(length, side) - 1
    starts = [index * (length - side) // gaps for index in range(gaps + 1)]
    cuts = [0, *((starts[index] + side + starts[index + 1]) // 2 for index in range(gaps)), length]
    for start, first, last in zip(starts, cuts, cuts[1:], strict=False):
        yield slice(start, start + side), slice(first - start, last - start), slice(first, last)

"""The scale at which a model sees images, and the tiles in which it sees large ones."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vinebench.values import StoredValue

MAX_TILE_LOGITS = 2**27
MARGIN_SHARE = 8
"""An eighth of a tile's side, at each inner edge, is context and is thrown away."""

Window = tuple[slice, slice]


class Tile(NamedTuple):
    read: Window
    """The part of the image that the model sees."""
    keep: Window
    """The part of the model's output that counts."""
    write: Window
    """Where that goes in the image's mask."""


class Geometry(StoredValue):
    """Fixed in training and kept with the model, so that every prediction sees things at the size it learnt."""

    scale: float
    height: int
    width: int
    """The most that the model takes at once, in the image's own pixels: a typical training image, if that fits."""

    @classmethod
    def fit(
        cls, sizes: list[tuple[int, int]], classes: int, *, image_side: int, magnify: float, tile: int
    ) -> "Geometry":
        """Fits a geometry to the (height, width) of the training images. The options are the recipe's."""
        height, width = sorted(sizes, key=lambda size: (max(size), size))[len(sizes) // 2]
        scale = min(magnify, image_side / max(height, width))
        limit = int(min(tile / scale, math.sqrt(MAX_TILE_LOGITS / classes)))
        return cls(scale=scale, height=min(height, limit), width=min(width, limit))

    def scaled(self, height: int, width: int) -> tuple[int, int]:
        return max(1, round(height * self.scale)), max(1, round(width * self.scale))

    def tiles(self, height: int, width: int) -> Iterator[Tile]:
        """Overlapping tiles that write each pixel once. They are smaller than the limit only where the image is."""
        for rows in _spans(height, self.height):
            for columns in _spans(width, self.width):
                yield Tile(*zip(rows, columns, strict=True))

    def as_input(self, pixels: np.ndarray) -> np.ndarray:
        """A tile as a batch of one, at the model's size.

        A small one is mirrored outwards, because a flat fill would mislead layers that pool it all. An export takes
        only this size, so a study fills tiles too: its scores are then those that the robot gets.
        """
        below, right = self.height - pixels.shape[0], self.width - pixels.shape[1]
        if below or right:
            pixels = np.pad(pixels, ((0, below), (0, right), (0, 0)), mode="symmetric")
        return np.ascontiguousarray(pixels)[None]


def _spans(length: int, side: int) -> Iterator[tuple[slice, slice, slice]]:
    if length <= side:
        yield slice(0, length), slice(0, length), slice(0, length)
        return
    gaps = math.ceil((length - side) / (side - 2 * (side // MARGIN_SHARE)))
    starts = [index * (length - side) // gaps for index in range(gaps + 1)]
    cuts = [0, *((starts[index] + side + starts[index + 1]) // 2 for index in range(gaps)), length]
    for start, first, last in zip(starts, cuts, cuts[1:], strict=False):
        yield slice(start, start + side), slice(first - start, last - start), slice(first, last)

"""Real inputs for an exported model, to calibrate, check and time it."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from vinebench.data.dataset import Sample
from vinebench.media.images import decode_image
from vinebench.media.tiling import Geometry
from vinebench.store import Store

MAX_BYTES = 2**29

T = TypeVar("T")


def sample_tiles(store: Store, samples: Sequence[Sample], geometry: Geometry, count: int) -> list[np.ndarray]:
    """At most `count` tiles, from all over the samples."""
    count = min(count, max(1, MAX_BYTES // (3 * geometry.height * geometry.width)))
    tiles = [(sample, tile) for sample in samples for tile in geometry.tiles(sample.height, sample.width)]
    return [
        geometry.as_input(decode_image(store.fetch(sample.image))[tile.read]) for sample, tile in evenly(tiles, count)
    ]


def evenly(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, in order and evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]

"""Real inputs for an exported model, to calibrate, check and time it."""

from collections.abc import Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np

from vinebench.data.dataset import Sample
from vinebench.media.images import decode_image
from vinebench.media.tiling import Geometry
from vinebench.store import Store

MAX_BYTES = 2**29

T = TypeVar("T")


def sample_tiles(store: Store, samples: Sequence[Sample], geometry: Geometry, count: int) -> list[np.ndarray]:
    """Returns at most `count` tiles from all over the samples, each as the model would get it."""
    count = min(count, max(1, MAX_BYTES // (3 * geometry.height * geometry.width)))
    tiles = [
        (each, tile) for each in samples for tile in geometry.tiles(*geometry.working_size(each.height, each.width))
    ]
    inputs = []
    for sample, chosen in groupby(evenly(tiles, count), key=lambda pair: pair[0]):
        image = geometry.to_working_size(decode_image(store.fetch(sample.image)))
        inputs += [geometry.as_input(image[tile.read]).copy() for _, tile in chosen]
    return inputs


def evenly(items: Sequence[T], count: int) -> list[T]:
    """Returns at most `count` items, in order and evenly spaced."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]

"""Fits images of any size to a model that takes one size."""

import numpy as np

from vinebench.inference.runtimes import Infer
from vinebench.media.tiling import Geometry


def segment_in_tiles(infer: Infer, geometry: Geometry, image: np.ndarray) -> np.ndarray:
    mask = np.empty(image.shape[:2], np.uint8)
    for tile in geometry.tiles(*image.shape[:2]):
        mask[tile.write] = infer(geometry.as_input(image[tile.read]))[0][tile.keep]
    return mask

"""Images and masks from the store, decoded once into a bounded cache that the trials of one worker share."""

import threading
from functools import partial

import numpy as np
import torch
from cachetools import LRUCache, cached

from vinebench.media.images import decode_image
from vinebench.media.mask_files import decode_mask
from vinebench.media.tiling import Geometry, resize_nearest
from vinebench.store import Store
from vinebench.values import File
from vinebench_trainer.segmenter import shrink

CACHE_BYTES = 2**30

_cache: LRUCache[tuple[object, ...], np.ndarray] = LRUCache(CACHE_BYTES, getsizeof=lambda array: array.nbytes)
_cached = partial(cached, _cache, lock=threading.Lock())


@_cached(key=lambda store, file: ("image", file.sha256))
def full_image(store: Store, file: File) -> np.ndarray:
    return decode_image(store.fetch(file))


@_cached(key=lambda store, file: ("mask", file.sha256))
def full_mask(store: Store, file: File) -> np.ndarray:
    return decode_mask(store.fetch(file))


@_cached(key=lambda store, file, geometry: ("scaled image", file.sha256, geometry.scale, geometry.frame))
def scaled_image(store: Store, file: File, geometry: Geometry) -> np.ndarray:
    """Returns RGB bytes (H, W, 3) at the size at which the network sees them."""
    image = geometry.to_working_size(decode_image(store.fetch(file)))
    if geometry.scale == 1:
        return image
    pixels = torch.from_numpy(image)[None].permute(0, 3, 1, 2).float()
    return shrink(pixels, geometry).round().byte()[0].permute(1, 2, 0).contiguous().numpy()


@_cached(key=lambda store, file, geometry: ("scaled mask", file.sha256, geometry.scale, geometry.frame))
def scaled_mask(store: Store, file: File, geometry: Geometry) -> np.ndarray:
    mask = decode_mask(store.fetch(file))
    return resize_nearest(mask, scaled_size(geometry, *mask.shape))


def scaled_size(geometry: Geometry, height: int, width: int) -> tuple[int, int]:
    return geometry.scaled(*geometry.working_size(height, width))

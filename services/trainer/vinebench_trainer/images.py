"""Images and masks from the store, decoded once into a bounded cache that the trials of one worker share."""

import numpy as np
import torch
from cachetools import LRUCache, cached
from torch import Tensor
from torch.nn import functional as F

from vinebench.media.images import decode_image
from vinebench.media.mask_files import decode_mask
from vinebench.media.tiling import Geometry
from vinebench.store import Store
from vinebench.values import File
from vinebench_trainer.segmenter import shrink

CACHE_BYTES = 2**30

_cache: LRUCache[tuple[object, ...], np.ndarray | Tensor] = LRUCache(CACHE_BYTES, getsizeof=lambda array: array.nbytes)


@cached(_cache, key=lambda store, file: ("image", file.sha256))
def full_image(store: Store, file: File) -> np.ndarray:
    return decode_image(store.fetch(file))


@cached(_cache, key=lambda store, file: ("mask", file.sha256))
def full_mask(store: Store, file: File) -> np.ndarray:
    return decode_mask(store.fetch(file))


@cached(_cache, key=lambda store, file, geometry: ("scaled image", file.sha256, geometry.scale))
def scaled_image(store: Store, file: File, geometry: Geometry) -> Tensor:
    """Bytes (3, H, W), channels last in memory."""
    image = torch.from_numpy(decode_image(store.fetch(file)))[None].permute(0, 3, 1, 2)
    return (image if geometry.scale == 1 else shrink(image.float(), geometry).round().byte())[0]


@cached(_cache, key=lambda store, file, geometry: ("scaled mask", file.sha256, geometry.scale))
def scaled_mask(store: Store, file: File, geometry: Geometry) -> Tensor:
    mask = torch.tensor(decode_mask(store.fetch(file)))
    return resize_mask(mask, geometry.scaled(*mask.shape))


def resize_mask(mask: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(mask[None, None], size, mode="nearest-exact")[0, 0]

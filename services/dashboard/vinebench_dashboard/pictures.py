"""Reads photos and masks from the store, and keeps the pictures made from them for all visitors."""

import io
import zipfile
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image, ImageOps

from vinebench.errors import UserError
from vinebench.media.images import decode_image, open_image, to_rgb
from vinebench.media.mask_files import decode_mask
from vinebench.store import Store
from vinebench.values import File
from vinebench_dashboard import overlays
from vinebench_dashboard.overlays import Color, Overlay

_MEGABYTE = 2**20
_THUMBNAIL_SIZE = (240, 180)


class StoredMask(NamedTuple):
    """A PNG in the store: a file of its own, or a member of a zip."""

    file: File
    member: str | None = None


def _overlay_cache() -> LRUCache:
    return LRUCache(48 * _MEGABYTE, getsizeof=lambda overlay: sum(map(len, overlay)))


@cached(LRUCache(64 * _MEGABYTE, getsizeof=len), lock=Lock())
def photo(store: Store, file: File) -> bytes:
    """Returns a JPEG of the image as the networks saw it, at full resolution. Browsers cannot read every format."""
    return _jpeg(Image.fromarray(decode_image(store.fetch(file))), quality=95)


@cached(LRUCache(1024), lock=Lock())
def thumbnail(store: Store, file: File) -> bytes:
    with open_image(store.fetch(file)) as image:
        image.draft("RGB", _THUMBNAIL_SIZE)
        return _jpeg(ImageOps.contain(to_rgb(ImageOps.exif_transpose(image)), _THUMBNAIL_SIZE), quality=80)


@cached(_overlay_cache(), lock=Lock())
def classes(store: Store, mask: StoredMask, colors: tuple[Color, ...]) -> Overlay:
    return overlays.class_overlay(read_mask(store, mask), colors)


@cached(_overlay_cache(), lock=Lock())
def errors(store: Store, truth: StoredMask, predicted: StoredMask, class_index: int | None) -> Overlay:
    return overlays.error_overlay(read_mask(store, truth), read_mask(store, predicted), class_index)


@cached(_overlay_cache(), lock=Lock())
def confidence(store: Store, mask: StoredMask) -> Overlay:
    return overlays.confidence_overlay(read_mask(store, mask))


@cached(LRUCache(64 * _MEGABYTE, getsizeof=lambda pixels: pixels.nbytes), lock=Lock())
def read_mask(store: Store, mask: StoredMask) -> np.ndarray:
    if mask.member is None:
        return decode_mask(store.fetch(mask.file))
    with zipfile.ZipFile(io.BytesIO(_archive(store, mask.file))) as archive:
        if mask.member not in archive.namelist():
            raise UserError("The trial stored no prediction for this image.")
        return decode_mask(archive.read(mask.member))


@cached(LRUCache(128 * _MEGABYTE, getsizeof=len), lock=Lock())
def _archive(store: Store, file: File) -> bytes:
    return store.fetch(file)


def _jpeg(image: Image.Image, quality: int) -> bytes:
    output = io.BytesIO()
    image.save(output, "JPEG", quality=quality, subsampling=0)
    return output.getvalue()

"""Reads each photo once, to prove that it is whole and to note its size, checksum and thumbnail."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from vinebench.data.discovery.files import read_file
from vinebench.data.findings import Findings, itemised
from vinebench.data.inventory import ImageEntry
from vinebench.data.parallel import each_file
from vinebench.media.images import (
    ON_ITS_SIDE,
    decode_image,
    deep_pixels,
    is_deep,
    is_grey,
    open_image,
    orientation_of,
    page_count,
    to_rgb,
)
from vinebench.text import counted
from vinebench.values import File

_THUMBNAIL_SIDE = 18
_BIT_DEPTHS = (8, 10, 12, 14, 16)
_HOT_PIXEL_SHARE = 0.002
"""This share of a 16-bit photo's values may be brighter than the bit depth allows."""
_NO_DATA = 65535
_COLOR_SAMPLES = 16


@dataclass(frozen=True, eq=False)
class Photo:
    entry: ImageEntry
    file: File
    """What the store gets: the user's file, or for a 16-bit photo its conversion to 8 bits."""
    checksum: str
    """The SHA-256 of the user's file."""
    width: int
    height: int
    """The size with the EXIF orientation applied."""
    orientation: int
    thumbnail: np.ndarray
    """A tiny grey picture."""
    pages: int = 1
    fourth_band: bool = False
    """Whether its alpha channel holds a picture, such as infrared, and not plain transparency."""
    peak: int | None = None
    """The brightest value of a 16-bit photo, without its hot pixels. None for an 8-bit photo."""
    bit_depth: int | None = None
    """The depth by which it is converted to 8 bits."""

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def turned(self) -> bool:
        """Whether it is stored on its side."""
        return self.orientation in ON_ITS_SIDE

    def read(self) -> bytes:
        """Returns the bytes that `file` names."""
        data = read_file(self.entry.path)
        if not self.bit_depth:
            return data
        pixels, converted = decode_image(data, self.bit_depth), io.BytesIO()
        grey = (pixels == pixels[..., :1]).all()
        Image.fromarray(pixels[..., 0] if grey else pixels).save(converted, "PNG", compress_level=1)
        return converted.getvalue()


def scan_photos(
    entries: Sequence[ImageEntry], bit_depth: int | None, findings: Findings
) -> tuple[dict[str, Photo], int | None]:
    """Returns the photos that can be read, by name, and the one bit depth by which the 16-bit ones are converted."""
    photos = {entry.name: photo for entry, photo in each_file(_scan, entries, lambda each: each.name, findings)}
    if rotated := sum(photo.orientation in range(2, 9) for photo in photos.values()):
        findings.info(f"The EXIF orientation is applied to {counted(rotated, 'image')}.")
    if paged := [name for name, photo in photos.items() if photo.pages > 1]:
        findings.warning(f"These files hold several pages, and only the first is used: {itemised(paged)}.")
    if banded := [name for name, photo in photos.items() if photo.fourth_band]:
        findings.warning(
            f"The fourth channel of {counted(len(banded), 'image')} is not plain transparency, and may be infrared or "
            f"depth. It is left out, since the models see red, green and blue only: {itemised(banded)}."
        )
    peaks = {name: photo.peak for name, photo in photos.items() if photo.peak is not None}
    if not peaks:
        return photos, None
    bit_depth = bit_depth or next((bits for bits in _BIT_DEPTHS if max(peaks.values()) < 2**bits), 16)
    findings.info(
        f"The photos with 16 bits per channel ({len(peaks)}) are all read as {bit_depth}-bit, so {2**bit_depth - 1} is "
        "white. An exported model reads them in the same way. `bit_depth` in dataset.yaml sets another depth."
    )
    if dark := [name for name, peak in peaks.items() if peak < 2**bit_depth / 16]:
        findings.warning(
            f"These photos are almost black at {bit_depth} bits: {itemised(dark)}. If they come from a camera with "
            "fewer bits than the others, save all photos with the same depth."
        )
    deep = [replace(photos[name], bit_depth=bit_depth) for name in peaks]
    pixels = max(photo.width * photo.height for photo in deep)
    converted = each_file(_converted, deep, lambda each: each.name, findings, pixels)
    return photos | {photo.name: photo for _, photo in converted}, bit_depth


def in_color(photos: Sequence[Photo]) -> bool:
    """Returns whether any of a few photos, spread over the list, is in colour."""
    return any(not is_grey(decode_image(photo.read())) for photo in photos[:: 1 + len(photos) // _COLOR_SAMPLES])


def _scan(entry: ImageEntry) -> Photo:
    data = read_file(entry.path)
    with open_image(data) as image:
        width, height = image.size
        deep, orientation = is_deep(image), orientation_of(image)
        if orientation in ON_ITS_SIDE and image.format != "TIFF":  # Pillow gives a TIFF's size upright.
            width, height = height, width
        pages = 1 if image.format == "JPEG" else page_count(data)
        peak = _peak(deep_pixels(image, data)) if deep else None
        thumbnail, file = _thumbnail(image), File.blob(data)
        return Photo(
            entry, file, file.sha256, width, height, orientation, thumbnail, pages, _has_fourth_band(image), peak
        )


def _converted(photo: Photo) -> Photo:
    data = photo.read()
    with open_image(data) as image:
        return replace(photo, file=File.blob(data), thumbnail=_thumbnail(image))


def _thumbnail(image: Image.Image) -> np.ndarray:
    drafted = image.draft("L", (4 * _THUMBNAIL_SIDE, 4 * _THUMBNAIL_SIDE))
    image.load()
    grey = (image if image.mode == "L" else to_rgb(image).convert("L")).convert("F")
    return np.asarray(
        grey.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BILINEAR, drafted[1] if drafted else None)
    )


def _peak(values: np.ndarray) -> int:
    counts = np.bincount(values.clip(0, _NO_DATA).ravel(), minlength=_NO_DATA + 1)[:_NO_DATA].cumsum()
    return int(counts.searchsorted((1 - _HOT_PIXEL_SHARE) * counts[-1]))


def _has_fourth_band(image: Image.Image) -> bool:
    """Returns whether alpha varies over the picture. Plain transparency is on or off, or the same everywhere."""
    if image.mode not in ("RGBA", "LA"):
        return False
    levels = image.getchannel("A").histogram()[1:255]
    return sum(levels) - max(levels) > 0.1 * image.width * image.height

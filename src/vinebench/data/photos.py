"""Reads each image once, to prove that it is whole and to note its size, checksum and look."""

from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image

from vinebench.data.discovery.files import read_file
from vinebench.data.inventory import ImageEntry
from vinebench.media.images import open_image, to_rgb
from vinebench.values import File

LOOK_SIDE = 18
_ON_ITS_SIDE = (5, 6, 7, 8)


@dataclass(frozen=True, eq=False)
class Photo:
    entry: ImageEntry
    file: File
    width: int
    height: int
    """Upright."""
    orientation: int
    look: np.ndarray
    """A tiny grey picture."""

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def turned(self) -> bool:
        """Whether it is stored on its side."""
        return self.orientation in _ON_ITS_SIDE


def scan(entry: ImageEntry) -> Photo:
    data = read_file(entry.path)
    with open_image(data) as image:
        width, height = image.size
        # Pillow gives a TIFF's size upright, and drops its tag on loading.
        upright = image.format == "TIFF"
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        drafted = image.draft("L", (4 * LOOK_SIDE, 4 * LOOK_SIDE))
        image.load()
        grey = (image if image.mode == "L" else to_rgb(image).convert("L")).convert("F")
        look = grey.resize((LOOK_SIDE, LOOK_SIDE), Image.Resampling.BILINEAR, drafted[1] if drafted else None)
    if orientation in _ON_ITS_SIDE and not upright:
        width, height = height, width
    return Photo(entry, File.blob(data), width, height, orientation, np.asarray(look))


def turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Does to an array what an EXIF orientation asks for."""
    turned = pixels.T if orientation in _ON_ITS_SIDE else pixels
    return turned[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]

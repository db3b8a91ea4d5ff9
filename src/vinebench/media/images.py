"""Finds and decodes photos, the same way in training and on the robot. Needs only numpy and Pillow."""

import io
import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from vinebench.errors import UserError

MAX_PIXELS = 80_000_000
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".ppm", ".pgm"})

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
_JUNK = frozenset({"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"})
_TOO_LARGE = f"The image is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Cut it into tiles."
_TOO_MANY_BANDS = "The image has bands other than red, green, blue and alpha. Save three of them as RGB."

# Our own limit is lower than Pillow's, and comes with a clearer message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode_image(data: bytes) -> np.ndarray:
    """H×W×3 uint8, upright. The caller adds the file's name to the `UserError`."""
    with open_image(data) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return np.array(to_rgb(image))


@contextmanager
def open_image(data: bytes) -> Iterator[Image.Image]:
    """The image with only its header read. A fault met while decoding it in the block becomes a `UserError`."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UserError(_TOO_LARGE)
            if isinstance(image, TiffImagePlugin.TiffImageFile) and _has_more_bands(image):
                raise UserError(_TOO_MANY_BANDS)
            yield image
    except Image.DecompressionBombError as error:
        raise UserError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        if data.startswith((b"II*", b"MM\0*")):
            raise UserError("The TIFF is damaged, or has more bands than RGB and alpha. Save it as RGB.") from error
        raise UserError("The file is not an image that can be read. Save it as JPEG or PNG.") from error
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        raise UserError(f"The image is damaged ({error}). Copy or export it again.") from error


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise UserError("The image holds floating-point values. Save it with 8 or 16 bits per channel.")
    if image.mode.startswith("I"):
        # Pillow would clip these at 255. Cameras also save 8 and 12 bits in 16, which would come out black.
        values = np.asarray(image)
        spare_bits = 0 if values.max() < 2**8 else 4 if values.max() < 2**12 else 8
        image = Image.fromarray((values >> spare_bits).clip(0, 255).astype(np.uint8))
    image.info.pop("transparency", None)
    return image if image.mode == "RGB" else image.convert("RGB")


def _has_more_bands(image: TiffImagePlugin.TiffImageFile) -> bool:
    """Pillow drops a TIFF's extra bands in silence. An extra sample of kind 0 is one that is not alpha."""
    extra = image.tag_v2.get(TiffImagePlugin.EXTRASAMPLES, ())
    return image.tag_v2.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) > 4 or 0 in extra


def find_images(folder: Path) -> list[Path]:
    """The images at any depth below a folder, in the order of `find_files`."""
    return [path for path in find_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def find_files(folder: Path) -> list[Path]:
    """All files but hidden ones and the litter of operating systems, with `2.jpg` before `10.jpg`. Follows links."""

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    found = []
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)}
        folders[:] = [name for name in folders if not is_junk(name) and (here / name).resolve() not in above]
        found += [here / name for name in files if not is_junk(name)]
    return sorted(found, key=lambda path: natural_order(path.relative_to(folder).as_posix()))


def natural_order(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def is_junk(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _JUNK

"""Finds and decodes photos, the same way in training and on the robot."""

import io
import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from vinebench.errors import UserError
from vinebench.media.jpeg import has_zeroed_data

MAX_PIXELS = 80_000_000
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".ppm", ".pgm"})
ON_ITS_SIDE = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""

_SUBFILE_TYPE, _PREVIEW_OR_MASK = 254, 0b101
_GREY_TOLERANCE = 3
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
_JUNK = frozenset({"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"})
_TOO_LARGE = f"The image is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Cut it into tiles."
_TOO_MANY_BANDS = "The image has bands other than red, green, blue and alpha. Save three of them as RGB."

# Our own limit is lower than Pillow's, and comes with a clearer message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode_image(data: bytes, bit_depth: int | None = None) -> np.ndarray:
    """Returns the upright photo as an H×W×3 array of uint8. Of a TIFF with several pages, it returns the first.

    `bit_depth` is how many bits the photo uses if its file has 16 per channel: see `to_8_bits`. Photos with 8 bits
    ignore it, and so do those in a store. Raises `UserError`, to which the caller adds the file's name.
    """
    with open_image(data) as image:
        if bit_depth and is_deep(image):
            orientation = orientation_of(image)
            pixels = turn_upright(to_8_bits(deep_pixels(image, data), bit_depth), orientation)
            return np.array(Image.fromarray(pixels).convert("RGB"))
        ImageOps.exif_transpose(image, in_place=True)
        return np.array(to_rgb(image))


def page_count(data: bytes) -> int:
    """Returns the number of pages of a TIFF, without its previews, or of frames of an animation. A photo has one."""
    with open_image(data) as image:
        if not isinstance(image, TiffImagePlugin.TiffImageFile):
            # The further pictures in a camera's JPEG are previews.
            return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        pages = sum(not image.tag_v2.get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK for _ in ImageSequence.Iterator(image))
        return max(1, pages)


def is_grey(pixels: np.ndarray) -> bool:
    """Returns whether an H×W×3 photo has no colour. It allows for the tint that compression adds to grey."""
    step = max(1, min(pixels.shape[:2]) // 64)
    return bool(np.ptp(pixels[::step, ::step], axis=2).max() <= _GREY_TOLERANCE)


@contextmanager
def open_image(data: bytes) -> Iterator[Image.Image]:
    """Opens an image and reads only its header. A fault in decoding it within the block becomes a `UserError`."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UserError(_TOO_LARGE)
            if isinstance(image, TiffImagePlugin.TiffImageFile) and _has_more_bands(image):
                raise UserError(_TOO_MANY_BANDS)
            if image.format in ("JPEG", "MPO") and has_zeroed_data(data):
                raise ValueError("a part of the file is all zeros")
            yield image
    except Image.DecompressionBombError as error:
        raise UserError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        if data.startswith((b"II*", b"MM\0*")):
            raise UserError("The TIFF is damaged, or has more bands than RGB and alpha. Save it as RGB.") from error
        raise UserError("The file is not an image that can be read. Save it as JPEG or PNG.") from error
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        raise UserError(f"The image is damaged ({error}). Copy or export it again.") from error


def to_rgb(image: Image.Image, bit_depth: int | None = None) -> Image.Image:
    """Converts an image of any mode to 8-bit RGB, and drops its alpha channel."""
    if image.mode == "F":
        raise UserError("The image holds floating-point values. Save it with 8 or 16 bits per channel.")
    if image.mode.startswith("I"):  # Pillow would clip these at 255.
        image = Image.fromarray(to_8_bits(np.asarray(image), bit_depth))
    image.info.pop("transparency", None)
    return image if image.mode == "RGB" else image.convert("RGB")


def to_8_bits(values: np.ndarray, bit_depth: int | None) -> np.ndarray:
    """Scales whole numbers that use `bit_depth` bits to uint8. Larger values become 255.

    Cameras save 10, 12 or 14 bits in 16-bit files, so the depth cannot be read from the file. Without one, the
    largest value decides between 8, 12 and 16 bits, which is how stores and exports that record no depth were made.
    """
    bit_depth = bit_depth or (8 if values.max() < 2**8 else 12 if values.max() < 2**12 else 16)
    return (values >> (bit_depth - 8)).clip(0, 255).astype(np.uint8)


def is_deep(image: Image.Image) -> bool:
    """Returns whether an image that is opened, but not yet loaded, has more than 8 bits per channel."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return image.mode != "F" and max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,))) > 8
    codings = [tile.args for tile in getattr(image, "tile", ())]
    if image.format == "PPM" and image.mode == "RGB":
        return any(isinstance(coding, tuple) and coding[-1] > 255 for coding in codings)
    return image.mode.startswith("I") or (image.format == "PNG" and any(";16" in str(each) for each in codings))


def deep_pixels(image: Image.Image, data: bytes) -> np.ndarray:
    """Returns all bits of a photo for which `is_deep` holds, as H×W or H×W×3, without its EXIF orientation applied."""
    if image.mode.startswith("I"):
        # Pillow turns a TIFF upright as it loads it, and no other format.
        undo = {6: 8, 8: 6}.get(orientation := orientation_of(image), orientation) if image.format == "TIFF" else 1
        return turn_upright(np.asarray(image), undo)
    import av  # Pillow keeps only the upper 8 bits of a colour photo.

    try:
        decoder = av.CodecContext.create(str(image.format).lower(), "r")
        assert isinstance(decoder, av.VideoCodecContext)
        frames = decoder.decode(av.Packet(data)) or decoder.decode(None)
        return frames[0].to_ndarray(format="rgb48le")
    except av.FFmpegError as error:
        raise UserError(f"The 16-bit image cannot be decoded ({error.strerror}). Save it again as PNG.") from error


def orientation_of(image: Image.Image) -> int:
    """Returns the EXIF orientation, from 1 (upright) to 8. Ask before loading a TIFF, which then loses the tag."""
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turns and flips an array as an EXIF orientation asks."""
    turned = pixels.swapaxes(0, 1) if orientation in ON_ITS_SIDE else pixels
    return turned[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _has_more_bands(image: TiffImagePlugin.TiffImageFile) -> bool:
    """Returns whether a TIFF has bands that Pillow would drop. An extra sample of kind 0 is not alpha."""
    extra = image.tag_v2.get(TiffImagePlugin.EXTRASAMPLES, ())
    return image.tag_v2.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) > 4 or 0 in extra


def find_images(folder: Path) -> list[Path]:
    """Returns the images at any depth below a folder, in the order of `find_files`."""
    return [path for path in find_files(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def find_files(folder: Path) -> list[Path]:
    """Returns the files below a folder, `2.jpg` before `10.jpg`. Follows links, skips hidden and system files."""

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

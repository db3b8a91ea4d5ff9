"""A mask as its file stores it, before anything says what its numbers mean."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from vinebench.data.settings import Color
from vinebench.errors import UserError
from vinebench.media.images import open_image

Kind = Literal["grey", "palette", "rgb"]

GREY = 0x010101
"""A grey level times this is the packed colour of that grey."""
WHITE = 0xFFFFFF


@dataclass(frozen=True)
class RawMask:
    codes: np.ndarray
    """H×W: values, palette indices or packed colours."""
    kind: Kind = "grey"
    palette: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))
    lossy: bool = False
    hidden: tuple[str, ...] = ()
    """If it was drawn from shapes, the class of each that others cover."""
    outside: int = 0
    """How many of those shapes have a point far outside the image."""

    def colors_of(self, codes: np.ndarray) -> np.ndarray:
        if self.kind == "palette":
            return self.palette[codes]
        return codes if self.kind == "rgb" else codes.clip(0, 255).astype(np.uint32) * GREY


class Runs:
    """The distinct codes of a mask. Masks are flat, so going by runs of equal pixels saves most of the sorting."""

    def __init__(self, pixels: np.ndarray) -> None:
        flat = pixels.ravel()
        starts = np.flatnonzero(np.concatenate(([True], flat[1:] != flat[:-1])))
        self._shape, self._lengths = pixels.shape, np.diff(starts, append=flat.size).astype(np.int32)
        self.codes, which = np.unique(flat[starts], return_inverse=True)
        self._which = which.astype(np.min_scalar_type(len(self.codes)))
        self.counts = np.bincount(self._which, self._lengths).astype(np.int64)

    @property
    def nbytes(self) -> int:
        return self._lengths.nbytes + self._which.nbytes

    def paint(self, per_code: np.ndarray) -> np.ndarray:
        """Returns the mask with each of `codes` replaced by the value at its position in `per_code`."""
        return np.repeat(per_code[self._which], self._lengths).reshape(self._shape)


def read_stored(data: bytes) -> RawMask:
    with open_image(data) as image:
        lossy = image.format in ("JPEG", "MPO") or data[8:16] == b"WEBPVP8 " or image.info.get("compression") == "jpeg"
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "P":
            colors = np.reshape(image.getpalette() or [], (-1, 3))
            return RawMask(np.asarray(image), "palette", pack(np.pad(colors, ((0, 256 - len(colors)), (0, 0)))))
        if image.mode in ("1", "L"):
            return RawMask(np.asarray(image.convert("L")), lossy=lossy)
        if image.mode.startswith(("I", "F")):
            return RawMask(_whole_numbers(np.asarray(image)))
        if image.mode == "RGB" and data[12:16] == b"IHDR" and data[24] == 16 and image.getbbox() is None:
            # Pillow keeps the high byte of each channel, which is 0 for every class index.
            raise UserError("This 16-bit RGB mask reads as all black. Save it with one channel, or with 8 bits.")
        return RawMask(_visible_colors(image), "rgb", lossy=lossy)


def _whole_numbers(values: np.ndarray) -> np.ndarray:
    if not (values.min() >= 0 and values.max() <= 65535) or (values.astype(np.uint16) != values).any():
        raise UserError("The mask holds values that are not whole numbers from 0 to 65535. Save class indices.")
    return values.astype(np.uint16)


def _visible_colors(image: Image.Image) -> np.ndarray:
    """Returns packed colours, with what is transparent as black. If all the paint is black too, it becomes white."""
    pixels = np.asarray(image if image.mode == "RGBA" else image.convert("RGBA")).view("<u4")[..., 0]
    colors = pixels & np.uint32(WHITE)
    if pixels.min() >> 31:
        return colors
    opaque = pixels >> 31
    if not opaque.any() and colors.min() != colors.max():
        return colors
    colors *= opaque
    return colors if colors.any() else opaque * np.uint32(WHITE)


def pack(colors: np.ndarray | Color | list[Color]) -> np.ndarray:
    """Returns each (r, g, b) as one number. Colours are compared and counted in this form."""
    return np.asarray(colors, np.uint32) @ np.array([1, 2**8, 2**16], np.uint32)


def unpack(packed: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(packed, "<u4")[..., None].view(np.uint8)[..., :3].astype(np.int32)


def color_of(packed: int) -> Color:
    return packed & 255, packed >> 8 & 255, packed >> 16


def hex_of(packed: int) -> str:
    return f"#{bytes(color_of(int(packed))).hex()}"

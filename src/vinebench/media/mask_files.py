"""The one form in which vinebench writes a mask: a palette PNG of class indices. Needs only numpy and Pillow."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from vinebench.media.images import open_image

_SPARE_COLOR = (128, 128, 128)


def encode_mask(indices: np.ndarray, colors: Sequence[tuple[int, int, int]]) -> bytes:
    image = Image.fromarray(np.ascontiguousarray(indices, dtype=np.uint8))
    # With a short palette, Pillow saves fewer bits per pixel and the ignored index 255 is lost.
    image.putpalette([level for color in (*colors, *[_SPARE_COLOR] * (256 - len(colors))) for level in color])
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def decode_mask(data: bytes) -> np.ndarray:
    """Returns the H×W class indices that `encode_mask` wrote, as uint8."""
    with open_image(data) as image:
        return np.array(image)

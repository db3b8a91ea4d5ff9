"""Finds JPEG files in which a failed copy left zeros. The JPEG decoder paints those as noise and reports no error."""

import io
import re

from PIL import Image

_ZEROS = bytes(256)
_HUFFMAN_TABLES, _START_OF_SCAN, _PROGRESSIVE = 0xC4, 0xDA, 0xC2
_END_OF_IMAGE = b"\xff\xd9"


def has_zeroed_data(data: bytes) -> bool:
    """Returns whether a long run of zeros stands where the picture's data should be."""
    if _ZEROS not in data:
        return False
    scan, zeros_may_be_flat = _read_header(data)
    end = data.find(_END_OF_IMAGE, scan)
    first = data.find(_ZEROS, scan, None if end < 0 else end)
    if first < 0:
        return False
    if end >= 0 and zeros_may_be_flat:
        return False
    # Some cameras pad the picture's data with zeros. Other bytes in their place then give the same picture.
    altered = data[:first] + re.sub(b"\0{256,}", lambda run: b"\x55" * len(run[0]), data[first:])
    try:
        return _pixels(altered) != _pixels(data)
    except OSError:
        return True


def _read_header(data: bytes) -> tuple[int, bool]:
    """Returns where the picture's data starts, and whether this file would code a flat area as zeros."""
    position, flat = 2, False
    while position + 4 <= len(data) and data[position] == 0xFF:
        marker, end = data[position + 1], position + 2 + int.from_bytes(data[position + 2 : position + 4])
        if marker == _START_OF_SCAN:
            return end, flat
        flat |= marker == _PROGRESSIVE
        tables = data[position + 4 : end] if marker == _HUFFMAN_TABLES else b""
        while len(tables) > 17:
            # Table 0x10 codes detail in brightness. Its first symbol has the all-zero code, and 0 means "no detail".
            flat |= tables[0] == 0x10 and tables[17] == 0
            tables = tables[17 + sum(tables[1:17]) :]
        position = end
    return len(data), flat


def _pixels(data: bytes) -> bytes:
    with Image.open(io.BytesIO(data)) as image:
        return image.tobytes()

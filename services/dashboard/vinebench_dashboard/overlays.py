"""Turns masks, errors and confidences into transparent pictures that lie over a photo, at its full resolution."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor

from vinebench.data.dataset import IGNORE
from vinebench.reporting.chart_layout import COLORS

Color = tuple[int, int, int]
Overlay = tuple[bytes, ...]
"""PNGs: the first at full resolution, and each further one half as wide, for a viewer that is zoomed out."""

WRONG: Color = (255, 70, 200)
MISSED: Color = (255, 176, 0)
FALSE: Color = (70, 200, 255)
FOUND: Color = (0, 110, 80)
IGNORED: Color = (140, 140, 140)
CONFIDENCE_SCALE: tuple[Color, ...] = ((255, 235, 60), (240, 110, 40), (150, 30, 120), (15, 15, 60))
"""At evenly spaced confidences from 0 to 1. Doubt is bright."""

_SAFE_NAMES = ("#1c1f24", COLORS[2], COLORS[1], COLORS[0], "#ffffff", *COLORS[3:])
SAFE_COLORS: tuple[Color, ...] = tuple((r, g, b) for r, g, b, *_ in map(ImageColor.getrgb, _SAFE_NAMES))
"""For classes. Colour-blind readers can tell these apart."""

_SMALLEST_SIDE = 256


def class_overlay(mask: np.ndarray, colors: Sequence[Color]) -> Overlay:
    """Paints each class in its colour. In the smaller pictures a rare class covers a common one."""
    common_first = np.argsort(Image.fromarray(mask).histogram())[::-1]
    palette = [colors[index] if index < len(colors) else IGNORED for index in common_first]
    return _pyramid(np.argsort(common_first).astype(np.uint8)[mask], palette)


def error_overlay(truth: np.ndarray, predicted: np.ndarray, class_index: int | None) -> Overlay:
    """Paints the wrong pixels or, for one class, those that were found, missed and falsely given to it."""
    ignored = truth == IGNORE
    kinds: dict[Color, np.ndarray] = {IGNORED: ignored}
    if class_index is None:
        kinds[WRONG] = (truth != predicted) & ~ignored
    else:
        is_true, is_predicted = truth == class_index, predicted == class_index
        kinds[FOUND] = is_true & is_predicted
        kinds[FALSE] = is_predicted & ~is_true & ~ignored
        kinds[MISSED] = is_true & ~is_predicted
    indices = np.zeros(truth.shape, np.uint8)
    for index, pixels in enumerate(kinds.values(), 1):
        indices[pixels] = index
    return _pyramid(indices, [None, *kinds])


def confidence_overlay(confidence: np.ndarray) -> Overlay:
    """Paints confidences from 0 to 255 in `CONFIDENCE_SCALE`. In the smaller pictures the lowest one shows."""
    stops, falling = np.linspace(0, 255, len(CONFIDENCE_SCALE)), np.arange(256)[::-1]
    channels = (
        np.interp(falling, stops, levels).astype(int).tolist() for levels in zip(*CONFIDENCE_SCALE, strict=True)
    )
    return _pyramid(255 - confidence, list(zip(*channels, strict=True)))


def _pyramid(indices: np.ndarray, palette: Sequence[Color | None]) -> Overlay:
    """Halves the picture again and again. The highest of four indices survives, so a thin line never vanishes."""
    levels = [_png(indices, palette)]
    while max(indices.shape) > _SMALLEST_SIDE:
        even = np.pad(indices, [(0, side % 2) for side in indices.shape], mode="edge")
        rows = np.maximum(even[::2], even[1::2])
        indices = np.maximum(rows[:, ::2], rows[:, 1::2])
        levels.append(_png(indices, palette))
    return tuple(levels)


def _png(indices: np.ndarray, palette: Sequence[Color | None]) -> bytes:
    """Encodes a palette picture, in which the colour None is transparent."""
    image, output = Image.fromarray(indices), io.BytesIO()
    image.putpalette([level for color in palette for level in ((*color, 255) if color else (0, 0, 0, 0))], "RGBA")
    image.save(output, "PNG", compress_level=1)
    return output.getvalue()

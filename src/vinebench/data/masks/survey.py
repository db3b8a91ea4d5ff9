"""Summarises what masks hold, so that their meaning is decided once for the whole dataset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vinebench.data.masks.raw import GREY, Kind, RawMask, Runs, unpack
from vinebench.data.settings import MAX_CLASSES
from vinebench.errors import UserError

VOID_VALUES = frozenset({255, 65535})
"""Ignored, unless a class takes them."""

_KEPT_CODES = 1024
_NOISE_LEVELS = 10
_SMALL_VALUE = 32


@dataclass(frozen=True)
class Survey:
    kind: Kind
    lossy: bool
    noisy: bool
    """Compression or smoothing has left many stray codes."""
    values: np.ndarray | None
    """None if the mask is in colour. This and the next three hold one entry for each of the commonest codes."""
    colors: np.ndarray
    counts: np.ndarray
    flat: np.ndarray
    """Pixels inside an area of their code, and not on an edge."""


def survey(stored: RawMask, runs: Runs | None = None) -> Survey:
    """Summarises one mask. Pass its `runs` if they are at hand."""
    _refuse_photo(stored)
    runs = runs or Runs(stored.codes)
    flat = _count_flat(stored.codes, runs, stored.codes[..., None], 0)
    noisy = stored.lossy
    smoothed = not stored.lossy and _has_ramps(stored, runs, flat)
    if stored.lossy or smoothed or (len(runs.codes) > 16 and (flat > 0).mean() < 1 / 3):
        colors = stored.colors_of(stored.codes)
        channels = stored.codes[..., None].astype(np.int32) if stored.kind == "grey" else unpack(colors)
        roughly_flat = _count_flat(stored.codes, runs, channels, _NOISE_LEVELS)
        if stored.lossy or smoothed or roughly_flat.sum() > 0.3 * stored.codes.size:
            noisy, flat = True, roughly_flat
    kept = np.lexsort((-runs.counts, -flat))[:_KEPT_CODES]
    codes = runs.codes[kept]
    values: np.ndarray | None = codes
    if stored.kind == "rgb":
        values = codes & 255 if (runs.codes == (runs.codes & 255) * GREY).all() else None
    return Survey(stored.kind, stored.lossy, noisy, values, stored.colors_of(codes), runs.counts[kept], flat[kept])


def _has_ramps(stored: RawMask, runs: Runs, flat: np.ndarray) -> bool:
    """Returns whether several codes occur only as steps between a darker and a brighter pixel, as smoothing leaves."""
    thin = flat == 0
    if stored.kind == "palette" or thin.sum() < max(3, (~thin).sum()):
        return False
    levels = unpack(stored.colors_of(runs.codes)).sum(axis=1) // 3
    if np.ptp(levels[thin]) <= _SMALL_VALUE or (runs.codes.max() > 255 and stored.kind == "grey"):
        return False
    picture, between = runs.paint(levels), np.zeros(stored.codes.shape, bool)
    down, across = np.diff(picture, axis=0), np.diff(picture, axis=1)
    between[1:-1] |= down[1:] * down[:-1] > 0
    between[:, 1:-1] |= across[:, 1:] * across[:, :-1] > 0
    return bool(between[runs.paint(thin)].mean() > 0.8)


def _refuse_photo(stored: RawMask) -> None:
    step = max(1, int(stored.codes.size**0.5) // 256)
    counts = np.sort(np.unique(stored.codes[::step, ::step], return_counts=True)[1])
    if counts[-_KEPT_CODES:].sum() < 0.4 * counts.sum():
        raise UserError(
            f"This holds thousands of values, as a photo does, and the limit is {MAX_CLASSES} classes. "
            "If it is no mask, list it under `skip` in dataset.yaml."
        )


def _count_flat(codes: np.ndarray, runs: Runs, channels: np.ndarray, tolerance: int) -> np.ndarray:
    def alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (np.abs(first - second) <= tolerance).all(axis=2) if tolerance else (first == second)[..., 0]

    down, across = alike(channels[1:], channels[:-1]), alike(channels[:, 1:], channels[:, :-1])
    inside = np.ones(codes.shape, bool)
    inside[1:] &= down
    inside[:-1] &= down
    inside[:, 1:] &= across
    inside[:, :-1] &= across
    edge_codes, edge_counts = np.unique(codes[~inside], return_counts=True)
    flat = runs.counts.copy()
    flat[np.searchsorted(runs.codes, edge_codes)] -= edge_counts
    return flat


def all_values(surveys: Sequence[Survey]) -> set[int]:
    return {value for each in surveys if each.values is not None for value in each.values.tolist()}


def in_color(surveys: Sequence[Survey]) -> bool:
    return any(each.values is None for each in surveys)


def holds_indices(surveys: Sequence[Survey]) -> bool:
    """Returns whether the values are numbers of classes, which must stay exact, and not shades that may be snapped."""
    if in_color(surveys) or any(each.lossy for each in surveys):
        return False
    values = all_values(surveys) - {0, *VOID_VALUES}
    if not values:
        return False
    unblurred = not any(each.noisy for each in surveys)
    return not _SMALL_VALUE < max(values) <= 255 or (unblurred and min(values) <= _SMALL_VALUE // 4)


def palette_entries(surveys: Sequence[Survey]) -> Counter[tuple[int, int]]:
    """Returns the number of pixels of each (index, colour) that palette masks use."""
    entries: Counter[tuple[int, int]] = Counter()
    for each in surveys:
        if each.kind == "palette" and each.values is not None:
            keys = zip(each.values.tolist(), each.colors.tolist(), strict=True)
            entries.update(dict(zip(keys, each.counts.tolist(), strict=True)))
    return entries

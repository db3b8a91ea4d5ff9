"""Finds the class colours in masks that were smoothed or compressed, and gives each stray pixel to one of them."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vinebench.data.masks.raw import RawMask, Runs, hex_of, pack, unpack
from vinebench.data.masks.survey import Survey
from vinebench.data.settings import MAX_CLASSES

_NEAR = 48
"""The distance in RGB within which compression may leave a colour."""
_SAME = 12
"""The distance within which a colour is a slip of the brush."""
LEAST_AREA = 4
"""A colour with fewer pixels away from any edge is a slip, if it lies that close to a class."""
_REACH = 2
_ROUND_LEVELS = np.array([0, 64, 128, 192, 255])


@dataclass(frozen=True)
class Snapped:
    indices: np.ndarray
    changed: int
    strange: np.ndarray
    """H×W, true where a pixel cannot be an edge between classes. Empty if there is none."""
    fault: str = ""
    """Why the mask is not fit to be used as labels."""


def snap(stored: RawMask, meanings: dict[int, int], if_present: dict[int, int] | None = None) -> Snapped:
    """Gives each pixel the index of the nearest colour in `meanings`, which maps packed colours to indices.

    The colours of `if_present` count too, but only in a mask that holds them exactly.
    """
    runs = Runs(stored.codes)
    packed = stored.colors_of(runs.codes)
    meanings = {c: index for c, index in (if_present or {}).items() if c in packed and not stored.lossy} | meanings
    colors, targets = unpack(packed), unpack(np.array(list(meanings)))
    indices = np.array(list(meanings.values()), np.uint8)
    nearest, distance = _nearest(colors, targets)
    changed, far = int(runs.counts[distance > 0].sum()), distance > _NEAR
    strange_codes = np.zeros(len(colors), bool)
    crisp = not stored.lossy and len(colors) <= 2 * len(targets) + 8
    if crisp:
        strange_codes = (runs.counts >= 32) & (_off_blends(colors, targets) > 2 * _SAME)
    if not far.any() and not strange_codes.any():
        return Snapped(runs.paint(indices[nearest]), changed, np.zeros(0, bool))

    chosen, strange = runs.paint(nearest.astype(np.int16)), runs.paint(strange_codes)
    rows, columns = np.nonzero(runs.paint(far))
    far_colors = stored.colors_of(stored.codes[rows, columns])
    sure = runs.paint(np.where(far, -1, nearest).astype(np.int16))
    local, classes_around = _nearest_around(unpack(far_colors), rows, columns, sure, targets)
    # Half-way between black and yellow lies as near to red. Only the classes that meet at an edge can share it.
    on_edge, stranded = classes_around > 1, classes_around == 0
    chosen[rows[on_edge], columns[on_edge]] = local[on_edge]
    strange[rows[stranded], columns[stranded]] = True
    if crisp:
        strange |= runs.paint(np.isin(packed, far_colors[stranded]))

    odd, counts = np.unique(stored.colors_of(stored.codes[strange]), return_counts=True)
    fault = ""
    if strange_codes.any() or counts.max(initial=0) >= 64 or counts.sum() > 0.01 * chosen.size:
        fault = (
            f"{counts.sum():,} pixels are far from every class's colour, most of them {hex_of(odd[counts.argmax()])}"
        )
    elif len(rows) > 0.3 * chosen.size:
        fault = f"{len(rows) / chosen.size:.0%} of the pixels are far from every class's colour"
    return Snapped(indices[chosen], changed, strange, fault)


def _nearest(colors: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearest, least = np.zeros(len(colors), np.intp), np.full(len(colors), np.inf)
    for index, target in enumerate(targets):
        distance = np.linalg.norm(colors - target, axis=1)
        nearest[distance < least] = index
        least = np.minimum(least, distance)
    return nearest, least


def _nearest_around(
    colors: np.ndarray, rows: np.ndarray, columns: np.ndarray, sure: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each pixel the nearest target among the sure pixels around it, and how many there are, up to 2."""
    padded = np.pad(sure, _REACH, constant_values=-1)
    best, least = np.full(len(rows), -1), np.full(len(rows), np.inf)
    mixed = np.zeros(len(rows), bool)
    for down, across in itertools.product(range(2 * _REACH + 1), repeat=2):
        seen = padded[rows + down, columns + across]
        new = np.flatnonzero((seen >= 0) & (seen != best))
        mixed[new] |= best[new] >= 0
        distance = np.linalg.norm(colors[new] - targets[seen[new]], axis=1)
        closer = distance < least[new]
        best[new[closer]], least[new[closer]] = seen[new[closer]], distance[closer]
    return best, (best >= 0).astype(int) + mixed


def _off_blends(colors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns the distance of each colour from the nearest mix of two targets."""
    _, least = _nearest(colors, targets)
    for index in np.flatnonzero(least > 0):
        offset, span = (colors[index] - targets)[:, None], targets[None] - targets[:, None]
        share = ((offset * span).sum(axis=2) / np.maximum((span**2).sum(axis=2), 1)).clip(0, 1)
        least[index] = np.linalg.norm(offset - share[..., None] * span, axis=2).min()
    return least


def find_colors(surveys: Sequence[Survey]) -> list[int]:
    """Returns the packed colours that stand for classes. It stops one past the limit on classes."""
    counts: Counter[int] = Counter()
    flat: Counter[int] = Counter()
    roughly_flat: Counter[int] = Counter()
    for each in surveys:
        for color, count, inside in zip(each.colors.tolist(), each.counts.tolist(), each.flat.tolist(), strict=True):
            (roughly_flat if each.noisy else flat)[color] += inside
            if not each.noisy:
                counts[color] += count
    # Nobody paints in near-blacks alone: those are indices in one channel.
    dark = unpack(np.array([color for color in counts if color != 0xFFFFFF] or [0])).max() < _NEAR
    if flat.total() < 0.5 * counts.total() or (dark and not roughly_flat):
        return [color for color, _ in counts.most_common(MAX_CLASSES + 1)]

    found: list[int] = []
    # A colour that fills an area of a crisp mask was painted on purpose, however close it lies to another.
    found += [color for color, inside in flat.most_common(MAX_CLASSES + 1) if inside >= LEAST_AREA]
    _add_distinct(found, +flat, _SAME, least=1)
    _add_distinct(found, +roughly_flat, _NEAR, least=max(16, roughly_flat.total() // 20_000))
    thin = Counter(dict(Counter({c: n for c, n in counts.items() if not flat[c]}).most_common(2 * MAX_CLASSES)))
    if thin and 0 < len(found) <= MAX_CLASSES:
        off = _off_blends(unpack(np.array(list(thin))), unpack(np.array(found))) > 2 * _SAME
        lines = Counter({color: thin[color] for color in itertools.compress(thin, off)})
        _add_distinct(found, lines, _SAME, least=16 if off.all() else max(16, counts.total() // 1000))
    lossy = any(each.lossy for each in surveys)
    return [_rounded(color) if lossy and color not in counts else color for color in found]


def _add_distinct(found: list[int], support: Counter[int], radius: int, least: int) -> None:
    """Adds the best-supported colours. Each takes over the support of the colours within the radius."""
    ranked = sorted(support, key=lambda color: (-support[color], color))
    colors, weights = unpack(np.array(ranked, np.uint32)), np.array([support[color] for color in ranked])
    free = _nearest(colors, unpack(np.array(found, np.uint32)))[1] > radius
    while free.any() and len(found) <= MAX_CLASSES:
        first = int(free.argmax())
        cluster = free & (np.linalg.norm(colors - colors[first], axis=1) <= radius)
        if weights[cluster].sum() >= least:
            found.append(ranked[first])
        free &= ~cluster


def _rounded(packed: int) -> int:
    """Rounds a colour to the levels that people choose, since JPEG turns pure red into (254, 0, 0)."""
    levels = unpack(np.array([packed]))[0]
    nearest = _ROUND_LEVELS[np.abs(levels[:, None] - _ROUND_LEVELS).argmin(axis=1)]
    return int(pack(np.where(np.abs(nearest - levels) <= 3, nearest, levels)))

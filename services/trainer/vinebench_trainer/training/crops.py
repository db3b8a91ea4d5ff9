"""The host's part of augmentation: it chooses each crop and cuts a window around it. `augment.py` does the rest."""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from vinebench.media.tiling import Size
from vinebench.study.recipe import CLASS_CENTRED_SHARE, JITTER, MAX_ZOOM, PAPER_ROTATION, Recipe

_SEARCH_STRIDE = 4


class Example(NamedTuple):
    """An image to train on, at the network's scale. Its pixels are loaded only when it is drawn."""

    size: Size
    image: Callable[[], np.ndarray]
    """Returns bytes shaped (height, width, 3)."""
    mask: Callable[[], np.ndarray] | None = None
    counts: Sequence[int] = ()
    """The pixels of each class in the mask."""


class Placement(NamedTuple):
    """Where a crop lies: its pixel (i, j) comes from `centre + matrix @ (columns[j], rows[i])`, as (x, y)."""

    columns: np.ndarray
    rows: np.ndarray
    matrix: np.ndarray
    centre: np.ndarray


class Crop(NamedTuple):
    image: np.ndarray
    """The window of the image that holds the crop."""
    mask: np.ndarray | None
    placement: Placement
    """Within the window."""
    colors: np.ndarray
    """Factors for brightness, contrast and saturation."""


@dataclass(frozen=True)
class CropSampler:
    """Draws an endless sequence of crops from some examples. Each crop depends on `seed` and its number alone."""

    examples: Sequence[Example]
    size: Size
    recipe: Recipe
    seed: tuple[int, ...]
    jitter: float = JITTER

    @cached_property
    def window_size(self) -> Size:
        """The largest window that a crop can need."""
        height, width = (max(sides) for sides in zip(*(example.size for example in self.examples), strict=True))
        if self.recipe.augmentation == "paper":
            return height, width
        reach = (math.hypot(*self.size),) * 2 if self.recipe.rotation else self.size
        return min(height, math.ceil(MAX_ZOOM * reach[0]) + 2), min(width, math.ceil(MAX_ZOOM * reach[1]) + 2)

    def crop(self, number: int) -> Crop:
        epoch, offset = divmod(number, len(self.examples))
        turn = np.random.default_rng([*self.seed, 0, epoch]).permutation(len(self.examples))[offset]
        view = epoch % self.recipe.views if self.recipe.views else epoch
        rng = np.random.default_rng([*self.seed, 1, view, turn])
        example = self.examples[turn]
        if self.recipe.augmentation == "paper":
            return _cut(example, _paper_placement(example.size, self.size, rng), np.ones(3))
        focus = None
        if len(self._odds_by_class) and rng.random() < CLASS_CENTRED_SHARE:
            example, focus = self._find_a_class(rng)
        placement = self._placement(example.size, focus, rng)
        return _cut(example, placement, 1 + rng.uniform(-self.jitter, self.jitter, 3))

    @cached_property
    def _odds_by_class(self) -> dict[int, np.ndarray]:
        """For each class, the running sum of the images' odds. The root keeps a few stray pixels from counting much."""
        sums = np.sqrt([example.counts for example in self.examples]).cumsum(0).T
        return {index: each / each[-1] for index, each in enumerate(sums) if each[-1]}

    def _find_a_class(self, rng: Generator) -> tuple[Example, np.ndarray | None]:
        """Picks a class evenly, then an image that shows it, then one of its pixels as (x, y).

        So a class that few images hold is seen as often as any other.
        """
        wanted = rng.choice(list(self._odds_by_class))
        example = self.examples[bisect(self._odds_by_class[wanted], rng.random())]
        assert example.mask
        left, top = corner = rng.integers(_SEARCH_STRIDE, size=2)
        found = np.argwhere(example.mask()[top::_SEARCH_STRIDE, left::_SEARCH_STRIDE] == wanted)
        return example, corner + _SEARCH_STRIDE * rng.choice(found)[::-1] if len(found) else None

    def _placement(self, image_size: Size, focus: np.ndarray | None, rng: Generator) -> Placement:
        """Zooms, mirrors and turns a crop. It lies inside the image, but for the corners of a turned one."""
        image, crop = np.array(image_size[::-1]), np.array(self.size[::-1])
        zoom = min(MAX_ZOOM ** rng.uniform(-1, 1), *(image / crop))
        half = crop * zoom / 2
        if focus is None:
            centre = half + rng.random(2) * (image - 2 * half)
        else:
            centre = np.clip(focus + half * rng.uniform(-0.6, 0.6, 2), half, image - half)
        mirror = np.where(rng.random(2) < (0.5, 0.5 * self.recipe.vertical_flip), -1, 1)
        matrix = _rotation(rng.uniform(-1, 1) * self.recipe.rotation) * mirror
        columns, rows = ((np.arange(side) + 0.5 - side / 2) * zoom for side in crop)
        return Placement(columns, rows, matrix, centre)


def _paper_placement(image_size: Size, size: Size, rng: Generator) -> Placement:
    """Applies the authors' flips, transposition, rotation and grid distortion to the largest crop that fits."""
    matrix = np.diag([(-1, 1), (1, -1), (-1, -1)][rng.integers(3)] if rng.random() < 0.5 else (1, 1))
    height, width = image_size
    centre = np.array([width, height]) / 2
    if rng.random() < 0.5:
        matrix, height, width = matrix[:, ::-1], width, height
    matrix = matrix @ _rotation(rng.uniform(-PAPER_ROTATION, PAPER_ROTATION) if rng.random() < 0.4 else 0)
    distortion = 0.3 if rng.random() < 0.5 else 0.0
    zoom = min(height / size[0], width / size[1])
    columns = _distorted_axis(width, size[1], zoom, distortion, rng)
    return Placement(columns, _distorted_axis(height, size[0], zoom, distortion, rng), matrix, centre)


def _distorted_axis(side: int, samples: int, zoom: float, distortion: float, rng: Generator) -> np.ndarray:
    """Returns where to sample one axis, in pixels from its centre. Each fifth is stretched by up to `distortion`."""
    start = rng.uniform(0, max(0.0, side - samples * zoom))
    even = np.linspace(0, side, 6)
    uneven = np.concatenate([[0], np.cumsum(np.diff(even) * (1 + rng.uniform(-distortion, distortion, 5)))])
    return np.interp(start + (np.arange(samples) + 0.5) * zoom, even, uneven) - side / 2


def _rotation(degrees: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def _cut(example: Example, placement: Placement, colors: np.ndarray) -> Crop:
    """Cuts out the part of the image that the crop reads. Nothing is copied."""
    reach = np.abs(placement.matrix) @ (np.abs(placement.columns).max(), np.abs(placement.rows).max())
    left, top = first = np.maximum(np.floor(placement.centre - reach - 0.5), 0).astype(int)
    right, bottom = np.ceil(placement.centre + reach + 0.5).astype(int)
    window = slice(top, bottom), slice(left, right)
    mask = example.mask()[window] if example.mask else None
    return Crop(example.image()[window], mask, placement._replace(centre=placement.centre - first), colors)

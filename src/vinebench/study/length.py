"""Fills in the recipe settings that depend on the dataset, the network and the machine: above all, the length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vinebench.data.dataset import Sample
from vinebench.errors import UserError, choose
from vinebench.media.tiling import Geometry
from vinebench.study.recipe import Recipe
from vinebench.values import Value

BASE_STEPS = 350
"""For a pretrained network, on a CPU, on a dataset of difficulty 1."""
RANDOM_WEIGHTS_FACTOR = 4
GPU_FACTOR = 5
MAX_DIFFICULTY = 3.0
COUNTED_IMAGES = (40, 250)
"""`steps_per_image` counts no fewer and no more training images than these."""
TILE_PER_CROP = 1.45
"""How much larger than its training crops a tile may be, for a network that depends on its input's size."""

# A dataset of difficulty 1, which is about the vineyard.
_CLASSES = 5
_RAREST_SHARE = 0.02
_LABELLED_PIXELS = 14e6


class ModelTraits(Value):
    """What the planner must know of a network. Finding it out takes torch, which the planner does without."""

    version: int = 1
    """Of a built-in architecture. It rises whenever the same name gives other layers."""
    weights: str | None = None
    """The pretrained weights, as timm's `name.tag`. None where training starts from random weights."""
    size_dependent: bool = False
    """Whether it pools or attends over its whole input, and so does worse on tiles much larger than its crops."""


@dataclass(frozen=True)
class TrainingSet:
    """The labelled training images of one label set."""

    samples: Sequence[Sample]
    labelset: str
    class_names: Sequence[str]

    @property
    def sizes(self) -> list[tuple[int, int]]:
        return [(sample.height, sample.width) for sample in self.samples]

    @property
    def class_shares(self) -> np.ndarray:
        counts = np.sum([sample.masks[self.labelset].counts for sample in self.samples], axis=0)
        return counts / max(1, counts.sum())


def fit_recipe(recipe: Recipe, data: TrainingSet, traits: ModelTraits, *, on_gpu: bool) -> Recipe:
    """Returns the recipe with `steps`, `tile` and `class_weights` filled in, and what they came from reset."""
    update: dict[str, Any] = {"length": 1.0, "steps_per_image": None, "class_weights": _class_weights(recipe, data)}
    if recipe.steps is None and recipe.schedule != "paper":
        update["steps"] = _steps(recipe, data, traits, on_gpu)
    if recipe.tile is None and recipe.crop and traits.size_dependent:
        update["tile"] = min(max(round(recipe.crop * TILE_PER_CROP), 64), 1024)
    return recipe.model_copy(update=update)


def difficulty(data: TrainingSet, geometry: Geometry) -> float:
    """Returns how many times longer than the vineyard this data takes to learn.

    Four times the classes take twice as long. So does 16 times the labelled area at the network's scale, and a
    rarest class that is 256 times as rare. Easy data saves little, because every run has to warm up.
    """
    shares = data.class_shares
    present = shares[shares > 0]
    if not present.size:
        return 1.0
    pixels = sum(height * width for height, width in data.sizes) * min(geometry.scale, 1) ** 2
    classes = max(present.size / _CLASSES, 0.8) ** 0.5
    rarity = np.clip((_RAREST_SHARE / present.min()) ** 0.125, 0.9, 2)
    area = max((pixels / _LABELLED_PIXELS) ** 0.25, 0.85)
    return min(float(classes * rarity * area), MAX_DIFFICULTY)


def _steps(recipe: Recipe, data: TrainingSet, traits: ModelTraits, on_gpu: bool) -> int:
    if recipe.steps_per_image:
        fewest, most = COUNTED_IMAGES
        return math.ceil(recipe.steps_per_image * min(max(len(data.samples), fewest), most))
    steps = BASE_STEPS * recipe.length * difficulty(data, recipe.geometry(data.sizes, len(data.class_names)))
    steps *= (1 if traits.weights else RANDOM_WEIGHTS_FACTOR) * (GPU_FACTOR if on_gpu else 1)
    return max(1, round(float(f"{steps:.2g}")))  # Two digits: more would suggest a precision that it lacks.


def _class_weights(recipe: Recipe, data: TrainingSet) -> tuple[float, ...] | None:
    """Returns one weight for each class, in the dataset's order."""
    given = recipe.class_weights
    if given is None:
        return None
    if given == "balanced":
        shares = data.class_shares
        return tuple(round(float(share / shares.max()) ** -0.5, 3) if share else 1.0 for share in shares)
    if isinstance(given, tuple):
        if len(given) != len(data.class_names):
            raise UserError(
                f"class_weights lists {len(given)} weights, but the dataset has {len(data.class_names)} classes. "
                f"Give one for each, or name them, as in `class_weights: {{{data.class_names[-1]}: 3}}`."
            )
        return given
    by_name = {choose("class", name, data.class_names): weight for name, weight in dict(given).items()}
    return tuple(by_name.get(name, 1.0) for name in data.class_names)

"""Batches that depend on the seed and the step number alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vinebench.store import Store
from vinebench.study.steps import TrainStep
from vinebench.values import File
from vinebench_trainer.images import scaled_image, scaled_mask
from vinebench_trainer.training.augment import VIEWS, Crop


class Example(NamedTuple):
    image: File
    mask: File | None


@dataclass
class Stream:
    """Goes through its examples again and again, each time in a new order."""

    step: TrainStep
    store: Store
    device: torch.device
    examples: list[Example]
    batch_size: int
    number: int = 0
    """Sets this stream's random numbers apart from the other's."""
    view: Callable[..., Crop] | None = None

    def batch(self, index: int) -> tuple[Tensor, Tensor]:
        places = range(index * self.batch_size, (index + 1) * self.batch_size)
        images, masks = zip(*map(self._view, places), strict=True)
        return torch.stack(images).contiguous(memory_format=torch.channels_last), torch.stack(masks).long()

    def _view(self, place: int) -> Crop:
        step = self.step
        epoch, offset = divmod(place, len(self.examples))
        chosen = np.random.default_rng([step.seed, self.number, 0, epoch]).permutation(len(self.examples))[offset]
        variant = epoch % step.recipe.views if step.recipe.views else epoch
        rng = np.random.default_rng([step.seed, self.number, 1, variant, chosen])
        example = self.examples[chosen]
        image = scaled_image(self.store, example.image, step.geometry)
        if example.mask:
            mask = scaled_mask(self.store, example.mask, step.geometry)
        else:
            mask = torch.zeros(image.shape[1:], dtype=torch.uint8)
        view = self.view or VIEWS[step.recipe.augmentation]
        return view(image, mask, step.crop, self.device, rng)

"""The contract between a training method and the loop."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vinebench.media.tiling import Size
from vinebench.study.methods import ObjectiveName
from vinebench.study.recipe import JITTER, Recipe
from vinebench_trainer.device import Device
from vinebench_trainer.training.augment import recolor, warp
from vinebench_trainer.training.batches import Batch, Draw
from vinebench_trainer.training.crops import Crop, CropSampler, Example
from vinebench_trainer.training.loss import Loss, SegmentationLoss


@dataclass(frozen=True)
class TrainingTask:
    """What to train on, and how."""

    recipe: Recipe
    """With its settings filled in by `fit_recipe`."""
    classes: int
    crop: Size
    seed: int
    labelled: Sequence[Example]
    unlabelled: Sequence[Example] = ()
    """They have masks where teachers labelled them."""


class Objective(nn.Module):
    """A method's batches and loss. As it stands, it learns the masks of the crops that `split_batch` describes.

    `draw` runs on the host, ahead of time, and holds all that is random or depends on the step's number. `forward` runs
    on the device and may be captured as a CUDA graph. So it must keep its shapes, read no tensor's value into Python,
    and take whatever changes between steps from the batch. A checkpoint holds this module's state.
    """

    def __init__(self, network: nn.Module, task: TrainingTask, device: Device) -> None:
        super().__init__()
        self.network = network
        self.device = device
        recipe = task.recipe
        weights = recipe.class_weights if isinstance(recipe.class_weights, tuple) else (1.0,) * task.classes
        self.loss = SegmentationLoss(weights, recipe.dice_weight, recipe.log_dice).to(device.torch)
        self.set_task(task)

    def set_task(self, task: TrainingTask) -> None:
        self.task = task
        self.shares = self.split_batch()

    def split_batch(self) -> list[tuple[CropSampler, int]]:
        """Returns where a batch's crops come from, and how many from each. The labelled ones come first."""
        return [(self.sampler(self.task.labelled, 0), self.task.recipe.batch_size)]

    def draw(self, index: int, progress: float) -> Draw:
        """Returns the crops of the batch with this number. `progress` is the share of training that is done."""
        return Draw([crop for sampler, count in self.shares for crop in crops_of(sampler, index, count)])

    def forward(self, batch: Batch) -> Loss:
        images, masks = warp(batch)
        return self.loss(self.logits(recolor(images, batch["colors"])), masks, self.shares[0][1])

    def sampler(self, examples: Sequence[Example], number: int, jitter: float = JITTER) -> CropSampler:
        """`number` sets this sampler's random numbers apart from the others'."""
        return CropSampler(examples, self.task.crop, self.task.recipe, (self.task.seed, number), jitter)

    def logits(self, images: Tensor) -> Tensor:
        """Returns the network's logits in a form that `loss` takes."""
        with self.device.autocast():
            return self.network(images.contiguous(memory_format=torch.channels_last), may_halve=True)

    @property
    def window_size(self) -> Size:
        heights, widths = zip(*(sampler.window_size for sampler, _ in self.shares), strict=True)
        return max(heights), max(widths)


def crops_of(sampler: CropSampler, index: int, count: int) -> list[Crop]:
    """Returns a sampler's crops for the batch with this number, where each batch takes `count`."""
    return [sampler.crop(number) for number in range(index * count, (index + 1) * count)]


def find_objective(name: ObjectiveName) -> type[Objective]:
    return importlib.import_module(f"vinebench_trainer.training.methods.{name}").OBJECTIVE

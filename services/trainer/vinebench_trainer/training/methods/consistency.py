"""A moving average of the student labels unlabelled crops, and the student learns that from altered copies."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from vinebench.data.dataset import IGNORE
from vinebench_trainer.device import Device
from vinebench_trainer.training.augment import cutmix, recolor, warp
from vinebench_trainer.training.batches import Batch, Draw
from vinebench_trainer.training.crops import CropSampler
from vinebench_trainer.training.loss import Loss
from vinebench_trainer.training.moving_average import MovingAverage
from vinebench_trainer.training.objective import Objective, TrainingTask, crops_of

BURN_IN = 0.4
"""For this share of training all crops are labelled. An early teacher would teach that rare classes do not exist."""
TEACHER_MEMORY = 0.03
"""The teacher averages about this share of the steps so far, so it keeps up in short runs too."""
MIN_TEACHER_SHARE = 0.004
STRONG_JITTER = 0.4
"""Grey or blurred copies would spoil the batch statistics with which the network later predicts."""


class Consistency(Objective):
    def __init__(self, network: nn.Module, task: TrainingTask, device: Device) -> None:
        super().__init__(network, task, device)
        self.teacher = MovingAverage(network)

    def split_batch(self) -> list[tuple[CropSampler, int]]:
        size = self.task.recipe.batch_size
        unlabelled = self.sampler(self.task.unlabelled, 1, STRONG_JITTER)
        return [(self.sampler(self.task.labelled, 0), size - size // 2), (unlabelled, size // 2)]

    def draw(self, index: int, progress: float) -> Draw:
        (labelled, _), (_, unlabelled) = self.shares
        boxes = np.zeros((unlabelled, 4))
        if teaching := progress >= BURN_IN:
            crops = super().draw(index, progress).crops
            rng = np.random.default_rng([self.task.seed, len(self.shares), index])
            boxes[:] = [self._box(rng) for _ in boxes]
        else:
            crops = crops_of(labelled, index, self.task.recipe.batch_size)
        share = max(1 / (1 + TEACHER_MEMORY * index), MIN_TEACHER_SHARE)
        return Draw(crops, {"boxes": boxes, "teaching": teaching, "teacher_share": share})

    def forward(self, batch: Batch) -> Loss:
        labelled = self.shares[0][1]
        images, masks = warp(batch)
        self.teacher.follow(self.network, batch["teacher_share"])
        with self.device.autocast():
            taught = self.teacher(images[labelled:].contiguous(memory_format=torch.channels_last))
        guesses = torch.where(batch["teaching"] > 0, self._confident_classes(taught), masks[labelled:])
        images = recolor(images, batch["colors"])
        mixed, guesses = cutmix(images[labelled:], guesses, batch["boxes"])
        logits = self.logits(torch.cat([images[:labelled], mixed]))
        return self.loss(logits, torch.cat([masks[:labelled], guesses]), labelled)

    def _confident_classes(self, logits: Tensor) -> Tensor:
        """Returns the teacher's masks, with its doubtful pixels ignored.

        A class's threshold falls with the teacher's confidence in it. One threshold would keep only large classes.
        """
        probabilities = logits.contiguous().float().softmax(1)
        confidence, guesses = probabilities.max(1)
        chosen = probabilities == confidence[:, None]
        typical = (probabilities * chosen).sum((0, 2, 3)) / chosen.sum((0, 2, 3)).clamp(min=1)
        return guesses.masked_fill(confidence < self.task.recipe.confidence * typical[guesses], IGNORE)

    def _box(self, rng: np.random.Generator) -> tuple[float, ...]:
        """Returns, half of the time, a CutMix box of 2% to 40% of a crop's area, and else an empty one."""
        side, aspect = math.sqrt(rng.uniform(0.02, 0.4)) * (rng.random() < 0.5), 1.5 ** rng.uniform(-1, 1)
        size = np.multiply(self.task.crop, (side * aspect, side / aspect))
        corner = rng.random(2) * (self.task.crop - size)
        return *corner, *(corner + size)


OBJECTIVE = Consistency

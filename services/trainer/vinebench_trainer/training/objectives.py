"""What each method minimises. Half of a student's batch is labelled, unless the recipe pools the two sets."""

import copy
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from vinebench.store.records import LabelRecord
from vinebench.study import methods
from vinebench.study.steps import TrainStep
from vinebench_trainer.steps.attempt import Attempt
from vinebench_trainer.training.augment import cutmix_boxes, strong_colors, weak_view
from vinebench_trainer.training.batches import Example, Stream
from vinebench_trainer.training.loss import confident_loss, segmentation_loss

EMA_DECAY = 0.996


class Objective(ABC):
    def __init__(self, step: TrainStep, attempt: Attempt, network: nn.Module) -> None:
        self.step = step
        self.attempt = attempt
        self.network = network
        self.modules = {"network": network}
        """What a checkpoint holds."""
        self._labelled = attempt.partition.train
        self.streams = self.make_streams()

    @abstractmethod
    def make_streams(self) -> list[Stream]:
        """The first holds the labelled images, and one pass through it is an epoch."""

    @property
    def steps_per_epoch(self) -> int:
        return max(1, len(self.streams[0].examples) // (self.streams[0].batch_size * self.step.replicas))

    def add_validation_images(self) -> None:
        self._labelled = [*self.attempt.partition.train, *self.attempt.partition.val]
        self.streams = self.make_streams()

    def draw(self, index: int) -> int:
        """The number of this replica's batch at a step."""
        return index * self.step.replicas + self.attempt.replicas.rank

    def loss(self, index: int) -> Tensor:
        images, masks = map(torch.cat, zip(*(stream.batch(self.draw(index)) for stream in self.streams), strict=True))
        return segmentation_loss(self.network(images), masks, self.step.recipe.dice_weight)

    def labelled(self) -> list[Example]:
        labelset = self.step.source.labelset
        return [Example(sample.image, sample.masks[labelset].file) for sample in self._labelled]

    def split_batch(self, *sets: list[Example]) -> list[Stream]:
        """Equal shares of the batch for each set. The first takes what is left over."""
        share, left_over = divmod(self.step.recipe.batch_size, len(sets))
        store, device = self.attempt.store, self.attempt.device.torch
        return [
            Stream(self.step, store, device, examples, share + (0 if number else left_over), number)
            for number, examples in enumerate(sets)
        ]


class Supervised(Objective):
    def make_streams(self) -> list[Stream]:
        return self.split_batch(self.labelled())


class PseudoLabelled(Objective):
    def make_streams(self) -> list[Stream]:
        assert self.step.labels
        ledger = self.attempt.ledger
        labels = ledger.pseudo_labels(ledger.record(self.step.labels, LabelRecord))
        pool = [Example(sample.image, labels[sample.image.sha256].mask) for sample in self.attempt.partition.pool]
        if self.step.recipe.pool_pseudo_labels:
            return self.split_batch(self.labelled() + pool)
        return self.split_batch(self.labelled(), pool)


class Consistency(Objective):
    """A moving average of the student labels a weak view, and the student learns that from a strong one."""

    def __init__(self, step: TrainStep, attempt: Attempt, network: nn.Module) -> None:
        super().__init__(step, attempt, network)
        self.teacher = copy.deepcopy(network).eval().requires_grad_(False)
        self.modules["teacher"] = self.teacher

    def make_streams(self) -> list[Stream]:
        pool = [Example(sample.image, None) for sample in self.attempt.partition.pool]
        labelled, unlabelled = self.split_batch(self.labelled(), pool)
        unlabelled.view = weak_view
        return [labelled, unlabelled]

    def loss(self, index: int) -> Tensor:
        images, masks = self.streams[0].batch(self.draw(index))
        weak, _ = self.streams[1].batch(self.draw(index))
        self._follow_student(index)
        with torch.no_grad():
            confidence, guesses = self.teacher(weak).float().contiguous().softmax(1).max(1)
        rng = np.random.default_rng([self.step.seed, len(self.streams), 2, self.draw(index)])
        strong = torch.stack([strong_colors(image, rng) for image in weak])
        boxes = cutmix_boxes(len(weak), guesses.shape[1:], weak.device, rng)
        strong = torch.where(boxes[:, None], strong.roll(1, 0), strong)
        guesses, confidence = (torch.where(boxes, each.roll(1, 0), each) for each in (guesses, confidence))
        logits = self.network(torch.cat([images, strong]).contiguous(memory_format=torch.channels_last))
        supervised = segmentation_loss(logits[: len(images)], masks, self.step.recipe.dice_weight)
        return supervised + confident_loss(logits[len(images) :], guesses, confidence >= self.step.recipe.confidence)

    @torch.no_grad()
    def _follow_student(self, index: int) -> None:
        """At first the teacher is the mean of all students so far, so the random start fades fast."""
        pairs = zip(self.teacher.state_dict().values(), self.network.state_dict().values(), strict=True)
        mine, students = zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True)
        if index:
            torch._foreach_lerp_(mine, students, max(1 / index, 1 - EMA_DECAY))
        else:  # A range test may have left anything in the teacher.
            torch._foreach_copy_(mine, students)


OBJECTIVES: dict[methods.ObjectiveName, type[Objective]] = {
    "supervised": Supervised,
    "pseudo_labels": PseudoLabelled,
    "consistency": Consistency,
}

"""One optimiser step, the same for every device and method."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch

from vinebench_trainer.models import Network
from vinebench_trainer.replicas import ALONE, Replicas
from vinebench_trainer.training.batches import Batch, Draw, load_batches
from vinebench_trainer.training.capture import CapturedCall
from vinebench_trainer.training.loss import Loss
from vinebench_trainer.training.objective import Objective
from vinebench_trainer.training.optimiser import Optimiser

COMPILE_FROM_PIXELS = 3e10
"""Compiling takes over a minute and saves about a third, so it pays from about five minutes of training on an H200."""


class Stepper:
    """Takes optimiser steps on an objective, with an optimiser of its own."""

    def __init__(self, network: Network, objective: Objective, replicas: Replicas = ALONE) -> None:
        self.optimiser = Optimiser(network, objective.task.recipe, objective.device)
        self.loss_sums = torch.zeros(len(Loss._fields), device=objective.device.torch)
        """Each step adds its `Loss` here. Reading it makes the host wait for the GPU."""
        self._objective = objective
        self._replicas = replicas
        self._loss: Callable[[Batch], Loss] = replicas.share_gradients(objective)
        self._batch: Batch = {}
        self._captured: CapturedCall | None = None
        self._compiled = False
        self._obstacle = self._find_obstacle()
        if objective.device.is_gpu and not self._obstacle:
            self._captured = CapturedCall(self.compute)
            task = objective.task
            is_long = (task.recipe.steps or 0) * task.recipe.batch_size * math.prod(task.crop) >= COMPILE_FROM_PIXELS
            torch.backends.cudnn.benchmark = is_long  # Trying out cuDNN's kernels takes half a minute too.
            if is_long:
                torch.compiler.reset()  # Or a worker's ninth network would pass PyTorch's limit, and run uncompiled.
                self._loss, self._compiled = torch.compile(objective, dynamic=False), True

    @property
    def execution(self) -> str:
        """Says for the record how the steps ran."""
        if self._captured and self._captured.is_captured:
            return "compiled CUDA graph" if self._compiled else "CUDA graph"
        reason = self._captured.failure if self._captured else self._obstacle
        return f"eager, because {reason}" if reason else "eager"

    def steps(self, indices: Iterable[int], total: float) -> Iterator[int]:
        """Yields each step's number once its batch is in place, for the caller to `take` it. A stepper loops once."""
        replicas, objective = self._replicas, self._objective

        def draw(index: int) -> Draw:
            return objective.draw(index * replicas.count + replicas.rank, index / total)

        indices = list(indices)
        batches = load_batches(draw, indices, objective.window_size, objective.device.torch)
        for self._batch, index in zip(batches, indices, strict=True):
            _reseed(objective.task.seed, index, replicas.rank)
            yield index

    def take(self, lr: float, momentum: float = 0.9) -> None:
        self.optimiser.prepare(lr, momentum)
        try:
            with self._replicas.exchanging():
                (self._captured or self.compute)()
        except RuntimeError as error:
            if not (self._compiled and isinstance(error, torch._dynamo.exc.TorchDynamoException)):
                raise
            self._loss, self._compiled = self._objective, False
            self.take(lr, momentum)

    def pop_loss_sums(self) -> list[float]:
        """Returns the first replica's `loss_sums`, and starts them again from zero."""
        sums = self._replicas.ask_first(self.loss_sums.tolist)
        self.loss_sums.zero_()
        return sums

    def compute(self) -> None:
        """Does all of the step's work on the device. This is what a CUDA graph captures."""
        loss = self._loss(self._batch)
        self.optimiser.minimise(loss.total)
        self.loss_sums += torch.stack(loss).detach()

    def _find_obstacle(self) -> str | None:
        """Returns what keeps this training on a GPU from being captured."""
        if not self._objective.device.is_gpu:
            return None
        if self._replicas.count > 1:
            return "several workers share the trial"
        return "the paper's schedule changes momentum" if self._objective.task.recipe.schedule == "paper" else None


def _reseed(*numbers: int) -> None:
    """Seeds dropout, so that a step draws the same numbers in a resumed attempt."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)

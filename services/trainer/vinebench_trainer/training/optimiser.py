"""One optimiser step, and the learning-rate range test."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

from vinebench.study.recipe import Recipe
from vinebench_trainer.models import Network
from vinebench_trainer.steps.attempt import Attempt
from vinebench_trainer.training.objectives import Objective

RANGE_TEST_RATES = np.geomspace(1e-5, 1, 60)


class Optimiser:
    """Fused AdamW in mixed precision. Biases and normalisation weights do not decay."""

    def __init__(self, network: Network, recipe: Recipe, attempt: Attempt) -> None:
        encoder = set(network.encoder.parameters()) if network.encoder else set()
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for parameter in network.parameters():
            if parameter.requires_grad:
                share = (recipe.encoder_lr or network.encoder_lr) if parameter in encoder else 1.0
                groups.setdefault((share, recipe.weight_decay if parameter.ndim > 1 else 0.0), []).append(parameter)
        self._adam = torch.optim.AdamW(
            [{"params": group, "share": share, "weight_decay": decay} for (share, decay), group in groups.items()],
            eps=1e-5 if recipe.schedule == "paper" else 1e-8,
            fused=True,
        )
        self._parameters = [parameter for group in groups.values() for parameter in group]
        self._network = network
        self._device, self._replicas = attempt.device, attempt.replicas
        self._scaler = torch.amp.GradScaler(self._device.torch.type, enabled=self._device.half == torch.float16)

    def step(self, objective: Objective, index: int, lr: float, momentum: float = 0.9) -> Tensor:
        """Returns the loss as a tensor: reading it would make the CPU wait for the GPU."""
        _reseed(objective.step.seed, index, self._replicas.rank)
        for group in self._adam.param_groups:
            group.update(lr=lr * group["share"], betas=(momentum, 0.99))
        with self._device.autocast():
            loss = objective.loss(index)
        self._scaler.scale(loss).backward()
        loss = loss.detach()
        if self._replicas.count > 1:
            gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
            statistics = [buffer for buffer in self._network.buffers() if buffer.is_floating_point()]
            self._replicas.average([loss, *gradients, *statistics])
        self._scaler.step(self._adam)
        self._scaler.update()
        self._adam.zero_grad()
        return loss

    def tensors(self) -> dict[str, Tensor]:
        state = self._adam.state_dict()["state"]
        return {f"{index}.{name}": tensor for index, moments in state.items() for name, tensor in moments.items()}

    def load(self, tensors: dict[str, Tensor]) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            index, name = key.split(".")
            # The fused kernel walks memory in order, so a moment must be laid out as its weight is.
            laid_out = tensor if name == "step" else torch.empty_like(self._parameters[int(index)]).copy_(tensor)
            state.setdefault(int(index), {})[name] = laid_out
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state})


def _reseed(*numbers: int) -> None:
    """For dropout, so that a step draws the same numbers in a resumed attempt."""
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))


def find_lr(network: Network, objective: Objective, recipe: Recipe, attempt: Attempt) -> float:
    """Raises the rate until the loss diverges, and takes a tenth of the rate at its lowest. The weights are kept."""
    weights = copy.deepcopy(network.state_dict())
    optimiser = Optimiser(network, recipe, attempt)
    average = 0.0
    smoothed: list[float] = []
    for index, lr in enumerate(RANGE_TEST_RATES):
        loss = float(optimiser.step(objective, index, float(lr)))
        if not math.isfinite(loss) or (smoothed and smoothed[-1] > 2 * min(smoothed)):
            break
        average = 0.8 * average + 0.2 * loss
        smoothed.append(average / (1 - 0.8 ** (index + 1)))
    network.load_state_dict(weights)
    return float(RANGE_TEST_RATES[np.argmin(smoothed or [0])]) / 10

"""AdamW as the recipes use it."""

import torch
from torch import Tensor

from vinebench.study.recipe import Recipe
from vinebench_trainer.device import Device
from vinebench_trainer.models import Network


class Optimiser:
    """Fused AdamW in mixed precision. Biases and normalisation weights do not decay."""

    def __init__(self, network: Network, recipe: Recipe, device: Device) -> None:
        encoder = set(network.encoder.parameters()) if network.encoder else set()
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for parameter in network.parameters():
            if parameter.requires_grad:
                share = (recipe.encoder_lr or network.encoder_lr) if parameter in encoder else 1.0
                groups.setdefault((share, recipe.weight_decay if parameter.ndim > 1 else 0.0), []).append(parameter)
        self._adam = torch.optim.AdamW(
            [
                # A rate is a tensor, so that it can change inside a CUDA graph.
                {"params": group, "share": share, "weight_decay": decay, "lr": torch.zeros((), device=device.torch)}
                for (share, decay), group in groups.items()
            ],
            eps=1e-5 if recipe.schedule == "paper" else 1e-8,
            fused=True,
            capturable=device.is_gpu,
        )
        self._parameters = [parameter for group in groups.values() for parameter in group]
        self._scaler = torch.amp.GradScaler(device.torch.type, enabled=device.half == torch.float16)

    def prepare(self, lr: float, momentum: float) -> None:
        """Sets the rate and the momentum of the next step. A CUDA graph keeps the momentum that it captured."""
        for group in self._adam.param_groups:
            group["lr"].fill_(lr * group["share"])
            group["betas"] = momentum, 0.99

    def minimise(self, loss: Tensor) -> None:
        self._adam.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._adam)
        self._scaler.update()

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

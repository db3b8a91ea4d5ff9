"""The recipes' optimisers: AdamW, alone or beside Muon."""

import torch
from torch import Tensor

from vinebench.study.recipe import Recipe
from vinebench_trainer.device import Device
from vinebench_trainer.models import Network
from vinebench_trainer.training.muon import Muon, suitable_weights


class Optimiser:
    """Works in mixed precision. Biases and normalisation weights do not decay."""

    def __init__(self, network: Network, recipe: Recipe, device: Device) -> None:
        encoder = set(network.encoder.parameters()) if network.encoder else set()
        for_muon = suitable_weights(network) if recipe.optimiser == "muon" else set()
        groups: dict[tuple[float, float], list[Tensor]] = {}
        batches: dict[tuple[float, torch.Size], list[Tensor]] = {}
        self._trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        for parameter in self._trained:
            share = (recipe.encoder_lr or network.encoder_lr) if parameter in encoder else 1.0
            if parameter in for_muon:
                batches.setdefault((share, parameter.shape), []).append(parameter)
            else:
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
        self._adams_parameters = [parameter for group in groups.values() for parameter in group]
        dtype = torch.bfloat16 if device.half == torch.bfloat16 else torch.float32
        self._muons = [(share, Muon(weights, recipe.weight_decay, dtype)) for (share, _), weights in batches.items()]
        muons_weights = [weight for weights in batches.values() for weight in weights]
        # The scaler takes weights only as an optimiser. It must see these overflow too, to lower its scale.
        self._muons_weights = torch.optim.Optimizer(muons_weights, {}) if muons_weights else None
        self._scaler = torch.amp.GradScaler(device.torch.type, enabled=device.half == torch.float16)

    def prepare(self, lr: float, momentum: float) -> None:
        """Sets the next step's rate, and AdamW's momentum. A CUDA graph keeps the momentum that it captured."""
        for group in self._adam.param_groups:
            group["lr"].fill_(lr * group["share"])
            group["betas"] = momentum, 0.99
        for share, muon in self._muons:
            muon.lr.fill_(lr * share)

    def minimise(self, loss: Tensor) -> None:
        for parameter in self._trained:
            parameter.grad = None
        self._scaler.scale(loss).backward()
        if self._muons_weights:
            self._scaler.unscale_(self._muons_weights)
        for _, muon in self._muons:
            muon.step()
        self._scaler.step(self._adam)
        self._scaler.update()

    def tensors(self) -> dict[str, Tensor]:
        state = self._adam.state_dict()["state"]
        adams = {f"{index}.{name}": tensor for index, moments in state.items() for name, tensor in moments.items()}
        muons = {f"{index}.muon": muon.momentum for index, (_, muon) in enumerate(self._muons)}
        scaler = {f"{name}.scaler": torch.tensor(value) for name, value in self._scaler.state_dict().items()}
        return adams | muons | scaler

    def load(self, tensors: dict[str, Tensor]) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            owner, name = key.split(".")
            if name == "scaler":
                self._scaler.load_state_dict(self._scaler.state_dict() | {owner: tensor.item()})
                continue
            index = int(owner)
            if name == "muon":
                self._muons[index][1].momentum.copy_(tensor)
                continue
            # The fused kernel walks memory in order, so a moment must be laid out as its weight is.
            laid_out = tensor if name == "step" else torch.empty_like(self._adams_parameters[index]).copy_(tensor)
            state.setdefault(index, {})[name] = laid_out
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state})

"""Muon (Jordan et al., 2024): momentum in which every direction of a weight matrix moves about equally far.

PyTorch's own takes no convolutions, reads its rate on the host, which a CUDA graph forbids, and computes in bfloat16
even on processors that lack it.
"""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

MIN_SIDE = 16
"""Narrower layers, such as the first, most classifiers and depthwise convolutions, are left to AdamW."""
MAX_WEIGHTS = 300_000
"""So are larger ones, whose updates would take a CPU as long as the rest of the step."""
MOMENTUM = 0.95
ADAM_STEP = 0.2
"""The typical size of AdamW's updates, in rates (Liu et al., 2025). Ours are scaled to it, so both share one rate."""
_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 5


def suitable_weights(network: nn.Module) -> set[Tensor]:
    """Returns the weights that Muon trains."""
    layers = (layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear))
    weights = (layer.weight for layer in layers)
    return {each for each in weights if min(each.shape[:2]) >= MIN_SIDE and each.numel() <= MAX_WEIGHTS}


class Muon:
    """Updates weights of one shape together, as a batch of matrices."""

    def __init__(self, weights: Sequence[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        self.weights = list(weights)
        self.momentum = torch.zeros_like(_as_matrices(weights))
        self.lr = self.momentum.new_zeros(())
        self._weight_decay = weight_decay
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:
        """A gradient that is missing, or overflowed in float16, counts as zero."""
        gradients = _as_matrices(torch.zeros_like(each) if each.grad is None else each.grad for each in self.weights)
        gradients.nan_to_num_(0, 0, 0)
        self.momentum.lerp_(gradients, 1 - MOMENTUM)
        directions = orthogonalise(gradients.lerp_(self.momentum, MOMENTUM).to(self._dtype))
        updates = directions.float() * (self.lr * ADAM_STEP * math.sqrt(max(directions.shape[1:])))
        torch._foreach_mul_(self.weights, 1 - self.lr * self._weight_decay)
        torch._foreach_sub_(self.weights, _as_weights(updates, self.weights[0].shape))


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings each matrix's singular values near 1, by the Newton–Schulz iteration. Takes (count, rows, columns)."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices


def _as_matrices(weights: Iterable[Tensor]) -> Tensor:
    """Returns a row for each output channel. The input channels come last, as they lie in memory."""
    return torch.stack([each.detach().movedim(1, -1).flatten(1) for each in weights])


def _as_weights(matrices: Tensor, shape: torch.Size) -> list[Tensor]:
    return list(matrices.unflatten(2, (*shape[2:], shape[1])).movedim(-1, 2))

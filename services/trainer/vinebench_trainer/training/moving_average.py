"""An exponential moving average of a network's weights."""

import copy

import torch
from torch import Tensor, nn


class MovingAverage(nn.Module):
    """A copy of a network that follows it. It is always in evaluation mode, and learns nothing by itself."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).eval().requires_grad_(False)

    def train(self, mode: bool = True) -> "MovingAverage":
        return self

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        return self.network(images)

    @torch.compiler.disable  # The compiler fails on state dicts, and these few kernels gain nothing from it.
    @torch.no_grad()
    def follow(self, network: nn.Module, share: Tensor) -> None:
        """Moves `share` of the way to the network's weights and batch statistics: 0.01 averages about 100 steps.

        The share is a tensor so that it can change inside a CUDA graph.
        """
        pairs = zip(self.network.state_dict().values(), network.state_dict().values(), strict=True)
        mine, theirs = zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True)
        change = torch._foreach_sub(theirs, mine)
        torch._foreach_mul_(change, share)
        torch._foreach_add_(mine, change)

"""Loads trained weights into a network that has other classes: more, fewer, or in another order."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn


def transfer_weights(
    network: nn.Module, wider: nn.Module, weights: Mapping[str, Tensor], class_sources: Sequence[int | None]
) -> None:
    """Gives each class the trained weights of its source. A class without one keeps the network's fresh weights.

    `class_sources` holds the old index of each new class. `wider` is the same network with one more class: the axes
    in which the two differ are those that count classes, whatever the architecture.
    """
    kept = torch.tensor([new for new, old in enumerate(class_sources) if old is not None], dtype=torch.long)
    sources = torch.tensor([old for old in class_sources if old is not None], dtype=torch.long)
    state, wider_state = network.state_dict(), wider.state_dict()
    merged = dict(weights)
    for name in state.keys() & weights.keys():
        fresh = state[name]
        axes = [axis for axis, size in enumerate(fresh.shape) if size != wider_state[name].shape[axis]]
        if len(axes) == 1 and fresh.shape[axes[0]] == len(class_sources):
            merged[name] = fresh.index_copy(axes[0], kept, weights[name].index_select(axes[0], sources))
        elif axes and (weights[name].shape != fresh.shape or list(class_sources) != list(range(len(class_sources)))):
            merged[name] = fresh  # Its layout by class is unknown.
    network.load_state_dict(merged)

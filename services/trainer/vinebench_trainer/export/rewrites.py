"""Other ways to compute what a network computes, which the runtimes run faster. They hold only while exporting."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class Rewrites(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _REWRITES.get(func, func)(*args, **kwargs or {})


def _adaptive_avg_pool(features: Tensor, output_size: Any) -> Tensor:
    """Where the bins are uneven, the exporter would write several nodes for each pixel of a bin."""
    sides = features.shape[-2:]
    wanted = [output_size] * 2 if isinstance(output_size, int) else output_size
    bins = [count or side for count, side in zip(wanted, sides, strict=True)]
    if not (sides[0] % bins[0] or sides[1] % bins[1]):
        return F.adaptive_avg_pool2d(features, output_size)
    rows, columns = map(_averaging_matrix, sides, bins)
    return rows @ (features @ columns.T)


def _averaging_matrix(side: int, bins: int) -> Tensor:
    spans = [range(index * side // bins, math.ceil((index + 1) * side / bins)) for index in range(bins)]
    return torch.tensor([[(cell in span) / len(span) for cell in range(side)] for span in spans])


def _interpolate(
    features: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest", **rest: Any
) -> Tensor:
    """While it is exported, smp pools by this other name."""
    if mode == "area" and size is not None and features.ndim == 4:
        return _adaptive_avg_pool(features, size)
    return F.interpolate(features, size, scale_factor, mode, **rest)


_REWRITES: dict[Callable[..., Any], Callable[..., Any]] = {
    F.adaptive_avg_pool2d: _adaptive_avg_pool,
    F.interpolate: _interpolate,
}

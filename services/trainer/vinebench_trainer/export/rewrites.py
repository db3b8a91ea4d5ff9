"""Replaces some operations, while a network is exported, with equivalent ones that the runtimes run faster."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

VECTOR_WIDTH = 16
"""Runtimes work on this many channels at once, so they waste most of their time on maps with only a few."""
MAX_BAND_ROWS = 48


class Rewrites(TorchFunctionMode):
    """Inside this context, PyTorch's pooling and resizing functions take their faster forms."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _REWRITES.get(func, func)(*args, **kwargs or {})


def _adaptive_avg_pool(features: Tensor, output_size: Any) -> Tensor:
    """Pools into uneven bins by matrix products. The exporter would write several nodes for each pixel of a bin."""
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


def _avg_pool(
    features: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, *rest: Any, **named: Any
) -> Tensor:
    """Pools an RGB image by a convolution, which reads its three channels as they lie in memory."""
    plain = isinstance(kernel_size, int) and stride in (None, kernel_size) and padding == 0 and not named
    if not plain or rest not in ((), (False, True, None)) or features.ndim != 4 or features.shape[1] != 3:
        return F.avg_pool2d(features, kernel_size, stride, padding, *rest, **named)
    weights = torch.eye(3)[..., None, None].repeat(1, 1, kernel_size, kernel_size) / kernel_size**2
    return F.conv2d(features, weights, stride=kernel_size)


def _interpolate(
    features: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest", **rest: Any
) -> Tensor:
    if mode == "area" and size is not None and features.ndim == 4:  # While it is exported, smp pools by this name.
        return _adaptive_avg_pool(features, size)
    if mode == "bicubic" and isinstance(size, tuple | list) and not any(rest.values()):
        # OpenVINO takes seconds to resize a transformer's table of positions, each time that it loads the model.
        rows, columns = (
            torch.tensor(each, dtype=features.dtype) for each in map(_cubic_matrix, features.shape[2:], size)
        )
        return rows @ (features @ columns.T)
    if mode == "bilinear" and not rest.get("antialias") and features.shape[1] < 2 * VECTOR_WIDTH:
        if isinstance(scale_factor, int | float) and scale_factor == int(scale_factor):
            size, scale_factor = [side * int(scale_factor) for side in features.shape[-2:]], None
        if isinstance(size, tuple | list) and features.shape[1] != VECTOR_WIDTH and size[0] >= 2 * features.shape[2]:
            return _upsample_few_channels(features, *size, align_corners=bool(rest.get("align_corners")))
    return F.interpolate(features, size, scale_factor, mode, **rest)


def _upsample_few_channels(maps: Tensor, height: int, width: int, *, align_corners: bool) -> Tensor:
    """Widens the maps while they are still low, and then makes their rows by matrix products, a band at a time."""
    wide = F.interpolate(maps, (maps.shape[2], width), mode="bilinear", align_corners=align_corners)
    rows, weights = _bands(maps.shape[2], height, align_corners)
    return (
        torch.tensor(weights, dtype=maps.dtype)
        @ wide.index_select(2, torch.tensor(rows.ravel())).unflatten(2, rows.shape)
    ).flatten(2, 3)


def _bands(have: int, want: int, align_corners: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns the input rows that each band of output rows reads (bands, k), and their weights (bands, rows, k)."""
    places = np.linspace(0, have - 1, want) if align_corners else (np.arange(want) + 0.5) * have / want - 0.5
    band = max(rows for rows in range(1, MAX_BAND_ROWS + 1) if want % rows == 0)
    places = places.clip(0, have - 1).reshape(-1, band)
    first = places[:, :1].astype(int)
    rows = first + np.arange(math.ceil((places - first).max()) + 1)
    weights = np.maximum(0, 1 - np.abs(places[:, :, None] - rows[:, None]))
    return rows.clip(max=have - 1), weights


def _cubic_matrix(have: int, want: int) -> np.ndarray:
    """Returns the weights (want, have) of bicubic resizing: Keys's kernel with a = -0.75, as in PyTorch."""
    places = (np.arange(want)[:, None] + 0.5) * have / want - 0.5
    taps = np.floor(places).astype(int) + np.arange(-1, 3)
    gap = np.abs(places - taps)
    weights = np.where(gap <= 1, 1.25 * gap**3 - 2.25 * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2)
    matrix = np.zeros((want, have))
    np.add.at(matrix, (np.arange(want)[:, None], taps.clip(0, have - 1)), weights)
    return matrix


_REWRITES: dict[Callable[..., Any], Callable[..., Any]] = {
    F.adaptive_avg_pool2d: _adaptive_avg_pool,
    F.avg_pool2d: _avg_pool,
    F.interpolate: _interpolate,
}

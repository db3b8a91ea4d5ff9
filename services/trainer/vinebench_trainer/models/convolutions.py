"""Repairs to dilated and depthwise convolutions. None changes what a given set of weights computes."""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FAR = 12


def mute_far_taps(network: nn.Module, encoder: nn.Module | None) -> None:
    """Starts the outer taps of widely dilated convolutions at zero, except in the encoder.

    DeepLabV3+ reaches 36 cells of 16 pixels. On a smaller crop such taps see only padding and never learn, so on a
    whole image their random weights would add noise.
    """
    kept = set(encoder.modules()) if encoder else set()
    for conv in network.modules():
        if isinstance(conv, nn.Conv2d) and max(conv.dilation) >= FAR and conv not in kept:
            centre = torch.zeros(conv.kernel_size)
            centre[conv.kernel_size[0] // 2, conv.kernel_size[1] // 2] = 1
            conv.weight.detach().mul_(centre)


def speed_up_depthwise(network: nn.Module) -> None:
    """Swaps in faster ways to train the kinds of depthwise convolution for which PyTorch's CPU kernels are slow."""
    for conv in network.modules():
        if type(conv) is not nn.Conv2d or not 1 < conv.groups == conv.in_channels == conv.out_channels:
            continue
        reach = tuple(rate * (size // 2) for rate, size in zip(conv.dilation, conv.kernel_size, strict=True))
        keeps_size = conv.padding == reach and all(size % 2 for size in conv.kernel_size)
        if conv.stride != (1, 1):
            conv.__class__ = StridedDepthwise
        elif min(conv.dilation) > 1 and keeps_size and conv.padding_mode == "zeros" and conv.bias is None:
            conv.__class__ = DilatedDepthwise


class StridedDepthwise(nn.Conv2d):
    """Trains in float32 on a CPU, where the backward pass in bfloat16 takes 6 to 40 times as long."""

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and features.is_cpu and features.dtype == torch.bfloat16):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.to(torch.float32, memory_format=torch.channels_last)).bfloat16()


class DilatedDepthwise(nn.Conv2d):
    """Avoids PyTorch's slow backward pass on the CPU. Inference and export see an ordinary convolution."""

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and features.is_cpu):
            return super().forward(features)
        return self._tap_by_tap(features) if max(self.dilation) >= FAR else self._interlaced(features)

    def _interlaced(self, features: Tensor) -> Tensor:
        """A dilated convolution is a plain one on each of the interlaced grids that it never mixes."""
        batch, channels, height, width = features.shape
        down, across = self.dilation
        if height % down or width % across:
            features = F.pad(features, (0, -width % across, 0, -height % down))
        rows, columns = features.shape[2] // down, features.shape[3] // across
        grids = features.permute(0, 2, 3, 1).reshape(batch, rows, down, columns, across, channels)
        grids = grids.permute(0, 2, 4, 1, 3, 5).reshape(-1, rows, columns, channels).permute(0, 3, 1, 2)
        grids = F.conv2d(grids, self.weight, padding="same", groups=channels)
        grids = grids.permute(0, 2, 3, 1).reshape(batch, down, across, rows, columns, channels)
        merged = grids.permute(0, 3, 1, 4, 2, 5).reshape(batch, rows * down, columns * across, channels)
        return merged.permute(0, 3, 1, 2)[..., :height, :width]

    def _tap_by_tap(self, features: Tensor) -> Tensor:
        """Far taps fall mostly on padding, and this skips that part."""
        height, width = features.shape[2:]
        taps = self.weight.to(features.dtype).permute(2, 3, 1, 0).contiguous()[..., None, None]
        middle_row, middle_column = (size // 2 for size in self.kernel_size)
        total = features * taps[middle_row, middle_column]
        for row, column in product(*map(range, self.kernel_size)):
            down, across = (row - middle_row) * self.dilation[0], (column - middle_column) * self.dilation[1]
            if (down or across) and abs(down) < height and abs(across) < width:
                source = features[..., _overlap(down, height), _overlap(across, width)]
                total[..., _overlap(-down, height), _overlap(-across, width)].addcmul_(source, taps[row, column])
        return total


def _overlap(shift: int, length: int) -> slice:
    return slice(max(shift, 0), length + min(shift, 0))

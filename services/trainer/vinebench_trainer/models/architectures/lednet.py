"""LEDNet (Wang et al., 2019): split-shuffle blocks of factorised convolutions, then an attention pyramid."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vinebench_trainer.models.layers import conv_bn, open_gate, relu, resize, start_quietly

STAGES = {32: (1, 1, 1), 64: (1, 1), 128: (1, 2, 5, 9, 2, 5, 9, 17)}
"""Each stage's channels, and its blocks' dilations."""
PYRAMID_KERNELS = (3, 5, 7)
PYRAMID_WIDTH = 16


class Downsample(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs - inputs, 3, stride=2, padding=1, bias=False)
        self.norm = nn.Sequential(nn.BatchNorm2d(outputs), relu())

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(torch.cat([self.conv(features), F.max_pool2d(features, 2)], 1))


def _factorised(channels: int, dilation: int, *, tall_first: bool) -> list[nn.Module]:
    tall = nn.Conv2d(channels, channels, (3, 1), padding=(dilation, 0), dilation=(dilation, 1), bias=tall_first)
    wide = nn.Conv2d(channels, channels, (1, 3), padding=(0, dilation), dilation=(1, dilation), bias=not tall_first)
    first, second = (tall, wide) if tall_first else (wide, tall)
    return [first, relu(), second, nn.BatchNorm2d(channels)]


class SplitShuffleBlock(nn.Module):
    """The paper's SS-nbt: each half of the channels has its own branch, and a shuffle mixes them for the next block."""

    def __init__(self, channels: int, dilation: int, *, is_last: bool) -> None:
        super().__init__()
        self.is_last = is_last
        self.branches = nn.ModuleList(
            nn.Sequential(
                *_factorised(channels // 2, 1, tall_first=tall_first),
                relu(),
                *_factorised(channels // 2, dilation, tall_first=tall_first),
            )
            for tall_first in (True, False)
        )
        for branch in self.branches:
            start_quietly(branch)

    def forward(self, features: Tensor | list[Tensor]) -> Tensor | list[Tensor]:
        """While it is exported, it hands its result on in halves, because runtimes are slow to split channels."""
        halves = features if isinstance(features, list) else features.chunk(2, 1)
        halves = [half + branch(half) for branch, half in zip(self.branches, halves, strict=True)]
        if torch.compiler.is_exporting():
            # Runtimes interleave value by value. A convolution that permutes the channels is several times faster.
            joined = torch.cat(halves, 1)
            channels = joined.shape[1]
            # Made by NumPy, so that the graph holds constants. Only those are quantised.
            order = np.arange(channels).reshape(2, -1).T.ravel()
            permutation = np.eye(channels, dtype=np.float32)[order, :, None, None]
            parts = np.split(permutation, 1 if self.is_last else 2)
            outputs = [F.relu(F.conv2d(joined, torch.tensor(part))) for part in parts]
            return outputs[0] if self.is_last else outputs
        # Interleaving along the last axis shuffles the channels and leaves the result channels-last.
        shuffled = torch.stack([half.permute(0, 2, 3, 1) for half in halves], -1).flatten(3)
        return F.relu(shuffled.permute(0, 3, 1, 2))


class AttentionPyramid(nn.Module):
    """Three coarser scales weigh each pixel's logits, and the whole image shifts them."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            conv_bn(PYRAMID_WIDTH if level else channels, PYRAMID_WIDTH, kernel, stride=2)
            for level, kernel in enumerate(PYRAMID_KERNELS)
        )
        self.across = nn.ModuleList(conv_bn(PYRAMID_WIDTH, PYRAMID_WIDTH, kernel) for kernel in PYRAMID_KERNELS)
        self.attention = open_gate(PYRAMID_WIDTH, classes)
        self.pixels = nn.Conv2d(channels, classes, 1)
        self.whole_image = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(channels, classes, 1))

    def forward(self, features: Tensor) -> Tensor:
        level, levels = features, []
        for down, across in zip(self.down, self.across, strict=True):
            level = down(level)
            levels.append(across(level))
        merged = levels.pop()
        for finer in reversed(levels):
            merged = finer + resize(merged, finer)
        return self.pixels(features) * resize(self.attention(merged), features) + self.whole_image(features)


class LEDNet(nn.Sequential):
    def __init__(self, classes: int) -> None:
        super().__init__()
        inputs = 3
        for channels, dilations in STAGES.items():
            self.append(Downsample(inputs, channels))
            for number, dilation in enumerate(dilations, 1):
                self.append(SplitShuffleBlock(channels, dilation, is_last=number == len(dilations)))
            inputs = channels
        self.append(AttentionPyramid(inputs, classes))

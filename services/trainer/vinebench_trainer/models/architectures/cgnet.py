"""CGNet (Wu et al., 2018), as M3N21: every block joins local, surrounding and global context."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vinebench_trainer.models.layers import channel_gate, conv_bn, start_quietly


def _conv_prelu(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return conv_bn(inputs, outputs, kernel, stride=stride, activation=partial(nn.PReLU, outputs))


def _norm_prelu(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.PReLU(channels))


class ContextGuidedBlock(nn.Module):
    """Halves the resolution if it changes the width. Otherwise the residual spans the whole block."""

    def __init__(self, inputs: int, outputs: int, dilation: int, reduction: int) -> None:
        super().__init__()
        self.residual = inputs == outputs
        width = outputs // 2 if self.residual else outputs
        self.enter = _conv_prelu(inputs, width, 1) if self.residual else _conv_prelu(inputs, width, 3, stride=2)
        self.local = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.surrounding = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, groups=width, bias=False)
        self.joint = nn.Sequential(_norm_prelu(2 * width))
        if self.residual:
            start_quietly(self.joint)
        else:
            self.joint.append(nn.Conv2d(2 * width, outputs, 1, bias=False))
        self.whole_image = channel_gate(outputs, outputs // reduction)

    def forward(self, features: Tensor) -> Tensor:
        entered = self.enter(features)
        joint = self.joint(torch.cat([self.local(entered), self.surrounding(entered)], 1))
        guided = joint * self.whole_image(joint)
        return features + guided if self.residual else guided


class GuidedStage(nn.Module):
    """Returns the outputs of its first and last blocks, side by side."""

    def __init__(self, inputs: int, width: int, blocks: int, dilation: int, reduction: int) -> None:
        super().__init__()
        self.first = nn.Sequential(_norm_prelu(inputs), ContextGuidedBlock(inputs, width, dilation, reduction))
        self.rest = nn.Sequential(*(ContextGuidedBlock(width, width, dilation, reduction) for _ in range(blocks - 1)))

    def forward(self, features: Tensor) -> Tensor:
        first = self.first(features)
        return torch.cat([first, self.rest(first)], 1)


class CGNet(nn.Module):
    multiple = 8

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stage1 = nn.Sequential(_conv_prelu(3, 32, 3, stride=2), _conv_prelu(32, 32, 3), _conv_prelu(32, 32, 3))
        self.stage2 = GuidedStage(32 + 3, 64, blocks=3, dilation=2, reduction=8)
        self.stage3 = GuidedStage(128 + 3, 128, blocks=21, dilation=4, reduction=16)
        self.head = nn.Sequential(_norm_prelu(256), nn.Conv2d(256, classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        features = self.stage1(images)
        for stage in (self.stage2, self.stage3):
            images = F.avg_pool2d(images, 2)  # Input injection: each stage sees the image again.
            features = stage(torch.cat([features, images], 1))
        return self.head(features)

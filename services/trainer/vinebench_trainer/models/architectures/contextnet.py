"""ContextNet (Poudel et al., 2018), as cn14: a deep branch at quarter resolution and a shallow one at full."""

from torch import Tensor, nn
from torch.nn import functional as F

from vinebench_trainer.models.layers import conv_bn, resize, start_quietly

WIDTH = 128
BOTTLENECKS = ((1, 32, 1, 1), (6, 32, 1, 1), (6, 48, 3, 2), (6, 64, 3, 2), (6, 96, 2, 1), (6, WIDTH, 2, 1))
"""Expansion, channels, repeats and the first one's stride."""


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        self.branch = nn.Sequential(
            conv_bn(inputs, hidden),
            conv_bn(hidden, hidden, 3, stride=stride, groups=hidden),
            conv_bn(hidden, outputs, activation=nn.Identity),
        )
        self.residual = stride == 1 and inputs == outputs
        if self.residual:
            start_quietly(self.branch)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features) if self.residual else self.branch(features)


def _separable(inputs: int, outputs: int, stride: int) -> nn.Module:
    depthwise = conv_bn(inputs, inputs, 3, stride=stride, groups=inputs, activation=nn.Identity)
    return nn.Sequential(depthwise, conv_bn(inputs, outputs))


class ContextNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.detail = nn.Sequential(
            conv_bn(3, 32, 3, stride=2), _separable(32, 64, 2), _separable(64, WIDTH, 2), _separable(WIDTH, WIDTH, 1)
        )
        channels = 32
        self.context = nn.Sequential(nn.AvgPool2d(4), conv_bn(3, channels, 3, stride=2))
        for expansion, outputs, repeats, stride in BOTTLENECKS:
            for index in range(repeats):
                self.context.append(Bottleneck(channels, outputs, expansion, 1 if index else stride))
                channels = outputs
        self.context.append(conv_bn(channels, WIDTH))
        self.from_detail = conv_bn(WIDTH, WIDTH, activation=nn.Identity)
        self.from_context = nn.Sequential(
            conv_bn(WIDTH, WIDTH, 3, dilation=4, groups=WIDTH), conv_bn(WIDTH, WIDTH, activation=nn.Identity)
        )
        self.head = nn.Conv2d(WIDTH, classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        detail = self.from_detail(self.detail(images))
        context = self.from_context(resize(self.context(images), detail))
        return self.head(F.relu(detail + context))

"""FPENet (Liu and Yin, 2019): a pyramid of dilations in every block, and a decoder of mutual attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vinebench_trainer.models.layers import conv_bn, open_gate, resize, start_quietly

DILATIONS = (1, 2, 4, 8)


class FeaturePyramidBlock(nn.Module):
    """An inverted bottleneck whose channels form four groups. Each adds the one before it, and dilates further."""

    def __init__(self, inputs: int, outputs: int, expansion: int = 4, stride: int = 1, shortcut: bool = True) -> None:
        super().__init__()
        hidden = inputs * expansion
        group = hidden // len(DILATIONS)
        # A strided 1×1 convolution would ignore three pixels in four.
        self.expand = nn.Sequential(nn.AvgPool2d(stride) if stride > 1 else nn.Identity(), conv_bn(inputs, hidden))
        self.pyramid = nn.ModuleList(conv_bn(group, group, 3, dilation=rate, groups=group) for rate in DILATIONS)
        self.project = conv_bn(hidden, outputs, activation=nn.Identity)
        self.shortcut: nn.Module | None = None
        if shortcut:
            reshaping = nn.Sequential(nn.AvgPool2d(stride), conv_bn(inputs, outputs, activation=nn.Identity))
            self.shortcut = nn.Identity() if stride == 1 and inputs == outputs else reshaping
            start_quietly(self.project)

    def forward(self, features: Tensor) -> Tensor:
        scales: list[Tensor] = []
        for conv, group in zip(self.pyramid, self.expand(features).chunk(len(DILATIONS), 1), strict=True):
            scales.append(conv(group + scales[-1] if scales else group))
        projected = self.project(torch.cat(scales, 1))
        return F.relu(projected if self.shortcut is None else self.shortcut(features) + projected)


class PyramidStage(nn.Module):
    """Halves the resolution. A long skip joins its first block's output to its last's."""

    def __init__(self, inputs: int, outputs: int, blocks: int, shortcut: bool) -> None:
        super().__init__()
        self.first = FeaturePyramidBlock(inputs, outputs, stride=2, shortcut=shortcut)
        self.rest = nn.Sequential(*(FeaturePyramidBlock(outputs, outputs) for _ in range(blocks - 1)))

    def forward(self, features: Tensor) -> Tensor:
        first = self.first(features)
        return first + self.rest(first)


class MutualEmbeddingUpsample(nn.Module):
    """Deep features weigh the shallow ones' channels, and shallow features weigh the deep ones' positions."""

    def __init__(self, deep: int, shallow: int, outputs: int) -> None:
        super().__init__()
        self.deep = conv_bn(deep, outputs, activation=nn.Identity)
        self.shallow = conv_bn(shallow, outputs, activation=nn.Identity)
        self.channel_attention = open_gate(outputs, outputs)
        self.spatial_attention = open_gate(1, 1)

    def forward(self, deep: Tensor, shallow: Tensor) -> Tensor:
        deep, shallow = self.deep(deep), self.shallow(shallow)
        channels = F.relu(self.channel_attention(F.adaptive_avg_pool2d(deep, 1)))
        positions = F.relu(self.spatial_attention(shallow.mean(1, keepdim=True)))
        return shallow * channels + resize(deep, shallow) * positions


class FPENet(nn.Module):
    multiple = 8

    def __init__(self, classes: int, shortcuts: bool = True) -> None:
        super().__init__()
        self.stage1 = nn.Sequential(conv_bn(3, 16, 3, stride=2), FeaturePyramidBlock(16, 16, expansion=1))
        self.stage2 = PyramidStage(16, 32, blocks=3, shortcut=shortcuts)
        self.stage3 = PyramidStage(32, 64, blocks=9, shortcut=shortcuts)
        self.decode2 = MutualEmbeddingUpsample(64, 32, 64)
        self.decode1 = MutualEmbeddingUpsample(64, 16, 32)
        self.head = nn.Conv2d(32, classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        at_2 = self.stage1(images)
        at_4 = self.stage2(at_2)
        return self.head(self.decode1(self.decode2(self.stage3(at_4), at_4), at_2))

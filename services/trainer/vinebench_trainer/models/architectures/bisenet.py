"""BiSeNet (Yu et al., 2018): a shallow spatial path keeps detail, while a backbone supplies context."""

import torch
from torch import Tensor, nn

from vinebench_trainer.models.backbones import Backbone
from vinebench_trainer.models.layers import channel_gate, conv_bn, relu, resize

WIDTH = 128


class AttentionRefinement(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.project = conv_bn(inputs, WIDTH, 3)
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(WIDTH, WIDTH, 1), nn.Sigmoid())

    def forward(self, features: Tensor) -> Tensor:
        features = self.project(features)
        return features * self.gate(features)


class FeatureFusion(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.balance = conv_bn(channels, channels)
        self.gate = channel_gate(channels, channels // 4)

    def forward(self, spatial: Tensor, context: Tensor) -> Tensor:
        fused = self.balance(torch.cat([spatial, context], 1))
        return fused * (1 + self.gate(fused))


class BiSeNet(nn.Module):
    def __init__(self, classes: int, backbone: Backbone) -> None:
        super().__init__()
        self.encoder = backbone.pyramid()
        at_16, at_32 = self.encoder.out_channels[-2:]
        self.spatial_path = nn.Sequential(
            conv_bn(3, 32, 3, stride=2), conv_bn(32, 64, 3, stride=2), conv_bn(64, WIDTH, 3, stride=2)
        )
        self.whole_image = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(at_32, WIDTH, 1), relu())
        self.refine_32, self.smooth_32 = AttentionRefinement(at_32), conv_bn(WIDTH, WIDTH, 3)
        self.refine_16, self.smooth_16 = AttentionRefinement(at_16), conv_bn(WIDTH, WIDTH, 3)
        self.fusion = FeatureFusion(2 * WIDTH)
        self.head = nn.Sequential(conv_bn(2 * WIDTH, 64, 3), nn.Conv2d(64, classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        at_16, at_32 = self.encoder(images)[-2:]
        spatial = self.spatial_path(images)
        context = self.smooth_32(resize(self.refine_32(at_32) + self.whole_image(at_32), at_16))
        context = self.smooth_16(resize(self.refine_16(at_16) + context, spatial))
        return self.head(self.fusion(spatial, context))

"""DenseASPP (Yang et al., 2018): atrous convolutions of growing rate, each fed by all those before it."""

import torch
from torch import Tensor, nn

from vinebench_trainer.models.backbones import Backbone
from vinebench_trainer.models.layers import conv_bn

RATES = (3, 6, 12, 18, 24)
WIDTH = 512
GROWTH = WIDTH // 8


class DenseASPP(nn.Module):
    def __init__(self, classes: int, backbone: Backbone, output_stride: int = 16) -> None:
        super().__init__()
        self.encoder = backbone.pyramid(output_stride=output_stride)
        self.project = conv_bn(self.encoder.out_channels[-1], WIDTH)
        self.atrous = nn.ModuleList(
            nn.Sequential(conv_bn(WIDTH + index * GROWTH, WIDTH // 2), conv_bn(WIDTH // 2, GROWTH, 3, dilation=rate))
            for index, rate in enumerate(RATES)
        )
        self.head = nn.Conv2d(WIDTH + len(RATES) * GROWTH, classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        features = self.project(self.encoder(images)[-1])
        for layer in self.atrous:
            features = torch.cat([features, layer(features)], 1)
        return self.head(features)

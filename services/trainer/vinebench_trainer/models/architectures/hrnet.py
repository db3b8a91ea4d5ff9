"""HRNetV2 (Sun et al., 2019): timm's four parallel streams, joined at the finest one's resolution."""

import torch
from torch import Tensor, nn

from vinebench_trainer.models.backbones import Backbone
from vinebench_trainer.models.layers import conv_bn, resize


class HRNet(nn.Module):
    def __init__(self, classes: int, backbone: Backbone) -> None:
        super().__init__()
        if not backbone.name.startswith("hrnet"):
            raise ValueError("its parallel streams are those of timm's hrnet_* backbones")
        # By default timm widens the streams with layers of its classifier.
        self.encoder = backbone.pyramid(feature_location="")
        width = sum(self.encoder.out_channels[2:])
        self.head = nn.Sequential(conv_bn(width, width), nn.Conv2d(width, classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        streams = self.encoder(images)[2:]
        return self.head(torch.cat([resize(stream, streams[0]) for stream in streams], 1))
